// Where the search should decide next.
#pragma once

#include <haft/detail/planner/max_tree.hpp>
#include <haft/detail/planner/partial_plan.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

namespace haft::detail::planner {

/// Ranks the slices that lie in valleys: the fewer ways to go on and the more conflicts so far, the more urgent.
class agenda {
 public:
  agenda(const problem& task, const slice_index& slices)
      : task_(task),
        slices_(slices),
        urgency_(task.slice_count()),
        blame_(task.slice_count()),
        tally_(task.slice_count() + std::size_t{1}) {}

  /// Turns to slices that share no unplaced block with any others.
  void focus_on(window part) noexcept {
    set_all(part_, 0);
    if (part_.length() != 0) urgency_.refresh(part_);
    stale_ = part_ = part;
  }

  bool is_empty() const noexcept { return urgency_.largest() == 0; }
  index most_urgent(dice& luck) const noexcept { return urgency_.find_largest(luck.roll()); }

  std::uint64_t weight(index slice) const noexcept { return 16 + blame_[slice]; }
  void blame(index slice) noexcept { blame_[slice] += 32; }
  void fade_blame() noexcept {
    for (index slice = part_.first; slice < part_.last; ++slice) blame_[slice] = blame_[slice] * 7 / 8;
    stale_ = part_;
  }

  /// Looks again at each plateau that moves have touched, or whose walls they have.
  std::optional<conflict> update(partial_plan& plan) {
    stale_.include(plan.take_changed());
    window seen{std::max(stale_.first, part_.first + 1) - 1, std::min(stale_.last + 1, part_.last)};
    for (index slice = seen.first; slice < seen.last;) {
      const plateau here = plan.plateau_at(slice);
      seen.include(here.slices);
      slice = here.slices.last;
      plan.charge(8 + here.slices.length());
      if (!here.is_valley() || plan.is_finished(here.slices.first)) {
        set_all(here.slices, 0);
      } else if (auto found = survey(plan, here)) {
        stale_ = seen;
        return found;
      }
    }
    urgency_.refresh(seen);
    stale_ = nowhere;
    return std::nullopt;
  }

 private:
  /// Of the unplaced blocks inside a valley, those over one slice.
  struct tally {
    std::size_t bytes = 0;
    index candidates = 0;  ///< Those that are not banned.
  };

  void set_all(window slices, std::uint64_t urgency) noexcept {
    for (index slice = slices.first; slice < slices.last; ++slice) urgency_.set(slice, urgency);
  }

  std::optional<conflict> survey(partial_plan& plan, const plateau& valley) {
    const auto [first, last] = valley.slices;
    const index from = slices_.begun_before(first);
    const index to = slices_.begun_before(last);
    plan.charge(to - from + 4 * std::uint64_t{last - first});

    // Each entry of `tally_` is the difference from the slice before.
    std::fill_n(tally_.data() + first, last - first + 1, tally{});
    std::size_t next_floor = valley.wall;  // the lowest start for a block that is not on this floor
    bool has_candidates = false;
    bool wastes_room = false;
    for (index id = from; id < to; ++id) {
      const block& inside = task_.blocks[id];
      if (plan.is_placed(id) || inside.life.last > last) continue;
      tally_[inside.life.first].bytes += inside.size;
      tally_[inside.life.last].bytes -= inside.size;
      const std::size_t top = add(round_up(valley.floor, inside.alignment), inside.size);
      if (plan.is_banned(id, valley.floor)) {
        wastes_room = wastes_room || top <= valley.wall;
        continue;
      }
      has_candidates = true;
      next_floor = std::min(next_floor, top);
      ++tally_[inside.life.first].candidates;
      --tally_[inside.life.last].candidates;
    }

    tally over;
    for (index slice = first; slice < last; ++slice) {
      over.bytes += tally_[slice].bytes;
      over.candidates += tally_[slice].candidates;
      const bool may_stay_empty = next_floor <= plan.limit(slice);
      // The blocks that reach out of the valley all start at the wall or above.
      const bool is_too_deep = valley.wall != too_high && valley.wall > plan.limit(slice) + over.bytes;
      if (is_too_deep || (over.candidates == 0 && !may_stay_empty)) return conflict{slice, valley.with_walls};
      const index choices = over.candidates + (may_stay_empty ? 2 : 0);
      urgency_.set(slice, over.candidates == 0 ? 0 : 1 + weight(slice) * 64 / choices);
    }
    if (has_candidates) return std::nullopt;

    // A banned block that fits below the wall could drop to the floor, which has been tried.
    if (wastes_room) return conflict{first + (last - first) / 2, valley.with_walls};
    set_all(valley.slices, UINT64_MAX);  // nothing is left but to fill the valley
    return std::nullopt;
  }

  const problem& task_;
  const slice_index& slices_;
  max_tree urgency_;
  std::vector<std::uint64_t> blame_;
  std::vector<tally> tally_;
  window part_;
  window stale_ = nowhere;
};

}  // namespace haft::detail::planner
