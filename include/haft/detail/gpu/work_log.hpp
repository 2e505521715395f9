// Which of a queue's commands have yet to run on memory that is not the driver's own.
#pragma once

#include <haft/detail/base/out_of_memory.hpp>
#include <haft/detail/gpu/driver.hpp>
#include <haft/detail/handle/device_queue.hpp>

#include <algorithm>
#include <chrono>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace haft::detail::gpu {

/// It lets the host, or another context, wait for just the commands on such memory and not for the whole queue.
class work_log final : public device_queue {
 public:
  /// The driver has to live until `clear`.
  explicit work_log(driver& of) : driver_(of) { entries_.reserve(64); }

  /// Records that what is in the queue now accesses this memory. It neither blocks nor fails. Memory *is awaited* if
  /// the end of its binding waits for its commands.
  void note(const placement& memory, access_mode mode, bool is_awaited) noexcept {
    const driver_call_lock lock(mutex_);
    add_marker({.memory = memory, .mode = mode, .is_awaited = is_awaited});
  }

  /// Records work on another queue.
  result<void> note_elsewhere(const placement& memory, access_mode mode, event_id done) {
    const driver_call_lock lock(mutex_);
    HAFT_TRY(make_room_for_one());
    return driver_.share(done).transform(
        [&](event shared) { entries_.push_back({.memory = memory, .mode = mode, .done = std::move(shared)}); });
  }

  /// Whether the end of some binding would have to wait for this queue.
  bool has_awaited_work() noexcept {
    const driver_call_lock lock(mutex_);
    if (has_lost_track_) add_marker({});
    const auto newest = std::find_if(entries_.rbegin(), entries_.rend(), std::mem_fn(&entry::is_awaited));
    return has_lost_track_ || (newest != entries_.rend() && !driver_.has_ended(newest->done));
  }

  result<bool> wait_for(const placement& memory, access_mode mode, time_limit limit) override {
    if (limit) return poll(memory, mode, limit);
    while (true) {
      const auto pending = newest_in_the_way(memory, mode);
      if (pending && !*pending) return true;
      HAFT_TRY(check_may_wait());
      if (pending && (driver_.await(*pending) || driver_.has_ended(*pending))) continue;
      return driver_.finish().transform([] { return true; });
    }
  }

  result<void> outlast(const placement& memory) override {
    const auto has_run =
        this_thread().in_callback ? poll(memory, access_mode::write) : wait_for(memory, access_mode::write, {});
    return has_run.transform([](bool /*always*/) {});
  }

  /// As `wait_for`, but it asks again and again. A callback may make no call that blocks.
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
  struct entry {
    placement memory{};
    access_mode mode = access_mode::read;
    bool is_awaited = false;
    bool is_anywhere = false;  ///< It stands for commands that could not be recorded.
    event done{};

    bool is_in_the_way(const placement& of, access_mode wanted) const noexcept {
      return is_anywhere || (memory.overlaps(of) && (writes(mode) || writes(wanted)));
    }
  };

  void add_marker(entry next) noexcept {
    for (int tries = 0; tries < 2; ++tries) {
      auto marker = make_room_for_one().and_then([&] { return driver_.marker(); });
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
  result<event> newest_in_the_way(const placement& memory, access_mode mode) {
    const driver_call_lock lock(mutex_);
    if (has_lost_track_) add_marker({});
    if (has_lost_track_) return fail(errc::driver, "the driver refuses to put a marker in the queue");
    const auto found = std::find_if(entries_.rbegin(), entries_.rend(), [&](const entry& one) {
      return one.is_in_the_way(memory, mode) && !driver_.has_ended(one.done);
    });
    if (found == entries_.rend()) return event{};
    HAFT_TRY(driver_.flush());
    return found->done.share();
  }

  void forget_ended() noexcept {
    std::erase_if(entries_, [this](const entry& one) { return driver_.has_ended(one.done); });
  }

  /// Sweeps only when the vector is full, and then leaves it half empty, so that the cost is constant on average.
  result<void> make_room_for_one() {
    if (entries_.size() < entries_.capacity()) return {};
    forget_ended();
    return make_room(entries_, entries_.size());
  }

  driver& driver_;
  std::mutex mutex_;
  std::vector<entry> entries_;  // oldest first
  bool has_lost_track_ = false;
};

}  // namespace haft::detail::gpu
