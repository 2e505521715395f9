// Kernels that convert a run of elements: in vectors for the common types, and one at a time for all.
#pragma once

#include <haft/detail/host_copy/convert_element.hpp>
#include <haft/detail/host_copy/element_cast.hpp>
#include <haft/detail/host_copy/host_kernels.hpp>
#include <haft/detail/host_copy/kernels/convert_steps.hpp>
#include <haft/detail/host_copy/kernels/levels.hpp>
#include <haft/detail/host_copy/kernels/tile.hpp>

#include <algorithm>
#include <array>
#include <cfloat>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <type_traits>

namespace haft::detail::engine {

/// A conversion's scale, or its bias or zero point, as words of 4 bytes: one for a run, or one for each element.
struct parameter {
  const std::byte* words;
  bool varies;

  template <class T>
  HAFT_DETAIL_INLINE T at(std::ptrdiff_t element) const noexcept {
    T value;
    load(value, words + (varies ? 4 * element : 0));
    return value;
  }
};

struct conversion_run {
  element_run elements;
  parameter scale;
  parameter offset;
  bool streams;
  const conversion_route* route = nullptr;  ///< For the kernel that converts in several steps.
};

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

/// How many elements the vector kernels convert in one turn of their main loop.
inline constexpr std::ptrdiff_t conversion_block = 32;

/// Makes a parameter that does not vary look like one that does, so that one loop serves both.
template <class Isa>
class parameter_vectors {
 public:
  HAFT_DETAIL_INLINE explicit parameter_vectors(const parameter& given) noexcept
      : words_(given.varies ? given.words : reinterpret_cast<const std::byte*>(same_.data())),
        step_(given.varies ? 4 : 0) {
    const auto word = given.at<std::int32_t>(0) - typename Isa::integers{};
    HAFT_DETAIL_UNROLL(8)
    for (std::size_t k = 0; k < same_.size(); k += Isa::width / 4) store(same_.data() + k, word);
  }
  HAFT_DETAIL_INLINE const std::byte* at(std::ptrdiff_t element) const noexcept { return words_ + (element * step_); }

 private:
  alignas(Isa::width) std::array<std::int32_t, conversion_block> same_;
  const std::byte* words_;
  std::ptrdiff_t step_;
};

/// Stands in for them in a cast.
struct no_parameter {
  HAFT_DETAIL_INLINE explicit no_parameter(const parameter& /*given*/) noexcept {}
  HAFT_DETAIL_INLINE static const std::byte* at(std::ptrdiff_t /*element*/) noexcept { return nullptr; }
};

/// Asks for the block that is `ahead` bytes after the one at element `at`.
template <std::ptrdiff_t Size>
HAFT_DETAIL_INLINE void prefetch_block(const std::byte* base, std::ptrdiff_t ahead, std::ptrdiff_t at) noexcept {
  HAFT_DETAIL_UNROLL(4)
  for (std::ptrdiff_t line = 0; line < conversion_block * Size; line += cache_line)
    prefetch(base + (at * Size), ahead, line);
}

/// Converts a run of at least one vector.
template <class S, class D, class Conversion>
struct convert_in_vectors {
  template <class Isa>
  HAFT_DETAIL_INLINE static void run(const conversion_run& shared) noexcept {
    constexpr std::ptrdiff_t count = Isa::width / 4;
    constexpr std::ptrdiff_t size = sizeof(D);
    constexpr bool can_stream = Isa::streams && size >= 4;
    const element_run run = shared.elements;
    if constexpr (may_flip_sign) {
      if (flips_sign(shared) && run.count >= 4 * count) {
        flip_signs<Isa>(run);
        return;
      }
    }
    const bool streams = can_stream && shared.streams;
    using parameters = std::conditional_t<std::same_as<Conversion, cast>, no_parameter, parameter_vectors<Isa>>;
    const parameters scales{shared.scale};
    const parameters offsets{shared.offset};

    // Single vectors up to a line of the destination, whole blocks from there, and single vectors for the rest.
    const std::ptrdiff_t lead =
        size >= 4 && run.count >= 4 * block ? bytes_to_boundary(run.destination, cache_line) / size : 0;
    std::ptrdiff_t at = 0;
    for (std::ptrdiff_t end = lead;; end = run.count) {
      for (; at < end; at += count) {
        const std::ptrdiff_t start = std::min(at, std::max<std::ptrdiff_t>(end - count, 0));
        convert<Isa, false, count>(run, start, scales.at(start), offsets.at(start));
      }
      if (end == run.count) return;
      for (at = end; at + block <= run.count; at += block) {
        prefetch_block<sizeof(S)>(run.source, run.source_ahead, at);
        if (streams && run.count >= 4 * block) {
          if constexpr (can_stream) convert<Isa, true, block>(run, at, scales.at(at), offsets.at(at));
        } else {
          prefetch_block<size>(run.destination, run.destination_ahead, at);
          convert<Isa, false, block>(run, at, scales.at(at), offsets.at(at));
        }
      }
    }
  }

