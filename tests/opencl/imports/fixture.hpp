// What each driver that the layer plays should make of an import, and kernels that show what the device sees.
#pragma once

#include "common/kernel.hpp"
#include "dma_buf/files.hpp"
#include "support/opencl.hpp"

#include <haft/opencl/imported_dma_buf.hpp>

#include <algorithm>
#include <array>
#include <optional>
#include <string_view>

namespace haft::test {

/// An empty route is none.
struct expected_driver {
  std::string_view mode;
  std::string_view host_route;
  std::size_t host_alignment;
  std::string_view dma_buf_route;
  std::string_view dma_buf_import;  // the function
  std::string_view protected_route{};
};

inline constexpr std::array<expected_driver, 9> expected_drivers{{
    {"strict", "CL_MEM_USE_HOST_PTR", 1, "mmap and CL_MEM_USE_HOST_PTR", "clCreateBuffer"},
    {"discrete", "", 0, "", ""},
    {"intel", "CL_MEM_USE_HOST_PTR", 64, "cl_khr_external_memory_dma_buf", "clCreateBufferWithProperties"},
    {"arm", "cl_arm_import_memory_host", 64, "cl_arm_import_memory_dma_buf", "clImportMemoryARM",
     "cl_arm_import_memory_protected"},
    {"arm-1.0", "cl_arm_import_memory_host", 64, "cl_arm_import_memory_dma_buf", "clImportMemoryARM",
     "cl_arm_import_memory_protected"},
    {"arm-old", "cl_arm_import_memory", 64, "cl_arm_import_memory", "clImportMemoryARM"},
    {"khr", "", 0, "cl_khr_external_memory_dma_buf", "clCreateBufferWithProperties"},
    {"qcom", "", 0, "cl_qcom_dmabuf_host_ptr", "clCreateBuffer"},
    {"qcom-ion", "", 0, "cl_qcom_ion_host_ptr", "clCreateBuffer"},
}};

class import_fixture : public opencl_fixture {
 public:
  const expected_driver& expected = find_expected();

  template <class T = std::uint8_t, class Device = opencl::imported_dma_buf>
  auto import_fd(const dma_buf::buffer& from, std::int64_t count, import_options options = {}) const {
    return import_memory<T, Device>(gpu, from, dense_nd<1>{count}, std::move(options));
  }

  /// Queues a kernel that adds one to each byte, and ends the use.
  void increment(const handle auto& tensor) {
    const auto used = use(tensor, access::read_write).value();
    add_one(used.native(), used.offset(), used.native(), used.offset(), tensor.size());
  }

  /// What a kernel finds in a dense tensor. No map of that tensor is made, which could refresh a driver's copy.
  byte_list seen_by_device(const handle auto& tensor) {
    const auto out = allocate<std::uint8_t, opencl::buffer>(gpu, dense_nd<1>{tensor.size()}).value();
    {
      const auto from = use(tensor, access::read).value();
      const auto to = use(out, access::write).value();
      add_one(from.native(), from.offset(), to.native(), 0, tensor.size());
    }
    byte_list seen = values_of(out);
    for (std::uint8_t& value : seen) --value;
    return seen;
  }

  layer::call last_call(std::string_view function) const {
    const std::vector<layer::call> log = layer->log();
    const auto found =
        std::find_if(log.rbegin(), log.rend(), [&](const auto& one) { return one.function == function; });
    REQUIRE(found != log.rend());
    return *found;
  }

  /// Fails the first OpenCL call of `attempt`, then the second, and so on, until it succeeds with none failed. No round
  /// may leave an fd or an object behind. Gives how many rounds failed.
  template <class Attempt>
  int fail_each_call(Attempt attempt) {
    const int fds = open_fds();
    const layer::object_counts objects = layer->live();
    int failed = 0;
    for (std::size_t nth = 1;; ++nth) {
      CAPTURE(nth);
      layer->fail_any_call(nth, CL_OUT_OF_RESOURCES);
      const result<void> outcome = attempt();
      const bool struck = !layer->cancel_failure();
      if (!outcome) {
        CHECK(outcome.error().driver_code() == CL_OUT_OF_RESOURCES);
        ++failed;
      }
      REQUIRE(succeeds(gpu.finish()));
      REQUIRE(eventually([&] { return open_fds() == fds && layer->live() == objects; }));
      if (struck) continue;
      CHECK(succeeds(outcome));
      return failed;
    }
  }

 private:
  const expected_driver& find_expected() const {
    REQUIRE(layer != nullptr);
    return *std::find_if(expected_drivers.begin(), expected_drivers.end(),
                         [&](const expected_driver& one) { return one.mode == layer->mode(); });
  }

  void add_one(cl_mem in, std::int64_t from, cl_mem out, std::int64_t to, std::int64_t count) {
    constexpr const char* source = R"(
      kernel void add_one(global const uchar* in, long from, global uchar* out, long to) {
        out[to + get_global_id(0)] = in[from + get_global_id(0)] + 1;
      })";
    if (!add_one_) add_one_ = example::kernel::build(gpu, source, "add_one").value();
    REQUIRE(succeeds(add_one_->run(gpu.queue(), std::array{count}, in, from, out, to)));
  }

  std::optional<example::kernel> add_one_;
};

}  // namespace haft::test
