// What `copy` can do to each element on its way: the arguments, their checks and their meaning.
#pragma once

#include <haft/copy/element_cast.hpp>
#include <haft/core/quantization.hpp>
#include <haft/layout/geometry.hpp>

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <type_traits>

namespace haft {

/// Makes `copy` compute source * scale + bias and cast that to the destination's type. The product and the sum are
/// each rounded, in float, or in double where either element type has 8 bytes or more.
///
///     haft::affine{.scale = 1.F / 255}
///     haft::affine{.axis = 0, .scale = scales, .bias = biases}
struct affine {
  std::optional<std::int64_t> axis = std::nullopt;  ///< The axis that the lists run along.
  axis_values<float> scale = 1.F;
  axis_values<float> bias = 0.F;
};

namespace detail {

/// The conversion when the caller gives none: `element_cast`, which is a plain move between equal types.
struct cast {};

template <class T>
concept conversion =
    std::same_as<T, cast> || std::same_as<T, affine> || std::same_as<T, quantize> || std::same_as<T, dequantize>;

/// Checks a conversion's arguments against the extents of the copy.
template <class S, class D, class Conversion>
result<void> check_conversion(const Conversion& given, std::span<const std::int64_t> extents) {
  static_assert(conversion<Conversion>, "a conversion is a haft::affine, a haft::quantize or a haft::dequantize");
  if constexpr (std::same_as<Conversion, affine>) {
    HAFT_TRY(check_axis_values("scale", given.scale, given.axis, extents));
    return check_axis_values("bias", given.bias, given.axis, extents);
  } else if constexpr (std::same_as<Conversion, quantize>) {
    static_assert(real<S> && quantized<D>,
                  "quantize goes from floating point to an integer of up to 32 bits; for other types use haft::affine");
    if constexpr (quantized<D>) return check_quantization<D>(given, extents);
  } else if constexpr (std::same_as<Conversion, dequantize>) {
    static_assert(
        quantized<S> && real<D>,
        "dequantize goes from an integer of up to 32 bits to floating point; for other types use haft::affine");
    if constexpr (quantized<S>) return check_quantization<S>(given, extents);
  }
  return {};
}

/// Makes the compiler round `value` here, and not fuse the multiplication that made it with the addition that follows.
template <class T>
[[gnu::always_inline]] inline void keep_rounded([[maybe_unused]] T& value) noexcept {
#if defined(__clang__)
  // clang fuses only within one expression.
#elif defined(__x86_64__)
  asm("" : "+v"(value));
#elif defined(__aarch64__)
  asm("" : "+w"(value));
#else
  asm("" : "+m"(value));
#endif
}

/// Converts one element, whose index along the conversion's axis is `index`.
template <class D, class S>
D convert_element(S value, cast /*conversion*/, std::size_t /*index*/) noexcept {
  return element_cast<D>(value);
}

template <class D, class S>
D convert_element(S value, const affine& given, std::size_t index) noexcept {
  using working = std::conditional_t<(sizeof(S) > 4 || sizeof(D) > 4), double, float>;
  working product = element_cast<working>(value) * static_cast<working>(given.scale[index]);
  keep_rounded(product);
  return element_cast<D>(product + static_cast<working>(given.bias[index]));
}

template <class D, class S>
D convert_element(S value, const quantize& given, std::size_t index) noexcept {
  const float steps = element_cast<float>(value) / given.scale[index];
  const double whole = steps == steps ? __builtin_round(steps) : 0;
  return element_cast<D>(static_cast<float>(whole + given.zero_point[index]));
}

template <class D, class S>
D convert_element(S value, const dequantize& given, std::size_t index) noexcept {
  return element_cast<D>(static_cast<float>(std::int64_t{value} - given.zero_point[index]) * given.scale[index]);
}

}  // namespace detail
}  // namespace haft
