// The ways to make a picture, and what they refuse.
#include "support/test.hpp"

#include <haft/image/image.hpp>

#include <numeric>
#include <vector>

namespace haft::test::picture_test {
namespace {

using u8 = std::uint8_t;
using numbers = std::vector<int>;
using image::pixel_format;
constexpr image::color_space hd{.matrix = image::color_matrix::bt709, .range = image::color_range::limited};

template <class T = u8>
std::vector<T> ramp(std::size_t count) {
  std::vector<T> made(count);
  std::iota(made.begin(), made.end(), T{0});
  return made;
}

/// The samples of each component.
std::array<numbers, 3> samples_of(const auto& made) {
  std::array<numbers, 3> found;
  for (std::size_t k = 0; k < 3; ++k) {
    const auto mapped = map(made.value().components().at(k), access::read).value();
    for (std::int64_t i = 0; i < mapped.size(); ++i)
      found.at(k).push_back(mapped(i / mapped.extent(1), i % mapped.extent(1)));
  }
  return found;
}

TEST_CASE("each named format finds its samples from pointers and pitches") {
  const std::vector bytes = ramp(64);
  const auto at = [&](std::size_t offset, std::int64_t pitch) { return image::plane{&bytes[offset], pitch}; };
  const numbers y{0, 1, 2, 4, 5, 6, 8, 9, 10};  // 3x3, so chroma is rounded up
  using all = std::array<numbers, 3>;
  CHECK(samples_of(image::nv12(3, 3, at(0, 4), at(20, 5), hd)) == all{y, {20, 22, 25, 27}, {21, 23, 26, 28}});
  CHECK(samples_of(image::nv21(3, 3, at(0, 4), at(20, 5), hd)) == all{y, {21, 23, 26, 28}, {20, 22, 25, 27}});
  CHECK(samples_of(image::nv16(3, 3, at(0, 4), at(20, 4), hd)) ==
        all{y, {20, 22, 24, 26, 28, 30}, {21, 23, 25, 27, 29, 31}});
  CHECK(samples_of(image::i420(3, 3, at(0, 4), at(20, 2), at(30, 3), hd)) ==
        all{y, {20, 21, 22, 23}, {30, 31, 33, 34}});
  CHECK(samples_of(image::yv12(3, 3, at(0, 4), at(20, 2), at(30, 3), hd)) ==
        all{y, {30, 31, 33, 34}, {20, 21, 22, 23}});
  CHECK(samples_of(image::i444(1, 2, at(0, 4), at(20, 2), at(30, -3), hd)) == all{{{0, 4}, {20, 22}, {30, 27}}});
  CHECK(samples_of(image::yuyv(2, 2, at(0, 6), hd)) == all{{{0, 2, 6, 8}, {1, 7}, {3, 9}}});
  CHECK(samples_of(image::uyvy(2, 2, at(0, 6), hd)) == all{{{1, 3, 7, 9}, {0, 6}, {2, 8}}});
  CHECK(samples_of(image::yuv_420_888(3, 3, at(0, 4), at(21, 4), at(20, 4), 2, hd)) ==
        all{y, {21, 23, 25, 27}, {20, 22, 24, 26}});
  CHECK(samples_of(image::yuv_420_888(3, 3, at(0, 4), at(20, 2), at(30, 2), 1, hd)) ==
        all{y, {20, 21, 22, 23}, {30, 31, 32, 33}});

  const std::vector words = ramp<std::uint16_t>(32);
  CHECK(samples_of(image::p010(3, 3, {words.data(), 8}, {&words[20], 10}, hd)) ==
        all{y, {20, 22, 25, 27}, {21, 23, 26, 28}});
}

TEST_CASE("a frame in one tensor is a picture, and keeps its memory") {
  const auto in = [](pixel_format format, std::int64_t width, std::int64_t height, image::frame_padding padding = {}) {
    const image::frame_layout layout = image::contiguous_frame(format, width, height, padding).value();
    const std::size_t bytes = span_bytes(layout).value();
    return samples_of(image::yuv(adopt(ramp(bytes), dense_nd<1>{bytes}).value(), layout, hd));
  };
  using all = std::array<numbers, 3>;
  CHECK(in(pixel_format::nv12, 5, 3)[1] == numbers{15, 17, 19, 21, 23, 25});
  CHECK(in(pixel_format::yv12, 2, 2, {.pitch = 4}) == all{{{0, 1, 4, 5}, {10}, {8}}});
  CHECK(in(pixel_format::nv16, 2, 2, {.pitch = 3}) == all{{{0, 1, 3, 4}, {6, 9}, {7, 10}}});
  CHECK(in(pixel_format::i444, 1, 2, {.pitch = 3}) == all{{{0, 3}, {6, 9}, {12, 15}}});
  CHECK(in(pixel_format::uyvy, 2, 1) == all{{{1, 3}, {0}, {2}}});

  const std::vector bytes = ramp(12);
  const image::frame_layout layout = image::contiguous_frame(pixel_format::nv12, 4, 2).value();
  CHECK(fails(image::yuv(borrow(bytes, dense<11>{}).value(), layout, hd), errc::too_small, {"12", "11"}));
  CHECK(fails(image::yuv(flip<0>(borrow(bytes, dense<12>{}).value()), layout, hd), errc::invalid_argument, {"dense"}));
  CHECK(fails(image::yuv(borrow(bytes, dense<12>{}).value(), {pixel_format::nv12, 4, 2, {{{0, 4}, {0, 4}}}}, hd),
              errc::invalid_argument, {"overlap"}));
  CHECK(fails(
      image::yuv(borrow(bytes, dense<12>{}).value(), image::contiguous_frame(pixel_format::p010, 2, 2).value(), hd),
      errc::invalid_argument, {"16 bits"}));
}

TEST_CASE("packed pixels give R, G and B in that order") {
  const std::vector bytes = ramp(8);
  const auto pixels = [&](std::int64_t channels) { return borrow(bytes, dense_nd<3>{1, 2, channels}).value(); };
  using all = std::array<numbers, 3>;
  CHECK(samples_of(image::rgb(pixels(3))) == all{{{0, 3}, {1, 4}, {2, 5}}});
  CHECK(samples_of(image::bgr(pixels(3))) == all{{{2, 5}, {1, 4}, {0, 3}}});
  CHECK(samples_of(image::rgba(pixels(4))) == all{{{0, 4}, {1, 5}, {2, 6}}});
  CHECK(samples_of(image::bgra(pixels(4))) == all{{{2, 6}, {1, 5}, {0, 4}}});
  CHECK(samples_of(image::grey(pixels(1)))[2] == numbers{0, 1});
  CHECK(samples_of(image::grey(borrow(bytes, dense<2, 2>{}).value()))[0] == numbers{0, 1, 2, 3});
  CHECK(samples_of(image::rgb(reorder<chw, hwc>(borrow(bytes, dense<3, 1, 2>{}).value()))) ==
        all{{{0, 1}, {2, 3}, {4, 5}}});
  CHECK(fails(image::rgb(pixels(4)), errc::shape_mismatch, {"RGB", "[1, 2, 4]"}));
  CHECK(fails(image::grey(pixels(3)), errc::shape_mismatch, {"grey"}));
}

TEST_CASE("a picture that makes no sense is refused") {
  const std::vector bytes = ramp(64);
  const auto plane = [&](std::int64_t rows, std::int64_t columns) {
    return borrow(bytes, dense_nd<2>{rows, columns}).value();
  };
  CHECK(fails(image::yuv(plane(4, 4), plane(2, 2), plane(2, 2), {}), errc::invalid_argument, {"its matrix"}));
  CHECK(fails(image::yuv(plane(4, 4), plane(2, 2), plane(2, 2), {.matrix = hd.matrix}), errc::invalid_argument,
              {"its range"}));
  CHECK(fails(image::yuv(plane(4, 4), plane(2, 2), plane(2, 2), {image::color_matrix{7}, hd.range}),
              errc::invalid_argument, {"7"}));
  CHECK(
      fails(image::yuv(plane(5, 5), plane(2, 2), plane(2, 2), hd), errc::shape_mismatch, {"5x5", "2x2", "rounded up"}));
  CHECK(fails(image::yuv(plane(4, 4), plane(2, 2), plane(4, 2), hd), errc::shape_mismatch, {"2x2", "2x4"}));
  CHECK(fails(image::grey(plane(0, 4)), errc::invalid_argument, {"empty"}));
  CHECK(fails(image::grey(plane(4, 4), image::sample_depth{10, 0}), errc::invalid_argument, {"8 bits", "10 bits"}));
  CHECK(fails(image::grey(broadcast<2>(plane(1, 1), {1, (1 << 20) + 1}).value()), errc::overflow, {"1048576"}));

  const image::plane some{bytes.data(), 4};
  CHECK(fails(image::nv12(4, 2, some, {nullptr, 4}, hd), errc::invalid_argument, {"U", "null"}));
  CHECK(fails(image::nv12(5, 2, some, some, hd), errc::invalid_argument, {"Y", "5 bytes", "pitch is 4"}));
  CHECK(fails(image::nv12(3, 2, some, {bytes.data(), -3}, hd), errc::invalid_argument, {"V", "4 bytes"}));
  CHECK(fails(image::nv12(4, 4, {bytes.data(), INT64_MAX}, some, hd), errc::overflow));
  CHECK(fails(image::nv12(-4, 2, some, some, hd), errc::invalid_argument));
  CHECK(fails(image::yuyv(1, 2, some, hd), errc::invalid_argument, {"splits"}));
  CHECK(fails(image::p010(2, 2, {&bytes[1], 4}, some, hd), errc::misaligned));
  CHECK(fails(image::yuv_420_888(2, 2, some, some, some, 3, hd), errc::invalid_argument, {"1 or 2"}));
}

}  // namespace
}  // namespace haft::test::picture_test
