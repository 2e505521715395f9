// The host's kernels for `resample`, each written once over a vector width.
#pragma once

#include <haft/detail/host_copy/kernels/convert_steps.hpp>
#include <haft/detail/host_copy/kernels/levels.hpp>
#include <haft/detail/image/color_math.hpp>
#include <haft/detail/layout/arithmetic.hpp>

#include <algorithm>
#include <array>

namespace haft::detail::imaging {

using engine::lane_bytes;
using engine::load;
using engine::store;

/// The pixels that one lane of a vector makes.
inline constexpr std::ptrdiff_t lane_pixels = lane_bytes / 4;

/// A *window* is 16 bytes of a source row, out of which shuffles pick the samples for some of a lane's pixels. The
/// further those are apart, the more windows it takes: 1, 2 or 4. With none, the samples are loaded one at a time.
///
/// A table has one of these entries for each vector of a row. It holds the pixels' pairs of weights, a shuffle for each
/// window and component, and offsets in the source row. Those are of each lane's windows, or else of each sample.
struct table_entry {
  std::ptrdiff_t width;  ///< Of a vector.
  std::ptrdiff_t windows;
  std::ptrdiff_t members;  ///< The components that lie side by side in the windows.

  constexpr std::ptrdiff_t shuffle_at(std::ptrdiff_t window, std::ptrdiff_t member) const noexcept {
    return width * (1 + (window * members) + member);
  }
  constexpr std::ptrdiff_t offsets_at() const noexcept { return shuffle_at(windows, 0); }
  constexpr std::ptrdiff_t bytes() const noexcept {
    const std::ptrdiff_t offsets = windows == 0 ? members * width / 2 : windows * width / lane_bytes;
    return offsets_at() + ((offsets * std::ptrdiff_t{sizeof(std::ptrdiff_t)} + width - 1) / width * width);
  }
};

/// 16-bit samples are multiplied as signed ones, after this has been taken off them.
inline constexpr std::int32_t wide_sample_offset = 32768;

/// One source row, filtered along its length. The last vector may run past the pixels.
struct pair_row {
  const std::byte* table;
  const std::byte* from;
  std::ptrdiff_t ahead;          ///< From this row to one that will be read soon.
  std::array<std::byte*, 3> to;  ///< Floats, for each member.
  std::ptrdiff_t pixels;
  bool has_wide_samples;
};

template <std::ptrdiff_t Windows, std::size_t Members>
struct filter_pairs {
  template <class Isa>
  HAFT_DETAIL_INLINE static void run(const pair_row& shared) noexcept {
    constexpr table_entry parts{Isa::width, Windows, Members};
    const pair_row row = shared;
    const std::byte* entry = row.table;
    for (std::ptrdiff_t at = 0; at < 4 * row.pixels; at += std::ptrdiff_t{Isa::width}, entry += parts.bytes()) {
      const auto* const offsets = reinterpret_cast<const std::ptrdiff_t*>(entry + parts.offsets_at());
      typename Isa::vector pairs[Members]{};  // NOLINT(modernize-avoid-c-arrays): std::array drops a vector's attribute
      if constexpr (Windows == 0) {
        for (std::size_t k = 0; k < Members; ++k) load_singly<Isa>(pairs[k], row, offsets + (k * Isa::width / 2));
      }
      HAFT_DETAIL_UNROLL(4)
      for (std::ptrdiff_t window = 0; window < Windows; ++window) {
        typename Isa::vector bytes;
        Isa::load_lanes(bytes, row.from, offsets + window, Windows);
        if (window % 2 == 0)
          engine::prefetch(row.from, row.ahead, offsets[window * std::ptrdiff_t{Isa::width} / lane_bytes]);
        HAFT_DETAIL_UNROLL(3)
        for (std::size_t k = 0; k < Members; ++k) {
          typename Isa::vector picked = bytes;
          typename Isa::vector picks;
          load(picks, entry + parts.shuffle_at(window, static_cast<std::ptrdiff_t>(k)));
          Isa::shuffle(picked, picks);
          pairs[k] |= picked;
        }
      }
      if (row.has_wide_samples) [[unlikely]] {
        HAFT_DETAIL_UNROLL(3)
        for (std::size_t k = 0; k < Members; ++k) pairs[k] ^= static_cast<long long>(0x8000800080008000U);
      }
      typename Isa::vector weights;
      load(weights, entry);
      HAFT_DETAIL_UNROLL(3)
      for (std::size_t k = 0; k < Members; ++k) {
        typename Isa::integers sums;
        Isa::multiply_pairs(sums, pairs[k], weights);
        store(row.to[k] + at, __builtin_convertvector(sums, typename Isa::floats));
      }
    }
  }

