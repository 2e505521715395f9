// The filters that read many samples, on the host. For each row of the result it sums the source's rows, with
// components that lie side by side in one pass, and then filters along that sum.
#pragma once

#include <haft/detail/host_copy/scratch.hpp>
#include <haft/detail/image/host_source.hpp>

#include <cstring>

namespace haft::detail::imaging {

class wide_sampler {
 public:
  wide_sampler(const host_source& source, const resample_kernels& kernels, engine::scratch& room) noexcept
      : source_(source), sum_(kernels.sums[source.sample_bytes == 1 ? 0 : 1]), tables_(room->gathered.data()) {
    std::int64_t table_bytes = 0;
    for (std::size_t k = 0; k < source.groups().size(); ++k) {
      const component_group& group = source.groups()[k];
      const plane_sampling& sampling = group.sampling;
      pass& by = passes_[k];
      // Along a long stride the samples are summed one at a time, which leaves no gaps between them.
      const std::ptrdiff_t pace = group.pace() / source.sample_bytes;
      if (group.may_read_gaps && pace >= group.lanes && pace <= lane_pixels) by.step = pace;
      if (by.step < group.lanes) most_pixels_ = 0;
      const std::int64_t taps = sample_span::most_samples(sampling.x, source_.wide);
      by.chunks = static_cast<std::ptrdiff_t>(((taps * by.step) + by.advance() - 1) / by.advance());
      table_bytes += by.entry_bytes();
      // The sum has the strip's samples, and zeros for the last pixel's chunks to end in.
      const std::int64_t spare = (buffer_bytes / 4 / by.step) - (2 * (taps + lane_pixels));
      most_pixels_ = std::min(most_pixels_, spare < 0 ? 0 : (spare * one_sample / sampling.x.step) + 1);
      if (sample_span::most_samples(sampling.y, source_.wide) > most_rows) most_pixels_ = 0;
    }
    most_pixels_ = std::min(most_pixels_, buffer_bytes / table_bytes);
  }

  std::ptrdiff_t most_pixels() const noexcept {
    return static_cast<std::ptrdiff_t>(fits_buffers() ? most_pixels_ : longest_strip);
  }

  void start(strip columns, pixel_row& row) noexcept {
    columns_ = columns;
    for (std::size_t k = 0; k < source_.color.components; ++k) {
      row.upper[k] = row.lower[k] = filtered(k);
      row.blends[size_class(k)] = {source_.color.gain[size_class(k)], 0, source_.color.bias[size_class(k)]};
      std::memset(filtered(k), 0, engine::cache_line);  // a strip may be shorter than a vector
    }
    std::byte* table = tables_;
    for (std::size_t k = 0; k < source_.groups().size() && fits_buffers(); ++k) {
      fill_table(passes_[k], source_.groups()[k], table);
      table += columns.pixels * passes_[k].entry_bytes();
    }
  }

  void aim(std::int64_t y, pixel_row& /*row*/) noexcept {
    for (std::size_t k = 0; k < source_.groups().size(); ++k) {
      const component_group& group = source_.groups()[k];
      if (fits_buffers()) {
        sum_down(passes_[k], group, y);
        filter_across(passes_[k], group);
      } else {
        for (const component_group::member one : group.members()) filter_singly(group, one, y);
      }
    }
  }

 private:
  using quad = engine::vec<float, lane_pixels>;
  static constexpr std::int64_t buffer_bytes = engine::schedule::buffer_bytes;
  static constexpr std::int64_t most_rows = 2048;
  static constexpr std::int64_t longest_strip = (buffer_bytes - (4 * most_rows)) / 12;

  /// The work on one group. A pixel of the result is a sum of products of four
  /// floats, its *chunks*. Those have four samples of one component, two of two, or one of three or four.
  struct pass {
    std::ptrdiff_t step = 1;  ///< In floats of the sum, from one sample of a component to its next.
    std::ptrdiff_t chunks = 0;

    // These three are for the strip.
    const std::byte* table = nullptr;  ///< For each pixel, where its chunks start, and their weights.
    std::int64_t lowest = 0;           ///< The sample that comes first in memory.
    std::ptrdiff_t floats = 0;

    std::ptrdiff_t advance() const noexcept { return step == 3 ? 3 : lane_pixels; }
    std::ptrdiff_t entry_bytes() const noexcept { return (1 + chunks) * lane_bytes; }
  };

  /// If not, as when a pixel averages thousands of columns, each is summed by itself.
  bool fits_buffers() const noexcept { return most_pixels_ > 0; }

  std::byte* filtered(std::size_t component) noexcept {
    return rows_->staged.data() + (4 * (most_rows + (to_index(component) * longest_strip)));
  }

