// Turns what is declared about a group's tensors into requests for the planner.
#pragma once

#include <haft/core/result.hpp>
#include <haft/detail/planner/families.hpp>
#include <haft/memory/plan_types.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

namespace haft {

/// The steps [begin, end).
struct lifetime {
  std::int64_t begin = 0;
  std::int64_t end = 0;
};

namespace detail {

/// Tensors go by the order in which they were added. A lifetime is the hull of all that is declared for it, in the
/// caller's steps or else in program order, where each start and each use is one step.
class lifetime_book {
 public:
  std::size_t size() const noexcept { return entries_.size(); }

  result<void> add(std::size_t bytes, std::size_t alignment, std::size_t tail_slack, std::optional<lifetime> steps) {
    if (steps) HAFT_TRY(check_steps(size(), *steps));
    entries_.push_back({bytes, alignment, tail_slack});
    return steps ? extend(size() - 1, *steps) : result<void>{};
  }

  result<void> extend(std::size_t index, lifetime steps) {
    HAFT_TRY(check_steps(index, steps));
    clock_ = clock::steps;
    entries_[index].cover(steps);
    return {};
  }

  result<void> start(std::size_t index) {
    if (entries_[index].mark != marks::none) {
      return fail(errc::invalid_state, "the lifetime of tensor ", index, " was started already");
    }
    HAFT_TRY(touch(index));
    entries_[index].mark = marks::started;
    return {};
  }

  result<void> end(std::size_t index) {
    entry& one = entries_[index];
    if (one.mark != marks::started) {
      return fail(errc::invalid_state, "the lifetime of tensor ", index,
                  one.mark == marks::ended ? " was ended already" : " was never started");
    }
    one.mark = marks::ended;
    one.cover({now_ - 1, now_});
    return {};
  }

  result<void> touch(std::size_t index) {
    if (clock_ == clock::steps) return mixed_clocks();
    clock_ = clock::program_order;
    entries_[index].cover({now_, now_ + 1});
    ++now_;
    return {};
  }

  void pin(std::size_t index) noexcept { entries_[index].pinned = true; }

  /// Gives whether that is a change. Parts are checked later, since a tensor and its parts are resized one by one.
  bool set_bytes(std::size_t index, std::size_t bytes) noexcept {
    return std::exchange(entries_[index].bytes, bytes) != bytes;
  }

  result<void> put_inside(std::size_t part, inside place) {
    // Only a tensor that has parts can be further out than another, which spares a long chain the walk.
    for (std::optional<inside> outer = place; outer; outer = entries_[outer->buffer].place) {
      if (outer->buffer == part) {
        return fail(errc::invalid_argument, "tensor ", part, " would lie inside itself, in a cycle through tensor ",
                    place.buffer);
      }
      if (!entries_[part].has_parts) break;
    }
    HAFT_TRY(check_part(part, place));
    entries_[part].place = place;
    entries_[place.buffer].has_parts = true;
    return {};
  }

  /// A pinned tensor lives from the first step of any to the last, and one that was not ended, to the last.
  result<std::vector<buffer_request>> requests() const {
    entry whole;
    for (const entry& one : entries_) {
      if (one.steps) whole.cover(*one.steps);
    }
    const lifetime all = whole.steps.value_or(lifetime{0, 1});
    std::vector<buffer_request> list;
    list.reserve(size());
    for (const entry& one : entries_) {
      if (!one.steps && !one.pinned) {
        return fail(errc::invalid_state, "tensor ", list.size(),
                    " has no lifetime; give it one with add, used_at, used_during, start or pin");
      }
      if (one.place) HAFT_TRY(check_part(list.size(), *one.place));
      const lifetime steps = one.pinned ? all : *one.steps;
      list.push_back(
          {steps.begin, one.mark == marks::started ? all.end : steps.end, one.bytes, one.alignment, one.place});
    }
    return list;
  }

 private:
  enum class clock { undecided, steps, program_order };
  enum class marks { none, started, ended };

  struct entry {
    std::size_t bytes = 0;
    std::size_t alignment = 1;
    std::size_t tail_slack = 0;  // which `bytes` has
    std::optional<lifetime> steps{};
    std::optional<inside> place{};
    marks mark = marks::none;
    bool pinned = false;
    bool has_parts = false;

    void cover(lifetime more) noexcept {
      steps = steps ? lifetime{std::min(steps->begin, more.begin), std::max(steps->end, more.end)} : more;
    }
  };

  static error mixed_clocks() {
    return fail(errc::invalid_state, "a group takes lifetimes either in steps or in program order, not both");
  }

  result<void> check_steps(std::size_t index, lifetime steps) const {
    if (clock_ == clock::program_order) return mixed_clocks();
    if (steps.begin < steps.end) return {};
    return fail(errc::invalid_argument, "the lifetime [", steps.begin, ", ", steps.end, ") of tensor ", index,
                " is empty; its end is the first step after it");
  }

  result<void> check_part(std::size_t index, inside place) const {
    const entry& part = entries_[index];
    const entry& whole = entries_[place.buffer];
    HAFT_TRY(planner::check_within("tensor", index, part.bytes, place, whole.bytes));
    HAFT_TRY(planner::check_part_aligned("tensor", index, part.alignment, place));
    // A kernel may write to the slack, so that must be the whole's slack, and the elements must not be.
    if (part.bytes == 0) return {};
    const std::size_t end = place.offset + part.bytes - part.tail_slack;
    const std::size_t end_of_whole = whole.bytes - whole.tail_slack;
    if (end == end_of_whole || (end < end_of_whole && part.tail_slack == 0)) return {};
    return fail(errc::out_of_range, "tensor ", index, " would end at byte ", end, " of tensor ", place.buffer,
                ", which ends at ", end_of_whole, ", so the tail slack of one would lie over elements of the other");
  }

  std::vector<entry> entries_;
  clock clock_ = clock::undecided;
  std::int64_t now_ = 0;
};

}  // namespace detail
}  // namespace haft
