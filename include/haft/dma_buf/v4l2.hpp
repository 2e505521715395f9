// A frame's layout and colour space, from the format that a V4L2 driver reports.
#pragma once

#include <haft/dma_buf/frame_layout.hpp>
#include <haft/image/color_space.hpp>

#include <linux/videodev2.h>

namespace haft::detail {

inline result<void> check_field_order(std::uint32_t field) {
  if (field != V4L2_FIELD_SEQ_TB && field != V4L2_FIELD_SEQ_BT) return {};
  return fail(errc::unsupported,
              "the buffer has one field after the other, so its rows are not the picture's; "
              "ask the driver for V4L2_FIELD_NONE or V4L2_FIELD_INTERLACED");
}

/// Where a driver leaves the encoding or the quantization at its default, V4L2 defines it by the colorspace.
inline result<image::color_space> v4l2_color(std::uint32_t colorspace, std::uint32_t encoding,
                                             std::uint32_t quantization) {
  if (colorspace == V4L2_COLORSPACE_DEFAULT &&
      (encoding == V4L2_YCBCR_ENC_DEFAULT || quantization == V4L2_QUANTIZATION_DEFAULT)) {
    return fail(errc::invalid_argument,
                "the V4L2 driver has not set the colorspace; give the matrix and the range yourself");
  }
  if (encoding == V4L2_YCBCR_ENC_DEFAULT) encoding = V4L2_MAP_YCBCR_ENC_DEFAULT(colorspace);
  if (quantization == V4L2_QUANTIZATION_DEFAULT)
    quantization = V4L2_MAP_QUANTIZATION_DEFAULT(false, colorspace, encoding);
  image::color_space made;
  made.range = quantization == V4L2_QUANTIZATION_FULL_RANGE ? image::color_range::full : image::color_range::limited;
  if (encoding == V4L2_YCBCR_ENC_601 || encoding == V4L2_YCBCR_ENC_XV601) made.matrix = image::color_matrix::bt601;
  if (encoding == V4L2_YCBCR_ENC_709 || encoding == V4L2_YCBCR_ENC_XV709) made.matrix = image::color_matrix::bt709;
  if (encoding == V4L2_YCBCR_ENC_BT2020) made.matrix = image::color_matrix::bt2020;
  if (made.matrix) return made;
  return fail(errc::unsupported, "V4L2's Y'CbCr encoding ", encoding, " is none of BT.601, BT.709 and BT.2020");
}

inline result<bool> is_multi_planar(const v4l2_format& format) {
  if (format.type == V4L2_BUF_TYPE_VIDEO_CAPTURE || format.type == V4L2_BUF_TYPE_VIDEO_OUTPUT) return false;
  if (format.type == V4L2_BUF_TYPE_VIDEO_CAPTURE_MPLANE || format.type == V4L2_BUF_TYPE_VIDEO_OUTPUT_MPLANE)
    return true;
  return fail(errc::invalid_argument, "the V4L2 buffer type ", format.type, " is no video capture or output");
}

}  // namespace haft::detail

