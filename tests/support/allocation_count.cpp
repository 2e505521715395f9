#include "allocation_count.hpp"

#if __has_include(<sanitizer/asan_interface.h>)
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(start, bytes)
#define ASAN_UNPOISON_MEMORY_REGION(start, bytes)
#endif

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <new>
#include <utility>

namespace haft::test {
namespace {

thread_local std::size_t count = 0;
thread_local std::size_t total_bytes = 0;
thread_local heap_judge present_judge = nullptr;
std::atomic<std::ptrdiff_t> tracked_blocks = 0;

/// It stands right before a block, since any thread may free that. AddressSanitizer is told that it is out of bounds.
struct block_header {
  void* start;
  bool is_tracked;
};

constexpr std::align_val_t usual{__STDCPP_DEFAULT_NEW_ALIGNMENT__};

#ifdef _WIN32
void* allocate_aligned(std::size_t bytes, std::size_t alignment) noexcept { return _aligned_malloc(bytes, alignment); }
void free_aligned(void* start) noexcept { _aligned_free(start); }
#else
void* allocate_aligned(std::size_t bytes, std::size_t alignment) noexcept {
  void* start = nullptr;
  return posix_memalign(&start, alignment, bytes) == 0 ? start : nullptr;
}
void free_aligned(void* start) noexcept { std::free(start); }
#endif

void* new_block(std::size_t bytes, std::align_val_t wanted, const void* caller, bool throws = false) noexcept {
  ++count;
  total_bytes += bytes;
  const heap_verdict verdict = present_judge != nullptr ? present_judge(caller, throws) : heap_verdict::ignore;
  const std::size_t alignment = std::max(static_cast<std::size_t>(wanted), sizeof(block_header));
  if (verdict == heap_verdict::fail || bytes > SIZE_MAX - alignment) return nullptr;
  void* const start = allocate_aligned(alignment + bytes, alignment);
  if (start == nullptr) return nullptr;
  void* const block = static_cast<std::byte*>(start) + alignment;
  static_cast<block_header*>(block)[-1] = {start, verdict == heap_verdict::track};
  ASAN_POISON_MEMORY_REGION(start, alignment);
  if (verdict == heap_verdict::track) ++tracked_blocks;
  return block;
}

void* new_block_or_throw(std::size_t bytes, std::align_val_t wanted, const void* caller) {
  void* const block = new_block(bytes, wanted, caller, true);
  return block != nullptr ? block : throw std::bad_alloc();
}

void delete_block(void* block) noexcept {
  if (block == nullptr) return;
  const block_header* const header = static_cast<block_header*>(block) - 1;
  ASAN_UNPOISON_MEMORY_REGION(header, sizeof *header);
  const bool is_tracked = header->is_tracked;
  free_aligned(header->start);
  if (is_tracked) --tracked_blocks;
}

}  // namespace

std::size_t allocation_count() noexcept { return count; }
std::size_t allocated_bytes() noexcept { return total_bytes; }
heap_judge set_heap_judge(heap_judge judge) noexcept { return std::exchange(present_judge, judge); }
std::ptrdiff_t live_heap_blocks() noexcept { return tracked_blocks; }

}  // namespace haft::test

// The sanitizers replace every form that is not replaced here, so this has all of them.
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name, bugprone-macro-parentheses)
#define HAFT_TEST_REPLACE(NEW, DELETE)                                                                           \
  [[gnu::noinline]] void* operator NEW(std::size_t bytes) {                                                      \
    return haft::test::new_block_or_throw(bytes, haft::test::usual, __builtin_return_address(0));                \
  }                                                                                                              \
  [[gnu::noinline]] void* operator NEW(std::size_t bytes, std::align_val_t alignment) {                          \
    return haft::test::new_block_or_throw(bytes, alignment, __builtin_return_address(0));                        \
  }                                                                                                              \
  [[gnu::noinline]] void* operator NEW(std::size_t bytes, const std::nothrow_t&) noexcept {                      \
    return haft::test::new_block(bytes, haft::test::usual, __builtin_return_address(0));                         \
  }                                                                                                              \
  [[gnu::noinline]] void* operator NEW(std::size_t bytes, std::align_val_t alignment,                            \
                                       const std::nothrow_t&) noexcept {                                         \
    return haft::test::new_block(bytes, alignment, __builtin_return_address(0));                                 \
  }                                                                                                              \
  void operator DELETE(void* block) noexcept { haft::test::delete_block(block); }                                \
  void operator DELETE(void* block, std::size_t) noexcept { haft::test::delete_block(block); }                   \
  void operator DELETE(void* block, std::align_val_t) noexcept { haft::test::delete_block(block); }              \
  void operator DELETE(void* block, std::size_t, std::align_val_t) noexcept { haft::test::delete_block(block); } \
  void operator DELETE(void* block, const std::nothrow_t&) noexcept { haft::test::delete_block(block); }         \
  void operator DELETE(void* block, std::align_val_t, const std::nothrow_t&) noexcept {                          \
    haft::test::delete_block(block);                                                                             \
  }

HAFT_TEST_REPLACE(new, delete)
HAFT_TEST_REPLACE(new[], delete[])
// NOLINTEND(readability-inconsistent-declaration-parameter-name, bugprone-macro-parentheses)
