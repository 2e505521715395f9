// A tensor's elements side by side, as they cross the bus or wait in a temporary, in pieces of a bounded size.
#pragma once

#include <haft/detail/layout/loops.hpp>

#include <algorithm>
#include <array>
#include <bitset>
#include <cstdint>

namespace haft::detail::gpu {

using axis_list = std::array<std::int64_t, max_rank>;
using axis_mask = std::bitset<max_rank>;

/// A box of the tensor, and its packed form.
struct packed_box {
  std::size_t rank = 0;
  axis_list origin{};
  axis_list extents{};
  axis_list distinct{};    ///< The extents, but 1 along an axis that is packed once.
  axis_list strides{};     ///< Of the packed form. 0 along such an axis.
  std::int64_t first = 0;  ///< The place in the packed form of the box's element at (0, ..., 0).
  std::int64_t count = 1;  ///< The elements of the packed form.

  std::span<const std::int64_t> list(const axis_list& values) const noexcept { return {values.data(), rank}; }

  /// In elements, from the tensor's element at (0, ..., 0) to the box's.
  std::int64_t offset_in(geometry tensor) const noexcept {
    std::int64_t offset = 0;
    for (std::size_t axis = 0; axis < rank; ++axis) offset += origin[axis] * tensor.strides[axis];
    return offset;
  }
};

class packing {
 public:
  /// The packed form has the axis order and directions of `like`, without its gaps. Along the axes in `once` all
  /// elements are equal, so only one is packed. A box has at most `most` elements.
  packing(geometry like, axis_mask once = {}, std::int64_t most = INT64_MAX) noexcept
      : like_(like), once_(once), order_(axes_by_stride(like)) {
    for (const std::size_t axis : moving_axes()) {
      const std::int64_t extent = like.extents[axis];
      steps_[axis] = once[axis] ? extent : std::clamp<std::int64_t>(most, 1, extent);
      if (!once[axis]) most /= extent;
      boxes_ *= pieces(axis);
    }
  }

  std::int64_t boxes() const noexcept { return boxes_; }

  /// The first is the largest.
  packed_box box(std::int64_t nth) const noexcept {
    packed_box made{.rank = like_.rank()};
    made.extents.fill(1);
    made.distinct.fill(1);
    for (const std::size_t axis : moving_axes()) {
      made.origin[axis] = nth % pieces(axis) * steps_[axis];
      nth /= pieces(axis);
      made.extents[axis] = std::min(steps_[axis], like_.extents[axis] - made.origin[axis]);
      made.distinct[axis] = once_[axis] ? 1 : made.extents[axis];
      const bool is_flipped = like_.strides[axis] < 0;
      if (!once_[axis]) made.strides[axis] = is_flipped ? -made.count : made.count;
      if (is_flipped) made.first += (made.distinct[axis] - 1) * made.count;
      made.count *= made.distinct[axis];
    }
    return made;
  }

 private:
  std::span<const std::size_t> moving_axes() const noexcept { return {order_.axes.data(), order_.count}; }
  std::int64_t pieces(std::size_t axis) const noexcept { return ((like_.extents[axis] - 1) / steps_[axis]) + 1; }

  geometry like_;
  axis_mask once_;
  axis_ranking order_;
  axis_list steps_{};
  std::int64_t boxes_ = 1;
};

}  // namespace haft::detail::gpu
