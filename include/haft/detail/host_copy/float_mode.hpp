// Runs conversions in the processor's default floating-point mode, whichever the thread is in.
//
// Linking with -ffast-math makes a whole process flush subnormal numbers to zero, and some runtimes do so themselves.
#pragma once

#include <cstdint>

namespace haft::detail {

#if defined(__SSE__)

/// MXCSR. Its low six bits only record exceptions.
struct float_mode {
  std::uint32_t bits = 0x1f80;

  static float_mode of_thread() noexcept { return {__builtin_ia32_stmxcsr()}; }
  bool is_default() const noexcept { return (bits & ~0x3fU) == float_mode{}.bits; }
  void enter() const noexcept { asm volatile("ldmxcsr %0" : : "m"(bits) : "memory"); }
};

#elif defined(__aarch64__) && defined(__ARM_FP)

/// FPCR.
struct float_mode {
  std::uint64_t bits = 0;

  static float_mode of_thread() noexcept {
    float_mode mode;
    asm volatile("mrs %0, fpcr" : "=r"(mode.bits));
    return mode;
  }
  bool is_default() const noexcept { return bits == 0; }
  void enter() const noexcept { asm volatile("msr fpcr, %0" : : "r"(bits) : "memory"); }
};

#else

/// Elsewhere haft leaves the mode alone.
struct float_mode {
  static float_mode of_thread() noexcept { return {}; }
  bool is_default() const noexcept { return true; }
  void enter() const noexcept {}
};

#endif

template <class Work>
[[gnu::cold, gnu::noinline]] void switch_float_mode_for(Work work, float_mode callers) noexcept {
  asm volatile("" : : "r"(&work) : "memory");  // what it reads and writes then stays between the two switches
  float_mode{}.enter();
  work();
  callers.enter();
}

/// Calls `work` with rounding to nearest, with subnormal numbers and without traps, and leaves the thread's mode as it
/// was. `work` takes its numbers from memory, and leaves its results there.
template <class Work>
[[gnu::always_inline]] inline void in_default_float_mode(const Work& work) noexcept {
  if (const float_mode callers = float_mode::of_thread(); callers.is_default()) [[likely]] {
    work();
  } else {
    switch_float_mode_for(work, callers);
  }
}

}  // namespace haft::detail
