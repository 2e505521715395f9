// The integer in which the oracles compute. It is written out because 32-bit targets have no __int128.
#pragma once

#include <compare>
#include <concepts>
#include <cstdint>

// The fuzzer is to explore haft, and not the oracles' arithmetic.
#if defined(__clang__)
#pragma clang attribute push(__attribute__((no_sanitize("coverage"))), apply_to = function)
#endif

namespace haft::fuzz {

/// 128 bits, signed. A product stops at 2^100 in magnitude, far beyond any size, so that products can be chained.
class wide {
 public:
  constexpr wide() = default;
  template <std::integral Integer>
  constexpr wide(Integer value)
      : high_(std::signed_integral<Integer> && value < Integer{} ? -1 : 0), low_(static_cast<std::uint64_t>(value)) {}

  /// The low bits.
  template <std::integral Integer>
  constexpr Integer as() const {
    return static_cast<Integer>(low_);
  }
  template <std::integral Integer>
  constexpr bool fits() const {
    return wide(as<Integer>()) == *this;
  }

  constexpr wide operator-() const { return wide(~high_, ~low_) + 1; }
  constexpr wide abs() const { return high_ < 0 ? -*this : *this; }
  /// The next multiple of a power of two.
  constexpr wide rounded_up(std::uint64_t alignment) const { return *this + ((~low_ + 1) & (alignment - 1)); }

  friend constexpr wide operator+(wide a, wide b) {
    return {a.high_ + b.high_ + static_cast<int>(a.low_ + b.low_ < a.low_), a.low_ + b.low_};
  }
  friend constexpr wide operator-(wide a, wide b) { return a + -b; }
  friend constexpr wide operator*(wide a, wide b) {
    const wide magnitude = product(a.abs(), b.abs());
    return (a.high_ < 0) == (b.high_ < 0) ? magnitude : -magnitude;
  }
  constexpr wide& operator+=(wide other) { return *this = *this + other; }
  constexpr wide& operator*=(wide other) { return *this = *this * other; }

  friend constexpr bool operator==(wide, wide) = default;
  friend constexpr std::strong_ordering operator<=>(wide, wide) = default;

 private:
  constexpr wide(std::int64_t high, std::uint64_t low) : high_(high), low_(low) {}

  static constexpr wide product(wide a, wide b) {
    if (a.high_ == 0 && b.high_ == 0 && (a.low_ | b.low_) >> 32 == 0) return a.low_ * b.low_;
    const wide limit(std::int64_t{1} << 36, 0);
    if (a.high_ != 0 && b.high_ != 0) return limit;
    const wide large = a < b ? b : a;
    const std::uint64_t small = a < b ? a.low_ : b.low_;
    wide sum;
    for (int bit = 63; bit >= 0; --bit) {
      sum += sum;
      if ((small >> bit & 1U) != 0) sum += large;
      if (sum >= limit) return limit;
    }
    return sum;
  }

  std::int64_t high_ = 0;
  std::uint64_t low_ = 0;
};

static_assert(wide(INT64_MIN) * -1 == wide(INT64_MAX) + 1 && !(wide(INT64_MIN) * -1).fits<std::int64_t>());
static_assert(wide(UINT64_MAX) * 3 - UINT64_MAX - UINT64_MAX == UINT64_MAX && wide(-3) * 5 < -14);
static_assert(wide(UINT64_MAX) * UINT64_MAX * 0 == 0 && wide(65).rounded_up(64) == 128 &&
              wide(64).rounded_up(64) == 64);

}  // namespace haft::fuzz

#if defined(__clang__)
#pragma clang attribute pop
#endif
