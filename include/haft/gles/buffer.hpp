// The device whose memory is a shader storage buffer.
#pragma once

#include <haft/detail/gpu/basic_device.hpp>
#include <haft/gles/context.hpp>

#include <bit>

namespace haft::detail::gl {

inline context_state& state_of(const gpu::block& memory) noexcept {
  return static_cast<context_state&>(*memory.context);
}

/// The first `bytes` of a buffer.
inline gpu::block describe(context_state& context, gpu::native_buffer buffer, std::size_t bytes,
                           sharing kind) noexcept {
  // Each context counts its names from 1.
  const std::uint64_t space =
      reinterpret_cast<std::uintptr_t>(&context) ^ std::rotl(std::uint64_t{buffer_of(buffer.id)}, 48);
  const block_info info{.where = {space, 0, bytes},
                        .alignment = context.traits.buffer_alignment,
                        .sharing = kind,
                        .route = kind == sharing::none ? "glBufferData" : "buffer name"};
  return {.context = &context, .buffer = buffer, .info = info, .guard = info.where};
}

/// Describes a buffer of the caller's.
inline result<gpu::basic_reference<GLuint>> inspect(context_state& state, GLuint native) {
  if (glIsBuffer(native) != GL_TRUE) {
    return fail(errc::invalid_argument, native, " is not the name of a buffer in this EGL context");
  }
  const bound_to_read bound(native);
  const auto ask = [](GLenum what) {
    GLint64 value = 0;
    glGetBufferParameteri64v(GL_COPY_READ_BUFFER, what, &value);
    return value;
  };
  const gpu::native_buffer found{id_of(native), static_cast<std::size_t>(ask(GL_BUFFER_SIZE)),
                                 state.gl.has_buffer_storage && ask(buffer_immutable_storage) != 0};
  const bool is_taken = ask(GL_BUFFER_MAPPED) != 0 && (ask(GL_BUFFER_ACCESS_FLAGS) & map_persistent_bit) == 0;
  HAFT_TRY(check("glGetBufferParameteri64v"));
  if (is_taken) return fail(errc::busy, "buffer ", native, " is mapped; call glUnmapBuffer first");
  return gpu::basic_reference<GLuint>(describe(state, found, found.bytes, sharing::shared));
}

/// A name is taken over only once its import has been accepted.
struct owner : gpu::owner {
  using gpu::owner::owner;
  explicit owner(gpu::owner plain) noexcept : gpu::owner(std::move(plain)) {}

  bool adopts = false;

  result<void> on_release(release_callback callback) {
    if (callback) HAFT_TRY(end_as(gpu::ending::deferred));  // so that nothing can fail once the name is haft's
    driver& its = state_of(get()).gl;
    const gpu::buffer_id id = get().buffer.id;
    keep(adopts ? its.adopt(id) : *its.share(id));  // even a borrowed name is held if haft has it already
    return gpu::owner::on_release(std::move(callback));
  }
};

}  // namespace haft::detail::gl

namespace haft::gles {

/// A buffer name for `import_memory` or `bind` that stays the caller's, as one of a ring of buffers does. It must
/// outlive the binding. If haft has adopted that name already, it stays haft's.
struct borrowed {
  GLuint name = 0;
};

/// `allocate` makes a buffer object, `import_memory` adopts the caller's, and `borrow` only points at it.
///
/// A failed import, `can_bind` and an empty tensor adopt nothing. While haft has a name, do not map it yourself, unless
/// persistently, and do not give it new storage. Immutable storage works whatever its flags. If its size is no multiple
/// of 4, the host copies the elements in the last bytes.
///
/// GL maps one range of a buffer at a time, and no shader may use the buffer meanwhile. So a mapping is host memory
/// into which the view has been fetched, and what was written goes back when the root's last mapping for writing ends.
/// Gaps of up to 4 KiB move with the elements. For a large tensor prefer `copy`, which saves a pass. An upload by
/// `copy` waits only if it reads pinned memory, or needs staging memory that an earlier upload still has.
struct buffer : detail::gpu::sharing_device<detail::gpu::basic_device<gles::context, GLuint, detail::gl::owner>> {
  static constexpr std::string_view name = "gles::buffer";
  static constexpr device_capabilities capabilities{.allocates = true, .borrows = true, .imports = true, .maps = true};

