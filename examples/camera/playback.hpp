// Stands in for a camera: a ring of memfds, in which it paints moving NV12 frames with padded rows and height.
#pragma once

#include <haft/dma_buf/dma_buf.hpp>
#include <haft/image/color_space.hpp>

#include <cstdint>
#include <vector>

namespace example {

class playback {
 public:
  haft::dma_buf::frame_layout layout;
  haft::image::color_space color{.matrix = haft::image::color_matrix::bt601,
                                 .range = haft::image::color_range::limited};
  std::vector<std::vector<haft::dma_buf::buffer>> ring;

  playback(std::int64_t width, std::int64_t height)
      : layout(haft::dma_buf::contiguous_frame(haft::dma_buf::pixel_format::nv12, width, height,
                                               {.pitch = width + 128, .padded_height = height + 8})
                   .value()) {
    for (int index = 0; index < 4; ++index) {
      ring.push_back({haft::dma_buf::heap::memfd().allocate(haft::dma_buf::allocation_bytes(layout).value()).value()});
      canvases_.push_back(haft::dma_buf::import_frame<std::uint8_t>({}, ring.back(), layout).value());
    }
  }

  std::size_t dequeue() {
    const std::size_t index = static_cast<std::size_t>(time_++) % ring.size();
    paint(canvases_[index].y(), 1, 2);
    paint(canvases_[index].u(), 3, 1);
    paint(canvases_[index].v(), 2, 5);
    return index;
  }
  void requeue(std::size_t /*index*/) {}

 private:
  void paint(const haft::handle auto& component, std::int64_t down, std::int64_t across) const {
    const auto samples = haft::map(component, haft::access::write).value();
    for (std::int64_t row = 0; row < samples.extent(0); ++row) {
      for (std::int64_t column = 0; column < samples.extent(1); ++column) {
        samples(row, column) = static_cast<std::uint8_t>((down * row) + (across * column) + (3 * time_));
      }
    }
  }

  std::vector<haft::dma_buf::frame<std::uint8_t>> canvases_;
  std::int64_t time_ = 0;
};

}  // namespace example
