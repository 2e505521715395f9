// The kernel for copies that reorder: transposes, pixels to planes and back, flips and rotations.
//
// A work-group takes one tile of up to four loops. In the destination, a row runs along x, and along a short loop c
// inside x if there is one; y and z count rows. In the source, a run is a range of bytes that covers some of the four,
// and up to two others count runs.
//
// First the group copies the aligned vectors that hold its runs to local memory. Runs lie there as far apart as in the
// source, modulo a vector, so an element's place is a linear function of its indices whatever the alignments are. Then
// each work-item gathers aligned vectors of the destination. A row that starts off a vector's boundary shifts its
// share of every tile back by that much, and the tile has a halo along x for it.
#pragma once

#include <string_view>

namespace haft::detail::gpu {

inline constexpr std::string_view tile_source = R"(
typedef struct {
  uint count, magic;
} small_divisor;

typedef struct {
  ulong corner, run_strides[2], inside_first, inside_count, y_extent, z_extent, y_to, z_to;
  uint run_pitches[2];
  small_divisor run_vectors, runs, row_vectors, rows, inner;
  uint run_bytes, loads, stores, layers, halo, origin, skew, x_first, pitches[4], channels[4];
} tile_shape;

// Returns the remainder, and leaves the quotient.
INLINE uint split(uint* number, small_divisor by) {
  const uint whole = *number;
  *number = mul_hi(2 * whole, by.magic);
  return whole - *number * by.count;
}

// A word of padding after every 2^skew bytes spreads a gather over the memory's banks.
#if SOURCE_BYTES > 4
#define WORD_BYTES SOURCE_BYTES
#else
#define WORD_BYTES 4
#endif
#define SKEWED(offset) ((offset) + ((offset) >> tile->skew) * WORD_BYTES)

// Where vector `number` of the tile lies in the source and in local memory. False if no run needs it.
INLINE bool locate(const tile_shape* tile, offset_t corner, uint number, offset_t* from, uint* to) {
  const uint along = 16 * split(&number, tile->run_vectors);
  const uint run = split(&number, tile->runs);
  const uint start = (uint)corner % 16 + run * tile->run_pitches[0] + number * tile->run_pitches[1];
  *from = (corner + run * (offset_t)tile->run_strides[0] + number * (offset_t)tile->run_strides[1]) / 16 * 16 + along;
  *to = SKEWED(start / 16 * 16 + along);
  return along < start % 16 + tile->run_bytes;
}

INLINE void keep(local uchar* to, const uint* words) {
  UNROLLED for (uint i = 0; i < 16 / WORD_BYTES; ++i) ((local UNIT(WORD_BYTES)*)to)[i] = GET(WORD_BYTES, words, i);
}

// A tile at an edge of the tensor reads on as if the tensor did.
INLINE void stage(const tile_shape* tile, global const uchar* source, offset_t corner, local uchar* staged) {
  const uint size = (uint)get_local_size(0);
  for (uint done = 0; done < tile->loads; done += ROUNDS * size) {
    uint words[ROUNDS][4], places[ROUNDS];
    UNROLLED for (uint turn = 0; turn < ROUNDS; ++turn) {
      const uint number = done + turn * size + (uint)get_local_id(0);
      offset_t from;
      if (number < tile->loads && locate(tile, corner, number, &from, &places[turn])) {
        put16(words[turn], 0, *(global const uint4*)(source + from));
      } else {
        places[turn] = UINT_MAX;
      }
    }
    UNROLLED for (uint turn = 0; turn < ROUNDS; ++turn) {
      if (places[turn] != UINT_MAX) keep(staged + places[turn], words[turn]);
    }
  }
}

// For a tile that would so leave the source's span.
INLINE void stage_within_span(const arguments* job, const tile_shape* tile, global const uchar* source, offset_t corner,
                              local uchar* staged) {
  ROLLED for (uint number = (uint)get_local_id(0); number < tile->loads; number += (uint)get_local_size(0)) {
    offset_t from;
    uint to, words[4];
    if (!locate(tile, corner, number, &from, &to)) continue;
    if (is_readable(job, from, 16)) {
      put16(words, 0, *(global const uint4*)(source + from));
      keep(staged + to, words);
    } else if (from < (offset_t)(job->source_begin + job->source_span)) {
      ROLLED for (uint i = 0; i < 16; i += SOURCE_BYTES) {
        if (!is_readable(job, from + i, SOURCE_BYTES)) continue;
        *(local source_t*)(staged + to + i) = *(global const source_t*)(source + (from + i));
      }
    }
  }
}

// Fills a vector, from element `index` on of the row that starts at `start` in local memory.
INLINE void gather(const arguments* job, const tile_shape* tile, global const uint2* table, local const uchar* staged,
                   uint start, uint channel, uint index, uint* words) {
  const bool wraps = READS == WRAPPING;
  const uint c = wraps ? split(&index, tile->inner) : 0;
  start += c * tile->pitches[0] + index * tile->pitches[1];
  channel += c * tile->channels[0] + index * tile->channels[1];
  const uint step = wraps ? tile->pitches[0] : tile->pitches[1];
  const uint channel_step = wraps ? tile->channels[0] : tile->channels[1];
  const uint carry = tile->pitches[1] - tile->inner.count * step;
  const uint channel_carry = tile->channels[1] - tile->inner.count * channel_step;
  const uint reciprocal = (tile->inner.magic >> 11) + 1;
  UNROLLED for (uint lane = 0; lane < LANES; ++lane) {
    const uint carries = wraps && lane != 0 ? (c + lane) * reciprocal >> 20 : 0;
    const uint offset = start + lane * step + carries * carry;
    const uint own = channel + (CHANNEL_VARIES ? lane * channel_step + carries * channel_carry : 0);
    const source_t raw = *(local const source_t*)(staged + SKEWED(offset));
    PUT(DESTINATION_BYTES, words, lane, CONVERT(raw, parameters_of(job, table, own)));
  }
}

kernel void copy(COPY_PARAMETERS, BLOCK(tile_shape, tile), local uint4* memory) {
  FETCH(arguments, job)
  FETCH(tile_shape, tile)
  local uchar* const staged = (local uchar*)memory;
  place at = start_of(&job);
  offset_t group = (offset_t)get_group_id(0);
  const offset_t faster = enter(&at, &job.loops[0], &group);
  const offset_t slower = enter(&at, &job.loops[1], &group);
  const offset_t layers_left = (offset_t)tile.z_extent - enter(&at, &job.loops[2], &group) * tile.layers;
  const offset_t rows_left = (offset_t)tile.y_extent - (tile.x_first ? slower : faster) * tile.rows.count;
  const offset_t along_row = (tile.x_first ? faster : slower) * tile.row_vectors.count * LANES;
  ENTER_FROM(3, at, job, group)

  const offset_t corner = at.from + (offset_t)tile.corner;
  if (corner - (offset_t)tile.inside_first < (offset_t)tile.inside_count) {
    stage(&tile, source + job.source_base, corner, staged);
  } else {
    stage_within_span(&job, &tile, source + job.source_base, corner, staged);
  }
  barrier(CLK_LOCAL_MEM_FENCE);

  for (uint number = (uint)get_local_id(0); number < tile.stores; number += (uint)get_local_size(0)) {
    uint z = number;
    const uint index = LANES * split(&z, tile.row_vectors);
    const uint y = split(&z, tile.rows);
    if (y >= rows_left || z >= layers_left) continue;
    const offset_t to = at.to + y * (offset_t)tile.y_to + z * (offset_t)tile.z_to + index * DESTINATION_BYTES;
    const uint early = lanes_past(to);
    if (along_row + index >= (offset_t)job.along.extent + early) continue;
    uint words[DESTINATION_WORDS];
    gather(&job, &tile, table, staged, (uint)corner % 16 + tile.origin + y * tile.pitches[2] + z * tile.pitches[3],
           at.channel + y * tile.channels[2] + z * tile.channels[3], index + tile.halo - early, words);
    store_vector(destination + job.destination_base + (to - early * DESTINATION_BYTES), words,
                 along_row + index - early, (offset_t)job.along.extent);
  }
}
)";

}  // namespace haft::detail::gpu
