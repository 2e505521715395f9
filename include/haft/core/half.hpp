// The two 16-bit floating-point formats, as storage types: arithmetic on them is done in float.
#pragma once

#include <haft/detail/base/exact_float.hpp>
#include <haft/detail/base/standard.hpp>

#include <bit>
#include <cstdint>

namespace haft {

/// IEEE 754 binary16. From float it rounds to nearest, ties to even; beyond 65504 that gives infinity.
struct f16 {
  std::uint16_t bits;

  f16() = default;
  constexpr explicit f16(float value) noexcept : bits(narrow(detail::bits_of(value))) {}
  static constexpr f16 from_bits(std::uint16_t pattern) noexcept { return std::bit_cast<f16>(pattern); }

  /// Exact. A signalling NaN becomes quiet.
  constexpr operator float() const noexcept {
    const std::uint32_t sign = (bits & 0x8000U) << 16;
    const std::uint32_t magnitude = bits & 0x7fffU;
    if (magnitude < 0x0400) {  // zero or subnormal: a count of 2^-24
      return std::bit_cast<float>(sign | std::bit_cast<std::uint32_t>(static_cast<float>(magnitude) * 0x1p-24F));
    }
    if (magnitude < 0x7c00) return std::bit_cast<float>(sign | ((magnitude << 13) + rebias));
    const std::uint32_t special = magnitude == 0x7c00 ? 0x7f800000U : 0x7fc00000U | (magnitude << 13);
    return std::bit_cast<float>(detail::any_bits(sign | special));
  }

 private:
  static constexpr std::uint32_t rebias = (127U - 15U) << 23;

  static constexpr std::uint32_t shift_to_nearest_even(std::uint32_t value, std::uint32_t shift) noexcept {
    return (value + (1U << (shift - 1)) - 1 + ((value >> shift) & 1U)) >> shift;
  }

  static constexpr std::uint16_t narrow(std::uint32_t single) noexcept {
    const std::uint32_t magnitude = single & 0x7fffffffU;
    std::uint32_t half = 0;
    if (magnitude > 0x7f800000U) {  // NaN: quiet, with the top of its payload
      half = 0x7e00U | ((magnitude >> 13) & 0x01ffU);
    } else if (magnitude >= 0x47800000U) {  // 2^16 and above
      half = 0x7c00U;
    } else if (magnitude >= 0x38800000U) {  // 2^-14 and above: normal
      half = shift_to_nearest_even(magnitude - rebias, 13);
    } else if (magnitude >= 0x33000000U) {  // 2^-25 and above: subnormal
      half = shift_to_nearest_even((magnitude & 0x007fffffU) | 0x00800000U, 126 - (magnitude >> 23));
    }
    return static_cast<std::uint16_t>(((single >> 16) & 0x8000U) | half);
  }
};

/// bfloat16: the upper half of a float. From float it rounds to nearest, ties to even.
struct bf16 {
  std::uint16_t bits;

  bf16() = default;
  constexpr explicit bf16(float value) noexcept : bits(narrow(detail::bits_of(value))) {}
  static constexpr bf16 from_bits(std::uint16_t pattern) noexcept { return std::bit_cast<bf16>(pattern); }

  /// Exact.
  constexpr operator float() const noexcept {
    return std::bit_cast<float>(detail::any_bits(std::uint32_t{bits} << 16));
  }

 private:
  static constexpr std::uint16_t narrow(std::uint32_t single) noexcept {
    const bool is_nan = (single & 0x7fffffffU) > 0x7f800000U;
    return static_cast<std::uint16_t>((is_nan ? single | 0x00400000U : single + 0x7fffU + ((single >> 16) & 1U)) >> 16);
  }
};

}  // namespace haft
