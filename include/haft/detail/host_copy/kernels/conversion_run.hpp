// The unit of work of every kernel that converts.
#pragma once

#include <haft/detail/host_copy/host_kernels.hpp>
#include <haft/detail/host_copy/kernels/tile.hpp>

#include <cstddef>

namespace haft::detail::engine {

/// A conversion's scale, or its bias or zero point, as words of 4 bytes: one for a run, or one for each element.
struct parameter {
  const std::byte* words;
  bool varies;

  template <class T>
  HAFT_DETAIL_INLINE T at(std::ptrdiff_t element) const noexcept {
    T value;
    load(value, words + (varies ? 4 * element : 0));
    return value;
  }
};

struct conversion_run {
  element_run elements;
  parameter scale;
  parameter offset;
  bool streams;
  const conversion_route* route = nullptr;  ///< For the kernel that converts in several steps.
};

}  // namespace haft::detail::engine
