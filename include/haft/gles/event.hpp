// A point in a context's commands.
#pragma once

#include <haft/detail/gpu/wait_list.hpp>
#include <haft/gles/driver/context_state.hpp>

namespace haft::gles {

class context;

/// Holds a `GLsync`, from an asynchronous call, `context::mark` or `context::adopt`. A null one counts as complete. To
/// ask it anything, that context must be current. Move-only.
class event {
 public:
  event() = default;
  event(event&&) noexcept = default;
  event& operator=(event other) noexcept {
    std::swap(state_, other.state_);
    std::swap(held_, other.held_);
    return *this;
  }
  ~event() = default;

  /// Another reference to the same sync object, or null if this is.
  result<event> share() const {
    return held_.share().transform([this](detail::gpu::event shared) { return event(state_, std::move(shared)); });
  }

  GLsync get() const noexcept { return detail::gl::sync_of(held_.get()); }
  explicit operator bool() const noexcept { return static_cast<bool>(held_); }

  /// Blocks until the commands before it have run, and their downloads have reached the host.
  result<void> wait() const {
    if (!held_) return {};
    // An error that is left from an earlier call must not skip the wait, after which the caller may free memory.
    const result<void> entered = state_->enter(detail::gpu::callbacks::keep);
    return then_run_callbacks(detail::first_error(entered, state_->gl.await(held_)));
  }

  /// As `wait`, but it does not block.
  result<bool> is_complete() const {
    if (!held_) return true;
    HAFT_TRY(state_->enter(detail::gpu::callbacks::keep));
    HAFT_TRY_ASSIGN(const detail::gpu::event_state state, state_->gl.state_of(held_.get()));
    return then_run_callbacks(state.outcome).transform([&] { return state.has_ended; });
  }

  /// GL has no thread to call back from. So `callback` runs in a later call of haft's with this context, once the event
  /// is complete, or at the latest when a `make_current` scope ends. If this fails, the callback is left in its
  /// argument.
  result<void> on_complete(release_callback&& callback) const {
    if (!held_) {
      callback.run_once();
      return {};
    }
    HAFT_TRY(state_->enter(detail::gpu::callbacks::keep));
    HAFT_TRY(state_->gl.follow(held_.get()));  // so that `finish` waits for it, whichever context it is of
    HAFT_TRY_ASSIGN(auto ticket, detail::gpu::release_queue::ticket::try_make());
    state_->releases->submit(std::move(ticket), {.callback = std::move(callback)}, *held_.share());
    return {};
  }

 private:
  friend context;

  event(std::shared_ptr<detail::gl::context_state> in, detail::gpu::event held) noexcept
      : state_(std::move(in)), held_(std::move(held)) {}

  /// A callback may destroy this event, so they come last.
  result<void> then_run_callbacks(result<void> outcome) const noexcept {
    const std::shared_ptr<detail::gl::context_state> kept = state_;
    kept->releases->run_due();
    return outcome;
  }

  std::shared_ptr<detail::gl::context_state> state_;
  detail::gpu::event held_;
};

/// GL's own word for an event.
using fence = event;

using wait_list = detail::gpu::basic_wait_list<event, GLsync>;

}  // namespace haft::gles
