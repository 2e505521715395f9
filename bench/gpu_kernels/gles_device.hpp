// The raw OpenGL ES calls that the benchmark of kernels measures against.
#pragma once

#include <haft/gles/gles.hpp>

#include <cstdint>
#include <cstring>
#include <span>

namespace kernel_bench {

/// Its GL objects go with the context.
class gles_device {
 public:
  static constexpr const char* api = "gles";
  using memory = haft::gles::buffer;
  using buffer = GLuint;
  const haft::gles::context gpu;

  explicit gles_device(const char* name) : gpu(haft::gles::context::open(name).value()) {}

  /// An import of the bare name would adopt it.
  static haft::gles::borrowed lent(buffer name) { return {name}; }

  static std::size_t largest_buffer() { return INT32_MAX; }

  static buffer make_buffer(std::size_t bytes) {
    GLuint made = 0;
    glGenBuffers(1, &made);
    glBindBuffer(GL_COPY_WRITE_BUFFER, made);
    glBufferData(GL_COPY_WRITE_BUFFER, static_cast<GLsizeiptr>(bytes), nullptr, GL_STATIC_COPY);
    return made;
  }

  static void write(buffer to, std::size_t offset, std::span<const std::byte> bytes) {
    glBindBuffer(GL_COPY_WRITE_BUFFER, to);
    glBufferSubData(GL_COPY_WRITE_BUFFER, static_cast<GLintptr>(offset), std::ssize(bytes), bytes.data());
  }

  /// Through another buffer, as a driver may move one that has been mapped to the host's memory for good.
  static void read(buffer from, std::span<std::byte> bytes) {
    GLuint between = 0;
    glGenBuffers(1, &between);
    glBindBuffer(GL_COPY_WRITE_BUFFER, between);
    glBufferData(GL_COPY_WRITE_BUFFER, std::ssize(bytes), nullptr, GL_STREAM_READ);
    glMemoryBarrier(GL_BUFFER_UPDATE_BARRIER_BIT);
    copy(from, between, bytes.size());
    std::memcpy(bytes.data(), glMapBufferRange(GL_COPY_WRITE_BUFFER, 0, std::ssize(bytes), GL_MAP_READ_BIT),
                bytes.size());
    glDeleteBuffers(1, &between);
  }

  static void copy(buffer from, buffer to, std::size_t bytes) {
    glBindBuffer(GL_COPY_READ_BUFFER, from);
    glBindBuffer(GL_COPY_WRITE_BUFFER, to);
    glCopyBufferSubData(GL_COPY_READ_BUFFER, GL_COPY_WRITE_BUFFER, 0, 0, static_cast<GLsizeiptr>(bytes));
  }
  static void finish() { glFinish(); }

  /// Launches a shader that does nothing with its two buffers.
  void launch_nothing(buffer from, buffer to) {
    const char* const text = "#version 310 es\nlayout(local_size_x = 128) in; void main() {}";
    if (nothing_ == 0) nothing_ = glCreateShaderProgramv(GL_COMPUTE_SHADER, 1, &text);
    glUseProgram(nothing_);
    glBindBufferBase(GL_SHADER_STORAGE_BUFFER, 0, from);
    glBindBufferBase(GL_SHADER_STORAGE_BUFFER, 1, to);
    glDispatchCompute(6, 1, 1);
    glMemoryBarrier(GL_SHADER_STORAGE_BARRIER_BIT);
  }

 private:
  haft::gles::current_scope current_ = gpu.make_current().value();
  GLuint nothing_ = 0;
};

}  // namespace kernel_bench
