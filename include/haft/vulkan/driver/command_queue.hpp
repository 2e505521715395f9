// Submits commands one at a time, and keeps track of which have run.
#pragma once

#include <haft/detail/base/out_of_memory.hpp>
#include <haft/vulkan/driver/command.hpp>

#include <algorithm>
#include <array>
#include <atomic>
#include <memory>
#include <mutex>

namespace haft::detail::vk {

/// Each command is submitted in the call that makes it, between barriers. haft has no thread that could submit a batch
/// later, and this way the caller's own submissions fall into place with no flush.
///
/// Any thread may call it. It takes the caller's lock on the queue inside its own, and waits with neither held.
class command_queue {
 public:
  /// With so many submissions under way, the next waits for the oldest. Each has a fence, which may take an fd.
  static constexpr std::size_t most_slots = 64;

  explicit command_queue(logical_device of) noexcept : device(std::move(of)) {}

  const logical_device device;

  /// `record(command_buffer, slot)` gives `result<void>`. It runs under the lock, and no other submission that is under
  /// way has its slot, which is below `most_slots`.
  template <class Record>
  result<ticket> submit(const command& next, Record record) {
    std::unique_lock lock(mutex_);
    HAFT_TRY_ASSIGN(slot* const its, take_slot(lock));
    const VkCommandBufferBeginInfo once{VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO, nullptr,
                                        VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT, nullptr};
    its->is_spoilt = true;
    HAFT_TRY(check(device.vkBeginCommandBuffer(its->commands, &once), "vkBeginCommandBuffer"));
    if (next.stage != 0 && has_other_users_) barrier_before(device, its->commands, next);
    HAFT_TRY(record(its->commands, static_cast<std::size_t>(its - slots_.data())));
    barrier_after(device, its->commands);
    HAFT_TRY(check(device.vkEndCommandBuffer(its->commands), "vkEndCommandBuffer"));
    return send(*its, next);
  }

  /// For a command that is only a barrier.
  result<ticket> submit(const command& next) {
    return submit(next, [](VkCommandBuffer /*in*/, std::size_t /*slot*/) { return result<void>{}; });
  }

  /// Call this before anyone else can submit to the queue. Until then, haft's last submission stands for all of it.
  void expect_other_users() noexcept { has_other_users_ = true; }

  /// A ticket for all that is in the queue now. After it the host sees what that wrote.
  result<ticket> mark() {
    if (has_other_users_) return submit({});
    const std::lock_guard lock(mutex_);
    return outcome().transform([this] { return submitted_; });
  }

  /// Notes that the caller may have submitted work, which haft's next submission will follow. `on` may be null.
  void note_callers_work(resource* on) noexcept {
    if (!has_other_users_) return;
    const std::lock_guard lock(mutex_);
    callers_work_until_ = submitted_ + 1;
    if (on != nullptr) on->needed_until_ = callers_work_until_;
  }

  /// Makes sure that a barrier follows such work.
  result<void> follow_callers_work() {
    std::unique_lock lock(mutex_);
    if (callers_work_until_ <= submitted_) return outcome();
    lock.unlock();
    return submit({}).transform([](ticket /*any*/) {});
  }

  /// Destroys it at once, or when its commands have run.
  void retire(std::unique_ptr<resource> old) noexcept {
    std::unique_lock lock(mutex_);
    if (old->needed_until_ > passed_) static_cast<void>(catch_up());
    if (old->needed_until_ <= passed_) return;
    const bool lacks_fence = old->needed_until_ > submitted_;
    old->next_retired_ = std::move(retired_);
    retired_ = std::move(old);
    lock.unlock();
    if (lacks_fence) static_cast<void>(submit({}));  // if this fails, the next submission serves
  }

  /// These two fail once the device is lost, and then no command runs any more.
  result<bool> has_passed(ticket point) {
    const std::lock_guard lock(mutex_);
    if (point > passed_) HAFT_TRY(catch_up());
    return outcome().transform([&] { return point <= passed_; });
  }
  result<void> wait(ticket point) {
    std::unique_lock lock(mutex_);
    return wait(lock, point);
  }

