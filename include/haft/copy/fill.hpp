// Sets every element to one value.
#pragma once

#include <haft/access/scope.hpp>
#include <haft/copy/request.hpp>
#include <haft/detail/copy/packed_copy.hpp>
#include <haft/detail/copy/transfer.hpp>

#include <array>
#include <span>

namespace haft {
namespace detail {

/// `move` is the request for a plain move of such elements, and `pattern` is aligned as they are.
inline result<void> fill_through_mapping(const route_end& destination, std::span<const std::byte> pattern,
                                         const copy_request& move) {
  constexpr std::array<std::int64_t, max_rank> zeros{};
  const geometry to = destination.layout;
  mapped_end out(destination);
  HAFT_TRY(out.open(access_mode::write));
  HAFT_TRY(move.run_on_host(pattern.data(), {to.extents, {zeros.data(), to.rank()}}, out.data(), to));
  return out.close();
}

/// By the device's hook, or else as above.
template <class Device>
result<void> fill_region(const leased_region<Device>& destination, std::span<const std::byte> pattern,
                         const copy_request& move) {
  if constexpr (requires { Device::fill(destination.elements(), pattern); }) {
    const result<bool> taken = Device::fill(destination.elements(), pattern);
    HAFT_TRY(taken);
    if (*taken) return {};
  }
  return fill_through_mapping(route_end_of(destination, access_mode::write), pattern, move);
}

template <class Device, element T>
result<void> fill_region(const leased_region<Device>& destination, const T& value, const executor& threads) {
  return fill_region(destination, std::as_bytes(std::span{&value, 1}), make_request<T, T>(cast{}, threads));
}

}  // namespace detail

/// Casts the value as `copy` would, and writes it to the destination's own elements, and to no padding or neighbour. On
/// a device the work may still be queued when it returns. It uses `threads` and fails as `copy` does.
template <handle Destination>
result<void> fill(const Destination& destination, element auto given, const executor& threads = {}) {
  using written = typename detail::accessed<typename Destination::element_type, access_mode::write>::type;

  const auto to = detail::axes_of(destination.layout());
  HAFT_TRY(detail::check_geometries(to.view(), to.view()));
  if (destination.empty()) return {};
  const auto on_device = detail::device_layout<written>(destination.layout());
  const auto out = detail::lease_region(destination, on_device.view(), access_mode::write);
  HAFT_TRY(out);
  if constexpr (detail::packed<written>) {
    const detail::packed_fill<written> job(detail::route_end_of(*out, access_mode::write), to.view(), given);
    return detail::host_engine::run_packed(job.get(threads),
                                           detail::narrow_hook_of<typename Destination::device_type>());
  } else {
    return detail::fill_region(*out, detail::cast_in_any_mode<written>(given), threads);
  }
}

}  // namespace haft
