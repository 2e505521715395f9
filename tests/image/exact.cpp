// `resample` by its definitions, in double. It shares no arithmetic with haft.
#include "trial.hpp"

#include <algorithm>
#include <cmath>

namespace haft::test::imaging {
namespace {

using image::filter;
using grid = std::vector<std::vector<double>>;

/// A component's samples under the crop, and where the crop lies among them.
struct sheet {
  grid samples;
  std::array<double, 2> begin;  // x and y
  std::array<double, 2> length;

  void mirror() {
    for (auto& row : samples) std::reverse(row.begin(), row.end());
    begin[0] = static_cast<double>(samples[0].size()) - begin[0] - length[0];
  }

  void transpose() {
    grid turned(samples[0].size(), std::vector<double>(samples.size()));
    for (std::size_t y = 0; y < samples.size(); ++y) {
      for (std::size_t x = 0; x < samples[0].size(); ++x) turned[x][y] = samples[y][x];
    }
    samples = std::move(turned);
    std::swap(begin[0], begin[1]);
    std::swap(length[0], length[1]);
  }

  void turn_clockwise(int quarters) {
    for (int quarter = 0; quarter < quarters; ++quarter) {
      transpose();
      mirror();
    }
  }

  /// EXIF describes each orientation as a mirror image or not, and then a turn.
  void orient(image::orientation to) {
    constexpr std::array<std::pair<bool, int>, 8> steps{
        {{false, 0}, {true, 0}, {false, 2}, {true, 2}, {true, 3}, {false, 1}, {true, 1}, {false, 3}}};
    const auto [mirrors, quarters] = steps.at(static_cast<std::size_t>(to) - 1);
    if (mirrors) mirror();
    turn_clockwise(quarters);
  }
};

sheet cut(const stored_picture& of, std::size_t k, const image::rectangle& crop, image::chroma_siting siting) {
  const component_place& place = of.components.at(k);
  const std::int64_t across = place.layout.extent(1) == of.width() ? 1 : 2;
  const std::int64_t down = place.layout.extent(0) == of.height() ? 1 : 2;
  sheet made;
  for (std::int64_t y = crop.top / down; y * down < crop.top + crop.height; ++y) {
    auto& row = made.samples.emplace_back();
    for (std::int64_t x = crop.left / across; x * across < crop.left + crop.width; ++x) {
      row.push_back(of.buffers[place.buffer].at(
          static_cast<std::size_t>(place.first + (y * place.layout.stride(0)) + (x * place.layout.stride(1)))));
    }
  }
  // A sample that lies on its first pixel is half a pixel, or a quarter of a sample, ahead of a centred one.
  const auto start = [](std::int64_t pixel, std::int64_t factor, bool is_on_first) {
    return factor == 1 ? 0 : (0.5 * static_cast<double>(pixel % 2)) + (is_on_first ? 0.25 : 0);
  };
  made.begin = {start(crop.left, across, siting != image::chroma_siting::center),
                start(crop.top, down, siting == image::chroma_siting::top_left)};
  made.length = {static_cast<double>(crop.width) / static_cast<double>(across),
                 static_cast<double>(crop.height) / static_cast<double>(down)};
  return made;
}

double cubic(double x) {
  constexpr double a = -0.5;
  if (x < 1) return ((a + 2) * x * x * x) - ((a + 3) * x * x) + 1;
  return x < 2 ? (a * x * x * x) - (5 * a * x * x) + (8 * a * x) - (4 * a) : 0;
}

/// The value of the pixel that covers so much from `low` on.
double sample(const std::vector<double>& line, double low, double length, filter with, bool grows) {
  constexpr double tie = 1e-9;
  const auto held = [&](double index) { return std::clamp(index, 0.0, static_cast<double>(line.size() - 1)); };
  const auto at = [&](double index) { return line[static_cast<std::size_t>(held(index))]; };
  const double centre = low + (length / 2);
  if (with == filter::nearest) return at(std::floor(centre + tie));
  if (with == filter::bilinear) {
    const double left = std::floor(centre - 0.5);
    return std::lerp(at(left), at(left + 1), centre - 0.5 - left);
  }
  const double width = std::max(length, 1.0);
  const double first = held(std::floor(low + tie));
  double sum = 0;
  double total = 0;
  for (auto k = static_cast<std::int64_t>(centre - (2 * width) - 2); static_cast<double>(k) < centre + (2 * width) + 1;
       ++k) {
    const auto index = static_cast<double>(k);
    const double distance = std::abs(index + 0.5 - centre) / width;
    double weight = with == filter::bicubic ? cubic(distance) : std::max(1 - distance, 0.0);
    if (held(index) != index) weight = 0;
    if (with == filter::area) weight = std::max(std::min(index + 1, low + length) - std::max(index, low), 0.0);
    sum += weight * at(with == filter::area && grows ? std::min(index, first + 1) : index);
    total += weight;
  }
  return sum / total;
}

/// Scales the rows to `scaled` pixels, and gives those from `skipped` on as columns.
void scale_rows(sheet& of, std::int64_t scaled, std::int64_t skipped, std::int64_t count, filter with, bool grows) {
  const double step = of.length[0] / static_cast<double>(scaled);
  for (auto& row : of.samples) {
    std::vector<double> made;
    for (std::int64_t x = skipped; x < skipped + count; ++x) {
      made.push_back(sample(row, of.begin[0] + (static_cast<double>(x) * step), step, with, grows));
    }
    row = std::move(made);
  }
  of.transpose();
}

image::rectangle place_of(image::fit how, double width, double height, std::int64_t to_width, std::int64_t to_height) {
  if (how == image::fit::stretch) return {0, 0, to_width, to_height};
  const std::array ratios{static_cast<double>(to_width) / width, static_cast<double>(to_height) / height};
  const double ratio = how == image::fit::center_crop ? std::max(ratios[0], ratios[1]) : std::min(ratios[0], ratios[1]);
  const auto scaled = [&](double length) { return std::max<std::int64_t>(std::llround((length * ratio) + 1e-7), 1); };
  if (how == image::fit::letterbox_top_left) return {0, 0, scaled(width), scaled(height)};
  return {(to_width - scaled(width)) / 2, (to_height - scaled(height)) / 2, scaled(width), scaled(height)};
}

/// R, G, B and grey.
std::array<double, 4> colours(const stored_picture& of, std::array<double, 3> values, bool is_wide) {
  const bool is_yuv = of.model == image::color_model::yuv;
  const auto [bits, shift] = of.color.depth.value_or(!is_wide ? image::sample_depth{8, 0}
                                                     : is_yuv ? image::sample_depth{10, 6}
                                                              : image::sample_depth{16, 0});
  const double top = std::ldexp(1, bits) - 1;
  for (double& value : values) value = std::ldexp(value, -shift);
  const auto [a, b, c] = values;
  if (!is_yuv)
    return {255 * a / top, 255 * b / top, 255 * c / top, 255 * ((0.299 * a) + (0.587 * b) + (0.114 * c)) / top};

  const double level = std::ldexp(1, bits - 8);
  const bool is_limited = of.color.range == image::color_range::limited;
  const double y = is_limited ? ((a / level) - 16) / 219 : a / top;
  const double pb = (b - (128 * level)) / (is_limited ? 224 * level : top);
  const double pr = (c - (128 * level)) / (is_limited ? 224 * level : top);
  constexpr std::array<std::pair<double, double>, 3> shares{{{0.299, 0.114}, {0.2126, 0.0722}, {0.2627, 0.0593}}};
  const auto [kr, kb] = shares.at(static_cast<std::size_t>(of.color.matrix.value_or(image::color_matrix::bt601)));
  const double red = y + (2 * (1 - kr) * pr);
  const double blue = y + (2 * (1 - kb) * pb);
  return {255 * red, 255 * (y - (kr * red) - (kb * blue)) / (1 - kr - kb), 255 * blue, 255 * y};
}

}  // namespace

std::vector<double> exact_image(const stored_picture& of, const image::rectangle& crop,
                                const image::resample_options& options, const std::array<std::int64_t, 3>& extents) {
  const auto [channels, height, width] = extents;
  const auto siting = options.filter == filter::nearest ? image::chroma_siting::center : of.color.siting;
  std::array sheets{cut(of, 0, crop, siting), cut(of, 1, crop, siting), cut(of, 2, crop, siting)};
  for (sheet& one : sheets) one.orient(options.orientation);
  const image::rectangle place = place_of(options.fit, sheets[0].length[0], sheets[0].length[1], width, height);
  const std::int64_t left = std::max<std::int64_t>(place.left, 0);
  const std::int64_t top = std::max<std::int64_t>(place.top, 0);
  const std::int64_t columns = std::min(place.width, width);
  const std::int64_t rows = std::min(place.height, height);
  const bool grows =
      sheets[0].length[0] < static_cast<double>(place.width) || sheets[0].length[1] < static_cast<double>(place.height);
  for (sheet& one : sheets) {
    scale_rows(one, place.width, left - place.left, columns, options.filter, grows);
    scale_rows(one, place.height, top - place.top, rows, options.filter, grows);
  }

  const std::vector<std::string> wide = formats(true);
  const bool is_wide = std::find(wide.begin(), wide.end(), of.format) != wide.end();
  std::vector<double> made;
  for (std::int64_t c = 0; c < channels; ++c)
    made.insert(made.end(), static_cast<std::size_t>(height * width), options.border[static_cast<std::size_t>(c)]);
  for (std::int64_t y = 0; y < rows; ++y) {
    for (std::int64_t x = 0; x < columns; ++x) {
      const auto at = [&](std::size_t k) {
        return sheets.at(k).samples[static_cast<std::size_t>(y)][static_cast<std::size_t>(x)];
      };
      const std::array<double, 4> all = colours(of, {at(0), at(1), at(2)}, is_wide);
      for (std::int64_t c = 0; c < channels; ++c) {
        made[static_cast<std::size_t>((((c * height) + top + y) * width) + left + x)] =
            std::clamp(all.at(channels == 1 ? 3 : static_cast<std::size_t>(c)), 0.0, 255.0);
      }
    }
  }
  return made;
}

}  // namespace haft::test::imaging
