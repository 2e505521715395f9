// What the present thread may do. A driver forbids its callbacks to wait, and may deliver them in any of its calls.
#pragma once

#include <haft/core/result.hpp>

#include <mutex>
#include <utility>

namespace haft::detail::gpu {

/// A callback of the driver that came while this thread was in the middle of haft's bookkeeping.
struct postponed_call {
  void (*run)(postponed_call*) noexcept = nullptr;
  postponed_call* next = nullptr;
};

struct thread_state {
  bool in_callback = false;     ///< It is running a callback that haft put off until some commands had run.
  bool is_last_thread = false;  ///< It may be the driver's only free thread, so no command can run meanwhile.
  int postponements = 0;
  postponed_call* postponed = nullptr;
};

inline thread_state& this_thread() noexcept {
  static thread_local thread_state state;
  return state;
}

/// Lasts for as long as a callback runs.
class callback_scope {
 public:
  explicit callback_scope(bool is_last_thread = false) noexcept {
    this_thread().in_callback = true;
    this_thread().is_last_thread = was_last_thread_ || is_last_thread;
  }
  callback_scope(const callback_scope&) = delete;
  callback_scope& operator=(const callback_scope&) = delete;
  ~callback_scope() {
    this_thread().in_callback = was_in_callback_;
    this_thread().is_last_thread = was_last_thread_;
  }

 private:
  bool was_in_callback_ = this_thread().in_callback;
  bool was_last_thread_ = this_thread().is_last_thread;
};

[[gnu::cold]] inline error cannot_wait_in_callback() {
  return fail(errc::invalid_state,
              "a callback cannot wait for a GPU, as this call would; hand the work to a thread of your own");
}

/// Every call that would wait for the device checks this first. It fails on whichever thread the callback runs, so that
/// a program does not work with one frame and fail on a stream.
inline result<void> check_may_wait() { return this_thread().in_callback ? cannot_wait_in_callback() : result<void>{}; }

/// While any of these lives on a thread, callbacks that the driver delivers there are queued. The last one runs them.
class postponement {
 public:
  postponement() noexcept { ++this_thread().postponements; }
  postponement(const postponement&) = delete;
  postponement& operator=(const postponement&) = delete;
  ~postponement() {
    thread_state& state = this_thread();
    while (state.postponements == 1 && state.postponed != nullptr) {
      postponed_call* const call = std::exchange(state.postponed, state.postponed->next);
      call->run(call);
    }
    --state.postponements;
  }

  /// For a callback of the driver. It runs `call` at once if it can.
  static void deliver(postponed_call* call) noexcept {
    const postponement until_return;
    call->next = std::exchange(this_thread().postponed, call);
  }
};

/// For a lock under which the driver is called. A callback that it delivers there might need the same lock.
struct driver_call_lock : private postponement, std::unique_lock<std::mutex> {
  explicit driver_call_lock(std::mutex& held) : unique_lock(held) {}
};

}  // namespace haft::detail::gpu
