// The GPU core's calls for memory and commands, on one EGL context.
#pragma once

#include <haft/detail/base/alignment.hpp>
#include <haft/gles/driver/programs.hpp>
#include <haft/gles/driver/sharing.hpp>

#include <bit>
#include <cstdio>
#include <functional>

namespace haft::detail::gl {

/// Mappings are host images, since GL maps one range of a buffer at a time and keeps shaders off all of it meanwhile.
inline gpu::driver_traits traits_of(const gles::device_info& device) {
  return {.name = device.name,
          .buffer_alignment = 256,  // a buffer has no address, and no driver may ask more of a binding's offset
          // A piece starts where a binding can, so a shader finds a pooled tensor at offset 0.
          .piece_alignment = std::bit_ceil(std::max<std::size_t>(device.offset_alignment, 4)),
          .max_allocation = PTRDIFF_MAX / 4 * 4,
          .has_one_user = true,
          .gap_to_read = bytes_a_call_costs,
          .long_row = bytes_a_call_costs,
          .long_pinned_row = bytes_a_call_costs,
          .stage_from = device.has_extension("GL_EXT_buffer_storage") ? 65536 : INT64_MAX};
}

/// Here `is_special` marks immutable storage, which may forbid the host all access or be mapped persistently.
class driver final : public queue {
 public:
  /// The context is current.
  driver(EGLDisplay on, EGLContext context, own_context owned, const gles::device_info& of)
      : queue(traits_of(of), on, context, std::move(owned), of) {}

  /// An EGL context that haft made takes its objects with it.
  ~driver() override {
    if (is_reachable()) collect();
    const auto [buffers, others] = objects_.count();
    if (is_own()) {
      if (is_reachable()) eglMakeCurrent(display, EGL_NO_SURFACE, EGL_NO_SURFACE, EGL_NO_CONTEXT);
    } else if (buffers + others != 0) {
      report(fail(errc::invalid_state,
                  "the last copy of a gles::context, or the last of its pinned memory, went while its EGL context was "
                  "not current: ",
                  buffers, " buffers and ", others, " other objects stay until that is destroyed"));
    }
  }

  const bool has_buffer_storage = device.has_extension("GL_EXT_buffer_storage");

  void close() noexcept {
    programs_.close();
    queue::close();
  }

  /// Reports an error that no call is left to return.
  void report(const error& what) const noexcept {
    if (on_leak_) {
      on_leak_(what);
    } else {
      std::fprintf(stderr, "haft: %s\n", what.message().c_str());
    }
  }

  void on_leak(std::function<void(const error&)> handler) {
    const std::lock_guard lock(handler_mutex_);
    on_leak_.swap(handler);
  }

  result<gpu::buffer> allocate(std::size_t bytes) override {
    return guarded([&] { return new_buffer(bytes, GL_DYNAMIC_COPY); });
  }

  /// A buffer that is mapped persistently.
  result<gpu::pinned_memory> pin(std::size_t bytes) override {
    if (!has_buffer_storage || !is_reachable() || bytes > traits.max_allocation) return gpu::pinned_memory{};
    return guarded([&]() -> result<gpu::pinned_memory> {
      constexpr GLbitfield access = GL_MAP_READ_BIT | GL_MAP_WRITE_BIT | map_persistent_bit | map_coherent_bit;
      gpu::buffer made = new_buffer_name();
      const bound_to_write bound(buffer_of(made.get()));
      egl_function<void(GL_APIENTRYP)(GLenum, GLsizeiptr, const void*, GLbitfield)>("glBufferStorageEXT")(
          GL_COPY_WRITE_BUFFER, static_cast<GLsizeiptr>(bytes), nullptr, access | client_storage_bit);
      HAFT_TRY(check("glBufferStorageEXT"));
      void* const address = glMapBufferRange(GL_COPY_WRITE_BUFFER, 0, static_cast<GLsizeiptr>(bytes), access);
      if (address == nullptr) return gl_error(take_errors().front(), "glMapBufferRange");
      return gpu::pinned_memory{std::move(made), static_cast<std::byte*>(address)};
    });
  }

  result<void> move(const gpu::bus& on, const rectangle& shape, std::byte* address, std::int64_t offset) override {
    return guarded([&]() -> result<void> {
      const buffer_place in_buffer{buffer_of(on.on_device.id), offset};
      if (glIsBuffer(in_buffer.name) != GL_TRUE) {  // binding the name would make a new buffer
        return fail(errc::invalid_state, "buffer ", in_buffer.name, " was deleted before haft was done with it");
      }
      if (on.pinned != nullptr) {
        HAFT_TRY(
            copy_rows(on.way, {buffer_of(on.pinned->backing.get()), address - on.pinned->address}, in_buffer, shape));
        return conclude(on, marker());
      }
      const bool uploads = on.way == gpu::direction::upload;
      if (uploads || on.last == nullptr) HAFT_TRY(await_downloads_into(shape, address));
      if (uploads && on.follows_writers) HAFT_TRY(await_others());
      return uploads ? upload(on, in_buffer, shape, address) : download(on, in_buffer, shape, address);
    });
  }

