// The test's side of OpenGL ES. subject_on.hpp says what a kit is.
#pragma once

#include "kits.hpp"

#include <haft/gles/gles.hpp>

namespace haft::test::model {

class gles_kit {
 public:
  using device = gles::buffer;
  const gles::context context = gles::context::open().value();

  gles_kit() = default;
  gles_kit(const gles_kit&) = delete;
  gles_kit& operator=(const gles_kit&) = delete;
  ~gles_kit() { glDeleteBuffers(static_cast<GLsizei>(names_.size()), names_.data()); }

  void add_foreign(std::span<const value> contents) {
    glGenBuffers(1, &names_.emplace_back());
    glBindBuffer(GL_ARRAY_BUFFER, names_.back());
    glBufferData(GL_ARRAY_BUFFER, static_cast<GLsizeiptr>(contents.size_bytes()), contents.data(), GL_DYNAMIC_COPY);
    glBindBuffer(GL_ARRAY_BUFFER, 0);
  }
  GLuint native(int foreign) const { return nth(names_, foreign); }
  gles::borrowed source(int foreign) const { return {native(foreign)}; }
  void peek(int foreign, std::span<value> start) const {
    with_values(native(foreign), 0, std::ssize(start) * std::int64_t{sizeof(value)}, GL_MAP_READ_BIT,
                [&](const value* found) { std::copy_n(found, start.size(), start.begin()); });
  }

  static std::vector<value> read(const auto& used) {
    const used_range range(used);
    std::vector<value> values;
    with_values(used.native(), range.begin, range.bytes, GL_MAP_READ_BIT,
                [&](const value* found) { values = gather(found + range.origin, used.layout()); });
    return values;
  }
  static void write(const auto& used, value first) {
    const used_range range(used);
    with_values(used.native(), range.begin, range.bytes, GL_MAP_READ_BIT | GL_MAP_WRITE_BIT,
                [&](value* found) { scatter(found + range.origin, used.layout(), first); });
  }

  static void allow_sharing(bool /*allowed*/) {}
  result<void> finish() const {
    HAFT_TRY(context.finish());
    return glGetError() == GL_NO_ERROR ? result<void>{} : error(errc::driver, "a GL error was left behind");
  }

 private:
  static void with_values(GLuint name, std::int64_t begin, std::int64_t bytes, GLbitfield access, auto work) {
    glMemoryBarrier(GL_BUFFER_UPDATE_BARRIER_BIT);
    glBindBuffer(GL_ARRAY_BUFFER, name);
    void* const mapped =
        glMapBufferRange(GL_ARRAY_BUFFER, static_cast<GLintptr>(begin), static_cast<GLsizeiptr>(bytes), access);
    if (mapped == nullptr) FAIL("glMapBufferRange failed with " << glGetError());
    work(static_cast<value*>(mapped));
    glUnmapBuffer(GL_ARRAY_BUFFER);
    glBindBuffer(GL_ARRAY_BUFFER, 0);
  }

  const decltype(std::declval<gles::context>().make_current()) current_ = context.make_current();
  std::vector<GLuint> names_;
};

}  // namespace haft::test::model
