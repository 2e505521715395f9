// For bookkeeping in standard containers, where the caller has steps to undo or may not throw.
#pragma once

#include <haft/core/result.hpp>

#include <algorithm>
#include <new>
#include <type_traits>

namespace haft::detail {

[[gnu::cold]] inline error no_memory_for_records() noexcept {
  return fail(errc::out_of_memory, "operator new has no memory for haft's own records");
}

/// Calls `work`, which returns a result, and turns its `std::bad_alloc` into an error.
template <class Work>
std::invoke_result_t<Work&> or_out_of_memory(Work&& work) {
#if defined(__cpp_exceptions)
  try {
    return work();
  } catch (const std::bad_alloc&) {
    return no_memory_for_records();
  }
#else
  return work();
#endif
}

/// After this, so many elements can be added to the vector without allocating.
template <class Vector>
result<void> make_room(Vector& list, std::size_t more = 1) {
  if (list.capacity() - list.size() >= more) return {};
  return or_out_of_memory([&] {
    list.reserve(list.size() + std::max(more, list.size()));
    return result<void>{};
  });
}

}  // namespace haft::detail
