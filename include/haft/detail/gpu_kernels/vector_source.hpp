// What the kernels that are built for one conversion share: elements as types, and vectors of them as words.
#pragma once

#include <string_view>

namespace haft::detail::gpu {

/// Vectors are arrays of 32-bit words, because some compilers split an access to a `uchar16` into four.
inline constexpr std::string_view vector_source = R"(
typedef uchar unit1;
typedef ushort unit2;
typedef uint unit4;
typedef ulong unit8;
typedef uint4 unit16;
#define PASTE(a, b) a##b
#define UNIT(bytes) PASTE(unit, bytes)
typedef UNIT(SOURCE_BYTES) source_t;
typedef UNIT(DESTINATION_BYTES) destination_t;

#if KIND == 0
#define CONVERT(raw, parameters) (raw)
#else
#define CONVERT(raw, parameters) ((destination_t)convert(raw, SOURCE_TYPE, DESTINATION_TYPE, KIND, parameters))
#endif

// Element `lane` of some words. Lanes are constants once loops are unrolled, and are put in rising order.
#define GET(bytes, words, lane) PASTE(get, bytes)(words, lane)
#define PUT(bytes, words, lane, value) PASTE(put, bytes)(words, lane, value)
INLINE uchar get1(const uint* w, uint i) { return (uchar)(w[i / 4] >> (i % 4 * 8)); }
INLINE ushort get2(const uint* w, uint i) { return (ushort)(w[i / 2] >> (i % 2 * 16)); }
INLINE uint get4(const uint* w, uint i) { return w[i]; }
INLINE ulong get8(const uint* w, uint i) { return (ulong)w[2 * i + 1] << 32 | w[2 * i]; }
INLINE uint4 get16(const uint* w, uint i) { return (uint4)(w[4 * i], w[4 * i + 1], w[4 * i + 2], w[4 * i + 3]); }
INLINE void put1(uint* w, uint i, uchar v) { w[i / 4] = (i % 4 ? w[i / 4] : 0) | (uint)v << (i % 4 * 8); }
INLINE void put2(uint* w, uint i, ushort v) { w[i / 2] = (i % 2 ? w[i / 2] : 0) | (uint)v << (i % 2 * 16); }
INLINE void put4(uint* w, uint i, uint v) { w[i] = v; }
INLINE void put8(uint* w, uint i, ulong v) { w[2 * i] = (uint)v, w[2 * i + 1] = (uint)(v >> 32); }
INLINE void put16(uint* w, uint i, uint4 v) {
  w[4 * i] = v.x, w[4 * i + 1] = v.y, w[4 * i + 2] = v.z, w[4 * i + 3] = v.w;
}

#define SOURCE_WORDS (LANES * SOURCE_BYTES / 4)
#define DESTINATION_WORDS (LANES * DESTINATION_BYTES / 4)

INLINE source_t pattern_of(const arguments* job) {
  const uint words[4] = {job->pattern[0], job->pattern[1], job->pattern[2], job->pattern[3]};
  return GET(SOURCE_BYTES, words, 0);
}

// The span is never shorter than `bytes`.
INLINE bool is_readable(const arguments* job, offset_t from, uint bytes) {
  return from - (offset_t)job->source_begin <= (offset_t)job->source_span - bytes;
}

#if LANES * DESTINATION_BYTES >= 4
// By how many elements an offset in the destination is past the start of a vector.
INLINE uint lanes_past(offset_t to) { return (uint)to % min(LANES * DESTINATION_BYTES, 16) / DESTINATION_BYTES; }

// Writes those lanes of an aligned vector that lie in a row. `first` is the index of lane 0, and may be below zero.
INLINE void store_vector(global uchar* to, const uint* words, offset_t first, offset_t row) {
  if (first < row && row - first >= LANES) {
    if (DESTINATION_WORDS == 1) *(global uint*)to = words[0];
    if (DESTINATION_WORDS == 2) *(global ulong*)to = get8(words, 0);
    UNROLLED for (int i = 0; i < DESTINATION_WORDS / 4; ++i) ((global uint4*)to)[i] = get16(words, i);
  } else {
    UNROLLED for (uint lane = 0; lane < LANES; ++lane) {
      if (first + lane < row) ((global destination_t*)to)[lane] = GET(DESTINATION_BYTES, words, lane);
    }
  }
}
#endif
)";

}  // namespace haft::detail::gpu
