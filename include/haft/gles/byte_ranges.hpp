// Which bytes of a buffer a view has, and sets of such bytes.
#pragma once

#include <haft/device/device.hpp>
#include <haft/storage/fit.hpp>

#include <algorithm>
#include <array>
#include <compare>
#include <cstdlib>
#include <iterator>
#include <map>
#include <vector>

namespace haft::detail::gl {

struct byte_range {
  std::size_t begin = 0;
  std::size_t end = 0;

  std::size_t size() const noexcept { return end - begin; }
  bool overlaps(byte_range other) const noexcept { return begin < other.end && other.begin < end; }
  friend auto operator<=>(const byte_range&, const byte_range&) = default;
};

class range_set {
 public:
  void add(byte_range range) {
    auto at = ends_.upper_bound(range.begin);
    if (at != ends_.begin() && std::prev(at)->second >= range.begin) --at;
    for (; at != ends_.end() && at->first <= range.end; at = ends_.erase(at)) {
      range = {std::min(range.begin, at->first), std::max(range.end, at->second)};
    }
    ends_.emplace_hint(at, range.begin, range.end);
  }

  void remove(byte_range range) {
    add(range);
    const auto whole = std::prev(ends_.upper_bound(range.begin));
    if (range.end < whole->second) ends_.emplace(range.end, whole->second);
    whole->second = range.begin;
    if (whole->first == range.begin) ends_.erase(whole);
  }

  /// Visits the parts of `range` that are not in the set, in order.
  template <class Visit>
  void for_each_gap(byte_range range, Visit visit) const {
    auto at = ends_.upper_bound(range.begin);
    if (at != ends_.begin()) range.begin = std::max(range.begin, std::prev(at)->second);
    for (; at != ends_.end() && at->first < range.end; ++at) {
      visit(byte_range{range.begin, at->first});
      range.begin = at->second;
    }
    if (range.begin < range.end) visit(range);
  }

  /// In order, and no two touch.
  std::vector<byte_range> list() const {
    std::vector<byte_range> ranges;
    ranges.reserve(ends_.size());
    for (const auto& [begin, end] : ends_) ranges.push_back({begin, end});
    return ranges;
  }

 private:
  std::map<std::size_t, std::size_t> ends_;  // by their begins
};

/// To move a gap of this many bytes costs about as much as one more call to the driver.
inline constexpr std::size_t small_gap = 4096;

/// Runs of bytes, all of one length, that cover a tensor's elements.
class run_pattern {
 public:
  /// Of a tensor that is not empty, whose block starts at `base` in its buffer.
  run_pattern(const element_set& elements, std::size_t base) noexcept : run_(elements.element_bytes) {
    const reach span = byte_span(elements.layout, elements.element_bytes);
    span_ = {base + static_cast<std::size_t>(elements.offset + span.begin),
             base + static_cast<std::size_t>(elements.offset + span.end)};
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

  /// With runs joined over small gaps, which they then include.
  run_pattern coarse() const noexcept {
    run_pattern joined = *this;
    joined.join(small_gap);
    return joined;
  }

  byte_range span() const noexcept { return span_; }
  bool is_one_run() const noexcept { return rank_ == 0; }
  bool has_small_gaps() const noexcept { return rank_ != 0 && repeats_[0].step <= run_ + small_gap; }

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

}  // namespace haft::detail::gl
