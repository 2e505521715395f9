// The semaphores by which one queue waits for another of a different API, with no wait on the host.
#pragma once

#include <haft/detail/base/out_of_memory.hpp>
#include <haft/detail/gpu/sharing_driver.hpp>

#include <algorithm>
#include <memory>
#include <vector>

namespace haft::detail::gpu {

/// They are binary, since that is the kind that all four APIs import. One may be signalled again only when its last
/// wait has run, so a producer that runs ahead needs several.
class semaphore_ring {
 public:
  /// Both drivers outlive it.
  semaphore_ring(driver& from, driver& to) noexcept : from_(&from), to_(&to) {}

  bool links(const driver& from, const driver& to) const noexcept { return from_ == &from && to_ == &to; }
  bool needs(const driver& one) const noexcept { return from_ == &one || to_ == &one; }

  /// Makes the second queue wait for all that is in the first. The buffers are the same memory on each side. `maker`
  /// supplies new semaphores, and may be null. If this gives false, nothing has been ordered.
  bool order(buffer_id given, buffer_id taken, sharing_driver* maker) noexcept {
    if (is_refused_ || !bring_free_one_to_front(maker)) return false;
    link& next = links_.front();
    auto waited = or_out_of_memory([&]() -> result<event> {
      HAFT_TRY(next.signaller->signal(given));
      HAFT_TRY(next.waiter->wait(taken));
      return to_->marker();
    });
    if (!waited) {
      links_.erase(links_.begin());  // it may have been left signalled
      return false;
    }
    next.waited = std::move(*waited);
    std::rotate(links_.begin(), links_.begin() + 1, links_.end());
    return true;
  }

 private:
  /// Beyond so many hand-overs in flight, the host waits for the oldest.
  static constexpr std::size_t most_links = 8;

  struct link {
    std::unique_ptr<semaphore> signaller;
    std::unique_ptr<semaphore> waiter;
    event waited{};
  };

  bool bring_free_one_to_front(sharing_driver* maker) noexcept {
    if (!links_.empty() && to_->has_ended(links_.front().waited)) return true;
    if (maker == nullptr || links_.size() == most_links) {
      return !links_.empty() && check_may_wait() && to_->await(links_.front().waited);
    }
    const result<void> added = or_out_of_memory([&]() -> result<void> {
      HAFT_TRY_ASSIGN(const sys::unique_fd made, maker->make_semaphore());
      HAFT_TRY_ASSIGN(auto signaller, from_->sharing()->import_semaphore(made.get()));
      HAFT_TRY_ASSIGN(auto waiter, to_->sharing()->import_semaphore(made.get()));
      links_.insert(links_.begin(), {std::move(signaller), std::move(waiter)});
      return {};
    });
    // A driver that refuses the very first is not asked again.
    is_refused_ = !added && links_.empty() && added.error().code() != errc::out_of_memory;
    return added.has_value();
  }

  driver* from_;
  driver* to_;
  std::vector<link> links_;  // the one that was used longest ago first
  bool is_refused_ = false;
};

}  // namespace haft::detail::gpu
