// The instruction sets of x86-64: the few instructions of each that the compilers do not find from portable code.
//
// They are compiler builtins where g++ and clang agree on one, and else a line of assembly, because <immintrin.h> alone
// takes longer to compile than the kernels do.
#pragma once

#include <haft/detail/host_copy/kernels/vectors.hpp>

#include <cstddef>
#include <cstdint>
#include <type_traits>

#if defined(__x86_64__) && defined(__SSE2__)
#define HAFT_DETAIL_X86_64

// NOLINTBEGIN(misc-const-correctness): it does not see what an asm statement writes
namespace haft::detail::engine {

#define HAFT_SSSE3 [[gnu::target("ssse3")]]
#define HAFT_AVX2 [[gnu::target("avx2,f16c")]]
// These versions of clang have a switch for vectors of 64 bytes, and zig turns it off.
#if defined(__clang__) && !defined(__apple_build_version__) && __clang_major__ >= 18 && __clang_major__ <= 21
#define HAFT_AVX512 [[gnu::target("avx512f,avx512bw,avx512vl,avx512dq,avx512vbmi,evex512")]]
#else
#define HAFT_AVX512 [[gnu::target("avx512f,avx512bw,avx512vl,avx512dq,avx512vbmi")]]
#endif

/// `output = instruction(input)`, in either dialect of assembly.
#define HAFT_UNARY(instruction, output, input) asm(instruction " {%1, %0|%0, %1}" : "=v"(output) : "v"(input))
/// `output = instruction(first, second)`.
#define HAFT_BINARY(instruction, output, first, second) \
  asm(instruction " {%2, %1, %0|%0, %1, %2}" : "=v"(output) : "v"(first), "v"(second))

/// An input that may stay in memory. Given the choice, clang would put it there.
#if defined(__clang__)
#define HAFT_OPERAND "v"
#else
#define HAFT_OPERAND "vm"
#endif

/// `value = instruction(value, operand)` in 16 bytes. The old encoding is slow in a program that uses the new.
#if defined(__AVX__)
#define HAFT_UPDATE(instruction, value, operand) \
  asm("v" instruction " {%1, %0, %0|%0, %0, %1}" : "+x"(value) : "x"(operand))
#else
#define HAFT_UPDATE(instruction, value, operand) asm(instruction " {%1, %0|%0, %1}" : "+x"(value) : "x"(operand))
#endif

// x86 converts whatever has no 32-bit value to the lowest one. Each `round_to_even` makes that saturation, with NaN as
// 0.

struct sse2 : portable<16> {
  static constexpr bool streams = true;

  template <class Kernel, class... Arguments>
  static void enter(Arguments... arguments) noexcept {
    Kernel::template run<sse2>(arguments...);
  }

  HAFT_DETAIL_INLINE static void stream(std::byte* to, const vector& value) noexcept {
#if defined(__clang__)
    __builtin_nontemporal_store(value, reinterpret_cast<vector*>(to));
#else
    __builtin_ia32_movntdq(reinterpret_cast<vector*>(to), value);
#endif
  }

  HAFT_DETAIL_INLINE static void settle(vector& value) noexcept { asm("" : "+x"(value)); }

  HAFT_DETAIL_INLINE static void divide(floats& values, const floats& divisors) noexcept {
    HAFT_UPDATE("divps", values, divisors);
  }

  HAFT_DETAIL_INLINE static void round_to_even(integers& whole, const floats& values) noexcept {
    auto numbers = integers(values);
    HAFT_UPDATE("cmpordps", numbers, values);
    whole = (__builtin_ia32_cvtps2dq(values) ^ (values >= 0x1p31F)) & numbers;
  }

  HAFT_DETAIL_INLINE static void multiply_pairs(integers& sums, const vector& pairs, const vector& weights) noexcept {
    sums = integers(pairs);
    HAFT_UPDATE("pmaddwd", sums, weights);
  }

  HAFT_DETAIL_INLINE static void clamp(floats& values, const floats& lowest, const floats& highest) noexcept {
    HAFT_UPDATE("maxps", values, lowest);
    HAFT_UPDATE("minps", values, highest);
  }

