// The oracles' idea of a tensor: where each element lies, in exact arithmetic.
#pragma once

#include "input.hpp"

#include <algorithm>
#include <optional>
#include <vector>

namespace haft::fuzz {

using longs = std::vector<std::int64_t>;

inline wide product(const longs& list) {
  wide all = 1;
  for (const std::int64_t value : list) all *= value;
  return all;
}

inline bool has_negative(const longs& list) {
  return std::ranges::any_of(list, [](std::int64_t value) { return value < 0; });
}

template <std::size_t Count>
std::array<std::int64_t, Count> fixed(const longs& list) {
  std::array<std::int64_t, Count> all{};
  std::ranges::copy(list, all.begin());
  return all;
}

/// All but the extents are in bytes.
struct place {
  std::int64_t element = 1;
  longs extents{};
  std::vector<wide> strides{};
  wide first{};  ///< Of the element at (0, ..., 0).

  static place row_major(std::int64_t element, const longs& extents) {
    place made{element, extents, std::vector<wide>(extents.size())};
    wide step = element;
    for (std::size_t axis = made.rank(); axis-- > 0; step *= extents[axis]) made.strides[axis] = step;
    return made;
  }

  std::size_t rank() const { return extents.size(); }
  wide count() const { return product(extents); }
  bool empty() const { return std::ranges::count(extents, 0) != 0; }

  /// The lowest byte, and the one after the highest.
  wide begin() const { return corner(true); }
  wide end() const { return empty() ? first : corner(false) + element; }

  bool is_valid() const {
    return !has_negative(extents) && count() * element <= PTRDIFF_MAX && end() - begin() <= PTRDIFF_MAX;
  }
  bool lies_in(wide bytes) const { return empty() || (begin() >= 0 && end() <= bytes); }

  /// Whether the other has the same strides, where they are ever stepped along.
  bool steps_as(const place& other) const {
    for (std::size_t axis = 0; axis < rank() && !empty(); ++axis) {
      if (extents[axis] != 1 && strides[axis] != other.strides[axis]) return false;
    }
    return true;
  }
  bool is_dense() const { return steps_as(row_major(element, extents)); }

  // Positions count the elements in row-major order.

  longs indices(std::int64_t position) const {
    longs all(rank());
    for (std::size_t axis = rank(); axis-- > 0; position /= extents[axis]) all[axis] = position % extents[axis];
    return all;
  }
  wide at(std::int64_t position) const {
    wide offset = first;
    for (std::size_t axis = rank(); axis-- > 0; position /= extents[axis]) {
      offset += strides[axis] * (position % extents[axis]);
    }
    return offset;
  }
  std::int64_t any_position(input& in) const {
    return static_cast<std::int64_t>(in.number<std::uint64_t>(0, 255) % count().as<std::uint64_t>());
  }

  place moved(wide bytes) const { return {element, extents, strides, first + bytes}; }

 private:
  wide corner(bool lowest) const {
    wide offset = first;
    for (std::size_t axis = 0; axis < rank() && !empty(); ++axis) {
      if ((strides[axis] < 0) == lowest) offset += strides[axis] * (wide(extents[axis]) - 1);
    }
    return offset;
  }
};

/// Mostly short, and now and then one that fills several vectors.
inline longs any_extents(input& in, std::size_t rank) {
  longs extents(rank);
  for (std::int64_t& extent : extents) extent = in.below(8) == 7 ? in.number(0, 40) : in.number(1, rank > 4 ? 2 : 4);
  return extents;
}

inline longs any_order(input& in, std::size_t rank) {
  longs order(rank);
  for (std::size_t axis = 0; axis < rank; ++axis) {
    order[axis] = static_cast<std::int64_t>(axis);
    std::swap(order[axis], order[axis - in.below(axis + 1)]);
  }
  return order;
}

/// In elements. Mostly they nest, in any order and direction and with gaps. Else they overlap.
inline longs any_strides(input& in, const longs& extents) {
  longs strides(extents.size());
  wide inner = 1;
  const longs order = any_order(in, extents.size());
  for (std::size_t i = order.size(); i-- > 0;) {
    const auto axis = static_cast<std::size_t>(order[i]);
    const std::size_t kind = in.below(16);
    const wide magnitude = kind < 11   ? inner
                           : kind < 13 ? inner + in.below(9)
                           : kind < 14 ? inner - in.below(9)
                                       : in.below(5);
    strides[axis] = in.mostly(in.below(4) == 3 ? -magnitude : magnitude);
    inner = std::max(inner, wide(strides[axis]).abs() * extents[axis]);
  }
  return strides;
}

/// `extents` and `strides` are a handle's, or a DLPack struct's.
inline void check_axes(const place& expected, std::span<const std::int64_t> extents,
                       std::span<const std::int64_t> strides) {
  FUZZ_EXPECT(std::ranges::equal(extents, expected.extents) && strides.size() == extents.size());
  place found{expected.element, expected.extents};
  for (const std::int64_t stride : strides) found.strides.push_back(wide(stride) * expected.element);
  FUZZ_EXPECT(expected.steps_as(found));
}

}  // namespace haft::fuzz
