// A device's table dressed as a typed device, so that the typed layer's own code maps, fills and routes copies.
#pragma once

#include <haft/access/scope.hpp>
#include <haft/detail/erased/device_table.hpp>

namespace haft::detail {

/// The route of a copy depends on which hooks each side has, so there are two of these: one for a device that has its
/// own way to or from the host, and one for a device that does not.
template <bool HasHostHook>
struct any_device : any_memory {
  static constexpr device_capabilities capabilities{.maps = true};

  static result<std::byte*> map(const reference& memory, map_request request) {
    return memory.table->map(memory, request);
  }
  static result<void> unmap(const reference& memory, access_mode mode, mapping_key key) {
    return memory.table->unmap(memory, mode, key);
  }

  static result<bool> fill(const any_region& to, std::span<const std::byte> pattern) {
    return to.memory.table->fill != nullptr ? to.memory.table->fill(to, pattern) : false;
  }

  /// A hook between a device's own blocks also takes those of any device with the same type of reference.
  static result<bool> copy(const any_region& from, const any_region& to, const copy_request& request) {
    const auto hook = to.memory.table->copy != nullptr ? to.memory.table->copy : from.memory.table->copy;
    const bool are_kin = *from.memory.table->reference == *to.memory.table->reference;
    return hook != nullptr && are_kin ? hook(from, to, request) : false;
  }

  static result<bool> copy(const region<host::reference>& from, const any_region& to, const copy_request& request)
    requires HasHostHook
  {
    return to.memory.table->upload != nullptr ? to.memory.table->upload(from, to, request) : false;
  }
  static result<bool> copy(const any_region& from, const region<host::reference>& to, const copy_request& request)
    requires HasHostHook
  {
    return from.memory.table->download != nullptr ? from.memory.table->download(from, to, request) : false;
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
