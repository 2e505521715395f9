// The arena planner: offsets in one allocation for buffers whose lifetimes are known.
#pragma once

#include <haft/core/result.hpp>
#include <haft/memory/planner/lowest_first.hpp>
#include <haft/memory/planner/types.hpp>

#include <span>

namespace haft {

/// Gives each buffer an offset, so that buffers alive at the same step share no byte.
inline result<arena_plan> plan_arena(std::span<const buffer_request> buffers, const plan_options& options = {}) {
  namespace planner = detail::planner;
  const auto task = planner::make_problem(buffers);
  HAFT_TRY(task);
  if (task->padded_bound > options.capacity) {
    return detail::fail(errc::does_not_fit, "no plan fits in ", options.capacity, " bytes: ", task->padded_bound,
                        " are alive at one time");
  }
  std::vector<std::uint64_t> keys;
  for (const planner::block& each : task->blocks) keys.push_back(~std::uint64_t{each.size});
  planner::life_index lives(*task);
  const planner::placement best = planner::place_lowest_first(*task, planner::sorted_by(keys), lives);
  if (best.height > options.capacity) {
    return detail::fail(errc::budget_exhausted, "found no plan within ", options.capacity, " bytes");
  }
  arena_plan plan{best.height, task->lower_bound, 1, std::vector<std::size_t>(buffers.size())};
  for (const buffer_request& buffer : buffers) plan.alignment = std::max(plan.alignment, buffer.alignment);
  for (planner::index id = 0; id < task->block_count(); ++id) {
    const planner::block& each = task->blocks[id];
    if (planner::add(best.offsets[id], each.bytes) == planner::too_high) return planner::overflow_at(each);
    plan.offsets[each.request] = best.offsets[id];
  }
  return plan;
}

}  // namespace haft
