// The faults of `operator new` and of a tensor allocator.
#include "sweep.hpp"

#include <algorithm>
#include <cstdlib>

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
std::atomic<std::ptrdiff_t> tensor_bytes = 0;
thread_local bool (*is_drivers_call)(const void*) = nullptr;

struct failing_resource {
  static void* allocate(std::size_t bytes, std::size_t alignment) noexcept {
    void* memory = nullptr;
    if (of_allocator.fails_now() || posix_memalign(&memory, std::max(alignment, sizeof(void*)), bytes) != 0)
      return nullptr;
    tensor_bytes += static_cast<std::ptrdiff_t>(bytes);
    return memory;
  }
  static void deallocate(void* memory, std::size_t bytes, std::size_t /*alignment*/) noexcept {
    std::free(memory);
    tensor_bytes -= static_cast<std::ptrdiff_t>(bytes);
  }
} resource;

heap_verdict judge_of_scenarios(const void* caller, [[maybe_unused]] bool throws) noexcept {
  if (is_drivers_call != nullptr && is_drivers_call(caller)) return heap_verdict::ignore;
#ifndef __cpp_exceptions
  if (throws) return heap_verdict::track;
#endif
  return of_heap.fails_now() ? heap_verdict::fail : heap_verdict::track;
}

}  // namespace

fault& heap_fault() { return of_heap; }
fault& allocator_fault() { return of_allocator; }
allocator tensor_memory() { return resource; }

driver_filter::driver_filter(bool (*is_drivers)(const void*)) noexcept { is_drivers_call = is_drivers; }
driver_filter::~driver_filter() { is_drivers_call = nullptr; }

heap_watch::heap_watch(bool is_on) noexcept : outer_(set_heap_judge(is_on ? judge_of_scenarios : nullptr)) {}
heap_watch::~heap_watch() { set_heap_judge(outer_); }

std::ptrdiff_t live_tensor_bytes() noexcept { return tensor_bytes; }

}  // namespace haft::test::faults
