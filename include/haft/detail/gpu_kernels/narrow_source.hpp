// What the kernels for 4-bit elements and block scales share: one element's way in and out, and exact arithmetic on it.
#pragma once

#include <string_view>

namespace haft::detail::gpu {

/// An offset counts bytes, or halves of bytes in a tensor of 4-bit elements. The type of such elements is that of their
/// carrier. A `single` is the bits of a float. With scales, a place's `channel` is the offset of its scale.
inline constexpr std::string_view narrow_source = R"(
#define byte_at(at, bits) ((bits) == 4u ? (at) / 2u : (at))
#define flip_of(type, bits) (class_of(type) == SIGNED ? 1u << ((bits) - 1u) : 0u)
#define real_of(single) decode_float(SMALL(single), 32, 8)
#define nearest_single(a) encode_float(a, 32, 8).x

// GLSL has instructions for f16, but leaves their rounding and their denormals to the device. So a work-item tries them
// on two ties, a denormal tie, an overflow, a negative zero and a NaN, which its compiler cannot foresee. The first tie
// is a rounded product, so it also shows whether the compiler fuses the two roundings.
#ifdef pack_halves
#define unforeseen(single) as_float(single | job.zero)
FUNCTION bool packs_halves_exactly() {
  uint denormal = as_uint(unpack_half(0x8003u | job.zero));
  uint special = pack_halves(unforeseen(0x80000000u), unpack_half(0x7e00u | job.zero) * unforeseen(0x40000000u));
  return pack_halves(unforeseen(0x3f800800u) * unforeseen(0x3f800800u), unforeseen(0x3f803000u)) == 0x3c023c00u &&
         pack_halves(unforeseen(0x33c00000u), unforeseen(0x477ff000u)) == 0x7c000002u && denormal == 0xb4400000u &&
         (special & 0x7e00ffffu) == 0x7e008000u;
}
#else
#define packs_halves_exactly() false
#define pack_halves(low, high) 0u
#define unpack_half(raw) 0.0f
#endif

FUNCTION uint own_bits(uint raw, uint at, uint bits) { return bits == 4u ? raw >> (at % 2u * 4u) & 15u : raw; }
FUNCTION int integer_of(uint raw, uint type, uint bits) {
  return int(raw ^ flip_of(type, bits)) - int(flip_of(type, bits));
}
FUNCTION uint saturated(int value, uint type, uint bits) {
  int low = -int(flip_of(type, bits));
  return uint(clamp(value, low, low + (1 << bits) - 1));
}
FUNCTION uint single_of(uint raw, uint type) {
  return type == F32 ? raw : type == F16 ? as_uint(from_half(raw)) : type == BF16 ? raw << 16 : from_minifloat(raw, type);
}

FUNCTION uvec4 load_element(JOB_PARAMETERS uint at) {
  uvec4 raw = load(JOB byte_at(at, SOURCE_BITS), 0u, SOURCE_BYTES);
  raw.x = own_bits(raw.x, at, SOURCE_BITS);
  return raw;
}

// A launch writes only low halves or only high ones, so no two work-items have the same byte.
FUNCTION void store_element(JOB_PARAMETERS uint at, uvec4 value) {
  if (DESTINATION_BITS != 4u) store(JOB at, 0u, DESTINATION_BYTES, value);
  if (DESTINATION_BITS == 4u && (narrow.halves >> (at % 2u) & 1u) != 0u) store_half(at / 2u, at % 2u * 4u, value.x & 15u);
}

// Where both are zero, it gives the zero.
FUNCTION uint exact_quotient(uint single, uint scale) {
  return (single | scale) << 1 == 0u ? single
         : IEEE_FLOATS == 1          ? as_uint(as_float(single) / as_float(scale))
                                     : nearest_single(quotient(real_of(single), real_of(scale)));
}

// Rounds a quotient to nearest even, adds the zero point, and saturates.
FUNCTION uint code_for(uint steps, int zero_point, uint type, uint bits) {
  uint size = steps & 0x7fffffffu;
  int whole = size > 0x7f800000u ? 0 : int(rint(as_float(min(size, 0x44000000u))));
  return class_of(type) == FLOATING ? to_minifloat(steps, type, true)
                                    : saturated((steps >> 31 != 0u ? -whole : whole) + zero_point, type, bits);
}
)";

}  // namespace haft::detail::gpu
