// How the instruction sets of x86-64 spell the few instructions that the compilers do not find from portable code.
//
// They are compiler builtins where g++ and clang agree on one, and else a line of assembly, because <immintrin.h> alone
// takes longer to compile than the kernels do.
#pragma once

#include <haft/detail/host_copy/kernels/vectors.hpp>

#if defined(__x86_64__) && defined(__SSE2__)
#define HAFT_DETAIL_X86_64

#define HAFT_DETAIL_SSSE3 [[gnu::target("ssse3")]]
#define HAFT_DETAIL_AVX2 [[gnu::target("avx2,f16c")]]
// These versions of clang have a switch for vectors of 64 bytes, and zig turns it off.
#if defined(__clang__) && !defined(__apple_build_version__) && __clang_major__ >= 18 && __clang_major__ <= 21
#define HAFT_DETAIL_AVX512 [[gnu::target("avx512f,avx512bw,avx512vl,avx512dq,avx512vbmi,evex512")]]
#else
#define HAFT_DETAIL_AVX512 [[gnu::target("avx512f,avx512bw,avx512vl,avx512dq,avx512vbmi")]]
#endif

/// `output = instruction(input)`, in either dialect of assembly.
#define HAFT_DETAIL_UNARY(instruction, output, input) asm(instruction " {%1, %0|%0, %1}" : "=v"(output) : "v"(input))
/// `output = instruction(first, second)`.
#define HAFT_DETAIL_BINARY(instruction, output, first, second) \
  asm(instruction " {%2, %1, %0|%0, %1, %2}" : "=v"(output) : "v"(first), "v"(second))

/// An input that may stay in memory. Given the choice, clang would put it there.
#if defined(__clang__)
#define HAFT_DETAIL_OPERAND "v"
#else
#define HAFT_DETAIL_OPERAND "vm"
#endif

/// `value = instruction(value, operand)` in 16 bytes. The old encoding is slow in a program that uses the new.
#if defined(__AVX__)
#define HAFT_DETAIL_UPDATE(instruction, value, operand) \
  asm("v" instruction " {%1, %0, %0|%0, %0, %1}" : "+x"(value) : "x"(operand))
#else
#define HAFT_DETAIL_UPDATE(instruction, value, operand) asm(instruction " {%1, %0|%0, %1}" : "+x"(value) : "x"(operand))
#endif

/// As `HAFT_DETAIL_UNARY`, for an instruction that is faster if it loads its input itself.
#define HAFT_DETAIL_LOADING(instruction, output, input) \
  asm(instruction " {%1, %0|%0, %1}" : "=v"(output) : HAFT_DETAIL_OPERAND(input))

/// The sign or zero extension of `narrow` into `wide`, whose types choose the instruction's width.
#define HAFT_DETAIL_WIDEN(Narrow, wide, narrow)                                                        \
  if constexpr (std::is_same_v<Narrow, std::uint8_t>) HAFT_DETAIL_LOADING("vpmovzxbd", wide, narrow);  \
  if constexpr (std::is_same_v<Narrow, std::int8_t>) HAFT_DETAIL_LOADING("vpmovsxbd", wide, narrow);   \
  if constexpr (std::is_same_v<Narrow, std::uint16_t>) HAFT_DETAIL_LOADING("vpmovzxwd", wide, narrow); \
  if constexpr (std::is_same_v<Narrow, std::int16_t>) HAFT_DETAIL_LOADING("vpmovsxwd", wide, narrow)

#endif
