// The bilinear and nearest filters on the host. The kernel picks each pixel's samples straight out of the source.
#pragma once

#include <haft/detail/host_copy/scratch.hpp>
#include <haft/detail/image/host_source.hpp>

#include <bit>
#include <cstring>

namespace haft::detail::imaging {

class pair_sampler {
 public:
  pair_sampler(const host_source& source, const resample_kernels& kernels, engine::scratch& room) noexcept
      : source_(source), tables_(room->gathered.data()) {
    for (const gather fewer : {gather::four_windows, gather::two_windows, gather::one_window}) {
      if (kernels[fewer].run != nullptr && suffices(windows_of(fewer))) by_ = fewer;
    }
    entry_ = {kernels[by_].width, windows_of(by_)};
    for (std::size_t k = 0; k < source.count; ++k) {
      const auto is_like = [&](const host_component& other) {
        return other.x_step == source.components[k].x_step && other.sampling.x == source.components[k].sampling.x;
      };
      table_of_[k] = k != 0 && is_like(source.components[k - 1]) ? table_of_[k - 1] : table_count_++;
    }
  }

  gather by() const noexcept { return by_; }
  std::ptrdiff_t most_pixels() const noexcept { return table_bytes() / entry_.bytes() * (entry_.width / 4); }

  void start(strip columns, pixel_row& row) const noexcept {
    for (std::size_t k = 0; k < source_.count; ++k) {
      std::byte* const table = tables_ + (table_of_[k] * table_bytes());
      row.from[k].table = table;
      if (k == 0 || table_of_[k] != table_of_[k - 1]) fill_table(table, source_.components[k], columns);
    }
  }

  void aim(std::int64_t y, pixel_row& row) const noexcept {
    constexpr float per_weight = 1.F / sample_pair::whole;
    for (std::size_t k = 0; k < source_.count; ++k) {
      const host_component& from = source_.components[k];
      const sample_pair rows = sample_pair::of(from.sampling.y, y, is_nearest());
      const float gain = source_.color.gain[size_class(k)];
      component_rows& to = row.from[k];
      to.upper = from.row(rows.first);
      to.lower = from.row(rows.second);
      to.upper_gain = static_cast<float>(sample_pair::whole - rows.weight) * per_weight * per_weight * gain;
      to.lower_gain = static_cast<float>(rows.weight) * per_weight * per_weight * gain;
      to.bias = source_.color.bias[size_class(k)] + (row.has_wide_samples ? gain * wide_sample_offset : 0);
    }
  }

 private:
  bool is_nearest() const noexcept { return source_.filter == image::filter::nearest; }

  std::ptrdiff_t table_bytes() const noexcept {
    return engine::schedule::buffer_bytes / table_count_ / engine::cache_line * engine::cache_line;
  }

  /// Whether so many windows hold the samples of any lane, without reaching beyond a row's first and last samples.
  bool suffices(std::ptrdiff_t windows) const noexcept {
    return std::all_of(source_.components.begin(), source_.components.begin() + to_index(source_.count),
                       [&](const host_component& of) {
                         const axis_sampling& x = of.sampling.x;
                         if (of.pace() >= lane_bytes || !source_.may_read_gaps(of)) return false;
                         const std::int64_t apart =
                             floor_of((x.step * ((lane_pixels / windows) - 1)) + one_sample - 1) + 1;
                         return (apart * of.pace()) + source_.sample_bytes <= lane_bytes &&
                                ((x.samples - 1) * of.pace()) + source_.sample_bytes >= lane_bytes;
                       });
  }

  /// A strip that is shorter than a vector repeats its last pixel.
  void fill_table(std::byte* entry, const host_component& of, strip columns) const noexcept {
    const std::ptrdiff_t count = entry_.width / 4;
    for (std::ptrdiff_t next = 0; next < columns.pixels; next += count, entry += entry_.bytes()) {
      const std::ptrdiff_t at = std::max<std::ptrdiff_t>(std::min(next, columns.pixels - count), 0);
      std::memset(entry + entry_.shuffle_at(0), 0x80, static_cast<std::size_t>(entry_.windows * entry_.width));
      for (std::ptrdiff_t lane = 0; lane < count / lane_pixels; ++lane) {
        std::array<std::ptrdiff_t, 2 * lane_pixels> offsets{};
        std::array<std::int16_t, 2 * lane_pixels> weights{};
        for (std::size_t k = 0; k < lane_pixels; ++k) {
          const std::ptrdiff_t pixel =
              std::min(at + (lane * lane_pixels) + static_cast<std::ptrdiff_t>(k), columns.pixels - 1);
          const sample_pair samples = sample_pair::of(of.sampling.x, columns.first + pixel, is_nearest());
          offsets[2 * k] = static_cast<std::ptrdiff_t>(samples.first) * of.x_step;
          offsets[(2 * k) + 1] = static_cast<std::ptrdiff_t>(samples.second) * of.x_step;
          weights[2 * k] = static_cast<std::int16_t>(sample_pair::whole - samples.weight);
          weights[(2 * k) + 1] = static_cast<std::int16_t>(samples.weight);
        }
        store(entry + (lane * lane_bytes), weights);
        if (entry_.windows == 0) store(entry + entry_.offsets_at() + (lane * std::ptrdiff_t{sizeof offsets}), offsets);
        for (std::ptrdiff_t window = 0; window < entry_.windows; ++window)
          place_window(entry, of, lane, window, offsets);
      }
    }
  }

  /// `offsets` are those of the lane's samples. Only little-endian processors have windows.
  void place_window(std::byte* entry, const host_component& of, std::ptrdiff_t lane, std::ptrdiff_t window,
                    const std::array<std::ptrdiff_t, 2 * lane_pixels>& offsets) const noexcept {
    const auto count = offsets.size() >> std::countr_zero(static_cast<std::size_t>(entry_.windows));
    const std::size_t first = static_cast<std::size_t>(window) * count;
    const std::ptrdiff_t end =
        std::max<std::ptrdiff_t>(static_cast<std::ptrdiff_t>(of.sampling.x.samples - 1) * of.x_step, 0) +
        source_.sample_bytes;
    const std::ptrdiff_t start = std::min({offsets[first], offsets[first + count - 1], end - lane_bytes});
    store(entry + entry_.offsets_at() + (((lane * entry_.windows) + window) * std::ptrdiff_t{sizeof start}), start);
    std::byte* const picks = entry + entry_.shuffle_at(window) + (lane * lane_bytes);
    const bool is_wide = source_.sample_bytes == 2;
    for (std::size_t k = first; k < first + count; ++k) {
      const std::ptrdiff_t low = offsets[k] - start;
      store(picks + (2 * k), static_cast<std::uint16_t>(low | (is_wide ? low + 1 : 0x80) << 8));
    }
  }

  const host_source& source_;
  std::byte* tables_;
  gather by_ = gather::singly;
  table_entry entry_{};
  std::array<std::ptrdiff_t, 3> table_of_{};  // components with the same offsets share one
  std::ptrdiff_t table_count_ = 0;
};

}  // namespace haft::detail::imaging
