// The bilinear and nearest filters on the host. Each source row that is needed is filtered along its length once, and
// kept for as long as rows of the result are blended from it.
#pragma once

#include <haft/detail/host_copy/scratch.hpp>
#include <haft/detail/image/host_source.hpp>

#include <bit>
#include <cstring>

namespace haft::detail::imaging {

class pair_sampler {
 public:
  pair_sampler(const host_source& source, const resample_kernels& kernels, engine::scratch& room) noexcept
      : source_(source), vector_(kernels.width / 4), tables_(room->gathered.data()) {
    for (std::size_t k = 0; k < source.groups().size(); ++k) {
      const component_group& group = source.groups()[k];
      std::size_t choice = 0;
      for (const std::size_t fewer : {3U, 2U, 1U}) {
        if (kernels.pairs[fewer][0] != nullptr && suffices(group, std::ptrdiff_t{1} << (fewer - 1))) choice = fewer;
      }
      passes_[k] = {
          kernels.pairs[choice][group.count - 1],
          {choice == 0 ? lane_bytes : kernels.width, (1 << choice) / 2, static_cast<std::ptrdiff_t>(group.count)}};
      table_bytes_ += passes_[k].table_bytes(vector_);
    }
  }

  std::ptrdiff_t most_pixels() const noexcept { return std::min(buffer_bytes / table_bytes_ * vector_, longest_strip); }

  void start(strip columns, pixel_row& /*row*/) noexcept {
    pixels_ = (columns.pixels + vector_ - 1) / vector_ * vector_;
    std::byte* table = tables_;
    for (std::size_t k = 0; k < source_.groups().size(); ++k) {
      passes_[k].table = table;
      passes_[k].kept = {-1, -1};
      fill_table(table, passes_[k].entry, source_.groups()[k], columns);
      table += passes_[k].table_bytes(pixels_);
    }
  }

  void aim(std::int64_t y, pixel_row& row) noexcept {
    constexpr float per_weight = 1.F / sample_pair::whole / sample_pair::whole;
    for (std::size_t k = 0; k < source_.groups().size(); ++k) {
      const component_group& group = source_.groups()[k];
      const sample_pair rows = sample_pair::of(group.sampling.y, y, is_nearest());
      const sample_pair next = sample_pair::of(group.sampling.y, y + 1, is_nearest());
      const std::size_t upper = keep(passes_[k], group, rows.first, rows.second, next.first);
      const std::size_t lower =
          keep(passes_[k], group, rows.second, rows.first, std::max(next.second, rows.second + 1));
      for (const auto& [component, lane] : group.members()) {
        const std::size_t size = size_class(component);
        const float gain = source_.color.gain[size];
        row.upper[component] = filtered(component, upper);
        row.lower[component] = filtered(component, lower);
        row.blends[size] = {static_cast<float>(sample_pair::whole - rows.weight) * per_weight * gain,
                            static_cast<float>(rows.weight) * per_weight * gain,
                            source_.color.bias[size] + (is_wide() ? gain * wide_sample_offset : 0)};
      }
    }
  }

 private:
  using lane_offsets = std::array<std::ptrdiff_t, 2 * lane_pixels>;
  static constexpr std::ptrdiff_t buffer_bytes = engine::schedule::buffer_bytes;
  static constexpr std::ptrdiff_t longest_strip = 384;  // its tables and rows stay in a first-level cache of 32 KiB
  static_assert(longest_strip * 4 * 6 <= buffer_bytes);

  /// The work on one group.
  struct pass {
    pair_kernel kernel = nullptr;
    table_entry entry{};
    const std::byte* table = nullptr;
    std::array<std::int64_t, 2> kept{};  ///< The source's rows that have been filtered.

    std::ptrdiff_t table_bytes(std::ptrdiff_t pixels) const noexcept {
      return pixels / (entry.width / 4) * entry.bytes();
    }
  };

  bool is_nearest() const noexcept { return source_.filter == image::filter::nearest; }
  bool is_wide() const noexcept { return source_.sample_bytes == 2; }

  std::byte* filtered(std::size_t component, std::size_t slot) noexcept {
    return rows_->staged.data() + (4 * pixels_ * static_cast<std::ptrdiff_t>((2 * component) + slot));
  }

  /// Gives the slot that has a row. If neither does, it takes the one that does not have `other`.
  std::size_t keep(pass& by, const component_group& of, std::int64_t row, std::int64_t other,
                   std::int64_t soon) noexcept {
    if (by.kept[0] == row || by.kept[1] == row) return by.kept[0] == row ? 0 : 1;
    const std::size_t slot = by.kept[0] == other ? 1 : 0;
    by.kept[slot] = row;
    pair_row job{by.table, of.row(row), static_cast<std::ptrdiff_t>((soon - row) * of.y_step), {}, pixels_, is_wide()};
    for (std::size_t k = 0; k < of.count; ++k) job.to[k] = filtered(of.all[k].component, slot);
    by.kernel(job);
    return slot;
  }

