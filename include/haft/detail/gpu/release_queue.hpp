// Lets go of memory, and runs release callbacks, once the queue has passed the commands that use that memory.
#pragma once

#include <haft/core/release_callback.hpp>
#include <haft/detail/gpu/work_log.hpp>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>

namespace haft::detail::gpu {

/// Each release waits for a marker in the queue. There are two ways to learn that the queue has passed it.
///
/// A driver with threads calls `ring`, which runs the release there, so a producer gets its buffer back even if the
/// application makes no call. The callback may destroy an import and so wait for commands, which a CPU's driver needs
/// another thread to run. So the driver's last free thread starts no callback while such commands are queued, and
/// leaves the release to a later marker, or to the next `run_due` or `finish`.
///
/// A driver without threads is *polled*: `run_due` asks about the markers. Its callbacks run on the application's own
/// threads, so they may wait for the device.
class release_queue : public std::enable_shared_from_this<release_queue> {
 public:
  /// What a release lets go of, in this order.
  struct remains {
    gpu::buffer buffer{};
    std::shared_ptr<const void> memory{};
    release_callback callback{};
    bool may_block = false;  ///< The callback is foreign code, which may call the driver and wait.
    bool is_urgent = false;  ///< With a polled driver, `run_due` waits for the queue in order to run it.

    void let_go() noexcept {
      buffer = {};
      memory.reset();
      callback.run_once();
    }
  };

 private:
  struct item {
    remains left;
    std::uint64_t number = 0;
    std::uint64_t cause = 0;  ///< Its own number, or that of the release whose callback submitted it.
    std::thread::id runner{};
    event marker{};  ///< Only with a polled driver.
  };

  struct alarm : postponed_call {
    std::shared_ptr<release_queue> owner;
    std::uint64_t covers = 0;
  };

  std::shared_ptr<driver> driver_;  // first, since all else holds its objects
  std::size_t driver_threads_;
  bool is_polled_ = driver_threads_ == 0;

 public:
  work_log log;

  /// The memory for one `submit`. It is taken beforehand, so that nothing can fail once commands are queued.
  class ticket {
   public:
    ticket() = default;
    static ticket make() {
      ticket made;
      made.item_.emplace_back();
      made.alarm_ = std::make_unique<alarm>();
      return made;
    }
    static result<ticket> try_make() {
      return or_out_of_memory([] { return result<ticket>(make()); });
    }
    explicit operator bool() const noexcept { return alarm_ != nullptr; }

   private:
    friend release_queue;

    std::list<item> item_;
    std::unique_ptr<alarm> alarm_;
  };

  explicit release_queue(std::shared_ptr<driver> of)
      : driver_(std::move(of)), driver_threads_(driver_->traits.threads), log(*driver_) {}

  /// Whether this thread is in a callback that may not wait. A plug-in has a `this_thread` of its own, so the releases
  /// that are running are asked too.
  bool is_in_callback() noexcept {
    if (is_polled_) return false;
    if (this_thread().in_callback) return true;
    const std::lock_guard lock(mutex_);
    return std::ranges::find(running_, std::this_thread::get_id(), &item::runner) != running_.end();
  }

  result<void> check_may_wait() { return is_in_callback() ? cannot_wait_in_callback() : result<void>{}; }

  /// Lets go of `left` after all that is in the queue now, or with a polled driver after the event `after` if there is
  /// one. It never blocks. If the driver refuses a marker, the release goes with the next one, or with `finish`.
  void submit(ticket room, remains left, event after = {}) noexcept {
    item& next = room.item_.front();
    next.left = std::move(left);
    if (is_polled_ && !next.left.is_urgent) next.marker = after ? std::move(after) : driver_->mark().value_or({});
    {
      const std::lock_guard lock(mutex_);
      const auto outer = std::ranges::find(running_, std::this_thread::get_id(), &item::runner);
      next.number = ++submitted_;
      next.cause = outer != running_.end() ? outer->cause : next.number;
      waiting_.splice(waiting_.end(), room.item_);
    }
    if (!is_polled_) arm(std::move(room.alarm_));
  }

