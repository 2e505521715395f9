// The functions of EGL 1.4 and OpenGL ES 3.1 that haft calls. They are looked up at the first call.
#pragma once

#include <haft/detail/gpu/driver_library.hpp>

#include <EGL/egl.h>
#include <GLES3/gl31.h>

#include <array>
#include <cstdlib>
#include <string_view>

// clang-format off
#define HAFT_DETAIL_GLES_FUNCTIONS(X)                                                                                  \
  X(eglGetDisplay) X(eglInitialize) X(eglQueryString) X(eglGetProcAddress) X(eglGetError) X(eglChooseConfig)           \
  X(eglBindAPI) X(eglQueryAPI) X(eglCreateContext) X(eglDestroyContext) X(eglMakeCurrent) X(eglGetCurrentContext)      \
  X(eglGetCurrentDisplay) X(eglGetCurrentSurface)                                                                      \
  X(glGetError) X(glGetString) X(glGetIntegerv) X(glGetInteger64v) X(glGetIntegeri_v) X(glGetInteger64i_v)             \
  X(glGenBuffers) X(glDeleteBuffers) X(glIsBuffer) X(glBindBuffer) X(glBindBufferBase) X(glBindBufferRange)            \
  X(glBufferData) X(glBufferSubData) X(glCopyBufferSubData) X(glMapBufferRange) X(glUnmapBuffer)                       \
  X(glGetBufferParameteri64v) X(glMemoryBarrier) X(glFlush) X(glFinish) X(glFenceSync) X(glWaitSync)                   \
  X(glClientWaitSync) X(glDeleteSync) X(glDisable) X(glClear) X(glGenFramebuffers) X(glBindFramebuffer)                \
  X(glDeleteFramebuffers)                                                                                              \
  X(glCreateShaderProgramv) X(glGetProgramiv) X(glGetProgramInfoLog) X(glUseProgram) X(glDeleteProgram)                \
  X(glDispatchCompute)
// clang-format on

namespace haft::detail::gl {

inline constexpr int status_if_absent = 0;

#if defined(_WIN32)
/// Windows has no OpenGL ES of its own. These are ANGLE's names, and Mesa's.
inline constexpr std::array egl_names{"libEGL.dll"};
inline constexpr std::array gles_names{"libGLESv2.dll"};
#else
/// Android's libraries have no version in their names.
inline constexpr std::array egl_names{"libEGL.so.1", "libEGL.so"};
inline constexpr std::array gles_names{"libGLESv2.so.2", "libGLESv3.so", "libGLESv2.so"};
#endif

// NOLINTBEGIN(readability-identifier-naming): the API's own names are declared
struct function_table : gpu::basic_function_table {
  HAFT_DETAIL_GLES_FUNCTIONS(HAFT_DETAIL_TABLE_MEMBER)

  function_table() noexcept {
    gpu::driver_library egl(egl_names);
    gpu::driver_library gles(gles_names);
    const auto find = [&](const char* name) {
      return (std::string_view(name).starts_with("egl") ? egl : gles).find(name);
    };
    HAFT_DETAIL_GLES_FUNCTIONS(HAFT_DETAIL_TABLE_FIND)
  }
};

/// Each shared library has its own, since a symbol that they shared would keep a plug-in loaded. Tests replace entries.
HAFT_DETAIL_HIDDEN inline function_table& functions() noexcept {
  static function_table table;
  return table;
}

/// A context in a static variable that is older than the driver is destroyed after the driver's own exit handlers, and
/// NVIDIA's crashes on a call then. Call this once the driver has started, so that the table is emptied before that.
HAFT_DETAIL_HIDDEN inline void empty_table_at_exit() noexcept {
  static_cast<void>(std::atexit([] {
#define HAFT_DETAIL_GLES_FORGET(name) functions().name = nullptr;
    HAFT_DETAIL_GLES_FUNCTIONS(HAFT_DETAIL_GLES_FORGET)
#undef HAFT_DETAIL_GLES_FORGET
  }));
}

// In this namespace, each function's own name stands for its entry in the table.
HAFT_DETAIL_GLES_FUNCTIONS(HAFT_DETAIL_TABLE_ENTRY)
// NOLINTEND(readability-identifier-naming)

}  // namespace haft::detail::gl
