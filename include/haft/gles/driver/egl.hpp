// Finds displays that need no window system, makes contexts on them, and switches the thread's current one.
#pragma once

#include <haft/gles/driver/callers_state.hpp>

#include <EGL/eglext.h>

#include <algorithm>
#include <memory>
#include <vector>

namespace haft::detail::gl {

[[gnu::cold]] inline error egl_error(std::string_view what) {
  const EGLint code = eglGetError();
  if (code == EGL_BAD_ACCESS)
    return {errc::busy, join(what, " failed: the context is current on another thread"), code};
  return {code == EGL_BAD_ALLOC ? errc::out_of_memory : errc::driver, join(what, " failed with EGL error ", code),
          code};
}

inline result<void> check_loaded() {
  if (functions().missing == nullptr) return {};
  return fail(errc::no_device, "no library has ", std::string_view(functions().missing),
              "; install EGL and OpenGL ES 3.1 with your GPU's driver, or Mesa to run on the CPU "
              "(on Debian and Ubuntu: apt install libegl1 libgles2 libegl-mesa0 libgl1-mesa-dri)");
}

template <class Function>
Function egl_function(const char* name) noexcept {
  return reinterpret_cast<Function>(eglGetProcAddress(name));
}

/// One for each EGL device, then Mesa's surfaceless one. Where EGL has neither platform, as on Android, the default.
inline std::vector<EGLDisplay> headless_displays() {
  const char* const extensions = eglQueryString(EGL_NO_DISPLAY, EGL_EXTENSIONS);
  std::vector<EGLDisplay> found;
  if (lists(extensions, "EGL_EXT_platform_base")) {
    const auto display_of = egl_function<PFNEGLGETPLATFORMDISPLAYEXTPROC>("eglGetPlatformDisplayEXT");
    if (lists(extensions, "EGL_EXT_platform_device") &&
        (lists(extensions, "EGL_EXT_device_enumeration") || lists(extensions, "EGL_EXT_device_base"))) {
      const auto query = egl_function<PFNEGLQUERYDEVICESEXTPROC>("eglQueryDevicesEXT");
      EGLint count = 0;
      if (query(0, nullptr, &count) != EGL_TRUE) count = 0;
      std::vector<EGLDeviceEXT> devices(static_cast<std::size_t>(count));
      if (count != 0 && query(count, devices.data(), &count) != EGL_TRUE) count = 0;
      devices.resize(static_cast<std::size_t>(count));
      for (EGLDeviceEXT device : devices) found.push_back(display_of(EGL_PLATFORM_DEVICE_EXT, device, nullptr));
    }
    if (lists(extensions, "EGL_MESA_platform_surfaceless")) {
      constexpr EGLenum surfaceless = 0x31DD;
      found.push_back(display_of(surfaceless, nullptr, nullptr));
    }
  }
  if (found.empty()) found.push_back(eglGetDisplay(EGL_DEFAULT_DISPLAY));
  std::erase(found, EGL_NO_DISPLAY);
  return found;
}

struct destroy_context {
  EGLDisplay display = EGL_NO_DISPLAY;
  void operator()(EGLContext context) const noexcept { eglDestroyContext(display, context); }
};
using own_context = std::unique_ptr<void, destroy_context>;

/// The display is never terminated. The application may have the same one, and EGL does not count its users, so
/// eglTerminate would destroy the application's contexts too.
inline result<own_context> create_context(EGLDisplay display) {
  if (eglInitialize(display, nullptr, nullptr) != EGL_TRUE) return egl_error("eglInitialize");
  const char* const extensions = eglQueryString(display, EGL_EXTENSIONS);
  if (!lists(extensions, "EGL_KHR_surfaceless_context")) {
    return fail(errc::unsupported, "the display lacks EGL_KHR_surfaceless_context; make a context and borrow it");
  }
  constexpr std::array<EGLint, 5> wanted{EGL_RENDERABLE_TYPE, EGL_OPENGL_ES3_BIT_KHR, EGL_SURFACE_TYPE, 0, EGL_NONE};
  EGLConfig config = nullptr;
  EGLint count = 0;
  if (eglChooseConfig(display, wanted.data(), &config, 1, &count) != EGL_TRUE) return egl_error("eglChooseConfig");
  if (count == 0) return fail(errc::unsupported, "the display has no configuration for OpenGL ES 3");

  struct callers_api {
    EGLenum api = eglQueryAPI();
    ~callers_api() { eglBindAPI(api); }
  } const callers;
  if (eglBindAPI(EGL_OPENGL_ES_API) != EGL_TRUE) return egl_error("eglBindAPI");
  const auto create = [&](bool notifies) {
    const std::array<EGLint, 7> attributes{EGL_CONTEXT_MAJOR_VERSION_KHR,
                                           3,
                                           EGL_CONTEXT_MINOR_VERSION_KHR,
                                           1,
                                           notifies ? EGL_CONTEXT_OPENGL_RESET_NOTIFICATION_STRATEGY_EXT : EGL_NONE,
                                           EGL_LOSE_CONTEXT_ON_RESET_EXT,
                                           EGL_NONE};
    return own_context(eglCreateContext(display, config, EGL_NO_CONTEXT, attributes.data()), {display});
  };
  // A driver tells of a reset of the GPU only if it was asked to. Else the buffers' contents are lost in silence.
  own_context made = lists(extensions, "EGL_EXT_create_context_robustness") ? create(true) : nullptr;
  if (!made) made = create(false);
  if (!made) return egl_error("eglCreateContext for OpenGL ES 3.1");
  return made;
}

/// Puts back a thread's context and surfaces. If it had none, or that fails, the thread is left with no context.
struct restore_context {
  EGLDisplay display = EGL_NO_DISPLAY;
  EGLSurface draw = EGL_NO_SURFACE;
  EGLSurface read = EGL_NO_SURFACE;
  EGLContext context = EGL_NO_CONTEXT;

  void operator()(EGLDisplay switched_on) const noexcept {
    if (context != EGL_NO_CONTEXT && eglMakeCurrent(display, draw, read, context) == EGL_TRUE) return;
    eglMakeCurrent(switched_on, EGL_NO_SURFACE, EGL_NO_SURFACE, EGL_NO_CONTEXT);
  }
};
using context_switch = std::unique_ptr<void, restore_context>;

/// Makes a context current until the result goes. If it is current already nothing changes, so it keeps its surfaces.
inline result<context_switch> switch_to(EGLDisplay display, EGLContext context) {
  const restore_context before{eglGetCurrentDisplay(), eglGetCurrentSurface(EGL_DRAW), eglGetCurrentSurface(EGL_READ),
                               eglGetCurrentContext()};
  if (before.context == context) return context_switch(nullptr, before);
  if (eglMakeCurrent(display, EGL_NO_SURFACE, EGL_NO_SURFACE, context) != EGL_TRUE) return egl_error("eglMakeCurrent");
  return context_switch(display, before);
}

}  // namespace haft::detail::gl
