// Brings rows of any stride to the kernels for block scales, and takes their results back.
#pragma once

#include <haft/detail/copy/narrow_job.hpp>
#include <haft/detail/host_copy/kernels/block_kernels.hpp>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <utility>

namespace haft::detail::engine {

/// The most elements that pass through a buffer at once, and the most scales that a tile has.
inline constexpr std::ptrdiff_t block_room = 512;

template <class T>
struct alignas(cache_line) block_buffer : std::array<T, block_room> {
  std::byte* bytes() noexcept { return reinterpret_cast<std::byte*>(this->data()); }
};

constexpr std::ptrdiff_t in_whole_units(std::int64_t count) noexcept {
  return static_cast<std::ptrdiff_t>((count + block_unit - 1) / block_unit * block_unit);
}

/// Steps are in bytes.
template <std::size_t Size>
void move_each(const std::byte* from, std::int64_t from_step, std::byte* to, std::int64_t to_step,
               std::int64_t count) noexcept {
  if (from_step == Size && to_step == Size) {
    std::memcpy(to, from, static_cast<std::size_t>(count) * Size);
    return;
  }
  HAFT_DETAIL_UNROLL(4)
  for (std::int64_t k = 0; k < count; ++k) std::memcpy(to + (k * to_step), from + (k * from_step), Size);
}

inline auto mover_for(std::int64_t size) noexcept {
  return size == 1 ? move_each<1> : size == 2 ? move_each<2> : move_each<4>;
}

/// Puts the elements side by side. One of 4 bits gets a byte.
inline void gather(dtype type, const element_row& from, std::byte* to) noexcept {
  const std::int64_t size = width_of(type).unit();
  if (is_packed(type)) {
    unpack_nibbles(from, reinterpret_cast<std::uint8_t*>(to), 0);
  } else {
    mover_for(size)(from.origin + (from.first * size), from.step * size, to, size, from.count);
  }
}

/// The way back.
inline void scatter(dtype type, const std::byte* from, const element_row& to) noexcept {
  const std::int64_t size = width_of(type).unit();
  if (is_packed(type)) {
    pack_nibbles(reinterpret_cast<const std::uint8_t*>(from), to);
  } else {
    mover_for(size)(from, size, to.origin + (to.first * size), to.step * size, to.count);
  }
}

/// Writes 32 codes in `code_order::halves`.
inline void scatter_halves(const std::byte* from, std::byte* to) noexcept {
  sixteen_bytes low;
  sixteen_bytes high;
  load(low, from);
  load(high, from + block_unit);
  store(to, sixteen_bytes{(low & 15) | (high << 4)});
}

/// Reads real numbers, scales and zero points as floats. It serves one thread.
class float_reader {
 public:
  explicit float_reader(const block_kernels& kernels) noexcept : kernels_(kernels) {}

  /// Reads rows that start `step` elements apart, and pads each with zeros to a multiple of `block_unit`.
  void read_rows(dtype type, element_row from, std::int64_t step, std::int64_t rows, float* to) noexcept {
    const std::ptrdiff_t pitch = in_whole_units(from.count);
    if (pitch == from.count && step == from.count * from.step) from.count *= std::exchange(rows, 1);
    for (std::int64_t row = 0; row < rows; ++row, from.first += step, to += pitch) {
      read(type, from, to);
      std::fill(to + from.count, to + in_whole_units(from.count), 0.F);
    }
  }

  /// It may write on to the next multiple of `block_unit`. An integer gets `added` too.
  void read(dtype type, const element_row& from, float* to, std::int32_t added = 0) noexcept {
    auto* const bytes = reinterpret_cast<std::byte*>(to);
    const bool is_half = type == dtype::f16 || type == dtype::bf16;
    const bool lies_well = is_half && from.step == 1 && from.count % block_unit == 0;
    if (!lies_well) gather(type, from, type == dtype::f32 ? bytes : staged_.bytes());
    const std::ptrdiff_t count = in_whole_units(from.count);
    if (is_half) {
      const std::byte* const halves = lies_well ? from.origin + (2 * from.first) : staged_.bytes();
      (type == dtype::f16 ? kernels_.widen_f16
                          : kernels_.widen_bf16)({halves, bytes, 0, 0, 1, count, {}, {}, {}, false});
    } else if (type != dtype::f32) {
      widen_bytes(type, count, to, added);
    }
  }

 private:
  void widen_bytes(dtype type, std::ptrdiff_t count, float* to, std::int32_t added) noexcept {
    using integers = baseline_isa::integers;
    const auto flip = static_cast<std::int32_t>(-range_of(type).lowest);
    for (std::ptrdiff_t at = 0; at < count; at += 4) {
      integers some;
      baseline_isa::load_widened<std::uint8_t>(some, staged_.bytes() + at);
      if (type == dtype::f8_e8m0) {
        store(to + at, integers{(some << 23) | (((some == 0) | (some == 255)) & 0x00400000)});
      } else {
        store(to + at, __builtin_convertvector((some ^ flip) + (added - flip), baseline_isa::floats));
      }
    }
  }

  const block_kernels& kernels_;
  block_buffer<std::uint16_t> staged_{};
};

}  // namespace haft::detail::engine
