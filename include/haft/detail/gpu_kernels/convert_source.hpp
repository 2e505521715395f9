// `convert_element` for the kernels, with the same results bit for bit.
//
// The device's floats do the work where they are known to give those results, and number_source.hpp everywhere else.
// Saturation and what becomes of a NaN are spelled out, as drivers differ there.
#pragma once

#include <haft/detail/gpu_kernels/lists.hpp>

#include <algorithm>
#include <bit>
#include <string_view>

namespace haft::detail::gpu {

/// Whether the kernels' `convert_in_floats` gives the host's results for a conversion that is not a move.
inline bool converts_in_floats(const element_conversion& conversion, float_quality floats) noexcept {
  const auto is_usual = [](dtype type) {
    const bool is_short_integer = facts_of(type).is_integer() && size_of(type) <= 2;
    return is_short_integer || is_minifloat_type(type) || type == dtype::i32 || type == dtype::f16 ||
           type == dtype::bf16 || type == dtype::f32;
  };
  const dtype from = conversion.source, to = conversion.destination;
  const conversion_kind kind = conversion.kind;
  if (floats == float_quality::rough || (!is_usual(from) && from != dtype::boolean) || !is_usual(to)) return false;
  if (kind == conversion_kind::cast) return from != dtype::i32 || to == dtype::f32;  // or else it would round twice
  if (kind == conversion_kind::quantize && to == dtype::i32) return false;
  if (kind == conversion_kind::quantize && is_real(to) && floats != float_quality::ieee) return false;

  // With moderate scales and biases, only a tiny element can lead to a denormal, and the kernel looks for those.
  const auto is_moderate = [](float value) { return (std::bit_cast<uint>(value) >> 23 & 0xffU) - (127 - 40) <= 80; };
  for (std::size_t i = 0; i < channels_of(conversion); ++i) {
    const uint offset = channel_parameters::of(conversion, i).offset;
    if (kind == conversion_kind::dequantize && from == dtype::i32 && offset != 0) return false;
    if (floats == float_quality::ieee) continue;
    if (!is_moderate(conversion.scale[i])) return false;
    if (kind == conversion_kind::affine && offset << 1 != 0 && !is_moderate(conversion.bias[i])) return false;
  }
  return true;
}

/// `parameters` are the bits of a channel's scale, and of its bias or zero point.
inline constexpr std::string_view convert_source = R"(
FUNCTION real rounded(real a, uint type) { return decode(encode(a, type), type); }

FUNCTION uvec2 convert_in_integers(uvec2 raw, uint from, uint to, uint kind, uvec2 parameters) {
  uint working = kind == AFFINE && max(bytes_of(from), bytes_of(to)) == 8u ? F64 : F32;
#if DOUBLES
  if (working == F64) {
    return recode(affine_in_double(recode(raw, from, F64), as_float(parameters.x), as_float(parameters.y)), F64, to);
  }
#endif
  real value = decode(raw, from), scale = decode(SMALL(parameters.x), F32);
  real offset = decode(SMALL(parameters.y), kind == AFFINE ? F32 : I32);
  if (kind == DEQUANTIZE) value = sum(value, MAKE(real, 4)(offset.digits, 0, !offset.negative, false));
  if (from != working) value = rounded(value, working);
  bool scales_only = kind == QUANTIZE && is_minifloat(to);
  if (scales_only && is_zero(value.digits) && parameters.x << 1 == 0u) scale = MAKE(real, 4)(SMALL(1u), 0, false, false);
  value = rounded(kind == QUANTIZE ? quotient(value, scale) : product(value, scale), working);
  uint saturated = scales_only ? to_minifloat(sticky_single(value), to, true) : 0u;
  if (kind == QUANTIZE && (value.invalid || value.exponent < 0)) {
    uvec2 whole = value.invalid ? SMALL(0u) : shifted_rounded(value.digits, value.exponent, true);
    value = MAKE(real, 4)(whole, 0, value.negative, false);
  }
  return scales_only ? SMALL(saturated) : encode(kind == DEQUANTIZE ? value : rounded(sum(value, offset), working), to);
}

#if !EXACT_HALVES
// A denormal f16 is a count of 2^-24, which is the last digit of the floats from 0.5 on. NaN is left to the caller.
FUNCTION float from_half(uint raw) {
  uint size = raw & 0x7fffu, normal = (size << 13) + (size < 0x7c00u ? 0x38000000u : 0x70000000u);
  return as_float((raw & 0x8000u) << 16 | (size < 0x400u ? as_uint(as_float(0x3f000000u | size) - 0.5f) : normal));
}

FUNCTION uint to_half(float value) {
  uint size = as_uint(value) & 0x7fffffffu, normal = min((size - 0x37fff001u + (size >> 13 & 1u)) >> 13, 0x7c00u);
  return (as_uint(value) >> 16 & 0x8000u) | (size < 0x38800000u ? as_uint(as_float(size) + 0.5f) & 0x7ffu : normal);
}
#endif

// These are for bool and for integers of up to 16 bits. `extended` also takes an i32.
#define is_short_integer(type) (class_of(type) != FLOATING && bytes_of(type) <= 2u)
FUNCTION int highest(uint type) { return (1 << (8u * bytes_of(type) - uint(class_of(type) == SIGNED))) - 1; }
FUNCTION int lowest(uint type) { return class_of(type) == SIGNED ? ~highest(type) : 0; }
FUNCTION int extended(uint raw, uint type) {
  return type == I8 ? int(raw << 24) >> 24 : type == I16 ? int(raw << 16) >> 16 : int(raw);
}

// Floats pass through these two as bits, so that no device changes a denormal or a NaN.
FUNCTION uint to_single(JOB_PARAMETERS uvec2 raw) {
  uint half_nan = (raw.x & 0x8000u) << 16 | 0x7fc00000u | raw.x << 13;
  return class_of(SOURCE_TYPE) != FLOATING ? as_uint(float(extended(raw.x, SOURCE_TYPE)))
         : is_minifloat(SOURCE_TYPE)       ? from_minifloat(raw.x, SOURCE_TYPE)
         : SOURCE_TYPE == F16              ? (is_nan(from_half(raw.x)) ? half_nan : as_uint(from_half(raw.x)))
         : SOURCE_TYPE == BF16             ? raw.x << 16 : raw.x;
}

FUNCTION uvec2 from_single(JOB_PARAMETERS uint single, bool invalid) {
  uvec2 made = SMALL(single);
  if (is_short_integer(DESTINATION_TYPE)) {  // adding 1.5 * 2^23 rounds to an integer, which the sum's low bits hold
    float near = fmin(fmax(as_float(single), float(lowest(DESTINATION_TYPE))), float(highest(DESTINATION_TYPE)));
    made.x = as_uint((invalid ? 0.0f : near) + 12582912.0f);
  } else if (is_minifloat(DESTINATION_TYPE)) {
    made.x = to_minifloat(invalid ? single | 0x7fc00000u : single, DESTINATION_TYPE, KIND == QUANTIZE);
  } else if (DESTINATION_TYPE == I32) {
    bool fits = single << 1 < 0x9e000000u;  // below 2^31
    made.x = fits ? uint(int(rint(as_float(single)))) : invalid ? 0u : 0x7fffffffu + (single >> 31);
  } else if (DESTINATION_TYPE == F16) {
    made.x = invalid ? (single >> 16 & 0x8000u) | 0x7e00u | (single >> 13 & 0x1ffu) : to_half(as_float(single));
  } else if (DESTINATION_TYPE == BF16) {
    made.x = (invalid ? single | 0x400000u : single + 0x7fffu + (single >> 16 & 1u)) >> 16;
  }
  return made;
}

#define digits_of(single) (((single) & 0x7fffffu) | 0x800000u)
#define exponent_of(single) ((single) >> 23 & 0xffu)

// The quotient as a float, rounded again to an integer with halves away from zero. NaN gives 0.
FUNCTION int whole_steps(uint single, uint scale) {
  float steps = as_float(single) / as_float(scale);
  steps = is_nan(IEEE_FLOATS == 1 ? steps : as_float(single)) ? 0.0f : fmin(fmax(steps, -131072.0f), 131072.0f);
  float size = fabs(steps), tie = floor(size) + 0.5f;
  if (IEEE_FLOATS == 0 && fabs(size - tie) * 2097152.0f <= size) {
    // The quotient may be a few ulps off. The true one reaches the tie if it is past the point halfway from the float
    // below. The dividend is so close to that point times the scale that their low 32 bits tell which is larger.
    uint below = as_uint(tie) - 1u, by = exponent_of(single) + 151u - exponent_of(below) - exponent_of(scale);
    bool reaches = int((digits_of(single) << by) - (2u * digits_of(below) + 1u) * digits_of(scale)) > 0;
    steps = copysign(floor(size) + float(reaches), steps);
  }
  return int(steps + copysign(as_float(0x3effffffu), steps));  // the float just below a half
}

FUNCTION uvec2 convert_in_floats(JOB_PARAMETERS uvec2 raw, uvec2 parameters) {
  uint given = to_single(JOB raw), made = given;
  bool has_zero_point = KIND == DEQUANTIZE && is_short_integer(SOURCE_TYPE);
  float value = has_zero_point ? float(extended(raw.x, SOURCE_TYPE) - int(parameters.y)) : as_float(given);
  float scaled = value * as_float(parameters.x);
  if (KIND != CAST) made = as_uint(KIND == AFFINE ? unfused(scaled) + as_float(parameters.y) : scaled);
  bool scales_only = IEEE_FLOATS == 1 && KIND == QUANTIZE && is_minifloat(DESTINATION_TYPE);
  if (scales_only) made = (given | parameters.x) << 1 == 0u ? given : as_uint(value / as_float(parameters.x));

  // A denormal, given or made, shows only in a result that is not an integer and that has no bias added.
  if (IEEE_FLOATS == 0 && KIND == AFFINE && exponent_bits_of(SOURCE_TYPE) == 8 && !is_short_integer(DESTINATION_TYPE)) {
    if (given << 1 != 0u && exponent_of(given) < 127u - 86u && parameters.y << 1 == 0u) {
      real exact = product(decode_float(SMALL(given), 32, 8), decode_float(SMALL(parameters.x), 32, 8));
      made = encode_float(exact, 32, 8).x;
      if (made == 0x80000000u) made = parameters.y;
    }
  }
  bool invalid = (IEEE_FLOATS == 1 || class_of(SOURCE_TYPE) == FLOATING) &&
                 is_nan(as_float(IEEE_FLOATS == 1 ? made : given));
  if (EXACT_HALVES == 1 && KIND != CAST && DESTINATION_TYPE == F16) invalid = false;  // arithmetic may give any NaN
  return KIND != QUANTIZE || scales_only
             ? from_single(JOB made, invalid)
             : SMALL(uint(clamp(whole_steps(given, parameters.x) + int(parameters.y),
                                lowest(DESTINATION_TYPE), highest(DESTINATION_TYPE))));
}

// Any channel may be asked for. The result's bits above its type's size are not defined.
FUNCTION uvec4 convert(JOB_PARAMETERS uvec4 raw, uint channel) {
  if (LISTS == NO_LISTS) channel = 0u;
  uvec2 made = uvec2(raw.x, raw.y), parameters = uvec2(component(job.scales, channel), component(job.offsets, channel));
#if HAS_TABLE
  if (LISTS == LONG_LISTS || (UNIVERSAL == 1 && job.last_channel >= 4u)) {
    parameters = table[min(channel, job.last_channel)];
  }
#endif
#if MAY_USE_FLOATS
  if (IN_FLOATS == 1 && KIND != MOVE) made = convert_in_floats(JOB made, parameters);
#endif
#if MAY_USE_INTEGERS
  if (IN_FLOATS == 0) {
    made = KIND == CAST ? recode(made, SOURCE_TYPE, DESTINATION_TYPE)
                        : convert_in_integers(made, SOURCE_TYPE, DESTINATION_TYPE, KIND, parameters);
  }
#endif
  return uvec4(made.x, made.y, raw.z, raw.w);
}
)";

/// What stands for all that in a program that only moves.
inline constexpr std::string_view move_source =
    "FUNCTION uvec4 convert(JOB_PARAMETERS uvec4 raw, uint channel) { return raw; }";

}  // namespace haft::detail::gpu
