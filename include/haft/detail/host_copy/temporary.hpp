// Memory to set a copy's source aside in, where the destination overlaps it.
#pragma once

#include <haft/core/result.hpp>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <new>

namespace haft::detail::engine {

// NOLINTNEXTLINE(modernize-avoid-c-arrays): the one form of allocation that neither throws nor fills
using temporary_bytes = std::unique_ptr<std::byte[]>;

inline result<temporary_bytes> make_temporary(std::ptrdiff_t count, std::ptrdiff_t size) {
  const bool fits = count <= PTRDIFF_MAX / size;
  temporary_bytes memory{fits ? new (std::nothrow) std::byte[static_cast<std::size_t>(count * size)] : nullptr};
  if (memory) return memory;
  return fail(errc::out_of_memory, "source and destination overlap, and there is no memory for a temporary of ", count,
              " elements of ", size, " bytes");
}

}  // namespace haft::detail::engine
