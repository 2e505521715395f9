// The buffers that haft has made, each with its memory.
#pragma once

#include <haft/detail/gpu/driver.hpp>
#include <haft/vulkan/driver/command_queue.hpp>
#include <haft/vulkan/driver/memory_heap.hpp>

#include <bit>
#include <memory>
#include <mutex>
#include <unordered_map>
#include <vector>

namespace haft::detail::vk {

using gpu::buffer_id;

// A buffer's id is its handle, so one that the caller lends needs no record.
inline buffer_id id_of(VkBuffer buffer) noexcept { return std::bit_cast<buffer_id>(buffer); }
inline VkBuffer buffer_of(buffer_id id) noexcept { return std::bit_cast<VkBuffer>(id); }

inline constexpr VkBufferUsageFlags buffer_usage =
    VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT;

struct bound_buffer final : resource {
  memory_heap::piece memory;
  owned_buffer handle;  // after the memory, so that it goes first
  std::size_t bytes = 0;
  VkMemoryRequirements needs{};
  std::byte* address = nullptr;  ///< Of its first byte, if the host works on it in place.
  bool is_callers_memory = false;
  /// Who has it while haft's queue does not, if it is external memory.
  std::uint32_t other_family = VK_QUEUE_FAMILY_EXTERNAL;

  VkBuffer get() const noexcept { return handle.get(); }
};

/// Any thread may call it.
class buffer_store {
 public:
  explicit buffer_store(command_queue& of) noexcept : queue(of), device(of.device), heap(of.device) {}

  command_queue& queue;
  const logical_device& device;
  memory_heap heap;

  /// A buffer with no memory yet. `external` is the kind of handle that its memory will have, if any.
  result<retiring<bound_buffer>> create(std::size_t bytes, VkExternalMemoryHandleTypeFlags external,
                                        VkBufferUsageFlags usage = buffer_usage) {
    HAFT_TRY_ASSIGN(retiring<bound_buffer> made, make_retiring<bound_buffer>(queue));
    const VkExternalMemoryBufferCreateInfo kind{VK_STRUCTURE_TYPE_EXTERNAL_MEMORY_BUFFER_CREATE_INFO, nullptr,
                                                external};
    auto wanted = typed<VkBufferCreateInfo>(VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO, external != 0 ? &kind : nullptr);
    wanted.size = made->bytes = bytes;
    wanted.usage = usage;
    HAFT_TRY_ASSIGN(made->handle, owned_buffer::create(device, "vkCreateBuffer", device.vkCreateBuffer, &wanted));
    device.vkGetBufferMemoryRequirements(device.get(), made->get(), &made->needs);
    return made;
  }

  result<void> bind(bound_buffer& buffer, memory_heap::piece to) const {
    buffer.memory = std::move(to);
    return check(device.vkBindBufferMemory(device.get(), buffer.get(), buffer.memory.memory(), buffer.memory.offset()),
                 "vkBindBufferMemory");
  }

  result<std::uint32_t> choose_type(memory_use use, std::uint32_t allowed) const {
    if (const auto type = device.types.choose(use, allowed)) return *type;
    return fail(errc::unsupported, device.info.name, " has no type of memory that suits this buffer");
  }

  /// A buffer in a piece of the heap. It waits for the queue only if there is no memory until that has run.
  result<retiring<bound_buffer>> allocate(std::size_t bytes, memory_use use) {
    const VkBufferUsageFlags more = use == memory_use::arguments ? VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT : 0;
    HAFT_TRY_ASSIGN(retiring<bound_buffer> made, create(bytes, 0, buffer_usage | more));
    HAFT_TRY_ASSIGN(const std::uint32_t type, choose_type(use, made->needs.memoryTypeBits));
    const bool is_mapped = use != memory_use::tensors || device.types.is_mappable(type);
    auto piece = heap.allocate(made->needs, type, is_mapped);
    if (!piece && piece.error().code() == errc::out_of_memory && queue.reclaim()) {
      piece = heap.allocate(made->needs, type, is_mapped);
    }
    HAFT_TRY(piece);
    made->address = piece->address();
    HAFT_TRY(bind(*made, std::move(*piece)));
    return made;
  }

  /// Puts a buffer on record for the core, with one reference.
  result<gpu::buffer> enter(gpu::driver& of, result<retiring<bound_buffer>> made) {
    HAFT_TRY(made);
    return or_out_of_memory([&]() -> result<gpu::buffer> {
      const buffer_id id = id_of((*made)->get());
      const std::lock_guard lock(mutex_);
      HAFT_TRY(make_room(callers_memory_));
      entry& added = entries_[id];
      added.buffer = std::move(*made);
      if (added.buffer->is_callers_memory) callers_memory_.push_back(added.buffer.get());
      return gpu::buffer(of, id);
    });
  }

  /// Null for a buffer that is not haft's.
  bound_buffer* find(buffer_id id) noexcept {
    const std::lock_guard lock(mutex_);
    const auto found = entries_.find(id);
    return found != entries_.end() ? found->second.buffer.get() : nullptr;
  }

  /// Gives false for a buffer that is not haft's.
  bool retain(buffer_id id) noexcept {
    const std::lock_guard lock(mutex_);
    const auto found = entries_.find(id);
    if (found != entries_.end()) ++found->second.references;
    return found != entries_.end();
  }

  void release(buffer_id id) noexcept {
    retiring<bound_buffer> last;  // it goes to the queue outside the lock
    const std::lock_guard lock(mutex_);
    const auto found = entries_.find(id);
    if (--found->second.references != 0) return;
    last = std::move(found->second.buffer);
    entries_.erase(found);
    std::erase(callers_memory_, last.get());
  }

  /// Whether the device reaches any of these host addresses through an import.
  bool has_imported(byte_range addresses) noexcept {
    const std::lock_guard lock(mutex_);
    return std::ranges::any_of(callers_memory_, [&](const bound_buffer* one) {
      const auto first = reinterpret_cast<std::uintptr_t>(one->address);
      return addresses.overlaps({first, first + one->bytes});
    });
  }

 private:
  struct entry {
    retiring<bound_buffer> buffer;
    std::size_t references = 1;
  };

  std::mutex mutex_;
  std::unordered_map<buffer_id, entry> entries_;
  std::vector<const bound_buffer*> callers_memory_;
};

}  // namespace haft::detail::vk
