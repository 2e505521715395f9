// The instruction set with vectors of 64 bytes, and masks for single bytes.
#pragma once

#include <haft/detail/host_copy/kernels/x86/assembly.hpp>
#include <haft/detail/host_copy/kernels/x86/sse.hpp>

#include <cstddef>
#include <cstdint>
#include <type_traits>

#if defined(HAFT_DETAIL_X86_64)

// NOLINTBEGIN(misc-const-correctness): it does not see what an asm statement writes
namespace haft::detail::engine {

struct avx512 : portable<64> {
  static constexpr bool converts_f16 = true;
  static constexpr bool masks = true;
  static constexpr bool packs = true;
  static constexpr bool shuffles = true;
  static constexpr bool streams = true;

  template <class Kernel, class... Arguments>
  HAFT_DETAIL_AVX512 static void enter(Arguments... arguments) noexcept {
    Kernel::template run<avx512>(arguments...);
  }

#if !defined(__clang__)  // as for AVX2
  HAFT_DETAIL_AVX512 static void load_lanes(vector& all, const std::byte* base, const std::ptrdiff_t* offsets,
                                            std::size_t every) noexcept {
    lane one;
    load(one, base + offsets[0]);
    lane next;
    load(next, base + offsets[every]);
    asm("vinserti32x4 {$1, %2, %g1, %0|%0, %g1, %2, 1}" : "=v"(all) : "v"(one), "vm"(next));
    load(next, base + offsets[2 * every]);
    asm("vinserti32x4 {$2, %1, %0, %0|%0, %0, %1, 2}" : "+v"(all) : "vm"(next));
    load(next, base + offsets[3 * every]);
    asm("vinserti32x4 {$3, %1, %0, %0|%0, %0, %1, 3}" : "+v"(all) : "vm"(next));
  }

  template <int Lane>
  HAFT_DETAIL_AVX512 static void store_lane(std::byte* to, const vector& all) noexcept {
    store(to, __builtin_ia32_extracti32x4_mask(integers(all), Lane, sse2::integers{}, 0xff));
  }
#endif

  HAFT_DETAIL_AVX512 static void settle(vector& value) noexcept { asm("" : "+v"(value)); }

  HAFT_DETAIL_AVX512 static void divide(floats& values, const floats& divisors) noexcept {
    HAFT_DETAIL_BINARY("vdivps", values, values, divisors);
  }

  HAFT_DETAIL_AVX512 static void round_to_even(integers& whole, const floats& values) noexcept {
    integers table{};
    table += 0x88;  // the two kinds of NaN become zero, and all else stays
    floats numbers = values;
    asm("vfixupimmps {$0, %1, %0, %0|%0, %0, %1, 0}" : "+v"(numbers) : "v"(table));
    HAFT_DETAIL_UNARY("vcvtps2dq", whole, numbers);
    whole = numbers >= 0x1p31F ? INT32_MAX : whole;
  }

  HAFT_DETAIL_AVX512 static void shuffle(vector& bytes, const vector& picks) noexcept {
    HAFT_DETAIL_BINARY("vpshufb", bytes, bytes, picks);
  }

  /// Reads only the bytes whose bits are set. The others become zero.
  HAFT_DETAIL_AVX512 static void load_masked(vector& bytes, const std::byte* from, std::uint64_t mask) noexcept {
    bytes = vector(__builtin_ia32_loaddquqi512_mask(reinterpret_cast<const masked_bytes*>(from), chars{}, mask));
  }

  /// Byte k becomes byte `picks[k]` of the two vectors in a row.
  HAFT_DETAIL_AVX512 static void permute_pair(vector& bytes, const vector& second, const vector& picks) noexcept {
    asm("vpermt2b {%1, %2, %0|%0, %2, %1}" : "+v"(bytes) : "v"(second), "v"(picks));
  }

  /// Writes only the bytes whose bits are set.
  HAFT_DETAIL_AVX512 static void store_masked(std::byte* to, const vector& bytes, std::uint64_t mask) noexcept {
    __builtin_ia32_storedquqi512_mask(reinterpret_cast<masked_bytes*>(to), chars(bytes), mask);
  }

  HAFT_DETAIL_AVX512 static void multiply_pairs(integers& sums, const vector& pairs, const vector& weights) noexcept {
    HAFT_DETAIL_BINARY("vpmaddwd", sums, pairs, weights);
  }

  HAFT_DETAIL_AVX512 static void broadcast(floats& all, float value) noexcept { all = value - floats{}; }