  HAFT_DETAIL_INLINE static void clear_nans(vector& doubles) noexcept {
    vector numbers = doubles;
    HAFT_UPDATE("cmpordpd", numbers, doubles);
    doubles &= numbers;
  }

  /// Repeats each element to fill 32 bits, and shifts it down.
  template <class Narrow>
  HAFT_DETAIL_INLINE static void load_widened(integers& wide, const std::byte* from) noexcept {
    using word = unsigned_of<4 * sizeof(Narrow)>;
    word packed = 0;
    load(packed, from);
    vec<word, 16 / sizeof(word)> words{};
    words[0] = packed;
    auto units = vec<std::uint8_t, 16>(words);
    if constexpr (sizeof(Narrow) == 1) {
      units = __builtin_shufflevector(units, units, 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
    }
    const auto pairs = vec<std::uint16_t, 8>(units);
    using extended = vec<std::conditional_t<std::is_signed_v<Narrow>, std::int32_t, std::uint32_t>, 4>;
    const auto quads = extended(__builtin_shufflevector(pairs, pairs, 0, 8, 1, 9, 2, 10, 3, 11));
    wide = integers(quads >> (32 - 8 * sizeof(Narrow)));
  }

  /// Stores the first `Count` of eight integers, saturating.
  template <class Narrow, std::size_t Count>
  HAFT_DETAIL_INLINE static void store_packed(std::byte* to, const integers& low, const integers& high) noexcept {
    lane packed;
    if constexpr (std::is_same_v<Narrow, std::uint16_t>) {  // SSE2 has only the signed form, so shift the range
      const auto words = __builtin_ia32_packssdw128((low & ~(low >> 31)) - 32768, (high & ~(high >> 31)) - 32768);
      packed = lane(integers(words) ^ static_cast<std::int32_t>(0x80008000U));
    } else if constexpr (const auto words = __builtin_ia32_packssdw128(low, high); sizeof(Narrow) == 2) {
      packed = lane(words);
    } else if constexpr (std::is_signed_v<Narrow>) {
      packed = lane(__builtin_ia32_packsswb128(words, words));
    } else {
      packed = lane(__builtin_ia32_packuswb128(words, words));
    }
    __builtin_memcpy(to, &packed, Count * sizeof(Narrow));
  }

  template <class Narrow>
  HAFT_DETAIL_INLINE static void store_narrowed(std::byte* to, const integers& wide) noexcept {
    store_packed<Narrow, 4>(to, wide, wide);
  }
};

struct ssse3 : sse2 {
  static constexpr bool shuffles = true;

  template <class Kernel, class... Arguments>
  HAFT_SSSE3 static void enter(Arguments... arguments) noexcept {
    Kernel::template run<ssse3>(arguments...);
  }

  HAFT_SSSE3 static void shuffle(vector& bytes, const vector& picks) noexcept {
    using chars = vec<char, 16>;
    bytes = vector(__builtin_ia32_pshufb128(chars(bytes), chars(picks)));
  }
};

/// The sign or zero extension of `narrow` into `wide`, whose types choose the instruction's width.
#define HAFT_WIDEN(Narrow, wide, narrow)                                                      \
  if constexpr (std::is_same_v<Narrow, std::uint8_t>) HAFT_UNARY("vpmovzxbd", wide, narrow);  \
  if constexpr (std::is_same_v<Narrow, std::int8_t>) HAFT_UNARY("vpmovsxbd", wide, narrow);   \
  if constexpr (std::is_same_v<Narrow, std::uint16_t>) HAFT_UNARY("vpmovzxwd", wide, narrow); \
  if constexpr (std::is_same_v<Narrow, std::int16_t>) HAFT_UNARY("vpmovsxwd", wide, narrow)

struct avx2 : portable<32> {
  static constexpr bool converts_f16 = true;
  static constexpr bool packs = true;
  static constexpr bool shuffles = true;
  static constexpr bool streams = true;

  template <class Kernel, class... Arguments>
  HAFT_AVX2 static void enter(Arguments... arguments) noexcept {
    Kernel::template run<avx2>(arguments...);
  }

#if !defined(__clang__)  // g++ would use a slower instruction that cannot take its half from memory
  HAFT_AVX2 static void load_lanes(vector& all, const std::byte* base, const std::ptrdiff_t* offsets,
                                   std::size_t every) noexcept {
    lane low;
    lane high;
    load(low, base + offsets[0]);
    load(high, base + offsets[every]);
    asm("vinserti128 {$1, %2, %t1, %0|%0, %t1, %2, 1}" : "=x"(all) : "x"(low), "xm"(high));
  }

