// The host's kernels for block scales. A quantized value is called a code here. Kernels take the type of their codes as
// a value, so a few of them serve all types.
#pragma once

#include <haft/core/quantization.hpp>
#include <haft/detail/host_copy/kernels/convert_steps.hpp>
#include <haft/detail/host_copy/kernels/levels.hpp>
#include <haft/detail/host_copy/kernels/minifloat_steps.hpp>
#include <haft/detail/host_copy/kernels/nibbles.hpp>

#include <array>
#include <cstddef>
#include <cstdint>

namespace haft::detail::engine {

/// The kernels take rows in multiples of so many elements.
inline constexpr std::ptrdiff_t block_unit = 16;

/// How the codes of a row lie in memory.
enum class code_order : std::uint8_t {
  integer_bytes,  ///< One integer in each byte.
  float_bytes,    ///< One float in each byte.
  pairs,          ///< Two in each byte.
  halves,         ///< The row has 32: the low halves of 16 bytes, and then their high halves. GGUF has this order.
};

/// What the kernels need to know of a type of codes.
struct code_facts {
  bool is_float;
  minifloat_format format;
  minifloat_reading reading;
  integer_range range;
  /// The sign bit of a signed integer, and else 0. To flip it adds as much to the value, which is then unsigned.
  std::int32_t flip;
  alignas(64) std::array<float, 16> values{};  ///< Of a 4-bit type, by their patterns, and with `flip` added.

  explicit code_facts(dtype type) noexcept
      : is_float(is_real(type)),
        format{facts_of(type).exponent_bits},
        reading(is_float ? format : f8_e4m3::format),
        range(range_of(type)),
        flip(static_cast<std::int32_t>(-range.lowest)) {
    for (std::uint32_t k = 0; is_packed(type) && k < 16; ++k) {
      values[k] = is_float ? format.decode(k) : static_cast<float>(static_cast<std::int32_t>(k) ^ flip);
    }
  }
};

/// Rows of elements that lie side by side. Pitches are in bytes.
struct block_tile {
  const std::byte* source;
  std::byte* destination;
  std::ptrdiff_t source_pitch;
  std::ptrdiff_t destination_pitch;
  std::ptrdiff_t rows;
  std::ptrdiff_t count;
  const float* scales;       ///< One for each row, or for each column.
  const float* zero_points;  ///< Likewise, and with the codes' `flip` added.
  const code_facts* codes;
  bool by_column;
  bool streams = false;             ///< Whether to write past the cache. Rows then start at multiples of 16 bytes.
  std::ptrdiff_t source_ahead = 0;  ///< From each byte to one that a later row has, which is prefetched.
  std::ptrdiff_t destination_ahead = 0;
};

template <code_order Order, class D>
struct dequantize_rows {
  template <class Isa>
  HAFT_DETAIL_INLINE static void run(const block_tile& shared) noexcept {
    const block_tile tile = shared;  // a store of bytes could change the originals, for all the compiler knows
    const code_facts codes = *tile.codes;
    if constexpr (Order != code_order::halves) {
      if (tile.by_column) return run_rows<Isa, true>(tile, codes);
    }
    run_rows<Isa, false>(tile, codes);
  }

