// One EGL context of OpenGL ES 3.1 or later: the caller's, or a headless one.
#pragma once

#include <haft/detail/base/text.hpp>
#include <haft/gles/fence.hpp>
#include <haft/gles/state_list.hpp>

#include <optional>
#include <string>

namespace haft::detail::gl {
struct contexts;
}

namespace haft::gles {

/// Keeps a context current on this thread. At its end it does what other threads have left for the context, and puts
/// back the one that was current. End such scopes on their own thread, newest first.
class [[nodiscard]] current_scope {
 public:
  current_scope(current_scope&&) noexcept = default;
  current_scope& operator=(current_scope&&) = delete;
  ~current_scope() {
    if (state_) state_->leave();
  }

 private:
  friend context;

  current_scope(std::shared_ptr<detail::gl::context_state> of, detail::gl::context_switch switched) noexcept
      : state_(std::move(of)), switched_(std::move(switched)) {}

  std::shared_ptr<detail::gl::context_state> state_;
  detail::gl::context_switch switched_;
};

/// Copies share one state, which roots and views keep alive; for a passthrough, the caller keeps a copy. Whatever
/// reaches GL fails as `invalid_state` unless the EGL context is current on the calling thread. Handles may be
/// destroyed on any thread: their buffers are then deleted at haft's next call with the context current.
class context {
 public:
  /// Makes a headless context on the first GPU, or else on a software renderer. With a name, only devices count whose
  /// renderer or vendor contains it, in any case. It is not made current.
  static result<context> open(std::string_view name = {}) {
    HAFT_TRY(detail::gl::check_loaded());
    std::optional<context> fallback;
    std::string names;
    std::string trouble;
    for (EGLDisplay display : detail::gl::headless_displays()) {
      const result<context> made = open_on(display);
      if (!made) {
        trouble = " (" + made.error().message() + ")";
        continue;
      }
      const device_info& found = made->device();
      if (!detail::contains_ignoring_case(found.name, name) && !detail::contains_ignoring_case(found.vendor, name)) {
        const std::string entry = found.name + " (" + found.vendor + ")";
        if (names.find(entry) == std::string::npos) names += (names.empty() ? "" : ", ") + entry;
      } else if (found.is_gpu()) {
        return *made;
      } else if (!fallback) {
        fallback = *made;
      }
    }
    if (fallback) return *fallback;
    if (!names.empty()) {
      return detail::fail(errc::no_device, "no OpenGL ES device is named \"", name, "\"; there are: ", names);
    }
    return detail::fail(errc::no_device, "no OpenGL ES 3.1 device was found", trouble,
                        "; install your GPU's EGL driver, or Mesa to run on the CPU "
                        "(on Debian and Ubuntu: apt install libegl-mesa0 libgl1-mesa-dri)");
  }

  /// Works in the EGL context that is current on this thread, which must outlive the result and all its copies. If haft
  /// has that context already, the result is a copy of it.
  static result<context> borrow_current() {
    HAFT_TRY(detail::gl::check_loaded());
    EGLContext native = detail::gl::eglGetCurrentContext();
    if (native == EGL_NO_CONTEXT) {
      return detail::fail(errc::invalid_state, "no EGL context is current on this thread; context::open makes one");
    }
    if (auto known = detail::gl::listed_state::find(detail::gl::eglGetCurrentDisplay(), native))
      return context(std::move(known));
    auto device = detail::gl::describe_current();
    HAFT_TRY(device);
    return context(
        detail::gl::listed_state::make(detail::gl::eglGetCurrentDisplay(), native, nullptr, std::move(*device)));
  }

  // There is no move, so that a context is never left without a state.
  context(const context&) = default;
  context& operator=(const context&) = default;
  ~context() = default;

  EGLContext native() const noexcept { return state_->native; }
  EGLDisplay display() const noexcept { return state_->display; }
  const device_info& device() const noexcept { return state_->device; }
  bool is_current() const noexcept { return state_->is_current(); }

  /// Makes it current with no surface, unless it is current already. Fails as busy while another thread has it.
  result<current_scope> make_current() const {
    auto switched = detail::gl::context_switch::to(display(), native());
    HAFT_TRY(switched);
    return current_scope(state_, std::move(*switched));
  }

  /// A fence after all commands so far. It flushes them, so that another context of the share group can wait for it.
  result<fence> mark() const {
    return state_->run([&]() -> result<fence> {
      detail::gl::remains_slot slot(state_);
      fence made(std::move(slot), detail::gl::glFenceSync(GL_SYNC_GPU_COMMANDS_COMPLETE, 0));
      detail::gl::glFlush();
      HAFT_TRY(detail::gl::check("glFenceSync"));
      return made;
    });
  }

  /// Takes over a sync object of this context's share group.
  fence adopt(GLsync sync) const { return {detail::gl::remains_slot(state_), sync}; }

  /// Does what was left for this context by other threads, and blocks until all its commands have run.
  result<void> finish() const {
    return state_->run([this]() -> result<void> {
      detail::gl::glFinish();
      HAFT_TRY(state_->check_not_lost());
      return detail::gl::check("glFinish");
    });
  }

  /// If the last copy of a borrowed context goes while that is not current, haft cannot delete what it still has there.
  /// It says so to this handler, which must not throw, or without one to stderr.
  void on_leak(std::function<void(const error&)> handler) const { state_->on_leak(std::move(handler)); }

  friend bool operator==(const context&, const context&) = default;

 private:
  friend detail::gl::contexts;

  explicit context(std::shared_ptr<detail::gl::context_state> state) noexcept : state_(std::move(state)) {}

  static result<context> open_on(EGLDisplay display) {
    auto own = detail::gl::create_context(display);
    HAFT_TRY(own);
    EGLContext native = own->get();
    const auto switched = detail::gl::context_switch::to(display, native);
    HAFT_TRY(switched);
    auto device = detail::gl::describe_current();
    HAFT_TRY(device);
    return context(detail::gl::listed_state::make(display, native, std::move(*own), std::move(*device)));
  }

  std::shared_ptr<detail::gl::context_state> state_;
};

}  // namespace haft::gles

namespace haft::detail {

template <>
inline constexpr bool is_scope<gles::current_scope> = true;

/// Between a context and its state.
struct gl::contexts {
  static context_state& state(const gles::context& of) noexcept { return *of.state_; }
  static gles::context holding(context_state& of) { return gles::context(of.shared_from_this()); }
};

}  // namespace haft::detail
