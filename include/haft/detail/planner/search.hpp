// A complete backtracking search for a plan within a capacity.
#pragma once

#include <haft/detail/planner/agenda.hpp>
#include <haft/detail/planner/partial_plan.hpp>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <tuple>
#include <vector>

namespace haft::detail::planner {

enum class outcome { found, impossible, undecided };

/// Solves the problem part by part, a part being a run of slices that shares no unplaced block with the rest.
///
/// A wrong move near the bottom can take very long to refute, so a part is searched in dives of growing length, each
/// with its own taste in blocks. What carries over is which slices failed, and the fullest arrangement so far.
class search {
 public:
  search(const problem& task, std::size_t capacity, dice& luck)
      : task_(task),
        luck_(luck),
        slices_(task),
        plan_(task, slices_, capacity),
        agenda_(task, slices_),
        appeal_(task.block_count()),
        fullest_(task.block_count(), too_high),
        solution_{std::vector<std::size_t>(task.block_count())} {
    plan_.charge(500 + 40 * std::uint64_t{task.block_count()});
  }
  search(const search&) = delete;
  search& operator=(const search&) = delete;

  /// Works until `steps()` reaches `step_limit`. After `undecided`, a later call goes on from there.
  outcome run(std::uint64_t step_limit) {
    while (next_slice_ < task_.slice_count()) {
      if (steps() >= step_limit) return outcome::undecided;
      if (part_blocks_.empty()) {
        if (!open_part()) return outcome::impossible;
      } else if (const std::optional<conflict> found = advance(); found && !recover_from(*found)) {
        return outcome::impossible;
      }
    }
    return outcome::found;
  }

  std::uint64_t steps() const noexcept { return plan_.steps(); }
  const placement& solution() const noexcept { return solution_; }

  /// The blocks that the search is working on, if any. They go above `part_floor()`, which suits every alignment.
  std::span<const index> part_blocks() const noexcept { return part_blocks_; }
  std::size_t part_floor() const noexcept { return part_.floor; }
  /// The slice of the latest conflict.
  index trouble_spot() const noexcept { return trouble_spot_; }

  /// Takes a solution for `part_blocks()` from elsewhere, as offsets from `part_floor()`.
  void adopt(std::span<const std::size_t> offsets) {
    for (std::size_t i = 0; i < offsets.size(); ++i) solution_.put(task_, part_blocks_[i], part_.floor + offsets[i]);
    close_part();
  }

 private:
  static constexpr std::uint64_t conflicts_per_dive = 100;

  /// Makes one move that needs no search, or else begins the first dive. False means that no plan exists.
  bool open_part() {
    plan_.charge(8);
    if (plan_.is_finished(next_slice_)) {
      ++next_slice_;
      return true;
    }
    part_ = plan_.plateau_at(next_slice_);
    if (const index id = plan_.block_under(part_); id != none) {
      solution_.put(task_, id, part_.floor);
      const bool fits = !plan_.place(id);
      plan_.commit();
      return fits;
    }
    for (index id = slices_.begun_before(part_.slices.first); id < slices_.begun_before(part_.slices.last); ++id) {
      if (!plan_.is_placed(id)) part_blocks_.push_back(id);
    }
    agenda_.focus_on(part_.slices);
    dives_ = 0;
    fewest_unplaced_ = none;
    begin_dive();
    return true;
  }

  void close_part() noexcept {
    plan_.commit();
    part_blocks_.clear();
    next_slice_ = part_.slices.last;
  }

  void begin_dive() {
    plan_.roll_back();
    agenda_.fade_blame();
    // Most dives follow the fullest arrangement, except near where it failed.
    const index margin = luck_.below(1 + (part_.slices.length() >> luck_.below(6)));
    open_to_change_ = {failed_at_.first - std::min(failed_at_.first, margin), failed_at_.last + margin};
    if (dives_ % 8 == 0) open_to_change_ = part_.slices;
    conflicts_left_ = conflicts_per_dive * luby(++dives_);
    likes_edges_ = luck_.below(2) == 0;
    likes_levels_ = luck_.below(2) == 0;
    draw_appeal();
  }

