// One allocation that several contexts have imported, and the order of their work on it.
#pragma once

#include <haft/detail/gpu/access_table.hpp>
#include <haft/detail/gpu/charge.hpp>
#include <haft/detail/gpu/semaphore_ring.hpp>

#include <algorithm>
#include <condition_variable>
#include <list>
#include <memory>
#include <mutex>
#include <vector>

namespace haft::detail::gpu {

/// One context at a time has the memory, even to read it, because OpenCL and Vulkan take a whole buffer over for as
/// long as they use it. So each hand-over has only the last holder's work to follow.
///
/// The handles own this, and it owns each context's import. A context that ends first withdraws.
class shared_allocation : public std::enable_shared_from_this<shared_allocation> {
 public:
  explicit shared_allocation(exported_allocation made, charge counted = {}) noexcept
      : facts(made.facts), fd(std::move(made.fd)), counted_(std::move(counted)) {}

  const export_facts facts;
  const sys::unique_fd fd;

  /// Enrols a context, which may then be asked for semaphores. It has to `withdraw` before its table goes.
  void enrol(const std::shared_ptr<driver>& of, access_table& table) {
    const driver_call_lock lock(mutex_);
    if (find(*of) == members_.end()) members_.push_back({of, &table});
  }

  /// The buffer by which an enrolled context reaches the memory. The first call imports it.
  result<buffer_id> buffer_for(driver& of) {
    const driver_call_lock lock(mutex_);
    member& one = *find(of);
    if (!one.memory) {
      HAFT_TRY_ASSIGN(one.memory, of.sharing()->import_memory(facts, fd.get()));
    }
    return one.memory.get();
  }

  /// Waits for the context's work on the memory, since nobody could follow that afterwards.
  void withdraw(const driver& of) noexcept {
    const driver_call_lock lock(mutex_);
    const auto gone = find(of);
    if (gone == members_.end()) return;
    if (holder_ == &*gone) {
      static_cast<void>(settle(*gone));
      static_cast<void>(wait_for(*gone));
      holder_ = nullptr;
    }
    std::erase_if(rings_, [&](const semaphore_ring& ring) { return ring.needs(of); });
    members_.erase(gone);
  }

  /// Opens an access, behind the work of the context that had the memory before. It waits for another thread that is
  /// queueing a command, and fails as busy beside another context's use or mapping.
  result<void> enter(const driver& of, device_access kind) {
    driver_call_lock lock(mutex_);
    member& next = *find(of);
    left_.wait(lock, [&] { return holder_ == &next || commands_ == 0; });
    if (holder_ != &next && uses_ != 0) {
      return fail(errc::busy, "another context has this shared memory in use or mapped; end that first");
    }
    if (holder_ != nullptr && holder_ != &next) HAFT_TRY(hand_over(*holder_, next));
    holder_ = &next;
    next.is_marked = false;
    if (!next.is_acquired) HAFT_TRY(or_out_of_memory([&] { return next.queue->acquire_external(next.memory.get()); }));
    next.is_acquired = true;
    ++count_of(kind);
    return {};
  }

  /// Ends an access of the holder's, whose commands have been queued. What fails is tried again at the next hand-over.
  result<void> leave(device_access kind) {
    const driver_call_lock lock(mutex_);
    --count_of(kind);
    left_.notify_all();
    return uses_ + commands_ == 0 ? settle(*holder_) : result<void>{};
  }

 private:
  struct member {
    std::shared_ptr<driver> queue;
    access_table* table;
    buffer memory{};
    event done{};  ///< Follows its last access, if it `is_marked`.
    bool is_marked = true;
    bool is_acquired = false;
  };

  std::list<member>::iterator find(const driver& of) noexcept {
    return std::ranges::find_if(members_, [&](const member& one) { return one.queue.get() == &of; });
  }

  std::size_t& count_of(device_access kind) noexcept { return kind == device_access::use ? uses_ : commands_; }

  /// Sends what mappings have written, gives the memory up, and marks the queue.
  static result<void> settle(member& one) {
    if (one.is_marked) return {};
    return or_out_of_memory([&]() -> result<void> {
      HAFT_TRY(one.table->settle_all());
      if (one.is_acquired) HAFT_TRY(one.queue->release_external(one.memory.get()));
      one.is_acquired = false;
      HAFT_TRY_ASSIGN(one.done, one.queue->mark());
      one.is_marked = true;
      return {};
    });
  }

  static result<void> wait_for(member& one) {
    if (!one.queue->is_reachable()) return one.queue->sharing()->wait_from_afar();
    HAFT_TRY(check_may_wait());
    return one.is_marked ? one.queue->await(one.done) : one.queue->finish();
  }

  result<void> hand_over(member& from, member& to) {
    HAFT_TRY(settle(from));
    if (from.queue->is_reachable()) {
      HAFT_TRY_ASSIGN(const event_state state, from.queue->state_of(from.done.get()));
      if (state.has_ended) return state.outcome;
      if (order_by_semaphore(from, to)) return {};
    }
    return wait_for(from);
  }

  bool order_by_semaphore(member& from, member& to) noexcept {
    if (!from.queue->sharing()->imports_semaphores() || !to.queue->sharing()->imports_semaphores()) return false;
    const auto maker =
        std::ranges::find_if(members_, [](const member& one) { return one.queue->sharing()->makes_semaphores(); });
    auto ring = std::ranges::find_if(rings_, [&](const auto& one) { return one.links(*from.queue, *to.queue); });
    if (ring == rings_.end()) {
      if (maker == members_.end() || !make_room(rings_)) return false;
      ring = rings_.emplace(rings_.end(), *from.queue, *to.queue);
    }
    return ring->order(from.memory.get(), to.memory.get(), maker != members_.end() ? maker->queue->sharing() : nullptr);
  }

  charge counted_;
  std::mutex mutex_;
  std::condition_variable left_;
  std::list<member> members_;
  std::vector<semaphore_ring> rings_;  // after the members, which keep their drivers
  member* holder_ = nullptr;           // the last to have entered
  std::size_t uses_ = 0;               // and mappings
  std::size_t commands_ = 0;
};

/// The allocations that one context is enrolled in. It keeps none of them alive.
class enrolments {
 public:
  void add(const std::shared_ptr<shared_allocation>& in, const std::shared_ptr<driver>& of, access_table& table) {
    {
      const std::lock_guard lock(mutex_);
      std::erase_if(all_,
                    [&](const auto& one) { return one.expired() || (!one.owner_before(in) && !in.owner_before(one)); });
      all_.emplace_back(in);
    }
    in->enrol(of, table);
  }

  /// For the end of the context.
  void withdraw(const driver& of) noexcept {
    for (const auto& one : std::exchange(all_, {})) {
      if (const auto alive = one.lock()) alive->withdraw(of);
    }
  }

 private:
  std::mutex mutex_;
  std::vector<std::weak_ptr<shared_allocation>> all_;
};

}  // namespace haft::detail::gpu
