// Turns a loop nest into a schedule: picks the loops that make the tile, its kernel and size, and the order of tiles.
#pragma once

#include <haft/copy/kernel_set.hpp>
#include <haft/copy/loop_nest.hpp>
#include <haft/copy/schedule.hpp>
#include <haft/copy/window_fit.hpp>

#include <algorithm>
#include <array>
#include <bit>
#include <cassert>
#include <cstddef>
#include <span>

namespace haft::detail {

/// What the scheduler needs to know besides the loops.
struct copy_traits {
  std::ptrdiff_t source_size;  ///< Of an element.
  std::ptrdiff_t destination_size;
  bool converts;
  bool streams;
  const kernel_set* kernels;
};

/// Loops that lie one around the other in memory on one side, and so make one row there.
struct loop_group {
  std::array<const loop*, max_rank> members;
  std::size_t size = 0;
  std::ptrdiff_t inner = 1;  ///< The product of all extents but the last, which alone is cut into tiles.
  std::ptrdiff_t count = 1;
  std::ptrdiff_t least = 1;  ///< The fewest cells that the kernel takes.

  const loop& first() const noexcept { return *members[0]; }
  const loop& last() const noexcept { return *members[size - 1]; }

  void add(const loop& next) noexcept {
    members[size++] = &next;
    inner = count;
    count *= next.extent;
  }

  /// Lists where the group's first `rows` places are, by one of their coordinates.
  void tabulate(std::ptrdiff_t* table, std::ptrdiff_t rows, std::ptrdiff_t position::* coordinate) const noexcept {
    table[0] = 0;
    std::ptrdiff_t done = 1;
    for (const loop* member : std::span{members}.first(size)) {
      const std::ptrdiff_t back = done;
      const std::ptrdiff_t step = member->step.*coordinate;
      const std::ptrdiff_t end = std::min(done * member->extent, rows);
      for (std::ptrdiff_t start = step; done < end; start += done < end ? step : 0) {
        for (std::ptrdiff_t k = 0; k < back; ++k) table[done++] = start + table[k];
      }
    }
  }
};

class scheduler {
 public:
  /// Fills in `made`, which is too large to return from the path of a small copy.
  static void make(schedule& made, const loop_nest& nest, const copy_traits& traits) noexcept {
    scheduler{made, nest, traits}.decide();
  }

 private:
  static constexpr loop once{1, {0, 0, 0}};
  /// Below this many bytes, a copy is over before a pattern is compiled.
  static constexpr std::ptrdiff_t pattern_worthy = 4096;
  /// Below this many bytes, both tensors are likely to be in the nearest caches.
  static constexpr std::ptrdiff_t ordering_worthy = std::ptrdiff_t{128} << 10;
  /// Below this many bytes, they are likely to be in the last cache, and the hardware's own prefetching is faster.
  static constexpr std::ptrdiff_t prefetch_worthy = std::ptrdiff_t{8} << 20;
  /// So many tiles touch about as many pages as the processor keeps translations for.
  static constexpr std::ptrdiff_t strip_tiles = 16;

  // NOLINTNEXTLINE(*-member-init): as in loop_nest
  scheduler(schedule& made, const loop_nest& nest, const copy_traits& traits) noexcept
      : made_(made), traits_(traits), bytes_(nest.count * traits.source_size) {
    const auto in_bytes = [&traits](const position& at) {
      return position{at.source * traits.source_size, at.destination * traits.destination_size, at.index};
    };
    made.origin = in_bytes(nest.origin);
    const bool together = nest.rank > 0 && nest.loops[0].step == position{1, 1, 1};
    set_cell(together ? nest.loops[0].extent : 1);
    for (std::size_t k = together ? 1 : 0; k < nest.rank; ++k) {
      loops_[rank_++] = {nest.loops[k].extent, in_bytes(nest.loops[k].step)};
    }
  }

