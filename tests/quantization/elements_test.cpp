// Elements of 8 and 4 bits in handles, views, groups and copies on the host.
#include "device/remote_device.hpp"
#include "support/joining_thread.hpp"
#include "worked_examples.hpp"

#include <haft/haft.hpp>
#include <haft/interop/print.hpp>
#include <haft/memory/group.hpp>

#include <sstream>

namespace haft::test::narrow::elements_test {
namespace {

static_assert(f8_e4m3{1000.F}.bits == 0x7e && f8_e5m2{1e6F}.bits == 0x7c && f4_e2m1{-2.5F} == -2 && f8_e8m0{3.F} == 4);
static_assert(i4{-20} == -8 && i4::from_bits(0xe) == -2 && u4{20} == 15 && u4{-1} == 0);
static_assert(size_in_bits(dtype::u4) == 4 && bytes_for(dtype::i4, 5) == 3 && bytes_for(dtype::f16, 5) == 10);
static_assert(std::is_trivial_v<f8_e4m3> && std::is_trivial_v<i4> && sizeof(f4_e2m1) == 1);

any_tensor on_remote(const tensor_info& info) { return allocate<remote_device>({}, info).value(); }

TEST_CASE("the worked examples hold on the host, and on a device that knows only bytes") {
  check_worked_examples(on_the_host);
  check_worked_examples(on_remote);
}

TEST_CASE("4-bit elements are converted between any layouts, and their neighbours stay") {
  check_random(any_copy_trial, {}, 600, 400);
  check_random(any_copy_trial, {on_remote, on_remote}, 60, 300);
}

TEST_CASE("a copy of many boxes is shared among threads") {
  std::size_t tasks = 0;
  const auto run = [&](std::size_t count, executor::task task) {
    tasks = count;
    const joining_thread other([&] { task(0); });
    for (std::size_t k = 1; k < count; ++k) task(k);
  };
  check_each<copy_trial>({{dtype::i8, dtype::i4, conversion_kind::cast, {523, 511}, arrangement::dense}},
                         {.threads = {2, run}});
  CHECK(tasks == 2);
}

TEST_CASE("sizes count bits, and round up to whole bytes") {
  CHECK(logical_bytes<i4>(dense<3, 5>{}).value() == 8);
  CHECK(span_bytes<u4>(strided_nd<1>{{4}, {-1}}).value() == 3);
  CHECK(allocation_bytes<i4>(pad_to<1, 8>(dense<3, 5>{})).value() == 12);
  CHECK(info_of(dtype::f4_e2m1, {7}).allocation_bytes().value() == 4);
  CHECK(fails(info_of(dtype::i4, {8}).byte_strides(), errc::unsupported, {"i4"}));
  CHECK(fails(allocate<i4>(dense_nd<2>{INT64_MAX / 2, 3}), errc::overflow, {"4-bit"}));

  byte_list bytes(3);
  CHECK(succeeds(import_memory<i4>(bytes, dense<6>{})));
  CHECK(fails(import_memory<i4>(bytes, dense<7>{}), errc::too_small, {"4 bytes", "3"}));
  CHECK(succeeds(borrow(bytes, info_of(dtype::u4, {3}), 2)));

  memory_group<host> group;
  const auto first = group.add<i4>(dense<1001>{}, lifetime{0, 2}, {.alignment = 1}).value();
  const auto second = group.add<f8_e4m3>(dense<10>{}, lifetime{1, 2}, {.alignment = 1}).value();
  REQUIRE(succeeds(group.acquire()));
  CHECK(first.memory_info().value().capacity == 501);
  REQUIRE(succeeds(fill(second, 2)));
  REQUIRE(succeeds(fill(first, -3)));
  CHECK(read_as<float>(first) == float_list(1001, -3));
  CHECK(read_as<float>(second) == float_list(10, 2));
}

TEST_CASE("what would start in the middle of a byte is refused") {
  const auto matrix = allocate<i4>(dense<4, 5>{}).value();
  const auto splits = [](const auto& outcome) { return fails(outcome, errc::misaligned, {"would split a byte"}); };
  CHECK(splits(slice<1>(matrix, 1, 2)));
  CHECK(splits(slice<1, 3, 2>(matrix)));
  CHECK(splits(slice(matrix, {1, 2}, {2, 2})));
  CHECK(splits(index<0, 1>(matrix)));
  CHECK(splits(index<0>(matrix, 3)));
  CHECK(splits(flip<0>(matrix)));
  CHECK(splits(index(any_tensor(matrix), 0, 1)));
  CHECK(splits(allocate<i4>(padded_nd<1>{{4}, {1}, {1}})));
  byte_list bytes(4);
  CHECK(splits(import_memory<u4>(bytes, dense<2>{}, {.origin = 3})));
  CHECK(succeeds(flip<1>(matrix)));
  CHECK(succeeds(slice(matrix, {1, 1}, {2, 2})));
  CHECK(succeeds(slice<1>(matrix, 1, 0)));

  CHECK(fails(reinterpret(any_tensor(matrix), dtype::u8), errc::shape_mismatch, {"2.5 bytes"}));
  CHECK(fails(reinterpret<std::uint8_t>(slice<1>(matrix, 0, 4).value()), errc::misaligned, {"axis 0", "2.5 bytes"}));
  CHECK(reinterpret<std::uint16_t>(reshape(matrix, dense<20>{}).value()).value().extent(0) == 5);
}

TEST_CASE("typed handles of 4-bit elements are indexed, planned, cloned and printed") {
  byte_list bytes{0x21, 0x43, 0x65};
  const auto matrix = reshape(reinterpret<u4>(borrow(bytes, dense<3>{}).value()).value(), dense<2, 3>{}).value();
  CHECK(read_only(matrix)(1, 0) == 4);
  matrix(0, 1) = matrix(1, 2);
  matrix(1, 0) = u4{matrix(1, 0) + 10};
  CHECK(bytes == byte_list{0x61, 0xe3, 0x65});

  const auto turned = clone(permute<1, 0>(matrix)).value();
  std::ostringstream text;
  text << turned;
  CHECK(text.str() == "u4 [3, 2]\n[[ 1, 14],\n [ 6,  5],\n [ 3,  6]]");

  float_list reals(6);
  const auto out = borrow(reals, dense<2, 3>{}).value();
  const auto plan = plan_copy(matrix, out, dequantize{.axis = 0, .scale = {1, 0.5F}, .zero_point = 8}).value();
  REQUIRE(succeeds(plan.run(matrix, out)));
  CHECK(reals == float_list{-7, -2, -5, 3, -1.5F, -1});

  // In place, with each element moving to the other end.
  REQUIRE(succeeds(copy(flip<1>(matrix).value(), matrix)));
  CHECK(bytes == byte_list{0x63, 0x61, 0xe5});
}

TEST_CASE("an info that was moved from still describes its 4-bit elements") {
  tensor_info info = info_of(dtype::i4, {6});
  const tensor_info taken = std::move(info);
  CHECK(succeeds(fill(allocate(info).value(), 1)));  // NOLINT(bugprone-use-after-move,clang-analyzer-cplusplus.Move)
  CHECK(taken.logical_bytes().value() == 3);
}

TEST_CASE("two threads write the two halves of the same bytes") {
  // The last element of each even row is in one byte with the first of the next row.
  const auto matrix = allocate<u4>(dense<2001, 3>{}).value();
  const auto outer = slice<1>(matrix, 0, 2).value();
  const auto last = slice<1>(matrix, 2, 1).value();
  const auto keeps_its_own = [](const any_tensor& part) {
    bool kept = true;
    for (int round = 0; round < 100; ++round) {
      kept = kept && fill(part, round % 16) &&
             read_as<int>(part) == std::vector(static_cast<std::size_t>(part.size()), round % 16);
    }
    return kept;
  };
  bool other_kept = false;
  {
    const joining_thread other([&] { other_kept = keeps_its_own(last); });
    CHECK(keeps_its_own(outer));
  }
  CHECK(other_kept);
}

TEST_CASE("an any_tensor of a narrow type may have a quantization") {
  const any_tensor eights =
      allocate(info_of(dtype::f8_e5m2, {4}).with_quantization({.scales = {0.5F}}).value()).value();
  const any_tensor fours =
      allocate(info_of(dtype::u4, {4}).with_quantization({.scales = {2}, .zero_points = {8}}).value()).value();
  REQUIRE(succeeds(copy(holding(float_list{3, -8, 1e9F, 0}, on_the_host), eights)));
  CHECK(read_as<float>(eights) == float_list{3, -8, 28672, 0});
  REQUIRE(succeeds(copy(eights, fours)));
  CHECK(read_as<int>(without_quantization(fours)) == std::vector{10, 4, 15, 8});
  REQUIRE(succeeds(fill(fours, -100)));
  CHECK(read_as<float>(fours) == float_list(4, -16));

  CHECK(fails(info_of(dtype::i4, {4}).with_quantization({.scales = {1}, .zero_points = {8}}), errc::invalid_argument,
              {"-8", "7"}));
  CHECK(fails(info_of(dtype::f8_e4m3, {4}).with_quantization({.scales = {1}, .zero_points = {1}}),
              errc::invalid_argument, {"no zero point"}));
  CHECK(fails(info_of(dtype::f8_e8m0, {4}).with_quantization({.scales = {1}}), errc::invalid_argument, {"f8_e8m0"}));
}

}  // namespace
}  // namespace haft::test::narrow::elements_test
