// What the OpenCL devices have in common: all but where their memory comes from.
#pragma once

#include <haft/copy/request.hpp>
#include <haft/opencl/owner.hpp>
#include <haft/opencl/transfer.hpp>

namespace haft::detail::cl {

struct device_base {
  using context = opencl::context;
  using event = opencl::event;
  using reference = cl::reference;
  using owner = cl::owner;

  static result<owner> carve(const reference& arena, std::size_t offset, std::size_t bytes) {
    return cl::carve(arena, offset, bytes);
  }

  static arena_limits limits(const context& of) noexcept {
    return {.piece_alignment = of.device().buffer_alignment, .max_bytes = of.device().max_allocation};
  }

  static result<std::byte*> map(const reference& block, const map_request& request) {
    return begin_map(block, request).and_then([&](const event& ready) {
      return finish_map(block, request.mode, hash_of(request.elements), ready);
    });
  }

  /// The half of `map` that does not block. One of the next two has to follow.
  static result<event> begin_map(const reference& block, const map_request& request, prelude* first = nullptr) {
    if (!block.host_may(request.mode)) {
      return fail(writes(request.mode) ? errc::read_only : errc::unsupported,
                  "the buffer's CL_MEM_HOST_... flags forbid this access by the host");
    }
    const bool discard = request.discard && block.file == nullptr;  // a dma-buf's fences may yet fail the mapping
    return block.context->table.begin_host(block, {driver_mode(block, request.mode), discard, request.elements}, first);
  }

  static result<std::byte*> finish_map(const reference& block, access_mode mode, mapping_key key, const event& ready) {
    auto address = block.context->table.await_host(block, driver_mode(block, mode), key, ready);
    if (!address || !block.direct) return address;
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the placement of host memory is its address
    return reinterpret_cast<std::byte*>(static_cast<std::uintptr_t>(block.info.where.start));
  }

  static void abandon_map(const reference& block, access_mode mode, mapping_key key) {
    static_cast<void>(unmap(block, mode, key));
  }

  static result<void> unmap(const reference& block, access_mode mode, mapping_key key = {}) {
    result<void> ended = block.context->table.end_host(block, driver_mode(block, mode), key);
    block.context->after_commands_on(block);
    return ended;
  }

  static result<void> begin_use(const reference& block, access_mode mode) {
    if (!block.kernels_may(mode)) {
      return fail(writes(mode) ? errc::read_only : errc::unsupported,
                  "the buffer's CL_MEM_READ_ONLY or CL_MEM_WRITE_ONLY flag forbids this access by a kernel");
    }
    return block.context->table.begin_use(block, mode);
  }

  static result<void> end_use(const reference& block, access_mode mode, const event& done) {
    result<void> ended = block.context->table.end_use(block, mode, done);
    block.context->after_commands_on(block);
    return ended;
  }

  static result<bool> copy(const region<reference>& source, const region<reference>& destination,
                           const copy_request& request) {
    HAFT_TRY(source.memory.context->releases->check_may_wait());
    return copy_on_device(source, destination, request);
  }
  static result<bool> copy(const region<host::reference>& source, const region<reference>& destination,
                           const copy_request& request) {
    return transfer::run({direction::upload, source, destination, request});
  }
  static result<bool> copy(const region<reference>& source, const region<host::reference>& destination,
                           const copy_request& request) {
    return transfer::run({direction::download, destination, source, request});
  }
  static result<bool> fill(const region<reference>& destination, std::span<const std::byte> pattern) {
    return fill_on_device(destination, pattern);
  }

 protected:
  // A driver's mapping for reading cannot be made writable, so a later writer gets a staged copy. In memory that others
  // can reach, they would not see that, and writing it back would undo their own writes. So it is mapped for both.
  static access_mode driver_mode(const reference& block, access_mode mode) noexcept {
    const bool may_be_written = block.info.writable && block.host_may(access_mode::read_write);
    return block.is_foreign_memory() && may_be_written && !block.direct ? access_mode::read_write : mode;
  }
};

/// The error of an import that could not share, with the way out.
[[gnu::cold]] inline error not_shared(const error& cause) {
  return {cause.code(), cause.message() + "; set allow_snapshot to take a read-only snapshot", cause.driver_code()};
}

}  // namespace haft::detail::cl
