// The kernels that transpose cells of 1, 2, 4 or 8 bytes in vectors.
//
// Each takes `Ways` vectors and, in every lane at once, transposes a square of `Ways` by `Ways` units by rounds of
// zips. On one side of the tile a vector is a piece of one row. On the other, each of its lanes is a window of 16 bytes
// anywhere in memory. Where rows are short, as the pixels of an image are, a window covers several, and a byte shuffle
// made at run time sorts it into units that hold a cell from each. So the same code splits or merges channels,
// whatever their size, number, order and spacing.
#pragma once

#include <haft/detail/host_copy/kernels/tile.hpp>
#include <haft/detail/host_copy/kernels/vectors.hpp>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <utility>

namespace haft::detail::engine {

/// For each byte of a lane, the byte that it takes. It is no vector, which nvcc would refuse in any type that can be
/// reached from a tensor.
using lane_picks = std::array<std::uint8_t, lane_bytes>;

/// What a window holds.
struct lane_layout {
  lane_picks picks;      ///< The shuffle: window to units, or units to window.
  std::ptrdiff_t rows;   ///< How many rows it covers.
  std::ptrdiff_t cells;  ///< How many cells of each row.
  std::ptrdiff_t start;  ///< Where it starts, in bytes from its first row's first cell.
};

// NOLINTBEGIN(modernize-avoid-c-arrays): std::array costs a call for each access in a debug build

/// The vectors in flight, and what the kernels do alike.
template <class Isa, std::size_t Ways>
struct vector_block {
  static constexpr std::size_t lanes = Isa::width / lane_bytes;
  static constexpr std::ptrdiff_t ways = Ways;
  static constexpr std::ptrdiff_t windows = Ways * lanes;
  static constexpr std::size_t units = Isa::width * Ways / lane_bytes;
  using vector = typename Isa::vector;
  using unit_vector = vec<unsigned_of<lane_bytes / Ways>, units>;

  vector values[Ways];  // g++ keeps them in registers only while none is passed by reference

  HAFT_DETAIL_INLINE void transpose() noexcept {
    HAFT_DETAIL_UNROLL(4)
    for (std::size_t round = 1; round < Ways; round *= 2) {
      unit_vector zipped[Ways];
      HAFT_DETAIL_UNROLL(8)
      for (std::size_t k = 0; k < Ways / 2; ++k) {
        auto low = unit_vector(values[k]);
        auto high = unit_vector(values[k + (Ways / 2)]);
        zip(low, high, std::make_index_sequence<units>{});
        zipped[2 * k] = low;
        zipped[(2 * k) + 1] = high;
      }
      HAFT_DETAIL_UNROLL(16)
      for (std::size_t k = 0; k < Ways; ++k) values[k] = vector(zipped[k]);
    }
  }

  /// Loads each lane from a window of its own. They are `spacing` apart, or where `listed` says if that is not null.
  HAFT_DETAIL_INLINE void load_windows(const std::byte* from, std::ptrdiff_t spacing,
                                       const std::ptrdiff_t* listed) noexcept {
    vector value;
    if (listed != nullptr) {
      HAFT_DETAIL_UNROLL(16)
      for (std::size_t k = 0; k < Ways; ++k) {
        step(listed, k == 0 ? 0 : 1);
        Isa::load_lanes(value, from, listed, Ways);
        values[k] = value;
      }
      return;
    }
    const std::ptrdiff_t apart = spacing * ways;
    const std::ptrdiff_t offsets[] = {0, apart, 2 * apart, 3 * apart};
    HAFT_DETAIL_UNROLL(16)
    for (std::size_t k = 0; k < Ways; ++k) {
      step(from, k == 0 ? 0 : spacing);
      Isa::load_lanes(value, from, offsets, 1);
      values[k] = value;
    }
  }

  /// Stores the lanes in the order of their windows.
  template <int Lane = 0>
  HAFT_DETAIL_INLINE void store_windows(std::byte* to, std::ptrdiff_t spacing) const noexcept {
    HAFT_DETAIL_UNROLL(16)
    for (std::size_t k = 0; k < Ways; ++k) {
      step(to, Lane == 0 && k == 0 ? 0 : spacing);
      Isa::template store_lane<Lane>(to, vector{values[k]});
    }
    if constexpr (Lane + 1 < lanes) store_windows<Lane + 1>(to, spacing);
  }

  /// Loads each vector from where `listed` says.
  HAFT_DETAIL_INLINE void load_rows(const std::byte* from, const std::ptrdiff_t* listed) noexcept {
    HAFT_DETAIL_UNROLL(16)
    for (std::size_t k = 0; k < Ways; ++k) {
      vector value;
      load(value, from + listed[k]);
      values[k] = value;
    }
  }

