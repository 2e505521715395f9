// The GPU core's calls for memory and commands, on one EGL context.
#pragma once

#include <haft/detail/base/alignment.hpp>
#include <haft/gles/driver/queue.hpp>
#include <haft/gles/driver/rounding.hpp>

#include <cstdio>
#include <functional>

namespace haft::detail::gl {

/// GL maps one range of a buffer at a time, and keeps shaders from all of the buffer meanwhile, so mappings are host
/// images.
inline gpu::driver_traits traits_of(const gles::device_info& device) {
  return {.name = device.name,
          .buffer_alignment = 256,  // a buffer has no address, and no driver may ask more of a binding's offset
          .max_allocation = PTRDIFF_MAX / 4 * 4,
          .gap_to_read = bytes_a_call_costs,
          .long_row = bytes_a_call_costs,
          .long_pinned_row = bytes_a_call_costs,
          .stage_from = device.has_extension("GL_EXT_buffer_storage") ? 65536 : INT64_MAX};
}

/// To this driver, a special buffer is one with immutable storage, which may forbid the host all access or be mapped
/// for good.
class driver final : public queue, gpu::kernel_driver {
 public:
  /// The context is current.
  driver(EGLDisplay on, EGLContext context, own_context own, const gles::device_info& of)
      : queue(traits_of(of), on, context, std::move(own), of) {}

  /// An EGL context that haft made takes its objects with it.
  ~driver() override {
    if (is_reachable()) collect();
    const std::size_t others = syncs_left() + (programs_.has_objects() ? 1 : 0);
    if (is_own()) {
      if (is_reachable()) eglMakeCurrent(display, EGL_NO_SURFACE, EGL_NO_SURFACE, EGL_NO_CONTEXT);
    } else if (buffers_left() + others != 0) {
      report(fail(errc::invalid_state,
                  "the last copy of a gles::context, or the last of its pinned memory, went while its EGL context was "
                  "not current: ",
                  buffers_left(), " buffers and ", others, " other objects stay until that is destroyed"));
    }
  }

  const bool has_buffer_storage = device.has_extension("GL_EXT_buffer_storage");

  void close() noexcept {
    if (is_reachable()) programs_.destroy();
    queue::close();
  }

  /// For what no call is left to return.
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

  result<gpu::buffer> allocate(std::size_t bytes) override { return create(bytes, GL_DYNAMIC_COPY); }

