// OpenCV has a function for each kind of permutation, and gets the fastest that applies.
#include <opencv2/core.hpp>

#include "peers.hpp"

namespace haft::bench {
namespace {

cv::Mat wrap(int rows, int columns, int type, const std::byte* data) {
  return {rows, columns, type, const_cast<std::byte*>(data)};
}

/// Splits pixels into planes, and converts those if `written` is another depth.
copier split(int pixels, int channels, int read, int written) {
  return [=, kept = std::vector<cv::Mat>(static_cast<std::size_t>(channels))](const std::byte* source,
                                                                              std::byte* destination) mutable {
    const cv::Mat planes = wrap(channels, pixels, written, destination);
    for (int k = 0; k < channels && read == written; ++k) kept[static_cast<std::size_t>(k)] = planes.row(k);
    cv::split(wrap(1, pixels, CV_MAKETYPE(read, channels), source), kept.data());
    for (int k = 0; k < channels && read != written; ++k)
      kept[static_cast<std::size_t>(k)].convertTo(planes.row(k), written);
  };
}

/// The source's address is that of the first pixel's red, which is its last byte.
copier normalise(int pixels) {
  return [=, kept = std::array<cv::Mat, 3>{}](const std::byte* source, std::byte* destination) mutable {
    const cv::Mat planes = wrap(3, pixels, CV_32F, destination);
    cv::split(wrap(1, pixels, CV_8UC3, source - 2), kept.data());
    for (std::size_t k = 0; k < 3; ++k) {
      kept[2 - k].convertTo(planes.row(static_cast<int>(k)), CV_32F, image_scale[k], image_bias[k]);
    }
  };
}

copier prepare(const permutation& wanted) {
  cv::setNumThreads(1);
  if (wanted.elements == permutation::types::bgr_to_normalised) {
    return normalise(static_cast<int>(wanted.extents[0] * wanted.extents[1]));
  }
  const int read = wanted.elements == permutation::types::f32 ? CV_32F : CV_8U;
  const int written = wanted.elements == permutation::types::u8 ? CV_8U : CV_32F;
  const layout_pair layouts = layout_pair::permuted(wanted.extents, wanted.order);
  const engine::loop_nest nest{layouts.from(), layouts.to(), std::nullopt};
  if (nest.rank == 2) {
    const auto rows = static_cast<int>(nest.loops[0].extent);
    const auto columns = static_cast<int>(nest.loops[1].extent);
    if (columns <= 4) return split(rows, columns, read, written);
    return [=](const std::byte* source, std::byte* destination) {
      cv::transpose(wrap(rows, columns, read, source), wrap(columns, rows, read, destination));
    };
  }
  const std::vector<int> extents(wanted.extents.begin(), wanted.extents.end());
  const std::vector<int> order(wanted.order.begin(), wanted.order.end());
  std::vector<int> shuffled;
  shuffled.reserve(order.size());
  for (const int axis : order) shuffled.push_back(extents[static_cast<std::size_t>(axis)]);
  return [=](const std::byte* source, std::byte* destination) {
    cv::transposeND(cv::Mat{extents, read, const_cast<std::byte*>(source)}, order,
                    cv::Mat{shuffled, read, destination});
  };
}

const bool joined =
    join({"OpenCV " + std::to_string(CV_VERSION_MAJOR) + '.' + std::to_string(CV_VERSION_MINOR), prepare});

}  // namespace
}  // namespace haft::bench
