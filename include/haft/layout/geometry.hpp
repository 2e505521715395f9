// A layout with its rank as a value: what the code that does not depend on types works on.
#pragma once

#include <haft/core/element.hpp>
#include <haft/detail/base/standard.hpp>

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

namespace haft {

inline constexpr std::size_t max_rank = 8;

namespace detail {

/// The elements that a layout addresses lie in [begin, end), counted from the one at (0, ..., 0).
struct reach {
  std::int64_t begin = 0;
  std::int64_t end = 0;
};

}  // namespace detail

/// Any layout, as a device's hooks get it. It borrows its two lists. The queries assume the layout of a handle, which
/// has been checked.
struct geometry {
  std::span<const std::int64_t> extents;
  std::span<const std::int64_t> strides;  // in elements

  constexpr std::size_t rank() const noexcept { return extents.size(); }

  constexpr bool empty() const noexcept {
    bool found = false;
    for (const std::int64_t extent : extents) found = found || extent == 0;
    return found;
  }

  constexpr std::int64_t count() const noexcept {
    std::uint64_t product = 1;  // unsigned: the other extents of an empty tensor may have any product
    for (const std::int64_t extent : extents) product *= static_cast<std::uint64_t>(extent);
    return static_cast<std::int64_t>(product);
  }

  constexpr detail::reach span() const noexcept {
    if (empty()) return {};
    detail::reach found{0, 1};
    for (std::size_t axis = 0; axis < rank(); ++axis) {
      (strides[axis] < 0 ? found.begin : found.end) += (extents[axis] - 1) * strides[axis];
    }
    return found;
  }

  /// Whether the elements lie side by side in row-major order. An axis of extent 1 may have any stride.
  constexpr bool is_dense() const noexcept {
    if (empty()) return true;
    std::int64_t expected = 1;
    for (std::size_t axis = rank(); axis-- > 0;) {
      if (extents[axis] != 1 && strides[axis] != expected) return false;
      expected *= extents[axis];
    }
    return true;
  }

  /// Whether each axis steps over all that the axes of smaller stride span, so that no element is addressed twice.
  constexpr bool nests() const noexcept {
    if (empty()) return true;
    const auto step = [this](std::size_t axis) { return strides[axis] < 0 ? -strides[axis] : strides[axis]; };
    for (std::size_t axis = 0; axis < rank(); ++axis) {
      if (extents[axis] == 1) continue;
      std::int64_t inner_span = 1;
      for (std::size_t other = 0; other < rank(); ++other) {
        if (other != axis && extents[other] != 1 && step(other) <= step(axis)) {
          inner_span += (extents[other] - 1) * step(other);
        }
      }
      if (step(axis) < inner_span) return false;
    }
    return true;
  }

  /// Whether the elements fill their span with no gap, in any order of axes and any direction.
  constexpr bool is_gapless() const noexcept { return span().end - span().begin == count() && nests(); }
};

namespace detail {

/// The span in bytes.
inline reach byte_span(geometry of, std::size_t element_bytes) noexcept {
  const reach span = of.span();
  const auto size = static_cast<std::int64_t>(element_bytes);
  return {span.begin * size, span.end * size};
}

/// The same for elements that may be smaller than a byte.
inline reach byte_span(geometry of, element_width width) noexcept {
  const reach span = of.span();
  return {width.byte_of(span.begin), width.bytes_for(span.end)};
}

/// Holds the lists that a `geometry` borrows.
template <std::size_t Rank>
struct axes {
  std::array<std::int64_t, Rank> extents{};
  std::array<std::int64_t, Rank> strides{};

  constexpr geometry view() const noexcept { return {extents, strides}; }
};

}  // namespace detail
}  // namespace haft
