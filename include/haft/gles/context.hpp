// One EGL context of OpenGL ES 3.1 or later: the caller's, or a headless one.
#pragma once

#include <haft/detail/base/text.hpp>
#include <haft/gles/event.hpp>

#include <optional>
#include <string>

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
    EGLDisplay display = detail::gl::eglGetCurrentDisplay();
    const auto is_it = [&](const detail::gl::driver& one) { return one.display == display && one.native == native; };
    if (auto known = detail::gl::context_state::find(is_it)) return context(std::move(known));
    auto device = detail::gl::describe_current();
    HAFT_TRY(device);
    return context(detail::gl::context_state::make(display, native, nullptr, *device));
  }

  // There is no move, so that a context is never left without a state.
  context(const context&) = default;
  context& operator=(const context&) = default;
  ~context() = default;

  EGLContext native() const noexcept { return state_->gl.native; }
  EGLDisplay display() const noexcept { return state_->gl.display; }
  const device_info& device() const noexcept { return state_->gl.device; }
  bool is_current() const noexcept { return state_->gl.is_reachable(); }

  /// Makes it current with no surface, unless it is current already. Fails as busy while another thread has it.
  result<current_scope> make_current() const {
    auto switched = detail::gl::context_switch::to(display(), native());
    HAFT_TRY(switched);
    return current_scope(state_, std::move(*switched));
  }

  /// An event after all commands so far. It flushes them, so that another context of the share group can wait for it.
  result<event> mark() const {
    HAFT_TRY(state_->enter(detail::gpu::callbacks::run));
    return state_->gl.mark().transform([this](detail::gpu::event made) { return event(state_, std::move(made)); });
  }

  /// Takes over a sync object of this context's share group.
  event adopt(GLsync sync) const { return {state_, state_->gl.adopt(sync)}; }

  /// Makes all that is queued from now on wait for these events, of any context of the share group. It does not block.
  result<void> barrier(const wait_list& after) const {
    for (GLsync one : after.handles()) {
      if (detail::gl::context_state::find([&](const detail::gl::driver& other) {
            return &other != &state_->gl && other.has_download_before(one);
          })) {
        return detail::fail(errc::invalid_state,
                            "the event's own context has a download to deliver; wait for the event there first");
      }
    }
    for (GLsync one : after.handles()) HAFT_TRY(state_->gl.barrier(detail::gl::id_of(one)));
    return {};
  }

  /// Does what was left for this context by other threads, and blocks until all its commands have run.
  result<void> finish() const { return state_->finish(); }

  /// If the last copy of a borrowed context goes while that is not current, haft cannot delete what it still has there.
  /// It says so to this handler, which must not throw, or without one to stderr.
  void on_leak(std::function<void(const error&)> handler) const { state_->gl.on_leak(std::move(handler)); }

  friend bool operator==(const context&, const context&) = default;

 private:
  friend detail::gpu::contexts;

  explicit context(std::shared_ptr<detail::gl::context_state> state) noexcept : state_(std::move(state)) {}

  static result<context> open_on(EGLDisplay display) {
    auto own = detail::gl::create_context(display);
    HAFT_TRY(own);
    EGLContext native = own->get();
    const auto switched = detail::gl::context_switch::to(display, native);
    HAFT_TRY(switched);
    auto device = detail::gl::describe_current();
    HAFT_TRY(device);
    return context(detail::gl::context_state::make(display, native, std::move(*own), *device));
  }

  std::shared_ptr<detail::gl::context_state> state_;
};

}  // namespace haft::gles

template <>
inline constexpr bool haft::detail::is_scope<haft::gles::current_scope> = true;
