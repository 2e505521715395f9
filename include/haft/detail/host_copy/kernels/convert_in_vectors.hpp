// The kernel that converts a run of elements in vectors.
#pragma once

#include <haft/detail/host_copy/kernels/conversion_run.hpp>
#include <haft/detail/host_copy/kernels/convert_steps.hpp>

#include <algorithm>
#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <type_traits>

namespace haft::detail::engine {

/// Converts a run of at least one vector.
template <class S, class D, class Conversion>
struct convert_in_vectors {
  template <class Isa>
  HAFT_DETAIL_INLINE static void run(const conversion_run& shared) noexcept {
    constexpr std::ptrdiff_t count = Isa::width / 4;
    constexpr std::ptrdiff_t block = 4 * count;
    constexpr std::ptrdiff_t size = sizeof(D);
    const conversion_run given = shared;  // a store of bytes could change the original, for all the compiler knows
    const element_run& run = given.elements;
    if constexpr (may_flip_sign) {
      if (flips_sign(given) && run.count >= block) {
        flip_signs<Isa>(run);
        return;
      }
    }
    const bool is_long = run.count >= 2 * cache_line;
    const bool streams = Isa::streams && size >= 4 && given.streams && is_long;
    const bool is_plain = !streams && (std::same_as<Conversion, cast> || (!given.scale.varies && !given.offset.varies));
    alignas(Isa::width) std::array<std::byte, 2 * Isa::width> same;
    const shared_arguments<Isa> arguments{given, same};

    // Single vectors up to a line of the destination, whole blocks from there, and single vectors for the rest.
    const std::ptrdiff_t lead = size >= 4 && is_long ? bytes_to_boundary(run.destination, cache_line) / size : 0;
    std::ptrdiff_t at = 0;
    for (std::ptrdiff_t end = lead;; end = run.count) {
      for (; at < end; at += count) {
        convert<Isa, 1, false>(given, arguments, std::min(at, std::max<std::ptrdiff_t>(end - count, 0)), false);
      }
      if (end == run.count) return;
      for (at = end; at + block <= run.count;) {
        const std::ptrdiff_t last =
            run.ahead == nullptr ? run.count - block : std::min(at + (3 * block), run.count - block);
        report(run.ahead, (last + block - at) * std::ptrdiff_t{sizeof(S)});
        if (is_plain) {
          for (; at <= last; at += block) convert<Isa, 4, true>(given, arguments, at, false);
        } else {
          for (; at <= last; at += block) convert<Isa, 4, false>(given, arguments, at, streams);
        }
      }
    }
  }

 private:
  /// Shifting by 128 between signed and unsigned bytes, as quantized models do, changes only the top bit.
  static constexpr bool may_flip_sign = std::same_as<Conversion, affine> && !real<S> && !real<D> && sizeof(S) == 1 &&
                                        sizeof(D) == 1 && std::is_signed_v<S> != std::is_signed_v<D> &&
                                        !std::same_as<S, bool> && !std::same_as<D, bool>;
  static constexpr bool quantizes_to_bytes = std::same_as<Conversion, quantize> && sizeof(D) == 1 && !real<D>;

  /// With a step of 0 it makes an argument that does not vary look like one that does, so that one loop serves both.
  struct word_list {
    const std::byte* words;
    std::ptrdiff_t step;

    HAFT_DETAIL_INLINE const std::byte* at(std::ptrdiff_t element) const noexcept { return words + (element * step); }
  };

  /// The first element's arguments in every place of a vector, and the lists of all.
  template <class Isa>
  struct shared_arguments {
    HAFT_DETAIL_INLINE explicit shared_arguments(const conversion_run& given,
                                                 std::array<std::byte, 2 * Isa::width>& same) noexcept {
      if constexpr (!std::same_as<Conversion, cast>) {
        scale += given.scale.at<std::int32_t>(0);
        offset += given.offset.at<std::int32_t>(0);
      }
      store(same.data(), scale);
      store(same.data() + Isa::width, offset);
      scales = given.scale.varies ? word_list{given.scale.words, 4} : word_list{same.data(), 0};
      offsets = given.offset.varies ? word_list{given.offset.words, 4} : word_list{same.data() + Isa::width, 0};
      if constexpr (quantizes_to_bytes) Isa::broadcast(reciprocal, quotient(1, given.scale.at<float>(0)));
    }

