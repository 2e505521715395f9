// Runs a schedule, tile by tile.
#pragma once

#include <haft/detail/host_copy/kernels/cells.hpp>
#include <haft/detail/host_copy/kernels/tile.hpp>
#include <haft/detail/host_copy/prefetching.hpp>
#include <haft/detail/host_copy/schedule.hpp>
#include <haft/detail/host_copy/scratch.hpp>
#include <haft/detail/host_copy/tile_cursor.hpp>

#include <algorithm>
#include <array>
#include <cstddef>
#include <utility>

namespace haft::detail::engine {

/// The last step of a copy that converts or streams. `index` is the `position::index` of the run's first element.
/// Only a conversion gets runs whose cells have gaps between them in the destination.
struct run_writer {
  void (*write)(void* state, const schedule& plan, const element_run& run, std::ptrdiff_t index) noexcept;
  void* state;
  bool streams;  ///< Whether it writes whole lines past the cache.
};

[[gnu::noinline]] inline void run_kernel(const schedule& plan, const tile& work) noexcept {
  if (plan.from.spare == 0 && plan.to.spare == 0) {
    plan.kernel(work);
    return;
  }
  tile most = work;
  most.from.count -= plan.from.spare;
  most.to.count -= plan.to.spare;
  plan.kernel(most);
  most.to.count = work.to.count;
  if (plan.to.spare != 0) plan.spare_kernel(most.without(0, work.to.count - plan.to.spare));
  if (plan.from.spare != 0) plan.spare_kernel(work.without(most.from.count, 0));
}

/// Copies a tile's rows, as the cells of `rows`, into a buffer if `gathers` and else out of one. Where they are listed,
/// each `run` of them lies side by side in the tensor, and moves as one.
[[gnu::noinline]] inline void move_rows(const schedule& plan, tile rows, bool gathers, std::ptrdiff_t run) noexcept {
  std::array<std::ptrdiff_t, schedule::max_table_rows / 2> starts;
  tile_rows& apart = gathers ? rows.from : rows.to;
  if (run > 1 && apart.offsets != nullptr) {
    apart.count /= run;
    for (std::ptrdiff_t k = 0; k < apart.count; ++k) starts[static_cast<std::size_t>(k)] = apart.offsets[k * run];
    apart.offsets = starts.data();
    (gathers ? rows.to : rows.from).step *= run;
    rows.cell *= run;
  }
  plan.kernels->for_cells(rows.cell)(rows);
}

/// Copies the source's rows side by side into a buffer, and runs the kernel on that.
[[gnu::noinline]] inline void gather_tile(const schedule& plan, const tile& work, scratch& room) noexcept {
  auto& buffer = room->gathered;
  const std::ptrdiff_t row = work.to.count * work.cell;
  const std::ptrdiff_t layer = row * work.from.count;
  move_rows(plan, {work.source, buffer.data(), work.from, {1, row, 0, nullptr, layer}, row, work.layers, work.ahead},
            true, plan.source_rows_per_run);
  tile gathered = work;
  gathered.source = buffer.data();
  gathered.from = {work.from.count, work.cell, row, nullptr, layer};
  gathered.band_lines = PTRDIFF_MAX;  // the buffer is near, so the destination's order is best
  run_kernel(plan, gathered);
}

inline void move_tile(const schedule& plan, const tile& work, scratch& room) noexcept {
  plan.gathers ? gather_tile(plan, work, room) : run_kernel(plan, work);
}

inline std::ptrdiff_t row_index(const schedule& plan, std::ptrdiff_t row) noexcept {
  return plan.to.is_listed() ? plan.index_offsets[static_cast<std::size_t>(row)] : row * plan.index_pitch;
}

/// Hands each cell to the writer from where it is in the source.
inline void write_cells(const schedule& plan, const tile& work, std::ptrdiff_t index, run_writer writer) noexcept {
  const std::ptrdiff_t count = plan.joins ? work.cell / plan.cell : plan.cell_elements;
  for (std::ptrdiff_t j = 0; j < work.to.count; ++j) {
    for (std::ptrdiff_t i = 0; i < work.from.count; ++i) {
      const element_run run{work.source + work.from[i] + (j * work.from.step),
                            work.destination + work.to[j] + (i * work.to.step), count, work.ahead};
      writer.write(writer.state, plan, run, index + row_index(plan, j) + (i * plan.cell_elements));
    }
  }
}

/// How many elements the writer gets at a time from a tile of so many rows and layers.
inline std::ptrdiff_t staged_run(const schedule& plan, std::ptrdiff_t height, std::ptrdiff_t width,
                                 std::ptrdiff_t layers) noexcept {
  return (plan.layers_extend_rows ? layers : 1) * std::min(magnitude(plan.rows_per_run), width) * height *
         plan.cell_elements;
}

/// The same from a whole tile, on either route that has a writer.
inline std::ptrdiff_t converted_run(const schedule& plan) noexcept {
  if (plan.path != route::staged) return plan.joins ? plan.from.rows.count : plan.cell_elements;
  return staged_run(plan, plan.from.rows.count, plan.to.rows.count, plan.loops[plan.layer_loop].chunk);
}

/// Moves a tile into a buffer that has the destination's order, and hands that to the writer in the longest runs.
[[gnu::noinline]] inline void stage_tile(const schedule& plan, const tile& work, std::ptrdiff_t index,
                                         run_writer writer, scratch& room) noexcept {
  auto& buffer = room->staged;
  const bool backwards = plan.rows_per_run < 0;
  tile staged = work;
  staged.to = plan.buffered;
  staged.to.count = work.to.count;
  staged.destination = buffer.data() - (backwards ? (work.to.count - 1) * plan.buffered.pitch : 0);
  move_tile(plan, staged, room);
  if (plan.path == route::scattered) {
    const std::ptrdiff_t row = work.from.count * work.cell;
    const tile_rows one{1, staged.to.pitch, 0, nullptr, staged.to.layer};
    move_rows(plan, {staged.destination, work.destination, one, work.to, row, work.layers, work.ahead}, false,
              plan.rows_per_run);
    return;
  }

  const std::ptrdiff_t rows = std::min(magnitude(plan.rows_per_run), work.to.count);
  const std::ptrdiff_t layers = plan.layers_extend_rows ? work.layers : 1;
  const std::ptrdiff_t count = staged_run(plan, work.from.count, work.to.count, work.layers);
  for (std::ptrdiff_t layer = 0; layer < work.layers; layer += layers) {
    for (std::ptrdiff_t j = backwards ? rows - 1 : 0; j < work.to.count; j += rows) {
      const element_run run{staged.destination + (layer * staged.to.layer) + staged.to[j],
                            work.destination + (layer * work.to.layer) + work.to[j], count, work.ahead};
      const std::ptrdiff_t first = index + (layer * plan.loops[plan.layer_loop].step.index) + row_index(plan, j);
      writer.write(writer.state, plan, run, first);
    }
  }
}

/// `work` is a whole tile at the tensors' elements (0, ..., 0).
[[gnu::noinline]] inline void walk_tiles(const schedule& plan, tile& work, walk_share share, run_writer writer,
                                         scratch& room) noexcept {
  const std::byte* const source = work.source;
  std::byte* const destination = work.destination;
  const std::ptrdiff_t past_line =
      -bytes_to_boundary(destination + plan.origin.destination, cache_line) & (cache_line - 1);
  const std::ptrdiff_t skew = plan.aligns ? past_line / plan.destination_cell : 0;
  tile_cursor cursor{plan, skew, share};
  const tile_cursor end{plan, skew, {share.index + 1, share.count}};
  if (share.index + 1 < share.count && cursor == end) return;

  look_ahead ahead;
  tile_cursor scout = cursor;
  for (std::ptrdiff_t k = 0; k < plan.lookahead; ++k) scout.advance();
  if (plan.lookahead != 0) work.ahead = &ahead;
  const std::ptrdiff_t passes = 1 + (plan.gathers ? 1 : 0) + (plan.is_buffered() ? 1 : 0);
  do {
    const position here = cursor.place();
    const auto [down, across, layers] = cursor.tile_steps();
    work.source = source + here.source;
    work.destination = destination + here.destination;
    work.from.count = down * plan.from.inner;
    work.to.count = across * plan.to.inner;
    work.layers = layers;
    work.streams = plan.streams && bytes_to_boundary(work.destination, cache_line) == 0;
    work.band_lines = work.streams ? plan.band_lines : 1;
    if (plan.joins) work.cell = std::exchange(work.from.count, 1) * plan.cell;
    if (plan.lookahead != 0) {
      aim(ahead, plan, scout, source, destination, writer.streams);
      ahead.spread_over(passes * work.from.count * work.to.count * layers * work.cell);
      scout.advance();
    }
    if (plan.path == route::direct) {
      move_tile(plan, work, room);
    } else if (plan.path == route::straight) {
      write_cells(plan, work, here.index, writer);
    } else {
      stage_tile(plan, work, here.index, writer, room);
    }
    cursor.advance();
  } while (cursor != end);
}

/// The pointers are to the elements at (0, ..., 0).
inline void walk(const schedule& plan, const std::byte* source, std::byte* destination, walk_share share,
                 run_writer writer, scratch& room) noexcept {
  tile work{.source = source,
            .destination = destination,
            .from = plan.from.rows,
            .to = plan.to.rows,
            .cell = plan.cell,
            .layers = 1,
            .lanes = &plan.lanes,
            .shuffles = &plan.shuffles,
            .period = &plan.period};
  if (plan.from.is_listed()) work.from.offsets = plan.source_offsets.data();
  if (plan.to.is_listed()) work.to.offsets = plan.destination_offsets.data();
  if (plan.is_one_tile && plan.path == route::direct && share.count == 1) {
    work.source += plan.origin.source;
    work.destination += plan.origin.destination;
    work.layers = plan.loops[plan.layer_loop].extent;
    move_tile(plan, work, room);
  } else {
    walk_tiles(plan, work, share, writer, room);
  }
}

}  // namespace haft::detail::engine
