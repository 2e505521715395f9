// The kernel for small copies and fills. It takes types as arguments, so that one build serves them all.
#pragma once

#include <string_view>

namespace haft::detail::gpu {

inline constexpr std::string_view universal_source = R"(
INLINE ulong load(global const uchar* at, uint bytes) {
  if (bytes <= 2) return bytes == 1 ? *at : *(global const ushort*)at;
  return bytes == 4 ? *(global const uint*)at : *(global const ulong*)at;
}

INLINE void store(global uchar* at, uint bytes, ulong value) {
  if (bytes == 1) *at = (uchar)value;
  if (bytes == 2) *(global ushort*)at = (ushort)value;
  if (bytes == 4) *(global uint*)at = (uint)value;
  if (bytes == 8) *(global ulong*)at = value;
}

// With no source, the pattern stands for it.
kernel void copy(COPY_PARAMETERS) {
  FETCH(arguments, job)
  offset_t number = (offset_t)get_group_id(0) * (offset_t)get_local_size(0) + (offset_t)get_local_id(0);
  if (number >= job.count) return;
  place at = start_of(&job);
  ENTER_FROM(0, at, job, number)
  global uchar* const to = destination + job.destination_base + at.to;
  const uint4 pattern = (uint4)(job.pattern[0], job.pattern[1], job.pattern[2], job.pattern[3]);
  if (job.source_type == BYTES16) {
    *(global uint4*)to = source ? *(global const uint4*)(source + job.source_base + at.from) : pattern;
    return;
  }
  const ulong raw = source ? load(source + job.source_base + at.from, bytes_of(job.source_type))
                           : as_ulong(at.from < 8 ? pattern.lo : pattern.hi) >> (8 * (at.from % 8));
  const uint2 parameters = table ? table[at.channel] : parameters_of(&job, table, at.channel);
  store(to, bytes_of(job.destination_type), convert(raw, job.source_type, job.destination_type, job.kind, parameters));
}
)";

}  // namespace haft::detail::gpu
