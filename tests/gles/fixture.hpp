// A watched context for one test, and the caller's side of GL: its own buffers and shaders.
#pragma once

#include "gl_calls.hpp"
#include "support/test.hpp"

#include <haft/gles/gles.hpp>

#include <cstdlib>
#include <cstring>
#include <vector>

namespace haft::test {

/// The device that HAFT_TEST_DEVICE names, or else the first GPU or renderer. With none, the test fails.
inline gles::context open_gles() {
  const char* const name = std::getenv("HAFT_TEST_DEVICE");
  return gles::context::open(name != nullptr ? name : "").value();
}

/// A test must end with no rule broken and no object left behind.
struct strict_watch : gl_watch {
  explicit strict_watch(GLint64 block_bytes = 0, GLint alignment = 0) {
    max_block_bytes = block_bytes;
    offset_alignment = alignment;
  }
  ~strict_watch() {
    for (const std::string& violation : violations) FAIL_CHECK(violation);
    CHECK(buffers.empty());
    CHECK(other_objects == 0);
  }
};

/// The buffer is the caller's to delete.
inline GLuint make_buffer(std::size_t bytes, const void* contents = nullptr) {
  GLuint name = 0;
  glGenBuffers(1, &name);
  glBindBuffer(GL_COPY_WRITE_BUFFER, name);
  glBufferData(GL_COPY_WRITE_BUFFER, static_cast<GLsizeiptr>(bytes), contents, GL_DYNAMIC_COPY);
  glBindBuffer(GL_COPY_WRITE_BUFFER, 0);
  return name;
}

/// Behind haft's back.
template <class T>
std::vector<T> contents_of(GLuint buffer, std::size_t count) {
  std::vector<T> values(count);
  glMemoryBarrier(GL_BUFFER_UPDATE_BARRIER_BIT);
  glBindBuffer(GL_COPY_READ_BUFFER, buffer);
  const void* const mapped =
      glMapBufferRange(GL_COPY_READ_BUFFER, 0, static_cast<GLsizeiptr>(count * sizeof(T)), GL_MAP_READ_BIT);
  REQUIRE(mapped != nullptr);
  std::memcpy(values.data(), mapped, count * sizeof(T));
  glUnmapBuffer(GL_COPY_READ_BUFFER);
  glBindBuffer(GL_COPY_READ_BUFFER, 0);
  return values;
}

class compute_program {
 public:
  explicit compute_program(const char* source) : name_(glCreateShaderProgramv(GL_COMPUTE_SHADER, 1, &source)) {
    GLint linked = GL_FALSE;
    glGetProgramiv(name_, GL_LINK_STATUS, &linked);
    REQUIRE(linked == GL_TRUE);
  }
  compute_program(const compute_program&) = delete;
  compute_program& operator=(const compute_program&) = delete;
  ~compute_program() { glDeleteProgram(name_); }

  GLuint name() const { return name_; }

 private:
  GLuint name_;
};

/// Adds 1 to the floats at binding 0 that a `use` or a `gles::binding` of rank 2 describes.
class incrementer {
 public:
  void operator()(const auto& view) const {
    glUseProgram(program_.name());
    glUniform3i(0, static_cast<GLint>(view.offset()), static_cast<GLint>(view.stride(0)),
                static_cast<GLint>(view.stride(1)));
    glDispatchCompute(static_cast<GLuint>(view.extent(1)), static_cast<GLuint>(view.extent(0)), 1);
    glUseProgram(0);
  }

 private:
  compute_program program_{R"(#version 310 es
    layout(local_size_x = 1) in;
    layout(std430, binding = 0) buffer block { float data[]; };
    layout(location = 0) uniform ivec3 view;
    void main() { data[view.x + int(gl_WorkGroupID.y) * view.y + int(gl_WorkGroupID.x) * view.z] += 1.0; })"};
};

/// A context that is current for as long as this lives.
class gles_fixture {
 public:
  strict_watch watch;
  const gles::context context = open_gles();

  explicit gles_fixture(GLint64 max_block_bytes = 0, GLint offset_alignment = 0)
      : watch(max_block_bytes, offset_alignment) {
    watch.take();  // a context tries out the GPU's rounding when it is made
  }
  ~gles_fixture() {
    CHECK(succeeds(context.finish()));
    CHECK(glGetError() == GL_NO_ERROR);
    glDeleteBuffers(static_cast<GLsizei>(kept_.size()), kept_.data());
  }

  /// A buffer that the fixture deletes.
  GLuint keep(GLuint name) { return kept_.emplace_back(name); }
  template <class T>
  GLuint buffer_of(const std::vector<T>& values) {
    return keep(make_buffer(values.size() * sizeof(T), values.data()));
  }

  template <class T, class Layout>
  tensor<T, Layout, owned, gles::buffer> make(const Layout& of, const allocate_options& options = {}) const {
    return allocate<T, gles::buffer>(context, of, options).value();
  }

 private:
  gles::current_scope current_ = context.make_current().value();
  std::vector<GLuint> kept_;
};

}  // namespace haft::test
