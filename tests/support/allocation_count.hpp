// Counts calls of the global operator new. A test that uses it links support/allocation_count.cpp.
#pragma once

#include <cstddef>

namespace haft::test {

/// How often this thread has allocated so far.
std::size_t allocation_count() noexcept;

/// How often `work` allocates on this thread.
template <class Work>
std::size_t allocations_in(Work&& work) {
  const std::size_t before = allocation_count();
  work();
  return allocation_count() - before;
}

}  // namespace haft::test
