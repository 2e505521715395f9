// The kernel for copies whose rows run the same way on both sides: casts, crops, broadcasts and fills.
//
// A work-item makes aligned vectors of the destination, wherever its rows start, so only a row's two ends are written
// element by element.
#pragma once

#include <haft/detail/gpu_kernels/plan.hpp>

#include <string_view>

namespace haft::detail::gpu {

/// For a job whose first loop is contiguous in the destination. The plan has its types and lanes, and no loops yet.
inline void plan_rows(const copy_loops& job, kernel_plan& plan) noexcept {
  kernel_variant& variant = plan.variant;
  const loop row = job.all().front();
  const std::int64_t lanes = variant.lanes;
  const std::int64_t read = job.source.element;
  const std::int64_t written = job.destination.element;

  std::int64_t strides = 0;
  std::int64_t drift = job.source.origin / read - job.destination.origin / written;  // of one side against the other
  for (const loop& outer : job.all().subspan(1)) {
    strides |= outer.to;
    drift |= outer.from / read - outer.to / written;
  }
  if (job.source.end - job.source.begin >= lanes * read + 4) {
    const bool stays_aligned = drift % lanes == 0 && lanes * written <= vector_bytes;
    if (read < 4 && magnitude(row.from) == read)
      variant.reads = row.from < 0 ? source_kind::reversed : source_kind::shifted;
    if (row.from == read && stays_aligned) variant.reads = source_kind::aligned;
  }
  variant.family = kernel_family::rows;
  variant.channel_varies = row.channel != 0;
  variant.rounds = 2;

  const std::int64_t early = worst_misalignment(job.destination.origin, strides, variant.store_alignment()) / written;
  copy_arguments& arguments = plan.arguments;
  arguments.along = loop_argument::of(row);
  arguments.add({divide_up(row.extent + early, lanes), lanes * row.from, lanes * row.to, lanes * row.channel},
                variant.wide);
  for (const loop& outer : job.all().subspan(1)) arguments.add(outer, variant.wide);
}

inline constexpr std::string_view row_source = R"(
#define BY_WORDS (READS == ALIGNED || READS == SHIFTED || READS == REVERSED)
#define LANE_OF(i) (READS == REVERSED ? LANES - 1 - (i) : (i))

// One vector on its way.
typedef struct {
  place at;
  offset_t number, first;
  uint words[SOURCE_WORDS + 1], shift;
  source_t values[LANES];
} piece;

INLINE source_t load_lane(const arguments* job, global const uchar* source, const piece* it, uint lane) {
  if (READS == PATTERN) return pattern_of(job);
  const offset_t from = it->at.from + lane * (offset_t)job->along.from;
  return it->first + lane < (offset_t)job->along.extent ? *(global const source_t*)(source + from) : (source_t)0;
}

// Nothing here waits for a load, except at the two ends of the source.
INLINE void load(const arguments* job, global const uchar* source, piece* it) {
  const offset_t from = it->at.from - (READS == REVERSED ? (LANES - 1) * SOURCE_BYTES : 0);
  it->shift = 0;
  if (!BY_WORDS) {
    UNROLLED for (uint lane = 0; lane < LANES; ++lane) it->values[lane] = load_lane(job, source, it, lane);
  } else if (READS == ALIGNED && is_readable(job, from, 4 * SOURCE_WORDS)) {
    if (SOURCE_WORDS == 1) it->words[0] = *(global const uint*)(source + from);
    if (SOURCE_WORDS == 2) put8(it->words, 0, *(global const ulong*)(source + from));
    UNROLLED for (int i = 0; i < SOURCE_WORDS / 4; ++i) put16(it->words, i, ((global const uint4*)(source + from))[i]);
  } else if (READS != ALIGNED && is_readable(job, from / 4 * 4, 4 * SOURCE_WORDS + 4)) {
    UNROLLED for (int i = 0; i <= SOURCE_WORDS; ++i) it->words[i] = ((global const uint*)(source + from / 4 * 4))[i];
    it->shift = (uint)from % 4 * 8;
  } else {
    UNROLLED for (uint i = 0; i < LANES; ++i) PUT(SOURCE_BYTES, it->words, i, load_lane(job, source, it, LANE_OF(i)));
    it->words[SOURCE_WORDS] = 0;
  }
}

INLINE void store(const arguments* job, global uchar* destination, global const uint2* table, piece* it) {
  if (BY_WORDS && READS != ALIGNED) {
    UNROLLED for (int i = 0; i < SOURCE_WORDS; ++i) it->words[i] = (uint)(get8(it->words + i, 0) >> (it->shift & 31));
  }
  uint words[DESTINATION_WORDS];
  UNROLLED for (uint lane = 0; lane < LANES; ++lane) {
    const source_t raw = BY_WORDS ? GET(SOURCE_BYTES, it->words, LANE_OF(lane)) : it->values[lane];
    const uint channel = it->at.channel + (CHANNEL_VARIES ? lane * job->along.channel : 0);
    PUT(DESTINATION_BYTES, words, lane, CONVERT(raw, parameters_of(job, table, channel)));
  }
  store_vector(destination + it->at.to, words, it->first, (offset_t)job->along.extent);
}

kernel void copy(COPY_PARAMETERS) {
  FETCH(arguments, job)
  const offset_t size = (offset_t)get_local_size(0);
  piece pieces[ROUNDS];
  UNROLLED for (uint turn = 0; turn < ROUNDS; ++turn) {
    piece* const it = &pieces[turn];
    it->at = start_of(&job);
    it->number = ((offset_t)get_group_id(0) * ROUNDS + turn) * size + (offset_t)get_local_id(0);
    it->first = LANES * enter(&it->at, &job.loops[0], &it->number);
  }
  UNROLLED for (uint level = 1; level < 9; ++level) {
    if (level >= job.rank) break;
    UNROLLED for (uint turn = 0; turn < ROUNDS; ++turn) {
      enter(&pieces[turn].at, &job.loops[level], &pieces[turn].number);
    }
  }
  // A number past the end has wrapped around to some other vector, which may be read.
  UNROLLED for (uint turn = 0; turn < ROUNDS; ++turn) {
    piece* const it = &pieces[turn];
    const uint early = lanes_past(it->at.to);
    it->first -= early;
    it->at.from -= early * (offset_t)job.along.from;
    it->at.to -= early * DESTINATION_BYTES;
    it->at.channel -= early * job.along.channel;
    load(&job, source + job.source_base, it);
  }
  UNROLLED for (uint turn = 0; turn < ROUNDS; ++turn) {
    if (pieces[turn].number == 0) store(&job, destination + job.destination_base, table, &pieces[turn]);
  }
}
)";

}  // namespace haft::detail::gpu
