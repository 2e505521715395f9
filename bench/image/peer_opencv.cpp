// OpenCV's own way to a network's input, on one thread and into memory that it keeps.
#include "../copy/timing.hpp"
#include "workload.hpp"

#ifdef HAFT_BENCH_OPENCV_5  // clang-tidy also reads this file where there is only OpenCV 4
#include <opencv2/dnn.hpp>
#include <opencv2/imgproc.hpp>

namespace image_bench {
namespace {

std::function<double()> with_opencv(const workload& work) {
  if (!work.makes_planes()) return {};
  cv::setNumThreads(1);
  const bool is_nv12 = work.from == format::nv12;
  const cv::Mat source(is_nv12 ? work.height * 3 / 2 : work.height, work.width, is_nv12 ? CV_8UC1 : CV_8UC3,
                       const_cast<std::uint8_t*>(work.source));
  const cv::dnn::Image2BlobParams how(
      cv::Scalar(1 / deviations[0], 1 / deviations[1], 1 / deviations[2]), {work.to_width, work.to_height},
      cv::Scalar(means[0], means[1], means[2]), !is_nv12, CV_32F, cv::DNN_LAYOUT_NCHW,
      work.to == task::letterbox ? cv::dnn::DNN_PMODE_LETTERBOX : cv::dnn::DNN_PMODE_NULL, cv::Scalar::all(border));
  const std::array extents{1, 3, work.to_height, work.to_width};
  return [=, rgb = cv::Mat(), blob = cv::Mat(4, extents.data(), CV_32F, work.destination)]() mutable {
    return haft::bench::seconds_for([&] {
      if (is_nv12) cv::cvtColor(source, rgb, cv::COLOR_YUV2RGB_NV12);
      cv::dnn::blobFromImageWithParams(is_nv12 ? rgb : source, blob, how);
    });
  };
}

const peer& opencv_peer = peers().emplace_back(peer{"opencv", with_opencv});

}  // namespace
}  // namespace image_bench
#endif
