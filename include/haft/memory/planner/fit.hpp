// Fits a problem into a capacity, or into as little as a small budget finds.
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

/// The steps that a plan without a capacity may search for: about a millisecond for up to 700 blocks, and from there
/// never more than a fixed number a block.
constexpr std::uint64_t shrinking_budget(std::uint64_t blocks) noexcept {
  return std::clamp<std::uint64_t>(blocks * std::min<std::uint64_t>(blocks * 3 / 2, 4000), 750'000, 200'000'000);
}

/// Aims at the bound itself first. If that fails, it bisects between the last failure and the best plan.
inline void shrink(const problem& task, placement& best, dice& luck) {
  std::uint64_t budget = shrinking_budget(task.block_count());
  const std::uint64_t least_useful = 1000 + 100 * std::uint64_t{task.block_count()};
  std::size_t lowest = task.padded_bound;
  for (std::size_t target = lowest; lowest < best.height && budget > least_useful;) {
    const fit_report report = fit(task, target, budget - budget / 3, best, luck);
    budget -= std::min(budget, report.steps);
    if (report.verdict != outcome::found) lowest = target + 1;
    target = lowest + (best.height - lowest) / 2;
  }
}

}  // namespace haft::detail::planner
