// Quantization against Arm NN's own functions.
#include <haft/haft.hpp>

#include <armnn/TypesUtils.hpp>

#include <cmath>
#include <vector>

#include "expected.hpp"
#include "support/test.hpp"

namespace armnn_quantization_test {

TEMPLATE_TEST_CASE("quantizing and dequantizing give the bits that Arm NN does", "", std::uint8_t, std::int8_t,
                   std::int16_t) {
  haft::test::dice random{8};
  const float scale = GENERATE(1.F, 0.5F, 0.1F, 1 / 255.F, 3.7F, 1e-20F);
  const std::int32_t zero_point = GENERATE(0, 1, 127);
  std::vector<float> reals;
  while (reals.size() < 20'003) {
    const auto value = static_cast<float>(haft::test::awkward_value(random));
    if (!std::isnan(value)) reals.push_back(random.one_in(2) ? value : value * scale);  // Arm NN asserts on NaN
  }
  const haft::dense_nd<1> flat{{std::ssize(reals)}};
  std::vector<TestType> integers(reals.size());
  std::vector<float> restored(reals.size());
  const auto stored = haft::borrow(integers, flat).value();
  haft::copy(haft::borrow(reals, flat).value(), stored, haft::quantize{.scale = scale, .zero_point = zero_point})
      .value();
  haft::copy(stored, haft::borrow(restored, flat).value(), haft::dequantize{.scale = scale, .zero_point = zero_point})
      .value();

  std::size_t wrong = 0;
  for (std::size_t k = 0; k < reals.size(); ++k) {
    wrong += integers[k] == armnn::Quantize<TestType>(reals[k], scale, zero_point) ? 0U : 1U;
    wrong += restored[k] == armnn::Dequantize(integers[k], scale, zero_point) ? 0U : 1U;
  }
  CHECK(wrong == 0);
}

}  // namespace armnn_quantization_test
