// Two well-known planners in their plainest form, to measure haft's against.
#pragma once

#include <haft/core/alignment.hpp>
#include <haft/memory/planner/types.hpp>

#include <algorithm>
#include <cstddef>
#include <numeric>
#include <span>
#include <utility>
#include <vector>

namespace haft::bench {

template <class Before>
std::vector<std::size_t> order_of(std::span<const buffer_request> buffers, Before before) {
  std::vector<std::size_t> order(buffers.size());
  std::iota(order.begin(), order.end(), std::size_t{0});
  std::sort(order.begin(), order.end(), [&](std::size_t a, std::size_t b) {
    return before(buffers[a], buffers[b]) || (!before(buffers[b], buffers[a]) && a < b);
  });
  return order;
}

/// Each buffer, from the largest down, takes the smallest gap that holds it. This is the idea of TensorFlow Lite.
inline arena_plan largest_first(std::span<const buffer_request> buffers) {
  arena_plan plan{.offsets = std::vector<std::size_t>(buffers.size())};
  std::vector<std::pair<std::size_t, std::size_t>> placed;  // offset and buffer, sorted
  for (const std::size_t i : order_of(buffers, [](const auto& a, const auto& b) { return a.bytes > b.bytes; })) {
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
    plan.alignment = std::max(plan.alignment, next.alignment);
  }
  return plan;
}

/// Each buffer, in the order of their begins, takes the blob that was freed last, or a new one. A blob is as large as
/// its largest buffer. This is the idea of Arm NN.
inline arena_plan whole_blobs(std::span<const buffer_request> buffers) {
  arena_plan plan;
  std::vector<std::size_t> blob_of(buffers.size());
  std::vector<std::size_t> blob_bytes;
  std::vector<std::size_t> free_blobs;
  const auto by_end = order_of(buffers, [](const auto& a, const auto& b) { return a.end < b.end; });
  auto ended = by_end.begin();
  for (const std::size_t i : order_of(buffers, [](const auto& a, const auto& b) { return a.begin < b.begin; })) {
    for (; buffers[*ended].end <= buffers[i].begin; ++ended) free_blobs.push_back(blob_of[*ended]);
    if (free_blobs.empty()) {
      free_blobs.push_back(blob_bytes.size());
      blob_bytes.push_back(0);
    }
    blob_of[i] = free_blobs.back();
    free_blobs.pop_back();
    blob_bytes[blob_of[i]] = std::max(blob_bytes[blob_of[i]], buffers[i].bytes);
    plan.alignment = std::max(plan.alignment, buffers[i].alignment);
  }
  std::vector<std::size_t> blob_offsets;
  for (const std::size_t bytes : blob_bytes) {
    blob_offsets.push_back(detail::align_up(plan.arena_bytes, plan.alignment));
    plan.arena_bytes = blob_offsets.back() + bytes;
  }
  for (const std::size_t blob : blob_of) plan.offsets.push_back(blob_offsets[blob]);
  return plan;
}

}  // namespace haft::bench
