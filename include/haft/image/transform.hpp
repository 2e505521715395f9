// Where a picture went, so that what a network finds can be mapped back.
#pragma once

#include <haft/image/options.hpp>

#include <algorithm>
#include <utility>

namespace haft {
namespace detail::imaging {

/// An orientation as the steps that make it: the source's axes are reversed, and then they change places.
struct turn {
  bool reverses_x;
  bool reverses_y;
  bool swaps;

  explicit turn(image::orientation of) noexcept
      : reverses_x(is_among(of, {2, 3, 7, 8})),
        reverses_y(is_among(of, {3, 4, 6, 7})),
        swaps(is_among(of, {5, 6, 7, 8})) {}

 private:
  static bool is_among(image::orientation of, std::initializer_list<int> tags) noexcept {
    return std::find(tags.begin(), tags.end(), static_cast<int>(of)) != tags.end();
  }
};

/// The same place in an interval of another length.
inline double rescaled(double offset, std::int64_t from, std::int64_t to) noexcept {
  return offset * static_cast<double>(to) / static_cast<double>(from);
}

inline image::box box_of(image::point a, image::point b) noexcept {
  return {std::min(a.x, b.x), std::min(a.y, b.y), std::max(a.x, b.x), std::max(a.y, b.y)};
}

}  // namespace detail::imaging

namespace image {

/// It clamps nothing, so a place in the border maps to one outside the crop.
struct transform {
  rectangle source;  ///< The crop.
  image::orientation orientation = image::orientation::upright;
  rectangle destination;  ///< Where the crop went. After `center_crop` it reaches beyond the tensor.

  point to_source(point at) const noexcept {
    const detail::imaging::turn by(orientation);
    point in{detail::imaging::rescaled(at.x - static_cast<double>(destination.left), destination.width,
                                       by.swaps ? source.height : source.width),
             detail::imaging::rescaled(at.y - static_cast<double>(destination.top), destination.height,
                                       by.swaps ? source.width : source.height)};
    if (by.swaps) std::swap(in.x, in.y);
    in = reversed(in);
    return {in.x + static_cast<double>(source.left), in.y + static_cast<double>(source.top)};
  }

  point to_destination(point at) const noexcept {
    const detail::imaging::turn by(orientation);
    point in = reversed({at.x - static_cast<double>(source.left), at.y - static_cast<double>(source.top)});
    if (by.swaps) std::swap(in.x, in.y);
    return {detail::imaging::rescaled(in.x, by.swaps ? source.height : source.width, destination.width) +
                static_cast<double>(destination.left),
            detail::imaging::rescaled(in.y, by.swaps ? source.width : source.height, destination.height) +
                static_cast<double>(destination.top)};
  }

  // However the picture was turned, a box's `left` and `top` stay its lesser edges. These two are templates so that two
  // numbers in braces are a point.

  template <std::same_as<box> Box = box>
  box to_source(const Box& of) const noexcept {
    return detail::imaging::box_of(to_source(point{of.left, of.top}), to_source(point{of.right, of.bottom}));
  }

  template <std::same_as<box> Box = box>
  box to_destination(const Box& of) const noexcept {
    return detail::imaging::box_of(to_destination(point{of.left, of.top}), to_destination(point{of.right, of.bottom}));
  }

  friend bool operator==(const transform&, const transform&) = default;

 private:
  /// Within the crop.
  point reversed(point in) const noexcept {
    const detail::imaging::turn by(orientation);
    return {by.reverses_x ? static_cast<double>(source.width) - in.x : in.x,
            by.reverses_y ? static_cast<double>(source.height) - in.y : in.y};
  }
};

}  // namespace image
}  // namespace haft
