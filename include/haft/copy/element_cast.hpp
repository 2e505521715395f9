// The cast of one element to another type. Every vector kernel gives the same bits as this does.
#pragma once

#include <haft/core/element.hpp>

#include <bit>
#include <concepts>
#include <cstdint>
#include <limits>
#include <type_traits>

namespace haft::detail {

template <class T>
concept half_float = std::same_as<T, f16> || std::same_as<T, bf16>;

template <class T>
concept real = std::floating_point<T> || half_float<T>;

/// Clamps an integer to the range of another integer type. Unlike `std::cmp_less`, it takes characters and bool.
template <std::integral D, std::integral S>
constexpr D clamp_integer(S value) noexcept {
  using limits = std::numeric_limits<D>;
  if constexpr (std::is_signed_v<S>) {
    if (value < 0) return std::intmax_t{value} < std::intmax_t{limits::min()} ? limits::min() : static_cast<D>(value);
  }
  return static_cast<std::uintmax_t>(value) > std::uintmax_t{limits::max()} ? limits::max() : static_cast<D>(value);
}

/// Rounds to the nearest integer, ties to even, and saturates. NaN gives 0.
template <std::integral D, std::floating_point S>
constexpr D round_to_integer(S value) noexcept {
  using limits = std::numeric_limits<D>;
  if (value >= static_cast<S>(limits::max())) return limits::max();
  if (value <= static_cast<S>(limits::min())) return limits::min();
  if (__builtin_isnan(value)) return 0;
  const auto whole = static_cast<D>(value);
  const S rest = value - static_cast<S>(whole);
  const bool odd = (whole & 1) != 0;
  const bool up = (rest > S{0.5}) | ((rest == S{0.5}) & odd);
  const bool down = (rest < S{-0.5}) | ((rest == S{-0.5}) & odd);
  return static_cast<D>(whole + D{up} - D{down});
}

/// Cuts a value to a float and sets its last bit if anything was lost, so that rounding it again to a 16-bit format
/// gives what one rounding would have.
template <class S>
constexpr float to_sticky_float(S value) noexcept {
  const auto nearest = static_cast<float>(value);
  if constexpr (std::numeric_limits<S>::digits <= std::numeric_limits<float>::digits) {
    return nearest;
  } else {
    using exact = std::conditional_t<std::numeric_limits<S>::digits <= 53, double, long double>;
    const exact excess = static_cast<exact>(nearest) - static_cast<exact>(value);
    const bool inexact = (excess < 0) | (excess > 0);
    const bool overshot = inexact & ((excess < 0) == (value < S{0}));
    return std::bit_cast<float>((std::bit_cast<std::uint32_t>(nearest) - std::uint32_t{overshot}) |
                                std::uint32_t{inexact});
  }
}

/// To an integer: nearest, ties to even, saturating, with NaN as 0. To a floating-point type: nearest, ties to even,
/// with infinity beyond its range. To bool: whether the value is not zero.
template <element D, element S>
constexpr D element_cast(S value) noexcept {
  if constexpr (std::same_as<S, D>) {
    return value;
  } else if constexpr (half_float<S>) {
    return element_cast<D>(static_cast<float>(value));
  } else if constexpr (half_float<D>) {
    return D{to_sticky_float(value)};
  } else if constexpr (std::same_as<D, bool>) {
    return value != S{0};
  } else if constexpr (std::floating_point<D>) {
    return static_cast<D>(value);
  } else if constexpr (std::floating_point<S>) {
    return round_to_integer<D>(value);
  } else {
    return clamp_integer<D>(value);
  }
}

}  // namespace haft::detail
