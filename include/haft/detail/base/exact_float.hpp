// Floating-point steps that give IEEE 754's results whatever flags the program is compiled with.
//
// With -ffast-math a compiler takes it that there is no NaN, fuses and reorders operations, and divides by multiplying.
// The linker may hand that version of an inline function to every file. So haft tests numbers by their bits, and puts
// each intermediate result through an empty `asm`, across which no compiler can rewrite anything.
#pragma once

#include <bit>
#include <concepts>
#include <cstdint>
#include <type_traits>

// NOLINTBEGIN(misc-const-correctness): it does not see what an asm statement writes
namespace haft::detail {

/// The same number, rounded to its type, about which the compiler then knows nothing.
template <std::floating_point Real>
[[gnu::always_inline]] constexpr Real settled(Real value) noexcept {
  if (std::is_constant_evaluated()) return value;
  if constexpr (std::same_as<Real, long double>) {
    asm("" : "+m"(value));
  } else {
#if defined(__SSE2_MATH__)
    asm("" : "+x"(value));
#elif defined(__aarch64__) && defined(__ARM_FP)
    asm("" : "+w"(value));
#else
    asm("" : "+m"(value));
#endif
  }
  return value;
}

/// The bits of a number that may be a NaN or an infinity. A compiler that was told of no such numbers could otherwise
/// conclude that it never has their bits. Without that flag this is nothing, so loops still vectorise.
template <std::unsigned_integral Bits>
[[gnu::always_inline]] constexpr Bits any_bits(Bits pattern) noexcept {
#if __FINITE_MATH_ONLY__
  if (!std::is_constant_evaluated()) asm("" : "+r"(pattern));
#endif
  return pattern;
}

constexpr std::uint32_t bits_of(float value) noexcept { return any_bits(std::bit_cast<std::uint32_t>(value)); }
constexpr std::uint64_t bits_of(double value) noexcept { return any_bits(std::bit_cast<std::uint64_t>(value)); }

constexpr bool is_finite(float value) noexcept { return bits_of(value) << 1 < 0xff000000U; }
constexpr bool is_nan(float value) noexcept { return bits_of(value) << 1 > 0xff000000U; }
constexpr bool is_nan(double value) noexcept { return bits_of(value) << 1 > 0xffe0000000000000U; }
constexpr bool is_nan(long double value) noexcept { return is_nan(settled(static_cast<double>(value))); }

/// The correctly rounded quotient. A processor has no quick estimate of a division of doubles for the compiler to use,
/// and a double has so many more bits than a float that rounding twice does no harm.
constexpr float quotient(float dividend, float divisor) noexcept {
  double top = dividend;
  double bottom = divisor;
  // One statement for both, so that the divisor is never the same twice and is not worth inverting.
#if defined(__SSE2_MATH__)
  if (!std::is_constant_evaluated()) asm("" : "+x"(top), "+x"(bottom));
#else
  if (!std::is_constant_evaluated()) asm("" : "+m"(top), "+m"(bottom));
#endif
  return settled(static_cast<float>(settled(top / bottom)));
}

}  // namespace haft::detail
// NOLINTEND(misc-const-correctness)
