// A plan that is being built from the bottom up, with the means to take moves back.
#pragma once

#include <haft/detail/planner/problem.hpp>
#include <haft/detail/planner/slice_index.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

namespace haft::detail::planner {

/// Why a partial plan cannot be completed.
struct conflict {
  index slice;   ///< The slice that overflows.
  window cause;  ///< The proof reads nothing outside these slices.
};

/// A longest run of slices that have one floor and are tied together by unplaced blocks.
struct plateau {
  window slices;
  window with_walls;  ///< With the neighbour on each side into which an unplaced block reaches.
  std::size_t floor;
  std::size_t wall;  ///< The floor of the lower such neighbour, or `too_high`.

  bool is_valley() const noexcept { return wall > floor; }
};

/// Each slice has a floor, and every unplaced block goes above the floors of its life. There are three moves:
///
/// - *place* a block on the floor of a valley;
/// - *ban* a block from that floor, once placing it there has failed;
/// - *fill* a valley up to its lower wall, once all the blocks inside it are banned.
///
/// Any plan stays valid when its blocks drop as far as they can, and these moves reach every plan of that kind.
class partial_plan {
 public:
  /// `capacity` is at least `task.padded_bound`, and does not overflow when rounded up to the least alignment.
  partial_plan(const problem& task, const slice_index& slices, std::size_t capacity)
      : task_(task),
        slices_(slices),
        capacity_(capacity),
        floor_(task.slice_count()),
        limit_(task.slice_count()),
        crossing_(task.slice_count() + std::size_t{1}),
        support_(task.slice_count()),
        offset_(task.block_count(), too_high),
        banned_at_(task.block_count(), too_high),
        unplaced_(task.block_count()) {
    for (const block& each : task.blocks) {
      ++crossing_[each.life.first + 1];
      --crossing_[each.life.last];
    }
    for (index slice = 0; slice < task.slice_count(); ++slice) {
      crossing_[slice + 1] += crossing_[slice];
      limit_[slice] = capacity - task.load[slice];
      support_[slice] = slices.begun_before(slice);
    }
  }

  index unplaced_count() const noexcept { return unplaced_; }
  bool is_finished(index slice) const noexcept { return support_[slice] == none; }
  bool is_placed(index id) const noexcept { return offset_[id] != too_high; }
  bool is_banned(index id, std::size_t floor) const noexcept { return banned_at_[id] == floor; }
  std::size_t offset(index id) const noexcept { return offset_[id]; }
  std::size_t floor(index slice) const noexcept { return floor_[slice]; }
  /// The highest floor that leaves room for the slice's unplaced blocks.
  std::size_t limit(index slice) const noexcept { return limit_[slice]; }

  /// The work done so far, here and by whoever calls `charge`. A step is about one turn of an inner loop.
  std::uint64_t steps() const noexcept { return steps_; }
  void charge(std::uint64_t steps) noexcept { steps_ += steps; }

  /// The slices that moves have touched since the last call.
  window take_changed() noexcept { return std::exchange(changed_, nowhere); }

  plateau plateau_at(index slice) noexcept {
    const std::size_t height = floor_[slice];
    window run{slice, slice + 1};
    while (crossing_[run.first] != 0 && floor_[run.first - 1] == height) --run.first;
    while (crossing_[run.last] != 0 && floor_[run.last] == height) ++run.last;
    plateau found{run, run, height, too_high};
    if (crossing_[run.first] != 0) found.wall = floor_[--found.with_walls.first];
    if (crossing_[run.last] != 0) found.wall = std::min(found.wall, floor_[found.with_walls.last++]);
    steps_ += run.length();
    return found;
  }

