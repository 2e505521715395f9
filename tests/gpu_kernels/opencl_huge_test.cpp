// Tensors of more than 2^32 elements. It needs 9 GiB on the device: run it with "[huge]".
#include "opencl_device.hpp"
#include "rig.hpp"

namespace haft::test::opencl_huge_test {
namespace {

constexpr std::int64_t height = 66'001, width = 65'539;  // 4.03 GiB of bytes
constexpr auto count = static_cast<std::size_t>(height * width);

std::uint8_t value_at(std::int64_t index) {
  return static_cast<std::uint8_t>(static_cast<std::uint64_t>(index) * 0x9e3779b97f4a7c15U >> 56);
}

TEST_CASE_METHOD(opencl_kernels, "each kernel reaches past 2^32 elements", "[.huge]") {
  const auto make = [&] {
    return opencl::object<cl_mem>::create("clCreateBuffer", clCreateBuffer, gpu.native(),
                                          cl_mem_flags{CL_MEM_READ_WRITE}, count, nullptr)
        .value();
  };
  const auto source = make();
  const auto destination = make();
  std::vector<std::uint8_t> host(std::size_t{1} << 26);
  std::uint8_t* const values = host.data();
  for (std::size_t done = 0; done < count; done += host.size()) {
    const std::size_t part = std::min(host.size(), count - done);
    for (std::size_t i = 0; i < part; ++i) values[i] = value_at(static_cast<std::int64_t>(done + i));
    REQUIRE(clEnqueueWriteBuffer(gpu.queue(), source.get(), CL_TRUE, done, part, values, 0, nullptr, nullptr) ==
            CL_SUCCESS);
  }
  kernels::kernel_cache cache(driver());

  // Checks every element of one row in 64, and of the last rows, which are those past 2^32.
  const auto check = [&](const result<kernels::kernel_launch>& launch, kernels::kernel_family family, auto expected) {
    REQUIRE(succeeds(launch));
    CHECK(launch->plan().variant.family == family);
    REQUIRE(succeeds(launch->enqueue()));
    std::size_t wrong = 0;
    for (std::int64_t y = 0; y < height; y += y < 65'500 ? 64 : 1) {
      REQUIRE(clEnqueueReadBuffer(gpu.queue(), destination.get(), CL_TRUE, static_cast<std::size_t>(y * width), width,
                                  values, 0, nullptr, nullptr) == CL_SUCCESS);
      for (std::int64_t x = 0; x < width; ++x) wrong += values[x] == expected(y, x) ? 0U : 1U;
    }
    CHECK(wrong == 0);
  };
  const numbers extents{height, width};
  const numbers by_rows{width, 1};
  const numbers by_columns{1, height};
  const numbers upside_down{-width, 1};
  const auto in = [&](std::int64_t offset, const numbers& strides, std::size_t alignment = 16) {
    return kernels::kernel_operand{{offset, {extents, strides}, 1}, detail::cl::id_of(source.get()), count, alignment};
  };
  const kernels::kernel_operand out{{0, {extents, by_rows}, 1}, detail::cl::id_of(destination.get()), count, 16};
  const auto transposed = [](std::int64_t y, std::int64_t x) { return value_at(x * height + y); };
  const auto flipped = [](std::int64_t y, std::int64_t x) { return value_at((height - 1 - y) * width + x); };
  constexpr std::int64_t last_row = (height - 1) * width;

  check(cache.copy(in(0, by_columns), out, {}), kernels::kernel_family::tiles, transposed);
  check(cache.copy(in(last_row, upside_down), out, {}), kernels::kernel_family::rows, flipped);
  check(cache.fill(out, raw_bytes{std::byte{7}}), kernels::kernel_family::rows, [](auto, auto) { return 7; });
  check(cache.copy(in(last_row, upside_down, 1), out, {}), kernels::kernel_family::elements, flipped);

  // A small copy whose few elements lie far apart.
  const numbers ends{2, width};
  const numbers far{last_row, 1};
  kernels::kernel_limits changed = limits();
  changed.specialise_from = INT64_MAX;
  kernels::kernel_cache small(driver(), changed);
  check(small.copy({{0, {ends, far}, 1}, detail::cl::id_of(source.get()), count, 16},
                   {{0, {ends, far}, 1}, detail::cl::id_of(destination.get()), count, 16}, {}),
        kernels::kernel_family::universal, [&](std::int64_t y, std::int64_t x) {
          return y % (height - 1) == 0 ? value_at(y * width + x) : flipped(y, x);
        });
}

}  // namespace
}  // namespace haft::test::opencl_huge_test
