// Sets every element to one value.
#pragma once

#include <haft/access/scope.hpp>
#include <haft/copy/host_copy.hpp>

#include <span>

namespace haft {

/// Casts the value as `copy` would, and writes it to the destination's own elements, and to no padding or neighbour. On
/// a device the work may still be queued when it returns. It fails as `copy` does.
template <handle Destination>
result<void> fill(const Destination& destination, element auto given) {
  using device_type = typename Destination::device_type;
  using written = typename detail::accessed<typename Destination::element_type, access_mode::write>::type;

  const auto value = detail::element_cast<written>(given);
  const auto to = detail::axes_of(destination.layout());
  const detail::axes<Destination::rank()> from{to.extents, {}};
  HAFT_TRY(detail::check_copy<written, written>(from.view(), to.view(), detail::cast{}));
  if (destination.empty()) return {};
  auto out = detail::lease_region(destination, access_mode::write);
  HAFT_TRY(out);

  const region<typename device_type::reference> elements{out->memory(), out->held.offset, to.view(), sizeof(written)};
  const std::span<const std::byte> pattern = std::as_bytes(std::span{&value, 1});
  if constexpr (requires { device_type::fill(elements, pattern); }) {
    const result<bool> taken = device_type::fill(elements, pattern);
    HAFT_TRY(taken);
    if (*taken) return {};
  }
  auto mapped = detail::host_scope<device_type>::open(std::move(*out), access_mode::write);
  HAFT_TRY(mapped);
  HAFT_TRY(
      detail::host_copy(&value, from.view(), reinterpret_cast<written*>(mapped->data()), to.view(), detail::cast{}));
  return mapped->end();
}

}  // namespace haft
