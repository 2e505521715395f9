// Which bytes of a block a view has, and sets of such bytes, so that only what a mapping needs is moved.
#pragma once

#include <haft/detail/layout/loops.hpp>
#include <haft/device/device.hpp>
#include <haft/layout/per_axis.hpp>

#include <algorithm>
#include <array>
#include <compare>
#include <memory>
#include <new>
#include <span>
#include <utility>

namespace haft::detail::gpu {

struct byte_range {
  std::size_t begin = 0;
  std::size_t end = 0;

  std::size_t size() const noexcept { return end - begin; }
  bool overlaps(byte_range other) const noexcept { return begin < other.end && other.begin < end; }
  friend bool operator==(const byte_range&, const byte_range&) = default;  // nvcc leaves the implicit one undefined
  friend auto operator<=>(const byte_range&, const byte_range&) = default;
};

/// A sorted set of ranges, of which no two touch. A large tensor can need many, so a failed allocation is an error even
/// in a build without exceptions.
class byte_ranges {
 public:
  /// The bytes of the ranges that `list(add)` adds: at most `most`, in any order.
  template <class List>
  static result<byte_ranges> of(std::size_t most, List list) {
    byte_ranges set;
    if (most == 0) return set;
    if (most <= PTRDIFF_MAX / sizeof(byte_range)) set.ranges_.reset(new (std::nothrow) byte_range[most]);
    if (!set.ranges_) return fail(errc::out_of_memory, "there is no memory for a list of ", most, " ranges of bytes");
    byte_range* const first = set.ranges_.get();
    byte_range* last = first;
    list([&](byte_range range) { *last++ = range; });
    if (!std::is_sorted(first, last)) std::sort(first, last);
    for (const byte_range range : std::span(first, last)) {
      if (set.empty() || range.begin > first[set.size_ - 1].end) first[set.size_++] = range;
      first[set.size_ - 1].end = std::max(first[set.size_ - 1].end, range.end);
    }
    return set;
  }

  const byte_range* begin() const noexcept { return ranges_.get(); }
  const byte_range* end() const noexcept { return begin() + size_; }
  bool empty() const noexcept { return size_ == 0; }

 private:
  std::unique_ptr<byte_range[]> ranges_;  // NOLINT(modernize-avoid-c-arrays)
  std::size_t size_ = 0;
};

// The arguments of these must be sorted, with no two ranges touching.

inline result<byte_ranges> united(std::span<const byte_range> a, std::span<const byte_range> b) {
  return byte_ranges::of(a.size() + b.size(), [&](auto add) {
    auto other = b.begin();
    for (const byte_range range : a) {
      for (; other != b.end() && *other < range; ++other) add(*other);
      add(range);
    }
    std::for_each(other, b.end(), add);
  });
}

inline result<byte_ranges> without(std::span<const byte_range> all, std::span<const byte_range> taken) {
  return byte_ranges::of(all.empty() ? 0 : all.size() + taken.size(), [&](auto add) {
    auto hole = taken.begin();
    for (byte_range range : all) {
      while (hole != taken.end() && hole->end <= range.begin) ++hole;
      for (auto next = hole; next != taken.end() && next->begin < range.end; ++next) {
        if (next->begin > range.begin) add({range.begin, next->begin});
        range.begin = next->end;
      }
      if (range.begin < range.end) add(range);
    }
  });
}

/// If it fails, the set is as it was.
inline result<void> take_out(byte_ranges& set, std::span<const byte_range> taken) {
  return without(set, taken).transform([&](byte_ranges left) { set = std::move(left); });
}

/// Runs of bytes, all of one length, that cover a tensor's elements.
class run_pattern {
 public:
  struct repeat {
    std::size_t step = 0;
    std::size_t count = 0;
    friend auto operator<=>(const repeat&, const repeat&) = default;
  };

  /// Of a tensor that is not empty, whose block starts at `base` in its buffer.
  run_pattern(const element_set& elements, std::size_t base = 0) noexcept : run_(elements.element_bytes) {
    const placement span = elements.byte_span();
    span_.begin = base + static_cast<std::size_t>(span.start);
    span_.end = span_.begin + span.bytes;
    for_each_loop(elements.layout, elements.layout, {}, [&](const paired_loop& each) {
      if (each.to != 0)
        repeats_[rank_++] = {static_cast<std::size_t>(each.to) * run_, static_cast<std::size_t>(each.extent)};
    });
    join(0);
  }

  /// The same pattern, with gaps of up to `gap` bytes taken into the runs.
  run_pattern coarse(std::size_t gap) const noexcept {
    run_pattern wider = *this;
    wider.join(gap);
    return wider;
  }

  byte_range span() const noexcept { return span_; }
  std::size_t run_bytes() const noexcept { return run_; }
  std::span<const repeat> repeats() const noexcept { return {repeats_.data(), rank_}; }
  bool has_gaps_within(std::size_t gap) const noexcept { return rank_ != 0 && repeats_[0].step <= run_ + gap; }

  std::size_t count() const noexcept {
    std::size_t runs = 1;
    for (std::size_t axis = 0; axis < rank_; ++axis) runs *= repeats_[axis].count;
    return runs;
  }

  result<byte_ranges> ranges() const {
    return byte_ranges::of(count(), [this](auto add) {
      std::array<std::size_t, max_rank> index{};
      for (std::size_t at = span_.begin;;) {
        add(byte_range{at, at + run_});
        std::size_t axis = 0;
        for (; axis < rank_ && index[axis] + 1 == repeats_[axis].count; ++axis) {
          at -= repeats_[axis].step * std::exchange(index[axis], 0);
        }
        if (axis == rank_) return;
        ++index[axis];
        at += repeats_[axis].step;
      }
    });
  }

  friend auto operator<=>(const run_pattern&, const run_pattern&) = default;

 private:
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

}  // namespace haft::detail::gpu
