// Conversions that were compiled with -ffast-math, behind functions that pass no floating-point value.
#pragma once

#include <haft/detail/host_copy/kernels/convert.hpp>

#include <cstdint>
#include <tuple>

namespace haft::test {

template <class S, class D, class Conversion = detail::cast>
struct conversion_of {};

/// Between them these take every floating-point step of every kernel.
using fast_math_conversions =
    std::tuple<conversion_of<float, std::uint8_t>, conversion_of<float, std::int32_t>, conversion_of<float, bool>,
               conversion_of<float, std::int64_t>, conversion_of<float, f16>, conversion_of<float, bf16>,
               conversion_of<f16, float>, conversion_of<bf16, std::int16_t>, conversion_of<double, std::int16_t>,
               conversion_of<double, f16>, conversion_of<double, bool>, conversion_of<std::int32_t, bf16>,
               conversion_of<std::uint64_t, bf16>, conversion_of<long double, std::uint64_t>,
               conversion_of<long double, bool>, conversion_of<std::uint8_t, float, affine>,
               conversion_of<std::uint8_t, std::int8_t, affine>, conversion_of<float, bf16, affine>,
               conversion_of<double, float, affine>, conversion_of<float, std::int8_t, quantize>,
               conversion_of<double, std::int32_t, quantize>, conversion_of<std::int16_t, f16, dequantize>>;

/// The kernels of the conversion that is `nth` in that list.
detail::engine::conversion_kernels fast_math_kernels(std::size_t nth, detail::engine::vector_level level);

/// Whether a quantization may have the scale with these bits.
bool fast_math_accepts_scale(std::uint32_t bits);

// NOLINTNEXTLINE(modernize-avoid-c-arrays): as `normalize` takes them
affine fast_math_normalize(const float (&mean)[4], const float (&deviation)[4]);

}  // namespace haft::test
