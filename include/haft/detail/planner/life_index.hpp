// Finds the most urgent unplaced block whose life lies inside a window.
#pragma once

#include <haft/detail/planner/problem.hpp>

#include <algorithm>
#include <bit>
#include <cstdint>
#include <span>
#include <vector>

namespace haft::detail::planner {

/// A k-d tree over the points (first, last), with one block in each leaf. A query visits O(sqrt n) nodes at worst.
class life_index {
 public:
  explicit life_index(const problem& task)
      : leaves_(std::bit_ceil(task.block_count())), nodes_(std::size_t{2} * leaves_), leaf_of_(task.block_count()) {
    std::vector<point> points(task.block_count());
    for (index id = 0; id < points.size(); ++id) points[id] = {task.blocks[id].life, id};
    if (!points.empty()) build(1, points, true);
  }

  /// Holds every block again. A block's rank is its position in `order`.
  void refill(std::span<const index> order) noexcept {
    for (index rank = 0; rank < order.size(); ++rank) nodes_[leaf_of_[order[rank]]].rank = rank;
    for (index at = leaves_ - 1; at > 0; --at) nodes_[at].rank = rank_below(at);
  }

  void remove(index id) noexcept {
    index at = leaf_of_[id];
    const index rank = nodes_[at].rank;
    nodes_[at].rank = none;
    for (at /= 2; at > 0 && nodes_[at].rank == rank; at /= 2) nodes_[at].rank = rank_below(at);
  }

  /// The least rank of a block inside `room`, or `none`.
  index least_rank_inside(window room) noexcept {
    index best = none;
    return settles(1, room, best) ? best : descend(1, room, best);
  }

  /// How many nodes all queries have looked at.
  std::uint64_t visits() const noexcept { return visits_; }

 private:
  struct point {
    window life;
    index id;
  };
  struct node {
    window hull;        ///< The earliest first and the latest last below the node.
    window core;        ///< The latest first and the earliest last.
    index rank = none;  ///< The least.
  };

  index rank_below(std::size_t at) const noexcept { return std::min(nodes_[2 * at].rank, nodes_[2 * at + 1].rank); }

  // NOLINTNEXTLINE(misc-no-recursion): as deep as the tree, 31 at most
  void build(index at, std::span<point> points, bool by_first) {
    node& here = nodes_[at];
    here.hull = here.core = points[0].life;
    for (const point& each : points) {
      here.hull.include(each.life);
      here.core = {std::max(here.core.first, each.life.first), std::min(here.core.last, each.life.last)};
    }
    if (at >= leaves_) {
      leaf_of_[points[0].id] = at;
      return;
    }
    const std::size_t half = (points.size() + 1) / 2;
    // With no ties, every standard library builds the same tree, and so counts the same visits.
    const auto key = [&](const point& each) {
      return std::uint64_t{by_first ? each.life.first : each.life.last} << 32 | each.id;
    };
    std::nth_element(points.data(), points.data() + half, points.data() + points.size(),
                     [&](const point& a, const point& b) { return key(a) < key(b); });
    build(2 * at, points.first(half), !by_first);
    if (half < points.size()) build(2 * at + 1, points.subspan(half), !by_first);
  }

  /// False if the node's children have to be looked at. Most visits end here, and so cost no call.
  bool settles(index at, window room, index& best) noexcept {
    ++visits_;
    const node& here = nodes_[at];
    if (here.rank >= best || !room.contains(here.core)) return true;
    if (!room.contains(here.hull)) return false;
    best = here.rank;
    return true;
  }

  // NOLINTNEXTLINE(misc-no-recursion): as deep as the tree, 31 at most
  index descend(index at, window room, index best) noexcept {
    do {
      const index left = 2 * at;
      const index better = nodes_[left].rank == nodes_[at].rank ? left : left + 1;
      if (!settles(better, room, best)) best = descend(better, room, best);
      at = better ^ 1U;
    } while (!settles(at, room, best));
    return best;
  }

  index leaves_;
  std::vector<node> nodes_;
  std::vector<index> leaf_of_;
  std::uint64_t visits_ = 0;
};

}  // namespace haft::detail::planner
