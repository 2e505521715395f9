// Work on other queues that the context's own queue may have to wait for.
#pragma once

#include <haft/opencl/event.hpp>
#include <haft/opencl/reference.hpp>

#include <algorithm>
#include <vector>

namespace haft::detail::cl {

/// Checks an event that `queue` is to wait for, and gives whether it has to.
inline result<bool> is_pending_elsewhere(cl_context context, cl_command_queue queue, cl_event done) {
  inquiry ask(clGetEventInfo, done);
  auto* const its_context = ask.value<cl_context>(CL_EVENT_CONTEXT);
  auto* const its_queue = ask.value<cl_command_queue>(CL_EVENT_COMMAND_QUEUE);
  const auto status = ask.value<cl_int>(CL_EVENT_COMMAND_EXECUTION_STATUS);
  HAFT_TRY(ask.outcome("clGetEventInfo"));
  if (status < 0) HAFT_TRY(check(status, "the command to wait for"));
  if (its_queue == queue || status == CL_COMPLETE) return false;
  if (its_context != context) return fail(errc::invalid_argument, "the event belongs to another OpenCL context");
  // Waiting for an event of another queue is defined only once that queue is flushed.
  if (its_queue != nullptr && status == CL_QUEUED) HAFT_TRY(check(clFlush(its_queue), "clFlush"));
  return true;
}

/// The events that uses ended with, each beside the memory that its work touches. The queue waits for one only when
/// that memory is next needed, so work on other memory goes on meanwhile.
class foreign_events {
 public:
  result<void> add(cl_context context, cl_command_queue queue, const placement& memory, const opencl::event& done) {
    const result<bool> is_pending = is_pending_elsewhere(context, queue, done.get());
    HAFT_TRY(is_pending);
    if (!*is_pending) return {};
    auto held = done.share();
    HAFT_TRY(held);
    std::erase_if(pending_, [](const pending& old) { return old.done.is_complete().value_or(false); });
    HAFT_TRY(make_room(pending_));
    pending_.push_back({memory, std::move(*held)});
    return {};
  }

  /// Makes the queue wait for the events on this memory. One that has failed is reported once and dropped, since to
  /// wait for it would break the whole queue. The others are still waited for.
  result<void> put_before(cl_command_queue queue, const placement& memory) {
    result<void> trouble;
    std::erase_if(pending_, [&](const pending& entry) {
      if (!entry.memory.overlaps(memory)) return false;
      inquiry ask(clGetEventInfo, entry.done.get());
      const auto status = ask.value<cl_int>(CL_EVENT_COMMAND_EXECUTION_STATUS);
      result<void> step = ask.outcome("clGetEventInfo");
      if (step && status > CL_COMPLETE) {
        cl_event done = entry.done.get();
        step = check(clEnqueueBarrierWithWaitList(queue, 1, &done, nullptr), "clEnqueueBarrierWithWaitList");
      }
      trouble = first_error(trouble, step ? check(std::min(status, CL_COMPLETE), "work on another queue") : step);
      return step.has_value();
    });
    return trouble;
  }

  /// Removes one of the events on this memory, or gives a null one.
  opencl::event take(const placement& memory) noexcept {
    const auto found = std::ranges::find_if(pending_, [&](const pending& one) { return one.memory.overlaps(memory); });
    if (found == pending_.end()) return {};
    opencl::event taken = std::move(found->done);
    pending_.erase(found);
    return taken;
  }

  void forget(const placement& memory) noexcept {
    std::erase_if(pending_, [&](const pending& one) { return one.memory.overlaps(memory); });
  }

 private:
  struct pending {
    placement memory;
    opencl::event done;
  };

  std::vector<pending> pending_;
};

}  // namespace haft::detail::cl
