// Picks a copy's route, its tile and the kernel for it.
#pragma once

#include <haft/detail/host_copy/kernels/kernel_set.hpp>
#include <haft/detail/host_copy/masked_choice.hpp>
#include <haft/detail/host_copy/pattern_choice.hpp>
#include <haft/detail/host_copy/tile_method.hpp>
#include <haft/detail/host_copy/transpose_choice.hpp>

#include <cstddef>
#include <cstdint>

namespace haft::detail::engine {

/// Whether the cells along the innermost loop lie side by side in the destination.
inline bool destination_is_gapless(const cell_copy& copy) noexcept {
  return copy.loops.rank() > 0 && copy.loops[0].step.destination == copy.destination_cell();
}

/// Whether every byte in the source's span is an element's.
inline bool source_is_solid(const cell_copy& copy) noexcept {
  loop_group all;
  for (std::size_t k = 0; k < copy.loops.rank(); ++k) all.add(copy.loops[k]);
  return all.is_compact(copy.cell, 1);
}

/// How many bytes of the destination lie side by side.
inline std::ptrdiff_t unbroken_bytes(const cell_copy& copy) noexcept {
  const tile_loops& loops = copy.loops;
  std::ptrdiff_t bytes = copy.destination_cell();
  for (std::size_t k = 0; k < loops.rank() && loops[k].step.destination == bytes; ++k) bytes *= loops[k].extent;
  return bytes;
}

/// How many bytes of a transposition's tile can lie side by side in the destination.
inline std::ptrdiff_t longest_run(const cell_copy& copy) noexcept {
  const tile_loops& loops = copy.loops;
  const std::ptrdiff_t row = loops.down.count * copy.cell;
  const std::size_t next = loops.down.size;
  if (next == loops.rank() || loops[next].step.destination != row) {
    return magnitude(loops.across.first().step.destination) == row ? row * loops.across.first().extent : row;
  }
  return loops.is_free(next) || &loops[next] == &loops.across.first() ? row * loops[next].extent : row;
}

/// A conversion needs a run of elements to work on, and only whole lines can be streamed. Any other copy is direct.
inline route usual_route(const cell_copy& copy) noexcept {
  if (copy.traits.converts) return copy.loops.rank() == 0 || copy.cell_elements >= 64 ? route::straight : route::staged;
  if (!copy.traits.streams) return route::direct;
  if (copy.cell >= 1024) return route::straight;
  return destination_is_gapless(copy) && unbroken_bytes(copy) >= 8 * cache_line ? route::staged : route::direct;
}

/// Takes the tile's loops out of `loops`, which are those of `copy`, and gives the method for that tile. In order of
/// preference it is a piece of one long run, a repetition, a masked period, a pattern, and a transposition. A period is
/// left in `period` and a pattern in `shuffles`. A transposition may turn loops around, which moves `origin`.
inline tile_method choose_tile(const cell_copy& copy, tile_loops& loops, position& origin, pattern& shuffles,
                               masked_period& period) noexcept {
  const std::ptrdiff_t size = copy.traits.source_size;
  if (loops.rank() > 0 && copy.cell == size && loops[0].step == position{size, copy.traits.destination_size, 1}) {
    loops.take_in_order(0);
    return {.path = copy.traits.converts || copy.traits.streams ? route::straight : route::direct,
            .kernel = copy.traits.kernels->large_cells,
            .cell_elements = 1,
            .source_rows = {.least = cache_line},
            .joins = true};
  }

  tile_method plain{usual_route(copy), copy.traits.kernels->for_cells(copy.cell), copy.cell_elements};
  const bool may_use_vectors = destination_is_gapless(copy) && plain.path != route::straight &&
                               (copy.traits.reads_gaps || source_is_solid(copy));
  const std::ptrdiff_t least_repeats = 8 % copy.cell == 0 ? 2 * lane_bytes / copy.cell : 16;
  if (may_use_vectors && loops[0].step.source == 0 && loops[0].extent >= least_repeats) {
    loops.take_in_order(0);
    return {.path = plain.path,
            .kernel = baseline_isa::enter<each_layer<repeat_cells>, const tile&>,
            .cell_elements = copy.cell_elements,
            .source_rows = {.least = least_repeats}};
  }

  pattern_choice found = choose_masked(copy, plain.path, period);
  if (found.kernel != nullptr && period.splits) {
    loops.take_split(loops.finest_in_source());
    return {plain.path, found.kernel, copy.cell_elements, {.least = found.rows}, {.least = loops.across.count}};
  }
  if (found.kernel == nullptr && may_use_vectors) found = choose_pattern(copy, shuffles);
  if (found.kernel != nullptr) {
    loops.take_in_order(found.repeater);
    return {.path = plain.path,
            .kernel = found.kernel,
            .cell_elements = loops[found.repeater].step.index,
            .source_rows = {.least = found.rows}};
  }

  if (!loops.take_transposition(copy.cell, origin) || !may_use_vectors) return plain;
  if (!copy.traits.converts && longest_run(copy) < 2 * cache_line) plain.path = route::direct;  // too short to stream
  return choose_transposition(plain, copy);
}

}  // namespace haft::detail::engine
