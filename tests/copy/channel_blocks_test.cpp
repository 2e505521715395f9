#include <haft/haft.hpp>

#include <optional>
#include <span>
#include <vector>

#include "support/test.hpp"
#include "vector_views.hpp"

namespace channel_blocks_test {

using haft::errc;
using haft::test::fails;
using haft::test::succeeds;
using haft::test::vectors::packed;
using haft::test::vectors::ramp;
using haft::test::vectors::view;
using u8 = std::uint8_t;
using bytes = std::vector<u8>;
using floats = std::vector<float>;

TEST_CASE("channels pack into blocks whose spare lanes are zero, and unpack again") {
  floats plain{0, 1, 10, 11, 20, 21, 30, 31, 40, 41};
  floats blocked(16, 7);
  REQUIRE(succeeds(haft::pack_channels<1>(packed(plain, 1, 5, 1, 2), packed(blocked, 1, 2, 1, 2, 4))));
  CHECK(blocked == floats{0, 10, 20, 30, 1, 11, 21, 31, 40, 0, 0, 0, 41, 0, 0, 0});
  floats restored(10);
  REQUIRE(succeeds(haft::unpack_channels<1>(packed(blocked, 1, 2, 1, 2, 4), packed(restored, 1, 5, 1, 2))));
  CHECK(restored == plain);

  REQUIRE(succeeds(haft::pack_channels<1>(packed(plain, 1, 5, 1, 2), packed(blocked, 1, 2, 1, 2, 4), {}, -1.F)));
  CHECK(blocked == floats{0, 10, 20, 30, 1, 11, 21, 31, 40, -1, -1, -1, 41, -1, -1, -1});
  CHECK(fails(haft::pack_channels<1>(packed(plain, 1, 5, 1, 2), packed(blocked, 1, 1, 1, 2, 4)), errc::shape_mismatch,
              {"[1, 2, 1, 2, 4]"}));
  CHECK(fails(haft::pack_channels<1>(packed(plain, 1, 5, 1, 2), packed(blocked, 1, 2, 1, 2, 0)), errc::invalid_argument,
              {"lane"}));
}

TEST_CASE("the value for spare lanes is cast as fill would") {
  bytes plain{1};
  bytes blocked(2);
  const auto with = [&](auto spare) {
    haft::pack_channels<0>(packed(plain, 1), packed(blocked, 1, 2), {}, spare).value();
    return blocked;
  };
  CHECK(with(300) == bytes{1, 255});
  CHECK(with(-1) == bytes{1, 0});
  CHECK(with(2.75) == bytes{1, 3});
  CHECK(with(std::optional<u8>()) == bytes{1, 0});
}

TEST_CASE("each unpacked channel has its own scale, wherever the channels lie in the destination") {
  const std::int64_t lanes = GENERATE(1, 4, 16);
  const std::int64_t channels = GENERATE(16, 19, 300);
  constexpr std::int64_t width = 7;
  // Channels first, last, and last and backwards with a gap.
  const std::int64_t channel_step = GENERATE(7, 1, -1);
  const std::int64_t column_step = channel_step == width ? 1 : channels + 1 - channel_step;
  const std::int64_t origin = channel_step < 0 ? channels - 1 : 0;
  const std::int64_t blocks = (channels + lanes - 1) / lanes;
  bytes blocked = ramp<u8>(static_cast<std::size_t>(blocks * width * lanes));
  const floats ranks = ramp<float>(static_cast<std::size_t>(channels) + 1);
  const std::span scales = std::span{ranks}.subspan(1);
  floats plain(static_cast<std::size_t>((channels + 2) * width), -1);
  floats expected = plain;
  for (std::int64_t c = 0; c < channels; ++c) {
    for (std::int64_t w = 0; w < width; ++w) {
      const auto stored = static_cast<u8>((((c / lanes * width) + w) * lanes) + (c % lanes));
      expected[static_cast<std::size_t>(origin + (c * channel_step) + (w * column_step))] =
          static_cast<float>((stored - 3) * (c + 1));
    }
  }
  const auto destination = view(plain, haft::strided_nd<2>{{channels, width}, {channel_step, column_step}}, origin);
  REQUIRE(succeeds(haft::unpack_channels<0>(packed(blocked, blocks, width, lanes), destination,
                                            haft::dequantize{.axis = 0, .scale = scales, .zero_point = 3})));
  CHECK((plain == expected));
}

TEST_CASE("channels pack and unpack in place") {
  floats memory{0, 1, 10, 11, 20, 21, 30, 31, 40, 41, 7, 7, 7, 7, 7, 7};
  REQUIRE(succeeds(haft::pack_channels<1>(packed(memory, 1, 5, 1, 2), packed(memory, 1, 2, 1, 2, 4))));
  CHECK(memory == floats{0, 10, 20, 30, 1, 11, 21, 31, 40, 0, 0, 0, 41, 0, 0, 0});
  REQUIRE(succeeds(haft::unpack_channels<1>(packed(memory, 1, 2, 1, 2, 4), packed(memory, 1, 5, 1, 2))));
  CHECK(floats(memory.begin(), memory.begin() + 10) == floats{0, 1, 10, 11, 20, 21, 30, 31, 40, 41});
}

TEST_CASE("quantized blocks match a plain loop, with the zero point in their spare lanes") {
  const std::size_t channels = GENERATE(3U, 8U, 19U);
  const std::size_t lanes = GENERATE(4U, 16U);
  const std::size_t axis = GENERATE(0U, 1U);
  constexpr std::size_t width = 70;
  const std::size_t blocks = (channels + lanes - 1) / lanes;
  floats plain(channels * width);
  floats scales(axis == 0 ? channels : width);
  for (std::size_t k = 0; k < scales.size(); ++k) scales[k] = static_cast<float>(1U << (k % 5));
  bytes expected(blocks * width * lanes, 100);
  for (std::size_t c = 0; c < channels; ++c) {
    for (std::size_t w = 0; w < width; ++w) {
      plain[(c * width) + w] = static_cast<float>(c + w) * scales[axis == 0 ? c : w];
      expected[(((c / lanes * width) + w) * lanes) + (c % lanes)] = static_cast<u8>(100 + c + w);
    }
  }
  bytes blocked(expected.size(), 1);
  REQUIRE(succeeds(haft::pack_channels<0>(packed(plain, channels, width), packed(blocked, blocks, width, lanes),
                                          haft::quantize{.axis = axis, .scale = scales, .zero_point = 100})));
  CHECK((blocked == expected));
  floats restored(plain.size());
  REQUIRE(succeeds(haft::unpack_channels<0>(packed(blocked, blocks, width, lanes), packed(restored, channels, width),
                                            haft::dequantize{.axis = axis, .scale = scales, .zero_point = 100})));
  CHECK((restored == plain));
}

}  // namespace channel_blocks_test
