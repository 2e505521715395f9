// The instruction set with vectors of 32 bytes.
#pragma once

#include <haft/detail/host_copy/kernels/x86/assembly.hpp>
#include <haft/detail/host_copy/kernels/x86/sse.hpp>

#include <cstddef>
#include <cstdint>
#include <type_traits>

#if defined(HAFT_DETAIL_X86_64)

// NOLINTBEGIN(misc-const-correctness): it does not see what an asm statement writes
namespace haft::detail::engine {

struct avx2 : portable<32> {
  static constexpr bool converts_f16 = true;
  static constexpr bool packs = true;
  static constexpr bool shuffles = true;
  static constexpr bool streams = true;

  template <class Kernel, class... Arguments>
  HAFT_DETAIL_AVX2 static void enter(Arguments... arguments) noexcept {
    Kernel::template run<avx2>(arguments...);
  }

#if !defined(__clang__)  // g++ would use a slower instruction that cannot take its half from memory
  HAFT_DETAIL_AVX2 static void load_lanes(vector& all, const std::byte* base, const std::ptrdiff_t* offsets,
                                          std::size_t every) noexcept {
    lane low;
    lane high;
    load(low, base + offsets[0]);
    load(high, base + offsets[every]);
    asm("vinserti128 {$1, %2, %t1, %0|%0, %t1, %2, 1}" : "=x"(all) : "x"(low), "xm"(high));
  }

  template <int Lane>
  HAFT_DETAIL_AVX2 static void store_lane(std::byte* to, const vector& all) noexcept {
    store(to, __builtin_ia32_extract128i256(all, Lane));
  }
#endif

  HAFT_DETAIL_AVX2 static void settle(vector& value) noexcept { asm("" : "+v"(value)); }

  HAFT_DETAIL_AVX2 static void divide(floats& values, const floats& divisors) noexcept {
    HAFT_DETAIL_BINARY("vdivps", values, values, divisors);
  }

  HAFT_DETAIL_AVX2 static void round_to_even(integers& whole, const floats& values) noexcept {
    HAFT_DETAIL_UNARY("vcvtps2dq", whole, values);
    integers numbers;
    asm("vcmpordps {%1, %1, %0|%0, %1, %1}" : "=x"(numbers) : "x"(values));
    whole = (whole ^ (values >= 0x1p31F)) & numbers;
  }

  HAFT_DETAIL_AVX2 static void shuffle(vector& bytes, const vector& picks) noexcept {
    using chars = vec<char, 32>;
    bytes = vector(__builtin_ia32_pshufb256(chars(bytes), chars(picks)));
  }

  HAFT_DETAIL_AVX2 static void multiply_pairs(integers& sums, const vector& pairs, const vector& weights) noexcept {
    HAFT_DETAIL_BINARY("vpmaddwd", sums, pairs, weights);
  }

  HAFT_DETAIL_AVX2 static void broadcast(floats& all, float value) noexcept { all = value - floats{}; }

  HAFT_DETAIL_AVX2 static void add_product(floats& sums, const floats& values, const floats& factors) noexcept {
    asm("vfmadd231ps {%2, %1, %0|%0, %1, %2}" : "+v"(sums) : "v"(values), HAFT_DETAIL_OPERAND(factors));
  }

  HAFT_DETAIL_AVX2 static void clamp(floats& values, const floats& lowest, const floats& highest) noexcept {
    HAFT_DETAIL_BINARY("vmaxps", values, values, lowest);
    HAFT_DETAIL_BINARY("vminps", values, values, highest);
  }

  HAFT_DETAIL_AVX2 static void stream(std::byte* to, const vector& value) noexcept {
    asm("vmovntdq {%1, %0|%0, %1}" : "=m"(*reinterpret_cast<vector*>(to)) : "v"(value));
  }

