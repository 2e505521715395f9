// Rearranges cells with masked loads and stores, which touch no byte but the elements' own. So it also serves a
// destination with gaps, such as RGB into RGBA.
//
// The copy repeats a period of up to four vectors on each side. Those of the source are loaded, and each one of the
// destination is permuted from all of them. The period is compiled at run time.
#pragma once

#include <haft/detail/host_copy/kernels/tile.hpp>
#include <haft/detail/host_copy/kernels/vectors.hpp>

#include <array>
#include <cstddef>
#include <cstdint>

namespace haft::detail::engine {

/// The vectors that cover the cells of a period on one side.
struct masked_side {
  static constexpr std::ptrdiff_t width = 64;
  static constexpr std::size_t most = 4;
  static constexpr std::size_t most_bytes = most * width;

  std::array<std::ptrdiff_t, most> starts;  ///< From the period's first cell.
  std::array<std::uint64_t, most> masks;    ///< A bit for each byte.
  std::size_t count;
};

struct masked_period {
  using vector_picks = std::array<std::uint8_t, masked_side::width>;

  masked_side read;
  masked_side written;
  /// For each vector written, the steps that make it. Step k picks from what there is so far, at first vector 0 of
  /// those read, and from 64 on, from vector k + 1.
  std::array<std::array<vector_picks, masked_side::most - 1>, masked_side::most> picks;
  std::ptrdiff_t rows;  ///< The period's length in source rows of the tile.
  bool splits;          ///< Whether each vector written is a destination row's. Else all are of one row.

  /// Sets the masks and the picks. Byte k of the period goes from `source + from[k]` to `destination + to[k]`, which
  /// are places in the vectors of each side as if those lay side by side.
  [[gnu::noinline]] void connect(const std::ptrdiff_t* from, const std::ptrdiff_t* to, std::ptrdiff_t source,
                                 std::ptrdiff_t destination, std::size_t count) noexcept {
    constexpr std::size_t width = masked_side::width;
    vector_picks unchanged;
    for (std::size_t byte = 0; byte < width; ++byte) unchanged[byte] = static_cast<std::uint8_t>(byte);
    for (auto& steps : picks) steps.fill(unchanged);
    read.masks = written.masks = {};
    for (std::size_t k = 0; k < count; ++k) {
      const auto taken = static_cast<std::size_t>(source + from[k]);
      const auto put = static_cast<std::size_t>(destination + to[k]);
      const std::size_t step = taken < width ? 0 : (taken / width) - 1;
      picks[put / width][step][put % width] = static_cast<std::uint8_t>(taken - (step * width));
      read.masks[taken / width] |= std::uint64_t{1} << (taken % width);
      written.masks[put / width] |= std::uint64_t{1} << (put % width);
    }
  }
};

/// Repeats a period along a destination row. It reads so many vectors, and writes no more than that.
template <std::size_t Reads>
struct repeat_masked {
  // NOLINTBEGIN(modernize-avoid-c-arrays): as in vector_block
  template <class Isa>
  HAFT_DETAIL_INLINE static void run(const tile& work, const std::byte* source, std::byte* destination) noexcept {
    using vector = typename Isa::vector;
    constexpr std::size_t steps = Reads > 1 ? Reads - 1 : 1;
    constexpr std::size_t most_writes = Reads;
    const masked_period& period = *work.period;
    const masked_side read = period.read;
    masked_side written = period.written;
    HAFT_DETAIL_UNROLL(4)
    for (std::size_t k = 1; k < most_writes; ++k) {
      if (period.splits && k < written.count) written.starts[k] = work.to[static_cast<std::ptrdiff_t>(k)];
    }
    vector picks[most_writes][steps];
    HAFT_DETAIL_UNROLL(12)
    for (std::size_t k = 0; k < most_writes * steps; ++k) {
      vector one;
      load(one, period.picks[k / steps][k % steps].data());
      picks[k / steps][k % steps] = one;
    }
    const std::ptrdiff_t pitch = work.from.pitch;
    const std::ptrdiff_t step = work.to.step;
    const std::ptrdiff_t rows = period.rows;
    const std::ptrdiff_t bytes = rows * work.cell * (period.splits ? work.to.count : 1);
    for (paced_steps down{work.from.count, rows, work.ahead, bytes}; down.start_stretch();) {
      do {
        vector windows[Reads];
        HAFT_DETAIL_UNROLL(4)
        for (std::size_t k = 0; k < Reads; ++k) {
          vector one;
          Isa::load_masked(one, source + read.starts[k], read.masks[k]);
          windows[k] = one;
        }
        HAFT_DETAIL_UNROLL(4)
        for (std::size_t k = 0; k < most_writes; ++k) {
          if (k > 0 && k >= written.count) break;
          vector made = windows[0];
          HAFT_DETAIL_UNROLL(3)
          for (std::size_t next = 0; next < steps; ++next) {
            Isa::permute_pair(made, vector{windows[Reads > 1 ? next + 1 : 0]}, vector{picks[k][next]});
          }
          Isa::store_masked(destination + written.starts[k], made, written.masks[k]);
        }
        const std::ptrdiff_t i = down.next();
        source += i * pitch;
        destination += i * step;
      } while (down.is_in_stretch());
    }
  }
  // NOLINTEND(modernize-avoid-c-arrays)
};

using masked_row_kernel = void (*)(const tile& work, const std::byte* source, std::byte* destination) noexcept;

[[gnu::noinline]] inline void move_masked_rows(const tile& work, masked_row_kernel move) noexcept {
  const std::ptrdiff_t rows = work.period->splits ? 1 : work.to.count;
  for (std::ptrdiff_t layer = 0; layer < work.layers; ++layer) {
    for (std::ptrdiff_t j = 0; j < rows; ++j) {
      move(work, work.source + (layer * work.from.layer) + (j * work.from.step),
           work.destination + (layer * work.to.layer) + work.to[j]);
    }
  }
}

template <class Isa>
void move_masked(const tile& work) noexcept {
  constexpr std::array<masked_row_kernel, masked_side::most> by_reads{
      Isa::template enter<repeat_masked<1>>, Isa::template enter<repeat_masked<2>>,
      Isa::template enter<repeat_masked<3>>, Isa::template enter<repeat_masked<4>>};
  move_masked_rows(work, by_reads[work.period->read.count - 1]);
}

}  // namespace haft::detail::engine
