// A ring of padded NV12 buffers becomes a network's input on OpenCL, through a crop that moves with every frame.
//
// A device that shares dma-bufs reads the ring in place. Any other is sent the crop alone.
#include "common/kernel.hpp"

#include <haft/opencl/imported_dma_buf.hpp>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <exception>
#include <iostream>
#include <optional>
#include <vector>

namespace {

namespace dma_buf = haft::dma_buf;
namespace opencl = haft::opencl;

constexpr std::int64_t width = 640;
constexpr std::int64_t height = 360;
constexpr std::int64_t side = 224;

using input_tensor = haft::tensor<float, haft::dense<1, 3, side, side>, haft::owned, opencl::buffer>;

/// Where the crop starts, in pixels. It may be odd.
struct corner {
  std::int64_t left;
  std::int64_t top;
};

/// Stands in for a camera: what it sees in component 0 (Y), 1 (U) or 2 (V).
int scene(std::int64_t time, std::int64_t component, std::int64_t row, std::int64_t column) {
  return static_cast<int>(((row * (7 + component)) + (column * (3 + (8 * component))) + (29 * time)) % 251);
}

void paint(const dma_buf::frame<std::uint8_t>& frame, std::int64_t time) {
  for (std::int64_t component = 0; const auto& view : {frame.y(), frame.u(), frame.v()}) {
    const auto samples = haft::map(view, haft::access::write).value();
    const std::int64_t columns = samples.extent(1);
    for (std::int64_t row = 0; row < samples.extent(0); ++row) {
      for (std::int64_t column = 0; column < columns; ++column) {
        samples(row, column) = static_cast<std::uint8_t>(scene(time, component, row, column));
      }
    }
    ++component;
  }
}

// BT.601 in limited range, to planar RGB in [0, 1]. The crop starts `dx` and `dy` pixels into the planes.
constexpr const char* to_rgb_source = R"(
kernel void to_rgb(global const uchar* y, long y0, long y_pitch, global const uchar* uv, long uv0, long uv_pitch,
                   long dx, long dy, global float* rgb) {
  const long column = get_global_id(0), row = get_global_id(1), side = get_global_size(0);
  const long pair = uv0 + (row + dy) / 2 * uv_pitch + (column + dx) / 2 * 2;
  const float luma = 1.164f * (y[y0 + (row + dy) * y_pitch + column + dx] - 16);
  const float blue = uv[pair] - 128, red = uv[pair + 1] - 128;
  const float colour[3] = {luma + 1.596f * red, luma - 0.392f * blue - 0.813f * red, luma + 2.017f * blue};
  for (int c = 0; c < 3; ++c) rgb[(c * side + row) * side + column] = clamp(colour[c], 0.f, 255.f) / 255;
})";

class cropper {
 public:
  /// Imports each buffer once, where the device can share it.
  cropper(const opencl::context& gpu, const std::vector<dma_buf::buffer>& ring, const dma_buf::frame_layout& layout)
      : gpu_(gpu), to_rgb_(example::kernel::build(gpu, to_rgb_source, "to_rgb").value()) {
    for (const dma_buf::buffer& buffer : ring) {
      on_host_.push_back(dma_buf::import_frame<const std::uint8_t>({}, buffer, layout).value());
      const auto shared = dma_buf::import_frame<const std::uint8_t, opencl::imported_dma_buf>(gpu, buffer, layout);
      if (shared) on_device_.push_back(*shared);
    }
    if (is_sharing()) return;
    const auto largest_crop = dma_buf::contiguous_frame(layout.format, side + 2, side + 2).value();
    staging_ = dma_buf::allocate_frame<std::uint8_t, opencl::buffer>(gpu, largest_crop).value();
  }

  bool is_sharing() const { return on_device_.size() == on_host_.size(); }

