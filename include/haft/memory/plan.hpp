// The arena planner: offsets in one allocation for buffers whose lifetimes are known.
#pragma once

#include <haft/core/result.hpp>
#include <haft/detail/planner/fit.hpp>
#include <haft/detail/planner/quick_plan.hpp>
#include <haft/memory/plan_types.hpp>

#include <algorithm>
#include <cstddef>
#include <span>
#include <string>
#include <vector>

namespace haft {
namespace detail::planner {

inline result<placement> place_blocks(const problem& task, const plan_options& options) {
  const std::size_t capacity = options.capacity;
  if (task.lower_bound > capacity) {
    return fail(errc::does_not_fit, "no plan fits in ", capacity, " bytes: the lower bound is ", task.lower_bound);
  }
  if (task.padded_bound > capacity) {
    return fail(errc::does_not_fit, "no plan fits in ", capacity, " bytes: the lower bound is ", task.lower_bound,
                ", and ", task.padded_bound, " with padding for alignment");
  }

  dice luck;
  result<placement> quick = quick_plan(task, luck);
  if (!quick || quick->height <= capacity) return quick;

  fitter thorough(task, capacity, options.budget, luck);
  const outcome verdict = thorough.run();
  if (verdict == outcome::found) return thorough.solution();
  const std::string known =
      join("the lower bound is ", task.lower_bound, " and the best arena found is ", quick->height);
  if (verdict == outcome::impossible) {
    return fail(errc::does_not_fit, "no plan fits in ", capacity,
                " bytes, as a complete search shows: ", known.c_str());
  }
  return fail(errc::budget_exhausted, "found no plan within ", capacity, " bytes in the budget of ", options.budget,
              " steps, though one may exist: ", known.c_str(), "; raise the capacity or the budget");
}

}  // namespace detail::planner

/// Gives each buffer an offset in one arena, as small as it can find, so that buffers alive at the same step share no
/// byte. A buffer of no bytes gets offset 0. The same requests give the same plan on every run and with every compiler.
///
/// Without a capacity it takes a few microseconds a buffer. If that plan is larger than `options.capacity`, it searches
/// on for up to `options.budget` steps, and fails with `does_not_fit` if no plan can exist or with `budget_exhausted`
/// if that remains open. An empty lifetime or an alignment that is no power of two is an `invalid_argument`, and an
/// arena beyond `std::size_t` an `overflow`; these errors name the buffer by its index.
inline result<arena_plan> plan_arena(std::span<const buffer_request> buffers, const plan_options& options = {}) {
  const auto task = detail::planner::make_problem(buffers);
  HAFT_TRY(task);
  const auto placed = detail::planner::place_blocks(*task, options);
  HAFT_TRY(placed);

  arena_plan plan{placed->height, task->lower_bound, 1, std::vector<std::size_t>(buffers.size())};
  for (const buffer_request& buffer : buffers) plan.alignment = std::max(plan.alignment, buffer.alignment);
  for (std::size_t id = 0; id < task->blocks.size(); ++id) plan.offsets[task->blocks[id].request] = placed->offsets[id];
  return plan;
}

}  // namespace haft
