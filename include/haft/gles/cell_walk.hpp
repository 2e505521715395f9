// A copy or fill on the device, as loops over cells: runs of bytes that are contiguous on both sides.
#pragma once

#include <haft/detail/handle/byte_ranges.hpp>
#include <haft/detail/host_copy/loop_nest.hpp>
#include <haft/device/device.hpp>

#include <algorithm>
#include <span>

namespace haft::detail::gl {

/// All in bytes, counted from the starts of the two buffers.
struct cell_walk {
  using position = engine::position;
  using side = std::ptrdiff_t position::*;
  static constexpr side source = &position::source;
  static constexpr side destination = &position::destination;

  std::ptrdiff_t cell = 0;
  position origin{};
  std::array<engine::loop, max_rank> all_loops{};
  std::size_t rank = 0;

  /// For equal extents and element sizes. Each base is where that side's block starts in its buffer.
  static cell_walk between(const element_set& from, std::size_t from_base, const element_set& to,
                           std::size_t to_base) noexcept {
    const engine::loop_nest nest(from.layout, to.layout, std::nullopt);
    const auto size = static_cast<std::ptrdiff_t>(to.element_bytes);
    const auto start = [](const element_set& of, std::size_t base) {
      return static_cast<std::ptrdiff_t>(base) + static_cast<std::ptrdiff_t>(of.offset);
    };
    cell_walk walk{size, (nest.origin * size) + position{start(from, from_base), start(to, to_base), 0}};
    for (const engine::loop& loop : std::span{nest.loops}.first(nest.rank)) {
      const position step = loop.step * size;  // its index is then the step in a packed copy
      if (walk.rank == 0 && step.source == walk.cell && step.destination == walk.cell) {
        walk.cell *= loop.extent;
      } else {
        walk.all_loops[walk.rank++] = {loop.extent, step};
      }
    }
    return walk;
  }

  /// Innermost first.
  std::span<const engine::loop> loops() const noexcept { return std::span{all_loops}.first(rank); }

  std::ptrdiff_t cells() const noexcept {
    std::ptrdiff_t count = 1;
    for (const engine::loop& loop : loops()) count *= loop.extent;
    return count;
  }

  byte_range span(side of) const noexcept {
    std::ptrdiff_t begin = origin.*of;
    std::ptrdiff_t end = begin + cell;
    for (const engine::loop& loop : loops()) (loop.step.*of < 0 ? begin : end) += loop.step.*of * (loop.extent - 1);
    return {static_cast<std::size_t>(begin), static_cast<std::size_t>(end)};
  }

  /// Whether each cell is whole 32-bit words, which is all that a shader can address.
  bool is_in_words() const noexcept {
    std::ptrdiff_t bits = cell | origin.source | origin.destination;
    for (const engine::loop& loop : loops()) bits |= loop.step.source | loop.step.destination;
    return bits % 4 == 0;
  }

  /// With a packed temporary in place of one side.
  cell_walk packed(side which) const noexcept {
    cell_walk walk = *this;
    walk.origin.*which = 0;
    for (engine::loop& loop : walk.all_loops) loop.step.*which = loop.step.index;
    return walk;
  }

  /// Two walks that each span less of one side. For a walk of more than one word.
  std::pair<cell_walk, cell_walk> halves(side of) const noexcept {
    std::pair<cell_walk, cell_walk> parts{*this, *this};
    std::size_t longest = rank;  // stands for the cell itself
    std::ptrdiff_t longest_reach = cell - 4;
    for (std::size_t k = 0; k < rank; ++k) {
      const std::ptrdiff_t covered = engine::magnitude(all_loops[k].step.*of) * (all_loops[k].extent - 1);
      if (covered <= longest_reach) continue;
      longest = k;
      longest_reach = covered;
    }
    if (longest == rank) {
      parts.first.cell = cell / 8 * 4;
      parts.second.cell -= parts.first.cell;
      parts.second.origin = origin + position{parts.first.cell, parts.first.cell, 0};
    } else {
      const std::ptrdiff_t half = all_loops[longest].extent / 2;
      parts.first.all_loops[longest].extent = half;
      parts.second.all_loops[longest].extent -= half;
      parts.second.origin = origin + (all_loops[longest].step * half);
    }
    return parts;
  }

  template <class Visit>
  void for_each_cell(Visit visit) const {
    for (std::ptrdiff_t number = 0, count = cells(); number < count; ++number) {
      position at = origin;
      std::ptrdiff_t rest = number;
      for (const engine::loop& loop : loops()) {
        at = at + (loop.step * (rest % loop.extent));
        rest /= loop.extent;
      }
      visit(at);
    }
  }
};

}  // namespace haft::detail::gl
