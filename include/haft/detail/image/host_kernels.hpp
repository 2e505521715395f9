// The host's kernels for `resample`, each written once over a vector width.
#pragma once

#include <haft/detail/host_copy/kernels/convert_steps.hpp>
#include <haft/detail/host_copy/kernels/levels.hpp>
#include <haft/detail/image/color_math.hpp>

#include <algorithm>
#include <array>

namespace haft::detail::imaging {

using engine::lane_bytes;
using engine::load;
using engine::store;

/// The pixels that one lane of a vector makes.
inline constexpr std::ptrdiff_t lane_pixels = lane_bytes / 4;

/// Where a row's samples come from. A *window* is 16 bytes of a source row, out of which a shuffle picks the samples
/// for some of a lane's pixels. The further those are apart, the more windows it takes.
enum class gather : std::uint8_t {
  singly,  ///< One at a time, for any strides.
  one_window,
  two_windows,
  four_windows,
  filtered,  ///< A wide filter has left one float for each pixel.
};

constexpr std::ptrdiff_t windows_of(gather by) noexcept {
  return by == gather::singly || by == gather::filtered ? 0 : std::ptrdiff_t{1} << (static_cast<int>(by) - 1);
}

/// A table has one of these for each vector of a row: the pixels' pairs of weights, a shuffle for each window, and
/// offsets in the source row. Those are of each window of each lane, or without windows of each pixel's two samples.
struct table_entry {
  std::ptrdiff_t width;  ///< Of a vector.
  std::ptrdiff_t windows;

  constexpr std::ptrdiff_t shuffle_at(std::ptrdiff_t window) const noexcept { return width * (1 + window); }
  constexpr std::ptrdiff_t offsets_at() const noexcept { return width * (1 + windows); }
  constexpr std::ptrdiff_t bytes() const noexcept {
    const std::ptrdiff_t offsets = windows == 0 ? width / 2 : windows * width / lane_bytes;
    return offsets_at() + ((offsets * std::ptrdiff_t{sizeof(std::ptrdiff_t)} + width - 1) / width * width);
  }
};

/// The samples of one component for one row of the result.
struct component_rows {
  const std::byte* table;  ///< Or the floats, if they are `filtered`.
  const std::byte* upper;
  const std::byte* lower;
  float upper_gain;
  float lower_gain;
  float bias;
};

/// One row of pixels, which is at least a vector long. Its last vector overlaps the one before.
struct pixel_row {
  std::array<component_rows, 3> from;
  std::array<std::byte*, 3> to;  ///< Floats. A grey destination has only the second.
  std::ptrdiff_t pixels;
  std::ptrdiff_t ahead;  ///< From this row of the destination to the next.
  bool has_wide_samples;
  bool is_grey;
  color_math color;  ///< Its gains and biases are in `from` already.
  std::array<float, 3> scale;
  std::array<float, 3> bias;
};

/// 16-bit samples are multiplied as signed ones, after this has been taken off them.
inline constexpr std::int32_t wide_sample_offset = 32768;

template <gather By>
struct make_pixels {
  template <class Isa>
  HAFT_DETAIL_INLINE static void run(const pixel_row& shared) noexcept {
    // With its tests out of the loop, the compiler keeps more in registers.
    if (shared.has_wide_samples || shared.is_grey || shared.color.components == 1) {
      loop<Isa, false>(shared);
    } else {
      loop<Isa, true>(shared);
    }
  }

