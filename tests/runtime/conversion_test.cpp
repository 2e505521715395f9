// Most conversions of <haft/runtime/kernels.hpp> take several steps. Each must give the bits of the one step that a
// plain #include compiles, whose own tests are in tests/copy.
#include "copy/expected.hpp"
#include "support/test.hpp"

#include <haft/detail/host_copy/convert_element.hpp>
#include <haft/runtime/runtime.hpp>

#include <cstring>
#include <span>
#include <vector>

namespace runtime_conversion_test {
namespace {

using namespace haft;

/// More than two blocks of a conversion in steps, and a rest that is too short for vectors.
constexpr std::size_t count = 2 * 1024 + 7;

using bytes = std::vector<std::byte>;
using one_step = void (*)(const std::byte* from, std::byte* to, float scale, float offset);

template <class S, class D, class Conversion>
void in_one_step(const std::byte* from, std::byte* to, [[maybe_unused]] float scale, [[maybe_unused]] float offset) {
  const S value = *reinterpret_cast<const S*>(from);
  D& made = *reinterpret_cast<D*>(to);
  if constexpr (std::same_as<Conversion, detail::cast>) {
    made = detail::element_cast<D>(value);
  } else if constexpr (std::same_as<Conversion, affine>) {
    made = detail::convert_element<D, affine>(value, scale, offset);
  } else {
    made = detail::convert_element<D, Conversion>(value, scale, static_cast<std::int32_t>(offset));
  }
}

/// Values on and beside the ties and the ends of every type, with the odd NaN and infinity.
template <class S>
bytes awkward_values() {
  test::dice random(sizeof(S));
  bytes all(count * sizeof(S));
  for (std::size_t k = 0; k < count; ++k) {
    const S value = test::expected_cast<S>(test::awkward_value(random));
    std::memcpy(&all[k * sizeof(S)], &value, sizeof(S));
  }
  return all;
}

struct pair_of_types {
  dtype from;
  dtype to;
  std::span<const std::byte> source;

  /// `scales` has one value, or one for each element.
  template <class Conversion>
  void check(const Conversion& conversion, one_step expect, std::span<const float> scales, float offset) const {
    const auto on = [](auto memory, dtype type) {
      return borrow(memory, tensor_info::make(type, {std::int64_t{count}}).value()).value();
    };
    bytes found(count * size_of(to));
    bytes expected(found.size());
    REQUIRE(test::succeeds(copy(on(source, from), on(std::span{found}, to), conversion)));
    const std::size_t value_bytes = to == dtype::long_double && std::numeric_limits<long double>::digits == 64
                                        ? 10  // the rest is padding
                                        : size_of(to);
    std::size_t wrong = 0;
    for (std::size_t k = 0; k < count; ++k) {
      const std::size_t at = k * size_of(to);
      expect(&source[k * size_of(from)], &expected[at], scales[k % scales.size()], offset);
      wrong += std::memcmp(&found[at], &expected[at], value_bytes) != 0 ? 1U : 0U;
    }
    INFO(name_of(from) << " to " << name_of(to) << ", with " << scales.size() << " scales and an offset of " << offset);
    CHECK(wrong == 0);
  }

  /// A conversion that the types rule out is null.
  void check_all(one_step casts, one_step scales, one_step quantizes, one_step dequantizes) const {
    const std::vector<float> one{0.3F};
    std::vector<float> many(count);
    for (std::size_t k = 0; k < count; ++k) many[k] = static_cast<float>(1 + (k % 7)) / 4;
    check(detail::cast{}, casts, one, 0);
    check(affine{.scale = one[0], .bias = -1.5F}, scales, one, -1.5F);
    check(affine{.axis = 0, .scale = many, .bias = 0.5F}, scales, many, 0.5F);
    const std::int32_t zero = detail::is_real(from) && detail::is_real(to) ? 0 : 3;
    const auto offset = static_cast<float>(zero);
    if (quantizes != nullptr) check(quantize{.axis = 0, .scale = many, .zero_point = zero}, quantizes, many, offset);
    if (dequantizes != nullptr) check(dequantize{.scale = one[0], .zero_point = zero}, dequantizes, one, offset);
  }
};

template <class S, class D>
void check_pair(const bytes& source) {
  one_step quantizes = nullptr;
  one_step dequantizes = nullptr;
  if constexpr (detail::real<S> && detail::quantized<D>) quantizes = in_one_step<S, D, quantize>;
  if constexpr (detail::quantized<S> && detail::real<D>) dequantizes = in_one_step<S, D, dequantize>;
  pair_of_types{dtype_of<S>, dtype_of<D>, source}.check_all(in_one_step<S, D, detail::cast>, in_one_step<S, D, affine>,
                                                            quantizes, dequantizes);
}

template <class... Types>
struct each_pair_of {
  template <class S>
  static void check_from() {
    const bytes source = awkward_values<S>();
    (check_pair<S, Types>(source), ...);
  }
  static void check() { (check_from<Types>(), ...); }
};

TEST_CASE("every conversion of every pair of types gives the bits of a single step") {
  each_pair_of<bool, std::int8_t, std::uint8_t, std::int16_t, std::uint16_t, std::int32_t, std::uint32_t, std::int64_t,
               std::uint64_t, f16, bf16, float, double, long double, f8_e4m3, f8_e5m2, f8_e8m0>::check();
}

}  // namespace
}  // namespace runtime_conversion_test
