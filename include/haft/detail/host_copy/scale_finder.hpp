// Finds the scales of blocks on the host, and their zero points if each has one.
#pragma once

#include <haft/detail/copy/narrow_loops.hpp>
#include <haft/detail/copy/scale_rule.hpp>
#include <haft/detail/host_copy/block_rows.hpp>
#include <haft/detail/host_copy/element_cast.hpp>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <cstdlib>

namespace haft::detail::engine {

/// It takes a line of neighbouring blocks at a time. It serves one thread.
class scale_finder {
 public:
  /// `blocks` goes from one block to the next, and `block` through one. Both are in the order of the source's memory.
  scale_finder(const narrow_job& job, const narrow_nest& blocks, const narrow_nest& block,
               const block_kernels& kernels) noexcept
      : job_(job),
        kernels_(kernels),
        lines_(blocks),
        line_(lines_.take(0)),
        rows_(block),
        row_(rows_.take(0)),
        reader_(kernels) {}

  void run() noexcept {
    lines_.for_each({}, [&](const narrow_place& start) {
      for (std::int64_t done = 0; done < line_.extent; done += line_room) {
        const std::int64_t count = std::min(line_room, line_.extent - done);
        const narrow_place first = start.after(line_.step, done);
        ranges_ = {};
        rows_.for_each(first, [&](const narrow_place& at) { take_in(at[source], count); });
        write_scales(first, count);
      }
    });
  }

 private:
  static constexpr std::size_t source = narrow_job::source;
  static constexpr std::int64_t line_room = 128;

  /// Widens the ranges of so many blocks by one row of each.
  void take_in(std::int64_t first, std::int64_t blocks) noexcept {
    const narrow_operand& reals = job_[source];
    // The loop that runs along the memory makes the tile's columns.
    const bool by_column =
        blocks > 1 && (row_.extent == 1 || std::abs(line_.step[source]) < std::abs(row_.step[source]));
    const narrow_loop line{blocks, line_.step};
    const narrow_loop& columns = by_column ? line : row_;
    const narrow_loop& rows = by_column ? row_ : line;
    for (std::int64_t left = 0; left < columns.extent; left += block_room) {
      const std::int64_t count = std::min<std::int64_t>(block_room, columns.extent - left);
      const std::ptrdiff_t pitch = in_whole_units(count);
      for (std::int64_t top = 0; top < rows.extent; top += block_room / pitch) {
        const auto some = static_cast<std::ptrdiff_t>(std::min<std::int64_t>(block_room / pitch, rows.extent - top));
        const std::int64_t corner = first + (left * columns.step[source]) + (top * rows.step[source]);
        reader_.read_rows(reals.type, {reals.origin(), corner, columns.step[source], count}, rows.step[source], some,
                          values_.data());
        auto* const kept = reinterpret_cast<std::byte*>(ranges_.data() + (by_column ? 0 : top));
        kernels_.ranges({values_.bytes(), kept, 4 * pitch, 4 * line_room, some, pitch, {}, {}, {}, by_column});
      }
    }
  }

  void write_scales(const narrow_place& first, std::int64_t count) noexcept {
    const float steps = steps_of(job_);
    const dtype type = job_[narrow_job::scales].type;
    const auto [lowest, highest] = range_of(job_[narrow_job::destination].type);
    std::array<std::array<std::uint32_t, line_room>, 2> found;  // the patterns of the scales, and of the zero points
    for (std::size_t k = 0; k < static_cast<std::size_t>(count); ++k) {
      const std::uint32_t low = ranges_[line_room + k];
      const auto below = std::bit_cast<float>(low >> 31 != 0 ? low & 0x7fffffffU : 0);
      const auto above = std::bit_cast<float>(ranges_[k]);
      const stored_scale scale =
          scale_for(job_.has_zero_points() ? settled(below + above) : std::max(below, above), steps, type);
      found[0][k] = scale.pattern;
      if (!job_.has_zero_points()) continue;
      const std::int64_t zero_point = lowest + element_cast<std::int32_t>(quotient(below, scale.value));
      found[1][k] = static_cast<std::uint32_t>(std::min(zero_point, highest));
    }
    for (std::size_t role = narrow_job::scales; role < job_.count; ++role) {
      const std::size_t size = size_of(job_[role].type);
      for (std::size_t k = 0; k < static_cast<std::size_t>(count); ++k) {
        const std::uint32_t pattern = found[role - narrow_job::scales][k];
        std::byte* const to = values_.bytes() + (k * size);
        if (size == 1) store(to, static_cast<std::uint8_t>(pattern));
        if (size == 2) store(to, static_cast<std::uint16_t>(pattern));
        if (size == 4) store(to, pattern);
      }
      scatter(job_[role].type, values_.bytes(), {job_[role].origin(), first[role], line_.step[role], count});
    }
  }

  const narrow_job& job_;
  const block_kernels& kernels_;
  narrow_nest lines_;
  narrow_loop line_;
  narrow_nest rows_;  // of one block
  narrow_loop row_;
  float_reader reader_;
  std::array<std::uint32_t, 2 * line_room> ranges_{};  // as `widen_ranges` keeps them
  block_buffer<float> values_{};
};

}  // namespace haft::detail::engine
