// What a conversion does to one element. The vector kernels and the devices' kernels give the same bits.
#pragma once

#include <haft/copy/conversion.hpp>
#include <haft/detail/base/exact_float.hpp>
#include <haft/detail/host_copy/element_cast.hpp>

#include <algorithm>
#include <concepts>
#include <cstdint>
#include <type_traits>

namespace haft::detail {

/// `offset` is the bias or the zero point.
template <class D, class Conversion, class S, class Offset>
D convert_element(S value, float scale, Offset offset) noexcept {
  if constexpr (std::same_as<Conversion, affine>) {
    using working = std::conditional_t<(sizeof(S) > 4 || sizeof(D) > 4), double, float>;
    const working product = settled(settled(element_cast<working>(value)) * static_cast<working>(scale));
    return element_cast<D>(settled(product + static_cast<working>(offset)));
  } else if constexpr (std::same_as<Conversion, quantize> && is_minifloat<D>) {
    const float given = settled(element_cast<float>(value));
    const bool is_undefined = (bits_of(given) | bits_of(scale)) << 1 == 0;
    return D::from_bits(D::format.encode(is_undefined ? given : quotient(given, scale), D::format.largest()));
  } else if constexpr (std::same_as<Conversion, dequantize> && is_minifloat<S>) {
    return element_cast<D>(settled(settled(static_cast<float>(value)) * scale));
  } else if constexpr (std::same_as<Conversion, quantize>) {
    const float steps = quotient(settled(element_cast<float>(value)), scale);
    // Beyond 2^40 every result saturates. Up to there, a double holds a float plus a half closely enough to truncate.
    const double bounded = is_nan(steps) ? 0 : std::clamp<double>(steps, -0x1p40, 0x1p40);
    const auto whole = static_cast<std::int64_t>(bounded + __builtin_copysign(0.5, bounded));
    return element_cast<D>(settled(static_cast<float>(whole + offset)));
  } else {
    return element_cast<D>(settled(settled(static_cast<float>(std::int64_t{value} - offset)) * scale));
  }
}

}  // namespace haft::detail
