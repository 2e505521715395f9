// What each language needs in order to compile the kernels' one source.
//
// That source is what C and GLSL have in common. It has no pointers and no 64-bit integers, writes a cast as `uint(x)`,
// and gives every unsigned literal its `u`. Its functions return only at their end, since NVIDIA's GLSL compiler keeps
// all the code after a `return`, even one that is always taken. A prelude supplies the rest:
//
// - FUNCTION, STRUCT and MAKE declare things, and UNROLLED and ROLLED are hints for loops.
// - `job`, `tile`, `shape`, `narrow` and `table` are the arguments and a long list. Where they cannot be globals, a
//   function declares them with JOB_PARAMETERS and passes them on with JOB.
// - `load`, `store`, `load_local` and `store_local` move 1, 2, 4, 8 or 16 aligned bytes in a uvec4, and `store` also 3
//   within a word. Their `more` is a constant to add to the offset, which costs nothing there. `store_half` replaces
//   4 bits of a byte that no other work-item writes.
// - A kernel that resamples or has block scales has several sources, which `run` declares with SOURCE_PARAMETERS.
//   `find_samples` gives one of those as a `sample_memory`, `samples_after` moves that on by a number of bytes, and
//   `load_sample` takes 1, 2 or 4 bytes.
// - GROUP_SIZE, `wait_for_group`, and an entry point that calls `run` with the group's number and the item's.
// - A few functions on numbers, under OpenCL's names where it has them.
#pragma once

#include <string_view>

namespace haft::detail::gpu {

inline constexpr std::string_view opencl_prelude = R"(
#pragma OPENCL FP_CONTRACT OFF
#ifdef __clang__
#pragma clang diagnostic ignored "-Weverything"
#endif
#if OPTIMISES
#define FUNCTION static inline __attribute__((always_inline))
#define UNROLLED _Pragma("unroll")
#define ROLLED _Pragma("unroll 1")
#else
#define FUNCTION static
#define UNROLLED
#define ROLLED
#endif
#define STRUCT(name) typedef struct name name; struct __attribute__((aligned(16))) name
#define MAKE(name, members) (name)MEMBERS_##members  // OpenCL C 1.2 has no variadic macros
#define MEMBERS_3(a, b, c) {a, b, c}
#define MEMBERS_4(a, b, c, d) {a, b, c, d}
#define MEMBERS_5(a, b, c, d, e) {a, b, c, d, e}

typedef uint2 uvec2;
typedef uint4 uvec4;
#define int(x) ((int)(x))
#define uint(x) ((uint)(x))
#define float(x) ((float)(x))
#define uvec2(x, y) ((uint2)(x, y))
#define uvec4(x, y, z, w) ((uint4)(x, y, z, w))

ARGUMENT_TYPES
STRUCT(kernel_arguments) { ARGUMENTS };
#define JOB_PARAMETERS const kernel_arguments* launch, global const uchar* source, global uchar* destination, \
                       global const uvec2* table, local uchar* staged,
#define JOB launch, source, destination, table, staged,
#define job launch->job
#define tile launch->tile
#define shape launch->shape
#define narrow launch->narrow

#define READ(space, at)                                   \
  if (bytes == 16) return *(space uint4*)(at);            \
  if (bytes == 8) return (uint4)(*(space uint2*)(at), 0, 0); \
  return (uint4)(bytes == 4 ? *(space uint*)(at) : bytes == 2 ? *(space ushort*)(at) : *(at), 0, 0, 0)
#define WRITE(space, at)                                  \
  if (bytes == 16) *(space uint4*)(at) = value;           \
  if (bytes == 8) *(space uint2*)(at) = value.xy;         \
  if (bytes == 4) *(space uint*)(at) = value.x;           \
  if (bytes == 2) *(space ushort*)(at) = (ushort)value.x; \
  if (bytes == 1) *(at) = (uchar)value.x
FUNCTION uvec4 load(JOB_PARAMETERS uint at, uint more, uint bytes) { READ(global const, source + at + more); }
FUNCTION void store(JOB_PARAMETERS uint at, uint more, uint bytes, uvec4 value) {
  WRITE(global, destination + at + more);
  if (bytes != 3) return;
  *(global ushort*)(destination + at + at % 2) = (ushort)(value.x >> at % 2 * 8);
  destination[at + 2 - at % 2 * 2] = (uchar)(value.x >> (16 - at % 2 * 16));
}
#define store_half(at, by, value) destination[at] = (uchar)((destination[at] & ~(15u << (by))) | (value) << (by))
FUNCTION uvec4 load_local(JOB_PARAMETERS uint at, uint bytes) { READ(local, staged + at); }
FUNCTION void store_local(JOB_PARAMETERS uint at, uint bytes, uvec4 value) { WRITE(local, staged + at); }

#define top_bit(x) (31 - (int)clz(x))
#if WIDE_INTEGERS
#define funnel(low, high, by) ((uint)(upsample(high, low) >> ((by) & 31)))
#else
#define funnel(low, high, by) ((low) >> (by) | (high) << 1 << (31u - (by)))
#endif
#define address(high, low) ((size_t)(high) << 16 << 16 | (low))  // a size_t may have only 32 bits
#define is_nan(x) isnan(x)
#define unfused(x) (x)
#if EXACT_HALVES
FUNCTION float from_half(ushort raw) { return vload_half(0, (const half*)&raw); }
FUNCTION uint to_half(float value) {
  ushort raw;
  vstore_half_rte(value, 0, (half*)&raw);
  return raw;
}
#endif
#if DOUBLES
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#define widen_single(raw) as_uint2((double)as_float(raw))
#define narrow_double(raw) as_uint((float)as_double(raw))
#define affine_in_double(raw, scale, bias) as_uint2(as_double(raw) * (double)(scale) + (double)(bias))
#endif

#define DECLARE_SOURCE(slot) global const uchar* source_##slot,
#define PASS_SOURCE(slot) source_##slot,
#define TAKE_SOURCE(slot) , global const uchar* source_##slot
#define PICK_SOURCE(slot) case slot: found = source_##slot; break;
#define SOURCE_PARAMETERS EACH_MORE_SOURCE(DECLARE_SOURCE)
#define SOURCE_ARGUMENTS EACH_MORE_SOURCE(PASS_SOURCE)
typedef struct { global const uchar* base; uint offset; } sample_memory;
FUNCTION sample_memory find_samples(JOB_PARAMETERS SOURCE_PARAMETERS uint slot, uint high, uint low) {
  global const uchar* found = source;
  switch (slot) { EACH_MORE_SOURCE(PICK_SOURCE) default: break; }
  return (sample_memory){found + address(high, low), 0};
}
FUNCTION sample_memory samples_after(sample_memory from, uint bytes) {
  return (sample_memory){from.base, from.offset + bytes};
}
FUNCTION uint load_sample(sample_memory from, uint bytes) {
  if (bytes == 4) return *(global const uint*)(from.base + from.offset);
  return bytes == 2 ? *(global const ushort*)(from.base + from.offset) : from.base[from.offset];
}
#define add_product(sum, a, b) mad(a, b, sum)

#define GROUP_SIZE ((uint)get_local_size(0))
#define wait_for_group() barrier(CLK_LOCAL_MEM_FENCE)
FUNCTION void run(JOB_PARAMETERS SOURCE_PARAMETERS uint group, uint item);

kernel void copy(global const uchar* source, global uchar* destination, global const uvec2* table, local uint4* memory,
#if BLOCKS_FIT
                 const kernel_arguments arguments EACH_MORE_SOURCE(TAKE_SOURCE)) {
#else
                 global const kernel_arguments* in_buffer EACH_MORE_SOURCE(TAKE_SOURCE)) {
  const kernel_arguments arguments = *in_buffer;
#endif
  const kernel_arguments* launch = &arguments;
  run(launch, source + address(job.bases.y, job.bases.x), destination + address(job.bases.w, job.bases.z), table,
      (local uchar*)memory, SOURCE_ARGUMENTS (uint)get_group_id(0), (uint)get_local_id(0));
}
)";

