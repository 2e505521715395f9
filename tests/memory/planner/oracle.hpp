// Answers by brute force, for small problems.
#pragma once

#include "generators.hpp"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <set>
#include <utility>
#include <vector>

namespace haft::test {

inline bool collide(const buffer_request& a, std::size_t at_a, const buffer_request& b, std::size_t at_b) {
  return std::max(a.begin, b.begin) < std::min(a.end, b.end) &&
         std::max(at_a, at_b) < std::min(at_a + a.bytes, at_b + b.bytes);
}

inline std::size_t peak_bytes(const requests& buffers) {
  std::size_t peak = 0;
  for (const buffer_request& one : buffers) {
    std::size_t alive = 0;
    for (const buffer_request& other : buffers) {
      if (other.begin <= one.begin && one.begin < other.end) alive += other.bytes;
    }
    peak = std::max(peak, alive);
  }
  return peak;
}

/// Tries every offset for each buffer in the order of their begins, once for each arrangement of those still alive.
inline bool can_fit(const requests& by_begin, std::size_t capacity) {
  using arrangement = std::vector<std::pair<std::size_t, std::size_t>>;  // a buffer and its offset
  std::vector<arrangement> pending{{}};
  std::set<arrangement> seen;
  while (!pending.empty()) {
    arrangement alive = std::move(pending.back());
    pending.pop_back();
    const std::size_t i = alive.empty() ? 0 : alive.back().first + 1;
    if (i == by_begin.size()) return true;
    const buffer_request& next = by_begin[i];
    std::erase_if(alive, [&](const auto& other) { return by_begin[other.first].end <= next.begin; });
    for (std::size_t offset = 0; offset + next.bytes <= capacity; offset += next.alignment) {
      const auto is_hit = [&](const auto& other) { return collide(next, offset, by_begin[other.first], other.second); };
      if (std::any_of(alive.begin(), alive.end(), is_hit)) continue;
      alive.emplace_back(i, offset);
      if (seen.insert(alive).second) pending.push_back(alive);
      alive.pop_back();
    }
  }
  return false;
}

inline std::size_t smallest_arena(requests buffers) {
  std::sort(buffers.begin(), buffers.end(),
            [](const auto& a, const auto& b) { return a.begin != b.begin ? a.begin < b.begin : a.bytes > b.bytes; });
  std::size_t capacity = peak_bytes(buffers);
  while (!can_fit(buffers, capacity)) ++capacity;
  return capacity;
}

/// A small problem whose bound is often out of reach: with no alignments, with mixed ones, or with padding on all.
inline requests small_problem(std::uint32_t seed) {
  chance luck(seed);
  const std::size_t kind = seed % 4;
  const std::size_t count = kind == 0 ? 12 + luck.below(14) : 4 + luck.below(7);
  requests buffers = brickwork(count, 5 + luck.below(kind == 0 ? 5 : 8), 3, false, luck);
  for (buffer_request& buffer : buffers) {
    if (kind == 1) buffer.alignment = std::size_t{1} << luck.below(3);
    if (kind == 2) buffer.alignment = luck.one_in(4) ? 4 : 2;
    if (kind == 3) buffer = {buffer.begin, buffer.end, 4 * buffer.bytes - luck.below(4), 4};
  }
  if (luck.one_in(3)) buffers.push_back(buffers[luck.below(buffers.size())]);
  return buffers;
}

}  // namespace haft::test
