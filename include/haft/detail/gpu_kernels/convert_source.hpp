// `convert_element` in OpenCL C, with the same results bit for bit.
//
// Types and kinds are values. Most programs pass constants, so that one path is left; the program for small copies
// passes arguments. Saturation and what becomes of a NaN are spelled out, as drivers differ there.
#pragma once

#include <haft/copy/request.hpp>

#include <string_view>

namespace haft::detail::gpu {

static_assert(static_cast<int>(dtype::u64) == 8 && static_cast<int>(dtype::long_double) == 13 &&
                  static_cast<int>(conversion_kind::dequantize) == 4,
              "the kernels declare these too");

inline constexpr std::string_view convert_source = R"(
enum { BOOL, I8, U8, I16, U16, I32, U32, I64, U64, F16, BF16, F32, F64, BYTES16 };
enum { MOVE, CAST, AFFINE, QUANTIZE, DEQUANTIZE };

// An element, in the low bits.
#if SOURCE_BYTES > 4 || DESTINATION_BYTES > 4
typedef ulong bits;
typedef long signed_bits;
#else
typedef uint bits;
typedef int signed_bits;
#endif
#define BITS (8 * (uint)sizeof(bits))

INLINE uint bytes_of(uint type) {
  if (type <= U64) return type == BOOL ? 1 : 1U << ((type - 1) / 2);
  return type <= BF16 ? 2 : 4U << (type - F32);
}
INLINE bool is_signed(uint type) { return type <= U64 && (type & 1) != 0; }
INLINE bits highest(uint type) { return ~(bits)0 >> (BITS - 8 * bytes_of(type) + is_signed(type)); }
INLINE signed_bits lowest(uint type) { return is_signed(type) ? (signed_bits)~highest(type) : 0; }
INLINE float power_of_two(int exponent) { return as_float((exponent + 127) << 23); }

INLINE bits extended(bits raw, uint type) {
  const uint spare = BITS - 8 * bytes_of(type);
  return is_signed(type) ? (bits)((signed_bits)(raw << spare) >> spare) : raw;
}

INLINE float widen_f16(uint raw) {
  if (!HALF_DENORMALS && (raw & 0x7c00) == 0) {  // a count of 2^-24
    return as_float((raw << 16 & 0x80000000) | as_uint((float)(raw & 0x3ff) * 0x1p-24f));
  }
  const ushort stored = (ushort)raw;
  const float wide = vload_half(0, (const half*)&stored);
  return isnan(wide) ? as_float((raw << 16 & 0x80000000) | 0x7fc00000 | (raw << 13)) : wide;
}

INLINE uint narrow_to_f16(float value) {
  if (!HALF_DENORMALS && fabs(value) < 0x1p-14f) {
    return (as_uint(value) >> 16 & 0x8000) | (uint)rint(fabs(value) * 0x1p24f);
  }
  ushort stored;
  vstore_half_rte(value, 0, (half*)&stored);
  return stored;
}

INLINE uint nan_to_f16(uint single) { return (single >> 16 & 0x8000) | 0x7e00 | (single >> 13 & 0x1ff); }

INLINE uint narrow_to_bf16(uint single) {
  return ((single & 0x7fffffff) > 0x7f800000 ? single | 0x00400000 : single + 0x7fff + ((single >> 16) & 1)) >> 16;
}

// Of any type but F64.
INLINE float to_float(bits raw, uint type) {
  if (type <= U16) return (float)(int)extended(raw, type);
  if (type <= U64) return is_signed(type) ? (float)(signed_bits)extended(raw, type) : (float)raw;
  return type == F16 ? widen_f16((uint)raw) : as_float(type == BF16 ? (uint)raw << 16 : (uint)raw);
}

#if DOUBLES
#pragma OPENCL EXTENSION cl_khr_fp64 : enable

INLINE double widen_float(float value) {
  const ulong single = as_uint(value);
  return isnan(value) ? as_double((single >> 31 << 63) | 0x7ff8000000000000 | (single << 41 >> 12)) : (double)value;
}
#endif

INLINE bits from_float(float value, uint type) {
  if (type == BOOL) return (as_uint(value) << 1) != 0;
  if (type <= U16) {
    const float near = isnan(value) ? 0.0f : fmin(fmax(value, (float)lowest(type)), (float)highest(type));
    return as_uint(near + 0x1.8p23f);  // the sum is rounded to an integer, which its low bits hold
  }
  if (type <= U64) {
    if (value >= power_of_two(8 * bytes_of(type) - is_signed(type))) return highest(type);
    if (!(value > (float)lowest(type))) return isnan(value) ? 0 : (bits)lowest(type);
    return is_signed(type) ? (bits)(signed_bits)rint(value) : (bits)rint(value);
  }
#if DOUBLES
  if (type == F64) return as_ulong(widen_float(value));
#endif
  if (type == F16) return isnan(value) ? nan_to_f16(as_uint(value)) : narrow_to_f16(value);
  return type == BF16 ? narrow_to_bf16(as_uint(value)) : as_uint(value);
}

#if DOUBLES
INLINE double to_double(bits raw, uint type) {
  if (type <= U64) return is_signed(type) ? (double)(signed_bits)extended(raw, type) : (double)raw;
  return type == F64 ? as_double(raw) : widen_float(to_float(raw, type));
}

INLINE bits from_double(double value, uint type) {
  const ulong raw = as_ulong(value);
  if (type == F64) return raw;
  if (type == BOOL) return (raw << 1) != 0;
  if (type <= U64) {
    if (value >= (double)highest(type)) return highest(type);
    if (!(value > (double)lowest(type))) return isnan(value) ? 0 : (bits)lowest(type);
    return is_signed(type) ? (bits)(signed_bits)rint(value) : (bits)rint(value);
  }
  uint single = as_uint((float)value);
  if (isnan(value)) {
    single = (uint)(raw >> 63 << 31) | 0x7fc00000 | (uint)(raw << 12 >> 41);
  } else if (type != F32 && (double)as_float(single) != value) {  // cut, and mark the loss, so as to round only once
    single = (single - (fabs((double)as_float(single)) > fabs(value))) | 1;
  }
  return from_float(as_float(single), type);
}
#endif

// From an integer to another, or to a 16-bit format.
INLINE bits from_integer(bits raw, uint from, uint to) {
  const bits value = extended(raw, from);
  const bool negative = is_signed(from) && (signed_bits)value < 0;
  if (to == BOOL) return value != 0;
  if (to <= U64) return negative ? (bits)max((signed_bits)value, lowest(to)) : min(value, highest(to));
  if (from <= U16) return from_float(to_float(raw, from), to);
  const bits magnitude = negative ? -value : value;
  const int cut = max((int)(BITS - 24) - (int)clz(magnitude), 0);
  const uint kept = (uint)(magnitude >> cut) | (magnitude >> cut << cut != magnitude);
  return from_float((float)kept * (negative ? -power_of_two(cut) : power_of_two(cut)), to);
}

#if EXACT_DIVISION
INLINE float divide(float value, float scale) { return value / scale; }
#else
// Of a finite number that is not zero: 24 bits, of which the first is set.
INLINE uint significand_of(uint magnitude, int* exponent) {
  const uint given = magnitude < 0x00800000 ? magnitude : (magnitude & 0x007fffff) | 0x00800000;
  const int shift = (int)clz(given) - 8;
  *exponent = max((int)(magnitude >> 23), 1) - shift;
  return given << shift;
}

// Corrects the device's estimate by its remainder. A result that is far outside any integer's range stays so,
// and zero over zero is zero, which quantizes as NaN does.
INLINE float divide(float value, float scale) {
  const uint magnitude = as_uint(value) & 0x7fffffff, scale_magnitude = as_uint(scale) & 0x7fffffff;
  value = as_float(as_uint(value) ^ (as_uint(scale) & 0x80000000));
  if (magnitude == 0 || magnitude >= 0x7f800000) return value;
  if (scale_magnitude == 0) return copysign(INFINITY, value);
  int exponent, scale_exponent;
  uint above = significand_of(magnitude, &exponent);
  const int below = (int)significand_of(scale_magnitude, &scale_exponent);
  if (above < (uint)below) above *= 2, --exponent;
  uint quotient = (uint)((float)above / (float)below * 0x1p23f);
  int rest = (int)((above << 23) - quotient * (uint)below);
  for (; 2 * rest < -below; rest += below) --quotient;
  for (; 2 * rest > below; rest -= below) ++quotient;
  return copysign((float)quotient * power_of_two(clamp(exponent - scale_exponent, -64, 64) - 23), value);
}
#endif

INLINE bits quantize(float value, uint type, float scale, int zero_point) {
  const float steps = divide(value, scale);
  if (type <= U16) {
    // Adding the float just below a half, and cutting, rounds halves away from zero.
    const float near = isnan(steps) ? 0.0f : fmin(fmax(steps, -0x1p17f), 0x1p17f);
    const int rounded = (int)(near + copysign(0x1.fffffep-2f, near));
    return (bits)clamp(rounded + zero_point, (int)lowest(type), (int)highest(type));
  }
  const long whole = isnan(steps) ? 0 : (long)round(fmin(fmax(steps, -0x1p40f), 0x1p40f));
  return from_float((float)(whole + zero_point), type);
}

INLINE float dequantize(bits raw, uint type, float scale, int zero_point) {
  if (type <= U16) return (float)((int)extended(raw, type) - zero_point) * scale;
  return (float)((type == I32 ? (long)(int)raw : (long)raw) - zero_point) * scale;
}

// The result's bits above its type's size are not defined.
INLINE bits convert(bits raw, uint from, uint to, uint kind, uint2 parameters) {
  const float scale = as_float(parameters.x);
  if (kind == MOVE) return raw;
  if (kind == CAST && from <= U64 && to <= BF16) return from_integer(raw, from, to);
#if DOUBLES
  if (kind == CAST ? from == F64 || to == F64 : kind == AFFINE && max(bytes_of(from), bytes_of(to)) == 8) {
    const double value = to_double(raw, from);
    return from_double(kind == CAST ? value : value * (double)scale + (double)as_float(parameters.y), to);
  }
  float value = from == F64 ? (float)as_double(raw) : to_float(raw, from);
#else
  float value = to_float(raw, from);
#endif
  if (kind == QUANTIZE) return quantize(value, to, scale, as_int(parameters.y));
  if (kind == DEQUANTIZE) value = dequantize(raw, from, scale, as_int(parameters.y));
  if (kind == AFFINE) value = value * scale + as_float(parameters.y);
  return kind != CAST && to == F16 ? narrow_to_f16(value) : from_float(value, to);
}
)";

}  // namespace haft::detail::gpu
