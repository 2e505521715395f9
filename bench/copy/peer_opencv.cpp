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

copier prepare(const permutation& wanted) {
  cv::setNumThreads(1);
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
