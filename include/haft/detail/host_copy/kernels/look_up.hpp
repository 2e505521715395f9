// Converts bytes by looking them up in a table that is held in vectors, which takes fewer steps than the arithmetic.
#pragma once

#include <haft/detail/host_copy/kernels/tile.hpp>
#include <haft/detail/host_copy/kernels/vectors.hpp>

#include <cstddef>
#include <cstdint>
#include <utility>

namespace haft::detail::engine {

/// A run of at least a vector of bytes, and the 256 elements of 2 bytes that they become.
struct look_up_run {
  element_run elements;
  const std::byte* table;
};

struct look_up_words {
  // NOLINTBEGIN(modernize-avoid-c-arrays): as in vector_block
  template <class Isa>
  HAFT_DETAIL_INLINE static void run(const look_up_run& shared) noexcept {
    using vector = typename Isa::vector;
    using bytes = vec<std::int8_t, Isa::width>;
    constexpr std::ptrdiff_t width = Isa::width;
    constexpr std::make_index_sequence<Isa::width> all{};
    const element_run run = shared.elements;
    bytes halves[2][4];  // the table's low bytes, and its high bytes
    HAFT_DETAIL_UNROLL(8)
    for (std::ptrdiff_t k = 0; k < 8; ++k) {
      vector first;
      vector second;
      load(first, shared.table + (k / 2 * 2 * width));
      load(second, shared.table + (k / 2 * 2 * width) + width);
      bytes picks;
      count_by_two(picks, all);
      Isa::permute_pair(first, second, vector(picks + static_cast<std::int8_t>(k % 2)));
      halves[k % 2][k / 2] = bytes(first);
    }
    for (std::ptrdiff_t at = 0; at < run.count; at = next_block(at, width, run.count)) {
      vector given;
      load(given, run.source + at);
      vector picks;
      pick<0, 4, 1, 5, 2, 6, 3, 7>(picks, given, given);  // so that zipping within lanes leaves the words in order
      bytes found[2];
      HAFT_DETAIL_UNROLL(2)
      for (std::size_t half = 0; half < 2; ++half) {
        auto lower = vector(halves[half][0]);
        auto upper = vector(halves[half][2]);
        Isa::permute_pair(lower, vector(halves[half][1]), picks);
        Isa::permute_pair(upper, vector(halves[half][3]), picks);
        found[half] = bytes(picks) < 0 ? bytes(upper) : bytes(lower);
      }
      bytes low = found[0];
      bytes high = found[1];
      zip(low, high, all);
      store(run.destination + (2 * at), low);
      store(run.destination + (2 * at) + width, high);
      report(run.ahead, width);
    }
  }
  // NOLINTEND(modernize-avoid-c-arrays)

 private:
  template <class Bytes, std::size_t... Index>
  HAFT_DETAIL_INLINE static void count_by_two(Bytes& made, std::index_sequence<Index...> /*all*/) noexcept {
    made = Bytes{static_cast<std::int8_t>(2 * Index)...};
  }
};

}  // namespace haft::detail::engine
