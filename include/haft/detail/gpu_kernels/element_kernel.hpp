// The kernel for large copies that can use no vectors: the destination has gaps, or a buffer is not aligned.
#pragma once

#include <haft/detail/gpu_kernels/plan.hpp>

#include <algorithm>
#include <string_view>

namespace haft::detail::gpu {

/// Cuts the longest loop into parts. A work-item takes the same element of each, so it finds its place only once.
inline void plan_elements(const copy_loops& job, kernel_plan& plan) noexcept {
  plan.variant.rounds = 4;
  const auto loops = job.all();
  const loop& longest =
      *std::max_element(loops.rbegin(), loops.rend(), [](const loop& a, const loop& b) { return a.extent < b.extent; });
  const std::int64_t part = divide_up(longest.extent, plan.variant.rounds);
  plan.arguments.along =
      loop_argument::of({longest.extent, part * longest.from, part * longest.to, part * longest.channel});
  plan.arguments.along_level = wrapped32(&longest - loops.data());
  for (const loop& each : loops) {
    plan.arguments.add({&each == &longest ? part : each.extent, each.from, each.to, each.channel}, plan.variant.wide);
  }
}

inline constexpr std::string_view element_source = R"(
kernel void copy(COPY_PARAMETERS) {
  FETCH(arguments, job)
  offset_t number = (offset_t)get_group_id(0) * (offset_t)get_local_size(0) + (offset_t)get_local_id(0);
  if (number >= job.count) return;
  place at = start_of(&job);
  offset_t left = 0, part = 0;
  UNROLLED for (uint level = 0; level < 9; ++level) {
    if (level >= job.rank) break;
    const offset_t index = enter(&at, &job.loops[level], &number);
    if (level == job.along_level) left = (offset_t)job.along.extent - index, part = (offset_t)job.loops[level].extent;
  }
  source += job.source_base;
  destination += job.destination_base;
  source_t values[ROUNDS];
  UNROLLED for (uint turn = 0; turn < ROUNDS; ++turn) {
    const offset_t from = at.from + (turn * part < left ? turn * (offset_t)job.along.from : 0);
    values[turn] = READS == PATTERN ? pattern_of(&job) : *(global const source_t*)(source + from);
  }
  UNROLLED for (uint turn = 0; turn < ROUNDS; ++turn) {
    if (turn * part >= left) break;
    *(global destination_t*)(destination + at.to) = CONVERT(values[turn], parameters_of(&job, table, at.channel));
    advance(&at, &job.along, 1);
  }
}
)";

}  // namespace haft::detail::gpu
