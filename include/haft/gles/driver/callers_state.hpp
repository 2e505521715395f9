// GL's error flags as results, and scopes that put the caller's state back.
#pragma once

#include <haft/core/result.hpp>
#include <haft/gles/driver/api.hpp>

#include <array>
#include <cstddef>
#include <string_view>
#include <utility>

namespace haft::detail::gl {

using gpu::lists;

// Values from the OpenGL ES registry that gl31.h lacks.
inline constexpr GLenum context_lost = 0x0507;
inline constexpr GLenum buffer_immutable_storage = 0x821F;
inline constexpr GLbitfield map_persistent_bit = 0x0040;
inline constexpr GLbitfield map_coherent_bit = 0x0080;
inline constexpr GLbitfield client_storage_bit = 0x0200;

inline GLint integer(GLenum name) noexcept {
  GLint value = 0;
  glGetIntegerv(name, &value);
  return value;
}

constexpr std::string_view error_name(GLenum code) noexcept {
  constexpr std::array names{"GL_INVALID_ENUM",
                             "GL_INVALID_VALUE",
                             "GL_INVALID_OPERATION",
                             "GL_STACK_OVERFLOW",
                             "GL_STACK_UNDERFLOW",
                             "GL_OUT_OF_MEMORY",
                             "GL_INVALID_FRAMEBUFFER_OPERATION",
                             "GL_CONTEXT_LOST"};
  return code >= GL_INVALID_ENUM && code <= context_lost ? names[code - GL_INVALID_ENUM] : "an error";
}

[[gnu::cold]] inline error gl_error(GLenum code, std::string_view what) {
  return {code == GL_OUT_OF_MEMORY ? errc::out_of_memory : errc::driver,
          message_from([&] { return join(what, " failed with ", error_name(code), " (", code, ")"); }), code};
}

/// The error flags that were set, then zeros. A driver may have several, and a lost context may never run out.
using error_flags = std::array<GLenum, 8>;

inline error_flags take_errors() noexcept {
  error_flags found{};
  for (GLenum& flag : found) {
    flag = glGetError();
    if (flag == GL_NO_ERROR) break;
  }
  return found;
}

/// For the calls since the last check. It leaves no flag set.
inline result<void> check(std::string_view what) {
  const GLenum code = take_errors().front();
  if (code == GL_NO_ERROR) return {};
  return gl_error(code, what);
}

/// Puts back what one generic buffer binding was.
class saved_binding {
 public:
  saved_binding(GLenum target, GLenum query) noexcept : target_(target), was_(static_cast<GLuint>(integer(query))) {}
  saved_binding(const saved_binding&) = delete;
  saved_binding& operator=(const saved_binding&) = delete;
  ~saved_binding() { glBindBuffer(target_, was_); }

 private:
  GLenum target_;
  GLuint was_;
};

/// Binds a buffer to one of the two copy targets, which mean nothing to drawing, for a scope.
template <GLenum Target, GLenum Query>
struct bound_to : saved_binding {
  explicit bound_to(GLuint buffer) noexcept : saved_binding(Target, Query) { glBindBuffer(Target, buffer); }
};
using bound_to_read = bound_to<GL_COPY_READ_BUFFER, GL_COPY_READ_BUFFER_BINDING>;
using bound_to_write = bound_to<GL_COPY_WRITE_BUFFER, GL_COPY_WRITE_BUFFER_BINDING>;

/// What an indexed binding holds. A size of 0 stands for the whole buffer.
template <GLenum Target, GLenum Binding, GLenum Start, GLenum Size>
struct indexed_binding {
  GLuint index = 0;
  GLuint buffer = 0;
  GLint64 start = 0;
  GLint64 size = 0;

  static indexed_binding at(GLuint index) noexcept {
    indexed_binding found{index};
    GLint name = 0;
    glGetIntegeri_v(Binding, index, &name);
    glGetInteger64i_v(Start, index, &found.start);
    glGetInteger64i_v(Size, index, &found.size);
    found.buffer = static_cast<GLuint>(name);
    return found;
  }

  /// Leaves the generic binding alone, which GL would set too.
  void apply() const noexcept {
    const saved_binding generic(Target, Binding);
    if (buffer == 0 || size == 0) {
      glBindBufferBase(Target, index, buffer);
    } else {
      glBindBufferRange(Target, index, buffer, static_cast<GLintptr>(start), static_cast<GLsizeiptr>(size));
    }
  }

  /// As `apply`, but a name that has been deleted meanwhile is replaced by 0, since binding it would make a new buffer.
  void restore() const noexcept { (glIsBuffer(buffer) == GL_TRUE ? *this : indexed_binding{index}).apply(); }
};
using storage_binding = indexed_binding<GL_SHADER_STORAGE_BUFFER, GL_SHADER_STORAGE_BUFFER_BINDING,
                                        GL_SHADER_STORAGE_BUFFER_START, GL_SHADER_STORAGE_BUFFER_SIZE>;
using uniform_binding =
    indexed_binding<GL_UNIFORM_BUFFER, GL_UNIFORM_BUFFER_BINDING, GL_UNIFORM_BUFFER_START, GL_UNIFORM_BUFFER_SIZE>;

/// GL has no call that sets an error flag, so this makes a mistake that does nothing else.
inline void set_error(GLenum code) noexcept {
  if (code == GL_INVALID_ENUM) {
    glDisable(GL_NONE);
  } else if (code == GL_INVALID_VALUE) {
    glDeleteBuffers(-1, nullptr);
  } else if (code == GL_INVALID_OPERATION) {
    const bound_to_read nothing(0);
    glUnmapBuffer(GL_COPY_READ_BUFFER);
  } else if (code == GL_INVALID_FRAMEBUFFER_OPERATION) {
    const auto was = static_cast<GLuint>(integer(GL_DRAW_FRAMEBUFFER_BINDING));
    GLuint incomplete = 0;
    glGenFramebuffers(1, &incomplete);
    glBindFramebuffer(GL_DRAW_FRAMEBUFFER, incomplete);
    glClear(GL_COLOR_BUFFER_BIT);
    glBindFramebuffer(GL_DRAW_FRAMEBUFFER, was);
    glDeleteFramebuffers(1, &incomplete);
  }
}

/// Takes the error flags that the caller has not read, and sets them again at its end.
class callers_flags {
 public:
  callers_flags() = default;
  callers_flags(const callers_flags&) = delete;
  callers_flags& operator=(const callers_flags&) = delete;
  ~callers_flags() {
    for (const GLenum code : flags_) set_error(code);
  }

  /// Fails if a flag cannot be set again, such as GL_OUT_OF_MEMORY. Unless haft returns it, the caller never sees it.
  result<void> check_settable() const {
    for (const GLenum code : flags_) {
      const bool can_be_set = code == GL_INVALID_ENUM || code == GL_INVALID_VALUE || code == GL_INVALID_OPERATION ||
                              code == GL_INVALID_FRAMEBUFFER_OPERATION;
      if (code != GL_NO_ERROR && !can_be_set) return gl_error(code, "a GL call before this one");
    }
    return {};
  }

 private:
  error_flags flags_ = take_errors();
};

}  // namespace haft::detail::gl
