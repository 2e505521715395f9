// A ring of padded NV12 buffers becomes a network's input on OpenCL, through a crop that moves with every frame.
//
// A device that shares dma-bufs reads the ring in place. Any other is sent the crop alone.
#include <haft/image/image.hpp>
#include <haft/opencl/imported_dma_buf.hpp>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <exception>
#include <iostream>
#include <vector>

namespace {

namespace dma_buf = haft::dma_buf;
namespace image = haft::image;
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

class cropper {
 public:
  /// Imports each buffer once, on the GPU too where that can share it.
  cropper(const opencl::context& gpu, const std::vector<dma_buf::buffer>& ring, const dma_buf::frame_layout& layout) {
    for (const dma_buf::buffer& buffer : ring) {
      on_host_.push_back(dma_buf::import_frame<const std::uint8_t>({}, buffer, layout).value());
      const auto shared = dma_buf::import_frame<const std::uint8_t, opencl::imported_dma_buf>(gpu, buffer, layout);
      if (shared) on_device_.push_back(*shared);
    }
  }

  bool is_sharing() const { return on_device_.size() == on_host_.size(); }

  /// Queues the conversion to planar RGB in [0, 1].
  void operator()(std::size_t slot, corner at, const input_tensor& input) const {
    const auto convert = [&](const auto& frame) {
      const auto picture =
          image::yuv(frame, {.matrix = image::color_matrix::bt601, .range = image::color_range::limited}).value();
      image::resample(picture, input,
                      {.crop = image::rectangle{at.left, at.top, side, side}, .filter = image::filter::nearest},
                      haft::affine{.scale = 1.F / 255})
          .value();
    };
    is_sharing() ? convert(on_device_[slot]) : convert(on_host_[slot]);
  }

 private:
  std::vector<dma_buf::frame<const std::uint8_t>> on_host_;
  std::vector<dma_buf::frame<const std::uint8_t, opencl::imported_dma_buf>> on_device_;
};

/// Counts the values that differ from a plain loop's over the scene.
int count_wrong(const input_tensor& input, std::int64_t time, corner at) {
  const auto rgb = haft::map(input, haft::access::read).value();
  int wrong = 0;
  for (std::int64_t row = at.top; row < at.top + side; ++row) {
    for (std::int64_t column = at.left; column < at.left + side; ++column) {
      const double luma = 255. / 219 * (scene(time, 0, row, column) - 16);
      const double blue = scene(time, 1, row / 2, column / 2) - 128;
      const double red = scene(time, 2, row / 2, column / 2) - 128;
      for (int c = 0; const double colour :
                      {luma + (1.596 * red), luma - (0.3918 * blue) - (0.813 * red), luma + (2.0172 * blue)}) {
        const double error = (std::clamp(colour, 0., 255.) / 255) - rgb(0, c++, row - at.top, column - at.left);
        wrong += std::abs(error) < 1e-3 ? 0 : 1;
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
    crop(slot, at, input);
    gpu.finish().value();  // the buffer may go back to the camera now
    wrong += count_wrong(input, time++, at);
  }
  std::cout << path.size() << " crops were " << (crop.is_sharing() ? "read in place by " : "sent to ")
            << gpu.device().name << "; " << wrong << " values differ from a plain loop's\n";
  return wrong == 0 ? 0 : 1;
} catch (const std::exception& failure) {
  std::cerr << "nv12_crop: " << failure.what() << '\n';
  return 1;
}
