// Gives a conversion kernel the right scale and offset for each element of a run.
#pragma once

#include <haft/detail/host_copy/kernels/convert.hpp>
#include <haft/detail/host_copy/kernels/tile.hpp>
#include <haft/detail/host_copy/loop_nest.hpp>
#include <haft/detail/host_copy/scratch.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>

namespace haft::detail::engine {

/// A conversion without its types. Here a parameter that varies has a word for each channel.
struct erased_conversion {
  conversion_kernels kernels;
  parameter scale;
  parameter offset;
};

/// Serves one thread for one copy.
class converter {
 public:
  converter(const erased_conversion& conversion, const channel_map& channels, std::ptrdiff_t source_size,
            std::ptrdiff_t destination_size, bool streams, scratch& room) noexcept
      : conversion_(conversion),
        channels_(channels),
        source_size_(source_size),
        destination_size_(destination_size),
        streams_(streams),
        room_(room) {}

  /// Converts a run whose first element has this `position::index`.
  void write(element_run run, std::ptrdiff_t index) noexcept {
    const bool uniform = channels_.count == 1 || !(conversion_.scale.varies || conversion_.offset.varies);
    const std::ptrdiff_t period = channels_.run * channels_.count;
    while (true) {
      conversion_run part{run,
                          {conversion_.scale.words, false},
                          {conversion_.offset.words, false},
                          streams_,
                          conversion_.kernels.route};
      if (!uniform) part.elements.count = std::min(run.count, select(part, index % period, period));
      const std::ptrdiff_t count = part.elements.count;
      (count < conversion_kernels::vector_run ? conversion_.kernels.singly : conversion_.kernels.in_vectors)(part);
      if (count == run.count) return;
      run.source += count * source_size_;
      run.destination += count * destination_size_;
      run.count -= count;
      index += count;
    }
  }

 private:
  static constexpr std::ptrdiff_t table_words = scratch_buffers::table_words;
  /// From so many elements of one channel in a row, a call of the kernel for each channel is cheaper than a table.
  static constexpr std::ptrdiff_t long_run = scratch_buffers::table_slack;
  using table = scratch_buffers::table;

  std::ptrdiff_t channel_at(std::ptrdiff_t phase) const noexcept {
    const std::ptrdiff_t nth = phase / channels_.run;
    return channels_.reversed ? channels_.count - 1 - nth : nth;
  }

  /// Points `part` at its parameters from this place in the channels' cycle on. Returns how many elements they serve.
  std::ptrdiff_t select(conversion_run& part, std::ptrdiff_t phase, std::ptrdiff_t period) noexcept {
    const bool one_channel = channels_.run >= long_run;
    if (one_channel || (channels_.run == 1 && !channels_.reversed && period > table_words / 4)) {
      const std::ptrdiff_t channel = channel_at(phase);
      const auto from_channel = [&](const parameter& all) {
        return parameter{all.words + (all.varies ? 4 * channel : 0), all.varies && !one_channel};
      };
      part.scale = from_channel(conversion_.scale);
      part.offset = from_channel(conversion_.offset);
      return one_channel ? channels_.run - (phase % channels_.run) : period - phase;
    }

    // The tables hold a stretch of the cycle, or if it is short, the cycle many times over.
    if (phase < table_phase_ || phase >= table_phase_ + table_size_) {
      table_phase_ = period <= table_words ? 0 : phase;
      table_size_ = std::min(table_words, std::max(period, part.elements.count + period));
      spread(room_->scales, conversion_.scale);
      spread(room_->offsets, conversion_.offset);
    }
    const std::ptrdiff_t skipped = phase - table_phase_;
    const auto from_table = [skipped](const table& words, const parameter& all) {
      return all.varies ? parameter{reinterpret_cast<const std::byte*>(words.data() + skipped), true} : all;
    };
    part.scale = from_table(room_->scales, conversion_.scale);
    part.offset = from_table(room_->offsets, conversion_.offset);
    const std::ptrdiff_t served = table_size_ - skipped;
    const bool ends_run = served >= part.elements.count || served < 2 * cache_line;
    return ends_run ? served : served - (served % cache_line);  // the next part then starts as aligned as this one
  }

  void spread(table& words, const parameter& all) const noexcept {
    if (!all.varies) return;
    const std::ptrdiff_t run = channels_.run;
    const std::ptrdiff_t step = channels_.reversed ? -4 : 4;
    const std::byte* const first = all.words + (channels_.reversed ? 4 * (channels_.count - 1) : 0);
    const auto repeat = run <= 4    ? repeat_words<1>
                        : run <= 12 ? repeat_words<3>
                        : run <= 28 ? repeat_words<7>
                                    : repeat_words<12>;
    // The table may start within a channel's run. The next one then overwrites what that has too much.
    std::ptrdiff_t nth = table_phase_ / run;
    repeat(words.data(), first + (nth++ * step), step, 1, run);
    for (std::ptrdiff_t at = run - (table_phase_ % run); at < table_size_; nth = 0) {
      if (nth == channels_.count) nth = 0;
      const std::ptrdiff_t count = std::min(channels_.count - nth, (table_size_ - at + run - 1) / run);
      repeat(words.data() + at, first + (nth * step), step, count, run);
      at += count * run;
    }
  }

  /// Writes each of `count` words `run` times. It writes `Fours` times four, which is at least that.
  template <std::ptrdiff_t Fours>
  static void repeat_words(std::uint32_t* to, const std::byte* from, std::ptrdiff_t step, std::ptrdiff_t count,
                           std::ptrdiff_t run) noexcept {
    for (std::ptrdiff_t k = 0; k < count; ++k, to += run) {
      std::uint32_t word = 0;
      load(word, from + (k * step));
      const auto four = word + vec<std::uint32_t, 4>{};
      HAFT_DETAIL_UNROLL(12)
      for (std::ptrdiff_t part = 0; part < Fours; ++part) store(to + (4 * part), four);
    }
  }

  const erased_conversion& conversion_;
  channel_map channels_;
  std::ptrdiff_t source_size_;
  std::ptrdiff_t destination_size_;
  bool streams_;
  scratch& room_;
  std::ptrdiff_t table_phase_ = 0;
  std::ptrdiff_t table_size_ = 0;
};

}  // namespace haft::detail::engine
