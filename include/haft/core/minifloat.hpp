// The floating-point formats of 8 and 4 bits, as storage types: arithmetic on them is done in float.
#pragma once

#include <haft/detail/base/exact_float.hpp>

#include <bit>
#include <cstdint>

namespace haft {
namespace detail {

/// One of the three formats that have a sign, an exponent and a fraction. The exponent's bits tell them apart. A
/// magnitude is a pattern without its sign.
struct minifloat_format {
  std::uint32_t exponent_bits;

  constexpr std::uint32_t fraction_bits() const noexcept { return exponent_bits == 2 ? 1 : 7 - exponent_bits; }
  constexpr std::uint32_t sign_place() const noexcept { return exponent_bits + fraction_bits(); }
  constexpr std::uint32_t bias() const noexcept { return (1U << (exponent_bits - 1)) - 1; }
  constexpr bool has_infinity() const noexcept { return exponent_bits == 5; }
  /// The magnitude of the largest finite number. Infinity follows it where there is one, and all the rest are NaN.
  constexpr std::uint32_t largest() const noexcept { return exponent_bits == 2 ? 7 : has_infinity() ? 0x7b : 0x7e; }
  /// The magnitude that a cast gives to a number which is too large.
  constexpr std::uint32_t overflow() const noexcept { return largest() + (has_infinity() ? 1 : 0); }
  /// The magnitude that a cast gives to a NaN.
  constexpr std::uint32_t nan() const noexcept { return exponent_bits == 2 ? 0 : has_infinity() ? 0x7e : 0x7f; }

  constexpr float decode(std::uint32_t pattern) const noexcept {
    const std::uint32_t magnitude = pattern & ((1U << sign_place()) - 1);
    std::uint32_t single = (magnitude << (23 - fraction_bits())) + ((127 - bias()) << 23);
    if (magnitude >> fraction_bits() == 0) {
      const auto unit = std::bit_cast<float>((128 - bias() - fraction_bits()) << 23);
      single = std::bit_cast<std::uint32_t>(static_cast<float>(magnitude) * unit);
    } else if (magnitude > largest()) {
      single = magnitude == overflow() ? 0x7f800000U : 0x7fc00000U;
    }
    return std::bit_cast<float>(any_bits((pattern >> sign_place() << 31) | single));
  }

  /// Rounds to nearest, ties to even. No number gets a magnitude above `most`.
  constexpr std::uint8_t encode(float value, std::uint32_t most) const noexcept {
    const std::uint32_t single = bits_of(value);
    const std::uint32_t size = single & 0x7fffffffU;
    const std::uint32_t least_normal = 128 - bias();
    std::uint32_t digits = size - ((least_normal - 1) << 23);
    std::uint32_t shift = 23 - fraction_bits();
    if (size >> 23 < least_normal) {
      digits = (size & 0x007fffffU) | 0x00800000U;
      shift += least_normal - (size >> 23);
    }
    const std::uint32_t rounded = shift > 24 ? 0 : (digits + (1U << (shift - 1)) - 1 + (digits >> shift & 1U)) >> shift;
    const std::uint32_t sign = single >> 31 << sign_place();
    if (size > 0x7f800000U) return static_cast<std::uint8_t>(nan() == 0 ? 0 : sign | nan());
    return static_cast<std::uint8_t>(sign | (rounded < most ? rounded : most));
  }
};

/// The members of the three types that have such a format.
template <class Self, std::uint32_t ExponentBits>
struct minifloat {
  static constexpr minifloat_format format{ExponentBits};

  std::uint8_t bits;

  // NOLINTBEGIN(bugprone-crtp-constructor-accessibility): `Self` inherits them, with their access
  minifloat() = default;
  /// Rounds to nearest, ties to even.
  constexpr explicit minifloat(float value) noexcept : bits(format.encode(value, format.overflow())) {}
  // NOLINTEND(bugprone-crtp-constructor-accessibility)
  static constexpr Self from_bits(std::uint8_t pattern) noexcept {
    return std::bit_cast<Self>(static_cast<std::uint8_t>(pattern & ((2U << format.sign_place()) - 1)));
  }

  /// Exact.
  constexpr operator float() const noexcept { return format.decode(bits); }
};

}  // namespace detail

/// The finite kind of 8-bit float, also known as E4M3FN. It has a NaN and no infinity, so it saturates at 448.
struct f8_e4m3 : detail::minifloat<f8_e4m3, 4> {
  using minifloat::minifloat;
};

/// The upper half of an `f16`. Its largest number is 57344, beyond which a cast gives infinity.
struct f8_e5m2 : detail::minifloat<f8_e5m2, 5> {
  using minifloat::minifloat;
};

/// The 4-bit float of MXFP4, whose sizes are 0, 0.5, 1, 1.5, 2, 3, 4 and 6. It saturates, and NaN becomes zero. A
/// tensor holds two in a byte.
struct f4_e2m1 : detail::minifloat<f4_e2m1, 2> {
  using minifloat::minifloat;
};

/// The scale of the microscaling formats: a power of two from 2^-127 to 2^127, or NaN.
struct f8_e8m0 {
  std::uint8_t bits;

  f8_e8m0() = default;
  /// Rounds to nearest, with ties going up, and saturates at both ends, so zero gives 2^-127. A negative number gives
  /// NaN. As in ml_dtypes, all that lies between the two smallest values rounds up.
  constexpr explicit f8_e8m0(float value) noexcept : bits(narrow(detail::bits_of(value))) {}
  static constexpr f8_e8m0 from_bits(std::uint8_t pattern) noexcept { return std::bit_cast<f8_e8m0>(pattern); }

  /// Exact.
  constexpr operator float() const noexcept {
    const std::uint32_t top_digit = bits == 0 || bits == 0xff ? 0x00400000U : 0;
    return std::bit_cast<float>(detail::any_bits((std::uint32_t{bits} << 23) | top_digit));
  }

 private:
  static constexpr std::uint8_t narrow(std::uint32_t single) noexcept {
    if (single << 1 <= 0x00800000U && single <= 0x80000000U) return 0;
    if (single > 0x7f800000U) return 0xff;
    return single >= 0x7f000000U ? 0xfe : static_cast<std::uint8_t>((single + 0x00400000U) >> 23);
  }
};

}  // namespace haft
