// The best of several greedy passes.
#pragma once

#include <haft/detail/planner/lowest_first.hpp>
#include <haft/detail/planner/max_tree.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

namespace haft::detail::planner {

/// Tries orders of the blocks, and keeps the best plan. Each method stops at the bound, or once `steps()` has reached
/// its `step_limit`.
class greedy_passes {
 public:
  explicit greedy_passes(const problem& task) : task_(task), lives_(task) {}

  const placement& best() const noexcept { return best_; }
  std::uint64_t steps() const noexcept { return 2 * lives_.visits() + 60 * (passes_ + 2) * task_.block_count(); }

  /// Makes at least one pass. No one order suits all graphs. A complemented key puts the largest first.
  void try_fixed_orders(std::uint64_t step_limit) {
    const auto ends_with = [&](std::vector<index> order) {
      placement plan = pass(order);
      trials_.push_back({std::move(order), std::move(plan)});
      return is_done(step_limit);
    };
    const auto life = [&](index id) { return task_.blocks[id].life; };
    const auto size = [&](index id) { return ~task_.blocks[id].size; };
    const auto length = [&](index id) { return ~life(id).length(); };
    const auto by_size = sorted(numbers(task_.block_count()), size);
    if (ends_with(sorted(by_size, [&](index id) { return ~(task_.bulk(id) * life(id).length()); }))) return;

    const auto by_length = sorted(by_size, length);
    max_tree loads(task_.slice_count());
    for (index slice = 0; slice < task_.slice_count(); ++slice) loads.set(slice, task_.load[slice]);
    loads.refresh({0, task_.slice_count()});
    if (ends_with(sorted(by_length, [&](index id) { return ~loads.largest_in(life(id)); }))) return;
    if (ends_with(sorted(by_length, size))) return;
    if (ends_with(sorted(by_length, [&](index id) { return life(id).first; }))) return;
    if (ends_with(sorted(by_length, [&](index id) { return ~life(id).last; }))) return;
    // Among blocks of one life, those with the strictest alignment go first, where they need the least padding.
    ends_with(sorted(sorted(by_size, [&](index id) { return ~task_.blocks[id].alignment; }), length));
  }

  /// Improves on the fixed orders in turn, beginning with the best.
  void try_promotions(std::uint64_t step_limit) {
    const auto lowest = std::min_element(trials_.begin(), trials_.end(),
                                         [](const trial& a, const trial& b) { return a.plan.height < b.plan.height; });
    std::rotate(trials_.begin(), lowest, lowest + 1);
    for (trial& start : trials_) promote(start, step_limit);
  }

 private:
  struct trial {
    std::vector<index> order;
    placement plan;
  };

  static constexpr int patience = 3;  ///< So many passes in a row may fail to improve a trial.
  static constexpr std::uint64_t most_passes = 64;

  placement pass(const std::vector<index>& order) {
    placement plan = place_lowest_first(task_, order, lives_);
    if (passes_++ == 0 || plan.height < best_.height) best_ = plan;
    return plan;
  }

  bool is_done(std::uint64_t step_limit) const noexcept {
    return best_.height <= task_.padded_bound || steps() >= step_limit || passes_ == most_passes;
  }

  /// After each pass, the blocks that are alive where the plan is above the bound move forward in the order, and the
  /// higher they ended up, the further.
  void promote(trial& current, std::uint64_t step_limit) {
    if (is_done(step_limit)) return;
    std::vector<std::uint64_t> position(task_.block_count());
    for (index rank = 0; rank < position.size(); ++rank)
      position[current.order[rank]] = (std::uint64_t{rank} + 1) << 12;

    std::size_t record = current.plan.height;
    for (int failures = 0; failures < patience && !is_done(step_limit);) {
      const std::vector<index> excess_before = count_excess(current.plan);
      for (index id = 0; id < task_.block_count(); ++id) {
        const block& each = task_.blocks[id];
        if (excess_before[each.life.first] == excess_before[each.life.last]) continue;
        const std::size_t top = add(current.plan.offsets[id], each.bytes);
        position[id] = position[id] * (512 - top / (current.plan.height / 256 + 1)) / 512;
        if (top > task_.padded_bound) position[id] /= 2;
      }
      current.order = sorted(std::move(current.order), [&](index id) { return position[id]; });
      current.plan = pass(current.order);
      failures = current.plan.height < record ? 0 : failures + 1;
      record = std::min(record, current.plan.height);
    }
  }

  /// For each slice and for the end, in how many earlier slices the plan is higher than the bound.
  std::vector<index> count_excess(const placement& plan) const {
    std::vector<index> counts(task_.slice_count() + std::size_t{1});
    index reach = 0;
    for (index slice = 0, id = 0; slice < task_.slice_count(); ++slice) {
      for (; id < task_.block_count() && task_.blocks[id].life.first == slice; ++id) {
        const block& each = task_.blocks[id];
        if (add(plan.offsets[id], each.bytes) > task_.padded_bound) reach = std::max(reach, each.life.last);
      }
      counts[slice + 1] = counts[slice] + (slice < reach ? 1 : 0);
    }
    return counts;
  }

  const problem& task_;
  life_index lives_;
  placement best_;
  std::vector<trial> trials_;
  std::uint64_t passes_ = 0;
};

}  // namespace haft::detail::planner
