// The test layer's mode 'strict' runs [cpu], and 'discrete' runs [bus]. Both run [buffer].
#include "edges.hpp"
#include "opencl_sweep.hpp"

#include <algorithm>

namespace haft::test::faults::on_opencl {

using opencl::buffer;
using opencl::context;

TEST_CASE_METHOD(opencl_sweeps, "opening and closing a context survives each failure", "[buffer]") {
  const auto scenario = [](trial& t) {
    const context gpu = t.step([] { return context::open(); });
    const context wrapped = t.step([&] { return context::share(gpu.native(), gpu.queue()); });
    t.expect(wrapped.device().name == gpu.device().name && wrapped.device().extensions == gpu.device().extensions);
    t.step([&] { return wrapped.finish(); });
  };
  const sweep_options options{.afterwards = [&] { require_nothing_left(); }};
  sweep(calls, scenario, options);
  sweep(heap_fault(), scenario, options);
}

TEST_CASE_METHOD(opencl_sweeps, "OpenCL buffers and their mappings survive each failure", "[buffer]") {
  cold([](trial& t, const context& gpu) { roots<any>(t, erased<buffer>(t, gpu)); });
  cold([](trial& t, const context& gpu) { nested_mappings<any>(t, erased<buffer>(t, gpu)); });
}

TEST_CASE_METHOD(opencl_sweeps, "OpenCL groups survive each failure", "[buffer]") {
  cold([](trial& t, const context& gpu) { groups<any>(t, erased<buffer>(t, gpu)); });
}

TEST_CASE_METHOD(opencl_sweeps, "the caller's cl_mem survives each failure", "[buffer]") {
  cold([](trial& t, const context& gpu) {
    const std::array frames{new_cl_mem(t, gpu), new_cl_mem(t, gpu)};
    imports<any>(t, erased<buffer>(t, gpu),
                 [&](std::size_t nth) { return calls_of<buffer>::erase_source(frames[nth].get()); });
  });
}

TEST_CASE_METHOD(opencl_sweeps, "a sub-buffer for the caller's kernel survives each failure", "[buffer]") {
  cold([](trial& t, const context& gpu) {
    constexpr box part{2, 0, 1, 128};
    const auto all = new_matrix<buffer>(t, gpu, 4, 128, counting);
    {
      const auto used = t.step([&] { return use(cut(all, part), access::write); });
      const auto piece = t.step([&] { return opencl::sub_buffer(gpu, used); });
      t.step([&] {
        const float seven = 7;
        return opencl::check(
            clEnqueueFillBuffer(gpu.queue(), piece.get(), &seven, sizeof seven, 0, 512, 0, nullptr, nullptr), "a fill");
      });
    }
    expect_values(t, all, {counting, part, {7}});
  });
}

TEST_CASE_METHOD(opencl_sweeps, "contiguous and rectangular transfers survive each failure", "[buffer]") {
  cold([](trial& t, const context& gpu) { round_trip<any>(t, erased<buffer>(t, gpu), {1, 0, 4, 8}); });
  cold([](trial& t, const context& gpu) { round_trip<any>(t, erased<buffer>(t, gpu), {1, 8, 2, 256}); });
  CHECK(layer.calls("clEnqueueWriteBuffer") > 0);
  CHECK((layer.calls("clEnqueueWriteBufferRect") > 0) == (layer.mode() == "discrete"));
}

TEST_CASE_METHOD(opencl_sweeps, "staged transfers survive each failure", "[bus]") {
  chunk_bytes = GENERATE(1024U, 256U);
  cold([](trial& t, const context& gpu) {
    round_trip<any>(t, erased<buffer>(t, gpu), {1, 0, 12, 16}, host_order::every_other);
  });
  CHECK(std::ranges::any_of(layer.log(), [](const layer::call& one) {
    return one.function == "clCreateBuffer" && (one.flags & CL_MEM_ALLOC_HOST_PTR) != 0;
  }));
}

TEST_CASE_METHOD(opencl_sweeps, "transfers that a kernel reorders survive each failure", "[bus]") {
  chunk_bytes = 256;
  warm([](trial& t, const context& gpu) {
    round_trip<any>(t, erased<buffer>(t, gpu), {1, 0, 12, 16}, host_order::transposed);
  });
  CHECK(layer.calls("clEnqueueNDRangeKernel") > 0);
}

TEST_CASE_METHOD(opencl_sweeps, "copies and fills by kernels survive each failure", "[bus]") {
  warm([](trial& t, const context& gpu) { copies_in_place<any>(t, erased<buffer>(t, gpu)); });
  CHECK(layer.calls("clEnqueueNDRangeKernel") > 0);
}

TEST_CASE_METHOD(opencl_sweeps, "the first build of a kernel survives each failure", "[bus]") {
  only_once = true;  // each trial builds
  cold([](trial& t, const context& gpu) { conversion<any>(t, erased<buffer>(t, gpu)); });
  CHECK(layer.calls("clBuildProgram") > 0);
}

TEST_CASE_METHOD(opencl_sweeps, "a native kernel's copy survives each failure", "[cpu]") {
  cold([](trial& t, const context& gpu) {
    const auto from = new_matrix<any>(t, erased<buffer>(t, gpu), 128, 128, counting);
    const auto to = new_matrix<any>(t, erased<buffer>(t, gpu), 128, 128, other);
    overwrite(t, to, other, [&] { return copy(whole(permute<1, 0>(from)), to); });
    expect_values(t, to, counting.transposed());
  });
  CHECK(layer.calls("clEnqueueNativeKernel") > 0);
}

TEST_CASE_METHOD(opencl_sweeps, "mappings of a small part of a buffer survive each failure", "[bus]") {
  cold([](trial& t, const context& gpu) {
    constexpr box read{1, 2, 4, 8};
    constexpr box written{3, 6, 4, 8};
    const auto all = new_matrix<any>(t, erased<buffer>(t, gpu), 64, 64, counting);
    {
      const auto reader = t.step([&] { return map(cut(all, read), access::read); });
      t.expect(shows(reader, counting.from(read)));
      const auto writer = t.step([&] { return map(cut(all, written), access::read_write); });
      t.expect(shows(writer, counting.from(written)));
      paint(writer, counting);
    }
    expect_values(t, cut(all, written), counting);
    write(t, cut(all, written), other);
    expect_values(t, all, {counting, written, other});
  });
  CHECK(layer.calls("clEnqueueReadBufferRect") > 0);
}

TEST_CASE_METHOD(opencl_sweeps, "pinned memory survives each failure", "[bus]") {
  calls.is_behind_allocator = true;
  cold([](trial& t, const context& gpu) {
    round_trip<any>(t, erased<buffer>(t, gpu), {1, 0, 4, 8}, host_order::dense, opencl::pinned(gpu));
  });
}

// With the last of both gone there is no later chance to unmap, so these failures do not last.
TEST_CASE_METHOD(opencl_sweeps, "pinned memory that outlives its context survives each failure", "[bus]") {
  calls.is_behind_allocator = true;
  const auto scenario = [](trial& t) {
    const auto here = new_matrix<host>(t, {}, 4, 8, counting, opencl::pinned(t.step([] { return context::open(); })));
    expect_values(t, here, counting);
  };
  const sweep_options options{.afterwards = [&] { require_nothing_left(); }, .only_once = true};
  sweep(calls, scenario, options);
  sweep(heap_fault(), scenario, options);
}

TEST_CASE_METHOD(opencl_sweeps, "an OpenCL factory's group and an edge that copies survive each failure", "[bus]") {
  cold([](trial& t, const context& gpu) { pooled_tensors<buffer>(t, gpu); });
  cold([](trial& t, const context& gpu) { frames_over_edge<buffer>(t, gpu, edge_strategy::copy); });
}

}  // namespace haft::test::faults::on_opencl
