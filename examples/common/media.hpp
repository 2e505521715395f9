// Reads a photograph, or the first frame of a video, with FFmpeg.
#pragma once

#include <haft/image/image.hpp>

#include <cstdint>
#include <string>

namespace example {

struct decoded_frame {
  haft::image::picture<std::uint8_t, haft::sub_view> picture;  ///< It lies in the decoder's own memory.
  haft::image::orientation orientation;                        ///< What the file asks for before it is shown.
  std::string format;
};

/// A video that does not name its colours is taken as limited in range, and as BT.709 from 720 rows on and else BT.601.
haft::result<decoded_frame> read_frame(const std::string& path);

}  // namespace example
