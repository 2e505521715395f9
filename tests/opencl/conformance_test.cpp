// The conformance suite on the OpenCL devices.
#include "support/conformance.hpp"
#include "common/kernel.hpp"
#include "device/kits.hpp"
#include "support/opencl.hpp"
#include "support/values.hpp"

#include <haft/dma_buf/dma_buf.hpp>
#include <haft/opencl/imported_dma_buf.hpp>

#include <algorithm>
#include <cstdlib>
#include <optional>

namespace conformance_test {
namespace {

using namespace haft;

class opencl_kit : public test::opencl_fixture {
 public:
  void add_one(const auto& used) {
    constexpr std::string_view source = R"(
      kernel void add_one(global float* data, long offset, long row, long column) {
        data[offset + (long)get_global_id(1) * row + (long)get_global_id(0) * column] += 1;
      })";
    if (!kernel_) kernel_ = example::kernel::build(gpu, source, "add_one").value();
    kernel_
        ->run(gpu.queue(), std::array{used.extent(1), used.extent(0)}, used.native(), used.offset(), used.stride(0),
              used.stride(1))
        .value();
  }

  result<void> has_route(memory_source kind) const {
    return gpu.route(kind).transform([](const opencl::import_route& /*any*/) {});
  }

 private:
  std::optional<example::kernel> kernel_;
};

class buffer_kit : public opencl_kit {
 public:
  using device = opencl::buffer;
  const device::context context = gpu;

  template <class T>
  cl_mem foreign(std::size_t count) {
    kept_.push_back(opencl::object<cl_mem>::create("clCreateBuffer", clCreateBuffer, gpu.native(),
                                                   cl_mem_flags{CL_MEM_READ_WRITE},
                                                   std::max<std::size_t>(count * sizeof(T), 1), nullptr)
                        .value());
    return kept_.back().get();
  }

 private:
  std::vector<opencl::object<cl_mem>> kept_;
};

struct imported_host_kit : test::pages, opencl_kit {
  using device = opencl::imported_host;
  const device::context context = gpu;

  result<void> available() const { return has_route(memory_source::host); }
};

struct imported_dma_buf_kit : opencl_kit {
  using device = opencl::imported_dma_buf;
  const device::context context{gpu, dma_buf::heap::memfd()};

  result<void> available() const { return has_route(memory_source::dma_buf); }

  template <class T>
  dma_buf::buffer foreign(std::size_t count) const {
    return context.heap.allocate((count * sizeof(T)) + 4096).value();  // some routes need padding at the end
  }
};

/// An import device has to conform on a driver with a route for its memory, and to refuse on any other. What each mode
/// of the layer offers is known, so there a route that goes missing is a failure.
template <class Kit>
void check_import_device(std::initializer_list<std::string_view> modes_with_route) {
  const bool has_route = Kit().available().has_value();
  if (const char* const mode = std::getenv("HAFT_TEST_DRIVER")) {
    CHECK(has_route == (std::find(modes_with_route.begin(), modes_with_route.end(), mode) != modes_with_route.end()));
  }
  if (has_route) {
    test::check_conformance<Kit>();
  } else {
    CHECK(test::run_conformance<Kit>().count(conformance::status::passed) == 0);
  }
}

}  // namespace

TEST_CASE("opencl::buffer conforms", "[no-import]") {
  CHECK(test::check_conformance<buffer_kit>().count(conformance::status::skipped) == 0);
}

TEST_CASE("opencl::imported_host conforms") {
  check_import_device<imported_host_kit>({"strict", "intel", "arm", "arm-1.0"});
}

TEST_CASE("opencl::imported_dma_buf conforms") {
  check_import_device<imported_dma_buf_kit>({"strict", "intel", "arm", "arm-1.0", "khr", "qcom"});
}

TEST_CASE("protected memory is reached by kernels alone, through a root or a view") {
  imported_dma_buf_kit kit;
  const dma_buf::buffer secret = kit.foreign<float>(4);
  const auto behind_its_back = import_memory<float, dma_buf::memory>({}, secret, dense<2, 2>{}).value();
  test::write_ramp(behind_its_back);

  auto root = import_memory<float, opencl::protected_dma_buf>(kit.gpu, secret, dense<2, 2>{}, {.allow_snapshot = true});
  if (!kit.has_route(memory_source::protected_dma_buf)) {
    CHECK(test::fails(root, errc::unsupported));
    return;
  }
  REQUIRE(test::succeeds(root));
  kit.add_one(use(*root, access::read_write).value());
  {
    const auto used = use(slice<1, 1, 1>(*root), access::read_write).value();
    kit.add_one(used);
    CHECK(test::fails(root->unbind(), errc::busy));
  }
  CHECK(test::succeeds(root->unbind()));
  CHECK(test::values_of(behind_its_back) == std::vector<float>{1, 3, 3, 5});
}

}  // namespace conformance_test
