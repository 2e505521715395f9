// Quantizes or dequantizes one piece of a job on the host, a tile at a time.
#pragma once

#include <haft/detail/copy/narrow_loops.hpp>
#include <haft/detail/host_copy/block_rows.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <utility>

namespace haft::detail::engine {

/// A tile is two loops. Either its rows or its columns each have one scale, and those are read as floats beforehand.
/// Codes and real numbers go through buffers only where a kernel cannot take them as they lie. It serves one thread.
class block_walk {
 public:
  /// The nest is in the order of the real numbers.
  block_walk(const narrow_job& job, const narrow_nest& nest, const block_kernels& kernels, bool streams) noexcept
      : job_(job),
        kernels_(kernels),
        quantizes_(job.work != narrow_work::dequantize),
        codes_(quantizes_ ? narrow_job::destination : narrow_job::source),
        reals_(quantizes_ ? narrow_job::source : narrow_job::destination),
        facts_(job[codes_].type),
        outer_(nest),
        reader_(kernels),
        streams_(streams) {
    take_columns();
    by_column_ = !columns_.keeps_scale();
    for (std::size_t k = 0; rows_.extent == 1 && k < outer_.rank; ++k) {
      if (!by_column_ || outer_.loops[k].keeps_scale()) rows_ = outer_.take(k);
    }
    zero_points_.fill(static_cast<float>(job.zero_point + facts_.flip));
  }

  void run() noexcept {
    const bool is_one_stretch = !by_column_ && !quantizes_;
    const std::int64_t width = is_one_stretch ? columns_.extent : block_room;
    outer_.for_each({}, [&](const narrow_place& start) {
      for (std::int64_t column = 0; column < columns_.extent; column += width) {
        const std::int64_t count = std::min(width, columns_.extent - column);
        const narrow_place top = start.after(columns_.step, column);
        if (by_column_) read_scales(top, columns_, count);
        for (std::int64_t row = 0; row < rows_.extent; row += block_room) {
          const std::int64_t rows = std::min<std::int64_t>(block_room, rows_.extent - row);
          const narrow_place corner = top.after(rows_.step, row);
          if (!by_column_) read_scales(corner, rows_, rows);
          quantizes_ ? quantize(corner, rows, count) : dequantize(corner, rows, count);
        }
      }
    });
  }

 private:
  void take_columns() noexcept {
    const narrow_loop& first = outer_.loops[0];
    const narrow_loop& second = outer_.loops[1];
    is_in_halves_ = outer_.rank >= 2 && is_packed(job_[codes_].type) && first.keeps_scale() && second.keeps_scale() &&
                    first.extent == block_unit && first.step[codes_] == 2 && first.step[reals_] == 1 &&
                    second.extent == 2 && second.step[codes_] == 1 && second.step[reals_] == block_unit;
    std::int64_t odd = outer_.origin[codes_];
    for (std::size_t k = 2; k < outer_.rank; ++k) odd |= outer_.loops[k].step[codes_];
    is_in_halves_ = is_in_halves_ && odd % 2 == 0;
    if (is_in_halves_) outer_.take(1);

    // A row of a few elements would take longer to set up than to convert.
    std::size_t best = 0;
    for (std::size_t k = 1; k < outer_.rank && outer_.loops[best].extent < block_unit / 2; ++k) {
      if (outer_.loops[k].extent > outer_.loops[best].extent) best = k;
    }
    columns_ = outer_.take(best);
    if (is_in_halves_) columns_.extent = 2 * block_unit;
  }

  element_row row_of(std::size_t role, const narrow_place& at, const narrow_loop& along,
                     std::int64_t count) const noexcept {
    return {job_[role].origin(), at[role], along.step[role], count};
  }
  std::byte* address_of(std::size_t role, const narrow_place& at) const noexcept {
    return job_[role].origin() + width_of(job_[role].type).byte_of(at[role]);
  }
  std::ptrdiff_t pitch_of(std::size_t role) const noexcept {
    return static_cast<std::ptrdiff_t>(width_of(job_[role].type).byte_of(rows_.step[role]));
  }

  /// About `distance` bytes further on among those of rows that have so many bytes each.
  static std::ptrdiff_t ahead_of(std::ptrdiff_t pitch, std::int64_t row_bytes, std::ptrdiff_t distance) noexcept {
    const bool is_one_run = pitch >= 0 && pitch <= 2 * row_bytes;
    return is_one_run || std::abs(pitch) > PTRDIFF_MAX / 8 ? distance : pitch * (row_bytes > 1024 ? 1 : 4);
  }

  void read_scales(const narrow_place& at, const narrow_loop& along, std::int64_t count) noexcept {
    reader_.read(job_[narrow_job::scales].type, row_of(narrow_job::scales, at, along, count), scales_.data());
    if (!job_.has_zero_points()) return;
    reader_.read(job_[narrow_job::zero_points].type, row_of(narrow_job::zero_points, at, along, count),
                 zero_points_.data(), facts_.flip);
  }