  /// Rates the blocks by one of four measures, with noise.
  void draw_appeal() {
    const auto [first, last] = part_.slices;
    std::vector<std::uint64_t> weight_before(last - first + std::size_t{1});
    for (index slice = first; slice < last; ++slice) {
      weight_before[slice - first + 1] = weight_before[slice - first] + agenda_.weight(slice);
    }
    const std::uint32_t measure = luck_.below(4);
    for (const index id : part_blocks_) {
      const window life = task_.blocks[id].life;
      const std::uint64_t trouble = weight_before[life.last - first] - weight_before[life.first - first];
      const std::array<std::uint64_t, 4> measures{task_.bulk(id) * life.length(), life.length(), task_.bulk(id),
                                                  trouble};
      appeal_[id] = std::min(measures[measure], std::uint64_t{1} << 40) * (1024 + luck_.below(1024));
    }
    plan_.charge(50 + 4 * std::uint64_t{part_blocks_.size()});
  }

  /// Makes one move in the most urgent slice, or finds that the part is solved.
  std::optional<conflict> advance() {
    if (auto found = agenda_.update(plan_)) return found;
    if (agenda_.is_empty()) {
      for (const index id : part_blocks_) solution_.put(task_, id, plan_.offset(id));
      close_part();
      return std::nullopt;
    }
    const index slice = agenda_.most_urgent(luck_);
    const plateau valley = plan_.plateau_at(slice);
    index best = none;
    preference most{};
    for (const index id : slices_.around(slice)) {
      const window life = task_.blocks[id].life;
      if (plan_.is_placed(id) || !valley.slices.contains(life) || !life.meets({slice, slice + 1})) continue;
      if (plan_.is_banned(id, valley.floor)) continue;
      if (const preference its = preference_for(id, valley); its > most) {
        most = its;
        best = id;
      }
    }
    plan_.charge(60 + 2 * std::uint64_t{slices_.around(slice).size()});
    return best == none ? plan_.fill(valley) : plan_.place(best);
  }

  /// Whether the block covers the valley, whether it was there in the fullest arrangement, and its appeal.
  using preference = std::tuple<bool, bool, std::uint64_t>;

  preference preference_for(index id, const plateau& valley) const noexcept {
    const block& candidate = task_.blocks[id];
    const std::size_t offset = round_up(valley.floor, candidate.alignment);
    std::uint64_t appeal = appeal_[id];
    // A block that touches a wall, or better still is level with it, keeps the outline simple.
    const auto reward = [&](index edge_or_wall) {
      if (likes_edges_) appeal *= 4;
      if (likes_levels_ && plan_.floor(edge_or_wall) == offset + candidate.size) appeal *= 16;
    };
    if (candidate.life.first == valley.slices.first) reward(valley.with_walls.first);
    if (candidate.life.last == valley.slices.last) reward(valley.with_walls.last - 1);
    return {candidate.life == valley.slices, fullest_[id] == offset && !candidate.life.meets(open_to_change_), appeal};
  }

  /// False means that no plan exists.
  bool recover_from(const conflict& found) {
    agenda_.blame(found.slice);
    trouble_spot_ = found.slice;
    if (plan_.unplaced_count() < fewest_unplaced_) {
      fewest_unplaced_ = plan_.unplaced_count();
      failed_at_ = found.cause;
      for (const index id : part_blocks_) fullest_[id] = plan_.offset(id);
      plan_.charge(part_blocks_.size());
    }
    if (!plan_.back_out_of(found.cause)) return false;
    if (--conflicts_left_ == 0) begin_dive();
    return true;
  }

  const problem& task_;
  dice& luck_;
  slice_index slices_;
  partial_plan plan_;
  agenda agenda_;

  // The part.
  index next_slice_ = 0;
  plateau part_{};
  std::vector<index> part_blocks_;
  std::uint64_t dives_ = 0;
  index trouble_spot_ = 0;

  // The dive.
  std::uint64_t conflicts_left_ = 0;
  std::vector<std::uint64_t> appeal_;
  bool likes_edges_ = false;
  bool likes_levels_ = false;
  window open_to_change_;

  // The part's fullest arrangement so far.
  std::vector<std::size_t> fullest_;
  index fewest_unplaced_ = none;
  window failed_at_;

  placement solution_;
};

}  // namespace haft::detail::planner
