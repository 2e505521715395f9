// Runs a call between host pointers: a strip of columns at a time, from top to bottom.
#pragma once

#include <haft/detail/host_copy/float_mode.hpp>
#include <haft/detail/image/pair_sampler.hpp>
#include <haft/detail/image/wide_sampler.hpp>

namespace haft::detail::imaging {

/// Makes some rows of one image. Rows of floats go straight to the destination. For any other type or layout they are
/// staged a few at a time, and the copy engine takes them from there.
class band_writer {
 public:
  band_writer(const resample_call& call, std::size_t image, const resample_kernels& kernels) noexcept
      : call_(call),
        job_(call.jobs[image]),
        image_(to_index(image)),
        kernels_(kernels),
        source_(call.pictures[call.picture_of(image)], job_) {}

  void write(std::int64_t top, std::int64_t rows) noexcept {
    const std::int64_t width = extent(3);
    const image::rectangle band{0, top, width, rows};
    const image::rectangle& all = job_.visible;
    const std::int64_t right = all.left + all.width;
    const std::int64_t bottom = all.top + all.height;
    for (const image::rectangle& side : {image::rectangle{0, 0, width, all.top},
                                         {0, all.top, all.left, all.height},
                                         {right, all.top, width - right, all.height},
                                         {0, bottom, width, extent(2) - bottom}}) {
      convert(reinterpret_cast<const std::byte*>(call_.border.data()), {0, 1, 0, 0}, intersection(side, band));
    }

    const image::rectangle part = intersection(all, band);
    if (part.height == 0) return;
    const image::rectangle pixels = turned({0, part.top - all.top, part.width, part.height});
    if (reads_pairs(job_.filter)) {
      write_pixels(pair_sampler(source_, kernels_, room_), pixels);
    } else {
      write_pixels(wide_sampler(source_, kernels_, room_), pixels);
    }
    if (streams()) engine::finish_streaming();
  }

 private:
  static constexpr std::ptrdiff_t staged_floats = engine::schedule::buffer_bytes / 4 / 3;  // of each channel

  std::int64_t extent(std::size_t axis) const noexcept { return call_.destination.layout.extents[axis]; }
  std::int64_t stride(std::size_t axis) const noexcept { return call_.destination.layout.strides[axis]; }

  /// From the destination's axes to the source's, or back.
  image::rectangle turned(const image::rectangle& of) const noexcept {
    return source_.is_transposed ? image::rectangle{of.top, of.left, of.height, of.width} : of;
  }

  std::byte* address(std::int64_t channel, std::int64_t y, std::int64_t x) const noexcept {
    const std::int64_t element = (image_ * stride(0)) + (channel * stride(1)) + (y * stride(2)) + (x * stride(3));
    return call_.destination.host_data +
           (call_.destination.offset + (element * to_index(call_.destination.element_bytes)));
  }

  /// Copies floats to a rectangle of the destination.
  void convert(const std::byte* floats, const values<4>& strides, const image::rectangle& to) const noexcept {
    if (to.width == 0 || to.height == 0) return;
    const values<4> origin{image_, 0, to.top, to.left};
    const values<4> extents{1, extent(1), to.height, to.width};
    copy_request request = call_.request;
    request.threads = {};
    if (const auto axis = request.conversion.axis; axis && request.conversion.has_lists()) {
      const auto along = static_cast<std::size_t>(*axis);
      request.conversion = request.conversion.for_channels(origin[along], extents[along]);
    }
    // Only a copy between tensors that overlap can fail.
    static_cast<void>(request.run_on_host(floats, {extents, strides}, address(0, to.top, to.left),
                                          {extents, call_.destination.layout.strides}));
  }

  /// Whether the kernel can finish the conversion, and write to the destination itself.
  bool is_direct() const noexcept {
    const element_conversion& conversion = call_.request.conversion;
    return conversion.destination == dtype::f32 && stride(source_.is_transposed ? 2 : 3) == 1 &&
           (!conversion.has_lists() || conversion.axis <= 1);
  }

  bool streams() const noexcept { return 4 * call_.destination.layout.count() >= engine::streaming_bytes; }

  pixel_row start_row(bool converts) const noexcept {
    pixel_row row{{}, {}, {}, {}, 0, 0, converts && streams(), extent(1) == 1, job_.color, {1, 1, 1}, {}};
    const element_conversion& conversion = call_.request.conversion;
    for (std::size_t k = 0; converts && k < 3; ++k) {
      const std::size_t index = conversion.axis == 0 ? static_cast<std::size_t>(image_) : row.is_grey ? 0 : k;
      row.scale[k] = conversion.scale[index];
      row.bias[k] = conversion.bias[index];
    }
    return row;
  }

