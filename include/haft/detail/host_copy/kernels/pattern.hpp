// Rearranges cells that stay close together: reversed channels, dropped channels, mirrors, steps, tiny matrices.
//
// Such a copy repeats a short period. The period is compiled, at run time, into a list of byte shuffles: each lane of
// the destination is the union of a few shuffled windows of the source.
#pragma once

#include <haft/detail/host_copy/kernels/tile.hpp>
#include <haft/detail/host_copy/kernels/vectors.hpp>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

namespace haft::detail::engine {

struct pattern {
  static constexpr std::ptrdiff_t max_bytes = 512;
  static constexpr std::size_t max_lanes = 2;
  static constexpr std::size_t max_terms = 128;

  /// One window for each lane of a vector, from the period's first cell, and their shuffle.
  struct term {
    std::array<std::array<std::uint8_t, lane_bytes>, max_lanes> picks;
    std::array<std::ptrdiff_t, max_lanes> windows;
  };

  std::array<term, max_terms> terms;
  std::array<std::uint8_t, max_bytes / lane_bytes> terms_in_vector;
  std::ptrdiff_t bytes;  ///< The period's length in the destination.
  std::ptrdiff_t rows;   ///< The period's length in source rows of the tile.

  /// Compiles a period, given where each of its cells is in the source, for vectors of `width` bytes. Fails if the
  /// period is too short on either side or too intricate. No window reaches beyond the lowest or the highest cell.
  [[gnu::noinline]] bool compile(const std::ptrdiff_t* cells, std::ptrdiff_t cell_count, std::ptrdiff_t cell,
                                 std::ptrdiff_t width) noexcept {
    std::ptrdiff_t lowest = cells[0];
    std::ptrdiff_t highest = cells[0];
    for (std::ptrdiff_t k = 1; k < cell_count; ++k) {
      lowest = std::min(lowest, cells[k]);
      highest = std::max(highest, cells[k]);
    }
    const std::ptrdiff_t last_window = highest + cell - lane_bytes;
    bytes = cell_count * cell;
    if (bytes < width || last_window < lowest) return false;

    std::size_t used = 0;
    std::uint8_t* count = terms_in_vector.data();
    for (std::ptrdiff_t at = 0; at < bytes; at = next_block(at, width, bytes), ++count) {
      std::array<lane_sources, max_lanes> wanted;
      const auto lanes = static_cast<std::size_t>(width / lane_bytes);
      const std::ptrdiff_t* from = cells + (at / cell);
      std::ptrdiff_t within = at % cell;
      for (std::size_t k = 0; k < lanes; ++k) {
        std::ptrdiff_t first = taken;
        for (std::ptrdiff_t& byte : wanted[k].bytes) {
          byte = *from + within;
          first = std::min(first, byte);
          if (++within == cell) within = 0, ++from;
        }
        wanted[k].lowest = first;
      }
      *count = 0;
      for (bool more = true; more; ++*count, ++used) {
        if (used == max_terms) return false;
        more = false;
        for (std::size_t k = 0; k < lanes; ++k) more = take_window(terms[used], k, wanted[k], last_window) || more;
      }
    }
    return true;
  }

 private:
  /// Where each byte of a lane comes from, until a window has it.
  struct lane_sources {
    std::array<std::ptrdiff_t, lane_bytes> bytes;
    std::ptrdiff_t lowest;
  };
  static constexpr std::ptrdiff_t taken = PTRDIFF_MAX;

  /// Opens a window at the lowest byte that is still wanted. Returns whether any are wanted after that.
  static bool take_window(term& next, std::size_t which, lane_sources& wanted, std::ptrdiff_t last_window) noexcept {
    const std::ptrdiff_t window = std::min(wanted.lowest, last_window);
    next.windows[which] = window;
    std::uint8_t* pick = next.picks[which].data();
    std::ptrdiff_t lowest = taken;
    for (std::ptrdiff_t& byte : wanted.bytes) {
      if (byte < window + lane_bytes) {
        *pick++ = static_cast<std::uint8_t>(byte - window);
        byte = taken;
      } else {
        *pick++ = 128;
        lowest = std::min(lowest, byte);
      }
    }
    wanted.lowest = lowest;
    return lowest != taken;
  }
};

/// Follows a pattern along each destination row, four periods at a time so that they share the loads of the list.
struct follow_pattern {
  template <class Isa>
  HAFT_DETAIL_INLINE static void move(const tile& work, const std::byte* source, std::byte* destination) noexcept {
    const std::ptrdiff_t rows = work.shuffles->rows;
    for (std::ptrdiff_t j = 0; j < work.to.count; ++j) {
      const std::byte* from = source + (j * work.from.step);
      std::byte* to = destination + work.to[j];
      std::ptrdiff_t i = 0;
      for (; i + (4 * rows) <= work.from.count; i += 4 * rows) periods<Isa, 4>(work, from, to, i);
      for (; i < work.from.count; i += rows) periods<Isa, 1>(work, from, to, std::min(i, work.from.count - rows));
    }
  }

 private:
  template <class Isa, std::ptrdiff_t Count>
  HAFT_DETAIL_INLINE static void periods(const tile& work, const std::byte* source, std::byte* destination,
                                         std::ptrdiff_t row) noexcept {
    using vector = typename Isa::vector;
    constexpr std::ptrdiff_t width = Isa::width;
    const std::ptrdiff_t bytes = work.shuffles->bytes;
    const std::ptrdiff_t source_period = work.shuffles->rows * work.from.pitch;
    const pattern::term* term = work.shuffles->terms.data();
    const std::uint8_t* count = work.shuffles->terms_in_vector.data();
    source += row * work.from.pitch;
    destination += row * work.to.step;
    for (std::ptrdiff_t at = 0; at < bytes; at += width) {
      vector gathered[std::size_t{Count}] = {};  // NOLINT(modernize-avoid-c-arrays): as in vector_block
      const pattern::term* end = term + *count++;
      do {
        vector picks;
        load(picks, term->picks.data());
        const std::byte* from = source;
        HAFT_DETAIL_UNROLL(4)
        for (std::ptrdiff_t k = 0; k < Count; ++k) {
          step(from, k == 0 ? 0 : source_period);
          vector windows;
          Isa::load_lanes(windows, from, term->windows.data(), 1);
          Isa::shuffle(windows, picks);
          gathered[k] |= windows;
        }
      } while (++term != end);
      std::byte* to = destination + std::min(at, bytes - width);
      HAFT_DETAIL_UNROLL(4)
      for (std::ptrdiff_t k = 0; k < Count; ++k) {
        step(to, k == 0 ? 0 : bytes);
        store(to, vector{gathered[k]});
      }
    }
    report(work.ahead, Count * bytes);
  }
};

}  // namespace haft::detail::engine
