// What `copy` can do to each element on its way: the arguments and their checks.
#pragma once

#include <haft/core/quantization.hpp>
#include <haft/detail/base/exact_float.hpp>
#include <haft/detail/host_copy/element_cast.hpp>
#include <haft/layout/geometry.hpp>

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <type_traits>
#include <utility>

namespace haft {

/// Makes `copy` compute source * scale + bias and cast that to the destination's type. The product and the sum are
/// each rounded, in float, or in double where either element type has 8 bytes or more.
///
///     haft::affine{.scale = 1.F / 255}
///     haft::affine{.axis = 0, .scale = scales, .bias = {-1.F, 0.F, 1.F}}
struct affine {
  detail::designators_only name_the_fields = detail::use_designators;
  std::optional<axis_index> axis = std::nullopt;  ///< The axis that the lists run along.
  channel_values<float> scale = 1.F;
  channel_values<float> bias = 0.F;
};

/// The `affine` for (source - mean) / deviation, with up to four channels along `axis`. Its scale is 1 / deviation and
/// its bias -mean / deviation, so the last bit can differ from that of a subtraction and a division.
///
///     haft::normalize(0, {123.675F, 116.28F, 103.53F}, {58.395F, 57.12F, 57.375F})
template <std::size_t Channels>
// NOLINTBEGIN(modernize-avoid-c-arrays): only an array is deduced from a braced list, with its length
constexpr affine normalize(std::int64_t axis, const float (&mean)[Channels], const float (&deviation)[Channels]) {
  return [&]<std::size_t... C>(std::index_sequence<C...>) {
    return affine{.axis = axis,
                  .scale = {detail::quotient(1, deviation[C])...},
                  .bias = {detail::quotient(-mean[C], deviation[C])...}};
  }(std::make_index_sequence<Channels>{});
}
// NOLINTEND(modernize-avoid-c-arrays)

namespace detail {

/// The conversion when the caller gives none: `element_cast`, which is a plain move between equal types.
struct cast {};

template <class T>
concept conversion =
    std::same_as<T, cast> || std::same_as<T, affine> || std::same_as<T, quantize> || std::same_as<T, dequantize>;

/// Checks a conversion's arguments against the extents of the copy.
template <class S, class D, class Conversion>
result<void> check_conversion(const Conversion& given, std::span<const std::int64_t> extents) {
  static_assert(conversion<Conversion>, "haft: a conversion is a haft::affine, a haft::quantize or a haft::dequantize");
  if constexpr (std::same_as<Conversion, affine>) {
    HAFT_TRY(check_channel_values("scale", given.scale, given.axis, extents));
    return check_channel_values("bias", given.bias, given.axis, extents);
  } else if constexpr (std::same_as<Conversion, quantize>) {
    static_assert(real<S> && quantized<D>,
                  "haft: quantize goes from floating point to an integer of up to 32 bits; else use haft::affine");
    if constexpr (quantized<D>) return check_quantization<D>(given, extents);
  } else if constexpr (std::same_as<Conversion, dequantize>) {
    static_assert(quantized<S> && real<D>,
                  "haft: dequantize goes from an integer of up to 32 bits to floating point; else use haft::affine");
    if constexpr (quantized<S>) return check_quantization<S>(given, extents);
  }
  return {};
}

}  // namespace detail
}  // namespace haft
