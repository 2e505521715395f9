// The kernel for copies whose rows run the same way on both sides: casts, crops, broadcasts and fills.
//
// A work-item makes aligned vectors of the destination, wherever its rows start, so only a row's two ends are written
// element by element.
#pragma once

#include <haft/detail/gpu_kernels/plan.hpp>

#include <string_view>

namespace haft::detail::gpu {

/// For a job whose first loop is contiguous in the destination. The plan has its types and lanes, and no loops yet.
inline kernel_plan plan_rows(const copy_loops& job, kernel_plan plan) noexcept {
  kernel_variant& variant = plan.variant;
  loop_list outer = job.loops;
  const loop row = outer.take(0);
  const std::int64_t lanes = variant.lanes;
  const std::int64_t read = job.source.element;
  const std::int64_t written = job.destination.element;
  constexpr std::int64_t short_row = 256;  // in bytes; a longer one makes good use of the memory by itself
  if (row.extent * read < short_row) bring_fastest_to(outer, 1);

  std::int64_t strides = 0;
  std::int64_t drift = job.source.origin / read - job.destination.origin / written;  // of one side against the other
  for (const loop& each : outer) {
    strides |= each.to;
    drift |= each.from / read - each.to / written;
  }
  if (variant.reads != source_kind::pattern && job.source.end - job.source.begin >= lanes * read + 4) {
    if (read < 4 && row.from == read) variant.reads = source_kind::shifted;
    if (read < 4 && row.from == -read) variant.reads = source_kind::reversed;
    if (row.from == read && drift % lanes == 0 && lanes * written <= vector_bytes) variant.reads = source_kind::aligned;
  }
  variant.family = kernel_family::rows;
  variant.channel_varies = row.channel != 0;
  variant.rounds = 2;

  plan.block.job.lanes = argument_of(row);
  const std::int64_t vectors = divide_up(row.extent + most_early(job, lanes, strides), lanes);
  plan.add({vectors, lanes * row.from, lanes * row.to, lanes * row.channel});
  for (const loop& each : outer) plan.add(each);
  return plan;
}

inline constexpr std::string_view row_source = R"(
#define BY_WORDS (READS == SHIFTED || READS == REVERSED)
#define LANE_OF(i) (READS == REVERSED ? LANES - 1u - (i) : (i))

// One vector on its way. `first` is the index of its lane 0, and its lanes start `shift` bits into their words.
STRUCT(piece) { place at; uint first, shift; lane_words loaded; };

// Nothing here waits for a load, except at the two ends of the source.
FUNCTION piece load_piece(JOB_PARAMETERS place at, uint first) {
  piece it = MAKE(piece, 4)(at, first, 0u, no_lanes());
  uint from = at.from - (READS == REVERSED ? SOURCE_VECTOR - SOURCE_BYTES : 0u);
  if (READS == ALIGNED && is_readable(JOB from, SOURCE_VECTOR)) {
    uint bytes = ACCESS(SOURCE_VECTOR);
    FOR(i, (SOURCE_VECTOR + 15u) / 16u) it.loaded = with_lane(it.loaded, i, bytes, load(JOB from, 16u * i, bytes));
  } else if (BY_WORDS && is_readable(JOB from / 4u * 4u, SOURCE_VECTOR + 4u)) {
    FOR(i, SOURCE_VECTOR / 4u + 1u) it.loaded.words[i] = load(JOB from / 4u * 4u, 4u * i, 4u).x;
    it.shift = from % 4u * 8u;
  } else {
    FOR(i, LANES) {
      uvec4 value = job.pattern;
      if (READS != PATTERN && first + LANE_OF(i) < job.lanes.extent) {
        value = load(JOB at.from + LANE_OF(i) * job.lanes.from, 0u, SOURCE_BYTES);
      }
      it.loaded = with_lane(it.loaded, i, SOURCE_BYTES, value);
    }
  }
  return it;
}

FUNCTION void store_piece(JOB_PARAMETERS piece it) {
  lane_words got = it.loaded, made = no_lanes();
  if (BY_WORDS) FOR(i, SOURCE_VECTOR / 4u) got.words[i] = funnel(got.words[i], got.words[i + 1u], it.shift);
  FOR(i, LANES) {
    uint channel = it.at.channel + (CHANNEL_VARIES == 1 ? i * job.lanes.channel : 0u);
    made = with_lane(made, i, DESTINATION_BYTES, convert(JOB lane_of(got, LANE_OF(i), SOURCE_BYTES), channel));
  }
  store_vector(JOB it.at.to, made, it.first);
}

FUNCTION void run(JOB_PARAMETERS uint group, uint item) {
  piece pieces[ROUNDS];
  FOR(turn, ROUNDS) {
    pieces[turn].at = enter(start(JOB (group * ROUNDS + turn) * GROUP_SIZE + item), job.loops[0]);
    pieces[turn].first = LANES * pieces[turn].at.index;
  }
  FOR_LEVELS(1u) FOR(turn, ROUNDS) pieces[turn].at = enter(pieces[turn].at, job.loops[level]);
  // A number past the end has wrapped around to some other vector, which may be read.
  FOR(turn, ROUNDS) {
    uint back = 0u - lanes_past(pieces[turn].at.to);
    pieces[turn] = load_piece(JOB advance(pieces[turn].at, job.lanes, back), pieces[turn].first + back);
  }
  FOR(turn, ROUNDS) if (pieces[turn].at.rest == 0u) store_piece(JOB pieces[turn]);
}
)";

}  // namespace haft::detail::gpu
