// The part of a root's shared state that is the same on every device: its lock, its leases and its pauses.
#pragma once

#include <haft/detail/handle/access_watch.hpp>
#include <haft/detail/handle/memory_rules.hpp>

#include <atomic>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

namespace haft::detail {

class root_state {
 public:
  std::atomic<std::size_t> leases{0};
  /// Counts the changes of the root's layout, so that whoever remembers its shape can tell that it is out of date.
  std::atomic<std::size_t> resizes{0};
  /// The bytes of the root's elements after the last of those. A copy of an `any_tensor` may not have seen it.
  std::atomic<std::int64_t> resized_to{0};
  access_watch watch;
  /// Keeps loaded the code that made the root, if that can be unloaded.
  std::shared_ptr<const void> code;

  memory_rules rules() const {
    const std::lock_guard lock(rules_mutex_);
    return rules_;
  }

  void set_rules(const memory_rules& given) {
    const std::lock_guard lock(rules_mutex_);
    rules_ = given;
  }

  result<void> check_idle() const {
    const std::size_t open = leases;
    if (open == 0) return {};
    return fail(errc::busy, "the tensor or a view of it is mapped or in use (", open, " open); end that first");
  }

  /// Until `resume`, whoever asks for the memory waits, so several roots can change as one. Gives false, and does
  /// nothing, if there is a lease. Pauses nest.
  bool pause() {
    const std::lock_guard lock(mutex_);
    if (leases != 0) return false;
    ++pauses_;
    return true;
  }

  void resume() {
    const std::lock_guard lock(mutex_);
    if (--pauses_ == 0) resumed_.notify_all();
  }

  /// Call it before wrapping a handle's pointer in another `shared_ptr`. The wrapper's count would not show the views
  /// that still have the inner pointer, so the root remembers that one and looks at its count too.
  void remember_inner(const auto& inner) {
    const std::weak_ptr<const void> pointer = inner;
    const std::lock_guard lock(mutex_);
    std::erase_if(inner_, [&](const auto& known) {
      return known.expired() || (!known.owner_before(pointer) && !pointer.owner_before(known));
    });
    inner_.emplace_back(inner);
  }

 protected:
  std::unique_lock<std::mutex> lock() const { return std::unique_lock(mutex_); }

  std::unique_lock<std::mutex> lock_unpaused() const {
    std::unique_lock lock(mutex_);
    while (pauses_ != 0) resumed_.wait(lock);
    return lock;
  }

  /// Whether the root's own handle, whose pointer has this count, is all that has the root. Only under the lock.
  bool is_unused(long root_count) const noexcept {
    for (const std::weak_ptr<const void>& known : inner_) {
      if (known.use_count() > 1) return false;
    }
    return leases == 0 && root_count == 1;
  }

 private:
  mutable std::mutex mutex_;
  mutable std::condition_variable resumed_;
  unsigned pauses_ = 0;
  mutable std::mutex rules_mutex_;  // its own, since an import reads the rules under the other
  memory_rules rules_;
  std::vector<std::weak_ptr<const void>> inner_;
};

/// Keeps a root's state alive and its memory in place. A null pin, as a passthrough has, does nothing.
class pin {
 public:
  pin() = default;
  explicit pin(std::shared_ptr<root_state> root) noexcept : root_(std::move(root)) { ++root_->leases; }
  pin(pin&&) = default;
  pin& operator=(pin&& other) noexcept {
    pin moved(std::move(other));
    root_.swap(moved.root_);
    return *this;
  }
  ~pin() {
    if (root_) --root_->leases;
  }

 private:
  std::shared_ptr<root_state> root_;
};

/// A lease that is just for a look at `memory.info` pins nothing, so it makes nobody else fail as busy.
enum class hold { pinned, look };

}  // namespace haft::detail
