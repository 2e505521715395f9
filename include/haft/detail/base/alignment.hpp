// Arithmetic on alignments, which are powers of two.
#pragma once

#include <cstddef>
#include <cstdint>

namespace haft::detail {

/// The first multiple of `alignment` at or above `value`. The caller rules out overflow.
constexpr std::size_t align_up(std::size_t value, std::size_t alignment) noexcept {
  return (value + alignment - 1) & ~(alignment - 1);
}

/// The alignment that is left at `offset` bytes from an address that is a multiple of `alignment`.
constexpr std::size_t alignment_at(std::size_t alignment, std::uint64_t offset) noexcept {
  const std::uint64_t bits = offset | alignment;
  return static_cast<std::size_t>(bits & (~bits + 1));
}

/// The largest power of two that divides the address.
inline std::size_t alignment_of(const void* address) noexcept {
  return alignment_at(SIZE_MAX / 2 + 1, reinterpret_cast<std::uintptr_t>(address));
}

}  // namespace haft::detail
