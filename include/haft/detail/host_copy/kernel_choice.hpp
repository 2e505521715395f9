// Picks a copy's tile, the kernel for it, and its route.
#pragma once

#include <haft/detail/host_copy/kernels/kernel_set.hpp>
#include <haft/detail/host_copy/schedule.hpp>
#include <haft/detail/host_copy/tile_loops.hpp>
#include <haft/detail/host_copy/window_fit.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>

namespace haft::detail::engine {

class kernel_choice {
 public:
  /// `made` has its cell and origin, and none of `loops` is taken. `bytes` is how many the copy reads.
  kernel_choice(schedule& made, tile_loops& loops, const copy_traits& traits, std::int64_t bytes) noexcept
      : made_(made), loops_(loops), traits_(traits), bytes_(bytes) {}

  void decide() noexcept {
    const std::ptrdiff_t cell = made_.cell;
    const bool gapless = loops_.rank() > 0 && loops_[0].step.destination == made_.destination_cell;
    made_.kernel = made_.spare_kernel = traits_.kernels->for_cells(cell);
    made_.gathers = made_.streams = made_.repeats = false;
    made_.from.spare = made_.to.spare = 0;
    made_.path = route::direct;
    if (traits_.converts) {
      made_.path = loops_.rank() == 0 || made_.cell_elements >= 64 ? route::straight : route::staged;
    } else if (traits_.streams && (gapless || cell >= 1024) && unbroken_bytes() >= 8 * cache_line) {
      made_.path = cell >= 1024 ? route::straight : route::staged;
    }

    const bool has_choice = gapless && made_.path != route::straight && (traits_.reads_gaps || source_is_solid());
    if (has_choice && (take_repetition() || take_pattern())) return;
    if (!loops_.take_transposition(cell, made_.origin) || !has_choice) return;
    if (!traits_.converts && longest_run() < 2 * cache_line)
      made_.path = route::direct;  // too few whole lines to stream
    choose_transposing_kernel();
  }

 private:
  /// Below this many bytes, a copy is over before a pattern is compiled or a buffer has paid.
  static constexpr std::ptrdiff_t effort_worthy = 4096;

  /// Whether every byte in the source's span is an element's.
  bool source_is_solid() const noexcept {
    loop_group all;
    for (std::size_t k = 0; k < loops_.rank(); ++k) all.add(loops_[k]);
    return all.is_compact(made_.cell, 1);
  }

  /// How many bytes of the destination lie side by side. Only whole lines can be streamed.
  std::ptrdiff_t unbroken_bytes() const noexcept {
    std::ptrdiff_t bytes = made_.destination_cell;
    for (std::size_t k = 0; k < loops_.rank() && loops_[k].step.destination == bytes; ++k) bytes *= loops_[k].extent;
    return bytes;
  }

  /// How many bytes of a transposition's tile can lie side by side in the destination.
  std::ptrdiff_t longest_run() const noexcept {
    const std::ptrdiff_t row = loops_.down.count * made_.cell;
    const std::size_t next = loops_.down.size;
    if (next == loops_.rank() || loops_[next].step.destination != row) {
      return magnitude(loops_.across.first().step.destination) == row ? row * loops_.across.first().extent : row;
    }
    return loops_.is_free(next) || &loops_[next] == &loops_.across.first() ? row * loops_[next].extent : row;
  }

  bool take_repetition() noexcept {
    const loop& row = loops_[0];
    const std::ptrdiff_t least = 8 % made_.cell == 0 ? 2 * lane_bytes / made_.cell : 16;
    if (row.step.source != 0 || row.extent < least) return false;
    made_.kernel = baseline_isa::enter<each_layer<repeat_cells>, tile>;
    made_.repeats = true;
    loops_.take_in_order(0);
    loops_.down.least = least;
    return true;
  }