 private:
  template <class Isa>
  HAFT_DETAIL_INLINE static void load_singly(typename Isa::vector& pairs, const pair_row& row,
                                             const std::ptrdiff_t* offsets) noexcept {
    engine::vec<std::uint16_t, Isa::width / 2> samples{};
    HAFT_DETAIL_UNROLL(8)
    for (std::size_t k = 0; k < Isa::width / 2; ++k) {
      std::uint16_t one = std::to_integer<std::uint8_t>(row.from[offsets[k]]);
      if (row.has_wide_samples) load(one, row.from + offsets[k]);
      samples[k] = one;
    }
    pairs = typename Isa::vector(samples);
  }
};

/// One row of the result, which is at least a vector long. Each component is a blend of two rows of floats.
struct pixel_row {
  struct blend {
    float upper;
    float lower;
    float bias;
  };

  std::array<const std::byte*, 3> upper;
  std::array<const std::byte*, 3> lower;
  std::array<blend, 2> blends;   ///< For each size class. They take the place of the gains and biases of `color`.
  std::array<std::byte*, 3> to;  ///< Floats. A grey destination has only the second.
  std::ptrdiff_t pixels;
  std::ptrdiff_t ahead;  ///< From this row of the destination to the next.
  bool streams;          ///< Its stores may bypass the cache.
  bool is_grey;
  color_math color;
  std::array<float, 3> scale;
  std::array<float, 3> bias;
};

// NOLINTBEGIN(modernize-avoid-c-arrays): std::array would drop a vector's attribute
struct make_pixels {
  template <class Isa>
  HAFT_DETAIL_INLINE static void run(const pixel_row& row) noexcept {
    const maker<Isa> with(row);
    constexpr std::ptrdiff_t width = Isa::width;
    const std::ptrdiff_t last = (4 * row.pixels) - width;
    std::ptrdiff_t at = 0;
    const auto is_aligned = [](const std::byte* to) { return engine::bytes_to_boundary(to, engine::cache_line) == 0; };
    if (row.streams && !row.is_grey && is_aligned(row.to[0]) && is_aligned(row.to[1])) {
      for (; at <= last; at += width) with.make(at, row.color.components, row.color.mixes, false, true);
    } else if (!row.is_grey && row.color.components == 3 && row.color.mixes) {
      for (; at <= last; at += width) with.make(at, 3, true, false);
    } else if (!row.color.mixes) {
      for (; at <= last; at += width) with.make(at, 3, false, false);
    }
    for (; at < last + width; at += width)
      with.make(std::min(at, last), row.color.components, row.color.mixes, row.is_grey);
  }

 private:
  /// The row's values, in registers as far as they go.
  template <class Isa>
  class maker {
    using floats = typename Isa::floats;

   public:
    HAFT_DETAIL_INLINE explicit maker(const pixel_row& row) noexcept : ahead_(row.ahead) {
      HAFT_DETAIL_UNROLL(4)
      for (std::size_t k = 0; k < 4; ++k) {
        Isa::broadcast(mix_[k], row.color.mix[k]);
        if (k == 3) break;
        upper_[k] = row.upper[k];
        lower_[k] = row.lower[k];
        to_[k] = row.to[k];
        Isa::broadcast(scale_[k], row.scale[k]);
        Isa::broadcast(bias_[k], row.bias[k]);
        if (k == 2) continue;
        Isa::broadcast(blends_[k][0], row.blends[k].bias);
        Isa::broadcast(blends_[k][1], row.blends[k].upper);
        Isa::broadcast(blends_[k][2], row.blends[k].lower);
      }
      Isa::broadcast(white_, 255);
    }

    HAFT_DETAIL_INLINE void make(std::ptrdiff_t at, std::size_t components, bool mixes, bool is_grey,
                                 bool streams = false) const noexcept {
      floats red;
      floats green{};
      floats blue{};
      blend<0>(red, at);
      if (components == 3) {
        blend<1>(green, at);
        blend<2>(blue, at);
      }
      if (mixes) {
        const floats b = green;
        const floats c = blue;
        green = blue = red;
        Isa::add_product(red, c, mix_[0]);
        Isa::add_product(green, b, mix_[1]);
        Isa::add_product(green, c, mix_[2]);
        Isa::add_product(blue, b, mix_[3]);
      }
      put<1>(green, at, streams);
      if (is_grey) return;
      put<0>(red, at, streams);
      put<2>(blue, at, streams);
    }

   private:
    template <std::size_t Component>
    HAFT_DETAIL_INLINE void blend(floats& made, std::ptrdiff_t at) const noexcept {
      constexpr std::size_t size = size_class(Component);
      floats upper;
      floats lower;
      load(upper, upper_[Component] + at);
      load(lower, lower_[Component] + at);
      made = blends_[size][0];
      Isa::add_product(made, blends_[size][1], upper);
      Isa::add_product(made, blends_[size][2], lower);
    }

