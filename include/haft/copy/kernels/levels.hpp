// The vector levels, and which of them this processor has.
#pragma once

#include <haft/copy/kernels/neon.hpp>
#include <haft/copy/kernels/vectors.hpp>
#include <haft/copy/kernels/x86.hpp>

namespace haft::detail::engine {

#if defined(HAFT_DETAIL_X86_64)

using baseline_isa = sse2;

enum class vector_level { baseline, ssse3, avx2, avx512 };

inline vector_level best_vector_level() noexcept {
  __builtin_cpu_init();  // a copy may run in a static initialiser, before the runtime has done this
  if (__builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512dq")) {
    return vector_level::avx512;
  }
  if (__builtin_cpu_supports("avx2")) return vector_level::avx2;  // every processor with AVX2 has F16C
  return __builtin_cpu_supports("ssse3") ? vector_level::ssse3 : vector_level::baseline;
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
inline void finish_streaming() noexcept {}

#endif

}  // namespace haft::detail::engine
