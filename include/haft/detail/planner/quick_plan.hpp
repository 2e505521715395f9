// The smallest plan that a small, fixed amount of work finds.
#pragma once

#include <haft/detail/planner/fit.hpp>
#include <haft/detail/planner/greedy.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>

namespace haft::detail::planner {

/// In steps: a constant for small problems, and at most a constant for each block for the others.
constexpr std::uint64_t quick_budget(std::uint64_t blocks) noexcept {
  const std::uint64_t per_block = std::min<std::uint64_t>(blocks * blocks / 350, 10'000);
  return std::clamp<std::uint64_t>(blocks * per_block, 1'000'000, std::max<std::uint64_t>(100'000'000, 2500 * blocks));
}

/// Roughly the steps that the search takes to place each block once.
inline std::uint64_t cost_of_a_dive(const problem& task) noexcept {
  std::uint64_t steps = 0;
  for (const block& each : task.blocks) steps += 200 + 20 * std::uint64_t{each.life.length()};
  return steps;
}

/// Aims at the bound itself first. If that fails, it bisects between the last failure and the best plan.
inline void shrink(const problem& task, std::uint64_t budget, placement& best, dice& luck) {
  const std::uint64_t dive = cost_of_a_dive(task);
  std::size_t lowest = task.padded_bound;
  for (std::size_t target = lowest; lowest < best.height && budget > dive;) {
    fitter attempt(task, target, budget > 4 * dive ? budget - budget / 3 : budget, luck);
    if (attempt.run() == outcome::found) {
      best = attempt.solution();
    } else {
      lowest = target + 1;
    }
    budget -= std::min(budget, attempt.steps());
    target = lowest + (best.height - lowest) / 2;
  }
}

/// Greedy passes come first. The search is the better use of the budget where that allows it to finish a dive.
inline result<placement> quick_plan(const problem& task, dice& luck) {
  const std::uint64_t budget = quick_budget(task.block_count());
  greedy_passes greedy(task);
  greedy.try_fixed_orders(budget);
  greedy.try_promotions(cost_of_a_dive(task) < budget / 2 ? budget / 4 : budget);

  placement best = greedy.best();
  for (index id = 0; id < task.block_count(); ++id) {
    const block& each = task.blocks[id];
    if (add(best.offsets[id], each.size) == too_high) return overflow_at(each.request, each.bytes);
  }
  shrink(task, budget - std::min(budget, greedy.steps()), best, luck);
  return best;
}

}  // namespace haft::detail::planner
