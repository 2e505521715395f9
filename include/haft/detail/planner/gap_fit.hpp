// Places shapes one at a time in the gaps that the earlier ones leave, and improves the order by trial.
#pragma once

#include <haft/detail/planner/shapes.hpp>

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

namespace haft::detail::planner {

/// Aims at a target height. A shape takes its lowest gap or, if it hangs, its highest gap under the target.
class gap_fitter {
 public:
  gap_fitter(const shape_set& task, std::size_t target, dice& luck) : task_(task), target_(target), luck_(luck) {}

  /// The lowest plan so far. Before any pass has ended, its height is `too_high`.
  const placement& best() const noexcept { return best_; }
  std::uint64_t steps() const noexcept { return steps_; }

  /// Makes a pass in this order, and keeps the order as a start for `improve`.
  void try_order(std::vector<index> order, std::uint64_t step_limit) {
    trial next{std::move(order), std::vector<bool>(task_.count()), std::vector<std::size_t>(task_.count())};
    stale_.assign(task_.count(), true);
    if (is_done(step_limit) || !pass(next, step_limit)) return;
    const auto is_worse = [&](const trial& other) { return other.excess > next.excess; };
    const auto place = std::find_if(starts_.begin(), starts_.end(), is_worse);
    starts_.insert(place, std::move(next));
  }

  /// Keeps each random change that does no harm. When changes stop helping, it begins again from the next start.
  void improve(std::uint64_t step_limit) {
    while (!starts_.empty() && !is_done(step_limit)) {
      trial current = starts_[static_cast<std::size_t>(rounds_ % starts_.size())];
      const std::uint64_t patience = (60 + task_.count() / 2) * luby(++rounds_);
      for (std::uint64_t failures = 0; failures < patience && !is_done(step_limit); ++failures) {
        trial next = changed(current);
        if (!pass(next, step_limit) || next.excess > current.excess) continue;
        if (next.excess < current.excess) failures = 0;
        current = std::move(next);
      }
    }
  }

 private:
  struct trial {
    std::vector<index> order;
    std::vector<bool> hangs;
    std::vector<std::size_t> offsets;
    std::vector<index> over{};  ///< The shapes that end above the target.
    std::uint64_t excess = 0;   ///< By how much they do, in all.
  };

  bool is_done(std::uint64_t step_limit) const noexcept { return best_.height <= target_ || steps_ >= step_limit; }

  /// Marks the shapes that are alive together with this one as stale.
  void unsettle_beside(index id) {
    for (const index part : task_.shapes[id].pieces) {
      steps_ += task_.for_each_beside(task_.pieces[part], [&](const piece& other) { stale_[other.shape] = true; });
    }
  }

  /// Only stale shapes look for a gap, and the others keep their offsets. False if the steps ran out.
  bool pass(trial& which, std::uint64_t step_limit) {
    placement plan{std::vector<std::size_t>(task_.count(), too_high)};
    for (const index id : which.order) {
      if (steps_ >= step_limit) return false;
      ++steps_;
      plan.offsets[id] = stale_[id] ? find_gap(task_.shapes[id], which.hangs[id], plan) : which.offsets[id];
      if (std::exchange(which.offsets[id], plan.offsets[id]) != plan.offsets[id] && rounds_ != 0) unsettle_beside(id);
      const std::size_t top = add(plan.offsets[id], task_.shapes[id].bytes);
      plan.height = std::max(plan.height, top);
      if (top <= target_) continue;
      which.over.push_back(id);
      which.excess += std::min<std::uint64_t>(top - target_, UINT64_MAX - which.excess);
    }
    if (plan.height < best_.height) best_ = std::move(plan);
    return true;
  }

  /// Lists the ranges of offsets at which the shape would hit one that is placed, by where they start.
  void find_barred(const shape& which, const placement& plan) {
    barred_.clear();
    for (const index id : which.pieces) {
      const piece& mine = task_.pieces[id];
      steps_ += task_.for_each_beside(mine, [&](const piece& other) {
        const std::size_t base = plan.offsets[other.shape];
        if (base == too_high || add(base, other.top) <= mine.bottom) return;
        const std::size_t bottom = add(base, other.bottom);
        barred_.emplace_back(bottom < mine.top ? 0 : bottom - mine.top + 1, add(base, other.top) - mine.bottom);
      });
    }
    std::sort(barred_.begin(), barred_.end());
    steps_ += 8 + (barred_.size() * static_cast<std::uint64_t>(std::bit_width(barred_.size())));
  }

  std::size_t find_gap(const shape& which, bool hangs, const placement& plan) {
    find_barred(which, plan);
    barred_.emplace_back(too_high, too_high);
    const std::size_t highest = target_ - which.bytes;
    std::optional<std::size_t> hung;
    std::size_t offset = 0;
    for (const auto& [from, to] : barred_) {
      if (offset < from) {
        if (!hangs || offset > highest) return hung.value_or(offset);
        hung = std::min(from - 1, highest) & ~(which.alignment - 1);
      }
      offset = std::max(offset, round_up(to, which.alignment));
    }
    return hung.value_or(too_high);
  }

  /// A shape that is alive together with the given one, or else that one.
  index pick_beside(index id) {
    const std::vector<index>& pieces = task_.shapes[id].pieces;
    const piece& mine = task_.pieces[pieces[luck_.below(static_cast<index>(pieces.size()))]];
    index seen = 0;
    steps_ += task_.for_each_beside(mine, [&](const piece& other) {
      if (luck_.below(++seen) == 0) id = other.shape;
    });
    return id;
  }

  /// Moves or turns over a few shapes, each of which is above the target or near one that is.
  trial changed(const trial& from) {
    trial next{from.order, from.hangs, from.offsets};
    stale_.assign(task_.count(), false);
    const auto over_count = static_cast<index>(from.over.size());
    for (index changes = 1 + luck_.below(2); changes > 0; --changes) {
      index id = from.over[luck_.below(over_count)];
      index hops = luck_.below(4);
      const bool is_over = hops == 0;
      for (; hops > 0; --hops) id = pick_beside(id);
      if (luck_.below(2) == 0) next.hangs[id] = !next.hangs[id];
      const auto at = std::find(next.order.begin(), next.order.end(), id);
      const index places = is_over ? static_cast<index>(at - next.order.begin()) + 1 : task_.count();
      next.order.erase(at);
      next.order.insert(next.order.begin() + static_cast<std::ptrdiff_t>(luck_.below(places)), id);
      steps_ += task_.count() / 4;
      stale_[id] = true;
      unsettle_beside(id);
    }
    return next;
  }

  const shape_set& task_;
  std::size_t target_;
  dice& luck_;
  std::vector<trial> starts_;  ///< The best first.
  std::vector<bool> stale_;
  std::vector<std::pair<std::size_t, std::size_t>> barred_;
  placement best_{{}, too_high};
  std::uint64_t rounds_ = 0;
  std::uint64_t steps_ = 0;
};

}  // namespace haft::detail::planner
