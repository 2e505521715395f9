// The vectors that a transposing kernel has in flight: how they are loaded, transposed within lanes, and stored.
#pragma once

#include <haft/detail/host_copy/kernels/vectors.hpp>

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

}  // namespace haft::detail::engine
