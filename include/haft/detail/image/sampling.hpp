// Which samples of one axis make each pixel of the result, and with what weights. The GPU kernel has the same rules.
#pragma once

#include <haft/image/options.hpp>

#include <algorithm>
#include <cstdint>

namespace haft::detail::imaging {

/// A position along an axis, in samples, with 32 bits for the fraction. Sample k lies between k and k + 1.
using fixed = std::int64_t;
inline constexpr fixed one_sample = fixed{1} << 32;

constexpr std::int64_t floor_of(fixed at) noexcept { return at >> 32; }
constexpr float real_of(fixed length) noexcept { return static_cast<float>(length) * 0x1p-32F; }

/// Pixel i of the result covers the positions from `start + i * step` to the next such one.
struct axis_sampling {
  fixed start = 0;
  fixed step = one_sample;
  std::int64_t samples = 1;

  fixed edge(std::int64_t pixel) const noexcept { return start + (pixel * step); }
  fixed center(std::int64_t pixel) const noexcept { return edge(pixel) + (step / 2); }
  std::int64_t clamped(std::int64_t sample) const noexcept { return std::clamp<std::int64_t>(sample, 0, samples - 1); }

  friend bool operator==(const axis_sampling&, const axis_sampling&) = default;
};

/// The two samples of the bilinear filter. The nearest filter gives the second no weight.
struct sample_pair {
  static constexpr std::int32_t whole = 1 << 14;

  std::int64_t first;
  std::int64_t second;
  std::int32_t weight;  ///< Of the second, out of `whole`.

  static sample_pair of(const axis_sampling& along, std::int64_t pixel, bool is_nearest) noexcept {
    constexpr fixed unit = one_sample / whole;
    const fixed at =
        is_nearest ? along.center(pixel) & -one_sample : along.center(pixel) - (one_sample / 2) + (unit / 2);
    const auto weight = static_cast<std::int32_t>((at & (one_sample - 1)) / unit);
    return {along.clamped(floor_of(at)), along.clamped(floor_of(at) + (weight != 0 ? 1 : 0)), weight};
  }
};

/// The filters that read any number of samples. A pixel is their weighted sum, over the sum of the weights.
enum class wide_filter : std::uint8_t {
  box,
  /// Once either axis grows, OpenCV's area filter reads two samples, and gives the second the weight of all the rest.
  box_of_two,
  triangle,
  cubic,
};

class sample_span {
 public:
  sample_span(const axis_sampling& along, std::int64_t pixel, wide_filter filter) noexcept
      : filter_(filter),
        center_(along.center(pixel)),
        radius_(radius_of(along, filter)),
        per_width_(1 / real_of(std::max(along.step, one_sample))) {
    if (is_box(filter)) {
      first = along.clamped(floor_of(center_ - radius_));
      last = along.clamped(floor_of(center_ + radius_ - 1));
      if (filter == wide_filter::box_of_two) last = std::min(last, first + 1);
    } else {
      first = along.clamped(floor_of(center_ - radius_ + (one_sample / 2)));
      last = along.clamped(floor_of(center_ + radius_ - (one_sample / 2)));
    }
  }

  std::int64_t first;
  std::int64_t last;

  /// No pixel has more.
  static std::int64_t most_samples(const axis_sampling& along, wide_filter filter) noexcept {
    return std::min(filter == wide_filter::box_of_two ? 2 : floor_of(2 * radius_of(along, filter)) + 2, along.samples);
  }

  /// The ends of a box belong to its first and last samples, even where they stick out of the picture.
  float weight(std::int64_t sample) const noexcept {
    const fixed low = (sample * one_sample) - center_;
    if (is_box(filter_))
      return real_of((sample == last ? radius_ : low + one_sample) - (sample == first ? -radius_ : low));
    const float offset = real_of(low + (one_sample / 2)) * per_width_;
    const float x = offset < 0 ? -offset : offset;
    if (filter_ == wide_filter::triangle) return std::max(1 - x, 0.F);
    // Keys' cubic, with a = -0.5.
    return x < 1 ? (((1.5F * x) - 2.5F) * x * x) + 1 : x < 2 ? (((((-0.5F * x) + 2.5F) * x) - 4) * x) + 2 : 0.F;
  }

  float total_weight() const noexcept {
    double total = 0;
    for (std::int64_t sample = first; sample <= last; ++sample) total += static_cast<double>(weight(sample));
    return static_cast<float>(total);
  }

 private:
  static bool is_box(wide_filter filter) noexcept { return filter <= wide_filter::box_of_two; }

  static fixed radius_of(const axis_sampling& along, wide_filter filter) noexcept {
    if (is_box(filter)) return along.step / 2;
    return std::max(along.step, one_sample) * (filter == wide_filter::cubic ? 2 : 1);
  }

  wide_filter filter_;
  fixed center_;
  fixed radius_;
  float per_width_;
};

/// How the samples of one component, or of two of one size, are read. `x` runs along the destination's rows.
struct plane_sampling {
  axis_sampling x;
  axis_sampling y;

  friend bool operator==(const plane_sampling&, const plane_sampling&) = default;
};

constexpr bool reads_pairs(image::filter filter) noexcept {
  return filter == image::filter::bilinear || filter == image::filter::nearest;
}

}  // namespace haft::detail::imaging