  /// Waits for all that is in the queue, even if it then fails.
  result<void> finish() {
    const result<ticket> marked = mark();
    if (marked) return wait(*marked);
    std::unique_lock lock(mutex_);
    wait_for_other_users();
    return first_error(marked.error(), wait(lock, submitted_));
  }

  /// Waits for haft's own submissions, and gives whether that has destroyed anything.
  bool reclaim() {
    std::unique_lock lock(mutex_);
    return retired_ != nullptr && wait(lock, submitted_);
  }

  /// The newest submission that is known to have run. It does not ask the device.
  ticket passed() noexcept {
    const std::lock_guard lock(mutex_);
    return passed_;
  }

  /// For the end of the driver, whose records the retired objects may point to.
  void close() noexcept {
    if (!finish()) static_cast<void>(finish());
    const std::lock_guard lock(mutex_);
    passed_ = UINT64_MAX;
    destroy_retired(passed_);
  }

 private:
  /// What one submission needs.
  struct slot {
    VkCommandBuffer commands = nullptr;  ///< The pool owns it.
    owned_fence done;
    ticket number = 0;
    completion* then = nullptr;
    int waiters = 0;         ///< Its fence cannot be reset while a thread waits for it.
    bool is_spoilt = false;  ///< A call failed while it was being recorded or submitted.
  };

  result<void> outcome() const noexcept { return check(lost_, "the device has stopped: its work"); }

  slot& slot_of(ticket point) noexcept { return *under_way_[static_cast<std::size_t>(point % most_slots)]; }

  /// The lowest that is free, so that a program with little under way makes few.
  result<slot*> take_slot(std::unique_lock<std::mutex>& lock) {
    HAFT_TRY(catch_up());
    while (true) {
      const auto is_free = [this](const slot& one) { return one.number <= passed_ && one.waiters == 0; };
      const auto found = std::ranges::find_if(slots_, is_free);
      if (found != slots_.end()) return prepare(*found).transform([&] { return &*found; });
      HAFT_TRY(wait(lock, std::min(passed_ + 1, submitted_)));
      lock.unlock();  // for the threads that have yet to leave their slots
      lock.lock();
    }
  }

  result<void> prepare(slot& one) {
    if (!pool_) {
      const VkCommandPoolCreateInfo wanted{
          VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO, nullptr,
          VK_COMMAND_POOL_CREATE_TRANSIENT_BIT | VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT,
          device.given.queue_family};
      HAFT_TRY_ASSIGN(pool_,
                      owned_command_pool::create(device, "vkCreateCommandPool", device.vkCreateCommandPool, &wanted));
    }
    if (one.commands == nullptr) {
      const VkCommandBufferAllocateInfo wanted{VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO, nullptr, pool_.get(),
                                               VK_COMMAND_BUFFER_LEVEL_PRIMARY, 1};
      HAFT_TRY(
          check(device.vkAllocateCommandBuffers(device.get(), &wanted, &one.commands), "vkAllocateCommandBuffers"));
    }
    if (one.is_spoilt) HAFT_TRY(check(device.vkResetCommandBuffer(one.commands, 0), "vkResetCommandBuffer"));
    if (VkFence used = one.done.get(); one.done) {
      return check(device.vkResetFences(device.get(), 1, &used), "vkResetFences");
    }
    const auto wanted = typed<VkFenceCreateInfo>(VK_STRUCTURE_TYPE_FENCE_CREATE_INFO);
    HAFT_TRY_ASSIGN(one.done, owned_fence::create(device, "vkCreateFence", device.vkCreateFence, &wanted));
    return {};
  }

