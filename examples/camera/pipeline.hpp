// From a camera's ring to a network's input: each frame, letterboxed, as planar RGB in [-1, 1].
#pragma once

#include <haft/image/image.hpp>
#include <haft/opencl/imported_dma_buf.hpp>

#include <algorithm>
#include <cmath>
#include <vector>

namespace example {

template <class Camera>
class pipeline {
 public:
  /// Imports each buffer of the ring once.
  pipeline(const haft::opencl::context& gpu, Camera& camera, std::int64_t side)
      : gpu_(gpu),
        camera_(camera),
        input_(haft::allocate<float, haft::opencl::buffer>(gpu, input_layout{side, side}).value()),
        expected_(haft::allocate<float>(input_layout{side, side}).value()) {
    for (const auto& buffers : camera.ring) ring_.push_back(import_frame(buffers));
  }

  haft::memory_info memory_info() const { return ring_[0].on_device.y().memory_info().value(); }

  /// Converts the next frame, and gives how far the result is from the CPU's.
  float next() {
    const std::size_t index = camera_.dequeue();
    imported& frame = ring_[index];
    // A device that cannot share has a snapshot, which has to be taken anew for each frame. And a camera may start a
    // frame at another offset than the last one in that buffer.
    if (frame.on_device.sharing() == haft::sharing::copied || frame.layout != camera_.layout) {
      frame = import_frame(camera_.ring[index]);
    }
    convert(frame.on_device, input_);
    gpu_.finish().value();  // the camera may have the buffer back only when the GPU has read it
    convert(frame.on_host, expected_);
    camera_.requeue(index);
    return largest_difference();
  }

 private:
  using device_frame = haft::dma_buf::frame<const std::uint8_t, haft::opencl::imported_dma_buf>;
  using host_frame = haft::dma_buf::frame<const std::uint8_t>;
  using input_layout = haft::dense<3, haft::dynamic, haft::dynamic>;

  struct imported {
    haft::dma_buf::frame_layout layout;
    device_frame on_device;
    host_frame on_host;
  };

  imported import_frame(std::span<const haft::dma_buf::buffer> buffers) const {
    return {camera_.layout,
            haft::dma_buf::import_frame<const std::uint8_t, haft::opencl::imported_dma_buf>(
                gpu_, buffers, camera_.layout, {.allow_snapshot = true})
                .value(),
            haft::dma_buf::import_frame<const std::uint8_t>({}, buffers, camera_.layout).value()};
  }

  void convert(const auto& frame, const haft::handle auto& input) const {
    haft::image::resample(haft::image::yuv(frame, camera_.color).value(), input, {.fit = haft::image::fit::letterbox},
                          haft::affine{.scale = 1 / 127.5F, .bias = -1})
        .value();
  }

  float largest_difference() const {
    const auto found = haft::map(input_, haft::access::read).value();
    const auto expected = haft::map(expected_, haft::access::read).value();
    float worst = 0;
    for (std::int64_t i = 0; i < input_.size(); ++i) {
      const float error = std::abs(found.data()[i] - expected.data()[i]);
      worst = std::isnan(error) ? INFINITY : std::max(worst, error);
    }
    return worst;
  }

  haft::opencl::context gpu_;
  Camera& camera_;
  haft::tensor<float, input_layout, haft::owned, haft::opencl::buffer> input_;
  haft::tensor<float, input_layout> expected_;
  std::vector<imported> ring_;
};

}  // namespace example
