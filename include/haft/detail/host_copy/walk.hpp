// Runs a schedule, tile by tile.
#pragma once

#include <haft/detail/host_copy/kernels/cells.hpp>
#include <haft/detail/host_copy/kernels/tile.hpp>
#include <haft/detail/host_copy/schedule.hpp>
#include <haft/detail/host_copy/scratch.hpp>

#include <algorithm>
#include <array>
#include <cstddef>
#include <utility>

namespace haft::detail::engine {

/// Counts through the tiles of a schedule.
class tile_cursor {
 public:
  /// The first tile along a destination row is `skew` cells shorter than the others.
  tile_cursor(const schedule& plan, std::ptrdiff_t skew) noexcept : plan_(plan) {
    first_[plan.from.loop] = at_[plan.from.loop] = -skew;
    strip_ = first_[0];
  }

  /// Where the tile starts.
  [[gnu::noinline]] position place() const noexcept {
    position sum = plan_.origin;
    for (std::size_t k = 0; k < plan_.rank; ++k) sum = sum + plan_.loops[k].step * start(k);
    return sum;
  }

  /// How many steps of a loop the tile holds.
  std::ptrdiff_t steps(std::size_t k) const noexcept {
    return at_[k] + std::min(plan_.loops[k].chunk, plan_.loops[k].extent - at_[k]) - start(k);
  }

  /// Goes to the next tile. After the last, it returns false and is at the first again.
  [[gnu::noinline]] bool advance() noexcept {
    if (step(0) && at_[0] - strip_ < plan_.strip) return true;
    at_[0] = strip_;
    if (step(1)) return true;
    at_[0] = strip_ = plan_.loops[0].extent - strip_ > plan_.strip ? strip_ + plan_.strip : first_[0];
    if (strip_ != first_[0]) return true;
    for (std::size_t k = 2; k < plan_.rank; ++k) {
      if (step(k)) return true;
    }
    return false;
  }

 private:
  std::ptrdiff_t start(std::size_t k) const noexcept {
    return std::clamp<std::ptrdiff_t>(at_[k], 0, plan_.loops[k].extent - plan_.loops[k].least);
  }

  bool step(std::size_t k) noexcept {
    const bool more = plan_.loops[k].extent - at_[k] > plan_.loops[k].chunk;
    at_[k] = more ? at_[k] + plan_.loops[k].chunk : first_[k];
    return more;
  }

  const schedule& plan_;
  std::array<std::ptrdiff_t, max_rank + 3> first_{};
  std::array<std::ptrdiff_t, max_rank + 3> at_{};
  std::ptrdiff_t strip_ = 0;
};

/// The last step of a copy that converts or streams. `index` is the `position::index` of the run's first element.
/// Only a conversion gets runs whose cells have gaps between them in the destination.
struct run_writer {
  void (*write)(void* state, const schedule& plan, const element_run& run, std::ptrdiff_t index) noexcept;
  void* state;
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
  move_rows(plan, {work.source, buffer.data(), work.from, {1, row, 0, nullptr, layer, 0}, row, work.layers}, true,
            plan.source_rows_per_run);
  tile gathered = work;
  gathered.source = buffer.data();
  gathered.from = {work.from.count, work.cell, row, nullptr, layer, 0};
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
  constexpr std::ptrdiff_t within = 2048;  // a long cell prefetches from itself
  const bool is_long = plan.cell > schedule::near_bytes;
  const std::ptrdiff_t source_ahead = is_long ? within : work.from.ahead;
  const std::ptrdiff_t destination_ahead = is_long ? within : work.to.ahead;
  for (std::ptrdiff_t j = 0; j < work.to.count; ++j) {
    for (std::ptrdiff_t i = 0; i < work.from.count; ++i) {
      const element_run run{work.source + work.from[i] + (j * work.from.step),
                            work.destination + work.to[j] + (i * work.to.step), plan.cell_elements, source_ahead,
                            destination_ahead};
      writer.write(writer.state, plan, run, index + row_index(plan, j) + (i * plan.cell_elements));
    }
  }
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
    const tile_rows one{1, staged.to.pitch, 0, nullptr, staged.to.layer, 0};
    move_rows(plan, {staged.destination, work.destination, one, work.to, row, work.layers}, false, plan.rows_per_run);
    return;
  }

  const std::ptrdiff_t rows = std::min(magnitude(plan.rows_per_run), work.to.count);
  const std::ptrdiff_t layers = plan.layers_extend_rows ? work.layers : 1;
  const std::ptrdiff_t count = layers * rows * work.from.count * plan.cell_elements;
  for (std::ptrdiff_t layer = 0; layer < work.layers; layer += layers) {
    for (std::ptrdiff_t j = backwards ? rows - 1 : 0; j < work.to.count; j += rows) {
      const element_run run{staged.destination + (layer * staged.to.layer) + staged.to[j],
                            work.destination + (layer * work.to.layer) + work.to[j], count, 0, work.to.ahead};
      const std::ptrdiff_t first = index + (layer * plan.loops[plan.layer_loop].step.index) + row_index(plan, j);
      writer.write(writer.state, plan, run, first);
    }
  }
}

/// `work` is a whole tile at the tensors' elements (0, ..., 0).
[[gnu::noinline]] inline void walk_tiles(const schedule& plan, tile& work, run_writer writer, scratch& room) noexcept {
  const std::byte* const source = work.source;
  std::byte* const destination = work.destination;
  const std::ptrdiff_t past_line =
      -bytes_to_boundary(destination + plan.origin.destination, cache_line) & (cache_line - 1);
  tile_cursor cursor{plan, plan.aligns ? past_line / plan.destination_cell : 0};
  tile_cursor scout = cursor;
  for (std::ptrdiff_t k = 0; k < plan.lookahead; ++k) scout.advance();
  do {
    const position here = cursor.place();
    work.source = source + here.source;
    work.destination = destination + here.destination;
    work.from.count = cursor.steps(plan.from.loop) * plan.from.inner;
    work.to.count = cursor.steps(plan.to.loop) * plan.to.inner;
    work.layers = cursor.steps(plan.layer_loop);
    if (plan.lookahead != 0) {
      const position later = scout.place();
      work.from.ahead = later.source - here.source;
      work.to.ahead = later.destination - here.destination;
      scout.advance();
    }
    if (plan.path == route::direct) {
      move_tile(plan, work, room);
    } else if (plan.path == route::straight) {
      write_cells(plan, work, here.index, writer);
    } else {
      stage_tile(plan, work, here.index, writer, room);
    }
  } while (cursor.advance());
}

/// The pointers are to the elements at (0, ..., 0).
inline void walk(const schedule& plan, const std::byte* source, std::byte* destination, run_writer writer,
                 scratch& room) noexcept {
  tile work{source, destination, plan.from.rows, plan.to.rows, plan.cell, 1, plan.streams, &plan.lanes, &plan.shuffles};
  if (plan.from.is_listed()) work.from.offsets = plan.source_offsets.data();
  if (plan.to.is_listed()) work.to.offsets = plan.destination_offsets.data();
  if (plan.is_one_tile && plan.path == route::direct) {
    work.source += plan.origin.source;
    work.destination += plan.origin.destination;
    work.layers = plan.loops[plan.layer_loop].extent;
    move_tile(plan, work, room);
  } else {
    walk_tiles(plan, work, writer, room);
  }
}

}  // namespace haft::detail::engine
