// Maps a buffer in place. Its memory is always mapped, so what is left is to wait, and to keep the host's caches right.
#pragma once

#include <haft/vulkan/driver/buffers.hpp>

#include <algorithm>
#include <mutex>
#include <vector>

namespace haft::detail::vk {

/// Any thread may call it.
class mappings {
 public:
  explicit mappings(buffer_store& of) noexcept : store_(of) {}

  /// Whether the host has to flush and invalidate this buffer's memory.
  bool needs_flushing(const bound_buffer& buffer) const noexcept {
    return !buffer.is_callers_memory && store_.heap.needs_flushing(buffer.memory.type());
  }

  /// Gives the ticket after which the host may touch these bytes. `publish` or `forget` has to follow if it `writes`.
  result<ticket> begin(bound_buffer& buffer, byte_range part, bool writes) {
    if (!needs_flushing(buffer)) return store_.queue.mark();
    // What another mapping is writing is up to date on the host already, and to invalidate it would lose those writes.
    const std::lock_guard lock(mutex_);
    HAFT_TRY(make_room(writers_));
    const auto held = gpu::byte_ranges::of(writers_.size(), [&](auto add) {
      for (const writer& one : writers_) {
        if (one.buffer == &buffer) add(store_.heap.whole_atoms(one.part));
      }
    });
    HAFT_TRY(held);
    HAFT_TRY_ASSIGN(gpu::byte_ranges stale, gpu::without(std::array{store_.heap.whole_atoms(part)}, *held));
    HAFT_TRY_ASSIGN(const auto then, make_retiring<invalidation>(store_.queue, store_.heap, buffer, std::move(stale)));
    auto submitted = store_.queue.submit({.uses = {&buffer}, .then = then.get()});
    if (submitted && writes) writers_.push_back({&buffer, part});
    return submitted;
  }

  result<void> publish(const bound_buffer& buffer, byte_range part) {
    if (!needs_flushing(buffer)) return {};
    HAFT_TRY(store_.heap.flush(buffer.memory, part));
    forget(buffer, part);
    return {};
  }

  void forget(const bound_buffer& buffer, byte_range part) noexcept {
    const std::lock_guard lock(mutex_);
    std::erase_if(writers_, [&](const writer& one) { return one.buffer == &buffer && one.part == part; });
  }

 private:
  struct writer {
    const bound_buffer* buffer;
    byte_range part;
  };

  class invalidation final : public completion {
   public:
    invalidation(const memory_heap& in, const bound_buffer& of, gpu::byte_ranges parts) noexcept
        : heap_(in), buffer_(of), parts_(std::move(parts)) {}

    VkResult run() noexcept override {
      for (const byte_range part : parts_) {
        if (const VkResult status = heap_.invalidate(buffer_.memory, part); status != VK_SUCCESS) return status;
      }
      return VK_SUCCESS;
    }

   private:
    const memory_heap& heap_;
    const bound_buffer& buffer_;
    gpu::byte_ranges parts_;
  };

  buffer_store& store_;
  std::mutex mutex_;
  std::vector<writer> writers_;
};

}  // namespace haft::detail::vk
