// What the cache builds, keeps and refuses.
#include "opencl_device.hpp"
#include "rig.hpp"
#include "support/allocation_count.hpp"

#include <numeric>
#include <thread>

namespace haft::test::opencl_cache_test {
namespace {

template <class T>
raw_bytes bytes_of(const std::vector<T>& values) {
  const auto all = std::as_bytes(std::span{values});
  return {all.begin(), all.end()};
}

/// Ones, to be scaled into floats.
struct scaling {
  numbers extents;
  side dense{{1}};
  placed from;
  placed to;

  scaling(kernel_device& gpu, std::int64_t count)
      : extents{count}, from(gpu, extents, dense, 1), to(gpu, extents, dense, 4) {
    from.write(raw_bytes(from.size(), std::byte{1}));
    to.write(raw_bytes(to.size()));
  }

  result<kernels::kernel_launch> by(kernels::kernel_cache& cache, std::span<const float> scales) const {
    return cache.copy(from.operand(), to.operand(), {dtype::u8, dtype::f32, conversion_kind::affine, 0, scales});
  }
};

TEST_CASE("division by a magic number is exact up to the last index", "[device]") {
  for (const std::uint64_t value : {1U, 2U, 3U, 7U, 641U, 65537U, 0x40000001U, 0x7fffffffU}) {
    const auto by = kernels::argument_of({static_cast<std::int64_t>(value), 0, 0, 0});
    for (const std::uint64_t n :
         {std::uint64_t{0}, value - 1, value, 0x7fffffff / value * value - 1, std::uint64_t{0x7fffffff}}) {
      CHECK(static_cast<std::uint32_t>((n * by.magic >> 32) + n) >> by.shift == n / value);
    }
  }
}

TEST_CASE("only conversions of long double are left to the host", "[device]") {
  constexpr auto can = kernels::kernel_cache::can_convert;
  CHECK(can(element_conversion::move_of(dtype::long_double)));
  CHECK(!can({dtype::long_double, dtype::f32, conversion_kind::cast}));
  CHECK(!can({dtype::u8, dtype::long_double, conversion_kind::affine}));
  CHECK(can({dtype::f64, dtype::i64, conversion_kind::affine}));
}

TEST_CASE_METHOD(opencl_kernels, "operands that a kernel cannot take are refused", "[device]") {
  kernels::kernel_cache cache(driver());
  const scaling job(*this, 8);
  const element_conversion cast{dtype::u8, dtype::f32, conversion_kind::cast};
  kernels::kernel_operand to = job.to.operand();
  to.offset = 4;
  CHECK(fails(cache.copy(job.from.operand(), to, cast), errc::out_of_range, {"4 to 36", "32"}));
  to = job.to.operand();
  to.alignment = 2;
  CHECK(fails(cache.copy(job.from.operand(), to, cast), errc::misaligned, {"4 bytes", "aligned to 2"}));
  CHECK(fails(cache.fill(to, raw_bytes(3)), errc::invalid_argument, {"3 bytes", "of 4"}));
}

TEST_CASE_METHOD(opencl_kernels, "a launch keeps its lists, long or short", "[device][layer]") {
  kernels::kernel_cache cache(driver());
  for (const std::size_t channels : {3U, 5U}) {
    const scaling job(*this, static_cast<std::int64_t>(channels));
    std::vector<kernels::kernel_launch> launches;
    std::vector<float> scales(channels, 2.F);
    for (int i = 0; i < 20; ++i) {  // more than the cache keeps
      scales.back() = static_cast<float>(i);
      launches.push_back(job.by(cache, scales).value());
    }
    for (std::size_t i = 0; i < launches.size(); ++i) {
      REQUIRE(succeeds(launches[i].enqueue()));
      scales.back() = static_cast<float>(i);
      CHECK(job.to.read() == bytes_of(scales));
    }
  }
}

TEST_CASE_METHOD(opencl_kernels, "nothing waits for a queue that is held back", "[device][layer]") {
  kernels::kernel_cache cache(driver());
  const scaling job(*this, 5);
  std::vector<float> scales(5, 2.F);
  gate held(gpu);
  for (int i = 0; i < 20; ++i) {  // so lists are dropped while their copies are still queued
    scales.back() = static_cast<float>(i);
    REQUIRE(succeeds(job.by(cache, scales).value().enqueue()));
  }
  held.open();
  CHECK(job.to.read() == bytes_of(scales));
}

TEST_CASE_METHOD(opencl_kernels, "preparing a copy allocates nothing once its program is built", "[.layer]") {
  kernels::kernel_cache cache(driver());
  const std::vector<float> scales(5, 2.F);
  const scaling few(*this, 3);
  const scaling many(*this, 5);
  const layer::object_counts before = layer->live();
  REQUIRE(succeeds(few.by(cache, std::span{scales}.first(3))));
  bool worked = false;
  CHECK(allocations_in([&] { worked = few.by(cache, std::span{scales}.first(3)).has_value(); }) == 0);
  CHECK(worked);
  CHECK(layer->live().buffers == before.buffers);

  for (int i = 0; i < 3; ++i) REQUIRE(succeeds(many.by(cache, scales).value().enqueue()));
  REQUIRE(succeeds(cache.fill(many.to.operand(), raw_bytes(4)).value().enqueue()));
  CHECK(layer->live().buffers == before.buffers + 1);
  CHECK(layer->live().kernels == before.kernels + 1);
}

TEST_CASE_METHOD(opencl_kernels, "a build that failed is tried again", "[.layer]") {
  kernels::kernel_cache cache(driver());
  const scaling job(*this, 1);
  const std::vector<float> scales{3.F};
  layer->fail_call("clBuildProgram", 1, CL_OUT_OF_HOST_MEMORY);
  CHECK(fails(job.by(cache, scales), errc::out_of_memory, {"clBuildProgram"}));
  layer->fail_call("clBuildProgram", 1, CL_BUILD_PROGRAM_FAILURE);
  CHECK(fails(job.by(cache, scales), errc::driver, {"could not build a copy kernel"}));
  REQUIRE(succeeds(job.by(cache, scales).value().enqueue()));
  CHECK(job.to.read() == bytes_of(scales));
}

TEST_CASE_METHOD(opencl_kernels, "threads share a kernel without mixing up their arguments", "[device][layer]") {
  kernels::kernel_cache cache(driver());
  const numbers all{1200};
  const side dense{{1}};
  placed to(*this, all, dense, 4);
  to.write(raw_bytes(to.size()));
  std::atomic<int> failures = 0;
  std::vector<std::thread> threads;
  threads.reserve(4);
  for (std::int32_t first = 0; first < 4; ++first) {
    threads.emplace_back([&, first] {
      for (std::int32_t i = first; i < all[0]; i += 4) {
        kernels::kernel_operand one = to.operand();
        one.layout = {};
        one.offset = std::int64_t{4} * i;
        const auto launch = cache.fill(one, std::as_bytes(std::span{&i, 1}));
        if (!launch || !launch->enqueue()) ++failures;
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
  std::vector<std::int32_t> expected(1200);
  std::iota(expected.begin(), expected.end(), 0);
  CHECK(failures == 0);
  CHECK(to.read() == bytes_of(expected));
}

TEST_CASE_METHOD(opencl_kernels, "a copy into the gaps of its own source does not read them", "[device][simulator]") {
  kernels::kernel_cache cache(driver(), specialised(*this));
  constexpr std::size_t rows = 9, row = 131;
  const numbers all{2 * rows * row};
  const side dense{{1}};
  placed both(*this, all, dense, 1);
  std::mt19937_64 random;
  raw_bytes expected = random_bytes(both.size(), random);
  both.write(expected);
  for (std::size_t i = 0; i < 2 * rows; i += 2) std::memcpy(&expected[(i + 1) * row], &expected[i * row], row);

  const numbers extents{rows, row};
  const numbers strides{2 * row, 1};
  kernels::kernel_operand even = both.operand();
  even.layout = {extents, strides};
  kernels::kernel_operand odd = even;
  odd.offset = row;
  const auto launch = cache.copy(even, odd, {}).value();
  REQUIRE(succeeds(launch.enqueue()));
  CHECK(launch.plan().variant.family == kernels::kernel_family::elements);
  CHECK(both.read() == expected);
}

}  // namespace
}  // namespace haft::test::opencl_cache_test
