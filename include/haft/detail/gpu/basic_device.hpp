// What all GPU devices have in common: everything but where their memory comes from.
#pragma once

#include <haft/detail/gpu/device_narrow.hpp>
#include <haft/detail/gpu/device_resample.hpp>
#include <haft/detail/gpu/shareable_memory.hpp>
#include <haft/detail/gpu/transfer.hpp>

namespace haft::detail::gpu {

/// The mode to ask the driver for. A writer that joins a driver's mapping for reading gets a host image. For shared
/// memory that will not do: others would not see the image, and writing it back could undo their writes. So such memory
/// is always mapped for both reading and writing.
inline access_mode driver_mode(const block& memory, access_mode mode) noexcept {
  const bool may_be_written = memory.info.writable && host_may_touch(memory);
  return memory.is_foreign_memory() && may_be_written && !memory.direct ? access_mode::read_write : mode;
}

/// What to ask the access table for.
inline map_request driver_request(const block& memory, const map_request& request) noexcept {
  const bool discard = request.discard && memory.file == nullptr;  // a dma-buf's fences may yet fail the mapping
  return {driver_mode(memory, request.mode), discard, request.elements};
}

/// The half of `map` that need not block. `finish_map` or `end_map` has to follow.
inline result<host_access> begin_map(const block& memory, const map_request& request, mapping_key key,
                                     preamble* first) {
  if (!memory.host.allow(request.mode)) {
    return fail(writes(request.mode) ? errc::read_only : errc::unsupported,
                "the buffer was made with flags, such as CL_MEM_HOST_NO_ACCESS, that forbid this access by the host");
  }
  if (memory.shared != nullptr) HAFT_TRY(take_from_others(memory, device_access::use, request.mode));
  auto begun = memory.context->table.begin_host(memory, driver_request(memory, request), key, first);
  if (!begun && memory.shared != nullptr) static_cast<void>(leave_to_others(memory, device_access::use, request.mode));
  return begun;
}

inline result<void> end_map(const block& memory, access_mode mode, mapping_key key, bool handed_over) {
  const result<void> synced =
      handed_over && memory.hooks != nullptr ? memory.hooks->end_host(memory, mode) : result<void>{};
  result<void> ended = memory.context->table.end_host(memory, driver_mode(memory, mode), key, handed_over);
  if (memory.shared != nullptr) ended = first_error(ended, leave_to_others(memory, device_access::use, mode));
  memory.context->after_commands_on(memory);
  return first_error(synced, ended);
}

/// Follows the wait for `begin_map`'s event. Gives the address of the block's first byte, or else ends the mapping.
inline result<std::byte*> finish_map(const block& memory, access_mode mode, mapping_key key, std::byte* address,
                                     const result<void>& waited) {
  auto first = waited.and_then([&]() -> result<std::byte*> {
    const auto start = static_cast<std::uintptr_t>(memory.info.where.start);
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the placement of host memory is its address
    if (memory.hooks == nullptr) return memory.direct ? reinterpret_cast<std::byte*>(start) : address;
    HAFT_TRY_ASSIGN(std::byte* const file, memory.hooks->begin_host(memory, mode));
    return memory.direct ? file + start : address;
  });
  if (!first) static_cast<void>(end_map(memory, mode, key, false));
  return first;
}

inline result<std::byte*> map_block(const block& memory, const map_request& request) {
  HAFT_TRY(memory.context->enter(callbacks::run));
  const mapping_key key = hash_of(request.elements);
  HAFT_TRY_ASSIGN(const host_access begun, begin_map(memory, request, key, nullptr));
  return finish_map(memory, request.mode, key, begun.address, memory.context->driver->await(begun.ready));
}

inline result<void> begin_use(const block& memory, access_mode mode) {
  HAFT_TRY(memory.context->enter(callbacks::run));
  if (!memory.kernels.allow(mode)) {
    return fail(writes(mode) ? errc::read_only : errc::unsupported,
                "the buffer was made with a flag, such as CL_MEM_READ_ONLY or CL_MEM_WRITE_ONLY, that forbids this "
                "access by a kernel");
  }
  HAFT_TRY(take_from_others(memory, device_access::use, mode));
  auto begun = memory.context->table.begin_use(memory, mode);
  if (!begun) static_cast<void>(leave_to_others(memory, device_access::use, mode));
  return begun;
}

inline result<void> end_use(const block& memory, access_mode mode, event_id done) {
  const result<void> ended = memory.context->table.end_use(memory, mode, done);
  // Other contexts follow only this one's own queue.
  if (memory.shared != nullptr && done != event_id::none) memory.context->table.follow_work_elsewhere(memory);
  memory.context->after_commands_on(memory);
  return first_error(ended, leave_to_others(memory, device_access::use, mode));
}

/// The same elements, in the core's own terms.
template <std::derived_from<block> Reference>
region<block> as_block(const region<Reference>& elements) noexcept {
  return {elements, elements.memory};
}

struct any_gpu_device {};

/// A block as the handles see it. `Native` is the API's own handle of a buffer: a pointer or a number.
template <class Native>
struct basic_reference : block {
  basic_reference() = default;
  basic_reference(const block& of) noexcept : block(of) {}

  /// A plain address points at the block itself, and any other handle names its buffer.
  static constexpr bool is_address = std::is_same_v<Native, void*>;

