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

/// Whether `convert_in_floats` may be used.
inline bool converts_in_floats(const element_conversion& conversion, float_quality floats) noexcept {
  const auto is_exact_in_float = [](dtype type) { return size_of(type) <= 2 || type == dtype::f32; };
  const dtype from = conversion.source, to = conversion.destination;
  const conversion_kind kind = conversion.kind;
  if (kind == conversion_kind::move || floats == float_quality::rough) return false;
  if (from == dtype::bf16 && to == dtype::f32 && kind == conversion_kind::cast) return false;  // NaN keeps its bits
  if (kind == conversion_kind::cast) return is_exact_in_float(from) && is_exact_in_float(to);
  if (kind == conversion_kind::affine && std::max(size_of(from), size_of(to)) > 4) return false;
  if (kind == conversion_kind::quantize && size_of(to) > 2) return false;

  // With moderate scales and biases, only an extreme element can lead to a denormal, and the kernel looks for those.
  const auto is_moderate = [](float value) { return (std::bit_cast<uint>(value) >> 23 & 0xffU) - (127 - 40) <= 80; };
  for (std::size_t i = 0; i < channels_of(conversion); ++i) {
    const uint offset = channel_parameters::of(conversion, i).offset;
    if (kind == conversion_kind::dequantize && size_of(from) > 2 && offset != 0) return false;
    if (floats == float_quality::ieee) continue;
    if (!is_moderate(conversion.scale[i])) return false;
    if (kind == conversion_kind::affine && offset != 0 && !is_moderate(conversion.bias[i])) return false;
  }
  return true;
}

/// `parameters` are the bits of a channel's scale, and of its bias or zero point.
inline constexpr std::string_view convert_source = R"(
FUNCTION real rounded(real a, uint type) { return decode(encode(a, type), type); }

FUNCTION uvec2 convert_in_integers(uvec2 raw, uint from, uint to, uint kind, uvec2 parameters) {
  if (kind == CAST) return recode(raw, from, to);
  uint working = kind == AFFINE && max(bytes_of(from), bytes_of(to)) == 8u ? F64 : F32;
#if DOUBLES
  if (working == F64) {
    return recode(affine_in_double(recode(raw, from, F64), as_float(parameters.x), as_float(parameters.y)), F64, to);
  }
#endif
  real value = decode(raw, from), scale = decode(SMALL(parameters.x), F32);
  real offset = decode(SMALL(parameters.y), kind == AFFINE ? F32 : I32);
  if (kind == DEQUANTIZE) value = sum(value, MAKE(real)(offset.digits, 0, !offset.negative, false));
  if (from != working) value = rounded(value, working);
  value = rounded(kind == QUANTIZE ? quotient(value, scale) : product(value, scale), working);
  if (kind == QUANTIZE && (value.invalid || value.exponent < 0)) {
    uvec2 whole = value.invalid ? SMALL(0u) : shifted_rounded(value.digits, value.exponent, true);
    value = MAKE(real)(whole, 0, value.negative, false);
  }
  return encode(kind == DEQUANTIZE ? value : rounded(sum(value, offset), working), to);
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

// These four are for integers of up to 16 bits.
#define is_short_integer(type) ((class_of(type) == SIGNED || class_of(type) == UNSIGNED) && bytes_of(type) <= 2u)
FUNCTION int highest(uint type) { return (1 << (8u * bytes_of(type) - uint(class_of(type) == SIGNED))) - 1; }
FUNCTION int lowest(uint type) { return class_of(type) == SIGNED ? ~highest(type) : 0; }
FUNCTION int extended(uint raw, uint type) {
  return type == I8 ? int(raw << 24) >> 24 : type == I16 ? int(raw << 16) >> 16 : int(raw);
}

FUNCTION float to_float(uvec2 raw, uint type) {
  if (is_short_integer(type) || type == I32) return float(extended(raw.x, type));
  if (type != F16) return as_float(recode(raw, type, F32).x);
  float value = from_half(raw.x);
  return is_nan(value) ? as_float((raw.x & 0x8000u) << 16 | 0x7fc00000u | raw.x << 13) : value;
}

FUNCTION uvec2 from_float(float value, bool invalid, uint type) {
  uint single = as_uint(value);
  if (is_short_integer(type)) {  // adding 1.5 * 2^23 rounds to an integer, which the sum's low bits hold
    float near = invalid ? 0.0f : fmin(fmax(value, float(lowest(type))), float(highest(type)));
    return SMALL(as_uint(near + 12582912.0f));
  }
  uint half_nan = (single >> 16 & 0x8000u) | 0x7e00u | (single >> 13 & 0x1ffu);
  if (type == F16) return SMALL(invalid ? half_nan : to_half(value));
  if (type == BF16) return SMALL((invalid ? single | 0x400000u : single + 0x7fffu + (single >> 16 & 1u)) >> 16);
  return recode(SMALL(single), F32, type);
}

// Its z is 1 if floats that are not IEEE 754's may have given a wrong result.
FUNCTION uvec4 convert_in_floats(JOB_PARAMETERS uvec2 raw, uint from, uint to, uint kind, uvec2 parameters) {
  float element = to_float(raw, from), scale = as_float(parameters.x), value = element;
  if (kind == QUANTIZE) {
    value = element / scale;
    value = is_nan(IEEE_FLOATS == 1 ? value : element) ? 0.0f : fmin(fmax(value, -131072.0f), 131072.0f);
    bool is_near_tie = fabs(value - floor(value) - 0.5f) <= fabs(value) / 1048576.0f;
    // Adding the float just below a half, and cutting, rounds halves away from zero.
    int whole = int(value + copysign(as_float(0x3effffffu), value));
    return uvec4(uint(clamp(whole + int(parameters.y), lowest(to), highest(to))), 0u, uint(is_near_tie), 0u);
  }
  if (kind == DEQUANTIZE && bytes_of(from) <= 2u) value = float(extended(raw.x, from) - int(parameters.y));
  if (kind == DEQUANTIZE) value *= scale;
  if (kind == AFFINE) value = unfused(element * scale) + as_float(parameters.y);
  uint size = as_uint(element) & 0x7fffffffu;
  bool is_extreme = class_of(from) == FLOATING && size != 0u && (size >> 23) - (127u - 60u) > 120u;
  bool invalid = IEEE_FLOATS == 1 ? is_nan(value) : class_of(from) == FLOATING && is_nan(element);
  uvec2 made = from_float(value, invalid, to);
  return uvec4(made.x, made.y, uint(kind == AFFINE && is_extreme && !is_short_integer(to)), 0u);
}

// Any channel may be asked for. The result's bits above its type's size are not defined.
FUNCTION uvec4 convert(JOB_PARAMETERS uvec4 raw, uint channel) {
  if (KIND == MOVE) return raw;
  if (LISTS == NO_LISTS) channel = 0u;
  uvec2 parameters = uvec2(component(job.scales, channel), component(job.offsets, channel));
#if HAS_TABLE
  if (LISTS == LONG_LISTS || job.last_channel >= 4u) parameters = table[min(channel, job.last_channel)];
#endif
  if (IN_FLOATS != 0u) {
    uvec4 made = convert_in_floats(JOB uvec2(raw.x, raw.y), SOURCE_TYPE, DESTINATION_TYPE, KIND, parameters);
    if (IEEE_FLOATS == 1 || made.z == 0u) return made;
  }
  uvec2 exact = convert_in_integers(uvec2(raw.x, raw.y), SOURCE_TYPE, DESTINATION_TYPE, KIND, parameters);
  return uvec4(exact.x, exact.y, 0u, 0u);
}
)";

}  // namespace haft::detail::gpu
