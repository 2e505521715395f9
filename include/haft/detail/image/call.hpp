// A checked call of `resample`, with its types as values: what the host's engine and a device's hook get.
#pragma once

#include <haft/detail/copy/route.hpp>
#include <haft/detail/image/job.hpp>
#include <haft/detail/layout/transform.hpp>

#include <span>
#include <vector>

namespace haft::detail::imaging {

/// A list that needs the heap only for more than one value, so that a call for one picture allocates nothing.
template <class T>
class few {
 public:
  explicit few(std::size_t count) : count_(count), many_(count > 1 ? count : 0) {}

  std::span<T> all() noexcept { return {count_ > 1 ? many_.data() : &one_, count_}; }
  T& operator[](std::size_t index) noexcept { return all()[index]; }

 private:
  std::size_t count_;
  T one_{};
  std::vector<T> many_;
};

struct source_picture {
  picture_facts facts;
  /// Where each component's (0, 0) is. They have no layout.
  std::array<route_end, 3> components;
  std::size_t read = 3;                     ///< How many of them the jobs read.
  std::array<image::rectangle, 2> windows;  ///< Around all the samples that the jobs read, for each size class.

  /// The window's first sample, counted from the component's.
  std::int64_t window_offset(std::size_t k) const noexcept {
    const image::rectangle& window = windows[size_class(k)];
    return (window.top * facts.components[k].row_stride) + (window.left * facts.components[k].column_stride);
  }

  /// The window of one component. It borrows `layout`, which it sets.
  route_end window(std::size_t k, axes<2>& layout) const noexcept {
    const image::rectangle& size = windows[size_class(k)];
    layout = {{size.height, size.width}, {facts.components[k].row_stride, facts.components[k].column_stride}};
    return components[k].part(window_offset(k), layout.view());
  }

  /// For a picture on the host.
  const std::byte* address(std::size_t k, std::int64_t sample) const noexcept {
    return components[k].host_data + (components[k].offset + (sample * to_index(facts.sample_bytes)));
  }
};

struct resample_call {
  std::span<const source_picture> pictures;  ///< One for all the jobs, or one for each.
  std::span<const resample_job> jobs;        ///< One for each image of the destination.
  route_end destination;                     ///< [images, channels, rows, columns]
  copy_request request;                      ///< From floats, with an axis among those four.
  std::array<float, 3> border;
  copy_request sample_move{};  ///< For a device's hook, which may have to send the samples.

  std::size_t picture_of(std::size_t job) const noexcept { return pictures.size() == 1 ? 0 : job; }
};

/// Which components of a picture on the host lie side by side in each pixel, as R, G and B do, or NV12's U and V.
struct interleaving {
  static constexpr std::int64_t most_lanes = 4;

  std::array<std::size_t, 3> leader{0, 1, 2};  ///< The one among those that comes first in memory.
  std::array<std::int64_t, 3> lane{};          ///< By how many samples it follows that one.

  explicit interleaving(const source_picture& of) noexcept {
    for (std::size_t k = 0; k < of.read; ++k) {
      for (std::size_t other = 0; other < of.read; ++other) {
        const std::int64_t ahead = distance(of, other, k);
        if (ahead <= lane[k]) continue;
        leader[k] = other;
        lane[k] = ahead;
      }
    }
    // Views that overlap could make a chain.
    for (std::size_t k = 0; k < of.read; ++k) {
      if (lane[leader[k]] == 0) continue;
      leader[k] = k;
      lane[k] = 0;
    }
  }

  std::int64_t lanes_of(std::size_t first) const noexcept {
    std::int64_t count = 0;
    for (std::size_t k = 0; k < 3; ++k) count = std::max(count, leader[k] == first ? lane[k] + 1 : 0);
    return count;
  }

 private:
  /// 0 unless the second follows the first within a pixel.
  static std::int64_t distance(const source_picture& of, std::size_t first, std::size_t second) noexcept {
    const component_facts& mine = of.facts.components[first];
    const std::int64_t pixel = std::max(mine.column_stride, -mine.column_stride);
    if (mine != of.facts.components[second] || pixel > most_lanes) return 0;
    const auto at = [&](std::size_t k) { return reinterpret_cast<std::uintptr_t>(of.address(k, of.window_offset(k))); };
    const std::uintptr_t ahead = (at(second) - at(first)) / of.facts.sample_bytes;
    return std::cmp_less(ahead, pixel) ? static_cast<std::int64_t>(ahead) : 0;
  }
};

}  // namespace haft::detail::imaging
