#include "runtime/support.hpp"

#include <limits>

namespace runtime_tensor_info_test {
namespace {

using namespace haft;
using namespace haft::test;

TEST_CASE("an info gives the strides and sizes of a dense tensor") {
  const tensor_info info = f32_info({2, 3U, 4L, std::uint8_t{5}});
  CHECK(info.byte_strides().value() == integers{240, 80, 20, 4});
  CHECK(info.strides().value() == integers{60, 20, 5, 1});
  CHECK(info.size().value() == 120);
  CHECK(info.allocation_bytes().value() == 480);
  CHECK(info == f32_info(std::vector<int>{2, 3, 4, 5}));
  CHECK(info == tensor_info::of<const float>(dense<2, 3, 4, 5>{}).value());
  CHECK(info != tensor_info::make(dtype::i32, {2, 3, 4, 5}).value());
}

TEST_CASE("sizes do not wrap") {
  if constexpr (sizeof(std::size_t) == 8) CHECK(f32_info({32768, 32768}).logical_bytes().value() == 4294967296U);
  CHECK(fails(tensor_info::make(dtype::f32, {INT64_MAX / 2, 2}), errc::overflow));
  CHECK(fails(f32_info({2, 2}).with_strides({INT64_MAX, 1}), errc::overflow));
  CHECK(fails(f32_info({2, 2}).with_padding({0, INT64_MAX}, {0, INT64_MAX}), errc::overflow));
}

TEST_CASE("an info of rank 0 has one element and no strides") {
  CHECK(f32_info({}) == tensor_info{});
  CHECK(tensor_info{}.byte_strides().value().empty());
  CHECK(tensor_info{}.logical_bytes().value() == 4);
}

TEST_CASE("an info with an unknown extent has no size until it is filled in") {
  const tensor_info open = f32_info({dynamic, 3});
  CHECK_FALSE(open.is_known());
  CHECK(fails(open.logical_bytes(), errc::invalid_state, {"f32 [?, 3]"}));
  CHECK(fails(open.size(), errc::invalid_state));
  CHECK(fails(open.strides(), errc::invalid_state));
  CHECK(fails(allocate(open), errc::invalid_state));
  CHECK(fails(unbound(open), errc::invalid_state));
  CHECK(open.with_extents({5, 3}).value() == f32_info({5, 3}));
  CHECK(fails(open.with_extents({5, 4}), errc::shape_mismatch, {"[5, 4]", "[?, 3]"}));
  CHECK(fails(open.with_extents({5}), errc::shape_mismatch));
  CHECK(open.with_padding({0, 1}, {0, 0}).value().with_extents({2, 3}).value().allocation_bytes().value() == 32);
}

TEST_CASE("an info refuses what no tensor can be") {
  CHECK(fails(tensor_info::make(dtype::f32, {-1, 3}), errc::invalid_argument, {"[-1, 3]", "haft::dynamic"}));
  CHECK(fails(tensor_info::make(dtype::f32, integers(9, 1)), errc::invalid_argument, {"8", "9"}));
  CHECK(fails(tensor_info::make(dtype{99}, {1}), errc::invalid_argument, {"99"}));
  CHECK(fails(f32_info({2, 3}).with_strides({1}), errc::invalid_argument, {"2 axes, got 1"}));
  CHECK(fails(f32_info({2, 3}).with_padding({0, -1}, {0, 0}), errc::invalid_argument, {"[0, -1]"}));
  CHECK(fails(f32_info({2, 3}).with_order(nchw), errc::invalid_argument, {"2 axes, got 4"}));
  CHECK(fails(f32_info({2, 3}).with_order("HH"), errc::invalid_argument, {"HH"}));
}

TEST_CASE("a padded info has three sizes") {
  const auto info =
      tensor_info::make(dtype::u8, {1, 300, 300, 3}).value().with_padding({0, 0, 0, 0}, {0, 0, 4, 0}).value();
  CHECK(info.byte_strides().value() == integers{273600, 912, 3, 1});
  CHECK(info.logical_bytes().value() == 270000);
  CHECK(info.span_bytes().value() == 273588);
  CHECK(info.allocation_bytes().value() == 273600);
  CHECK(info.as_dense().allocation_bytes().value() == 270000);
}

TEST_CASE("an info checks its quantization, and owns the lists") {
  const auto bytes = tensor_info::make(dtype::i8, {2, 3}).value();
  const auto refused = [&](quantization given, std::string_view phrase) {
    return fails(bytes.with_quantization(std::move(given)), errc::invalid_argument, {phrase});
  };
  CHECK(refused({.axis = 1, .scales = {1, 2}}, "needs 3 values for axis 1, got 2"));
  CHECK(refused({.axis = 1, .scales = {1}}, "needs 3 values for axis 1, got 1"));
  CHECK(refused({.axis = 2, .scales = {1, 2}}, "no axis 2"));
  CHECK(refused({.axis = -1, .scales = {1, 2, 3}}, "no axis -1"));
  CHECK(refused({.axis = 1, .scales = {1, 2, 3}, .zero_points = {0, 0}}, "zero_point needs 3"));
  CHECK(refused({.scales = {1, 2}}, "one scale, got 2"));
  CHECK(refused({}, "one scale, got 0"));
  CHECK(succeeds(bytes.with_quantization({.axis = 0, .scales = {0, -1}})));
  CHECK(refused({.scales = {std::numeric_limits<float>::quiet_NaN()}}, "finite"));
  CHECK(refused({.scales = {1}, .zero_points = {128}}, "-128 to 127"));
  CHECK(fails(f32_info({2}).with_quantization({.scales = {1}}), errc::invalid_argument, {"f32"}));

  const tensor_info kept = bytes.with_quantization({.axis = 0, .scales = {0.5F, 2}, .zero_points = {3, 3}}).value();
  CHECK(*kept.quantization() == quantization{.axis = 0, .scales = {0.5F, 2}, .zero_points = {3}});

  const auto open =
      tensor_info::make(dtype::i16, {dynamic}).value().with_quantization({.axis = 0, .scales = {1, 2}}).value();
  CHECK(succeeds(open.with_extents({2})));
  CHECK(fails(open.with_extents({3}), errc::invalid_argument, {"needs 3 values"}));
}

}  // namespace
}  // namespace runtime_tensor_info_test
