// Moves bytes into, out of and between buffer objects. No driver mapping outlasts a call.
#pragma once

#include <haft/detail/handle/byte_ranges.hpp>
#include <haft/gles/driver/callers_state.hpp>

#include <cstring>
#include <span>

namespace haft::detail::gl {

/// To move a gap of this many bytes costs about as much as one more call to the driver.
inline constexpr std::size_t small_gap = 4096;

/// A buffer object, whole.
struct store {
  GLuint name = 0;
  std::size_t bytes = 0;
  /// Such storage may forbid the host all access, or be mapped for good. So it is reached through a temporary buffer.
  bool is_immutable = false;
  /// NVIDIA's glBufferSubData does not wait for the copies and shaders that are queued on a buffer, whatever the
  /// barrier, so these may write last. There the bytes go to a new buffer, and on by a copy, which is in order.
  bool uploads_overtake = false;

  friend bool operator==(const store&, const store&) = default;
};

/// Owns a buffer within one call, so while the context is current.
class new_buffer {
 public:
  static result<new_buffer> create(std::size_t bytes, GLenum usage) {
    new_buffer made;
    glGenBuffers(1, &made.store_.name);
    made.store_.bytes = bytes;
    const bound_to_write bound(made.store_.name);
    glBufferData(GL_COPY_WRITE_BUFFER, static_cast<GLsizeiptr>(bytes), nullptr, usage);
    if (const GLenum code = take_errors().front(); code != GL_NO_ERROR) {
      return gl_error(code, join("glBufferData for ", bytes, " bytes"));
    }
    return made;
  }

  new_buffer(new_buffer&& other) noexcept : store_(other.release()) {}
  ~new_buffer() {
    if (store_.name != 0) glDeleteBuffers(1, &store_.name);
  }

  const store& get() const noexcept { return store_; }
  store release() noexcept { return std::exchange(store_, {}); }

 private:
  new_buffer() = default;

  store store_;
};

/// Orders the buffer commands and mappings that follow after what shaders have written. haft cannot know of every
/// dispatch, so each transfer starts with it.
inline void follow_shaders() noexcept { glMemoryBarrier(GL_BUFFER_UPDATE_BARRIER_BIT); }

/// Copies runs of bytes between two buffers, or within one where they do not overlap.
class run_copier {
 public:
  run_copier(GLuint from, GLuint to) noexcept : from_(from), to_(to) { follow_shaders(); }

  void copy(byte_range from, std::size_t to) const noexcept {
    glCopyBufferSubData(GL_COPY_READ_BUFFER, GL_COPY_WRITE_BUFFER, static_cast<GLintptr>(from.begin),
                        static_cast<GLintptr>(to), static_cast<GLsizeiptr>(from.size()));
  }

