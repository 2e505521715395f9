// The OpenCL device that a test runs on, and the test layer around it when there is one.
#pragma once

#include "layer/control.hpp"
#include "support/test.hpp"

#include <haft/opencl/opencl.hpp>

#include <atomic>
#include <cstdlib>
#include <string>
#include <vector>

namespace haft::test {

/// The device that HAFT_TEST_DEVICE names, or else the first GPU or device. With none, the test fails.
inline opencl::context open_device() {
  const char* const name = std::getenv("HAFT_TEST_DEVICE");
  return opencl::context::open(name != nullptr ? name : "").value();
}

/// The layer, or null if this run is without it.
inline layer::control* find_layer() {
  layer::control* const found = layer::find();
  if (found == nullptr && std::getenv("HAFT_TEST_DRIVER") != nullptr) {
    FAIL("the test layer did not load: it needs PoCL, and an ICD loader that knows OPENCL_LAYERS, such as ocl-icd 2.3");
  }
  return found;
}

/// Under the layer, no rule may be broken while this lives, and no object or map be left behind.
class layer_watch {
 public:
  layer::control* const layer = find_layer();

  layer_watch() {
    if (layer != nullptr) before_ = layer->live();
  }
  layer_watch(const layer_watch&) = delete;
  layer_watch& operator=(const layer_watch&) = delete;

  ~layer_watch() {
    if (layer == nullptr) return;
    eventually([&] { return layer->live() == before_; });
    CHECK(layer->live() == before_);
    if (before_ == layer::object_counts{}) CHECK(layer->maps().empty());
    for (const std::string& violation : layer->take_violations()) FAIL_CHECK(violation);
  }

 private:
  layer::object_counts before_;
};

/// A context for one test, which is watched to its end.
class opencl_fixture : public layer_watch {
 public:
  const opencl::context gpu = open_device();

  opencl_fixture() {
    if (layer != nullptr) layer->forget_calls();
  }
  opencl_fixture(const opencl_fixture&) = delete;
  opencl_fixture& operator=(const opencl_fixture&) = delete;

  ~opencl_fixture() {
    if (layer != nullptr) layer->cancel_failure();
    CHECK(succeeds(gpu.finish()));
  }

  /// Makes transfers go in boxes of so many bytes, so that small tensors take several.
  void set_chunk_bytes(std::size_t most) const { shared_state(gpu).stages.chunk_bytes = most; }
};

/// Runs `scenario` again and again, failing its first OpenCL call, then its second, and so on, and `afterwards` after
/// each run. Gives how many runs failed. haft gets round some failures, and then the answer must be right.
template <class Scenario, class Value, class Check>
std::size_t fail_each_call(layer::control& layer, Scenario scenario, const Value& expected, Check afterwards) {
  std::size_t failures = 0;
  for (std::size_t nth = 1;; ++nth) {
    INFO("call " << nth);
    layer.fail_any_call(nth, CL_OUT_OF_RESOURCES);
    const result<Value> outcome = scenario();
    const bool struck = !layer.cancel_failure();
    INFO((outcome ? "success" : outcome.error().message()));
    CHECK((outcome ? *outcome == expected : outcome.error().driver_code() == CL_OUT_OF_RESOURCES));
    afterwards();
    for (const std::string& violation : layer.take_violations()) FAIL_CHECK(violation);
    failures += outcome ? 0U : 1U;
    if (!struck) return failures;
  }
}

/// Holds back all that is queued after it, until it is opened or destroyed.
class gate {
 public:
  explicit gate(const opencl::context& gpu) : gate(gpu, gpu.queue()) {}

  /// With a null queue it holds nothing back, and is just an event that is not complete yet.
  gate(const opencl::context& gpu, cl_command_queue queue)
      : event_(opencl::object<cl_event>::create("clCreateUserEvent", clCreateUserEvent, gpu.native()).value()) {
    cl_event held = event_.get();
    if (queue != nullptr) REQUIRE(clEnqueueBarrierWithWaitList(queue, 1, &held, nullptr) == CL_SUCCESS);
  }
  gate(const gate&) = delete;
  gate& operator=(const gate&) = delete;
  ~gate() { open(); }

  opencl::event event() const { return opencl::event::share(event_.get()).value(); }

  void open() {
    if (!is_open_.exchange(true)) clSetUserEventStatus(event_.get(), CL_COMPLETE);
  }

 private:
  opencl::object<cl_event> event_;
  std::atomic<bool> is_open_ = false;
};

}  // namespace haft::test
