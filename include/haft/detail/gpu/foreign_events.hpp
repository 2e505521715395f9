// Work on other queues that the context's own queue may have to wait for.
#pragma once

#include <haft/detail/base/out_of_memory.hpp>
#include <haft/detail/gpu/driver.hpp>

#include <algorithm>
#include <vector>

namespace haft::detail::gpu {

/// The events that the caller has passed to `use.end`, each with the memory that its work touches. The queue waits for
/// one only when that memory is next needed, so work on other memory goes on meanwhile.
class foreign_events {
 public:
  explicit foreign_events(driver& of) noexcept : driver_(of) {}

  result<void> add(const placement& memory, event_id done) {
    HAFT_TRY_ASSIGN(const bool is_pending, driver_.is_pending_elsewhere(done));
    if (!is_pending) return {};
    HAFT_TRY_ASSIGN(event shared, driver_.share(done));
    std::erase_if(pending_, [this](const pending& old) {
      const auto state = driver_.state_of(old.done.get());
      return state && state->has_ended && state->outcome;
    });
    HAFT_TRY(make_room(pending_));
    pending_.push_back({memory, std::move(shared)});
    return {};
  }

  /// Makes the queue wait for the events on this memory. One that has failed is reported once and dropped, since to
  /// wait for it would break the whole queue. The others are still waited for.
  result<void> put_before(const placement& memory) {
    result<void> trouble;
    std::erase_if(pending_, [&](const pending& entry) {
      if (!entry.memory.overlaps(memory)) return false;
      const result<void> handled = driver_.state_of(entry.done.get()).and_then([&](const event_state& state) {
        if (!state.outcome) trouble = first_error(trouble, failed_elsewhere(state.outcome.error()));
        return state.has_ended ? result<void>{} : driver_.follow(std::array{entry.done.get()});
      });
      trouble = first_error(trouble, handled);
      return handled.has_value();
    });
    return trouble;
  }

  /// Removes one of the events on this memory, or gives a null one.
  event take(const placement& memory) noexcept {
    const auto found = std::ranges::find_if(pending_, [&](const pending& one) { return one.memory.overlaps(memory); });
    if (found == pending_.end()) return {};
    event taken = std::move(found->done);
    pending_.erase(found);
    return taken;
  }

 private:
  struct pending {
    placement memory;
    event done;
  };

  [[gnu::cold]] static result<void> failed_elsewhere(const error& cause) {
    const auto message = [&] { return join("in work on another queue, ", cause.message()); };
    return error(cause.code(), message_from(message), cause.driver_code());
  }

  driver& driver_;
  std::vector<pending> pending_;
};

}  // namespace haft::detail::gpu