  /// `pixels` is in the source's axes, from the corner of what is visible.
  template <class Sampler>
  void write_pixels(Sampler&& sampler, const image::rectangle& pixels) noexcept {
    const std::ptrdiff_t vector = kernels_.width / 4;
    // Where the copy engine has to transpose, a staged tile is tall enough to fill lines of the destination.
    const std::ptrdiff_t staged_rows =
        stride(source_.is_transposed ? 2 : 3) > stride(source_.is_transposed ? 3 : 2) ? 16 : 1;
    const std::ptrdiff_t room =
        std::min(sampler.most_pixels(), is_direct() ? PTRDIFF_MAX : staged_floats / staged_rows);
    const std::ptrdiff_t most = room < vector ? room : room / vector * vector;
    const std::int64_t strips = (pixels.width + most - 1) / most;
    const std::int64_t each =
        std::min<std::int64_t>((((pixels.width + strips - 1) / strips) + vector - 1) / vector * vector, most);
    for (std::int64_t done = 0; done < pixels.width; done += each) {
      const strip columns{pixels.left + done, static_cast<std::ptrdiff_t>(std::min(each, pixels.width - done))};
      const bool direct = is_direct() && columns.pixels >= vector;
      pixel_row row = start_row(direct);
      row.pixels = std::max(columns.pixels, vector);
      row.ahead = direct ? static_cast<std::ptrdiff_t>(4 * stride(source_.is_transposed ? 3 : 2)) : 0;
      sampler.start(columns, row);
      const std::int64_t tile_rows = direct ? pixels.height : staged_floats / row.pixels;
      for (std::int64_t top = pixels.top; top < pixels.top + pixels.height; top += tile_rows) {
        const std::int64_t rows = std::min(tile_rows, pixels.top + pixels.height - top);
        image::rectangle tile = turned({columns.first, top, columns.pixels, rows});
        tile.left += job_.visible.left;
        tile.top += job_.visible.top;
        const std::int64_t plane = rows * row.pixels;
        std::byte* const first = direct ? address(0, tile.top, tile.left) : room_->staged.data();
        const std::int64_t channel_bytes = row.is_grey ? 0 : 4 * (direct ? stride(1) : plane);
        const std::int64_t row_bytes = direct ? row.ahead : 4 * row.pixels;
        for (std::int64_t y = 0; y < rows; ++y) {
          for (std::size_t k = 0; k < 3; ++k) row.to[k] = first + (y * row_bytes) + (to_index(k) * channel_bytes);
          sampler.aim(top + y, row);
          kernels_.pixels(row);
        }
        if (direct) continue;
        convert(first, source_.is_transposed ? values<4>{0, plane, 1, row.pixels} : values<4>{0, plane, row.pixels, 1},
                tile);
      }
    }
  }

  const resample_call& call_;
  const resample_job& job_;
  std::int64_t image_;
  const resample_kernels& kernels_;
  host_source source_;
  engine::scratch room_;
};

/// All of the call's memory is the host's. Each task takes an equal share of the rows of all the images.
inline void resample_on_host(const resample_call& call, const resample_kernels& kernels) {
  constexpr std::int64_t task_pixels = std::int64_t{1} << 15;  // made or read; fewer are not worth a task
  const std::int64_t height = call.destination.layout.extents[2];
  const std::int64_t rows = std::ssize(call.jobs) * height;
  std::int64_t pixels = rows * call.destination.layout.extents[3];
  for (const resample_job& job : call.jobs) {
    if (!reads_pairs(job.filter)) pixels += job.placed.source.width * job.placed.source.height;
  }
  const auto worth = static_cast<std::uint64_t>(std::min(pixels / task_pixels, rows));
  const auto tasks = std::max<std::int64_t>(
      static_cast<std::int64_t>(std::min<std::uint64_t>(worth, call.request.threads.threads())), 1);

  const auto run = [&](std::size_t task) {
    const auto bound = [&](std::int64_t nth) { return (rows / tasks * nth) + std::min(nth, rows % tasks); };
    in_default_float_mode([&] {
      const std::int64_t end = bound(to_index(task) + 1);
      for (std::int64_t row = bound(to_index(task)), count = 0; row < end; row += count) {
        count = std::min(end - row, height - (row % height));
        band_writer(call, static_cast<std::size_t>(row / height), kernels).write(row % height, count);
      }
    });
  };
  tasks == 1 ? run(0) : call.request.threads.for_each(static_cast<std::size_t>(tasks), run);
}

}  // namespace haft::detail::imaging