 private:
  /// `IsUsual` is for three components of 8 bits, and three channels.
  template <class Isa, bool IsUsual>
  HAFT_DETAIL_INLINE static void loop(const pixel_row& shared) noexcept {
    using floats = typename Isa::floats;
    constexpr std::ptrdiff_t count = Isa::width / 4;
    constexpr std::ptrdiff_t entry = table_entry{Isa::width, windows_of(By)}.bytes();
    const pixel_row row = shared;
    const bool is_wide = !IsUsual && row.has_wide_samples;
    for (std::ptrdiff_t next = 0, in_table = 0; next < row.pixels; next += count, in_table += entry) {
      const std::ptrdiff_t at = 4 * std::min(next, row.pixels - count);
      const std::ptrdiff_t place = By == gather::filtered ? at : in_table;
      floats red;
      floats green{};
      floats blue{};
      sample<Isa>(red, row.from[0], place, is_wide);
      if (IsUsual || row.color.components != 1) {
        sample<Isa>(green, row.from[1], place, is_wide);
        sample<Isa>(blue, row.from[2], place, is_wide);
      }
      if (row.color.mixes) {
        const floats luma = red;
        const floats difference = green;
        red = luma + (blue * row.color.mix[0]);
        green = luma + (difference * row.color.mix[1]) + (blue * row.color.mix[2]);
        blue = luma + (difference * row.color.mix[3]);
      }
      put<Isa>(row, 1, at, green);
      if (IsUsual || !row.is_grey) {
        put<Isa>(row, 0, at, red);
        put<Isa>(row, 2, at, blue);
      }
    }
  }

  template <class Isa>
  HAFT_DETAIL_INLINE static void put(const pixel_row& row, std::size_t channel, std::ptrdiff_t at,
                                     typename Isa::floats& values) noexcept {
    using floats = typename Isa::floats;
    Isa::clamp(values, floats{}, 255.F - floats{});
    engine::conversion_steps<Isa>::multiply_add(values, row.scale[channel] - floats{}, row.bias[channel] - floats{});
    engine::prefetch(row.to[channel] + at, row.ahead);
    store(row.to[channel] + at, values);
  }

  template <class Isa>
  HAFT_DETAIL_INLINE static void sample(typename Isa::floats& values, const component_rows& from, std::ptrdiff_t place,
                                        [[maybe_unused]] bool is_wide) noexcept {
    using floats = typename Isa::floats;
    const std::byte* const entry = from.table + place;
    if constexpr (By == gather::filtered) {
      load(values, entry);
      values = (values * from.upper_gain) + from.bias;
    } else {
      typename Isa::vector weights;
      typename Isa::vector upper;
      typename Isa::vector lower;
      load(weights, entry);
      pairs<Isa>(upper, from.upper, entry, is_wide);
      pairs<Isa>(lower, from.lower, entry, is_wide);
      if (is_wide) {
        constexpr auto signs = static_cast<long long>(0x8000800080008000U);
        upper ^= signs;
        lower ^= signs;
      }
      typename Isa::integers above;
      typename Isa::integers below;
      Isa::multiply_pairs(above, upper, weights);
      Isa::multiply_pairs(below, lower, weights);
      values = (__builtin_convertvector(above, floats) * from.upper_gain) + from.bias +
               (__builtin_convertvector(below, floats) * from.lower_gain);
    }
  }

  /// Each pixel's two samples in a row, as 16-bit integers.
  template <class Isa>
  HAFT_DETAIL_INLINE static void pairs(typename Isa::vector& found, const std::byte* row, const std::byte* entry,
                                       [[maybe_unused]] bool is_wide) noexcept {
    constexpr table_entry parts{Isa::width, windows_of(By)};
    const auto* const offsets = reinterpret_cast<const std::ptrdiff_t*>(entry + parts.offsets_at());
    if constexpr (By == gather::singly) {
      engine::vec<std::uint16_t, Isa::width / 2> samples{};
      HAFT_DETAIL_UNROLL(8)
      for (std::size_t k = 0; k < Isa::width / 2; ++k) {
        std::uint16_t one = std::to_integer<std::uint8_t>(row[offsets[k]]);
        if (is_wide) load(one, row + offsets[k]);
        samples[k] = one;
      }
      found = typename Isa::vector(samples);
    } else {
      found = typename Isa::vector{};
      HAFT_DETAIL_UNROLL(4)
      for (std::ptrdiff_t window = 0; window < parts.windows; ++window) {
        typename Isa::vector bytes;
        typename Isa::vector picks;
        Isa::load_lanes(bytes, row, offsets + window, parts.windows);
        load(picks, entry + parts.shuffle_at(window));
        Isa::shuffle(bytes, picks);
        found |= bytes;
      }
    }
  }
};

/// A weighted sum of rows of samples.
struct row_sum {
  const std::byte* first;
  std::ptrdiff_t row_step;     ///< In bytes.
  std::ptrdiff_t sample_step;  ///< Likewise.
  std::ptrdiff_t samples;
  std::span<const float> weights;
  std::byte* sums;  ///< Floats.
};

template <class Sample>
struct sum_rows {
  template <class Isa>
  HAFT_DETAIL_INLINE static void run(const row_sum& shared) noexcept {
    constexpr std::ptrdiff_t block = Isa::width;  // four vectors
    const row_sum job = shared;
    if (job.samples < block || job.sample_step != sizeof(Sample)) {
      singly(job);
      return;
    }
    for (std::ptrdiff_t next = 0; next < job.samples; next += block) {
      const std::ptrdiff_t at = std::min(next, job.samples - block);
      typename Isa::floats sums[4]{};  // NOLINT(modernize-avoid-c-arrays): std::array would drop the vector's attribute
      for (std::size_t row = 0; row < job.weights.size(); ++row) {
        const std::byte* const from =
            job.first + (static_cast<std::ptrdiff_t>(row) * job.row_step) + (at * job.sample_step);
        HAFT_DETAIL_UNROLL(4)
        for (std::size_t k = 0; k < 4; ++k) {
          typename Isa::floats values;
          engine::conversion_steps<Isa>::template read<Sample>(values, from + (k * Isa::width / 4 * sizeof(Sample)));
          sums[k] += values * job.weights[row];
        }
      }
      HAFT_DETAIL_UNROLL(4)
      for (std::size_t k = 0; k < 4; ++k) store(job.sums + (4 * at) + (k * Isa::width), sums[k]);
    }
  }

