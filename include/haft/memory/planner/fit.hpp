// Fits a problem into a capacity.
#pragma once

#include <haft/memory/planner/coarsen.hpp>
#include <haft/memory/planner/search.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>

namespace haft::detail::planner {

struct fit_report {
  outcome verdict;
  std::uint64_t steps;
};

/// Searches a coarse form of the part that `exact` is working on, and hands over any solution. Returns the steps taken.
inline std::uint64_t try_coarse(const problem& task, std::size_t capacity, search& exact, std::uint64_t budget,
                                dice& luck) {
  if (exact.part_blocks().empty()) return 0;
  const coarse_problem coarse(task, exact.part_blocks(), luck);
  const std::size_t room = capacity - exact.part_floor();
  if (!coarse.task() || coarse.task()->padded_bound > room || coarse.steps() >= budget) return coarse.steps();
  if (add(room, coarse.task()->least_alignment) == too_high) return coarse.steps();
  if (coarse.task()->block_count() == exact.part_blocks().size()) return coarse.steps();

  search attempt(*coarse.task(), room, luck);
  if (attempt.run(budget - coarse.steps()) == outcome::found) exact.adopt(coarse.take_apart(attempt.solution()));
  return coarse.steps() + attempt.steps();
}

/// Replaces `best` with a plan within `capacity`, if it finds one in about `budget` steps. `capacity` is at least the
/// padded bound and less than `best.height`.
///
/// The exact search, which alone can prove that there is no plan, takes turns with searches of coarse problems.
inline fit_report fit(const problem& task, std::size_t capacity, std::uint64_t budget, placement& best, dice& luck) {
  search exact(task, capacity, luck);
  std::uint64_t coarse_steps = 0;
  const auto spent = [&] { return exact.steps() + coarse_steps; };
  const auto allowance = [&](std::uint64_t turn) {
    const std::uint64_t wanted = 2000 * std::uint64_t{exact.part_blocks().size() + 50} * luby(turn);
    return std::min(wanted, budget - std::min(budget, spent()));
  };

  outcome verdict = outcome::undecided;
  for (std::uint64_t turn = 1; verdict == outcome::undecided && spent() < budget; ++turn) {
    if (turn > 1) coarse_steps += try_coarse(task, capacity, exact, allowance(turn), luck);
    verdict = exact.run(exact.steps() + allowance(turn));
  }
  if (verdict == outcome::found) best = exact.solution();
  return {verdict, spent()};
}

}  // namespace haft::detail::planner
