// What CUDA C++ needs in order to compile the kernels' one source. detail/gpu_kernels/preludes.hpp lists the parts.
#pragma once

#include <string_view>

namespace haft::detail::cu {

/// It includes no header, since NVRTC comes with none.
inline constexpr std::string_view prelude = R"(
#define FUNCTION static __device__ __forceinline__
#define UNROLLED _Pragma("unroll")
#define ROLLED _Pragma("unroll 1")
#define STRUCT(name) struct alignas(16) name
#define MAKE(name, members) name MEMBERS
#define MEMBERS(...) {__VA_ARGS__}

typedef unsigned char uchar;
typedef unsigned short ushort;
typedef unsigned uint;
typedef unsigned long long wide;
typedef uint2 uvec2;
typedef uint4 uvec4;
#define uvec2(x, y) make_uint2(x, y)
#define uvec4(x, y, z, w) make_uint4(x, y, z, w)

ARGUMENT_TYPES
STRUCT(kernel_arguments) { ARGUMENTS };
#define JOB_PARAMETERS const kernel_arguments& launch, const uchar* source, uchar* destination, const uvec2* table,
#define JOB launch, source, destination, table,
#define job launch.job
#define tile launch.tile
#define shape launch.shape
#define narrow launch.narrow
extern __shared__ uint4 staged[];

FUNCTION uvec4 read_at(const uchar* at, uint bytes) {
  if (bytes == 16u) return *(const uint4*)at;
  if (bytes != 8u) return uvec4(bytes == 4u ? *(const uint*)at : bytes == 2u ? *(const ushort*)at : *at, 0u, 0u, 0u);
  const uint2 both = *(const uint2*)at;
  return uvec4(both.x, both.y, 0u, 0u);
}
FUNCTION void write_at(uchar* at, uint bytes, uvec4 value) {
  if (bytes == 16u) *(uint4*)at = value;
  if (bytes == 8u) *(uint2*)at = uvec2(value.x, value.y);
  if (bytes == 4u) *(uint*)at = value.x;
  if (bytes == 2u) *(ushort*)at = ushort(value.x);
  if (bytes == 1u) *at = uchar(value.x);
}
FUNCTION uvec4 load(JOB_PARAMETERS uint at, uint more, uint bytes) {
// Where the size is an argument, the compiler may move this load out of a loop, and so out of the test.
#if __CUDA_ARCH__ >= 800 && __CUDACC_VER_MAJOR__ >= 12 && !UNIVERSAL
  if (bytes == 16u) {  // the rest of the cache line comes along, since another group is about to read it
    uvec4 got;
    asm("ld.global.nc.L2::128B.v4.u32 {%0, %1, %2, %3}, [%4];"
        : "=r"(got.x), "=r"(got.y), "=r"(got.z), "=r"(got.w) : "l"(source + at + more));
    return got;
  }
#endif
  return read_at(source + at + more, bytes);
}
FUNCTION void store(JOB_PARAMETERS uint at, uint more, uint bytes, uvec4 value) {
  write_at(destination + at + more, bytes, value);
  if (bytes != 3u) return;
  *(ushort*)(destination + at + at % 2u) = ushort(value.x >> at % 2u * 8u);
  destination[at + 2u - at % 2u * 2u] = uchar(value.x >> (16u - at % 2u * 16u));
}
#define store_half(at, by, value) destination[at] = uchar((destination[at] & ~(15u << (by))) | (value) << (by))
FUNCTION uvec4 load_local(JOB_PARAMETERS uint at, uint bytes) { return read_at((const uchar*)staged + at, bytes); }
FUNCTION void store_local(JOB_PARAMETERS uint at, uint bytes, uvec4 value) {
  write_at((uchar*)staged + at, bytes, value);
}

#define as_float __uint_as_float
#define as_uint __float_as_uint
#define mul_hi __umulhi
#define funnel __funnelshift_r
#define top_bit(x) (31 - __clz(int(x)))
#define clamp(x, low, high) min(max(x, low), high)
#define is_nan(x) ((x) != (x))
#define unfused(x) (x)
#define joined(high, low) (wide(high) << 32 | (low))
#if EXACT_HALVES
extern "C" __device__ float __nv_half2float(ushort);
extern "C" __device__ ushort __nv_float2half_rn(float);
#define from_half(raw) __nv_half2float(ushort(raw))
#define to_half(value) uint(__nv_float2half_rn(value))
#endif
FUNCTION double as_double(uvec2 raw) { return __hiloint2double(int(raw.y), int(raw.x)); }
FUNCTION uvec2 as_words(double value) { return uvec2(uint(__double2loint(value)), uint(__double2hiint(value))); }
#define widen_single(raw) as_words(double(as_float(raw)))
#define narrow_double(raw) as_uint(float(as_double(raw)))
#define affine_in_double(raw, scale, bias) as_words(as_double(raw) * double(scale) + double(bias))

typedef const uchar* sample_memory;
struct source_list { sample_memory at[SOURCES]; };
#if HAS_SOURCE_LIST
#define SOURCE_PARAMETERS const source_list& sources,
#define SOURCE_ARGUMENTS sources,
FUNCTION sample_memory find_samples(JOB_PARAMETERS SOURCE_PARAMETERS uint slot, uint high, uint low) {
  return sources.at[SOURCES == 1 ? 0u : slot] + joined(high, low);
}
FUNCTION sample_memory samples_after(sample_memory from, uint bytes) { return from + int(bytes); }
FUNCTION uint load_sample(sample_memory from, uint bytes) {
  return bytes == 4u ? __ldg((const uint*)from) : bytes == 2u ? __ldg((const ushort*)from) : __ldg(from);
}
#define add_product(sum, a, b) fmaf(a, b, sum)
#else
#define SOURCE_PARAMETERS
#define SOURCE_ARGUMENTS
#endif

#define GROUP_SIZE LARGEST_GROUP
#define wait_for_group() __syncthreads()
FUNCTION void run(JOB_PARAMETERS SOURCE_PARAMETERS uint group, uint item);

#if RESAMPLES  // room for only three groups leaves registers enough to have all of a pixel's loads under way at once
#define BOUNDS LARGEST_GROUP, 3
#else
#define BOUNDS LARGEST_GROUP
#endif
extern "C" __global__ void __launch_bounds__(BOUNDS)
copy(const uchar* __restrict__ source, uchar* __restrict__ destination, const uvec2* __restrict__ table,
     const kernel_arguments launch
#if HAS_SOURCE_LIST
     , const source_list sources
#endif
) {
  run(launch, source + joined(job.bases.y, job.bases.x), destination + joined(job.bases.w, job.bases.z), table,
      SOURCE_ARGUMENTS blockIdx.x, threadIdx.x);
}
)";

}  // namespace haft::detail::cu
