// The host memory that a context's asynchronous copies are still using.
#pragma once

#include <haft/device/device.hpp>
#include <haft/opencl/due_callbacks.hpp>
#include <haft/opencl/event.hpp>

#include <algorithm>
#include <deque>
#include <memory>
#include <mutex>

namespace haft::detail::cl {

class in_flight {
 public:
  in_flight(cl_context context, cl_command_queue queue) : context_(context), queue_(queue) {}
  in_flight(const in_flight&) = delete;
  in_flight& operator=(const in_flight&) = delete;

  /// It sees out its callbacks, so that no thread of the driver is left to release the context.
  ~in_flight() {
    if (!callbacks.have_all_started()) clFinish(queue_);
    callbacks.wait_for(callbacks.now());
  }

  due_callbacks callbacks;

  /// Holds `owner`, and notes that `written` is on its way, until `done`. Where it cannot, it waits for the queue.
  void add(const result<opencl::event>& done, const std::shared_ptr<const void>& owner, const placement& written) {
    const auto follow = [&]() -> result<void> {
      if (written.bytes != 0) HAFT_TRY(note(*done, written));
      return owner == nullptr ? result<void>{} : call_after(*done, [owner] {});
    };
    if (!done || !or_out_of_memory(follow)) clFinish(queue_);
  }

  bool is_being_written(const placement& memory) {
    const std::lock_guard lock(mutex_);
    forget_done();
    return std::ranges::any_of(downloads_, [&](const download& one) { return one.written.overlaps(memory); });
  }

  /// Keeps the driver from even submitting what is queued next, until all that is queued now has run.
  result<void> hold_queue() {
    const auto marker = mark(queue_);
    HAFT_TRY(marker);
    auto gate = opencl::object<cl_event>::create("clCreateUserEvent", clCreateUserEvent, context_);
    HAFT_TRY(gate);
    auto opener = opencl::object<cl_event>::share(gate->get());
    HAFT_TRY(opener);
    HAFT_TRY(call_after(*marker, [held = std::move(*opener)] { open(held.get()); }));
    cl_event waited = gate->get();
    return check(clEnqueueBarrierWithWaitList(queue_, 1, &waited, nullptr), "clEnqueueBarrierWithWaitList");
  }

 private:
  struct download {
    placement written;
    opencl::event done;
  };

  /// Failing the gate is the last resort against a queue that never moves: a driver need not stay usable after that,
  /// and PoCL 3.1 may crash.
  static void open(cl_event gate) noexcept {
    for (const cl_int status : {CL_COMPLETE, CL_COMPLETE, CL_OUT_OF_RESOURCES}) {
      if (clSetUserEventStatus(gate, status) == CL_SUCCESS) return;
    }
  }

  /// They end in their order.
  void forget_done() {
    while (!downloads_.empty() && status_of(downloads_.front().done.get()).value_or(CL_QUEUED) <= CL_COMPLETE) {
      downloads_.pop_front();
    }
  }

  result<void> note(const opencl::event& done, const placement& written) {
    auto held = done.share();
    HAFT_TRY(held);
    const std::lock_guard lock(mutex_);
    forget_done();
    downloads_.push_back({written, std::move(*held)});
    return {};
  }

  result<void> call_after(const opencl::event& done, release_callback callback) {
    auto progress = std::make_shared<callback_progress>();
    HAFT_TRY(done.on_complete(callback_progress::tracked(std::move(callback), progress)));
    callbacks.add(std::move(progress));
    return {};
  }

  cl_context context_;
  cl_command_queue queue_;
  std::mutex mutex_;
  std::deque<download> downloads_;
};

}  // namespace haft::detail::cl