  /// Tries to make a pattern of the innermost loops: as many as will go, and one more that repeats them.
  bool take_pattern() noexcept {
    if (made_.cell >= lane_bytes || bytes_ < effort_worthy) return false;
    std::size_t most = 0;
    while (most + 1 < loops_.rank() && loops_[most + 1].step.index <= pattern::max_bytes / traits_.source_size &&
           loops_[most + 1].step.destination == loops_[most].step.destination * loops_[most].extent) {
      ++most;
    }
    const std::size_t finest = loops_.finest_in_source();
    if (finest > most) return false;
    // A matrix of this size would take a window for every few cells.
    const bool is_matrix = finest > 0 && 8 % made_.cell == 0 && loops_[finest].step.source == made_.cell;
    if (is_matrix && loops_[0].extent > 8 && loops_[finest].extent >= 8) return false;
    // A window reads whatever lies between the cells of a period, so a period keeps to one row of the source.
    const std::ptrdiff_t longest = loops_.longest_step_in_row(made_.cell);
    std::size_t in_row = 0;
    while (in_row <= most && magnitude(loops_[in_row].step.source) <= longest) ++in_row;
    for (std::size_t repeater = std::min(most, in_row) + 1; repeater-- > finest;) {
      for (const kernel_set* set = traits_.kernels; set != nullptr; set = set->narrower) {
        if (set->follow == nullptr || !compile_pattern(repeater, set->width, repeater < in_row)) continue;
        made_.kernel = set->follow;
        made_.set_cell(loops_[repeater].step.index, traits_);
        loops_.take_in_order(repeater);
        loops_.down.least = made_.shuffles.rows;
        return true;
      }
    }
    return false;
  }

  /// `may_span` is whether a period may hold several steps of the repeater.
  [[gnu::cold]] bool compile_pattern(std::size_t repeater, std::ptrdiff_t width, bool may_span) noexcept {
    // A period of whole vectors wastes no shuffle. Failing that, take the shortest that is long enough.
    const loop& outer = loops_[repeater];
    const std::ptrdiff_t block = outer.step.index * traits_.source_size;
    const std::ptrdiff_t whole = width / std::min(block & -block, width);
    const std::ptrdiff_t pitch = std::max<std::ptrdiff_t>(magnitude(outer.step.source), 1);
    const std::ptrdiff_t fewest = std::max((width + block - 1) / block, (lane_bytes + pitch - 1) / pitch);
    for (const std::ptrdiff_t rows : {(fewest + whole - 1) / whole * whole, fewest}) {
      if (rows > (may_span ? outer.extent : 1) || rows * block > pattern::max_bytes) continue;
      if (bytes_ / made_.cell < 16 * rows * block) continue;  // compiling a byte costs as much as moving 16 cells
      const loop period{rows, outer.step};
      loop_group group;
      for (std::size_t k = 0; k < repeater; ++k) group.add(loops_[k]);
      group.add(period);
      if (!group.is_compact(made_.cell, lane_bytes)) continue;
      group.tabulate(made_.source_offsets.data(), group.count, &position::source);
      made_.shuffles.rows = rows;
      const auto cells = std::span{made_.source_offsets}.first(static_cast<std::size_t>(group.count));
      if (made_.shuffles.compile(cells, made_.cell, width)) return true;
    }
    return false;
  }

  /// Whether a band of source rows is more than a set of the nearest cache holds, as happens at powers of two.
  bool source_rows_collide() const noexcept {
    constexpr std::ptrdiff_t way_bytes = 4096;
    constexpr std::ptrdiff_t ways = 8;
    if (bytes_ < schedule::cached_bytes || loops_.across.count * made_.cell < cache_line) return false;
    const loop& rows = loops_.down.first();
    const std::ptrdiff_t alignment = std::min(rows.step.source & -rows.step.source, way_bytes);
    return std::min(rows.extent, cache_line / made_.cell) * alignment > ways * way_bytes;
  }

  /// Whether `transpose_rows` can write whole lines past the cache, with no buffer between.
  bool can_stream_directly() const noexcept {
    return traits_.streams && !traits_.converts && made_.cell >= 4 && loops_.down.size == 1 &&
           loops_.across.size == 1 && loops_.across.first().step.destination % cache_line == 0 &&
           std::min(loops_.down.count, loops_.across.count) * made_.cell >= 4 * cache_line;
  }

