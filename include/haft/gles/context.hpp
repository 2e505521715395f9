// One EGL context of OpenGL ES 3.1 or later: the caller's, or a headless one.
#pragma once

#include <haft/detail/gpu/basic_context.hpp>
#include <haft/gles/driver/context_state.hpp>

#include <optional>
#include <string>

namespace haft::gles {

/// Holds a `GLsync`, from an asynchronous call, `context::mark` or `context::adopt`. To ask it anything, that context
/// must be current.
///
/// GL has no thread of its own, and so:
///
/// - A download to memory that is not pinned arrives when the caller waits for its event, finds it complete or calls
///   `finish`. `glFinish` does not deliver it. Until then, another context refuses to wait for that event.
/// - An upload reads memory that is not pinned during the call. So it first waits for downloads to that memory, and for
///   events that are not haft's own in this context.
/// - A host tensor that a copy has kept is released in a later call.
/// - `copy_async` waits for the device if it writes to an import that has no release callback, or reads a pinned one.
///   Such an import could end on a thread that cannot wait.
/// - Ending a mapping for writing waits for the device if its view has many short rows with gaps, even by
///   `unmap_async`.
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
///
/// To move to another thread, end the `make_current` scope on one and open one on the other. Without the context
/// current:
///
/// - The last mapping for writing ends with an error, and its values reach the buffer at the next call with the
///   context.
/// - `pending_mapping::wait` and `attachment::end` fail, and can be called again with the context. An attachment that
///   is destroyed cannot fetch its output.
/// - A `binding` ends with an error, and its index is not restored.
/// - The last copy of a context from `open` makes it current for a moment, and cleans up. For a borrowed one, see
///   `on_leak`.
///
/// haft's shaders take the current program, uniform binding 0 and storage bindings 0 to 3. It restores those, and the
/// generic buffer bindings. It could not restore the program while transform feedback is active, or if that was deleted
/// or has failed to link again. A copy or a fill then goes through a mapping, and an asynchronous one fails as
/// unsupported.
///
/// An error flag that the caller has not read yet fails no call. haft sets it again afterwards by a harmless mistake,
/// which a debug callback will see. GL_OUT_OF_MEMORY, GL_CONTEXT_LOST, GL_STACK_OVERFLOW and GL_STACK_UNDERFLOW cannot
/// be set again, so haft's next call returns them, unless it only ends a mapping or lets a buffer go.
///
/// If the program exits while the context is in a static variable that is older than the driver, haft calls the driver
/// no more and leaves its objects to the system.
class context : public detail::gpu::basic_context<detail::gl::context_state, event> {
 public:
  using basic_context::basic_context;

  /// Makes a headless context on the first GPU, or else on a software renderer. With a name, only devices count whose
  /// renderer or vendor contains it, in any case. It is not made current.
  ///
  /// It tries each EGL device and Mesa's surfaceless platform, or the default display where EGL has neither. It never
  /// calls `eglTerminate`, which would end the application's use of that display too.
  ///
  /// Where the display has EGL_EXT_create_context_robustness, it asks to be told of a reset of the GPU. Calls then fail
  /// as `driver` with GL_CONTEXT_LOST. EGL lets two contexts share objects only if both asked for that, so to make a
  /// share group, create its contexts yourself and borrow one.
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
  /// has that context already, the result is a copy of it. A shared library does not see the contexts of another, so
  /// pass it the result. haft passes on GL_CONTEXT_LOST, and leaves `glGetGraphicsResetStatus` to the caller.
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
  /// It says so to this handler, which must not throw, or without one to stderr. What is left stays until the EGL
  /// context is destroyed, and its callbacks do not run.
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
