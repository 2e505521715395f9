// Checks an arena plan, whoever made it. It shares no logic with the planner.
#pragma once

#include <haft/core/result.hpp>
#include <haft/memory/plan_types.hpp>

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <map>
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

/// Replays the steps. The live buffers are disjoint so far, so a new one is clear if it clears the last one
/// that starts below its top.
inline result<void> validate_sharing(std::span<const buffer_request> buffers, std::span<const std::size_t> offsets) {
  std::vector<std::tuple<std::int64_t, bool, std::size_t>> events;  // the step, whether it is a begin, the buffer
  for (std::size_t i = 0; i < buffers.size(); ++i) {
    if (buffers[i].bytes == 0) continue;
    events.emplace_back(buffers[i].begin, true, i);
    events.emplace_back(buffers[i].end, false, i);
  }
  std::sort(events.begin(), events.end());

  const auto top = [&](std::size_t i) { return offsets[i] + buffers[i].bytes; };
  std::map<std::size_t, std::size_t> live;  // from offset to buffer
  for (const auto& [step, begins, i] : events) {
    if (!begins) {
      live.erase(offsets[i]);
      continue;
    }
    const auto above = live.lower_bound(top(i));
    if (const std::size_t j = above == live.begin() ? i : std::prev(above)->second; j != i && top(j) > offsets[i]) {
      return fail(errc::invalid_argument, "buffer ", j, " at bytes [", offsets[j], ", ", top(j), ") and buffer ", i,
                  " at bytes [", offsets[i], ", ", top(i), ") overlap, and both are alive at step ", step);
    }
    live.emplace_hint(above, offsets[i], i);
  }
  return {};
}

}  // namespace detail

/// Succeeds if the plan is safe to use for these buffers, in O(n log n). It does not read `plan.lower_bound`.
///
/// The error names the buffers at fault by index: `misaligned` for an offset or a `plan.alignment` that is too weak,
/// `out_of_range` for a buffer that ends outside the arena, and `invalid_argument` for two buffers that overlap while
/// both are alive, or for a malformed request or plan.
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
  return detail::validate_sharing(buffers, plan.offsets);
}

}  // namespace haft
