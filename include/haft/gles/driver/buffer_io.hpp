// Moves rows of bytes into, out of and between buffer objects. No driver mapping outlasts a call.
#pragma once

#include <haft/detail/gpu/driver.hpp>
#include <haft/gles/driver/callers_state.hpp>

#include <cstring>

namespace haft::detail::gl {

using gpu::byte_range;
using gpu::rectangle;

/// To move this many bytes costs about as much as one more call to the driver.
inline constexpr std::int64_t bytes_a_call_costs = 4096;

/// Orders the buffer commands and mappings that follow after what shaders have written. haft cannot know of every
/// dispatch, so each transfer starts with it.
inline void follow_shaders() noexcept { glMemoryBarrier(GL_BUFFER_UPDATE_BARRIER_BIT); }

/// Gives a buffer new storage. Commands that are queued keep the old.
inline result<void> set_storage(GLuint buffer, std::size_t bytes, GLenum usage, const void* contents) {
  const bound_to_write bound(buffer);
  glBufferData(GL_COPY_WRITE_BUFFER, static_cast<GLsizeiptr>(bytes), contents, usage);
  const GLenum code = take_errors().front();
  return code == GL_NO_ERROR ? result<void>{} : gl_error(code, join("glBufferData for ", bytes, " bytes"));
}

/// A byte of a buffer.
struct buffer_place {
  GLuint name;
  std::int64_t offset = 0;
};

/// Copies between two buffers, of which `local` stands for the rectangle's host side.
inline result<void> copy_rows(gpu::direction way, buffer_place local, buffer_place other, const rectangle& shape) {
  const bool uploads = way == gpu::direction::upload;
  const bound_to_read source(uploads ? local.name : other.name);
  const bound_to_write destination(uploads ? other.name : local.name);
  follow_shaders();
  shape.for_each_row([&](std::int64_t on_host, std::int64_t on_device, std::size_t bytes) {
    const auto here = static_cast<GLintptr>(local.offset + on_host);
    const auto there = static_cast<GLintptr>(other.offset + on_device);
    glCopyBufferSubData(GL_COPY_READ_BUFFER, GL_COPY_WRITE_BUFFER, uploads ? here : there, uploads ? there : here,
                        static_cast<GLsizeiptr>(bytes));
  });
  return check("glCopyBufferSubData");
}

/// Maps the rectangle's span in a buffer, and copies its rows from there if `access` has GL_MAP_READ_BIT, or else to
/// there.
inline result<void> map_rows(buffer_place at, const rectangle& shape, std::byte* address, GLbitfield access) {
  const std::size_t span = shape.span(&gpu::repeat::on_device);
  const bound_to_write bound(at.name);
  follow_shaders();
  auto* const mapped = static_cast<std::byte*>(
      glMapBufferRange(GL_COPY_WRITE_BUFFER, static_cast<GLintptr>(at.offset), static_cast<GLsizeiptr>(span), access));
  if (mapped == nullptr) {
    return gl_error(take_errors().front(), join("glMapBufferRange for ", span, " bytes of buffer ", at.name));
  }
  shape.for_each_row([&](std::int64_t on_host, std::int64_t on_device, std::size_t bytes) {
    if ((access & GL_MAP_READ_BIT) != 0) {
      std::memcpy(address + on_host, mapped + on_device, bytes);
    } else {
      std::memcpy(mapped + on_device, address + on_host, bytes);
    }
  });
  const bool is_intact = glUnmapBuffer(GL_COPY_WRITE_BUFFER) == GL_TRUE;
  HAFT_TRY(check("glUnmapBuffer"));
  if (is_intact) return {};
  return fail(errc::driver, "glUnmapBuffer says that the contents of buffer ", at.name, " were lost");
}

inline result<void> read_rows(buffer_place at, const rectangle& shape, std::byte* address) {
  return map_rows(at, shape, address, GL_MAP_READ_BIT);
}

/// Leaves the bytes between the rows as they are.
inline result<void> write_rows(buffer_place at, const rectangle& shape, std::byte* address) {
  if (shape.runs() > 1) {
    const bool has_gaps = std::cmp_greater(shape.span(&gpu::repeat::on_device), shape.bytes());
    return map_rows(at, shape, address, GL_MAP_WRITE_BIT | (has_gaps ? 0 : GL_MAP_INVALIDATE_RANGE_BIT));
  }
  const bound_to_write bound(at.name);
  follow_shaders();
  glBufferSubData(GL_COPY_WRITE_BUFFER, static_cast<GLintptr>(at.offset), static_cast<GLsizeiptr>(shape.width),
                  address);
  return check("glBufferSubData");
}

}  // namespace haft::detail::gl