  void decide() noexcept {
    made_.kernel = traits_.kernels->for_cells(made_.cell);
    made_.kernels = traits_.kernels;
    made_.gathers = made_.streams = false;
    made_.spare_kernel = made_.kernel;
    made_.from.spare = made_.to.spare = 0;
    const bool gapless = rank_ > 0 && loops_[0].step.destination == made_.destination_cell;
    made_.path = route::direct;
    if (traits_.converts) {
      made_.path = rank_ == 0 || made_.cell_elements >= 64 ? route::straight : route::staged;
    } else if (traits_.streams && (gapless || made_.cell >= 1024)) {
      made_.path = made_.cell >= 1024 ? route::straight : route::staged;
    }

    const bool repeats =
        gapless && made_.path != route::straight && loops_[0].step.source == 0 &&
        loops_[0].extent * made_.cell >= std::max(2 * lane_bytes, 8 % made_.cell == 0 ? 0 : 16 * made_.cell);
    if (repeats) {
      made_.kernel = baseline::enter<each_layer<repeat_cells>, tile>;
      take_in_order(0);
      down_.least = std::min(2 * lane_bytes, down_.count);
    } else if (!gapless || made_.path == route::straight || !take_pattern()) {
      if (take_transposition() && gapless) choose_transposing_kernel();
    }
    size_tile(repeats);
    list_rows();
    if (is_buffered()) lay_out_buffer();
    order_loops();
  }

  void set_cell(std::ptrdiff_t elements) noexcept {
    made_.cell_elements = elements;
    made_.cell = elements * traits_.source_size;
    made_.destination_cell = elements * traits_.destination_size;
  }

  void take(loop_group& group, std::size_t which) noexcept {
    group.add(which < rank_ ? loops_[which] : once);
    taken_ |= 1U << which;
  }
  bool is_free(std::size_t which) const noexcept { return which < rank_ && (taken_ >> which & 1U) == 0; }

  /// For a copy that runs the same way on both sides.
  void take_in_order(std::size_t first) noexcept {
    take(down_, first);
    take(across_, first + 1);
  }

  /// The loop from `first` on that takes the shortest steps through the source, or `rank_` if none moves there.
  std::size_t finest_in_source(std::size_t first) const noexcept {
    std::size_t finest = rank_;
    for (std::size_t k = first; k < rank_; ++k) {
      const std::ptrdiff_t step = magnitude(loops_[k].step.source);
      if (step != 0 && (finest == rank_ || step < magnitude(loops_[finest].step.source))) finest = k;
    }
    return finest;
  }

  /// Tries to make a pattern of the innermost loops: as many as will go, and one more that repeats them.
  bool take_pattern() noexcept {
    if (made_.cell >= lane_bytes || bytes_ < pattern_worthy) return false;
    std::size_t most = 0;
    while (most + 1 < rank_ && loops_[most + 1].step.index * traits_.source_size <= pattern::max_bytes &&
           loops_[most + 1].step.destination == loops_[most].step.destination * loops_[most].extent) {
      ++most;
    }
    const std::size_t finest = finest_in_source(0);
    for (std::size_t repeater = most + 1; repeater-- > finest;) {
      const kernel_set* set = traits_.kernels;
      while (set != nullptr && (set->follow == nullptr || !compile_pattern(repeater, set->width))) set = set->narrower;
      if (set == nullptr) continue;
      made_.kernel = set->follow;
      set_cell(loops_[repeater].step.index);
      taken_ = (1U << repeater) - 1;
      take_in_order(repeater);
      down_.least = made_.shuffles.rows;
      return true;
    }
    return false;
  }

