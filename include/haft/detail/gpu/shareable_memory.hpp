// Memory on a GPU that other APIs and other processes can import.
#pragma once

#include <haft/detail/gpu/basic_context.hpp>
#include <haft/detail/gpu/owner.hpp>

#include <bit>
#include <memory>

namespace haft {

namespace detail::gpu {
struct shareables;
}

/// A range of an allocation that was made with `vulkan::shareable` or `cuda::shareable`. Each API's `buffer` imports
/// it. Copies keep the allocation alive, as do the tensors over it. One that was made by default is empty.
class shareable_memory {
 public:
  /// What another process needs besides the fd. It is trivially copyable, and good for programs that were built with
  /// the same version of haft for the same machine.
  struct description {
    detail::gpu::export_facts allocation{};
    std::uint64_t offset = 0;
    std::uint64_t bytes = 0;
    std::uint64_t writable = 0;
  };

  shareable_memory() = default;

  /// Takes what another process has sent. It duplicates the fd, so the caller may close its own. haft orders work among
  /// the handles that come from one call of this, and the processes order theirs by themselves.
  static result<shareable_memory> share(int fd, const description& sent) {
    const std::uint64_t whole = sent.allocation.used_bytes;
    if (whole == 0 || whole > sent.allocation.bytes || sent.allocation.bytes > PTRDIFF_MAX || sent.offset > whole ||
        sent.bytes > whole - sent.offset) {
      return detail::fail(errc::invalid_argument, "the description is not one from describe(): it has ", sent.bytes,
                          " bytes at offset ", sent.offset, " of ", whole);
    }
    HAFT_TRY_ASSIGN(detail::sys::unique_fd copy, detail::sys::unique_fd::duplicate(fd));
    return shareable_memory(std::make_shared<detail::gpu::shared_allocation>(
                                detail::gpu::exported_allocation{sent.allocation, std::move(copy)}),
                            static_cast<std::size_t>(sent.offset), static_cast<std::size_t>(sent.bytes),
                            sent.writable != 0);
  }

  /// The opaque fd of the whole allocation, borrowed. It is -1 for empty memory.
  int fd() const noexcept { return allocation_ ? allocation_->fd.get() : -1; }
  std::size_t size() const noexcept { return bytes_; }
  bool writable() const noexcept { return writable_; }
  description describe() const noexcept {
    return {allocation_ ? allocation_->facts : detail::gpu::export_facts{}, offset_, bytes_, writable_ ? 1U : 0U};
  }

 private:
  friend detail::gpu::shareables;

  shareable_memory(std::shared_ptr<detail::gpu::shared_allocation> in, std::size_t offset, std::size_t bytes,
                   bool writable) noexcept
      : allocation_(std::move(in)), offset_(offset), bytes_(bytes), writable_(writable) {}

  std::shared_ptr<detail::gpu::shared_allocation> allocation_;
  std::size_t offset_ = 0;
  std::size_t bytes_ = 0;
  bool writable_ = true;
};

namespace detail::gpu {

/// Gives memory that the other APIs of this GPU can import: `allocate<float, vulkan::buffer>(gpu, layout, {.allocator =
/// shareable(gpu)})`. The `buffer` of any API on that GPU takes it, as do memory groups and factories. It keeps the
/// context alive.
///
/// Vulkan's needs VK_KHR_external_memory_fd. CUDA's needs its virtual memory management, and rounds sizes up to the
/// device's granularity, which is 2 MiB on an H100. NVIDIA's other APIs import CUDA's memory, but no specification
/// promises it.
///
/// A semaphore hands the memory from one context to the next if both APIs import semaphores, a Vulkan context has made
/// or imported the memory, and the last user is not an OpenGL ES context on another thread. With eight such hand-overs
/// in flight, the next waits for the oldest. Without a semaphore, the call waits until the other context has finished
/// with this allocation.
///
/// All tensors of a group count as one allocation. A mapping is always a copy of the view's elements on the host.
/// Ending the binding of an import does not wait.
template <class State, class Event>
allocator shareable(const basic_context<State, Event>& in) noexcept {
  return allocators::of_gpu(shared_state(in).shared_from_this());
}

/// Makes blocks of shareable memory, and the reverse.
struct shareables {
  static result<owner> allocate(context_state& in, const allocation_request& request) {
    context_state& heap = *static_cast<context_state*>(allocators::gpu_of(request.allocator));
    HAFT_TRY(in.check_request({request.bytes, request.alignment}));
    HAFT_TRY(heap.identity());
    const std::size_t bytes = align_up(request.bytes, 4);  // a shader reads narrow elements by whole words
    // Mesa's llvmpipe makes an OpenGL ES buffer only in memory that has 48 more bytes.
    const std::size_t spare = heap.traits.unified_memory ? 64 : 0;
    HAFT_TRY_ASSIGN(exported_allocation made, heap.driver->sharing()->make_memory(bytes + spare));
    made.facts.used_bytes = bytes;
    const auto allocation = std::make_shared<shared_allocation>(std::move(made), charge(heap.meter, bytes));
    heap.enrol_in(allocation);
    return open(in, {allocation, 0, request.bytes, true}, sharing::none);
  }

