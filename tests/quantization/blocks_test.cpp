// Block scales on the host.
#include "device/remote_device.hpp"
#include "support/joining_thread.hpp"
#include "worked_examples.hpp"

#include <haft/haft.hpp>

namespace haft::test::narrow::blocks_test {
namespace {

TEST_CASE("blocks of any extents are quantized and dequantized between any layouts, at each vector level") {
  namespace engine = detail::engine;
  for (int level = 0; level <= static_cast<int>(engine::best_vector_level()); ++level) {
    INFO("level " << level);
    const setting where{.run_blocks = [level](const detail::narrow_job& job) {
      engine::run_blocks(job, static_cast<engine::vector_level>(level), job[0].layout.count() % 3 == 0 ? INT64_MAX : 0);
    }};
    check_random(any_block_trial, where, 100, 1200 + level);
    check_each(usual_block_trials(3), where);
  }
}

TEST_CASE("a tensor may have more rows and columns than a tile") {
  for (const auto work : {detail::narrow_work::dequantize, detail::narrow_work::dynamic_quantize}) {
    check_each<block_trial>(
        {{work, dtype::i4, dtype::f16, dtype::f16, {530, 16}, {1, 16}, arrangement::dense, dtype::i4},
         {work, dtype::i4, dtype::f32, dtype::bf16, {5, 1100}, {3, 1}, arrangement::dense},
         {work, dtype::f8_e4m3, dtype::f32, dtype::f32, {3, 1101}, {2, 1050}, arrangement::any}},
        {});
  }
}

TEST_CASE("a device that has no kernels for blocks is mapped") {
  const allocator_of_tensors remote = [](const tensor_info& info) { return allocate<remote_device>({}, info).value(); };
  check_random(any_block_trial, {remote, remote}, 40, 300);
}

TEST_CASE("many blocks are shared among threads, which may meet in a byte") {
  std::size_t tasks = 0;
  const auto run = [&](std::size_t count, executor::task task) {
    tasks += count;
    const joining_thread other([&] { task(0); });
    for (std::size_t k = 1; k < count; ++k) task(k);
  };
  check_each<block_trial>({{detail::narrow_work::dynamic_quantize,
                            dtype::u4,
                            dtype::f32,
                            dtype::f16,
                            {4001, 33},
                            {1, 33},
                            arrangement::dense,
                            dtype::u4}},
                          {.threads = {2, run}});
  CHECK(tasks == 4);
}

TEST_CASE("typed handles take a tensor of zero points, or one for all") {
  const float_list given{-1, 0, 2, 14, 3, 7.5F};
  const auto reals = borrow(given, dense<6>{}).value();
  const auto codes = allocate<u4>(dense<6>{}).value();
  const auto scales = allocate<f16>(dense<2>{}).value();
  const auto zero_points = allocate<u4>(dense<2>{}).value();
  REQUIRE(succeeds(dynamic_quantize_blocks(reals, codes, {4}, scales, zero_points)));
  CHECK(read_as<float>(scales) == float_list{1, 0.5F});
  CHECK(read_as<int>(zero_points) == std::vector{1, 0});
  CHECK(read_as<int>(codes) == std::vector{0, 1, 3, 15, 6, 15});

  const auto again = allocate<float>(dense<6>{}).value();
  REQUIRE(succeeds(dequantize_blocks(codes, again, {4}, scales, zero_points)));
  CHECK(read_as<float>(again) == given);
  REQUIRE(succeeds(quantize_blocks(reals, codes, {4}, scales, 8)));
  CHECK(read_as<int>(codes) == std::vector{7, 8, 10, 15, 14, 15});
}

TEST_CASE("a call that does not fit is refused, and changes nothing") {
  const auto made = [](dtype type, const axis_list& extents) {
    any_tensor one = on_the_host(info_of(type, extents));
    fill(one, 1).value();
    return one;
  };
  const any_tensor reals = made(dtype::f32, {2, 70});
  const any_tensor codes = made(dtype::u8, {2, 70});
  const any_tensor scales = made(dtype::f32, {2, 3});
  const auto is_invalid = [](const result<void>& outcome, std::string_view words) {
    return fails(outcome, errc::invalid_argument, {words});
  };
  CHECK(fails(quantize_blocks(reals, codes, {1, 64}, scales), errc::shape_mismatch, {"[2, 2]", "[2, 3]"}));
  CHECK(fails(quantize_blocks(reals, codes, {1, 32}, scales, made(dtype::u8, {2})), errc::shape_mismatch,
              {"zero points"}));
  CHECK(fails(quantize_blocks(made(dtype::f32, {2, 71}), codes, {1, 32}, scales), errc::shape_mismatch, {"71"}));
  CHECK(fails(dynamic_quantize_blocks(reals, codes, {1, 32}, read_only(scales), 128), errc::read_only));
  CHECK(is_invalid(quantize_blocks(reals, codes, {32}, scales), "2 axes"));
  CHECK(is_invalid(quantize_blocks(reals, codes, {0, 32}, scales), "[0, 32]"));
  CHECK(is_invalid(quantize_blocks(reals, codes, {1, 32}, scales, 256), "256"));
  CHECK(is_invalid(quantize_blocks(codes, reals, {1, 32}, scales), "u8 to f32"));
  CHECK(is_invalid(quantize_blocks(reals, codes, {1, 32}, made(dtype::f64, {2, 3})), "f64"));
  CHECK(is_invalid(quantize_blocks(reals, codes, {1, 32}, scales, made(dtype::i8, {2, 3})), "own type"));
  CHECK(is_invalid(quantize_blocks(reals, made(dtype::f8_e4m3, {2, 70}), {1, 32}, scales, 1), "no zero point"));
  CHECK(is_invalid(dynamic_quantize_blocks(reals, codes, {1, 32}, scales), "one side of the zero point"));
  CHECK(
      is_invalid(dynamic_quantize_blocks(reals, codes, {1, 32}, broadcast(made(dtype::f32, {3}), {2, 3}).value(), 128),
                 "do not nest"));
  CHECK(is_invalid(dynamic_quantize_blocks(reals, codes, {1, 32}, slice(reals, 1, 0, 3).value(), 128), "share bytes"));
  CHECK(is_invalid(quantize_blocks(reals, with_quantization(codes, {.scales = {1}}).value(), {1, 32}, scales),
                   "without_quantization"));
  CHECK(read_as<float>(codes) == float_list(140, 1));
  CHECK(read_as<float>(reals) == float_list(140, 1));
  CHECK(read_as<float>(scales) == float_list(6, 1));

  CHECK(succeeds(
      quantize_blocks(made(dtype::f32, {0, 70}), made(dtype::i4, {0, 70}), {1, 32}, made(dtype::f16, {0, 3}))));
}

}  // namespace
}  // namespace haft::test::narrow::blocks_test
