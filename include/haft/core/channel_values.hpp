// A parameter of a conversion: one value, or one for each channel along an axis.
#pragma once

#include <haft/detail/base/is_span.hpp>

#include <array>
#include <cassert>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <type_traits>

namespace haft {

/// The axis that a conversion's lists run along. It converts to and from an integer, and refuses a real number.
class axis_index {
 public:
  constexpr axis_index(std::int64_t axis) noexcept : axis_(axis) {}
  template <std::floating_point Real>
  constexpr axis_index(Real /*scale*/) noexcept {
    static_assert(std::is_void_v<Real>, "haft: an axis is an integer; a scale is given as {.scale = 0.5F}");
  }

  constexpr operator std::int64_t() const noexcept { return axis_; }

 private:
  std::int64_t axis_ = 0;
};

namespace detail {

/// The first field of a struct whose other fields have to be named. In `affine{2, -1}` the 2 looks like a scale and
/// would be the axis, so this takes it and stops the compiler. Designated initialisers skip the field.
class designators_only {
 public:
  struct skipped {};
  constexpr explicit designators_only(skipped /*tag*/) noexcept {}

  template <std::convertible_to<std::optional<double>> First = std::nullopt_t>
  constexpr designators_only(const First& /*first*/ = std::nullopt) noexcept {
    static_assert(std::is_void_v<First>,
                  "haft: name each field, as in {.scale = 0.5F} or {.axis = 0, .scale = scales}");
  }

  friend bool operator==(const designators_only&, const designators_only&) = default;
};

inline constexpr designators_only use_designators{designators_only::skipped{}};

}  // namespace detail

/// One value for the whole tensor, or a list with one for each index along an axis. It keeps two to four values in
/// braces, and borrows a span, vector or array.
template <class T>
class channel_values {
 public:
  constexpr channel_values(T value) noexcept : kept_{value} {}
  template <class Wider>
    requires(std::integral<T> && std::is_arithmetic_v<Wider> && !requires(Wider value) { T{value}; })
  constexpr channel_values(Wider /*value*/) noexcept {
    static_assert(std::is_void_v<Wider>, "haft: a zero point is a std::int32_t; round or cast this value to one");
  }
  constexpr channel_values(T first, T second) noexcept : count_(2), kept_{first, second} {}
  constexpr channel_values(T first, T second, T third) noexcept : count_(3), kept_{first, second, third} {}
  constexpr channel_values(T first, T second, T third, T fourth) noexcept
      : count_(4), kept_{first, second, third, fourth} {}
  template <class Fifth, class... More>
  constexpr channel_values(T /*first*/, T /*second*/, T /*third*/, T /*fourth*/, Fifth /*fifth*/, More... /*more*/) {
    static_assert(std::is_void_v<Fifth>, "haft: braces take up to four values; keep more in a std::array or a vector");
  }

  template <std::convertible_to<std::span<const T>> List>
  constexpr channel_values(List&& list) noexcept {
    static_assert(std::is_lvalue_reference_v<List> || detail::is_span<std::remove_const_t<List>>,
                  "haft: this list is only borrowed; keep it in a variable, or give up to four values in braces");
    const std::span<const T> all = list;
    borrowed_ = all.data();
    count_ = all.size();
  }

  constexpr bool is_list() const noexcept { return count_ != no_list; }
  /// The list, or the one value. It lasts as long as this object does.
  constexpr std::span<const T> values() const noexcept { return {data(), size()}; }
  /// The start and the length of `values()`.
  constexpr const T* data() const noexcept { return borrowed_ != nullptr ? borrowed_ : kept_.data(); }
  constexpr std::size_t size() const noexcept { return is_list() ? count_ : 1; }
  constexpr T operator[](std::size_t index) const noexcept {
    assert(!is_list() || index < count_);
    return data()[is_list() ? index : 0];
  }

  /// For `count` of the channels, from `first` on. It borrows only what this does.
  constexpr channel_values part(std::size_t first, std::size_t count) const noexcept {
    if (!is_list()) return *this;
    assert(first <= count_ && count <= count_ - first);
    channel_values made = *this;
    if (borrowed_ != nullptr) {
      made.borrowed_ += first;
    } else {
      for (std::size_t index = 0; index < count; ++index) made.kept_[index] = kept_[first + index];
    }
    made.count_ = count;
    return made;
  }

 private:
  static constexpr std::size_t no_list = SIZE_MAX;

  const T* borrowed_ = nullptr;
  std::size_t count_ = no_list;
  std::array<T, 4> kept_{};
};

}  // namespace haft
