// What a conversion must give, from arithmetic in long double and the C library's rounding.
#pragma once

#include <haft/copy/conversion.hpp>

#include <algorithm>
#include <cmath>
#include <limits>

#include "layout_pair.hpp"

namespace haft::test {

/// The number nearest to `value` that has `digits` significant bits and no bit below 2^lowest; ties go to even.
inline long double nearest_with(long double value, int digits, int lowest) {
  if (value == 0 || !std::isfinite(value)) return value;
  const int last = std::max(std::ilogb(value) + 1 - digits, lowest);
  return std::ldexp(std::nearbyint(std::ldexp(value, -last)), last);
}

template <class D>
D expected_cast(long double value) {
  using limits = std::numeric_limits<D>;
  if constexpr (std::same_as<D, f16>) {
    return f16{static_cast<float>(nearest_with(value, 11, -24))};
  } else if constexpr (std::same_as<D, bf16>) {
    return bf16{static_cast<float>(nearest_with(value, 8, -133))};
  } else if constexpr (detail::short_float<D>) {  // tests/quantization checks these casts
    return D{static_cast<float>(value)};
  } else if constexpr (std::same_as<D, bool> || std::floating_point<D>) {
    return static_cast<D>(value);
  } else {
    if (std::isnan(value)) return 0;
    return static_cast<D>(std::clamp<long double>(std::nearbyint(value), limits::min(), limits::max()));
  }
}

/// An element's index along the conversion's axis.
template <class Conversion>
std::size_t channel_of([[maybe_unused]] const Conversion& conversion, [[maybe_unused]] const int64s& index) {
  if constexpr (!std::same_as<Conversion, detail::cast>) {
    if (conversion.axis) return static_cast<std::size_t>(index[static_cast<std::size_t>(*conversion.axis)]);
  }
  return 0;
}

template <class S, class D, class Conversion>
D expected_element(S given, const Conversion& conversion, std::size_t channel) {
  const auto value = static_cast<long double>(given);
  if constexpr (std::same_as<Conversion, affine>) {
    using working = std::conditional_t<(sizeof(S) > 4 || sizeof(D) > 4), double, float>;
    const volatile working product = static_cast<working>(value) * conversion.scale[channel];
    const volatile working sum = product + conversion.bias[channel];
    return expected_cast<D>(sum);
  } else if constexpr (std::same_as<Conversion, quantize>) {
    const volatile float steps = static_cast<float>(value) / conversion.scale[channel];
    const double whole = std::isnan(steps) ? 0 : std::round(steps);
    return expected_cast<D>(static_cast<float>(whole + conversion.zero_point[channel]));
  } else if constexpr (std::same_as<Conversion, dequantize>) {
    const volatile float product =
        static_cast<float>(value - conversion.zero_point[channel]) * conversion.scale[channel];
    return expected_cast<D>(product);
  } else {
    return expected_cast<D>(value);
  }
}

/// Mostly values on or next to a tie or the end of some type's range.
inline long double awkward_value(dice& random) {
  const long double sign = random.one_in(2) ? 1 : -1;
  const auto small = static_cast<long double>(random.between(0, 1200));
  switch (random.below(16)) {
    case 0:
      return random.one_in(2) ? std::numeric_limits<long double>::quiet_NaN() : sign * HUGE_VALL;
    case 1:
    case 2:
      return std::ldexp(sign, static_cast<int>(random.between(0, 65))) +
             (static_cast<long double>(random.between(-4, 4)) / 2);
    case 3:
    case 4:
      return sign * std::ldexp(static_cast<long double>(random.bits()), static_cast<int>(random.between(-95, 0)));
    case 5:  // a hair off a tie of f16 or bf16
      return sign * std::ldexp(1 + (small / 2048) + std::ldexp(sign, -static_cast<int>(random.between(24, 40))),
                               static_cast<int>(random.between(-26, 34)));
    case 6:
      return sign * std::nextafter(static_cast<float>(random.between(0, 3)) + 0.5F, random.one_in(2) ? 0.F : 9.F);
    default:
      return sign * small / 4;
  }
}

}  // namespace haft::test
