// The kernel that converts or fills 4-bit elements, and that quantizes and dequantizes with block scales.
#pragma once

#include <string_view>

namespace haft::detail::gpu {

/// With several lanes, a work-item makes whole aligned bytes of the destination, in the device's floats. Where those
/// might not give the host's bits, it starts again and takes one element at a time.
inline constexpr std::string_view narrow_kernel_source = R"(
#define SCALED (int(SOURCES) == 3)
#define BY_WORD (READS == SHIFTED || READS == ALTERNATE)
#define LANE_BITS (READS == ALTERNATE ? 8u : SOURCE_BITS)
#define SCALE_BYTES bytes_of(SCALE_TYPE)

FUNCTION uint scale_at(JOB_PARAMETERS SOURCE_PARAMETERS uint at, uint more, uint bytes) {
  sample_memory scales = find_samples(JOB SOURCE_ARGUMENTS 2u, narrow.bases.y, narrow.bases.x);
  return load_sample(samples_after(samples_after(scales, at), more), bytes);
}

FUNCTION int zero_point_at(JOB_PARAMETERS SOURCE_PARAMETERS uint at) {
  int found = int(narrow.zero_point);
  if (int(HAS_ZERO_POINTS) == 1) {
    sample_memory all_zeros = find_samples(JOB SOURCE_ARGUMENTS 1u, narrow.bases.w, narrow.bases.z);
    uint raw = load_sample(samples_after(all_zeros, byte_at(at, narrow.zero_bits)), 1u);
    found = integer_of(own_bits(raw, at, narrow.zero_bits), narrow.code_type, narrow.zero_bits);
  }
  return found;
}

FUNCTION uvec4 convert_carrier(JOB_PARAMETERS uvec4 raw, uint channel) {
  if (SOURCE_BITS == 4u) raw.x = uint(integer_of(raw.x, SOURCE_TYPE, 4u)) & 255u;
  uvec4 made = convert(JOB raw, channel);
  if (DESTINATION_BITS == 4u && class_of(DESTINATION_TYPE) != FLOATING) {
    made.x = saturated(integer_of(made.x & 255u, DESTINATION_TYPE, 8u), DESTINATION_TYPE, 4u);
  }
  return made;
}

// An integer is added to the low bits of 1.5 * 2^23, which is quicker than a conversion.
FUNCTION float value_of_code(JOB_PARAMETERS uint raw, int zero_point) {
  uint flip = flip_of(SOURCE_TYPE, SOURCE_BITS);
  return class_of(SOURCE_TYPE) == FLOATING
             ? as_float(from_minifloat(raw, SOURCE_TYPE))
             : as_float((0x4b400000u | raw) ^ flip) - as_float(0x4b400000u + flip + uint(zero_point));
}

FUNCTION uint scale_exactly(JOB_PARAMETERS uint raw, uint scale, int zero_point) {
  uint made;
  if (KIND == QUANTIZE) {
    made = code_for(exact_quotient(single_of(raw, SOURCE_TYPE), scale), zero_point, DESTINATION_TYPE, DESTINATION_BITS);
  } else {
    float value = value_of_code(JOB raw, zero_point);
    made = IEEE_FLOATS == 1 ? as_uint(value * as_float(scale)) : nearest_single(product(real_of(as_uint(value)), real_of(scale)));
    if (DESTINATION_TYPE != F32) made = encode_float(real_of(made), 16, exponent_bits_of(DESTINATION_TYPE)).x;
  }
  return made;
}

FUNCTION void run_element(JOB_PARAMETERS SOURCE_PARAMETERS uint number, uint lane) {
  place at = advance(start(JOB number), job.lanes, lane);
  uint zero_at = narrow.zero_from + lane * job.lanes.more;
  FOR_LEVELS(0u) {
    at = enter(at, job.loops[level]);
    zero_at += at.index * job.loops[level].more;
  }
  if (at.rest == 0u) {
    uvec4 value = READS == PATTERN ? job.pattern : load_element(JOB at.from);
    if (SCALED) {
      uint scale = single_of(scale_at(JOB SOURCE_ARGUMENTS at.channel, 0u, SCALE_BYTES), SCALE_TYPE);
      value.x = scale_exactly(JOB value.x, scale, zero_point_at(JOB SOURCE_ARGUMENTS zero_at));
    } else {
      value = convert_carrier(JOB value, at.channel);
    }
    store_element(JOB at.to, value);
  }
}

// A float of 8 or 4 bits, whose digits are put in their place in an f16.
FUNCTION float unpack_minifloat(uint raw, uint type) {
  MINIFLOAT(type);
  uint size = raw & ((1u << sign_place) - 1u);
  float value = unpack_half(size << (10u - fraction_bits) | raw >> sign_place << 15) * as_float((142u - bias) << 23);
  return exponent_bits == 4u && size > largest ? as_float(0x7fc00000u) : value;
}

// Gives the code or the real number, and then 1 if the device's floats may have made that wrong. With `packs_halves`
// an f16 is left as a float.
FUNCTION uvec2 scale_in_floats(JOB_PARAMETERS uint raw, uint stored_scale, int zero_point, bool packs_halves) {
  uint made, scale = packs_halves && SCALE_TYPE == F16 ? as_uint(unpack_half(stored_scale)) : single_of(stored_scale, SCALE_TYPE);
  bool is_sure = true;
  if (KIND == DEQUANTIZE) {
    bool unpacks = packs_halves && class_of(SOURCE_TYPE) == FLOATING;
    float value = unpacks ? unpack_minifloat(raw, SOURCE_TYPE) : value_of_code(JOB raw, zero_point);
    float scaled = value * as_float(scale);
    bool has_nan = IEEE_FLOATS == 1 ? !(EXACT_HALVES == 1 && DESTINATION_TYPE == F16)
                                    : class_of(SOURCE_TYPE) == FLOATING && SOURCE_BITS == 8u;
    made = packs_halves && DESTINATION_TYPE != BF16
               ? as_uint(scaled)
               : from_single(JOB as_uint(scaled), has_nan && (is_nan(value) || is_nan(scaled))).x;
    // No product with such a scale is a denormal.
    is_sure = IEEE_FLOATS == 1 || exponent_of(scale) - 20u < 235u || scale << 1 == 0u;
  } else if (IEEE_FLOATS == 1) {
    made = code_for(exact_quotient(single_of(raw, SOURCE_TYPE), scale), zero_point, DESTINATION_TYPE, DESTINATION_BITS);
  } else {
    // The quotient may be a few ulps off, which does no harm if those on both sides of it give one code.
    uint single = single_of(raw, SOURCE_TYPE), negative = (single ^ scale) & 0x80000000u;
    uint size = clamp(as_uint(as_float(single) / as_float(scale)) & 0x7fffffffu, 0x10000000u, 0x70000000u);
    made = code_for(negative | (size - 8u), zero_point, DESTINATION_TYPE, DESTINATION_BITS);
    is_sure = made == code_for(negative | (size + 8u), zero_point, DESTINATION_TYPE, DESTINATION_BITS) &&
              exponent_of(scale) - (127u - 40u) <= 80u && exponent_of(single) != 255u;
  }
  return uvec2(made, uint(!is_sure));
}

// Up to 64 bits from an element on. It loads only words that have some of them.
FUNCTION uvec2 load_lanes(JOB_PARAMETERS uint at) {
  uint first = byte_at(at, SOURCE_BITS) / 4u * 4u, shift = at * SOURCE_BITS % 32u;
  uint last = first + (shift + (LANES - 1u) * LANE_BITS) / 32u * 4u;
  uint low = load(JOB first, 0u, 4u).x, high = load(JOB last, 0u, 4u).x;
  uint middle = LANES * LANE_BITS > 32u ? load(JOB first, 4u, 4u).x : high;
  return uvec2(funnel(low, middle, shift), funnel(middle, high, shift));
}

// Gives a bit for each round that it has left undone.
FUNCTION uint run_lanes(JOB_PARAMETERS SOURCE_PARAMETERS uint group, uint item, bool packs_halves) {
  place places[ROUNDS];
  uint zeros_at[ROUNDS], scales[ROUNDS * LANES], undone = 0u;
  int zero_points[ROUNDS * LANES];
  uvec4 values[ROUNDS * LANES];
  FOR(turn, ROUNDS) {
    places[turn] = start(JOB (group * ROUNDS + turn) * GROUP_SIZE + item);
    zeros_at[turn] = narrow.zero_from;
  }
  FOR_LEVELS(0u) FOR(turn, ROUNDS) {
    places[turn] = enter(places[turn], job.loops[level]);
    zeros_at[turn] += places[turn].index * job.loops[level].more;
  }
  // A number past the end has wrapped around to some other elements, which may be read.
  FOR(turn, ROUNDS) {
    uvec2 loaded = BY_WORD ? load_lanes(JOB places[turn].from) : SMALL(0u);
    uint word = 0u;
    FOR(lane, LANES) {
      uint nth = turn * LANES + lane, bit = lane * LANE_BITS;
      uint own = (bit < 32u ? loaded.x : loaded.y) >> (bit % 32u) & (SOURCE_BITS == 4u ? 15u : 255u);
      values[nth] = BY_WORD ? uvec4(own, 0u, 0u, 0u) : READS == PATTERN ? job.pattern
                                                     : load_element(JOB places[turn].from + lane * job.lanes.from);
      if (SCALED && (lane == 0u || CHANNEL_VARIES == 1)) {
        uint at = places[turn].channel, more = lane * SCALE_BYTES;
        if (PACKS == 1u && more % 4u == 0u) word = scale_at(JOB SOURCE_ARGUMENTS at, more, 4u);
        scales[nth] = PACKS == 1u ? word >> (more % 4u * 8u) & low_bytes(max(SCALE_BYTES, 1u))
                                  : scale_at(JOB SOURCE_ARGUMENTS at + lane * job.lanes.channel, 0u, SCALE_BYTES);
        zero_points[nth] = zero_point_at(JOB SOURCE_ARGUMENTS zeros_at[turn] + lane * job.lanes.more);
      }
    }
  }
  FOR(turn, ROUNDS) {
    uint words[4], doubts = 0u, before = 0u;
    FOR(i, 4u) words[i] = 0u;
    FOR(lane, LANES) {
      uint nth = turn * LANES + lane, bit = lane * DESTINATION_BITS, which = CHANNEL_VARIES == 1 ? nth : turn * LANES;
      uvec4 made = values[nth];
      if (SCALED) {
        uvec2 both = scale_in_floats(JOB made.x, scales[which], zero_points[which], packs_halves);
        made.x = both.x;
        doubts |= both.y;
      } else {
        made = convert_carrier(JOB made, places[turn].channel + lane * job.lanes.channel);
      }
      if (!packs_halves || DESTINATION_TYPE != F16) {
        words[bit / 32u % 4u] |= (made.x & ~0u >> (32u - min(DESTINATION_BITS, 32u))) << (bit % 32u);
      } else if (lane % 2u == 1u) {
        words[bit / 32u % 4u] = pack_halves(as_float(before), as_float(made.x));
      }
      if (DESTINATION_BITS == 64u) words[(bit / 32u + 1u) % 4u] = made.y;
      before = made.x;
    }
    undone |= doubts << turn;
    if (places[turn].rest == 0u && doubts == 0u) {
      store(JOB byte_at(places[turn].to, DESTINATION_BITS), 0u, LANES * DESTINATION_BITS / 8u,
            uvec4(words[0], words[1], words[2], words[3]));
    }
  }
  return undone;
}

FUNCTION void run(JOB_PARAMETERS SOURCE_PARAMETERS uint group, uint item) {
  uint undone = 1u;
  if (LANES > 1u && SCALED && KIND == DEQUANTIZE && packs_halves_exactly()) {
    undone = run_lanes(JOB SOURCE_ARGUMENTS group, item, true);
  } else if (LANES > 1u) {
    undone = run_lanes(JOB SOURCE_ARGUMENTS group, item, false);
  }
  if (LANES == 1u || (SCALED && IEEE_FLOATS == 0 && undone != 0u)) {
    ROLLED for (uint i = 0u; i < ROUNDS * LANES; ++i) {
      uint number = (group * ROUNDS + i / LANES) * GROUP_SIZE + item;
      if ((undone >> (i / LANES) & 1u) != 0u) run_element(JOB SOURCE_ARGUMENTS number, i % LANES);
    }
  }
}
)";

}  // namespace haft::detail::gpu
