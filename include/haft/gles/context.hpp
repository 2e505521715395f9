// One EGL context of OpenGL ES 3.1 or later: the caller's, or a headless one.
#pragma once

#include <haft/detail/gpu/basic_context.hpp>
#include <haft/gles/driver/context_state.hpp>

#include <optional>
#include <string>

namespace haft::gles {

/// Holds a `GLsync`, from an asynchronous call, `context::mark` or `context::adopt`. To ask it anything, that context
/// must be current.
using event = detail::gpu::basic_event<GLsync>;
using fence = event;  ///< GL's own word for it.
using wait_list = detail::gpu::basic_wait_list<event>;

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
  friend class context;

  current_scope(std::shared_ptr<detail::gl::context_state> of, detail::gl::context_switch switched) noexcept
      : state_(std::move(of)), switched_(std::move(switched)) {}

  std::shared_ptr<detail::gl::context_state> state_;
  detail::gl::context_switch switched_;
};

/// Copies share one state, which roots and views keep alive; for a passthrough, the caller keeps a copy. Whatever
/// reaches GL fails as `invalid_state` unless the EGL context is current on the calling thread. Handles may be
/// destroyed on any thread: their buffers are then deleted at haft's next call with the context current. `barrier`
/// takes the events of any context of the share group.
class context : public detail::gpu::basic_context<detail::gl::context_state, event> {
 public:
  using basic_context::basic_context;

  /// Makes a headless context on the first GPU, or else on a software renderer. With a name, only devices count whose
  /// renderer or vendor contains it, in any case. It is not made current.
  static result<context> open(std::string_view name = {}) {
    HAFT_TRY(detail::gl::check_loaded());
    std::optional<context> fallback;
    detail::gpu::device_filter filter{name};
    std::string trouble;
    for (EGLDisplay display : detail::gl::headless_displays()) {
      const result<context> made = open_on(display);
      if (!made) {
        trouble = " (" + made.error().message() + ")";
      } else if (filter.accepts(made->device().name, made->device().vendor)) {
        if (made->device().is_gpu()) return *made;
        if (!fallback) fallback = *made;
      }
    }
    if (fallback) return *fallback;
    if (!filter.refused.empty()) return filter.no_match("OpenGL ES");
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
    EGLDisplay display = detail::gl::eglGetCurrentDisplay();
    const auto is_it = [&](const detail::gl::driver& one) { return one.display == display && one.native == native; };
    if (auto known = detail::gl::context_state::find(is_it)) return context(*known);
    HAFT_TRY_ASSIGN(const auto made, detail::gl::context_state::make(display, native, nullptr));
    return context(*made);
  }

  EGLContext native() const noexcept { return state_->gl.native; }
  EGLDisplay display() const noexcept { return state_->gl.display; }
  const device_info& device() const noexcept { return state_->gl.device; }
  bool is_current() const noexcept { return state_->gl.is_reachable(); }

  /// Makes it current with no surface, unless it is current already. Fails as busy while another thread has it.
  result<current_scope> make_current() const {
    HAFT_TRY_ASSIGN(detail::gl::context_switch switched, detail::gl::switch_to(display(), native()));
    return current_scope(state_, std::move(switched));
  }

  /// Takes over a sync object of this context's share group.
  event adopt(GLsync sync) const { return public_event(state_->gl.adopt(detail::gpu::id_of(sync))); }

  /// If the last copy of a borrowed context goes while that is not current, haft cannot delete what it still has there.
  /// It says so to this handler, which must not throw, or without one to stderr.
  void on_leak(std::function<void(const error&)> handler) const { state_->gl.on_leak(std::move(handler)); }

 private:
  static result<context> open_on(EGLDisplay display) {
    HAFT_TRY_ASSIGN(detail::gl::own_context own, detail::gl::create_context(display));
    EGLContext native = own.get();
    HAFT_TRY_ASSIGN(const detail::gl::context_switch switched, detail::gl::switch_to(display, native));
    HAFT_TRY_ASSIGN(const auto made, detail::gl::context_state::make(display, native, std::move(own)));
    return context(*made);
  }
};

}  // namespace haft::gles

template <>
inline constexpr bool haft::detail::is_scope<haft::gles::current_scope> = true;