  /// With the scales from this row or column of the tile on, and no memory yet.
  block_tile tile_from(std::int64_t row, std::int64_t column, std::int64_t rows, std::int64_t count) const noexcept {
    const std::int64_t first = by_column_ ? column : row;
    return {nullptr,
            nullptr,
            0,
            0,
            static_cast<std::ptrdiff_t>(rows),
            in_whole_units(count),
            scales_.data() + first,
            zero_points_.data() + first,
            &facts_,
            by_column_};
  }

  code_order order_in_bytes() const noexcept {
    return facts_.is_float ? code_order::float_bytes : code_order::integer_bytes;
  }

  void dequantize(const narrow_place& corner, std::int64_t rows, std::int64_t count) noexcept {
    const dtype from = job_[codes_].type;
    const dtype to = job_[reals_].type;
    const bool starts_bytes = !width_of(from).splits_byte(corner[codes_] | rows_.step[codes_]);
    const bool lies_well = is_in_halves_ || (columns_.step[codes_] == 1 && columns_.step[reals_] == 1 && starts_bytes);
    const std::int64_t direct = lies_well ? count / block_unit * block_unit : 0;
    if (direct != 0) {
      block_tile tile = tile_from(0, 0, rows, direct);
      tile.source = address_of(codes_, corner);
      tile.destination = address_of(reals_, corner);
      tile.source_pitch = pitch_of(codes_);
      tile.destination_pitch = pitch_of(reals_);
      tile.streams = streams_ && direct == count && bytes_to_boundary(tile.destination, lane_bytes) == 0 &&
                     tile.destination_pitch % lane_bytes == 0;
      // Far enough for the scales of the next tile, where they lie among the codes.
      tile.source_ahead = ahead_of(tile.source_pitch, width_of(from).byte_of(direct), block_room * 40);
      tile.destination_ahead = ahead_of(tile.destination_pitch, width_of(to).byte_of(direct), 2048);
      const code_order order = is_in_halves_     ? code_order::halves
                               : is_packed(from) ? code_order::pairs
                                                 : order_in_bytes();
      kernels_.dequantizing(order, to)(tile);
    }
    for (std::int64_t row = 0; row < rows && direct != count; ++row) {
      for (std::int64_t column = direct; column < count; column += block_room) {
        const narrow_place at = corner.after(rows_.step, row).after(columns_.step, column);
        const std::int64_t length = std::min<std::int64_t>(block_room, count - column);
        block_tile tile = tile_from(row, column, 1, length);
        tile.source = staged_codes_.bytes();
        tile.destination = staged_reals_.bytes();
        gather(from, row_of(codes_, at, columns_, length), staged_codes_.bytes());
        kernels_.dequantizing(order_in_bytes(), to)(tile);
        scatter(to, staged_reals_.bytes(), row_of(reals_, at, columns_, length));
      }
    }
  }

  /// `count` is at most `block_room`. As many rows as fit go through the buffers together.
  void quantize(const narrow_place& corner, std::int64_t rows, std::int64_t count) noexcept {
    const std::ptrdiff_t pitch = in_whole_units(count);
    for (std::int64_t top = 0; top < rows; top += block_room / pitch) {
      const std::int64_t some = std::min<std::int64_t>(block_room / pitch, rows - top);
      reader_.read_rows(job_[reals_].type, row_of(reals_, corner.after(rows_.step, top), columns_, count),
                        rows_.step[reals_], some, staged_reals_.data());
      block_tile tile = tile_from(top, 0, some, count);
      tile.source = staged_reals_.bytes();
      tile.destination = staged_codes_.bytes();
      tile.source_pitch = 4 * pitch;
      tile.destination_pitch = pitch;
      kernels_.quantize(tile);
      const bool is_one_run = !is_in_halves_ && pitch == count && rows_.step[codes_] == count * columns_.step[codes_];
      element_row to = row_of(codes_, corner.after(rows_.step, top), columns_, is_one_run ? some * count : count);
      for (std::int64_t row = 0; row < (is_one_run ? 1 : some); ++row, to.first += rows_.step[codes_]) {
        const std::byte* const made = staged_codes_.bytes() + (row * pitch);
        is_in_halves_ ? scatter_halves(made, to.origin + (to.first >> 1)) : scatter(job_[codes_].type, made, to);
      }
    }
  }

  const narrow_job& job_;
  const block_kernels& kernels_;
  bool quantizes_;
  std::size_t codes_;  // the roles of the two tensors
  std::size_t reals_;
  code_facts facts_;
  narrow_nest outer_;
  narrow_loop columns_;
  narrow_loop rows_;
  float_reader reader_;
  bool streams_;
  bool by_column_ = false;
  bool is_in_halves_ = false;
  block_buffer<float> scales_{};
  block_buffer<float> zero_points_{};
  block_buffer<float> staged_reals_{};
  block_buffer<std::uint8_t> staged_codes_{};
};

}  // namespace haft::detail::engine