  /// A plain name is adopted, once the import has succeeded: haft deletes it when the binding ends.
  struct source {
    source(GLuint adopted) noexcept : name(adopted), adopts(true) {}
    source(borrowed kept) noexcept : name(kept.name), adopts(false) {}

    GLuint name;
    bool adopts;
  };

  static result<owner> allocate(const context& in, const allocation_request& request) {
    if (wants_shareable(request)) return allocate_shareable(in, request);
    detail::gl::context_state& state = shared_state(in);
    HAFT_TRY(state.check_request(request));
    HAFT_TRY(state.enter(detail::gpu::callbacks::keep));
    const std::size_t bytes = detail::align_up(request.bytes, 4);  // a shader reads narrow elements by whole words
    HAFT_TRY_ASSIGN(detail::gpu::buffer made, state.gl.allocate(bytes));
    const detail::gpu::block memory = detail::gl::describe(state, {made.get(), bytes}, request.bytes, sharing::none);
    return owner(memory, detail::gpu::ending::driver_memory, {std::move(made)});
  }

  /// The name 0 is an empty block.
  static result<reference> borrow(const context& in, GLuint native) {
    detail::gl::context_state& state = shared_state(in);
    if (native == 0) return reference({.context = &state});
    HAFT_TRY(state.enter(detail::gpu::callbacks::keep));
    return state.gl.guarded([&] { return detail::gl::inspect(state, native); });
  }

  static result<owner> import_from(const context& in, source from, const import_request& /*request*/) {
    HAFT_TRY(in.route(memory_source::native));
    if (from.name == 0) return detail::fail(errc::invalid_argument, "the buffer name is 0");
    HAFT_TRY_ASSIGN(const reference described, borrow(in, from.name));
    owner made(described, detail::gpu::ending::callers_buffer, {});
    made.adopts = from.adopts;
    return made;
  }

  static result<void> unmap(const reference& memory, access_mode mode, detail::mapping_key key = {}) {
    result<void> ended = basic_device::unmap(memory, mode, key);
    if (ended || memory.context->driver->is_reachable()) return ended;
    if (!writes(mode)) return {};
    return detail::fail(errc::invalid_state,
                        "a mapping for writing ended while its EGL context was not current; its values reach the "
                        "buffer at haft's next call with that context, such as finish()");
  }

  static result<void> begin_use(const reference& memory, access_mode mode) {
    HAFT_TRY(basic_device::begin_use(memory, mode));
    detail::gl::glMemoryBarrier(GL_SHADER_STORAGE_BARRIER_BIT);
    return {};
  }

  /// The queue is made to wait for `done` at once, since that does not block.
  static result<void> end_use(const reference& memory, access_mode mode, const event& done) {
    const std::array after{detail::gpu::id_of(done.get())};
    const result<void> ordered = done ? memory.context->driver->follow(after) : result<void>{};
    return detail::first_error(ordered, basic_device::end_use(memory, mode, {}));
  }

  using basic_device::copy;
  static result<bool> copy(const region<reference>& from, const region<reference>& to, const copy_request& request) {
    if (from.memory.context == to.memory.context) return basic_device::copy(from, to, request);
    if (detail::gl::state_of(from.memory).gl.native == detail::gl::state_of(to.memory).gl.native) {
      return detail::fail(errc::invalid_argument,
                          "two libraries have each wrapped this EGL context; pass one gles::context between them");
    }
    return detail::fail(errc::invalid_state,
                        "the tensors are of two EGL contexts, and only one can be current; copy through the host");
  }
};

static_assert(device<buffer>);

}  // namespace haft::gles
