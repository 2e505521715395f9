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
#define C tile.axes[0]
#define X tile.axes[1]
#define Y tile.axes[2]
#define Z tile.axes[3]
#define over(number, by) mul_hi(2u * (number), (by).magic)

// A word of padding after every 2^skew bytes spreads a gather over the memory's banks.
#define WORD_BYTES (SOURCE_BYTES > 4u ? SOURCE_BYTES : 4u)
#define SKEWED(offset) ((offset) + ((offset) >> tile.skew) * WORD_BYTES)

// Where a vector of the tile lies in the source and in local memory, and whether a run needs it.
STRUCT(fetch) { uint from, to; bool is_needed; };

FUNCTION fetch locate(JOB_PARAMETERS uint corner, uint number) {
  uint runs = over(number, tile.runs[0]), along = 16u * (number - runs * tile.runs[0].count);
  uint outer = over(runs, tile.runs[1]), inner = runs - outer * tile.runs[1].count;
  uint from = corner + inner * tile.runs[1].stride + outer * tile.runs[2].stride;
  uint to = corner % 16u + inner * tile.runs[1].pitch + outer * tile.runs[2].pitch;
  return MAKE(fetch, 3)(from / 16u * 16u + along, SKEWED(to / 16u * 16u + along),
                     along < to % 16u + tile.run_bytes);
}

FUNCTION void keep(JOB_PARAMETERS uint to, lane_words words) {
  FOR(i, 16u / WORD_BYTES) store_local(JOB to + i * WORD_BYTES, WORD_BYTES, lane_of(words, i, WORD_BYTES));
}

// A tile at an edge of the tensor reads on as if the tensor did.
FUNCTION void stage(JOB_PARAMETERS uint corner, uint item) {
  for (uint done = 0u; done < tile.loads; done += ROUNDS * GROUP_SIZE) {
    uvec4 vectors[ROUNDS];
    uint places[ROUNDS];
    FOR(turn, ROUNDS) {
      uint number = done + turn * GROUP_SIZE + item;
      places[turn] = ~0u;
      if (number < tile.loads) {
        fetch it = locate(JOB corner, number);
        if (it.is_needed) vectors[turn] = load(JOB it.from, 0u, 16u), places[turn] = it.to;
      }
    }
    FOR(turn, ROUNDS) if (places[turn] != ~0u) keep(JOB places[turn], with_lane(no_lanes(), 0u, 16u, vectors[turn]));
  }
}

// For a tile that would so leave the source's span.
FUNCTION void stage_within_span(JOB_PARAMETERS uint corner, uint item) {
  ROLLED for (uint number = item; number < tile.loads; number += GROUP_SIZE) {
    fetch it = locate(JOB corner, number);
    if (!it.is_needed || it.from >= job.source_begin + job.source_span) continue;
    lane_words words = no_lanes();
    if (is_readable(JOB it.from, 16u)) {
      words = with_lane(words, 0u, 16u, load(JOB it.from, 0u, 16u));
    } else {
      FOR(i, 16u / SOURCE_BYTES) {
        uint from = it.from + i * SOURCE_BYTES;
        uvec4 value = is_readable(JOB from, SOURCE_BYTES) ? load(JOB from, 0u, SOURCE_BYTES) : uvec4(0u, 0u, 0u, 0u);
        words = with_lane(words, i, SOURCE_BYTES, value);
      }
    }
    keep(JOB it.to, words);
  }
}

// A vector, from element `index` on of the row that starts at `first` in local memory.
FUNCTION lane_words gather(JOB_PARAMETERS uint first, uint channel, uint index) {
  bool wraps = READS == WRAPPING;
  uint x = wraps ? over(index, C) : index, c = wraps ? index - x * C.count : 0u;
  first += c * C.pitch + x * X.pitch;
  channel += c * C.channel + x * X.channel;
  uint pitch = wraps ? C.pitch : X.pitch, channel_pitch = wraps ? C.channel : X.channel;
  uint carry = X.pitch - C.count * pitch, channel_carry = X.channel - C.count * channel_pitch;
  uint reciprocal = (C.magic >> 11) + 1u;
  lane_words made = no_lanes();
  FOR(lane, LANES) {
    uint carries = wraps && lane != 0u ? (c + lane) * reciprocal >> 20 : 0u;
    uint from = first + lane * pitch + carries * carry;
    uint own = channel + (CHANNEL_VARIES == 1 ? lane * channel_pitch + carries * channel_carry : 0u);
    made = with_lane(made, lane, DESTINATION_BYTES, convert(JOB load_local(JOB SKEWED(from), SOURCE_BYTES), own));
  }
  return made;
}

FUNCTION void run(JOB_PARAMETERS uint group, uint item) {
  place first = enter(start(JOB group), job.loops[0]), second = enter(first, job.loops[1]);
  place at = enter(second, job.loops[2]);
  uint layers_left = Z.extent - at.index * Z.count;
  uint rows_left = Y.extent - (tile.x_first != 0u ? second.index : first.index) * Y.count;
  uint along_row = (tile.x_first != 0u ? first.index : second.index) * X.count * LANES;
  FOR_LEVELS(3u) at = enter(at, job.loops[level]);
  if (at.rest != 0u) rows_left = 0u;  // a group past the end, which has wrapped around to some other tile

  uint corner = at.from + tile.corner;
  if (corner - tile.inside_first < tile.inside_count) {
    stage(JOB corner, item);
  } else {
    stage_within_span(JOB corner, item);
  }
  wait_for_group();

  for (uint number = item; number < tile.stores; number += GROUP_SIZE) {
    uint rows = over(number, X), index = LANES * (number - rows * X.count);
    uint z = over(rows, Y), y = rows - z * Y.count;
    if (y >= rows_left || z >= layers_left) continue;
    uint to = at.to + y * Y.stride + z * Z.stride + index * DESTINATION_BYTES;
    uint early = lanes_past(to);
    if (along_row + index >= job.lanes.extent + early) continue;
    lane_words made = gather(JOB corner % 16u + tile.origin + y * Y.pitch + z * Z.pitch,
                             at.channel + y * Y.channel + z * Z.channel, index + tile.halo - early);
    store_vector(JOB to - early * DESTINATION_BYTES, made, along_row + index - early);
  }
}
)";

}  // namespace haft::detail::gpu
