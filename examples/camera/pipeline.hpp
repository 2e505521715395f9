// From a camera's ring to a network's input: the middle of each frame, as planar RGB in [-1, 1].
#pragma once

#include "common/kernel.hpp"

#include <haft/opencl/imported_dma_buf.hpp>

#include <algorithm>
#include <cmath>
#include <vector>

namespace example {

// Y, U and V come as an offset and two strides each, so this takes NV12, NV21, I420 and YUYV alike.
inline constexpr const char* to_rgb_source = R"(
kernel void to_rgb(global const uchar* y, long y0, long y_row, long y_step,
                   global const uchar* u, long u0, long u_row, long u_step,
                   global const uchar* v, long v0, long v_row, long v_step, long chroma_rows, global float* rgb) {
  const long column = get_global_id(0), row = get_global_id(1), side = get_global_size(0);
  const float luma = 1.164f * (y[y0 + row * y_row + column * y_step] - 16);
  const float blue = u[u0 + row / chroma_rows * u_row + column / 2 * u_step] - 128;
  const float red = v[v0 + row / chroma_rows * v_row + column / 2 * v_step] - 128;
  const float colour[3] = {luma + 1.596f * red, luma - 0.392f * blue - 0.813f * red, luma + 2.017f * blue};
  for (int c = 0; c < 3; ++c) rgb[(c * side + row) * side + column] = clamp(colour[c], 0.f, 255.f) / 127.5f - 1;
})";

template <class Camera>
class pipeline {
 public:
  /// Imports each buffer of the ring once.
  pipeline(const haft::opencl::context& gpu, Camera& camera, std::int64_t side)
      : gpu_(gpu),
        camera_(camera),
        middle_{(camera.layout.width - side) / 4 * 2, (camera.layout.height - side) / 4 * 2, side, side},
        to_rgb_(kernel::build(gpu, to_rgb_source, "to_rgb").value()),
        input_(haft::allocate<float, haft::opencl::buffer>(gpu, input_layout{side, side}).value()) {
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
    const haft::opencl::event converted = convert(frame.on_device.crop(middle_).value());
    converted.wait().value();
    gpu_.finish().value();  // some drivers hand the buffer back by a command of their own, after the kernel
    const float error = check(frame.on_host.crop(middle_).value());
    camera_.requeue(index);
    return error;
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

  haft::opencl::event convert(const device_frame& frame) const {
    const auto y = haft::use(frame.y(), haft::access::read).value();
    const auto u = haft::use(frame.u(), haft::access::read).value();
    const auto v = haft::use(frame.v(), haft::access::read).value();
    const auto rgb = haft::use(input_, haft::access::write).value();
    return to_rgb_
        .run(gpu_.queue(), std::array{frame.width(), frame.height()},  //
             y.native(), y.offset(), y.stride(0), y.stride(1),         //
             u.native(), u.offset(), u.stride(0), u.stride(1),         //
             v.native(), v.offset(), v.stride(0), v.stride(1), y.extent(0) / u.extent(0), rgb.native())
        .value();
  }

  /// Works out a grid of the pixels on the CPU, from the camera's buffer itself.
  float check(const host_frame& frame) const {
    const auto y = haft::map(frame.y(), haft::access::read).value();
    const auto u = haft::map(frame.u(), haft::access::read).value();
    const auto v = haft::map(frame.v(), haft::access::read).value();
    const auto rgb = haft::map(input_, haft::access::read).value();
    const std::int64_t chroma_rows = y.extent(0) / u.extent(0);
    float worst = 0;
    for (std::int64_t row = 0; row < frame.height(); row += 7) {
      for (std::int64_t column = 0; column < frame.width(); column += 7) {
        const float luma = 1.164F * static_cast<float>(y(row, column) - 16);
        const auto blue = static_cast<float>(u(row / chroma_rows, column / 2) - 128);
        const auto red = static_cast<float>(v(row / chroma_rows, column / 2) - 128);
        const std::array colour{luma + (1.596F * red), luma - (0.392F * blue) - (0.813F * red), luma + (2.017F * blue)};
        for (std::size_t c = 0; c < 3; ++c) {
          const float error = std::abs((std::clamp(colour[c], 0.F, 255.F) / 127.5F) - 1 - rgb(c, row, column));
          worst = std::isnan(error) ? INFINITY : std::max(worst, error);
        }
      }
    }
    return worst;
  }

  haft::opencl::context gpu_;
  Camera& camera_;
  haft::dma_buf::rectangle middle_;
  kernel to_rgb_;
  haft::tensor<float, input_layout, haft::owned, haft::opencl::buffer> input_;
  std::vector<imported> ring_;
};

}  // namespace example
