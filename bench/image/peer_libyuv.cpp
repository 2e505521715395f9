// libyuv scales NV12 and converts it to RGB, and haft's `copy` makes normalised planes of that.
#include "../copy/timing.hpp"
#include "workload.hpp"

#include <haft/haft.hpp>

#include <libyuv.h>

namespace image_bench {
namespace {

std::function<double()> with_libyuv(const workload& work) {
  if (work.from != format::nv12 || work.to != task::stretch) return {};
  const std::size_t pixels = static_cast<std::size_t>(work.to_width) * static_cast<std::size_t>(work.to_height);
  return [=, scaled = std::vector<std::uint8_t>(pixels * 3 / 2),
          rgb = std::vector<std::uint8_t>(pixels * 3)]() mutable {
    const int width = work.to_width;
    const int height = work.to_height;
    const auto from =
        haft::reorder<haft::hwc, haft::chw>(haft::borrow(rgb, haft::dense_nd<3>{height, width, 3}).value());
    const auto to =
        haft::borrow(std::span(static_cast<float*>(work.destination), 3 * pixels), haft::dense_nd<3>{3, height, width})
            .value();
    const haft::affine normalise =
        haft::normalize(0, {means[0], means[1], means[2]}, {deviations[0], deviations[1], deviations[2]});
    const std::uint8_t* const chroma = work.source + (std::ptrdiff_t{work.width} * work.height);
    return haft::bench::seconds_for([&] {
      if (width == work.width && height == work.height) {
        libyuv::NV12ToRAW(work.source, width, chroma, width, rgb.data(), 3 * width, width, height);
      } else {
        libyuv::NV12Scale(work.source, work.width, chroma, work.width, work.width, work.height, scaled.data(), width,
                          &scaled[pixels], width, width, height, libyuv::kFilterBilinear);
        libyuv::NV12ToRAW(scaled.data(), width, &scaled[pixels], width, rgb.data(), 3 * width, width, height);
      }
      haft::copy(from, to, normalise).value();
    });
  };
}

const peer& libyuv_peer = peers().emplace_back(peer{"libyuv", with_libyuv});

}  // namespace
}  // namespace image_bench
