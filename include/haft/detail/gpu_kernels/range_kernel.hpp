// The kernel that finds each block's range, and writes its scale or its zero point as copy/scale_rule.hpp says.
#pragma once

#include <string_view>

namespace haft::detail::gpu {

/// The first loops run through a block, and the others from one to the next. A team of work-items shares each block.
/// The bits of sizes are in the order of their values, so it compares those.
inline constexpr std::string_view range_source = R"(
FUNCTION place place_in_block(JOB_PARAMETERS uint block_number, uint nth) {
  place at = start(JOB block_number * narrow.block_size + nth);
  FOR_LEVELS(0u) at = enter(at, job.loops[level]);
  return at;
}

FUNCTION uint scale_for(JOB_PARAMETERS uint size) {
  uint type = narrow.scale_type, lower = exponent_of(narrow.steps) - 127u;
  uint made = exact_quotient(size, narrow.steps);
  if (bytes_of(type) == 2u) made = encode_float(real_of(made), 16, exponent_bits_of(type)).x;
  return bytes_of(type) == 1u ? min(max(size >> 23, lower) - lower, 254u)
                              : min(made, type == F32 ? 0x7f7fffffu : type == F16 ? 0x7bffu : 0x7f7fu);
}

FUNCTION void run(JOB_PARAMETERS SOURCE_PARAMETERS uint group, uint item) {
  uint block_number = (group * GROUP_SIZE + item) / narrow.team, member = item % narrow.team, below = 0u, above = 0u;
  bool is_block = block_number < narrow.blocks;
  ROLLED for (uint nth = member; is_block && nth < narrow.block_size; nth += narrow.team) {
    uint single = single_of(load_element(JOB place_in_block(JOB block_number, nth).from).x, SOURCE_TYPE);
    uint size = exponent_of(single) == 255u ? 0u : single & 0x7fffffffu;
    below = max(below, single >> 31 != 0u ? size : 0u);
    above = max(above, single >> 31 != 0u ? 0u : size);
  }
  store_local(JOB 8u * item, 8u, uvec4(below, above, 0u, 0u));
  wait_for_group();
  if (is_block && member == 0u) {
    ROLLED for (uint other = 1u; other < narrow.team; ++other) {
      uvec4 found = load_local(JOB 8u * (item + other), 8u);
      below = max(below, found.x);
      above = max(above, found.y);
    }
    uint made = scale_for(JOB narrow.zero_bits != 0u ? nearest_single(sum(real_of(below), real_of(above))) : max(below, above));
    if (narrow.finds_zero_points != 0u) {
      int low = -int(flip_of(narrow.code_type, narrow.code_bits));
      made = code_for(exact_quotient(below, single_of(made, narrow.scale_type)), low, narrow.code_type, narrow.code_bits);
    }
    store_element(JOB place_in_block(JOB block_number, 0u).to, uvec4(made, 0u, 0u, 0u));
  }
}
)";

}  // namespace haft::detail::gpu
