// One picture's way into one image of the destination, as numbers that the host and the GPUs both work from.
#pragma once

#include <haft/detail/image/color_math.hpp>
#include <haft/detail/image/sampling.hpp>
#include <haft/image/transform.hpp>

namespace haft::detail::imaging {

/// Where a component's samples are, in the destination's directions. All three count samples, and `first` does so from
/// the component's own (0, 0).
struct sample_walk {
  std::int64_t first;
  std::int64_t x;
  std::int64_t y;
};

struct resample_job {
  image::transform placed;
  image::rectangle visible;  ///< The destination's pixels that are not border. The samplings count from its corner.
  image::filter filter = image::filter::bilinear;
  color_math color;
  std::array<image::rectangle, 2> windows;  ///< The samples under the crop, for each size class.
  std::array<plane_sampling, 2> samplings;

  /// For a filter that does not read pairs. Whether the picture grows is a matter of its pixels, and not of its chroma.
  wide_filter wide() const noexcept {
    if (filter == image::filter::antialiased) return wide_filter::triangle;
    if (filter == image::filter::bicubic) return wide_filter::cubic;
    const bool grows = samplings[0].x.step < one_sample || samplings[0].y.step < one_sample;
    return grows ? wide_filter::box_of_two : wide_filter::box;
  }

  sample_walk walk(std::size_t component, const component_facts& of) const noexcept {
    const turn by(placed.orientation);
    const image::rectangle& window = windows[size_class(component)];
    const std::int64_t first = ((window.left + (by.reverses_x ? window.width - 1 : 0)) * of.column_stride) +
                               ((window.top + (by.reverses_y ? window.height - 1 : 0)) * of.row_stride);
    // The stride along an axis of one sample may be anything.
    const std::int64_t across = window.width == 1 ? 1 : by.reverses_x ? -of.column_stride : of.column_stride;
    const std::int64_t down = window.height == 1 ? across * window.width
                              : by.reverses_y    ? -of.row_stride
                                                 : of.row_stride;
    return by.swaps ? sample_walk{first, down, across} : sample_walk{first, across, down};
  }
};

/// Where a picture of this size goes in a destination of that size.
inline image::rectangle fitted(image::fit how, std::int64_t width, std::int64_t height, std::int64_t to_width,
                               std::int64_t to_height) noexcept {
  image::rectangle made{0, 0, to_width, to_height};
  if (how == image::fit::stretch) return made;
  const auto nearest = [](std::int64_t dividend, std::int64_t divisor) {
    return std::max<std::int64_t>(((2 * dividend) + divisor) / (2 * divisor), 1);
  };
  const bool is_wider = width * to_height >= to_width * height;
  if (is_wider != (how == image::fit::center_crop)) {
    made.height = nearest(height * to_width, width);
  } else {
    made.width = nearest(width * to_height, height);
  }
  if (how == image::fit::letterbox_top_left) return made;
  return {(to_width - made.width) / 2, (to_height - made.height) / 2, made.width, made.height};
}

/// One axis of the crop, and of the place that it goes to.
struct axis_request {
  std::int64_t begin;   ///< In the source's pixels.
  std::int64_t length;  ///< Likewise.
  std::int64_t pixels_per_sample;
  bool is_on_first_pixel;  ///< A sample lies there, and not in the middle of its pixels.
  bool is_reversed;
  std::int64_t scaled_length;
  std::int64_t skipped;  ///< So many of the scaled pixels are cut off before the first that is visible.

  std::int64_t first_sample() const noexcept { return begin / pixels_per_sample; }
  std::int64_t samples() const noexcept { return ((begin + length - 1) / pixels_per_sample) + 1 - first_sample(); }

  axis_sampling sampling() const noexcept {
    const fixed pixel = one_sample / pixels_per_sample;
    const fixed start = (begin % pixels_per_sample * pixel) + (is_on_first_pixel ? (one_sample - pixel) / 2 : 0);
    // The step is rounded up to an even number, so that an edge or a centre that is exactly between two samples is
    // never just short of that.
    const fixed step = 2 * (((length * pixel / 2) + scaled_length - 1) / scaled_length);
    const fixed turned = is_reversed ? (samples() * one_sample) - start - (length * pixel) : start;
    return {turned + (skipped * step), step, samples()};
  }
};

inline result<void> check_options(const image::resample_options& options, std::int64_t channels) {
  using image::orientation;
  HAFT_TRY(check_enumerator("orientation", options.orientation, orientation::upright, orientation::counterclockwise));
  HAFT_TRY(check_enumerator("fit", options.fit, image::fit::stretch, image::fit::center_crop));
  HAFT_TRY(check_enumerator("filter", options.filter, image::filter::bilinear, image::filter::bicubic));
  if (!options.border.is_list() || std::cmp_equal(options.border.size(), channels)) return {};
  return fail(errc::invalid_argument, "the border has ", options.border.size(), " values for ", channels, " channels");
}

/// `options` have been checked, and `to` is the destination's channels, rows and columns.
inline result<resample_job> plan_job(const picture_facts& of, const std::optional<image::rectangle>& given_crop,
                                     const image::resample_options& options, std::span<const std::int64_t, 3> to) {
  const image::rectangle crop = given_crop.value_or(image::rectangle{0, 0, of.width(), of.height()});
  HAFT_TRY(check_size("the crop", crop.width, crop.height));
  HAFT_TRY(check_inside(of.width(), of.height(), crop));
  const turn by(options.orientation);
  const image::rectangle target =
      fitted(options.fit, by.swaps ? crop.height : crop.width, by.swaps ? crop.width : crop.height, to[2], to[1]);
  HAFT_TRY(check_size("the scaled picture", target.width, target.height));

  resample_job job{{crop, options.orientation, target},
                   intersection(target, {0, 0, to[2], to[1]}),
                   options.filter,
                   color_math_for(of, to[0] == 1),
                   {},
                   {}};
  const std::array scaled{target.width, target.height};
  const std::array skipped{job.visible.left - target.left, job.visible.top - target.top};
  const std::size_t across = by.swaps ? 1 : 0;
  // The nearest filter gives each pixel the chroma sample that it shares, wherever that lies.
  const auto siting = options.filter == image::filter::nearest ? image::chroma_siting::center : of.color.siting;
  for (const std::size_t size : {0U, 1U}) {
    const axis_request x{crop.left,
                         crop.width,
                         size == 0 ? 1 : of.chroma_columns(),
                         siting != image::chroma_siting::center,
                         by.reverses_x,
                         scaled[across],
                         skipped[across]};
    const axis_request y{crop.top,
                         crop.height,
                         size == 0 ? 1 : of.chroma_rows(),
                         siting == image::chroma_siting::top_left,
                         by.reverses_y,
                         scaled[1 - across],
                         skipped[1 - across]};
    job.windows[size] = {x.first_sample(), y.first_sample(), x.samples(), y.samples()};
    job.samplings[size] =
        by.swaps ? plane_sampling{y.sampling(), x.sampling()} : plane_sampling{x.sampling(), y.sampling()};
  }
  return job;
}

}  // namespace haft::detail::imaging
