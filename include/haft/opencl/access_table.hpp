// Who has which buffer of a context at present, and the rules between them.
#pragma once

#include <haft/opencl/foreign_events.hpp>
#include <haft/opencl/open_buffer.hpp>
#include <haft/opencl/open_readers.hpp>
#include <haft/opencl/owed_unmaps.hpp>
#include <haft/opencl/release_queue.hpp>
#include <haft/opencl/routes.hpp>

#include <algorithm>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <span>
#include <vector>

namespace haft::detail::cl {

/// What an asynchronous call queues ahead of its commands. It runs once, when nothing can refuse the call any more.
class prelude {
 public:
  explicit prelude(std::function<result<void>()> work) : work_(std::move(work)) {}

  /// A call that blocks has a null one.
  static result<void> run(prelude* first) {
    return first != nullptr && first->work_ ? or_out_of_memory(std::exchange(first->work_, {})) : result<void>{};
  }

  bool has_run() const noexcept { return !work_; }

 private:
  std::function<result<void>()> work_;
};

/// It is kept by buffer object and not by handle, so the rules also hold between a root and a passthrough of one
/// `cl_mem`, and between a buffer and its sub-buffers. It does not wait for the device while it holds its lock.
/// Its callers have steps to undo, so a lack of memory is always an error here.
class access_table {
 public:
  access_table(cl_context context, cl_command_queue queue, release_queue& releases,
               const extension_functions& functions, bool is_across_a_bus)
      : context_(context),
        queue_(queue),
        releases_(releases),
        functions_(functions),
        is_across_a_bus_(is_across_a_bus) {
    entries_.reserve(32);  // with no more buffers than this open at once, access never allocates
  }

  /// Only for a command that `try_enqueue` runs.
  owed_unmaps& unmaps() noexcept { return unmaps_; }

  /// Tries once more whatever failed to unmap or release, which else waits for the next access to that memory.
  result<void> settle_all() {
    const driver_call_lock lock(mutex_);
    return settle_where([](const entry& /*any*/) { return true; });
  }

  /// Counts the host in, and gives the event that it must wait for. With a prelude it never blocks. Without, it waits
  /// out another thread's blocking transfer.
  result<opencl::event> begin_host(const reference& memory, const map_request& request, prelude* first) {
    HAFT_TRY(first == nullptr ? releases_.check_may_wait() : check_may_queue(memory));
    driver_call_lock lock(mutex_);
    const auto is_clear = [&] {
      return std::ranges::none_of(entries_, [&](const entry& other) {
        return other.blocking.exclude(request.mode) && other.memory.guard.overlaps(memory.guard);
      });
    };
    if (first != nullptr && !is_clear()) return fail(errc::busy, "another thread is in a blocking copy of this memory");
    unblocked_.wait(lock, is_clear);
    HAFT_TRY(settle(memory));
    for (const entry& other : entries_) {
      if (other.keeps_host_from(memory, request.mode)) {
        return fail(errc::busy, "the host cannot ", writes(request.mode) ? "write" : "read",
                    " memory that the device is using; end the uses of the tensor and its views first");
      }
      if (other.host_has() && other.aliases(memory) && (other.host_writes() || writes(request.mode))) {
        return fail(errc::busy,
                    "another buffer over the same bytes is mapped; end that mapping first, or for pooled tensors "
                    "check their lifetimes");
      }
    }
    HAFT_TRY(writes(request.mode) ? readers_.check_write(memory.buffer, request.elements)
                                  : readers_.make_room_for_one());
    HAFT_TRY(make_room(entries_));
    HAFT_TRY(foreign_.put_before(queue_, memory.guard));
    HAFT_TRY(prelude::run(first));
    entry& mine = find(memory);
    auto ready = mine.bring(queue_, request, spare_, is_across_a_bus_);
    if (ready) {
      mine.host.enter(request.mode);
      if (!writes(request.mode)) readers_.add(memory.buffer, request.elements, mine.newest_sees_writes());
    } else {
      static_cast<void>(settle(memory));
    }
    return ready;
  }

  /// Waits until the host may touch the memory. Gives its mapped address, or null for `direct` memory. If it fails, the
  /// host is counted out again.
  result<std::byte*> await_host(const reference& memory, access_mode mode, mapping_key key,
                                const opencl::event& ready) {
    auto address = ready.wait().transform([&] {
      const driver_call_lock lock(mutex_);
      return find(memory).address();
    });
    if (!address) static_cast<void>(end_host(memory, mode, key));
    return address;
  }

  result<void> end_host(const reference& memory, access_mode mode, mapping_key key) {
    const driver_call_lock lock(mutex_);
    find(memory).host.leave(mode);
    if (!writes(mode)) readers_.remove(memory.buffer, key);
    result<void> settled = settle(memory);
    if (!memory.direct) note(memory, mode);
    return settled;
  }

