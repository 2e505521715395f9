// 64-bit arithmetic for layouts that have not been checked yet.
#pragma once

#include <haft/layout/per_axis.hpp>

#include <cstddef>
#include <cstdint>
#include <type_traits>

namespace haft::detail {

/// Not constexpr: a constant expression that reaches it does not compile, and the compiler prints its name.
inline void layout_arithmetic_overflows_64_bits() noexcept {}

// Whether a sum, a difference or a product overflows, with its wrapped value. nvcc has the builtins only at run time.

constexpr bool add_overflows(std::int64_t a, std::int64_t b, std::int64_t& sum) noexcept {
  sum = static_cast<std::int64_t>(static_cast<std::uint64_t>(a) + static_cast<std::uint64_t>(b));
  return (sum < a) != (b < 0);
}

constexpr bool subtract_overflows(std::int64_t a, std::int64_t b, std::int64_t& difference) noexcept {
  difference = static_cast<std::int64_t>(static_cast<std::uint64_t>(a) - static_cast<std::uint64_t>(b));
  return (difference > a) != (b < 0);
}

constexpr bool multiply_overflows(std::int64_t a, std::int64_t b, std::int64_t& product) noexcept {
  if (!std::is_constant_evaluated()) return __builtin_mul_overflow(a, b, &product);
  product = static_cast<std::int64_t>(static_cast<std::uint64_t>(a) * static_cast<std::uint64_t>(b));
  return a == -1 ? b == INT64_MIN : a != 0 && product / a != b;
}

// On overflow these two are compile errors in a constant expression. At run time they wrap, which is harmless,
// because `measure` refuses such a layout before a handle is made of it.

constexpr std::int64_t times(std::int64_t a, std::int64_t b) noexcept {
  std::int64_t product = 0;
  if (std::is_constant_evaluated() && multiply_overflows(a, b, product)) layout_arithmetic_overflows_64_bits();
  return static_cast<std::int64_t>(static_cast<std::uint64_t>(a) * static_cast<std::uint64_t>(b));
}

constexpr std::int64_t plus(std::int64_t a, std::int64_t b) noexcept {
  std::int64_t sum = 0;
  if (add_overflows(a, b, sum) && std::is_constant_evaluated()) layout_arithmetic_overflows_64_bits();
  return sum;
}

/// The product of two static values, which is dynamic if either is.
constexpr std::int64_t static_times(std::int64_t a, std::int64_t b) noexcept {
  return a == dynamic || b == dynamic ? dynamic : times(a, b);
}

/// Row-major strides. The loop is a fold, so that indexing compiles to straight code at any optimisation level.
template <auto Multiply = times, std::size_t Rank>
constexpr values<Rank> row_major(const values<Rank>& lengths) noexcept {
  values<Rank> steps{};
  if constexpr (Rank != 0) {
    steps[Rank - 1] = 1;
    [&]<std::size_t... I>(std::index_sequence<I...>) {
      ((steps[Rank - 2 - I] = Multiply(steps[Rank - 1 - I], lengths[Rank - 1 - I])), ...);
    }(std::make_index_sequence<Rank - 1>{});
  }
  return steps;
}

/// An integer that remembers whether any step on the way to it overflowed.
struct checked {
  std::int64_t value = 0;
  bool overflowed = false;

  constexpr checked(std::int64_t start) noexcept : value(start) {}

  friend constexpr checked operator+(checked a, checked b) noexcept {
    a.overflowed = add_overflows(a.value, b.value, a.value) || a.overflowed || b.overflowed;
    return a;
  }
  friend constexpr checked operator-(checked a, checked b) noexcept {
    a.overflowed = subtract_overflows(a.value, b.value, a.value) || a.overflowed || b.overflowed;
    return a;
  }
  friend constexpr checked operator*(checked a, checked b) noexcept {
    a.overflowed = multiply_overflows(a.value, b.value, a.value) || a.overflowed || b.overflowed;
    return a;
  }

  /// Whether it can be the distance between two addresses.
  constexpr bool is_addressable() const noexcept {
    return !overflowed && std::cmp_less_equal(value, PTRDIFF_MAX) && std::cmp_greater_equal(value, -PTRDIFF_MAX);
  }
};

}  // namespace haft::detail
