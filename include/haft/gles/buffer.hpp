// The device whose memory is a shader storage buffer.
#pragma once

#include <haft/gles/context.hpp>
#include <haft/gles/owner.hpp>
#include <haft/gles/transfers.hpp>

#include <bit>

namespace haft::gles {

/// A buffer name for `import_memory` or `bind` that stays the caller's, as one of a ring of buffers does. It must
/// outlive the binding.
struct borrowed {
  GLuint name = 0;
};

/// `allocate` makes a buffer object, `import_memory` adopts the caller's, and `borrow` only points at it.
struct buffer {
  static constexpr std::string_view name = "gles::buffer";
  static constexpr device_capabilities capabilities{.allocates = true, .borrows = true, .imports = true, .maps = true};

  using context = gles::context;
  using event = fence;
  using reference = detail::gl::reference;
  using owner = detail::gl::owner;

  /// A plain name is adopted, once the import has succeeded: haft deletes it when the binding ends.
  struct source {
    source(GLuint adopted) noexcept : name(adopted), adopts(true) {}
    source(borrowed kept) noexcept : name(kept.name), adopts(false) {}

    GLuint name;
    bool adopts;
  };

  static result<owner> allocate(const context& in, const allocation_request& request) {
    if (!request.allocator.is_default()) {
      return detail::fail(errc::unsupported, "an OpenGL ES buffer comes from the driver, and takes no allocator");
    }
    if (request.alignment > detail::gl::buffer_alignment) {
      return detail::fail(errc::unsupported, "an OpenGL ES buffer is aligned to ", detail::gl::buffer_alignment,
                          " bytes, and ", request.alignment, " were asked for");
    }
    if (request.bytes > limits(in).max_bytes) {
      return detail::fail(errc::out_of_memory, request.bytes, " bytes are more than a buffer can have");
    }
    detail::gl::context_state& state = detail::gl::contexts::state(in);
    const auto create = [&]() -> result<owner> {
      // A shader reads narrow elements by whole words.
      auto made = detail::gl::new_buffer::create(detail::align_up(request.bytes, 4), GL_DYNAMIC_COPY);
      HAFT_TRY(made);
      owner holder(detail::gl::describe(state, made->get(), request.bytes, sharing::none), owner::claim::held);
      made->release();
      return holder;
    };
    return state.run(create, detail::gl::callbacks::keep);
  }

  static result<owner> carve(const reference& arena, std::size_t offset, std::size_t bytes) {
    return owner({arena.context, arena.buffer, arena.info.piece(offset, bytes)}, owner::claim::none);
  }

  /// A piece starts where a binding can, so a shader finds a pooled tensor at offset 0.
  static arena_limits limits(const context& of) noexcept {
    return {.piece_alignment = std::bit_ceil(std::max<std::size_t>(of.device().offset_alignment, 4)),
            .max_bytes = PTRDIFF_MAX / 4 * 4};
  }

  /// The name 0 is an empty block.
  static result<reference> borrow(const context& in, GLuint native) {
    detail::gl::context_state& state = detail::gl::contexts::state(in);
    if (native == 0) return reference{.context = &state};
    return state.run([&] { return inspect(state, native); }, detail::gl::callbacks::keep);
  }

  static context context_of(const reference& block) { return detail::gl::contexts::holding(*block.context); }

  static result<owner> import_from(const context& in, source from, const import_request& /*request*/) {
    if (from.name == 0) return detail::fail(errc::invalid_argument, "the buffer name is 0");
    const auto described = borrow(in, from.name);
    HAFT_TRY(described);
    return owner(*described, from.adopts ? owner::claim::offered : owner::claim::none);
  }

  static result<std::byte*> map(const reference& block, const map_request& request) {
    detail::gl::context_state& state = *block.context;
    return state.run([&]() -> result<std::byte*> {
      HAFT_TRY_ASSIGN(std::byte* const address, state.table.begin_host(block.buffer, block.bytes(), request));
      const result<void> intact = state.check_not_lost();
      if (intact) return address;
      state.table.end_host(block.native(), block.bytes(), request.mode);
      return intact.error();
    });
  }

