// Lets a port learn when the accesses to a root have ended, and whether any of them wrote.
#pragma once

#include <haft/device/device.hpp>

#include <atomic>
#include <memory>
#include <mutex>
#include <utility>

namespace haft::detail {

/// Until `start` is called, an access pays for one load and takes no lock.
class access_watch {
 public:
  /// While `token` lives, each mapping, use and copy of the root shares it, so it ends with the last of them.
  void start(std::weak_ptr<const void> token) {
    const std::lock_guard lock(mutex_);
    token_ = std::move(token);
    was_written_ = false;
    has_started_ = true;
  }

  /// Gives the token of `start`, if there is one.
  std::shared_ptr<const void> add_access(access_mode mode) {
    if (!has_started_) return nullptr;
    const std::lock_guard lock(mutex_);
    if (writes(mode)) was_written_ = true;
    return token_.lock();
  }

  /// Whether anything has asked to write since `start`.
  bool was_written() const noexcept { return was_written_; }

 private:
  std::atomic<bool> has_started_ = false;
  std::atomic<bool> was_written_ = false;
  std::mutex mutex_;
  std::weak_ptr<const void> token_;
};

}  // namespace haft::detail
