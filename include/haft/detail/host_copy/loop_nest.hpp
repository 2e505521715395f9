// A pair of layouts, reduced to the fewest loops that visit the same pairs of elements.
#pragma once

#include <haft/detail/layout/loops.hpp>
#include <haft/layout/geometry.hpp>

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>

namespace haft::detail::engine {

/// A place in a copy, or a step from one place to another.
struct position {
  std::ptrdiff_t source;
  std::ptrdiff_t destination;
  std::ptrdiff_t index;  ///< How many of the destination's elements lie at lower addresses.

  constexpr position operator+(const position& other) const noexcept {
    return {source + other.source, destination + other.destination, index + other.index};
  }
  constexpr position operator*(std::ptrdiff_t factor) const noexcept {
    return {source * factor, destination * factor, index * factor};
  }
  constexpr bool operator==(const position&) const = default;
};

struct loop {
  std::ptrdiff_t extent;
  position step;

  /// Runs the other way. What starts at `origin` then starts at the far end.
  constexpr void reverse(position& origin) noexcept {
    origin = origin + step * (extent - 1);
    step = step * -1;
  }
};

/// Finds an element's index along the axis of a conversion from its `position::index`. So that axis may merge with
/// others, and nothing that plans a copy knows of it.
struct channel_map {
  std::ptrdiff_t run = 1;  ///< How many elements in a row have the same channel.
  std::ptrdiff_t count = 1;
  bool reversed = false;
};

constexpr std::ptrdiff_t magnitude(std::ptrdiff_t value) noexcept { return value < 0 ? -value : value; }

/// The loops, in elements and innermost first, in the order of the destination's memory and all running up it. None
/// has extent 1, and no two could be one.
struct loop_nest {
  std::array<loop, max_rank> loops;
  std::size_t rank = 0;
  position origin{};
  std::ptrdiff_t count = 1;  ///< Of elements.
  channel_map channels;

  /// For layouts that `check_copy` accepted and that are not empty.
  // NOLINTNEXTLINE(*-member-init): only the first `rank` loops are read, and small copies feel the cost of the rest
  loop_nest(geometry from, geometry to, std::optional<std::int64_t> channel_axis) noexcept {
    const paired_origin start = for_each_loop(from, to, std::nullopt, [this](const paired_loop& next) {
      loops[rank++] = {narrow(next.extent), {narrow(next.from), narrow(next.to), count}};
      count *= narrow(next.extent);
    });
    origin = {narrow(start.from), narrow(start.to), 0};
    if (channel_axis) channels = channels_along(to, static_cast<std::size_t>(*channel_axis));
  }

  /// Joins the loops that can be one, after their steps were changed.
  [[gnu::noinline]] void merge() noexcept {
    const auto paired = [](const loop& one) {
      return paired_loop{one.extent, one.step.source, one.step.destination, 0};
    };
    const std::size_t before = std::exchange(rank, 0);
    for (std::size_t k = 0; k < before; ++k) {
      if (rank > 0 && paired(loops[rank - 1]).runs_into(paired(loops[k]))) {
        loops[rank - 1].extent *= loops[k].extent;
      } else {
        loops[rank++] = loops[k];
      }
    }
  }

  /// The part in which one loop runs over [begin, end) only, which is at least two steps.
  [[gnu::noinline]] loop_nest part(std::size_t which, std::ptrdiff_t begin, std::ptrdiff_t end) const noexcept {
    loop_nest piece = *this;
    piece.origin = origin + loops[which].step * begin;
    piece.count = count / loops[which].extent * (end - begin);
    piece.loops[which].extent = end - begin;
    return piece;
  }

 private:
  static constexpr std::ptrdiff_t narrow(std::int64_t value) noexcept { return static_cast<std::ptrdiff_t>(value); }

  static channel_map channels_along(geometry to, std::size_t axis) noexcept {
    if (to.extents[axis] == 1) return {};
    channel_map found{1, narrow(to.extents[axis]), to.strides[axis] < 0};
    for (std::size_t other = 0; other < to.rank(); ++other) {
      if (to.extents[other] == 1) continue;
      if (magnitude(narrow(to.strides[other])) < magnitude(narrow(to.strides[axis])))
        found.run *= narrow(to.extents[other]);
    }
    return found;
  }
};

}  // namespace haft::detail::engine
