// `resample` on the host: worked examples, the way back, lists, plans and refusals.
#include "support/allocation_count.hpp"
#include "support/test.hpp"

#include <haft/image/image.hpp>

#include <cmath>
#include <numeric>
#include <thread>
#include <vector>

namespace haft::test::resample_test {
namespace {

using u8 = std::uint8_t;
using floats = std::vector<float>;
using image::filter;
using image::fit;
using image::orientation;
using image::rectangle;

auto grey_of(const std::vector<u8>& values, std::int64_t width) {
  return image::grey(borrow(values, dense_nd<2>{std::ssize(values) / width, width}).value()).value();
}

/// To two decimals.
floats made_of(const auto& source, std::int64_t channels, std::int64_t width, std::int64_t height,
               const image::resample_options& options = {}, const auto&... conversion) {
  floats made(static_cast<std::size_t>(channels * width * height));
  image::resample(source, borrow(made, dense_nd<3>{channels, height, width}).value(), options, conversion...).value();
  for (float& value : made) value = static_cast<float>(std::round(double{value} * 100) / 100);
  return made;
}

TEST_CASE("each filter has the values of the library that it follows") {
  const std::vector<u8> row{0, 10, 40, 90, 160, 250};
  const auto scaled = [&](std::int64_t width, filter with) {
    return made_of(grey_of(row, 6), 1, width, 1, {.filter = with});
  };
  CHECK(scaled(3, filter::bilinear) == floats{5, 65, 205});
  CHECK(scaled(3, filter::antialiased) == floats{10, 70, 188.57F});
  CHECK(scaled(3, filter::nearest) == floats{10, 90, 250});
  CHECK(scaled(4, filter::area) == floats{3.33F, 30, 113.33F, 220});
  CHECK(scaled(2, filter::bilinear) == floats{10, 160});
  for (const filter with : {filter::bilinear, filter::nearest, filter::area, filter::antialiased, filter::bicubic}) {
    CHECK(scaled(6, with) == floats(row.begin(), row.end()));
  }
}

TEST_CASE("chroma is averaged when the picture shrinks, and with nearest is the sample that a pixel shares") {
  const auto red_of = [](const std::vector<u8>& v, std::int64_t columns, image::chroma_siting siting,
                         std::int64_t width, filter with) {
    const std::int64_t rows = std::ssize(v) / columns;
    const std::vector<u8> middle(4 * v.size(), 128);
    const auto plane = [&](const std::vector<u8>& of, std::int64_t times) {
      return borrow(of, dense_nd<2>{rows * times, columns * times}).value();
    };
    const image::color_space color{image::color_matrix::bt601, image::color_range::full, siting};
    floats made = made_of(image::yuv(plane(middle, 2), plane(middle, 1), plane(v, 1), color).value(), 3, width, 1,
                          {.filter = with});
    made.resize(static_cast<std::size_t>(width));
    return made;
  };
  // The chroma grows from 2 columns to 3, and its last row of four is still a quarter of the mean.
  CHECK(red_of({128, 128, 128, 128, 128, 128, 168, 168}, 2, image::chroma_siting::center, 3, filter::area) ==
        floats(3, 142.02F));
  CHECK(red_of({16, 240}, 2, image::chroma_siting::left, 4, filter::nearest) == floats{0, 0, 255, 255});
}

TEST_CASE("edges clamp as if the picture had been cropped first") {
  const std::vector<u8> row{255, 10, 30, 255};
  CHECK(made_of(grey_of(row, 4), 1, 4, 1, {.crop = rectangle{1, 0, 2, 1}}) == floats{10, 15, 25, 30});
}

TEST_CASE("each orientation turns the picture as EXIF says, and boxes map back") {
  const std::vector<u8> ramp{0, 1, 2, 3, 4, 5, 6, 7};
  const std::array<floats, 8> turned{{{0, 1, 2, 3, 4, 5, 6, 7},
                                      {3, 2, 1, 0, 7, 6, 5, 4},
                                      {7, 6, 5, 4, 3, 2, 1, 0},
                                      {4, 5, 6, 7, 0, 1, 2, 3},
                                      {0, 4, 1, 5, 2, 6, 3, 7},
                                      {4, 0, 5, 1, 6, 2, 7, 3},
                                      {7, 3, 6, 2, 5, 1, 4, 0},
                                      {3, 7, 2, 6, 1, 5, 0, 4}}};
  for (int tag = 1; tag <= 8; ++tag) {
    const int width = tag < 5 ? 4 : 2;
    floats made(8);
    const auto placed = image::resample(grey_of(ramp, 4), borrow(made, dense_nd<3>{1, 8 / width, width}).value(),
                                        {.orientation = orientation{tag}})
                            .value();
    CHECK(made == turned.at(static_cast<std::size_t>(tag - 1)));
    for (int i = 0; i < 8; ++i) {
      const auto pixel = [](int index, int columns) {
        const auto [y, x] = std::div(index, columns);
        return image::box{1.0 * x, 1.0 * y, x + 1.0, y + 1.0};
      };
      const image::box source = pixel(static_cast<int>(made[static_cast<std::size_t>(i)]), 4);
      CHECK(placed.to_source(pixel(i, width)) == source);
      CHECK(placed.to_destination(source) == pixel(i, width));
    }
  }
}

TEST_CASE("a fit rounds to nearest, and an odd spare pixel goes right or below") {
  const std::vector<u8> pixel{9};
  const auto placed = [&](std::int64_t width, std::int64_t height, fit how, orientation turn = orientation::upright) {
    const auto source =
        image::grey(broadcast<2>(borrow(pixel, dense<1, 1>{}).value(), {height, width}).value()).value();
    return image::plan_resample(source, unallocated<float>(dense<3, 640, 640>{}).value(),
                                {.orientation = turn, .fit = how})
        .value()
        .transform();
  };
  CHECK(placed(1920, 1080, fit::letterbox).destination == rectangle{0, 140, 640, 360});
  CHECK(placed(640, 427, fit::letterbox).destination == rectangle{0, 106, 640, 427});
  CHECK(placed(451, 300, fit::letterbox).destination == rectangle{0, 107, 640, 426});
  CHECK(placed(451, 300, fit::letterbox_top_left, orientation::clockwise).destination == rectangle{0, 0, 426, 640});
  CHECK(placed(9000, 2, fit::letterbox).destination == rectangle{0, 319, 640, 1});
  CHECK(placed(640, 427, fit::center_crop).destination == rectangle{-159, 0, 959, 640});
  CHECK(placed(1920, 1080, fit::letterbox).to_source({320, 140}) == image::point{960, 0});
  CHECK(placed(1920, 1080, fit::letterbox).to_source({.left = 0, .top = 130, .right = 10, .bottom = 150}) ==
        image::box{0, -30, 30, 30});
  CHECK(made_of(grey_of(pixel, 1), 3, 4, 1, {.fit = fit::letterbox, .border = {1, 2, 3}}, affine{.scale = 2.F}) ==
        floats{2, 18, 2, 2, 4, 18, 4, 4, 6, 18, 6, 6});
}

TEST_CASE("a box becomes the whole pixels that it touches within a rectangle") {
  const rectangle within{10, 20, 100, 50};
  const auto infinity = double{INFINITY};
  CHECK(image::enclosing({12, 23, 15, 27}, within) == rectangle{12, 23, 3, 4});
  CHECK(image::enclosing({12.9, 23.5, 15.1, 23.6}, within) == rectangle{12, 23, 4, 1});
  CHECK(image::enclosing({-3, 69.5, 10.5, 99}, within) == rectangle{10, 69, 1, 1});
  CHECK(image::enclosing({-infinity, -1e300, infinity, 1e300}, within) == within);
  CHECK(image::enclosing({1, 0, infinity, 2}, {0, 0, INT64_MAX, 9}) == rectangle{1, 0, INT64_MAX - 1, 2});
  const auto nan = double{NAN};
  for (const image::box& none : std::vector<image::box>{
           {110, 30, 120, 40}, {20, 0, 30, 20}, {30, 30, 20, 40}, {nan, 30, 20, 40}, {12, 30, 20, nan}}) {
    CHECK(image::enclosing(none, within) == rectangle{10, 20, 0, 0});
  }
}

TEST_CASE("colour bars come out of each matrix and range") {
  const auto rgb_of = [](std::vector<u8> yuv, image::color_matrix matrix, image::color_range range) {
    std::array<u8, 3> made{};
    const auto source = image::i444(1, 1, {yuv.data(), 1}, {&yuv[1], 1}, {&yuv[2], 1}, {matrix, range}).value();
    image::resample(source, borrow(made, dense<3, 1, 1>{}).value()).value();
    return made;
  };
  using enum image::color_matrix;
  using enum image::color_range;
  using rgb = std::array<u8, 3>;
  CHECK(rgb_of({41, 240, 110}, bt601, limited) == rgb{0, 0, 255});
  CHECK(rgb_of({76, 85, 255}, bt601, full) == rgb{254, 0, 0});
  CHECK(rgb_of({63, 102, 240}, bt709, limited) == rgb{255, 1, 0});
  CHECK(rgb_of({74, 97, 240}, bt2020, limited) == rgb{255, 0, 1});
  CHECK(rgb_of({255, 128, 128}, bt709, limited) == rgb{255, 255, 255});
}

TEST_CASE("at its own size, a picture gives the very bits that copy does") {
  std::vector<u8> bytes(std::size_t{5} * 37 * 3);
  std::iota(bytes.begin(), bytes.end(), u8{0});
  const auto pixels = borrow(bytes, dense_nd<3>{5, 37, 3}).value();
  const affine conversion = normalize(0, {123.675F, 116.28F, 103.53F}, {58.395F, 57.12F, 57.375F});
  floats copied(bytes.size());
  floats resampled(bytes.size());
  REQUIRE(succeeds(copy(reorder<hwc, chw>(pixels), borrow(copied, dense_nd<3>{3, 5, 37}).value(), conversion)));
  REQUIRE(succeeds(
      image::resample(image::rgb(pixels).value(), borrow(resampled, dense_nd<3>{3, 5, 37}).value(), {}, conversion)));
  CHECK(resampled == copied);
  CHECK(made_of(grey_of({130}, 1), 3, 1, 1, {}, dequantize{.axis = 0, .scale = {1, 2, 0.5F}, .zero_point = 128}) ==
        floats{2, 4, 1});
}

TEST_CASE("lists of crops and of pictures fill a batch") {
  const std::vector<u8> ramp{0, 10, 20, 30};
  const std::vector<u8> other{7};
  const std::vector pictures{grey_of(ramp, 4), grey_of(other, 1)};
  const std::vector<rectangle> crops{{2, 0, 2, 1}, {0, 0, 1, 1}};
  floats made(2);
  const auto batch = borrow(made, dense<2, 1, 1, 1>{}).value();
  CHECK(image::resample(pictures[0], crops, batch).value().at(0).to_source({0, 0}) == image::point{2, 0});
  CHECK(made == floats{25, 0});
  CHECK(image::resample(pictures, batch).value().size() == 2);
  CHECK(made == floats{15, 7});
  CHECK(succeeds(image::resample(pictures, crops, batch, {}, affine{.axis = 0, .scale = {1, -1}})));
  CHECK(made == floats{25, -7});
  CHECK(succeeds(image::resample(pictures[1], slice<0>(batch, 0, 1).value())));
  CHECK(image::resample(pictures[0], std::span<const rectangle>{}, slice<0>(batch, 0, 0).value()).value().empty());
  CHECK(made == floats{7, -7});
}

TEST_CASE("a call that resample refuses leaves the destination as it was") {
  std::vector<u8> bytes(16, 1);
  const auto source = grey_of(bytes, 4);
  floats made(24, 5);
  const auto into = [&](std::int64_t channels, std::int64_t width = 2) {
    return borrow(made, dense_nd<3>{channels, 2, width}).value();
  };
  const auto cropped = [&](rectangle part) { return image::resample(source, into(3), {.crop = part}); };
  CHECK(fails(cropped({1, 1, 0, 2}), errc::invalid_argument, {"crop", "empty", "0x2"}));
  CHECK(fails(cropped({3, 1, 2, 2}), errc::out_of_range, {"(3, 1)", "4x4"}));
  CHECK(fails(cropped({-1, 0, 2, 2}), errc::out_of_range));
  CHECK(fails(cropped({INT64_MAX, 0, 2, 2}), errc::out_of_range));
  CHECK(fails(image::resample(source, into(4)), errc::shape_mismatch, {"4 channels", "reorder<hwc, chw>"}));
  CHECK(fails(image::resample(source, into(3, 0)), errc::invalid_argument, {"destination", "empty"}));
  CHECK(fails(image::resample(source, into(1), {.border = {1, 2, 3}}), errc::invalid_argument,
              {"3 values", "1 channels"}));
  CHECK(fails(image::resample(source, into(3), {.orientation = orientation{0}}), errc::invalid_argument,
              {"orientation"}));
  CHECK(fails(image::resample(source, into(3), {}, affine{.axis = 0, .scale = {1, 2}}), errc::invalid_argument,
              {"3 values"}));
  CHECK(fails(image::resample(source, into(3), {}, affine{.axis = 3, .scale = {1, 2}}), errc::invalid_argument,
              {"no axis 3"}));
  CHECK(fails(image::resample(source, borrow(made, strided_nd<3>{{3, 2, 2}, {0, 2, 1}}).value()),
              errc::invalid_argument, {"twice"}));
  CHECK(fails(image::resample(source, unallocated<float>(dense<3, 2, 2>{}).value()), errc::unbound));
  CHECK(fails(image::resample(image::grey(unallocated<u8>(dense<2, 2>{}).value()).value(), into(3)), errc::unbound));

  const auto batch = borrow(made, dense<2, 3, 2, 2>{}).value();
  const std::vector<rectangle> crops{{0, 0, 4, 4}, {0, 0, 5, 4}};
  CHECK(fails(image::resample(source, crops, batch), errc::out_of_range, {"image 1", "5x4"}));
  CHECK(fails(image::resample(source, batch), errc::shape_mismatch, {"1 images", "room for 2"}));
  CHECK(
      fails(image::resample(source, crops, permute<0, 2, 3, 1>(batch)), errc::shape_mismatch, {"reorder<nhwc, nchw>"}));
  CHECK(fails(image::resample(source, crops, batch, {}, normalize(0, {1, 2, 3}, {1, 2, 3})), errc::invalid_argument,
              {"[2, 3, 2, 2]", "channels are axis 1"}));
  CHECK(fails(image::resample(source, crops, batch, {.crop = crops[0]}), errc::invalid_argument, {"either"}));
  CHECK(fails(image::resample(std::array{source}, crops, batch), errc::shape_mismatch, {"1 pictures", "2 crops"}));
  CHECK(made == floats(24, 5));

  CHECK(fails(image::resample(source, borrow(bytes, dense<1, 2, 2>{}).value()), errc::invalid_argument, {"overlaps"}));
  CHECK(succeeds(image::resample(source, borrow(bytes, dense<1, 2, 2>{}).value(), {.crop = rectangle{0, 1, 4, 3}})));
}

TEST_CASE("a plan keeps its lists, allocates nothing, and serves several threads") {
  const std::vector<u8> bytes(std::size_t{96} * 64 * 3 / 2, 128);
  const auto frame = [&](std::int64_t width, image::color_range range = image::color_range::full) {
    return image::nv12(width, 64, {bytes.data(), 96}, {&bytes[std::size_t{96} * 64], 96},
                       {image::color_matrix::bt601, range})
        .value();
  };
  const filter with = GENERATE(filter::bilinear, filter::bicubic);
  const auto plan = [&] {
    const floats scales{1, 2, 3};
    const floats border{0, 1, 2};
    return image::plan_resample(frame(96), unallocated<f16>(dense<3, 40, 40>{}).value(),
                                {.fit = fit::letterbox, .filter = with, .border = border},
                                affine{.axis = 0, .scale = scales})
        .value();
  }();
  const auto first = allocate<f16>(dense<3, 40, 40>{}).value();
  const auto second = allocate<f16>(dense<40, 40, 3>{}).value();
  std::thread other([&] { plan.run(frame(96), reorder<hwc, chw>(second)).value(); });
  CHECK(allocations_in([&] { plan.run(frame(96), first).value(); }) == 0);
  CHECK(allocations_in([&] { image::resample(frame(96), slice<0, 0, 1>(first), {.filter = with}).value(); }) == 0);
  other.join();
  CHECK(map(first, access::read).value()(2, 20, 20) == 384);
  CHECK(map(second, access::read).value()(0, 0, 2) == 6);

  CHECK(fails(plan.run(frame(94), first), errc::shape_mismatch, {"96x64", "94x64"}));
  CHECK(fails(plan.run(frame(96, image::color_range::limited), first), errc::shape_mismatch));
  CHECK(fails(plan.run(frame(96), slice<1>(first, 0, 39).value()), errc::shape_mismatch));
}

TEST_CASE("a large resample is shared among an executor's threads, and streams its stores") {
  std::vector<u8> bytes(std::size_t{64} * 64);
  std::iota(bytes.begin(), bytes.end(), u8{0});
  std::size_t tasks = 0;
  const auto run = [&](std::size_t count, executor::task task) {
    tasks = count;
    std::vector<std::thread> threads;
    threads.reserve(count);
    for (std::size_t k = 0; k < count; ++k) threads.emplace_back(task, k);
    for (std::thread& one : threads) one.join();
  };
  const auto large = allocate<float>(dense<3, 1024, 1408>{}).value();
  REQUIRE(
      succeeds(image::resample(grey_of(bytes, 64), large, {.filter = filter::nearest}, affine{}, executor(4, run))));
  CHECK(tasks == 4);
  const auto found = map(large, access::read).value();
  std::int64_t wrong = 0;
  for (std::int64_t y = 0; y < 1024; ++y) {
    for (std::int64_t x = y % 13; x < 1408; x += 13)
      wrong += found(y % 3, y, x) == static_cast<float>(((y / 16 * 64) + (x / 22)) % 256) ? 0 : 1;
  }
  CHECK(wrong == 0);
}

}  // namespace
}  // namespace haft::test::resample_test
