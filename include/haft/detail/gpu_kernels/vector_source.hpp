// What the kernels that write vectors share.
#pragma once

#include <string_view>

namespace haft::detail::gpu {

/// A vector is kept in 32-bit words, because GLSL has nothing smaller and some compilers split a `uchar16` into four.
inline constexpr std::string_view vector_source = R"(
#define SOURCE_VECTOR (LANES * SOURCE_BYTES)
#define DESTINATION_VECTOR (LANES * DESTINATION_BYTES)
#define ACCESS(vector) ((vector) < 16u ? (vector) : 16u)

// Up to 32 bytes, and a word more for a vector that starts within one. Lanes are constants once loops are unrolled.
STRUCT(lane_words) { uint words[9]; };

FUNCTION lane_words no_lanes() {
  lane_words made;
  FOR(i, 9u) made.words[i] = 0u;
  return made;
}

FUNCTION uvec4 lane_of(lane_words of, uint lane, uint bytes) {
  uint first = lane * bytes / 4u;
  uint low = bytes < 4u ? of.words[first] >> (lane * bytes % 4u * 8u) & low_bytes(bytes) : of.words[first];
  return uvec4(low, of.words[first + 1u], of.words[(first + 2u) % 8u], of.words[(first + 3u) % 8u]);
}

// The lane has been zero so far.
FUNCTION lane_words with_lane(lane_words of, uint lane, uint bytes, uvec4 value) {
  if (bytes < 4u) of.words[lane * bytes / 4u] |= (value.x & low_bytes(bytes)) << (lane * bytes % 4u * 8u);
  FOR(i, 4u) if (i < bytes / 4u) of.words[lane * bytes / 4u + i] = component(value, i);
  return of;
}

// The span is never shorter than `bytes`.
FUNCTION bool is_readable(JOB_PARAMETERS uint from, uint bytes) {
  return from - job.source_begin <= job.source_span - bytes;
}

// By how many elements an offset in the destination is past the start of a vector.
FUNCTION uint lanes_past(uint to) { return to % ACCESS(DESTINATION_VECTOR) / DESTINATION_BYTES; }

// Writes those lanes of an aligned vector that lie in a row. `first` is the index of lane 0, and may be below zero.
FUNCTION void store_vector(JOB_PARAMETERS uint to, lane_words made, uint first) {
  uint row = job.lanes.extent;
  uint bytes = ACCESS(DESTINATION_VECTOR);
  if (first < row && row - first >= LANES) {
    FOR(i, (DESTINATION_VECTOR + 15u) / 16u) store(JOB to, 16u * i, bytes, lane_of(made, i, bytes));
  } else {
    FOR(i, LANES) {
      if (first + i < row) store(JOB to, i * DESTINATION_BYTES, DESTINATION_BYTES, lane_of(made, i, DESTINATION_BYTES));
    }
  }
}
)";

}  // namespace haft::detail::gpu
