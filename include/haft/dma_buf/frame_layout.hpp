// The layouts of frames, which are those of <haft/image/frame_layout.hpp>, and the way that DRM describes one.
#pragma once

#include <haft/image/frame_layout.hpp>
#include <haft/image/rectangle.hpp>

#include <algorithm>
#include <span>

namespace haft::dma_buf {

// NOLINTBEGIN(misc-unused-using-decls)
using image::allocation_bytes;
using image::contiguous_frame;
using image::frame_layout;
using image::frame_padding;
using image::pixel_format;
using image::plane_layout;
using image::rectangle;
using image::span_bytes;
// NOLINTEND(misc-unused-using-decls)

/// As DRM, GBM, VA-API and EGL describe a frame, with at least one offset and pitch for each plane. Any modifier but
/// DRM_FORMAT_MOD_LINEAR, which is 0, fails as unsupported: strides cannot describe tiled or compressed memory.
inline result<frame_layout> from_drm(std::uint32_t fourcc, std::uint64_t modifier, std::int64_t width,
                                     std::int64_t height, std::span<const std::uint32_t> offsets,
                                     std::span<const std::uint32_t> pitches) {
  constexpr std::uint64_t implicit = (std::uint64_t{1} << 56) - 1;  // DRM_FORMAT_MOD_INVALID
  if (modifier == implicit) {
    return detail::fail(errc::unsupported,
                        "DRM_FORMAT_MOD_INVALID does not tell whether the frame is linear; if you know it is, pass 0");
  }
  if (modifier != 0) {
    return detail::fail(errc::unsupported, "the DRM modifier ", modifier & implicit, " of vendor ", modifier >> 56,
                        " is not linear; ask the producer for DRM_FORMAT_MOD_LINEAR");
  }
  frame_layout made{pixel_format{fourcc}, width, height};
  const auto facts = detail::facts_of(made.format);
  HAFT_TRY(facts);
  const std::size_t planes = (*facts)->planes;
  if (std::min(offsets.size(), pitches.size()) < planes) {
    return detail::fail(errc::invalid_argument, (*facts)->name, " has ", planes, " planes, got ", offsets.size(),
                        " offsets and ", pitches.size(), " pitches");
  }
  for (std::size_t plane = 0; plane < planes; ++plane) made.planes[plane] = {offsets[plane], pitches[plane]};
  return detail::checked_frame(made);
}

}  // namespace haft::dma_buf
