// Lets the owner of some memory wait for the commands that a device has queued on it, without knowing the device.
#pragma once

#include <haft/device/device.hpp>

#include <algorithm>
#include <chrono>
#include <memory>
#include <optional>
#include <vector>

namespace haft::detail {

/// Null means that there is no limit.
using time_limit = std::optional<std::chrono::steady_clock::time_point>;

/// Those who wait hold it by a `std::weak_ptr`. It lives for as long as it has commands that have not run.
class device_queue {
 public:
  device_queue() = default;
  device_queue(const device_queue&) = delete;
  device_queue& operator=(const device_queue&) = delete;
  virtual ~device_queue() = default;

  /// Blocks until the commands that are in the way of such an access have run. Gives false if the time runs out first.
  virtual result<bool> wait_for(const placement& memory, access_mode mode, time_limit limit) = 0;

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

  void add(const std::shared_ptr<device_queue>& queue, const placement& memory) {
    memory_ = memory;
    std::erase_if(queues_, [](const auto& one) { return one.expired(); });
    if (std::ranges::none_of(queues_, [&](const auto& one) { return one.lock() == queue; })) queues_.push_back(queue);
  }

 private:
  placement memory_;
  std::vector<std::weak_ptr<device_queue>> queues_;
};

}  // namespace haft::detail
