// Kernels that transpose what does not fill the lanes of `transpose_rows`: short rows, and cells of 3 bytes.
#pragma once

#include <haft/detail/host_copy/kernels/tile.hpp>
#include <haft/detail/host_copy/kernels/vector_block.hpp>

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

/// Transposes cells of 3 bytes, by spreading them to 4. Four such vectors of a destination row are closed up into
/// three. It reads 4 bytes past the end of a source row, so the last two cells of those are left to another kernel.
struct transpose_triples {
  static constexpr std::ptrdiff_t ways = 4;
  static constexpr std::ptrdiff_t spare = 2;

  /// A destination row must have as many cells as a vector has bytes.
  template <class Isa>
  HAFT_DETAIL_INLINE static void move(const tile& work, const std::byte* source, std::byte* destination) noexcept {
    using block = vector_block<Isa, ways>;
    constexpr std::ptrdiff_t width = Isa::width;
    constexpr std::make_index_sequence<Isa::width / 4> words{};
    for (std::ptrdiff_t i = 0; i < work.from.count; i = next_block(i, width, work.from.count)) {
      report(work.ahead, work.to.count * width * 3);
      for (std::ptrdiff_t j = 0; j < work.to.count; j = next_block(j, ways, work.to.count)) {
        const std::ptrdiff_t* rows = work.to.offsets != nullptr ? work.to.offsets + j : nullptr;
        std::byte* const to = destination + (j * work.to.pitch) + (3 * i);
        block even;
        block odd;
        read(even, work, source + (3 * j), i);
        read(odd, work, source + (3 * j), i + block::windows);
        close_up<0>(even, odd, words);
        even.store_rows(to, work.to.pitch, rows, ways);
        read(even, work, source + (3 * j), i + (2 * block::windows));
        close_up<1>(odd, even, words);
        odd.store_rows(to + width, work.to.pitch, rows, ways);
        read(odd, work, source + (3 * j), i + (3 * block::windows));
        close_up<2>(even, odd, words);
        even.store_rows(to + (2 * width), work.to.pitch, rows, ways);
      }
    }
  }

 private:
  /// Leaves four cells of a destination row in the first 12 bytes of each lane.
  template <class Isa>
  HAFT_DETAIL_INLINE static void read(vector_block<Isa, ways>& vectors, const tile& work, const std::byte* column,
                                      std::ptrdiff_t row) noexcept {
    static constexpr lane_picks spread{0, 1, 2, 2, 3, 4, 5, 5, 6, 7, 8, 8, 9, 10, 11, 11};
    static constexpr lane_picks close{0, 1, 2, 4, 5, 6, 8, 9, 10, 12, 13, 14, 0, 0, 0, 0};
    vectors.load_windows(column + (row * work.from.pitch), work.from.pitch,
                         work.from.offsets != nullptr ? work.from.offsets + row : nullptr);
    vectors.shuffle(spread);
    vectors.transpose();
    vectors.shuffle(close);
  }

  /// Makes `first` the `Nth` of the three vectors, from what is left of it and from `second`.
  template <std::size_t Nth, class Isa, std::size_t... Word>
  HAFT_DETAIL_INLINE static void close_up(vector_block<Isa, ways>& first, const vector_block<Isa, ways>& second,
                                          std::index_sequence<Word...> /*all*/) noexcept {
    using integers = typename Isa::integers;
    constexpr std::size_t count = sizeof...(Word);
    HAFT_DETAIL_UNROLL(4)
    for (std::size_t k = 0; k < ways; ++k) {
      integers made;
      pick<(Word + (((Nth * count) + Word) / 3))...>(made, integers(first.values[k]), integers(second.values[k]));
      first.values[k] = typename Isa::vector(made);
    }
  }
};

}  // namespace haft::detail::engine
