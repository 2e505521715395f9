// Weights in blocks that each have a scale, which may be zero or negative.
#include "support/test.hpp"

#include <haft/haft.hpp>

#include <algorithm>
#include <array>
#include <vector>

namespace haft::test::block_scales_test {
namespace {

using floats = std::vector<float>;

TEST_CASE("blocks with scales of zero and below are dequantized, and quantized again") {
  // Each block is an f16 scale, which the layout skips, and 32 values.
  const auto values_in = [](auto& blocks) { return borrow(blocks, strided_nd<2>{{3, 32}, {34, 1}}, 2).value(); };
  std::vector<std::int8_t> stored(102);
  for (const std::size_t first : {2U, 36U, 70U}) {
    std::ranges::copy(std::array<std::int8_t, 4>{-128, -1, 2, 127}, &stored[first]);
  }
  const floats scales{0.5F, 0, -0.25F};
  floats memory(96, 9);
  const auto reals = borrow(memory, dense_nd<2>{3, 32}).value();
  REQUIRE(succeeds(copy(values_in(stored), reals, dequantize{.axis = 0, .scale = scales})));
  const auto start_of = [&](int block) { return floats(&reals(block, 0), &reals(block, 4)); };
  CHECK(start_of(0) == floats{-64, -0.5F, 1, 63.5F});
  CHECK(start_of(1) == floats(4, 0));
  CHECK(start_of(2) == floats{32, 0.25F, -0.5F, -31.75F});

  std::vector<std::int8_t> again(102);
  again[36] = 9;
  REQUIRE(succeeds(copy(reals, values_in(again), quantize{.axis = 0, .scale = scales})));
  std::fill_n(&stored[36], 4, std::int8_t{0});
  CHECK(again == stored);
}

}  // namespace
}  // namespace haft::test::block_scales_test