  result<void> begin_use(const reference& memory, access_mode mode) {
    HAFT_TRY(check_may_queue(memory));
    const driver_call_lock lock(mutex_);
    HAFT_TRY(settle(memory));
    for (const entry& other : entries_) {
      if (other.keeps_device_from(memory, mode)) {
        return fail(errc::busy, "the device cannot ", writes(mode) ? "write" : "read",
                    " memory that is mapped; end the mappings of the tensor and its views first");
      }
      // A kernel may not take two objects over one host range, nor write one of two that overlap.
      const bool by_address = memory.info.where.space == 0 || (memory.flags & CL_MEM_USE_HOST_PTR) != 0;
      if (other.aliases(memory) && (by_address ? other.device.any() : other.device.exclude(mode))) {
        return fail(errc::busy,
                    "another buffer over the same bytes is in use; take views of one tensor instead, or for pooled "
                    "tensors check their lifetimes");
      }
    }
    HAFT_TRY(make_room(entries_));
    HAFT_TRY(foreign_.put_before(queue_, memory.guard));
    HAFT_TRY(acquire(memory));
    find(memory).device.enter(mode);
    return {};
  }

  result<void> end_use(const reference& memory, access_mode mode, const opencl::event& done) {
    result<void> noted;
    if (done) {
      {
        const driver_call_lock lock(mutex_);
        noted = foreign_.add(context_, queue_, memory.guard, done);
        if (noted && is_logged(memory))
          noted = releases_.log.note_elsewhere(memory.info.where, memory.held_as(mode), done);
      }
      if (!noted) static_cast<void>(done.wait());  // the one way left to keep the order
    }
    const driver_call_lock lock(mutex_);
    find(memory).device.leave(mode);
    const result<void> settled = settle(memory);
    note(memory, mode);
    return first_error(noted, settled);
  }

  struct operand {
    const reference& memory;
    access_mode mode;
  };

  /// Calls `command(queue)`, which enqueues without blocking and returns `result<void>`, unless the host has one of the
  /// operands. Gives whether it did.
  template <class Command>
  result<bool> try_enqueue(std::span<const operand> operands, prelude* first, Command command) {
    const driver_call_lock lock(mutex_);
    for (const operand& one : operands) {
      auto is_free = prepare(one);
      if (!is_free.value_or(false)) return is_free;
    }
    HAFT_TRY(make_room(entries_, operands.size()));
    result<void> outcome = prelude::run(first);
    for (const operand& one : operands) {
      if (outcome) outcome = acquire(one.memory);
    }
    if (outcome) outcome = or_out_of_memory([&] { return command(queue_); });
    for (const operand& one : operands) {
      if (one.memory.external != nullptr) outcome = first_error(outcome, settle(one.memory));
      note(one.memory, one.mode);
    }
    return outcome.transform([] { return true; });
  }

  /// As above, for a command that blocks, on memory that needs no acquiring. Meanwhile a mapping waits.
  template <class Command>
  result<bool> try_blocking(const operand& one, Command command) {
    driver_call_lock lock(mutex_);
    auto is_free = prepare(one);
    if (!is_free.value_or(false)) return is_free;
    HAFT_TRY(make_room(entries_));
    find(one.memory).blocking.enter(one.mode);
    lock.unlock();
    const result<void> outcome = command(queue_);
    lock.lock();
    find(one.memory).blocking.leave(one.mode);
    forget_idle();
    unblocked_.notify_all();
    return outcome.transform([] { return true; });
  }

  // The rest is for a buffer that is about to be released.

  /// Tries once more whatever failed to unmap or release. Gives whether nothing of that kind is left.
  bool tidy(const reference& memory) {
    const driver_call_lock lock(mutex_);
    return settle(memory).has_value();
  }

  /// For a buffer that `tidy` could not unmap or release. That command has to come before the release is submitted.
  void release_when_settled(const reference& memory, release_queue::ticket ticket, release_queue::remains left) {
    const driver_call_lock lock(mutex_);
    const auto open = std::ranges::find(entries_, memory.buffer, [](const entry& one) { return one.memory.buffer; });
    if (open == entries_.end() || open->ticket) return releases_.submit(std::move(ticket), std::move(left));
    open->ticket = std::move(ticket);
    open->left = std::move(left);
  }

  /// For the end of the context. Releases go ahead though the driver still refuses the commands before them.
  void close() {
    static_cast<void>(settle_all());
    for (entry& one : entries_) submit_release_of(one);
  }

  /// For memory that goes with the buffer, whose handle the driver may then give to another.
  void forget_work_elsewhere(const reference& memory) {
    const driver_call_lock lock(mutex_);
    foreign_.forget(memory.guard);
  }

