#include "gl_calls.hpp"

#include "support/gl_table.hpp"

#include <EGL/egl.h>
#include <EGL/eglext.h>

#include <algorithm>
#include <cstdlib>
#include <string_view>
#include <utility>

namespace {

haft::test::gl_watch* watch = nullptr;
constexpr GLbitfield persistent = 0x40;

void require(bool rule_is_kept, std::string_view otherwise) {
  if (!rule_is_kept) watch->violations.emplace_back(otherwise);
}

bool fails_now(std::string_view function) {
  if (watch->fail_next != function) return false;
  watch->fail_next.clear();
  return true;
}

bool runs_out(std::string_view function) {
  if (!fails_now(function)) return false;
  watch->out_of_memory = true;
  return true;
}

GLuint bound_to(GLenum target) {
  GLint name = 0;
  const GLenum query = target == GL_SHADER_STORAGE_BUFFER ? GL_SHADER_STORAGE_BUFFER_BINDING : target;
  glGetIntegerv(query, &name);  // a copy target is its own query
  return static_cast<GLuint>(name);
}

void check_update(GLenum target) {
  require((watch->barriers_owed[bound_to(target)] & GL_BUFFER_UPDATE_BARRIER_BIT) == 0,
          "a transfer follows a shader with no GL_BUFFER_UPDATE_BARRIER_BIT");
}

GLint64 parameter_of(GLuint buffer, GLenum what) {
  const GLuint before = bound_to(GL_COPY_READ_BUFFER);
  GLint64 value = 0;
  glBindBuffer(GL_COPY_READ_BUFFER, buffer);
  glGetBufferParameteri64v(GL_COPY_READ_BUFFER, what, &value);
  glBindBuffer(GL_COPY_READ_BUFFER, before);
  return value;
}

/// Gives the buffer at one binding that a dispatch uses.
GLuint check_block(GLuint index) {
  GLint name = 0;
  GLint64 start = 0;
  GLint64 size = 0;
  GLint64 largest = 0;
  GLint alignment = 1;
  glGetIntegeri_v(GL_SHADER_STORAGE_BUFFER_BINDING, index, &name);
  glGetInteger64i_v(GL_SHADER_STORAGE_BUFFER_START, index, &start);
  glGetInteger64i_v(GL_SHADER_STORAGE_BUFFER_SIZE, index, &size);
  glGetInteger64v(GL_MAX_SHADER_STORAGE_BLOCK_SIZE, &largest);
  glGetIntegerv(GL_SHADER_STORAGE_BUFFER_OFFSET_ALIGNMENT, &alignment);
  const auto buffer = static_cast<GLuint>(name);
  require(buffer != 0, "a dispatch uses a binding with no buffer");
  if (buffer == 0) return 0;
  require(
      parameter_of(buffer, GL_BUFFER_MAPPED) == 0 || (parameter_of(buffer, GL_BUFFER_ACCESS_FLAGS) & persistent) != 0,
      "a dispatch uses a mapped buffer");
  require(start + size <= parameter_of(buffer, GL_BUFFER_SIZE), "a bound range ends after its buffer");
  require(size <= largest, "a bound range is longer than the largest block");
  require(start % alignment == 0, "a bound range is misaligned");
  require((watch->barriers_owed[buffer] & GL_SHADER_STORAGE_BARRIER_BIT) == 0,
          "a shader follows a shader with no GL_SHADER_STORAGE_BARRIER_BIT");
  return buffer;
}

void check_dispatch() {
  GLint program = 0;
  GLint blocks = 0;
  glGetIntegerv(GL_CURRENT_PROGRAM, &program);
  glGetProgramInterfaceiv(static_cast<GLuint>(program), GL_SHADER_STORAGE_BLOCK, GL_ACTIVE_RESOURCES, &blocks);
  std::vector<GLuint> used;
  for (GLint block = 0; block < blocks; ++block) {
    const GLenum property = GL_BUFFER_BINDING;
    GLint index = 0;
    glGetProgramResourceiv(static_cast<GLuint>(program), GL_SHADER_STORAGE_BLOCK, static_cast<GLuint>(block), 1,
                           &property, 1, nullptr, &index);
    used.push_back(check_block(static_cast<GLuint>(index)));
  }
  for (const GLuint buffer : used) watch->barriers_owed[buffer] = GL_ALL_BARRIER_BITS;
  watch->in_queue.insert(used.begin(), used.end());
}

bool may_delete() {
  const bool has_context = eglGetCurrentContext() != EGL_NO_CONTEXT;
  require(has_context, "a deletion with no context current");
  return has_context;
}

bool plays_resets() { return watch != nullptr && watch->resets != haft::test::gl_watch::robustness::as_driver; }

GLenum played_reset_status() {
  constexpr GLenum unknown_context_reset = 0x8255;
  const bool is_told = watch->notified_contexts.contains(eglGetCurrentContext());
  return is_told && std::exchange(watch->is_reset, false) ? unknown_context_reset : GL_NO_ERROR;
}

}  // namespace

