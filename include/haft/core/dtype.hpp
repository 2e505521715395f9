// An element type as a value.
#pragma once

#include <haft/core/element.hpp>

#include <array>
#include <bit>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <type_traits>

namespace haft {

/// Types with one representation share a name: `long` and `long long`, or `char` and `std::int8_t`.
enum class dtype : std::uint8_t { boolean, i8, u8, i16, u16, i32, u32, i64, u64, f16, bf16, f32, f64, long_double };

namespace detail {

template <class T>
constexpr dtype find_dtype() noexcept {
  if constexpr (std::same_as<T, bool>) {
    return dtype::boolean;
  } else if constexpr (std::integral<T>) {
    return static_cast<dtype>((2 * std::countr_zero(sizeof(T))) + (std::is_signed_v<T> ? 1 : 2));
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

struct dtype_facts {
  std::string_view name;
  std::size_t size;
  std::size_t alignment;
};

template <class T>
constexpr dtype_facts facts_of(std::string_view name) noexcept {
  return {name, sizeof(T), alignof(T)};
}

inline constexpr std::array dtype_table{facts_of<bool>("bool"),         facts_of<std::int8_t>("i8"),
                                        facts_of<std::uint8_t>("u8"),   facts_of<std::int16_t>("i16"),
                                        facts_of<std::uint16_t>("u16"), facts_of<std::int32_t>("i32"),
                                        facts_of<std::uint32_t>("u32"), facts_of<std::int64_t>("i64"),
                                        facts_of<std::uint64_t>("u64"), facts_of<f16>("f16"),
                                        facts_of<bf16>("bf16"),         facts_of<float>("f32"),
                                        facts_of<double>("f64"),        facts_of<long double>("long double")};

constexpr dtype_facts facts_of(dtype type) noexcept {
  const auto index = static_cast<std::size_t>(type);
  return index < dtype_table.size() ? dtype_table[index] : dtype_facts{"an unknown type", 0, 1};
}

}  // namespace detail

template <element T>
inline constexpr dtype dtype_of = detail::find_dtype<std::remove_const_t<T>>();

/// In bytes. 0 for a value that is none of the names above.
constexpr std::size_t size_of(dtype type) noexcept { return detail::facts_of(type).size; }
constexpr std::string_view name_of(dtype type) noexcept { return detail::facts_of(type).name; }

}  // namespace haft
