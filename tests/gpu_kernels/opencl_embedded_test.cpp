// The kernels on a device of the embedded profile. The test layer plays it.
#include "opencl_device.hpp"
#include "rig.hpp"

namespace haft::test::opencl_embedded_test {
namespace {

TEST_CASE_METHOD(opencl_kernels, "every kernel runs within 256 bytes of arguments", "[.embedded]") {
  using kernels::kernel_family;
  const element_conversion move = element_conversion::move_of(dtype::f32);
  const copy_case transposed{{40, 50}, {{1, 40}}, {{50, 1}}};
  const copy_case with_gaps{{40, 50}, {{50, 1}}, {{100, 2}}};

  rig small(*this, limits());
  CHECK(small.copies(transposed, move));
  CHECK(small.fills(with_gaps, 4));
  CHECK(small.plan.variant.family == kernel_family::universal);

  rig large(*this, specialised(*this));
  CHECK(large.copies(transposed, move));
  CHECK(large.plan.variant.family == kernel_family::tiles);
  CHECK(large.copies({{40, 50}, {{53, 1}}, {{50, 1}}}, move));
  CHECK(large.plan.variant.family == kernel_family::rows);
  CHECK(large.fills(with_gaps, 4));
  CHECK(large.plan.variant.family == kernel_family::elements);

  kernels::kernel_limits by_value = limits();
  by_value.blocks_fit = true;
  CHECK_FALSE(rig(*this, by_value).copies(transposed, move));
  CHECK(layer->take_violations().size() == 1);
}

TEST_CASE_METHOD(opencl_kernels, "the kernels need no 64-bit integers", "[.embedded]") {
  // Rows that start within a word, and arithmetic in integers, both shift bits from one word into the next.
  const copy_case odd_rows{{40, 200}, {{201, 1}}, {{200, 1}}};
  const element_conversion move = element_conversion::move_of(dtype::u8);
  rig device(*this, specialised(*this));
  CHECK(device.copies(odd_rows, move));
  CHECK(device.plan.variant.reads == kernels::source_kind::shifted);
  CHECK(device.copies(odd_rows, {dtype::i64, dtype::f64, conversion_kind::affine, {}, 0.3F}));

  kernels::kernel_limits changed = specialised(*this);
  changed.wide_integers = true;
  CHECK_FALSE(rig(*this, changed).copies(odd_rows, move));
}

TEST_CASE_METHOD(opencl_kernels, "f16 denormals survive loads and stores that flush them", "[.embedded]") {
  // Every denormal of either sign and the first normal numbers, and as floats each quarter of a step between them.
  std::vector<f16> halves;
  std::vector<float> floats;
  for (const unsigned sign : {0U, 0x8000U}) {
    for (unsigned steps = 0; steps < 0x410; ++steps) {
      halves.push_back(f16::from_bits(static_cast<std::uint16_t>(sign | steps)));
      for (const float part : {0.F, 0.25F, 0.5F, 0.75F}) floats.push_back(halves.back() + part * 0x1p-24F);
    }
  }
  const auto converts = [](rig& device, const auto& values, const element_conversion& conversion) {
    const auto bytes = std::as_bytes(std::span{values});
    return device.copies({{std::ssize(values)}, {{1}}, {{1}}}, conversion, {bytes.begin(), bytes.end()});
  };
  const element_conversion widen{dtype::f16, dtype::f32, conversion_kind::cast};
  const element_conversion narrow{dtype::f32, dtype::f16, conversion_kind::cast};

  kernels::kernel_limits changed = limits();
  rig device(*this, changed);
  CHECK(converts(device, halves, widen));
  CHECK(converts(device, floats, narrow));
  CHECK(converts(device, halves, {dtype::f16, dtype::f16, conversion_kind::affine, {}, 0.75F}));

  changed.exact_halves = true;
  rig trusting(*this, changed);
  CHECK_FALSE(converts(trusting, halves, widen));
  CHECK_FALSE(converts(trusting, floats, narrow));
}

}  // namespace
}  // namespace haft::test::opencl_embedded_test
