// What happens around every call: counting, an ordered failure, the check of its handles, and the log.
#pragma once

#include "objects.hpp"

namespace haft::test::layer {

/// Checks arguments in turn, by their types. Contexts and programs may rightly be used after their last release.
class argument_check {
 public:
  void operator()(cl_mem buffer) { locked()->at(buffer); }
  void operator()(cl_command_queue queue) { locked()->at(queue); }
  void operator()(cl_kernel kernel) { locked()->at(kernel); }
  void operator()(cl_event event) {
    if (event == nullptr || event != callback_subject) locked()->at(event);
  }
  void operator()(cl_uint count) { count_ = count; }
  void operator()(const cl_event* list) {
    require((list == nullptr) == (count_ == 0), CL_INVALID_EVENT_WAIT_LIST, "the count does not agree with the events");
    for (const locked objects; cl_event event : std::span(list, count_)) {
      require(objects->events.contains(event) || (event != nullptr && event == callback_subject),
              this_call->function == "clWaitForEvents" ? CL_INVALID_EVENT : CL_INVALID_EVENT_WAIT_LIST,
              "an event to wait for has been released, or never existed");
    }
  }
  template <class Other>
  void operator()(Other) {}

 private:
  cl_uint count_ = 0;
};

template <class Argument>
void log_if_first_buffer(Argument argument) {
  if constexpr (std::is_same_v<Argument, cl_mem>) {
    if (this_call->buffer == nullptr) this_call->buffer = argument;
  }
}

template <class Argument>
void note_if_new_event(Argument argument) {
  if constexpr (std::is_same_v<Argument, cl_event*>) {
    if (argument != nullptr) note_new(*argument);
  }
}

/// Counts the calls that a thread is in.
struct call_depth {
  static inline thread_local int of_this_thread = 0;

  call_depth() noexcept { ++of_this_thread; }
  call_depth(const call_depth&) = delete;
  call_depth& operator=(const call_depth&) = delete;
  ~call_depth() { --of_this_thread; }
};

/// Keeps the books of one call, from its start to its return.
class call_scope {
 public:
  explicit call_scope(std::string_view function)
      : outer_(std::exchange(this_call, &entry_)), failure_(records().begin(function)) {
    entry_.function = function;
  }
  call_scope(const call_scope&) = delete;
  call_scope& operator=(const call_scope&) = delete;
  ~call_scope() {
    this_call = outer_;
    records().end(std::move(entry_));
  }

  /// Runs the call, unless it was ordered to fail. A wait runs even then: no caller could be safe after one that
  /// didn't.
  cl_int run(cl_int (*work)(void*), void* closure) {
    try {
      const bool waits = entry_.function == "clFinish" || entry_.function == "clWaitForEvents";
      if (failure_ == CL_SUCCESS || waits) entry_.result = work(closure);
      decline_unless(failure_ == CL_SUCCESS, failure_, "a test ordered this failure");
    } catch (const refusal& refused) {
      if (refused.is_violation) report(refused.reason);
      entry_.result = refused.code;
      entry_.reason = refused.reason;
    }
    return entry_.result;
  }

  template <class Work>
  cl_int run(Work work) {
    return run([](void* closure) -> cl_int { return (*static_cast<Work*>(closure))(); }, &work);
  }

 private:
  call_depth depth_;
  call entry_;
  call* outer_;  ///< A callback can run inside another call.
  cl_int failure_;
};

template <class T>
T& itself(T& value) {
  return value;
}

/// The function that the application calls in place of `Body`, which has the same signature and may throw a refusal.
template <auto Body>
struct entry_point;

template <class Result, class... Arguments, Result (*Body)(Arguments...)>
struct entry_point<Body> {
  static inline std::string_view name;

  static auto named(std::string_view function) {
    name = function;
    records().introduce(function);
    return &enter;
  }

  static Result enter(Arguments... arguments) {
    call_scope scope(name);
    (log_if_first_buffer(arguments), ...);
    const auto checked_body = [&] {
      argument_check check;  // NOLINT(misc-const-correctness): only some functions have a count for it to keep
      (check(arguments), ...);
      return Body(arguments...);
    };

    if constexpr (std::is_same_v<Result, cl_int>) {
      return scope.run([&] {
        const cl_int code = checked_body();
        if (code == CL_SUCCESS) (note_if_new_event(arguments), ...);
        return code;
      });
    } else {
      // The last argument is where the error goes. The body always gets one.
      cl_int code = CL_SUCCESS;
      cl_int* const error = std::exchange((itself(arguments), ...), &code);
      Result made = nullptr;
      code = scope.run([&] {
        made = checked_body();
        if (code != CL_SUCCESS) return code;
        (note_if_new_event(arguments), ...);
        if constexpr (!std::is_same_v<Result, void*>) note_new(made);
        if constexpr (std::is_same_v<Result, cl_mem>) this_call->buffer = made;
        return code;
      });
      if (error != nullptr) *error = code;
      return made;
    }
  }
};

/// The body of a function to which the layer adds no rule of its own.
template <auto Slot>
struct unchanged;

template <class Result, class... Arguments, Result (*cl_icd_dispatch::*Slot)(Arguments...)>
struct unchanged<Slot> {
  static Result body(Arguments... arguments) { return (driver.*Slot)(arguments...); }
};

}  // namespace haft::test::layer
