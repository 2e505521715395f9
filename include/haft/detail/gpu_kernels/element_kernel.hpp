// The kernel for copies that use no vectors: small ones, and those whose destination has gaps or is not aligned.
#pragma once

#include <haft/detail/gpu_kernels/plan.hpp>

#include <string_view>

namespace haft::detail::gpu {

/// Whether each row lies within one word of the destination, as RGB in RGBA does, and so can be stored at once.
inline bool has_rows_within_words(const copy_loops& job) noexcept {
  const std::int64_t bytes = job.loops[0].extent * job.loops[0].to;
  const std::int64_t unit = bytes <= 2 ? 2 : 4;
  std::int64_t strides = job.destination.alignment;
  for (std::size_t i = 1; i < job.loops.size; ++i) strides |= job.loops[i].to;
  return job.loops[0].to == job.destination.element &&
         worst_misalignment(job.destination.origin, strides, unit) + bytes <= unit;
}

/// The plan has its types, and no loops yet. With `one_each`, a work-item takes a single element.
inline kernel_plan plan_elements(const copy_loops& job, kernel_plan plan, bool one_each) noexcept {
  loop_list loops = job.loops;
  const loop row = !one_each && has_rows_within_words(job) ? loops.take(0) : loop{1, 0, 0, 0};
  plan.block.job.lanes = argument_of(row);
  plan.variant.lanes = static_cast<std::uint8_t>(row.extent);
  plan.variant.rounds = one_each ? 1 : 4;
  for (const loop& each : loops) plan.add(each);
  return plan;
}

inline constexpr std::string_view element_source = R"(
FUNCTION void run(JOB_PARAMETERS uint group, uint item) {
  place places[ROUNDS];
  uvec4 values[ROUNDS * LANES];
  FOR(turn, ROUNDS) places[turn] = start(JOB (group * ROUNDS + turn) * GROUP_SIZE + item);
  FOR_LEVELS(0u) FOR(turn, ROUNDS) places[turn] = enter(places[turn], job.loops[level]);
  // A number past the end has wrapped around to some other element, which may be read.
  FOR(turn, ROUNDS) FOR(lane, LANES) {
    uint from = places[turn].from + lane * job.lanes.from;
    values[turn * LANES + lane] = READS == PATTERN ? pattern_at(JOB from) : load(JOB from, 0u, SOURCE_BYTES);
  }
  FOR(turn, ROUNDS) {
    uvec4 made = convert(JOB values[turn * LANES], places[turn].channel);
    UNROLLED for (uint lane = 1u; lane < LANES; ++lane) {
      uint next = convert(JOB values[turn * LANES + lane], places[turn].channel + lane * job.lanes.channel).x;
      made.x = (made.x & low_bytes(lane * DESTINATION_BYTES)) | next << (8u * lane * DESTINATION_BYTES);
    }
    if (places[turn].rest == 0u) store(JOB places[turn].to, 0u, LANES * DESTINATION_BYTES, made);
  }
}
)";

}  // namespace haft::detail::gpu