  result<ticket> send(slot& its, const command& next) {
    std::unique_lock callers(device.given.lock);
    const VkResult status = submit_to_queue(device, its.commands, next, its.done.get());
    callers.unlock();
    if (status == VK_ERROR_DEVICE_LOST) lose(status);
    HAFT_TRY(check(status, "vkQueueSubmit"));
    its.is_spoilt = false;
    its.number = ++submitted_;
    its.then = next.then;
    if (next.then != nullptr) next.then->needed_until_ = submitted_;
    under_way_[static_cast<std::size_t>(submitted_ % most_slots)] = &its;
    for (resource* const used : next.uses) {
      if (used != nullptr) used->needed_until_ = submitted_;
    }
    return submitted_;
  }

  result<void> wait(std::unique_lock<std::mutex>& lock, ticket point) {
    if (point > passed_) {
      slot& its = slot_of(point);
      ++its.waiters;
      lock.unlock();
      const VkResult status = poll_fence(device, its.done.get(), true);
      lock.lock();
      --its.waiters;
      if (status != VK_SUCCESS) lose(status);
    }
    return catch_up(point);
  }

  /// Passes the submissions that have run. Those up to `known` have, so their fences are about to be signalled.
  result<void> catch_up(ticket known = 0) {
    if (has_exited) lose(VK_ERROR_DEVICE_LOST);
    const ticket before = passed_;
    while (passed_ < submitted_) {
      const slot& oldest = slot_of(passed_ + 1);
      VkResult status = poll_fence(device, oldest.done.get(), oldest.number <= known);
      if (status == VK_NOT_READY) break;
      if (status == VK_SUCCESS && oldest.then != nullptr) status = persist([&] { return oldest.then->run(); });
      if (status == VK_SUCCESS) {
        ++passed_;
      } else {
        lose(status);
      }
    }
    if (passed_ != before) destroy_retired(passed_);
    return outcome();
  }

  /// For when no fence can be put behind their work.
  void wait_for_other_users() const noexcept {
    if (!has_other_users_ || has_exited) return;
    const std::lock_guard callers(device.given.lock);
    device.vkQueueWaitIdle(device.given.queue);
  }

  /// A lost device ends every wait in finite time, and its objects may be destroyed only after such a wait.
  void lose(VkResult status) noexcept {
    if (lost_ != VK_SUCCESS) return;
    wait_for_other_users();
    for (; passed_ < submitted_ && !has_exited; ++passed_) {
      VkFence fence = slot_of(passed_ + 1).done.get();
      device.vkWaitForFences(device.get(), 1, &fence, VK_TRUE, UINT64_MAX);
    }
    lost_ = status;
    passed_ = UINT64_MAX;
    destroy_retired(passed_);
  }

  void destroy_retired(ticket up_to) noexcept {
    for (std::unique_ptr<resource>* link = &retired_; *link != nullptr;) {
      if ((*link)->needed_until_ <= up_to) {
        *link = std::move((*link)->next_retired_);
      } else {
        link = &(*link)->next_retired_;
      }
    }
  }

  std::mutex mutex_;
  owned_command_pool pool_;
  std::array<slot, most_slots> slots_;
  std::array<slot*, most_slots> under_way_{};  // by ticket
  ticket submitted_ = 0;
  ticket passed_ = 0;
  ticket callers_work_until_ = 0;
  std::unique_ptr<resource> retired_;
  VkResult lost_ = VK_SUCCESS;
  std::atomic<bool> has_other_users_ = false;
};

/// Owns a resource, and hands it to the queue in the end.
struct retire_to {
  command_queue* queue = nullptr;
  void operator()(resource* old) const noexcept { queue->retire(std::unique_ptr<resource>(old)); }
};
template <class Resource>
using retiring = std::unique_ptr<Resource, retire_to>;

template <class Resource, class... Arguments>
result<retiring<Resource>> make_retiring(command_queue& on, Arguments&&... arguments) {
  retiring<Resource> made(new (std::nothrow) Resource(std::forward<Arguments>(arguments)...), {&on});
  if (!made) return no_memory_for_records();
  return made;
}

}  // namespace haft::detail::vk
