// Makes the end of some memory wait for the commands that devices have queued on it.
#pragma once

#include <haft/device/device.hpp>

#include <memory>
#include <utility>
#include <vector>

namespace haft::detail {

/// All that a root knows of a `device_queue`.
class awaitable_queue {
 public:
  awaitable_queue() = default;
  awaitable_queue(const awaitable_queue&) = delete;
  awaitable_queue& operator=(const awaitable_queue&) = delete;
  virtual ~awaitable_queue() = default;

  /// For a destructor. It waits for all commands on the memory, even on a thread where `wait_for` would refuse to.
  virtual result<void> outlast(const placement& memory) = 0;
};

/// The queues that have had commands on some memory. The destructor waits for those commands.
class awaited_queues {
 public:
  awaited_queues() = default;
  awaited_queues(awaited_queues&&) = default;
  awaited_queues& operator=(awaited_queues other) noexcept {
    std::swap(memory_, other.memory_);
    queues_.swap(other.queues_);
    return *this;
  }
  ~awaited_queues() {
    for (const auto& one : queues_) {
      if (const auto queue = one.lock()) static_cast<void>(queue->outlast(memory_));
    }
  }

  /// A template, so that only a file with a device's queue compiles it.
  template <std::derived_from<awaitable_queue> Queue>
  void add(const std::shared_ptr<Queue>& queue, const placement& memory) {
    memory_ = memory;
    std::erase_if(queues_, [](const auto& one) { return one.expired(); });
    for (const auto& one : queues_) {
      if (one.lock() == queue) return;
    }
    queues_.emplace_back(queue);
  }

 private:
  placement memory_;
  std::vector<std::weak_ptr<awaitable_queue>> queues_;
};

}  // namespace haft::detail
