// The cast of one element to another type. Every vector kernel gives the same bits as this does.
#pragma once

#include <haft/core/element.hpp>
#include <haft/detail/base/exact_float.hpp>
#include <haft/detail/host_copy/float_mode.hpp>

#include <bit>
#include <concepts>
#include <cstdint>
#include <limits>
#include <type_traits>

namespace haft::detail {

template <class T>
concept real = std::floating_point<T> || short_float<T>;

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
  if (is_nan(value)) return 0;
  if (value >= static_cast<S>(limits::max())) return limits::max();
  if (value <= static_cast<S>(limits::min())) return limits::min();
  const auto whole = static_cast<D>(value);
  const S rest = settled(value - static_cast<S>(whole));
  const bool odd = (whole & 1) != 0;
  const bool up = (rest > S{0.5}) | ((rest == S{0.5}) & odd);
  const bool down = (rest < S{-0.5}) | ((rest == S{-0.5}) & odd);
  return static_cast<D>(whole + D{up} - D{down});
}

/// Cuts a value to a float and sets its last bit if anything was lost, so that rounding it again to a shorter format
/// gives what one rounding would have.
template <class S>
constexpr float to_sticky_float(S value) noexcept {
  if constexpr (std::numeric_limits<S>::digits <= std::numeric_limits<float>::digits) {
    return static_cast<float>(value);
  } else {
    using exact = std::conditional_t<std::numeric_limits<S>::digits <= 53, double, long double>;
    const float nearest = settled(static_cast<float>(value));
    if (is_nan(nearest)) return nearest;
    const bool above = static_cast<exact>(nearest) > static_cast<exact>(value);
    const bool below = static_cast<exact>(nearest) < static_cast<exact>(value);
    const bool overshot = bits_of(nearest) >> 31 != 0 ? below : above;
    return std::bit_cast<float>((bits_of(nearest) - std::uint32_t{overshot}) | std::uint32_t{above || below});
  }
}

/// True for NaN, and for a subnormal number even where the processor takes it for zero.
template <class S>
constexpr bool is_nonzero(S value) noexcept {
  if constexpr (std::integral<S>) {
    return value != S{0};
  } else if constexpr (std::same_as<S, long double>) {
    return is_nan(value) || value != 0;
  } else {
    return bits_of(value) << 1 != 0;
  }
}

/// To an integer: nearest, ties to even, saturating, with NaN as 0. To a floating-point type: nearest, ties to even,
/// with infinity beyond its range, or saturating if it has none. To bool: whether the value is not zero.
template <element D, element S>
constexpr D element_cast(S value) noexcept {
  if constexpr (std::same_as<S, D>) {
    return value;
  } else if constexpr (short_float<S> || is_nibble<S>) {
    return element_cast<D>(+value);  // as a float or an int
  } else if constexpr (is_nibble<D>) {
    return D{element_cast<std::int8_t>(value)};
  } else if constexpr (short_float<D>) {
    return D{to_sticky_float(value)};
  } else if constexpr (std::same_as<D, bool>) {
    return is_nonzero(value);
  } else if constexpr (std::floating_point<D>) {
    return static_cast<D>(value);
  } else if constexpr (std::floating_point<S>) {
    return round_to_integer<D>(value);
  } else {
    return clamp_integer<D>(value);
  }
}

/// Whether the processor rounds the cast or could flush its value to zero, so that the thread's mode matters. It widens
/// short integers exactly, and haft's own formats are converted from and to float by integer arithmetic.
template <class S, class D>
inline constexpr bool cast_depends_on_mode =
    real<D> && !std::same_as<S, D> && (sizeof(S) > 4 || sizeof(D) > 4 || (std::integral<S> && sizeof(S) == 4));

/// `element_cast` outside a kernel, which would have seen to the thread's floating-point mode.
template <element D, element S>
D cast_in_any_mode(S value) noexcept {
  D made{};
  in_default_float_mode([&] { made = element_cast<D>(value); });
  return made;
}

}  // namespace haft::detail
