// What `resample` does to a picture: it crops, then turns, then scales, and then pads.
#pragma once

#include <haft/core/channel_values.hpp>
#include <haft/image/rectangle.hpp>

#include <optional>

namespace haft::image {

/// Each value is that of the EXIF tag which asks for it.
enum class orientation {
  upright = 1,
  mirror = 2,  ///< Left and right change places.
  half_turn = 3,
  flip = 4,       ///< Top and bottom change places.
  transpose = 5,  ///< The top left corner stays, and rows become columns.
  clockwise = 6,
  transverse = 7,  ///< The top right corner stays, and rows become columns.
  counterclockwise = 8,
};

/// All but `stretch` keep the picture's proportions, with the scaled size rounded to nearest.
enum class fit {
  stretch,
  letterbox,           ///< The whole picture, centred in the border. An odd spare pixel goes right or below.
  letterbox_top_left,  ///< The same, with all of the border right or below.
  center_crop,         ///< The picture covers the destination. An odd spare pixel is cut off right or below.
};

enum class filter {
  bilinear,     ///< As OpenCV's INTER_LINEAR, which reads four pixels however much it shrinks.
  nearest,      ///< As OpenCV's INTER_NEAREST_EXACT.
  area,         ///< As OpenCV's INTER_AREA.
  antialiased,  ///< As Pillow's BILINEAR, and torchvision's with `antialias`.
  bicubic,      ///< As Pillow's BICUBIC, which is antialiased too.
};

struct resample_options {
  std::optional<rectangle> crop = std::nullopt;  ///< In the source as it lies, before it is turned.
  image::orientation orientation = image::orientation::upright;
  image::fit fit = image::fit::stretch;
  image::filter filter = image::filter::bilinear;
  channel_values<float> border = 0.F;  ///< From 0 to 255: one value, or R, G and B. It is converted as pixels are.
};

}  // namespace haft::image