  static result<owner> import_from(context_state& in, const shareable_memory& from, const import_request& request) {
    if (from.size() < request.bytes) return too_short(request.bytes, from.size());
    if (request.writable && !from.writable()) {
      return fail(errc::read_only, "the memory was exported from a read-only tensor; import it with const elements");
    }
    return open(in, {from.allocation_, from.offset_, from.bytes_, request.writable}, sharing::shared);
  }

  /// The block from its byte `first` on.
  static result<shareable_memory> of(const block& memory, std::size_t first, bool writable) {
    if (memory.shared == nullptr) {
      return fail(errc::unsupported,
                  "the tensor's memory is not shareable; allocate it with {.allocator = vulkan::shareable(gpu)} or "
                  "cuda::shareable(gpu)");
    }
    const placement& where = memory.info.where;
    return shareable_memory(memory.shared->shared_from_this(), static_cast<std::size_t>(where.start) + first,
                            where.bytes - first, writable && memory.info.writable);
  }

 private:
  static std::string text_of(const uuid& id) {
    std::string text;
    for (const unsigned byte : id) text += {"0123456789abcdef"[byte / 16], "0123456789abcdef"[byte % 16]};
    return text;
  }

  static result<void> check_same_gpu(context_state& in, const gpu_identity& theirs) {
    HAFT_TRY_ASSIGN(const gpu_identity mine, in.identity());
    if (mine.device != theirs.device) {
      return fail(errc::unsupported, "the memory is on another GPU: its UUID is ", text_of(theirs.device),
                  ", and that of ", in.traits.name, " is ", text_of(mine.device));
    }
    if (mine.driver == theirs.driver || mine.driver == uuid{} || theirs.driver == uuid{}) return {};
    return fail(errc::unsupported, "the memory is of another driver: its UUID is ", text_of(theirs.driver),
                ", and that of ", in.traits.name, "'s is ", text_of(mine.driver));
  }

  static result<owner> open(context_state& in, const shareable_memory& part, sharing kind) {
    const std::shared_ptr<shared_allocation>& allocation = part.allocation_;
    const auto whole = static_cast<std::size_t>(allocation->facts.used_bytes);
    HAFT_TRY(in.enter(callbacks::keep));
    HAFT_TRY(check_same_gpu(in, allocation->facts.gpu));
    HAFT_TRY(in.check_size(whole));
    in.enrol_in(allocation);
    HAFT_TRY_ASSIGN(const buffer_id id, allocation->buffer_for(*in.driver));
    const block_info info{.where = {std::bit_cast<std::uintptr_t>(allocation.get()), 0, whole},
                          .alignment = in.traits.buffer_alignment,
                          .writable = part.writable_,
                          .sharing = kind,
                          .route = shareable_route};
    const block all{
        .context = &in, .buffer = {id, whole, true}, .info = info, .is_mappable = false, .shared = allocation.get()};
    return owner(all.piece(part.offset_, part.bytes_), ending::callers_buffer, {.memory = allocation});
  }
};

}  // namespace detail::gpu
}  // namespace haft
