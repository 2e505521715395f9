// Pictures of AVFrames. libavutil's own reader of any format is the oracle.
#include "support/test.hpp"

#include <haft/image/image.hpp>
#include <haft/interop/ffmpeg.hpp>

#include <set>

namespace haft::test::ffmpeg_test {
namespace {

using image::color_matrix;
using image::color_range;
using frame_ptr = std::unique_ptr<AVFrame, decltype([](AVFrame* own) { av_frame_free(&own); })>;
constexpr image::color_space hd{color_matrix::bt709, color_range::limited};

/// Null for a format that has no memory on the host.
frame_ptr new_frame(AVPixelFormat format, int width = 7, int height = 5) {
  frame_ptr made(av_frame_alloc());
  made->format = format;
  made->width = width;
  made->height = height;
  if (av_frame_get_buffer(made.get(), 0) != 0) return nullptr;
  for (std::size_t i = 0; i < made->buf[0]->size; ++i) made->buf[0]->data[i] = static_cast<std::uint8_t>(i * 37 % 251);
  return made;
}

void check_samples(const auto& picture, const AVFrame& frame) {
  const AVPixFmtDescriptor* const format = av_pix_fmt_desc_get(static_cast<AVPixelFormat>(frame.format));
  std::array<const std::uint8_t*, 4> planes{frame.data[0], frame.data[1], frame.data[2], frame.data[3]};
  const auto [bits, shift] = picture.color().depth.value();
  int wrong = 0;
  for (int k = 0; k < 3; ++k) {
    const auto samples = map(picture.components().at(static_cast<std::size_t>(k)), access::read).value();
    for (int i = 0; i < samples.size(); ++i) {
      const auto [y, x] = std::div(i, static_cast<int>(samples.extent(1)));
      std::uint16_t right = 0;
      av_read_image_line(&right, planes.data(), frame.linesize, format, x, y, format->nb_components < 3 ? 0 : k, 1, 0);
      wrong += (samples(y, x) >> shift & ((1 << bits) - 1)) == right ? 0 : 1;
    }
  }
  CHECK(wrong == 0);
}

TEST_CASE("each of FFmpeg's formats is a picture with the right samples, or is refused") {
  std::set<std::string> taken;
  for (const AVPixFmtDescriptor* format = av_pix_fmt_desc_next(nullptr); format != nullptr;
       format = av_pix_fmt_desc_next(format)) {
    INFO(format->name);
    const frame_ptr frame = new_frame(av_pix_fmt_desc_get_id(format));
    if (!frame) continue;
    const auto narrow = image::from_av_frame(*frame, hd);
    const auto wide = image::from_av_frame<std::uint16_t>(*frame, hd);
    if (narrow) check_samples(*narrow, *frame);
    if (wide) check_samples(*wide, *frame);
    if (narrow || wide) taken.insert(format->name);
    if (!narrow) CHECK(fails(narrow, wide ? errc::invalid_argument : errc::unsupported, {format->name}));
  }
  for (const char* const name : {"yuv420p", "yuvj422p", "yuv444p", "nv12", "nv21", "uyvy422", "p010le", "yuv420p10le",
                                 "rgb24", "bgr0", "argb", "gbrp", "gray", "gray16le", "rgb48le", "yuva420p"}) {
    CHECK(taken.contains(name));
  }
  for (const char* const name :
       {"pal8", "rgb565le", "yuv410p", "yuv420p10be", "bayer_rggb8", "x2rgb10le", "xyz12le", "grayf32le"}) {
    CHECK(!taken.contains(name));
  }
}

TEST_CASE("a picture keeps its frame's buffers, and nothing else") {
  frame_ptr frame = new_frame(AV_PIX_FMT_GRAY8);
  const frame_ptr witness(av_frame_clone(frame.get()));
  {
    const auto picture = image::from_av_frame(*frame).value();
    frame.reset();
    CHECK(av_buffer_get_ref_count(witness->buf[0]) == 2);
    const auto luma = map(picture.components()[0], access::read).value();
    CHECK(luma.data() == witness->data[0]);
  }
  CHECK(av_buffer_get_ref_count(witness->buf[0]) == 1);
}

TEST_CASE("a frame that is upside down or has a crop gives what it shows") {
  const frame_ptr frame = new_frame(AV_PIX_FMT_GRAY8);
  const std::uint8_t corner = frame->data[0][(3 * frame->linesize[0]) + 2];
  frame->data[0] += std::ptrdiff_t{4} * frame->linesize[0];
  frame->linesize[0] = -frame->linesize[0];
  check_samples(image::from_av_frame(*frame).value(), *frame);

  frame->crop_left = 2;
  frame->crop_top = 1;
  const auto cropped = image::from_av_frame(*frame).value();
  CHECK((cropped.width() == 5 && cropped.height() == 4));
  CHECK(map(cropped.components()[0], access::read).value()(0, 0) == corner);
  frame->crop_right = 9;
  CHECK(fails(image::from_av_frame(*frame), errc::out_of_range));

  const frame_ptr subsampled = new_frame(AV_PIX_FMT_YUV420P);
  subsampled->crop_left = 1;
  CHECK(fails(image::from_av_frame(*subsampled, hd), errc::misaligned, {"inside a chroma sample"}));
}

TEST_CASE("a frame's own colours come first, and none is guessed") {
  const frame_ptr frame = new_frame(AV_PIX_FMT_YUV420P);
  CHECK(fails(image::from_av_frame(*frame), errc::invalid_argument, {"its matrix"}));
  frame->colorspace = AVCOL_SPC_SMPTE170M;
  CHECK(fails(image::from_av_frame(*frame), errc::invalid_argument, {"its range"}));
  frame->chroma_location = AVCHROMA_LOC_LEFT;
  CHECK(image::from_av_frame(*frame, hd).value().color() ==
        image::color_space{color_matrix::bt601, color_range::limited, image::chroma_siting::left, {{8, 0}}});
  frame->color_range = AVCOL_RANGE_JPEG;
  CHECK(image::from_av_frame(*frame, hd).value().color().range == color_range::full);
  CHECK(image::from_av_frame(*new_frame(AV_PIX_FMT_YUVJ420P), hd).value().color().range == color_range::full);
  frame->colorspace = AVCOL_SPC_YCGCO;
  CHECK(fails(image::from_av_frame(*frame, hd), errc::unsupported, {"colorspace"}));

  const frame_ptr bare(av_frame_alloc());
  CHECK(fails(image::from_av_frame(*bare), errc::invalid_argument, {"no pixel format"}));
  bare->format = AV_PIX_FMT_CUDA;
  CHECK(fails(image::from_av_frame(*bare), errc::unsupported, {"av_hwframe_transfer_data"}));
  bare->format = AV_PIX_FMT_GRAY8;
  bare->width = bare->height = 2;
  CHECK(fails(image::from_av_frame(*bare), errc::invalid_argument, {"no reference"}));
}

}  // namespace
}  // namespace haft::test::ffmpeg_test
