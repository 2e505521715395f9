// A job's samples in host memory, turned so that rows of the result run along the source's shorter stride.
#pragma once

#include <haft/detail/image/call.hpp>
#include <haft/detail/image/host_kernels.hpp>

namespace haft::detail::imaging {

struct host_component {
  const std::byte* first;
  std::ptrdiff_t x_step;  ///< In bytes.
  std::ptrdiff_t y_step;
  plane_sampling sampling;

  const std::byte* row(std::int64_t y) const noexcept { return first + (y * y_step); }
  std::ptrdiff_t pace() const noexcept { return std::max(x_step, -x_step); }
};

struct host_source {
  host_source(const source_picture& picture, const resample_job& job) noexcept
      : count(job.color.components),
        sample_bytes(static_cast<std::ptrdiff_t>(picture.facts.sample_bytes)),
        filter(job.filter),
        color(job.color),
        lanes(picture) {
    for (std::size_t k = 0; k < count; ++k) {
      sample_walk walk = job.walk(k, picture.facts.components[k]);
      plane_sampling sampling = job.samplings[size_class(k)];
      if (k == 0) is_transposed = std::max(walk.y, -walk.y) < std::max(walk.x, -walk.x);
      if (is_transposed) {
        std::swap(walk.x, walk.y);
        std::swap(sampling.x, sampling.y);
      }
      components[k] = {picture.address(k, walk.first), static_cast<std::ptrdiff_t>(walk.x * sample_bytes),
                       static_cast<std::ptrdiff_t>(walk.y * sample_bytes), sampling};
    }
  }

  /// Whether a kernel may load the bytes between a row's samples, and ignore them. TSan would report a thread that
  /// wrote those.
  bool may_read_gaps(const host_component& of) const noexcept {
    return of.pace() == sample_bytes || !HAFT_DETAIL_THREAD_SANITIZER;
  }

  std::size_t count;
  std::ptrdiff_t sample_bytes;
  image::filter filter;
  color_math color;
  interleaving lanes;
  bool is_transposed = false;  ///< Its x runs down the destination's columns.
  std::array<host_component, 3> components{};
};

/// Some columns of the result, which are made from top to bottom with one set of tables.
struct strip {
  std::int64_t first;
  std::ptrdiff_t pixels;
};

}  // namespace haft::detail::imaging
