// From a picture's samples to R, G and B, or to grey, between 0 and 255.
#pragma once

#include <haft/detail/image/picture_facts.hpp>

#include <array>

namespace haft::detail::imaging {

/// First each component becomes `sample * gain + bias`. If it `mixes`, those three values a, b and c then become
/// R = a + mix[0] * c, G = a + mix[1] * b + mix[2] * c and B = a + mix[3] * b. A grey destination takes G.
struct color_math {
  std::size_t components = 3;  ///< With one, b and c are 0 and their samples are not read.
  bool mixes = true;
  std::array<float, 2> gain{1, 1};  ///< Of the first component, and of the other two.
  std::array<float, 2> bias{};
  std::array<float, 4> mix{};
};

/// The shares of red and blue in luma.
struct luma_weights {
  double red;
  double blue;

  double green() const noexcept { return 1 - red - blue; }

  static luma_weights of(image::color_matrix matrix) noexcept {
    if (matrix == image::color_matrix::bt601) return {0.299, 0.114};
    return matrix == image::color_matrix::bt709 ? luma_weights{0.2126, 0.0722} : luma_weights{0.2627, 0.0593};
  }
};

/// The grey of a YUV picture is its luma. That of an RGB one has the weights of BT.601, as in OpenCV and Pillow.
inline color_math color_math_for(const picture_facts& of, bool to_grey) noexcept {
  const auto single = [](double value) { return static_cast<float>(value); };
  const auto [bits, shift] = of.depth();
  const double full = 255.0 / (((1 << bits) - 1) << shift);
  if (of.model == image::color_model::grey) return {.components = 1, .gain = {single(full), 0}};
  if (of.model == image::color_model::rgb) {
    if (!to_grey) return {.mixes = false, .gain = {single(full), single(full)}};
    const luma_weights share = luma_weights::of(image::color_matrix::bt601);
    return {.gain = {single(full * share.red), single(full)}, .mix = {0, single(share.green()), single(share.blue), 0}};
  }

  const double level = 1 << (bits + shift - 8);  // one step of an 8-bit sample
  const bool is_limited = of.color.range == image::color_range::limited;
  const double luma = is_limited ? 255 / (219 * level) : full;
  const double chroma = is_limited ? 255 / (224 * level) : full;
  const luma_weights share = luma_weights::of(of.color.matrix.value_or(image::color_matrix::bt601));
  const double to_red = 2 * (1 - share.red);
  const double to_blue = 2 * (1 - share.blue);
  return {.components = to_grey ? 1U : 3U,
          .gain = {single(luma), single(chroma)},
          .bias = {is_limited ? single(-16 * level * luma) : 0, single(-128 * level * chroma)},
          .mix = {single(to_red), single(-to_blue * share.blue / share.green()),
                  single(-to_red * share.red / share.green()), single(to_blue)}};
}

}  // namespace haft::detail::imaging
