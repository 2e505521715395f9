// A tensor's quantization as a value that owns its lists.
#pragma once

#include <haft/core/dtype.hpp>
#include <haft/core/quantization.hpp>
#include <haft/layout/geometry.hpp>
#include <haft/layout/per_axis.hpp>

#include <algorithm>
#include <optional>
#include <vector>

namespace haft {

/// real = (integer - zero_point) * scale
///
///     haft::quantization{.scales = {0.5F}, .zero_points = {128}}
///     haft::quantization{.axis = 0, .scales = scales}
struct quantization {
  detail::designators_only name_the_fields = detail::use_designators;
  std::optional<std::int64_t> axis{};
  std::vector<float> scales{};              ///< One, or with an axis one for each index along it.
  std::vector<std::int32_t> zero_points{};  ///< None for 0, one for all, or one for each scale.

  friend bool operator==(const quantization&, const quantization&) = default;
};

namespace detail {

/// A move leaves none behind, where a plain `std::optional` would leave a quantization without scales.
struct optional_quantization : std::optional<quantization> {
  optional_quantization() = default;
  optional_quantization(const optional_quantization&) = default;
  optional_quantization(optional_quantization&& other) noexcept { swap(other); }
  optional_quantization& operator=(const optional_quantization& other) { return *this = optional_quantization(other); }
  optional_quantization& operator=(optional_quantization&& other) noexcept {
    optional_quantization(std::move(other)).swap(*this);
    return *this;
  }
  ~optional_quantization() = default;

  const std::optional<quantization>& get() const noexcept { return *this; }
};

/// As `copy` takes it, borrowing the lists. There is at least one zero point, and without an axis one scale.
inline quantize borrowed(const quantization& of) noexcept {
  return {.axis = of.axis,
          .scale = of.axis ? channel_values<float>(of.scales) : of.scales[0],
          .zero_point = of.zero_points.size() == 1 ? of.zero_points[0] : channel_values<std::int32_t>(of.zero_points)};
}

/// Checks it against a tensor, and gives it in one form: equal zero points become one. An extent that is not known yet
/// may be any.
inline result<quantization> checked_quantization(quantization given, dtype type,
                                                 std::span<const std::int64_t> extents) {
  if (!is_quantizable(type)) {
    return fail(errc::invalid_argument, "only integers of up to 32 bits and floats of 8 or 4 can be quantized, not ",
                name_of(type));
  }
  if (!given.axis && given.scales.size() != 1) {
    return fail(errc::invalid_argument, "a quantization without an axis has one scale, got ", given.scales.size());
  }
  std::vector<std::int32_t>& zeros = given.zero_points;
  if (zeros.empty()) zeros.push_back(0);
  values<max_rank> assumed{};
  std::replace_copy(extents.begin(), extents.end(), assumed.begin(), dynamic, to_index(given.scales.size()));
  HAFT_TRY(check_quantization(borrowed(given), {assumed.data(), extents.size()}, type));
  if (std::count(zeros.begin(), zeros.end(), zeros[0]) == std::ssize(zeros)) zeros.resize(1);
  return given;
}

/// For `count` indices along the axis, from `first` on and `step` apart.
inline quantization channels_of(const quantization& whole, std::int64_t first, std::int64_t count, std::int64_t step) {
  const quantize lists = borrowed(whole);
  quantization part{.axis = whole.axis};
  for (std::int64_t k = 0; k < count; ++k) {
    const auto channel = static_cast<std::size_t>(first + (k * step));
    part.scales.push_back(lists.scale[channel]);
    part.zero_points.push_back(lists.zero_point[channel]);
  }
  return part;
}

}  // namespace detail
}  // namespace haft
