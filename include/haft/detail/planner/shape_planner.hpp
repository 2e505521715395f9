// Plans families that do not all fill their boxes, such as a concatenation whose parts are written one by one.
#pragma once

#include <haft/detail/planner/gap_fit.hpp>
#include <haft/detail/planner/quick_plan.hpp>
#include <haft/detail/planner/separation.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace haft::detail::planner {

/// Keeps the best plan of four methods. Greedy passes use the room above each family's outline. The planner of blocks
/// places whole boxes, and searches harder. Fitting into gaps uses all room, and a complete search settles small
/// problems.
class shape_planner {
 public:
  /// No plan is lower than `bound`. It borrows the families.
  shape_planner(const outlines& families, std::size_t bound)
      : families_(families), boxes_(make_problem(families.boxes)), task_(families), bound_(bound) {}

  std::size_t height() const noexcept { return best_.height; }

  std::vector<std::size_t> offsets_by_request() const {
    std::vector<std::size_t> offsets(families_.boxes.size());
    for (index id = 0; id < task_.count(); ++id) offsets[task_.shapes[id].request] = best_.offsets[id];
    return offsets;
  }

  /// Takes a small, fixed amount of work. It fails only if every plan that it finds overflows.
  result<void> plan_quickly() {
    const std::uint64_t budget = std::min<std::uint64_t>(4 * quick_budget(task_.pieces.size()), 100'000'000);
    if (const result<problem> roofed = make_roofed_problem(families_)) {
      greedy_passes greedy(*roofed);
      greedy.try_fixed_orders(budget);
      greedy.try_promotions(budget / 2);
      keep_if_lower(*roofed, greedy.best());
    }
    if (boxes_ && boxes_->padded_bound < height()) {
      if (const result<placement> boxed = quick_plan(*boxes_, luck_)) keep_if_lower(*boxes_, *boxed);
    }
    if (!proves_lowest(100'000)) {
      fit_gaps(bound_, budget);
      proves_lowest(1'000'000);
    }
    if (height() != too_high) return {};
    const auto largest = std::max_element(task_.shapes.begin(), task_.shapes.end(),
                                          [](const shape& a, const shape& b) { return a.bytes < b.bytes; });
    return overflow_at(largest->request, largest->bytes);
  }

  /// The methods take turns of growing length. `capacity` is at least the bound, and less than `height()`.
  outcome fit(std::size_t capacity, std::uint64_t budget) {
    bool boxes_may_fit =
        boxes_ && boxes_->padded_bound <= capacity && add(capacity, boxes_->least_alignment) != too_high;
    for (std::uint64_t turn = 1'000'000; budget != 0; turn += std::min(turn, budget)) {
      const auto allowance = [&] {
        const std::uint64_t steps = std::min(turn, budget);
        budget -= steps;
        return steps;
      };
      separation exact(task_, capacity);
      const outcome verdict = exact.run(allowance());
      if (verdict == outcome::found) best_ = exact.solution();
      if (verdict != outcome::undecided) return verdict;

      if (boxes_may_fit) {
        fitter attempt(*boxes_, capacity, allowance(), luck_);
        const outcome for_boxes = attempt.run();
        if (for_boxes == outcome::found) keep_if_lower(*boxes_, attempt.solution());
        boxes_may_fit = for_boxes == outcome::undecided;
      }
      if (height() > capacity) fit_gaps(capacity, allowance());
      if (height() <= capacity) return outcome::found;
    }
    return outcome::undecided;
  }

 private:
  /// Each block is a family's box.
  void keep_if_lower(const problem& blocks, const placement& plan) {
    if (plan.height >= height()) return;
    std::vector<std::size_t> by_request(families_.boxes.size());
    for (index id = 0; id < blocks.block_count(); ++id) by_request[blocks.blocks[id].request] = plan.offsets[id];
    best_ = {std::vector<std::size_t>(task_.count()), plan.height};
    for (index id = 0; id < task_.count(); ++id) best_.offsets[id] = by_request[task_.shapes[id].request];
  }

  /// Searches for ever lower plans, and says whether the best is known to be the lowest.
  bool proves_lowest(std::uint64_t budget) {
    while (height() > bound_) {
      separation exact(task_, height() - 1);
      const outcome verdict = exact.run(budget);
      if (verdict != outcome::found) return verdict == outcome::impossible;
      best_ = exact.solution();
      budget -= exact.steps();
    }
    return true;
  }

  void fit_gaps(std::size_t target, std::uint64_t budget) {
    gap_fitter gaps(task_, target, luck_);
    const auto by_length = sorted(numbers(task_.count()), [&](index id) { return ~task_.shapes[id].life.length(); });
    const auto by_size = sorted(by_length, [&](index id) { return ~task_.shapes[id].bytes; });
    // From the bottom of the best plan upwards, each shape can drop into the room that those below it leave.
    if (height() != too_high) gaps.try_order(sorted(by_size, [&](index id) { return best_.offsets[id]; }), budget);
    gaps.try_order(by_size, budget);
    gaps.try_order(sorted(by_size, [&](index id) { return task_.shapes[id].pieces.size() == 1; }), budget);
    gaps.try_order(by_length, budget);
    gaps.improve(budget);
    if (gaps.best().height < height()) best_ = gaps.best();
  }

  const outlines& families_;
  result<problem> boxes_;  ///< They may overflow where the shapes do not.
  shape_set task_;
  std::size_t bound_;
  dice luck_;
  placement best_{{}, too_high};
};

}  // namespace haft::detail::planner