  /// A buffer that is mapped for good. Where there can be none, or not from this thread, the memory is ordinary.
  result<gpu::pinned_memory> pin(std::size_t bytes) override {
    if (!has_buffer_storage || !is_reachable() || bytes > traits.max_allocation) {
      auto* const ordinary = static_cast<std::byte*>(::operator new(bytes, std::nothrow));
      if (ordinary == nullptr) return fail(errc::out_of_memory, "the host has no ", bytes, " bytes to spare");
      return gpu::pinned_memory{{}, ordinary};
    }
    return guarded([&]() -> result<gpu::pinned_memory> {
      constexpr GLbitfield access = GL_MAP_READ_BIT | GL_MAP_WRITE_BIT | map_persistent_bit | map_coherent_bit;
      gpu::buffer made = generate();
      const bound_to_write bound(buffer_of(made.get()));
      egl_function<void(GL_APIENTRYP)(GLenum, GLsizeiptr, const void*, GLbitfield)>("glBufferStorageEXT")(
          GL_COPY_WRITE_BUFFER, static_cast<GLsizeiptr>(bytes), nullptr, access | client_storage_bit);
      HAFT_TRY(check("glBufferStorageEXT"));
      void* const address = glMapBufferRange(GL_COPY_WRITE_BUFFER, 0, static_cast<GLsizeiptr>(bytes), access);
      if (address == nullptr) return gl_error(take_errors().front(), "glMapBufferRange");
      return gpu::pinned_memory{std::move(made), static_cast<std::byte*>(address)};
    });
  }
  result<void> unpin(const gpu::pinned_memory& memory) override {
    if (!memory.backing) ::operator delete(memory.address);
    return {};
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
      if (uploads || on.last == nullptr) HAFT_TRY(await_downloads_into(host_bytes_of(shape, address)));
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

  gpu::kernel_driver& kernels() noexcept override { return *this; }
  std::string_view lack_of_kernels() const override {
    return programs::may_launch() ? "" : "can run no shader of haft's while the current program could not be put back";
  }

 private:
  result<gpu::kernel_limits> limits() override {
    auto found = guarded([&] { return programs_.limits(); });
    if (found) found->floats = floats_;
    return found;
  }
  result<std::unique_ptr<gpu::kernel_program>> build(const gpu::kernel_variant& variant,
                                                     const gpu::kernel_limits& within) override {
    return guarded([&] { return programs_.build(variant, within); });
  }
  result<gpu::constant_buffer> make_constants(std::span<const std::byte> contents) override {
    return guarded([&] { return programs_.make_constants(contents); });
  }
  /// The caller may read a copy's result in any way, as it may that of glCopyBufferSubData.
  result<void> launch(const gpu::kernel_program& program, const gpu::kernel_plan& plan,
                      const gpu::kernel_buffers& buffers) override {
    return guarded([&] {
      glMemoryBarrier(GL_SHADER_STORAGE_BARRIER_BIT);
      auto launched = programs_.launch(program, plan, buffers);
      glMemoryBarrier(GL_ALL_BARRIER_BITS);
      return launched;
    });
  }

  gpu::buffer generate() {
    GLuint name = 0;
    glGenBuffers(1, &name);
    std::unique_ptr<const GLuint, void (*)(const GLuint*)> until_held(&name,
                                                                      [](const GLuint* one) { delete_object(*one); });
    gpu::buffer made = adopt(name);
    std::ignore = until_held.release();
    return made;
  }

  result<gpu::buffer> create(std::size_t bytes, GLenum usage) {
    return guarded([&]() -> result<gpu::buffer> {
      gpu::buffer made = generate();
      const bound_to_write bound(buffer_of(made.get()));
      glBufferData(GL_COPY_WRITE_BUFFER, static_cast<GLsizeiptr>(bytes), nullptr, usage);
      const GLenum code = take_errors().front();
      if (code != GL_NO_ERROR) return gl_error(code, join("glBufferData for ", bytes, " bytes"));
      return made;
    });
  }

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

  /// A driver may move a whole buffer to map any part of it, as NVIDIA's does, so a lesser part is staged.
  static bool can_map(const gpu::bus& on, std::size_t span) noexcept {
    return !on.on_device.is_special && span > on.on_device.bytes / 2;
  }

  /// It is done with the host's bytes when it returns. Through a new buffer it need not wait for the device either.
  result<void> upload(const gpu::bus& on, buffer_place in_buffer, const rectangle& shape, std::byte* address) {
    const std::size_t span = span_of(shape, &gpu::repeat::on_device);
    const bool keeps_gaps = is_fine_grained(shape);
    const bool is_plain = shape.runs() == 1 && on.last == nullptr && !on.on_device.is_special && !uploads_overtake_;
    if (is_plain || (keeps_gaps && can_map(on, span)))
      return write_rows(in_buffer.name, in_buffer.offset, shape, address);

    const GLenum usage = shape.runs() == 1 ? GL_STREAM_COPY : GL_STREAM_DRAW;  // only the second is mapped
    HAFT_TRY_ASSIGN(const gpu::buffer staged,
                    create(keeps_gaps ? span : static_cast<std::size_t>(shape.bytes()), usage));
    const buffer_place in_stage{buffer_of(staged.get()), 0};
    const rectangle moved = keeps_gaps ? rectangle{to_index(span)} : packed(shape, &gpu::repeat::on_host);
    if (keeps_gaps) HAFT_TRY(copy_rows(gpu::direction::download, in_stage, in_buffer, moved));
    HAFT_TRY(write_rows(in_stage.name, 0, keeps_gaps ? shape : packed(shape, &gpu::repeat::on_device), address));
    return copy_rows(gpu::direction::upload, in_stage, in_buffer, moved);
  }

  result<void> download(const gpu::bus& on, buffer_place in_buffer, const rectangle& shape, std::byte* address) {
    const std::size_t span = span_of(shape, &gpu::repeat::on_device);
    const bool keeps_gaps = is_fine_grained(shape) || std::cmp_less_equal(span / 2, shape.bytes());
    if (on.last == nullptr && keeps_gaps && can_map(on, span)) {
      return read_rows(in_buffer.name, in_buffer.offset, shape, address).and_then([this] { return check_not_lost(); });
    }
    HAFT_TRY_ASSIGN(gpu::buffer staged,
                    create(keeps_gaps ? span : static_cast<std::size_t>(shape.bytes()), GL_STREAM_READ));
    const rectangle moved = keeps_gaps ? rectangle{to_index(span)} : packed(shape, &gpu::repeat::on_host);
    HAFT_TRY(copy_rows(gpu::direction::download, {buffer_of(staged.get()), 0}, in_buffer, moved));
    return conclude(
        on, deliver_later(std::move(staged), keeps_gaps ? shape : packed(shape, &gpu::repeat::on_device), address));
  }

  /// Where it cannot be found out, the kernels do without the GPU's floats.
  gpu::float_quality probe_floats() {
    const auto is_nearest = guarded([this]() -> result<bool> {
      if (!programs::may_launch()) return false;
      HAFT_TRY_ASSIGN(const gpu::buffer room, create(16, GL_STREAM_READ));
      return rounds_to_nearest(buffer_of(room.get()));
    });
    return is_nearest.value_or(false) ? gpu::float_quality::nearest : gpu::float_quality::rough;
  }

  /// NVIDIA's glBufferSubData does not wait for the copies and shaders that are queued on a buffer, whatever the
  /// barrier.
  const bool uploads_overtake_ = device.vendor.starts_with("NVIDIA");
  const gpu::float_quality floats_ = probe_floats();
  programs programs_;
  std::mutex handler_mutex_;
  std::function<void(const error&)> on_leak_;
};

}  // namespace haft::detail::gl