  static result<void> unmap(const reference& block, access_mode mode) {
    detail::gl::context_state& state = *block.context;
    if (!state.table.end_host(block.native(), block.bytes(), mode)) return {};
    if (!state.is_current()) {
      return detail::fail(errc::invalid_state,
                          "a mapping for writing ended while its EGL context was not current; its values reach the "
                          "buffer at haft's next call with that context, such as finish()");
    }
    return state.catch_up(detail::gl::callbacks::run);
  }

  static result<void> begin_use(const reference& block, access_mode mode) {
    return block.context->run([&] {
      detail::gl::glMemoryBarrier(GL_SHADER_STORAGE_BARRIER_BIT);
      return block.context->table.begin_device(block.native(), block.bytes(), mode);
    });
  }

  static result<void> end_use(const reference& block, access_mode mode, const fence& done) {
    block.context->table.end_device(block.native(), block.bytes(), mode);
    if (!done) return {};
    return block.context->run([&] {
      detail::gl::glWaitSync(done.get(), 0, GL_TIMEOUT_IGNORED);
      return detail::gl::check("glWaitSync");
    });
  }

  static result<bool> copy(const region<reference>& from, const region<reference>& to, const copy_request& request) {
    if (from.memory.context != to.memory.context) {
      if (from.memory.context->native == to.memory.context->native) {
        return detail::fail(errc::invalid_argument,
                            "two libraries have each wrapped this EGL context; pass one gles::context between them");
      }
      return detail::fail(errc::invalid_state,
                          "the tensors are of two EGL contexts, and only one can be current; copy through the host");
    }
    if (request.conversion.kind != conversion_kind::move) return false;
    return to.memory.context->run([&] { return detail::gl::move_on_device(from, to); });
  }
  static result<bool> copy(const region<host::reference>& from, const region<reference>& to,
                           const copy_request& request) {
    return to.memory.context->run([&] { return detail::gl::upload(from, to, request); });
  }
  static result<bool> copy(const region<reference>& from, const region<host::reference>& to,
                           const copy_request& request) {
    return from.memory.context->run([&]() -> result<bool> {
      auto taken = detail::gl::download(from, to, request);
      HAFT_TRY(from.memory.context->check_not_lost());
      return taken;
    });
  }
  static result<bool> fill(const region<reference>& to, std::span<const std::byte> pattern) {
    return to.memory.context->run([&] { return detail::gl::fill_on_device(to, pattern); });
  }

 private:
  static result<reference> inspect(detail::gl::context_state& state, GLuint native) {
    if (detail::gl::glIsBuffer(native) != GL_TRUE) {
      return detail::fail(errc::invalid_argument, native, " is not the name of a buffer in this EGL context");
    }
    const detail::gl::bound_to_read bound(native);
    const auto ask = [](GLenum what) {
      GLint64 value = 0;
      detail::gl::glGetBufferParameteri64v(GL_COPY_READ_BUFFER, what, &value);
      return value;
    };
    const detail::gl::store found{native, static_cast<std::size_t>(ask(GL_BUFFER_SIZE)),
                                  state.has_buffer_storage && ask(detail::gl::buffer_immutable_storage) != 0};
    const bool is_taken =
        ask(GL_BUFFER_MAPPED) != 0 && (ask(GL_BUFFER_ACCESS_FLAGS) & detail::gl::map_persistent_bit) == 0;
    HAFT_TRY(detail::gl::check("glGetBufferParameteri64v"));
    if (is_taken) return detail::fail(errc::busy, "buffer ", native, " is mapped; call glUnmapBuffer first");
    return detail::gl::describe(state, found, found.bytes, sharing::shared);
  }
};

static_assert(device<buffer>);

}  // namespace haft::gles
