// The kernels that transpose cells of 1, 2, 4 or 8 bytes in vectors.
//
// Each takes `Ways` vectors and, in every lane at once, transposes a square of `Ways` by `Ways` units by rounds of
// zips. On one side of the tile a vector is a piece of one row. On the other, each of its lanes is a window of 16 bytes
// anywhere in memory. Where rows are short, as the pixels of an image are, a window covers several, and a byte shuffle
// made at run time sorts it into units that hold a cell from each. So the same code splits or merges channels,
// whatever their size, number, order and spacing.
#pragma once

#include <haft/detail/host_copy/kernels/tile.hpp>
#include <haft/detail/host_copy/kernels/vector_block.hpp>

#include <algorithm>
#include <array>
#include <cstddef>

namespace haft::detail::engine {

/// Whether `transpose_rows` can stream such cells. For narrow ones in narrow vectors that is too dear to compile.
constexpr bool streams_cells(std::ptrdiff_t cell, std::ptrdiff_t width) noexcept {
  return cell >= 4 || width > lane_bytes;
}

/// Transposes without shuffling: a window is a piece of one source row. A destination row must fill a vector.
template <std::size_t Ways>
struct transpose_rows {
  template <class Isa>
  HAFT_DETAIL_INLINE static void move(const tile& work, const std::byte* source, std::byte* destination) noexcept {
    using block = vector_block<Isa, Ways>;
    constexpr std::ptrdiff_t cell = lane_bytes / Ways;
    constexpr std::ptrdiff_t line = cache_line / cell;
    const std::ptrdiff_t columns = std::min(work.to.count, block::ways);

    // Wide cells spend much of their time on the loops, so they get a simple one for rows that are evenly spaced.
    const bool even = Ways <= 4 && work.from.offsets == nullptr && work.to.offsets == nullptr && columns == block::ways;

    // A band is the source rows that make `band_lines` lines of each destination row. They are read from end to end, as
    // streams that the hardware can follow, and each line of the destination is finished before the next is begun.
    for (std::ptrdiff_t band = 0, band_end = 0; band < work.from.count; band = band_end) {
      const std::ptrdiff_t left = work.from.count - band;
      band_end = band + (left < line ? left : std::min(left / line, work.band_lines) * line);
      const std::ptrdiff_t first = std::min(band, band_end - block::windows);
      const std::byte* from = source + (first * work.from.pitch);
      std::byte* to = destination + (first * cell);
      if constexpr (Isa::streams && streams_cells(cell, Isa::width)) {
        if (work.streams && columns == block::ways && left >= line) {
          stream_band<Isa>(work, from, to, first, band_end - first);
          continue;
        }
      }
      if constexpr (Ways <= 4) {
        if (even && band_end - band <= line) {
          band_end = first + ((band_end - first) / block::windows * block::windows);  // the rest is another band
          move_even_band<Isa>(work, from, to, (band_end - first) * cell);
          continue;
        }
      }
      if constexpr (block::windows == line) {
        if (band_end - first == line) {
          move_band<Isa>(work, from, to, first, line);  // with constants, the compiler drops its inner loop
          continue;
        }
      }
      move_band<Isa>(work, from, to, first, band_end - first);
    }
  }

 private:
  /// Moves `height` source rows, from row `first` on.
  template <class Isa>
  HAFT_DETAIL_INLINE static void move_band(const tile& work, const std::byte* from, std::byte* to, std::ptrdiff_t first,
                                           std::ptrdiff_t height) noexcept {
    using block = vector_block<Isa, Ways>;
    constexpr std::ptrdiff_t cell = lane_bytes / Ways;
    const std::ptrdiff_t columns = std::min(work.to.count, block::ways);
    const std::ptrdiff_t* rows = work.to.offsets;
    for (paced_steps across{work.to.count, columns, work.ahead, height * columns * cell}; across.start_stretch();) {
      do {
        const std::ptrdiff_t* windows = work.from.offsets != nullptr ? work.from.offsets + first : nullptr;
        const std::byte* part_from = from;
        std::byte* part_to = to;
        for (block_steps down{height, block::windows};;) {
          block vectors;
          vectors.load_windows(part_from, work.from.pitch, windows);
          vectors.transpose();
          vectors.store_rows(part_to, work.to.pitch, rows, columns);
          const std::ptrdiff_t i = height == block::windows ? 0 : down.next();
          if (i == 0) break;
          part_from += i * work.from.pitch;
          part_to += i * cell;
          if (windows != nullptr) windows += i;
        }
        const std::ptrdiff_t j = across.next();
        from += j * cell;
        to += j * work.to.pitch;
        if (rows != nullptr) rows += j;
      } while (across.is_in_stretch());
    }
  }

