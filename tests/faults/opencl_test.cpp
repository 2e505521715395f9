// The test layer's mode 'strict' runs [cpu], and 'discrete' runs [bus]. Both run [buffer].
#include "edges.hpp"
#include "opencl_sweep.hpp"

#include <haft/image/image.hpp>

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

TEST_CASE_METHOD(opencl_sweeps, "resample survives each failure, and a planned one allocates nothing", "[buffer]") {
  const std::vector<std::uint8_t> bytes(48, 100);
  const auto on_host =
      image::nv12(8, 4, {bytes.data(), 8}, {&bytes[32], 8}, {image::color_matrix::bt601, image::color_range::full})
          .value();
  const std::array<image::rectangle, 2> crops{{{1, 1, 5, 2}, {0, 0, 8, 4}}};
  const auto new_batch = [](const context& gpu) { return allocate<float, buffer>(gpu, dense_nd<4>{2, 1, 2, 2}); };
  warm([&](trial& t, const context& gpu) {
    const auto batch = t.step([&] { return new_batch(gpu); });
    const auto luma = t.step([&] { return clone<buffer>(gpu, on_host.components()[0]); });
    t.step([&] { return image::resample(on_host, crops, batch, {}, affine{}); });
    t.step([&] { return image::resample(*image::grey(luma), *slice<0>(batch, 0, 1), {}, affine{.scale = 2.F}); });
    std::array<float, 8> found{};
    t.step([&] { return copy(batch, *borrow(found, batch.layout())); });
    t.expect(found == std::array<float, 8>{200, 200, 200, 200, 100, 100, 100, 100});
  });

  const context gpu = open_device();
  const auto input = slice<0>(new_batch(gpu).value(), 0, 1).value();
  const auto plan = image::plan_resample(on_host, input, {}, affine{}).value();
  REQUIRE(succeeds(plan.run(on_host, input)));
  layer.forget_calls();
  static int calls_of_new = 0;
  const heap_judge outer = set_heap_judge([](const void* /*caller*/, bool /*throws*/) noexcept {
    calls_of_new += layer::find()->is_in_call() ? 0 : 1;
    return heap_verdict::ignore;
  });
  const result<void> ran = plan.run(on_host, input);
  set_heap_judge(outer);
  CHECK(succeeds(ran));
  CHECK(calls_of_new == 0);
  CHECK(layer.calls("clCreateBuffer") == 0);
  CHECK(layer.calls("clEnqueueNDRangeKernel") == 1);
}

}  // namespace haft::test::faults::on_opencl
