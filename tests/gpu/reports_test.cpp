// What each API's context says of its memory, and of a copy.
#include "common/built_apis.hpp"
#include "support/test.hpp"

#ifdef EXAMPLE_HAS_CUDA
#include "cuda/fixture.hpp"  // which loads the stand-in for the driver
#endif

#include <haft/runtime/runtime.hpp>

#include <cstdlib>
#include <functional>

namespace haft::test::reports_test {
namespace {

struct any_context {
  std::function<any_tensor(dtype, const axis_list&)> allocate;
  std::function<std::pair<std::size_t, std::size_t>()> live_and_peak;
  std::function<void()> reset_peak;
};

void check_memory(const any_context& gpu) {
  using figures = std::pair<std::size_t, std::size_t>;
  CHECK(gpu.live_and_peak() == figures{0, 0});
  std::optional<any_tensor> first = gpu.allocate(dtype::f32, {1024});
  {
    const any_tensor second = gpu.allocate(dtype::u8, {8192});
    CHECK(gpu.live_and_peak() == figures{12288, 12288});
  }
  CHECK(gpu.live_and_peak() == figures{4096, 12288});
  gpu.reset_peak();
  first.reset();
  CHECK(gpu.live_and_peak() == figures{0, 4096});
}

void check_explanations(const any_context& gpu) {
  const any_tensor square = gpu.allocate(dtype::f32, {512, 512});
  const any_tensor halves = gpu.allocate(dtype::f16, {512, 512});
  const any_tensor turned = permute(square, {1, 0}).value();
  std::vector<float> seen(std::size_t{512} * 512);
  const any_tensor on_host = borrow(seen, square.info()).value();
  REQUIRE(succeeds(fill(square, 1)));
  REQUIRE(succeeds(fill(halves, 2)));
  const std::size_t live = gpu.live_and_peak().first;

  CHECK(explain_copy(halves, turned).value() == copy_report{.device_passes = 1, .device_converts = true});
  CHECK(explain_copy(turned, square).value() == copy_report{.device_passes = 2, .temporary_bytes = 1 << 20});
  // The narrower type crosses the bus, where there is one.
  for (const copy_report& report : {explain_copy(on_host, halves).value(), explain_copy(halves, on_host).value()}) {
    INFO(report);
    CHECK(report.host_converts);
    CHECK((report.bus_bytes == 1 << 19 || (report.bus_bytes == 0 && report.mappings == 1)));
  }
  CHECK(gpu.live_and_peak().first == live);
  CHECK(seen[0] == 0);
  REQUIRE(succeeds(copy(square, on_host)));
  CHECK(seen[0] == 1);

  // The context keeps the temporary for the next copy.
  REQUIRE(succeeds(copy(turned, square)));
  CHECK(gpu.live_and_peak().first == live + (1 << 20));
}

template <class Buffer>
void check_on(const typename Buffer::context& in) {
  const any_context gpu{[in](dtype type, const axis_list& lengths) {
                          return allocate<Buffer>(in, tensor_info::make(type, lengths).value()).value();
                        },
                        [in] { return std::pair(in.live_bytes(), in.peak_bytes()); }, [in] { in.reset_peak(); }};
  check_memory(gpu);
  check_explanations(gpu);
}

TEST_CASE("each API counts its memory, and explains a copy without running it") {
  const char* const named = std::getenv("HAFT_TEST_DEVICE");
  const std::string name = named != nullptr ? named : "";
#ifdef EXAMPLE_HAS_CUDA
  SECTION("CUDA") { check_on<cuda::buffer>(cuda::context::open(name).value()); }
#endif
#ifdef EXAMPLE_HAS_VULKAN
  SECTION("Vulkan") { check_on<vulkan::buffer>(vulkan::context::open(name).value()); }
#endif
#ifdef EXAMPLE_HAS_OPENCL
  SECTION("OpenCL") { check_on<opencl::buffer>(opencl::context::open(name).value()); }
#endif
#ifdef EXAMPLE_HAS_GLES
  SECTION("OpenGL ES") {
    const gles::context gpu = gles::context::open(name).value();
    const auto current = gpu.make_current().value();
    check_on<gles::buffer>(gpu);
  }
#endif
}

}  // namespace
}  // namespace haft::test::reports_test
