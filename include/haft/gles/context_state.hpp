// What the copies of a context share, and the work that has to wait until it is current.
#pragma once

#include <haft/core/release_callback.hpp>
#include <haft/gles/access_table.hpp>
#include <haft/gles/driver/egl.hpp>
#include <haft/gles/word_shader.hpp>

#include <algorithm>
#include <bit>
#include <cstdio>
#include <functional>
#include <memory>
#include <mutex>
#include <vector>

namespace haft::detail::gl {

/// What a handle leaves behind. GL ignores a deletion on a thread without the context, so it may have to wait.
struct remains {
  GLuint buffer = 0;  // one hold on it
  GLsync sync = nullptr;
  release_callback callback{};
};

/// A root's lock is held while it is given memory, and a release callback may call that root.
enum class callbacks { run, keep };

class context_state : public std::enable_shared_from_this<context_state> {
 public:
  /// `own` is the same context if haft made it, and else null.
  context_state(EGLDisplay on, EGLContext context, own_context own, gles::device_info of)
      : display(on), native(context), device(std::move(of)), own_(std::move(own)) {}
  context_state(const context_state&) = delete;
  context_state& operator=(const context_state&) = delete;

  /// The caller's context is never made current here: its own thread might be about to do that, and would fail.
  ~context_state() {
    if (!own_) {
      close();
      return;
    }
    const bool was_current = is_current();
    {
      const auto switched = context_switch::to(display, native);
      close();
    }
    if (was_current) eglMakeCurrent(display, EGL_NO_SURFACE, EGL_NO_SURFACE, EGL_NO_CONTEXT);
  }

  EGLDisplay display;
  EGLContext native;
  const gles::device_info device;
  const bool has_buffer_storage = device.has_extension("GL_EXT_buffer_storage");
  const bool uploads_overtake = device.vendor.starts_with("NVIDIA");  // as in `store`
  access_table table;
  word_shader shader{device};

  bool is_current() const noexcept { return eglGetCurrentContext() == native; }

  result<void> check_current() const {
    if (is_current()) return {};
    return fail(errc::invalid_state,
                eglGetCurrentContext() == EGL_NO_CONTEXT ? "no EGL context is current on this thread"
                                                         : "another EGL context is current on this thread",
                "; make this one current first, as with gles::context::make_current");
  }

  /// The way to GL for all of haft. `work` returns a result.
  template <class Work>
  std::invoke_result_t<Work&> run(Work&& work, callbacks waiting = callbacks::run) {
    HAFT_TRY(check_current());
    HAFT_TRY(catch_up(waiting));
    HAFT_TRY(check_current());  // a callback may have ended the scope that made it so
    HAFT_TRY(take_unreported());
    if (is_lost_) return lost();
    return with_own_errors(work);
  }

  /// With the context current, after a wait for the device: fails if the GPU has been reset, as all calls then do.
  result<void> check_not_lost() {
    is_lost_ = is_lost_ || (reset_status_ != nullptr && reset_status_() != GL_NO_ERROR);
    if (is_lost_) return lost();
    return {};
  }

  /// Before the context stops being current, since haft may get no other call with it.
  void leave() noexcept {
    if (!is_current()) return;
    const result<void> written = catch_up(callbacks::run);
    unreported_ = first_error(unreported_, written);
  }

  /// With the context current, does what waited for that. It needs no memory, and a callback that it runs may call it
  /// again.
  result<void> catch_up(callbacks waiting) {
    result<void> written = send_writes();
    std::unique_lock lock(mutex_);
    const auto is_due = [&](const remains& one) { return !one.callback || waiting != callbacks::keep; };
    for (std::size_t most = waiting_.size(); most != 0 && is_current(); --most) {
      const auto next = std::ranges::find_if(waiting_, is_due);
      if (next == waiting_.end()) break;
      remains left = std::move(*next);
      waiting_.erase(next);
      lock.unlock();
      dispose(left);
      lock.lock();
    }
    return written;
  }

  /// With the context current. A name can be adopted again while a binding has it, and goes with the last hold.
  void hold(GLuint buffer) { ++holds_[buffer]; }

  bool is_held(GLuint buffer) const { return holds_.contains(buffer); }

  /// From any thread, once for each `remains_slot`. What mappings have written goes first, since the buffer may be its
  /// owner's again from here on.
  void discard(remains left) noexcept {
    if (is_current()) {
      const result<void> written = send_writes();
      unreported_ = first_error(unreported_, written);
      dispose(left);
      return;
    }
    if (left.buffer == 0 && left.sync == nullptr && !left.callback) return;
    const std::lock_guard lock(mutex_);
    waiting_.push_back(std::move(left));
  }

