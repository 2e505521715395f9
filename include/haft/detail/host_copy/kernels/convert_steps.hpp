// The steps of a conversion, each on one vector's worth of 32-bit values: read, round, write.
#pragma once

#include <haft/detail/host_copy/element_cast.hpp>
#include <haft/detail/host_copy/kernels/minifloat_steps.hpp>
#include <haft/detail/host_copy/kernels/vectors.hpp>

#include <bit>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <utility>

namespace haft::detail::engine {

template <class T>
concept short_integer = std::integral<T> && sizeof(T) <= 2;

template <class Isa>
struct conversion_steps {
  static constexpr std::size_t count = Isa::width / 4;
  using floats = typename Isa::floats;
  using integers = typename Isa::integers;
  using naturals = vec<std::uint32_t, count>;

  /// As many doubles as the others hold values.
  struct doubles {
    using half = vec<double, count / 2>;
    half low;
    half high;
  };

  /// The plain integer type with the same values, as characters and bool have no vectors of their own.
  template <class T>
  using plain =
      std::conditional_t<std::is_signed_v<T>, std::make_signed_t<unsigned_of<sizeof(T)>>, unsigned_of<sizeof(T)>>;

  template <std::integral S>
  HAFT_DETAIL_INLINE static void read(integers& values, const std::byte* from) noexcept {
    if constexpr (sizeof(S) == 4) {
      load(values, from);
    } else {
      Isa::template load_widened<plain<S>>(values, from);
    }
  }

  template <class S>
  HAFT_DETAIL_INLINE static void read(floats& values, const std::byte* from) noexcept {
    if constexpr (std::same_as<S, f16>) {
      Isa::load_f16(values, from);
    } else if constexpr (is_minifloat<S>) {
      minifloat_steps<Isa>::read(&values, from, S::format);
    } else if constexpr (std::same_as<S, float>) {
      load(values, from);
    } else {
      integers whole;
      read<std::conditional_t<std::same_as<S, bf16>, std::uint16_t, S>>(whole, from);
      if constexpr (std::same_as<S, bf16>) {
        values = floats(naturals(whole) << 16);
      } else {
        values = __builtin_convertvector(whole, floats);
      }
    }
  }

  template <class S>
  HAFT_DETAIL_INLINE static void read(doubles& values, const std::byte* from) noexcept {
    if constexpr (std::same_as<S, double>) {
      load(values.low, from);
      load(values.high, from + Isa::width);
    } else {
      std::conditional_t<std::integral<S>, integers, floats> narrow;
      read<S>(narrow, from);
      const auto wide = __builtin_convertvector(narrow, vec<double, count>);
      load(values.low, &wide);
      load(values.high, reinterpret_cast<const std::byte*>(&wide) + Isa::width);
    }
  }

  template <class Values>
  HAFT_DETAIL_INLINE static void put(std::byte* to, const Values& values, bool streams) noexcept {
    if (streams) {
      Isa::stream(to, typename Isa::vector(values));
    } else {
      store(to, values);
    }
  }

  template <std::integral D>
  HAFT_DETAIL_INLINE static void write(std::byte* to, const integers& values, bool streams) noexcept {
    if constexpr (std::same_as<D, bool>) {
      const integers truths = values != 0 ? 1 : values;
      Isa::template store_narrowed<plain<D>>(to, truths);
    } else if constexpr (sizeof(D) == 4) {
      put(to, values, streams);
    } else {
      Isa::template store_narrowed<plain<D>>(to, values);
    }
  }

  /// Leaves the narrowing to the caller, which does several vectors at once.
  template <std::integral D>
  HAFT_DETAIL_INLINE static void write(integers* to, const integers& values, bool /*streams*/) noexcept {
    *to = values;
  }

  template <class D>
  HAFT_DETAIL_INLINE static void write(auto* to, const floats& values, bool streams) noexcept {
    if constexpr (std::same_as<D, f16>) {
      Isa::store_f16(to, values);
    } else if constexpr (is_minifloat<D>) {
      write_minifloats(to, values, D::format, D::format.overflow());
    } else if constexpr (std::same_as<D, float>) {
      put(to, values, streams);
    } else if constexpr (std::same_as<D, bf16>) {
      const auto single = naturals(values);
      const naturals rounded =
          (integers(values) & INT32_MAX) > 0x7f800000 ? single | 0x00400000U : single + 0x7fffU + ((single >> 16) & 1U);
      write<std::int16_t>(to, integers(rounded) >> 16, streams);
    } else if constexpr (std::same_as<D, bool>) {
      write<D>(to, integers(values) & INT32_MAX, streams);
    } else {
      integers whole;
      if constexpr (short_integer<D> && std::is_unsigned_v<D> && Isa::packs) {
        Isa::round_for_unsigned(whole, values);
      } else {
        Isa::round_to_even(whole, values);
      }
      write<D>(to, whole, streams);
    }
  }