 private:
  bound_to_read from_;
  bound_to_write to_;
};

inline result<void> copy_run(GLuint from, byte_range range, GLuint to, std::size_t offset) {
  run_copier(from, to).copy(range, offset);
  return check("glCopyBufferSubData");
}

enum class map_for : GLbitfield {
  reading = GL_MAP_READ_BIT,
  writing_some = GL_MAP_WRITE_BIT,
  writing_all = GL_MAP_WRITE_BIT | GL_MAP_INVALIDATE_RANGE_BIT,
};

template <class Work>
result<void> with_driver_mapping(GLuint buffer, byte_range range, map_for purpose, Work& work) {
  follow_shaders();
  const bound_to_write bound(buffer);
  void* const address = glMapBufferRange(GL_COPY_WRITE_BUFFER, static_cast<GLintptr>(range.begin),
                                         static_cast<GLsizeiptr>(range.size()), static_cast<GLbitfield>(purpose));
  if (address == nullptr) {
    return gl_error(take_errors().front(), join("glMapBufferRange for ", range.size(), " bytes of buffer ", buffer));
  }
  struct unmap_once {  // the caller's executor may throw
    bool mapped = true;
    bool operator()() noexcept {
      return std::exchange(mapped, false) && glUnmapBuffer(GL_COPY_WRITE_BUFFER) == GL_TRUE;
    }
    ~unmap_once() { (*this)(); }
  } unmap;
  result<void> done = work(static_cast<std::byte*>(address));
  const bool intact = unmap();
  HAFT_TRY(check("glUnmapBuffer"));
  if (!intact) return fail(errc::driver, "glUnmapBuffer says that the contents of buffer ", buffer, " were lost");
  return done;
}

/// Calls `work`, which returns `result<void>`, with the address of the range's first byte. A driver may move a whole
/// buffer to map any part of it, as NVIDIA's does, so a lesser part goes through a temporary buffer.
template <class Work>
result<void> with_bytes(const store& buffer, byte_range range, map_for purpose, Work work) {
  if (!buffer.is_immutable && range.size() > buffer.bytes / 2)
    return with_driver_mapping(buffer.name, range, purpose, work);
  const auto stage = new_buffer::create(range.size(), purpose == map_for::reading ? GL_STREAM_READ : GL_STREAM_DRAW);
  HAFT_TRY(stage);
  const byte_range staged{0, range.size()};
  if (purpose != map_for::writing_all) HAFT_TRY(copy_run(buffer.name, range, stage->get().name, 0));
  HAFT_TRY(with_driver_mapping(stage->get().name, staged, purpose, work));
  if (purpose == map_for::reading) return {};
  return copy_run(stage->get().name, staged, buffer.name, range.begin);
}

inline result<void> sub_data(GLuint buffer, byte_range range, const std::byte* from) {
  const bound_to_write bound(buffer);
  glBufferSubData(GL_COPY_WRITE_BUFFER, static_cast<GLintptr>(range.begin), static_cast<GLsizeiptr>(range.size()),
                  from);
  return check("glBufferSubData");
}

/// `each_run(visit)` calls `visit(range, from)` for each run. One temporary buffer takes them all.
template <class EachRun>
result<void> write_by_copies(GLuint buffer, EachRun each_run) {
  std::size_t total = 0;
  each_run([&](byte_range run, const std::byte* /*from*/) { total += run.size(); });
  const auto stage = new_buffer::create(total, GL_STREAM_COPY);
  HAFT_TRY(stage);
  result<void> staged;
  std::size_t packed = 0;
  const auto next = [&](byte_range run) { return byte_range{std::exchange(packed, packed + run.size()), packed}; };
  each_run([&](byte_range run, const std::byte* from) {
    if (staged) staged = sub_data(stage->get().name, next(run), from);
  });
  HAFT_TRY(staged);
  const run_copier copier(stage->get().name, buffer);
  packed = 0;
  each_run([&](byte_range run, const std::byte* /*from*/) { copier.copy(next(run), run.begin); });
  return check("glCopyBufferSubData");
}

inline result<void> write_run(const store& buffer, byte_range range, const std::byte* from) {
  if (buffer.uploads_overtake) return write_by_copies(buffer.name, [&](auto visit) { visit(range, from); });
  if (buffer.is_immutable) {
    return with_bytes(buffer, range, map_for::writing_all, [&](std::byte* to) {
      std::memcpy(to, from, range.size());
      return result<void>{};
    });
  }
  follow_shaders();
  return sub_data(buffer.name, range, from);
}

/// Writes the runs, and no byte between them, from the same offsets of `image`.
inline result<void> write_runs(const store& buffer, const run_pattern& runs, const std::byte* image) {
  if (runs.has_gaps_within(small_gap)) {
    return with_bytes(buffer, runs.span(), map_for::writing_some, [&](std::byte* to) {
      runs.for_each(
          [&](byte_range run) { std::memcpy(to + (run.begin - runs.span().begin), image + run.begin, run.size()); });
      return result<void>{};
    });
  }
  if (buffer.uploads_overtake) {
    return write_by_copies(buffer.name,
                           [&](auto visit) { runs.for_each([&](byte_range run) { visit(run, image + run.begin); }); });
  }
  result<void> written;
  runs.for_each([&](byte_range run) {
    if (written) written = write_run(buffer, run, image + run.begin);
  });
  return written;
}

/// Reads ranges, which are in order, to the same offsets of `image`. Where they are far apart, the device packs them
/// first, so that the bytes between do not cross the bus.
inline result<void> read_ranges(const store& buffer, std::span<const byte_range> ranges, std::byte* image) {
  if (ranges.empty()) return {};
  const byte_range span{ranges.front().begin, ranges.back().end};
  std::size_t total = 0;
  for (const byte_range range : ranges) total += range.size();
  const bool packs = span.size() - total > std::max(total, small_gap);
  const auto unpack = [&](const std::byte* from) {
    std::size_t packed = 0;
    for (const byte_range range : ranges) {
      std::memcpy(image + range.begin, from + (packs ? packed : range.begin - span.begin), range.size());
      packed += range.size();
    }
    return result<void>{};
  };
  if (!packs) return with_bytes(buffer, span, map_for::reading, unpack);

  const auto stage = new_buffer::create(total, GL_STREAM_READ);
  HAFT_TRY(stage);
  const run_copier copier(buffer.name, stage->get().name);
  std::size_t packed = 0;
  for (const byte_range range : ranges) copier.copy(range, std::exchange(packed, packed + range.size()));
  HAFT_TRY(check("glCopyBufferSubData"));
  return with_bytes(stage->get(), {0, total}, map_for::reading, unpack);
}

}  // namespace haft::detail::gl
