// Lets `context::finish` see out the release callbacks that a driver's thread is about to run.
#pragma once

#include <haft/core/release_callback.hpp>

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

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
};

/// The callbacks of bindings that have ended.
class due_callbacks {
 public:
  using list = std::vector<std::shared_ptr<callback_progress>>;

  void add(std::shared_ptr<callback_progress> progress) {
    const std::lock_guard lock(mutex_);
    if (due_.size() == due_.capacity()) {  // and not each time, which would be quadratic in a long queue
      std::erase_if(due_, [](const auto& old) { return old->has_ended(); });
      due_.reserve(2 * due_.size());
    }
    due_.push_back(std::move(progress));
  }

  list now() const {
    const std::lock_guard lock(mutex_);
    return due_;
  }

  /// For when the queue has passed them all. One that does not start within a second belongs to a buffer that someone
  /// else still holds, perhaps the waiting thread, and is not waited for again.
  void wait_for(const list& callbacks) {
    if (callbacks.empty()) return;
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(1);
    for (const auto& one : callbacks) one->wait(deadline);
    const std::lock_guard lock(mutex_);
    list waited = callbacks;
    std::ranges::sort(waited);
    std::erase_if(due_, [&](const auto& one) { return std::ranges::binary_search(waited, one); });
  }

 private:
  mutable std::mutex mutex_;
  list due_;
};

}  // namespace haft::detail::cl
