// The largest of a row of numbers, or of a window of them.
#pragma once

#include <haft/detail/planner/problem.hpp>

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace haft::detail::planner {

/// A number for each slice, at first 0. After `set`, queries are right once `refresh` has covered the slice.
class max_tree {
 public:
  explicit max_tree(index count) : leaves_(std::bit_ceil(count)), nodes_(2 * leaves_) {}

  void set(index slice, std::uint64_t value) noexcept { nodes_[leaves_ + slice] = value; }

  void refresh(window slices) noexcept {
    std::size_t last = (leaves_ + slices.last - 1) / 2;
    for (std::size_t first = (leaves_ + slices.first) / 2; first > 0; first /= 2, last /= 2) {
      for (std::size_t at = first; at <= last; ++at) nodes_[at] = std::max(nodes_[2 * at], nodes_[2 * at + 1]);
    }
  }

  std::uint64_t largest() const noexcept { return nodes_[1]; }

  std::uint64_t largest_in(window slices) const noexcept {
    std::uint64_t found = 0;
    for (std::size_t first = leaves_ + slices.first, last = leaves_ + slices.last; first < last;
         first /= 2, last /= 2) {
      if (first % 2 != 0) found = std::max(found, nodes_[first++]);
      if (last % 2 != 0) found = std::max(found, nodes_[--last]);
    }
    return found;
  }

  /// A slice with the largest number. The bits of `coins` settle ties, the highest first.
  index find_largest(std::uint32_t coins) const noexcept {
    std::size_t at = 1;
    for (; at < leaves_; coins <<= 1) {
      at = 2 * at + (coins >> 31);
      if (nodes_[at] != largest()) at ^= 1U;
    }
    return static_cast<index>(at - leaves_);
  }

 private:
  std::size_t leaves_;
  std::vector<std::uint64_t> nodes_;
};

}  // namespace haft::detail::planner