namespace haft::test {

gl_watch::gl_watch() {
  link_gl_table();
  watch = this;
}
gl_watch::~gl_watch() { watch = nullptr; }
gl_watch::tally gl_watch::take() { return std::exchange(counts, {}); }

}  // namespace haft::test

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming, misc-use-internal-linkage): the linker's
// names
extern "C" {

decltype(eglQueryString) __real_eglQueryString;
const char* __wrap_eglQueryString(EGLDisplay display, EGLint name) {
  if (!plays_resets() || display == EGL_NO_DISPLAY || name != EGL_EXTENSIONS)
    return __real_eglQueryString(display, name);
  return "EGL_KHR_surfaceless_context EGL_EXT_create_context_robustness";
}

decltype(eglCreateContext) __real_eglCreateContext;
EGLContext __wrap_eglCreateContext(EGLDisplay display, EGLConfig config, EGLContext share_with, const EGLint* given) {
  if (!plays_resets()) return __real_eglCreateContext(display, config, share_with, given);
  std::vector<EGLint> others;
  bool notifies = false;
  for (; given[0] != EGL_NONE; given += 2) {
    if (given[0] == EGL_CONTEXT_OPENGL_RESET_NOTIFICATION_STRATEGY_EXT) {
      notifies = given[1] == EGL_LOSE_CONTEXT_ON_RESET_EXT;
    } else {
      others.insert(others.end(), given, given + 2);
    }
  }
  others.push_back(EGL_NONE);
  if (notifies && watch->resets == haft::test::gl_watch::robustness::refused) return EGL_NO_CONTEXT;
  EGLContext made = __real_eglCreateContext(display, config, share_with, others.data());
  if (notifies) watch->notified_contexts.insert(made);
  return made;
}

decltype(eglGetProcAddress) __real_eglGetProcAddress;
__eglMustCastToProperFunctionPointerType __wrap_eglGetProcAddress(const char* name) {
  if (!plays_resets() || !std::string_view(name).starts_with("glGetGraphicsResetStatus"))
    return __real_eglGetProcAddress(name);
  return reinterpret_cast<__eglMustCastToProperFunctionPointerType>(played_reset_status);
}

decltype(glGetError) __real_glGetError;
GLenum __wrap_glGetError() {
  if (watch == nullptr) return __real_glGetError();
  return std::exchange(watch->out_of_memory, false) ? GL_OUT_OF_MEMORY : __real_glGetError();
}

decltype(glGetIntegerv) __real_glGetIntegerv;
void __wrap_glGetIntegerv(GLenum name, GLint* value) {
  if (watch == nullptr) return __real_glGetIntegerv(name, value);
  __real_glGetIntegerv(name, value);
  if (name == GL_SHADER_STORAGE_BUFFER_OFFSET_ALIGNMENT && watch->offset_alignment != 0)
    *value = watch->offset_alignment;
}

decltype(glGetInteger64v) __real_glGetInteger64v;
void __wrap_glGetInteger64v(GLenum name, GLint64* value) {
  if (watch == nullptr) return __real_glGetInteger64v(name, value);
  __real_glGetInteger64v(name, value);
  if (name == GL_MAX_SHADER_STORAGE_BLOCK_SIZE && watch->max_block_bytes != 0) *value = watch->max_block_bytes;
}

decltype(glGetString) __real_glGetString;
const GLubyte* __wrap_glGetString(GLenum name) {
  const char* const played = name == GL_VENDOR ? std::getenv("HAFT_TEST_GL_VENDOR") : nullptr;
  if (name == GL_EXTENSIONS && watch != nullptr && watch->has_no_extensions)
    return reinterpret_cast<const GLubyte*>("");
  return played != nullptr ? reinterpret_cast<const GLubyte*>(played) : __real_glGetString(name);
}

decltype(glMemoryBarrier) __real_glMemoryBarrier;
void __wrap_glMemoryBarrier(GLbitfield bits) {
  if (watch == nullptr) return __real_glMemoryBarrier(bits);
  for (auto& [buffer, owed] : watch->barriers_owed) owed &= ~bits;
  __real_glMemoryBarrier(bits);
}

decltype(glDispatchCompute) __real_glDispatchCompute;
void __wrap_glDispatchCompute(GLuint x, GLuint y, GLuint z) {
  if (watch == nullptr) return __real_glDispatchCompute(x, y, z);
  if (runs_out("glDispatchCompute")) return;
  require(x <= 65535, "a dispatch has more groups than every driver takes");
  check_dispatch();
  ++watch->counts.dispatches;
  __real_glDispatchCompute(x, y, z);
}

decltype(glMapBufferRange) __real_glMapBufferRange;
void* __wrap_glMapBufferRange(GLenum target, GLintptr offset, GLsizeiptr bytes, GLbitfield access) {
  if (watch == nullptr) return __real_glMapBufferRange(target, offset, bytes, access);
  if (runs_out("glMapBufferRange")) return nullptr;
  check_update(target);
  if ((access & persistent) != 0) return __real_glMapBufferRange(target, offset, bytes, access);
  ++watch->counts.maps;
  watch->counts.maps_of_queued_buffers += watch->in_queue.count(bound_to(target));
  GLint64& largest = watch->counts.largest_mapped_buffer;
  largest = std::max(largest, parameter_of(bound_to(target), GL_BUFFER_SIZE));
  ((access & GL_MAP_READ_BIT) != 0 ? watch->counts.bytes_read : watch->counts.bytes_written) +=
      static_cast<std::size_t>(bytes);
  return __real_glMapBufferRange(target, offset, bytes, access);
}

decltype(glUnmapBuffer) __real_glUnmapBuffer;
GLboolean __wrap_glUnmapBuffer(GLenum target) {
  if (watch == nullptr) return __real_glUnmapBuffer(target);
  const GLboolean intact = __real_glUnmapBuffer(target);
  return fails_now("glUnmapBuffer") ? GLboolean{GL_FALSE} : intact;
}

decltype(glBufferData) __real_glBufferData;
void __wrap_glBufferData(GLenum target, GLsizeiptr bytes, const void* data, GLenum usage) {
  if (watch == nullptr) return __real_glBufferData(target, bytes, data, usage);
  if (!runs_out("glBufferData")) __real_glBufferData(target, bytes, data, usage);
}

decltype(glBufferSubData) __real_glBufferSubData;
void __wrap_glBufferSubData(GLenum target, GLintptr offset, GLsizeiptr bytes, const void* data) {
  if (watch == nullptr) return __real_glBufferSubData(target, offset, bytes, data);
  if (runs_out("glBufferSubData")) return;
  check_update(target);
  const std::string_view vendor = reinterpret_cast<const char*>(__wrap_glGetString(GL_VENDOR));
  require(!vendor.starts_with("NVIDIA") || !watch->in_queue.contains(bound_to(target)),
          "NVIDIA's glBufferSubData could overtake a queued command");
  watch->counts.bytes_written += static_cast<std::size_t>(bytes);
  __real_glBufferSubData(target, offset, bytes, data);
}

decltype(glCopyBufferSubData) __real_glCopyBufferSubData;
void __wrap_glCopyBufferSubData(GLenum from, GLenum to, GLintptr from_offset, GLintptr to_offset, GLsizeiptr bytes) {
  if (watch == nullptr) return __real_glCopyBufferSubData(from, to, from_offset, to_offset, bytes);
  if (runs_out("glCopyBufferSubData")) return;
  check_update(from);
  check_update(to);
  ++watch->counts.copy_commands;
  const auto is_pinned = [](GLenum target) {
    return (parameter_of(bound_to(target), GL_BUFFER_ACCESS_FLAGS) & persistent) != 0;
  };
  if (is_pinned(from)) watch->counts.bytes_written += static_cast<std::size_t>(bytes);
  if (is_pinned(to)) watch->counts.bytes_read += static_cast<std::size_t>(bytes);
  watch->in_queue.insert({bound_to(from), bound_to(to)});
  __real_glCopyBufferSubData(from, to, from_offset, to_offset, bytes);
}

decltype(glFinish) __real_glFinish;
void __wrap_glFinish() {
  if (watch == nullptr) return __real_glFinish();
  ++watch->counts.finishes;
  watch->in_queue.clear();
  watch->is_slow = false;
  __real_glFinish();
}

decltype(glClientWaitSync) __real_glClientWaitSync;
GLenum __wrap_glClientWaitSync(GLsync sync, GLbitfield flags, GLuint64 timeout) {
  if (watch == nullptr) return __real_glClientWaitSync(sync, flags, timeout);
  if (timeout != 0) {
    ++watch->counts.client_waits;
    watch->is_slow = false;
  }
  return timeout == 0 && watch->is_slow ? GL_TIMEOUT_EXPIRED : __real_glClientWaitSync(sync, flags, timeout);
}

decltype(glWaitSync) __real_glWaitSync;
void __wrap_glWaitSync(GLsync sync, GLbitfield flags, GLuint64 timeout) {
  if (watch == nullptr) return __real_glWaitSync(sync, flags, timeout);
  ++watch->counts.server_waits;
  __real_glWaitSync(sync, flags, timeout);
}

decltype(glGenBuffers) __real_glGenBuffers;
void __wrap_glGenBuffers(GLsizei count, GLuint* names) {
  if (watch == nullptr) return __real_glGenBuffers(count, names);
  __real_glGenBuffers(count, names);
  watch->buffers.insert(names, names + count);
}

decltype(glDeleteBuffers) __real_glDeleteBuffers;
void __wrap_glDeleteBuffers(GLsizei count, const GLuint* names) {
  if (watch == nullptr) return __real_glDeleteBuffers(count, names);
  for (GLsizei i = 0; may_delete() && i < count; ++i) {
    require(watch->buffers.erase(names[i]) == 1, "a buffer is deleted twice");
    watch->barriers_owed.erase(names[i]);
    watch->in_queue.erase(names[i]);
  }
  __real_glDeleteBuffers(count, names);
}

decltype(glCreateShaderProgramv) __real_glCreateShaderProgramv;
GLuint __wrap_glCreateShaderProgramv(GLenum type, GLsizei count, const GLchar* const* strings) {
  if (watch == nullptr) return __real_glCreateShaderProgramv(type, count, strings);
  if (runs_out("glCreateShaderProgramv")) return 0;
  ++watch->other_objects;
  require(count == 1, "a shader comes in several parts");
  std::string source = strings[0];
  for (const auto& [old, played] : watch->rewrites) {
    if (const std::size_t place = source.find(old); place != std::string::npos)
      source.replace(place, old.size(), played);
  }
  const char* const text = source.c_str();
  return __real_glCreateShaderProgramv(type, 1, &text);
}

decltype(glDeleteProgram) __real_glDeleteProgram;
void __wrap_glDeleteProgram(GLuint program) {
  if (watch == nullptr) return __real_glDeleteProgram(program);
  if (may_delete()) --watch->other_objects;
  __real_glDeleteProgram(program);
}

decltype(glFenceSync) __real_glFenceSync;
GLsync __wrap_glFenceSync(GLenum condition, GLbitfield flags) {
  if (watch == nullptr) return __real_glFenceSync(condition, flags);
  ++watch->other_objects;
  return __real_glFenceSync(condition, flags);
}

decltype(glDeleteSync) __real_glDeleteSync;
void __wrap_glDeleteSync(GLsync sync) {
  if (watch == nullptr) return __real_glDeleteSync(sync);
  if (may_delete()) --watch->other_objects;
  __real_glDeleteSync(sync);
}

}  // extern "C"
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming, misc-use-internal-linkage)
