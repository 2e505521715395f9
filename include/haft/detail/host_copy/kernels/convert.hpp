// Gives each conversion its kernels: one that works in vectors for the common types, and for all, one that goes singly.
#pragma once

#include <haft/detail/host_copy/convert_element.hpp>
#include <haft/detail/host_copy/element_cast.hpp>
#include <haft/detail/host_copy/host_kernels.hpp>
#include <haft/detail/host_copy/kernels/convert_in_vectors.hpp>
#include <haft/detail/host_copy/kernels/levels.hpp>
#include <haft/detail/host_copy/kernels/look_up.hpp>
#include <haft/detail/host_copy/kernels/tile.hpp>

#include <array>
#include <cfloat>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <type_traits>

namespace haft::detail::engine {

/// The type of a conversion's bias or zero point.
template <class Conversion>
using offset_type = std::conditional_t<std::same_as<Conversion, affine>, float, std::int32_t>;

template <class S, class D, class Conversion>
void convert_singly(const conversion_run& shared) noexcept {
  const auto* const source = reinterpret_cast<const S*>(shared.elements.source);
  auto* const destination = reinterpret_cast<D*>(shared.elements.destination);
  const std::ptrdiff_t count = shared.elements.count;
  if constexpr (std::same_as<Conversion, cast>) {
    for (std::ptrdiff_t k = 0; k < count; ++k) destination[k] = element_cast<D>(source[k]);
  } else {
    const parameter scale = shared.scale;
    const parameter offset = shared.offset;
    for (std::ptrdiff_t k = 0; k < count; ++k) {
      destination[k] =
          convert_element<D, Conversion>(source[k], scale.at<float>(k), offset.at<offset_type<Conversion>>(k));
    }
  }
}

/// The types that vectors are read from and written to.
template <class T>
concept vector_friendly = short_integer<T> || (std::signed_integral<T> && sizeof(T) == 4) ||
                          (real<T> && !std::same_as<T, long double> && !std::same_as<T, f8_e8m0>);

/// Whether the vector kernel gives the same bits as `convert_singly`, which it must.
template <class S, class D, class Conversion>
constexpr bool converts_in_vectors() noexcept {
  if (FLT_EVAL_METHOD == 2) return false;  // the x87 unit would round vectors too late
  if (!vector_friendly<S> || !vector_friendly<D>) return false;
  if (std::same_as<Conversion, quantize>) return sizeof(S) <= 4 && (short_integer<D> || is_minifloat<D>);
  if (std::same_as<Conversion, dequantize>) return (short_integer<S> || is_minifloat<S>) && sizeof(D) <= 4;
  if (std::same_as<S, double>) return !short_float<D> && !std::same_as<D, bool>;
  const bool rounds_twice = std::same_as<Conversion, cast> && std::integral<S> && sizeof(S) == 4 && short_float<D>;
  return !rounds_twice;
}

/// A byte has only 256 values. So in a long run whose arguments do not vary, `Convert` converts those and the rest is
/// looked up.
template <class Isa, conversion_kernel Convert>
void convert_by_table(const conversion_run& whole) noexcept {
  constexpr std::ptrdiff_t values = 256;
  if (whole.elements.count < 8 * values || whole.scale.varies || whole.offset.varies) return Convert(whole);
  std::array<std::uint8_t, values> every;
  for (std::size_t k = 0; k < every.size(); ++k) every[k] = static_cast<std::uint8_t>(k);
  alignas(cache_line) std::array<std::byte, 2 * values> table;
  Convert({{reinterpret_cast<const std::byte*>(every.data()), table.data(), values}, whole.scale, whole.offset, false});
  Isa::template enter<look_up_words, const look_up_run&>({whole.elements, table.data()});
}

template <class Isa, class S, class D, class Conversion>
constexpr conversion_kernel vector_kernel() noexcept {
  constexpr conversion_kernel computed =
      Isa::template enter<convert_in_vectors<S, D, Conversion>, const conversion_run&>;
  if constexpr (Isa::masks && sizeof(S) == 1 && sizeof(D) == 2 && (real<D> || real<S>))
    return convert_by_table<Isa, computed>;
  return computed;
}

template <class Isa, class S, class D, class Conversion>
constexpr conversion_kernels make_conversion_kernels() noexcept {
  if constexpr (converts_in_vectors<S, D, Conversion>()) {
    return {convert_singly<S, D, Conversion>, vector_kernel<Isa, S, D, Conversion>(), nullptr,
            Isa::converts_f16 || !(std::same_as<S, f16> || std::same_as<D, f16>)};
  } else {
    return {convert_singly<S, D, Conversion>, convert_singly<S, D, Conversion>};
  }
}

/// One entry for each `vector_level`. It is data, so that a table of all conversions compiles no code to choose.
template <class S, class D, class Conversion>
inline constexpr std::array conversion_kernels_by_level{
    make_conversion_kernels<baseline_isa, S, D, Conversion>(),
#if defined(HAFT_DETAIL_X86_64)
    make_conversion_kernels<baseline_isa, S, D, Conversion>(),  // SSSE3 has nothing for conversions
    make_conversion_kernels<avx2, S, D, Conversion>(),
    make_conversion_kernels<avx512, S, D, Conversion>(),
#endif
};

template <class S, class D, class Conversion>
conversion_kernels conversion_kernels_at(vector_level level) noexcept {
  return conversion_kernels_by_level<S, D, Conversion>[static_cast<std::size_t>(level)];
}

}  // namespace haft::detail::engine
