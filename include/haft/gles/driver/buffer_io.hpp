// Moves rows of bytes into, out of and between buffer objects. No driver mapping outlasts a call.
#pragma once

#include <haft/detail/gpu/driver.hpp>
#include <haft/gles/driver/programs.hpp>

#include <cstring>

namespace haft::detail::gl {

using gpu::byte_range;
using gpu::rectangle;

/// To move this many bytes costs about as much as one more call to the driver.
inline constexpr std::int64_t bytes_a_call_costs = 4096;

/// From the rectangle's first byte to the end of its last, on one side.
inline std::size_t span_of(const rectangle& shape, std::int64_t gpu::repeat::* side) noexcept {
  return static_cast<std::size_t>(((shape.slices.count - 1) * (shape.slices.*side)) +
                                  ((shape.rows.count - 1) * (shape.rows.*side)) + shape.width);
}

inline placement host_bytes_of(const rectangle& shape, const std::byte* address) noexcept {
  return {0, reinterpret_cast<std::uintptr_t>(address), span_of(shape, &gpu::repeat::on_host)};
}

/// The same rows, with no gaps on one side.
inline rectangle packed(rectangle shape, std::int64_t gpu::repeat::* side) noexcept {
  shape.rows.*side = shape.width;
  shape.slices.*side = shape.width * shape.rows.count;
  return shape;
}

/// Calls `visit(host_offset, device_offset, bytes)` for each row. Rows that touch on both sides count as one.
template <class Visit>
void for_each_row(rectangle shape, Visit visit) {
  for (gpu::repeat* const level : {&shape.rows, &shape.slices}) {
    if (level->on_host != shape.width || level->on_device != shape.width) break;
    shape.width *= std::exchange(*level, {}).count;
  }
  for (std::int64_t slice = 0; slice < shape.slices.count; ++slice) {
    for (std::int64_t row = 0; row < shape.rows.count; ++row) {
      visit((slice * shape.slices.on_host) + (row * shape.rows.on_host),
            (slice * shape.slices.on_device) + (row * shape.rows.on_device), static_cast<std::size_t>(shape.width));
    }
  }
}

/// Orders the buffer commands and mappings that follow after what shaders have written. haft cannot know of every
/// dispatch, so each transfer starts with it.
inline void follow_shaders() noexcept { glMemoryBarrier(GL_BUFFER_UPDATE_BARRIER_BIT); }

/// A byte of a buffer.
struct buffer_place {
  GLuint name;
  std::int64_t offset;
};

/// Copies between two buffers, of which `local` stands for the rectangle's host side.
inline result<void> copy_rows(gpu::direction way, buffer_place local, buffer_place other, const rectangle& shape) {
  const bool uploads = way == gpu::direction::upload;
  const bound_to_read source(uploads ? local.name : other.name);
  const bound_to_write destination(uploads ? other.name : local.name);
  follow_shaders();
  for_each_row(shape, [&](std::int64_t on_host, std::int64_t on_device, std::size_t bytes) {
    const auto here = static_cast<GLintptr>(local.offset + on_host);
    const auto there = static_cast<GLintptr>(other.offset + on_device);
    glCopyBufferSubData(GL_COPY_READ_BUFFER, GL_COPY_WRITE_BUFFER, uploads ? here : there, uploads ? there : here,
                        static_cast<GLsizeiptr>(bytes));
  });
  return check("glCopyBufferSubData");
}

/// Maps the rectangle's span in a buffer, and copies its rows from there if `access` has GL_MAP_READ_BIT, or else to
/// there.
inline result<void> map_rows(GLuint buffer, std::int64_t offset, const rectangle& shape, std::byte* address,
                             GLbitfield access) {
  const std::size_t span = span_of(shape, &gpu::repeat::on_device);
  const bound_to_write bound(buffer);
  follow_shaders();
  auto* const mapped = static_cast<std::byte*>(
      glMapBufferRange(GL_COPY_WRITE_BUFFER, static_cast<GLintptr>(offset), static_cast<GLsizeiptr>(span), access));
  if (mapped == nullptr) {
    return gl_error(take_errors().front(), join("glMapBufferRange for ", span, " bytes of buffer ", buffer));
  }
  for_each_row(shape, [&](std::int64_t on_host, std::int64_t on_device, std::size_t bytes) {
    if ((access & GL_MAP_READ_BIT) != 0) {
      std::memcpy(address + on_host, mapped + on_device, bytes);
    } else {
      std::memcpy(mapped + on_device, address + on_host, bytes);
    }
  });
  const bool is_intact = glUnmapBuffer(GL_COPY_WRITE_BUFFER) == GL_TRUE;
  HAFT_TRY(check("glUnmapBuffer"));
  if (is_intact) return {};
  return fail(errc::driver, "glUnmapBuffer says that the contents of buffer ", buffer, " were lost");
}

inline result<void> read_rows(GLuint buffer, std::int64_t offset, const rectangle& shape, std::byte* address) {
  return map_rows(buffer, offset, shape, address, GL_MAP_READ_BIT);
}

/// Leaves the bytes between the rows as they are.
inline result<void> write_rows(GLuint buffer, std::int64_t offset, const rectangle& shape, std::byte* address) {
  if (shape.runs() > 1) {
    const bool has_gaps = std::cmp_greater(span_of(shape, &gpu::repeat::on_device), shape.bytes());
    return map_rows(buffer, offset, shape, address, GL_MAP_WRITE_BIT | (has_gaps ? 0 : GL_MAP_INVALIDATE_RANGE_BIT));
  }
  const bound_to_write bound(buffer);
  follow_shaders();
  glBufferSubData(GL_COPY_WRITE_BUFFER, static_cast<GLintptr>(offset), static_cast<GLsizeiptr>(shape.width), address);
  return check("glBufferSubData");
}

}  // namespace haft::detail::gl
