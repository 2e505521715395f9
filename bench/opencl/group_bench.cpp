// group_bench [Google Benchmark's flags]
//
// Acquires and releases a planned group of many tensors, and then makes and releases the same buffer and sub-buffers by
// raw OpenCL calls. HAFT_TEST_DEVICE picks the device by name.
#include <haft/memory/group.hpp>
#include <haft/opencl/opencl.hpp>

#include <benchmark/benchmark.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <vector>

namespace {

namespace opencl = haft::opencl;
using buffer_object = opencl::object<cl_mem>;

constexpr std::size_t tensor_bytes = 1024;

template <class Work>
double seconds(Work work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

void make_and_release(const opencl::context& gpu, const haft::arena_plan& plan) {
  const auto arena = buffer_object::create("clCreateBuffer", clCreateBuffer, gpu.native(),
                                           cl_mem_flags{CL_MEM_READ_WRITE}, plan.arena_bytes, nullptr)
                         .value();
  std::vector<buffer_object> pieces;
  for (const std::size_t offset : plan.offsets) {
    const cl_buffer_region region{offset, tensor_bytes};
    pieces.push_back(buffer_object::create("clCreateSubBuffer", clCreateSubBuffer, arena.get(), cl_mem_flags{0},
                                           cl_buffer_create_type{CL_BUFFER_CREATE_TYPE_REGION}, &region)
                         .value());
  }
  while (!pieces.empty()) pieces.pop_back();
}

void acquire_and_release(benchmark::State& state, const opencl::context& gpu) {
  const std::int64_t count = state.range(0);
  haft::memory_group<opencl::buffer> group(gpu);
  std::vector<haft::tensor<std::uint8_t, haft::dense<tensor_bytes>, haft::pooled, opencl::buffer>> tensors;
  tensors.reserve(static_cast<std::size_t>(count));
  for (std::int64_t step = 0; step < count; ++step) {
    tensors.push_back(group.add<std::uint8_t>(haft::dense<tensor_bytes>{}, haft::lifetime{step, step + 8}).value());
  }
  const haft::arena_plan plan = group.plan().value();
  double ours = 0;
  double raw = 0;
  while (state.KeepRunning()) {
    const double taken = seconds([&] {
      group.acquire().value();
      group.release().value();
    });
    state.SetIterationTime(taken);
    ours += taken;
    raw += seconds([&] { make_and_release(gpu, plan); });
  }
  state.counters["us_a_tensor"] = ours * 1e6 / static_cast<double>(count * state.iterations());
  state.counters["over_raw"] = ours / raw;
}

}  // namespace

int main(int argc, char** argv) try {
  benchmark::Initialize(&argc, argv);
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 2;
  const char* const name = std::getenv("HAFT_TEST_DEVICE");
  const auto gpu = opencl::context::open(name != nullptr ? name : "").value();
  benchmark::AddCustomContext("device", gpu.device().name);
  benchmark::RegisterBenchmark("acquire and release", [&](benchmark::State& state) { acquire_and_release(state, gpu); })
      ->Arg(200)
      ->Arg(2'000)
      ->Arg(20'000)
      ->UseManualTime()
      ->Unit(benchmark::kMillisecond);
  benchmark::RunSpecifiedBenchmarks();
  benchmark::Shutdown();
} catch (const std::exception& failure) {
  std::fprintf(stderr, "group_bench: %s\n", failure.what());
  return 1;
}
