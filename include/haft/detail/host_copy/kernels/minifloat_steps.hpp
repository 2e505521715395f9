// The floats of 8 and 4 bits in vectors, with the same bits as `minifloat_format` gives. The format is a value, so one
// kernel can serve all three.
#pragma once

#include <haft/core/minifloat.hpp>
#include <haft/detail/host_copy/kernels/vectors.hpp>

#include <bit>
#include <cstddef>
#include <cstdint>

namespace haft::detail::engine {

/// A pattern's digits go to their place in an f16, whose conversion sees to subnormal numbers. A power of two then
/// makes up for the other bias.
struct minifloat_reading {
  std::int16_t size_bits;
  std::int16_t size_factor;
  std::uint16_t sign_factor;
  std::int16_t overflow;
  float factor;

  constexpr minifloat_reading(minifloat_format of) noexcept
      : size_bits(static_cast<std::int16_t>((1U << of.sign_place()) - 1)),
        size_factor(static_cast<std::int16_t>(1U << (10 - of.fraction_bits()))),
        sign_factor(static_cast<std::uint16_t>(0x8000U >> of.sign_place())),
        overflow(static_cast<std::int16_t>(of.overflow())),
        factor(std::bit_cast<float>((142 - of.bias()) << 23)) {}
};

template <class Isa>
struct minifloat_steps {
  static constexpr std::size_t count = Isa::width / 4;
  using floats = typename Isa::floats;
  using integers = typename Isa::integers;

  /// Reads one pattern from each byte, for so many vectors in a row.
  template <std::size_t Vectors = 1>
  HAFT_DETAIL_INLINE static void read(floats* values, const std::byte* from, const minifloat_reading& how) noexcept {
    using words = vec<std::int16_t, Vectors * count>;
    words wide;
    Isa::load_bytes_as_words(wide, from);
    const words size = wide & how.size_bits;
    const auto sign = words(vec<std::uint16_t, Vectors * count>(wide ^ size) * how.sign_factor);
    const words halves = sign | (size > how.overflow ? words{} + std::int16_t{0x7e00} : size * how.size_factor);
    floats factor;
    Isa::broadcast(factor, how.factor);
    HAFT_DETAIL_UNROLL(2)
    for (std::size_t k = 0; k < Vectors; ++k) {
      floats some;
      Isa::load_f16(some, reinterpret_cast<const std::byte*>(&halves) + (2 * count * k));
      auto product = typename Isa::vector(some * factor);
      Isa::settle(product);
      values[k] = floats(product);
    }
  }

  /// No number gets a magnitude above `most`.
  HAFT_DETAIL_INLINE static void encode(integers& patterns, const floats& values, minifloat_format format,
                                        std::uint32_t most) noexcept {
    const auto number = [](std::uint32_t value) { return static_cast<std::int32_t>(value); };
    const std::int32_t shift = number(23 - format.fraction_bits());
    const std::int32_t rebias = number((127 - format.bias()) << 23);
    const integers size = integers(values) & INT32_MAX;
    // The last digit of this float is worth the smallest subnormal number, so adding it does the rounding.
    const std::int32_t magic = rebias + ((shift + 1) << 23);
    const integers zeros = size >> 31;  // nvcc 13.0 crashes on folding a constant vector of 64 bytes
    const integers subnormal = integers(floats(size) + floats(zeros + magic)) - magic;
    const integers normal = (size - rebias + ((1 << (shift - 1)) - 1) + ((size >> shift) & 1)) >> shift;
    const integers rounded = size < rebias + (1 << 23) ? subnormal : normal;
    const integers sign = (integers(values) >> 31) & (1 << format.sign_place());
    const integers nan = format.nan() == 0 ? zeros : sign | number(format.nan());
    patterns = size > 0x7f800000 ? nan : sign | (rounded < number(most) ? rounded : zeros + number(most));
  }

  /// Divides, but where both are zero it leaves the zero.
  HAFT_DETAIL_INLINE static void divide(floats& values, const floats& scales) noexcept {
    const integers either = (integers(values) | integers(scales)) & INT32_MAX;
    Isa::divide(values, floats(either == 0 ? either + std::bit_cast<std::int32_t>(1.F) : integers(scales)));
  }
};

}  // namespace haft::detail::engine