    typename Isa::integers scale{};
    typename Isa::integers offset{};
    typename Isa::floats reciprocal{};
    word_list scales{};
    word_list offsets{};
  };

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
      report(run.ahead, Isa::width);
    }
  }

  // NOLINTBEGIN(modernize-avoid-c-arrays): as in vector_block

  /// Converts so many vectors, from element `at` on. `Uniform` promises that no argument varies.
  template <class Isa, std::size_t Vectors, bool Uniform>
  HAFT_DETAIL_INLINE static void convert(const conversion_run& given, const shared_arguments<Isa>& arguments,
                                         std::ptrdiff_t at, bool streams) noexcept {
    using integers = typename Isa::integers;
    constexpr std::size_t count = Isa::width / 4;
    constexpr bool packs = Isa::packs && Vectors == 4 && sizeof(D) == 1 && quantized<D> && !real<D>;
    const std::byte* const from = given.elements.source + (at * std::ptrdiff_t{sizeof(S)});
    std::byte* const to = given.elements.destination + (at * std::ptrdiff_t{sizeof(D)});
    [[maybe_unused]] integers wide[Vectors];
    if constexpr (packs && quantizes_to_bytes && (Uniform || Isa::masks)) {
      typename Isa::floats reciprocals[Vectors];
      integers zero_points[Vectors];
      HAFT_DETAIL_UNROLL(4)
      for (std::size_t k = 0; k < Vectors; ++k) {
        reciprocals[k] = arguments.reciprocal;
        zero_points[k] = arguments.offset;
        if constexpr (!Uniform) {
          Isa::load_reciprocals(reciprocals[k], arguments.scales.at(at + static_cast<std::ptrdiff_t>(k * count)));
          load(zero_points[k], arguments.offsets.at(at + static_cast<std::ptrdiff_t>(k * count)));
        }
      }
      if (conversion_steps<Isa>::template quantize_by_product<S>(wide, from, reciprocals, zero_points)) [[likely]] {
        Isa::template store_bytes<std::is_signed_v<D>>(to, wide);
        return;
      }
    }
    HAFT_DETAIL_UNROLL(4)
    for (std::size_t k = 0; k < Vectors; ++k) {
      // NOLINTBEGIN(misc-const-correctness): they change where they vary
      integers scale = arguments.scale;
      integers offset = arguments.offset;
      // NOLINTEND(misc-const-correctness)
      if constexpr (!std::same_as<Conversion, cast> && !Uniform) {
        load(scale, arguments.scales.at(at + static_cast<std::ptrdiff_t>(k * count)));
        load(offset, arguments.offsets.at(at + static_cast<std::ptrdiff_t>(k * count)));
      }
      if constexpr (packs) {
        convert_vector<Isa>(&wide[k], from + (k * count * sizeof(S)), scale, offset, false);
      } else {
        convert_vector<Isa>(to + (k * count * sizeof(D)), from + (k * count * sizeof(S)), scale, offset, streams);
      }
    }
    if constexpr (packs) Isa::template store_bytes<std::is_signed_v<D>>(to, wide);
  }

  // NOLINTEND(modernize-avoid-c-arrays)

  /// The scale and the offset are given as their bits.
  template <class Isa>
  HAFT_DETAIL_INLINE static void convert_vector(auto* to, const std::byte* from, const typename Isa::integers& scale,
                                                const typename Isa::integers& offset, bool streams) noexcept {
    using steps = conversion_steps<Isa>;
    using floats = typename steps::floats;
    using reals = std::conditional_t<(sizeof(S) > 4 || sizeof(D) > 4), typename steps::doubles, floats>;
    if constexpr (std::same_as<Conversion, cast>) {
      std::conditional_t<std::integral<S> && std::integral<D>, typename steps::integers, reals> values;
      steps::template read<S>(values, from);
      steps::template write<D>(to, values, streams);
    } else if constexpr (std::same_as<Conversion, affine>) {
      reals values;
      reals factor;
      reals bias;
      steps::template read<S>(values, from);
      steps::template read<float>(factor, reinterpret_cast<const std::byte*>(&scale));
      steps::template read<float>(bias, reinterpret_cast<const std::byte*>(&offset));
      steps::multiply_add(values, factor, bias);
      steps::template write<D>(to, values, streams);
    } else if constexpr (is_minifloat<std::conditional_t<std::same_as<Conversion, quantize>, D, S>>) {
      steps::template scale_minifloats<S, D, std::same_as<Conversion, quantize>>(to, from, floats(scale), streams);
    } else {
      floats values;
      typename steps::integers whole;
      if constexpr (std::same_as<Conversion, quantize>) {
        steps::template read<S>(values, from);
        Isa::divide(values, floats(scale));
        steps::round_away(whole, values);
        steps::template write<D>(to, whole + offset, streams);
      } else {
        steps::template read<S>(whole, from);
        steps::settle(values, __builtin_convertvector(whole - offset, floats) * floats(scale));
        steps::template write<D>(to, values, streams);
      }
    }
  }
};

}  // namespace haft::detail::engine
