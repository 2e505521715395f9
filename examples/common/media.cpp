#include "media.hpp"

#include <haft/interop/ffmpeg.hpp>

extern "C" {
#include <libavcodec/avcodec.h>
#include <libavformat/avformat.h>
#include <libswscale/swscale.h>
}

#include <array>
#include <cstdlib>
#include <cstring>
#include <memory>

namespace example {
namespace {

namespace image = haft::image;

template <class T, void (*Free)(T**)>
using av_pointer = std::unique_ptr<T, decltype([](T* own) { Free(&own); })>;
using av_frame = av_pointer<AVFrame, av_frame_free>;

haft::result<int> checked(int status) {
  if (status >= 0) return status;
  std::array<char, AV_ERROR_MAX_STRING_SIZE> cause{};
  av_strerror(status, cause.data(), cause.size());
  return haft::error(haft::errc::invalid_argument, cause.data(), status);
}

haft::result<av_frame> decode_first_frame(const std::string& path) {
  AVFormatContext* opened = nullptr;
  AVDictionary* options = nullptr;
  av_dict_set(&options, "pattern_type", "none", 0);  // or a name with %d in it would stand for a series of files
  int status = avformat_open_input(&opened, ("file:" + path).c_str(), nullptr, &options);
  av_dict_free(&options);
  HAFT_TRY(checked(status));
  const av_pointer<AVFormatContext, avformat_close_input> file(opened);
#if LIBAVFORMAT_VERSION_MAJOR < 61  // later versions give a video's rotation to its frames unasked
  av_format_inject_global_side_data(opened);
#endif
  HAFT_TRY(checked(avformat_find_stream_info(opened, nullptr)));
  const AVCodec* codec = nullptr;
  HAFT_TRY_ASSIGN(const int stream, checked(av_find_best_stream(opened, AVMEDIA_TYPE_VIDEO, -1, -1, &codec, 0)));

  const av_pointer<AVCodecContext, avcodec_free_context> decoder(avcodec_alloc_context3(codec));
  const av_pointer<AVPacket, av_packet_free> packet(av_packet_alloc());
  av_frame frame(av_frame_alloc());
  if (!decoder || !packet || !frame) return checked(AVERROR(ENOMEM)).error();
  HAFT_TRY(checked(avcodec_parameters_to_context(decoder.get(), opened->streams[stream]->codecpar)));
  decoder->err_recognition = AV_EF_EXPLODE;  // or a file that is cut short would be filled in
  HAFT_TRY(checked(avcodec_open2(decoder.get(), codec, nullptr)));

  while ((status = avcodec_receive_frame(decoder.get(), frame.get())) == AVERROR(EAGAIN)) {
    const bool has_ended = av_read_frame(opened, packet.get()) < 0;
    if (has_ended || packet->stream_index == stream) {
      HAFT_TRY(checked(avcodec_send_packet(decoder.get(), has_ended ? nullptr : packet.get())));
    }
    av_packet_unref(packet.get());
  }
  HAFT_TRY(checked(status));
  return frame;
}

/// For a palette, 4:1:1 or more than 8 bits. YUV stays YUV, so that the frame's matrix still holds.
haft::result<av_frame> in_plain_bytes(const AVFrame& frame) {
  constexpr std::array choices{AV_PIX_FMT_RGB24, AV_PIX_FMT_YUV444P, AV_PIX_FMT_YUVJ444P, AV_PIX_FMT_NONE};
  const auto from = static_cast<AVPixelFormat>(frame.format);
  const AVPixelFormat to = avcodec_find_best_pix_fmt_of_list(choices.data(), from, 0, nullptr);
  const std::unique_ptr<SwsContext, decltype(&sws_freeContext)> scaler(
      sws_getContext(frame.width, frame.height, from, frame.width, frame.height, to, SWS_BILINEAR | SWS_ACCURATE_RND,
                     nullptr, nullptr, nullptr),
      sws_freeContext);
  av_frame made(av_frame_alloc());
  if (!scaler || !made) return checked(AVERROR(ENOSYS)).error();
  HAFT_TRY(checked(sws_scale_frame(scaler.get(), made.get(), &frame)));
  HAFT_TRY(checked(av_frame_copy_props(made.get(), &frame)));
  return made;
}

/// FFmpeg gives an EXIF tag and a video's rotation alike, as a matrix that takes (x, y) to (ax + cy, bx + dy).
image::orientation orientation_of(const AVFrame& frame) {
  using enum image::orientation;
  const AVFrameSideData* const found = av_frame_get_side_data(&frame, AV_FRAME_DATA_DISPLAYMATRIX);
  if (found == nullptr) return upright;
  std::array<std::int32_t, 5> matrix{};
  std::memcpy(matrix.data(), found->data, sizeof matrix);
  const auto [a, b, unused, c, d] = matrix;
  const bool swaps_axes = std::llabs(b) > std::llabs(a);
  constexpr std::array by_signs{upright, mirror, flip, half_turn, transpose, clockwise, counterclockwise, transverse};
  return by_signs[(swaps_axes ? 4U : 0U) + ((swaps_axes ? b : d) < 0 ? 2U : 0U) + ((swaps_axes ? c : a) < 0 ? 1U : 0U)];
}

haft::result<decoded_frame> read(const std::string& path) {
  HAFT_TRY_ASSIGN(const av_frame frame, decode_first_frame(path));
  const image::color_space assumed{
      .matrix = frame->height >= 720 ? image::color_matrix::bt709 : image::color_matrix::bt601,
      .range = image::color_range::limited};
  auto picture = image::from_av_frame(*frame, assumed);
  if (!picture) {
    HAFT_TRY_ASSIGN(const av_frame plain, in_plain_bytes(*frame));
    picture = image::from_av_frame(*plain, assumed);
  }
  HAFT_TRY(picture);
  return decoded_frame{*picture, orientation_of(*frame),
                       av_get_pix_fmt_name(static_cast<AVPixelFormat>(frame->format))};
}

}  // namespace

haft::result<decoded_frame> read_frame(const std::string& path) {
  av_log_set_level(AV_LOG_ERROR);
  auto frame = read(path);
  if (frame) return frame;
  return haft::error(frame.error().code(), "cannot read a picture from " + path + ": " + frame.error().message());
}

}  // namespace example