  result<void> copy(buffer_id from, byte_range run, buffer_id to, std::size_t offset) override {
    return guarded([&] {
      return copy_rows(gpu::direction::upload, {buffer_of(from), to_index(run.begin)},
                       {buffer_of(to), to_index(offset)}, {to_index(run.size())});
    });
  }

  gpu::sharing_driver* sharing() noexcept override { return &imports_; }
  result<void> release_external(buffer_id /*id*/) override { return imports_.release(); }

  gpu::kernel_driver& kernels() noexcept override { return programs_; }
  std::string_view lack_of_kernels() const override {
    return programs::may_launch() ? "" : "can run no shader of haft's while the current program could not be put back";
  }

 private:
  /// A temporary buffer that a rectangle passes through.
  struct passage {
    gpu::buffer staged;
    rectangle to_buffer;  ///< Between the temporary, as the host's side, and the tensor's buffer.
    rectangle to_host;    ///< Between the host's memory and the temporary.

    buffer_place start() const noexcept { return {buffer_of(staged.get())}; }
  };

  /// The temporary has the rows side by side, or with `keeps_gaps` as far apart as they are in the tensor's buffer.
  result<passage> make_passage(const rectangle& shape, bool keeps_gaps, GLenum usage) {
    const std::int64_t bytes = keeps_gaps ? to_index(shape.span(&gpu::repeat::on_device)) : shape.bytes();
    HAFT_TRY_ASSIGN(gpu::buffer staged, new_buffer(static_cast<std::size_t>(bytes), usage));
    if (keeps_gaps) return passage{std::move(staged), {bytes}, shape};
    return passage{std::move(staged), shape.packed(&gpu::repeat::on_host), shape.packed(&gpu::repeat::on_device)};
  }

  /// Waits for a transfer that blocks, and else hands its event to the core.
  result<void> conclude(const gpu::bus& on, result<gpu::event> done) {
    HAFT_TRY(done);
    if (on.last == nullptr) return await(*done);
    *on.last = std::move(*done);
    return {};
  }

  /// Whether rows lie so close together in the buffer that to move the gaps too beats a command for each.
  static bool is_fine_grained(const rectangle& shape) noexcept {
    constexpr std::int64_t few_rows = 16;
    return shape.runs() > few_rows && shape.rows.on_device <= bytes_a_call_costs && shape.rows.on_device != shape.width;
  }

  /// A driver may move a whole buffer to map any part of it, as NVIDIA's does. So less than half of one is staged.
  static bool can_map(const gpu::bus& on, const rectangle& shape) noexcept {
    return !on.on_device.is_special && shape.span(&gpu::repeat::on_device) > on.on_device.bytes / 2;
  }

  /// The host's bytes have been read when this returns. Going through a new buffer also avoids waiting for the device.
  result<void> upload(const gpu::bus& on, buffer_place in_buffer, const rectangle& shape, std::byte* address) {
    const bool keeps_gaps = is_fine_grained(shape);
    const bool is_plain = shape.runs() == 1 && on.last == nullptr && !on.on_device.is_special && !uploads_overtake_;
    if (is_plain || (keeps_gaps && can_map(on, shape))) return write_rows(in_buffer, shape, address);

    const GLenum usage = shape.runs() == 1 ? GL_STREAM_COPY : GL_STREAM_DRAW;  // only the second is mapped
    HAFT_TRY_ASSIGN(const passage through, make_passage(shape, keeps_gaps, usage));
    if (keeps_gaps) HAFT_TRY(copy_rows(gpu::direction::download, through.start(), in_buffer, through.to_buffer));
    HAFT_TRY(write_rows(through.start(), through.to_host, address));
    return copy_rows(gpu::direction::upload, through.start(), in_buffer, through.to_buffer);
  }

  result<void> download(const gpu::bus& on, buffer_place in_buffer, const rectangle& shape, std::byte* address) {
    const std::size_t span = shape.span(&gpu::repeat::on_device);
    const bool keeps_gaps = is_fine_grained(shape) || std::cmp_less_equal(span / 2, shape.bytes());
    if (on.last == nullptr && keeps_gaps && can_map(on, shape)) {
      return read_rows(in_buffer, shape, address).and_then([this] { return check_not_lost(); });
    }
    HAFT_TRY_ASSIGN(passage through, make_passage(shape, keeps_gaps, GL_STREAM_READ));
    HAFT_TRY(copy_rows(gpu::direction::download, through.start(), in_buffer, through.to_buffer));
    return conclude(on, deliver_later(std::move(through.staged), through.to_host, address));
  }

  /// NVIDIA's glBufferSubData does not wait for the copies and shaders that are queued on a buffer, whatever the
  /// barrier.
  const bool uploads_overtake_ = device.vendor.starts_with("NVIDIA");
  programs programs_{*this};
  shared_imports imports_{*this};
  std::mutex handler_mutex_;
  std::function<void(const error&)> on_leak_;
};

}  // namespace haft::detail::gl
