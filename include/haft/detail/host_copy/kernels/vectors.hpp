// Vectors of any width, in the compilers' own notation, and the operations that need no particular instruction.
//
// A kernel is written once against an instruction set such as `portable<Width>`, and is inlined into one entry point
// for each vector level. So every helper is always inlined and names no target. Vectors pass by reference, because the
// calling convention of a wide vector depends on the target.
//
// A cast from one vector to another, as in `integers(values)`, keeps the bits. nvcc takes no `reinterpret_cast` there.
// No kernel finds a NaN by comparing numbers in C++, for the reason that exact_float.hpp gives.
#pragma once

#include <haft/core/half.hpp>
#include <haft/detail/base/exact_float.hpp>

#include <bit>
#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <utility>

#define HAFT_DETAIL_INLINE [[gnu::always_inline]] inline

#if defined(__has_feature)
#define HAFT_DETAIL_HAS_FEATURE(name) __has_feature(name)
#else
#define HAFT_DETAIL_HAS_FEATURE(name) 0
#endif
#if defined(__SANITIZE_THREAD__) || HAFT_DETAIL_HAS_FEATURE(thread_sanitizer)
#define HAFT_DETAIL_THREAD_SANITIZER true
#else
#define HAFT_DETAIL_THREAD_SANITIZER false
#endif

#define HAFT_DETAIL_PRAGMA(words) _Pragma(#words)

// Under a sanitizer, unrolled kernels would take up to a minute to compile.
#if defined(__SANITIZE_ADDRESS__) || HAFT_DETAIL_HAS_FEATURE(address_sanitizer) || HAFT_DETAIL_THREAD_SANITIZER
#define HAFT_DETAIL_UNROLL(count)
#elif defined(__NVCC__)  // which passes the pragma on to the host's compiler, but warns that it does not know it
#define HAFT_DETAIL_UNROLL(count)        \
  HAFT_DETAIL_PRAGMA(nv_diagnostic push) \
  HAFT_DETAIL_PRAGMA(nv_diag_suppress 1675) HAFT_DETAIL_PRAGMA(GCC unroll count) HAFT_DETAIL_PRAGMA(nv_diagnostic pop)
#else
#define HAFT_DETAIL_UNROLL(count) HAFT_DETAIL_PRAGMA(GCC unroll count)
#endif

