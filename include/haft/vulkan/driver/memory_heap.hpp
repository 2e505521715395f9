// Cuts buffers' memory out of a few large allocations, since a device may allow only some thousands.
#pragma once

#include <haft/detail/base/alignment.hpp>
#include <haft/detail/base/out_of_memory.hpp>
#include <haft/detail/gpu/byte_ranges.hpp>
#include <haft/vulkan/driver/logical_device.hpp>

#include <algorithm>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

namespace haft::detail::vk {

using gpu::byte_range;

/// Any thread may call it. It outlives its memory.
class memory_heap {
  /// One VkDeviceMemory.
  struct chunk {
    owned_memory memory;
    std::uint32_t type = 0;
    std::size_t bytes = 0;
    bool is_external = false;      ///< It was imported or is for export, and holds one buffer.
    std::byte* address = nullptr;  ///< Of all of it, once a piece has had to be mapped.
    std::size_t used_bytes = 0;
    std::vector<byte_range> used{};  ///< In order.
  };

  struct give_back {
    memory_heap* to;
    byte_range range;
    void operator()(chunk* of) const noexcept { to->release(*of, range); }
  };

 public:
  /// Owns a range of a chunk, or is null. In memory that needs flushing, it shares no atom with another.
  class piece {
   public:
    piece() = default;

    VkDeviceMemory memory() const noexcept { return of_->memory.get(); }
    std::uint32_t type() const noexcept { return of_->type; }
    std::size_t offset() const noexcept { return offset_; }
    /// It is null unless the piece was to be mapped.
    std::byte* address() const noexcept { return address_; }

   private:
    friend memory_heap;
    piece(memory_heap& heap, chunk& of, byte_range range) noexcept : of_(&of, {&heap, range}), offset_(range.begin) {}

    std::unique_ptr<chunk, give_back> of_{nullptr, {}};
    std::size_t offset_ = 0;
    std::byte* address_ = nullptr;
  };

  explicit memory_heap(const logical_device& of) noexcept : device_(of) {}

  /// A mapped piece also has its address aligned, unless the device's own rules stand in the way.
  result<piece> allocate(const VkMemoryRequirements& needs, std::uint32_t type, bool is_mapped) {
    const std::size_t unit = needs_flushing(type) ? atom() : 1;
    const std::size_t step = std::max(static_cast<std::size_t>(needs.alignment), unit);
    const std::size_t promised = std::max(device_.limits.minMemoryMapAlignment, step);
    const std::size_t slack = is_mapped && promised < least_alignment ? least_alignment - promised : 0;
    const std::size_t bytes = align_up(static_cast<std::size_t>(needs.size), unit) + slack;
    HAFT_TRY_ASSIGN(piece made, cut(bytes, std::max(step, least_alignment), type, is_mapped));
    if (!is_mapped) return made;
    const auto first = reinterpret_cast<std::uintptr_t>(made.of_->address) + made.offset_;
    const std::size_t skew = align_up(first, least_alignment) - first;
    if (skew <= slack && skew % step == 0) made.offset_ += skew;
    made.address_ = made.of_->address + made.offset_;
    return made;
  }

  /// An allocation of its own. `how` is the chain of structures that imports or exports it.
  result<piece> allocate_external(std::size_t bytes, std::uint32_t type, const void* how) {
    const std::lock_guard lock(mutex_);
    if (chunks_.size() >= device_.limits.maxMemoryAllocationCount) drop_unused(0);
    HAFT_TRY_ASSIGN(chunk* const made, add_chunk(bytes, type, how));
    return piece(*this, *made, {0, bytes});
  }

  bool needs_flushing(std::uint32_t type) const noexcept {
    return device_.types.has(type, memory_types::visible) && !device_.types.has(type, memory_types::coherent);
  }

  /// Lets the device see what the host has written in a mapped piece. `part` counts from the piece's start.
  result<void> flush(const piece& of, byte_range part) const {
    if (!needs_flushing(of.type()) || has_exited) return {};
    const VkMappedMemoryRange range = atoms_of(of, part);
    return check(device_.vkFlushMappedMemoryRanges(device_.get(), 1, &range), "vkFlushMappedMemoryRanges");
  }

  /// Lets the host see what the device has written. What the host has written there and not flushed is lost.
  VkResult invalidate(const piece& of, byte_range part) const noexcept {
    if (!needs_flushing(of.type())) return VK_SUCCESS;
    const VkMappedMemoryRange range = atoms_of(of, part);
    return device_.vkInvalidateMappedMemoryRanges(device_.get(), 1, &range);
  }

  /// The bytes that those two calls reach for this part.
  byte_range whole_atoms(byte_range part) const noexcept {
    return {part.begin / atom() * atom(), align_up(part.end, atom())};
  }

  /// What a buffer's first byte is aligned to. No device may ask more of a descriptor's offset.
  static constexpr std::size_t least_alignment = 256;

 private:
  static constexpr std::size_t smallest_chunk = std::size_t{4} << 20;
  static constexpr std::size_t largest_chunk = std::size_t{256} << 20;
  /// Empty chunks of up to so many bytes in all are kept, since to allocate one takes as long as to fill it.
  static constexpr std::size_t spare_bytes = std::size_t{64} << 20;

  std::size_t atom() const noexcept { return static_cast<std::size_t>(device_.limits.nonCoherentAtomSize); }