  template <int Lane>
  HAFT_AVX2 static void store_lane(std::byte* to, const vector& all) noexcept {
    store(to, __builtin_ia32_extract128i256(all, Lane));
  }
#endif

  HAFT_AVX2 static void settle(vector& value) noexcept { asm("" : "+v"(value)); }

  HAFT_AVX2 static void divide(floats& values, const floats& divisors) noexcept {
    HAFT_BINARY("vdivps", values, values, divisors);
  }

  HAFT_AVX2 static void round_to_even(integers& whole, const floats& values) noexcept {
    HAFT_UNARY("vcvtps2dq", whole, values);
    integers numbers;
    asm("vcmpordps {%1, %1, %0|%0, %1, %1}" : "=x"(numbers) : "x"(values));
    whole = (whole ^ (values >= 0x1p31F)) & numbers;
  }

  HAFT_AVX2 static void shuffle(vector& bytes, const vector& picks) noexcept {
    using chars = vec<char, 32>;
    bytes = vector(__builtin_ia32_pshufb256(chars(bytes), chars(picks)));
  }

  HAFT_AVX2 static void multiply_pairs(integers& sums, const vector& pairs, const vector& weights) noexcept {
    HAFT_BINARY("vpmaddwd", sums, pairs, weights);
  }

  HAFT_AVX2 static void broadcast(floats& all, float value) noexcept { all = value - floats{}; }

  HAFT_AVX2 static void add_product(floats& sums, const floats& values, const floats& factors) noexcept {
    asm("vfmadd231ps {%2, %1, %0|%0, %1, %2}" : "+v"(sums) : "v"(values), HAFT_OPERAND(factors));
  }

  HAFT_AVX2 static void clamp(floats& values, const floats& lowest, const floats& highest) noexcept {
    HAFT_BINARY("vmaxps", values, values, lowest);
    HAFT_BINARY("vminps", values, values, highest);
  }

  HAFT_AVX2 static void stream(std::byte* to, const vector& value) noexcept {
    asm("vmovntdq {%1, %0|%0, %1}" : "=m"(*reinterpret_cast<vector*>(to)) : "v"(value));
  }

  template <class Narrow>
  HAFT_AVX2 static void load_widened(integers& wide, const std::byte* from) noexcept {
    std::conditional_t<sizeof(Narrow) == 1, long long, lane> packed;
    load(packed, from);
    const lane narrow{packed};
    HAFT_WIDEN(Narrow, wide, narrow);
  }

  template <class Narrow>
  HAFT_AVX2 static void store_narrowed(std::byte* to, const integers& wide) noexcept {
    sse2::integers high;
    asm("vextracti128 {$1, %1, %0|%0, %1, 1}" : "=x"(high) : "x"(wide));
    sse2::store_packed<Narrow, 8>(to, __builtin_shufflevector(wide, wide, 0, 1, 2, 3), high);
  }

  /// As `round_to_even`, for what will saturate to an unsigned short integer: NaN gives a negative number.
  HAFT_AVX2 static void round_for_unsigned(integers& whole, const floats& values) noexcept {
    floats capped;
    HAFT_BINARY("vminps", capped, floats{} + 0x1p16F, values);  // of a number and a NaN, it gives the second
    HAFT_UNARY("vcvtps2dq", whole, capped);
  }

  HAFT_AVX2 static bool all_below(const vec<std::uint32_t, 8>& values, std::uint32_t limit) noexcept {
    return __builtin_ia32_movmskps256(floats(values >= limit)) == 0;
  }

  /// Stores four vectors as bytes, saturating.
  template <bool Signed>
  HAFT_AVX2 static void store_bytes(std::byte* to, const integers* four) noexcept {
    const auto low = __builtin_ia32_packssdw256(four[0], four[1]);
    const auto high = __builtin_ia32_packssdw256(four[2], four[3]);
    const auto quads = integers(Signed ? __builtin_ia32_packsswb256(low, high) : __builtin_ia32_packuswb256(low, high));
    store(to, integers{__builtin_shufflevector(quads, quads, 0, 4, 1, 5, 2, 6, 3, 7)});
  }

