// The end of a queued command.
#pragma once

#include <haft/core/release_callback.hpp>
#include <haft/detail/base/out_of_memory.hpp>
#include <haft/detail/gpu/basic_context.hpp>
#include <haft/opencl/object.hpp>

#include <memory>
#include <new>

namespace haft::detail::cl {

inline cl_event event_of(gpu::event_id id) noexcept { return std::bit_cast<cl_event>(id); }

inline result<gpu::event_state> state_of(cl_event command) {
  if (command == nullptr) return gpu::event_state{};
  inquiry ask(clGetEventInfo, command);
  const auto status = ask.value<cl_int>(CL_EVENT_COMMAND_EXECUTION_STATUS);  // negative if the command failed
  HAFT_TRY(ask.outcome("clGetEventInfo"));
  return gpu::event_state{status <= CL_COMPLETE, check(std::min(status, CL_COMPLETE), "a queued command")};
}

inline result<bool> is_complete(cl_event command) {
  HAFT_TRY_ASSIGN(const gpu::event_state state, state_of(command));
  return state.outcome.transform([&] { return state.has_ended; });
}

inline result<void> wait_for(cl_event command) {
  if (command == nullptr) return {};
  const result<void> allowed = gpu::check_may_wait();
  if (allowed) return check(clWaitForEvents(1, &command), "clWaitForEvents");
  return is_complete(command).and_then([&](bool is_done) { return is_done ? result<void>{} : allowed; });
}

/// For clSetEventCallback, with a `postponed_call`.
inline void CL_CALLBACK deliver(cl_event /*event*/, cl_int /*status*/, void* call) noexcept {
  gpu::postponement::deliver(static_cast<gpu::postponed_call*>(call));
}

}  // namespace haft::detail::cl

namespace haft::opencl {

/// Holds a `cl_event`. A null one counts as complete. Move-only.
///
/// When a use ends with an event of another queue, haft's queue waits for it only when the same memory is next needed.
class event {
 public:
  event() = default;

  /// Takes over the caller's reference, as to the event that a `clEnqueue...` call gave it.
  static event adopt(cl_event handle) noexcept { return event(object<cl_event>::adopt(handle)); }

  /// Retains the event. The caller keeps its own reference.
  static result<event> share(cl_event handle) {
    return object<cl_event>::share(handle).transform([](object<cl_event> held) { return event(std::move(held)); });
  }

  /// Another reference to the same event, or null if this is.
  result<event> share() const { return held_ ? share(get()) : event{}; }

  cl_event get() const noexcept { return held_.get(); }
  explicit operator bool() const noexcept { return static_cast<bool>(held_); }

  /// Blocks until the command has run. Fails if the command did, and in a callback if it would have to block.
  result<void> wait() const { return detail::cl::wait_for(get()); }

  /// Does not block. Fails if the command did.
  result<bool> is_complete() const { return detail::cl::is_complete(get()); }

  /// Runs `callback` once the command has ended, well or badly: perhaps at once, perhaps on a thread of the driver. In
  /// it, haft's calls that wait for the device fail. Commands behind this one may not start until it returns, so it
  /// must not end an import that would wait for those. The queue has to be flushed for the callback to run. If this
  /// fails, the callback is left in its argument.
  result<void> on_complete(release_callback&& callback) const {
    if (!held_) {
      callback.run_once();
      return {};
    }
    auto* const handed_over = new (std::nothrow) completion{{run_and_delete}, std::move(callback)};
    if (handed_over == nullptr) return detail::no_memory_for_records();
    const cl_int status = detail::cl::clSetEventCallback(get(), CL_COMPLETE, detail::cl::deliver,
                                                         static_cast<detail::gpu::postponed_call*>(handed_over));
    if (status != CL_SUCCESS) callback = std::move(std::unique_ptr<completion>(handed_over)->callback);
    return check(status, "clSetEventCallback");
  }

 private:
  template <class State, class Event>
  friend class detail::gpu::basic_context;

  explicit event(object<cl_event> held) noexcept : held_(std::move(held)) {}
  event(const std::shared_ptr<detail::gpu::context_state>& /*in*/, detail::gpu::event made) noexcept
      : event(adopt(detail::cl::event_of(made.release()))) {}

  struct completion : detail::gpu::postponed_call {
    release_callback callback;
  };

  static void run_and_delete(detail::gpu::postponed_call* due) noexcept {
    const detail::gpu::callback_scope scope;
    std::unique_ptr<completion>(static_cast<completion*>(due))->callback.run_once();
  }

  object<cl_event> held_;
};

using wait_list = detail::gpu::basic_wait_list<event>;

}  // namespace haft::opencl