  bool compile_pattern(std::size_t repeater, std::ptrdiff_t width) noexcept {
    // A period of whole vectors wastes no shuffle. Failing that, take the shortest that is long enough.
    const loop& outer = loops_[repeater];
    const std::ptrdiff_t block = outer.step.index * traits_.source_size;
    const std::ptrdiff_t whole = width / std::min(block & -block, width);
    const std::ptrdiff_t pitch = std::max<std::ptrdiff_t>(magnitude(outer.step.source), 1);
    const std::ptrdiff_t fewest = std::max((width + block - 1) / block, (lane_bytes + pitch - 1) / pitch);
    for (const std::ptrdiff_t rows : {(fewest + whole - 1) / whole * whole, fewest}) {
      if (rows > outer.extent || rows * block > pattern::max_bytes) continue;
      const loop period{rows, outer.step};
      loop_group group;
      for (std::size_t k = 0; k < repeater; ++k) group.add(loops_[k]);
      group.add(period);
      if (!is_one_row_of_source(group)) continue;
      group.tabulate(made_.source_offsets.data(), group.count, &position::source);
      made_.shuffles.rows = rows;
      const auto cells = std::span{made_.source_offsets}.first(static_cast<std::size_t>(group.count));
      if (made_.shuffles.compile(cells, made_.cell, width)) return true;
    }
    return false;
  }

  /// Whether the group's cells leave no gap of a lane or more in the source.
  bool is_one_row_of_source(const loop_group& group) const noexcept {
    std::ptrdiff_t reach = made_.cell;
    unsigned joined = 0;
    for (std::size_t round = 0; round < group.size; ++round) {
      for (std::size_t k = 0; k < group.size; ++k) {
        const loop& member = *group.members[k];
        const std::ptrdiff_t step = member.extent > 1 ? magnitude(member.step.source) : 0;
        if ((joined >> k & 1U) != 0 || step - reach >= lane_bytes) continue;
        joined |= 1U << k;
        reach += (member.extent - 1) * step;
      }
    }
    return joined + 1 == 1U << group.size;
  }

  /// Takes the innermost loop of each side, and then lengthens the shorter row for as long as a loop continues it.
  bool take_transposition() noexcept {
    const std::size_t finest = finest_in_source(0);
    if (finest == 0 || finest == rank_) {
      take_in_order(0);
      return false;
    }
    const auto take_across = [this](std::size_t which) {
      if (loops_[which].step.source < 0) loops_[which].reverse(made_.origin);
      take(across_, which);
    };
    const auto lengthen_down = [this] {
      const std::size_t next = down_.size;
      if (!is_free(next) || loops_[next].step.destination != down_.count * down_.first().step.destination) return false;
      take(down_, next);
      return true;
    };
    const auto lengthen_across = [&] {
      for (std::size_t k = 0; k < rank_; ++k) {
        if (!is_free(k) || magnitude(loops_[k].step.source) != across_.count * across_.first().step.source) continue;
        take_across(k);
        return true;
      }
      return false;
    };
    take(down_, 0);
    take_across(finest);
    side_ = std::max(
        std::min<std::ptrdiff_t>(4 * cache_line / made_.cell, 128),
        std::ptrdiff_t{1} << ((std::bit_width(static_cast<std::size_t>(schedule::near_bytes / made_.cell) | 1U) - 1) /
                              2));
    // Whether the one is the channels of a pixel, and the other a long enough row of such pixels.
    const auto are_pixels = [this](const loop_group& channels, const loop_group& row, std::ptrdiff_t pitch,
                                   std::ptrdiff_t gap) {
      const std::ptrdiff_t bytes = channels.count * made_.cell;
      return bytes < lane_bytes && magnitude(pitch) <= bytes + gap && row.size == 1 &&
             row.count * made_.cell >= 3 * lane_bytes;
    };
    while (true) {
      if (down_.count < side_ && down_.count <= across_.count && lengthen_down()) continue;
      if (are_pixels(down_, across_, across_.first().step.destination, 0))
        return true;  // merging needs evenly spaced rows
      if (across_.count < side_ && lengthen_across()) continue;
      if (are_pixels(across_, down_, down_.first().step.source, lane_bytes)) return true;  // and so does splitting
      if (down_.count >= side_ || !lengthen_down()) return true;
    }
  }