  /// Stores the first `count` vectors, two or more. They go `pitch` apart, or where `listed` says if that is not null.
  HAFT_DETAIL_INLINE void store_rows(std::byte* to, std::ptrdiff_t pitch, const std::ptrdiff_t* listed,
                                     std::ptrdiff_t count) const noexcept {
    if (listed == nullptr) {
      HAFT_DETAIL_UNROLL(16)
      for (std::ptrdiff_t k = 0; k < ways; ++k) {
        if (k >= 2 && k >= count) break;
        step(to, k == 0 ? 0 : pitch);
        store(to, vector{values[k]});
      }
      return;
    }
    // Where loads may not pass a store whose address is unknown, as in most sandboxes, each lookup would wait for the
    // one before. So several are made at once.
    constexpr std::ptrdiff_t batch = ways < 4 ? ways : 4;
    std::ptrdiff_t offsets[std::size_t{batch}];
    HAFT_DETAIL_UNROLL(16)
    for (std::ptrdiff_t k = 0; k < ways; ++k) {
      if (k >= 2 && k >= count) break;
      if (k % batch == 0) {
        HAFT_DETAIL_UNROLL(4)
        for (std::ptrdiff_t next = 0; next < batch; ++next) {
          offsets[next] = listed[k + next];
          asm("" : "+r"(offsets[next]));
        }
      }
      store(to + offsets[k % batch], vector{values[k]});
    }
  }

  HAFT_DETAIL_INLINE void stream_rows(std::byte* to, std::ptrdiff_t pitch,
                                      const std::ptrdiff_t* listed) const noexcept {
    HAFT_DETAIL_UNROLL(16)
    for (std::ptrdiff_t k = 0; k < ways; ++k) {
      Isa::stream(to + (listed != nullptr ? listed[k] : k * pitch), vector{values[k]});
    }
  }

  HAFT_DETAIL_INLINE void shuffle(const lane_picks& picks) noexcept {
    const std::ptrdiff_t none = 0;
    vector all;
    Isa::load_lanes(all, reinterpret_cast<const std::byte*>(&picks), &none, 0);
    HAFT_DETAIL_UNROLL(16)
    for (std::size_t k = 0; k < Ways; ++k) {
      vector value = values[k];
      Isa::shuffle(value, all);
      values[k] = value;
    }
  }
};

// NOLINTEND(modernize-avoid-c-arrays)

/// Transposes without shuffling: a window is a piece of one source row. A destination row must fill a vector.
template <std::size_t Ways>
struct transpose_rows {
  template <class Isa>
  HAFT_DETAIL_INLINE static void move(const tile& work, const std::byte* source, std::byte* destination) noexcept {
    using block = vector_block<Isa, Ways>;
    constexpr std::ptrdiff_t cell = lane_bytes / Ways;
    constexpr std::ptrdiff_t line = cache_line / cell;
    const std::ptrdiff_t columns = std::min(work.to.count, block::ways);

    // Only wide cells can be streamed, as the processor gathers few streamed lines at a time.
    const bool may_stream = Isa::streams && Ways <= 4 && work.streams && columns == block::ways;
    // They also spend much of their time on the loops, so they get a simple one for rows that are evenly spaced.
    const bool even = Ways <= 4 && work.from.offsets == nullptr && work.to.offsets == nullptr && columns == block::ways;

    // A band is the source rows that make one line of each destination row. They are read from end to end, as streams
    // that the hardware can follow, and each line of the destination is finished before the next is begun.
    for (std::ptrdiff_t band = 0, band_end = 0; band < work.from.count; band = band_end) {
      const std::ptrdiff_t left = work.from.count - band;
      band_end = band + (left < line ? left : work.goes_down ? left / line * line : line);
      const std::ptrdiff_t first = std::min(band, band_end - block::windows);
      const bool streams = may_stream && left >= line;
      const std::byte* from = source + (first * work.from.pitch);
      std::byte* to = destination + (first * cell);
      if constexpr (Ways <= 4) {
        if (even && band_end - band == line && !streams) {
          move_even_band<Isa>(work, from, to);
          continue;
        }
      }
      const std::ptrdiff_t* rows = work.to.offsets;
      for (block_steps across{work.to.count, columns};;) {
        const std::ptrdiff_t* windows = work.from.offsets != nullptr ? work.from.offsets + first : nullptr;
        const std::byte* part_from = from;
        std::byte* part_to = to;
        report(work.ahead, (band_end - band) * columns * cell);
        for (block_steps down{band_end - first, block::windows};;) {
          block vectors;
          vectors.load_windows(part_from, work.from.pitch, windows);
          vectors.transpose();
          if (streams) {
            vectors.stream_rows(part_to, work.to.pitch, rows);
          } else {
            vectors.store_rows(part_to, work.to.pitch, rows, columns);
          }
          const std::ptrdiff_t i = down.next();
          if (i == 0) break;
          part_from += i * work.from.pitch;
          part_to += i * cell;
          if (windows != nullptr) windows += i;
        }
        const std::ptrdiff_t j = across.next();
        if (j == 0) break;
        from += j * cell;
        to += j * work.to.pitch;
        if (rows != nullptr) rows += j;
      }
    }
  }