 private:
  template <class Isa, bool ByColumn>
  HAFT_DETAIL_INLINE static void run_rows(const block_tile& tile, const code_facts& codes) noexcept {
    constexpr std::ptrdiff_t lanes = Isa::width / 4;
    constexpr std::ptrdiff_t size = sizeof(D);
    constexpr std::ptrdiff_t step = Order == code_order::halves ? 2 * block_unit : block_unit;
    const std::ptrdiff_t count = Order == code_order::halves ? step : tile.count;
    for (std::ptrdiff_t row = 0; row < tile.rows; ++row) {
      const std::byte* const from = tile.source + (row * tile.source_pitch);
      std::byte* const to = tile.destination + (row * tile.destination_pitch);
      typename Isa::floats scale;
      typename Isa::floats zero_point;
      Isa::broadcast(scale, tile.scales[ByColumn ? 0 : row]);
      Isa::broadcast(zero_point, tile.zero_points[ByColumn ? 0 : row]);
      std::ptrdiff_t at = 0;
      do {
        prefetch(from + (Order == code_order::pairs ? at >> 1 : at), tile.source_ahead);
        if (!tile.streams) prefetch(to + (at * size), tile.destination_ahead);
        // NOLINTNEXTLINE(modernize-avoid-c-arrays): as in vector_block
        typename Isa::floats decoded[std::size_t{step / lanes}];
        decode_all<Isa, step>(decoded, from, Order == code_order::halves ? 0 : at, codes);
        HAFT_DETAIL_UNROLL(8)
        for (std::ptrdiff_t k = 0; k < step; k += lanes) {
          if constexpr (ByColumn) {
            load(scale, tile.scales + at + k);
            load(zero_point, tile.zero_points + at + k);
          }
          typename Isa::floats values = decoded[k / lanes];
          if constexpr (Order != code_order::float_bytes) conversion_steps<Isa>::settle(values, values - zero_point);
          conversion_steps<Isa>::settle(values, values * scale);
          write<Isa>(to + ((at + k) * size), values, tile.streams);
        }
      } while ((at += step) < count);
    }
  }

  template <class Isa, std::ptrdiff_t Count>
  HAFT_DETAIL_INLINE static void decode_all(typename Isa::floats* values, const std::byte* row, std::ptrdiff_t at,
                                            const code_facts& codes) noexcept {
    constexpr std::ptrdiff_t lanes = Isa::width / 4;
    if constexpr (Order == code_order::float_bytes && Count == 2 * lanes) {
      minifloat_steps<Isa>::template read<2>(values, row + at, codes.reading);  // its words then fill a vector
    } else {
      HAFT_DETAIL_UNROLL(8)
      for (std::ptrdiff_t k = 0; k < Count; k += lanes) decode<Isa>(values[k / lanes], row, at + k, codes);
    }
  }

