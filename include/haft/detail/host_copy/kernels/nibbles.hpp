// Moves 4-bit elements between a tensor, which has two in a byte, and a row that has one in each byte.
#pragma once

#include <haft/core/dtype.hpp>
#include <haft/detail/host_copy/kernels/vectors.hpp>

#include <cstddef>
#include <cstdint>

namespace haft::detail::engine {

/// Evenly spaced elements. `first` and `step` count elements, from the one that starts at `origin`.
struct element_row {
  std::byte* origin;
  std::int64_t first;
  std::int64_t step;
  std::int64_t count;
};

using sixteen_bytes = vec<std::uint8_t, 16>;

/// With a `sign` of 8 it extends the sign of each element to its byte, and with 0 it leaves the high half zero.
inline void unpack_nibbles(const element_row& from, std::uint8_t* to, std::uint8_t sign) noexcept {
  const auto extended = [sign](unsigned bits) { return static_cast<std::uint8_t>((bits ^ sign) - sign); };
  std::int64_t at = 0;
  const auto singly_until = [&](std::int64_t end) {
    for (; at < end; ++at) to[at] = extended(load_nibble(from.origin, from.first + (at * from.step)));
  };
  if (from.step == 1) {
    singly_until(from.first & 1);
    for (; at + 32 <= from.count; at += 32) {
      sixteen_bytes both;
      load(both, from.origin + ((from.first + at) >> 1));
      const sixteen_bytes low = ((both & 15) ^ sign) - sign;
      const sixteen_bytes high = ((both >> 4) ^ sign) - sign;
      store(to + at,
            sixteen_bytes{__builtin_shufflevector(low, high, 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23)});
      store(to + at + 16, sixteen_bytes{__builtin_shufflevector(low, high, 8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29,
                                                                14, 30, 15, 31)});
    }
  }
  singly_until(from.count);
}

/// Writes the low half of each byte, and no other half of the tensor's.
inline void pack_nibbles(const std::uint8_t* from, const element_row& to) noexcept {
  std::int64_t at = 0;
  const auto singly_until = [&](std::int64_t end) {
    for (; at < end; ++at) store_nibble(to.origin, to.first + (at * to.step), from[at]);
  };
  if (to.step == 1) {
    singly_until(to.first & 1);
    std::byte* both = to.origin + ((to.first + at) >> 1);
    for (; at + 32 <= to.count; at += 32, both += 16) {
      sixteen_bytes a;
      sixteen_bytes b;
      load(a, from + at);
      load(b, from + at + 16);
      const sixteen_bytes low =
          __builtin_shufflevector(a, b, 0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30);
      const sixteen_bytes high =
          __builtin_shufflevector(a, b, 1, 3, 5, 7, 9, 11, 13, 15, 17, 19, 21, 23, 25, 27, 29, 31);
      store(both, sixteen_bytes{(low & 15) | (high << 4)});
    }
    for (; at + 2 <= to.count; at += 2) *both++ = static_cast<std::byte>((from[at] & 15) | (from[at + 1] << 4));
  }
  singly_until(to.count);
}

/// There is room to round `count` up to a multiple of 16.
template <class Carrier>
void clamp_bytes(std::uint8_t* values, std::int64_t count, Carrier lowest, Carrier highest) noexcept {
  const auto low = vec<Carrier, 16>{} + lowest;
  const auto high = vec<Carrier, 16>{} + highest;
  for (std::int64_t at = 0; at < count; at += 16) {
    vec<Carrier, 16> some;
    load(some, values + at);
    some = some < low ? low : some;
    some = some > high ? high : some;
    store(values + at, some);
  }
}

/// Saturates the carriers of a 4-bit type to its range, with the same room.
inline void saturate_carriers(std::uint8_t* values, std::int64_t count, dtype type) noexcept {
  if (type == dtype::i4) clamp_bytes<std::int8_t>(values, count, i4::lowest, i4::highest);
  if (type == dtype::u4) clamp_bytes<std::uint8_t>(values, count, u4::lowest, u4::highest);
}

}  // namespace haft::detail::engine
