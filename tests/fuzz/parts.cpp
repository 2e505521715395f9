// Plan requests in which buffers lie inside others.
#include "input.hpp"

#include <haft/memory/plan.hpp>
#include <haft/memory/validate_plan.hpp>

#include <algorithm>
#include <optional>
#include <vector>

namespace haft::fuzz::parts {
namespace {

using request_list = std::vector<buffer_request>;

/// Where a buffer lies in its outermost one, or nothing if the way there is not valid.
std::optional<inside> place_in_root(const request_list& buffers, std::size_t i) {
  inside place{i, 0};
  for (std::size_t hops = 0; const auto outer = buffers[place.buffer].inside; ++hops) {
    if (hops == buffers.size() || outer->buffer >= buffers.size()) return std::nullopt;
    if (wide(outer->offset) + buffers[place.buffer].bytes > buffers[outer->buffer].bytes) return std::nullopt;
    place = {outer->buffer, place.offset + outer->offset};
  }
  return place.offset % buffers[i].alignment == 0 ? std::optional(place) : std::nullopt;
}

bool is_safe(const request_list& buffers, const arena_plan& plan) {
  const auto top = [&](std::size_t i) { return wide(plan.offsets[i]) + buffers[i].bytes; };
  for (std::size_t i = 0; i < buffers.size(); ++i) {
    const inside place = *place_in_root(buffers, i);
    if (wide(plan.offsets[place.buffer]) + place.offset != plan.offsets[i]) return false;
    if (plan.offsets[i] % buffers[i].alignment != 0 || top(i) > plan.arena_bytes) return false;
    for (std::size_t j = 0; j < i; ++j) {
      const bool meet_in_time = buffers[i].begin < buffers[j].end && buffers[j].begin < buffers[i].end;
      const bool meet_in_bytes = std::min(top(i), top(j)) > std::max(plan.offsets[i], plan.offsets[j]);
      if (meet_in_time && meet_in_bytes && place_in_root(buffers, j)->buffer != place.buffer) return false;
    }
  }
  return true;
}

request_list any_requests(input& in) {
  request_list buffers(1 + in.below(12));
  const std::size_t unit = in.wild() ? SIZE_MAX / 64 >> in.below(4) : 1;
  for (std::size_t i = 0; i < buffers.size(); ++i) {
    buffer_request& next = buffers[i];
    next.begin = std::min(in.number(-4, 8), INT64_MAX - 4);
    next.end = next.begin + in.between(1, 4);
    next.bytes = in.mostly<std::size_t>(in.below(64) * unit);
    next.alignment = std::size_t{1} << in.below(in.wild() ? 8 * sizeof(std::size_t) : 4);
    if (i == 0 || in.flag()) continue;
    const std::size_t whole = in.below(i);
    next.bytes = buffers[whole].bytes / 8 * in.below(9);
    const std::size_t offset = (buffers[whole].bytes - next.bytes) / 4 * in.below(5) / next.alignment * next.alignment;
    next.inside = inside{in.mostly<std::size_t>(whole), in.mostly<std::size_t>(offset)};
  }
  return buffers;
}

void one_problem(input& in) {
  const request_list buffers = any_requests(in);
  bool valid = true;
  wide stacked;
  for (std::size_t i = 0; i < buffers.size(); ++i) {
    valid = valid && place_in_root(buffers, i).has_value();
    stacked += wide(buffers[i].bytes) + buffers[i].alignment;
  }
  const auto plan = plan_arena(buffers);
  if (!FUZZ_JUDGE(in, plan, valid && stacked < SIZE_MAX, valid)) return;
  FUZZ_EXPECT(is_safe(buffers, *plan) && plan->lower_bound <= plan->arena_bytes);

  arena_plan moved = *plan;
  const std::size_t family = place_in_root(buffers, in.below(buffers.size()))->buffer;
  const auto shift = in.number<std::size_t>(-8, 8) * 8;
  for (std::size_t i = 0; i < buffers.size(); ++i) {
    if ((place_in_root(buffers, i)->buffer == family) != in.wild()) moved.offsets[i] += shift;
  }
  FUZZ_ACCEPTS(in, validate_plan(buffers, moved), is_safe(buffers, moved));

  const plan_options tighter{.capacity = plan->arena_bytes - in.below(3), .budget = in.below(256) << in.below(11)};
  const auto fitted = plan_arena(buffers, tighter);
  if (FUZZ_JUDGE(in, fitted, plan->arena_bytes <= tighter.capacity, plan->lower_bound <= tighter.capacity)) {
    FUZZ_EXPECT(is_safe(buffers, *fitted) && fitted->arena_bytes <= tighter.capacity);
  }
}

}  // namespace
}  // namespace haft::fuzz::parts

void haft::fuzz::fuzz_parts(input& in) {
  for (int problems = 0; problems < 2 && !in.empty(); ++problems) parts::one_problem(in);
}
