// The instruction sets with vectors of 16 bytes: SSE2, which every x86-64 has, and SSSE3.
#pragma once

#include <haft/detail/host_copy/kernels/vectors.hpp>
#include <haft/detail/host_copy/kernels/x86/assembly.hpp>

#include <cstddef>
#include <cstdint>
#include <type_traits>

#if defined(HAFT_DETAIL_X86_64)

// NOLINTBEGIN(misc-const-correctness): it does not see what an asm statement writes
namespace haft::detail::engine {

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
    HAFT_DETAIL_UPDATE("divps", values, divisors);
  }

  HAFT_DETAIL_INLINE static void round_to_even(integers& whole, const floats& values) noexcept {
    auto numbers = integers(values);
    HAFT_DETAIL_UPDATE("cmpordps", numbers, values);
    whole = (__builtin_ia32_cvtps2dq(values) ^ (values >= 0x1p31F)) & numbers;
  }

  HAFT_DETAIL_INLINE static void multiply_pairs(integers& sums, const vector& pairs, const vector& weights) noexcept {
    sums = integers(pairs);
    HAFT_DETAIL_UPDATE("pmaddwd", sums, weights);
  }

  HAFT_DETAIL_INLINE static void clamp(floats& values, const floats& lowest, const floats& highest) noexcept {
    HAFT_DETAIL_UPDATE("maxps", values, lowest);
    HAFT_DETAIL_UPDATE("minps", values, highest);
  }

  HAFT_DETAIL_INLINE static void clear_nans(vector& doubles) noexcept {
    vector numbers = doubles;
    HAFT_DETAIL_UPDATE("cmpordpd", numbers, doubles);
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
  HAFT_DETAIL_SSSE3 static void enter(Arguments... arguments) noexcept {
    Kernel::template run<ssse3>(arguments...);
  }

  HAFT_DETAIL_SSSE3 static void shuffle(vector& bytes, const vector& picks) noexcept {
    using chars = vec<char, 16>;
    bytes = vector(__builtin_ia32_pshufb128(chars(bytes), chars(picks)));
  }
};

}  // namespace haft::detail::engine
// NOLINTEND(misc-const-correctness)

#endif
