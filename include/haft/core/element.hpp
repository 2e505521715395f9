// What a tensor can hold, and how much room each element takes.
#pragma once

#include <haft/core/half.hpp>
#include <haft/core/minifloat.hpp>
#include <haft/core/nibble.hpp>

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <type_traits>

namespace haft {
namespace detail {

template <class T>
inline constexpr bool is_minifloat = std::same_as<T, f8_e4m3> || std::same_as<T, f8_e5m2> || std::same_as<T, f4_e2m1>;

template <class T>
inline constexpr bool is_nibble = std::same_as<T, i4> || std::same_as<T, u4>;

/// haft's own floating-point types. A float holds each of their values.
template <class T>
concept short_float = std::same_as<T, f16> || std::same_as<T, bf16> || is_minifloat<T> || std::same_as<T, f8_e8m0>;

/// The types of which a tensor holds two in a byte.
template <class T>
concept packed = is_nibble<std::remove_const_t<T>> || std::same_as<std::remove_const_t<T>, f4_e2m1>;

/// The room that one element takes in a tensor. All that turns elements into bytes, or bytes into elements, asks this.
struct element_width {
  std::int64_t bits = 8;  ///< 4, or a multiple of 8.

  constexpr bool is_packed() const noexcept { return bits < 8; }
  /// The fewest bytes that hold whole elements.
  constexpr std::int64_t unit() const noexcept { return (bits + 7) / 8; }

  /// The byte in which the element at this index starts.
  constexpr std::int64_t byte_of(std::int64_t index) const noexcept {
    return is_packed() ? index >> 1 : index * unit();
  }
  /// The end of the bytes that hold the elements before this index.
  constexpr std::int64_t bytes_for(std::int64_t count) const noexcept {
    return byte_of(count) + (splits_byte(count) ? 1 : 0);
  }
  constexpr std::int64_t elements_in(std::int64_t bytes) const noexcept {
    return is_packed() ? 2 * bytes : bytes / unit();
  }
  /// Whether the element at this index is the high half of a byte.
  constexpr bool splits_byte(std::int64_t index) const noexcept { return is_packed() && (index & 1) != 0; }

  friend bool operator==(const element_width&, const element_width&) = default;
};

template <class T>
inline constexpr element_width width_of_type{packed<T> ? 4 : 8 * std::int64_t{sizeof(T)}};

/// What a pointer into a tensor points at: an element, or a byte where that holds two.
template <class T>
using pointee = std::conditional_t<packed<T>, std::conditional_t<std::is_const_v<T>, const std::byte, std::byte>, T>;

/// What indexing gives: a `T&`, or for a packed type its value or a stand-in for a reference.
template <class T>
using element_reference =
    std::conditional_t<packed<T>, std::conditional_t<std::is_const_v<T>, std::remove_const_t<T>, nibble_reference<T>>,
                       T&>;

template <class T>
[[gnu::always_inline]] inline element_reference<T> element_at(pointee<T>* origin, std::int64_t index) noexcept {
  if constexpr (!packed<T>) {
    return origin[index];
  } else if constexpr (std::is_const_v<T>) {
    return T::from_bits(load_nibble(origin, index));
  } else {
    return {origin, index};
  }
}

/// The type that stands for `T` while it is converted, with one element in each byte or more.
template <class T>
using carrier =
    std::conditional_t<std::same_as<T, i4>, std::int8_t, std::conditional_t<std::same_as<T, u4>, std::uint8_t, T>>;

}  // namespace detail

/// Any standard arithmetic type, or one of haft's own of 16, 8 or 4 bits. With `const`, a handle is read-only.
template <class T>
concept element = !std::is_volatile_v<T> &&
                  ((std::is_integral_v<T> && sizeof(T) <= 8) || std::is_floating_point_v<T> ||
                   detail::short_float<std::remove_const_t<T>> || detail::is_nibble<std::remove_const_t<T>>);

}  // namespace haft