  VkMappedMemoryRange atoms_of(const piece& of, byte_range part) const noexcept {
    const byte_range atoms = whole_atoms(part);
    return {VK_STRUCTURE_TYPE_MAPPED_MEMORY_RANGE, nullptr, of.memory(), of.offset() + atoms.begin, atoms.size()};
  }

  result<piece> cut(std::size_t bytes, std::size_t alignment, std::uint32_t type, bool is_mapped) {
    const std::lock_guard lock(mutex_);
    for (chunk& one : chunks_) {
      if (one.type != type || one.is_external) continue;
      if (const auto place = find_room(one, bytes, alignment)) return take(one, {*place, *place + bytes}, is_mapped);
    }
    const std::size_t generous = std::max(bytes, next_chunk_bytes(type));
    auto added = add_chunk(generous, type, nullptr);
    if (!added && added.error().code() == errc::out_of_memory && (drop_unused(0) || generous != bytes)) {
      added = add_chunk(bytes, type, nullptr);
    }
    HAFT_TRY(added);
    return take(**added, {0, bytes}, is_mapped);
  }

  /// Each chunk doubles what there is of its type, so a small program takes little and a large one few allocations.
  std::size_t next_chunk_bytes(std::uint32_t type) const noexcept {
    std::size_t held = 0;
    for (const chunk& one : chunks_) held += one.type == type && !one.is_external ? one.bytes : 0;
    const auto most =
        std::min<VkDeviceSize>({largest_chunk, device_.types.heap_bytes(type) / 8, device_.info.max_allocation});
    return static_cast<std::size_t>(std::min<VkDeviceSize>(std::max(held, smallest_chunk), most));
  }

  /// After the last piece, which takes no search, or else in the first gap that will do.
  static std::optional<std::size_t> find_room(const chunk& in, std::size_t bytes, std::size_t alignment) noexcept {
    if (in.bytes - in.used_bytes < bytes) return std::nullopt;
    const std::size_t tail = in.used.empty() ? 0 : align_up(in.used.back().end, alignment);
    if (tail <= in.bytes - bytes) return tail;
    std::size_t place = 0;
    for (const byte_range next : in.used) {
      if (place <= next.begin && bytes <= next.begin - place) return place;
      place = align_up(next.end, alignment);
    }
    return std::nullopt;
  }

  result<chunk*> add_chunk(std::size_t bytes, std::uint32_t type, const void* how) {
    if (chunks_.size() >= device_.limits.maxMemoryAllocationCount) {
      return fail(errc::out_of_memory, device_.info.name, " allows only ", device_.limits.maxMemoryAllocationCount,
                  " allocations of memory");
    }
    if (bytes > device_.types.heap_bytes(type)) {
      return fail(errc::out_of_memory, bytes, " bytes are more than the heap of ", device_.info.name, " has, ",
                  device_.types.heap_bytes(type));
    }
    // The record comes first, since nothing may fail once an import has taken its fd.
    std::list<chunk> made;
    HAFT_TRY(or_out_of_memory([&] {
      made.push_back({{}, type, bytes, how != nullptr});
      return result<void>{};
    }));
    const VkMemoryAllocateInfo wanted{VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, how, bytes, type};
    auto memory = owned_memory::create(device_, "vkAllocateMemory", device_.vkAllocateMemory, &wanted);
    if (!memory) {
      const error& cause = memory.error();
      return error(cause.code(), message_from([&] { return join(cause.message(), ", for ", bytes, " bytes"); }),
                   cause.driver_code());
    }
    made.front().memory = std::move(*memory);
    chunks_.splice(chunks_.end(), made);
    return &chunks_.back();
  }

  result<piece> take(chunk& from, byte_range range, bool is_mapped) {
    result<void> ready = make_room(from.used);
    if (ready && is_mapped && from.address == nullptr) {
      void* address = nullptr;
      ready =
          check(device_.vkMapMemory(device_.get(), from.memory.get(), 0, VK_WHOLE_SIZE, 0, &address), "vkMapMemory");
      if (ready) from.address = static_cast<std::byte*>(address);
    }
    if (!ready) {
      drop_unused(spare_bytes);
      return ready.error();
    }
    from.used.insert(std::ranges::upper_bound(from.used, range), range);
    from.used_bytes += range.size();
    return piece(*this, from, range);
  }

  void release(chunk& of, byte_range range) noexcept {
    const std::lock_guard lock(mutex_);
    if (of.is_external) {
      chunks_.remove_if([&](const chunk& one) { return &one == &of; });
      return;
    }
    of.used.erase(std::ranges::lower_bound(of.used, range));
    of.used_bytes -= range.size();
    if (of.used.empty()) drop_unused(spare_bytes);
  }

  /// Frees the empty chunks, apart from the oldest that fit in `kept` bytes. Gives whether it freed any.
  bool drop_unused(std::size_t kept) noexcept {
    return 0 != chunks_.remove_if([&](const chunk& one) {
      if (one.is_external || !one.used.empty()) return false;
      if (one.bytes > kept) return true;
      kept -= one.bytes;
      return false;
    });
  }

  const logical_device& device_;
  std::mutex mutex_;
  std::list<chunk> chunks_;  // oldest first
};

}  // namespace haft::detail::vk
