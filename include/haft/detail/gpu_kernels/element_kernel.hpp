// The kernel for copies that use no vectors: small ones, and those whose destination has gaps or is not aligned.
#pragma once

#include <haft/detail/gpu_kernels/plan.hpp>

#include <algorithm>
#include <string_view>

namespace haft::detail::gpu {

/// Whether each row is a few elements within one word of the destination, as three channels of four are.
inline bool has_rows_within_words(const copy_loops& job, std::int64_t word) noexcept {
  const loop& row = job.loops[0];
  std::int64_t strides = 0;
  for (std::size_t i = 1; i < job.loops.size; ++i) strides |= job.loops[i].to;
  return job.loops.size > 1 && row.to == job.destination.element &&
         worst_misalignment(job.destination.origin, strides, word) + row.extent * row.to <= word;
}

/// Cuts the longest loop into parts. A work-item takes the same element of each, so it finds its place only once. On a
/// device that stores only words, it takes a whole row if that lies within one.
inline kernel_plan plan_elements(const copy_loops& job, kernel_plan plan, std::int64_t word) noexcept {
  loop_list loops = job.loops;
  const loop row = has_rows_within_words(job, word) ? loops.take(0) : loop{1, 0, 0, 0};
  plan.block.job.lanes = argument_of(row);
  plan.variant.lanes = static_cast<std::uint8_t>(row.extent);
  if (plan.variant.family == kernel_family::elements) {
    const std::int64_t bytes = row.extent * std::max(job.source.element, job.destination.element);
    plan.variant.rounds = static_cast<std::uint8_t>(std::max<std::int64_t>(vector_bytes / bytes, 4));
  }

  std::size_t longest = 0;
  for (std::size_t i = 1; i < loops.size; ++i) longest = loops[i].extent >= loops[longest].extent ? i : longest;
  loop& cut = loops.items[longest];
  const std::int64_t part = divide_up(cut.extent, plan.variant.rounds);
  plan.block.job.rounds = argument_of({cut.extent, part * cut.from, part * cut.to, part * cut.channel});
  plan.block.job.rounds_level = static_cast<uint>(longest);
  cut.extent = part;
  for (const loop& each : loops) plan.add(each);
  return plan;
}

inline constexpr std::string_view element_source = R"(
FUNCTION void run(JOB_PARAMETERS uint group, uint item) {
  place at = start(JOB group * GROUP_SIZE + item);
  uint left = 0u, part = 0u;
  FOR_LEVELS(0u) {
    at = enter(at, job.loops[level]);
    if (level == job.rounds_level) left = job.rounds.extent - at.index, part = job.loops[level].extent;
  }
  if (at.rest != 0u) return;
  uvec4 values[ROUNDS * LANES];
  FOR(turn, ROUNDS) FOR(lane, LANES) {
    uint from = at.from + lane * job.lanes.from + (turn * part < left ? turn * job.rounds.from : 0u);
    values[turn * LANES + lane] = READS == PATTERN ? pattern_at(JOB from) : load(JOB from, 0u, SOURCE_BYTES);
  }
  FOR(turn, ROUNDS) {
    uvec4 made = convert(JOB values[turn * LANES], at.channel);
    FOR(i, LANES - 1u) {
      uint next = convert(JOB values[turn * LANES + i + 1u], at.channel + (i + 1u) * job.lanes.channel).x;
      made.x = (made.x & low_bytes((i + 1u) * DESTINATION_BYTES)) | next << (8u * (i + 1u) * DESTINATION_BYTES);
    }
    if (turn * part < left) store(JOB at.to, 0u, LANES * DESTINATION_BYTES, made);
    at = advance(at, job.rounds, 1u);
  }
}
)";

}  // namespace haft::detail::gpu
