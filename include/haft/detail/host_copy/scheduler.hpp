// Turns a loop nest into a schedule: sizes the tile, lists its rows, and orders the loops around it.
#pragma once

#include <haft/detail/host_copy/kernel_choice.hpp>
#include <haft/detail/host_copy/loop_nest.hpp>
#include <haft/detail/host_copy/schedule.hpp>
#include <haft/detail/host_copy/tile_loops.hpp>

#include <algorithm>
#include <cassert>
#include <cstddef>
#include <cstdint>
#include <utility>

namespace haft::detail::engine {

/// Cuts the last loop of a group so that a tile has about `wanted` of the group's cells.
[[gnu::noinline]] inline tile_loop cut(const loop_group& group, std::ptrdiff_t wanted) noexcept {
  const loop& last = group.last();
  if (group.size > 1) wanted = std::min(wanted, schedule::max_table_rows);
  if (wanted >= group.count) return {last.extent, last.step, last.extent, 1};
  const std::ptrdiff_t least = (group.least + group.inner - 1) / group.inner;
  std::ptrdiff_t chunk = wanted / group.inner;
  if (chunk > cache_line) chunk -= chunk % cache_line;  // so tiles start on cache lines if the rows do
  return {last.extent, last.step, std::max(chunk, least), least};
}

/// Makes the tile's three loops the schedule's first: down, across, and the layers. `room` is the most bytes in a tile.
inline void size_tile(schedule& made, tile_loops& loops, std::ptrdiff_t room) noexcept {
  const auto share = [&](std::ptrdiff_t cells) {
    return room == PTRDIFF_MAX ? room : std::max<std::ptrdiff_t>(room / (made.cell * cells), 1);
  };
  const tile_loop& down = made.loops[0] = cut(loops.down, share(std::min(loops.across.count, loops.width)));
  const std::ptrdiff_t height = down.chunk * loops.down.inner;
  std::size_t next = 0;
  while (next < loops.rank() && !loops.is_free(next)) ++next;
  // Where layers go on from short destination rows, leave room for enough of them to fill a few lines.
  std::ptrdiff_t depth = 1;
  if (loops.width > 1 && next < loops.rank() && loops[next].step.destination < 2 * cache_line) {
    depth = std::min(loops[next].extent, 4 * cache_line / loops[next].step.destination);
  } else if (loops.width > 1 && loops.across.count * made.cell < cache_line) {
    // Short source rows share their lines with the next layer, if there is a loop that steps so little.
    for (std::size_t k = next; k < loops.rank(); ++k) {
      if (loops.is_free(k) && loops[k].step.source != 0 && magnitude(loops[k].step.source) < cache_line) next = k;
    }
  }
  const tile_loop& across = made.loops[1] = cut(loops.across, share(height * depth));
  const std::ptrdiff_t width = across.chunk * loops.across.inner;

  const std::ptrdiff_t most_layers = made.path == route::straight ? 1 : share(height * width);
  if (most_layers == 1) next = loops.rank();
  loops.take(loops.layers, next);
  const tile_loop& layers = made.loops[2] = cut(loops.layers, most_layers);
  assert((!made.gathers && !made.is_buffered()) || height * width * layers.chunk * made.cell <= schedule::buffer_bytes);

  made.from.inner = loops.down.inner;
  made.to.inner = loops.across.inner;
  made.from.rows = {height, loops.across.first().step.source, down.step.source, nullptr, layers.step.source, 0};
  made.to.rows = {width, loops.down.first().step.destination, across.step.destination, nullptr, layers.step.destination,
                  0};
  made.index_pitch = across.step.index;
  made.aligns = down.chunk < down.extent && down.chunk % cache_line == 0 && loops.down.size == 1 &&
                down.step.destination == made.destination_cell && cache_line % made.destination_cell == 0 &&
                down.chunk - (cache_line / made.destination_cell) >= down.least;
}

/// Fills the tables of the sides whose rows come from several loops.
inline void list_rows(schedule& made, const tile_loops& loops) noexcept {
  if (made.from.is_listed()) {
    made.from.rows.pitch = 0;
    loops.down.tabulate(made.source_offsets.data(), made.from.rows.count, &position::source);
  }
  if (made.to.is_listed()) {
    const std::ptrdiff_t count = made.to.rows.count;
    made.to.rows.pitch = 0;
    loops.across.tabulate(made.destination_offsets.data(), count, &position::destination);
    std::fill_n(made.destination_offsets.data() + count, schedule::table_slack, 0);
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
  made.buffered = {width, made.cell, pitch, nullptr, made.layers_extend_rows ? row : row * width, 0};
}

/// Puts first the loops that move least on either side, so that the next tile shares lines and pages with this one.
/// Reading on is worth more than writing on, since loads are what the processor waits for.
inline void order_loops(schedule& made, bool transposes) noexcept {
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
        if (*place == k || *place == k - 1) *place = (2 * k) - 1 - *place;
      }
    }
  }
  // So many tiles of a transposition touch about as many pages as the processor keeps translations for.
  constexpr std::ptrdiff_t strip_tiles = 16;
  const bool strips = transposes && loops[1].chunk < loops[1].extent && loops[0].extent / loops[0].chunk > strip_tiles;
  made.strip = strips ? strip_tiles * loops[0].chunk : PTRDIFF_MAX;
}