  HAFT_AVX2 static void load_bytes_as_words(vec<std::int16_t, 8>& wide, const std::byte* from) noexcept {
    long long packed = 0;
    load(packed, from);
    const lane narrow{packed, 0};
    HAFT_UNARY("vpmovzxbw", wide, narrow);
  }

  /// Each value is the one of 16 that the low 4 bits of its index choose.
  HAFT_AVX2 static void look_up(floats& values, const integers& indices, const float* table) noexcept {
    floats low;
    floats high;
    load(low, table);
    load(high, table + 8);
    HAFT_BINARY("vpermps", low, indices, low);
    HAFT_BINARY("vpermps", high, indices, high);
    values = __builtin_ia32_blendvps256(low, high, floats(vec<std::uint32_t, 8>(indices) << 28));
  }

  HAFT_AVX2 static void load_f16(floats& values, const std::byte* from) noexcept {
    lane halves;
    load(halves, from);
    HAFT_UNARY("vcvtph2ps", values, halves);
  }

  HAFT_AVX2 static void store_f16(std::byte* to, const floats& values) noexcept {
    lane halves;
    asm("vcvtps2ph {$0, %1, %0|%0, %1, 0}" : "=v"(halves) : "v"(values));
    store(to, halves);
  }
};

struct avx512 : portable<64> {
  static constexpr bool converts_f16 = true;
  static constexpr bool masks = true;
  static constexpr bool packs = true;
  static constexpr bool shuffles = true;
  static constexpr bool streams = true;

