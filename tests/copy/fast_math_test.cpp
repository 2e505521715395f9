// Kernels that were compiled with -ffast-math, against definitions that were not. The linker may give any file of a
// program such a kernel.
#include <array>

#include "expected.hpp"
#include "fast_math_kernels.hpp"
#include "support/test.hpp"

namespace fast_math_test {
namespace {

using namespace haft;
namespace engine = detail::engine;

/// Any NaN is as good as another, but a zero has a sign.
template <class T>
bool is_same_number(T got, T wanted) {
  const auto a = static_cast<long double>(got);
  const auto b = static_cast<long double>(wanted);
  return std::isnan(b) ? std::isnan(a) : a == b && std::signbit(a) == std::signbit(b);
}

template <class S, class D, class Conversion>
void check(test::conversion_of<S, D, Conversion> /*types*/, std::size_t nth, float scale) {
  const engine::offset_type<Conversion> offset = std::same_as<D, std::int8_t> ? -128 : 7;
  Conversion conversion;
  if constexpr (std::same_as<Conversion, affine>) {
    conversion = {.scale = scale, .bias = offset};
  } else if constexpr (!std::same_as<Conversion, detail::cast>) {
    conversion = {.scale = scale, .zero_point = offset};
  }

  constexpr std::size_t count = 1000;
  test::dice random{3};
  std::array<S, count> source{};
  std::array<D, count> wanted{};
  for (std::size_t k = 0; k < count; ++k) {
    const long double near_half_step = (static_cast<long double>(k % 256) + 0.5L) * scale;
    const volatile long double value = k % 3 == 0 ? near_half_step : test::awkward_value(random);
    source[k] = test::expected_cast<S>(value);
    wanted[k] = test::expected_element<S, D>(source[k], conversion, 0);
  }

  const auto bytes = [](const auto& object) { return reinterpret_cast<const std::byte*>(&object); };
  for (int level = 0; level <= static_cast<int>(engine::best_vector_level()); ++level) {
    const engine::conversion_kernels kernels = test::fast_math_kernels(nth, static_cast<engine::vector_level>(level));
    for (const engine::conversion_kernel kernel : {kernels.singly, kernels.in_vectors}) {
      std::array<D, count> got{};
      kernel({{bytes(source), reinterpret_cast<std::byte*>(&got), count},
              {bytes(scale), false},
              {bytes(offset), false},
              false});
      const auto wrong = std::mismatch(got.begin(), got.end(), wanted.begin(), is_same_number<D>).first - got.begin();
      INFO("conversion " << nth << ", scale " << scale << ", level " << level << ", singly "
                         << (kernel == kernels.singly));
      CHECK(wrong == std::ssize(got));
    }
  }
}

}  // namespace

TEST_CASE("conversions give the same results when they are compiled with -ffast-math") {
  const float scale = GENERATE(1.F, 0.047F, 7.F, -0.3F, 0.F, std::numeric_limits<float>::quiet_NaN());
  std::size_t nth = 0;
  std::apply([&](auto... types) { (check(types, nth++, scale), ...); }, test::fast_math_conversions{});
}

TEST_CASE("a scale that is not finite is refused under -ffast-math too") {
  for (const std::uint32_t bits : {0x7f800000U, 0xff800000U, 0x7fc00000U})
    CHECK_FALSE(test::fast_math_accepts_scale(bits));
  for (const std::uint32_t bits : {0U, 0xbe800000U, 0x7f7fffffU}) CHECK(test::fast_math_accepts_scale(bits));
}

TEST_CASE("normalize divides exactly when it is compiled with -ffast-math") {
  for (int step = 0; step < 100; ++step) {
    const volatile float mean = 100 + (0.37F * static_cast<float>(step));
    const volatile float deviation = 50 + (0.013F * static_cast<float>(step));
    const volatile float scale = 1 / deviation;
    const volatile float bias = -mean / deviation;
    const affine made = test::fast_math_normalize({1, mean, 2, 3}, {4, deviation, 5, 6});
    REQUIRE(std::array{made.scale[1], made.bias[1]} == std::array{scale, bias});
  }
}

}  // namespace fast_math_test
