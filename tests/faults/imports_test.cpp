// [shared-host] and [shared-fd] are for the test layer's modes that share host memory and dma-bufs, and
// [protected] for the one that takes protected dma-bufs.
#include "edges.hpp"
#include "files.hpp"
#include "opencl_sweep.hpp"

#include <haft/opencl/imported_dma_buf.hpp>

namespace haft::test::faults::foreign {
namespace {

using opencl::context;
using opencl::imported_dma_buf;
using opencl::imported_host;

TEST_CASE_METHOD(opencl_sweeps, "imported host memory survives each failure", "[shared-host]") {
  std::array<host_frame, 2> frames{};
  cold([&](trial& t, const context& gpu) {
    imports<imported_host, std::span<float>>(t, gpu, [&](std::size_t nth) { return std::span<float>(frames[nth]); });
  });
}

/// No kernel is built for it.
template <class Device>
void allocation(trial& t, const typename Device::context& in, const allocator& from = {}) {
  const auto all = new_matrix<Device>(t, in, 4, 8, counting, from);
  static_cast<void>(t.step([&] { return use(all, access::read_write); }));
  expect_values(t, all, counting);
}

TEST_CASE_METHOD(opencl_sweeps, "host memory that is made for import survives each failure", "[shared-host]") {
  cold([](trial& t, const context& gpu) { allocation<any>(t, erased<imported_host>(t, gpu)); });
  const in_context with_allocator = [](trial& t, const context& gpu) {
    allocation<any>(t, erased<imported_host>(t, gpu), tensor_memory());
  };
  cold(with_allocator);
  cold(allocator_fault(), with_allocator);
}

TEST_CASE_METHOD(opencl_sweeps, "imported dma-bufs survive each failure", "[shared-fd]") {
  also = require_no_memfd;
  cold([](trial& t, const context& gpu) { dma_buf_imports<imported_dma_buf>(t, gpu); });
  cold([](trial& t, const context& gpu) {
    allocation<any>(t, erased<imported_dma_buf>(t, {gpu, dma_buf::heap::memfd()}));
  });
}

TEST_CASE_METHOD(opencl_sweeps, "an imported frame survives each failure", "[shared-fd]") {
  also = require_no_memfd;
  cold([](trial& t, const context& gpu) { frame_crop<imported_dma_buf, host>(t, gpu, {}); });
}

TEST_CASE_METHOD(opencl_sweeps, "protected dma-bufs survive each failure", "[protected]") {
  also = require_no_memfd;
  cold([](trial& t, const context& gpu) {
    const auto file = t.step([] { return dma_buf::heap::memfd().allocate(sizeof(host_frame)); });
    auto root = t.step(
        [&] {
          return import_memory<float, opencl::protected_dma_buf>(gpu, file, dense<4>{}, {.on_release = t.callback(0)});
        },
        [&] { t.expect(t.runs_of(0) == 0); });
    t.step([&] { return use(root, access::read_write).and_then([](auto used) { return used.end(); }); });
    t.step([&] { return root.unbind(); }, [&] { t.expect(root.has_memory()); });
  });
}

TEST_CASE_METHOD(opencl_sweeps, "a command on memory that has to be acquired survives each failure", "[acquired]") {
  also = require_no_memfd;
  warm([](trial& t, const context& gpu) {
    const auto all = new_matrix<any>(t, erased<imported_dma_buf>(t, {gpu, dma_buf::heap::memfd()}), 4, 8, counting);
    overwrite(t, all, counting, [&] { return fill(all, 7); });
    expect_values(t, all, slope{7});
  });
  CHECK(layer.calls("clEnqueueAcquireExternalMemObjectsKHR") > 0);
}

TEST_CASE_METHOD(opencl_sweeps, "snapshots survive each failure", "[bus]") {
  also = require_no_memfd;
  cold([](trial& t, const context& gpu) {
    const dense_nd<2> shape{4, 8};
    const auto file = t.step([] { return dma_buf::heap::memfd().allocate(sizeof(host_frame)); });
    const auto original = whole(t.step([&] { return import_memory<float, dma_buf::memory>({}, file, shape); }));
    const auto options = [&](std::size_t number) {
      return import_options{.allow_snapshot = true, .on_release = t.callback(number)};
    };
    write(t, original, counting);
    const auto of_file = t.step([&] { return import_memory<float, imported_dma_buf>(gpu, file, shape, options(0)); });
    const auto of_host = t.step([&]() -> result<tensor<float, dense_nd<2>, imported, imported_host>> {
      const auto mapped = map(original, access::read_write);
      HAFT_TRY(mapped);
      return import_memory<float, imported_host>(gpu, std::span(mapped->data(), 32), shape, options(1));
    });
    write(t, original, other);
    expect_values(t, whole(of_file), counting);
    expect_values(t, whole(of_host), counting);
  });
}

TEST_CASE_METHOD(opencl_sweeps, "an edge that exports to OpenCL survives each failure", "[shared-host]") {
  cold([](trial& t, const context& gpu) { frames_over_edge<imported_host>(t, gpu, edge_strategy::exported); });
}

TEST_CASE_METHOD(opencl_sweeps, "a port survives each failure, whether it shares or copies", "[buffer]") {
  host_frame frame{};
  cold([&](trial& t, const context& gpu) { ports<any>(t, erased<opencl::buffer>(t, gpu), frame); });
  if (layer.mode() == "strict") cold([&](trial& t, const context& gpu) { ports<imported_host>(t, gpu, frame); });
}

}  // namespace
}  // namespace haft::test::faults::foreign
