// Draws trials, and compares their results with the exact ones.
#include "trial.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

namespace haft::test::imaging {
namespace {

std::int64_t between(std::mt19937& random, std::int64_t least, std::int64_t most) {
  return least + static_cast<std::int64_t>(random() % static_cast<std::uint32_t>(most - least + 1));
}

bool one_in(std::mt19937& random, std::int64_t count) { return between(random, 1, count) == 1; }

struct format_facts {
  struct component {
    std::size_t plane;
    std::int64_t first;
    std::int64_t step;
  };
  image::color_model model;
  std::array<component, 3> components;
  std::int64_t chroma_columns = 1;
  std::int64_t chroma_rows = 1;
  bool is_wide = false;
  std::optional<image::sample_depth> depth{};
};

const std::map<std::string, format_facts>& all_formats() {
  using enum image::color_model;
  static const std::map<std::string, format_facts> all{
      {"grey", {grey, {{{0, 0, 1}, {0, 0, 1}, {0, 0, 1}}}}},
      {"rgb", {rgb, {{{0, 0, 3}, {0, 1, 3}, {0, 2, 3}}}}},
      {"bgr", {rgb, {{{0, 2, 3}, {0, 1, 3}, {0, 0, 3}}}}},
      {"bgra", {rgb, {{{0, 2, 4}, {0, 1, 4}, {0, 0, 4}}}}},
      {"planes", {rgb, {{{0, 0, 1}, {1, 0, 1}, {2, 0, 1}}}}},
      {"sparse", {rgb, {{{0, 0, 7}, {0, 1, 7}, {1, 0, 19}}}}},
      {"nv12", {yuv, {{{0, 0, 1}, {1, 0, 2}, {1, 1, 2}}}, 2, 2}},
      {"nv21", {yuv, {{{0, 0, 1}, {1, 1, 2}, {1, 0, 2}}}, 2, 2}},
      {"nv16", {yuv, {{{0, 0, 1}, {1, 0, 2}, {1, 1, 2}}}, 2, 1}},
      {"i420", {yuv, {{{0, 0, 1}, {1, 0, 1}, {2, 0, 1}}}, 2, 2}},
      {"i440", {yuv, {{{0, 0, 1}, {1, 0, 1}, {2, 0, 1}}}, 1, 2}},
      {"ayuv", {yuv, {{{0, 1, 4}, {0, 2, 4}, {0, 3, 4}}}}},
      {"uyvy", {yuv, {{{0, 1, 2}, {0, 0, 4}, {0, 2, 4}}}, 2, 1}},
      {"p010", {yuv, {{{0, 0, 1}, {1, 0, 2}, {1, 1, 2}}}, 2, 2, true}},
      {"yuv420p10", {yuv, {{{0, 0, 1}, {1, 0, 1}, {2, 0, 1}}}, 2, 2, true, {{10, 0}}}},
      {"rgb48", {rgb, {{{0, 0, 3}, {0, 1, 3}, {0, 2, 3}}}, 1, 1, true}},
      {"grey12", {grey, {{{0, 0, 1}, {0, 0, 1}, {0, 0, 1}}}, 1, 1, true, {{12, 0}}}},
  };
  return all;
}

std::int64_t random_length(std::mt19937& random, std::int64_t largest) {
  return between(random, 1, one_in(random, 5) ? std::min<std::int64_t>(largest, 9) : largest);
}

/// Planes or pixels, with gaps or without, and with any axis backwards.
void lay_out(std::mt19937& random, const std::array<std::int64_t, 4>& extents, trial& made) {
  constexpr std::array<std::array<std::size_t, 4>, 5> innermost_first{
      {{3, 2, 1, 0}, {3, 2, 1, 0}, {1, 3, 2, 0}, {1, 3, 2, 0}, {2, 3, 0, 1}}};
  const bool is_plain = one_in(random, 2);
  std::array<std::int64_t, 4> strides{};
  made.origin = is_plain ? 0 : between(random, 0, 3);
  std::int64_t size = 1;
  for (const std::size_t axis : innermost_first.at(static_cast<std::size_t>(between(random, 0, 4)))) {
    const bool is_backwards = axis == 1 ? one_in(random, 3) : !is_plain && one_in(random, 8);
    strides.at(axis) = is_backwards ? -size : size;
    if (is_backwards) made.origin += size * (extents.at(axis) - 1);
    size *= extents.at(axis) + (!is_plain && one_in(random, 3) ? 1 : 0);
  }
  made.size = size + 4;
  made.layout = {extents, strides};
}

/// What the element should be, and how far off it may be: 0.1 of 255, and the rounding to its type.
std::pair<double, double> converted(const trial& given, double value, std::size_t along) {
  constexpr double slack = 0.1;
  if (given.kind == output_kind::u8_cast) return {value, 0.5 + slack};
  const double scale = given.scales[along];
  if (given.kind == output_kind::i8_quantize) return {std::min((value / scale) - 100, 127.0), 0.5 + (slack / scale)};
  const double made = (value * scale) + given.biases[along];
  return {made, (slack * scale) + (given.kind == output_kind::f16_affine ? std::abs(made) / 2000 : 0)};
}

}  // namespace

std::vector<std::string> formats(bool has_wide_samples) {
  std::vector<std::string> names;
  for (const auto& [name, facts] : all_formats()) {
    if (facts.is_wide == has_wide_samples) names.push_back(name);
  }
  return names;
}

stored_picture random_picture(std::mt19937& random, const std::string& format, std::int64_t width,
                              std::int64_t height) {
  const format_facts& facts = all_formats().at(format);
  stored_picture made{format, facts.model, {.depth = facts.depth}, {}, {}};
  if (facts.model == image::color_model::yuv) {
    made.color = {static_cast<image::color_matrix>(between(random, 0, 2)),
                  static_cast<image::color_range>(between(random, 0, 1)),
                  static_cast<image::chroma_siting>(between(random, 0, 2)), facts.depth};
  }
  const bool is_in_one_buffer = one_in(random, 2);
  const bool is_transposed = one_in(random, 10);
  const std::int64_t direction = one_in(random, 8) ? -1 : 1;
  const auto extents = [&](std::size_t k) {
    const std::array<std::int64_t, 2> size{k == 0 ? height : (height + facts.chroma_rows - 1) / facts.chroma_rows,
                                           k == 0 ? width : (width + facts.chroma_columns - 1) / facts.chroma_columns};
    return is_transposed ? std::array{size[1], size[0]} : size;
  };
  for (std::size_t plane = 0; plane <= facts.components[2].plane; ++plane) {
    std::int64_t row = 0;
    std::int64_t rows = 0;
    for (std::size_t k = 0; k < 3; ++k) {
      const auto [in, first, step] = facts.components.at(k);
      if (in != plane) continue;
      row = std::max(row, first + ((extents(k)[1] - 1) * step) + 1);
      rows = std::max(rows, extents(k)[0]);
    }
    if (made.buffers.empty() || !is_in_one_buffer) made.buffers.emplace_back();
    std::vector<std::uint16_t>& buffer = made.buffers.back();
    const std::int64_t pitch = row + (one_in(random, 2) ? between(random, 1, 9) : 0);
    const std::int64_t top = std::ssize(buffer) + (direction < 0 ? (rows - 1) * pitch : 0);
    for (std::size_t k = 0; k < 3; ++k) {
      const auto [in, first, step] = facts.components.at(k);
      if (in != plane) continue;
      const auto [down, across] = extents(k);
      made.components.at(k) = {made.buffers.size() - 1, top + first,
                               is_transposed ? strided_nd<2>{{across, down}, {step, direction * pitch}}
                                             : strided_nd<2>{{down, across}, {direction * pitch, step}}};
    }
    const std::uint32_t mask = !facts.is_wide     ? 255
                               : facts.depth      ? (1U << facts.depth->bits) - 1
                               : format == "p010" ? 0xffc0
                                                  : 0xffff;
    for (std::int64_t left = ((rows - 1) * pitch) + row; left > 0; --left)
      buffer.push_back(static_cast<std::uint16_t>(random() & mask));
  }
  return made;
}

trial random_trial(std::mt19937& random, std::int64_t largest) {
  trial made;
  made.has_wide_samples = one_in(random, 5);
  made.kind = made.has_wide_samples || one_in(random, 3) ? output_kind::f32_affine
                                                         : static_cast<output_kind>(between(random, 0, 3));
  const std::int64_t images = one_in(random, 3) ? between(random, 2, 5) : 1;
  const bool is_one_picture = one_in(random, 2);
  const std::vector<std::string> names = formats(made.has_wide_samples);
  for (std::int64_t nth = 0; nth < images; ++nth) {
    if (nth == 0 || !is_one_picture) {
      const std::string& format = names[random() % names.size()];
      const std::int64_t width = random_length(random, largest * (one_in(random, 4) ? 6 : 1));
      made.pictures.push_back(random_picture(random, format, width, random_length(random, largest)));
    }
    const stored_picture& from = made.pictures.back();
    image::rectangle crop{0, 0, from.width(), from.height()};
    if (one_in(random, 2)) {
      crop.left = between(random, 0, from.width() - 1);
      crop.top = between(random, 0, from.height() - 1);
      crop.width = between(random, 1, from.width() - crop.left);
      crop.height = between(random, 1, from.height() - crop.top);
    }
    made.crops.push_back(crop);
  }

  std::array<std::int64_t, 4> extents{images, one_in(random, 5) ? 1 : 3, random_length(random, largest),
                                      random_length(random, largest)};
  if (one_in(random, 2)) extents[3] = (extents[3] + 3) / 4 * 4;
  if (one_in(random, 10)) extents = {images, extents[1], made.crops[0].height, made.crops[0].width};
  lay_out(random, extents, made);
  made.options.orientation = static_cast<image::orientation>(one_in(random, 2) ? 1 : between(random, 1, 8));
  made.options.fit = static_cast<image::fit>(between(random, 0, 3));
  made.options.filter = static_cast<image::filter>(one_in(random, 3) ? 0 : between(random, 0, 4));
  made.options.border = extents[1] == 3 && one_in(random, 2) ? channel_values<float>(114, 3.5F, 250) : 51.F;
  made.axis = one_in(random, 4) ? between(random, 0, 3) : 1;
  for (std::int64_t k = 0; k < extents.at(static_cast<std::size_t>(made.axis)); ++k) {
    made.scales.push_back(static_cast<float>(between(random, 8, 40)) / 16);
    made.biases.push_back(static_cast<float>(between(random, -50, 50)));
  }
  made.tasks = one_in(random, 2) ? 7 : 1;
  return made;
}

trial plain_trial(std::mt19937& random, const std::string& format, const std::array<std::int64_t, 4>& sizes,
                  image::filter with) {
  const auto [width, height, to_width, to_height] = sizes;
  return {.has_wide_samples = format == "p010",
          .pictures = {random_picture(random, format, width, height)},
          .crops = {{0, 0, width, height}},
          .options = {.filter = with},
          .scales = {1, 1, 1},
          .biases = {0, 0, 0},
          .layout = dense_nd<4>{1, 3, to_height, to_width},
          .size = 3 * to_height * to_width,
          .tasks = 3};
}

std::string trial::describe() const {
  std::string text;
  for (std::size_t k = 0; k < crops.size(); ++k) {
    const stored_picture& from = pictures[std::min(k, pictures.size() - 1)];
    text += detail::join(from.format, " ", from.width(), "x", from.height(), " with strides ",
                         from.components[0].layout.strides(), ", crop ", crops[k].width, "x", crops[k].height, " at ",
                         crops[k].left, ",", crops[k].top, "; ");
  }
  return detail::join(text, "to extents ", layout.extents(), " and strides ", layout.strides(), ", kind ",
                      static_cast<int>(kind), ", axis ", axis, ", orientation ", static_cast<int>(options.orientation),
                      ", fit ", static_cast<int>(options.fit), ", filter ", static_cast<int>(options.filter));
}

std::string check_trial(const trial& given, const runner& run) {
  auto found = run(given);
  if (!found) return found.error().message() + ": " + given.describe();
  const auto [images, channels, height, width] = given.layout.extents();
  for (std::int64_t n = 0; n < images; ++n) {
    const auto nth = static_cast<std::size_t>(n);
    const std::vector<double> exact = exact_image(given.pictures[std::min(nth, given.pictures.size() - 1)],
                                                  given.crops[nth], given.options, {channels, height, width});
    for (std::int64_t i = 0; i < std::ssize(exact); ++i) {
      const std::array index{n, i / width / height, i / width % height, i % width};
      const auto place = std::inner_product(index.begin(), index.end(), given.layout.strides().begin(), given.origin);
      const double value = std::exchange((*found)[static_cast<std::size_t>(place)], untouched);
      const auto [right, slack] = converted(given, exact[static_cast<std::size_t>(i)],
                                            static_cast<std::size_t>(index.at(static_cast<std::size_t>(given.axis))));
      if (std::abs(value - right) <= slack) continue;
      return detail::join("element ", index, " is ", std::to_string(value), " and not ", std::to_string(right), ": ",
                          given.describe());
    }
  }
  return std::ranges::count(*found, untouched) == given.size ? "" : "a neighbour was written: " + given.describe();
}

std::string check_random_trials(const runner& run, int count, std::int64_t largest, unsigned seed) {
  std::mt19937 random(seed);
  for (int nth = 0; nth < count; ++nth) {
    const std::string fault = check_trial(random_trial(random, largest), run);
    if (!fault.empty()) return detail::join("trial ", nth, ": ", fault);
  }
  return {};
}

}  // namespace haft::test::imaging