  /// Prefers a vector kernel on the tensors themselves. Rows that collide in the cache, and short ones that a window
  /// must not spill from, go through a buffer.
  void choose_transposing_kernel() noexcept {
    const std::ptrdiff_t cell = made_.cell;
    const bool dense = loops_.across.first().step.source == cell;
    if (8 % cell != 0) {
      if (cell > 8 || !dense || std::min(loops_.down.count, loops_.across.count) < 8) return;
      made_.kernel = small_cell_kernel(cell < 4 ? 4 : 8);  // one wider move, which spills into the next cell
      made_.from.spare = made_.to.spare = 1;
      loops_.down.least = loops_.across.least = 2;
      if (cell == 3) take_triples();
      return;
    }
    if (dense && can_stream_directly()) {
      made_.path = route::direct;
      made_.streams = true;
    } else {
      made_.gathers = dense && source_rows_collide();
    }
    if (choose_vector_kernel()) return;
    if (dense && cell <= 2 && std::min(loops_.down.count, loops_.across.count) * cell >= half_lane) {
      made_.kernel = traits_.kernels->halves[cell == 1 ? 0 : 1];
      loops_.down.least = loops_.across.least = half_lane / cell;
      return;
    }

    const route path = made_.path;
    const auto is_short = [cell](const loop_group& row) { return row.count > 2 && row.count * cell < lane_bytes; };
    made_.gathers = dense && is_short(loops_.across);
    if (path == route::direct && is_short(loops_.down)) made_.path = route::scattered;
    if (bytes_ >= effort_worthy && choose_vector_kernel()) return;
    made_.gathers = false;
    made_.path = path;
  }

  void take_triples() noexcept {
    const kernel_set* set = traits_.kernels;
    while (set->narrower != nullptr) set = set->narrower;
    constexpr std::ptrdiff_t least = transpose_triples::ways + transpose_triples::spare;
    if (set->triples == nullptr) return;
    made_.kernel = set->triples;
    made_.from.spare = made_.to.spare = transpose_triples::spare;
    loops_.down.least = loops_.across.least = least;
  }

  /// Takes the widest kernel that the tile is large enough for.
  bool choose_vector_kernel() noexcept {
    const std::ptrdiff_t cell = made_.cell;
    const loop_group& down = loops_.down;
    const loop_group& across = loops_.across;
    windowed_side source{cell, across.count, across.first().step.source, down.last().step.source, down.inner};
    if (made_.gathers) {
      source = {cell, across.count, cell, across.count * cell, 1};
    } else if (across.count * cell < lane_bytes && magnitude(source.pitch) > loops_.longest_step_in_row(cell)) {
      source.pitch = 0;
    }
    windowed_side destination{cell, down.count, cell, across.first().step.destination, 1};
    if (made_.is_buffered()) destination.pitch = (destination.pitch < 0 ? -cell : cell) * down.count;

    const bool whole_lanes = source.step == cell && across.count * cell >= lane_bytes;
    const bool splits = !whole_lanes && source.period == 1;
    const bool merges = source.step == cell && (made_.is_buffered() || across.size == 1);
    for (const kernel_set* set = traits_.kernels; set != nullptr; set = set->narrower) {
      if ((splits && adopt(set->split, set->width, source, window_use::read)) ||
          adopt(set->transpose, set->width, source, window_use::read_unshuffled) ||
          (merges && adopt(set->merge, set->width, destination, window_use::write))) {
        return true;
      }
    }
    return false;
  }

  [[gnu::noinline]] bool adopt(const kernel_family& family, std::ptrdiff_t width, const windowed_side& side,
                               window_use use) noexcept {
    const bool writes = use == window_use::write;
    loop_group& windowed = writes ? loops_.across : loops_.down;
    loop_group& whole = writes ? loops_.down : loops_.across;
    if (windowed.count * side.cell < width) return false;
    const window_fit fit = fit_windows(side, use);
    const std::ptrdiff_t rows = (fit.ways * fit.layout.rows * (width / lane_bytes)) + fit.spare_rows;
    const std::ptrdiff_t cells = fit.layout.cells + fit.spare_cells;
    if (fit.choose(family) == nullptr || windowed.count < rows || whole.count < cells) return false;
    if (rows + windowed.inner > schedule::max_table_rows) return false;
    made_.kernel = fit.choose(family);
    made_.lanes = fit.layout;
    windowed.least = rows;
    whole.least = cells;
    (writes ? made_.to : made_.from).spare = fit.spare_rows;
    (writes ? made_.from : made_.to).spare = fit.spare_cells;
    return true;
  }

  schedule& made_;
  tile_loops& loops_;
  const copy_traits& traits_;
  std::int64_t bytes_;
};

}  // namespace haft::detail::engine
