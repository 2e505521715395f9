// The vector levels, and which of them this processor has.
#pragma once

#include <haft/detail/host_copy/kernels/neon.hpp>
#include <haft/detail/host_copy/kernels/vectors.hpp>
#include <haft/detail/host_copy/kernels/x86/avx2.hpp>
#include <haft/detail/host_copy/kernels/x86/avx512.hpp>
#include <haft/detail/host_copy/kernels/x86/sse.hpp>

#include <array>
#include <cstddef>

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
  bool is_intel = false;

  /// It asks the processor itself, since not every compiler's runtime has what `__builtin_cpu_supports` needs.
  static processor here() noexcept {
    const auto has = [](unsigned word, unsigned bits) { return (word & bits) == bits; };
    const auto [last_leaf, vendor, unused] = ask(0);
    const unsigned features = ask(1)[2];
    const auto [more_leaves, extended, more_extended] = last_leaf >= 7 ? ask(7) : answer{};
    unsigned saved = 0;  // the registers that the system keeps for each thread
    if (has(features, 1U << 27)) asm volatile("xgetbv" : "=a"(saved) : "c"(0) : "rdx");
    constexpr unsigned f_dq_bw_vl = 1U << 16 | 1U << 17 | 1U << 30 | 1U << 31;
    return {.ssse3 = has(features, 1U << 9),
            .avx2 = has(saved, 0x6) && has(features, 1U << 28) && has(extended, 1U << 5),
            .f16c_and_fma = has(features, 1U << 29 | 1U << 12),
            .avx512 = has(saved, 0xe6) && has(extended, f_dq_bw_vl) && has(more_extended, 1U << 1),
            .is_intel = vendor == 0x756e6547};  // "Genu"
  }

  /// Each level also runs kernels of those below it.
  constexpr vector_level level() const noexcept {
    if (!ssse3) return vector_level::baseline;
    if (!avx2 || !f16c_and_fma) return vector_level::ssse3;
    return avx512 ? vector_level::avx512 : vector_level::avx2;
  }

 private:
  using answer = std::array<unsigned, 3>;

  /// EAX, EBX and ECX.
  static answer ask(unsigned leaf) noexcept {
    answer got{leaf, 0, 0};
    asm volatile("cpuid" : "+a"(got[0]), "=b"(got[1]), "+c"(got[2]) : : "rdx");
    return got;
  }
};

inline const processor& this_processor() noexcept {
  static const processor asked = processor::here();  // in a virtual machine, asking takes microseconds
  return asked;
}

inline vector_level best_vector_level() noexcept {
#if defined(_WIN32) && !defined(__clang__)
  // g++ does not align the stack for wider vectors on Windows, and yet spills them as if it had (its bug 54412).
  return this_processor().ssse3 ? vector_level::ssse3 : vector_level::baseline;
#else
  return this_processor().level();
#endif
}

/// True on Intel's servers, whose last level of cache is nearly as far away as memory.
inline bool has_distant_cache() noexcept { return this_processor().avx512 && this_processor().is_intel; }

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
inline bool has_distant_cache() noexcept { return false; }
inline void finish_streaming() noexcept {}

#endif

}  // namespace haft::detail::engine
// NOLINTEND(misc-const-correctness)
