// Every element type, and IEEE 754's arithmetic on it, in 32-bit integers alone. This gives the host's bits on any
// device, whatever its floats do. It knows a type only by the traits in `type_code`.
#pragma once

#include <string_view>

namespace haft::detail::gpu {

inline constexpr std::string_view number_source = R"(
#define class_of(type) ((type) >> 8 & 255u)
#define exponent_bits_of(type) int((type) >> 16)
#define is_minifloat(type) (class_of(type) == FLOATING && bytes_of(type) == 1u)

// These two are `minifloat_format`'s decode and encode, and `f8_e8m0`'s conversions. They pass a float as its bits.
#define MINIFLOAT(type)                                                                       \
  uint exponent_bits = uint(exponent_bits_of(type)) & 7u, bias = (1u << exponent_bits >> 1) - 1u; \
  uint fraction_bits = exponent_bits == 2u ? 1u : 7u - exponent_bits, sign_place = exponent_bits + fraction_bits; \
  uint largest = exponent_bits == 2u ? 7u : exponent_bits == 5u ? 0x7bu : 0x7eu

FUNCTION uint from_minifloat(uint raw, uint type) {
  MINIFLOAT(type);
  uint size = raw & ((1u << sign_place) - 1u);
#if EXACT_HALVES
  uint single = as_uint(from_half(size << (10u - fraction_bits)) * as_float(((142u - bias) & 255u) << 23));
#else
  uint single = (size << (23u - fraction_bits)) + ((127u - bias) << 23), least = (128u - bias) << 23;
  if (single < least) single = as_uint(as_float(single + 0x800000u) - as_float(least));
#endif
  if (size > largest) single = size == 0x7cu ? 0x7f800000u : 0x7fc00000u;
  uint power = raw << 23 | (raw == 0u || raw == 255u ? 0x400000u : 0u);
  return exponent_bits == 0u ? power : raw >> sign_place << 31 | single;
}

FUNCTION uint to_minifloat(uint single, uint type, bool saturates) {
  MINIFLOAT(type);
  uint size = single & 0x7fffffffu, negative = single >> 31 << sign_place, least = 128u - bias;
  bool is_subnormal = size >> 23 < least;
  uint digits = is_subnormal ? (size & 0x7fffffu) | 0x800000u : size - ((least - 1u) << 23);
  uint by = min(23u - fraction_bits + (is_subnormal ? least - (size >> 23) : 0u), 25u);
  uint nearest = (digits + (1u << (by - 1u)) - 1u + (digits >> by & 1u)) >> by;
  uint made = negative | min(nearest, largest + uint(exponent_bits == 5u && !saturates));
  if (size > 0x7f800000u) made = exponent_bits == 2u ? 0u : negative | (exponent_bits == 5u ? 0x7eu : 0x7fu);
  uint power = single > 0x7f800000u && single != 0x80000000u ? 255u : size <= 0x400000u ? 0u : min((size + 0x400000u) >> 23, 254u);
  return exponent_bits == 0u ? power : made;
}

// A uvec2 is an integer of 64 bits, with the low word first.
#define SMALL(low) uvec2(low, 0u)
#define is_zero(a) (((a).x | (a).y) == 0u)
#define with_top_bit(a) uvec2((a).x, (a).y | 0x80000000u)
FUNCTION bool is_less(uvec2 a, uvec2 b) { return a.y < b.y || (a.y == b.y && a.x < b.x); }
FUNCTION uvec2 plus(uvec2 a, uvec2 b) { return uvec2(a.x + b.x, a.y + b.y + uint(a.x + b.x < a.x)); }
FUNCTION uvec2 negated_if(bool is_wanted, uvec2 a) { return is_wanted ? plus(uvec2(~a.x, ~a.y), SMALL(1u)) : a; }
FUNCTION int top_of(uvec2 a) { return a.y != 0u ? 32 + top_bit(a.y) : top_bit(a.x); }

// To the left, or to the right if `by` is negative.
FUNCTION uvec2 shifted(uvec2 a, int by) {
  uint down = uint(-by) & 31u;
  uint low = funnel(0u, a.x, down), middle = funnel(a.x, a.y, down), high = a.y >> down;
  int words = -by >> 5;
  return uvec2(words == -1 ? low : words == 0 ? middle : words == 1 ? high : 0u,
               words == -2 ? low : words == -1 ? middle : words == 0 ? high : 0u);
}

// The same, but the last bit is set if any was lost, so that a later rounding can tell.
FUNCTION uvec2 shifted_sticky(uvec2 a, int by) {
  uvec2 kept = shifted(a, by), lost = shifted(a, max(64 + by, 0));
  return uvec2(kept.x | uint(!is_zero(lost)), kept.y);
}

// The same, to nearest. Ties go to even, or up.
FUNCTION uvec2 shifted_rounded(uvec2 a, int by, bool ties_go_up) {
  uvec2 quarters = shifted_sticky(a, by + 2);
  uvec2 whole = plus(quarters, SMALL(ties_go_up ? 2u : 1u + (quarters.x >> 2 & 1u)));
  return by >= 0 ? shifted(a, by) : shifted(whole, -2);
}

// digits * 2^exponent. Infinity has an exponent beyond every format's, and NaN has its payload at the top of `digits`.
STRUCT(real) { uvec2 digits; int exponent; bool negative, invalid; };
#define BEYOND 20000
#define is_infinite(a) ((a).exponent > BEYOND / 2)

// Puts the first digit at bit 62.
FUNCTION real normalised(real a) {
  int by = 62 - top_of(a.digits);
  return MAKE(real, 4)(shifted_sticky(a.digits, by), is_zero(a.digits) ? -BEYOND : a.exponent - by, a.negative,
                       a.invalid);
}

FUNCTION real decode_integer(uvec2 raw, int bits, bool is_signed) {
  uvec2 top = shifted(raw, 64 - bits);
  bool negative = is_signed && top.y >= 0x80000000u;
  return MAKE(real, 4)(shifted(negated_if(negative, top), bits - 64), 0, negative, false);
}

FUNCTION real decode_float(uvec2 raw, int bits, int exponent_bits) {
  uvec2 top = shifted(raw, 64 - bits), fraction = shifted(top, 1 + exponent_bits);
  int fraction_bits = bits - 1 - exponent_bits, highest = (1 << exponent_bits) - 1;
  int biased = int(top.y << 1 >> (32 - exponent_bits)), exponent = max(biased, 1) - highest / 2 - fraction_bits;
  uvec2 digits = plus(shifted(fraction, fraction_bits - 64), shifted(SMALL(uint(biased != 0)), fraction_bits));
  if (biased == highest) digits = with_top_bit(fraction), exponent = BEYOND;
  return MAKE(real, 4)(digits, exponent, top.y >= 0x80000000u, biased == highest && !is_zero(fraction));
}

// These two round to nearest, ties to even. An integer saturates, with NaN as 0.
FUNCTION uvec2 encode_integer(real a, int bits, bool is_signed) {
  uvec2 most = plus(shifted(uvec2(~0u, ~0u), bits - 64 - int(is_signed)), SMALL(uint(a.negative)));
  if (a.invalid || is_zero(a.digits) || (a.negative && !is_signed)) most = SMALL(0u);
  uvec2 whole = shifted_rounded(a.digits, a.exponent, false);
  return negated_if(a.negative, top_of(a.digits) + a.exponent > 63 || is_less(most, whole) ? most : whole);
}

FUNCTION uvec2 encode_float(real a, int bits, int exponent_bits) {
  real normal = normalised(a);
  int fraction_bits = bits - 1 - exponent_bits, highest = (1 << exponent_bits) - 1;
  // The first digit adds one to the exponent's field, and so does a fraction that rounds up to a power of two.
  int biased = normal.exponent + 62 + highest / 2, field = max(biased - 1, 0);
  uvec2 digits = shifted_rounded(normal.digits, fraction_bits - 62 + min(biased - 1, 0), false);
  if (biased >= highest) digits = SMALL(0u), field = highest;
  if (a.invalid) digits = shifted(with_top_bit(a.digits), fraction_bits - 64), field = highest;
  return plus(digits, shifted(SMALL(uint(field) | uint(a.negative) << exponent_bits), fraction_bits));
}

// The float next to it towards zero, with the last bit set if anything was lost.
FUNCTION uint sticky_single(real a) {
  real normal = normalised(a);
  int biased = normal.exponent + 62 + 127;
  uint size = shifted_sticky(normal.digits, 23 - 62 + min(biased - 1, 0)).x + (uint(max(biased - 1, 0)) << 23);
  return uint(a.negative) << 31 | (a.invalid ? 0x7fc00000u : biased >= 255 ? 0x7f800000u : size);
}

FUNCTION real decode(uvec2 raw, uint type) {
  if (is_minifloat(type)) raw.x = from_minifloat(raw.x, type), type = F32;
  return class_of(type) == FLOATING ? decode_float(raw, 8 * int(bytes_of(type)), exponent_bits_of(type))
                                    : decode_integer(raw, 8 * int(bytes_of(type)), class_of(type) == SIGNED);
}

// The bits above the type's size are not defined.
FUNCTION uvec2 encode(real a, uint type) {
  return class_of(type) == BOOLEAN    ? SMALL(uint(a.invalid || !is_zero(a.digits)))
         : is_minifloat(type)         ? SMALL(to_minifloat(sticky_single(a), type, false))
         : class_of(type) == FLOATING ? encode_float(a, 8 * int(bytes_of(type)), exponent_bits_of(type))
                                      : encode_integer(a, 8 * int(bytes_of(type)), class_of(type) == SIGNED);
}

// A bf16 is the upper half of an f32, even if it is a signalling NaN.
FUNCTION uvec2 recode(uvec2 raw, uint from, uint to) {
#if DOUBLES
  if (from == F32 && to == F64 && !is_nan(as_float(raw.x))) return widen_single(raw.x);
  if (from == F64 && to == F32 && !is_nan(as_float(narrow_double(raw)))) return SMALL(narrow_double(raw));
#endif
  return from == to ? raw : from == BF16 && to == F32 ? SMALL(raw.x << 16) : encode(decode(raw, from), to);
}

// These three are exact enough to be rounded once. A factor, a dividend and a divisor have at most 31 digits.
FUNCTION real sum(real a, real b) {
  a = normalised(a);
  b = normalised(b);
  bool is_smaller = a.exponent < b.exponent || (a.exponent == b.exponent && is_less(a.digits, b.digits));
  real large = is_smaller ? b : a, small = is_smaller ? a : b;
  bool differ = a.negative != b.negative;
  uvec2 digits = plus(large.digits, negated_if(differ, shifted_sticky(small.digits, small.exponent - large.exponent)));
  return MAKE(real, 4)(digits, large.exponent, large.negative && !(differ && is_zero(digits)),
                    a.invalid || b.invalid || (differ && is_infinite(small)));
}

FUNCTION real product(real a, real factor) {
  a = normalised(a);
  factor = normalised(factor);
  uint by = factor.digits.y;
  uvec2 digits = plus(uvec2(a.digits.y * by, mul_hi(a.digits.y, by)), SMALL(mul_hi(a.digits.x, by)));
  digits.x |= uint(a.digits.x * by != 0u);
  return MAKE(real, 4)(digits, a.exponent + factor.exponent + 64, a.negative != factor.negative,
                    a.invalid || factor.invalid || (is_zero(digits) && (is_infinite(a) || is_infinite(factor))));
}

FUNCTION real quotient(real a, real divisor) {
  a = normalised(a);
  divisor = normalised(divisor);
  uint rest = a.digits.y, digits = 0u;
  ROLLED for (int i = 0; i < 28; ++i) {
    bool fits = rest >= divisor.digits.y;
    digits = 2u * digits + uint(fits);
    rest = 2u * (fits ? rest - divisor.digits.y : rest);
  }
  bool is_undefined = (is_zero(a.digits) && is_zero(divisor.digits)) || (is_infinite(a) && is_infinite(divisor));
  return MAKE(real, 4)(SMALL(digits | uint(rest != 0u)), a.exponent - divisor.exponent - 27,
                    a.negative != divisor.negative, a.invalid || divisor.invalid || is_undefined);
}
)";

}  // namespace haft::detail::gpu
