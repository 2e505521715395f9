// `resample` on each GPU API. HAFT_TEST_DEVICE picks the device by name, and the hidden tag [sweep] is for a real GPU.
#include "common/gpu_apis.hpp"
#include "copy/guarded_memory.hpp"
#include "support/test.hpp"
#include "trial.hpp"

#ifdef EXAMPLE_HAS_CUDA
#include "cuda/fixture.hpp"  // which loads the stand-in for the driver
#endif

#include <cstdlib>

namespace haft::test::imaging::device_test {
namespace {

int rows_on_host = 0;

/// The host's kernels, which also count the rows that they make.
detail::imaging::resample_kernels counting_kernels() {
  detail::imaging::resample_kernels made = detail::imaging::best_resample_kernels();
  made.pixels = [](const detail::imaging::pixel_row& row) noexcept {
    ++rows_on_host;
    detail::imaging::best_resample_kernels().pixels(row);
  };
  return made;
}

/// Large enough for a program of its own, which writes whole words where it can.
std::vector<trial> specialised_trials() {
  std::mt19937 random(3);
  trial planes = plain_trial(random, "nv12", {301, 203, 232, 200}, image::filter::bilinear);
  planes.options.fit = image::fit::letterbox;
  trial pixels = plain_trial(random, "bgra", {90, 70, 232, 200}, image::filter::bilinear);
  pixels.kind = output_kind::i8_quantize;
  pixels.scales = {1.2F, 2, 3};
  pixels.layout = {{1, 3, 200, 232}, {0, -1, 696, 3}};
  pixels.origin = 2;
  trial halves = plain_trial(random, "uyvy", {400, 30, 232, 200}, image::filter::nearest);
  halves.kind = output_kind::f16_affine;
  halves.crops = {{1, 1, 99, 29}, {200, 3, 200, 20}};
  halves.layout = dense_nd<4>{2, 3, 200, 232};
  halves.size *= 2;
  return {planes, pixels, halves, plain_trial(random, "p010", {333, 250, 120, 100}, image::filter::bicubic)};
}

void check_no(const std::string& fault) {
  CAPTURE(fault);
  CHECK(fault.empty());
}

void check_results(const runner& on_device, const runner& from_host, const runner& to_host, bool is_sweep) {
  rows_on_host = 0;
  for (const trial& one : specialised_trials()) check_no(check_trial(one, on_device));
  check_no(check_trial(specialised_trials()[0], from_host));
  CHECK(rows_on_host == 0);

  // Only a picture in three buffers with a long list can be too much for a device's bindings.
  int left_to_host = 0;
  const auto noting = [&](const runner& run) {
    return [&](const trial& given) {
      rows_on_host = 0;
      auto made = run(given);
      if (rows_on_host != 0 && given.scales.size() <= 4) ++left_to_host;
      return made;
    };
  };
  check_no(check_random_trials(noting(on_device), is_sweep ? 300 : 120, is_sweep ? 300 : 30));
  check_no(check_random_trials(noting(from_host), is_sweep ? 100 : 50, is_sweep ? 300 : 30, 2));
  CHECK((left_to_host == 0 || is_sweep));
  check_no(check_random_trials(to_host, 30, 30, 3));

  // A pixel of so many samples is left to the host.
  std::mt19937 random(4);
  check_no(check_trial(plain_trial(random, "nv12", {400, 300, 2, 1}, image::filter::area), on_device));
}

/// Each row is a page, and those outside the crop cannot be read.
template <class Buffer>
void check_crop(const typename Buffer::context& gpu) {
  const auto pitch = static_cast<std::int64_t>(guarded_memory::page());
  const guarded_memory memory(6 * guarded_memory::page(), false);
  std::ranges::fill(memory.bytes(), std::byte{200});
  for (const std::size_t row : {0U, 1U, 4U, 5U}) guarded_memory::forbid(&memory.bytes()[row * guarded_memory::page()]);
  const std::span bytes(reinterpret_cast<const std::uint8_t*>(memory.bytes().data()), memory.bytes().size());
  const auto source = image::rgb(import_memory(bytes, strided_nd<3>{{6, 100, 3}, {pitch, 3, 1}}).value()).value();
  const std::vector<image::rectangle> crops{{5, 2, 50, 2}, {40, 3, 60, 1}};
  const auto batch = allocate<float, Buffer>(gpu, dense_nd<4>{2, 3, 4, 4}).value();
  const auto first = slice<0>(batch, 0, 1).value();
  const auto plan = image::plan_resample(source, first, {.crop = crops[0]}, affine{}).value();
  REQUIRE(succeeds(plan.run(source, first)));
  CHECK(map(batch, access::read).value()(0, 2, 3, 3) == 200);
  REQUIRE(succeeds(image::resample(source, crops, batch, {}, affine{.scale = 2.F})));
  CHECK(map(batch, access::read).value()(1, 2, 3, 3) == 400);

  // While the destination is mapped, the host writes that mapping or the call is refused.
  const auto held = map(batch, access::read).value();
  const result<void> beside = plan.run(source, first);
  CHECK((beside || fails(beside, errc::busy)));
  CHECK(held(0, 2, 3, 3) == (beside ? 200 : 400));
}

template <class Buffer>
void check_device(const typename Buffer::context& gpu, bool is_sweep) {
  check_results(on_devices<Buffer, Buffer>{gpu, gpu, counting_kernels()},
                on_devices<host, Buffer>{{}, gpu, counting_kernels()}, on_devices<Buffer, host>{gpu, {}}, is_sweep);
  check_crop<Buffer>(gpu);
}

void check_api(std::string_view api, bool is_sweep) {
  const char* const wanted = std::getenv("HAFT_TEST_DEVICE");
  [[maybe_unused]] const std::string name = wanted != nullptr ? wanted : "";
  INFO(api);
#ifdef EXAMPLE_HAS_CUDA
  if (api == "CUDA") check_device<cuda::buffer>(cuda::context::open(name).value(), is_sweep);
#endif
#ifdef EXAMPLE_HAS_VULKAN
  if (api == "Vulkan") check_device<vulkan::buffer>(vulkan::context::open(name).value(), is_sweep);
#endif
#ifdef EXAMPLE_HAS_OPENCL
  if (api == "OpenCL") check_device<opencl::buffer>(opencl::context::open(name).value(), is_sweep);
#endif
#ifdef EXAMPLE_HAS_GLES
  if (api == "OpenGL ES") {
    const auto gpu = gles::context::open(name).value();
    const auto current = gpu.make_current().value();
    check_device<gles::buffer>(gpu, is_sweep);
  }
#endif
}

TEST_CASE("resample on each GPU API is within 0.1 of 255 of exact arithmetic", "[apis]") {
  for (const example::gpu_api& api : example::gpu_apis()) check_api(api.name, false);
}

TEST_CASE("resample is right on a GPU for many larger pictures", "[.sweep]") {
  for (const example::gpu_api& api : example::gpu_apis()) check_api(api.name, true);
}

#ifdef EXAMPLE_HAS_OPENCL
TEST_CASE("resample is right on the OpenCL driver that the layer plays", "[layer]") { check_api("OpenCL", false); }
#endif

}  // namespace
}  // namespace haft::test::imaging::device_test
