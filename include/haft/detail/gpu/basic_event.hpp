// An API's public events, and lists of them.
#pragma once

#include <haft/detail/gpu/context_state.hpp>

#include <bit>
#include <concepts>
#include <initializer_list>
#include <ranges>
#include <span>
#include <vector>

namespace haft::detail::gpu {

/// A point in a context's commands, for an API whose events can be reached only through their context. It holds the
/// API's `Handle` and keeps that context alive. A null one counts as complete. Move-only.
template <class Handle>
class basic_event {
 public:
  basic_event() = default;
  basic_event(basic_event&&) noexcept = default;
  basic_event& operator=(basic_event other) noexcept {
    std::swap(state_, other.state_);
    std::swap(held_, other.held_);
    return *this;
  }
  ~basic_event() = default;

  /// Another reference to the same event, or null if this is.
  result<basic_event> share() const {
    return held_.share().transform([this](event shared) { return basic_event(state_, std::move(shared)); });
  }

  Handle get() const noexcept { return std::bit_cast<Handle>(held_.get()); }
  explicit operator bool() const noexcept { return static_cast<bool>(held_); }

  /// Blocks until the commands before it have run, and their downloads have reached the host.
  result<void> wait() const {
    if (!held_) return {};
    // An error that is left from an earlier call must not skip the wait, after which the caller may free memory.
    const result<void> entered = state_->enter(callbacks::keep);
    return then_run_callbacks(first_error(entered, state_->driver->await(held_)));
  }

  /// As `wait`, but it does not block.
  result<bool> is_complete() const {
    if (!held_) return true;
    HAFT_TRY(state_->enter(callbacks::keep));
    HAFT_TRY_ASSIGN(const event_state state, state_->driver->state_of(held_.get()));
    return then_run_callbacks(state.outcome).transform([&] { return state.has_ended; });
  }

  /// Runs `callback` once the event is complete. If this fails, the callback is left in its argument. Where the driver
  /// has no threads, as in GL, it runs in a later call with this context, or when a `make_current` scope ends.
  result<void> on_complete(release_callback&& callback) const {
    if (!held_) {
      callback.run_once();
      return {};
    }
    HAFT_TRY(state_->enter(callbacks::keep));
    HAFT_TRY(state_->driver->follow(std::array{held_.get()}));  // so that `finish` waits for it too
    HAFT_TRY_ASSIGN(auto ticket, release_queue::ticket::try_make());
    state_->releases->submit(std::move(ticket), {.callback = std::move(callback)}, *held_.share());
    return {};
  }

 private:
  template <class State, class Event>
  friend class basic_context;

  basic_event(std::shared_ptr<context_state> in, event held) noexcept : state_(std::move(in)), held_(std::move(held)) {}

  /// Callbacks run last, because one of them may destroy this event.
  result<void> then_run_callbacks(result<void> outcome) const noexcept {
    const std::shared_ptr<context_state> kept = state_;
    kept->releases->run_due();
    return outcome;
  }

  std::shared_ptr<context_state> state_;
  event held_;
};

/// Borrows events for one call: `done`, `{first, second}`, or a range. Each is an `Event` or the API's own handle,
/// and a null one is left out.
template <class Event>
class basic_wait_list {
  using handle_type = decltype(std::declval<const Event&>().get());

 public:
  struct entry {
    entry(const Event& of) noexcept : handle(of.get()) {}
    entry(handle_type of) noexcept : handle(of) {}

    handle_type handle;
  };

  basic_wait_list() = default;
  basic_wait_list(const Event& one) : basic_wait_list({entry(one)}) {}
  basic_wait_list(handle_type one) : basic_wait_list({entry(one)}) {}
  basic_wait_list(std::initializer_list<entry> several) { add(several); }
  template <std::ranges::input_range Range>
    requires std::convertible_to<std::ranges::range_reference_t<const Range>, entry>
  basic_wait_list(const Range& several) {
    add(several);
  }

  std::span<const handle_type> handles() const noexcept { return handles_; }

 private:
  void add(const auto& several) {
    for (const entry one : several) {
      if (one.handle != nullptr) handles_.push_back(one.handle);
    }
  }

  std::vector<handle_type> handles_;
};

}  // namespace haft::detail::gpu