  template <class Narrow>
  HAFT_DETAIL_AVX2 static void load_widened(integers& wide, const std::byte* from) noexcept {
    std::conditional_t<sizeof(Narrow) == 1, double, lane> narrow;  // only its bits count
    load(narrow, from);
    HAFT_DETAIL_WIDEN(Narrow, wide, narrow);
  }

  template <class Narrow>
  HAFT_DETAIL_AVX2 static void store_narrowed(std::byte* to, const integers& wide) noexcept {
    sse2::integers high;
    asm("vextracti128 {$1, %1, %0|%0, %1, 1}" : "=x"(high) : "x"(wide));
    sse2::store_packed<Narrow, 8>(to, __builtin_shufflevector(wide, wide, 0, 1, 2, 3), high);
  }

  /// As `round_to_even`, for what will saturate to an unsigned short integer: NaN gives a negative number.
  HAFT_DETAIL_AVX2 static void round_for_unsigned(integers& whole, const floats& values) noexcept {
    floats capped;
    HAFT_DETAIL_BINARY("vminps", capped, floats{} + 0x1p16F, values);  // of a number and a NaN, it gives the second
    HAFT_DETAIL_UNARY("vcvtps2dq", whole, capped);
  }

  HAFT_DETAIL_AVX2 static bool all_below(const vec<std::uint32_t, 8>& values, std::uint32_t limit) noexcept {
    return __builtin_ia32_movmskps256(floats(values >= limit)) == 0;
  }

  /// Stores four vectors as bytes, saturating.
  template <bool Signed>
  HAFT_DETAIL_AVX2 static void store_bytes(std::byte* to, const integers* four) noexcept {
    const auto low = __builtin_ia32_packssdw256(four[0], four[1]);
    const auto high = __builtin_ia32_packssdw256(four[2], four[3]);
    const auto quads = integers(Signed ? __builtin_ia32_packsswb256(low, high) : __builtin_ia32_packuswb256(low, high));
    store(to, integers{__builtin_shufflevector(quads, quads, 0, 4, 1, 5, 2, 6, 3, 7)});
  }

  HAFT_DETAIL_AVX2 static void load_bytes_as_words(vec<std::int16_t, 8>& wide, const std::byte* from) noexcept {
    long long packed = 0;
    load(packed, from);
    const lane narrow{packed, 0};
    HAFT_DETAIL_UNARY("vpmovzxbw", wide, narrow);
  }

  HAFT_DETAIL_AVX2 static void load_bytes_as_words(vec<std::int16_t, 16>& wide, const std::byte* from) noexcept {
    lane narrow;
    load(narrow, from);
    HAFT_DETAIL_LOADING("vpmovzxbw", wide, narrow);
  }

  /// Puts each half of four bytes in the low bits of its own integer. The bits above them mean nothing.
  HAFT_DETAIL_AVX2 static void load_nibbles(integers& wide, const std::byte* from) noexcept {
    std::int32_t all = 0;
    load(all, from);
    wide = (integers{} + all) >> integers{0, 4, 8, 12, 16, 20, 24, 28};
  }

  /// Each value is the one of 8 that the low 3 bits of its index choose.
  HAFT_DETAIL_AVX2 static void look_up(floats& values, const integers& indices, const float* table) noexcept {
    floats all;
    load(all, table);
    HAFT_DETAIL_BINARY("vpermps", values, indices, all);
  }

  HAFT_DETAIL_AVX2 static void load_f16(floats& values, const std::byte* from) noexcept {
    lane halves;
    load(halves, from);
    HAFT_DETAIL_UNARY("vcvtph2ps", values, halves);
  }

  HAFT_DETAIL_AVX2 static void store_f16(std::byte* to, const floats& values) noexcept {
    lane halves;
    asm("vcvtps2ph {$0, %1, %0|%0, %1, 0}" : "=v"(halves) : "v"(values));
    store(to, halves);
  }
};

}  // namespace haft::detail::engine
// NOLINTEND(misc-const-correctness)

#endif
