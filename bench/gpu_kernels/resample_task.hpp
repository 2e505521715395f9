// One call of `image::resample` on 1080p NV12 frames, for any device.
#pragma once

#include <haft/image/image.hpp>

#include <vector>

namespace kernel_bench {

inline constexpr std::size_t frame_bytes = std::size_t{1920} * 1080 * 3 / 2;

auto picture_in(const haft::handle auto& samples) {
  namespace image = haft::image;
  return image::yuv(samples, image::contiguous_frame(image::pixel_format::nv12, 1920, 1080).value(),
                    {image::color_matrix::bt709, image::color_range::limited})
      .value();
}

struct resample_task {
  std::size_t frames;
  bool are_apart;  ///< Each frame is an allocation of its own.
  haft::dense_nd<4> batch;
  haft::image::resample_options options;
  std::int64_t crop_lists =
      0;  ///< If there are any, the batch is of crops of one frame, and calls take the lists in turn.

  void run(const auto& pictures, const haft::handle auto& into, std::int64_t call = 0) const {
    const haft::affine normalise = haft::normalize(1, {123.675F, 116.28F, 103.53F}, {58.395F, 57.12F, 57.375F});
    std::vector<haft::image::rectangle> crops;
    for (std::int64_t k = 0; crop_lists != 0 && k < batch.extent(0); ++k) {
      crops.push_back({(k * 23) + (call % crop_lists), k * 37 % 600, 80 + (k * 41 % 280), 120 + (k * 53 % 360)});
    }
    (crops.empty() ? haft::image::resample(pictures, into, options, normalise)
                   : haft::image::resample(pictures.front(), crops, into, options, normalise))
        .value();
  }
};

}  // namespace kernel_bench
