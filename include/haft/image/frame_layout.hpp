// Where the planes of a picture lie in its buffers.
#pragma once

#include <haft/detail/layout/arithmetic.hpp>
#include <haft/image/pixel_format.hpp>

#include <algorithm>
#include <span>
#include <utility>

namespace haft {
namespace image {

/// Both in bytes.
struct plane_layout {
  std::int64_t offset = 0;  ///< Of its first sample, from the start of its buffer.
  std::int64_t pitch = 0;   ///< From one row to the next.

  friend bool operator==(const plane_layout&, const plane_layout&) = default;
};

/// Fill it in, or get it from `contiguous_frame`, `dma_buf::from_drm` or `dma_buf::from_v4l2`. It names no buffer, so
/// one serves a ring.
struct frame_layout {
  pixel_format format = pixel_format::nv12;
  std::int64_t width = 0;
  std::int64_t height = 0;
  std::array<plane_layout, detail::max_planes> planes{};  ///< Those beyond the format's own are ignored.

  friend bool operator==(const frame_layout&, const frame_layout&) = default;
};

/// What a producer adds to a picture. 0 stands for nothing added.
struct frame_padding {
  std::int64_t pitch = 0;          ///< Of the first plane, in bytes: V4L2's `bytesperline`.
  std::int64_t padded_height = 0;  ///< The rows of the first plane, with those that hold no picture.
};

}  // namespace image

namespace detail {

/// The bytes of its buffer that a plane's rows take.
struct plane_bytes {
  std::int64_t begin = 0;
  std::int64_t end = 0;  // of the last row's samples, since the padding after them need not exist
  std::int64_t row = 0;
  std::int64_t pitch = 0;