  template <class D>
  HAFT_DETAIL_INLINE static void write(auto* to, const doubles& values, bool streams) noexcept {
    if constexpr (std::same_as<D, double>) {
      put(to, values.low, streams);
      put(to + Isa::width, values.high, streams);
    } else if constexpr (std::same_as<D, float>) {
      using half = vec<float, count / 2>;
      floats narrow;
      join_halves(narrow, __builtin_convertvector(values.low, half), __builtin_convertvector(values.high, half),
                  std::make_index_sequence<count>{});
      put(to, narrow, streams);
    } else {
      vec<std::int32_t, count / 2> low;
      vec<std::int32_t, count / 2> high;
      round_to_even(low, values.low);
      round_to_even(high, values.high);
      integers whole;
      join_halves(whole, low, high, std::make_index_sequence<count>{});
      write<D>(to, whole, streams);
    }
  }

  HAFT_DETAIL_INLINE static void write_minifloats(std::byte* to, const floats& values, minifloat_format format,
                                                  std::uint32_t most) noexcept {
    integers patterns;
    minifloat_steps<Isa>::encode(patterns, values, format, most);
    write<std::uint8_t>(to, patterns, false);
  }

  /// Quantizes to such floats, or dequantizes them.
  template <class S, class D, bool Quantizes>
  HAFT_DETAIL_INLINE static void scale_minifloats(auto* to, const std::byte* from, const floats& scale,
                                                  bool streams) noexcept {
    floats values;
    read<S>(values, from);
    if constexpr (Quantizes) {
      minifloat_steps<Isa>::divide(values, scale);
      write_minifloats(to, values, D::format, D::format.largest());
    } else {
      settle(values, values * scale);
      write<D>(to, values, streams);
    }
  }

  /// Rounds the product, and then the sum.
  template <class Reals>
  HAFT_DETAIL_INLINE static void multiply_add(Reals& values, const Reals& scale, const Reals& bias) noexcept {
    if constexpr (std::same_as<Reals, doubles>) {
      multiply_add(values.low, scale.low, bias.low);
      multiply_add(values.high, scale.high, bias.high);
    } else {
      settle(values, values * scale);
      settle(values, values + bias);
    }
  }

  template <class Reals>
  HAFT_DETAIL_INLINE static void settle(Reals& kept, const Reals& computed) noexcept {
    auto pattern = typename Isa::vector(computed);
    Isa::settle(pattern);
    kept = Reals(pattern);
  }

  /// Rounds halves away from zero, by adding the float just below a half and truncating. NaN gives 0, and sizes beyond
  /// 2^17 give that, which saturates every short integer whatever the zero point.
  HAFT_DETAIL_INLINE static void round_away(integers& whole, const floats& values) noexcept {
    integers limit{};
    limit += 0x48000000;  // nvcc 13.0 crashes on folding a constant vector of 64 bytes
    const integers size = integers(values) & INT32_MAX;
    const floats nudged = floats(size < limit ? size : limit) + 0x1.fffffep-2F;
    const integers with_sign = integers(nudged) | (integers(values) ^ size);
    whole = size > 0x7f800000 ? 0 : __builtin_convertvector(floats(with_sign), integers);
  }

  /// Quantizes four vectors for a type of 8 bits without dividing. Up to 512, beyond which all results saturate, the
  /// product with a reciprocal that is good to two ulps is within 2^-13 of the quotient. So the two round alike unless
  /// the product is that close to a half. If one is, or is huge or no number, this gives false and `whole` means
  /// nothing.
  template <class S>
  HAFT_DETAIL_INLINE static bool quantize_by_product(integers* whole, const std::byte* from, const floats* reciprocals,
                                                     const integers* zero_points) noexcept {
    constexpr float shift = 0x1.8p23F;  // adding it leaves a float no bits for a fraction
    naturals worst{};
    naturals signs{};
    HAFT_DETAIL_UNROLL(4)
    for (std::size_t k = 0; k < 4; ++k) {
      floats product;
      floats shifted;
      floats rounded;
      read<S>(product, from + (k * count * sizeof(S)));
      settle(product, product * reciprocals[k]);
      settle(shifted, product + shift);
      settle(rounded, shifted - shift);
      const naturals doubt = naturals(product - rounded) & INT32_MAX;
      signs |= naturals(shifted);
      worst = worst > doubt ? worst : doubt;
      whole[k] = integers(naturals(shifted) - (std::bit_cast<std::uint32_t>(shift) - naturals(zero_points[k])));
    }
    return Isa::all_below(worst | (signs & 0x80000000U), std::bit_cast<std::uint32_t>(0.5F - 0x1p-13F));
  }

 private:
  /// Adding 2^52 or more leaves a double no bits for a fraction, so the addition does the rounding.
  HAFT_DETAIL_INLINE static void round_to_even(vec<std::int32_t, count / 2>& whole,
                                               const typename doubles::half& values) noexcept {
    using half = typename doubles::half;
    auto pattern = typename Isa::vector(values);
    Isa::clear_nans(pattern);
    auto kept = half(pattern);
    kept = kept > double{INT32_MIN} ? kept : double{INT32_MIN};
    kept = kept < double{INT32_MAX} ? kept : double{INT32_MAX};
    whole = __builtin_convertvector(typename Isa::vector(kept + 0x1.8p52), vec<std::int32_t, count / 2>);
  }
};

}  // namespace haft::detail::engine
