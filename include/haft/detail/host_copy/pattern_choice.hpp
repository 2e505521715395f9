// Finds out whether the innermost loops of a copy make a pattern that byte shuffles can follow.
#pragma once

#include <haft/detail/host_copy/kernels/kernel_set.hpp>
#include <haft/detail/host_copy/tile_method.hpp>

#include <algorithm>
#include <array>
#include <cstddef>

namespace haft::detail::engine {

struct pattern_choice {
  tile_kernel kernel = nullptr;  ///< Null where there is no pattern.
  std::size_t repeater = 0;      ///< The loop that repeats the pattern. Those inside it become the cell.
  std::ptrdiff_t rows = 0;       ///< How many of its steps make a period.
};

/// Compiles the loops inside `repeater`, and some of its steps, for vectors of `width` bytes. `may_span` is whether a
/// period may hold several of those steps. `into` means nothing unless this gives true.
[[gnu::cold]] inline bool compile_pattern(const cell_copy& copy, std::size_t repeater, std::ptrdiff_t width,
                                          bool may_span, pattern& into) noexcept {
  // A period of whole vectors wastes no shuffle. Failing that, take the shortest that is long enough.
  const loop& outer = copy.loops[repeater];
  const std::ptrdiff_t block = outer.step.index * copy.traits.source_size;
  const std::ptrdiff_t whole = width / std::min(block & -block, width);
  const std::ptrdiff_t pitch = std::max<std::ptrdiff_t>(magnitude(outer.step.source), 1);
  const std::ptrdiff_t fewest = std::max((width + block - 1) / block, (lane_bytes + pitch - 1) / pitch);
  for (const std::ptrdiff_t rows : {(fewest + whole - 1) / whole * whole, fewest}) {
    if (rows > (may_span ? outer.extent : 1) || rows * block > pattern::max_bytes) continue;
    if (copy.bytes / copy.cell < 16 * rows * block) continue;  // compiling a byte costs as much as moving 16 cells
    const loop period{rows, outer.step};
    loop_group group;
    for (std::size_t k = 0; k < repeater; ++k) group.add(copy.loops[k]);
    group.add(period);
    if (!group.is_compact(copy.cell, lane_bytes)) continue;
    std::array<std::ptrdiff_t, pattern::max_bytes> cells;
    group.tabulate(cells.data(), group.count, &position::source);
    into.rows = rows;
    if (into.compile(cells.data(), group.count, copy.cell, width)) return true;
  }
  return false;
}

/// Takes as many of the innermost loops as will go into a pattern, and the widest kernel that can follow it. The
/// pattern itself is too large to return, so it is left in `into`.
inline pattern_choice choose_pattern(const cell_copy& copy, pattern& into) noexcept {
  const tile_loops& loops = copy.loops;
  if (copy.cell >= lane_bytes || !copy.is_worth_effort()) return {};
  std::size_t most = 0;
  while (most + 1 < loops.rank() && loops[most + 1].step.index <= pattern::max_bytes / copy.traits.source_size &&
         loops[most + 1].step.destination == loops[most].step.destination * loops[most].extent) {
    ++most;
  }
  const std::size_t finest = loops.finest_in_source();
  if (finest > most) return {};
  // A matrix of this size would take a window for every few cells.
  const bool is_matrix = finest > 0 && 8 % copy.cell == 0 && loops[finest].step.source == copy.cell;
  if (is_matrix && loops[0].extent > 8 && loops[finest].extent >= 8) return {};
  // A window reads whatever lies between the cells of a period, so a period keeps to one row of the source.
  const std::ptrdiff_t longest = loops.longest_step_in_row(copy.cell);
  std::size_t in_row = 0;
  while (in_row <= most && magnitude(loops[in_row].step.source) <= longest) ++in_row;
  for (std::size_t repeater = std::min(most, in_row) + 1; repeater-- > finest;) {
    for (const kernel_set* set = copy.traits.kernels; set != nullptr; set = set->narrower) {
      if (set->follow != nullptr && compile_pattern(copy, repeater, set->width, repeater < in_row, into)) {
        return {set->follow, repeater, into.rows};
      }
    }
  }
  return {};
}

}  // namespace haft::detail::engine
