// Who has a dma-buf at present. There is one record for each, however many of its fds haft was given. A shared library
// that hides its symbols has records of its own, and shares one only through a `dma_buf::buffer`.
#pragma once

#include <haft/detail/handle/device_queue.hpp>
#include <haft/detail/handle/users.hpp>
#include <haft/dma_buf/driver/cpu_access.hpp>

#include <algorithm>
#include <condition_variable>
#include <cstdint>
#include <memory>
#include <mutex>
#include <vector>

namespace haft::detail {

/// A use lasts for as long as the caller likes, so whoever meets one fails as busy. A command of haft's lasts only
/// while it is being queued, so others wait for that.
struct device_visit {
  const device_queue* queue = nullptr;  ///< Null for a use of `dma_buf::memory`.
  device_access kind = device_access::use;
  access_mode mode = access_mode::read;
};

/// Cache maintenance covers the whole buffer. So the host and each device can share it only for reading.
class dma_buf_users : public std::enable_shared_from_this<dma_buf_users> {
 public:
  /// For `of`.
  explicit dma_buf_users(std::uint64_t space) : space_(space), devices_(1) {}
  dma_buf_users(const dma_buf_users&) = delete;
  dma_buf_users& operator=(const dma_buf_users&) = delete;
  ~dma_buf_users() {
    const std::lock_guard lock(all().mutex);
    (previous_ != nullptr ? previous_->next_ : all().first) = next_;
    if (next_ != nullptr) next_->previous_ = previous_;
  }

  /// `space` is that of the dma-buf's placement. The caller keeps an fd open, so no other file can get its inode.
  static std::shared_ptr<dma_buf_users> of(std::uint64_t space) {
    const std::lock_guard lock(all().mutex);
    for (dma_buf_users* one = all().first; one != nullptr; one = one->next_) {
      if (auto known = one->space_ == space ? one->weak_from_this().lock() : nullptr) return known;
    }
    auto made = std::make_shared<dma_buf_users>(space);
    made->next_ = std::exchange(all().first, made.get());
    if (made->next_ != nullptr) made->next_->previous_ = made.get();
    return made;
  }

  cpu_access cpu;

  /// A queue takes the place of one that has gone, so that the others keep theirs.
  void add_queue(const std::shared_ptr<device_queue>& queue) {
    const std::lock_guard lock(mutex_);
    auto place = std::ranges::find(devices_, queue.get(), &device::address);
    if (place == devices_.end()) {
      place = std::find_if(devices_.begin() + 1, devices_.end(), [](const device& one) { return one.queue.expired(); });
    }
    device& mine = place != devices_.end() ? *place : devices_.emplace_back();
    mine.queue = queue;
    mine.address = queue.get();
  }

  result<void> enter_host(access_mode mode) {
    std::unique_lock lock(mutex_);
    command_ended_.wait(lock, [&] { return !others_exclude(&device::commands, mode); });
    if (others_exclude(&device::uses, mode)) return busy("in use by a device");
    host_.enter(mode);
    return {};
  }

  void leave_host(access_mode mode) {
    const std::lock_guard lock(mutex_);
    host_.leave(mode);
  }

  /// A command does not wait for another, since a copy has two buffers and two copies could wait for each other.
  result<void> enter(const device_visit& visit) {
    std::unique_lock lock(mutex_);
    const auto meets = [&](users device::* kind) { return others_exclude(kind, visit.mode, &find(visit)); };
    if (visit.kind == device_access::use) command_ended_.wait(lock, [&] { return !meets(&device::commands); });
    if (host_.exclude(visit.mode)) return busy("mapped");
    if (meets(&device::uses) || meets(&device::commands)) return busy("in use by another device or context");
    count_of(visit).enter(visit.mode);
    return {};
  }

  void leave(const device_visit& visit) {
    const std::lock_guard lock(mutex_);
    count_of(visit).leave(visit.mode);
    command_ended_.notify_all();
  }

  /// Blocks until the commands that are in the way have run. Gives false if the time runs out first.
  result<bool> wait_for_queues(access_mode mode, time_limit limit = {}, const device_queue* apart_from = nullptr) {
    for (std::size_t nth = 1;; ++nth) {
      std::unique_lock lock(mutex_);
      if (nth == devices_.size()) return true;
      const std::shared_ptr<device_queue> queue = devices_[nth].queue.lock();
      lock.unlock();
      if (queue == nullptr || queue.get() == apart_from) continue;
      auto has_run = queue->wait_for({space_, 0, PTRDIFF_MAX}, mode, limit);
      if (!has_run.value_or(false)) return has_run;
    }
  }

 private:
  struct device {
    std::weak_ptr<device_queue> queue{};
    const device_queue* address = nullptr;
    users uses{};
    users commands{};
  };

  /// The records link to each other, so the list owns no memory that would outlive them.
  struct list {
    std::mutex mutex;
    dma_buf_users* first = nullptr;
  };

  static list& all() noexcept {
    static list records;
    return records;
  }

  [[gnu::cold]] static error busy(std::string_view state) {
    return fail(errc::busy, "the dma-buf is ", state, ", and one of the two would write it or has to have it alone");
  }

  device& find(const device_visit& visit) { return *std::ranges::find(devices_, visit.queue, &device::address); }
  users& count_of(const device_visit& visit) {
    return visit.kind == device_access::use ? find(visit).uses : find(visit).commands;
  }

  bool others_exclude(users device::* kind, access_mode mode, const device* mine = nullptr) const {
    return std::ranges::any_of(devices_, [&](const device& one) { return &one != mine && (one.*kind).exclude(mode); });
  }

  const std::uint64_t space_;
  dma_buf_users* previous_ = nullptr;
  dma_buf_users* next_ = nullptr;
  std::mutex mutex_;
  std::condition_variable command_ended_;
  users host_;
  std::vector<device> devices_;  // the first has no queue
};

}  // namespace haft::detail
