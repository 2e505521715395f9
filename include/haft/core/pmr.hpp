// Tensor memory from a std::pmr resource. Opt-in, and needs exceptions: that is how such a resource fails.
#pragma once

#include <haft/core/allocator.hpp>

#include <cstddef>
#include <memory_resource>
#include <new>

#if defined(__cpp_exceptions)

namespace haft {

/// Borrows the resource, and turns its `std::bad_alloc` into null. So it needs exceptions.
class pmr_resource {
 public:
  explicit pmr_resource(std::pmr::memory_resource& upstream) noexcept : upstream_(&upstream) {}

  void* allocate(std::size_t bytes, std::size_t alignment) noexcept {
    try {
      return upstream_->allocate(bytes, alignment);
    } catch (const std::bad_alloc&) {
      return nullptr;
    }
  }

  void deallocate(void* memory, std::size_t bytes, std::size_t alignment) noexcept {
    upstream_->deallocate(memory, bytes, alignment);
  }

 private:
  std::pmr::memory_resource* upstream_;
};

static_assert(memory_resource<pmr_resource>);

}  // namespace haft

#endif
