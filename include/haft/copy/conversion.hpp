// What `copy` can do to each element on its way: the arguments and their checks.
//
// No compiler flag changes a result, in any file of the program. Nor does the thread's floating-point mode on x86-64
// and AArch64: if the thread flushes subnormal numbers or rounds another way, a conversion sets the default mode and
// puts the thread's back afterwards. Only the x87 unit, which x86 uses for `long double`, keeps the rounding that it
// was given.
//
// On the host, most pairs of types convert in vectors. These go one element at a time:
// - 64-bit integers, `std::uint32_t`, `long double` and `f8_e8m0`;
// - quantization to or from `double` or 32-bit integers;
// - casts from `double` or `std::int32_t` to a float of 16 bits or fewer, and from `double` to `bool`;
// - `f16`, on an x86 processor that lacks AVX2 or F16C.
#pragma once

#include <haft/core/dtype.hpp>
#include <haft/core/quantization.hpp>
#include <haft/detail/base/exact_float.hpp>
#include <haft/detail/host_copy/element_cast.hpp>
#include <haft/layout/geometry.hpp>

#include <array>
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
constexpr affine normalize(std::int64_t axis, const std::array<float, Channels>& mean,
                           const std::array<float, Channels>& deviation) {
  return [&]<std::size_t... C>(std::index_sequence<C...>) {
    return affine{.axis = axis,
                  .scale = {detail::quotient(1, deviation[C])...},
                  .bias = {detail::quotient(-mean[C], deviation[C])...}};
  }(std::make_index_sequence<Channels>{});
}

template <std::size_t Channels>
// NOLINTNEXTLINE(modernize-avoid-c-arrays): only such an array is deduced from a braced list, with its length
constexpr affine normalize(std::int64_t axis, const float (&mean)[Channels], const float (&deviation)[Channels]) {
  return normalize(axis, std::to_array(mean), std::to_array(deviation));
}

enum class conversion_kind : std::uint8_t {
  move,  ///< Equal types, and the bits are kept.
  cast,
  affine,
  quantize,
  dequantize,
};

/// What a copy does to each element. Its arguments have been checked, and its lists are borrowed.
struct element_conversion {
  dtype source = dtype::u8;
  dtype destination = dtype::u8;
  conversion_kind kind = conversion_kind::move;
  std::optional<std::int64_t> axis = std::nullopt;  ///< The axis that the lists run along.
  channel_values<float> scale = 1.F;
  channel_values<float> bias = 0.F;             ///< Of `affine`.
  channel_values<std::int32_t> zero_point = 0;  ///< Of `quantize` and `dequantize`.

  static constexpr element_conversion move_of(dtype type) noexcept { return {type, type}; }

  constexpr bool has_lists() const noexcept { return scale.is_list() || bias.is_list() || zero_point.is_list(); }

  /// For the part of a tensor that has `count` indices along the axis, from `first` on.
  constexpr element_conversion for_channels(std::int64_t first, std::int64_t count) const noexcept {
    const auto part = [&](const auto& all) {
      return all.part(static_cast<std::size_t>(first), static_cast<std::size_t>(count));
    };
    return {source, destination, kind, axis, part(scale), part(bias), part(zero_point)};
  }
};

namespace detail {

/// The conversion when the caller gives none: `element_cast`, which is a plain move between equal types.
struct cast {};

template <class T>
concept conversion =
    std::same_as<T, cast> || std::same_as<T, affine> || std::same_as<T, quantize> || std::same_as<T, dequantize>;

constexpr element_conversion cast_between(dtype from, dtype to) noexcept {
  return {from, to, from == to ? conversion_kind::move : conversion_kind::cast};
}

/// A conversion between types that are given as values. It borrows the lists.
template <conversion Conversion>
constexpr element_conversion erase_conversion(dtype from, dtype to, [[maybe_unused]] const Conversion& given) noexcept {
  if constexpr (std::same_as<Conversion, cast>) {
    return cast_between(from, to);
  } else if constexpr (std::same_as<Conversion, affine>) {
    return {from, to, conversion_kind::affine, given.axis, given.scale, given.bias};
  } else {
    const auto kind = std::same_as<Conversion, quantize> ? conversion_kind::quantize : conversion_kind::dequantize;
    return {from, to, kind, given.axis, given.scale, 0.F, given.zero_point};
  }
}

/// The same from `S` to `D`. It does not compile for a conversion that those types rule out.
template <class S, class D, class Conversion>
constexpr element_conversion erase_conversion(const Conversion& given) noexcept {
  static_assert(conversion<Conversion>, "haft: a conversion is a haft::affine, a haft::quantize or a haft::dequantize");
  static_assert(!std::same_as<Conversion, quantize> || (real<S> && quantized<D>),
                "haft: quantize goes from floating point to an integer of up to 32 bits or a float of 8 or 4; else use "
                "haft::affine");
  static_assert(!std::same_as<Conversion, dequantize> || (quantized<S> && real<D>),
                "haft: dequantize goes from an integer of up to 32 bits or a float of 8 or 4 to floating point; else "
                "use haft::affine");
  if constexpr (conversion<Conversion>) return erase_conversion(dtype_of<S>, dtype_of<D>, given);
  return {};
}

/// Checks a conversion's types, and its arguments against the extents of the copy.
[[gnu::noinline]] inline result<void> check_conversion(const element_conversion& given,
                                                       std::span<const std::int64_t> extents) {
  if (given.kind == conversion_kind::move || given.kind == conversion_kind::cast) return {};
  if (given.kind == conversion_kind::affine) {
    HAFT_TRY(check_channel_values("scale", given.scale, given.axis, extents));
    return check_channel_values("bias", given.bias, given.axis, extents);
  }
  const bool quantizes = given.kind == conversion_kind::quantize;
  const dtype integers = quantizes ? given.destination : given.source;
  if (!is_quantizable(integers) || !is_real(quantizes ? given.source : given.destination)) {
    return fail(errc::invalid_argument, quantizes ? "cannot quantize " : "cannot dequantize ", name_of(given.source),
                " to ", name_of(given.destination),
                ": that is between floating point and an integer of up to 32 bits or a float of 8 or 4");
  }
  return check_quantization({.axis = given.axis, .scale = given.scale, .zero_point = given.zero_point}, extents,
                            integers);
}

}  // namespace detail
}  // namespace haft
