// The program's `operator new`, and a tensor allocator, which count what they give and fail on demand.
#include "sweep.hpp"

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <utility>

namespace haft::test::faults {
namespace {

class memory_fault final : public counted_fault {
 public:
  constexpr explicit memory_fault(std::string_view name) noexcept : name_(name) {}
  std::string_view name() const override { return name_; }

 private:
  std::string_view name_;
};

constinit memory_fault of_heap("operator new");
constinit memory_fault of_allocator("the tensor allocator");
std::atomic<std::ptrdiff_t> heap_blocks = 0;
std::atomic<std::ptrdiff_t> tensor_bytes = 0;
thread_local bool is_watching = false;
thread_local bool (*is_drivers_call)(const void*) = nullptr;

void* system_memory(std::size_t bytes, std::size_t alignment) noexcept {
  void* memory = nullptr;
  return posix_memalign(&memory, std::max(alignment, sizeof(void*)), bytes) == 0 ? memory : nullptr;
}

struct failing_resource {
  static void* allocate(std::size_t bytes, std::size_t alignment) noexcept {
    void* const memory = of_allocator.fails_now() ? nullptr : system_memory(bytes, alignment);
    if (memory != nullptr) tensor_bytes += static_cast<std::ptrdiff_t>(bytes);
    return memory;
  }
  static void deallocate(void* memory, std::size_t bytes, std::size_t /*alignment*/) noexcept {
    std::free(memory);
    tensor_bytes -= static_cast<std::ptrdiff_t>(bytes);
  }
} resource;

/// It stands right before a block, since any thread may free that.
struct block_header {
  void* start;
  bool is_counted;
};

constexpr std::align_val_t usual{__STDCPP_DEFAULT_NEW_ALIGNMENT__};

void* new_block(std::size_t bytes, std::align_val_t wanted, const void* caller, bool may_fail = true) noexcept {
  const bool is_counted = is_watching && (is_drivers_call == nullptr || !is_drivers_call(caller));
  if (is_counted && may_fail && of_heap.fails_now()) return nullptr;
  const std::size_t alignment = std::max(static_cast<std::size_t>(wanted), sizeof(block_header));
  const block_header header{bytes <= SIZE_MAX - alignment ? system_memory(bytes + alignment, alignment) : nullptr,
                            is_counted};
  if (header.start == nullptr) return nullptr;
  std::byte* const block = static_cast<std::byte*>(header.start) + alignment;
  std::memcpy(block - sizeof header, &header, sizeof header);
  if (is_counted) ++heap_blocks;
  return block;
}

void* new_block_or_throw(std::size_t bytes, std::align_val_t wanted, const void* caller) {
#ifdef __cpp_exceptions
  if (void* const block = new_block(bytes, wanted, caller)) return block;
  throw std::bad_alloc();
#else
  if (void* const block = new_block(bytes, wanted, caller, false)) return block;
  std::abort();
#endif
}

void delete_block(void* block) noexcept {
  if (block == nullptr) return;
  block_header header{};
  std::memcpy(&header, static_cast<std::byte*>(block) - sizeof header, sizeof header);
  std::free(header.start);
  if (header.is_counted) --heap_blocks;
}

}  // namespace

fault& heap_fault() { return of_heap; }
fault& allocator_fault() { return of_allocator; }
allocator tensor_memory() { return resource; }

driver_filter::driver_filter(bool (*is_drivers)(const void*)) noexcept { is_drivers_call = is_drivers; }
driver_filter::~driver_filter() { is_drivers_call = nullptr; }

heap_watch::heap_watch(bool is_on) noexcept : was_on_(std::exchange(is_watching, is_on)) {}
heap_watch::~heap_watch() { is_watching = was_on_; }

std::ptrdiff_t live_heap_blocks() noexcept { return heap_blocks; }
std::ptrdiff_t live_tensor_bytes() noexcept { return tensor_bytes; }

}  // namespace haft::test::faults

// The sanitizers replace every form that is not replaced here, so this has all of them.
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name, bugprone-macro-parentheses)
#define HAFT_TEST_REPLACE(NEW, DELETE)                                                                            \
  [[gnu::noinline]] void* operator NEW(std::size_t bytes) {                                                       \
    return haft::test::faults::new_block_or_throw(bytes, haft::test::faults::usual, __builtin_return_address(0)); \
  }                                                                                                               \
  [[gnu::noinline]] void* operator NEW(std::size_t bytes, std::align_val_t alignment) {                           \
    return haft::test::faults::new_block_or_throw(bytes, alignment, __builtin_return_address(0));                 \
  }                                                                                                               \
  [[gnu::noinline]] void* operator NEW(std::size_t bytes, const std::nothrow_t&) noexcept {                       \
    return haft::test::faults::new_block(bytes, haft::test::faults::usual, __builtin_return_address(0));          \
  }                                                                                                               \
  [[gnu::noinline]] void* operator NEW(std::size_t bytes, std::align_val_t alignment,                             \
                                       const std::nothrow_t&) noexcept {                                          \
    return haft::test::faults::new_block(bytes, alignment, __builtin_return_address(0));                          \
  }                                                                                                               \
  void operator DELETE(void* block) noexcept { haft::test::faults::delete_block(block); }                         \
  void operator DELETE(void* block, std::size_t) noexcept { haft::test::faults::delete_block(block); }            \
  void operator DELETE(void* block, std::align_val_t) noexcept { haft::test::faults::delete_block(block); }       \
  void operator DELETE(void* block, std::size_t, std::align_val_t) noexcept {                                     \
    haft::test::faults::delete_block(block);                                                                      \
  }                                                                                                               \
  void operator DELETE(void* block, const std::nothrow_t&) noexcept { haft::test::faults::delete_block(block); }  \
  void operator DELETE(void* block, std::align_val_t, const std::nothrow_t&) noexcept {                           \
    haft::test::faults::delete_block(block);                                                                      \
  }

HAFT_TEST_REPLACE(new, delete)
HAFT_TEST_REPLACE(new[], delete[])
// NOLINTEND(readability-inconsistent-declaration-parameter-name, bugprone-macro-parentheses)
