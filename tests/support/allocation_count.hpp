// Counts calls of the global operator new. A test that uses it links support/allocation_count.cpp.
#pragma once

#include <cstddef>

namespace haft::test {

/// How often this thread has allocated so far.
std::size_t allocation_count() noexcept;

/// How many bytes those allocations asked for.
std::size_t allocated_bytes() noexcept;

/// How often `work` allocates on this thread.
template <class Work>
std::size_t allocations_in(Work&& work) {
  const std::size_t before = allocation_count();
  work();
  return allocation_count() - before;
}

/// How many bytes `work` asks for on this thread, whether or not it gives them back.
template <class Work>
std::size_t bytes_allocated_in(Work&& work) {
  const std::size_t before = allocated_bytes();
  work();
  return allocated_bytes() - before;
}

}  // namespace haft::test
