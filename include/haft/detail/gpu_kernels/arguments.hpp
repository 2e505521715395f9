// The values that a kernel is launched with, and how it finds its place from them.
#pragma once

#include <haft/detail/gpu_kernels/loops.hpp>

#include <array>
#include <bit>
#include <cstdint>
#include <string_view>

namespace haft::detail::gpu {

// The kernels' names for types. Offsets and steps are unsigned, so a step backwards wraps around.
using uint = std::uint32_t;
using uvec4 = std::array<uint, 4>;

constexpr uint wrapped(std::int64_t value) noexcept { return static_cast<uint>(value); }

/// Declares a struct here, and keeps its text for the kernels. Structs and vectors come first, so that C++, OpenCL C
/// and GLSL's std140 all lay it out alike.
#define HAFT_KERNEL_STRUCT(name, ...)                                                 \
  struct alignas(16) name {                                                           \
    __VA_ARGS__                                                                       \
    static constexpr std::string_view text = "STRUCT(" #name ") {" #__VA_ARGS__ "};"; \
  }

// clang-format off
// NOLINTBEGIN(*-avoid-c-arrays)
// (mul_hi(n, magic) + n) >> shift is n / extent, for any n whose top bit is clear. `more` steps through zero points.
HAFT_KERNEL_STRUCT(loop_argument, uint extent, from, to, channel, magic, shift, more;);

HAFT_KERNEL_STRUCT(copy_arguments,
  loop_argument loops[9];
  loop_argument lanes;    // the loop along which a work-item takes neighbouring elements
  uvec4 scales, offsets;  // the bits of the first four channels' scales, and of their biases or zero points
  uvec4 pattern;
  uvec4 bases;                     // where the two ranges start in their buffers, in 64 bits; offsets count from there
  uint from, to;                   // where the loops start
  uint source_begin, source_span;  // what may be read
  uint rank, channel, last_channel;
  uint source_type, destination_type, kind, reads;
  uint zero;  // always 0, but a compiler cannot know that; see `unfused`
);

// A loop within a tile. mul_hi(2 * n, magic) is n / count, for both below 2^15.
HAFT_KERNEL_STRUCT(tile_loop,
  uint extent, stride;  // in the whole tensor
  uint count, magic;
  uint pitch, channel;  // the steps through local memory, and through the lists
);

// tile_kernel.hpp explains the terms.
HAFT_KERNEL_STRUCT(tile_shape,
  tile_loop axes[4];                // c, x, y and z, with the destination's strides; x counts vectors
  tile_loop runs[3];                // the vectors of a run, and two loops over runs, with the source's strides
  uint corner;                      // from a tile's origin to the start of its first run
  uint inside_first, inside_count;  // the corners from which all of a tile is within the source's span
  uint run_bytes, loads, stores, origin, skew, x_first;
  uint halo;  // in elements of a row
);

// One picture's job. resample_kernel.hpp fills it, and reads it from here or from 13 rows of a table.
HAFT_KERNEL_STRUCT(picture_record,
  uvec4 axes[4];  // x and y of each size class: the first position and the step, each as whole samples and a fraction
  uvec4 lasts;    // the last sample along each of those
  uvec4 visible, gains, mixes;
  uvec4 walks[3];
  uvec4 low_bases, high_bases;  // of each component's source; their fourth words have the colour's flags and the filter
);

HAFT_KERNEL_STRUCT(resample_shape,
  loop_argument row, channel;
  picture_record picture;  // of a launch that has no table
  uvec4 border;
  uint rows, band, channels, first_record;
  uint sample_bytes, is_wide, is_reversed;
  uint per_fraction;  // the bits of 2^-32, or of 0 for the nearest filter
);

// For 4-bit elements and block scales. A code is a quantized value.
HAFT_KERNEL_STRUCT(narrow_shape,
  uvec4 bases;  // of the scales and the zero points
  uint source_bits, destination_bits, code_bits, zero_bits;
  uint scale_type, code_type;
  uint zero_from, zero_point;
  uint halves;  // which halves of a byte may be written, as two flags
  uint team, blocks, block_size, steps, finds_zero_points;  // for range_kernel.hpp
);
// NOLINTEND(*-avoid-c-arrays)
// clang-format on
#undef HAFT_KERNEL_STRUCT
static_assert(max_loops == 9, "the kernels have as many");
static_assert(sizeof(picture_record) == 13 * sizeof(uvec4), "likewise");

/// Lists of up to this many values travel with the arguments.
inline constexpr std::size_t short_list = 4;

inline loop_argument argument_of(const loop& given) noexcept {
  const uint extent = wrapped(given.extent);
  const auto shift = static_cast<uint>(32 - std::countl_zero(extent - 1));
  const auto magic = static_cast<uint>((((std::uint64_t{1} << shift) - extent) << 32) / extent + 1);
  return {extent, wrapped(given.from), wrapped(given.to), wrapped(given.channel), magic, shift, 0};
}

/// Kernels index the arguments only by constants. Otherwise compilers copy all of them to each work-item's stack.
inline constexpr std::string_view place_source = R"(
// `rest` is what is left of a work-item's number. If all the loops leave some, the number was past the end.
STRUCT(place) { uint from, to, index, rest, channel; };

FUNCTION place start(JOB_PARAMETERS uint number) {
  return MAKE(place, 5)(job.from, job.to, 0u, number, job.channel);
}

FUNCTION place advance(place at, loop_argument along, uint steps) {
  at.from += steps * along.from;
  at.to += steps * along.to;
  at.channel += steps * along.channel;
  return at;
}

// Takes one loop's index off the low end of the number, and moves there.
FUNCTION place enter(place at, loop_argument along) {
  uint rest = (mul_hi(at.rest, along.magic) + at.rest) >> along.shift;
  at.index = at.rest - rest * along.extent;
  at.rest = rest;
  return advance(at, along, at.index);
}

#define bytes_of(type) ((type) & 255u)
#define SOURCE_BYTES bytes_of(SOURCE_TYPE)
#define DESTINATION_BYTES bytes_of(DESTINATION_TYPE)
#define low_bytes(count) (~0u >> (32u - 8u * (count)))
#define FOR(i, count) UNROLLED for (uint i = 0u; i < (count); ++i)
#define FOR_LEVELS(first) UNROLLED for (uint level = first; level < 9u && level < job.rank; ++level)

FUNCTION uint component(uvec4 of, uint index) {
  return (index & 2u) != 0u ? ((index & 1u) != 0u ? of.w : of.z) : ((index & 1u) != 0u ? of.y : of.x);
}

// The pattern of a fill, from one of its bytes on.
FUNCTION uvec4 pattern_at(JOB_PARAMETERS uint from) {
  uvec4 whole = job.pattern;
  return uvec4(component(whole, from / 4u) >> (from % 4u * 8u), component(whole, from / 4u + 1u), whole.z, whole.w);
}
)";

}  // namespace haft::detail::gpu
