// The best of several greedy passes.
#pragma once

#include <haft/memory/planner/lowest_first.hpp>
#include <haft/memory/planner/max_tree.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

namespace haft::detail::planner {

/// Tries orders of the blocks until one reaches the bound. The number of passes is bounded by a constant.
class greedy_passes {
 public:
  explicit greedy_passes(const problem& task) : task_(task), lives_(task) {}

  placement run() && {
    if (!try_fixed_orders()) try_promotions(task_.block_count() <= 1000 ? 6 : 16);
    return std::move(best_);
  }

 private:
  /// Returns the pass's plan, which is also kept if it is the best so far.
  placement pass(const std::vector<index>& order) {
    placement plan = place_lowest_first(task_, order, lives_);
    if (best_order_.empty() || plan.height < best_.height) {
      best_ = plan;
      best_order_ = order;
    }
    return plan;
  }

  bool is_optimal() const noexcept { return best_.height <= task_.padded_bound; }

  /// No one order suits all graphs. Each key is complemented, so that the largest comes first.
  bool try_fixed_orders() {
    const auto reaches_bound = [&](const std::vector<index>& order) {
      pass(order);
      return is_optimal();
    };
    const auto life = [&](index id) { return task_.blocks[id].life; };
    const auto size = [&](index id) { return ~task_.blocks[id].size; };
    const auto by_size = sorted(numbers(task_.block_count()), size);
    const auto by_area = sorted(by_size, [&](index id) { return ~(task_.bulk(id) * life(id).length()); });
    if (reaches_bound(by_area)) return true;

    const auto by_length = sorted(by_size, [&](index id) { return ~life(id).length(); });
    max_tree loads(task_.slice_count());
    for (index slice = 0; slice < task_.slice_count(); ++slice) loads.set(slice, task_.load[slice]);
    loads.refresh({0, task_.slice_count()});
    const auto peak_load = [&](index id) { return ~loads.largest_in(life(id)); };
    return reaches_bound(sorted(by_length, peak_load)) || reaches_bound(sorted(by_length, size)) ||
           reaches_bound(sorted(by_length, [&](index id) { return life(id).first; })) ||
           reaches_bound(sorted(by_length, [&](index id) { return ~life(id).last; })) || reaches_bound(by_length);
  }

  /// Starts from the best order. After each pass, the blocks that are alive where the plan passes the bound move
  /// forward, and the higher they ended up, the further.
  void try_promotions(int passes) {
    std::vector<index> order = best_order_;
    placement plan = best_;
    std::vector<std::uint64_t> position(order.size());
    for (index rank = 0; rank < order.size(); ++rank) position[order[rank]] = (std::uint64_t{rank} + 1) << 12;

    for (; passes > 0 && !is_optimal(); --passes) {
      const auto top = [&](index id) { return add(plan.offsets[id], task_.blocks[id].bytes); };
      const std::vector<index> excess_before = count_excess(plan);
      for (index id = 0; id < task_.block_count(); ++id) {
        const window life = task_.blocks[id].life;
        if (excess_before[life.first] == excess_before[life.last]) continue;
        const std::uint64_t height_in_256 = top(id) / (plan.height / 256 + 1);
        position[id] = position[id] * (512 - height_in_256) / 512;
        if (top(id) > task_.padded_bound) position[id] /= 2;
      }
      order = sorted(std::move(order), [&](index id) { return position[id]; });
      plan = pass(order);
    }
  }

  /// For each slice and for the end, in how many earlier slices the plan is higher than the bound.
  std::vector<index> count_excess(const placement& plan) const {
    std::vector<index> counts(task_.slice_count() + std::size_t{1});
    index reach = 0;
    for (index slice = 0, id = 0; slice < task_.slice_count(); ++slice) {
      for (; id < task_.block_count() && task_.blocks[id].life.first == slice; ++id) {
        const block& each = task_.blocks[id];
        if (add(plan.offsets[id], each.bytes) > task_.padded_bound) reach = std::max(reach, each.life.last);
      }
      counts[slice + 1] = counts[slice] + (slice < reach ? 1 : 0);
    }
    return counts;
  }

  const problem& task_;
  life_index lives_;
  placement best_;
  std::vector<index> best_order_;
};

}  // namespace haft::detail::planner