/// For GLSL ES 3.10 and for Vulkan. A launch binds each operand from its base on, and the kernels see it once as words
/// and once as vectors. Both APIs promise only four storage bindings. In Vulkan the two views share one, and in ES a
/// long list takes the place of the source's vectors. For pictures, a second source takes the place of the
/// destination's vectors in ES, and a third that of the table in both. Zero points are a second source, and scales a
/// third.
inline constexpr std::string_view glsl_prelude = R"(
precision highp float;
precision highp int;
#define FUNCTION
#define STRUCT(name) struct name
#define MAKE(name, members) name
#define JOB_PARAMETERS
#define JOB
#define SOURCE_PARAMETERS
#define SOURCE_ARGUMENTS

ARGUMENT_TYPES
#ifdef VULKAN
#define UNROLLED [[unroll]]
#define ROLLED [[dont_unroll]]
#define HAS_SOURCE_VECTORS 1
#define HAS_DESTINATION_VECTORS 1
#define HAS_SECOND_SOURCE 1
#define MOST_SOURCES 3
#define BINDING(in_es, in_vulkan) binding = in_vulkan
layout(local_size_x_id = 0) in;
#else
#define UNROLLED
#define ROLLED
#define HAS_SOURCE_VECTORS ((1 - HAS_TABLE) * (1 - HAS_SOURCE_LIST))
#define HAS_DESTINATION_VECTORS ((1 - RESAMPLES) * (1 - HAS_ZERO_POINTS))
#define HAS_SECOND_SOURCE (SOURCES > 1 && HAS_DESTINATION_VECTORS == 0)
#define MOST_SOURCES SOURCES
#define BINDING(in_es, in_vulkan) binding = in_es
layout(local_size_x = LARGEST_GROUP) in;
#endif
layout(std140, BINDING(0, 4)) uniform block { ARGUMENTS };
#ifdef VULKAN
layout(std140, binding = 4) uniform picture_block { copy_arguments before_shape; resample_shape shape; };
layout(std140, binding = 4) uniform narrow_block { copy_arguments before_narrow; narrow_shape narrow; };
#endif
layout(std430, binding = 0) readonly buffer source_block { uint source[]; };
layout(std430, binding = 1) buffer destination_block { uint destination[]; };
#if HAS_DESTINATION_VECTORS
layout(std430, BINDING(2, 1)) writeonly buffer destination_vector_block { uvec4 destination_vectors[]; };
#endif
#if HAS_SECOND_SOURCE
layout(std430, BINDING(2, 3)) readonly buffer second_block { uint second_source[]; };
#endif
#if MOST_SOURCES > 2
layout(std430, BINDING(3, 2)) readonly buffer third_block { uint third_source[]; };
#endif
#if HAS_TABLE
layout(std430, BINDING(3, 2)) readonly buffer table_block { uvec2 table[]; };
#endif
#if HAS_SOURCE_VECTORS
layout(std430, BINDING(3, 0)) readonly buffer source_vector_block { uvec4 source_vectors[]; };
#endif
shared uint staged[LOCAL_WORDS];

