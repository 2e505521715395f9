// Keeps the host and the device from using the same memory at once. Every command on a block is queued through here.
#pragma once

#include <haft/detail/gpu/claim_list.hpp>

#include <atomic>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <span>

namespace haft::detail::gpu {

/// The barrier that an asynchronous call queues ahead of its commands. It runs once, after the last check that could
/// refuse the call, so that a refused call queues nothing.
class preamble {
 public:
  explicit preamble(std::function<result<void>()> work) : work_(std::move(work)) {}

  /// `first` is null for a blocking call.
  static result<void> run(preamble* first) {
    return first != nullptr && first->work_ ? or_out_of_memory(std::exchange(first->work_, {})) : result<void>{};
  }

  bool has_run() const noexcept { return !work_; }

 private:
  std::function<result<void>()> work_;
};

struct operand {
  const block& memory;
  access_mode mode;
};

/// The table tracks buffers and not handles, so its rules also hold between a root and a passthrough of one buffer, and
/// between an arena and its pieces. It never waits for the device under its lock, unless only one thread can reach the
/// driver anyway. It reports a lack of memory as an error and never throws, because its callers have steps to undo.
class access_table {
 public:
  access_table(driver& of, release_queue& releases) : driver_(of), releases_(releases) {}

  /// Retries every unmap, write-back and hand-over that the driver refused, without waiting for the next access.
  result<void> settle_all() {
    if (!may_owe_.exchange(false)) return {};
    const driver_call_lock lock(mutex_);
    return settle(nullptr);
  }

  /// Opens a mapping. A blocking call waits for another thread's blocking transfer; an asynchronous one fails as busy.
  result<host_access> begin_host(const block& memory, const map_request& request, mapping_key key, preamble* first) {
    HAFT_TRY(first == nullptr ? releases_.check_may_wait() : check_may_queue(memory));
    driver_call_lock lock(mutex_);
    const auto is_clear = [&] {
      return std::ranges::none_of(claims_, [&](const claim& other) {
        return other.blocking.exclude(request.mode) && other.memory.guard.overlaps(memory.guard);
      });
    };
    if (first != nullptr && !is_clear()) return fail(errc::busy, "another thread is in a blocking copy of this memory");
    unblocked_.wait(lock, is_clear);
    HAFT_TRY(settle(&memory));
    for (const claim& other : claims_) HAFT_TRY(other.check_mapping(memory, request.mode));
    if (writes(request.mode)) HAFT_TRY(mappings_.check_write(memory, request.elements));
    HAFT_TRY_ASSIGN(open_mappings::record record, mappings_.prepare(memory, request, key));
    HAFT_TRY(claims_.make_room_for(1));
    HAFT_TRY(foreign_.put_before(memory.guard));
    HAFT_TRY(preamble::run(first));
    auto brought = claims_.bring_to_host(memory, request, record, first == nullptr && driver_.traits.has_one_user);
    if (brought) {
      claims_[memory].host.enter(request.mode);
      mappings_.add(std::move(record));
    } else {
      static_cast<void>(settle(&memory));
    }
    return brought;
  }

  /// A mapping that was not `handed_over` to the caller has written nothing.
  result<void> end_host(const block& memory, access_mode mode, mapping_key key, bool handed_over) {
    const driver_call_lock lock(mutex_);
    claim& mine = claims_[memory];
    mine.host.leave(mode);
    if (auto written = mappings_.remove(memory, mode, key); handed_over) mine.unsent.insert(std::move(written));
    result<void> settled = settle(&memory);
    if (!memory.direct) note(memory, mode);
    return settled;
  }

  result<void> begin_use(const block& memory, access_mode mode) {
    HAFT_TRY(check_may_queue(memory));
    const driver_call_lock lock(mutex_);
    HAFT_TRY(settle(&memory));
    for (const claim& other : claims_) HAFT_TRY(other.check_use(memory, mode));
    HAFT_TRY(claims_.make_room_for(1));
    HAFT_TRY(foreign_.put_before(memory.guard));
    HAFT_TRY(claims_.bring_to_device(memory));
    claims_[memory].device.enter(mode);
    return {};
  }

  result<void> end_use(const block& memory, access_mode mode, event_id done) {
    result<void> noted;
    if (done != event_id::none) {
      {
        const driver_call_lock lock(mutex_);
        noted = foreign_.add(memory.guard, done);
        if (noted && is_logged(memory)) {
          noted = releases_.log.note_elsewhere(memory.info.where, memory.held_as(mode), done);
        }
      }
      if (!noted) static_cast<void>(driver_.wait(done));  // the one way left to keep the order
    }
    const driver_call_lock lock(mutex_);
    claims_[memory].device.leave(mode);
    const result<void> settled = settle(&memory);
    note(memory, mode);
    return first_error(noted, settled);
  }

