// Turns a loop nest into a schedule: writes down the tile, lists its rows, and orders the loops around it.
#pragma once

#include <haft/detail/host_copy/kernel_choice.hpp>
#include <haft/detail/host_copy/loop_nest.hpp>
#include <haft/detail/host_copy/prefetching.hpp>
#include <haft/detail/host_copy/schedule.hpp>
#include <haft/detail/host_copy/tile_loops.hpp>
#include <haft/detail/host_copy/tile_size.hpp>

#include <algorithm>
#include <cassert>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <utility>

namespace haft::detail::engine {

inline void set_method(schedule& made, const tile_method& method, const cell_copy& copy) noexcept {
  made.path = method.path;
  made.joins = method.joins;
  made.gathers = method.gathers;
  made.streams = method.streams;
  made.band_lines = method.band_lines;
  made.kernels = copy.traits.kernels;
  made.kernel = method.kernel;
  const bool has_spares = method.source_rows.spare != 0 || method.destination_rows.spare != 0;
  made.spare_kernel = has_spares ? copy.traits.kernels->for_cells(copy.cell) : nullptr;
  made.cell_elements = method.cell_elements;
  made.cell = method.cell_elements * copy.traits.source_size;
  made.destination_cell = method.cell_elements * copy.traits.destination_size;
  made.lanes = method.lanes;
}

/// Makes the tile's three loops the schedule's first: down, across, and the layers. The other loops follow.
inline void set_loops(schedule& made, const tile_method& method, const tile_size& size,
                      const tile_loops& loops) noexcept {
  const tile_loop& down = made.loops[0] = size.down;
  const tile_loop& across = made.loops[1] = size.across;
  const tile_loop& layers = made.loops[2] = cut(loops.layers, size.most_layers, 1);
  assert((!made.gathers && !made.is_buffered()) ||
         size.height * size.width * layers.chunk * made.cell <= schedule::buffer_bytes);
  made.rank = 3;
  for (std::size_t k = 0; k < loops.rank(); ++k) {
    if (loops.is_free(k)) made.loops[made.rank++] = {loops[k].extent, loops[k].step, 1, 1};
  }

  made.from = {.rows = {size.height, loops.across.first().step.source, down.step.source, nullptr, layers.step.source},
               .loop = 0,
               .inner = loops.down.inner,
               .spare = method.source_rows.spare};
  made.to = {.rows = {size.width, loops.down.first().step.destination, across.step.destination, nullptr,
                      layers.step.destination},
             .loop = 1,
             .inner = loops.across.inner,
             .spare = method.destination_rows.spare};
  made.layer_loop = 2;
  made.index_pitch = across.step.index;
  made.is_one_tile = made.rank == 3 && size.height == loops.down.count && size.width == loops.across.count &&
                     layers.chunk == loops.layers.count;
  made.aligns = down.chunk < down.extent && down.chunk % cache_line == 0 && loops.down.size == 1 &&
                down.step.destination == made.destination_cell && cache_line % made.destination_cell == 0 &&
                down.chunk - (cache_line / made.destination_cell) >= down.least;
}

/// Fills the tables of the sides whose rows come from several loops.
inline void list_rows(schedule& made, const tile_loops& loops) noexcept {
  if (made.from.is_listed()) {
    assert(made.from.rows.count <= schedule::max_table_rows);
    made.from.rows.pitch = 0;
    loops.down.tabulate(made.source_offsets.data(), made.from.rows.count, &position::source);
  }
  if (made.to.is_listed()) {
    const std::ptrdiff_t count = made.to.rows.count;
    assert(count <= schedule::max_table_rows);
    made.to.rows.pitch = 0;
    loops.across.tabulate(made.destination_offsets.data(), count, &position::destination);
    std::memset(made.destination_offsets.data() + count, 0, schedule::table_slack * sizeof(std::ptrdiff_t));
    if (made.path != route::direct) loops.across.tabulate(made.index_offsets.data(), count, &position::index);
  }
}

/// Puts side by side in the buffer what is side by side in the destination, so that runs are long.
inline void lay_out_buffer(schedule& made, const tile_loops& loops) noexcept {
  const std::ptrdiff_t height = made.from.rows.count;
  const std::ptrdiff_t width = made.to.rows.count;
  const auto goes_on = [&](const position& step) {
    return height == loops.down.count && magnitude(step.index) == height * made.cell_elements &&
           magnitude(step.destination) == height * made.to.rows.step;
  };
  const std::ptrdiff_t direction = loops.across.first().step.destination < 0 ? -1 : 1;
  const std::ptrdiff_t layers = made.loops[2].chunk;
  made.rows_per_run = direction * (goes_on(loops.across.first().step) ? loops.across.first().extent : 1);
  // Merging may spill from row to row, so its rows must stay side by side.
  made.layers_extend_rows = goes_on(made.loops[2].step) && height * made.cell >= lane_bytes;

  const std::ptrdiff_t row = height * made.cell;
  const std::ptrdiff_t pitch = direction * row * (made.layers_extend_rows ? layers : 1);
  made.buffered = {width, made.cell, pitch, nullptr, made.layers_extend_rows ? row : row * width};
}

/// Puts first the loops that move least on either side, so that the next tile shares lines and pages with this one.
/// Reading on is worth more than writing on, since loads are what the processor waits for.
[[gnu::noinline]] inline void order_loops(schedule& made, bool transposes) noexcept {
  const auto distance = [](const tile_loop& one) {
    if (one.chunk >= one.extent) return PTRDIFF_MAX;
    const std::ptrdiff_t written = magnitude(one.step.destination);
    return one.chunk * (one.step.source == 0 ? written : std::min(magnitude(one.step.source) / 4, written));
  };
  auto& loops = made.loops;
  for (std::size_t sorted = 1; sorted < made.rank; ++sorted) {
    for (std::size_t k = sorted; k > 0 && distance(loops[k]) < distance(loops[k - 1]); --k) {
      std::swap(loops[k], loops[k - 1]);
      for (std::size_t* place : {&made.from.loop, &made.to.loop, &made.layer_loop}) {
        if (*place == k) {
          *place = k - 1;
        } else if (*place == k - 1) {
          *place = k;
        }
      }
    }
  }
  // So many tiles of a transposition touch about as many pages as the processor keeps translations for.
  constexpr std::ptrdiff_t strip_tiles = 16;
  const bool strips = transposes && loops[1].chunk < loops[1].extent && loops[0].extent / loops[0].chunk > strip_tiles;
  made.strip = strips ? strip_tiles * loops[0].chunk : PTRDIFF_MAX;
}

/// Where the source is gathered, how many of its rows follow on from each other.
inline std::ptrdiff_t source_rows_per_run(const schedule& made, const tile_loops& loops) noexcept {
  const loop& rows = loops.down.first();
  const bool go_on = made.to.rows.count == loops.across.count && rows.step.source == loops.across.count * made.cell;
  return go_on ? rows.extent : 1;
}

/// Decides on a method and a size, and then writes each part of `made` once. That is too large to return on the path
/// of a small copy.
inline void make_schedule(schedule& made, const loop_nest& nest, const copy_traits& traits) noexcept {
  const auto in_bytes = [&traits](const position& at) {
    return position{at.source * traits.source_size, at.destination * traits.destination_size, at.index};
  };
  // What is contiguous on both sides is one cell, unless that would be more than a tile.
  const bool together = nest.rank > 0 && nest.loops[0].step == position{1, 1, 1} &&
                        nest.loops[0].extent <= schedule::tile_bytes / traits.source_size;
  const std::ptrdiff_t cell_elements = together ? nest.loops[0].extent : 1;
  tile_loops loops;
  for (std::size_t k = together ? 1 : 0; k < nest.rank; ++k) {
    loops.append({nest.loops[k].extent, in_bytes(nest.loops[k].step)});
  }
  const cell_copy copy{loops, traits, cell_elements, cell_elements * traits.source_size,
                       std::int64_t{nest.count} * traits.source_size};

  made.origin = in_bytes(nest.origin);
  const tile_method method = choose_tile(copy, loops, made.origin, made.shuffles, made.period);
  const tile_size size = size_tile(method, copy);
  loops.take(loops.layers, size.layer_loop);

  set_method(made, method, copy);
  set_loops(made, method, size, loops);
  list_rows(made, loops);
  if (made.is_buffered()) lay_out_buffer(made, loops);
  if (made.gathers) made.source_rows_per_run = source_rows_per_run(made, loops);
  made.lookahead = 0;
  if (copy.bytes >= schedule::cached_bytes) plan_prefetching(made, copy, nest.count);
  made.strip = PTRDIFF_MAX;
  if (copy.bytes >= schedule::cached_bytes) order_loops(made, loops.width > 1);
}

}  // namespace haft::detail::engine
