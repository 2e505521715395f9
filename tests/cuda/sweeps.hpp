// Sweeps in which each call of the stand-in fails in turn, and then each `operator new`.
#pragma once

#include "faults/scenarios.hpp"
#include "other_api.hpp"

#include <optional>

namespace haft::test::on_cuda {

/// Each call of the driver and of NVRTC, but those that give something back and those that switch the context.
class cuda_fault final : public faults::fault {
 public:
  std::string_view name() const override { return "a CUDA call"; }
  void order(std::size_t nth, faults::lasting how_long) override {
    status_ = nth % 2 == 0 ? CUDA_ERROR_UNKNOWN : CUDA_ERROR_OUT_OF_MEMORY;
    played->fail(nth, how_long == faults::lasting::until_returned, status_);
  }
  void cancel() override { played->fail(0, false, CUDA_SUCCESS); }
  bool has_struck() const override { return played->has_struck(); }
  bool explains(const error& returned) const override {
    if (is_behind_allocator && returned.code() == errc::out_of_memory) return true;
    return (returned.driver_code() == status_ || returned.message().starts_with("nvrtc")) &&
           returned.code() == (status_ == CUDA_ERROR_OUT_OF_MEMORY ? errc::out_of_memory : errc::driver);
  }
  bool is_of_driver() const override { return true; }

  /// An allocator can only give null, so the driver's code is lost.
  bool is_behind_allocator = false;

 private:
  CUresult status_ = CUDA_SUCCESS;
};

class cuda_sweeps : public driver_watch {
 public:
  using in_context = std::function<void(faults::trial&, const cuda::context&)>;

  cuda_fault calls;

  /// Nothing at all may be left after a trial. On a real driver this does nothing.
  void sweep(
      const std::function<void(faults::trial&)>& scenario, const std::function<void()>& afterwards = [] {},
      const std::function<void()>& beforehand = [] {}) {
    if (played == nullptr) return;
    const std::ptrdiff_t fds = open_fds();
    const auto check = [&] {
      afterwards();
      for (const std::string& violation : played->take_violations()) FAIL(violation);
      REQUIRE(played->live() == expected);
      REQUIRE(open_fds() == fds);
      beforehand();
    };
    beforehand();
    faults::sweep(calls, scenario, {.afterwards = check});
    faults::sweep(faults::heap_fault(), scenario, {.afterwards = check});
  }

  /// Each trial has a new context, so whatever that makes at its first need fails too, kernels among it. Transfers go
  /// in small pieces.
  void cold(const in_context& run, const char* device = "") {
    std::optional<cuda::context> gpu;
    const auto scenario = [&](faults::trial& t) { run(t, *gpu); };
    const auto open = [&] {
      gpu = cuda::context::open(device).value();
      shared_state(*gpu).stages.chunk_bytes = 512;
      shared_state(*gpu).cu.bus.relay_bytes = 2048;
    };
    const auto close = [&] {
      REQUIRE(succeeds(gpu->finish()));
      gpu.reset();
    };
    sweep(scenario, close, open);
  }

  void on_both_devices(const in_context& run) {
    for (const char* const device : {"Stand-in", "Older"}) cold(run, device);
  }

 private:
  faults::driver_filter filter_{[](const void* /*caller*/) { return played->is_in_call(); }};
};

}  // namespace haft::test::on_cuda
