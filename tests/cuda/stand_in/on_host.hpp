// What a C++ compiler needs in order to compile a CUDA kernel for the host.
#pragma once

#include <cstddef>
#include <string_view>

namespace haft::test::stand_in {

/// A module has one of these for each kernel, under the kernel's name and "_facts". `before_kernels` repeats it.
struct kernel_facts {
  std::size_t parameters;
  const std::size_t* sizes;
  const bool* are_pointers;
  /// Gives false if the kernel wrote more shared memory than it was given.
  bool (*run)(unsigned groups, unsigned group_size, unsigned shared_bytes, void** arguments);
};

/// A group's threads run one after the other. Each stops at its first barrier, and then all start again and stop at
/// their second. That is right for a kernel whose work before a barrier can be done twice, as haft's can.
inline constexpr std::string_view before_kernels = R"(
#define __device__
#define __global__
#define __shared__
#define __forceinline__ inline
#define __launch_bounds__(...)
#define __syncthreads() if (barriers_left-- == 0) return
using size_t = decltype(sizeof 0);
struct alignas(8) uint2 { unsigned x, y; };
struct alignas(16) uint4 { unsigned x, y, z, w; };
static struct { unsigned x; } blockIdx, threadIdx, blockDim;
static int barriers_left;
uint4 staged[3072];

inline uint2 make_uint2(unsigned x, unsigned y) { return {x, y}; }
inline uint4 make_uint4(unsigned x, unsigned y, unsigned z, unsigned w) { return {x, y, z, w}; }
template <class T> inline T min(T a, T b) { return b < a ? b : a; }
template <class T> inline T max(T a, T b) { return b > a ? b : a; }
#define fabs __builtin_fabsf
#define __ldg(address) (*(address))
#define fmaf __builtin_fmaf
#define fmin __builtin_fminf
#define fmax __builtin_fmaxf
#define rint __builtin_rintf
#define floor __builtin_floorf
#define copysign __builtin_copysignf
inline float __uint_as_float(unsigned x) { return __builtin_bit_cast(float, x); }
inline unsigned __float_as_uint(float x) { return __builtin_bit_cast(unsigned, x); }
inline double __hiloint2double(unsigned high, unsigned low) { return __builtin_bit_cast(double, uint2{low, high}); }
inline int __double2loint(double x) { return __builtin_bit_cast(uint2, x).x; }
inline int __double2hiint(double x) { return __builtin_bit_cast(uint2, x).y; }
inline unsigned __umulhi(unsigned a, unsigned b) { return 1ull * a * b >> 32; }
inline unsigned __funnelshift_r(unsigned low, unsigned high, unsigned by) { return (1ull * high << 32 | low) >> by % 32; }
inline int __clz(int x) { return x == 0 ? 32 : __builtin_clz(x); }
extern "C" float __nv_half2float(unsigned short x) { return __builtin_bit_cast(_Float16, x); }
extern "C" unsigned short __nv_float2half_rn(float x) { return __builtin_bit_cast(unsigned short, _Float16(x)); }

struct kernel_facts {
  size_t parameters;
  const size_t* sizes;
  const bool* are_pointers;
  bool (*run)(unsigned, unsigned, unsigned, void**);
};
template <class T> constexpr bool is_pointer = false;
template <class T> constexpr bool is_pointer<T*> = true;

namespace {
template <auto Kernel> struct facts_of;
template <class... Types, void (*Kernel)(Types...)>
struct facts_of<Kernel> {
  static constexpr size_t sizes[]{sizeof(Types)...};
  static constexpr bool are_pointers[]{is_pointer<Types>...};
  struct call { call(const Types&... arguments) { Kernel(arguments...); } };

  static bool run(unsigned groups, unsigned group_size, unsigned shared_bytes, void** arguments) {
    __builtin_memset(staged, 0xa5, sizeof staged);
    blockDim.x = group_size;
    for (blockIdx.x = 0; blockIdx.x < groups; ++blockIdx.x) {
      for (int barriers = 0; barriers == 0 || barriers_left < 0; ++barriers) {
        for (threadIdx.x = 0; threadIdx.x < group_size; ++threadIdx.x) {
          void** next = arguments;
          barriers_left = barriers;
          call{*static_cast<Types*>(*next++)...};
        }
      }
    }
    const unsigned char* const rest = reinterpret_cast<unsigned char*>(staged) + shared_bytes;
    const size_t left = sizeof staged - shared_bytes;
    return left == 0 || (*rest == 0xa5 && __builtin_memcmp(rest, rest + 1, left - 1) == 0);
  }
  static constexpr kernel_facts value{sizeof...(Types), sizes, are_pointers, run};
};
}
#define DESCRIBE(kernel) extern "C" { kernel_facts kernel##_facts = facts_of<kernel>::value; }
)";

}  // namespace haft::test::stand_in
