// A frame as its producer describes it, and where its samples must lie. The rules are those of V4L2's planar and
// packed YUV formats.
#pragma once

#include "place.hpp"

namespace haft::fuzz {

constexpr std::uint32_t code_of(std::uint32_t a, std::uint32_t b, std::uint32_t c, std::uint32_t d) {
  return a + (b << 8) + (c << 16) + (d << 24);
}

inline constexpr std::uint32_t nv12 = code_of('N', 'V', '1', '2');
inline constexpr std::uint32_t nv21 = code_of('N', 'V', '2', '1');
inline constexpr std::uint32_t i420 = code_of('Y', 'U', '1', '2');
inline constexpr std::uint32_t p010 = code_of('P', '0', '1', '0');
inline constexpr std::uint32_t yuyv = code_of('Y', 'U', 'Y', 'V');
inline constexpr std::array formats{nv12, nv21, i420, p010, yuyv};

struct picture {
  std::uint32_t format = nv12;
  std::int64_t width = 0;
  std::int64_t height = 0;
  std::array<wide, 3> offsets{};
  std::array<wide, 3> pitches{};

  std::size_t planes() const { return format == yuyv ? 1 : format == i420 ? 3 : 2; }
  std::int64_t sample() const { return format == p010 ? 2 : 1; }
  /// How many rows of pixels share a row of chroma.
  std::int64_t shared_rows() const { return format == yuyv ? 1 : 2; }
  bool keeps_chroma_whole(std::int64_t columns, std::int64_t rows) const {
    return columns % 2 == 0 && rows % shared_rows() == 0;
  }

  /// A last row or column that is left over has chroma of its own.
  static std::int64_t share(std::int64_t pixels, std::int64_t each) { return pixels - (each == 2 ? pixels / 2 : 0); }

  /// Rows, columns and channels.
  place plane(std::size_t index) const {
    const std::int64_t channels = format == yuyv || (index == 1 && format != i420) ? 2 : 1;
    const std::int64_t divisor = index == 0 ? 1 : 2;
    return {sample(),
            {share(height, divisor), share(width, divisor), channels},
            {pitches[index], channels * sample(), sample()},
            offsets[index]};
  }
  wide row_bytes(std::size_t index) const { return plane(index).strides[1] * plane(index).extents[1]; }

  // Components are 0 for Y, 1 for U and 2 for V.

  std::size_t plane_of(std::size_t which) const { return std::min(which, planes() - 1); }
  place component(std::size_t which) const {
    const std::size_t index = plane_of(which);
    if (which == 0) return {sample(), {height, width}, {pitches[0], format == yuyv ? 2 : sample()}, offsets[0]};
    const longs extents{share(height, shared_rows()), share(width, 2)};
    if (format == yuyv) return {1, extents, {pitches[0], 4}, offsets[0] + (which == 1 ? 1 : 3)};
    if (format == i420) return {1, extents, {pitches[index], 1}, offsets[index]};
    const bool is_second = (which == 2) != (format == nv21);
    return {sample(), extents, {pitches[1], 2 * sample()}, offsets[1] + (is_second ? sample() : 0)};
  }

  bool is_valid() const {
    if (std::ranges::count(formats, format) == 0) return false;
    if (width <= 0 || height <= 0 || (format == yuyv && width % 2 != 0)) return false;
    for (std::size_t i = 0; i < planes(); ++i) {
      if (pitches[i] < row_bytes(i) || pitches[i] > PTRDIFF_MAX || !plane(i).lies_in(PTRDIFF_MAX)) return false;
      if (offsets[i].as<std::int64_t>() % sample() != 0 || pitches[i].as<std::int64_t>() % sample() != 0) return false;
    }
    return true;
  }

  /// Each plane follows the padded rows of the one before. Nothing, if the padding does not suit the format.
  std::optional<picture> contiguous(std::int64_t pitch, std::int64_t padded_height) const {
    const std::int64_t rows = padded_height == 0 ? height : padded_height;
    if (rows < height) return {};
    picture made{format, width, height};
    const bool is_tight = pitch == 0 || row_bytes(0) == pitch;
    made.pitches[0] = is_tight ? row_bytes(0) : pitch;
    made.pitches[1] = is_tight ? row_bytes(1) : pitch;
    made.offsets[1] = made.pitches[0] * rows;
    if (format != i420) return made;
    if (!is_tight && pitch % 2 != 0) return {};
    made.pitches[1] = made.pitches[2] = is_tight ? share(width, 2) : pitch / 2;
    made.offsets[2] = made.offsets[1] + made.pitches[1] * share(rows, 2);
    return made;
  }

  /// Nothing, if the part leaves the picture or splits a chroma sample.
  std::optional<picture> crop(std::int64_t left, std::int64_t top, std::int64_t columns, std::int64_t rows) const {
    if (has_negative({left, top, columns, rows}) || wide(left) + columns > width || wide(top) + rows > height)
      return {};
    if (!keeps_chroma_whole(left, top)) return {};
    if (left + columns < width && columns % 2 != 0) return {};
    if (top + rows < height && rows % shared_rows() != 0) return {};
    picture made{format, columns, rows, offsets, pitches};
    const picture before{format, left, top};
    for (std::size_t i = 0; i < planes(); ++i) {
      made.offsets[i] += pitches[i] * before.plane(i).extents[0] + before.row_bytes(i);
    }
    return made;
  }

  /// Whether any row of one plane shares a byte with any row of another. Nothing, if there are too many rows to try.
  std::optional<bool> overlap(std::size_t a, std::size_t b) const {
    if (!spans_meet(a, b)) return false;
    if (height > 64) return {};
    const std::int64_t rows_a = plane(a).extents[0];
    const std::int64_t rows_b = plane(b).extents[0];
    const wide bytes_a = row_bytes(a);
    const wide bytes_b = row_bytes(b);
    for (std::int64_t i = 0; i < rows_a; ++i) {
      for (std::int64_t j = 0; j < rows_b; ++j) {
        const wide distance = offsets[b] + pitches[b] * j - offsets[a] - pitches[a] * i;
        if (distance < bytes_a && -distance < bytes_b) return true;
      }
    }
    return false;
  }
  bool spans_meet(std::size_t a, std::size_t b) const {
    return offsets[a] < plane(b).end() && offsets[b] < plane(a).end();
  }
};

}  // namespace haft::fuzz
