// How integers stand for real numbers: real = (integer - zero_point) * scale, for a tensor or along one axis of it.
#pragma once

#include <haft/core/channel_values.hpp>
#include <haft/core/dtype.hpp>
#include <haft/core/result.hpp>
#include <haft/detail/base/exact_float.hpp>

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

namespace haft {

/// Makes `copy` turn real numbers into integers: round(source / scale) + zero_point, in float. Halves round away from
/// zero, the result saturates, and NaN gives the zero point. A scale is any finite number, and 0 / 0 counts as NaN.
/// The sum is rounded to float too, which shows beyond 2^24.
///
/// Into `f8_e4m3`, `f8_e5m2` or `f4_e2m1` it casts source / scale and saturates. Those have no zero point, and 0 / 0
/// gives zero.
///
///     haft::quantize{.scale = 0.5F, .zero_point = 128}
///     haft::quantize{.axis = 0, .scale = scales}
struct quantize {
  detail::designators_only name_the_fields = detail::use_designators;
  std::optional<axis_index> axis = std::nullopt;  ///< The axis that the lists run along.
  channel_values<float> scale = 1.F;
  channel_values<std::int32_t> zero_point = 0;
};

/// Makes `copy` turn integers into real numbers: float(source - zero_point) * scale.
struct dequantize {
  detail::designators_only name_the_fields = detail::use_designators;
  std::optional<axis_index> axis = std::nullopt;  ///< The axis that the lists run along.
  channel_values<float> scale = 1.F;
  channel_values<std::int32_t> zero_point = 0;
};

namespace detail {

/// The types that can hold quantized values.
template <class T>
concept quantized = (std::integral<carrier<T>> && !std::same_as<T, bool> && sizeof(T) <= 4) || is_minifloat<T>;

constexpr bool is_real(dtype type) noexcept { return facts_of(type).kind == number_class::floating; }
constexpr bool is_minifloat_type(dtype type) noexcept {
  return type == dtype::f8_e4m3 || type == dtype::f8_e5m2 || type == dtype::f4_e2m1;
}
constexpr bool is_quantizable(dtype type) noexcept {
  return (facts_of(type).is_integer() && size_of(type) <= 4) || is_minifloat_type(type);
}

struct integer_range {
  std::int64_t lowest = 0;
  std::int64_t highest = 0;
};

/// Of an integer type of up to 32 bits.
constexpr integer_range range_of(dtype type) noexcept {
  const std::int64_t count = std::int64_t{1} << size_in_bits(type);
  const std::int64_t lowest = facts_of(type).kind == number_class::signed_integer ? -count / 2 : 0;
  return {lowest, lowest + count - 1};
}

inline result<void> check_zero_point(std::int32_t zero_point, dtype type) {
  if (zero_point == 0) return {};
  if (is_real(type)) return fail(errc::invalid_argument, name_of(type), " takes no zero point, got ", zero_point);
  const auto [lowest, highest] = range_of(type);
  if (zero_point >= lowest && zero_point <= highest) return {};
  return fail(errc::invalid_argument, "zero point ", zero_point, " is outside the integer type's range, ", lowest,
              " to ", highest);
}

/// Checks that the axis, if any, exists, and that a list has one value for each index along it.
template <class T>
result<void> check_channel_values(const char* name, const channel_values<T>& given, std::optional<std::int64_t> axis,
                                  std::span<const std::int64_t> extents) {
  if (axis && (*axis < 0 || *axis >= static_cast<std::int64_t>(extents.size()))) {
    return fail(errc::invalid_argument, "there is no axis ", *axis, " in a tensor of extents ", extents);
  }
  if (!given.is_list()) return {};
  if (!axis) return fail(errc::invalid_argument, name, " is a list, so it needs an axis to run along");
  const std::int64_t extent = extents[static_cast<std::size_t>(*axis)];
  if (static_cast<std::int64_t>(given.size()) == extent) return {};
  return fail(errc::invalid_argument, name, " needs ", extent, " values for axis ", *axis, ", got ", given.size());
}

/// It takes four at a time, since a tensor may have a scale for every few elements.
inline bool all_finite(std::span<const float> values) noexcept {
  using words [[gnu::vector_size(16)]] = std::uint32_t;
  words carries{};  // only an exponent of all ones carries into the sign
  std::size_t at = 0;
  for (; at + 4 <= values.size(); at += 4) {
    words four;
    __builtin_memcpy(&four, &values[at], sizeof four);
    carries |= (four & 0x7fffffffU) + 0x00800000U;
  }
  bool finite = (carries[0] | carries[1] | carries[2] | carries[3]) >> 31 == 0;
  for (; at < values.size(); ++at) finite &= is_finite(values[at]);
  return finite;
}

/// Checks a quantization of a tensor with these extents, whose type `is_quantizable`.
inline result<void> check_quantization(const quantize& given, std::span<const std::int64_t> extents, dtype type) {
  HAFT_TRY(check_channel_values("scale", given.scale, given.axis, extents));
  HAFT_TRY(check_channel_values("zero_point", given.zero_point, given.axis, extents));
  const bool are_finite = all_finite(given.scale.values());
  for (std::size_t index = 0; !are_finite && index < given.scale.size(); ++index) {
    if (!is_finite(given.scale[index])) return fail(errc::invalid_argument, "scale ", index, " is not a finite number");
  }
  for (std::size_t index = 0; index < given.zero_point.size(); ++index) {
    HAFT_TRY(check_zero_point(given.zero_point[index], type));
  }
  return {};
}

}  // namespace detail
}  // namespace haft
