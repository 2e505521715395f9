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

/// The outermost buffer that one lies in, and where.
inline inside place_of(const requests& buffers, std::size_t i) {
  inside place{i, 0};
  while (const auto outer = buffers[place.buffer].inside) place = {outer->buffer, place.offset + outer->offset};
  return place;
}

/// Whether no two buffers of different families collide. Those whose offset is `SIZE_MAX` are left out.
inline bool are_apart(const requests& buffers, const std::vector<std::size_t>& offsets) {
  for (std::size_t i = 0; i < buffers.size(); ++i) {
    for (std::size_t j = 0; j < i && offsets[i] != SIZE_MAX; ++j) {
      if (offsets[j] == SIZE_MAX || !collide(buffers[i], offsets[i], buffers[j], offsets[j])) continue;
      if (place_of(buffers, i).buffer != place_of(buffers, j).buffer) return false;
    }
  }
  return true;
}

inline std::size_t peak_bytes(const requests& buffers) {
  std::size_t peak = 0;
  for (const buffer_request& one : buffers) {
    std::size_t alive = 0;
    std::set<std::pair<std::size_t, std::size_t>> taken;  // a root and one of its bytes
    for (std::size_t i = 0; i < buffers.size(); ++i) {
      if (one.begin < buffers[i].begin || buffers[i].end <= one.begin) continue;
      const inside place = place_of(buffers, i);
      const buffer_request& root = buffers[place.buffer];
      if (!buffers[i].inside) alive += root.bytes;
      if (root.begin <= one.begin && one.begin < root.end) continue;
      for (std::size_t byte = 0; byte < buffers[i].bytes; ++byte) taken.emplace(place.buffer, place.offset + byte);
    }
    peak = std::max(peak, alive + taken.size());
  }
  return peak;
}

/// Tries every offset for each root from `next` on.
// NOLINTNEXTLINE(misc-no-recursion): once for each of a few buffers
inline bool can_fit_families(const requests& buffers, std::size_t capacity, std::vector<std::size_t> offsets,
                             std::size_t next = 0) {
  if (next == buffers.size()) return true;
  if (buffers[next].inside) return can_fit_families(buffers, capacity, offsets, next + 1);
  for (std::size_t base = 0; base + buffers[next].bytes <= capacity; ++base) {
    bool is_aligned = true;
    for (std::size_t i = 0; i < buffers.size(); ++i) {
      if (place_of(buffers, i).buffer != next) continue;
      offsets[i] = base + place_of(buffers, i).offset;
      is_aligned = is_aligned && offsets[i] % buffers[i].alignment == 0;
    }
    if (is_aligned && are_apart(buffers, offsets) && can_fit_families(buffers, capacity, offsets, next + 1))
      return true;
  }
  return false;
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
  std::size_t capacity = peak_bytes(buffers);
  if (std::any_of(buffers.begin(), buffers.end(), [](const auto& one) { return one.inside.has_value(); })) {
    while (!can_fit_families(buffers, capacity, std::vector(buffers.size(), SIZE_MAX))) ++capacity;
    return capacity;
  }
  std::sort(buffers.begin(), buffers.end(),
            [](const auto& a, const auto& b) { return a.begin != b.begin ? a.begin < b.begin : a.bytes > b.bytes; });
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

/// Two to five roots, and parts at any depth that overlap, leave holes and pause. Every other problem has alignments.
inline requests small_problem_with_parts(std::uint32_t seed) {
  chance luck(seed);
  const std::size_t roots = 2 + luck.below(4);
  const std::size_t count = roots + 2 + luck.below(6);
  requests buffers;
  while (buffers.size() < count) {
    const std::int64_t begin = luck.steps_below(6);
    buffer_request next{begin, begin + 1 + luck.steps_below(3), 1 + luck.below(7), 1};
    if (seed % 2 == 0) next.alignment <<= luck.below(3);
    if (buffers.size() >= roots) {
      const std::size_t whole = luck.below(buffers.size());
      next.bytes = 1 + luck.below(buffers[whole].bytes);
      next.inside = inside{whole, luck.below(buffers[whole].bytes - next.bytes + 1)};
      while ((place_of(buffers, whole).offset + next.inside->offset) % next.alignment != 0) next.alignment /= 2;
    }
    buffers.push_back(next);
  }
  return buffers;
}

}  // namespace haft::test
