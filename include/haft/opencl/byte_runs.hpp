// Sets of bytes, as sorted runs.
#pragma once

#include <haft/device/device.hpp>

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdlib>
#include <iterator>
#include <vector>

namespace haft::detail::cl {

/// In rising order. No two touch.
using byte_runs = std::vector<reach>;

inline bool starts_before(const reach& a, const reach& b) noexcept { return a.begin < b.begin; }

/// Joins those that touch, of runs that are sorted by their start.
inline byte_runs joined(const std::vector<reach>& sorted) {
  byte_runs runs;
  for (const reach& run : sorted) {
    if (runs.empty() || run.begin > runs.back().end) runs.push_back(run);
    runs.back().end = std::max(runs.back().end, run.end);
  }
  return runs;
}

inline byte_runs united(const byte_runs& a, const byte_runs& b) {
  std::vector<reach> both;
  std::merge(a.begin(), a.end(), b.begin(), b.end(), std::back_inserter(both), starts_before);
  return joined(both);
}

inline byte_runs without(const byte_runs& all, const byte_runs& taken) {
  byte_runs left;
  auto hole = taken.begin();
  for (reach run : all) {
    while (hole != taken.end() && hole->end <= run.begin) ++hole;
    for (auto next = hole; next != taken.end() && next->begin < run.end; ++next) {
      if (next->begin > run.begin) left.push_back({run.begin, next->begin});
      run.begin = next->end;
    }
    if (run.begin < run.end) left.push_back(run);
  }
  return left;
}

/// Runs that hold all the elements of a tensor. A gap within a cache line is not worth leaving out.
class cover {
 public:
  explicit cover(const element_set& of) noexcept
      : first_(of.offset + (of.layout.span().begin * static_cast<std::int64_t>(of.element_bytes))),
        width_(static_cast<std::int64_t>(of.element_bytes)) {
    constexpr std::int64_t small_gap = 64;
    std::array<step, max_rank> steps{};
    for (std::size_t axis = 0; axis < of.layout.rank(); ++axis) {
      if (of.layout.extents[axis] > 1)
        steps[axis] = {std::abs(of.layout.strides[axis]) * width_, of.layout.extents[axis]};
    }
    std::sort(steps.begin(), steps.end(), [](const step& a, const step& b) { return a.bytes < b.bytes; });
    for (const step& one : steps) {
      if (one.bytes < width_ + small_gap) {
        is_exact_ = is_exact_ && one.bytes <= width_;
        width_ += (one.count - 1) * one.bytes;
      } else {
        steps_[rank_++] = one;
        count_ *= one.count;
      }
    }
  }

  /// Whether every byte of the runs is an element's.
  bool is_exact() const noexcept { return is_exact_; }
  std::int64_t count() const noexcept { return count_; }
  std::int64_t width() const noexcept { return width_; }

  byte_runs runs() const {
    std::vector<reach> all{{first_, first_ + width_}};
    all.reserve(static_cast<std::size_t>(count_));
    for (std::size_t k = 0; k < rank_; ++k) {
      const std::size_t inner = all.size();
      for (std::size_t nth = 0; nth < inner * static_cast<std::size_t>(steps_[k].count - 1); ++nth) {
        all.push_back({all[nth].begin + steps_[k].bytes, all[nth].end + steps_[k].bytes});
      }
    }
    std::sort(all.begin(), all.end(), starts_before);
    return joined(all);
  }

 private:
  struct step {
    std::int64_t bytes = 0;
    std::int64_t count = 1;
  };

  std::int64_t first_;
  std::int64_t width_;
  std::int64_t count_ = 1;
  bool is_exact_ = true;
  std::array<step, max_rank> steps_{};
  std::size_t rank_ = 0;
};

}  // namespace haft::detail::cl
