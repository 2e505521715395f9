// What a conversion does to one element. The vector kernels and the devices' kernels give the same bits.
#pragma once

#include <haft/copy/conversion.hpp>
#include <haft/copy/element_cast.hpp>
#include <haft/copy/kernels/vectors.hpp>

#include <concepts>
#include <cstdint>
#include <type_traits>

namespace haft::detail {

/// `offset` is the bias or the zero point.
template <class D, class Conversion, class S, class Offset>
D convert_element(S value, float scale, Offset offset) noexcept {
  // Each step is rounded, whether the processor would fuse two or keep more bits than the type has.
  const auto rounded = [](auto step) {
    engine::keep_rounded(step);
    return step;
  };
  if constexpr (std::same_as<Conversion, affine>) {
    using working = std::conditional_t<(sizeof(S) > 4 || sizeof(D) > 4), double, float>;
    const working product = rounded(rounded(element_cast<working>(value)) * static_cast<working>(scale));
    return element_cast<D>(rounded(product + static_cast<working>(offset)));
  } else if constexpr (std::same_as<Conversion, quantize>) {
    const float steps = rounded(rounded(element_cast<float>(value)) / scale);
    const double whole = __builtin_isnan(steps) ? 0 : __builtin_round(steps);
    return element_cast<D>(rounded(static_cast<float>(whole + offset)));
  } else {
    return element_cast<D>(rounded(rounded(static_cast<float>(std::int64_t{value} - offset)) * scale));
  }
}

}  // namespace haft::detail