    template <std::size_t Channel>
    HAFT_DETAIL_INLINE void put(floats& values, std::ptrdiff_t at, bool streams) const noexcept {
      Isa::clamp(values, floats{}, white_);
      engine::conversion_steps<Isa>::multiply_add(values, scale_[Channel], bias_[Channel]);
      if (streams) {
        Isa::stream(to_[Channel] + at, typename Isa::vector(values));
      } else {
        engine::prefetch(to_[Channel], ahead_, at);
        store(to_[Channel] + at, values);
      }
    }

    floats blends_[2][3];
    floats mix_[4];
    floats scale_[3];
    floats bias_[3];
    floats white_;
    const std::byte* upper_[3];
    const std::byte* lower_[3];
    std::byte* to_[3];
    std::ptrdiff_t ahead_;
  };
};

/// A weighted sum of rows of samples.
struct row_sum {
  const std::byte* first;
  std::ptrdiff_t row_step;     ///< In bytes.
  std::ptrdiff_t sample_step;  ///< Likewise.
  std::ptrdiff_t ahead;        ///< From these rows to those of the next sum.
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
      singly(shared);
      return;
    }
    for (std::ptrdiff_t next = 0; next < job.samples; next += block) {
      const std::ptrdiff_t at = std::min(next, job.samples - block);
      typename Isa::floats sums[4];
      HAFT_DETAIL_UNROLL(4)
      for (auto& sum : sums) sum = typename Isa::floats{};
      std::ptrdiff_t offset = at * std::ptrdiff_t{sizeof(Sample)};
      for (const float one : job.weights) {
        typename Isa::floats weight;
        Isa::broadcast(weight, one);
        HAFT_DETAIL_UNROLL(4)
        for (std::size_t k = 0; k < 4; ++k) {
          typename Isa::floats values;
          engine::conversion_steps<Isa>::template read<Sample>(
              values, job.first + offset + (k * Isa::width / 4 * sizeof(Sample)));
          Isa::add_product(sums[k], values, weight);
        }
        engine::prefetch(job.first, job.ahead, offset);
        offset += job.row_step;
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

// NOLINTEND(modernize-avoid-c-arrays)

using pair_kernel = void (*)(const pair_row&) noexcept;
using sum_kernel = void (*)(const row_sum&) noexcept;

struct resample_kernels {
  std::ptrdiff_t width;  ///< Of a vector. The kernels that use no windows have only one lane.
  /// For 0, 1, 2 and 4 windows, and for 1 to 3 members. The last three are null at a level that shuffles no bytes.
  std::array<std::array<pair_kernel, 3>, 4> pairs;
  std::array<sum_kernel, 2> sums;  ///< For samples of one byte, and of two.
  void (*pixels)(const pixel_row&) noexcept;
};

template <class Isa, std::ptrdiff_t Windows>
constexpr std::array<pair_kernel, 3> pair_kernels() noexcept {
  if constexpr (Windows == 0 || Isa::shuffles) {
    return {Isa::template enter<filter_pairs<Windows, 1>, const pair_row&>,
            Isa::template enter<filter_pairs<Windows, 2>, const pair_row&>,
            Isa::template enter<filter_pairs<Windows, 3>, const pair_row&>};
  }
  return {};
}

/// The kernels that shuffle no bytes come from `Plain`.
template <class Isa, class Plain = Isa>
inline constexpr resample_kernels resample_kernels_of{
    Isa::width,
    {pair_kernels<engine::baseline_isa, 0>(), pair_kernels<Isa, 1>(), pair_kernels<Isa, 2>(), pair_kernels<Isa, 4>()},
    {Plain::template enter<sum_rows<std::uint8_t>, const row_sum&>,
     Plain::template enter<sum_rows<std::uint16_t>, const row_sum&>},
    Plain::template enter<make_pixels, const pixel_row&>};

/// For a level that this processor has.
inline const resample_kernels& resample_kernels_at([[maybe_unused]] engine::vector_level level) noexcept {
#if defined(HAFT_DETAIL_X86_64)
  if (level == engine::vector_level::avx512) return resample_kernels_of<engine::avx512>;
  if (level == engine::vector_level::avx2) return resample_kernels_of<engine::avx2>;
  if (level == engine::vector_level::ssse3) return resample_kernels_of<engine::ssse3, engine::sse2>;
#endif
  return resample_kernels_of<engine::baseline_isa>;
}

inline const resample_kernels& best_resample_kernels() noexcept {
  return resample_kernels_at(engine::best_vector_level());
}

}  // namespace haft::detail::imaging
