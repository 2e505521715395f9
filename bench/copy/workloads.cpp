#include "workloads.hpp"

#include <array>
#include <cmath>
#include <cstdint>
#include <string>

#include "../transpositions.hpp"

namespace haft::bench {
namespace {

using u8 = std::uint8_t;
using i8 = std::int8_t;
using test::dice;
using test::packed_strides;

std::span<const float> scales(std::size_t count) {
  static const std::vector<float> all = [] {
    std::vector<float> made(4096);
    for (std::size_t k = 0; k < made.size(); ++k) made[k] = 1 + (static_cast<float>(k % 13) / 8);
    return made;
  }();
  return std::span{all}.first(count);
}

layout_pair permuted(const int64s& extents, const int64s& order) { return layout_pair::permuted(extents, order); }
layout_pair unchanged(const int64s& extents) { return {extents, packed_strides(extents), packed_strides(extents)}; }
layout_pair to_packed(const int64s& extents, const int64s& strides) {
  return {extents, strides, packed_strides(extents)};
}
layout_pair to_planes(const int64s& extents, const int64s& strides) {
  return {extents, strides, packed_strides(extents, {2, 0, 1})};
}

workload move_of(std::size_t size, const std::string& name, const layout_pair& layouts) {
  if (size == 1) return make_workload<u8>("u8 " + name, layouts);
  if (size == 2) return make_workload<f16>("f16 " + name, layouts);
  return size == 4 ? make_workload<float>("f32 " + name, layouts) : make_workload<double>("f64 " + name, layouts);
}

/// A random number in [0, 1).
double fraction(dice& random) { return static_cast<double>(random.between(0, 999)) / 1000; }

/// Extents whose product is about `count`. Half of them are odd, and one in eight is a power of two.
int64s split_into_extents(dice& random, double count, std::size_t rank) {
  int64s extents;
  for (std::size_t left = rank; left > 0; --left) {
    const double share = left == 1 ? 1 : (0.5 + fraction(random)) / static_cast<double>(left);
    const double wanted = std::max(std::pow(count, share), 2.0);
    const bool round = left > 1 && random.one_in(8);
    extents.push_back(std::llround(round ? std::exp2(std::round(std::log2(wanted))) : wanted));
    count /= static_cast<double>(extents.back());
  }
  int64s shuffled;
  for (const std::int64_t axis : random.order(rank)) shuffled.push_back(extents[static_cast<std::size_t>(axis)]);
  return shuffled;
}

/// An image of 2 to 8 channels, from pixels to planes, from planes to pixels, or with its channels reversed.
layout_pair random_image(dice& random, double count) {
  const std::int64_t channels = random.between(2, 8);
  int64s extents = split_into_extents(random, count / static_cast<double>(channels), 1);
  const auto width = std::llround(std::sqrt(static_cast<double>(extents[0])) * (0.7 + fraction(random)));
  extents = {extents[0] / width, width, channels};
  const auto strides = [&](bool planar, bool cropped) {
    int64s outer = extents;
    if (cropped) outer[1] += random.between(1, 70);
    return planar ? packed_strides(outer, {2, 0, 1}) : packed_strides(outer);
  };
  const std::size_t kind = random.below(5);
  layout_pair layouts{extents, strides(kind < 2, random.one_in(2)), strides(kind == 2 || kind == 3, random.one_in(4))};
  if (kind == 4 || random.one_in(4)) layouts.source_strides[2] *= -1;
  return layouts;
}

/// A permutation of rank 2 to 6, of a whole tensor or a crop, into packed or padded rows.
layout_pair random_permutation(dice& random, double count) {
  const auto rank = static_cast<std::size_t>(random.between(2, 6));
  const int64s extents = split_into_extents(random, count, rank);
  const int64s order = random.order(rank);
  int64s whole = extents;
  if (random.one_in(3)) {
    for (std::int64_t& extent : whole) extent += random.one_in(2) ? random.between(1, 1 + (extent / 8)) : 0;
  }
  int64s padded = extents;
  if (random.one_in(5)) padded[static_cast<std::size_t>(order.back())] += random.between(1, 3);
  return {extents, packed_strides(whole), packed_strides(padded, order)};
}

}  // namespace

workload permutation::to_workload() const {
  layout_pair layouts = permuted(extents, order);
  if (elements == types::bgr_to_normalised) {
    layouts.source_strides[2] = -1;
    return make_workload<u8, float>(name, layouts, affine{.axis = 2, .scale = image_scale, .bias = image_bias});
  }
  if (elements == types::u8_to_f32) return make_workload<u8, float>(name, layouts);
  return elements == types::u8 ? make_workload<u8>(name, layouts) : make_workload<float>(name, layouts);
}

std::vector<permutation> headline_permutations() {
  using enum permutation::types;
  const int64s to_nhwc{0, 2, 3, 1};
  const int64s to_nchw{0, 3, 1, 2};
  return {{"f32 1x64x112x112, NCHW to NHWC", f32, {1, 64, 112, 112}, to_nhwc},
          {"f32 1x56x56x256, NHWC to NCHW", f32, {1, 56, 56, 256}, to_nchw},
          {"f32 1x224x224x3, NHWC to NCHW", f32, {1, 224, 224, 3}, to_nchw},
          {"u8 1x1080x1920x3, NHWC to NCHW", permutation::types::u8, {1, 1080, 1920, 3}, to_nchw},
          {"u8 1x96x80x80, NCHW to NHWC", permutation::types::u8, {1, 96, 80, 80}, to_nhwc},
          {"f32 4096x4096, transposed", f32, {4096, 4096}, {1, 0}},
          {"f32 8x512x12x64, middle axes swapped", f32, {8, 512, 12, 64}, {0, 2, 1, 3}},
          {"u8 to f32 1x640x640x3, NHWC to NCHW", u8_to_f32, {1, 640, 640, 3}, to_nchw},
          {"u8 to f32 1x1080x1920x3, NHWC to NCHW", u8_to_f32, {1, 1080, 1920, 3}, to_nchw}};
}

std::vector<permutation> normalising_permutations() {
  const auto picture = [](std::int64_t height, std::int64_t width) {
    return permutation{
        detail::join(height, "x", width), permutation::types::bgr_to_normalised, {height, width, 3}, {2, 0, 1}};
  };
  return {picture(224, 224), picture(640, 640), picture(1080, 1920)};
}

std::vector<workload> transposition_workloads() {
  std::vector<workload> all;
  for (const auto& [extents, axes] : ::bench::transpositions()) {
    const int64s order(axes.begin(), axes.end());
    all.push_back(make_workload<float>(detail::join(extents, " by ", order), permuted(extents, order)));
  }
  return all;
}

std::vector<workload> preprocessing_workloads() {
  const auto normalise = [](const std::string& name, const int64s& extents, const int64s& strides) {
    return make_workload<u8, float>(name, to_planes(extents, strides),
                                    affine{.axis = 2, .scale = image_scale, .bias = image_bias});
  };
  return {normalise("RGB 1080x1920", {1080, 1920, 3}, {5760, 3, 1}),
          normalise("BGRA 1080x1920, reversed, alpha dropped", {1080, 1920, 3}, {7680, 4, -1}),
          normalise("RGB 1080x1920, cropped from 1200x2001", {1080, 1920, 3}, {6003, 3, 1}),
          normalise("RGB 1080x1920, mirrored", {1080, 1920, 3}, {5760, -3, 1}),
          normalise("RGB 224x224, cropped from 300x451", {224, 224, 3}, {1353, 3, 1})};
}

std::vector<workload> conversion_workloads() {
  const layout_pair flat = unchanged({2'000'003});
  const layout_pair pixels = unchanged({720, 1280, 3});
  const layout_pair to_pixels = permuted({3, 720, 1280}, {1, 2, 0});
  const layout_pair to_nhwc = permuted({64, 112, 112}, {1, 2, 0});
  return {make_workload<float, f16>("f32 to f16", flat),
          make_workload<f16, float>("f16 to f32", flat),
          make_workload<float, bf16>("f32 to bf16", flat),
          make_workload<bf16, float>("bf16 to f32", flat),
          make_workload<double, float>("f64 to f32", flat),
          make_workload<float, double>("f32 to f64", flat),
          make_workload<float, u8>("f32 to u8", flat),
          make_workload<float, std::int32_t>("f32 to i32", flat),
          make_workload<std::int16_t, float>("i16 to f32", flat),
          make_workload<std::int32_t, i8>("i32 to i8", flat),
          make_workload<std::int64_t, std::int32_t>("i64 to i32", flat),
          make_workload<std::int32_t, std::int64_t>("i32 to i64", flat),
          make_workload<double, u8>("f64 to u8", flat),
          make_workload<float, bool>("f32 to bool", flat),
          make_workload<u8, i8>("u8 to i8, shifted by 128", flat, affine{.bias = -128}),
          make_workload<u8, double>("u8 to f64, scaled", flat, affine{.scale = 1.F / 255}),
          make_workload<float, i8>("f32 to i8, quantized", flat, quantize{.scale = 1.7F, .zero_point = -3}),
          make_workload<float, i8>("f32 to i8 512x4096, quantized by column", unchanged({512, 4096}),
                                   quantize{.axis = 1, .scale = scales(4096)}),
          make_workload<float, i8>("f32 to i8 4096x3x3, quantized by filter", unchanged({4096, 3, 3}),
                                   quantize{.axis = 0, .scale = scales(4096)}),
          make_workload<i8, float>("i8 to f32 512x4096, dequantized by row", unchanged({512, 4096}),
                                   dequantize{.axis = 0, .scale = scales(512)}),
          make_workload<u8, float>("u8 to f32 720x1280x3, normalised", pixels,
                                   affine{.axis = 2, .scale = image_scale, .bias = image_bias}),
          make_workload<u8, f16>("u8 to f16 720x1280x3, normalised into planes", permuted({720, 1280, 3}, {2, 0, 1}),
                                 affine{.axis = 2, .scale = image_scale, .bias = image_bias}),
          make_workload<float, u8>("f32 to u8 3x720x1280, scaled into pixels", to_pixels,
                                   affine{.axis = 0, .scale = scales(3)}),
          make_workload<float, f16>("f32 to f16 64x112x112, CHW to HWC", to_nhwc),
          make_workload<i8, float>("i8 to f32 64x112x112, dequantized, CHW to HWC", to_nhwc,
                                   dequantize{.axis = 0, .scale = scales(64)})};
}

std::vector<workload> awkward_workloads() {
  const int64s frame{1080, 1920, 3};
  return {move_of(1, "4096x4096, transposed", permuted({4096, 4096}, {1, 0})),
          move_of(1, "2048x2048, transposed", permuted({2048, 2048}, {1, 0})),
          move_of(2, "1024x1024, transposed", permuted({1024, 1024}, {1, 0})),
          move_of(4, "1024x1024, transposed", permuted({1024, 1024}, {1, 0})),
          move_of(4, "1009x1013, transposed", permuted({1009, 1013}, {1, 0})),
          move_of(4, "4001x4003, transposed", permuted({4001, 4003}, {1, 0})),
          move_of(8, "2048x2048, transposed", permuted({2048, 2048}, {1, 0})),
          move_of(1, "3x1080x1920, planes to pixels", permuted({3, 1080, 1920}, {1, 2, 0})),
          move_of(1, "1080x1920x3, BGR to RGB", to_packed(frame, {5760, 3, -1})),
          move_of(1, "1080x1920x3, RGBA to RGB", to_packed(frame, {7680, 4, 1})),
          move_of(1, "1080x1920x3, RGB into RGBA", {frame, {5760, 3, 1}, {7680, 4, 1}}),
          move_of(1, "1080x1920x3, grey to RGB", to_packed(frame, {1920, 1, 0})),
          move_of(1, "1080x1920x3, mirrored", to_packed(frame, {5760, -3, 1})),
          move_of(1, "1080x1920x3, turned a quarter", {frame, {-5760, 3, 1}, packed_strides(frame, {1, 0, 2})}),
          move_of(1, "1080x1920, every second column", to_packed({1080, 1920}, {3840, 2})),
          move_of(1, "1080x1920, into every second column", {{1080, 1920}, {1920, 1}, {3840, 2}}),
          move_of(4, "1000x1000, every second column, transposed", to_packed({1000, 1000}, {2, 2000})),
          move_of(4, "1000000, reversed", to_packed({1'000'000}, {-1})),
          move_of(4, "100000x3x3, each matrix transposed", permuted({100'000, 3, 3}, {0, 2, 1})),
          move_of(4, "4000x16x16, each matrix transposed", permuted({4000, 16, 16}, {0, 2, 1})),
          move_of(4, "200000x5, rows padded to 8", to_packed({200'000, 5}, {8, 1})),
          move_of(4, "16x4x112x112, into blocks of 4 channels", permuted({16, 4, 112, 112}, {0, 2, 3, 1})),
          move_of(4, "64x2x2x56x56, pixel shuffle", permuted({64, 2, 2, 56, 56}, {0, 3, 1, 4, 2})),
          move_of(1, "11x13x7x17x5x19, axes reversed", permuted({11, 13, 7, 17, 5, 19}, {5, 4, 3, 2, 1, 0})),
          move_of(4, "1000000, filled", to_packed({1'000'000}, {0})),
          move_of(4, "16000000, filled", to_packed({16'000'000}, {0}))};
}

std::vector<workload> sweep_workloads(std::uint64_t seed, int count) {
  dice random{seed};
  std::vector<workload> all;
  while (std::ssize(all) < count) {
    const std::size_t size = std::size_t{1} << random.below(4);
    const double elements = std::exp2(20 + (6 * fraction(random))) / static_cast<double>(size);
    const layout_pair layouts =
        random.one_in(2) ? random_image(random, elements) : random_permutation(random, elements);
    all.push_back(move_of(size, layouts.describe(), layouts));
    if (const std::size_t bytes = all.back().equivalent_bytes(); bytes < (1U << 20) || bytes > (64U << 20))
      all.pop_back();
  }
  return all;
}

}  // namespace haft::bench
