// Fits a problem into a capacity.
#pragma once

#include <haft/detail/planner/coarsen.hpp>
#include <haft/detail/planner/search.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace haft::detail::planner {

/// The exact search takes turns with searches of two smaller problems, made from the part that it is working on. A plan
/// for a coarse problem is a plan for the part. A proof that an excerpt has no plan is a proof for the whole.
class fitter {
 public:
  /// `capacity` is at least the padded bound, and less than the height of some plan.
  fitter(const problem& task, std::size_t capacity, std::uint64_t budget, dice& luck)
      : task_(task), capacity_(capacity), budget_(budget), luck_(luck), exact_(task, capacity, luck) {}

  /// Passes the budget by at most one move, or the making of one smaller problem.
  outcome run() {
    for (std::uint64_t turn = 1; steps() < budget_; ++turn) {
      const outcome verdict = exact_.run(exact_.steps() + allowance(turn));
      if (verdict != outcome::undecided) return verdict;
      if (exact_.part_blocks().empty() || allowance(turn) < 500 * std::uint64_t{exact_.part_blocks().size()}) continue;
      if (turn % 4 == 0 && refutes_excerpt(allowance(turn))) return outcome::impossible;
      try_coarse(allowance(turn));
    }
    return exact_.run(0);  // the last turn may have completed the plan
  }

  std::uint64_t steps() const noexcept { return exact_.steps() + other_steps_; }
  const placement& solution() const noexcept { return exact_.solution(); }

 private:
  std::uint64_t allowance(std::uint64_t turn) const noexcept {
    const std::uint64_t wanted = 2000 * (std::uint64_t{exact_.part_blocks().size()} + 50) * luby(turn);
    return std::min(wanted, budget_ - std::min(budget_, steps()));
  }

  std::size_t room() const noexcept { return capacity_ - exact_.part_floor(); }

  void try_coarse(std::uint64_t step_limit) {
    const coarse_problem coarse(task_, exact_.part_blocks(), room(), luck_);
    other_steps_ += coarse.steps();
    if (!coarse.task() || coarse.steps() >= step_limit) return;
    search attempt(*coarse.task(), room(), luck_);
    if (attempt.run(step_limit - coarse.steps()) == outcome::found) exact_.adopt(coarse.take_apart(attempt.solution()));
    other_steps_ += attempt.steps();
  }

  /// The excerpt is a few slices around the latest conflict, with the lives cut to them.
  bool refutes_excerpt(std::uint64_t step_limit) {
    const index centre = exact_.trouble_spot();
    const index radius = luck_.below(1U << luck_.below(6));
    const window kept{centre - std::min(centre, radius), centre + radius + 1};
    std::vector<buffer_request> requests;
    for (const index id : exact_.part_blocks()) {
      const block& each = task_.blocks[id];
      if (!each.life.meets(kept)) continue;
      requests.push_back(
          {std::max(each.life.first, kept.first), std::min(each.life.last, kept.last), each.bytes, each.alignment});
    }
    other_steps_ += exact_.part_blocks().size() + 40 * std::uint64_t{requests.size()};

    const result<problem> excerpt = make_problem(requests);
    if (!excerpt || add(room(), excerpt->least_alignment) == too_high) return false;
    if (excerpt->padded_bound > room()) return true;
    search attempt(*excerpt, room(), luck_);
    const outcome verdict = attempt.run(step_limit);
    other_steps_ += attempt.steps();
    return verdict == outcome::impossible;
  }

  const problem& task_;
  std::size_t capacity_;
  std::uint64_t budget_;
  dice& luck_;
  search exact_;
  std::uint64_t other_steps_ = 0;
};

}  // namespace haft::detail::planner
