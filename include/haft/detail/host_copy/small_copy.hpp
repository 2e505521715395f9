// A copy whose layouts are known at compile time and which is so small that it is best written out.
#pragma once

#include <haft/detail/host_copy/element_cast.hpp>
#include <haft/layout/layout.hpp>

#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <utility>

namespace haft::detail {

template <layout From, layout To>
constexpr bool is_small_copy() noexcept {
  if constexpr (is_static<From> && is_static<To> && From::rank() == To::rank()) {
    constexpr geometry to = static_axes<To>.view();
    return From::static_extents == To::static_extents && !to.empty() && to.count() <= 64 && to.nests();
  }
  return false;
}

/// The offset of the element that is `nth` in row-major order.
constexpr std::ptrdiff_t nth_offset(geometry of, std::int64_t nth) noexcept {
  std::int64_t offset = 0;
  for (std::size_t axis = of.rank(); axis-- > 0; nth /= of.extents[axis])
    offset += nth % of.extents[axis] * of.strides[axis];
  return static_cast<std::ptrdiff_t>(offset);
}

template <layout L, std::size_t Nth>
inline constexpr std::ptrdiff_t static_offset = nth_offset(static_axes<L>.view(), Nth);

/// Reads every element before it writes any, so the two tensors may overlap.
template <layout From, layout To, class S, class D, std::size_t... Nth>
[[gnu::always_inline]] inline void cast_each(const S* source, D* destination,
                                             std::index_sequence<Nth...> /*all*/) noexcept {
  std::array<D, sizeof...(Nth)> held;
  if constexpr (std::same_as<S, D>) {
    (std::memcpy(&held[Nth], source + static_offset<From, Nth>, sizeof(D)), ...);
  } else {
    ((held[Nth] = element_cast<D>(source[static_offset<From, Nth>])), ...);
  }
  (std::memcpy(destination + static_offset<To, Nth>, &held[Nth], sizeof(D)), ...);
}

template <layout From, layout To, class S, class D>
[[gnu::always_inline]] inline void small_copy(const S* source, D* destination) noexcept {
  using all = std::make_index_sequence<static_cast<std::size_t>(static_axes<To>.view().count())>;
  if constexpr (cast_depends_on_mode<S, D>) {
    in_default_float_mode([=] { cast_each<From, To>(source, destination, all{}); });
  } else {
    cast_each<From, To>(source, destination, all{});
  }
}

}  // namespace haft::detail