  /// Calls `command()`, which enqueues without blocking and returns `result<void>`. Gives false, and does not call it,
  /// if a mapping of an operand is in the way.
  template <class Command>
  result<bool> try_enqueue(std::span<const operand> operands, preamble* first, Command command) {
    const driver_call_lock lock(mutex_);
    for (const operand& one : operands) {
      auto is_free = prepare(one);
      if (!is_free.value_or(false)) return is_free;
    }
    HAFT_TRY(claims_.make_room_for(operands.size()));
    result<void> outcome = preamble::run(first);
    for (const operand& one : operands) {
      if (outcome) outcome = claims_.bring_to_device(one.memory);
    }
    if (outcome) outcome = or_out_of_memory(command);
    if (!outcome) may_owe_ = true;
    for (const operand& one : operands) {
      if (one.memory.is_external()) outcome = first_error(outcome, settle(&one.memory));
      note(one.memory, one.mode);
    }
    return outcome.transform([] { return true; });
  }

  /// As above, for a command that blocks, on memory that is not external. It runs outside the lock, and mappings wait.
  template <class Command>
  result<bool> try_blocking(const operand& one, Command command) {
    driver_call_lock lock(mutex_);
    auto is_free = prepare(one);
    if (!is_free.value_or(false)) return is_free;
    HAFT_TRY(claims_.make_room_for(1));
    claims_[one.memory].blocking.enter(one.mode);
    lock.unlock();
    const result<void> outcome = or_out_of_memory(command);
    lock.lock();
    claims_[one.memory].blocking.leave(one.mode);
    claims_.forget_idle();
    unblocked_.notify_all();
    return outcome.transform([] { return true; });
  }

  /// Whether `try_enqueue` would find no mapping in its way.
  bool could_enqueue(std::span<const operand> operands) {
    const driver_call_lock lock(mutex_);
    return std::ranges::none_of(operands, [&](const operand& one) { return is_kept_from_device(one); });
  }

  void explain_map(const block& memory, const map_request& request, copy_report& report) {
    const driver_call_lock lock(mutex_);
    claims_.explain_map(memory, request, report);
  }

  // The rest is for a block that is about to be released.

  /// Retries what the driver refused on this block. Gives whether nothing is left to retry.
  bool tidy(const block& memory) {
    const driver_call_lock lock(mutex_);
    return settle(&memory).has_value();
  }

  /// For a block that `tidy` failed on. Its release is submitted once the refused commands have been queued.
  void release_when_settled(const block& memory, release_queue::ticket ticket, release_queue::remains left) {
    const driver_call_lock lock(mutex_);
    const auto open = std::ranges::find_if(claims_, [&](const claim& one) { return one.is_of(memory); });
    if (open == claims_.end() || open->ticket) return releases_.submit(std::move(ticket), std::move(left));
    open->ticket = std::move(ticket);
    open->left = std::move(left);
  }

  /// For the end of the context. It submits the waiting releases even if the driver still refuses their commands.
  result<void> close() {
    result<void> settled = settle_all();
    for (claim& one : claims_) claims_.submit_release_of(one);
    return settled;
  }

  /// Drops the events of other queues on a buffer that is being freed, since the driver may reuse its handle.
  void forget_work_elsewhere(const block& memory) {
    const driver_call_lock lock(mutex_);
    while (foreign_.take(memory.guard)) continue;
  }

  /// Makes the queue wait for work on other queues, or failing that waits for it here.
  void follow_work_elsewhere(const block& memory) {
    driver_call_lock lock(mutex_);
    static_cast<void>(foreign_.put_before(memory.guard));
    while (const event done = foreign_.take(memory.guard)) {
      lock.unlock();
      static_cast<void>(driver_.await(done));
      lock.lock();
    }
  }

 private:
  static bool is_logged(const block& memory) noexcept { return memory.is_awaited || memory.file != nullptr; }

  /// A callback that runs on the driver's last free thread must not queue commands on logged memory. If it then ended
  /// that binding, it would wait for commands that no thread is left to run.
  static result<void> check_may_queue(const block& memory) {
    return is_logged(memory) && this_thread().is_last_thread ? cannot_wait_in_callback() : result<void>{};
  }

  /// Logs the commands that were just queued on the memory, for those who wait for them outside this table. On the
  /// driver's last thread, only the end of a scope that the callback owns gets here, and that work has run already.
  void note(const block& memory, access_mode mode) noexcept {
    if (!is_logged(memory) || (this_thread().is_last_thread && !memory.is_external())) return;
    releases_.log.note(memory.info.where, memory.held_as(mode), memory.is_awaited);
  }

  bool is_kept_from_device(const operand& one) {
    return std::ranges::any_of(claims_,
                               [&](const claim& other) { return other.keeps_device_from(one.memory, one.mode); });
  }

  /// Gives false if a mapping is in the way. Otherwise it makes the queue wait for other queues' work on the memory.
  result<bool> prepare(const operand& one) {
    HAFT_TRY(check_may_queue(one.memory));
    HAFT_TRY(settle(&one.memory));
    if (is_kept_from_device(one)) return false;
    HAFT_TRY(foreign_.put_before(one.memory.guard));
    return true;
  }

  result<void> settle(const block* memory) {
    result<void> settled = claims_.settle(memory);
    if (!settled) may_owe_ = true;
    return settled;
  }

  driver& driver_;
  release_queue& releases_;
  std::mutex mutex_;
  std::condition_variable unblocked_;
  foreign_events foreign_{driver_};
  claim_list claims_{driver_, releases_, foreign_};
  open_mappings mappings_;
  std::atomic<bool> may_owe_ = false;  // the driver has refused a command since the last `settle_all`
};

}  // namespace haft::detail::gpu
