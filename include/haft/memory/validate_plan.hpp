// Checks an arena plan, whoever made it. It shares no logic with the planner.
#pragma once

#include <haft/core/result.hpp>
#include <haft/memory/plan_types.hpp>

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <span>
#include <tuple>
#include <vector>

namespace haft {
namespace detail {

inline result<void> validate_buffer(std::size_t i, const buffer_request& buffer, const arena_plan& plan) {
  const std::size_t offset = plan.offsets[i];
  if (buffer.begin >= buffer.end) {
    return fail(errc::invalid_argument, "buffer ", i, " has the empty lifetime [", buffer.begin, ", ", buffer.end, ")");
  }
  if (!std::has_single_bit(buffer.alignment)) {
    return fail(errc::invalid_argument, "buffer ", i, " has alignment ", buffer.alignment,
                ", which is no power of two");
  }
  if (offset % buffer.alignment != 0) {
    return fail(errc::misaligned, "buffer ", i, " needs alignment ", buffer.alignment, ", but is at offset ", offset);
  }
  if (plan.alignment < buffer.alignment) {
    return fail(errc::misaligned, "buffer ", i, " needs alignment ", buffer.alignment, ", but the arena's is ",
                plan.alignment);
  }
  if (offset > plan.arena_bytes || buffer.bytes > plan.arena_bytes - offset) {
    return fail(errc::out_of_range, "buffer ", i, " of ", buffer.bytes, " bytes at offset ", offset,
                " ends outside the arena of ", plan.arena_bytes, " bytes");
  }
  return {};
}

/// Both buffers end inside the arena.
inline result<void> validate_part(std::size_t i, std::span<const buffer_request> buffers,
                                  std::span<const std::size_t> offsets) {
  const auto [whole, offset] = *buffers[i].inside;
  if (whole >= buffers.size()) {
    return fail(errc::invalid_argument, "buffer ", i, " lies inside buffer ", whole, ", but there are only ",
                buffers.size());
  }
  if (offset > buffers[whole].bytes || buffers[i].bytes > buffers[whole].bytes - offset) {
    return fail(errc::out_of_range, "buffer ", i, " of ", buffers[i].bytes, " bytes at offset ", offset,
                " sticks out of buffer ", whole, ", which has ", buffers[whole].bytes);
  }
  if (offsets[i] == offsets[whole] + offset) return {};
  return fail(errc::invalid_argument, "buffer ", i, " lies ", offset, " bytes into buffer ", whole,
              ", so it belongs at offset ", offsets[whole] + offset, ", but is at ", offsets[i]);
}

/// The outermost buffer that each lies in. Each round doubles how far every buffer has looked outwards.
inline result<std::vector<std::size_t>> outermost_buffers(std::span<const buffer_request> buffers) {
  std::vector<std::size_t> outer(buffers.size());
  for (std::size_t i = 0; i < outer.size(); ++i) outer[i] = buffers[i].inside ? buffers[i].inside->buffer : i;
  for (std::size_t left = outer.size(); left != 0; left /= 2) {
    for (std::size_t& each : outer) each = outer[each];
  }
  for (const std::size_t each : outer) {
    if (buffers[each].inside) return fail(errc::invalid_argument, "buffer ", each, " lies inside itself, in a cycle");
  }
  return outer;
}

/// Counts the live buffers that meet a given one and are in its set.
class live_counts {
 public:
  live_counts(std::span<const buffer_request> buffers, std::span<const std::size_t> offsets,
              std::span<const std::size_t> sets)
      : place_(2 * buffers.size()), bottoms_(place_.size() + 1), tops_(place_.size() + 1) {
    // Edge 2i is the top of buffer i, and 2i + 1 its bottom. At one offset the tops come first.
    std::vector<std::tuple<std::size_t, std::size_t, bool, std::size_t>> edges;
    edges.reserve(place_.size());
    for (std::size_t i = 0; i < buffers.size(); ++i) {
      const std::size_t set = sets.empty() ? 0 : sets[i];
      edges.emplace_back(set, offsets[i] + buffers[i].bytes, false, 2 * i);
      edges.emplace_back(set, offsets[i], true, (2 * i) + 1);
    }
    std::sort(edges.begin(), edges.end());
    for (std::size_t at = 0; at < edges.size(); ++at) place_[std::get<3>(edges[at])] = at;
  }