  HAFT_DETAIL_AVX512 static void add_product(floats& sums, const floats& values, const floats& factors) noexcept {
    asm("vfmadd231ps {%2, %1, %0|%0, %1, %2}" : "+v"(sums) : "v"(values), HAFT_DETAIL_OPERAND(factors));
  }

  HAFT_DETAIL_AVX512 static void clamp(floats& values, const floats& lowest, const floats& highest) noexcept {
    HAFT_DETAIL_BINARY("vmaxps", values, values, lowest);
    HAFT_DETAIL_BINARY("vminps", values, values, highest);
  }

  HAFT_DETAIL_AVX512 static void stream(std::byte* to, const vector& value) noexcept {
    asm("vmovntdq {%1, %0|%0, %1}" : "=m"(*reinterpret_cast<vector*>(to)) : "v"(value));
  }

  template <class Narrow>
  HAFT_DETAIL_AVX512 static void load_widened(integers& wide, const std::byte* from) noexcept {
    bits<16 * sizeof(Narrow)> narrow;
    load(narrow, from);
    HAFT_DETAIL_WIDEN(Narrow, wide, narrow);
  }

  HAFT_DETAIL_AVX512 static void load_bytes_as_words(vec<std::int16_t, 16>& wide, const std::byte* from) noexcept {
    lane narrow;
    load(narrow, from);
    HAFT_DETAIL_UNARY("vpmovzxbw", wide, narrow);
  }

  HAFT_DETAIL_AVX512 static void look_up(floats& values, const integers& indices, const float* table) noexcept {
    floats all;
    load(all, table);
    HAFT_DETAIL_BINARY("vpermps", values, indices, all);
  }

  HAFT_DETAIL_AVX512 static void load_f16(floats& values, const std::byte* from) noexcept {
    bits<32> halves;
    load(halves, from);
    HAFT_DETAIL_UNARY("vcvtph2ps", values, halves);
  }

  HAFT_DETAIL_AVX512 static void store_f16(std::byte* to, const floats& values) noexcept {
    bits<32> halves;
    asm("vcvtps2ph {$0, %1, %0|%0, %1, 0}" : "=v"(halves) : "v"(values));
    store(to, halves);
  }

  HAFT_DETAIL_AVX512 static void round_for_unsigned(integers& whole, const floats& values) noexcept {
    floats cap;
    broadcast(cap, 0x1p16F);
    floats capped;
    HAFT_DETAIL_BINARY("vminps", capped, cap, values);
    HAFT_DETAIL_UNARY("vcvtps2dq", whole, capped);
  }

  /// An estimate and a step of Newton's. Where a reciprocal is not finite, this gives NaN or an infinity.
  HAFT_DETAIL_AVX512 static void load_reciprocals(floats& made, const std::byte* from) noexcept {
    floats values;
    load(values, from);
    HAFT_DETAIL_UNARY("vrcp14ps", made, values);
    floats missing;
    broadcast(missing, 1);
    asm("vfnmadd231ps {%2, %1, %0|%0, %1, %2}" : "+v"(missing) : "v"(values), "v"(made));
    add_product(made, floats{made}, missing);
  }

  HAFT_DETAIL_AVX512 static bool all_below(const vec<std::uint32_t, 16>& values, std::uint32_t limit) noexcept {
    constexpr int not_less = 5;
    return __builtin_ia32_ucmpd512_mask(integers(values), integers(limit + vec<std::uint32_t, 16>{}), not_less,
                                        0xffff) == 0;
  }

  template <bool Signed>
  HAFT_DETAIL_AVX512 static void store_bytes(std::byte* to, const integers* four) noexcept {
    integers low;
    integers high;
    HAFT_DETAIL_BINARY("vpackssdw", low, four[0], four[1]);
    HAFT_DETAIL_BINARY("vpackssdw", high, four[2], four[3]);
    if constexpr (Signed) HAFT_DETAIL_BINARY("vpacksswb", low, low, high);
    if constexpr (!Signed) HAFT_DETAIL_BINARY("vpackuswb", low, low, high);
    store(to, integers{__builtin_shufflevector(low, low, 0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15)});
  }

 private:
  using chars = vec<char, 64>;
#if defined(__clang__)
  using masked_bytes = chars;
#else
  using masked_bytes = char;
#endif
};

}  // namespace haft::detail::engine
// NOLINTEND(misc-const-correctness)

#endif
