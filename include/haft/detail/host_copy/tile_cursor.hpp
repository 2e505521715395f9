// The order in which a schedule's tiles are walked, and how that walk is shared out among tasks.
#pragma once

#include <haft/detail/host_copy/schedule.hpp>

#include <algorithm>
#include <array>
#include <cstddef>

namespace haft::detail::engine {

/// One of `count` stretches of a walk, which have about the same number of cells.
struct walk_share {
  std::ptrdiff_t index = 0;
  std::ptrdiff_t count = 1;
};

/// Counts through the tiles of a schedule, no two of which have a cell in common.
class tile_cursor {
 public:
  /// Starts at the first tile of a share, or for the share after the last, at the first tile of all. The first tile
  /// along a destination row is `skew` cells shorter than the others.
  tile_cursor(const schedule& plan, std::ptrdiff_t skew, walk_share share) noexcept : plan_(plan) {
    first_[plan.from.loop] = at_[plan.from.loop] = -skew;
    strip_ = first_[0];
    if (share.index != 0 && share.index != share.count) seek(share);
  }

  bool operator==(const tile_cursor& other) const noexcept {
    bool same = true;
    for (std::size_t k = 0; same && k < plan_.rank; ++k) same = at_[k] == other.at_[k];
    return same;
  }

  /// Where the tile starts.
  [[gnu::noinline]] position place() const noexcept {
    position sum = plan_.origin;
    for (std::size_t k = 0; k < plan_.rank; ++k) sum = sum + plan_.loops[k].step * bound(k, at_[k]);
    return sum;
  }

  /// How many steps the tile has of each of its three loops: down, across and the layers.
  std::array<std::ptrdiff_t, 3> tile_steps() const noexcept {
    const auto steps = [this](std::size_t k) { return length(k, at_[k], plan_.loops[k].chunk); };
    return {steps(plan_.from.loop), steps(plan_.to.loop), steps(plan_.layer_loop)};
  }

  /// Goes to the next tile. After the last, it is at the first again.
  [[gnu::noinline]] void advance() noexcept {
    if (step(0) && at_[0] - strip_ < plan_.strip) return;
    at_[0] = strip_;
    if (step(1)) return;
    at_[0] = strip_ = plan_.loops[0].extent - strip_ > plan_.strip ? strip_ + plan_.strip : first_[0];
    if (strip_ != first_[0]) return;
    for (std::size_t k = 2; k < plan_.rank && !step(k);) ++k;
  }

 private:
  /// Where a tile starts that is nominally at `at`. The last one takes steps from the one before if it would have too
  /// few.
  std::ptrdiff_t bound(std::size_t k, std::ptrdiff_t at) const noexcept {
    return std::clamp<std::ptrdiff_t>(at, 0, plan_.loops[k].extent - plan_.loops[k].least);
  }

  /// How many steps the tiles have that are nominally `span` steps long together, from `at` on.
  std::ptrdiff_t length(std::size_t k, std::ptrdiff_t at, std::ptrdiff_t span) const noexcept {
    const std::ptrdiff_t extent = plan_.loops[k].extent;
    return (span < extent - at ? bound(k, at + span) : extent) - bound(k, at);
  }

  bool step(std::size_t k) noexcept {
    const bool more = plan_.loops[k].extent - at_[k] > plan_.loops[k].chunk;
    at_[k] = more ? at_[k] + plan_.loops[k].chunk : first_[k];
    return more;
  }

  /// Finds the tile that has the share's first cell, from the outermost loop inwards. Tiles at the edges are smaller,
  /// so it counts the loops' steps and not tiles.
  [[gnu::cold, gnu::noinline]] void seek(walk_share share) noexcept {
    std::ptrdiff_t all = 1;
    for (std::size_t k = 0; k < plan_.rank; ++k) all *= plan_.loops[k].extent;
    std::ptrdiff_t before = all / share.count * share.index + std::min(share.index, all % share.count);
    before = std::min(before, all - 1);
    // Narrows `all` and `before` from the stretch of a loop that starts at `from` to one of its parts, and gives that.
    const auto descend = [&](std::size_t k, std::ptrdiff_t from, std::ptrdiff_t stretch, std::ptrdiff_t part) {
      const std::ptrdiff_t weight = all / length(k, from, stretch);
      const std::ptrdiff_t wanted = bound(k, from) + (before / weight);
      std::ptrdiff_t at = from + ((wanted - from) / part * part);
      if (wanted >= bound(k, at) + length(k, at, part)) at += part;
      before -= (bound(k, at) - bound(k, from)) * weight;
      all = length(k, at, part) * weight;
      return at;
    };
    for (std::size_t k = plan_.rank; k-- > 2;) at_[k] = descend(k, first_[k], PTRDIFF_MAX, plan_.loops[k].chunk);
    strip_ = descend(0, first_[0], PTRDIFF_MAX, plan_.strip);
    at_[1] = descend(1, first_[1], PTRDIFF_MAX, plan_.loops[1].chunk);
    at_[0] = descend(0, strip_, plan_.strip, plan_.loops[0].chunk);
  }

  const schedule& plan_;
  std::array<std::ptrdiff_t, max_rank + 3> first_{};
  std::array<std::ptrdiff_t, max_rank + 3> at_{};
  std::ptrdiff_t strip_ = 0;
};

}  // namespace haft::detail::engine