  /// False if a `gles::binding` has the index already.
  bool take_index(GLuint index) {
    const std::lock_guard lock(mutex_);
    return indices_.insert(index).second;
  }
  void give_index_back(GLuint index) noexcept {
    const std::lock_guard lock(mutex_);
    indices_.erase(index);
  }

  void on_leak(std::function<void(const error&)> handler) {
    const std::lock_guard lock(mutex_);
    on_leak_.swap(handler);
  }

 private:
  friend class remains_slot;

  using reset_query = GLenum(GL_APIENTRYP)();

  /// A reset is told only for a while, so haft leaves it to the caller to ask about a context of theirs.
  reset_query find_reset_query() const {
    if (!own_) return nullptr;
    if (device.version >= "OpenGL ES 3.2") return egl_function<reset_query>("glGetGraphicsResetStatus");
    if (device.has_extension("GL_KHR_robustness")) return egl_function<reset_query>("glGetGraphicsResetStatusKHR");
    if (device.has_extension("GL_EXT_robustness")) return egl_function<reset_query>("glGetGraphicsResetStatusEXT");
    return nullptr;
  }

  static error lost() {
    return {errc::driver, "the GPU was reset, and the context is lost with all its buffers; open a new one",
            context_lost};
  }

  /// A destructor may be the caller, so a flag that cannot be set again is kept for `run`, and holds up no write.
  result<void> send_writes() {
    if (!table.has_writes_due()) return {};
    const callers_flags callers;
    const result<void> earlier = callers.check_settable();
    unreported_ = first_error(unreported_, earlier);
    const result<void> written = table.write_back();
    return written ? written : first_error(earlier, written);
  }

  result<void> take_unreported() noexcept { return std::exchange(unreported_, {}); }

  void dispose(remains& left) noexcept {
    if (left.callback) glFinish();  // GL has no thread to call back from
    if (left.sync != nullptr) glDeleteSync(left.sync);
    if (left.buffer != 0 && --holds_[left.buffer] == 0) {
      holds_.erase(left.buffer);
      table.forget(left.buffer);
      glDeleteBuffers(1, &left.buffer);
    }
    left.callback.run_once();
  }

  void close() noexcept {
    if (is_current()) {
      const result<void> done = catch_up(callbacks::run);
      if (const result<void> all = first_error(take_unreported(), done); !all) report(all.error());
      shader.destroy();
      return;
    }
    const auto count = [this](auto has) { return std::count_if(waiting_.begin(), waiting_.end(), has); };
    const auto unrun = count([](const remains& left) { return static_cast<bool>(left.callback); });
    const auto others = count([](const remains& left) { return left.sync != nullptr; }) + (shader.is_built() ? 1 : 0);
    const bool leaks = !own_ && (!holds_.empty() || others != 0);  // haft's own context takes its objects with it
    if (!leaks && unrun == 0 && !table.has_writes_due()) return;
    report(fail(errc::invalid_state, "the last copy of a gles::context went while its EGL context was not current: ",
                holds_.size(), " buffers and ", others, " other objects stay until that is destroyed, and ", unrun,
                " release callbacks did not run", table.has_writes_due() ? "; a mapping's writes are lost" : ""));
  }

  void report(const error& what) const noexcept {
    if (on_leak_) {
      on_leak_(what);
    } else {
      std::fprintf(stderr, "haft: %s\n", what.message().c_str());
    }
  }

  own_context own_;
  reset_query reset_status_ = find_reset_query();
  bool is_lost_ = false;
  std::map<GLuint, std::size_t> holds_;
  result<void> unreported_;  // what a destructor met, for the next call to return

  std::mutex mutex_;              // for what follows
  std::vector<remains> waiting_;  // with room for one more from each slot
  std::size_t slots_ = 0;
  std::set<GLuint> indices_;
  std::function<void(const error&)> on_leak_;
};

/// Keeps a context's state alive, with room for one handle's remains, so that a destructor needs no memory.
class remains_slot {
 public:
  remains_slot() = default;
  explicit remains_slot(std::shared_ptr<context_state> in) : state_(std::move(in)) {
    const std::lock_guard lock(state_->mutex_);
    state_->waiting_.reserve(std::bit_ceil(state_->waiting_.size() + state_->slots_ + 1));
    ++state_->slots_;
  }
  remains_slot(remains_slot&&) = default;
  remains_slot& operator=(remains_slot other) noexcept {
    state_.swap(other.state_);
    return *this;
  }
  ~remains_slot() {
    if (!state_) return;
    const std::lock_guard lock(state_->mutex_);
    --state_->slots_;
  }

  explicit operator bool() const noexcept { return state_ != nullptr; }
  context_state* operator->() const noexcept { return state_.get(); }

 private:
  std::shared_ptr<context_state> state_;
};

}  // namespace haft::detail::gl
