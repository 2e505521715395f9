// What a picture's values mean.
#pragma once

#include <optional>

namespace haft::image {

enum class color_model { grey, rgb, yuv };

enum class color_matrix {
  bt601,   ///< JPEG and standard-definition video.
  bt709,   ///< HD video.
  bt2020,  ///< UHD video, with non-constant luminance.
};

enum class color_range {
  limited,  ///< In 8 bits, Y runs from 16 to 235, and U and V from 16 to 240.
  full,
};

/// Where a chroma sample lies among the pixels that share it.
enum class chroma_siting {
  center,    ///< As in JPEG.
  left,      ///< On the left column, and halfway between the rows, as in MPEG-2, H.264 and HEVC.
  top_left,  ///< On the first pixel, as in BT.2020.
};

/// Which bits of a 16-bit sample hold its value; the others must be zero. P010 has `{10, 6}`, and FFmpeg's yuv420p10
/// has `{10, 0}`.
struct sample_depth {
  int bits = 16;
  int shift = 0;

  friend bool operator==(const sample_depth&, const sample_depth&) = default;
};

/// A YUV picture needs both `matrix` and `range`, since a wrong guess would change every colour a little.
struct color_space {
  std::optional<color_matrix> matrix = std::nullopt;
  std::optional<color_range> range = std::nullopt;
  chroma_siting siting = chroma_siting::center;
  std::optional<sample_depth> depth = std::nullopt;  ///< By default 16-bit YUV is as P010, and all else uses every bit.

  friend bool operator==(const color_space&, const color_space&) = default;
};

}  // namespace haft::image
