// Finds the blocks that begin in, or are alive in, given slices.
#pragma once

#include <haft/detail/planner/problem.hpp>

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace haft::detail::planner {

/// Lists the blocks of each slice. Where that would take quadratic memory, runs of slices share a list.
class slice_index {
 public:
  explicit slice_index(const problem& task) : begun_(task.slice_count() + std::size_t{1}) {
    for (const block& each : task.blocks) ++begun_[each.life.first + 1];
    for (index slice = 0; slice < task.slice_count(); ++slice) begun_[slice + 1] += begun_[slice];

    while (entry_count(task) > 16 * std::uint64_t{task.block_count()} + 65'536) ++shift_;
    lists_.resize((task.slice_count() >> shift_) + std::size_t{1});
    for (index id = 0; id < task.block_count(); ++id) {
      const window runs = runs_of(task.blocks[id].life);
      for (index run = runs.first; run < runs.last; ++run) lists_[run].push_back(id);
    }
  }

  /// How many blocks begin before `slice`. That is also the number of the first that does not.
  index begun_before(index slice) const noexcept { return begun_[slice]; }

  /// Every block that is alive in `slice`, and perhaps others.
  std::span<const index> around(index slice) const noexcept { return lists_[slice >> shift_]; }

 private:
  window runs_of(window life) const noexcept { return {life.first >> shift_, ((life.last - 1) >> shift_) + 1}; }

  std::uint64_t entry_count(const problem& task) const noexcept {
    std::uint64_t count = 0;
    for (const block& each : task.blocks) count += runs_of(each.life).length();
    return count;
  }

  std::vector<index> begun_;
  std::vector<std::vector<index>> lists_;
  unsigned shift_ = 0;
};

}  // namespace haft::detail::planner
