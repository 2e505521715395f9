// The buffers that a copy works in, which are too large for the stack of a fibre.
//
// Smaller ones would halve the speed of some transpositions, and thread-local ones would come out of every thread's
// stack. So they are static, and a copy claims a set while it runs. Sets that were never claimed take no real memory.
#pragma once

#include <haft/detail/host_copy/schedule.hpp>

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <new>

namespace haft::detail::engine {

struct scratch_buffers {
  /// A conversion's scale or offset for each of so many elements, with room to finish the last channel.
  static constexpr std::ptrdiff_t table_words = 1024;
  static constexpr std::ptrdiff_t table_slack = 48;
  using table = std::array<std::uint32_t, table_words + table_slack>;

  alignas(cache_line) std::array<std::byte, schedule::buffer_bytes> staged;
  table scales;
  table offsets;
  alignas(cache_line) std::array<std::byte, schedule::buffer_bytes> gathered;
};

/// Claims a set of buffers when they are first asked for, and gives it back at its end. It calls no code of the user's
/// meanwhile, so a set is never held for long.
class scratch {
 public:
  /// If more copies than this need buffers at the same moment, the others take theirs from the heap.
  static constexpr std::size_t static_sets = 64;

  scratch() = default;
  scratch(const scratch&) = delete;
  scratch& operator=(const scratch&) = delete;
  ~scratch() {
    if (claim_ != nullptr) {
      claim_->store(false, std::memory_order_release);
    } else {
      delete buffers_;
    }
  }

  scratch_buffers* operator->() noexcept {
    if (buffers_ == nullptr) acquire();
    return buffers_;
  }

 private:
  struct slot {
    std::atomic<bool> is_claimed;
    scratch_buffers buffers;
  };

  /// With no set free and no memory, it tries again until another copy has ended.
  [[gnu::noinline]] void acquire() noexcept {
    static constinit std::array<slot, static_sets> slots{};
    // Where the stack is chooses the first to try, so a thread mostly gets the set that is in its cache already.
    const std::size_t first =
        static_cast<std::uint32_t>(reinterpret_cast<std::uintptr_t>(this) >> 16) * 0x9e3779b1U >> 26;
    while (buffers_ == nullptr) {
      for (std::size_t tried = 0; tried < static_sets; ++tried) {
        slot& one = slots[(first + tried) % static_sets];
        if (one.is_claimed.exchange(true, std::memory_order_acquire)) continue;
        claim_ = &one.is_claimed;
        buffers_ = &one.buffers;
        return;
      }
      buffers_ = new (std::nothrow) scratch_buffers;
    }
  }

  scratch_buffers* buffers_ = nullptr;
  std::atomic<bool>* claim_ = nullptr;  // null for buffers from the heap
};

}  // namespace haft::detail::engine
