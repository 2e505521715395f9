// Every call of the driver, and every allocation of haft's, fails in turn.
#include "faults/edges.hpp"
#include "sweeps.hpp"

#if __has_include(<dlpack/dlpack.h>)
#include "faults/dlpack.hpp"

#include <haft/interop/dlpack_cuda.hpp>
#endif

namespace haft::test::faults::on_cuda_stand_in {
namespace {

using cuda::buffer;
using cuda::context;
using on_cuda::cuda_sweeps;
namespace cu = detail::cu;

/// The caller's own allocation, as large as a `host_frame`. The stream has to be done with it before it goes.
class callers_memory {
 public:
  callers_memory(trial& t, const context& gpu)
      : gpu_(gpu), held(t.step([&] {
          return cu::memory_object::create(on_cuda::native_of(gpu), "cuMemAlloc", cu::cuMemAlloc, sizeof(host_frame));
        })) {}

  void* get() const { return on_cuda::as_pointer(held.get()); }

 private:
  context gpu_;

 public:
  cu::memory_object held;
};

void wait_for(trial& t, const cuda::event& done) {
  t.step([&] { return done.wait(); });
}

TEST_CASE_METHOD(cuda_sweeps, "opening, sharing and closing a CUDA context survives each failure") {
  sweep([](trial& t) {
    const context gpu = t.step([] { return context::open(); });
    const context shared = t.step([&] { return context::share(gpu.stream()); });
    t.expect(shared.device().name == gpu.device().name && shared.device().has_memory_pools);
    t.step([&] { return shared.finish(); });
  });
}

TEST_CASE_METHOD(cuda_sweeps, "CUDA buffers, their mappings and their groups survive each failure") {
  cold([](trial& t, const context& gpu) { nested_mappings<any>(t, erased<buffer>(t, gpu)); });
  cold([](trial& t, const context& gpu) { groups<any>(t, erased<buffer>(t, gpu)); });
  on_both_devices([](trial& t, const context& gpu) { roots<any>(t, erased<buffer>(t, gpu)); });
}

TEST_CASE_METHOD(cuda_sweeps, "the caller's device pointers survive each failure") {
  cold([](trial& t, const context& gpu) {
    const std::array frames{callers_memory(t, gpu), callers_memory(t, gpu)};
    imports<any>(t, erased<buffer>(t, gpu),
                 [&](std::size_t nth) { return calls_of<buffer>::erase_source(frames[nth].get()); });
    t.step([&] { return gpu.finish(); });
  });
  cold([](trial& t, const context& gpu) {
    callers_memory given(t, gpu);
    const auto root = t.step([&] {
      return import_memory<float, buffer>(gpu, cuda::adopted{given.get()}, dense_nd<2>{4, 8},
                                          {.on_release = t.callback(0)});
    });
    given.held.release();
    write(t, whole(root), counting);
    expect_values(t, whole(root), counting);
  });
}

TEST_CASE_METHOD(cuda_sweeps, "host memory that CUDA registers survives each failure") {
  std::array<host_frame, 2> frames{};
  cold([](trial& t, const context& gpu) { roots<any>(t, erased<cuda::imported_host>(t, gpu), tensor_memory()); });
  cold([&](trial& t, const context& gpu) {
    imports<any>(t, erased<cuda::imported_host>(t, gpu), [&](std::size_t nth) {
      return calls_of<cuda::imported_host>::erase_source(std::as_writable_bytes(std::span(frames[nth])));
    });
  });
}

TEST_CASE_METHOD(cuda_sweeps, "CUDA's transfers survive each failure") {
  calls.is_behind_allocator = GENERATE(false, true);
  const auto trip = [&](box part, host_order order) {
    cold([&](trial& t, const context& gpu) {
      round_trip<any>(t, erased<buffer>(t, gpu), part, order,
                      calls.is_behind_allocator ? cuda::pinned(gpu) : allocator{});
    });
  };
  trip({1, 0, 4, 8}, host_order::dense);
  trip({1, 8, 2, 256}, host_order::dense);
  if (calls.is_behind_allocator) return;
  trip({1, 0, 12, 16}, host_order::every_other);
  trip({1, 0, 12, 16}, host_order::transposed);
}

TEST_CASE_METHOD(cuda_sweeps, "CUDA's kernels and their builds survive each failure") {
  cold([](trial& t, const context& gpu) { copies_in_place<any>(t, erased<buffer>(t, gpu)); });
  on_both_devices([](trial& t, const context& gpu) { conversion<any>(t, erased<buffer>(t, gpu)); });
}

TEST_CASE_METHOD(cuda_sweeps, "asynchronous calls and events on CUDA survive each failure") {
  cold([](trial& t, const context& gpu) {
    const auto other_stream = t.step([&] { return cu::create_stream(on_cuda::native_of(gpu)); });
    const auto there = new_matrix<buffer>(t, gpu, 4, 8, other);
    const auto output = new_matrix<host>(t, {}, 4, 8, other, tensor_memory());
    auto input = new_matrix<host>(t, {}, 4, 8, counting, tensor_memory());
    t.step([&] { return gpu.hold_back(other_stream.get()); });
    const cuda::event elsewhere = t.step([&] { return gpu.mark(other_stream.get()); });
    t.step([&] { return use(there, access::write).and_then([&](auto used) { return used.end(elsewhere); }); });
    const auto sent = overwrite(t, there, other, [&] { return cuda::copy_async(input, there, elsewhere); });
    input = {};
    t.step([&] { return sent.on_complete(t.callback(0)); });
    wait_for(t, overwrite(t, output, other, [&] { return cuda::copy_async(there, output, sent); }));
    expect_values(t, output, counting);
  });
}

TEST_CASE_METHOD(cuda_sweeps, "shareable memory on CUDA survives each failure") {
  const bool is_from_cuda = GENERATE(false, true);
  cold([&](trial& t, const context& gpu) {
    const context reader = t.step([] { return context::open(); });
    const auto import = [&](const context& in, const shareable_memory& from) {
      return whole(t.step([&] { return import_memory<float, buffer>(in, from, dense_nd<2>{4, 8}); }));
    };
    const shareable_memory memory = t.step([&] {
      if (!is_from_cuda) return on_cuda::opaque_memory(gpu, 128);
      return allocate<float, buffer>(gpu, dense_nd<2>{4, 8}, {.allocator = cuda::shareable(gpu)})
          .and_then([](const auto& made) { return export_memory(made); });
    });
    write(t, import(gpu, memory), counting);
    expect_values(t, import(reader, memory), counting);
  });
}

TEST_CASE_METHOD(cuda_sweeps, "CUDA's semaphores survive each failure") {
  cold([](trial& t, const context& gpu) {
    detail::gpu::sharing_driver& sharing = *shared_state(gpu).driver->sharing();
    const auto fd = on_cuda::semaphore_maker().make_semaphore().value();
    const auto semaphore = t.step([&] { return sharing.import_semaphore(fd.get()); });
    t.step([&] { return semaphore->signal({}); });
    t.step([&] { return semaphore->wait({}); });
  });
}

TEST_CASE_METHOD(cuda_sweeps, "a CUDA factory's group and an edge that copies survive each failure") {
  cold([](trial& t, const context& gpu) { pooled_tensors<buffer>(t, gpu); });
  cold([](trial& t, const context& gpu) { frames_over_edge<buffer>(t, gpu, edge_strategy::copy); });
}

#if __has_include(<dlpack/dlpack.h>)
TEST_CASE_METHOD(cuda_sweeps, "a DLPack struct of a device pointer survives each failure") {
  producer given(nullptr, {4, 8}, {}, 16);
  given.tensor.device.device_type = kDLCUDA;
  cold([&](trial& t, const context& gpu) {
    const callers_memory memory(t, gpu);
    given.tensor.data = memory.get();
    through_dlpack<buffer>(t, given, [&](dlpack_ptr<>&& from) { return from_dlpack(gpu, std::move(from)); });

    const auto root = new_matrix<buffer>(t, gpu, 4, 8, counting);
    const dlpack_ptr<> made = t.step([&] { return to_dlpack(root); });
    t.step([&] { return cuda::hand_over(gpu, *made, CU_STREAM_LEGACY); });
  });
}
#endif

}  // namespace
}  // namespace haft::test::faults::on_cuda_stand_in