  /// Planes of one pitch may lie side by side, each in the padding of the other's rows.
  bool meets(const plane_bytes& other) const noexcept {
    if (end <= other.begin || other.end <= begin) return false;
    if (pitch != other.pitch) return true;
    const std::int64_t shift = (other.begin - begin) % pitch;
    const std::int64_t column = shift < 0 ? shift + pitch : shift;
    return column < row || column > pitch - other.row;
  }
};

struct measured_frame {
  const pixel_facts* facts;
  std::array<plane_bytes, max_planes> planes{};
};

[[gnu::cold]] inline error frame_too_large(const image::frame_layout& of, std::size_t plane) {
  return fail(errc::overflow, "plane ", plane, " of a frame of ", of.width, "x", of.height, " ends beyond the ",
              PTRDIFF_MAX, " bytes that can be addressed");
}

inline result<const pixel_facts*> check_picture(const image::frame_layout& of) {
  auto facts = facts_of(of.format);
  HAFT_TRY(facts);
  if (of.width <= 0 || of.height <= 0) {
    return fail(errc::invalid_argument, "a frame's size must be positive, got ", of.width, "x", of.height);
  }
  // The last pixel of an odd row of YUYV would have no V.
  if ((*facts)->planes > 1 || (*facts)->is_whole_chroma(of.width, of.height)) return facts;
  return size_splits_chroma(**facts, of.width, of.height);
}

/// The one check that every frame's layout has passed.
inline result<measured_frame> measure_frame(const image::frame_layout& of) {
  const auto facts = check_picture(of);
  HAFT_TRY(facts);
  measured_frame found{*facts};
  const std::int64_t sample = found.facts->sample_bytes;
  for (std::size_t plane = 0; plane < found.facts->planes; ++plane) {
    const auto [offset, pitch] = of.planes[plane];
    const auto [rows, columns, channels] = found.facts->extents(plane, of.width, of.height);
    const checked row = checked(columns) * channels * sample;
    const checked end = checked(offset) + (checked(rows - 1) * pitch) + row;
    if (offset < 0) return fail(errc::invalid_argument, "plane ", plane, " has the negative offset ", offset);
    if (!end.is_addressable() || !checked(pitch).is_addressable()) return frame_too_large(of, plane);
    if (pitch < row.value) {
      return fail(errc::invalid_argument, "a row of plane ", plane, " takes ", row.value, " bytes, and its pitch is ",
                  pitch);
    }
    if (offset % sample != 0 || pitch % sample != 0) {
      return fail(errc::misaligned, "plane ", plane, " has samples of ", sample, " bytes, an offset of ", offset,
                  " and a pitch of ", pitch);
    }
    found.planes[plane] = {offset, end.value, row.value, pitch};
  }
  return found;
}

/// As above, for a frame whose element type has this size.
inline result<measured_frame> measure_samples(const image::frame_layout& of, std::size_t sample_bytes) {
  auto measured = measure_frame(of);
  if (!measured || std::cmp_equal(sample_bytes, measured->facts->sample_bytes)) return measured;
  return fail(errc::invalid_argument, measured->facts->name, " has samples of ", 8 * measured->facts->sample_bytes,
              " bits, and the frame's element type has ", 8 * sample_bytes);
}

/// For two planes that lie in one buffer.
inline result<void> check_apart(const measured_frame& frame, std::size_t earlier, std::size_t later) {
  const plane_bytes& first = frame.planes[earlier];
  const plane_bytes& second = frame.planes[later];
  if (!second.meets(first)) return {};
  return fail(errc::invalid_argument, "planes ", earlier, " and ", later, " overlap in one buffer, at bytes ",
              first.begin, " to ", first.end, " and ", second.begin, " to ", second.end);
}

inline result<image::frame_layout> checked_frame(const image::frame_layout& of) {
  HAFT_TRY(measure_frame(of));
  return of;
}

}  // namespace detail

namespace image {

/// Planes that follow each other in one buffer, by V4L2's rule: the chroma planes are padded in proportion to the
/// first. Where the first has an odd width and no padding, their rows are rounded up to whole samples.
///
/// Like the other sources of a layout, it fails on an unknown format, YUYV or UYVY of an odd width, a pitch that is
/// shorter than a row or splits a sample, and overflow.
inline result<frame_layout> contiguous_frame(pixel_format format, std::int64_t width, std::int64_t height,
                                             frame_padding padding = {}) {
  frame_layout made{format, width, height};
  const auto known = detail::check_picture(made);
  HAFT_TRY(known);
  const detail::pixel_facts& facts = **known;
  const std::int64_t rows = padding.padded_height != 0 ? padding.padded_height : height;
  if (rows < height) {
    return detail::fail(errc::invalid_argument, "the padded height must be at least ", height, ", got ", rows);
  }
  const auto row_bytes = [&](std::size_t plane) {
    return detail::checked(facts.extents(plane, width, height)[1]) * facts.channels[plane] * facts.sample_bytes;
  };
  const detail::checked first_pitch = padding.pitch != 0 ? padding.pitch : row_bytes(0);
  const bool is_tight = first_pitch.value == row_bytes(0).value;
  const std::int64_t pitch_divisor = facts.channels[1] == 1 ? facts.chroma_columns : 1;
  if (!is_tight && first_pitch.value % pitch_divisor != 0) {
    return detail::fail(errc::invalid_argument, facts.name, "'s chroma planes take half the pitch, and it is ",
                        first_pitch.value);
  }
  detail::checked offset = 0;
  for (std::size_t plane = 0; plane < facts.planes; ++plane) {
    detail::checked pitch = first_pitch;
    if (plane != 0) pitch = is_tight ? row_bytes(plane) : first_pitch.value / pitch_divisor;
    if (pitch.overflowed || offset.overflowed) return detail::frame_too_large(made, plane);
    made.planes[plane] = {offset.value, pitch.value};
    offset = offset + (detail::checked(facts.extents(plane, width, rows)[0]) * made.planes[plane].pitch);
  }
  return detail::checked_frame(made);
}

/// The bytes up to the last sample, without the padding after it: what one buffer with all the planes must have.
inline result<std::size_t> span_bytes(const frame_layout& of) {
  const auto measured = detail::measure_frame(of);
  HAFT_TRY(measured);
  std::int64_t end = 0;
  for (const detail::plane_bytes& plane : measured->planes) end = std::max(end, plane.end);
  return static_cast<std::size_t>(end);
}

/// The bytes up to the end of the last row's padding: what to allocate for one buffer with all the planes.
inline result<std::size_t> allocation_bytes(const frame_layout& of) {
  HAFT_TRY_ASSIGN(const auto measured, detail::measure_frame(of));
  std::int64_t most = 0;
  for (std::size_t index = 0; index < measured.facts->planes; ++index) {
    const detail::plane_bytes& plane = measured.planes[index];
    const detail::checked end = detail::checked(plane.end) + (plane.pitch - plane.row);
    if (!end.is_addressable()) return detail::frame_too_large(of, index);
    most = std::max(most, end.value);
  }
  return static_cast<std::size_t>(most);
}

}  // namespace image
}  // namespace haft