  /// The block lies inside a valley.
  std::optional<conflict> place(index id) {
    const block& chosen = task_.blocks[id];
    const window life = chosen.life;
    const std::size_t floor = floor_[life.first];
    const std::size_t offset = round_up(floor, chosen.alignment);
    moves_.push_back({action::place, id, life, life, floor});
    offset_[id] = std::min(offset, capacity_);  // never `too_high`, which means unplaced
    --unplaced_;
    index overflowing = add(offset, chosen.bytes) > capacity_ ? life.first : none;
    for (index slice = life.first; slice < life.last; ++slice) {
      if (offset > limit_[slice]) overflowing = slice;
      limit_[slice] += chosen.size;
      if (slice != life.first) --crossing_[slice];
    }
    steps_ += life.length();
    if (overflowing != none) return conflict{overflowing, life};

    // Two blocks of one life can trade places, so one that failed below this block would fail directly above it.
    const std::size_t top = offset + chosen.size;
    for_each_unplaced_with(life, [&](index other) {
      if (is_banned(other, floor) && can_sink(other, floor) && has_room_for_bans()) ban(other, top, life);
    });
    return lift(life, top);
  }

  /// Every unplaced block inside the valley is banned, and the wall is within each slice's limit.
  std::optional<conflict> fill(const plateau& valley) {
    moves_.push_back({action::fill, none, valley.slices, valley.with_walls, valley.floor});
    return lift(valley.slices, valley.wall);
  }

  /// Takes moves back, to the latest placement that has a part in the conflict, and bans that block. Moves outside
  /// `cause` had no part, so their alternatives are skipped. False means that no plan exists.
  bool back_out_of(window cause) {
    while (!moves_.empty()) {
      const move last = undo();
      if (!last.slices.meets(cause)) continue;
      // A block that outlives the whole conflict may as well be at the bottom, so no other choice can do better.
      if (last.kind == action::place && last.slices.contains(cause) && can_sink(last.id, last.before)) continue;
      cause.include(last.cause);
      if (last.kind != action::place) continue;
      ban(last.id, last.before, cause);
      const block& failed = task_.blocks[last.id];
      for_each_unplaced_with(failed.life, [&](index other) {
        const block& twin = task_.blocks[other];
        if (twin.bytes != failed.bytes || twin.alignment != failed.alignment) return;
        if (!is_banned(other, last.before) && has_room_for_bans()) ban(other, last.before, cause);
      });
      return true;
    }
    return false;
  }

  /// An unplaced block that lives as long as a plateau without walls, and so loses nothing by going first; or `none`.
  index block_under(const plateau& whole) {
    index found = none;
    for_each_unplaced_with(whole.slices, [&](index id) {
      if (can_sink(id, whole.floor)) found = id;
    });
    return found;
  }

  /// Makes the moves so far final.
  void commit() noexcept { moves_.clear(); }

  /// Takes back all moves that are not final.
  void roll_back() noexcept {
    while (!moves_.empty()) undo();
  }

 private:
  enum class action { place, ban, fill };

  struct move {
    action kind;
    index id;
    window slices;       ///< What the move changed.
    window cause;        ///< What it was derived from.
    std::size_t before;  ///< The earlier floor, or for a ban the earlier `banned_at_`.
  };

  template <class Visit>
  void for_each_unplaced_with(window life, Visit visit) {
    const index from = slices_.begun_before(life.first);
    const index to = slices_.begun_before(life.first + 1);
    for (index id = from; id < to; ++id) {
      if (task_.blocks[id].life.last == life.last && !is_placed(id)) visit(id);
    }
    steps_ += to - from;
  }

  /// Whether the block can go down to `floor` and push up what lay between, with no harm to alignment or capacity.
  bool can_sink(index id, std::size_t floor) const noexcept {
    const block& sinking = task_.blocks[id];
    const std::size_t highest_top = ((capacity_ - sinking.bytes) & ~(task_.least_alignment - 1)) + sinking.size;
    return ((sinking.size | floor) & (task_.largest_alignment - 1)) == 0 && highest_top <= capacity_;
  }

