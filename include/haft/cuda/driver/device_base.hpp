// What the CUDA devices have in common, and how they describe the device's memory to the GPU core.
#pragma once

#include <haft/cuda/context.hpp>
#include <haft/detail/gpu/basic_device.hpp>

namespace haft::detail::cu {

inline driver& driver_of(const gpu::block& memory) noexcept { return static_cast<context_state&>(*memory.context).cu; }

/// A whole allocation. All of a process's CUDA memory has one space of addresses, which no other API's handle names.
inline gpu::block describe(context_state& context, const gpu::native_buffer& buffer, sharing kind,
                           std::string_view route) noexcept {
  constexpr std::uint64_t device_addresses = UINT64_MAX;
  const block_info info{.where = {device_addresses, address_of(buffer.id), buffer.bytes},
                        .alignment = alignment_at(context.traits.buffer_alignment, address_of(buffer.id)),
                        .writable = kind != sharing::copied,
                        .sharing = kind,
                        .route = route};
  return {.context = &context, .buffer = buffer, .info = info, .guard = info.where};
}

/// Memory of the device's own, which is filled from `contents` unless that is null.
inline result<gpu::owner> create_buffer(context_state& context, std::size_t bytes, sharing kind, std::byte* contents) {
  HAFT_TRY(context.check_size(bytes));
  HAFT_TRY_ASSIGN(gpu::buffer made, context.cu.allocate(bytes));
  const gpu::native_buffer whole{made.get(), bytes};
  if (contents != nullptr) HAFT_TRY(context.cu.move({direction::upload, whole}, {to_index(bytes)}, contents, 0));
  const std::string_view route = context.cu.context->device.has_memory_pools ? "cuMemAllocAsync" : "cuMemAlloc";
  return gpu::owner(describe(context, whole, kind, route), gpu::ending::driver_memory, {std::move(made)});
}

/// An allocation is taken over only once its import has been accepted.
struct owner : gpu::owner {
  using gpu::owner::owner;
  explicit owner(gpu::owner plain) noexcept : gpu::owner(std::move(plain)) {}

  bool adopts = false;

  result<void> on_release(release_callback callback) {
    if (adopts) {
      if (callback) HAFT_TRY(end_as(gpu::ending::deferred));  // so that nothing can fail once the memory is haft's
      HAFT_TRY_ASSIGN(gpu::buffer adopted, driver_of(get()).buffers.adopt(get().buffer));
      keep(std::move(adopted));
    }
    HAFT_TRY(gpu::owner::on_release(std::move(callback)));
    if (!get().is_foreign_memory()) log_no_commands();  // the host's memory may also be waited for by other contexts
    return {};
  }
};

/// What a graph cannot hold is refused before any command of it is queued, so the capture goes on unharmed.
struct device_base : gpu::basic_device<cuda::context, void*, owner> {
  static result<std::byte*> map(const reference& memory, const map_request& request) {
    HAFT_TRY(driver_of(memory).prepare_for_markers());
    return basic_device::map(memory, request);
  }

  /// The stream is made to wait for `done` at once, since that does not block and the event may be recorded again.
  static result<void> end_use(const reference& memory, access_mode mode, const event& done) {
    const std::array after{gpu::id_of(done.get())};
    const result<void> ordered = done ? memory.context->driver->follow(after) : result<void>{};
    if (!ordered) static_cast<void>(memory.context->driver->wait(after[0]));  // the one way left to keep the order
    return first_error(ordered, basic_device::end_use(memory, mode, {}));
  }

  static result<bool> copy(const region<reference>& from, const region<reference>& to, const copy_request& request) {
    if (from.memory.info.where.overlaps(to.memory.info.where) && driver_of(to.memory).stream.is_captured() &&
        (from.memory.aliases(to.memory) || may_share_bytes(from, to))) {
      return fail(errc::invalid_state,
                  "a copy between tensors that overlap goes through a temporary, which a graph cannot keep; capture "
                  "two copies, by way of a tensor of your own");
    }
    return basic_device::copy(from, to, request);
  }
  static result<bool> copy(const region<host::reference>& from, const region<reference>& to,
                           const copy_request& request) {
    HAFT_TRY(driver_of(to.memory).prepare_for_markers());
    return basic_device::copy(from, to, request);
  }
  static result<bool> copy(const region<reference>& from, const region<host::reference>& to,
                           const copy_request& request) {
    HAFT_TRY(driver_of(from.memory).prepare_for_markers());
    return basic_device::copy(from, to, request);
  }
};

}  // namespace haft::detail::cu