  /// Whether so many windows hold the samples of any lane, without reaching beyond a row's first and last samples.
  bool suffices(const component_group& of, std::ptrdiff_t windows) const noexcept {
    if (of.pace() >= lane_bytes || !of.may_read_gaps) return false;
    const axis_sampling& x = of.sampling.x;
    const std::int64_t apart = floor_of((x.step * ((lane_pixels / windows) - 1)) + one_sample - 1) + 1;
    const std::ptrdiff_t pixel = of.lanes * source_.sample_bytes;
    return (apart * of.pace()) + pixel <= lane_bytes && ((x.samples - 1) * of.pace()) + pixel >= lane_bytes;
  }

  /// The strip's last pixel is repeated to fill a vector.
  void fill_table(std::byte* entry, const table_entry& parts, const component_group& of, strip columns) const noexcept {
    for (std::ptrdiff_t pixel = 0; pixel < pixels_; entry += parts.bytes()) {
      for (std::ptrdiff_t lane = 0; lane < parts.width / lane_bytes; ++lane) {
        lane_offsets offsets{};
        for (std::size_t k = 0; k < lane_pixels; ++k, ++pixel) {
          const sample_pair samples =
              sample_pair::of(of.sampling.x, columns.first + std::min(pixel, columns.pixels - 1), is_nearest());
          offsets[2 * k] = static_cast<std::ptrdiff_t>(samples.first) * of.x_step;
          offsets[(2 * k) + 1] = static_cast<std::ptrdiff_t>(samples.second) * of.x_step;
          store(entry + (lane * lane_bytes) + (4 * k),
                std::array{static_cast<std::int16_t>(sample_pair::whole - samples.weight),
                           static_cast<std::int16_t>(samples.weight)});
        }
        if (parts.windows == 0) place_samples(entry + parts.offsets_at(), of, offsets);
        for (std::ptrdiff_t window = 0; window < parts.windows; ++window)
          place_window(entry, parts, of, lane, window, offsets);
      }
    }
  }

  void place_samples(std::byte* to, const component_group& of, const lane_offsets& offsets) const noexcept {
    for (const component_group::member one : of.members()) {
      for (const std::ptrdiff_t offset : offsets)
        store(std::exchange(to, to + sizeof offset), offset + (one.lane * source_.sample_bytes));
    }
  }

  /// Only little-endian processors have windows.
  void place_window(std::byte* entry, const table_entry& parts, const component_group& of, std::ptrdiff_t lane,
                    std::ptrdiff_t window, const lane_offsets& offsets) const noexcept {
    using shuffle = engine::vec<std::uint16_t, 2 * lane_pixels>;
    const auto count = offsets.size() >> std::countr_zero(static_cast<std::size_t>(parts.windows));
    const std::size_t first = static_cast<std::size_t>(window) * count;
    const auto last_pixel =
        std::max<std::ptrdiff_t>(static_cast<std::ptrdiff_t>(of.sampling.x.samples - 1) * of.x_step, 0);
    const std::ptrdiff_t start = std::min(
        {offsets[first], offsets[first + count - 1], last_pixel + (of.lanes * source_.sample_bytes) - lane_bytes});
    store(entry + parts.offsets_at() + (((lane * parts.windows) + window) * std::ptrdiff_t{sizeof start}), start);

    // A shuffle makes 0 of any index from 128 on.
    const auto index = [&](std::size_t k) {
      return static_cast<std::uint16_t>(k - first < count ? offsets[k] - start : 128);
    };
    const shuffle low{index(0), index(1), index(2), index(3), index(4), index(5), index(6), index(7)};
    for (std::size_t k = 0; k < of.count; ++k) {
      const shuffle own = low + static_cast<std::uint16_t>(of.all[k].lane * source_.sample_bytes);
      store(entry + parts.shuffle_at(window, static_cast<std::ptrdiff_t>(k)) + (lane * lane_bytes),
            shuffle(own | (is_wide() ? (own + 1) << 8 : shuffle{} + 0x8000)));
    }
  }

  const host_source& source_;
  std::ptrdiff_t vector_;  // in pixels
  std::byte* tables_;
  std::ptrdiff_t table_bytes_ = 0;  // for each vector
  engine::scratch rows_;            // `staged` has two filtered rows of each component
  std::array<pass, 3> passes_{};
  std::ptrdiff_t pixels_ = 0;  // of the strip, in whole vectors
};

}  // namespace haft::detail::imaging
