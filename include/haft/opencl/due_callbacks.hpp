// Lets `context::finish` see out the release callbacks that a driver's thread is about to run.
#pragma once

#include <haft/core/release_callback.hpp>

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <memory>
#include <mutex>
#include <thread>
#include <utility>

namespace haft::detail::cl {

/// Follows one callback from whichever thread runs it.
class callback_progress {
 public:
  /// The callback, made to report to `progress`.
  static release_callback tracked(release_callback callback, std::shared_ptr<callback_progress> progress) {
    return [callback = std::move(callback), progress = std::move(progress)]() mutable {
      progress->advance(stage::running);
      callback.run_once();
      progress->advance(stage::ended);
    };
  }

  bool has_started() const {
    const std::lock_guard lock(mutex_);
    return stage_ != stage::waiting;
  }

  bool has_ended() const {
    const std::lock_guard lock(mutex_);
    return stage_ == stage::ended;
  }

  /// Gives up at the deadline if it has not started, and never waits for itself.
  void wait(std::chrono::steady_clock::time_point deadline) {
    std::unique_lock lock(mutex_);
    if (!changed_.wait_until(lock, deadline, [this] { return stage_ != stage::waiting; })) return;
    changed_.wait(lock, [this] { return stage_ == stage::ended || runner_ == std::this_thread::get_id(); });
  }

 private:
  friend class due_callbacks;

  enum class stage { waiting, running, ended };

  void advance(stage next) {
    const std::lock_guard lock(mutex_);
    stage_ = next;
    runner_ = std::this_thread::get_id();
    changed_.notify_all();
  }

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  stage stage_ = stage::waiting;
  std::thread::id runner_;

  // Under the lock of the `due_callbacks` that it is among.
  std::shared_ptr<callback_progress> next_;
  std::uint64_t number_ = 0;
};

/// The callbacks of bindings that have ended. They link to each other, so that a destructor needs no memory to add one.
class due_callbacks {
 public:
  due_callbacks() = default;
  due_callbacks(const due_callbacks&) = delete;
  due_callbacks& operator=(const due_callbacks&) = delete;
  ~due_callbacks() {
    while (oldest_) unlink(oldest_);  // and not by recursion
  }

  void add(std::shared_ptr<callback_progress> progress) noexcept {
    const std::lock_guard lock(mutex_);
    if (added_ >= sweep_at_) forget_ended();  // and not each time, which would be quadratic in a long queue
    progress->number_ = added_++;
    *end_ = std::move(progress);
    end_ = &(*end_)->next_;
  }

  /// Stands for all that have been added so far.
  std::uint64_t now() const noexcept {
    const std::lock_guard lock(mutex_);
    return added_;
  }

  bool have_all_started() const noexcept {
    const std::lock_guard lock(mutex_);
    const callback_progress* one = oldest_.get();
    while (one != nullptr && one->has_started()) one = one->next_.get();
    return one == nullptr;
  }

  /// For when the queue has passed all that were added by `then`. One that does not start within a second belongs to a
  /// buffer that someone else still holds, perhaps the waiting thread, and is not waited for again. Gives their number.
  std::size_t wait_for(std::uint64_t then) noexcept {
    std::unique_lock lock(mutex_);
    std::size_t given_up = 0;
    if (!oldest_) return given_up;
    const auto in_a_second = [] { return std::chrono::steady_clock::now() + std::chrono::seconds(1); };
    auto deadline = in_a_second();
    while (oldest_ && oldest_->number_ < then) {
      const link waited = oldest_;
      lock.unlock();
      waited->wait(deadline);
      if (waited->has_started()) {
        deadline = in_a_second();  // the next may have been waiting for this one's thread
      } else {
        ++given_up;
      }
      lock.lock();
      if (oldest_ == waited) unlink(oldest_);
    }
    return given_up;
  }

 private:
  using link = std::shared_ptr<callback_progress>;

  void unlink(link& at) noexcept {
    if (end_ == &at->next_) end_ = &at;
    at = std::exchange(at->next_, nullptr);
  }

  void forget_ended() noexcept {
    sweep_at_ = added_;
    for (link* at = &oldest_; *at != nullptr;) {
      if ((*at)->has_ended()) {
        unlink(*at);
      } else {
        at = &(*at)->next_;
        ++sweep_at_;
      }
    }
  }

  mutable std::mutex mutex_;
  link oldest_;
  link* end_ = &oldest_;
  std::uint64_t added_ = 0;
  std::uint64_t sweep_at_ = 0;
};

}  // namespace haft::detail::cl
