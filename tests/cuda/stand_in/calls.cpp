// Counts, checks and fails calls, and answers the test.
#include "state.hpp"

#include <cstdio>
#include <cstdlib>
#include <utility>

namespace haft::test::stand_in {
namespace {

thread_local const char* present_call = nullptr;
thread_local CUstreamCaptureMode capture_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;

class call_scope {
 public:
  explicit call_scope(const char* function) : outer_(std::exchange(present_call, function)), lock_(all().mutex) {}
  call_scope(const call_scope&) = delete;
  call_scope& operator=(const call_scope&) = delete;
  ~call_scope() { present_call = outer_; }

 private:
  const char* outer_;
  std::lock_guard<std::recursive_mutex> lock_;
};

class controller final : public control {
 public:
  std::vector<std::string> take_violations() override {
    const call_scope scope("the test");
    return std::exchange(all().violations, {});
  }
  object_counts live() override {
    const call_scope scope("the test");
    return all().live;
  }
  std::size_t calls(std::string_view function) override {
    const call_scope scope("the test");
    const auto found = all().calls.find(function);
    return found != all().calls.end() ? found->second : 0;
  }
  std::size_t stalls() override {
    const call_scope scope("the test");
    return all().stalls;
  }
  void forget_calls() override {
    const call_scope scope("the test");
    all().calls.clear();
    all().stalls = 0;
  }
  void hold(bool is_held) override {
    const call_scope scope("the test");
    all().is_held = is_held;
  }
  void fail(std::size_t nth, bool lasts, CUresult status, std::string_view function) override {
    const call_scope scope("the test");
    order_ = {nth, lasts, status, std::string(function)};
  }
  bool has_struck() override {
    const call_scope scope("the test");
    return order_.has_struck;
  }
  void lose_device(bool is_lost) override {
    const call_scope scope("the test");
    all().is_lost = is_lost;
    if (is_lost) run_all();
  }
  bool is_in_call() override { return present_call != nullptr; }

  CUresult ordered_status(std::string_view function, unsigned kind) {
    if (order_.function.empty() ? (kind & undoes) != 0 : function != order_.function) return CUDA_SUCCESS;
    if (order_.has_struck) return order_.lasts ? order_.status : CUDA_SUCCESS;
    if (order_.left != 0) order_.has_struck = --order_.left == 0;
    return order_.has_struck ? order_.status : CUDA_SUCCESS;
  }

 private:
  struct {
    std::size_t left = 0;
    bool lasts = false;
    CUresult status = CUDA_SUCCESS;
    std::string function{};
    bool has_struck = false;
  } order_;
};

// Neither this nor the state is ever destroyed, since a program's static objects may call the driver last of all.
controller& the_controller() {
  static auto* const one = new controller;
  return *one;
}

[[gnu::destructor]] void report_at_exit() {
  for (const std::string& one : all().violations) std::fprintf(stderr, "CUDA's stand-in: %s\n", one.c_str());
  if (!all().violations.empty()) std::_Exit(1);
}

}  // namespace

state& all() {
  static auto* const one = new state;
  return *one;
}

void note_violation(const std::string& rule) { all().violations.push_back(present_call + (": " + rule)); }

void violate(const std::string& rule, CUresult status) {
  note_violation(rule);
  throw refusal{status};  // NOLINT(misc-throw-by-value-catch-by-reference)
}

CUresult run_call(const char* function, unsigned kind, const std::function<CUresult()>& body) {
  const call_scope scope(function);
  // cuda.h has renamed some functions.
  const std::string_view name = std::string_view(function).substr(0, std::string_view(function).find("_v"));
  ++all().calls[std::string(name)];
  try {
    if ((kind & uninitialised) == 0 && !all().is_initialised) violate("cuInit comes first", CUDA_ERROR_NOT_INITIALIZED);
    if ((kind & in_context) != 0) current();
    if ((kind & unsafe) != 0 && all().captures != 0 && capture_mode != CU_STREAM_CAPTURE_MODE_RELAXED) {
      break_captures();
      violate("it is not allowed during a capture", CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    }
    if (const CUresult ordered = the_controller().ordered_status(name, kind); ordered != CUDA_SUCCESS) {
      if ((kind & asks) != 0) run_all();
      return ordered;
    }
    const bool is_lost = (kind & in_context) != 0 && all().is_lost;
    if (is_lost && (kind & undoes) == 0) return CUDA_ERROR_ILLEGAL_ADDRESS;
    return body();
  } catch (const refusal& refused) {
    return refused.status;
  }
}

extern "C" control* haft_stand_in_control() { return &the_controller(); }

extern "C" CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode* mode) {
  return enter(__func__, undoes, [&] {
    std::swap(*mode, capture_mode);
    return CUDA_SUCCESS;
  });
}

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
extern "C" CUresult cuGetErrorName(CUresult status, const char** name) {
  *name = status == CUDA_ERROR_OUT_OF_MEMORY     ? "CUDA_ERROR_OUT_OF_MEMORY"
          : status == CUDA_ERROR_ILLEGAL_ADDRESS ? "CUDA_ERROR_ILLEGAL_ADDRESS"
                                                 : nullptr;
  return *name != nullptr ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

}  // namespace haft::test::stand_in
