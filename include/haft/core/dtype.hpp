// An element type as a value.
#pragma once

#include <haft/core/element.hpp>

#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <type_traits>

namespace haft {

/// Types with one representation share a name: `long` and `long long`, or `char` and `std::int8_t`.
enum class dtype : std::uint8_t {
  boolean,
  i8,
  u8,
  i16,
  u16,
  i32,
  u32,
  i64,
  u64,
  f16,
  bf16,
  f32,
  f64,
  long_double,
  f8_e4m3,
  f8_e5m2,
  f8_e8m0,
  f4_e2m1,
  i4,
  u4,
};

namespace detail {

enum class number_class : std::uint8_t { boolean, signed_integer, unsigned_integer, floating };

/// All that code which has a type as a value knows of it. Nothing depends on the order of `dtype`'s names.
struct dtype_facts {
  dtype type{};
  std::string_view name = "an unknown type";
  number_class kind = number_class::boolean;
  element_width width{0};
  std::size_t alignment = 1;
  /// Of every floating-point type but `long double`, whose format varies. Else 0.
  unsigned exponent_bits = 0;

  constexpr bool is_integer() const noexcept {
    return kind == number_class::signed_integer || kind == number_class::unsigned_integer;
  }
};

template <class T>
constexpr number_class class_of() noexcept {
  if (std::same_as<T, bool>) return number_class::boolean;
  if (!std::integral<carrier<T>>) return number_class::floating;
  return std::is_signed_v<carrier<T>> ? number_class::signed_integer : number_class::unsigned_integer;
}

template <class T>
constexpr dtype_facts dtype_row(dtype type, std::string_view name, unsigned exponent_bits = 0) noexcept {
  return {type, name, class_of<T>(), width_of_type<T>, alignof(T), exponent_bits};
}

/// Puts each row at the index that is its type's value.
template <std::size_t Count>
constexpr std::array<dtype_facts, Count> indexed_by_type(const std::array<dtype_facts, Count>& rows) noexcept {
  std::array<dtype_facts, Count> table{};
  for (const dtype_facts& row : rows) table[static_cast<std::size_t>(row.type)] = row;
  return table;
}

inline constexpr std::array dtype_table = indexed_by_type(std::array{
    dtype_row<bool>(dtype::boolean, "bool"),
    dtype_row<std::int8_t>(dtype::i8, "i8"),
    dtype_row<std::uint8_t>(dtype::u8, "u8"),
    dtype_row<std::int16_t>(dtype::i16, "i16"),
    dtype_row<std::uint16_t>(dtype::u16, "u16"),
    dtype_row<std::int32_t>(dtype::i32, "i32"),
    dtype_row<std::uint32_t>(dtype::u32, "u32"),
    dtype_row<std::int64_t>(dtype::i64, "i64"),
    dtype_row<std::uint64_t>(dtype::u64, "u64"),
    dtype_row<f16>(dtype::f16, "f16", 5),
    dtype_row<bf16>(dtype::bf16, "bf16", 8),
    dtype_row<float>(dtype::f32, "f32", 8),
    dtype_row<double>(dtype::f64, "f64", 11),
    dtype_row<long double>(dtype::long_double, "long double"),
    dtype_row<f8_e4m3>(dtype::f8_e4m3, "f8_e4m3", 4),
    dtype_row<f8_e5m2>(dtype::f8_e5m2, "f8_e5m2", 5),
    dtype_row<f8_e8m0>(dtype::f8_e8m0, "f8_e8m0", 8),
    dtype_row<f4_e2m1>(dtype::f4_e2m1, "f4_e2m1", 2),
    dtype_row<i4>(dtype::i4, "i4"),
    dtype_row<u4>(dtype::u4, "u4"),
});

constexpr dtype_facts facts_of(dtype type) noexcept {
  const auto index = static_cast<std::size_t>(type);
  return index < dtype_table.size() ? dtype_table[index] : dtype_facts{};
}

constexpr element_width width_of(dtype type) noexcept { return facts_of(type).width; }
constexpr bool is_packed(dtype type) noexcept { return width_of(type).is_packed(); }

/// As `carrier`.
constexpr dtype carrier_of(dtype type) noexcept {
  return type == dtype::i4 ? dtype::i8 : type == dtype::u4 ? dtype::u8 : type;
}

template <class T>
constexpr dtype find_dtype() noexcept {
  if constexpr (std::integral<carrier<T>>) {
    dtype found{};
    for (const dtype_facts& row : dtype_table) {
      if (row.kind == class_of<T>() && row.width == width_of_type<T>) found = row.type;
    }
    return found;
  } else if constexpr (is_minifloat<T>) {
    return packed<T> ? dtype::f4_e2m1 : std::same_as<T, f8_e4m3> ? dtype::f8_e4m3 : dtype::f8_e5m2;
  } else if constexpr (std::same_as<T, f8_e8m0>) {
    return dtype::f8_e8m0;
  } else if constexpr (std::same_as<T, f16>) {
    return dtype::f16;
  } else if constexpr (std::same_as<T, bf16>) {
    return dtype::bf16;
  } else if constexpr (std::same_as<T, float>) {
    return dtype::f32;
  } else {
    static_assert(std::same_as<T, double> || std::same_as<T, long double>,
                  "haft: of the floating-point types, use haft::f16, haft::bf16, float, double or long double");
    return std::same_as<T, double> ? dtype::f64 : dtype::long_double;
  }
}

}  // namespace detail

template <element T>
inline constexpr dtype dtype_of = detail::find_dtype<std::remove_const_t<T>>();

/// The room that one element takes in a tensor. 0 for a value that is none of the names above.
constexpr std::size_t size_in_bits(dtype type) noexcept {
  return static_cast<std::size_t>(detail::width_of(type).bits);
}

/// The bytes of so many elements side by side. An odd number of 4-bit elements takes all of its last byte.
constexpr std::int64_t bytes_for(dtype type, std::int64_t count) noexcept {
  return detail::width_of(type).bytes_for(count);
}

/// The bytes of one element alone, so 1 for a 4-bit type. For more elements use `bytes_for`.
constexpr std::size_t size_of(dtype type) noexcept { return static_cast<std::size_t>(detail::width_of(type).unit()); }
constexpr std::string_view name_of(dtype type) noexcept { return detail::facts_of(type).name; }

}  // namespace haft