 private:
  static constexpr std::ptrdiff_t block = conversion_block;

  /// Shifting by 128 between signed and unsigned bytes, as quantized models do, changes only the top bit.
  static constexpr bool may_flip_sign = std::same_as<Conversion, affine> && !real<S> && !real<D> && sizeof(S) == 1 &&
                                        sizeof(D) == 1 && std::is_signed_v<S> != std::is_signed_v<D> &&
                                        !std::same_as<S, bool> && !std::same_as<D, bool>;

  HAFT_DETAIL_INLINE static bool flips_sign(const conversion_run& given) noexcept {
    return !given.scale.varies && !given.offset.varies && given.scale.at<std::uint32_t>(0) == bits_of(1.F) &&
           given.offset.at<std::uint32_t>(0) == bits_of(std::is_signed_v<D> ? -128.F : 128.F);
  }

  template <class Isa>
  HAFT_DETAIL_INLINE static void flip_signs(const element_run& run) noexcept {
    for (std::ptrdiff_t at = 0; at < run.count; at = next_block(at, Isa::width, run.count)) {
      vec<std::uint8_t, Isa::width> bytes;
      load(bytes, run.source + at);
      bytes ^= 128;
      store(run.destination + at, bytes);
    }
  }

  template <class Isa, bool Streams, std::ptrdiff_t Count>
  HAFT_DETAIL_INLINE static void convert(const element_run& run, std::ptrdiff_t at, const std::byte* scales,
                                         const std::byte* offsets) noexcept {
    constexpr std::ptrdiff_t count = Isa::width / 4;
    constexpr bool packs = Isa::packs && Count == 4 * count && sizeof(D) == 1 && quantized<D> && !real<D>;
    std::byte* const to = run.destination + (at * std::ptrdiff_t{sizeof(D)});
    [[maybe_unused]] typename Isa::integers wide[4];  // NOLINT(modernize-avoid-c-arrays): as in vector_block
    HAFT_DETAIL_UNROLL(4)
    for (std::ptrdiff_t k = 0; k < Count; k += count) {
      const std::byte* from = run.source + ((at + k) * std::ptrdiff_t{sizeof(S)});
      if constexpr (packs) {
        convert_vector<Isa, Streams>(&wide[k / count], from, scales, offsets, k);
      } else {
        convert_vector<Isa, Streams>(to + (k * std::ptrdiff_t{sizeof(D)}), from, scales, offsets, k);
      }
    }
    if constexpr (packs) Isa::template store_bytes<std::is_signed_v<D>>(to, wide);
  }

  /// The vector's parameters are those from the `k`th on.
  template <class Isa, bool Streams>
  HAFT_DETAIL_INLINE static void convert_vector(auto* to, const std::byte* from, const std::byte* scales,
                                                const std::byte* offsets, std::ptrdiff_t k) noexcept {
    using steps = conversion_steps<Isa>;
    using reals = std::conditional_t<(sizeof(S) > 4 || sizeof(D) > 4), typename steps::doubles, typename steps::floats>;
    if constexpr (std::same_as<Conversion, cast>) {
      std::conditional_t<std::integral<S> && std::integral<D>, typename steps::integers, reals> values;
      steps::template read<S>(values, from);
      steps::template write<D, Streams>(to, values);
    } else if constexpr (std::same_as<Conversion, affine>) {
      reals values;
      reals scale;
      reals bias;
      steps::template read<S>(values, from);
      steps::template read<float>(scale, scales + (4 * k));
      steps::template read<float>(bias, offsets + (4 * k));
      steps::multiply_add(values, scale, bias);
      steps::template write<D, Streams>(to, values);
    } else if constexpr (is_minifloat<std::conditional_t<std::same_as<Conversion, quantize>, D, S>>) {
      steps::template scale_minifloats<S, D, std::same_as<Conversion, quantize>, Streams>(to, from, scales + (4 * k));
    } else {
      reals values;
      reals scale;
      typename steps::integers whole;
      typename steps::integers zero_point;
      load(scale, scales + (4 * k));
      load(zero_point, offsets + (4 * k));
      if constexpr (std::same_as<Conversion, quantize>) {
        steps::template read<S>(values, from);
        Isa::divide(values, scale);
        steps::round_away(whole, values);
        steps::template write<D, Streams>(to, whole + zero_point);
      } else {
        steps::template read<S>(whole, from);
        steps::settle(values, __builtin_convertvector(whole - zero_point, reals) * scale);
        steps::template write<D, Streams>(to, values);
      }
    }
  }
};

template <class Isa, class S, class D, class Conversion>
constexpr conversion_kernels make_conversion_kernels() noexcept {
  if constexpr (converts_in_vectors<S, D, Conversion>()) {
    return {convert_singly<S, D, Conversion>,
            Isa::template enter<convert_in_vectors<S, D, Conversion>, const conversion_run&>};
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
