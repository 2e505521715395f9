// Places in a picture. The origin is its top left corner, so the first pixel's centre is at (0.5, 0.5).
#pragma once

#include <haft/core/result.hpp>

#include <algorithm>
#include <cstdint>

namespace haft {
namespace image {

/// In whole pixels.
struct rectangle {
  std::int64_t left = 0;
  std::int64_t top = 0;
  std::int64_t width = 0;
  std::int64_t height = 0;

  friend bool operator==(const rectangle&, const rectangle&) = default;
};

struct point {
  double x = 0;
  double y = 0;

  friend bool operator==(const point&, const point&) = default;
};

/// By its edges, as a detector gives one.
struct box {
  double left = 0;
  double top = 0;
  double right = 0;
  double bottom = 0;

  friend bool operator==(const box&, const box&) = default;
};

/// The whole pixels of `within` that the box touches, which makes a crop of a detection. If it touches none, or has an
/// edge that is NaN, the width and the height are 0.
inline rectangle enclosing(const box& found, const rectangle& within) noexcept {
  const double left = std::max(found.left - static_cast<double>(within.left), 0.0);
  const double top = std::max(found.top - static_cast<double>(within.top), 0.0);
  const double right = std::min(found.right - static_cast<double>(within.left), static_cast<double>(within.width));
  const double bottom = std::min(found.bottom - static_cast<double>(within.top), static_cast<double>(within.height));
  const bool touches = left < right && top < bottom;
  if (!touches) return {within.left, within.top, 0, 0};
  // The largest extents become 2^63 as doubles, which cannot be cast back.
  const auto rounded_up = [](double edge, std::int64_t extent) {
    if (edge >= static_cast<double>(extent)) return extent;
    const auto whole = static_cast<std::int64_t>(edge);
    return static_cast<double>(whole) < edge ? whole + 1 : whole;
  };
  const auto x = static_cast<std::int64_t>(left);
  const auto y = static_cast<std::int64_t>(top);
  return {within.left + x, within.top + y, rounded_up(right, within.width) - x, rounded_up(bottom, within.height) - y};
}

}  // namespace image

namespace detail {

inline result<void> check_inside(std::int64_t width, std::int64_t height, const image::rectangle& part) {
  if (std::min({part.left, part.top, part.width, part.height}) >= 0 && part.width <= width - part.left &&
      part.height <= height - part.top) {
    return {};
  }
  return fail(errc::out_of_range, "a crop of ", part.width, "x", part.height, " at (", part.left, ", ", part.top,
              ") is outside a frame of ", width, "x", height);
}

/// Where the two do not meet, its width or its height is 0.
inline image::rectangle intersection(const image::rectangle& a, const image::rectangle& b) noexcept {
  const std::int64_t left = std::max(a.left, b.left);
  const std::int64_t top = std::max(a.top, b.top);
  return {left, top, std::max(std::min(a.left + a.width, b.left + b.width), left) - left,
          std::max(std::min(a.top + a.height, b.top + b.height), top) - top};
}

/// The smallest rectangle around both.
inline image::rectangle bounds(const image::rectangle& a, const image::rectangle& b) noexcept {
  const std::int64_t left = std::min(a.left, b.left);
  const std::int64_t top = std::min(a.top, b.top);
  return {left, top, std::max(a.left + a.width, b.left + b.width) - left,
          std::max(a.top + a.height, b.top + b.height) - top};
}

}  // namespace detail
}  // namespace haft