#define WORD(words, index) (bytes > 4u * index ? words[at / 4u + index] : 0u)
// bitfieldExtract takes several instructions on NVIDIA's GPUs.
#define PART(word) ((word) >> (at * 8u & 24u) & (1u << bytes % 4u * 8u) - 1u)
#define READ(words) \
  uvec4(bytes < 4u ? PART(words[at / 4u]) : words[at / 4u], WORD(words, 1u), WORD(words, 2u), WORD(words, 3u))

uvec4 load(uint at, uint more, uint bytes) {
  at += more;
#if HAS_SOURCE_VECTORS
  return bytes == 16u ? source_vectors[at / 16u] : READ(source);
#else
  return READ(source);
#endif
}

// Less than a word is written by atomics, as its other bits may be another invocation's or another tensor's.
void store_bits(uint word, uint first, uint count, uint value) {
  uint own = ((1u << count) - 1u) << first;
  atomicAnd(destination[word], ~own);
  atomicOr(destination[word], value << first & own);
}

void store(uint at, uint more, uint bytes, uvec4 value) {
  at += more;
#if HAS_DESTINATION_VECTORS
  if (bytes == 16u) destination_vectors[at / 16u] = value;
#else
  for (uint i = 0u; i < 4u; ++i) if (bytes == 16u) destination[at / 4u + i] = value[i];
#endif
  if (bytes == 8u) destination[at / 4u + 1u] = value.y;
  if (bytes == 8u || bytes == 4u) destination[at / 4u] = value.x;
  if (bytes < 4u) store_bits(at / 4u, at % 4u * 8u, 8u * bytes, value.x);
}
#define store_half(at, by, value) store_bits((at) / 4u, (at) % 4u * 8u + (by), 4u, value)
uvec4 load_local(uint at, uint bytes) { return READ(staged); }
void store_local(uint at, uint bytes, uvec4 value) {
  for (uint i = 0u; i < 4u; ++i) if (i < bytes / 4u) staged[at / 4u + i] = value[i];
}

#define sample_memory uvec2  // the source, and the offset in it
#define find_samples(slot, high, low) uvec2(slot, 0u)
#define samples_after(from, bytes) uvec2((from).x, (from).y + (bytes))
#define add_product(sum, a, b) ((sum) + (a) * (b))
uint load_sample(uvec2 from, uint bytes) {
  uint slot = from.x, at = from.y, word;
#if MOST_SOURCES > 2
  if (int(SOURCES) > 2 && slot == 2u) word = third_source[at / 4u]; else
#endif
#if HAS_SECOND_SOURCE
  if (int(SOURCES) > 1 && slot == 1u) word = second_source[at / 4u]; else
#endif
  word = source[at / 4u];
  return word >> (at % 4u * 8u) & (bytes == 4u ? ~0u : bytes == 2u ? 0xffffu : 0xffu);
}

#define as_float uintBitsToFloat
#define as_uint floatBitsToUint
#define fabs abs
#define fmin min
#define fmax max
#define rint roundEven
#define pack_halves(low, high) packHalf2x16(vec2(low, high))
#define unpack_half(raw) unpackHalf2x16(raw).x
#define top_bit findMSB
#define funnel(low, high, by) ((low) >> (by) | (high) << 1 << (31u - (by)))
#define is_nan(x) ((as_uint(x) & 0x7fffffffu) > 0x7f800000u)
#define unfused(x) as_float(as_uint(x) | job.zero)
#define copysign(x, like) as_float(as_uint(x) | (as_uint(like) & 0x80000000u))
uint mul_hi(uint a, uint b) {
  uint high, low;
  umulExtended(a, b, high, low);
  return high;
}

#define GROUP_SIZE gl_WorkGroupSize.x
#define wait_for_group() memoryBarrierShared(); barrier()
void run(uint group, uint item);
void main() { run(gl_WorkGroupID.y * gl_NumWorkGroups.x + gl_WorkGroupID.x, gl_LocalInvocationID.x); }
)";

}  // namespace haft::detail::gpu