  void fill_table(pass& by, const component_group& of, std::byte* entry) const noexcept {
    const std::int64_t first = sample_span(of.sampling.x, columns_.first, source_.wide).first;
    const std::int64_t last = sample_span(of.sampling.x, columns_.first + columns_.pixels - 1, source_.wide).last;
    const auto place = [&](std::int64_t sample) {
      return static_cast<std::ptrdiff_t>(of.x_step < 0 ? last - sample : sample - first);
    };
    by.table = entry;
    by.lowest = of.x_step < 0 ? last : first;
    by.floats = (static_cast<std::ptrdiff_t>(last - first) * by.step) + of.lanes;
    std::memset(entry, 0, static_cast<std::size_t>(columns_.pixels * by.entry_bytes()));
    const std::ptrdiff_t weights_apart = by.step == 3 ? lane_pixels : by.step;
    for (std::ptrdiff_t pixel = 0; pixel < columns_.pixels; ++pixel, entry += by.entry_bytes()) {
      const sample_span samples(of.sampling.x, columns_.first + pixel, source_.wide);
      const std::ptrdiff_t start = std::min(place(samples.first), place(samples.last));
      const float per_total = 1 / samples.total_weight();
      store(entry, 4 * start * by.step);
      for (std::int64_t sample = samples.first; sample <= samples.last; ++sample) {
        const float weight = samples.weight(sample) * per_total;
        std::byte* const to = entry + lane_bytes + (4 * (place(sample) - start) * weights_apart);
        for (std::ptrdiff_t lane = 0; lane < of.lanes; ++lane) store(to + (4 * lane), weight);
      }
    }
  }

  void sum_down(const pass& by, const component_group& of, std::int64_t y) noexcept {
    const sample_span rows(of.sampling.y, y, source_.wide);
    const std::span weights(reinterpret_cast<float*>(rows_->staged.data()),
                            static_cast<std::size_t>(rows.last - rows.first + 1));
    const float per_total = 1 / rows.total_weight();
    for (std::size_t k = 0; k < weights.size(); ++k) weights[k] = rows.weight(rows.first + to_index(k)) * per_total;
    std::byte* const sums = rows_->gathered.data();
    const auto ahead = static_cast<std::ptrdiff_t>((floor_of(of.sampling.y.step) + 1) * of.y_step);
    sum_({of.row(rows.first) + (by.lowest * of.x_step), of.y_step, of.pace() / by.step, ahead, by.floats, weights,
          sums});
    std::memset(sums + (4 * by.floats), 0, static_cast<std::size_t>(4 * ((by.chunks * by.advance()) + 1)));
  }

  void filter_across(const pass& shared, const component_group& group) noexcept {
    const pass by = shared;
    const component_group of = group;
    const std::byte* const sums = rows_->gathered.data();
    const std::byte* entry = by.table;
    std::array<std::byte*, 3> to{};
    for (std::size_t k = 0; k < of.count; ++k) to[k] = filtered(of.all[k].component);
    for (std::ptrdiff_t pixel = 0, pixels = columns_.pixels; pixel < pixels; ++pixel, entry += by.entry_bytes()) {
      std::ptrdiff_t start = 0;
      load(start, entry);
      quad total{};
      for (std::ptrdiff_t chunk = 0; chunk < by.chunks; ++chunk) {
        quad values;
        quad weights;
        load(values, sums + start + (4 * chunk * by.advance()));
        load(weights, entry + ((1 + chunk) * lane_bytes));
        total += values * weights;
      }
      if (by.step <= 2) total += __builtin_shufflevector(total, total, 2, 3, 0, 1);
      if (by.step == 1) total += __builtin_shufflevector(total, total, 1, 0, 3, 2);
      for (std::size_t k = 0; k < of.count; ++k) store(to[k] + (4 * pixel), float{total[of.all[k].lane]});
    }
  }

  void filter_singly(const component_group& of, component_group::member one, std::int64_t y) noexcept {
    const wide_filter filter = source_.wide;
    const sample_span rows(of.sampling.y, y, filter);
    for (std::ptrdiff_t pixel = 0; pixel < columns_.pixels; ++pixel) {
      const sample_span columns(of.sampling.x, columns_.first + pixel, filter);
      double total = 0;
      for (std::int64_t row = rows.first; row <= rows.last; ++row) {
        double across = 0;
        for (std::int64_t column = columns.first; column <= columns.last; ++column) {
          const std::byte* const at = of.row(row) + (column * of.x_step) + (one.lane * source_.sample_bytes);
          std::uint16_t sample = std::to_integer<std::uint8_t>(*at);
          if (source_.sample_bytes == 2) load(sample, at);
          across += sample * static_cast<double>(columns.weight(column));
        }
        total += across * static_cast<double>(rows.weight(row));
      }
      store(filtered(one.component) + (4 * pixel),
            static_cast<float>(total) / (rows.total_weight() * columns.total_weight()));
    }
  }

  const host_source& source_;
  sum_kernel sum_;
  std::byte* tables_;
  engine::scratch rows_;  // `gathered` has the sum, and `staged` the rows' weights and then the filtered pixels
  std::array<pass, 3> passes_{};
  std::int64_t most_pixels_ = longest_strip;
  strip columns_{};
};

}  // namespace haft::detail::imaging
