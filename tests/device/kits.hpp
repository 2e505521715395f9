// Parts that the kits of the conformance suite share.
#pragma once

#include <haft/haft.hpp>

#include <algorithm>
#include <cstddef>
#include <span>
#include <vector>

namespace haft::test {

/// Whole pages of host memory, which any device that shares at all can share.
class pages {
 public:
  template <class T>
  std::span<T> foreign(std::size_t count) {
    const std::size_t bytes = std::max<std::size_t>(((count * sizeof(T)) + 4095) / 4096, 1) * 4096;
    kept_.push_back(host::allocate({}, {.bytes = bytes, .alignment = 4096}).value());
    return {reinterpret_cast<T*>(kept_.back().get().data), bytes / sizeof(T)};
  }

 private:
  std::vector<host::owner> kept_;
};

/// `add_one` for a device whose kernels run on the host. `native` is where the use's offset counts from.
template <class Use>
void add_one_at(float* native, const Use& used) {
  for (std::int64_t y = 0; y < used.extent(0); ++y) {
    for (std::int64_t x = 0; x < used.extent(1); ++x)
      native[used.offset() + (y * used.stride(0)) + (x * used.stride(1))] += 1;
  }
}

}  // namespace haft::test
