// The functions of EGL 1.4 and OpenGL ES 3.1 that haft calls. They are looked up at the first call.
#pragma once

#include <haft/detail/gpu/driver_library.hpp>

#include <EGL/egl.h>
#include <GLES3/gl31.h>

#include <array>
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

/// Android's libraries have no version in their names.
inline constexpr std::array egl_names{"libEGL.so.1", "libEGL.so"};
inline constexpr std::array gles_names{"libGLESv2.so.2", "libGLESv3.so", "libGLESv2.so"};

// NOLINTBEGIN(bugprone-macro-parentheses, readability-identifier-naming): the API's own names are declared
struct function_table {
#define HAFT_DETAIL_MEMBER(name) decltype(&::name) name = nullptr;
  HAFT_DETAIL_GLES_FUNCTIONS(HAFT_DETAIL_MEMBER)
#undef HAFT_DETAIL_MEMBER

  const char* missing = nullptr;  ///< The first function that was not found.

  function_table() noexcept {
    gpu::driver_library egl(egl_names);
    gpu::driver_library gles(gles_names);
    const auto find = [&]<class Function>(Function& function, const char* name) {
      function = reinterpret_cast<Function>((std::string_view(name).starts_with("egl") ? egl : gles).find(name));
      if (function == nullptr && missing == nullptr) missing = name;
    };
#define HAFT_DETAIL_FIND(name) find(name, #name);
    HAFT_DETAIL_GLES_FUNCTIONS(HAFT_DETAIL_FIND)
#undef HAFT_DETAIL_FIND
  }
};

/// Each shared library has its own, since a symbol that they shared would keep a plug-in loaded. Tests replace entries.
[[gnu::visibility("hidden")]] inline function_table& functions() noexcept {
  static function_table table;
  return table;
}

// In this namespace, each function's own name stands for its entry in the table.
#define HAFT_DETAIL_ENTRY(name) \
  inline constexpr auto& name = gpu::table_entry<functions, &function_table::name, 0>::call;
HAFT_DETAIL_GLES_FUNCTIONS(HAFT_DETAIL_ENTRY)
#undef HAFT_DETAIL_ENTRY
// NOLINTEND(bugprone-macro-parentheses, readability-identifier-naming)

}  // namespace haft::detail::gl
