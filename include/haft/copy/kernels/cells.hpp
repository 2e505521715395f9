// Kernels that move whole cells: the right ones for large cells, and the last resort for small ones.
#pragma once

#include <haft/copy/kernels/tile.hpp>
#include <haft/copy/kernels/vectors.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <utility>

namespace haft::detail::engine {

/// Moves a cell of `Move` bytes, or if not `Exact`, of up to twice that, as two moves that overlap.
template <std::size_t Move, bool Exact>
HAFT_INLINE void move_cell(std::byte* to, const std::byte* from, std::ptrdiff_t cell) noexcept {
  std::memcpy(to, from, Move);
  if constexpr (!Exact) std::memcpy(to + cell - Move, from + cell - Move, Move);
}

/// Moves small cells one at a time. The inner loop runs along the destination's rows, unless they are very short.
template <std::size_t Move, bool Exact>
[[gnu::noinline]] void move_small_cells(const tile& work) noexcept {
  const bool across = work.to.offsets == nullptr && work.from.count < 16 && work.to.count > 2 * work.from.count;
  const std::ptrdiff_t rows = across ? work.from.count : work.to.count;
  const std::ptrdiff_t count = across ? work.to.count : work.from.count;
  const std::ptrdiff_t source_step = across ? work.from.step : work.from.pitch;
  const std::ptrdiff_t destination_step = across ? work.to.pitch : work.to.step;
  const std::ptrdiff_t* listed = across ? nullptr : work.from.offsets;
  const std::ptrdiff_t cell = work.cell;
  for (std::ptrdiff_t layer = 0; layer < work.layers; ++layer) {
    for (std::ptrdiff_t row = 0; row < rows; ++row) {
      const std::byte* from =
          work.source + (layer * work.from.layer) + (across ? work.from[row] : row * work.from.step);
      std::byte* to = work.destination + (layer * work.to.layer) + (across ? row * work.to.step : work.to[row]);
      if (listed != nullptr) {
        for (std::ptrdiff_t k = 0; k < count; ++k)
          move_cell<Move, Exact>(to + (k * destination_step), from + listed[k], cell);
        continue;
      }
      HAFT_UNROLL(2)
      for (std::ptrdiff_t k = 0; k < count; ++k) {
        move_cell<Move, Exact>(to + (k * destination_step), from + (k * source_step), cell);
      }
    }
  }
}

/// The kernel for cells of less than a cache line.
inline tile_kernel small_cell_kernel(std::ptrdiff_t cell) noexcept {
  if (cell > 32) return move_small_cells<32, false>;
  if (cell > 16) return move_small_cells<16, false>;
  if (cell > 8) return move_small_cells<8, false>;
  if (cell == 8) return move_small_cells<8, true>;
  if (cell > 4) return move_small_cells<4, false>;
  if (cell == 4) return move_small_cells<4, true>;
  return cell == 1 ? move_small_cells<1, true> : move_small_cells<2, false>;
}

template <class Isa>
HAFT_INLINE void move_line(std::byte* to, const std::byte* from) noexcept {
  HAFT_UNROLL(4)
  for (std::size_t at = 0; at < cache_line; at += Isa::width) {
    typename Isa::vector value;
    load(value, from + at);
    store(to + at, value);
  }
}

/// Moves cells of a cache line or more.
struct move_large_cells {
  /// From this size on the C library knows best, and the hardware prefetches.
  static constexpr std::ptrdiff_t library_bytes = 8192;

  template <class Isa>
  HAFT_INLINE static void move(const tile& work, const std::byte* source, std::byte* destination) noexcept {
    for (std::ptrdiff_t j = 0; j < work.to.count; ++j) {
      for (std::ptrdiff_t i = 0; i < work.from.count; ++i) {
        const std::byte* from = source + work.from[i] + (j * work.from.step);
        std::byte* to = destination + work.to[j] + (i * work.to.step);
        if (work.cell >= library_bytes) {
          std::memcpy(to, from, static_cast<std::size_t>(work.cell));
          continue;
        }
        const std::ptrdiff_t last = work.cell - cache_line;
        std::ptrdiff_t at = last > 4 * cache_line ? bytes_to_boundary(to, cache_line) : 0;
        if (at != 0) move_line<Isa>(to, from);
        for (; at < last; at += cache_line) {
          prefetch(from + at, work.from.ahead);
          prefetch(to + at, work.to.ahead);
          move_line<Isa>(to + at, from + at);
        }
        prefetch(from + last + cache_line - 1, work.from.ahead);
        prefetch(to + last + cache_line - 1, work.to.ahead);
        move_line<Isa>(to + last, from + last);
      }
    }
  }
};

/// Fills each destination row, of a lane or more, with one cell: the source does not advance from row to row.
struct repeat_cells {
  template <class Isa>
  HAFT_INLINE static void move(const tile& work, const std::byte* source, std::byte* destination) noexcept {
    const std::ptrdiff_t bytes = work.from.count * work.cell;
    for (std::ptrdiff_t j = 0; j < work.to.count; ++j) {
      const std::byte* from = source + (j * work.from.step);
      std::byte* to = destination + work.to[j];
      if (8 % work.cell != 0) {  // double what is there, but read no more than stays in the nearest cache
        std::memcpy(to, from, static_cast<std::size_t>(work.cell));
        for (std::ptrdiff_t done = work.cell, part = done; done < bytes; done += part) {
          part = std::min(done <= 8192 ? done : part, bytes - done);
          std::memcpy(to + done, to, static_cast<std::size_t>(part));
        }
        continue;
      }
      const auto repeated = [from]<class Word>(Word word) {
        load(word, from);
        return std::uint64_t{word} * (UINT64_MAX / static_cast<Word>(-1));
      };
      const std::uint64_t word = work.cell == 1   ? repeated(std::uint8_t{})
                                 : work.cell == 2 ? repeated(std::uint16_t{})
                                 : work.cell == 4 ? repeated(std::uint32_t{})
                                                  : repeated(std::uint64_t{});
      if (bytes > 256 && word == repeated(std::uint8_t{})) {
        std::memset(to, std::to_integer<int>(*from), static_cast<std::size_t>(bytes));
        continue;
      }
      const vec<std::uint64_t, 2> words{word, word};
      HAFT_UNROLL(4)
      for (std::ptrdiff_t at = 0; at < bytes - lane_bytes; at += lane_bytes) store(to + at, words);
      store(to + bytes - lane_bytes, words);
    }
  }
};

/// Writes the whole lines of a run of bytes past the cache, and the partial lines at its ends through it.
struct stream_bytes {
  template <class Isa>
  HAFT_INLINE static void run(const element_run& shared) noexcept {
    const auto [from, to, bytes, ahead, written_ahead] = shared;
    std::ptrdiff_t at = std::min(bytes_to_boundary(to, cache_line), bytes);
    if (at != 0) {
      prefetch(to, written_ahead);  // or the streamed stores would queue behind a miss
      std::memcpy(to, from, static_cast<std::size_t>(at));
    }
    for (; at + cache_line <= bytes; at += cache_line) {
      prefetch(from + at, ahead);
      HAFT_UNROLL(4)
      for (std::size_t part = 0; part < cache_line; part += Isa::width) {
        typename Isa::vector value;
        load(value, from + at + part);
        Isa::stream(to + at + part, value);
      }
    }
    if (at != bytes) {
      prefetch(to + at, written_ahead);
      std::memcpy(to + at, from + at, static_cast<std::size_t>(bytes - at));
    }
  }
};

}  // namespace haft::detail::engine
