// Picks the kernel for a tile whose two sides run different ways.
#pragma once

#include <haft/detail/host_copy/kernels/kernel_set.hpp>
#include <haft/detail/host_copy/tile_method.hpp>
#include <haft/detail/host_copy/tile_size.hpp>
#include <haft/detail/host_copy/window_fit.hpp>

#include <algorithm>
#include <cstddef>

namespace haft::detail::engine {

/// Gives `method` a kernel of this family, if the tile is large enough for one. Else it returns false and leaves it.
[[gnu::noinline]] inline bool take_family(tile_method& method, const cell_copy& copy, const kernel_family& family,
                                          std::ptrdiff_t width, const windowed_side& side, window_use use) noexcept {
  const tile_loops& loops = copy.loops;
  const bool writes = use == window_use::write;
  const loop_group& windowed = writes ? loops.across : loops.down;
  const loop_group& whole = writes ? loops.down : loops.across;
  if (windowed.count * side.cell < width) return false;
  const window_fit fit = fit_windows(side, use);
  const row_needs rows{(fit.ways * fit.layout.rows * (width / lane_bytes)) + fit.spare_rows, fit.spare_rows};
  const row_needs cells{fit.layout.cells + fit.spare_cells, fit.spare_cells};
  if (fit.choose(family) == nullptr || windowed.count < rows.least || whole.count < cells.least) return false;
  tile_method made = method.with(fit.choose(family), rows);
  made.lanes = fit.layout;
  (writes ? made.source_rows : made.destination_rows) = cells;
  if (!can_be_tiled(made, copy)) return false;
  method = made;
  return true;
}

/// The same with the widest vector kernel that the tile is large enough for.
inline bool take_vectors(tile_method& method, const cell_copy& copy) noexcept {
  const std::ptrdiff_t cell = copy.cell;
  const loop_group& down = copy.loops.down;
  const loop_group& across = copy.loops.across;
  windowed_side source{cell, across.count, across.first().step.source, down.last().step.source, down.inner};
  if (method.gathers) {
    source = {cell, across.count, cell, across.count * cell, 1};
  } else if (across.count * cell < lane_bytes && magnitude(source.pitch) > copy.loops.longest_step_in_row(cell)) {
    source.pitch = 0;
  }
  windowed_side destination{cell, down.count, cell, across.first().step.destination, 1};
  if (is_buffered(method.path)) destination.pitch = (destination.pitch < 0 ? -cell : cell) * down.count;

  const bool whole_lanes = source.step == cell && across.count * cell >= lane_bytes;
  const bool splits = !whole_lanes && source.period == 1;
  const bool merges = source.step == cell && (is_buffered(method.path) || across.size == 1);
  for (const kernel_set* set = copy.traits.kernels; set != nullptr; set = set->narrower) {
    const auto take = [&](const kernel_family& family, const windowed_side& side, window_use use) {
      return take_family(method, copy, family, set->width, side, use);
    };
    // The last vector of a row does some cells again. Where that is a large part, narrower vectors are faster.
    const std::ptrdiff_t row = down.count * cell;
    const std::ptrdiff_t again = -row & (set->width - 1);
    if (set->width == cache_line && cell <= 2 && again >= set->width / 2 && 4 * again > row) continue;
    const kernel_set& splitter = set->masked != nullptr ? *set->narrower : *set;  // the widest has none of its own
    if (splits && take_family(method, copy, splitter.split, splitter.width, source, window_use::read)) return true;
    if (take(set->transpose, source, window_use::read_unshuffled)) return true;
    if (merges && take(set->merge, destination, window_use::write)) return true;
  }
  return false;
}

/// For cells of 3, 5, 6 or 7 bytes. One wider move takes a cell, and spills into the next.
inline tile_method for_odd_cells(const tile_method& plain, const cell_copy& copy) noexcept {
  for (const kernel_set* set = copy.traits.kernels; copy.cell == 3 && set != nullptr; set = set->narrower) {
    if (set->triples == nullptr || copy.loops.down.count < set->width) continue;
    tile_method made =
        plain.with(set->triples, {transpose_triples::ways + transpose_triples::spare, transpose_triples::spare});
    made.source_rows = {.least = set->width};
    if (can_be_tiled(made, copy)) return made;
  }
  return plain.with(copy.traits.kernels->small_cells(copy.cell < 4 ? 4 : 8), {.least = 2, .spare = 1});
}

/// Whether a band of source rows is more than a set of the nearest cache holds, as happens at powers of two.
inline bool source_rows_collide(const cell_copy& copy) noexcept {
  constexpr std::ptrdiff_t way_bytes = 4096;
  constexpr std::ptrdiff_t ways = 8;
  if (copy.bytes < schedule::cached_bytes || copy.loops.across.count * copy.cell < cache_line) return false;
  const loop& rows = copy.loops.down.first();
  const std::ptrdiff_t alignment = std::min(rows.step.source & -rows.step.source, way_bytes);
  return std::min(rows.extent, cache_line / copy.cell) * alignment > ways * way_bytes;
}

/// Whether `transpose_rows` can write whole lines past the cache, with no buffer between.
inline bool can_stream_directly(const cell_copy& copy) noexcept {
  const loop_group& down = copy.loops.down;
  const loop_group& across = copy.loops.across;
  // Every row of every tile must start as far into a line as the first does.
  std::ptrdiff_t steps = down.size > 1 ? down.last().step.destination : 0;
  for (std::size_t k = down.size; k < copy.loops.rank(); ++k) steps |= copy.loops[k].step.destination;
  return copy.traits.streams && !copy.traits.converts && streams_cells(copy.cell, copy.traits.kernels->width) &&
         steps % cache_line == 0 && down.count * copy.cell >= 2 * cache_line && across.count * copy.cell >= cache_line;
}

/// `plain` moves one cell at a time, and is the last resort. Before it come, in this order: a vector kernel on the
/// tensors themselves, a kernel for half lanes, and a vector kernel with a buffer for rows shorter than a lane.
inline tile_method choose_transposition(tile_method plain, const cell_copy& copy) noexcept {
  const std::ptrdiff_t cell = copy.cell;
  const tile_loops& loops = copy.loops;
  const bool dense = loops.across.first().step.source == cell;
  const std::ptrdiff_t shorter = std::min(loops.down.count, loops.across.count);
  if (8 % cell != 0) return cell < 8 && dense && shorter >= 8 ? for_odd_cells(plain, copy) : plain;

  plain.streams = dense && can_stream_directly(copy);
  if (plain.streams) plain.path = route::direct;
  // Memory takes a pair of lines faster than two single ones, but a pair needs twice the source rows at a time.
  if (plain.streams && (copy.traits.cache_is_distant || !source_rows_collide(copy))) plain.band_lines = 2;

  tile_method in_place = plain;
  in_place.gathers = dense && (!plain.streams || cell < 4) && source_rows_collide(copy);
  if (take_vectors(in_place, copy)) return in_place;
  if (dense && cell <= 2 && shorter * cell >= half_lane) {
    return in_place.with(copy.traits.kernels->halves[cell == 1 ? 0 : 1], {.least = half_lane / cell});
  }
  if (!copy.is_worth_effort()) return plain;

  const auto is_short = [cell](const loop_group& row) { return row.count > 2 && row.count * cell < lane_bytes; };
  tile_method buffered = plain;
  buffered.gathers = dense && is_short(loops.across);
  if (plain.path == route::direct && is_short(loops.down)) buffered.path = route::scattered;
  return take_vectors(buffered, copy) ? buffered : plain;
}

}  // namespace haft::detail::engine