/// Fills in `made`, which is too large to return on the path of a small copy.
inline void make_schedule(schedule& made, const loop_nest& nest, const copy_traits& traits) noexcept {
  const auto in_bytes = [&traits](const position& at) {
    return position{at.source * traits.source_size, at.destination * traits.destination_size, at.index};
  };
  const bool together = nest.rank > 0 && nest.loops[0].step == position{1, 1, 1};
  made.kernels = traits.kernels;
  made.origin = in_bytes(nest.origin);
  made.set_cell(together ? nest.loops[0].extent : 1, traits);
  tile_loops loops;
  for (std::size_t k = together ? 1 : 0; k < nest.rank; ++k) {
    loops.append({nest.loops[k].extent, in_bytes(nest.loops[k].step)});
  }
  const std::int64_t bytes = std::int64_t{nest.count} * traits.source_size;
  kernel_choice{made, loops, traits, bytes}.decide();

  std::ptrdiff_t room = bytes <= schedule::near_bytes || made.repeats ? PTRDIFF_MAX : schedule::tile_bytes;
  if (made.gathers || made.path != route::direct)
    room = traits.converts ? schedule::near_bytes : schedule::buffer_bytes;
  size_tile(made, loops, room);
  list_rows(made, loops);
  if (made.is_buffered()) lay_out_buffer(made, loops);
  if (made.gathers) {
    const loop& rows = loops.down.first();
    const bool go_on = made.to.rows.count == loops.across.count && rows.step.source == loops.across.count * made.cell;
    made.source_rows_per_run = go_on ? rows.extent : 1;
  }

  made.rank = 3;
  made.from.loop = 0;
  made.to.loop = 1;
  made.layer_loop = 2;
  for (std::size_t k = 0; k < loops.rank(); ++k) {
    if (loops.is_free(k)) made.loops[made.rank++] = {loops[k].extent, loops[k].step, 1, 1};
  }
  made.is_one_tile = made.rank == 3 && made.from.rows.count == loops.down.count &&
                     made.to.rows.count == loops.across.count && made.loops[2].chunk == loops.layers.count;
  made.strip = PTRDIFF_MAX;
  made.lookahead = 0;
  // Pixels and a few planes are streams that the hardware follows, and a band of them is too small to pay for a hint.
  const auto are_pixels = [&made](const tile_rows& channels, const tile_rows& pixels) {
    return channels.count <= 8 && magnitude(pixels.pitch) == channels.count * made.cell &&
           magnitude(pixels.pitch) <= cache_line;
  };
  const bool is_followed = !traits.converts && loops.width > 1 &&
                           (are_pixels(made.to.rows, made.from.rows) || are_pixels(made.from.rows, made.to.rows));
  if (!is_followed &&
      std::int64_t{nest.count} * std::max(traits.source_size, traits.destination_size) >= schedule::distant_bytes) {
    const std::ptrdiff_t cells = made.from.rows.count * made.to.rows.count * made.loops[2].chunk;
    made.lookahead = std::clamp<std::ptrdiff_t>(4096 / made.cell / cells, 1, 16);
  }
  if (bytes >= schedule::cached_bytes) order_loops(made, loops.width > 1);
}

}  // namespace haft::detail::engine
