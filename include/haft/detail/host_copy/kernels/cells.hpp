// Kernels that move whole cells: the right ones for large cells, and the last resort for small ones.
#pragma once

#include <haft/detail/host_copy/kernels/tile.hpp>
#include <haft/detail/host_copy/kernels/vectors.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <type_traits>
#include <utility>

namespace haft::detail::engine {

/// Moves a cell of `Move` bytes, or if not `Exact`, of up to twice that, as two moves that overlap.
template <std::size_t Move, bool Exact>
HAFT_DETAIL_INLINE void move_cell(std::byte* to, const std::byte* from, std::ptrdiff_t cell) noexcept {
  if constexpr (Exact) {
    std::memcpy(to, from, Move);
  } else if constexpr (Move > lane_bytes) {
    std::memcpy(to, from, Move);
    std::memcpy(to + cell - Move, from + cell - Move, Move);
  } else {  // both loads first, so that neither waits for a store
    std::conditional_t<Move == lane_bytes, lane, unsigned_of<Move>> head;
    auto tail = decltype(head){};
    load(head, from);
    load(tail, from + cell - Move);
    store(to, head);
    store(to + cell - Move, tail);
  }
}

/// One of a tile's three loops. On one side at most, its places are in a table, and its step there is 0.
struct cell_loop {
  std::ptrdiff_t count;
  std::ptrdiff_t source_step;
  std::ptrdiff_t destination_step;
  const std::ptrdiff_t* sources;
  const std::ptrdiff_t* destinations;

  HAFT_DETAIL_INLINE std::ptrdiff_t source(std::ptrdiff_t k) const noexcept {
    return sources != nullptr ? sources[k] : k * source_step;
  }
  HAFT_DETAIL_INLINE std::ptrdiff_t destination(std::ptrdiff_t k) const noexcept {
    return destinations != nullptr ? destinations[k] : k * destination_step;
  }
};

/// The loop along a destination row.
HAFT_DETAIL_INLINE cell_loop down_of(const tile& work) noexcept {
  return {work.from.count, work.from.pitch, work.to.step, work.from.offsets, nullptr};
}

/// The loop along a source row.
HAFT_DETAIL_INLINE cell_loop across_of(const tile& work) noexcept {
  return {work.to.count, work.from.step, work.to.pitch, nullptr, work.to.offsets};
}

template <std::size_t Move, bool Exact>
[[gnu::noinline]] void move_plane(const std::byte* source, std::byte* destination, std::ptrdiff_t cell,
                                  const cell_loop& shared_inner, const cell_loop& shared_outer,
                                  look_ahead* ahead) noexcept {
  const cell_loop inner = shared_inner;  // a store of bytes could change the originals, for all the compiler knows
  const cell_loop outer = shared_outer;
  for (std::ptrdiff_t row = 0; row < outer.count; ++row) {
    const std::byte* from = source + outer.source(row);
    std::byte* to = destination + outer.destination(row);
    report(ahead, inner.count * cell);
    if (inner.sources != nullptr) {
      for (std::ptrdiff_t k = 0; k < inner.count; ++k) {
        move_cell<Move, Exact>(to + (k * inner.destination_step), from + inner.sources[k], cell);
      }
      continue;
    }
    if (inner.destinations != nullptr) {
      for (std::ptrdiff_t k = 0; k < inner.count; ++k) {
        move_cell<Move, Exact>(to + inner.destinations[k], from + (k * inner.source_step), cell);
      }
      continue;
    }
    HAFT_DETAIL_UNROLL(2)
    for (std::ptrdiff_t k = 0; k < inner.count; ++k) {
      move_cell<Move, Exact>(to + (k * inner.destination_step), from + (k * inner.source_step), cell);
    }
  }
}

/// Runs a tile's loops in the destination's order, except that the innermost should not be a very short one.
[[gnu::noinline]] inline void move_planes(const tile& work, decltype(move_plane<1, true>)& move) noexcept {
  const cell_loop down = down_of(work);
  const cell_loop across = across_of(work);
  const cell_loop layers{work.layers, work.from.layer, work.to.layer, nullptr, nullptr};
  const cell_loop* inner = &down;
  const cell_loop* middle = &across;
  const cell_loop* outer = &layers;
  const std::ptrdiff_t pitch = work.to.offsets != nullptr && across.count > 1 ? work.to.offsets[1] : work.to.pitch;
  if (layers.count > 1 && (across.count == 1 || std::abs(work.to.layer) < std::abs(pitch))) std::swap(middle, outer);
  if (inner->count < 16 && middle->count > 2 * inner->count) std::swap(inner, middle);
  if (inner->count < 4 && outer->count > 2 * inner->count) std::swap(inner, outer);
  if (middle->count == 1) std::swap(middle, outer);
  for (std::ptrdiff_t k = 0; k < outer->count; ++k) {
    move(work.source + outer->source(k), work.destination + outer->destination(k), work.cell, *inner, *middle,
         work.ahead);
  }
}

/// Moves small cells one at a time. Within a destination row it goes upwards.
template <std::size_t Move, bool Exact>
void move_small_cells(const tile& work) noexcept {
  move_planes(work, move_plane<Move, Exact>);
}

/// The kernel for cells of up to a cache line. It instantiates none for cells that elements of `Size` bytes cannot
/// make.
template <std::size_t Size>
tile_kernel small_cell_kernel(std::ptrdiff_t cell) noexcept {
  if constexpr (Size == 1) {
    if (cell == 1) return move_small_cells<1, true>;
  }
  if constexpr (Size <= 2) {
    if (cell < 4) return move_small_cells<2, false>;
    if (cell > 4 && cell < 8) return move_small_cells<4, false>;
  }
  if constexpr (Size <= 4) {
    if (cell == 4) return move_small_cells<4, true>;
  }
  if (cell == 8) return move_small_cells<8, true>;
  if (cell <= 16) return move_small_cells<8, false>;
  return cell <= 32 ? move_small_cells<16, false> : move_small_cells<32, false>;
}

template <class Isa>
HAFT_DETAIL_INLINE void move_line(std::byte* to, const std::byte* from) noexcept {
  HAFT_DETAIL_UNROLL(4)
  for (std::size_t at = 0; at < cache_line; at += Isa::width) {
    typename Isa::vector value;
    load(value, from + at);
    store(to + at, value);
  }
}

/// Moves cells of a cache line or more.
struct move_large_cells {
  /// From this size on the C library knows best, and the hardware prefetches. But its string instruction can be five
  /// times slower where the two sides are not aligned alike.
  static constexpr std::ptrdiff_t library_bytes = 8192;
  /// The processor follows so many streams of stores better than loads that skip. So a tile with no more destination
  /// rows is moved in the source's order, if it is all of a piece there.
  static constexpr std::ptrdiff_t most_streams = 16;

