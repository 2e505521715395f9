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
    HAFT_TRY(state_->enter());
    HAFT_TRY(state_->gl.await(held_));
    state_->releases->run_due();
    return {};
  }

  /// As `wait`, but it does not block.
  result<bool> is_complete() const {
    if (!held_) return true;
    HAFT_TRY(state_->enter());
    HAFT_TRY_ASSIGN(const detail::gpu::event_state state, state_->gl.state_of(held_.get()));
    HAFT_TRY(state.outcome);
    return state.has_ended;
  }

  /// GL has no thread to call back from. So `callback` runs in the first of haft's calls with this context that finds
  /// the event complete, and all that was queued before now. If this fails, the callback is left in its argument.
  result<void> on_complete(release_callback&& callback) const {
    if (!held_) {
      callback.run_once();
      return {};
    }
    HAFT_TRY(state_->enter());
    HAFT_TRY(state_->gl.follow(held_.get()));
    HAFT_TRY_ASSIGN(auto ticket, detail::gpu::release_queue::ticket::try_make());
    state_->releases->submit(std::move(ticket), {.callback = std::move(callback)});
    return {};
  }

 private:
  friend context;

  event(std::shared_ptr<detail::gl::context_state> in, detail::gpu::event held) noexcept
      : state_(std::move(in)), held_(std::move(held)) {}

  std::shared_ptr<detail::gl::context_state> state_;
  detail::gpu::event held_;
};

/// GL's own word for an event.
using fence = event;

using wait_list = detail::gpu::basic_wait_list<event, GLsync>;

}  // namespace haft::gles
