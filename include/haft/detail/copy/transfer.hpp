// Takes a copy between any two devices to a device's own hook, or else to two host pointers.
#pragma once

#include <haft/access/scope.hpp>
#include <haft/copy/request.hpp>
#include <haft/detail/copy/copy_end.hpp>
#include <haft/detail/copy/route.hpp>

#include <utility>

namespace haft::detail {

template <class Device, class From, class To>
concept has_copy_hook = requires(const region<typename From::reference>& source,
                                 const region<typename To::reference>& destination, const copy_request& request) {
  { Device::copy(source, destination, request) } -> std::same_as<result<bool>>;
};

/// A device that says what its mappings move, and whose `copy` hooks heed `copy_request::report`.
template <class Device>
concept explains_copies = requires(const typename Device::reference& memory, copy_report& report) {
  Device::explain_map(memory, map_request{}, report);
};

/// Calls the device's hook, unless that would really copy where the copy is only to be explained.
template <class Device, class From, class To>
result<bool> ask_to_copy(const region<From>& source, const region<To>& destination, const copy_request& request) {
  if (!explains_copies<Device> && request.report() != nullptr) {
    request.report()->is_complete = false;
    return true;
  }
  return Device::copy(source, destination, request);
}

/// Puts a device's types back for the calls of a `route_end`.
template <class Device>
struct route_calls {
  using reference = typename Device::reference;

  static const reference& typed(const void* memory) noexcept { return *static_cast<const reference*>(memory); }

  static result<std::byte*> map(const void* memory, const map_request& request) {
    return Device::map(typed(memory), request);
  }
  static result<void> unmap(const void* memory, access_mode mode, mapping_key key) {
    return unmap_with_key<Device>(typed(memory), mode, key);
  }
  static void explain_map([[maybe_unused]] const void* memory, [[maybe_unused]] const map_request& request,
                          copy_report& report) {
    ++report.mappings;
    if constexpr (explains_copies<Device>) Device::explain_map(typed(memory), request, report);
  }
  static result<bool> download(const route_end& from, const region<host::reference>& to, const copy_request& request) {
    return ask_to_copy<Device>(region<reference>{from, typed(from.reference)}, to, request);
  }
  static result<bool> upload(const route_end& to, const region<host::reference>& from, const copy_request& request) {
    return ask_to_copy<Device>(from, region<reference>{to, typed(to.reference)}, request);
  }
};

/// For the source if `mode` is `read`, and else for the destination. It borrows from `side`.
template <class Device>
route_end route_end_of(const leased_region<Device>& side, [[maybe_unused]] access_mode mode) noexcept {
  if constexpr (Device::capabilities.addressable) {
    return host_end(side.memory(), side.elements());
  } else {
    static_assert(sizeof(host_scope<Device>) != 0);  // has the message for memory that the host cannot reach
    using calls = route_calls<Device>;
    route_end end{side.elements(), side.memory().info, nullptr, &side.memory()};
    if constexpr (Device::capabilities.maps) {
      end.map = calls::map;
      end.unmap = calls::unmap;
      end.explain_map = calls::explain_map;
    }
    if constexpr (has_copy_hook<Device, Device, host>) {
      if (!writes(mode)) end.with_host = calls::download;
    }
    if constexpr (has_copy_hook<Device, host, Device>) {
      if (writes(mode)) end.with_host = calls::upload;
    }
    return end;
  }
}

/// Host memory that needs no lease. `data` is the element at (0, ..., 0).
inline leased_region<host> host_region(std::byte* data, geometry layout, std::size_t element_bytes) noexcept {
  return {*pointer_holder{data}.take_lease(byte_span(layout, element_bytes), hold::look), layout, element_bytes};
}

/// Runs a copy that `check_copy` accepted: by the destination's hook or the source's, or else through mappings.
template <class From, class To>
result<void> route_copy(const leased_region<From>& source, const leased_region<To>& destination,
                        const copy_request& request) {
  if constexpr (has_copy_hook<To, From, To> || has_copy_hook<From, From, To>) {
    using hooked = std::conditional_t<has_copy_hook<To, From, To>, To, From>;
    const result<bool> taken = ask_to_copy<hooked>(source.elements(), destination.elements(), request);
    HAFT_TRY(taken);
    if (*taken) return {};
  }
  const route_end from = route_end_of(source, access_mode::read);
  const route_end to = route_end_of(destination, access_mode::write);
  if constexpr (From::capabilities.addressable || To::capabilities.addressable) {  // NOLINT(misc-redundant-expression)
    return copy_between_mappings(from, to, false, request);
  } else if constexpr (std::same_as<From, To>) {
    return relay_copy(from, to, source.memory() == destination.memory(), request);
  } else {
    return relay_copy(from, to, false, request);
  }
}

template <handle Tensor>
inline constexpr bool is_on_host = Tensor::device_type::capabilities.addressable;

template <handle Tensor>
inline constexpr bool is_host_pointer = std::same_as<typename Tensor::storage_type, passthrough> && is_on_host<Tensor>;

template <handle Source, handle Destination>
// NOLINTNEXTLINE(misc-redundant-expression): both may be of one type
inline constexpr bool are_on_host = is_on_host<Source> && is_on_host<Destination>;

/// Calls `work(source, destination)`, which returns `result<void>`, with a `leased_region` of each tensor's
/// `device_layout`. If either is empty it does nothing.
template <handle Source, handle Destination, class Work>
result<void> with_regions(const Source& source, const Destination& destination, Work&& work) {
  static_assert(sizeof(typename accessed<typename Destination::element_type, access_mode::write>::type) != 0);
  if (source.empty() || destination.empty()) return {};
  const auto from = device_layout<typename Source::value_type>(source.layout());
  const auto to = device_layout<typename Destination::value_type>(destination.layout());
  auto in = lease_region(source, from.view(), access_mode::read);
  HAFT_TRY(in);
  auto out = lease_region(destination, to.view(), access_mode::write);
  HAFT_TRY(out);
  return work(std::move(*in), std::move(*out));
}

/// Calls `work(const S* source, D* destination)`, which returns `result<void>`, for two
/// tensors of the host. The pointers are to the elements at (0, ..., 0), and may overlap. If either tensor is empty it
/// does nothing.
template <handle Source, handle Destination, class Work>
  requires are_on_host<Source, Destination>
result<void> with_host_memory(const Source& source, const Destination& destination, Work&& work) {
  using read = const typename Source::value_type;
  using written = typename accessed<typename Destination::element_type, access_mode::write>::type;

  if constexpr (is_host_pointer<Source> && is_host_pointer<Destination>) {
    if (source.empty() || destination.empty()) return {};
    return work(static_cast<read*>(source.data()), destination.data());
  } else {
    return with_regions(source, destination, [&](const auto& in, const auto& out) {
      return work(reinterpret_cast<read*>(first_element(in)), reinterpret_cast<written*>(first_element(out)));
    });
  }
}

/// All of `copy` where a tensor is not the host's.
template <class From, class To>
result<void> copy_between(const copy_end<From>& source, const copy_end<To>& destination, const copy_request& request) {
  HAFT_TRY(check_copy(source.layout, destination.layout, request.conversion));
  if (destination.layout.empty()) return {};
  const auto in = source.lease(access_mode::read);
  HAFT_TRY(in);
  const auto out = destination.lease(access_mode::write);
  HAFT_TRY(out);
  return route_copy(*in, *out, request);
}

}  // namespace haft::detail
