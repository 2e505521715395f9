// Meson compiles this file, alone in its program, with -ffast-math and -ffp-contract=fast.
#include "fast_math_kernels.hpp"

#include <array>
#include <bit>

namespace haft::test {

detail::engine::conversion_kernels fast_math_kernels(std::size_t nth, detail::engine::vector_level level) {
  const auto list = [level]<class... S, class... D, class... Conversion>(conversion_of<S, D, Conversion>...) {
    return std::array{detail::engine::conversion_kernels_at<S, D, Conversion>(level)...};
  };
  return std::apply(list, fast_math_conversions{})[nth];
}

// Flattened, so that the linker cannot give it another file's check.
[[gnu::flatten]] bool fast_math_accepts_scale(std::uint32_t bits) {
  return detail::check_quantization({.scale = std::bit_cast<float>(bits)}, {}, dtype::u8).has_value();
}

// NOLINTNEXTLINE(modernize-avoid-c-arrays): as `normalize` takes them
affine fast_math_normalize(const float (&mean)[4], const float (&deviation)[4]) {
  return normalize(0, mean, deviation);
}

}  // namespace haft::test
