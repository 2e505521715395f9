// The block of values that every copy kernel takes, as the host and as OpenCL C declare it, and how kernels read it.
#pragma once

#include <haft/detail/gpu_kernels/loops.hpp>

#include <array>
#include <bit>
#include <cstdint>
#include <string_view>

namespace haft::detail::gpu {

/// Lists of up to this many values travel with the kernel's arguments.
inline constexpr std::size_t short_list = 4;

constexpr std::uint64_t wrapped(std::int64_t value) noexcept { return static_cast<std::uint64_t>(value); }
constexpr std::uint32_t wrapped32(std::int64_t value) noexcept { return static_cast<std::uint32_t>(value); }

/// With these, (mul_hi(n, magic) + n) >> shift is n / value, for any n whose top bit is clear.
struct divisor {
  std::uint64_t magic = 0;
  std::uint32_t shift = 0;

  divisor(std::uint64_t value, bool wide) noexcept
      : shift(static_cast<std::uint32_t>(64 - std::countl_zero(value - 1))) {
    std::uint64_t rest = (std::uint64_t{1} << shift) - value;
    if (wide) {
      for (int bit = 0; bit < 64; ++bit) {
        rest *= 2;
        magic = 2 * magic + (rest >= value ? 1 : 0);
        if (rest >= value) rest -= value;
      }
    } else {
      magic = (rest << 32) / value;
    }
    ++magic;
  }
};

/// Offsets and strides are in bytes, and unsigned: a step backwards wraps around.
struct loop_argument {
  std::uint64_t extent, magic, from, to;
  std::uint32_t shift, channel;

  /// Without the divisor.
  static loop_argument of(const loop& given) noexcept {
    return {wrapped(given.extent), 0, wrapped(given.from), wrapped(given.to), 0, wrapped32(given.channel)};
  }
};

struct alignas(8) copy_arguments {
  std::array<loop_argument, max_loops> loops;
  std::uint64_t source_base, destination_base;
  std::uint64_t from, to;                   ///< Where the loops start, from those bases.
  std::uint64_t source_begin, source_span;  ///< What may be read.
  std::uint64_t count;                      ///< The product of the loops' extents.
  /// The loop along which a work-item takes several elements: a row, for the kernels that write vectors.
  loop_argument along;
  std::uint32_t rank, channel, last_channel, along_level;
  std::uint32_t source_type, destination_type, kind, unused;
  std::array<std::uint32_t, short_list> scales, offsets;
  std::array<std::uint32_t, 4> pattern;

  /// Adds a loop around those that are there.
  void add(const loop& outer, bool wide) noexcept {
    const divisor by(wrapped(outer.extent), wide);
    loop_argument& added = loops[rank++] = loop_argument::of(outer);
    added.magic = by.magic;
    added.shift = by.shift;
    count *= wrapped(outer.extent);
  }

  /// With the operands' places, and no loops yet.
  static copy_arguments around(const copy_loops& job) noexcept {
    copy_arguments made{};
    made.source_base = wrapped(job.source.base());
    made.destination_base = wrapped(job.destination.base());
    made.from = wrapped(job.source.origin) - made.source_base;
    made.to = wrapped(job.destination.origin) - made.destination_base;
    made.source_begin = wrapped(job.source.begin) - made.source_base;
    made.source_span = wrapped(job.source.end - job.source.begin);
    made.count = 1;
    made.channel = wrapped32(job.first_channel);
    return made;
  }
};
static_assert(max_loops == 9 && short_list == 4 && sizeof(copy_arguments) == 536, "the kernels declare it too");

/// Kernels index the block only by constants. Otherwise compilers copy all of it to each work-item's stack.
inline constexpr std::string_view arguments_source = R"(
#pragma OPENCL FP_CONTRACT OFF
#ifdef __clang__
#pragma clang diagnostic ignored "-Weverything"
#endif
#if OPTIMISES
#define INLINE static inline __attribute__((always_inline))
#define UNROLLED _Pragma("unroll")
#define ROLLED _Pragma("unroll 1")
#else
#define INLINE static
#define UNROLLED
#define ROLLED
#endif

#if WIDE
typedef ulong offset_t;
#else
typedef uint offset_t;
#endif

typedef struct {
  ulong extent, magic, from, to;
  uint shift, channel;
} loop;

typedef struct {
  loop loops[9];
  ulong source_base, destination_base, from, to, source_begin, source_span, count;
  loop along;
  uint rank, channel, last_channel, along_level, source_type, destination_type, kind, unused;
  uint scales[4], offsets[4], pattern[4];
} arguments;

// A kernel takes a block by value, or fetches it from a buffer where the device allows too few bytes of arguments.
#if BLOCKS_FIT
#define BLOCK(type, name) const type name
#define FETCH(type, name)
#else
#define BLOCK(type, name) global const type* name##_buffer
#define FETCH(type, name) const type name = *name##_buffer;
#endif

#define COPY_PARAMETERS \
  global const uchar* source, global uchar* destination, global const uint2* table, BLOCK(arguments, job)

typedef struct {
  offset_t from, to;
  uint channel;
} place;

INLINE place start_of(const arguments* job) {
  const place start = {(offset_t)job->from, (offset_t)job->to, job->channel};
  return start;
}

INLINE void advance(place* at, const loop* along, offset_t steps) {
  at->from += steps * (offset_t)along->from;
  at->to += steps * (offset_t)along->to;
  at->channel += (uint)steps * along->channel;
}

// Takes one loop's index off the low end of a number, and moves there.
INLINE offset_t enter(place* at, const loop* along, offset_t* number) {
  const offset_t rest = (mul_hi(*number, (offset_t)along->magic) + *number) >> along->shift;
  const offset_t index = *number - rest * (offset_t)along->extent;
  advance(at, along, index);
  *number = rest;
  return index;
}

// The same for all the loops from one on.
#define ENTER_FROM(first, at, job, number)                 \
  UNROLLED for (uint level = first; level < 9; ++level) {  \
    if (level >= (job).rank) break;                        \
    enter(&(at), &(job).loops[level], &(number));          \
  }

// The bits of a channel's scale, and of its bias or zero point. Any channel may be asked for.
INLINE uint2 parameters_of(const arguments* job, global const uint2* table, uint channel) {
  const uint2 first = (uint2)(job->scales[0], job->offsets[0]), second = (uint2)(job->scales[1], job->offsets[1]);
  const uint2 third = (uint2)(job->scales[2], job->offsets[2]), fourth = (uint2)(job->scales[3], job->offsets[3]);
  if (LISTS == NO_LISTS) return first;
  if (LISTS == LONG_LISTS) return table[min(channel, job->last_channel)];
  return (channel & 2) ? ((channel & 1) ? fourth : third) : ((channel & 1) ? second : first);
}
)";

}  // namespace haft::detail::gpu