  /// Makes the queue wait for work on other queues, or failing that waits for it here.
  void follow_work_elsewhere(const reference& memory) {
    driver_call_lock lock(mutex_);
    static_cast<void>(foreign_.put_before(queue_, memory.guard));
    while (const opencl::event done = foreign_.take(memory.guard)) {
      lock.unlock();
      static_cast<void>(done.wait());
      lock.lock();
    }
  }

 private:
  using entry = open_buffer;

  static bool is_logged(const reference& memory) noexcept { return memory.is_awaited || memory.file != nullptr; }

  /// The end of the binding might wait for these commands, which the driver's last thread would then wait for in vain.
  static result<void> check_may_queue(const reference& memory) {
    return is_logged(memory) && this_thread().is_last_thread ? cannot_wait_in_callback() : result<void>{};
  }

  /// After commands on the memory have been queued, for those who wait for them from outside this table. On the
  /// driver's last thread only a scope that a callback owns gets here, whose work came before that callback.
  void note(const reference& memory, access_mode mode) noexcept {
    if (!is_logged(memory) || (this_thread().is_last_thread && memory.external == nullptr)) return;
    releases_.log.note(memory.info.where, memory.held_as(mode), memory.is_awaited);
  }

  /// There has to be room for a new one.
  entry& find(const reference& memory) {
    for (entry& one : entries_) {
      if (one.memory.buffer == memory.buffer) return one;
    }
    return entries_.emplace_back(entry{memory});
  }

  bool is_acquired(cl_mem external, const entry* apart_from = nullptr) const noexcept {
    return std::any_of(entries_.begin(), entries_.end(), [&](const entry& one) {
      return &one != apart_from && one.acquired && one.memory.external == external;
    });
  }

  /// Gives whether the host leaves a command free to run, and if so puts work on other queues before it.
  result<bool> prepare(const operand& one) {
    HAFT_TRY(check_may_queue(one.memory));
    HAFT_TRY(settle(one.memory));
    for (const entry& other : entries_) {
      if (other.keeps_device_from(one.memory, one.mode)) return false;
    }
    HAFT_TRY(foreign_.put_before(queue_, one.memory.guard));
    return true;
  }

  void forget_idle() {
    std::erase_if(entries_, [](const entry& one) { return one.is_idle(); });
  }

  /// External memory stays acquired until it is settled with no use open.
  result<void> acquire(const reference& memory) {
    if (memory.external == nullptr) return {};
    if (!is_acquired(memory.external)) {
      HAFT_TRY(check(functions_.acquire_khr(queue_, 1, &memory.external, 0, nullptr, nullptr),
                     "clEnqueueAcquireExternalMemObjectsKHR"));
    }
    find(memory).acquired = true;
    return {};
  }

  /// Unmaps or releases the entry if its users have gone.
  result<void> give_back(entry& one) {
    if (!one.host.any()) HAFT_TRY(one.leave_host(queue_, spare_, releases_));
    if (one.acquired && !one.device.any()) {
      if (!is_acquired(one.memory.external, &one)) {
        HAFT_TRY(foreign_.put_before(queue_, one.memory.guard));
        HAFT_TRY(check(functions_.release_khr(queue_, 1, &one.memory.external, 0, nullptr, nullptr),
                       "clEnqueueReleaseExternalMemObjectsKHR"));
      }
      one.acquired = false;
    }
    submit_release_of(one);
    return {};
  }

  void submit_release_of(entry& one) noexcept {
    if (!one.ticket) return;
    one.kept = {};
    releases_.submit(std::move(one.ticket), std::move(one.left));
  }

  /// Gives back what nobody has any more of this memory. What fails is tried again at its next access.
  result<void> settle(const reference& memory) {
    return settle_where([&](const entry& one) { return one.memory.guard.overlaps(memory.guard); });
  }

  template <class Test>
  result<void> settle_where(Test is_meant) {
    result<void> outcome = unmaps_.settle(queue_);
    for (entry& one : entries_) {
      if (!is_meant(one)) continue;
      if (auto given = give_back(one); !given) {
        if (!one.kept) one.kept = opencl::object<cl_mem>::share(one.memory.buffer).value_or({});
        outcome = std::move(given);
      }
    }
    forget_idle();
    return outcome;
  }

  cl_context context_;
  cl_command_queue queue_;
  release_queue& releases_;
  extension_functions functions_;
  bool is_across_a_bus_;
  spare_room spare_;
  std::mutex mutex_;
  std::condition_variable unblocked_;
  std::vector<entry> entries_;
  open_readers readers_;
  foreign_events foreign_;
  owed_unmaps unmaps_;
};

}  // namespace haft::detail::cl
