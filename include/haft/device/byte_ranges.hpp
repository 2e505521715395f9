// Which bytes of a block a view has, and sets of such bytes: for devices that move only what a mapping needs.
#pragma once

#include <haft/device/device.hpp>
#include <haft/storage/fit.hpp>

#include <algorithm>
#include <array>
#include <compare>
#include <cstdlib>
#include <iterator>
#include <vector>

namespace haft::detail {

struct byte_range {
  std::size_t begin = 0;
  std::size_t end = 0;

  std::size_t size() const noexcept { return end - begin; }
  bool overlaps(byte_range other) const noexcept { return begin < other.end && other.begin < end; }
  friend auto operator<=>(const byte_range&, const byte_range&) = default;
};

/// In rising order. No two touch.
using byte_ranges = std::vector<byte_range>;

/// Makes a set of ranges that are sorted.
inline byte_ranges joined(const std::vector<byte_range>& sorted) {
  byte_ranges set;
  for (const byte_range& range : sorted) {
    if (set.empty() || range.begin > set.back().end) set.push_back(range);
    set.back().end = std::max(set.back().end, range.end);
  }
  return set;
}

inline byte_ranges united(const byte_ranges& a, const byte_ranges& b) {
  std::vector<byte_range> both;
  std::merge(a.begin(), a.end(), b.begin(), b.end(), std::back_inserter(both));
  return joined(both);
}

inline byte_ranges without(const byte_ranges& all, const byte_ranges& taken) {
  byte_ranges left;
  auto hole = taken.begin();
  for (byte_range range : all) {
    while (hole != taken.end() && hole->end <= range.begin) ++hole;
    for (auto next = hole; next != taken.end() && next->begin < range.end; ++next) {
      if (next->begin > range.begin) left.push_back({range.begin, next->begin});
      range.begin = next->end;
    }
    if (range.begin < range.end) left.push_back(range);
  }
  return left;
}

/// Runs of bytes, all of one length, that cover a tensor's elements.
class run_pattern {
 public:
  /// Of a tensor that is not empty, whose block starts at `base` in its buffer.
  run_pattern(const element_set& elements, std::size_t base = 0) noexcept : run_(elements.element_bytes) {
    const placement span = elements.span();
    span_.begin = base + static_cast<std::size_t>(span.start);
    span_.end = span_.begin + span.bytes;
    for (std::size_t axis = 0; axis < elements.layout.rank(); ++axis) {
      if (elements.layout.extents[axis] == 1 || elements.layout.strides[axis] == 0) continue;
      const repeat next{static_cast<std::size_t>(std::abs(elements.layout.strides[axis])) * elements.element_bytes,
                        static_cast<std::size_t>(elements.layout.extents[axis])};
      std::size_t place = rank_++;
      for (; place > 0 && next < repeats_[place - 1]; --place) repeats_[place] = repeats_[place - 1];
      repeats_[place] = next;
    }
    join(0);
  }

  /// With runs joined over gaps of up to so many bytes, which they then include.
  run_pattern coarse(std::size_t gap) const noexcept {
    run_pattern wider = *this;
    wider.join(gap);
    return wider;
  }

  byte_range span() const noexcept { return span_; }
  std::size_t run_bytes() const noexcept { return run_; }
  bool is_one_run() const noexcept { return rank_ == 0; }
  bool has_gaps_within(std::size_t gap) const noexcept { return rank_ != 0 && repeats_[0].step <= run_ + gap; }

  std::size_t count() const noexcept {
    std::size_t runs = 1;
    for (std::size_t axis = 0; axis < rank_; ++axis) runs *= repeats_[axis].count;
    return runs;
  }

  byte_ranges ranges() const {
    std::vector<byte_range> all;
    all.reserve(count());
    for_each([&](byte_range run) { all.push_back(run); });
    std::sort(all.begin(), all.end());  // they are in order unless the strides interleave
    return joined(all);
  }

  template <class Visit>
  void for_each(Visit visit) const {
    std::array<std::size_t, max_rank> index{};
    for (std::size_t at = span_.begin;;) {
      visit(byte_range{at, at + run_});
      std::size_t axis = 0;
      for (; axis < rank_ && ++index[axis] == repeats_[axis].count; ++axis) {
        at -= repeats_[axis].step * (repeats_[axis].count - 1);
        index[axis] = 0;
      }
      if (axis == rank_) return;
      at += repeats_[axis].step;
    }
  }

  friend auto operator<=>(const run_pattern&, const run_pattern&) = default;

 private:
  struct repeat {
    std::size_t step = 0;
    std::size_t count = 0;
    friend auto operator<=>(const repeat&, const repeat&) = default;
  };

  void join(std::size_t gap) noexcept {
    for (; rank_ != 0 && repeats_[0].step <= run_ + gap; --rank_) {
      run_ += repeats_[0].step * (repeats_[0].count - 1);
      std::shift_left(repeats_.begin(), repeats_.end(), 1);
      repeats_.back() = {};
    }
  }

  byte_range span_;
  std::size_t run_;
  std::size_t rank_ = 0;
  std::array<repeat, max_rank> repeats_{};  // the shortest step first
};

}  // namespace haft::detail