namespace haft::dma_buf {

/// Takes what VIDIOC_G_FMT or VIDIOC_S_FMT gave, by the single-planar or the multi-planar interface. The formats whose
/// names end in M, such as NV12M, have a buffer for each plane. The offsets hold only for frames that have no
/// `data_offset`; the overload below gives those of any frame.
///
/// `padded_height` is for drivers that put more rows before the chroma than the format's height says.
inline result<frame_layout> from_v4l2(const v4l2_format& format, std::int64_t padded_height = 0) {
  HAFT_TRY_ASSIGN(const bool is_multi_planar, detail::is_multi_planar(format));
  if (!is_multi_planar) {
    const v4l2_pix_format& single = format.fmt.pix;
    HAFT_TRY(detail::check_field_order(single.field));
    return contiguous_frame(pixel_format{single.pixelformat}, single.width, single.height,
                            {single.bytesperline, padded_height});
  }

  const v4l2_pix_format_mplane multi = format.fmt.pix_mp;
  HAFT_TRY(detail::check_field_order(multi.field));
  frame_layout made{pixel_format{multi.pixelformat}, multi.width, multi.height};
  if (multi.pixelformat == V4L2_PIX_FMT_NV12M) made.format = pixel_format::nv12;
  if (multi.pixelformat == V4L2_PIX_FMT_NV21M) made.format = pixel_format::nv21;
  if (multi.pixelformat == V4L2_PIX_FMT_NV16M) made.format = pixel_format::nv16;
  if (multi.pixelformat == V4L2_PIX_FMT_YUV420M) made.format = pixel_format::i420;
  if (multi.pixelformat == V4L2_PIX_FMT_YVU420M) made.format = pixel_format::yv12;
  if (multi.pixelformat == V4L2_PIX_FMT_YUV444M) made.format = pixel_format::i444;
  const auto facts = detail::facts_of(made.format);
  HAFT_TRY(facts);
  const std::size_t buffers = made.format != pixel_format{multi.pixelformat} ? (*facts)->planes : 1;
  if (multi.num_planes != buffers) {
    return detail::fail(errc::invalid_argument, "num_planes must be ", buffers, " for this fourcc of ", (*facts)->name,
                        ", got ", multi.num_planes);
  }
  if (buffers == 1) {
    return contiguous_frame(made.format, made.width, made.height, {multi.plane_fmt[0].bytesperline, padded_height});
  }
  for (std::size_t plane = 0; plane < buffers; ++plane) made.planes[plane].pitch = multi.plane_fmt[plane].bytesperline;
  return detail::checked_frame(made);
}

/// The layout of the one frame that VIDIOC_DQBUF gave. By the multi-planar interface a driver may start each buffer's
/// samples at a `data_offset`, which can change from frame to frame. Fails as `driver` if the frame has
/// V4L2_BUF_FLAG_ERROR: its pixels may be damaged, so queue the buffer again and take the next.
inline result<frame_layout> from_v4l2(const v4l2_format& format, const v4l2_buffer& dequeued,
                                      std::int64_t padded_height = 0) {
  HAFT_TRY_ASSIGN(frame_layout made, from_v4l2(format, padded_height));
  if (dequeued.type != format.type) {
    return detail::fail(errc::invalid_argument, "the V4L2 buffer has the type ", dequeued.type, ", and the format ",
                        format.type);
  }
  if ((dequeued.flags & V4L2_BUF_FLAG_ERROR) != 0) {
    return detail::fail(errc::driver, "frame ", dequeued.sequence, " has V4L2_BUF_FLAG_ERROR, so it may be damaged");
  }
  if (!*detail::is_multi_planar(format)) return made;

  const std::size_t buffers = format.fmt.pix_mp.num_planes;
  const std::size_t described = dequeued.m.planes != nullptr ? dequeued.length : 0;
  if (described < buffers) {
    return detail::fail(errc::invalid_argument, "the V4L2 buffer needs ", buffers, " planes, got ", described);
  }
  for (std::size_t plane = 0; plane < (*detail::facts_of(made.format))->planes; ++plane) {
    const detail::checked offset =
        detail::checked(made.planes[plane].offset) + dequeued.m.planes[buffers == 1 ? 0 : plane].data_offset;
    if (offset.overflowed) return detail::frame_too_large(made, plane);
    made.planes[plane].offset = offset.value;
  }
  return detail::checked_frame(made);
}

/// The matrix and the range of a YUV format, for `image::yuv`. Fails if the driver has not said what they are.
inline result<image::color_space> color_space_of(const v4l2_format& format) {
  HAFT_TRY_ASSIGN(const bool is_multi_planar, detail::is_multi_planar(format));
  if (is_multi_planar) {
    const v4l2_pix_format_mplane multi = format.fmt.pix_mp;
    return detail::v4l2_color(multi.colorspace, multi.ycbcr_enc, multi.quantization);
  }
  // The fields after `priv` are valid only if it has this value.
  const v4l2_pix_format& single = format.fmt.pix;
  if (single.priv != V4L2_PIX_FMT_PRIV_MAGIC) {
    return detail::v4l2_color(single.colorspace, V4L2_YCBCR_ENC_DEFAULT, V4L2_QUANTIZATION_DEFAULT);
  }
  return detail::v4l2_color(single.colorspace, single.ycbcr_enc, single.quantization);
}

}  // namespace haft::dma_buf
