// Sweeps under the OpenCL test layer.
#pragma once

#include "scenarios.hpp"
#include "support/opencl.hpp"

#include <optional>

namespace haft::test::faults {

/// Each OpenCL call but retains and releases.
class opencl_fault final : public fault {
 public:
  explicit opencl_fault(layer::control& layer) noexcept : layer_(layer) {}

  std::string_view name() const override { return "an OpenCL call"; }
  void order(std::size_t nth, lasting how_long) override {
    code_ = nth % 2 == 0 ? CL_OUT_OF_RESOURCES : CL_OUT_OF_HOST_MEMORY;
    if (how_long == lasting::once) {
      layer_.fail_any_call(nth, code_);
    } else {
      layer_.fail_calls_from(nth, code_);
    }
  }
  void cancel() override { layer_.cancel_failure(); }
  bool has_struck() const override { return layer_.has_struck(); }
  bool explains(const error& returned) const override {
    if (is_behind_allocator && returned.code() == errc::out_of_memory) return true;
    return returned.driver_code() == code_ &&
           returned.code() == (code_ == CL_OUT_OF_HOST_MEMORY ? errc::out_of_memory : errc::driver);
  }
  bool is_of_driver() const override { return true; }

  /// An allocator can only give null, so the driver's code is lost.
  bool is_behind_allocator = false;

 private:
  layer::control& layer_;
  cl_int code_ = CL_SUCCESS;
};

/// The caller's own buffer, as large as a `host_frame`.
inline opencl::object<cl_mem> new_cl_mem(trial& t, const opencl::context& gpu) {
  return t.step([&] {
    return opencl::object<cl_mem>::create("clCreateBuffer", clCreateBuffer, gpu.native(),
                                          cl_mem_flags{CL_MEM_READ_WRITE}, sizeof(host_frame), nullptr);
  });
}

class opencl_sweeps {
 public:
  using in_context = std::function<void(trial&, const opencl::context&)>;

  layer::control& layer = required_layer();
  opencl_fault calls{layer};

  /// Transfers go in boxes of so many bytes.
  std::optional<std::size_t> chunk_bytes;
  bool only_once = false;
  /// One more check after each trial.
  std::function<void()> also = [] {};

  opencl_sweeps() { layer.forget_calls(); }

  /// Each trial has a new context, so whatever that makes at its first need fails too. Nothing at all may be left.
  void cold(const in_context& run) {
    cold(calls, run);
    cold(heap_fault(), run);
  }

  void cold(fault& of, const in_context& run) {
    std::optional<opencl::context> gpu = open();
    const auto renew = [&] {
      finish(*gpu);
      gpu.reset();
      require_nothing_left();
      gpu = open();
    };
    sweep(of, [&](trial& t) { run(t, *gpu); }, {.afterwards = renew, .only_once = only_once});
  }

  /// For scenarios with kernels, which take long to build. The trials share a context that has run the scenario, and
  /// none may leave it with another buffer or mapping.
  void warm(const in_context& run) {
    const std::ptrdiff_t blocks = live_heap_blocks();
    {
      const opencl::context gpu = open();
      trial untouched(calls);
      run(untouched, gpu);
      finish(gpu);
      const int buffers = layer.live().buffers;
      const std::size_t maps = layer.maps().size();
      const auto check = [&] {
        finish(gpu);
        REQUIRE(eventually([&] { return layer.live().buffers <= buffers && layer.maps().size() <= maps; }));
        also();
      };
      for (fault* const of : {static_cast<fault*>(&calls), &heap_fault()}) {
        sweep(*of, [&](trial& t) { run(t, gpu); }, {.afterwards = check, .shares_context = true});
      }
    }
    require_nothing_left();
    CHECK(eventually([&] { return live_heap_blocks() <= blocks; }));
  }

  void require_nothing_left() {
    eventually([&] { return layer.live() == layer::object_counts{}; });
    REQUIRE(layer.live() == layer::object_counts{});
    REQUIRE(layer.maps().empty());
    for (const std::string& violation : layer.take_violations()) FAIL(violation);
    also();
  }

 private:
  static layer::control& required_layer() {
    layer::control* const found = find_layer();
    REQUIRE(found != nullptr);
    return *found;
  }

  opencl::context open() const {
    const opencl::context gpu = open_device();
    if (chunk_bytes) shared_state(gpu).stages.chunk_bytes = *chunk_bytes;
    return gpu;
  }

  void finish(const opencl::context& gpu) {
    REQUIRE(succeeds(gpu.finish()));
    for (const std::string& violation : layer.take_violations()) FAIL(violation);
  }

  driver_filter filter_{[](const void* /*caller*/) { return layer::find()->is_in_call(); }};
};

}  // namespace haft::test::faults