  /// The same for whole lines, past the cache. The processor gathers few such lines at a time, so each is finished
  /// before the next is begun.
  template <class Isa>
  HAFT_DETAIL_INLINE static void stream_band(const tile& work, const std::byte* from, std::byte* to,
                                             std::ptrdiff_t first, std::ptrdiff_t height) noexcept {
    using block = vector_block<Isa, Ways>;
    constexpr std::ptrdiff_t cell = lane_bytes / Ways;
    constexpr std::ptrdiff_t width = Isa::width;
    constexpr std::ptrdiff_t count = cache_line / width;
    const std::ptrdiff_t* rows = work.to.offsets;
    for (paced_steps across{work.to.count, block::ways, work.ahead, height * lane_bytes}; across.start_stretch();) {
      do {
        const std::byte* part_from = from;
        const std::ptrdiff_t* windows = work.from.offsets != nullptr ? work.from.offsets + first : nullptr;
        for (std::ptrdiff_t at = 0; at < height * cell; at += cache_line) {
          typename Isa::vector parts[std::size_t{count}][Ways];  // NOLINT(modernize-avoid-c-arrays): as in vector_block
          HAFT_DETAIL_UNROLL(4)
          for (std::ptrdiff_t part = 0; part < count; ++part) {
            block vectors;
            vectors.load_windows(part_from, work.from.pitch, windows);
            vectors.transpose();
            HAFT_DETAIL_UNROLL(16)
            for (std::size_t k = 0; k < Ways; ++k) parts[part][k] = vectors.values[k];
            step(part_from, block::windows * work.from.pitch);
            if (windows != nullptr) windows += block::windows;
          }
          std::byte* line = to + at;
          HAFT_DETAIL_UNROLL(16)
          for (std::size_t k = 0; k < Ways; ++k) {
            step(line, k == 0 ? 0 : work.to.pitch);
            std::byte* const place = rows != nullptr ? line + rows[k] : line;
            HAFT_DETAIL_UNROLL(4)
            for (std::ptrdiff_t part = 0; part < count; ++part)
              Isa::stream(place + (part * width), typename Isa::vector{parts[part][k]});
          }
        }
        const std::ptrdiff_t j = across.next();
        from += j * cell;
        to += j * work.to.pitch;
        if (rows != nullptr) rows += j;
      } while (across.is_in_stretch());
    }
  }