  void add(std::size_t i, std::ptrdiff_t change) noexcept {
    add_at(tops_, place_[2 * i], change);
    add_at(bottoms_, place_[(2 * i) + 1], change);
  }

  /// Those that start below its top, less those that end by its bottom. The buffers of earlier sets are both.
  std::ptrdiff_t meeting(std::size_t i) const noexcept {
    return sum_before(bottoms_, place_[2 * i]) - sum_before(tops_, place_[(2 * i) + 1]);
  }

 private:
  using fenwick_tree = std::vector<std::ptrdiff_t>;

  static void add_at(fenwick_tree& tree, std::size_t at, std::ptrdiff_t change) noexcept {
    for (++at; at < tree.size(); at += at & (0 - at)) tree[at] += change;
  }
  static std::ptrdiff_t sum_before(const fenwick_tree& tree, std::size_t at) noexcept {
    std::ptrdiff_t sum = 0;
    for (; at != 0; at &= at - 1) sum += tree[at];
    return sum;
  }

  std::vector<std::size_t> place_;  // of each edge, in the order of sets and then of offsets
  fenwick_tree bottoms_;
  fenwick_tree tops_;
};

/// Replays the steps. A new buffer is clear if all the live ones that it meets lie in its own outermost buffer.
inline result<void> validate_sharing(std::span<const buffer_request> buffers, std::span<const std::size_t> offsets,
                                     std::span<const std::size_t> outer) {
  std::vector<std::tuple<std::int64_t, bool, std::size_t>> events;  // the step, whether it is a begin, the buffer
  for (std::size_t i = 0; i < buffers.size(); ++i) {
    if (buffers[i].bytes == 0) continue;
    events.emplace_back(buffers[i].begin, true, i);
    events.emplace_back(buffers[i].end, false, i);
  }
  std::sort(events.begin(), events.end());

  const auto top = [&](std::size_t i) { return offsets[i] + buffers[i].bytes; };
  live_counts all(buffers, offsets, {});
  live_counts related(buffers, offsets, outer);
  std::vector<bool> is_live(buffers.size());
  for (const auto& [step, begins, i] : events) {
    if (begins && all.meeting(i) != related.meeting(i)) {
      std::size_t j = 0;
      while (!is_live[j] || outer[j] == outer[i] || top(j) <= offsets[i] || top(i) <= offsets[j]) ++j;
      return fail(errc::invalid_argument, "buffer ", j, " at bytes [", offsets[j], ", ", top(j), ") and buffer ", i,
                  " at bytes [", offsets[i], ", ", top(i), ") overlap, and both are alive at step ", step);
    }
    is_live[i] = begins;
    all.add(i, begins ? 1 : -1);
    related.add(i, begins ? 1 : -1);
  }
  return {};
}

}  // namespace detail

/// Succeeds if the plan is safe to use for these buffers, in O(n log n). It does not read `plan.lower_bound`.
///
/// The error names the buffers at fault by index: `misaligned` for an offset or a `plan.alignment` that is too weak,
/// `out_of_range` for a buffer that ends outside the arena or the buffer that it lies in, and `invalid_argument` for
/// two unrelated buffers that overlap while both are alive, a part that is not in its place, or a malformed request or
/// plan.
inline result<void> validate_plan(std::span<const buffer_request> buffers, const arena_plan& plan) {
  if (plan.offsets.size() != buffers.size()) {
    return detail::fail(errc::invalid_argument, "the plan has ", plan.offsets.size(), " offsets for ", buffers.size(),
                        " buffers");
  }
  if (!std::has_single_bit(plan.alignment)) {
    return detail::fail(errc::invalid_argument, "the arena has alignment ", plan.alignment,
                        ", which is no power of two");
  }
  for (std::size_t i = 0; i < buffers.size(); ++i) HAFT_TRY(detail::validate_buffer(i, buffers[i], plan));
  for (std::size_t i = 0; i < buffers.size(); ++i) {
    if (buffers[i].inside) HAFT_TRY(detail::validate_part(i, buffers, plan.offsets));
  }
  const auto outer = detail::outermost_buffers(buffers);
  HAFT_TRY(outer);
  return detail::validate_sharing(buffers, plan.offsets, *outer);
}

}  // namespace haft
