// The 4-bit integers, and how one half of a byte is read and written.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>

namespace haft {
namespace detail {

/// The members of `i4` and `u4`.
template <class Self, bool Signed>
struct nibble {
  static constexpr int lowest = Signed ? -8 : 0;
  static constexpr int highest = lowest + 15;

  std::uint8_t bits;

  // NOLINTBEGIN(bugprone-crtp-constructor-accessibility): `Self` inherits them, with their access
  nibble() = default;
  /// Saturates.
  constexpr explicit nibble(int value) noexcept
      : bits(static_cast<std::uint8_t>((value < lowest    ? lowest
                                        : value > highest ? highest
                                                          : value) &
                                       15)) {}
  // NOLINTEND(bugprone-crtp-constructor-accessibility)
  static constexpr Self from_bits(std::uint8_t pattern) noexcept {
    return std::bit_cast<Self>(static_cast<std::uint8_t>(pattern & 15));
  }

  constexpr operator int() const noexcept { return (bits ^ -lowest) + lowest; }
};

// `index` counts halves of bytes from the low one at `origin`. Another thread may be writing the byte's other half
// through another view, so both functions are atomic.

inline std::uint8_t load_nibble(const std::byte* origin, std::int64_t index) noexcept {
  const auto* const both = reinterpret_cast<const unsigned char*>(origin + (index >> 1));
  return static_cast<std::uint8_t>(__atomic_load_n(both, __ATOMIC_RELAXED) >> (4 * (index & 1)) & 15);
}

inline void store_nibble(std::byte* origin, std::int64_t index, std::uint8_t bits) noexcept {
  const auto change = static_cast<unsigned char>(((load_nibble(origin, index) ^ bits) & 15) << (4 * (index & 1)));
  __atomic_fetch_xor(reinterpret_cast<unsigned char*>(origin + (index >> 1)), change, __ATOMIC_RELAXED);
}

/// Stands for a `T&` where a tensor holds two elements in a byte.
template <class T>
class nibble_reference {
 public:
  nibble_reference(std::byte* origin, std::int64_t index) noexcept : origin_(origin), index_(index) {}
  nibble_reference(const nibble_reference&) = default;
  ~nibble_reference() = default;

  operator T() const noexcept { return T::from_bits(load_nibble(origin_, index_)); }
  operator decltype(+T{})() const noexcept { return T::from_bits(load_nibble(origin_, index_)); }

  nibble_reference& operator=(T value) noexcept {
    store_nibble(origin_, index_, value.bits);
    return *this;
  }
  // NOLINTNEXTLINE(*-unhandled-self-assignment,cert-oop54-cpp): it assigns the element, which may be its own
  nibble_reference& operator=(const nibble_reference& other) noexcept {
    store_nibble(origin_, index_, load_nibble(other.origin_, other.index_));
    return *this;
  }

 private:
  std::byte* origin_;
  std::int64_t index_;
};

}  // namespace detail

/// An integer from -8 to 7. A tensor holds two in a byte, the first in the low half.
struct i4 : detail::nibble<i4, true> {
  using nibble::nibble;
};

/// An integer from 0 to 15, which a tensor holds in the same way.
struct u4 : detail::nibble<u4, false> {
  using nibble::nibble;
};

}  // namespace haft
