#include "heap_meter.hpp"

#include <malloc.h>

#include <algorithm>
#include <cstdlib>
#include <new>

namespace {

std::size_t in_use = 0;
std::size_t at_restart = 0;
std::size_t peak = 0;

}  // namespace

void haft::bench::restart_heap_meter() noexcept { at_restart = peak = in_use; }
std::size_t haft::bench::peak_heap_bytes() noexcept { return peak - at_restart; }

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the standard library's names are reserved ones
void* operator new(std::size_t bytes) {
  void* memory = std::malloc(std::max<std::size_t>(bytes, 1));
  if (memory == nullptr) throw std::bad_alloc();
  in_use += malloc_usable_size(memory);
  peak = std::max(peak, in_use);
  return memory;
}
void operator delete(void* memory) noexcept {
  in_use -= malloc_usable_size(memory);
  std::free(memory);
}
void operator delete(void* memory, std::size_t) noexcept { operator delete(memory); }
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
