// Wraps a device's table as a typed device, so that an `any_tensor` is mapped by the typed layer's own code.
#pragma once

#include <haft/access/scope.hpp>
#include <haft/detail/erased/device_table.hpp>

namespace haft::detail {

struct any_device : any_memory {
  static constexpr device_capabilities capabilities{.maps = true};

  static result<std::byte*> map(const reference& memory, map_request request) {
    return memory.table->map(memory, request);
  }
  static result<void> unmap(const reference& memory, access_mode mode, mapping_key key) {
    return memory.table->unmap(memory, mode, key);
  }
};

/// The same region on `any_device`, or on the device that the memory is known to be on.
template <class Device>
leased_region<Device> region_on(leased_region<any_memory> from) {
  lease<Device> held{{}, from.held.offset, from.held.tail_slack, std::move(from.held.pin)};
  if constexpr (std::same_as<typename Device::reference, any_reference>) {
    held.memory = from.memory();
  } else {
    from.memory().table->fetch(from.memory(), &held.memory);
  }
  return {std::move(held), from.layout, from.element_bytes};
}

}  // namespace haft::detail
