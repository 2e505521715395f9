// The sample backend's memory: it keeps some of the blocks that are given back, and hands them out again.
#pragma once

#include <haft/core/allocator.hpp>

#include <algorithm>
#include <cstddef>
#include <mutex>
#include <utility>
#include <vector>

namespace sample {

/// A `haft::memory_resource`. Beyond `max_spare_bytes` or `max_spare_blocks`, the oldest spare blocks go back to the
/// system, and all of them do when that has no more.
class memory_manager {
 public:
  static constexpr std::size_t max_spare_blocks = 64;

  explicit memory_manager(std::size_t max_spare_bytes = std::size_t{64} << 20, haft::allocator system = {})
      : max_spare_bytes_(max_spare_bytes), system_(std::move(system)) {
    spare_.reserve(max_spare_blocks);  // so that `deallocate` cannot throw
  }
  memory_manager(const memory_manager&) = delete;
  memory_manager& operator=(const memory_manager&) = delete;
  ~memory_manager() { trim_to(0, 0); }

  void* allocate(std::size_t bytes, std::size_t alignment) noexcept {
    const std::lock_guard lock(mutex_);
    const auto fitting = std::find_if(spare_.begin(), spare_.end(), [&](const block& one) {
      return one.bytes == bytes && one.alignment == alignment;
    });
    if (fitting != spare_.end()) return take(fitting).memory;
    if (void* const memory = system_.allocate(bytes, alignment)) return memory;
    trim_to(0, 0);
    return system_.allocate(bytes, alignment);
  }

  void deallocate(void* memory, std::size_t bytes, std::size_t alignment) noexcept {
    const std::lock_guard lock(mutex_);
    if (bytes > max_spare_bytes_) {
      system_.deallocate(memory, bytes, alignment);
      return;
    }
    trim_to(max_spare_bytes_ - bytes, max_spare_blocks - 1);
    spare_.push_back({memory, bytes, alignment});
    spare_bytes_ += bytes;
  }

 private:
  struct block {
    void* memory;
    std::size_t bytes;
    std::size_t alignment;
  };

  block take(std::vector<block>::iterator which) noexcept {
    const block taken = *which;
    spare_.erase(which);
    spare_bytes_ -= taken.bytes;
    return taken;
  }

  void trim_to(std::size_t bytes, std::size_t blocks) noexcept {
    while (spare_bytes_ > bytes || spare_.size() > blocks) {
      const block oldest = take(spare_.begin());
      system_.deallocate(oldest.memory, oldest.bytes, oldest.alignment);
    }
  }

  std::size_t max_spare_bytes_;
  haft::allocator system_;
  std::mutex mutex_;
  std::vector<block> spare_;  // oldest first
  std::size_t spare_bytes_ = 0;
};

static_assert(haft::memory_resource<memory_manager>);

}  // namespace sample