  /// Call this after queueing commands on awaited memory, while still holding it. A callback that is already running on
  /// the driver's last thread could be the one to end that binding, and would then wait for ever. So this waits until
  /// the callback or the commands have ended, but only for a second, since the callback may be waiting for this thread.
  void let_callback_end(const placement& memory) noexcept {
    using clock = std::chrono::steady_clock;
    if (this_thread().in_callback) return;
    std::unique_lock lock(mutex_);
    if (!has_last_thread_) return;
    for (const auto limit = clock::now() + std::chrono::seconds(1); clock::now() < limit; lock.lock()) {
      if (changed_.wait_for(lock, std::chrono::milliseconds(1), [&] { return !has_last_thread_; })) return;
      lock.unlock();
      if (log.poll(memory, access_mode::write, clock::now()).value_or(true)) return;
    }
  }

  /// Runs the releases that were left for the application's threads. The caller holds no lock.
  void run_due() noexcept {
    if (is_in_callback()) return;
    std::unique_lock lock(mutex_);
    if (waiting_.empty() || !driver_->is_reachable()) return;
    if (is_polled_) look_at_markers(lock);
    if (!is_ringing_) run_on_application(lock);
  }

  std::ptrdiff_t waiting_callbacks() noexcept {
    const std::lock_guard lock(mutex_);
    return std::ranges::count_if(waiting_, [](const item& one) { return static_cast<bool>(one.left.callback); });
  }

  /// Waits for the queue, for the releases that have been submitted, and for those that their callbacks submit.
  result<void> finish() noexcept {
    std::unique_lock lock(mutex_);
    const std::uint64_t last = submitted_;
    const auto is_meant = [&](const item& one) {
      return one.cause <= last && one.runner != std::this_thread::get_id();
    };
    do {
      const std::uint64_t covered = submitted_;
      lock.unlock();
      HAFT_TRY(driver_->finish());
      log.sweep();
      lock.lock();
      passed_ = std::max(passed_, covered);
      run_on_application(lock);
      changed_.wait(lock, [&] { return std::ranges::none_of(running_, is_meant); });
    } while (std::ranges::any_of(waiting_, is_meant));
    return {};
  }

  /// For the end of the context. It waits for all releases, so that no callback outlives the program or a plug-in. If
  /// the context ends inside a callback it cannot wait, and the releases run as they fall due.
  void close() noexcept {
    const bool may_wait = !is_in_callback();
    std::unique_lock lock(mutex_);
    if (!may_wait) {
      is_orphan_ = true;
      while (first_due() != waiting_.end()) run(lock, first_due());
      return;
    }
    const bool is_idle = waiting_.empty() && running_.empty();
    lock.unlock();
    if (!is_idle && !finish()) static_cast<void>(finish());
    log.clear();
    lock.lock();
    changed_.wait_for(lock, std::chrono::seconds(1), [&] { return armed_ == 0 && rings_ == 0; });
    if (waiting_.empty() && rings_ == 0) driver_.reset();  // so that the driver's own thread is not left to destroy it
  }

 private:
  /// Asks the driver to call `ring` after all that is in the queue now.
  void arm(std::unique_ptr<alarm> next) noexcept {
    const postponement until_flushed;
    {
      const std::lock_guard lock(mutex_);
      next->covers = submitted_;
      ++armed_;
    }
    next->owner = shared_from_this();
    next->run = [](postponed_call* call) noexcept {
      std::unique_ptr<alarm> rung(static_cast<alarm*>(call));
      const std::shared_ptr<release_queue> owner = std::move(rung->owner);
      owner->ring(std::move(rung));
    };
    if (driver_->call_back(next.get())) {
      std::ignore = next.release();
      return;
    }
    const std::lock_guard lock(mutex_);
    --armed_;
  }

