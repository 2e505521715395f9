// Two layouts of one shape, as nested loops that visit their elements in pairs.
#pragma once

#include <haft/layout/geometry.hpp>

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>

namespace haft::detail {

/// One axis of both layouts, or several that were merged.
struct paired_loop {
  std::int64_t extent;
  std::int64_t from;     ///< The step through the source.
  std::int64_t to;       ///< The step through the destination.
  std::int64_t channel;  ///< The step through a conversion's lists.

  /// Whether `outer` starts where this loop would go next, so that the two can be one.
  constexpr bool runs_into(const paired_loop& outer) const noexcept {
    const std::int64_t steps = extent - 1;  // the next place itself may be beyond any address
    return outer.to - to == to * steps && outer.from - from == from * steps &&
           outer.channel - channel == channel * steps;
  }
};

/// Where loops start, counted from the element at (0, ..., 0). A loop that was turned round starts at its far end.
struct paired_origin {
  std::int64_t from = 0, to = 0, channel = 0;
};

struct axis_ranking {
  std::array<std::size_t, max_rank> axes{};
  std::size_t count = 0;
};

/// The axes whose extents are not 1, from the shortest stride to the longest. Of two equal ones, the later comes first.
inline axis_ranking axes_by_stride(geometry of) noexcept {
  const auto pace = [&of](std::size_t axis) { return of.strides[axis] < 0 ? -of.strides[axis] : of.strides[axis]; };
  axis_ranking found;
  for (std::size_t axis = of.rank(); axis-- > 0;) {
    if (of.extents[axis] == 1) continue;
    std::size_t place = found.count++;
    for (; place > 0 && pace(found.axes[place - 1]) > pace(axis); --place) found.axes[place] = found.axes[place - 1];
    found.axes[place] = axis;
  }
  return found;
}

/// Calls `visit(loop)` for the fewest loops that walk two layouts, which are not empty. They come innermost first, in
/// the order of the destination's memory and all running up it, and none has extent 1. Steps are in elements. Only
/// `channel_axis` has a channel step, of 1 or -1, so it is merged with no other axis.
template <class Visit>
paired_origin for_each_loop(geometry from, geometry to, std::optional<std::int64_t> channel_axis, Visit visit) {
  const auto [order, moving] = axes_by_stride(to);
  paired_origin origin;
  paired_loop open{1, 0, 0, 0};
  for (std::size_t place = 0; place < moving; ++place) {
    const std::size_t axis = order[place];
    paired_loop next{to.extents[axis], from.strides[axis], to.strides[axis],
                     channel_axis == static_cast<std::int64_t>(axis) ? 1 : 0};
    if (next.to < 0) {
      origin.from += (next.extent - 1) * next.from;
      origin.to += (next.extent - 1) * next.to;
      origin.channel += (next.extent - 1) * next.channel;
      next = {next.extent, -next.from, -next.to, -next.channel};
    }
    if (place > 0 && open.runs_into(next)) {
      open.extent *= next.extent;
    } else {
      if (place > 0) visit(open);
      open = next;
    }
  }
  if (moving > 0) visit(open);
  return origin;
}

}  // namespace haft::detail
