// The host's kernels for every pair of element types. Only <haft/runtime/kernels.hpp> includes it.
#pragma once

#include <haft/copy/request.hpp>

#include <array>
#include <tuple>
#include <utility>

namespace haft::detail::kernel_table {

/// In the order of `dtype`.
using types = std::tuple<bool, std::int8_t, std::uint8_t, std::int16_t, std::uint16_t, std::int32_t, std::uint32_t,
                         std::int64_t, std::uint64_t, f16, bf16, float, double, long double>;
inline constexpr std::size_t type_count = std::tuple_size_v<types>;
static_assert(type_count == dtype_table.size());

// Vector kernels are most of the time that this file takes to compile. Unoptimised they are no faster than the plain
// loops, which give the same bits, so such a build goes without.
#if defined(__OPTIMIZE__) && !defined(__clang_analyzer__)

template <std::size_t Size>
const engine::kernel_set* moves_of() noexcept {
  return &engine::kernels_at<Size>(engine::best_vector_level());
}

template <class S, class D, class Conversion>
engine::conversion_kernels conversions_of(engine::vector_level level) noexcept {
  return engine::conversion_kernels_at<S, D, Conversion>(level);
}

#else

template <std::size_t Size>
const engine::kernel_set* moves_of() noexcept {
  static constexpr engine::kernel_set lowest = engine::make_kernel_set<engine::baseline_isa, Size>(nullptr);
  return &lowest;
}

template <class S, class D, class Conversion>
engine::conversion_kernels conversions_of(engine::vector_level /*level*/) noexcept {
  return {engine::convert_singly<S, D, Conversion>, engine::convert_singly<S, D, Conversion>};
}

#endif

using entry = engine::conversion_kernels (*)(engine::vector_level) noexcept;

/// Null for a plain move, and for what no copy accepts.
template <class S, class D, class Conversion>
constexpr entry entry_for() noexcept {
  if constexpr (is_plain_move<S, D, Conversion> || (std::same_as<Conversion, quantize> && !(real<S> && quantized<D>)) ||
                (std::same_as<Conversion, dequantize> && !(quantized<S> && real<D>))) {
    return nullptr;
  } else {  // a bool is a byte of 0 or 1
    return conversions_of<std::conditional_t<std::same_as<S, bool>, std::uint8_t, S>, D, Conversion>;
  }
}

template <class Conversion, std::size_t... Pair>
constexpr std::array<entry, sizeof...(Pair)> entries_for(std::index_sequence<Pair...> /*pairs*/) noexcept {
  return {entry_for<std::tuple_element_t<Pair / type_count, types>, std::tuple_element_t<Pair % type_count, types>,
                    Conversion>()...};
}

inline const engine::kernel_set* moves_for(std::size_t element_bytes) noexcept {
  switch (element_bytes) {
    case 1:
      return moves_of<1>();
    case 2:
      return moves_of<2>();
    case 4:
      return moves_of<4>();
    case 8:
      return moves_of<8>();
    default:
      return moves_of<sizeof(long double)>();
  }
}

/// For a conversion that has been checked.
inline host_kernels kernels_for(const element_conversion& wanted) noexcept {
  const std::size_t read = size_of(wanted.source);
  const std::size_t written = size_of(wanted.destination);
  const engine::kernel_set* const moves = moves_for(read);
  if (wanted.kind == conversion_kind::move) return {{moves, {}}, nullptr, moves};

  constexpr auto pairs = std::make_index_sequence<type_count * type_count>{};
  static constexpr std::array entries{entries_for<cast>(pairs), entries_for<affine>(pairs),
                                      entries_for<quantize>(pairs),
                                      entries_for<dequantize>(pairs)};  // in the order of `conversion_kind`
  const std::size_t pair =
      (static_cast<std::size_t>(wanted.source) * type_count) + static_cast<std::size_t>(wanted.destination);
  const entry found = entries[static_cast<std::size_t>(wanted.kind) - 1][pair];
  return {{moves, found(engine::best_vector_level())},
          engine::walk_converting,
          read <= written ? moves : moves_for(written)};
}

}  // namespace haft::detail::kernel_table
