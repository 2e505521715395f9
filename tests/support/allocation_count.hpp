// Counts calls of the global operator new, and lets a test make them fail.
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

enum class heap_verdict { ignore, track, fail };

/// Decides about one call of operator new, which will return to `caller`. `throws` is false for the nothrow forms.
using heap_judge = heap_verdict (*)(const void* caller, bool throws) noexcept;

/// Has `judge`, unless it is null, decide about this thread's calls from now on. Gives the one before.
heap_judge set_heap_judge(heap_judge judge) noexcept;

/// How many of the blocks that a judge wanted tracked have yet to be freed.
std::ptrdiff_t live_heap_blocks() noexcept;

}  // namespace haft::test
