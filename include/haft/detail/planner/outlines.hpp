// Which bytes each family takes at which steps.
#pragma once

#include <haft/detail/planner/families.hpp>

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <span>
#include <tuple>
#include <utility>
#include <vector>

namespace haft::detail::planner {

/// Bytes of a root that are taken on the steps [begin, end). The patches of one root may overlap.
struct patch {
  index root;
  std::size_t offset;
  std::size_t bytes;
  std::int64_t begin;
  std::int64_t end;
};

struct outlines {
  /// One for each request. A root's is the box around its family, and a part's has no bytes.
  std::vector<buffer_request> boxes;
  /// Whether each family fills its box, as a chain of operators in place does. Then the boxes are the whole problem.
  bool are_boxes = true;
  /// In the order of their roots.
  std::vector<patch> patches;
  /// How many bytes each family takes, for each run of steps in which that stays the same. They give the bounds.
  std::vector<buffer_request> loads;
  std::vector<index> root_of_load;
  std::vector<std::size_t> top_of_load;  ///< Where the highest of those bytes ends.
};

/// How many bytes lie under at least one of a changing set of patches. It is a segment tree over their edges.
class coverage {
 public:
  explicit coverage(std::span<const patch> patches) {
    for (const patch& each : patches) edges_.insert(edges_.end(), {each.offset, each.offset + each.bytes});
    std::sort(edges_.begin(), edges_.end());
    edges_.erase(std::unique(edges_.begin(), edges_.end()), edges_.end());
    nodes_.resize(2 * std::bit_ceil(edges_.size()));
  }

  void change(const patch& which, int by) noexcept { descend(1, 0, edges_.size() - 1, which, by); }
  std::size_t bytes() const noexcept { return nodes_[1].covered; }

  /// Where the highest patch ends, or 0.
  std::size_t top() const noexcept {
    if (bytes() == 0) return 0;
    std::size_t low = 0;
    std::size_t high = edges_.size() - 1;
    for (std::size_t at = 1; nodes_[at].count == 0;) {
      const bool is_above = nodes_[(2 * at) + 1].covered != 0;
      (is_above ? low : high) = (low + high) / 2;
      at = (2 * at) + (is_above ? 1 : 0);
    }
    return edges_[high];
  }

 private:
  struct node {
    int count = 0;  ///< Of the patches that cover all of the node, but not all of its parent.
    std::size_t covered = 0;
  };

  // NOLINTNEXTLINE(misc-no-recursion): as deep as the tree, 32 at most
  void descend(std::size_t at, std::size_t low, std::size_t high, const patch& which, int by) noexcept {
    const std::size_t top = which.offset + which.bytes;
    if (top <= edges_[low] || edges_[high] <= which.offset) return;
    if (which.offset <= edges_[low] && edges_[high] <= top) {
      nodes_[at].count += by;
    } else {
      descend(2 * at, low, (low + high) / 2, which, by);
      descend((2 * at) + 1, (low + high) / 2, high, which, by);
    }
    const std::size_t below = high - low == 1 ? 0 : nodes_[2 * at].covered + nodes_[(2 * at) + 1].covered;
    nodes_[at].covered = nodes_[at].count != 0 ? edges_[high] - edges_[low] : below;
  }