  template <class Isa>
  HAFT_DETAIL_INLINE static void move_even_band(const tile& work, const std::byte* from, std::byte* to,
                                                std::ptrdiff_t bytes) noexcept {
    using block = vector_block<Isa, Ways>;
    for (paced_steps across{work.to.count, block::ways, work.ahead, block::ways * bytes}; across.start_stretch();) {
      do {
        const std::byte* part_from = from;
        HAFT_DETAIL_UNROLL(4)
        for (std::ptrdiff_t part = 0; part < cache_line; part += std::ptrdiff_t{Isa::width}) {
          if (part != 0 && part == bytes) break;
          step(part_from, part == 0 ? 0 : block::windows * work.from.pitch);
          block vectors;
          vectors.load_windows(part_from, work.from.pitch, nullptr);
          vectors.transpose();
          vectors.store_rows(to + part, work.to.pitch, nullptr, block::ways);
        }
        const std::ptrdiff_t j = across.next();
        from += j * (lane_bytes / block::ways);
        to += j * work.to.pitch;
      } while (across.is_in_stretch());
    }
  }
};

/// Moves `count` windowed rows of a strip, which is the cells that a window has of each row, in one layer. `listed` has
/// the places of the rows on the side that is moved in whole vectors. The loops around it are plain functions, compiled
/// once for all ways and levels.
using strip_kernel = void (*)(const tile& work, const std::byte* from, std::byte* to, const std::ptrdiff_t* listed,
                              std::ptrdiff_t count) noexcept;

/// How many rows of a strip to move next, of those that are left. In a copy that prefetches that is a stretch, which
/// this reports. The strip kernels have no register to spare for a call.
HAFT_DETAIL_INLINE std::ptrdiff_t next_stretch(const tile& work, std::ptrdiff_t left) noexcept {
  if (work.ahead == nullptr) return left;
  const std::ptrdiff_t row = work.lanes->cells * work.cell;
  const std::ptrdiff_t stretch = 4 * cache_line / work.cell;  // whole vectors at every level
  const std::ptrdiff_t count = left < 2 * stretch ? left : stretch;
  work.ahead->report(count * row);
  return count;
}

/// `listed` is null where the destination's rows are evenly spaced.
template <std::size_t Ways>
struct split_strip {
  template <class Isa>
  HAFT_DETAIL_INLINE static void run(const tile& work, const std::byte* from, std::byte* to,
                                     const std::ptrdiff_t* listed, std::ptrdiff_t count) noexcept {
    using block = vector_block<Isa, Ways>;
    const lane_layout layout = *work.lanes;
    const std::ptrdiff_t to_pitch = work.to.pitch;
    const std::ptrdiff_t spacing = layout.rows * work.from.pitch;
    const std::ptrdiff_t before_last = count - (layout.rows * block::windows);
    const std::byte* const last_from = from + (before_last * work.from.pitch);
    std::byte* const last_to = to + (before_last * work.cell);
    while (true) {
      block vectors;
      vectors.load_windows(from, spacing, nullptr);
      vectors.shuffle(layout.picks);
      vectors.transpose();
      vectors.store_rows(to, to_pitch, listed, layout.cells);
      if (last_to - to >= std::ptrdiff_t{Isa::width}) [[likely]] {
        from += block::windows * spacing;
        to += Isa::width;
      } else if (to != last_to) {
        from = last_from;
        to = last_to;
      } else {
        return;
      }
    }
  }
};

[[gnu::noinline]] inline void split_in_strips(const tile& work, strip_kernel move) noexcept {
  for (std::ptrdiff_t layer = 0; layer < work.layers; ++layer) {
    for (std::ptrdiff_t j = 0; j < work.to.count; j = next_block(j, work.lanes->cells, work.to.count)) {
      const std::byte* const from = work.source + (layer * work.from.layer) + (j * work.from.step) + work.lanes->start;
      std::byte* const to = work.destination + (layer * work.to.layer) + (j * work.to.pitch);
      for (std::ptrdiff_t i = 0, count = 0; i < work.from.count; i += count) {
        count = next_stretch(work, work.from.count - i);
        move(work, from + (i * work.from.pitch), to + (i * work.cell),
             work.to.offsets != nullptr ? work.to.offsets + j : nullptr, count);
      }
    }
  }
}

/// Reads windows of evenly spaced rows and writes whole vectors. A destination row must fill a vector.
template <class Isa, std::size_t Ways>
void split_rows(const tile& work) noexcept {
  split_in_strips(work, Isa::template enter<split_strip<Ways>>);
}

/// `listed` has a source row for each of the ways.
template <std::size_t Ways>
struct merge_strip {
  template <class Isa>
  HAFT_DETAIL_INLINE static void run(const tile& work, const std::byte* from, std::byte* to,
                                     const std::ptrdiff_t* listed, std::ptrdiff_t count) noexcept {
    using block = vector_block<Isa, Ways>;
    const lane_layout layout = *work.lanes;
    const std::ptrdiff_t spacing = layout.rows * work.to.pitch;
    const std::ptrdiff_t before_last = count - (layout.rows * block::windows);
    const std::byte* const last_from = from + (before_last * work.cell);
    std::byte* const last_to = to + (before_last * work.to.pitch);
    [[maybe_unused]] std::ptrdiff_t in_registers[Ways];  // NOLINT(modernize-avoid-c-arrays): as in vector_block
    if constexpr (Ways <= 4) {
      load(in_registers, listed);
      listed = in_registers;
    }
    while (true) {
      block vectors;
      vectors.load_rows(from, listed);
      vectors.transpose();
      vectors.shuffle(layout.picks);
      vectors.store_windows(to, spacing);
      if (last_from - from >= std::ptrdiff_t{Isa::width}) [[likely]] {
        from += Isa::width;
        to += block::windows * spacing;
      } else if (from != last_from) {
        from = last_from;
        to = last_to;
      } else {
        return;
      }
    }
  }
};

[[gnu::noinline]] inline void merge_in_strips(const tile& work, strip_kernel move) noexcept {
  // Ways that have no row of their own read the last again, which is faster than a branch. If there are several strips,
  // every way has a row.
  const std::ptrdiff_t cells = work.lanes->cells;
  std::array<std::ptrdiff_t, lane_bytes> first_rows;
  for (std::ptrdiff_t k = 0; k * work.cell < lane_bytes; ++k) {
    first_rows[static_cast<std::size_t>(k)] = work.from[std::min(k, cells - 1)];
  }
  for (std::ptrdiff_t layer = 0; layer < work.layers; ++layer) {
    for (std::ptrdiff_t i = 0; i < work.from.count; i = next_block(i, cells, work.from.count)) {
      const std::byte* const from = work.source + (layer * work.from.layer) + (i * work.from.pitch);
      std::byte* const to = work.destination + (layer * work.to.layer) + (i * work.cell) + work.lanes->start;
      for (std::ptrdiff_t j = 0, count = 0; j < work.to.count; j += count) {
        count = next_stretch(work, work.to.count - j);
        move(work, from + (j * work.cell), to + (j * work.to.pitch),
             work.from.offsets != nullptr && i != 0 ? work.from.offsets + i : first_rows.data(), count);
      }
    }
  }
}

/// Reads whole vectors and writes windows of evenly spaced rows. A source row must fill a vector.
/// Windows are written in order, so one that is not full may spill into the rows that follow.
template <class Isa, std::size_t Ways>
void merge_rows(const tile& work) noexcept {
  merge_in_strips(work, Isa::template enter<merge_strip<Ways>>);
}

}  // namespace haft::detail::engine