 private:
  template <class Isa>
  HAFT_DETAIL_INLINE static void move_even_band(const tile& work, const std::byte* from, std::byte* to) noexcept {
    using block = vector_block<Isa, Ways>;
    for (block_steps across{work.to.count, block::ways};;) {
      const std::byte* part_from = from;
      report(work.ahead, block::ways * cache_line);
      HAFT_DETAIL_UNROLL(4)
      for (std::ptrdiff_t part = 0; part < cache_line; part += std::ptrdiff_t{Isa::width}) {
        step(part_from, part == 0 ? 0 : block::windows * work.from.pitch);
        block vectors;
        vectors.load_windows(part_from, work.from.pitch, nullptr);
        vectors.transpose();
        vectors.store_rows(to + part, work.to.pitch, nullptr, block::ways);
      }
      const std::ptrdiff_t j = across.next();
      if (j == 0) return;
      from += j * (lane_bytes / block::ways);
      to += j * work.to.pitch;
    }
  }
};

/// Moves a strip: the cells that a window has of each row, in one layer. `listed` has the places of the rows on the
/// side that is moved in whole vectors. The loops around it are plain functions, compiled once for all ways and levels.
using strip_kernel = void (*)(const tile& work, const std::byte* from, std::byte* to,
                              const std::ptrdiff_t* listed) noexcept;

/// `listed` is null where the destination's rows are evenly spaced.
template <std::size_t Ways>
struct split_strip {
  template <class Isa>
  HAFT_DETAIL_INLINE static void run(const tile& work, const std::byte* from, std::byte* to,
                                     const std::ptrdiff_t* listed) noexcept {
    using block = vector_block<Isa, Ways>;
    const lane_layout layout = *work.lanes;
    const std::ptrdiff_t from_pitch = work.from.pitch;
    const std::ptrdiff_t to_pitch = work.to.pitch;
    const std::ptrdiff_t cell = work.cell;
    look_ahead* const ahead = work.ahead;
    for (block_steps down{work.from.count, layout.rows * block::windows};;) {
      report(ahead, layout.rows * block::windows * layout.cells * cell);
      block vectors;
      vectors.load_windows(from, layout.rows * from_pitch, nullptr);
      vectors.shuffle(layout.picks);
      vectors.transpose();
      vectors.store_rows(to, to_pitch, listed, layout.cells);
      const std::ptrdiff_t i = down.next();
      if (i == 0) return;
      from += i * from_pitch;
      to += i * cell;
    }
  }
};

[[gnu::noinline]] inline void split_in_strips(const tile& work, strip_kernel move) noexcept {
  for (std::ptrdiff_t layer = 0; layer < work.layers; ++layer) {
    for (std::ptrdiff_t j = 0; j < work.to.count; j = next_block(j, work.lanes->cells, work.to.count)) {
      move(work, work.source + (layer * work.from.layer) + (j * work.from.step) + work.lanes->start,
           work.destination + (layer * work.to.layer) + (j * work.to.pitch),
           work.to.offsets != nullptr ? work.to.offsets + j : nullptr);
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
                                     const std::ptrdiff_t* listed) noexcept {
    using block = vector_block<Isa, Ways>;
    const lane_layout layout = *work.lanes;
    const std::ptrdiff_t to_pitch = work.to.pitch;
    const std::ptrdiff_t cell = work.cell;
    [[maybe_unused]] std::ptrdiff_t in_registers[Ways];  // NOLINT(modernize-avoid-c-arrays): as in vector_block
    if constexpr (Ways <= 4) {
      load(in_registers, listed);
      listed = in_registers;
    }
    look_ahead* const ahead = work.ahead;
    for (block_steps across{work.to.count, layout.rows * block::windows};;) {
      report(ahead, layout.rows * block::windows * layout.cells * cell);
      block vectors;
      vectors.load_rows(from, listed);
      vectors.transpose();
      vectors.shuffle(layout.picks);
      vectors.store_windows(to, layout.rows * to_pitch);
      const std::ptrdiff_t j = across.next();
      if (j == 0) return;
      from += j * cell;
      to += j * to_pitch;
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
      move(work, work.source + (layer * work.from.layer) + (i * work.from.pitch),
           work.destination + (layer * work.to.layer) + (i * work.cell) + work.lanes->start,
           work.from.offsets != nullptr && i != 0 ? work.from.offsets + i : first_rows.data());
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
