// The instruction set of AArch64: the few instructions that the compilers do not find from portable code.
#pragma once

#include <haft/detail/host_copy/kernels/vectors.hpp>

#include <cstddef>
#include <cstdint>
#include <type_traits>

#if defined(__aarch64__) && defined(__ARM_NEON) && !defined(__AARCH64EB__)
#define HAFT_DETAIL_NEON

namespace haft::detail::engine {

struct neon : portable<16> {
  static constexpr bool converts_f16 = true;
  static constexpr bool shuffles = true;

  template <class Kernel, class... Arguments>
  static void enter(Arguments... arguments) noexcept {
    Kernel::template run<neon>(arguments...);
  }

  HAFT_DETAIL_INLINE static void shuffle(vector& bytes, const vector& picks) noexcept {
    asm("tbl %0.16b, {%1.16b}, %2.16b" : "=w"(bytes) : "w"(bytes), "w"(picks));
  }

  template <class Narrow>
  HAFT_DETAIL_INLINE static void load_widened(integers& wide, const std::byte* from) noexcept {
    std::conditional_t<sizeof(Narrow) == 1, float, double> packed;  // a load straight into a vector register
    load(packed, from);
    if constexpr (std::is_same_v<Narrow, std::uint8_t>) {
      asm("uxtl %0.8h, %1.8b\n\tuxtl %0.4s, %0.4h" : "=w"(wide) : "w"(packed));
    } else if constexpr (std::is_same_v<Narrow, std::int8_t>) {
      asm("sxtl %0.8h, %1.8b\n\tsxtl %0.4s, %0.4h" : "=w"(wide) : "w"(packed));
    } else if constexpr (std::is_same_v<Narrow, std::uint16_t>) {
      asm("uxtl %0.4s, %1.4h" : "=w"(wide) : "w"(packed));
    } else {
      asm("sxtl %0.4s, %1.4h" : "=w"(wide) : "w"(packed));
    }
  }

  template <class Narrow>
  HAFT_DETAIL_INLINE static void store_narrowed(std::byte* to, const integers& wide) noexcept {
    std::conditional_t<sizeof(Narrow) == 1, float, double> packed;
    if constexpr (std::is_same_v<Narrow, std::uint8_t>) {
      asm("sqxtn %0.4h, %1.4s\n\tsqxtun %0.8b, %0.8h" : "=w"(packed) : "w"(wide));
    } else if constexpr (std::is_same_v<Narrow, std::int8_t>) {
      asm("sqxtn %0.4h, %1.4s\n\tsqxtn %0.8b, %0.8h" : "=w"(packed) : "w"(wide));
    } else if constexpr (std::is_same_v<Narrow, std::uint16_t>) {
      asm("sqxtun %0.4h, %1.4s" : "=w"(packed) : "w"(wide));
    } else {
      asm("sqxtn %0.4h, %1.4s" : "=w"(packed) : "w"(wide));
    }
    store(to, packed);
  }

  HAFT_DETAIL_INLINE static void multiply_pairs(integers& sums, const vector& pairs, const vector& weights) noexcept {
    integers upper;
    asm("smull %0.4s, %2.4h, %3.4h\n\tsmull2 %1.4s, %2.8h, %3.8h\n\taddp %0.4s, %0.4s, %1.4s"
        : "=&w"(sums), "=&w"(upper)
        : "w"(pairs), "w"(weights));
  }

  HAFT_DETAIL_INLINE static void add_product(floats& sums, const floats& values, const floats& factors) noexcept {
    asm("fmla %0.4s, %1.4s, %2.4s" : "+w"(sums) : "w"(values), "w"(factors));
  }

  HAFT_DETAIL_INLINE static void clamp(floats& values, const floats& lowest, const floats& highest) noexcept {
    asm("fmax %0.4s, %0.4s, %1.4s\n\tfmin %0.4s, %0.4s, %2.4s" : "+&w"(values) : "w"(lowest), "w"(highest));
  }

  HAFT_DETAIL_INLINE static void settle(vector& value) noexcept { asm("" : "+w"(value)); }

  HAFT_DETAIL_INLINE static void divide(floats& values, const floats& divisors) noexcept {
    asm("fdiv %0.4s, %1.4s, %2.4s" : "=w"(values) : "w"(values), "w"(divisors));
  }

  HAFT_DETAIL_INLINE static void round_to_even(integers& whole, const floats& values) noexcept {
    asm("fcvtns %0.4s, %1.4s" : "=w"(whole) : "w"(values));
  }

  HAFT_DETAIL_INLINE static void load_f16(floats& values, const std::byte* from) noexcept {
    double halves = 0;
    load(halves, from);
    asm("fcvtl %0.4s, %1.4h" : "=w"(values) : "w"(halves));
  }

  HAFT_DETAIL_INLINE static void store_f16(std::byte* to, const floats& values) noexcept {
    double halves = 0;
    asm("fcvtn %0.4h, %1.4s" : "=w"(halves) : "w"(values));
    store(to, halves);
  }
};

}  // namespace haft::detail::engine

#endif