  bool is_buffered() const noexcept { return made_.path == route::staged || made_.path == route::scattered; }

  /// Whether so many rows this far apart are more than a set of the nearest cache can hold.
  static bool collide(std::ptrdiff_t rows, std::ptrdiff_t pitch) noexcept {
    constexpr std::ptrdiff_t way_bytes = 4096;
    return rows * std::min(pitch & -pitch, way_bytes) > 8 * way_bytes;
  }

  /// Whether `transpose_rows` can write whole lines past the cache, with no buffer between.
  bool streams_directly() const noexcept {
    const position& across = across_.first().step;
    return traits_.streams && !traits_.converts && made_.cell >= 4 && across.source == made_.cell &&
           across_.size == 1 && across.destination % cache_line == 0 && down_.size == 1 &&
           std::min(down_.count, across_.count) * made_.cell >= 4 * cache_line;
  }

  /// Prefers a vector kernel on the tensors themselves. Rows that collide in the cache, and short ones that a window
  /// must not spill from, go through a buffer.
  void choose_transposing_kernel() noexcept {
    const std::ptrdiff_t cell = made_.cell;
    const bool dense = across_.first().step.source == cell;
    if (8 % cell != 0) {
      if (cell < 8 && dense &&
          std::min(down_.count, across_.count) >= 8) {  // one wider move, spilling into the next cell
        made_.kernel = small_cell_kernel(cell < 4 ? 4 : 8);
        made_.from.spare = made_.to.spare = 1;
        down_.least = across_.least = 2;
      }
      return;
    }
    const route path = made_.path;
    const bool large = bytes_ >= ordering_worthy;
    const bool wide = across_.count * cell >= cache_line;
    made_.gathers =
        large && dense && wide && collide(std::min(down_.first().extent, cache_line / cell), down_.first().step.source);
    if (streams_directly()) {
      made_.path = route::direct;
      made_.streams = true;
      made_.gathers = false;
    }
    if (choose_vector_kernel()) return;
    made_.gathers = dense && across_.count > 2 && across_.count * cell < lane_bytes;
    if (path == route::direct && down_.count > 2 && down_.count * cell < lane_bytes) made_.path = route::scattered;
    if (bytes_ >= pattern_worthy && choose_vector_kernel()) return;
    made_.gathers = false;
    made_.path = path;
  }

  /// Takes the widest kernel that the tile is large enough for.
  bool choose_vector_kernel() noexcept {
    const std::ptrdiff_t cell = made_.cell;
    const std::ptrdiff_t step = across_.first().step.source;
    const windowed_side source = made_.gathers
                                     ? windowed_side{cell, across_.count, cell, across_.count * cell, 1}
                                     : windowed_side{cell, across_.count, step, down_.last().step.source, down_.inner};
    const bool staged = is_buffered();
    const std::ptrdiff_t row = down_.count * cell;
    const std::ptrdiff_t pitch = across_.first().step.destination;

    const auto adopt = [&](const kernel_set& set, const kernel_family& family, const window_fit& fit) {
      const bool merges = &family == &set.merge;
      loop_group& windowed = merges ? across_ : down_;
      loop_group& whole = merges ? down_ : across_;
      const std::ptrdiff_t rows = (fit.ways * fit.layout.rows * (set.width / lane_bytes)) + fit.spare_rows;
      const std::ptrdiff_t cells = fit.layout.cells + fit.spare_cells;
      if (fit.choose(family) == nullptr || windowed.count < rows || whole.count < cells) return false;
      if (rows + windowed.inner > schedule::max_table_rows) return false;
      made_.kernel = fit.choose(family);
      made_.lanes = fit.layout;
      windowed.least = rows;
      whole.least = cells;
      (merges ? made_.to : made_.from).spare = fit.spare_rows;
      (merges ? made_.from : made_.to).spare = fit.spare_cells;
      return true;
    };
    const bool plain = step == cell && across_.count * cell >= lane_bytes;
    const bool splits = !plain && source.period == 1;
    const bool merges = step == cell && (staged || across_.size == 1);
    for (const kernel_set* set = traits_.kernels; set != nullptr; set = set->narrower) {
      if (splits && adopt(*set, set->split, fit_windows(source, window_use::read))) return true;
      if (adopt(*set, set->transpose, fit_windows(source, window_use::read_unshuffled))) return true;
      const windowed_side destination{cell, down_.count, cell, !staged ? pitch : pitch < 0 ? -row : row, 1};
      if (merges && adopt(*set, set->merge, fit_windows(destination, window_use::write))) return true;
    }
    return false;
  }