  template <class Isa>
  HAFT_DETAIL_INLINE static void decode(typename Isa::floats& values, const std::byte* row, std::ptrdiff_t at,
                                        const code_facts& codes) noexcept {
    typename Isa::integers patterns;
    if constexpr (Order == code_order::float_bytes) {
      minifloat_steps<Isa>::read(&values, row + at, codes.reading);
    } else if constexpr (Order == code_order::integer_bytes) {
      Isa::template load_widened<std::uint8_t>(patterns, row + at);
      values = __builtin_convertvector(patterns ^ codes.flip, typename Isa::floats);
    } else if constexpr (Order == code_order::halves) {
      Isa::template load_widened<std::uint8_t>(patterns, row + (at % block_unit));
      look_up<Isa>(values, at < block_unit ? patterns : patterns >> 4, codes);
    } else if constexpr (requires { Isa::load_nibbles(patterns, row); }) {
      Isa::load_nibbles(patterns, row + (at >> 1));
      look_up<Isa>(values, patterns, codes);
    } else {
      unsigned_of<Isa::width / 8> pairs = 0;
      load(pairs, row + (at >> 1));
      const vec<decltype(pairs), 16 / sizeof pairs> first{pairs};
      const auto low = sixteen_bytes(first);
      const auto high = sixteen_bytes(first >> 4);
      const sixteen_bytes spread =
          __builtin_shufflevector(low, high, 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
      Isa::template load_widened<std::uint8_t>(patterns, reinterpret_cast<const std::byte*>(&spread));
      look_up<Isa>(values, patterns, codes);
    }
  }

  /// Only the low 4 bits of each pattern count.
  template <class Isa>
  HAFT_DETAIL_INLINE static void look_up(typename Isa::floats& values, const typename Isa::integers& patterns,
                                         const code_facts& codes) noexcept {
    using floats = typename Isa::floats;
    constexpr bool has_table = requires { Isa::look_up(values, patterns, codes.values.data()); };
    if constexpr (has_table && Isa::width == sizeof codes.values) {
      Isa::look_up(values, patterns, codes.values.data());
    } else if (!codes.is_float) {
      values = __builtin_convertvector((patterns & 15) ^ codes.flip, floats);
    } else {
      if constexpr (has_table) {
        Isa::look_up(values, patterns, codes.values.data());
      } else {
        const auto size = patterns & 7;
        values = floats(size < 2 ? -size & 0x3f000000 : (size << 22) + 0x3f000000);
      }
      using naturals = typename conversion_steps<Isa>::naturals;
      values = floats(naturals(values) | (naturals(patterns & 8) << 28));
    }
  }

  /// Streams a lane at a time, since the memory of most allocators is aligned to no more than that.
  template <class Isa>
  HAFT_DETAIL_INLINE static void write(std::byte* to, const typename Isa::floats& values, bool streams) noexcept {
    constexpr std::size_t bytes = Isa::width / 4 * sizeof(D);
    if constexpr (Isa::streams && bytes >= lane_bytes) {
      if (streams) {
        bits<bytes> made;
        conversion_steps<Isa>::template write<D>(reinterpret_cast<std::byte*>(&made), values, false);
        stream_lanes(to, made, std::make_index_sequence<bytes / lane_bytes>{});
        return;
      }
    }
    conversion_steps<Isa>::template write<D>(to, values, false);
  }

  template <std::size_t... Lane>
  HAFT_DETAIL_INLINE static void stream_lanes(std::byte* to, const auto& all,
                                              std::index_sequence<Lane...> /*lanes*/) noexcept {
    (stream_lane<Lane>(to, all), ...);
  }
  template <std::size_t Lane>
  HAFT_DETAIL_INLINE static void stream_lane(std::byte* to, const auto& all) noexcept {
    baseline_isa::stream(to + (Lane * lane_bytes), lane{__builtin_shufflevector(all, all, 2 * Lane, (2 * Lane) + 1)});
  }
};

/// From floats to a code in each byte. It rounds to nearest even and saturates.
struct quantize_rows {
  template <class Isa>
  HAFT_DETAIL_INLINE static void run(const block_tile& shared) noexcept {
    using integers = typename Isa::integers;
    const block_tile tile = shared;
    const code_facts codes = *tile.codes;
    const auto highest = static_cast<std::int32_t>(codes.range.highest - codes.range.lowest);
    for (std::ptrdiff_t row = 0; row < tile.rows; ++row) {
      typename Isa::floats scale;
      typename Isa::floats zero_point;
      Isa::broadcast(scale, tile.scales[row]);
      Isa::broadcast(zero_point, tile.zero_points[row]);
      for (std::ptrdiff_t at = 0; at < tile.count; at += std::ptrdiff_t{Isa::width / 4}) {
        if (tile.by_column) {
          load(scale, tile.scales + at);
          load(zero_point, tile.zero_points + at);
        }
        typename Isa::floats values;
        load(values, tile.source + (row * tile.source_pitch) + (4 * at));
        minifloat_steps<Isa>::divide(values, scale);
        integers made;
        if (codes.is_float) {
          minifloat_steps<Isa>::encode(made, values, codes.format, codes.format.largest());
        } else {
          const integers zero = __builtin_convertvector(zero_point, integers);
          Isa::round_to_even(made, values);
          made = made > -zero ? made : -zero;
          made = ((made < highest - zero ? made : highest - zero) + zero) ^ codes.flip;
        }
        Isa::template store_narrowed<std::uint8_t>(tile.destination + (row * tile.destination_pitch) + at, made);
      }
    }
  }
};

/// Casts the first row to floats.
template <class S>
struct widen_row {
  template <class Isa>
  HAFT_DETAIL_INLINE static void run(const block_tile& shared) noexcept {
    const block_tile tile = shared;
    for (std::ptrdiff_t at = 0; at < tile.count; at += std::ptrdiff_t{Isa::width / 4}) {
      typename Isa::floats values;
      conversion_steps<Isa>::template read<S>(values, tile.source + (at * std::ptrdiff_t{sizeof(S)}));
      store(tile.destination + (4 * at), values);
    }
  }
};

/// Widens the range of each row, or of each column, by the finite floats of a tile. A range is two words: the largest
/// of their bits as signed integers, which is the highest value, and the largest as unsigned ones, which is the lowest.
/// `destination` has all the first words, and `destination_pitch` further on come the second.
struct widen_ranges {
  using signed_words = vec<std::int32_t, 4>;
  using unsigned_words = vec<std::uint32_t, 4>;

