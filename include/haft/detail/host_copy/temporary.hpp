// Memory to set a copy's source aside in, where the destination overlaps it.
#pragma once

#include <haft/core/result.hpp>

#include <cstddef>
#include <cstdint>
#include <new>

namespace haft::detail::engine {

/// Owns uninitialised bytes. It is no `std::unique_ptr` in a result, which every file would pay to instantiate.
class temporary {
 public:
  temporary() = default;
  temporary(const temporary&) = delete;
  temporary& operator=(const temporary&) = delete;
  ~temporary() { delete[] bytes_; }

  /// Call it once.
  result<void> allocate(std::ptrdiff_t count, std::ptrdiff_t size) {
    if (count <= PTRDIFF_MAX / size) bytes_ = new (std::nothrow) std::byte[static_cast<std::size_t>(count * size)];
    if (bytes_ != nullptr) return {};
    return fail(errc::out_of_memory, "source and destination overlap, and there is no memory for a temporary of ",
                count, " elements of ", size, " bytes");
  }

  std::byte* data() const noexcept { return bytes_; }

 private:
  std::byte* bytes_ = nullptr;
};

}  // namespace haft::detail::engine