  template <class Isa>
  HAFT_DETAIL_INLINE static void move(const tile& work, const std::byte* source, std::byte* destination) noexcept {
    cell_loop inner = down_of(work);
    cell_loop outer = across_of(work);
    if (outer.count <= most_streams && inner.source_step == outer.count * work.cell) std::swap(inner, outer);
    for (std::ptrdiff_t j = 0; j < outer.count; ++j) {
      const std::byte* const first = source + outer.source(j);
      std::byte* const row = destination + outer.destination(j);
      for (std::ptrdiff_t i = 0; i < inner.count; ++i) {
        const std::byte* from = first + inner.source(i);
        std::byte* to = row + inner.destination(i);
        const std::ptrdiff_t last = work.cell - cache_line;
        if (last <= 4 * cache_line) {
          report(work.ahead, work.cell);
          for (std::ptrdiff_t at = 0; at < last; at += cache_line) move_line<Isa>(to + at, from + at);
        } else if (work.cell >= library_bytes && work.ahead == nullptr &&
                   bytes_to_boundary(to, cache_line) == bytes_to_boundary(from, cache_line)) {
          std::memcpy(to, from, static_cast<std::size_t>(work.cell));
        } else {
          move_line<Isa>(to, from);
          for (std::ptrdiff_t at = bytes_to_boundary(to + 1, cache_line) + 1; at < last;) {
            const std::ptrdiff_t now = std::min(last - at, look_ahead::interval);
            report(work.ahead, now + cache_line);
            for (const std::ptrdiff_t end = at + now; at < end; at += cache_line) move_line<Isa>(to + at, from + at);
          }
        }
        move_line<Isa>(to + last, from + last);
      }
    }
  }
};

/// Fills each destination row, of a lane or more, with one cell: the source does not advance from row to row.
struct repeat_cells {
  template <class Isa>
  HAFT_DETAIL_INLINE static void move(const tile& work, const std::byte* source, std::byte* destination) noexcept {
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
      HAFT_DETAIL_UNROLL(4)
      for (std::ptrdiff_t at = 0; at < bytes - lane_bytes; at += lane_bytes) store(to + at, words);
      store(to + bytes - lane_bytes, words);
    }
  }
};

/// Writes the whole lines of a run of bytes past the cache, and the partial lines at its ends through it.
struct stream_bytes {
  template <class Isa>
  HAFT_DETAIL_INLINE static void run(const element_run& shared) noexcept {
    const auto [from, to, bytes, ahead] = shared;
    std::ptrdiff_t at = std::min(bytes_to_boundary(to, cache_line), bytes);
    if (at != 0) std::memcpy(to, from, static_cast<std::size_t>(at));
    while (at + cache_line <= bytes) {
      const std::ptrdiff_t now = std::min((bytes - at) / cache_line * cache_line, look_ahead::interval);
      report(ahead, now);
      for (const std::ptrdiff_t end = at + now; at < end; at += cache_line) {
        if (ahead == nullptr) prefetch(from + at, 2 * look_ahead::interval);  // the run is long, and goes on
        HAFT_DETAIL_UNROLL(4)
        for (std::size_t part = 0; part < cache_line; part += Isa::width) {
          typename Isa::vector value;
          load(value, from + at + part);
          Isa::stream(to + at + part, value);
        }
      }
    }
    if (at != bytes) std::memcpy(to + at, from + at, static_cast<std::size_t>(bytes - at));
  }
};

}  // namespace haft::detail::engine
