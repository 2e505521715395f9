// Narrow elements and block scales on each GPU API. HAFT_TEST_DEVICE picks the device by name, and the hidden tag
// [sweep], which builds hundreds of programs, is for a real GPU.
#include "common/gpu_apis.hpp"
#include "worked_examples.hpp"

#ifdef EXAMPLE_HAS_CUDA
#include "cuda/fixture.hpp"  // which loads the stand-in for the driver
#endif

#include <haft/haft.hpp>

#include <cstdlib>
#include <memory>

namespace haft::test::narrow::device_test {
namespace {

using detail::gpu::kernel_cache;
using detail::gpu::kernel_limits;

/// Gives the context's kernels other limits for as long as it lasts. Their programs are built anew.
class changed_limits {
 public:
  changed_limits(kernel_cache& cache, void (*change)(kernel_limits&)) : cache_(cache), usual_(cache.limits().value()) {
    kernel_limits limits = usual_;
    change(limits);
    start_again(limits);
  }
  changed_limits(const changed_limits&) = delete;
  changed_limits& operator=(const changed_limits&) = delete;
  ~changed_limits() { start_again(usual_); }

 private:
  void start_again(const kernel_limits& limits) {
    detail::gpu::kernel_driver& driver = cache_.driver();
    std::destroy_at(&cache_);
    std::construct_at(&cache_, driver, limits);
  }