  template <class Kernel, class... Arguments>
  HAFT_AVX512 static void enter(Arguments... arguments) noexcept {
    Kernel::template run<avx512>(arguments...);
  }

#if !defined(__clang__)  // as for AVX2
  HAFT_AVX512 static void load_lanes(vector& all, const std::byte* base, const std::ptrdiff_t* offsets,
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
  HAFT_AVX512 static void store_lane(std::byte* to, const vector& all) noexcept {
    store(to, __builtin_ia32_extracti32x4_mask(integers(all), Lane, sse2::integers{}, 0xff));
  }
#endif

  HAFT_AVX512 static void settle(vector& value) noexcept { asm("" : "+v"(value)); }

  HAFT_AVX512 static void divide(floats& values, const floats& divisors) noexcept {
    HAFT_BINARY("vdivps", values, values, divisors);
  }

  HAFT_AVX512 static void round_to_even(integers& whole, const floats& values) noexcept {
    integers table{};
    table += 0x88;  // the two kinds of NaN become zero, and all else stays
    floats numbers = values;
    asm("vfixupimmps {$0, %1, %0, %0|%0, %0, %1, 0}" : "+v"(numbers) : "v"(table));
    HAFT_UNARY("vcvtps2dq", whole, numbers);
    whole = numbers >= 0x1p31F ? INT32_MAX : whole;
  }

  HAFT_AVX512 static void shuffle(vector& bytes, const vector& picks) noexcept {
    HAFT_BINARY("vpshufb", bytes, bytes, picks);
  }

  /// Reads only the bytes whose bits are set. The others become zero.
  HAFT_AVX512 static void load_masked(vector& bytes, const std::byte* from, std::uint64_t mask) noexcept {
    bytes = vector(__builtin_ia32_loaddquqi512_mask(reinterpret_cast<const masked_bytes*>(from), chars{}, mask));
  }

  /// Byte k becomes byte `picks[k]` of the two vectors in a row.
  HAFT_AVX512 static void permute_pair(vector& bytes, const vector& second, const vector& picks) noexcept {
    asm("vpermt2b {%1, %2, %0|%0, %2, %1}" : "+v"(bytes) : "v"(second), "v"(picks));
  }

  /// Writes only the bytes whose bits are set.
  HAFT_AVX512 static void store_masked(std::byte* to, const vector& bytes, std::uint64_t mask) noexcept {
    __builtin_ia32_storedquqi512_mask(reinterpret_cast<masked_bytes*>(to), chars(bytes), mask);
  }

  HAFT_AVX512 static void multiply_pairs(integers& sums, const vector& pairs, const vector& weights) noexcept {
    HAFT_BINARY("vpmaddwd", sums, pairs, weights);
  }

  HAFT_AVX512 static void broadcast(floats& all, float value) noexcept { all = value - floats{}; }

  HAFT_AVX512 static void add_product(floats& sums, const floats& values, const floats& factors) noexcept {
    asm("vfmadd231ps {%2, %1, %0|%0, %1, %2}" : "+v"(sums) : "v"(values), HAFT_OPERAND(factors));
  }

  HAFT_AVX512 static void clamp(floats& values, const floats& lowest, const floats& highest) noexcept {
    HAFT_BINARY("vmaxps", values, values, lowest);
    HAFT_BINARY("vminps", values, values, highest);
  }

  HAFT_AVX512 static void stream(std::byte* to, const vector& value) noexcept {
    asm("vmovntdq {%1, %0|%0, %1}" : "=m"(*reinterpret_cast<vector*>(to)) : "v"(value));
  }

  template <class Narrow>
  HAFT_AVX512 static void load_widened(integers& wide, const std::byte* from) noexcept {
    bits<16 * sizeof(Narrow)> narrow;
    load(narrow, from);
    HAFT_WIDEN(Narrow, wide, narrow);
  }

  HAFT_AVX512 static void load_bytes_as_words(vec<std::int16_t, 16>& wide, const std::byte* from) noexcept {
    lane narrow;
    load(narrow, from);
    HAFT_UNARY("vpmovzxbw", wide, narrow);
  }

  HAFT_AVX512 static void look_up(floats& values, const integers& indices, const float* table) noexcept {
    floats all;
    load(all, table);
    HAFT_BINARY("vpermps", values, indices, all);
  }

  HAFT_AVX512 static void load_f16(floats& values, const std::byte* from) noexcept {
    bits<32> halves;
    load(halves, from);
    HAFT_UNARY("vcvtph2ps", values, halves);
  }

  HAFT_AVX512 static void store_f16(std::byte* to, const floats& values) noexcept {
    bits<32> halves;
    asm("vcvtps2ph {$0, %1, %0|%0, %1, 0}" : "=v"(halves) : "v"(values));
    store(to, halves);
  }

  HAFT_AVX512 static void round_for_unsigned(integers& whole, const floats& values) noexcept {
    floats cap;
    broadcast(cap, 0x1p16F);
    floats capped;
    HAFT_BINARY("vminps", capped, cap, values);
    HAFT_UNARY("vcvtps2dq", whole, capped);
  }

  /// An estimate and a step of Newton's. Where a reciprocal is not finite, this gives NaN or an infinity.
  HAFT_AVX512 static void load_reciprocals(floats& made, const std::byte* from) noexcept {
    floats values;
    load(values, from);
    HAFT_UNARY("vrcp14ps", made, values);
    floats missing;
    broadcast(missing, 1);
    asm("vfnmadd231ps {%2, %1, %0|%0, %1, %2}" : "+v"(missing) : "v"(values), "v"(made));
    add_product(made, floats{made}, missing);
  }

  HAFT_AVX512 static bool all_below(const vec<std::uint32_t, 16>& values, std::uint32_t limit) noexcept {
    constexpr int not_less = 5;
    return __builtin_ia32_ucmpd512_mask(integers(values), integers(limit + vec<std::uint32_t, 16>{}), not_less,
                                        0xffff) == 0;
  }

  template <bool Signed>
  HAFT_AVX512 static void store_bytes(std::byte* to, const integers* four) noexcept {
    integers low;
    integers high;
    HAFT_BINARY("vpackssdw", low, four[0], four[1]);
    HAFT_BINARY("vpackssdw", high, four[2], four[3]);
    if constexpr (Signed) HAFT_BINARY("vpacksswb", low, low, high);
    if constexpr (!Signed) HAFT_BINARY("vpackuswb", low, low, high);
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

#undef HAFT_WIDEN
#undef HAFT_UPDATE
#undef HAFT_OPERAND
#undef HAFT_BINARY
#undef HAFT_UNARY
#undef HAFT_AVX512
#undef HAFT_AVX2
#undef HAFT_SSSE3

}  // namespace haft::detail::engine
// NOLINTEND(misc-const-correctness)

#endif
