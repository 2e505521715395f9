// The vector levels, and which of them this processor has.
#pragma once

#include <haft/detail/host_copy/kernels/neon.hpp>
#include <haft/detail/host_copy/kernels/vectors.hpp>
#include <haft/detail/host_copy/kernels/x86.hpp>

// NOLINTBEGIN(misc-const-correctness): it does not see what an asm statement writes
namespace haft::detail::engine {

/// From so many bytes of output on, little of it would still be in any cache when the copy ends.
inline constexpr std::ptrdiff_t streaming_bytes = std::ptrdiff_t{16} << 20;

#if defined(HAFT_DETAIL_X86_64)

using baseline_isa = sse2;

enum class vector_level { baseline, ssse3, avx2, avx512 };

/// Which extensions a processor has. A virtual machine may hide any of them, so none implies another.
struct processor {
  bool ssse3;
  bool avx2;
  bool f16c_and_fma;
  bool avx512;  ///< With VBMI, which Ice Lake and Zen 4 were the first to have.

  static processor here() noexcept {
    __builtin_cpu_init();  // a copy may run in a static initialiser, before the runtime has done this
    // Not every compiler's `__builtin_cpu_supports` knows F16C.
    unsigned leaf = 1;
    unsigned features = 0;
    asm volatile("cpuid" : "+a"(leaf), "=c"(features) : : "rbx", "rdx");
    return {__builtin_cpu_supports("ssse3") != 0, __builtin_cpu_supports("avx2") != 0,
            (features >> 29 & features >> 12 & 1U) != 0,
            __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl") &&
                __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vbmi")};
  }

  /// Each level also runs kernels of those below it.
  constexpr vector_level level() const noexcept {
    if (!ssse3) return vector_level::baseline;
    if (!avx2 || !f16c_and_fma) return vector_level::ssse3;
    return avx512 ? vector_level::avx512 : vector_level::avx2;
  }
};

inline vector_level best_vector_level() noexcept {
  static const vector_level best = processor::here().level();  // in a virtual machine, asking takes microseconds
  return best;
}

/// From so many bytes on, a copy gains by prefetching. The last level of cache of Intel's servers is nearly as far away
/// as memory. On the others, the hints cost more than they save while a copy stays in that cache.
inline std::ptrdiff_t prefetching_bytes() noexcept {
  return std::ptrdiff_t{best_vector_level() == vector_level::avx512 && __builtin_cpu_is("intel") ? 2 : 8} << 20;
}

/// Orders streamed stores before the stores that follow, such as the one that tells another thread of them.
inline void finish_streaming() noexcept { __builtin_ia32_sfence(); }

#else

#if defined(HAFT_DETAIL_NEON)
using baseline_isa = neon;
#else
using baseline_isa = portable<16>;
#endif

/// Elsewhere there is one level, known at compile time. On AArch64 it is NEON.
enum class vector_level { baseline };
inline vector_level best_vector_level() noexcept { return vector_level::baseline; }
inline std::ptrdiff_t prefetching_bytes() noexcept { return std::ptrdiff_t{8} << 20; }
inline void finish_streaming() noexcept {}

#endif

}  // namespace haft::detail::engine
// NOLINTEND(misc-const-correctness)
