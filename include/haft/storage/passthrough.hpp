// The storage that owns nothing.
#pragma once

#include <haft/storage/storage.hpp>

#include <type_traits>

namespace haft {
namespace detail {

/// On the host, just the address of the element at (0, ..., 0). The handle's type says whether it may be written.
struct pointer_holder {
  std::byte* data;

  pointer_holder at(std::int64_t bytes) const noexcept { return {data + bytes}; }
  static bool has_memory() noexcept { return true; }
  static result<host::context> context() noexcept { return host::context{}; }

  result<lease<host>> take_lease(reach span, hold /*how*/) const noexcept {
    const host_bytes bytes(data + span.begin, static_cast<std::size_t>(span.end - span.begin));
    return lease<host>{.memory = host::describe(bytes), .offset = -span.begin};
  }
};

template <class Device>
struct reference_holder {
  typename Device::reference memory;
  std::int64_t offset;

  reference_holder at(std::int64_t bytes) const noexcept { return {memory, offset + bytes}; }
  static bool has_memory() noexcept { return true; }
  result<typename Device::context> context() const { return Device::context_of(memory); }
  result<lease<Device>> take_lease(reach /*span*/, hold /*how*/) const {
    return lease<Device>{.memory = memory, .offset = offset};
  }
};

}  // namespace detail

/// The caller's memory, which must outlive the handle, as must the device's context. Trivially copyable.
struct passthrough {
  using view = passthrough;
  static constexpr bool is_root = false;
  static constexpr bool works_on(device_capabilities device) noexcept { return device.borrows; }

  template <class Device>
  using holder =
      std::conditional_t<Device::capabilities.addressable, detail::pointer_holder, detail::reference_holder<Device>>;
};

static_assert(storage<passthrough>);

}  // namespace haft
