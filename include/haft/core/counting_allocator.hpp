// Counts how much memory is in use, and the most that has been.
#pragma once

#include <haft/core/allocator.hpp>

#include <atomic>
#include <cstddef>
#include <utility>

namespace haft {
namespace detail {

/// Any thread may call it.
class byte_meter {
 public:
  std::size_t live_bytes() const noexcept { return live_; }
  std::size_t peak_bytes() const noexcept { return peak_; }

  void reset_peak() noexcept {
    peak_ = 0;
    add(0);
  }

  void add(std::size_t bytes) noexcept {
    const std::size_t now = live_ += bytes;
    for (std::size_t peak = peak_; peak < now && !peak_.compare_exchange_weak(peak, now);) continue;
  }
  void remove(std::size_t bytes) noexcept { live_ -= bytes; }

 private:
  std::atomic<std::size_t> live_ = 0;
  std::atomic<std::size_t> peak_ = 0;
};

}  // namespace detail

/// A memory resource that counts the bytes which it passes on from another allocator. Like any resource, it must
/// outlive that memory, or be given by a `std::shared_ptr`. It is as safe for threads as the other allocator is.
///
///     haft::counting_allocator counted;
///     auto input = haft::allocate<float>(layout, {.allocator = counted}).value();
class counting_allocator : detail::byte_meter {
 public:
  counting_allocator() = default;
  explicit counting_allocator(allocator upstream) noexcept : upstream_(std::move(upstream)) {}

  using byte_meter::live_bytes;
  using byte_meter::peak_bytes;
  /// Makes the peak start again from what is live.
  using byte_meter::reset_peak;

  void* allocate(std::size_t bytes, std::size_t alignment) noexcept {
    void* const memory = upstream_.allocate(bytes, alignment);
    if (memory != nullptr) add(bytes);
    return memory;
  }

  void deallocate(void* memory, std::size_t bytes, std::size_t alignment) noexcept {
    remove(bytes);
    upstream_.deallocate(memory, bytes, alignment);
  }

 private:
  allocator upstream_;
};

static_assert(memory_resource<counting_allocator>);

}  // namespace haft
