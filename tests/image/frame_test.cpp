// Pictures of dma-buf frames, and V4L2's description of their colours.
#include "support/test.hpp"

#include <haft/dma_buf/dma_buf.hpp>
#include <haft/dma_buf/v4l2.hpp>
#include <haft/image/image.hpp>

namespace haft::test::image_frame_test {
namespace {

using image::color_matrix;
using image::color_range;

TEST_CASE("an imported frame is a picture in one call, in every format") {
  for (const detail::pixel_facts& known : detail::pixel_formats) {
    if (known.sample_bytes != 1) continue;
    INFO(known.name);
    const auto layout = dma_buf::contiguous_frame(known.format, 6, 4, {.pitch = 16}).value();
    const auto buffer = dma_buf::heap::memfd().allocate(allocation_bytes(layout).value()).value();
    const auto frame = dma_buf::import_frame<std::uint8_t>({}, buffer, layout).value();
    REQUIRE(succeeds(fill(frame.y(), 81)));  // red, in BT.601
    REQUIRE(succeeds(fill(frame.u(), 90)));
    REQUIRE(succeeds(fill(frame.v(), 240)));
    std::array<std::uint8_t, 3> rgb{};
    const auto picture =
        image::yuv(frame.crop({2, 2, 4, 2}).value(), {color_matrix::bt601, color_range::limited}).value();
    REQUIRE(succeeds(image::resample(picture, borrow(rgb, dense<3, 1, 1>{}).value())));
    CHECK(rgb == std::array<std::uint8_t, 3>{254, 0, 0});
  }
}

result<image::color_space> described(std::uint32_t colorspace, std::uint8_t encoding, std::uint8_t quantization) {
  v4l2_format single{};
  single.type = V4L2_BUF_TYPE_VIDEO_CAPTURE;
  single.fmt.pix.colorspace = colorspace;
  single.fmt.pix.priv = V4L2_PIX_FMT_PRIV_MAGIC;
  single.fmt.pix.ycbcr_enc = encoding;
  single.fmt.pix.quantization = quantization;
  v4l2_format multi{};
  multi.type = V4L2_BUF_TYPE_VIDEO_CAPTURE_MPLANE;
  multi.fmt.pix_mp.colorspace = colorspace;
  multi.fmt.pix_mp.ycbcr_enc = encoding;
  multi.fmt.pix_mp.quantization = quantization;
  CHECK(dma_buf::color_space_of(single).value_or(image::color_space{}) ==
        dma_buf::color_space_of(multi).value_or(image::color_space{}));
  return dma_buf::color_space_of(single);
}

TEST_CASE("V4L2 supplies the matrix and the range, or says that it has not") {
  using space = image::color_space;
  CHECK(described(V4L2_COLORSPACE_SRGB, 0, 0).value() == space{color_matrix::bt601, color_range::limited});
  CHECK(described(V4L2_COLORSPACE_JPEG, 0, 0).value() == space{color_matrix::bt601, color_range::full});
  CHECK(described(V4L2_COLORSPACE_REC709, 0, 0).value() == space{color_matrix::bt709, color_range::limited});
  CHECK(described(V4L2_COLORSPACE_BT2020, 0, V4L2_QUANTIZATION_FULL_RANGE).value() ==
        space{color_matrix::bt2020, color_range::full});
  CHECK(described(V4L2_COLORSPACE_DEFAULT, V4L2_YCBCR_ENC_709, V4L2_QUANTIZATION_LIM_RANGE).value() ==
        space{color_matrix::bt709, color_range::limited});
  CHECK(fails(described(V4L2_COLORSPACE_DEFAULT, 0, 0), errc::invalid_argument, {"yourself"}));
  CHECK(fails(described(V4L2_COLORSPACE_SMPTE240M, 0, 0), errc::unsupported, {"encoding 8"}));
  CHECK(fails(dma_buf::color_space_of({}), errc::invalid_argument, {"buffer type"}));

  v4l2_format old{};  // whose later fields hold anything
  old.type = V4L2_BUF_TYPE_VIDEO_CAPTURE;
  old.fmt.pix.colorspace = V4L2_COLORSPACE_REC709;
  old.fmt.pix.ycbcr_enc = V4L2_YCBCR_ENC_601;
  CHECK(dma_buf::color_space_of(old).value().matrix == color_matrix::bt709);
}

}  // namespace
}  // namespace haft::test::image_frame_test