  /// Cuts the last loop of a group so that a tile has about `wanted` of the group's cells.
  static tile_loop cut(const loop_group& group, std::ptrdiff_t wanted) noexcept {
    const loop& last = group.last();
    if (group.size > 1) wanted = std::min(wanted, schedule::max_table_rows);
    if (wanted >= group.count) return {last.extent, last.step, last.extent, 1};
    const std::ptrdiff_t least = (group.least + group.inner - 1) / group.inner;
    std::ptrdiff_t chunk = wanted / group.inner;
    if (chunk > cache_line) chunk -= chunk % cache_line;  // so tiles start on cache lines if the rows do
    return {last.extent, last.step, std::max(chunk, least), least};
  }

  /// The tile's three loops come first: down, across, and the layers.
  void size_tile(bool repeats) noexcept {
    const bool unbounded = made_.path == route::direct && !made_.gathers && (bytes_ <= schedule::near_bytes || repeats);
    const bool buffers = made_.gathers || is_buffered();
    const std::ptrdiff_t room = traits_.converts ? schedule::near_bytes
                                : buffers        ? schedule::buffer_bytes
                                                 : schedule::tile_bytes;
    const auto share = [&](std::ptrdiff_t rows) {
      return unbounded ? PTRDIFF_MAX : std::max<std::ptrdiff_t>(room / (made_.cell * rows), 1);
    };
    made_.from.listed = down_.size > 1;
    made_.to.listed = across_.size > 1;
    const tile_loop& down = made_.loops[0] = cut(down_, share(std::min(across_.count, side_)));
    const std::ptrdiff_t height = down.chunk * down_.inner;
    const tile_loop& across = made_.loops[1] = cut(across_, share(height));
    const std::ptrdiff_t width = across.chunk * across_.inner;

    std::size_t next = 0;
    while (next < rank_ && !is_free(next)) ++next;
    loop_group layers;
    take(layers, made_.path != route::straight && share(height * width) > 1 ? next : rank_);
    const tile_loop& stack = made_.loops[2] = cut(layers, share(height * width));

    made_.from.inner = down_.inner;
    made_.to.inner = across_.inner;
    made_.from.rows = {height,  across_.first().step.source, made_.from.listed ? 0 : down.step.source,
                       nullptr, stack.step.source,           0};
    made_.to.rows = {width,   down_.first().step.destination, made_.to.listed ? 0 : across.step.destination,
                     nullptr, stack.step.destination,         0};
    made_.index_pitch = across.step.index;
    made_.aligns = down.chunk < down.extent && down_.size == 1 && down.step.destination == made_.destination_cell &&
                   cache_line % made_.destination_cell == 0 && down.chunk % cache_line == 0 &&
                   down.chunk - (cache_line / made_.destination_cell) >= down.least;
    made_.lookahead =
        bytes_ / traits_.source_size * std::max(traits_.source_size, traits_.destination_size) < prefetch_worthy
            ? 0
            : std::clamp<std::ptrdiff_t>(4096 / (height * width * stack.chunk * made_.cell), 1, 16);
  }

