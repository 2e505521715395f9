// What every layout offers.
#pragma once

#include <haft/detail/layout/arithmetic.hpp>
#include <haft/layout/geometry.hpp>
#include <haft/layout/per_axis.hpp>

#include <array>
#include <cassert>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <type_traits>

namespace haft {

/// Extents and strides, outermost axis first, with strides in elements. `static_extents` and `static_strides` have
/// what is known at compile time, and `dynamic` elsewhere. A layout is a plain value and is checked where a handle is
/// made of it.
template <class L>
concept layout = std::is_trivially_copyable_v<L> && requires(const L& value) {
  requires L::rank() <= max_rank;
  { L::static_extents } -> std::convertible_to<std::array<std::int64_t, L::rank()>>;
  { L::static_strides } -> std::convertible_to<std::array<std::int64_t, L::rank()>>;
  { value.extents() } -> std::same_as<std::array<std::int64_t, L::rank()>>;
  { value.strides() } -> std::same_as<std::array<std::int64_t, L::rank()>>;
};

/// Two layouts of one rank are equal when their extents and strides are.
template <layout A, layout B>
  requires(A::rank() == B::rank())
constexpr bool operator==(const A& a, const B& b) noexcept {
  return a.extents() == b.extents() && a.strides() == b.strides();
}

/// The strides in bytes. Overflow is a compile error in a constant expression, and cannot happen for the layout of a
/// handle, except on an axis that is never stepped along.
template <class T, layout L>
constexpr std::array<std::int64_t, L::rank()> byte_strides(const L& of) noexcept {
  static_assert(!detail::packed<T>,
                "haft: 4-bit elements have no strides in bytes; use strides(), which counts elements");
  auto list = of.strides();
  for (std::int64_t& stride : list) stride = detail::times(stride, sizeof(T));
  return list;
}

namespace detail {

/// One extent or stride.
[[gnu::always_inline]] constexpr std::int64_t on_axis(const auto& list, std::size_t axis) noexcept {
  assert(axis < list.size() && "there is no such axis");
  return list[axis];
}

template <layout L>
constexpr axes<L::rank()> axes_of(const L& of) noexcept {
  return {of.extents(), of.strides()};
}

template <layout L>
inline constexpr axes<L::rank()> static_axes{L::static_extents, L::static_strides};

template <layout L>
inline constexpr bool is_static = count_dynamic(L::static_extents) + count_dynamic(L::static_strides) == 0;

/// The offset in elements of one element of a handle.
template <layout L, std::size_t... Axis>
[[gnu::always_inline]] constexpr std::int64_t offset_of(const L& of, [[maybe_unused]] const values<L::rank()>& indices,
                                                        std::index_sequence<Axis...> /*axes*/) noexcept {
  assert(((indices[Axis] >= 0 && indices[Axis] < of.extents()[Axis]) && ...) && "an index is out of range");
  [[maybe_unused]] const auto steps = of.strides();
  return (std::int64_t{0} + ... + (indices[Axis] * steps[Axis]));
}

template <std::int64_t... Values>
constexpr bool are_lengths(static_list<Values...> /*list*/) noexcept {
  static_assert(sizeof...(Values) <= max_rank, "haft: a tensor has at most 8 axes; merge some");
  static_assert(((Values >= 0 || Values == dynamic) && ...),
                "haft: an extent or padding cannot be negative; write haft::dynamic for one known at run time");
  return true;
}

}  // namespace detail
}  // namespace haft
