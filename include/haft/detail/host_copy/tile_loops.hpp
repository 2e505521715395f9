// Which loops of a copy make its tile.
#pragma once

#include <haft/detail/host_copy/kernels/vectors.hpp>
#include <haft/detail/host_copy/loop_nest.hpp>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

namespace haft::detail::engine {

/// Loops that lie one around the other in memory on one side, and so make one row there.
struct loop_group {
  std::array<const loop*, max_rank + 1> members;
  std::size_t size = 0;
  std::ptrdiff_t inner = 1;  ///< The product of all extents but the last, which alone is cut into tiles.
  std::ptrdiff_t count = 1;

  const loop& first() const noexcept { return *members[0]; }
  const loop& last() const noexcept { return *members[size - 1]; }

  void add(const loop& next) noexcept {
    members[size++] = &next;
    inner = count;
    count *= next.extent;
  }

  /// Lists where the group's first `rows` places are, by one of their coordinates.
  [[gnu::noinline]] void tabulate(std::ptrdiff_t* table, std::ptrdiff_t rows,
                                  std::ptrdiff_t position::* coordinate) const noexcept {
    table[0] = 0;
    std::ptrdiff_t done = 1;
    for (std::size_t nth = 0; nth < size; ++nth) {
      const loop* const member = members[nth];
      const std::ptrdiff_t back = done;
      const std::ptrdiff_t step = member->step.*coordinate;
      const std::ptrdiff_t end = std::min(done * member->extent, rows);
      for (std::ptrdiff_t start = step; done < end; start += done < end ? step : 0) {
        for (std::ptrdiff_t k = 0; k < back; ++k) table[done++] = start + table[k];
      }
    }
  }

  /// Whether the group's cells leave no gap of so many bytes or more in the source.
  bool is_compact(std::ptrdiff_t cell, std::ptrdiff_t gap) const noexcept {
    std::ptrdiff_t reach = cell;
    unsigned joined = 0;
    for (std::size_t round = 0; round < size; ++round) {
      for (std::size_t k = 0; k < size; ++k) {
        const std::ptrdiff_t pace = members[k]->extent > 1 ? magnitude(members[k]->step.source) : 0;
        if ((joined >> k & 1U) != 0 || pace - reach >= gap) continue;
        joined |= 1U << k;
        reach += (members[k]->extent - 1) * pace;
      }
    }
    return joined + 1 == 1U << size;
  }
};

/// The loops around a cell, in bytes, and the ones among them that make the tile.
class tile_loops {
 public:
  loop_group down;    ///< Along a destination row, so from one source row to the next.
  loop_group across;  ///< Along a source row.
  loop_group layers;
  /// How many cells of a source row a tile should have: 1 unless the copy transposes.
  std::ptrdiff_t width = 1;

  tile_loops() = default;
  tile_loops(const tile_loops&) = delete;  // the groups point at the loops
  tile_loops& operator=(const tile_loops&) = delete;

  void append(const loop& outer) noexcept { loops_[rank_++] = outer; }
  std::size_t rank() const noexcept { return rank_; }
  const loop& operator[](std::size_t which) const noexcept { return loops_[which]; }
  bool is_free(std::size_t which) const noexcept { return which < rank_ && (taken_ >> which & 1U) == 0; }

  /// Whether the tile has many rows on both sides. A kernel goes through any other tile as a few streams.
  bool is_matrix() const noexcept { return width > 1 && std::min(down.count, across.count) > 8; }

  /// Adds a loop to a group, or beyond the rank, one that runs once.
  void take(loop_group& group, std::size_t which) noexcept {
    group.add(which < rank_ ? loops_[which] : once);
    taken_ |= 1U << which;
  }

  /// For a copy that runs the same way on both sides. The loops before `first` are part of the cell.
  void take_in_order(std::size_t first) noexcept {
    taken_ = (1U << first) - 1;
    take(down, first);
    take(across, first + 1);
  }

  /// For pixels along the innermost loop that go to planes, one for each step of `channels`.
  void take_split(std::size_t channels) noexcept {
    take(down, 0);
    take(across, channels);
    width = across.count;
  }

