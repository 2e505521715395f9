// The real NVRTC compiles each family of kernels. It needs no GPU.
#include "support/test.hpp"

#include <haft/cuda/driver/programs.hpp>

namespace haft::test::on_cuda::nvrtc_test {
namespace {

using namespace detail::gpu;

cuda::device_info device_of(int compute_capability) {
  cuda::device_info made;
  made.name = "a GPU";
  made.compute_capability = compute_capability;
  made.driver_version = CUDA_VERSION;
  return made;
}

result<std::string> compile_for(int compute_capability, const kernel_variant& variant) {
  return detail::cu::compile(source_of(variant, detail::cu::device_limits, detail::cu::prelude),
                             device_of(compute_capability));
}

constexpr std::uint32_t u8 = type_code(detail::facts_of(dtype::u8));
constexpr std::uint32_t f16 = type_code(detail::facts_of(dtype::f16));
constexpr std::uint32_t f32 = type_code(detail::facts_of(dtype::f32));
constexpr std::uint32_t f64 = type_code(detail::facts_of(dtype::f64));

TEST_CASE("NVRTC compiles each family of kernels to a cubin") {
  using enum kernel_family;
  using enum conversion_kind;
  const kernel_variant variant = GENERATE(
      kernel_variant{.in_floats = true}, kernel_variant{.in_floats = false},
      kernel_variant{elements, 1, 1, move, source_kind::strided, list_kind::none, true, false, 3, 4},
      kernel_variant{rows, f16, u8, quantize, source_kind::reversed, list_kind::in_buffer, true, true, 16, 2},
      kernel_variant{rows, f32, f64, affine, source_kind::aligned, list_kind::none, false, false, 2, 2},
      kernel_variant{tiles, u8, f16, affine, source_kind::wrapping, list_kind::in_arguments, true, true, 8, 4});
  const result<std::string> image = compile_for(80, variant);
  REQUIRE(succeeds(image));
  CHECK(image->starts_with("\177ELF"));
}

TEST_CASE("a GPU that is newer than NVRTC gets PTX, in which no product and sum are fused") {
  const std::string ptx = compile_for(990, {kernel_family::elements, f32, f32, conversion_kind::affine,
                                            source_kind::strided, list_kind::none, true})
                              .value();
  CHECK(ptx.find(".entry copy") != std::string::npos);
  CHECK(ptx.find("mul.rn.f32") != std::string::npos);
  CHECK(ptx.find("fma.") == std::string::npos);
}

TEST_CASE("a GPU that is older than NVRTC and a source that does not compile are clear errors") {
  CHECK(fails(compile_for(20, {}), errc::no_device, {"sm_20", "earlier CUDA"}));
  CHECK(fails(detail::cu::compile("int x = unheard_of;", device_of(80)), errc::driver, {"COMPILATION", "unheard_of"}));
}

}  // namespace
}  // namespace haft::test::on_cuda::nvrtc_test
