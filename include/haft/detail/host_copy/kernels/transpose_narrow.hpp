// Kernels that transpose what does not fill the lanes of `transpose_rows`: short rows, and cells of 3 bytes.
//
// They are bound by their loads and stores, so one lane is as wide as they get.
#pragma once

#include <haft/detail/host_copy/kernels/tile.hpp>
#include <haft/detail/host_copy/kernels/transpose.hpp>
#include <haft/detail/host_copy/kernels/vectors.hpp>

#include <cstddef>
#include <cstdint>
#include <utility>

namespace haft::detail::engine {

inline constexpr std::ptrdiff_t half_lane = lane_bytes / 2;

// NOLINTBEGIN(modernize-avoid-c-arrays): as in vector_block

/// Transposes squares whose rows are half a lane. It touches no byte but the cells, so rows may be anywhere.
template <std::size_t Cell>
struct transpose_halves {
  static constexpr std::ptrdiff_t cell = Cell;
  static constexpr std::ptrdiff_t ways = half_lane / cell;

  template <class Isa>
  HAFT_DETAIL_INLINE static void run(const tile& shared) noexcept {
    const tile work = shared;
    // Layers come before columns, since they often continue the destination's rows.
    for (std::ptrdiff_t j = 0; j < work.to.count; j = next_block(j, ways, work.to.count)) {
      std::ptrdiff_t rows[std::size_t{ways}];
      HAFT_DETAIL_UNROLL(8)
      for (std::ptrdiff_t k = 0; k < ways; ++k) rows[k] = work.to[j + k];
      for (std::ptrdiff_t layer = 0; layer < work.layers; ++layer) {
        const std::byte* from = work.source + (layer * work.from.layer) + (j * cell);
        std::byte* to = work.destination + (layer * work.to.layer);
        report(work.ahead, work.from.count * half_lane);
        for (std::ptrdiff_t i = 0; i < work.from.count; i = next_block(i, ways, work.from.count)) {
          move_square(from + (i * work.from.pitch), work.from.pitch,
                      work.from.offsets != nullptr ? work.from.offsets + i : nullptr, to + (i * cell), rows);
        }
      }
    }
  }

 private:
  using units = vec<unsigned_of<Cell>, lane_bytes / Cell>;
  using halves = vec<std::uint64_t, 2>;

  HAFT_DETAIL_INLINE static void move_square(const std::byte* from, std::ptrdiff_t pitch, const std::ptrdiff_t* listed,
                                             std::byte* to, const std::ptrdiff_t* rows) noexcept {
    units values[std::size_t{ways}];
    const auto load_half = [](units& into, const std::byte* row) {
      std::uint64_t half = 0;
      load(half, row);
      into = units(halves{half, 0});
    };
    if (listed != nullptr) {
      HAFT_DETAIL_UNROLL(8)
      for (std::ptrdiff_t k = 0; k < ways; ++k) load_half(values[k], from + listed[k]);
    } else {
      HAFT_DETAIL_UNROLL(8)
      for (std::ptrdiff_t k = 0; k < ways; ++k) {
        step(from, k == 0 ? 0 : pitch);
        load_half(values[k], from);
      }
    }
    // The first round leaves half as many vectors, which are full.
    HAFT_DETAIL_UNROLL(3)
    for (std::ptrdiff_t round = 1; round < ways; round *= 2) {
      const std::ptrdiff_t pairs = round == 1 ? ways / 2 : ways / 4;
      units zipped[std::size_t{ways}];
      HAFT_DETAIL_UNROLL(4)
      for (std::ptrdiff_t k = 0; k < pairs; ++k) {
        units low = values[k];
        units high = values[k + pairs];
        zip(low, high, std::make_index_sequence<lane_bytes / Cell>{});
        zipped[2 * k] = low;
        zipped[(2 * k) + 1] = high;
      }
      HAFT_DETAIL_UNROLL(4)
      for (std::ptrdiff_t k = 0; k < ways / 2; ++k) values[k] = zipped[round == 1 ? 2 * k : k];
    }
    HAFT_DETAIL_UNROLL(8)
    for (std::ptrdiff_t k = 0; k < ways; ++k) {
      store(to + rows[k], std::uint64_t{halves(values[k / 2])[k % 2]});
    }
  }
};

// NOLINTEND(modernize-avoid-c-arrays)

/// Transposes cells of 3 bytes, by spreading them to 4. It reads and writes 4 bytes past the end of each row, so the
/// last two cells of the rows on both sides are left to another kernel.
struct transpose_triples {
  static constexpr std::ptrdiff_t ways = 4;
  static constexpr std::ptrdiff_t spare = 2;

  template <class Isa>
  HAFT_DETAIL_INLINE static void move(const tile& work, const std::byte* source, std::byte* destination) noexcept {
    const lane_picks spread{0, 1, 2, 2, 3, 4, 5, 5, 6, 7, 8, 8, 9, 10, 11, 11};
    const lane_picks close{0, 1, 2, 4, 5, 6, 8, 9, 10, 12, 13, 14, 0, 0, 0, 0};
    for (std::ptrdiff_t j = 0; j < work.to.count; j = next_block(j, ways, work.to.count)) {
      const std::ptrdiff_t* rows = work.to.offsets != nullptr ? work.to.offsets + j : nullptr;
      report(work.ahead, work.from.count * ways * 3);
      for (std::ptrdiff_t i = 0; i < work.from.count; i = next_block(i, ways, work.from.count)) {
        vector_block<Isa, ways> vectors;
        vectors.load_windows(source + (i * work.from.pitch) + (3 * j), work.from.pitch,
                             work.from.offsets != nullptr ? work.from.offsets + i : nullptr);
        vectors.shuffle(spread);
        vectors.transpose();
        vectors.shuffle(close);
        vectors.store_rows(destination + (j * work.to.pitch) + (3 * i), work.to.pitch, rows, ways);
      }
    }
  }
};

}  // namespace haft::detail::engine