  void list_rows() noexcept {
    if (made_.from.listed) down_.tabulate(made_.source_offsets.data(), made_.from.rows.count, &position::source);
    if (!made_.to.listed) return;
    across_.tabulate(made_.destination_offsets.data(), made_.to.rows.count, &position::destination);
    std::fill_n(made_.destination_offsets.data() + made_.to.rows.count, schedule::table_slack, 0);
    if (traits_.converts || traits_.streams)
      across_.tabulate(made_.index_offsets.data(), made_.to.rows.count, &position::index);
  }

  void lay_out_buffer() noexcept {
    const std::ptrdiff_t height = made_.from.rows.count;
    const std::ptrdiff_t width = made_.to.rows.count;
    const auto goes_on = [&](const position& step) {
      return height == down_.count && magnitude(step.index) == height * made_.cell_elements &&
             magnitude(step.destination) == height * made_.to.rows.step;
    };
    const std::ptrdiff_t direction = across_.first().step.destination < 0 ? -1 : 1;
    const std::ptrdiff_t layers = made_.loops[2].chunk;
    made_.rows_per_run = direction * (goes_on(across_.first().step) ? across_.first().extent : 1);
    // Merging may spill from row to row, so its rows must stay side by side.
    made_.layers_extend_rows = goes_on(made_.loops[2].step) && height * made_.cell >= lane_bytes;

    const std::ptrdiff_t row = height * made_.cell;
    const std::ptrdiff_t pitch = direction * row * (made_.layers_extend_rows ? layers : 1);
    assert(row * width * layers <= schedule::buffer_bytes);
    made_.buffered = {width, made_.cell, pitch, nullptr, made_.layers_extend_rows ? row : row * width, 0};
  }

  /// Puts first the loops that move least on either side, so that the next tile shares lines and pages with this one.
  void order_loops() noexcept {
    auto& loops = made_.loops;
    made_.rank = 3;
    made_.from.loop = 0;
    made_.to.loop = 1;
    made_.layer_loop = 2;
    for (std::size_t k = 0; k < rank_; ++k) {
      if (is_free(k)) loops[made_.rank++] = {loops_[k].extent, loops_[k].step, 1, 1};
    }
    made_.strip = loops[0].extent;
    if (bytes_ < ordering_worthy) return;

    const auto distance = [](const tile_loop& one) {
      if (one.chunk >= one.extent) return PTRDIFF_MAX;
      const std::ptrdiff_t written = magnitude(one.step.destination);
      return one.chunk * (one.step.source == 0 ? written : std::min(magnitude(one.step.source) / 4, written));
    };
    for (std::size_t sorted = 1; sorted < made_.rank; ++sorted) {
      for (std::size_t k = sorted; k > 0 && distance(loops[k]) < distance(loops[k - 1]); --k) {
        std::swap(loops[k], loops[k - 1]);
        for (std::size_t* place : {&made_.from.loop, &made_.to.loop, &made_.layer_loop}) {
          if (*place == k || *place == k - 1) *place = (2 * k) - 1 - *place;
        }
      }
    }
    const bool crosses = side_ > 1 && loops[1].chunk < loops[1].extent;
    made_.strip =
        crosses && loops[0].extent / loops[0].chunk > strip_tiles ? strip_tiles * loops[0].chunk : loops[0].extent;
  }

  schedule& made_;
  const copy_traits& traits_;
  std::ptrdiff_t bytes_;
  std::array<loop, max_rank> loops_;  ///< Those around the cell, in bytes.
  std::size_t rank_ = 0;
  unsigned taken_ = 0;       ///< A bit for each loop that is part of the tile.
  loop_group down_;          ///< Along a destination row, so from one source row to the next.
  loop_group across_;        ///< Along a source row.
  std::ptrdiff_t side_ = 1;  ///< The side of a square tile, in cells, if the copy transposes.
};

}  // namespace haft::detail
