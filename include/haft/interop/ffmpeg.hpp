// Pictures of FFmpeg's frames. It needs libavutil.
#pragma once

#include <haft/detail/interop/foreign.hpp>
#include <haft/image/picture.hpp>

#include <bit>
#include <memory>

extern "C" {
#include <libavutil/frame.h>
#include <libavutil/pixdesc.h>
}

namespace haft {
namespace detail::imaging {

/// Fails unless each of the format's first components is a whole sample of this size, with U and V at most halved.
inline result<const AVPixFmtDescriptor*> describe_av_format(int format, int sample_bytes) {
  const AVPixFmtDescriptor* const found = av_pix_fmt_desc_get(static_cast<AVPixelFormat>(format));
  if (found == nullptr) return fail(errc::invalid_argument, "the frame has no pixel format");
  if ((found->flags & AV_PIX_FMT_FLAG_HWACCEL) != 0) {
    return fail(errc::unsupported, "the frame is in a device's memory, as ", found->name,
                "; fetch it with av_hwframe_transfer_data");
  }
  const AVComponentDescriptor& first = found->comp[0];
  const int bytes = first.depth + first.shift > 8 ? 2 : 1;
  const bool is_big_endian = (found->flags & AV_PIX_FMT_FLAG_BE) != 0;
  constexpr auto other_kinds =
      AV_PIX_FMT_FLAG_PAL | AV_PIX_FMT_FLAG_BITSTREAM | AV_PIX_FMT_FLAG_BAYER | AV_PIX_FMT_FLAG_FLOAT;
  bool is_plain = (found->flags & other_kinds) == 0 && first.depth >= 8 && first.depth + first.shift <= 16 &&
                  (bytes == 1 || is_big_endian == (std::endian::native == std::endian::big)) &&
                  found->log2_chroma_w <= 1 && found->log2_chroma_h <= 1 &&
                  !std::string_view(found->name).starts_with("xyz");
  for (int k = 0; k < std::min<int>(found->nb_components, 3); ++k) {
    const AVComponentDescriptor& one = found->comp[k];
    is_plain = is_plain && one.depth == first.depth && one.shift == first.shift && (one.step | one.offset) % bytes == 0;
  }
  if (!is_plain)
    return fail(errc::unsupported, "haft has no picture for the format ", found->name,
                "; convert the frame with libswscale");
  if (bytes == sample_bytes) return found;
  return fail(errc::invalid_argument, found->name, " has samples of ", 8 * bytes, " bits; call from_av_frame<std::uint",
              8 * bytes, "_t>");
}

/// What the frame says, and for the rest what the caller assumes.
inline result<image::color_space> av_color(const AVFrame& frame, const AVPixFmtDescriptor& format,
                                           image::color_space assumed) {
  if (frame.colorspace == AVCOL_SPC_BT709) {
    assumed.matrix = image::color_matrix::bt709;
  } else if (frame.colorspace == AVCOL_SPC_BT470BG || frame.colorspace == AVCOL_SPC_SMPTE170M) {
    assumed.matrix = image::color_matrix::bt601;
  } else if (frame.colorspace == AVCOL_SPC_BT2020_NCL) {
    assumed.matrix = image::color_matrix::bt2020;
  } else if (frame.colorspace != AVCOL_SPC_UNSPECIFIED && frame.colorspace != AVCOL_SPC_RESERVED) {
    return fail(errc::unsupported, "the frame's colorspace ", static_cast<int>(frame.colorspace),
                " is none of BT.601, BT.709 and BT.2020");
  }
  if (frame.color_range == AVCOL_RANGE_MPEG) assumed.range = image::color_range::limited;
  if (frame.color_range == AVCOL_RANGE_JPEG || std::string_view(format.name).starts_with("yuvj"))
    assumed.range = image::color_range::full;
  if (frame.chroma_location == AVCHROMA_LOC_CENTER) assumed.siting = image::chroma_siting::center;
  if (frame.chroma_location == AVCHROMA_LOC_LEFT) assumed.siting = image::chroma_siting::left;
  if (frame.chroma_location == AVCHROMA_LOC_TOPLEFT) assumed.siting = image::chroma_siting::top_left;
  if (assumed.matrix && assumed.range) return assumed;
  return fail(errc::invalid_argument, "the frame does not say what its ", assumed.matrix ? "range" : "matrix",
              " is; pass the one to assume, as in {.matrix = color_matrix::bt709, .range = color_range::limited}");
}

/// It keeps the frame.
template <class Sample>
result<tensor<const Sample, strided_nd<2>, imported>> av_component(const std::shared_ptr<AVFrame>& frame,
                                                                   const AVPixFmtDescriptor& format, int k) {
  constexpr int size = sizeof(Sample);
  const AVComponentDescriptor& place = format.comp[k];
  const int pitch = frame->linesize[place.plane];
  const auto extent = [k](std::int64_t pixels, int halvings) {
    return k == 0 || halvings == 0 ? pixels : (pixels + 1) / 2;
  };
  if (pitch % size != 0) return fail(errc::misaligned, "a plane of 16-bit samples has a pitch of ", pitch, " bytes");
  const strided_nd<2> layout{{extent(frame->height, format.log2_chroma_h), extent(frame->width, format.log2_chroma_w)},
                             {pitch / size, place.step / size}};
  HAFT_TRY_ASSIGN(const foreign_memory memory,
                  memory_around(frame->data[place.plane], axes_of(layout).view(), width_of_type<Sample>,
                                static_cast<std::uint64_t>(place.offset)));
  return import_foreign<const Sample>(memory, layout, [frame] {});
}

}  // namespace detail::imaging

namespace image {

/// A picture over a decoded frame in any format of YUV, RGB or grey whose samples are whole bytes or 16-bit words. It
/// holds a reference to the frame's buffers, so the caller may unreference or reuse the frame at once.
///
/// `assumed` stands in for whatever the frame does not say about its colours. It fails if neither has the matrix and
/// the range of a YUV frame, on a frame in a device's memory or with no reference count, and if `Sample` is not the
/// format's.
template <class Sample = std::uint8_t>
result<picture<Sample, sub_view>> from_av_frame(const AVFrame& frame, const color_space& assumed = {}) {
  namespace imaging = detail::imaging;
  HAFT_TRY_ASSIGN(const AVPixFmtDescriptor* const format, imaging::describe_av_format(frame.format, sizeof(Sample)));
  HAFT_TRY(imaging::check_size("the frame", frame.width, frame.height));
  if (frame.buf[0] == nullptr) {
    return detail::fail(errc::invalid_argument,
                        "the frame has no reference to keep; borrow its planes with image::nv12 or its like");
  }
  const color_model model = format->nb_components < 3                    ? color_model::grey
                            : (format->flags & AV_PIX_FMT_FLAG_RGB) != 0 ? color_model::rgb
                                                                         : color_model::yuv;
  color_space color;
  if (model == color_model::yuv) {
    HAFT_TRY_ASSIGN(color, imaging::av_color(frame, *format, assumed));
  }
  color.depth = {format->comp[0].depth, format->comp[0].shift};

  if (((frame.crop_left & format->log2_chroma_w) | (frame.crop_top & format->log2_chroma_h)) != 0) {
    return detail::fail(
        errc::misaligned,
        "the frame's crop starts inside a chroma sample; clear it, and give it to resample as its crop");
  }
  const std::shared_ptr<AVFrame> kept(av_frame_clone(&frame), [](AVFrame* own) { av_frame_free(&own); });
  if (!kept) return detail::fail(errc::out_of_memory, "av_frame_clone failed");
  if (const int status = av_frame_apply_cropping(kept.get(), AV_FRAME_CROP_UNALIGNED); status < 0) {
    return error(errc::out_of_range, "the frame's crop is outside it", status);
  }
  std::array<typename picture<Sample, sub_view>::component_view, 3> components;
  for (std::size_t k = 0; k < 3; ++k) {
    HAFT_TRY_ASSIGN(const auto root,
                    imaging::av_component<Sample>(kept, *format, model == color_model::grey ? 0 : static_cast<int>(k)));
    components[k] = root;
  }
  return imaging::pictures::make<picture<Sample, sub_view>>(std::move(components), model, color);
}

}  // namespace image
}  // namespace haft
