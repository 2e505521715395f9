// The sample backend's memory: it keeps blocks that are given back, and hands them out again.
#pragma once

#include <haft/core/allocator.hpp>

#include <algorithm>
#include <cstddef>
#include <mutex>
#include <vector>

namespace sample {

/// A `haft::memory_resource`.
class memory_manager {
 public:
  memory_manager() = default;
  memory_manager(const memory_manager&) = delete;
  memory_manager& operator=(const memory_manager&) = delete;
  ~memory_manager() {
    for (const block& one : spare_) system_.deallocate(one.memory, one.bytes, one.alignment);
  }

  void* allocate(std::size_t bytes, std::size_t alignment) noexcept {
    const std::lock_guard lock(mutex_);
    const auto fitting = std::find_if(spare_.begin(), spare_.end(), [&](const block& one) {
      return one.bytes == bytes && one.alignment == alignment;
    });
    if (fitting == spare_.end()) return system_.allocate(bytes, alignment);
    void* const memory = fitting->memory;
    spare_.erase(fitting);
    return memory;
  }

  void deallocate(void* memory, std::size_t bytes, std::size_t alignment) {
    const std::lock_guard lock(mutex_);
    spare_.push_back({memory, bytes, alignment});
  }

 private:
  struct block {
    void* memory;
    std::size_t bytes;
    std::size_t alignment;
  };

  haft::allocator system_;
  std::mutex mutex_;
  std::vector<block> spare_;
};

static_assert(haft::memory_resource<memory_manager>);

}  // namespace sample
