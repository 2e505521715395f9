#include "support/opencl.hpp"
#include "races.hpp"

#include <array>
#include <memory>
#include <numeric>

namespace haft::test::threads::on_opencl {

TEST_CASE_METHOD(opencl_fixture, "threads write disjoint views of one OpenCL buffer", "[opencl]") {
  write_disjoint_views<opencl::buffer>(gpu, 90);
  if (gpu.route(memory_source::host)) write_disjoint_views<opencl::imported_host>(gpu, 90);
}

TEST_CASE_METHOD(opencl_fixture, "free and release on OpenCL beside mappings succeed or are busy", "[opencl]") {
  race_with_free<opencl::buffer>(gpu, 20);
  race_with_release<opencl::buffer>(gpu, 20);
}

TEST_CASE_METHOD(opencl_fixture, "threads share a context's kernels, stages and pinned memory", "[opencl]") {
  findings found;
  together(3, [&](int k) {
    constexpr int count = 96;
    const auto first = allocate<std::int32_t, opencl::buffer>(gpu, row{count}).value();
    const auto second = allocate<std::int32_t, opencl::buffer>(gpu, row{count}).value();
    for (int start = k; start < 60; start += 3) {
      const auto pinned = allocate<std::int32_t>(row{count}, {.allocator = opencl::pinned(gpu)}).value();
      const auto values = map(pinned, access::read_write).value();
      std::iota(values.data(), values.data() + count, start);
      found.passed(opencl::copy_async(pinned, first));
      found.passed(copy(flip<0>(first), second));
      found.passed(copy(flip<0>(second), second));
      found.passed(copy(second, flip<0>(pinned)));
      for (int i = 0; i < count; ++i) found.expect(values(count - 1 - i) == start + i, "a copy gave wrong values");
    }
  });
}

TEST_CASE_METHOD(opencl_fixture, "finish on any thread sees out the callbacks of that thread's bindings", "[opencl]") {
  findings found;
  together(3, [&](int /*k*/) {
    const auto memory = allocate<std::int32_t, opencl::buffer>(gpu, row{16}).value();
    auto used = use(memory, access::read).value();
    cl_mem native = used.native();
    found.passed(used.end());
    for (int round = 1, calls = 0; round <= 30; ++round) {
      found.passed(import_memory<std::int32_t, opencl::buffer>(gpu, native, row{16}, {.on_release = [&] { ++calls; }})
                       .and_then([&](const auto& bound) { return fill(bound, round); }));
      found.passed(gpu.finish());
      found.expect(calls == round, "finish returned before a callback had run");
    }
  });
}

}  // namespace haft::test::threads::on_opencl