  template <class Isa>
  HAFT_DETAIL_INLINE static void run(const block_tile& shared) noexcept {
    const block_tile tile = shared;
    for (std::ptrdiff_t row = 0; row < tile.rows; ++row) {
      signed_words high{};
      unsigned_words low{};
      for (std::ptrdiff_t at = 0; at < 4 * tile.count; at += lane_bytes) {
        signed_words some;
        load(some, tile.source + (row * tile.source_pitch) + at);
        some &= (some & INT32_MAX) < 0x7f800000;
        if (tile.by_column) {
          widen(tile.destination + at, some);
          widen(tile.destination + tile.destination_pitch + at, unsigned_words(some));
        }
        raise_to(high, some);
        raise_to(low, unsigned_words(some));
      }
      if (tile.by_column) continue;
      widen(tile.destination + (4 * row), largest(high));
      widen(tile.destination + tile.destination_pitch + (4 * row), largest(low));
    }
  }

 private:
  template <class Words>
  HAFT_DETAIL_INLINE static void raise_to(Words& kept, const Words& found) noexcept {
    kept = kept > found ? kept : found;
  }

  template <class Words>
  HAFT_DETAIL_INLINE static void widen(std::byte* kept, const Words& found) noexcept {
    Words before;
    load(before, kept);
    raise_to(before, found);
    store(kept, before);
  }

  template <class Words>
  HAFT_DETAIL_INLINE static auto largest(const Words& all) noexcept {
    Words pairs = __builtin_shufflevector(all, all, 2, 3, 0, 1);
    raise_to(pairs, all);
    Words one = __builtin_shufflevector(pairs, pairs, 1, 0, 3, 2);
    raise_to(one, pairs);
    return one[0];
  }
};

using block_kernel = void (*)(const block_tile&) noexcept;

struct block_kernels {
  std::array<std::array<block_kernel, 3>, 4> dequantize;  ///< By `code_order`, and then to f32, f16 and bf16.
  block_kernel quantize;
  block_kernel ranges;
  block_kernel widen_f16;
  block_kernel widen_bf16;

  block_kernel dequantizing(code_order from, dtype to) const noexcept {
    return dequantize[static_cast<std::size_t>(from)][to == dtype::f32 ? 0 : to == dtype::f16 ? 1 : 2];
  }
};

template <class Isa, class Kernel>
inline constexpr block_kernel block_entry = Isa::template enter<Kernel, const block_tile&>;

template <class Isa, code_order Order>
inline constexpr std::array<block_kernel, 3> dequantizing_entries{block_entry<Isa, dequantize_rows<Order, float>>,
                                                                  block_entry<Isa, dequantize_rows<Order, f16>>,
                                                                  block_entry<Isa, dequantize_rows<Order, bf16>>};

template <class Isa>
inline constexpr block_kernels block_kernels_for{
    {dequantizing_entries<Isa, code_order::integer_bytes>, dequantizing_entries<Isa, code_order::float_bytes>,
     dequantizing_entries<Isa, code_order::pairs>, dequantizing_entries<Isa, code_order::halves>},
    block_entry<Isa, quantize_rows>,
    block_entry<Isa, widen_ranges>,
    block_entry<Isa, widen_row<f16>>,
    block_entry<Isa, widen_row<bf16>>};

/// For a level that this processor has.
inline const block_kernels& block_kernels_at([[maybe_unused]] vector_level level) noexcept {
#if defined(HAFT_DETAIL_X86_64)
  if (level == vector_level::avx512) return block_kernels_for<avx512>;
  if (level == vector_level::avx2) return block_kernels_for<avx2>;
#endif
  return block_kernels_for<baseline_isa>;
}

}  // namespace haft::detail::engine
