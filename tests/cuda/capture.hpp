// Captures a stream's commands in a CUDA graph, in the global mode, which forbids the most.
#pragma once

#include "fixture.hpp"

#include <functional>

namespace haft::test::on_cuda {

/// The context outlives it.
class captured_graph {
 public:
  /// It throws if `work` has broken the capture.
  captured_graph(const cuda::context& gpu, CUstream stream, const std::function<void()>& work) : in_(native_of(gpu)) {
    must(cu::call_in(in_.get(), HAFT_TEST_RAW(cuStreamBeginCapture), stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    work();
    CUgraph graph = nullptr;
    must(cu::call_in(in_.get(), HAFT_TEST_RAW(cuStreamEndCapture), stream, &graph));
    const auto instantiate =
        raw_function<CUresult (*)(CUgraphExec*, CUgraph, unsigned long long)>("cuGraphInstantiateWithFlags");
    must(in_.status_of(instantiate, &runnable_, graph, 0ULL));
    must(in_.status_of(HAFT_TEST_RAW(cuGraphDestroy), graph));
  }
  captured_graph(const captured_graph&) = delete;
  captured_graph& operator=(const captured_graph&) = delete;
  ~captured_graph() { in_.status_of(HAFT_TEST_RAW(cuGraphExecDestroy), runnable_); }

  void launch(CUstream stream) const { must(in_.status_of(HAFT_TEST_RAW(cuGraphLaunch), runnable_, stream)); }

 private:
  const cu::native_context& in_;
  CUgraphExec runnable_ = nullptr;
};

}  // namespace haft::test::on_cuda
