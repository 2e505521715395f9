// Inputs whose results are known, for every device.
#pragma once

#include "support/test.hpp"
#include "trials.hpp"

#include <cmath>
#include <vector>

namespace haft::test::narrow {

using byte_list = std::vector<std::uint8_t>;
using float_list = std::vector<float>;

inline tensor_info info_of(dtype type, const axis_list& extents) { return tensor_info::make(type, extents).value(); }

template <class T>
any_tensor holding(const std::vector<T>& values, const allocator_of_tensors& make) {
  const tensor_info info = info_of(dtype_of<T>, {std::ssize(values)});
  any_tensor made = make(info);
  copy(borrow(values, info).value(), made).value();
  return made;
}

/// In row-major order.
template <class T>
std::vector<T> read_as(const any_tensor& from) {
  std::vector<T> values(static_cast<std::size_t>(from.size()));
  copy(from, borrow(values, info_of(dtype_of<T>, from.extents())).value()).value();
  return values;
}

inline void check_odd_nibbles(const allocator_of_tensors& make) {
  const std::vector<std::int8_t> five{1, -2, 7, -8, 3};
  for (const allocator_of_tensors& from : {make, allocator_of_tensors(on_the_host)}) {
    const any_tensor bytes = holding(byte_list{0xff, 0xff, 0xaf, 0x5a}, make);
    const any_tensor nibbles = slice(reinterpret(bytes, dtype::i4).value(), 0, 0, 5).value();
    REQUIRE(succeeds(copy(holding(five, from), nibbles)));
    CHECK(read_as<std::uint8_t>(bytes) == byte_list{0xe1, 0x87, 0xa3, 0x5a});
    CHECK(read_as<std::int8_t>(nibbles) == five);
    CHECK(read_as<std::int8_t>(clone(nibbles).value()) == five);
    {
      const auto mapped = map(nibbles, access::write).value();
      const auto typed = mapped.as<i4, dense<5>>().value();
      for (int k = 0; k < 5; ++k) typed(k) = i4{k};
    }
    CHECK(read_as<std::uint8_t>(bytes) == byte_list{0x10, 0x32, 0xa4, 0x5a});
    REQUIRE(succeeds(fill(nibbles, -100)));
    CHECK(read_as<std::uint8_t>(bytes) == byte_list{0x88, 0x88, 0xa8, 0x5a});
  }
}

inline void check_e4m3_casts(const allocator_of_tensors& make) {
  const any_tensor eights = make(info_of(dtype::f8_e4m3, {5}));
  REQUIRE(succeeds(copy(holding(float_list{1.0625F, 464, 465, -10000, NAN}, make), eights)));
  CHECK(read_as<std::uint8_t>(reinterpret(eights, dtype::u8).value()) == byte_list{0x38, 0x7e, 0x7e, 0xfe, 0x7f});
}

/// Three blocks of 34 bytes, each an f16 scale and 32 values.
inline void check_scales_of_zero_and_below(const allocator_of_tensors& make) {
  byte_list stored(104);
  stored[1] = 0x38;   // 0.5
  stored[69] = 0xb4;  // -0.25
  for (const std::size_t first : {2U, 36U, 70U}) std::ranges::copy(byte_list{0x80, 0xff, 2, 127}, &stored[first]);
  const any_tensor blocks = reshape(slice(holding(stored, make), 0, 0, 102).value(), {3, 34}).value();
  const any_tensor scales = reinterpret(slice(blocks, 1, 0, 2).value(), dtype::f16).value();
  const any_tensor codes = reinterpret(slice(blocks, 1, 2, 32).value(), dtype::i8).value();
  const any_tensor reals = make(info_of(dtype::f32, {3, 32}));
  REQUIRE(succeeds(dequantize_blocks(codes, reals, {1, 32}, scales)));
  CHECK(read_as<float>(slice(reals, 1, 0, 4).value()) ==
        float_list{-64, -0.5F, 1, 63.5F, 0, 0, 0, 0, 32, 0.25F, -0.5F, -31.75F});

  REQUIRE(succeeds(fill(reals, 0)));
  for (const dtype type : {dtype::i8, dtype::f8_e4m3}) {
    const any_tensor written = reinterpret(codes, type).value();
    REQUIRE(succeeds(dynamic_quantize_blocks(reals, written, {1, 32}, scales)));
    CHECK(read_as<std::uint8_t>(blocks) == byte_list(102));
    REQUIRE(succeeds(dequantize_blocks(written, reals, {1, 32}, scales)));
    CHECK(read_as<float>(reals) == float_list(96));
  }
}

/// Each pattern, each value halfway to the next, and the floats on both sides of that.
inline void check_every_pattern(const allocator_of_tensors& make) {
  for (const dtype type : {dtype::f8_e4m3, dtype::f8_e5m2, dtype::f8_e8m0, dtype::f4_e2m1, dtype::i4, dtype::u4}) {
    INFO(name_of(type));
    const unsigned count = 1U << size_in_bits(type);
    model_tensor patterns{type, {count}, {1}, 0, byte_list(static_cast<std::size_t>(bytes_for(type, count)))};
    for (unsigned k = 0; k < count; ++k) patterns.set({k}, k);
    const any_tensor wide = make(info_of(dtype::f32, {count}));
    REQUIRE(succeeds(copy(reinterpret(holding(patterns.bytes, make), type).value(), wide)));
    const float_list values = read_as<float>(wide);

    float_list given{0, -0.F, INFINITY, -INFINITY, 3e38F, -3e38F, 1e-45F, 464};
    std::size_t wrong = 0;
    for (unsigned k = 0; k < count; ++k) {
      const long double value = value_of(type, k);
      wrong += (std::isnan(value) ? std::isnan(values[k])
                                  : pattern_for(dtype::f32, value) == std::bit_cast<std::uint32_t>(values[k]))
                   ? 0U
                   : 1U;
      const long double next = value_of(type, (k + 1) % count);
      const auto half =
          static_cast<float>(std::isfinite(next) ? (value + next) / 2 : value + ((value - value_of(type, k - 1)) / 2));
      given.insert(given.end(), {values[k], half, std::nextafter(half, INFINITY), std::nextafter(half, -INFINITY)});
    }
    const any_tensor cast = make(info_of(type, {std::ssize(given)}));
    REQUIRE(succeeds(copy(holding(given, make), cast)));
    patterns.bytes = read_as<std::uint8_t>(reinterpret(cast, dtype::u8).value());
    for (std::int64_t k = 0; k < std::ssize(given); ++k) {
      const std::uint64_t expected = pattern_for(type, given[static_cast<std::size_t>(k)]);
      wrong += (std::isnan(value_of(type, expected)) ? std::isnan(patterns.value({k})) : patterns.get({k}) == expected)
                   ? 0U
                   : 1U;
    }
    CHECK(wrong == 0);
  }
}

inline void check_worked_examples(const allocator_of_tensors& make) {
  check_odd_nibbles(make);
  check_e4m3_casts(make);
  check_scales_of_zero_and_below(make);
  check_every_pattern(make);
}

/// Stops at the first trial that fails.
template <class Trial>
void check_random(Trial (*draw)(dice&, std::int64_t), const setting& where, int rounds, std::int64_t most) {
  dice random{static_cast<std::uint32_t>(most)};
  std::string fault;
  for (int round = 0; round < rounds && fault.empty(); ++round) fault = check(draw(random, most), where, random);
  CHECK(fault == "");  // NOLINT(readability-container-size-empty): this way it is printed
}

template <class Trial>
void check_each(const std::vector<Trial>& trials, const setting& where) {
  dice random{7};
  for (const Trial& trial : trials)
    CHECK(check(trial, where, random) == "");  // NOLINT(readability-container-size-empty)
}

}  // namespace haft::test::narrow
