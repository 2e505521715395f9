// Element types and tensors as plain arithmetic and plain loops, from which the expected bits come.
#pragma once

#include "copy/expected.hpp"

#include <haft/runtime/runtime.hpp>

#include <cmath>
#include <cstdint>
#include <functional>
#include <limits>
#include <vector>

namespace haft::test::narrow {

/// A binary floating-point format. Integers have no exponent.
struct number_format {
  int bits;
  int exponent_bits = 0;
  long double largest = 0;
  bool has_infinity = true;
  bool is_signed = true;

  int fraction_bits() const { return bits - 1 - exponent_bits; }
  int bias() const { return (1 << (exponent_bits - 1)) - 1; }
};

inline number_format format_of(dtype type) {
  switch (type) {
    case dtype::f4_e2m1:
      return {4, 2, 6, false};
    case dtype::f8_e4m3:
      return {8, 4, 448, false};
    case dtype::f8_e5m2:
      return {8, 5, 57344};
    case dtype::f16:
      return {16, 5, 65504};
    case dtype::bf16:
      return {16, 8, 0x1.fep127L};
    case dtype::f32:
      return {32, 8, std::numeric_limits<float>::max()};
    case dtype::f64:
      return {64, 11, std::numeric_limits<double>::max()};
    default:
      break;
  }
  const auto bits = static_cast<int>(size_in_bits(type));
  const bool is_signed = name_of(type).front() == 'i';
  return {bits, 0, std::ldexp(1.L, bits - (is_signed ? 1 : 0)) - 1, false, is_signed};
}

inline bool is_integer(dtype type) { return name_of(type).front() == 'i' || name_of(type).front() == 'u'; }
inline long double lowest_of(dtype type) { return format_of(type).is_signed ? -format_of(type).largest - 1 : 0; }

inline long double value_of(dtype type, std::uint64_t pattern) {
  constexpr long double nan = std::numeric_limits<long double>::quiet_NaN();
  if (type == dtype::f8_e8m0) return pattern == 255 ? nan : std::ldexp(1.L, static_cast<int>(pattern) - 127);
  const number_format format = format_of(type);
  const bool is_negative = format.is_signed && pattern >> (format.bits - 1) != 0;
  if (is_integer(type)) return static_cast<long double>(pattern) - (is_negative ? std::ldexp(1.L, format.bits) : 0);
  const std::uint64_t one = std::uint64_t{1} << format.fraction_bits();
  const auto exponent = static_cast<int>(pattern / one % (1U << format.exponent_bits));
  long double size = std::ldexp(static_cast<long double>((pattern % one) + (exponent != 0 ? one : 0)),
                                std::max(exponent, 1) - format.bias() - format.fraction_bits());
  if (size > format.largest) size = format.has_infinity && pattern % one == 0 ? HUGE_VALL : nan;
  return is_negative ? -size : size;
}

/// Nearest, with ties to even.
inline std::uint64_t pattern_for(dtype type, long double value, bool saturates = false) {
  if (type == dtype::f8_e8m0) {
    if (std::isnan(value) || value < 0) return 255;
    if (value < 0x1p-126L) return value > 0x1p-127L ? 1 : 0;
    return value > 0x1p127L ? 254 : static_cast<std::uint64_t>(std::ilogb(value * 4 / 3) + 127);
  }
  const number_format format = format_of(type);
  const std::uint64_t all = ~std::uint64_t{0} >> (64 - format.bits);
  if (is_integer(type)) {
    const long double whole =
        std::isnan(value) ? 0 : std::clamp(std::nearbyint(value), lowest_of(type), format.largest);
    return static_cast<std::uint64_t>(static_cast<std::int64_t>(whole)) & all;
  }
  if (std::isnan(value)) return type == dtype::f4_e2m1 ? 0 : all / 2;
  const int fraction = format.fraction_bits();
  const std::uint64_t sign = std::signbit(value) ? (all / 2) + 1 : 0;
  long double size = nearest_with(std::abs(value), fraction + 1, 1 - format.bias() - fraction);
  if (size > format.largest && format.has_infinity && !saturates) return sign | (all / 2 >> fraction << fraction);
  size = std::min(size, format.largest);
  const int exponent = size == 0 ? 1 : std::max(std::ilogb(size) + format.bias(), 1);
  const auto digits = static_cast<std::uint64_t>(std::ldexp(size, fraction + format.bias() - exponent));
  return sign | (digits + (static_cast<std::uint64_t>(exponent - 1) << fraction));
}

/// The result of one step of arithmetic in float. A long double has digits enough for rounding twice to do no harm.
inline long double in_float(long double exact) { return value_of(dtype::f32, pattern_for(dtype::f32, exact)); }

/// Makes an owned tensor on some device.
using allocator_of_tensors = std::function<any_tensor(const tensor_info&)>;

inline any_tensor on_the_host(const tensor_info& info) { return allocate(info).value(); }

/// A tensor in a block of bytes, of which the others are its neighbours.
struct model_tensor {
  dtype type;
  int64s extents;
  int64s strides;
  std::int64_t origin = 0;  ///< In elements.
  std::vector<std::uint8_t> bytes{};

  std::size_t first_bit(const int64s& index) const {
    std::int64_t at = origin;
    for (std::size_t axis = 0; axis < index.size(); ++axis) at += index[axis] * strides[axis];
    return static_cast<std::size_t>(at) * size_in_bits(type);
  }

  std::uint64_t get(const int64s& index) const {
    const std::size_t first = first_bit(index);
    std::uint64_t pattern = 0;
    for (std::size_t bit = 0; bit < size_in_bits(type); bit += 4) {
      pattern |= std::uint64_t{bytes[(first + bit) / 8] >> ((first + bit) % 8) & 15U} << bit;
    }
    return pattern;
  }
  long double value(const int64s& index) const { return value_of(type, get(index)); }

  void set(const int64s& index, std::uint64_t pattern) {
    const std::size_t first = first_bit(index);
    for (std::size_t bit = 0; bit < size_in_bits(type); bit += 4) {
      std::uint8_t& both = bytes[(first + bit) / 8];
      const std::size_t shift = (first + bit) % 8;
      both = static_cast<std::uint8_t>((both & ~(15U << shift)) | (pattern >> bit & 15U) << shift);
    }
  }

  template <class Visit>
  void for_each(Visit visit) const {
    for (int64s index(extents.size());;) {
      visit(index);
      std::size_t axis = index.size();
      while (axis > 0 && ++index[axis - 1] == extents[axis - 1]) index[--axis] = 0;
      if (axis == 0) return;
    }
  }
};

}  // namespace haft::test::narrow
