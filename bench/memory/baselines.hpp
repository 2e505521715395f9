// Two well-known planners in their plainest form, to measure haft's against.
#pragma once

#include <haft/detail/base/alignment.hpp>
#include <haft/memory/plan_types.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <numeric>
#include <span>
#include <utility>
#include <vector>

namespace haft::bench {

inline std::vector<std::size_t> by_falling_size(std::span<const buffer_request> buffers) {
  std::vector<std::size_t> order(buffers.size());
  std::iota(order.begin(), order.end(), std::size_t{0});
  std::sort(order.begin(), order.end(), [&](std::size_t a, std::size_t b) {
    return std::pair{buffers[b].bytes, a} < std::pair{buffers[a].bytes, b};
  });
  return order;
}

inline arena_plan blank_plan(std::span<const buffer_request> buffers) {
  arena_plan plan{.offsets = std::vector<std::size_t>(buffers.size())};
  for (const buffer_request& buffer : buffers) plan.alignment = std::max(plan.alignment, buffer.alignment);
  return plan;
}

/// Each buffer, from the largest down, takes the smallest gap that holds it.
inline arena_plan largest_first(std::span<const buffer_request> buffers) {
  arena_plan plan = blank_plan(buffers);
  std::vector<std::pair<std::size_t, std::size_t>> placed;  // offset and buffer, sorted
  for (const std::size_t i : by_falling_size(buffers)) {
    const buffer_request& next = buffers[i];
    std::size_t free_from = 0;
    std::pair<std::size_t, std::size_t> best{SIZE_MAX, 0};  // a gap's size and offset
    for (const auto& [offset, other] : placed) {
      if (buffers[other].end <= next.begin || next.end <= buffers[other].begin) continue;
      if (offset >= free_from + next.bytes) best = std::min(best, {offset - free_from, free_from});
      free_from = std::max(free_from, detail::align_up(offset + buffers[other].bytes, next.alignment));
    }
    const std::pair entry{best.first == SIZE_MAX ? free_from : best.second, i};
    placed.insert(std::lower_bound(placed.begin(), placed.end(), entry), entry);
    plan.offsets[i] = entry.first;
    plan.arena_bytes = std::max(plan.arena_bytes, entry.first + next.bytes);
  }
  return plan;
}

/// Each buffer, from the largest down, takes the first blob that is free for its whole life, or a new one.
inline arena_plan whole_blobs(std::span<const buffer_request> buffers) {
  struct blob {
    std::size_t offset;
    std::map<std::int64_t, std::int64_t> lives;  // from end to begin
  };
  std::vector<blob> blobs;
  arena_plan plan = blank_plan(buffers);
  for (const std::size_t i : by_falling_size(buffers)) {
    const buffer_request& next = buffers[i];
    auto chosen = std::find_if(blobs.begin(), blobs.end(), [&](const blob& each) {
      const auto later = each.lives.upper_bound(next.begin);
      return later == each.lives.end() || next.end <= later->second;
    });
    if (chosen == blobs.end()) chosen = blobs.insert(chosen, {detail::align_up(plan.arena_bytes, plan.alignment), {}});
    chosen->lives.emplace(next.end, next.begin);
    plan.offsets[i] = chosen->offset;
    plan.arena_bytes = std::max(plan.arena_bytes, chosen->offset + next.bytes);
  }
  return plan;
}

}  // namespace haft::bench
