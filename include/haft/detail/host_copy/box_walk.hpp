// Cuts a copy into boxes of a bounded size, for one that takes two steps with a temporary between them.
#pragma once

#include <haft/layout/geometry.hpp>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <span>

namespace haft::detail::engine {

/// Starts at the first box, which is as large as any. The geometries that it gives last until it advances.
class box_walk {
 public:
  /// For equal extents that are not empty. A box has at most `most` elements, and is long where either side's elements
  /// lie close together. The walk borrows the extents.
  box_walk(geometry from, geometry to, std::int64_t most) noexcept : whole_(to.extents) {
    std::copy(whole_.begin(), whole_.end(), full_.begin());
    const auto pace = [&](geometry of, std::size_t axis) { return whole_[axis] == 1 ? 0 : std::abs(of.strides[axis]); };
    const auto length = [&](std::size_t axis) {
      const std::int64_t written = pace(to, axis);
      return (full_[axis] - 1) * (pace(from, axis) == 0 ? written : std::min(pace(from, axis), written));
    };
    while (geometry{first(full_), {}}.count() > most) {
      std::size_t longest = 0;
      for (std::size_t axis = 1; axis < whole_.size(); ++axis)
        longest = length(axis) > length(longest) ? axis : longest;
      full_[longest] -= full_[longest] / 2;
    }
    extents_ = full_;
    for (std::size_t axis = 0; axis < whole_.size(); ++axis) {
      packed_[axis] = 1;
      for (std::size_t inner = 0; inner < whole_.size(); ++inner) {
        if (pace(to, inner) < pace(to, axis)) packed_[axis] *= full_[inner];
      }
    }
  }

  std::int64_t start(std::size_t axis) const noexcept { return start_[axis]; }

  /// Where the box starts in one side of the copy, in elements, and its layout there.
  std::int64_t offset_in(geometry side) const noexcept {
    std::int64_t offset = 0;
    for (std::size_t axis = 0; axis < whole_.size(); ++axis) offset += start_[axis] * side.strides[axis];
    return offset;
  }
  geometry within(geometry side) const noexcept { return {first(extents_), side.strides}; }

  /// Its layout in a temporary that the first box fills, with the axes in the destination's order.
  geometry packed() const noexcept { return {first(extents_), first(packed_)}; }

  /// Goes to the next box, if there is one.
  bool advance() noexcept {
    for (std::size_t axis = whole_.size(); axis-- > 0;) {
      start_[axis] = (start_[axis] + extents_[axis]) % whole_[axis];
      extents_[axis] = std::min(full_[axis], whole_[axis] - start_[axis]);
      if (start_[axis] != 0) return true;
    }
    return false;
  }

 private:
  using list = std::array<std::int64_t, max_rank>;

  std::span<const std::int64_t> first(const list& values) const noexcept { return {values.data(), whole_.size()}; }

  std::span<const std::int64_t> whole_;
  list full_{};  // the extents of a box that is not at an edge
  list start_{};
  list extents_{};
  list packed_{};
};

}  // namespace haft::detail::engine