  kernel_cache& cache_;
  kernel_limits usual_;
};

void check_kernels(const setting& on_device, kernel_cache& cache, bool is_sweep) {
  check_worked_examples(on_device.others);
  check_random(any_copy_trial, on_device, is_sweep ? 1000 : 150, 500);
  check_random(any_block_trial, on_device, is_sweep ? 1000 : 150, 700);
  for (const setting& across : {setting{on_the_host, on_device.others}, setting{on_device.others, on_the_host}}) {
    check_random(any_copy_trial, across, 40, 300);
    check_random(any_block_trial, across, 10, 300);
  }
  {
    const changed_limits specialised(cache, [](kernel_limits& limits) { limits.specialise_from = 2048; });
    std::vector<block_trial> usual = usual_block_trials(is_sweep ? 150 : 20);
    if (!is_sweep) {  // programs are slow to build, so each API takes other formats
      static std::ptrdiff_t taken = 0;
      usual = {usual.begin() + taken, usual.begin() + taken + 3};
      taken = (taken + 3) % 12;
    }
    check_each(usual, on_device);
    check_each<copy_trial>({{dtype::f32, dtype::i4, conversion_kind::cast, {1001}, arrangement::dense}}, on_device);
    if (!is_sweep) return;
    check_random(any_block_trial, on_device, 50, 10000);
    check_random(any_copy_trial, on_device, 30, 10000);
  }
  const changed_limits poor(cache, [](kernel_limits& limits) {
    limits.floats = detail::gpu::float_quality::rough;
    limits.doubles = limits.exact_halves = false;
  });
  check_random(any_block_trial, on_device, 300, 700);
}

void check_split_launches(const setting& on_device, kernel_cache& cache) {
  const changed_limits short_reach(
      cache, [](kernel_limits& limits) { limits.largest_range = 2 * limits.base_alignment + 512; });
  check_each<block_trial>({{detail::narrow_work::dequantize,
                            dtype::i4,
                            dtype::f32,
                            dtype::f16,
                            {33, 101},
                            {2, 16},
                            arrangement::any,
                            dtype::i4},
                           {detail::narrow_work::dynamic_quantize,
                            dtype::u4,
                            dtype::f16,
                            dtype::f32,
                            {70, 99},
                            {1, 32},
                            arrangement::dense,
                            dtype::u4}},
                          on_device);
}

/// The typed calls, and those that wait for events.
template <class Buffer>
void check_typed(const typename Buffer::context& gpu) {
  const byte_list pairs{0xe1, 0x87, 0x03, 0x00};
  const auto sent = reinterpret<i4>(borrow(pairs, dense<4>{}).value()).value();
  const auto nibbles = allocate<i4, Buffer>(gpu, dense<8>{}).value();
  const auto scales = allocate<float, Buffer>(gpu, dense<2>{}).value();
  const auto reals = allocate<float, Buffer>(gpu, dense<8>{}).value();
  REQUIRE(succeeds(copy_async(sent, nibbles)));
  REQUIRE(succeeds(fill_async(slice<0>(nibbles, 6, 1).value(), 5)));
  REQUIRE(succeeds(copy_async(nibbles, reals)));
  CHECK(read_as<float>(reals) == float_list{1, -2, 7, -8, 3, 0, 5, 0});
  CHECK(fails(copy_async(sent, reals), errc::unsupported, {"4-bit", "haft::copy"}));

  const copy_report report =
      explain_copy(flip<0>(slice<0>(nibbles, 0, 7).value()).value(), slice<0>(reals, 0, 7).value()).value();
  CHECK((report.device_passes == 1 && report.host_passes == 0 && report.bus_bytes == 0 && report.temporary_bytes == 0));
  CHECK(read_as<float>(reals)[0] == 1);

  REQUIRE(succeeds(fill(scales, 2)));
  const auto used = use(reals, access::write).value();  // so the host cannot map it
  CHECK(succeeds(dequantize_blocks(nibbles, reals, {4}, scales)));
  CHECK(read_as<float>(clone(reals).value()) == float_list{2, -4, 14, -16, 6, 0, 10, 0});
  CHECK(use(slice<0>(nibbles, 2, 3).value(), access::read).value().offset() == 2);
}

template <class Buffer>
void check_device(const typename Buffer::context& gpu, bool is_sweep) {
  const allocator_of_tensors make = [&](const tensor_info& info) { return allocate<Buffer>(gpu, info).value(); };
  const auto forbid_mapping = [](const any_tensor& of) -> std::shared_ptr<void> {
    return std::make_shared<any_use<void, Buffer>>(use<Buffer>(of, access::write).value());
  };
  const setting on_device{make, make, forbid_mapping};
  check_typed<Buffer>(gpu);
  check_kernels(on_device, shared_state(gpu).kernels, is_sweep);
  check_split_launches(on_device, shared_state(gpu).kernels);
}

void check_api(std::string_view api, bool is_sweep) {
  const char* const wanted = std::getenv("HAFT_TEST_DEVICE");
  const char* const only = std::getenv("HAFT_TEST_API");
  [[maybe_unused]] const std::string name = wanted != nullptr ? wanted : "";
  if (only != nullptr && api != only) return;
  INFO(api);
#ifdef EXAMPLE_HAS_CUDA
  if (api == "cuda") check_device<cuda::buffer>(cuda::context::open(name).value(), is_sweep);
#endif
#ifdef EXAMPLE_HAS_VULKAN
  if (api == "vulkan") check_device<vulkan::buffer>(vulkan::context::open(name).value(), is_sweep);
#endif
#ifdef EXAMPLE_HAS_OPENCL
  if (api == "opencl") check_device<opencl::buffer>(opencl::context::open(name).value(), is_sweep);
#endif
#ifdef EXAMPLE_HAS_GLES
  if (api == "gles") {
    const auto gpu = gles::context::open(name).value();
    const auto current = gpu.make_current().value();
    check_device<gles::buffer>(gpu, is_sweep);
  }
#endif
}

TEST_CASE("narrow elements and block scales have the same bits on each GPU API", "[apis]") {
  for (const char* const api : {"cuda", "vulkan", "opencl", "gles"}) check_api(api, false);
}

TEST_CASE("they have the same bits on a GPU for many larger tensors", "[.sweep]") {
  for (const char* const api : {"cuda", "vulkan", "opencl", "gles"}) check_api(api, true);
}

}  // namespace
}  // namespace haft::test::narrow::device_test