  /// Finds out which releases of a polled driver are due. If one has no marker, it waits for the whole queue. The
  /// driver's calls fail only once the device is lost, and then no command will run any more.
  void look_at_markers(std::unique_lock<std::mutex>& lock) noexcept {
    if (std::ranges::any_of(waiting_, [this](const item& one) { return one.number > passed_ && !one.marker; })) {
      const std::uint64_t covered = submitted_;
      lock.unlock();
      static_cast<void>(driver_->finish());
      lock.lock();
      passed_ = std::max(passed_, covered);
    }
    for (item& one : waiting_) {
      if (one.number <= passed_ || !one.marker) continue;
      if (driver_->state_of(one.marker.get()).value_or(event_state{}).has_ended) one.number = 0;
    }
    // The number 0 counts as passed, and this brings it to the front.
    waiting_.sort([](const item& a, const item& b) { return a.number < b.number; });
  }

  void run_on_application(std::unique_lock<std::mutex>& lock) noexcept {
    std::optional<callback_scope> scope;
    if (!is_polled_) scope.emplace();
    while (first_due(true) != waiting_.end() && driver_->is_reachable()) run(lock, first_due(true));
  }

  /// How many of the drivers' threads are in callbacks, over all contexts.
  static std::atomic<std::size_t>& threads_in_callbacks() noexcept {
    static std::atomic<std::size_t> count;
    return count;
  }

  /// Only one of the driver's threads runs a context's callbacks at a time, which leaves the others free for commands.
  void ring(std::unique_ptr<alarm> rung) noexcept {
    std::unique_lock lock(mutex_);
    --armed_;
    ++rings_;
    passed_ = std::max(passed_, rung->covers);
    if (!std::exchange(is_ringing_, true)) {
      has_last_thread_ = ++threads_in_callbacks() >= driver_threads_;
      const bool is_held_back = !run_on_driver(lock);
      --threads_in_callbacks();
      is_ringing_ = has_last_thread_ = false;
      if (is_held_back && armed_ == 0) {
        lock.unlock();
        arm(std::move(rung));
        lock.lock();
      }
    }
    --rings_;
    changed_.notify_all();
  }

  /// Gives whether it ran all that are due.
  bool run_on_driver(std::unique_lock<std::mutex>& lock) noexcept {
    const bool is_last_thread = has_last_thread_;
    const callback_scope scope(is_last_thread);
    while (first_due() != waiting_.end()) {
      lock.unlock();
      const bool has_to_wait = is_last_thread && log.has_awaited_work();
      lock.lock();
      if (has_to_wait) return false;
      if (first_due() != waiting_.end()) run(lock, first_due());
    }
    return true;
  }

  /// The oldest release that is due. A driver's thread skips those that may block, unless the context has gone and no
  /// thread of the application is left to run them.
  std::list<item>::iterator first_due(bool may_block = false) noexcept {
    auto next = waiting_.begin();
    while (next != waiting_.end() && next->left.may_block && !may_block && !is_orphan_) ++next;
    return next != waiting_.end() && next->number <= passed_ ? next : waiting_.end();
  }

  void run(std::unique_lock<std::mutex>& lock, std::list<item>::iterator due) noexcept {
    due->runner = std::this_thread::get_id();
    running_.splice(running_.begin(), waiting_, due);
    lock.unlock();
    due->left.let_go();
    lock.lock();
    running_.erase(due);
    changed_.notify_all();
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  std::list<item> waiting_;  // oldest first
  std::list<item> running_;
  std::uint64_t submitted_ = 0;
  std::uint64_t passed_ = 0;  // the queue has run the commands of every release up to this one
  std::size_t armed_ = 0;     // alarms that have yet to ring
  std::size_t rings_ = 0;     // calls of `ring` that have yet to return
  bool is_ringing_ = false;   // one of those is running callbacks
  bool has_last_thread_ = false;
  bool is_orphan_ = false;  // the context has ended in a callback
};

}  // namespace haft::detail::gpu