  std::vector<std::size_t> edges_;
  std::vector<node> nodes_;
};

/// A patch for each buffer of at least one byte. Buffers that follow each other in the same bytes share one.
inline std::vector<patch> collect_patches(std::span<const buffer_request> buffers,
                                          std::span<const family_place> places) {
  std::vector<index> order = sorted(numbers(buffers.size()), [&](index i) { return step_key(buffers[i].begin); });
  order = sorted(std::move(order), [&](index i) { return buffers[i].bytes; });
  order = sorted(std::move(order), [&](index i) { return places[i].offset; });
  std::vector<patch> patches;
  for (const index i : sorted(std::move(order), [&](index each) { return places[each].root; })) {
    const patch next{places[i].root, places[i].offset, buffers[i].bytes, buffers[i].begin, buffers[i].end};
    if (next.bytes == 0) continue;
    const auto bytes_of = [](const patch& of) { return std::tie(of.root, of.offset, of.bytes); };
    if (!patches.empty() && bytes_of(patches.back()) == bytes_of(next) && next.begin <= patches.back().end) {
      patches.back().end = std::max(patches.back().end, next.end);
    } else {
      patches.push_back(next);
    }
  }
  return patches;
}

/// Appends the loads of one family, all of whose patches start at multiples of `alignment`.
inline void add_loads(std::span<const patch> family, std::size_t alignment, outlines& into) {
  std::vector<buffer_request>& loads = into.loads;
  const auto append = [&](std::int64_t begin, std::int64_t end, std::size_t bytes, std::size_t top) {
    loads.push_back({begin, end, bytes, alignment});
    into.root_of_load.push_back(family[0].root);
    into.top_of_load.push_back(top);
  };
  if (family.size() == 1) {
    append(family[0].begin, family[0].end, family[0].bytes, family[0].bytes);
    return;
  }
  std::vector<std::tuple<std::int64_t, int, std::size_t>> events;  // the step, the change, the patch
  for (std::size_t i = 0; i < family.size(); ++i) {
    events.emplace_back(family[i].begin, 1, i);
    events.emplace_back(family[i].end, -1, i);
  }
  std::sort(events.begin(), events.end());
  coverage taken(family);
  const std::size_t first = loads.size();
  for (std::size_t at = 0; at + 1 < events.size(); ++at) {
    const auto [step, change, which] = events[at];
    taken.change(family[which], change);
    const std::int64_t until = std::get<0>(events[at + 1]);
    if (until == step) continue;
    if (loads.size() == first || loads.back().bytes != taken.bytes() || into.top_of_load.back() != taken.top()) {
      append(step, until, taken.bytes(), taken.top());
    }
    loads.back().end = until;
  }
}

inline outlines outline(std::span<const buffer_request> buffers, std::span<const family_place> places) {
  outlines found;
  found.boxes.reserve(buffers.size());
  for (const buffer_request& each : buffers)
    found.boxes.push_back({each.begin, each.end, each.inside ? 0 : each.bytes});
  std::vector<std::size_t> least_alignment(buffers.size(), too_high);
  for (std::size_t i = 0; i < buffers.size(); ++i) {
    const index root = places[i].root;
    found.boxes[root].alignment = std::max(found.boxes[root].alignment, buffers[i].alignment);
    if (buffers[i].bytes == 0) continue;
    found.boxes[root].begin = std::min(found.boxes[root].begin, buffers[i].begin);
    found.boxes[root].end = std::max(found.boxes[root].end, buffers[i].end);
    least_alignment[root] = std::min(least_alignment[root], buffers[i].alignment);
  }

  const std::vector<patch> patches = collect_patches(buffers, places);
  for (std::size_t first = 0, last = 0; first < patches.size(); first = last) {
    const index root = patches[first].root;
    while (last < patches.size() && patches[last].root == root) ++last;
    const auto family = std::span(patches).subspan(first, last - first);
    const std::size_t loads_before = found.loads.size();
    add_loads(family, least_alignment[root], found);
    if (const buffer_request& box = found.boxes[root]; found.loads.size() == loads_before + 1) {
      found.patches.push_back({root, 0, box.bytes, box.begin, box.end});
    } else {
      found.patches.insert(found.patches.end(), family.begin(), family.end());
      found.are_boxes = false;
    }
  }
  return found;
}

/// The boxes as blocks with roofs. That gives up only the room below the highest byte that a family takes at a step.
inline result<problem> make_roofed_problem(const outlines& families) {
  std::vector<buffer_request> columns = families.loads;
  for (std::size_t i = 0; i < columns.size(); ++i) columns[i].bytes = std::max<std::size_t>(families.top_of_load[i], 1);
  auto task = make_problem(columns, families.root_of_load);
  HAFT_TRY(task);
  std::vector<index> block_of(families.boxes.size(), none);
  for (const block& column : std::exchange(task->blocks, {})) {
    const index root = families.root_of_load[column.request];
    if (block_of[root] == none) {
      const buffer_request& box = families.boxes[root];
      block_of[root] = task->block_count();
      task->blocks.push_back({column.life, box.bytes, round_up(box.bytes, task->least_alignment), box.alignment, root});
      task->roofs.emplace_back();
    }
    task->blocks[block_of[root]].life.include(column.life);
    task->roofs[block_of[root]].push_back({column.life, column.size});
  }
  return task;
}

}  // namespace haft::detail::planner
