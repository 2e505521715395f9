// Meson compiles this file, alone in its program, with -ffast-math and -ffp-contract=fast.
#include "fast_math_kernels.hpp"

#include <array>

namespace haft::test {

detail::engine::conversion_kernels fast_math_kernels(std::size_t nth, detail::engine::vector_level level) {
  const auto list = [level]<class... S, class... D, class... Conversion>(conversion_of<S, D, Conversion>...) {
    return std::array{detail::engine::conversion_kernels_at<S, D, Conversion>(level)...};
  };
  return std::apply(list, fast_math_conversions{})[nth];
}

}  // namespace haft::test