  /// Queues the conversion. The buffer may go back to the camera once the event is complete.
  opencl::event operator()(std::size_t slot, corner at, const input_tensor& input) const {
    // A frame is cropped between chroma samples, so take the even rectangle around the one that is wanted.
    const dma_buf::rectangle around = on_host_[slot].enclosing({at.left, at.top, side, side}).value();
    const corner rest{at.left - around.left, at.top - around.top};
    if (staging_) {
      const auto sent = staging_->crop({0, 0, around.width, around.height}).value();
      haft::copy(on_host_[slot].crop(around).value(), sent).value();
      convert(sent, rest, input);
    } else {
      convert(on_device_[slot].crop(around).value(), rest, input);
    }
    return gpu_.mark().value();  // after the uses have ended: some drivers release a buffer by a command of their own
  }

 private:
  template <class T, class Device>
  void convert(const dma_buf::frame<T, Device>& crop, corner from, const input_tensor& input) const {
    const auto y = haft::use(crop.planes()[0], haft::access::read).value();
    const auto uv = haft::use(crop.planes()[1], haft::access::read).value();
    const auto rgb = haft::use(input, haft::access::write).value();
    to_rgb_
        .run(gpu_.queue(), std::array{side, side}, y.native(), y.offset(), y.stride(0), uv.native(), uv.offset(),
             uv.stride(0), from.left, from.top, rgb.native())
        .value();
  }

  opencl::context gpu_;
  example::kernel to_rgb_;
  std::vector<dma_buf::frame<const std::uint8_t>> on_host_;
  std::vector<dma_buf::frame<const std::uint8_t, opencl::imported_dma_buf>> on_device_;
  std::optional<dma_buf::frame<std::uint8_t, opencl::buffer>> staging_;
};

/// Counts the values that differ from a plain loop's over the scene.
int count_wrong(const input_tensor& input, std::int64_t time, corner at) {
  const auto rgb = haft::map(input, haft::access::read).value();
  int wrong = 0;
  for (std::int64_t row = at.top; row < at.top + side; ++row) {
    for (std::int64_t column = at.left; column < at.left + side; ++column) {
      const double luma = 1.164 * (scene(time, 0, row, column) - 16);
      const double blue = scene(time, 1, row / 2, column / 2) - 128;
      const double red = scene(time, 2, row / 2, column / 2) - 128;
      for (int c = 0;
           const double colour : {luma + (1.596 * red), luma - (0.392 * blue) - (0.813 * red), luma + (2.017 * blue)}) {
        const double error = (std::clamp(colour, 0., 255.) / 255) - rgb(0, c++, row - at.top, column - at.left);
        wrong += std::abs(error) < 1e-5 ? 0 : 1;
      }
    }
  }
  return wrong;
}

}  // namespace

int main() try {
  const auto layout =
      dma_buf::contiguous_frame(dma_buf::pixel_format::nv12, width, height, {.pitch = 768, .padded_height = 368})
          .value();
  const std::size_t bytes = dma_buf::allocation_bytes(layout).value();
  std::vector<dma_buf::buffer> ring;
  std::vector<dma_buf::frame<std::uint8_t>> canvases;
  for (int slot = 0; slot < 3; ++slot) {
    ring.push_back(dma_buf::heap::memfd().allocate(bytes).value());
    canvases.push_back(dma_buf::import_frame<std::uint8_t>({}, ring.back(), layout).value());
  }

  const auto gpu = opencl::context::open().value();
  const cropper crop(gpu, ring, layout);
  const auto input = haft::allocate<float, opencl::buffer>(gpu, input_tensor::layout_type{}).value();

  // Stands in for a tracker. It goes from one corner of the frame to the other, by odd and even places.
  constexpr std::array<corner, 7> path{
      {{0, 0}, {37, 20}, {100, 41}, {211, 77}, {300, 100}, {415, 135}, {width - side, height - side}}};
  int wrong = 0;
  for (std::int64_t time = 0; const corner at : path) {
    const std::size_t slot = static_cast<std::size_t>(time) % ring.size();
    paint(canvases[slot], time);
    crop(slot, at, input).wait().value();
    wrong += count_wrong(input, time++, at);
  }
  std::cout << path.size() << " crops were " << (crop.is_sharing() ? "read in place by " : "sent to ")
            << gpu.device().name << "; " << wrong << " values differ from a plain loop's\n";
  return wrong == 0 ? 0 : 1;
} catch (const std::exception& failure) {
  std::cerr << "nv12_crop: " << failure.what() << '\n';
  return 1;
}
