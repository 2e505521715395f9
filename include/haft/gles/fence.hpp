// A point in a context's commands.
#pragma once

#include <haft/gles/context_state.hpp>

namespace haft::gles {

class context;

/// Holds a `GLsync`, from `context::mark` or `context::adopt`. A null one counts as complete. To ask it anything, that
/// context must be current. Move-only.
class fence {
 public:
  fence() = default;
  fence(fence&& other) noexcept : state_(std::move(other.state_)), sync_(std::exchange(other.sync_, nullptr)) {}
  fence& operator=(fence other) noexcept {
    std::swap(state_, other.state_);
    std::swap(sync_, other.sync_);
    return *this;
  }
  ~fence() {
    if (sync_ != nullptr) state_->discard({.sync = sync_});
  }

  GLsync get() const noexcept { return sync_; }
  explicit operator bool() const noexcept { return sync_ != nullptr; }

  /// Blocks until the commands before it have run.
  result<void> wait() const {
    constexpr GLuint64 second = 1'000'000'000;
    for (;;) {
      const result<bool> complete = wait_for(second);
      HAFT_TRY(complete);
      if (*complete) return {};
    }
  }

  /// Does not block.
  result<bool> is_complete() const { return wait_for(0); }

 private:
  friend context;

  fence(detail::gl::remains_slot in, GLsync sync) noexcept : state_(std::move(in)), sync_(sync) {}

  result<bool> wait_for(GLuint64 nanoseconds) const {
    if (sync_ == nullptr) return true;
    return state_->run([&]() -> result<bool> {
      const GLenum status = detail::gl::glClientWaitSync(sync_, GL_SYNC_FLUSH_COMMANDS_BIT, nanoseconds);
      HAFT_TRY(state_->check_not_lost());  // a lost context's fences count as signalled
      if (status == GL_WAIT_FAILED) return detail::gl::gl_error(detail::gl::take_errors().front(), "glClientWaitSync");
      return status != GL_TIMEOUT_EXPIRED;
    });
  }

  detail::gl::remains_slot state_;
  GLsync sync_ = nullptr;
};

}  // namespace haft::gles