  Native native() const noexcept {
    if constexpr (is_address) {
      return std::bit_cast<Native>(static_cast<std::uintptr_t>(buffer.id) + start);
    } else if constexpr (std::is_pointer_v<Native>) {
      return std::bit_cast<Native>(static_cast<std::uintptr_t>(buffer.id));
    } else {
      return static_cast<Native>(buffer.id);
    }
  }
  std::size_t native_offset() const noexcept { return is_address ? 0 : start; }
};

/// A device adds the ways in which it gets memory: `allocate`, `borrow` and `import_from`.
template <class Context, class Native, class Owner = gpu::owner>
struct basic_device : any_gpu_device {
  using context = Context;
  using api_context = Context;  ///< It stays where a device has a `context` with more in it.
  using reference = basic_reference<Native>;
  using owner = Owner;
  using event = typename Context::event_type;
  using wait_list = basic_wait_list<event>;

  static Context context_of(const reference& memory) { return Context(*memory.context); }

  /// A piece of an arena is a range of the arena's buffer.
  static result<owner> carve(const reference& arena, std::size_t offset, std::size_t bytes) {
    return owner(arena.piece(offset, bytes), ending::others_bytes, {});
  }
  static arena_limits limits(const Context& of) noexcept {
    return {shared_state(of).traits.piece_alignment, shared_state(of).traits.max_allocation};
  }

  static result<std::byte*> map(const reference& memory, const map_request& request) {
    return map_block(memory, request);
  }
  static result<void> unmap(const reference& memory, access_mode mode, mapping_key key = {}) {
    return end_map(memory, mode, key, true);
  }
  static void explain_map(const reference& memory, const map_request& request, copy_report& report) {
    memory.context->table.explain_map(memory, driver_request(memory, request), report);
  }
  static result<void> begin_use(const reference& memory, access_mode mode) { return gpu::begin_use(memory, mode); }
  static result<void> end_use(const reference& memory, access_mode mode, const event& done) {
    return gpu::end_use(memory, mode, id_of(done.get()));
  }

  static result<bool> copy(const region<reference>& from, const region<reference>& to, const copy_request& request) {
    HAFT_TRY(to.memory.context->enter(callbacks::run));
    HAFT_TRY(from.memory.context->releases->check_may_wait());
    return copy_on_device(as_block(from), as_block(to), request);
  }
  static result<bool> copy(const region<host::reference>& from, const region<reference>& to,
                           const copy_request& request) {
    HAFT_TRY(to.memory.context->enter(callbacks::run));
    return transfer::run({direction::upload, from, as_block(to), request});
  }
  static result<bool> copy(const region<reference>& from, const region<host::reference>& to,
                           const copy_request& request) {
    HAFT_TRY(from.memory.context->enter(callbacks::run));
    return transfer::run({direction::download, to, as_block(from), request});
  }
  static result<bool> fill(const region<reference>& to, std::span<const std::byte> pattern) {
    HAFT_TRY(to.memory.context->enter(callbacks::run));
    return fill_on_device(as_block(to), pattern);
  }

  static result<bool> run_narrow(const narrow_job& job) { return run_narrow_after(job, nullptr); }
  static result<bool> run_narrow_after(const narrow_job& job, preamble* first) {
    std::array<const block*, 4> memory{};
    for (std::size_t k = job.first_on_device(); k < job.count; ++k) memory[k] = &block_of(job[k].bytes);
    if (first == nullptr) HAFT_TRY(memory[narrow_job::destination]->context->enter(callbacks::run));
    return narrow_on_device(job, memory, first);
  }

  static result<bool> resample_on_device(const imaging::resample_call& call) {
    return device_resample(call, block_of).from_device();
  }
  static result<bool> resample_from_host(const imaging::resample_call& call) {
    return device_resample(call, block_of).from_host();
  }

 private:
  static const block& block_of(const route_end& side) noexcept {
    return *static_cast<const reference*>(side.reference);
  }
};

/// The base of an API's `buffer`, which also has shareable memory. Its `allocate` starts by asking `wants_shareable`.
template <class Base>
struct sharing_device : Base {
  using shareable_source = shareable_memory;
  using typename Base::context;
  using typename Base::owner;

  static bool wants_shareable(const allocation_request& request) noexcept {
    return allocators::gpu_of(request.allocator) != nullptr;
  }
  static result<owner> allocate_shareable(const context& in, const allocation_request& request) {
    return as_own(shareables::allocate(shared_state(in), request));
  }

  static result<owner> import_shareable(const context& in, const shareable_memory& from,
                                        const import_request& request) {
    HAFT_TRY(in.route(memory_source::shareable));
    return as_own(shareables::import_from(shared_state(in), from, request));
  }
  /// For an edge whose memory could not be shared. It binds a copy in this context's own memory, which the edge keeps.
  static result<owner> import_shareable(const context& /*in*/, const block& own, const import_request& /*request*/) {
    return owner(own, ending::callers_buffer, {});
  }

  static result<shareable_memory> export_shareable(const block& memory, std::size_t first, bool writable) {
    return shareables::of(memory, first, writable);
  }

  /// Of the context's GPU, if that has a part in shareable memory.
  static std::optional<uuid> uuid_of(const context& in) {
    const auto found = shared_state(in).identity();
    return found ? std::optional(found->device) : std::nullopt;
  }

 private:
  static result<owner> as_own(result<gpu::owner> made) {
    return std::move(made).transform([](gpu::owner plain) { return owner{std::move(plain)}; });
  }
};

}  // namespace haft::detail::gpu