namespace haft::detail::engine {

inline constexpr std::ptrdiff_t cache_line = 64;

/// The part of a vector within which bytes can be shuffled cheaply on every processor.
inline constexpr std::ptrdiff_t lane_bytes = 16;

template <class T, std::size_t Count>
struct vector_of {
  using type [[gnu::vector_size(sizeof(T) * Count)]] = T;
};
template <class T, std::size_t Count>
using vec = typename vector_of<T, Count>::type;

template <std::size_t Bytes>
using unsigned_of = std::conditional_t<
    Bytes == 1, std::uint8_t,
    std::conditional_t<Bytes == 2, std::uint16_t, std::conditional_t<Bytes == 4, std::uint32_t, std::uint64_t>>>;

/// A vector whose contents are only moved.
template <std::size_t Bytes>
using bits = vec<long long, Bytes / 8>;
using lane = bits<lane_bytes>;

template <class T>
HAFT_DETAIL_INLINE void load(T& value, const void* from) noexcept {
  __builtin_memcpy(&value, from, sizeof value);
}

template <class T>
HAFT_DETAIL_INLINE void store(void* to, const T& value) noexcept {
  __builtin_memcpy(to, &value, sizeof value);
}

/// Asks for the line that is `ahead` and then `offset` bytes from `base`. That is a hint and no access, so the address
/// may be anything.
HAFT_DETAIL_INLINE void prefetch(const std::byte* base, std::ptrdiff_t ahead, std::ptrdiff_t offset = 0) noexcept {
  const auto address =
      reinterpret_cast<std::uintptr_t>(base) + static_cast<std::uintptr_t>(ahead) + static_cast<std::uintptr_t>(offset);
  asm volatile("");                                            // g++ drops a function that does nothing but prefetch
  __builtin_prefetch(reinterpret_cast<const void*>(address));  // NOLINT(performance-no-int-to-ptr): may be no object's
}

/// Moves a pointer on, and hides where it came from. The compiler would else keep a pointer for each access of an
/// unrolled loop, and run out of registers.
template <class T>
HAFT_DETAIL_INLINE void step(T*& pointer, std::ptrdiff_t distance) noexcept {
  pointer += distance;
  asm volatile("" : "+r"(pointer));
}

/// How many bytes lie between `address` and the next multiple of `alignment`, a power of two.
HAFT_DETAIL_INLINE std::ptrdiff_t bytes_to_boundary(const std::byte* address, std::ptrdiff_t alignment) noexcept {
  return static_cast<std::ptrdiff_t>(-reinterpret_cast<std::uintptr_t>(address) &
                                     static_cast<std::uintptr_t>(alignment - 1));
}

/// Element k of `made` becomes element `Index[k]` of `first` and `second` in a row.
template <std::size_t... Index, class Vector, class Part>
HAFT_DETAIL_INLINE void pick(Vector& made, const Part& first, const Part& second) noexcept {
#if defined(__NVCC__)  // which loses the expansion of a pack in `__builtin_shufflevector`
  constexpr std::size_t count = sizeof(first) / sizeof(first[0]);
#if !defined(__clang__)
  if constexpr (sizeof(Vector) == sizeof(Part)) {
    made = __builtin_shuffle(first, second, vec<unsigned_of<sizeof(first[0])>, count>{Index...});
    return;
  }
#endif
  made = Vector{(Index < count ? first : second)[Index % count]...};
#else
  made = __builtin_shufflevector(first, second, Index...);
#endif
}

/// Within each lane, interleaves the units of the two lower halves into `low`, and those of the upper into `high`.
template <class Vector, std::size_t... Index>
HAFT_DETAIL_INLINE void zip(Vector& low, Vector& high, std::index_sequence<Index...> /*units*/) noexcept {
  constexpr std::size_t all = sizeof...(Index);
  constexpr std::size_t n = all * lane_bytes / sizeof(Vector);
  const Vector a = low;
  const Vector b = high;
  pick<(Index / n * n + Index % n / 2 + Index % 2 * all)...>(low, a, b);
  pick<(Index / n * n + Index % n / 2 + Index % 2 * all + n / 2)...>(high, a, b);
}

template <class Vector, class Half, std::size_t... Index>
HAFT_DETAIL_INLINE void join_halves(Vector& whole, const Half& low, const Half& high,
                                    std::index_sequence<Index...> /*whole*/) noexcept {
  pick<Index...>(whole, low, high);
}

/// The instruction set of any processor, and the base of the particular ones, which replace what they do better.
template <std::size_t Width>
struct portable {
  static constexpr std::size_t width = Width;
  /// Whether `shuffle` is worth using, and whether `stream` is more than a store.
  static constexpr bool shuffles = false;
  static constexpr bool streams = false;
  /// Whether there are `round_for_unsigned`, `all_below` and `store_bytes`, which shorten the way to narrow integers.
  static constexpr bool packs = false;
  /// Whether there are `load_masked`, `permute_pair` and `store_masked`, for vectors of 64 bytes. With `packs`, there
  /// is also `load_reciprocals`.
  static constexpr bool masks = false;
  /// Whether `load_f16` and `store_f16` are instructions.
  static constexpr bool converts_f16 = false;

  using vector = bits<Width>;
  using floats = vec<float, Width / 4>;
  using integers = vec<std::int32_t, Width / 4>;

  /// The entry point of a kernel.
  template <class Kernel, class... Arguments>
  static void enter(Arguments... arguments) noexcept {
    Kernel::template run<portable>(arguments...);
  }

  /// Loads lane k from `base + offsets[k * every]`.
  HAFT_DETAIL_INLINE static void load_lanes(vector& all, const std::byte* base, const std::ptrdiff_t* offsets,
                                            std::size_t every) noexcept {
    if constexpr (Width == lane_bytes) {
      load(all, base + offsets[0]);
    } else {
      bits<Width / 2> low;
      bits<Width / 2> high;
      portable<Width / 2>::load_lanes(low, base, offsets, every);
      portable<Width / 2>::load_lanes(high, base, offsets + (Width / 2 / lane_bytes * every), every);
      join_halves(all, low, high, std::make_index_sequence<Width / 8>{});
    }
  }

  template <int Lane>
  HAFT_DETAIL_INLINE static void store_lane(std::byte* to, const vector& all) noexcept {
    const lane one = __builtin_shufflevector(all, all, 2 * Lane, (2 * Lane) + 1);
    store(to, one);
  }

  /// Within each lane, byte k becomes byte `picks[k]`, or zero if that is 128 or more.
  static void shuffle(vector& bytes, const vector& picks) noexcept {
    const auto from = vec<std::uint8_t, Width>(bytes);
    auto to = vec<std::uint8_t, Width>(picks);
    for (std::size_t k = 0; k < Width; ++k) to[k] = to[k] < 16 ? from[(k / 16 * 16) + to[k]] : std::uint8_t{0};
    bytes = vector(to);
  }

