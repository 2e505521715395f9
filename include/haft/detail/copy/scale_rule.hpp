// How `dynamic_quantize_blocks` finds a block's scale from its range. The GPUs' kernels give the same bits.
#pragma once

#include <haft/core/quantization.hpp>
#include <haft/detail/copy/narrow_job.hpp>

#include <algorithm>
#include <bit>
#include <cstdint>

namespace haft::detail {

/// How many steps of the scale a block's size may take: the largest value on both sides of the zero point, or with a
/// zero point for each block, the whole range of the type.
constexpr float steps_of(dtype codes, bool has_zero_points, std::int32_t zero_point) noexcept {
  if (is_real(codes)) {
    const minifloat_format format{facts_of(codes).exponent_bits};
    return format.decode(format.largest());
  }
  const auto [lowest, highest] = range_of(codes);
  return static_cast<float>(has_zero_points ? highest - lowest : std::min(highest - zero_point, zero_point - lowest));
}

inline float steps_of(const narrow_job& job) noexcept {
  return steps_of(job[narrow_job::destination].type, job.has_zero_points(), job.zero_point);
}

/// A scale as it is stored, and its value.
struct stored_scale {
  std::uint32_t pattern;
  float value;
};

/// It is size / steps, rounded to the type and kept finite. A power of two is chosen as the OCP Microscaling formats
/// prescribe: it gives the size and the steps the same exponent.
inline stored_scale scale_for(float size, float steps, dtype type) noexcept {
  if (type == dtype::f8_e8m0) {
    const std::uint32_t lower = (bits_of(steps) >> 23) - 127;
    const std::uint32_t pattern = std::min(std::max(bits_of(size) >> 23, lower) - lower, 254U);
    return {pattern, f8_e8m0::from_bits(static_cast<std::uint8_t>(pattern))};
  }
  const float exact = quotient(size, steps);
  if (type == dtype::f32) {
    const std::uint32_t pattern = std::min(bits_of(exact), 0x7f7fffffU);
    return {pattern, std::bit_cast<float>(pattern)};
  }
  const bool is_f16 = type == dtype::f16;
  const std::uint16_t pattern =
      std::min<std::uint16_t>(is_f16 ? f16{exact}.bits : bf16{exact}.bits, is_f16 ? 0x7bff : 0x7f7f);
  return {pattern, is_f16 ? float{f16::from_bits(pattern)} : float{bf16::from_bits(pattern)}};
}

}  // namespace haft::detail
