// The YUV formats of cameras and decoders, and where each keeps its samples.
#pragma once

#include <haft/core/result.hpp>

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace haft {
namespace detail {

constexpr std::uint32_t fourcc(std::string_view letters) noexcept {
  std::uint32_t code = 0;
  for (std::size_t i = 0; i < 4; ++i) code |= std::uint32_t{static_cast<unsigned char>(letters[i])} << (8 * i);
  return code;
}

}  // namespace detail

namespace image {

/// Each value is the format's fourcc in DRM. V4L2 has the same ones, except for `i444`.
enum class pixel_format : std::uint32_t {
  nv12 = detail::fourcc("NV12"),  ///< A plane of Y, and one of U, V pairs at half the width and height.
  nv21 = detail::fourcc("NV21"),  ///< The same with V, U pairs.
  i420 = detail::fourcc("YU12"),  ///< A plane of Y, and one each of U and V at half the width and height.
  yv12 = detail::fourcc("YV12"),  ///< The same with V before U.
  nv16 = detail::fourcc("NV16"),  ///< As NV12, with U, V pairs for every row.
  i444 = detail::fourcc("YU24"),  ///< A plane each of Y, U and V, all of one size.
  p010 = detail::fourcc("P010"),  ///< As NV12 in 16-bit samples, whose upper 10 bits count.
  yuyv = detail::fourcc("YUYV"),  ///< One plane, with Y, U, Y, V for each two pixels of a row.
  uyvy = detail::fourcc("UYVY"),  ///< The same with U, Y, V, Y.
};

}  // namespace image

namespace detail {

inline constexpr std::size_t max_planes = 3;

/// Where the samples of Y, U or V lie in a row of their plane.
struct component_place {
  std::size_t plane;
  std::int64_t first;
  std::int64_t step;
};

struct pixel_facts {
  image::pixel_format format;
  std::string_view name;
  std::size_t planes;
  std::int64_t sample_bytes;
  std::int64_t chroma_columns;  // of pixels that share a chroma sample
  std::int64_t chroma_rows;
  std::array<std::int64_t, max_planes> channels;
  std::array<component_place, 3> yuv;

  /// The rows, columns and channels of one plane of a picture. An odd last row or column has chroma of its own.
  constexpr std::array<std::int64_t, 3> extents(std::size_t plane, std::int64_t width,
                                                std::int64_t height) const noexcept {
    if (plane == 0) return {height, width, channels[0]};
    return {(height / chroma_rows) + (height % chroma_rows), (width / chroma_columns) + (width % chroma_columns),
            channels[plane]};
  }

  constexpr bool is_whole_chroma(std::int64_t columns, std::int64_t rows) const noexcept {
    return columns % chroma_columns == 0 && rows % chroma_rows == 0;
  }
};

inline constexpr std::array<pixel_facts, 9> pixel_formats{{
    {image::pixel_format::nv12, "NV12", 2, 1, 2, 2, {1, 2, 0}, {{{0, 0, 1}, {1, 0, 2}, {1, 1, 2}}}},
    {image::pixel_format::nv21, "NV21", 2, 1, 2, 2, {1, 2, 0}, {{{0, 0, 1}, {1, 1, 2}, {1, 0, 2}}}},
    {image::pixel_format::i420, "I420", 3, 1, 2, 2, {1, 1, 1}, {{{0, 0, 1}, {1, 0, 1}, {2, 0, 1}}}},
    {image::pixel_format::yv12, "YV12", 3, 1, 2, 2, {1, 1, 1}, {{{0, 0, 1}, {2, 0, 1}, {1, 0, 1}}}},
    {image::pixel_format::nv16, "NV16", 2, 1, 2, 1, {1, 2, 0}, {{{0, 0, 1}, {1, 0, 2}, {1, 1, 2}}}},
    {image::pixel_format::i444, "I444", 3, 1, 1, 1, {1, 1, 1}, {{{0, 0, 1}, {1, 0, 1}, {2, 0, 1}}}},
    {image::pixel_format::p010, "P010", 2, 2, 2, 2, {1, 2, 0}, {{{0, 0, 1}, {1, 0, 2}, {1, 1, 2}}}},
    {image::pixel_format::yuyv, "YUYV", 1, 1, 2, 1, {2, 0, 0}, {{{0, 0, 2}, {0, 1, 4}, {0, 3, 4}}}},
    {image::pixel_format::uyvy, "UYVY", 1, 1, 2, 1, {2, 0, 0}, {{{0, 1, 2}, {0, 0, 4}, {0, 2, 4}}}},
}};

inline result<const pixel_facts*> facts_of(image::pixel_format format) {
  for (const pixel_facts& known : pixel_formats) {
    if (known.format == format) return &known;
  }
  std::string letters;
  for (int shift = 0; shift < 32; shift += 8) {
    const auto letter = static_cast<char>((static_cast<std::uint32_t>(format) >> shift) & 0xFFU);
    letters += letter >= ' ' && letter <= '~' ? letter : '?';
  }
  return fail(errc::unsupported, "the pixel format \"", letters,
              "\" is none of NV12, NV21, I420 (YU12), YV12, NV16, I444 (YU24), P010, YUYV and UYVY; import_memory "
              "takes any format as a tensor");
}

[[gnu::cold]] inline error size_splits_chroma(const pixel_facts& of, std::int64_t columns, std::int64_t rows) {
  return fail(errc::invalid_argument, "the size ", columns, "x", rows, " splits a chroma sample, which in ", of.name,
              " covers ", of.chroma_columns, "x", of.chroma_rows, " pixels");
}

}  // namespace detail
}  // namespace haft