  /// The loop that takes the shortest steps through the source, or the rank if none moves there.
  [[gnu::noinline]] std::size_t finest_in_source() const noexcept {
    std::size_t finest = rank_;
    for (std::size_t k = 0; k < rank_; ++k) {
      const std::ptrdiff_t pace = magnitude(loops_[k].step.source);
      if (pace != 0 && (finest == rank_ || pace < magnitude(loops_[finest].step.source))) finest = k;
    }
    return finest;
  }

  /// The longest step through the source that stays within a row, of which every byte may be read. A row has no gaps
  /// but those of its pixels: less than a lane, after less than a lane, and alike from end to end.
  [[gnu::noinline]] std::ptrdiff_t longest_step_in_row(std::ptrdiff_t cell) const noexcept {
    std::ptrdiff_t longest = 0;
    std::ptrdiff_t reach = cell;
    std::int64_t sequel = 0;  // where the last loop would go next
    while (true) {
      std::ptrdiff_t pace = PTRDIFF_MAX;
      std::ptrdiff_t steps = 0;
      for (std::size_t k = 0; k < rank_; ++k) {
        const std::ptrdiff_t other = magnitude(loops_[k].step.source);
        if (other <= longest || other > pace) continue;
        steps = (other == pace ? steps : 0) + loops_[k].extent - 1;
        pace = other;
      }
      const bool is_pixel = reach < lane_bytes && pace - reach < lane_bytes;
      if (steps == 0 || (pace > reach && pace != sequel && !is_pixel)) return longest;
      longest = pace;
      reach += steps * pace;
      sequel = std::int64_t{steps + 1} * pace;
    }
  }

  /// Takes the innermost loop of each side, and then lengthens the shorter row for as long as a loop continues it.
  /// Source rows are made to run upwards, which moves `origin`. Returns false if the two sides run the same way.
  bool take_transposition(std::ptrdiff_t cell, position& origin) noexcept {
    const std::size_t finest = finest_in_source();
    if (finest == 0 || finest == rank_) {
      take_in_order(0);
      return false;
    }
    take(down, 0);
    take_across(finest, origin);
    width = cell <= 2      ? 128
            : cell <= 4    ? 64
            : cell <= 16   ? 32
            : cell <= 64   ? 16
            : cell <= 256  ? 8
            : cell <= 1024 ? 4
                           : 1;
    while (true) {
      if (down.count < width && down.count <= across.count && lengthen_down()) continue;
      // Pixels are merged and split fastest along one loop, so they are left as they are.
      if (are_pixels(down, across, across.first().step.destination, 0, cell)) return true;
      if (across.count < width && lengthen_across(origin)) continue;
      if (are_pixels(across, down, down.first().step.source, lane_bytes - 1, cell)) return true;
      if (down.count >= width || !lengthen_down()) return true;
    }
  }

 private:
  static constexpr loop once{1, {0, 0, 0}};

  [[gnu::noinline]] void take_across(std::size_t which, position& origin) noexcept {
    if (loops_[which].step.source < 0) loops_[which].reverse(origin);
    take(across, which);
  }

  [[gnu::noinline]] bool lengthen_down() noexcept {
    const std::size_t next = down.size;
    const std::int64_t end = std::int64_t{down.count} * down.first().step.destination;
    if (!is_free(next) || loops_[next].step.destination != end) return false;
    take(down, next);
    return true;
  }

  bool lengthen_across(position& origin) noexcept {
    const std::int64_t end = std::int64_t{across.count} * across.first().step.source;
    for (std::size_t k = 0; k < rank_; ++k) {
      if (!is_free(k) || magnitude(loops_[k].step.source) != end) continue;
      take_across(k, origin);
      return true;
    }
    return false;
  }

  /// Whether the one group is the channels of a pixel, and the other a long row of such pixels at most `gap` apart.
  static bool are_pixels(const loop_group& channels, const loop_group& row, std::ptrdiff_t pitch, std::ptrdiff_t gap,
                         std::ptrdiff_t cell) noexcept {
    const std::ptrdiff_t bytes = channels.count * cell;
    return bytes < lane_bytes && magnitude(pitch) <= bytes + gap && row.size == 1 && row.count * cell >= 3 * lane_bytes;
  }

  std::array<loop, max_rank> loops_;
  std::size_t rank_ = 0;
  unsigned taken_ = 0;  ///< A bit for each loop that is part of the tile.
};

}  // namespace haft::detail::engine