  /// Takes each 32 bits of the two as a pair of signed 16-bit integers, multiplies them in turn, and adds the products.
  HAFT_DETAIL_INLINE static void multiply_pairs(integers& sums, const vector& pairs, const vector& weights) noexcept {
    using naturals = vec<std::uint32_t, Width / 4>;
    sums = ((integers(naturals(pairs) << 16) >> 16) * (integers(naturals(weights) << 16) >> 16)) +
           ((integers(pairs) >> 16) * (integers(weights) >> 16));
  }

  /// Each wide level has its own, or g++ would put the vector together element by element.
  HAFT_DETAIL_INLINE static void broadcast(floats& all, float value) noexcept { all = value - floats{}; }

  /// The product may or may not be rounded before it is added.
  HAFT_DETAIL_INLINE static void add_product(floats& sums, const floats& values, const floats& factors) noexcept {
    sums += values * factors;
  }

  /// For numbers only, and no NaN.
  HAFT_DETAIL_INLINE static void clamp(floats& values, const floats& lowest, const floats& highest) noexcept {
    values = values > lowest ? values : lowest;
    values = values < highest ? values : highest;
  }

  /// Stores past the cache, at a multiple of the width.
  HAFT_DETAIL_INLINE static void stream(std::byte* to, const vector& value) noexcept { store(to, value); }

  /// As `settled`: the compiler rounds what made these bits, and cannot fuse it with what is done to them next.
  HAFT_DETAIL_INLINE static void settle(vector& value) noexcept { asm("" : "+m"(value)); }

  /// Divides exactly, where the compiler might multiply by an estimate of the reciprocal.
  static void divide(floats& values, const floats& divisors) noexcept {
    for (std::size_t k = 0; k < Width / 4; ++k) values[k] = quotient(values[k], divisors[k]);
  }

  /// Rounds to nearest, ties to even, and saturates. NaN gives 0.
  HAFT_DETAIL_INLINE static void round_to_even(integers& whole, const floats& values) noexcept {
    const integers sign = integers(values) >> 31;
    const integers size = integers(values) & INT32_MAX;
    // Adding 2^23 leaves a float no bits for a fraction, so the addition does the rounding.
    const integers rounded = integers(floats(size) + 0x1p23F) & 0x00ffffff;
    const integers fits = size < std::bit_cast<std::int32_t>(0x1p31F);
    const integers large = __builtin_convertvector(floats(size & fits), integers);
    whole = ((size < std::bit_cast<std::int32_t>(0x1p23F) ? rounded : large) ^ sign) - sign;
    whole = size > 0x7f800000 ? 0 : fits ? whole : sign ^ INT32_MAX;
  }

  /// Makes each NaN among doubles a zero.
  HAFT_DETAIL_INLINE static void clear_nans(vector& doubles) noexcept {
    doubles = (doubles & INT64_MAX) > 0x7ff0000000000000 ? 0 : doubles;
  }

  /// Loads a vector's worth of 8-bit or 16-bit integers.
  template <class Narrow>
  HAFT_DETAIL_INLINE static void load_widened(integers& wide, const std::byte* from) noexcept {
    vec<Narrow, Width / 4> narrow;
    load(narrow, from);
    wide = __builtin_convertvector(narrow, integers);
  }

  /// Loads as many unsigned bytes as a vector has floats.
  HAFT_DETAIL_INLINE static void load_bytes_as_words(vec<std::int16_t, Width / 4>& wide,
                                                     const std::byte* from) noexcept {
    vec<std::uint8_t, Width / 4> narrow;
    load(narrow, from);
    wide = __builtin_convertvector(narrow, vec<std::int16_t, Width / 4>);
  }

  /// Stores as 8-bit or 16-bit integers, saturating.
  template <class Narrow>
  HAFT_DETAIL_INLINE static void store_narrowed(std::byte* to, const integers& wide) noexcept {
    constexpr int highest = (1 << (8 * sizeof(Narrow) - std::is_signed_v<Narrow>)) - 1;
    constexpr int lowest = std::is_signed_v<Narrow> ? -highest - 1 : 0;
    integers clamped = wide < lowest ? lowest : wide;
    clamped = clamped > highest ? highest : clamped;
    const auto narrow = __builtin_convertvector(clamped, vec<Narrow, Width / 4>);
    store(to, narrow);
  }

  static void load_f16(floats& values, const std::byte* from) noexcept {
    vec<std::uint16_t, Width / 4> halves;
    load(halves, from);
    values = floats{};
    for (std::size_t k = 0; k < Width / 4; ++k) values[k] = f16::from_bits(halves[k]);
  }

  static void store_f16(std::byte* to, const floats& values) noexcept {
    for (std::size_t k = 0; k < Width / 4; ++k) store(to + (2 * k), f16{values[k]});
  }
};

}  // namespace haft::detail::engine