 private:
  [[gnu::noinline]] static void singly(const row_sum& job) noexcept {
    for (std::ptrdiff_t at = 0; at < job.samples; ++at) {
      float sum = 0;
      for (std::size_t row = 0; row < job.weights.size(); ++row) {
        Sample one = 0;
        load(one, job.first + (static_cast<std::ptrdiff_t>(row) * job.row_step) + (at * job.sample_step));
        sum += static_cast<float>(one) * job.weights[row];
      }
      store(job.sums + (4 * at), sum);
    }
  }
};

using pixel_kernel = void (*)(const pixel_row&) noexcept;
using sum_kernel = void (*)(const row_sum&) noexcept;

struct resample_kernels {
  struct for_pixels {
    pixel_kernel run;      ///< Null if the level lacks it.
    std::ptrdiff_t width;  ///< Of its vectors.
  };

  std::array<for_pixels, 5> pixels;  ///< For each `gather`.
  std::array<sum_kernel, 2> sums;    ///< For samples of one byte, and of two.

  const for_pixels& operator[](gather by) const noexcept { return pixels[static_cast<std::size_t>(by)]; }
};

template <class Isa, gather By>
constexpr resample_kernels::for_pixels pixel_kernel_of() noexcept {
  if constexpr (windows_of(By) == 0 || Isa::shuffles) {
    return {Isa::template enter<make_pixels<By>, const pixel_row&>, Isa::width};
  }
  return {nullptr, Isa::width};
}

/// The kernels that shuffle no bytes come from `Plain`.
template <class Isa, class Plain = Isa>
inline constexpr resample_kernels resample_kernels_of{
    {pixel_kernel_of<engine::baseline_isa, gather::singly>(), pixel_kernel_of<Isa, gather::one_window>(),
     pixel_kernel_of<Isa, gather::two_windows>(), pixel_kernel_of<Isa, gather::four_windows>(),
     pixel_kernel_of<Plain, gather::filtered>()},
    {Plain::template enter<sum_rows<std::uint8_t>, const row_sum&>,
     Plain::template enter<sum_rows<std::uint16_t>, const row_sum&>}};

/// For a level that this processor has.
inline const resample_kernels& resample_kernels_at([[maybe_unused]] engine::vector_level level) noexcept {
#if defined(HAFT_DETAIL_X86_64)
  if (level == engine::vector_level::avx512) return resample_kernels_of<engine::avx512>;
  if (level == engine::vector_level::avx2) return resample_kernels_of<engine::avx2>;
  if (level == engine::vector_level::ssse3) return resample_kernels_of<engine::ssse3, engine::sse2>;
#endif
  return resample_kernels_of<engine::baseline_isa>;
}

}  // namespace haft::detail::imaging
