// Where the memory for tensors comes from.
#pragma once

#include <concepts>
#include <cstddef>
#include <memory>
#include <new>
#include <utility>

namespace haft {

/// Gives `bytes` at a multiple of `alignment`, or null. It must not throw.
template <class Resource>
concept memory_resource = requires(Resource& resource, void* memory, std::size_t bytes, std::size_t alignment) {
  { resource.allocate(bytes, alignment) } noexcept -> std::same_as<void*>;
  resource.deallocate(memory, bytes, alignment);
};

namespace detail {
struct allocators;
}

/// Refers to a memory resource, which must outlive the memory that it gave, or shares one. By default, aligned
/// `operator new`.
class allocator {
 public:
  allocator() = default;

  template <class Resource>
    requires(!std::same_as<std::remove_const_t<Resource>, allocator>)
  allocator(Resource& resource) noexcept
      : allocator(std::shared_ptr<Resource>(std::shared_ptr<void>(), std::addressof(resource))) {}

  /// Keeps the resource alive, as does all memory that haft takes from it.
  template <class Resource>
  allocator(std::shared_ptr<Resource> resource) noexcept : resource_(std::move(resource)) {
    static_assert(memory_resource<Resource>,
                  "haft: a memory resource has `void* allocate(bytes, alignment) noexcept`, which returns null on "
                  "failure, and `deallocate(memory, bytes, alignment)`; wrap a std::pmr one in haft::pmr_resource");
    allocate_ = [](void* self, std::size_t bytes, std::size_t alignment) noexcept {
      return static_cast<Resource*>(self)->allocate(bytes, alignment);
    };
    deallocate_ = [](void* self, void* memory, std::size_t bytes, std::size_t alignment) noexcept {
      static_cast<Resource*>(self)->deallocate(memory, bytes, alignment);
    };
  }

  bool is_default() const noexcept { return resource_ == nullptr; }

  void* allocate(std::size_t bytes, std::size_t alignment) const noexcept {
    if (is_default()) return ::operator new(bytes, std::align_val_t{alignment}, std::nothrow);
    return allocate_ != nullptr ? allocate_(resource_.get(), bytes, alignment) : nullptr;
  }

  void deallocate(void* memory, std::size_t bytes, std::size_t alignment) const noexcept {
    if (is_default()) {
      ::operator delete(memory, std::align_val_t{alignment});
    } else {
      deallocate_(resource_.get(), memory, bytes, alignment);
    }
  }

 private:
  friend detail::allocators;

  std::shared_ptr<void> resource_;
  void* (*allocate_)(void*, std::size_t, std::size_t) noexcept = nullptr;
  void (*deallocate_)(void*, void*, std::size_t, std::size_t) noexcept = nullptr;
};

static_assert(memory_resource<allocator>);

/// An allocator of a GPU's shareable memory has no functions, and its resource is the context that makes that memory.
struct detail::allocators {
  static allocator of_gpu(std::shared_ptr<void> context) noexcept {
    allocator made;
    made.resource_ = std::move(context);
    return made;
  }

  /// Null for an allocator of host memory.
  static void* gpu_of(const allocator& given) noexcept {
    return given.allocate_ == nullptr ? given.resource_.get() : nullptr;
  }
};

}  // namespace haft
