// Which of a queue's commands have yet to run on memory that is not the driver's own.
#pragma once

#include <haft/detail/handle/device_queue.hpp>
#include <haft/opencl/event.hpp>

#include <algorithm>
#include <chrono>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace haft::detail::cl {

/// With it, whoever reaches such memory by another way waits for just those commands, and not for the whole queue.
class work_log final : public device_queue {
 public:
  /// The queue has to live until `clear`.
  explicit work_log(cl_command_queue queue) : queue_(queue) { entries_.reserve(64); }

  /// Records that what is in the queue now accesses this memory. It neither blocks nor fails. Memory *is awaited* if
  /// the end of its binding waits for its commands.
  void note(const placement& memory, access_mode mode, bool is_awaited) noexcept {
    const driver_call_lock lock(mutex_);
    add_marker({.memory = memory, .mode = mode, .is_awaited = is_awaited});
  }

  /// Records work on another queue.
  result<void> note_elsewhere(const placement& memory, access_mode mode, const opencl::event& done) {
    const driver_call_lock lock(mutex_);
    HAFT_TRY(make_room_for_one());
    return done.share().transform(
        [&](opencl::event held) { entries_.push_back({.memory = memory, .mode = mode, .done = std::move(held)}); });
  }

  /// Whether the end of some binding would have to wait for this queue.
  bool has_awaited_work() noexcept {
    const driver_call_lock lock(mutex_);
    if (has_lost_track_) add_marker({});
    const auto newest = std::find_if(entries_.rbegin(), entries_.rend(), std::mem_fn(&entry::is_awaited));
    return has_lost_track_ || (newest != entries_.rend() && !newest->has_ended());
  }

  result<bool> wait_for(const placement& memory, access_mode mode, time_limit limit) override {
    if (limit) return poll(memory, mode, limit);
    while (true) {
      const auto pending = newest_in_the_way(memory, mode);
      if (pending && !*pending) return true;
      HAFT_TRY(check_may_wait());
      cl_event done = pending ? pending->get() : nullptr;
      if (done != nullptr && (clWaitForEvents(1, &done) == CL_SUCCESS || has_ended(done))) continue;
      return check(clFinish(queue_), "clFinish").transform([] { return true; });
    }
  }

  result<void> outlast(const placement& memory) override {
    const auto has_run =
        this_thread().in_callback ? poll(memory, access_mode::write) : wait_for(memory, access_mode::write, {});
    return has_run.transform([](bool /*always*/) {});
  }

  /// As `wait_for`, but it asks again and again. OpenCL allows a callback no call that blocks.
  result<bool> poll(const placement& memory, access_mode mode, time_limit limit = {}) {
    for (int failures = 0;; std::this_thread::sleep_for(std::chrono::microseconds(100))) {
      const auto pending = newest_in_the_way(memory, mode);
      if (pending && !*pending) return true;
      if (!pending && ++failures == 3) return pending.error();
      if (limit && std::chrono::steady_clock::now() >= *limit) return false;
    }
  }

  /// Lets go of the events that have ended.
  void sweep() noexcept {
    const driver_call_lock lock(mutex_);
    forget_ended();
  }

  /// For when the queue has run empty for the last time.
  void clear() noexcept {
    const driver_call_lock lock(mutex_);
    entries_.clear();
    has_lost_track_ = false;
  }

 private:
  /// A command that has failed has ended too.
  static bool has_ended(cl_event command) { return status_of(command).value_or(CL_QUEUED) <= CL_COMPLETE; }

  struct entry {
    placement memory{};
    access_mode mode = access_mode::read;
    bool is_awaited = false;
    bool is_anywhere = false;  ///< It stands for commands that could not be recorded.
    opencl::event done{};

    bool has_ended() const { return work_log::has_ended(done.get()); }
    bool is_in_the_way(const placement& of, access_mode wanted) const noexcept {
      return is_anywhere || (memory.overlaps(of) && (writes(mode) || writes(wanted)));
    }
  };

  void add_marker(entry next) noexcept {
    for (int tries = 0; tries < 2; ++tries) {
      auto marker = make_room_for_one().and_then([&] { return enqueue_marker(queue_); });
      if (!marker) continue;
      next.done = std::move(*marker);
      next.is_anywhere = std::exchange(has_lost_track_, false);
      next.is_awaited = next.is_awaited || next.is_anywhere;
      entries_.push_back(std::move(next));
      return;
    }
    has_lost_track_ = true;
  }

  /// Gives a null event if nothing is in the way.
  result<opencl::event> newest_in_the_way(const placement& memory, access_mode mode) {
    const driver_call_lock lock(mutex_);
    if (has_lost_track_) add_marker({});
    if (has_lost_track_) return fail(errc::driver, "the driver refuses to put a marker in the queue");
    const auto found = std::find_if(entries_.rbegin(), entries_.rend(), [&](const entry& one) {
      return one.is_in_the_way(memory, mode) && !one.has_ended();
    });
    if (found == entries_.rend()) return opencl::event{};
    HAFT_TRY(check(clFlush(queue_), "clFlush"));
    return found->done.share();
  }

  void forget_ended() noexcept {
    std::erase_if(entries_, [](const entry& one) { return one.has_ended(); });
  }

  /// It looks through the entries only when they are full, and then leaves room for as many again.
  result<void> make_room_for_one() {
    if (entries_.size() < entries_.capacity()) return {};
    forget_ended();
    return make_room(entries_, entries_.size());
  }

  cl_command_queue queue_;
  std::mutex mutex_;
  std::vector<entry> entries_;  // oldest first
  bool has_lost_track_ = false;
};

}  // namespace haft::detail::cl
