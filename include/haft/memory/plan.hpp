// The arena planner: offsets in one allocation for buffers whose lifetimes are known.
#pragma once

#include <haft/core/result.hpp>
#include <haft/detail/planner/fit.hpp>
#include <haft/detail/planner/quick_plan.hpp>
#include <haft/detail/planner/shape_planner.hpp>
#include <haft/memory/plan_types.hpp>

#include <algorithm>
#include <cstddef>
#include <span>
#include <string>
#include <vector>

namespace haft {
namespace detail::planner {

inline result<void> check_bounds(const problem& task, std::size_t capacity) {
  if (task.lower_bound > capacity) {
    return fail(errc::does_not_fit, "no plan fits in ", capacity, " bytes: the lower bound is ", task.lower_bound);
  }
  if (task.padded_bound > capacity) {
    return fail(errc::does_not_fit, "no plan fits in ", capacity, " bytes: the lower bound is ", task.lower_bound,
                ", and ", task.padded_bound, " with padding for alignment");
  }
  return {};
}

inline error no_plan(outcome verdict, const plan_options& options, std::size_t lower_bound, std::size_t best) {
  const std::string known = join("the lower bound is ", lower_bound, " and the best arena found is ", best);
  if (verdict == outcome::impossible) {
    return fail(errc::does_not_fit, "no plan fits in ", options.capacity,
                " bytes, as a complete search shows: ", known.c_str());
  }
  return fail(errc::budget_exhausted, "found no plan within ", options.capacity, " bytes in the budget of ",
              options.budget, " steps, though one may exist: ", known.c_str(), "; raise the capacity or the budget");
}

/// For buffers of which none lies inside another.
inline result<arena_plan> plan_blocks(std::span<const buffer_request> buffers, const plan_options& options) {
  const auto task = make_problem(buffers);
  HAFT_TRY(task);
  HAFT_TRY(check_bounds(*task, options.capacity));
  dice luck;
  result<placement> placed = quick_plan(*task, luck);
  HAFT_TRY(placed);
  if (placed->height > options.capacity) {
    fitter thorough(*task, options.capacity, options.budget, luck);
    const outcome verdict = thorough.run();
    if (verdict != outcome::found) return no_plan(verdict, options, task->lower_bound, placed->height);
    *placed = thorough.solution();
  }
  arena_plan plan{placed->height, task->lower_bound, 1, std::vector<std::size_t>(buffers.size())};
  for (std::size_t id = 0; id < task->blocks.size(); ++id) plan.offsets[task->blocks[id].request] = placed->offsets[id];
  return plan;
}

/// Sets the offsets of the outermost buffers only.
inline result<arena_plan> plan_shapes(const outlines& families, const plan_options& options) {
  const auto loads = make_problem(families.loads, families.root_of_load);
  HAFT_TRY(loads);
  HAFT_TRY(check_bounds(*loads, options.capacity));
  shape_planner planner(families, loads->padded_bound);
  HAFT_TRY(planner.plan_quickly());
  if (planner.height() > options.capacity) {
    const outcome verdict = planner.fit(options.capacity, options.budget);
    if (verdict != outcome::found) return no_plan(verdict, options, loads->lower_bound, planner.height());
  }
  return arena_plan{planner.height(), loads->lower_bound, 1, planner.offsets_by_request()};
}

inline result<arena_plan> plan_families(std::span<const buffer_request> buffers, const plan_options& options) {
  HAFT_TRY(check_requests(buffers));
  const auto places = find_places(buffers);
  HAFT_TRY(places);
  const outlines families = outline(buffers, *places);
  auto plan = families.are_boxes ? plan_blocks(families.boxes, options) : plan_shapes(families, options);
  HAFT_TRY(plan);
  for (std::size_t i = 0; i < buffers.size(); ++i) {
    plan->offsets[i] = plan->offsets[(*places)[i].root] + (*places)[i].offset;
  }
  return plan;
}

}  // namespace detail::planner

/// Gives each buffer an offset in one arena, as small as it can find, so that buffers alive at the same step share no
/// byte unless they lie in the same outermost buffer. A buffer of no bytes that lies in no other gets offset 0. The
/// same requests give the same plan on every run and with every compiler.
///
/// Without a capacity it takes a few microseconds a buffer. If that plan is larger than `options.capacity`, it searches
/// on for up to `options.budget` steps, and fails with `does_not_fit` if no plan can exist or with `budget_exhausted`
/// if that remains open. An empty lifetime, an alignment that is no power of two or a buffer that lies inside itself is
/// an `invalid_argument`. A part that sticks out is `out_of_range`, one whose offset breaks its alignment `misaligned`,
/// and an arena beyond `std::size_t` an `overflow`. These errors name the buffer by its index.
inline result<arena_plan> plan_arena(std::span<const buffer_request> buffers, const plan_options& options = {}) {
  bool has_parts = false;
  std::size_t alignment = 1;
  for (const buffer_request& buffer : buffers) {
    has_parts = has_parts || buffer.inside.has_value();
    alignment = std::max(alignment, buffer.alignment);
  }
  auto plan =
      has_parts ? detail::planner::plan_families(buffers, options) : detail::planner::plan_blocks(buffers, options);
  if (plan) plan->alignment = alignment;
  return plan;
}

}  // namespace haft