  /// Bans by symmetry only save time, and there can be quadratically many.
  bool has_room_for_bans() const noexcept { return moves_.size() < 8 * std::uint64_t{task_.block_count()} + 65'536; }

  void ban(index id, std::size_t floor, window cause) {
    moves_.push_back({action::ban, id, task_.blocks[id].life, cause, banned_at_[id]});
    banned_at_[id] = floor;
    changed_.include(task_.blocks[id].life);
  }

  move undo() noexcept {
    const move last = moves_.back();
    moves_.pop_back();
    changed_.include(last.slices);
    steps_ += last.slices.length();
    if (last.kind == action::ban) {
      banned_at_[last.id] = last.before;
      return last;
    }
    for (index slice = last.slices.first; slice < last.slices.last; ++slice) floor_[slice] = last.before;
    if (last.kind == action::fill) return last;
    offset_[last.id] = too_high;
    ++unplaced_;
    for (index slice = last.slices.first; slice < last.slices.last; ++slice) {
      limit_[slice] -= task_.blocks[last.id].size;
      support_[slice] = last.id;
      if (slice != last.slices.first) ++crossing_[slice];
    }
    return last;
  }

  /// Raises floors, then checks the slices whose support may have been placed or pushed too high by that.
  std::optional<conflict> lift(window raised, std::size_t height) noexcept {
    for (index slice = raised.first; slice < raised.last; ++slice) floor_[slice] = height;
    changed_.include(raised);
    window reach = raised;
    while (crossing_[reach.first] != 0 && floor_[reach.first - 1] < height) --reach.first;
    while (crossing_[reach.last] != 0 && floor_[reach.last] < height) ++reach.last;
    steps_ += 2 * std::uint64_t{reach.length()};
    for (index slice = reach.first; slice < reach.last; ++slice) {
      const index id = support_[slice];
      if (id == none) continue;
      if (is_placed(id) || (height > limit_[slice] && task_.blocks[id].life.meets(raised))) {
        if (auto found = find_support(slice)) return found;
      }
    }
    return std::nullopt;
  }

  /// Some unplaced block must be the slice's lowest, so its life must avoid every floor above the slice's limit.
  std::optional<conflict> find_support(index slice) noexcept {
    window low{slice, slice + 1};  // known to have no such floor
    window cause = low;
    bool any = false;
    for (const index id : slices_.around(slice)) {
      ++steps_;
      const window life = task_.blocks[id].life;
      if (is_placed(id) || !life.meets({slice, slice + 1})) continue;
      any = true;
      while (low.first > life.first && floor_[low.first - 1] <= limit_[slice]) --low.first;
      while (low.last < life.last && floor_[low.last] <= limit_[slice]) ++low.last;
      if (low.contains(life)) {
        support_[slice] = id;
        steps_ += low.length();
        return std::nullopt;
      }
      const window left{low.first - 1, slice + 1};
      const window right{slice, low.last + 1};
      const bool by_left = life.first < low.first;
      const bool by_right = life.last > low.last;
      if ((by_left && cause.contains(left)) || (by_right && cause.contains(right))) continue;
      cause.include(by_left && (!by_right || left.length() < right.length()) ? left : right);
    }
    steps_ += low.length();
    if (any) return conflict{slice, cause};
    support_[slice] = none;
    return std::nullopt;
  }

  const problem& task_;
  const slice_index& slices_;
  std::size_t capacity_;

  std::vector<std::size_t> floor_;
  std::vector<std::size_t> limit_;
  std::vector<index> crossing_;  ///< How many unplaced blocks are alive both in a slice and in the one before it.
  std::vector<index> support_;   ///< An unplaced block that can be the slice's lowest, or `none` if all are placed.

  std::vector<std::size_t> offset_;
  std::vector<std::size_t> banned_at_;

  std::vector<move> moves_;
  index unplaced_;
  window changed_ = nowhere;
  std::uint64_t steps_ = 0;
};

}  // namespace haft::detail::planner
