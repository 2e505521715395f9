// How much of each of its three loops a tile holds.
#pragma once

#include <haft/detail/host_copy/tile_method.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>

namespace haft::detail::engine {

/// The fewest steps of a group's last loop that a tile can be cut to, if each tile is to have `least` of its cells.
inline std::ptrdiff_t least_chunk(const loop_group& group, std::ptrdiff_t least) noexcept {
  return std::min((2 * ((least + group.inner - 1) / group.inner)) - 1, group.last().extent);
}

/// Whether the smallest tile that the method's kernel takes fits the tables of rows, and the buffer if it uses one.
[[gnu::noinline]] inline bool can_be_tiled(const tile_method& method, const cell_copy& copy) noexcept {
  const loop_group& down = copy.loops.down;
  const loop_group& across = copy.loops.across;
  const std::ptrdiff_t height = least_chunk(down, method.source_rows.least) * down.inner;
  const std::ptrdiff_t width = least_chunk(across, method.destination_rows.least) * across.inner;
  return (down.size == 1 || height <= schedule::max_table_rows) &&
         (across.size == 1 || width <= schedule::max_table_rows) &&
         (!(method.gathers || is_buffered(method.path)) || height * width * copy.cell <= schedule::buffer_bytes);
}

/// Cuts the last loop of a group so that a tile has about `wanted` of the group's cells, and no fewer than `least`.
[[gnu::noinline]] inline tile_loop cut(const loop_group& group, std::ptrdiff_t wanted, std::ptrdiff_t least) noexcept {
  const loop& last = group.last();
  if (group.size > 1) wanted = std::min(wanted, schedule::max_table_rows);
  if (wanted >= group.count) return {last.extent, last.step, last.extent, 1};
  std::ptrdiff_t chunk = wanted / group.inner;
  if (chunk > cache_line) chunk -= chunk % cache_line;  // so tiles start on cache lines if the rows do
  return {last.extent, last.step, std::clamp(chunk, least_chunk(group, least), last.extent),
          (least + group.inner - 1) / group.inner};
}

/// The most bytes in a tile, or `PTRDIFF_MAX` if the copy needs no cutting.
inline std::ptrdiff_t tile_room(const tile_method& method, const cell_copy& copy) noexcept {
  if (copy.traits.converts && copy.traits.streams) {
    // The two steps take short turns, so that the stores drain while the next tile is rearranged.
    return method.path == route::staged && !copy.loops.is_matrix() ? schedule::near_bytes / 2 : schedule::near_bytes;
  }
  if (method.gathers || method.path != route::direct) return schedule::buffer_bytes;
  return copy.bytes <= schedule::near_bytes ? PTRDIFF_MAX : schedule::tile_bytes;
}

struct layer_choice {
  std::size_t loop;      ///< The rank if no loop is left.
  std::ptrdiff_t depth;  ///< How many of its steps to leave room for.
};

/// The loop along which a tile holds several matrices. Usually that is the innermost one left.
inline layer_choice choose_layers(const tile_loops& loops, std::ptrdiff_t cell) noexcept {
  std::size_t next = 0;
  while (next < loops.rank() && !loops.is_free(next)) ++next;
  if (loops.width == 1 || next == loops.rank()) return {next, 1};
  // Where layers go on from short destination rows, enough of them should fit to fill a few lines.
  const std::ptrdiff_t step = loops[next].step.destination;
  if (step < 2 * cache_line) return {next, std::min(loops[next].extent, 4 * cache_line / step)};
  if (loops.across.count * cell >= cache_line) return {next, 1};
  // Short source rows share their lines with the next layer, if there is a loop that steps so little.
  for (std::size_t k = next; k < loops.rank(); ++k) {
    if (loops.is_free(k) && loops[k].step.source != 0 && magnitude(loops[k].step.source) < cache_line) next = k;
  }
  return {next, 1};
}

/// How many cells of a source row a tile should have. Source rows are read faster if they are longer.
inline std::ptrdiff_t wanted_width(const tile_method& method, const tile_loops& loops, std::ptrdiff_t cell) noexcept {
  if (method.gathers) return std::max(loops.width, 4 * cache_line / cell);
  if (method.band_lines > 1) return 4 * loops.width;  // lines that are streamed in pairs need no long rows
  // A writer cannot stream the lines at the ends of a run, so the buffer should have room for long ones.
  if (method.path == route::staged) return std::min(loops.width, schedule::buffer_bytes / (8 * cache_line));
  const bool reads_in_order =
      loops.width > 1 && cell >= cache_line && loops.across.count <= move_large_cells::most_streams;
  return reads_in_order && method.path == route::direct ? loops.across.count : loops.width;
}

struct tile_size {
  tile_loop down;
  tile_loop across;
  std::ptrdiff_t height;  ///< In cells, as `width` is.
  std::ptrdiff_t width;
  std::ptrdiff_t most_layers;
  std::size_t layer_loop;  ///< The rank if there is one layer.
};

inline tile_size size_tile(const tile_method& method, const cell_copy& copy) noexcept {
  const tile_loops& loops = copy.loops;
  const std::ptrdiff_t cell = method.cell_elements * copy.traits.source_size;
  const std::ptrdiff_t room = tile_room(method, copy);
  const auto times_in_room = [&](std::ptrdiff_t cells) {
    return room == PTRDIFF_MAX ? room : std::max<std::ptrdiff_t>(room / (cell * cells), 1);
  };
  const layer_choice layers = choose_layers(loops, cell);
  const std::ptrdiff_t least_width = least_chunk(loops.across, method.destination_rows.least) * loops.across.inner;
  const tile_loop down =
      cut(loops.down, times_in_room(std::clamp(wanted_width(method, loops, cell), least_width, loops.across.count)),
          method.source_rows.least);
  const std::ptrdiff_t height = down.chunk * loops.down.inner;
  const tile_loop across =
      cut(loops.across, method.joins ? 1 : times_in_room(height * layers.depth), method.destination_rows.least);
  const std::ptrdiff_t width = across.chunk * loops.across.inner;
  const std::ptrdiff_t most_layers = method.path == route::straight || method.joins ? 1 : times_in_room(height * width);
  return {down, across, height, width, most_layers, most_layers == 1 ? loops.rank() : layers.loop};
}

}  // namespace haft::detail::engine
