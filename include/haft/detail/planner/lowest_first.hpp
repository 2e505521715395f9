// A greedy pass that builds the arena from the bottom up.
#pragma once

#include <haft/detail/planner/life_index.hpp>
#include <haft/detail/planner/problem.hpp>

#include <algorithm>
#include <cstddef>
#include <span>
#include <vector>

namespace haft::detail::planner {

/// Puts in each valley of the outline the first block of `order` that lives inside it, and fills up a valley that has
/// none. Valleys do not affect each other, so one cursor sweeps over them, with a stack of ledges on either side.
inline placement place_lowest_first(const problem& task, std::span<const index> order, life_index& unplaced) {
  std::vector<ledge> left;
  std::vector<ledge> right;
  ledge here{{0, task.slice_count()}, 0};

  // Joins a neighbour of the same height, or steps down to a lower one.
  const auto step = [&here](std::vector<ledge>& ahead, std::vector<ledge>& behind) {
    if (ahead.empty() || ahead.back().height > here.height) return false;
    if (ahead.back().height == here.height) {
      here.slices.include(ahead.back().slices);
    } else {
      behind.push_back(here);
      here = ahead.back();
    }
    ahead.pop_back();
    return true;
  };
  const auto wall = [](const std::vector<ledge>& side) { return side.empty() ? too_high : side.back().height; };

  placement plan{std::vector<std::size_t>(order.size())};
  unplaced.refill(order);
  for (std::size_t placed = 0; placed < order.size();) {
    if (step(left, right) || step(right, left)) continue;
    const index rank = unplaced.least_rank_inside(here.slices);
    if (rank == none) {
      here.height = std::min(wall(left), wall(right));
      continue;
    }
    const index id = order[rank];
    const block& chosen = task.blocks[id];
    plan.put(task, id, round_up(here.height, chosen.alignment));
    unplaced.remove(id);
    ++placed;
    if (here.slices.first < chosen.life.first) left.push_back({{here.slices.first, chosen.life.first}, here.height});
    if (chosen.life.last < here.slices.last) right.push_back({{chosen.life.last, here.slices.last}, here.height});
    here = {chosen.life, add(plan.offsets[id], chosen.size)};
    if (task.roofs.empty()) continue;
    for (const ledge& part : task.roofs[id]) left.push_back({part.slices, add(plan.offsets[id], part.height)});
    here = left.back();
    left.pop_back();
  }
  return plan;
}

}  // namespace haft::detail::planner
