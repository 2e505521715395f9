#include "files.hpp"
#include "support/allocation_count.hpp"

#include <haft/dma_buf/frame.hpp>
#include <haft/dma_buf/frame_copy.hpp>
#include <haft/dma_buf/v4l2.hpp>
#include <haft/view/slice.hpp>

#include <array>
#include <optional>

namespace haft::test::frame_test {
namespace {

using dma_buf::contiguous_frame;
using dma_buf::frame_layout;
using dma_buf::from_v4l2;
using enum dma_buf::pixel_format;

dma_buf::buffer ramp_buffer(std::size_t count) { return buffer_of(ramp<std::uint8_t>(count)); }

auto import_u8(const std::vector<dma_buf::buffer>& buffers, const frame_layout& of,
               dma_buf::frame_options options = {}) {
  return dma_buf::import_frame<const std::uint8_t>({}, buffers, of, std::move(options));
}

const frame_layout small_nv12{nv12, 4, 2, {{{0, 8}, {32, 8}}}};

TEST_CASE("a frame's allocation has the padding of its last row") {
  CHECK(dma_buf::allocation_bytes(small_nv12).value() == 40);
  CHECK(dma_buf::allocation_bytes({nv12, 4, 2, {{{32, 8}, {0, 6}}}}).value() == 48);
  CHECK(fails(dma_buf::allocation_bytes({nv12, 4, 2, {{{0, 8}, {PTRDIFF_MAX - 4, 8}}}}), errc::overflow, {"plane 1"}));
}

TEST_CASE("the rectangle that encloses any other is the smallest that can be cropped") {
  using dma_buf::rectangle;
  const auto planar = import_u8({ramp_buffer(54)}, contiguous_frame(nv12, 6, 6).value()).value();
  CHECK(planar.enclosing({1, 3, 2, 2}).value() == rectangle{0, 2, 4, 4});
  CHECK(planar.enclosing({2, 4, 4, 2}).value() == rectangle{2, 4, 4, 2});
  CHECK(planar.enclosing({5, 0, 1, 1}).value() == rectangle{4, 0, 2, 2});
  CHECK(fails(planar.enclosing({5, 0, 2, 1}), errc::out_of_range, {"2x1", "(5, 0)"}));
  const auto packed = import_u8({ramp_buffer(72)}, contiguous_frame(yuyv, 6, 6).value()).value();
  CHECK(packed.enclosing({1, 3, 2, 2}).value() == rectangle{0, 3, 4, 2});
}

TEST_CASE("a crop is copied into a frame on another device") {
  const auto camera = import_u8({ramp_buffer(24)}, contiguous_frame(nv12, 4, 4).value()).value();
  const auto staged = dma_buf::allocate_frame<std::uint8_t, host>({}, {nv12, 2, 2, {{{0, 8}, {4, 8}}}}).value();
  CHECK(staged.sharing() == sharing::none);
  REQUIRE(succeeds(copy(camera.crop({2, 2, 2, 2}).value(), staged)));
  const dma_buf::frame<const std::uint8_t, host> constant = staged;
  CHECK(values_of(constant.y()) == byte_list{10, 11, 14, 15});
  CHECK(values_of(constant.planes()[1]) == byte_list{22, 23});

  CHECK(fails(copy(camera, staged), errc::shape_mismatch, {"4x4", "2x2"}));
  const auto swapped = dma_buf::allocate_frame<std::uint8_t, host>({}, contiguous_frame(nv21, 2, 2).value()).value();
  CHECK(fails(copy(constant, swapped), errc::shape_mismatch, {"NV12", "NV21"}));
  CHECK(fails(dma_buf::allocate_frame<std::uint8_t, host>({}, {nv12, 2, 2, {{{0, 2}, {3, 2}}}}), errc::invalid_argument,
              {"overlap"}));
  CHECK(fails(dma_buf::allocate_frame<std::uint8_t, host>({}, contiguous_frame(p010, 2, 2).value()),
              errc::invalid_argument, {"16 bits"}));
}

TEST_CASE("a frame is given wider rows in its own buffer") {
  const auto buffer = ramp_buffer(48);
  const auto narrow = import_u8({buffer}, contiguous_frame(nv12, 4, 4).value()).value();
  const auto wide =
      dma_buf::import_frame<std::uint8_t>({}, buffer, contiguous_frame(nv12, 4, 4, {.pitch = 8}).value()).value();
  REQUIRE(succeeds(copy(narrow, wide)));
  CHECK(values_of(wide.y()) == ramp<std::uint8_t>(16));
  CHECK(values_of(wide.planes()[1]) == byte_list{16, 17, 18, 19, 20, 21, 22, 23});
}

TEST_CASE("NV12 with padded rows and height reads the same from one fd or two") {
  CHECK(contiguous_frame(nv12, 4, 2, {.pitch = 8, .padded_height = 4}).value() == small_nv12);
  CHECK(dma_buf::span_bytes(small_nv12).value() == 36);
  const auto one = import_u8({ramp_buffer(36)}, small_nv12).value();
  const auto two = import_u8({ramp_buffer(12), buffer_of({32, 33, 34, 35})}, {nv12, 4, 2, {{{0, 8}, {0, 8}}}}).value();
  for (const auto& frame : {one, two}) {
    REQUIRE(frame.planes().size() == 2);
    CHECK(values_of(frame.planes()[0]) == byte_list{0, 1, 2, 3, 8, 9, 10, 11});
    CHECK(frame.planes()[1].extents() == std::array<std::int64_t, 3>{1, 2, 2});
    CHECK(values_of(frame.planes()[1]) == byte_list{32, 33, 34, 35});
    CHECK(frame.sharing() == sharing::shared);
  }
  CHECK(one.y().root() == one.u().root());
  CHECK(two.y().root() != two.u().root());
}

TEST_CASE("chroma follows the padded height, and maps at an offset within a page") {
  CHECK(contiguous_frame(nv12, 1920, 1080, {.pitch = 2304, .padded_height = 1088})->planes[1].offset == 2506752);
  const frame_layout tight = contiguous_frame(nv12, 1920, 1080).value();
  const dma_buf::buffer buffer = buffer_of(byte_list(3110400));
  write_file(buffer.fd(), 2073600, {7, 9});
  const auto frame = import_u8({buffer}, tight).value();
  CHECK(map(frame.u(), access::read).value()(0, 0) == 7);
  CHECK(map(frame.v(), access::read).value()(0, 0) == 9);
}

TEST_CASE("each format's components are found, whole and cropped") {
  struct example {
    dma_buf::pixel_format format;
    byte_list u, v, cropped_y, cropped_u, cropped_v;
  };
  // 4x4 pixels at a pitch of 10 in a ramp, and the 2x2 at the bottom right.
  for (const example& known : {example{nv12, {40, 42, 50, 52}, {41, 43, 51, 53}, {22, 23, 32, 33}, {52}, {53}},
                               example{nv21, {41, 43, 51, 53}, {40, 42, 50, 52}, {22, 23, 32, 33}, {53}, {52}},
                               example{i420, {40, 41, 45, 46}, {50, 51, 55, 56}, {22, 23, 32, 33}, {46}, {56}},
                               example{yuyv,
                                       {1, 5, 11, 15, 21, 25, 31, 35},
                                       {3, 7, 13, 17, 23, 27, 33, 37},
                                       {24, 26, 34, 36},
                                       {25, 35},
                                       {27, 37}}}) {
    const auto frame = import_u8({ramp_buffer(60)}, contiguous_frame(known.format, 4, 4, {10}).value()).value();
    CHECK(frame.format() == known.format);
    CHECK(values_of(frame.u()) == known.u);
    CHECK(values_of(frame.v()) == known.v);
    const auto corner = frame.crop({2, 0, 2, 4})->crop({0, 2, 2, 2}).value();
    CHECK(values_of(corner.y()) == known.cropped_y);
    CHECK(values_of(corner.u()) == known.cropped_u);
    CHECK(values_of(corner.v()) == known.cropped_v);
  }
}

TEST_CASE("P010 has 16-bit samples, and a write through a crop changes only its own") {
  const frame_layout layout = contiguous_frame(p010, 4, 2, {.pitch = 12}).value();
  const dma_buf::buffer buffer = buffer_of(byte_list(32));
  const auto right = dma_buf::import_frame<std::uint16_t>({}, buffer, layout)->crop({2, 0, 2, 2}).value();
  write_ramp(right.y(), 0x0101);
  write_ramp(right.v(), 0x0909);
  std::array<std::uint16_t, 16> found{};
  REQUIRE(pread(buffer.fd(), found.data(), 32, 0) == 32);
  CHECK(found == std::array<std::uint16_t, 16>{0, 0, 0x101, 0x102, 0, 0, 0, 0, 0x103, 0x104, 0, 0, 0, 0, 0, 0x909});
  CHECK(fails(import_u8({buffer}, layout), errc::invalid_argument, {"P010", "16", "8"}));
}

TEST_CASE("a crop allocates nothing, stays inside, and splits no chroma sample") {
  const auto frame = import_u8({ramp_buffer(24)}, contiguous_frame(nv12, 4, 4).value()).value();
  std::int64_t samples = 0;
  CHECK(allocations_in([&] { samples = frame.crop({2, 2, 2, 2})->v().size(); }) == 0);
  CHECK(samples == 1);
  CHECK(frame.crop({4, 4, 0, 0})->u().empty());
  CHECK(fails(frame.crop({1, 0, 2, 2}), errc::misaligned, {"origin (1, 0)", "NV12", "2x2", "enclosing"}));
  CHECK(fails(frame.crop({0, 1, 2, 2}), errc::misaligned, {"origin (0, 1)"}));
  CHECK(fails(frame.crop({0, 0, 3, 2}), errc::invalid_argument, {"size 3x2"}));
  CHECK(fails(frame.crop({2, 0, 4, 2}), errc::out_of_range, {"4x2", "(2, 0)", "4x4"}));
  CHECK(fails(frame.crop({0, -2, 2, 2}), errc::out_of_range));
  CHECK(fails(frame.crop({INT64_MAX - 1, 0, INT64_MAX - 1, 2}), errc::out_of_range));

  const auto packed = import_u8({ramp_buffer(24)}, contiguous_frame(yuyv, 4, 3).value()).value();
  CHECK(values_of(packed.crop({2, 1, 2, 1})->y()) == byte_list{12, 14});
  CHECK(fails(packed.crop({1, 0, 2, 1}), errc::misaligned, {"2x1"}));
}

TEST_CASE("the last row and column of an odd size have chroma of their own") {
  const frame_layout odd{nv12, 5, 3, {{{0, 5}, {15, 6}}}};
  CHECK(contiguous_frame(nv12, 5, 3).value() == odd);
  CHECK(contiguous_frame(nv12, 5, 3, {.pitch = 5}).value() == odd);
  CHECK(contiguous_frame(p010, 5, 3).value() == frame_layout{p010, 5, 3, {{{0, 10}, {30, 12}}}});
  CHECK(contiguous_frame(i420, 5, 3).value() == frame_layout{i420, 5, 3, {{{0, 5}, {15, 3}, {21, 3}}}});
  CHECK(dma_buf::span_bytes(contiguous_frame(i420, 264, 263).value()).value() == (264 * 263) + (2 * 132 * 132));
  CHECK(dma_buf::span_bytes(contiguous_frame(nv12, 1280, 761, {.padded_height = 768}).value()).value() ==
        std::size_t{1280} * (768 + 381));

  CHECK(fails(import_u8({ramp_buffer(26)}, odd), errc::too_small, {"27", "26"}));
  const auto frame = import_u8({ramp_buffer(27)}, odd).value();
  CHECK(values_of(frame.u()) == byte_list{15, 17, 19, 21, 23, 25});
  CHECK(values_of(frame.v()) == byte_list{16, 18, 20, 22, 24, 26});

  const dma_buf::rectangle corner = frame.enclosing({3, 2, 2, 1}).value();
  CHECK(corner == dma_buf::rectangle{2, 2, 3, 1});
  const auto staged = dma_buf::allocate_frame<std::uint8_t, host>({}, contiguous_frame(nv12, 3, 1).value()).value();
  REQUIRE(succeeds(copy(frame.crop(corner).value(), staged)));
  CHECK(values_of(staged.y()) == byte_list{12, 13, 14});
  CHECK(values_of(staged.v()) == byte_list{24, 26});
  CHECK(fails(frame.crop({0, 0, 3, 3}), errc::invalid_argument, {"size 3x3"}));
}

TEST_CASE("a layout that cannot be is refused with its numbers") {
  CHECK(fails(contiguous_frame(yuyv, 5, 2), errc::invalid_argument, {"5x2", "chroma"}));
  CHECK(fails(dma_buf::span_bytes({nv12, 5, 3, {{{0, 5}, {15, 5}}}}), errc::invalid_argument, {"plane 1", "6 bytes"}));
  CHECK(fails(contiguous_frame(nv12, 0, 2), errc::invalid_argument, {"0x2"}));
  CHECK(fails(contiguous_frame(yuyv, 4, 2, {.pitch = 7}), errc::invalid_argument, {"8 bytes", "pitch is 7"}));
  CHECK(fails(contiguous_frame(nv12, 4, 2, {.pitch = -8}), errc::invalid_argument, {"-8"}));
  CHECK(fails(contiguous_frame(i420, 4, 2, {.pitch = 5}), errc::invalid_argument, {"half", "5"}));
  CHECK(fails(contiguous_frame(p010, 4, 2, {.pitch = 9}), errc::misaligned, {"pitch of 9"}));
  CHECK(fails(contiguous_frame(nv12, 4, 4, {.padded_height = 2}), errc::invalid_argument, {"4", "got 2"}));
  CHECK(fails(contiguous_frame(p010, INT64_MAX - 1, 2), errc::overflow));
  CHECK(fails(contiguous_frame(nv12, 1LL << 32, 1LL << 32), errc::overflow));
  CHECK(fails(dma_buf::span_bytes({nv12, 4, 2, {{{0, 8}, {INT64_MAX, 8}}}}), errc::overflow, {"plane 1"}));
  CHECK(fails(dma_buf::span_bytes({nv12, 4, 2, {{{-1, 8}, {32, 8}}}}), errc::invalid_argument, {"-1"}));
  CHECK(fails(dma_buf::span_bytes({p010, 2, 2, {{{0, 8}, {33, 8}}}}), errc::misaligned, {"33"}));
}

TEST_CASE("buffers that do not hold the planes are refused") {
  const dma_buf::buffer buffer = ramp_buffer(36);
  CHECK(fails(import_u8({ramp_buffer(35)}, small_nv12), errc::too_small, {"plane 1", "36", "35"}));
  CHECK(fails(import_u8({}, small_nv12), errc::invalid_argument, {"got 0"}));
  CHECK(fails(import_u8({buffer, buffer, buffer}, small_nv12), errc::invalid_argument, {"got 3"}));
  for (const std::int64_t offset : {0, 3, 5, 11}) {
    CHECK(fails(import_u8({buffer}, {nv12, 4, 2, {{{0, 8}, {offset, 8}}}}), errc::invalid_argument, {"overlap"}));
  }
  const auto side_by_side = import_u8({buffer}, {i420, 4, 4, {{{0, 4}, {18, 4}, {16, 4}}}}).value();
  CHECK(values_of(side_by_side.u()) == byte_list{18, 19, 22, 23});
  CHECK(values_of(side_by_side.v()) == byte_list{16, 17, 20, 21});
}

TEST_CASE("planes whose fds are one file share one import") {
  const dma_buf::buffer chroma = ramp_buffer(4);
  const dma_buf::buffer again = dma_buf::buffer::share(chroma.fd()).value();
  const auto frame = import_u8({ramp_buffer(8), chroma, again}, {i420, 4, 2, {{{0, 4}, {0, 2}, {2, 2}}}}).value();
  CHECK(frame.u().root() == frame.v().root());
  CHECK(frame.u().root() != frame.y().root());
  CHECK(values_of(frame.v()) == byte_list{2, 3});
}

TEST_CASE("a frame's release callback runs once, after its last plane, and never after a failure") {
  int released = 0;
  std::optional frame =
      import_u8({ramp_buffer(12), ramp_buffer(36)}, small_nv12, {.on_release = [&] { ++released; }}).value();
  auto y = frame->y();
  auto v = frame->crop({2, 0, 2, 2})->v();
  frame.reset();
  y = {};
  CHECK(values_of(v) == byte_list{35});
  CHECK(released == 0);
  v = {};
  CHECK(released == 1);

  const dma_buf::buffer read_only = dma_buf::buffer::share(reopen(ramp_buffer(36).fd(), O_RDONLY).get()).value();
  CHECK(fails(dma_buf::import_frame<std::uint8_t>({}, std::array{ramp_buffer(12), read_only}, small_nv12,
                                                  {.on_release = [&] { ++released; }}),
              errc::read_only));
  CHECK(released == 1);
}

TEST_CASE("V4L2's formats give layouts") {
  v4l2_format format{.type = V4L2_BUF_TYPE_VIDEO_CAPTURE, .fmt = {}};
  format.fmt.pix.width = 4;
  format.fmt.pix.height = 2;
  format.fmt.pix.bytesperline = 8;
  for (const auto& [code, known] : {std::pair{V4L2_PIX_FMT_NV21, nv21},
                                    {V4L2_PIX_FMT_YUV420, i420},
                                    {V4L2_PIX_FMT_P010, p010},
                                    {V4L2_PIX_FMT_YUYV, yuyv},
                                    {V4L2_PIX_FMT_NV12, nv12}}) {
    format.fmt.pix.pixelformat = code;
    CHECK(from_v4l2(format).value().format == known);
  }
  CHECK(from_v4l2(format, 4).value() == small_nv12);
  format.fmt.pix.field = V4L2_FIELD_SEQ_TB;
  CHECK(fails(from_v4l2(format), errc::unsupported, {"one field after the other"}));
  format.fmt.pix.field = V4L2_FIELD_INTERLACED;
  CHECK(from_v4l2(format, 4).value() == small_nv12);
  format.fmt.pix.pixelformat = V4L2_PIX_FMT_MJPEG;
  CHECK(fails(from_v4l2(format), errc::unsupported, {"MJPG"}));
  format.type = V4L2_BUF_TYPE_META_CAPTURE;
  CHECK(fails(from_v4l2(format), errc::invalid_argument, {"13"}));

  v4l2_pix_format_mplane multi{};
  multi.width = 4;
  multi.height = 2;
  multi.plane_fmt[0].bytesperline = 8;
  multi.plane_fmt[1].bytesperline = 6;
  multi.plane_fmt[2].bytesperline = 4;
  format.type = V4L2_BUF_TYPE_VIDEO_CAPTURE_MPLANE;
  const auto with = [&](std::uint32_t code, std::uint8_t planes) {
    multi.pixelformat = code;
    multi.num_planes = planes;
    format.fmt.pix_mp = multi;
    return from_v4l2(format);
  };
  CHECK(with(V4L2_PIX_FMT_YUV420, 1).value() == frame_layout{i420, 4, 2, {{{0, 8}, {16, 4}, {20, 4}}}});
  CHECK(with(V4L2_PIX_FMT_YUV420M, 3).value() == frame_layout{i420, 4, 2, {{{0, 8}, {0, 6}, {0, 4}}}});
  CHECK(with(V4L2_PIX_FMT_NV21M, 2).value() == frame_layout{nv21, 4, 2, {{{0, 8}, {0, 6}}}});
  CHECK(fails(with(V4L2_PIX_FMT_NV12M, 1), errc::invalid_argument, {"must be 2", "got 1"}));
  multi.field = V4L2_FIELD_SEQ_BT;
  CHECK(fails(with(V4L2_PIX_FMT_NV21M, 2), errc::unsupported, {"one field after the other"}));
}

TEST_CASE("a frame from V4L2 starts at its buffers' data offsets, and is refused if it is marked as damaged") {
  v4l2_pix_format_mplane multi{};
  multi.width = 4;
  multi.height = 2;
  multi.plane_fmt[0].bytesperline = multi.plane_fmt[1].bytesperline = 8;
  std::array<v4l2_plane, 2> planes{};
  planes[0].data_offset = 128;
  planes[1].data_offset = 6;
  v4l2_buffer filled{};
  filled.type = V4L2_BUF_TYPE_VIDEO_CAPTURE_MPLANE;
  filled.m.planes = planes.data();
  const auto with = [&](std::uint32_t code, std::uint8_t buffers, std::uint32_t described) {
    multi.pixelformat = code;
    multi.num_planes = buffers;
    filled.length = described;
    return from_v4l2({.type = V4L2_BUF_TYPE_VIDEO_CAPTURE_MPLANE, .fmt = {.pix_mp = multi}}, filled);
  };
  CHECK(with(V4L2_PIX_FMT_NV12M, 2, 2).value() == frame_layout{nv12, 4, 2, {{{128, 8}, {6, 8}}}});
  CHECK(with(V4L2_PIX_FMT_NV12, 1, 1).value() == frame_layout{nv12, 4, 2, {{{128, 8}, {144, 8}}}});
  CHECK(fails(with(V4L2_PIX_FMT_NV12M, 2, 1), errc::invalid_argument, {"2 planes", "got 1"}));

  v4l2_format single{.type = V4L2_BUF_TYPE_VIDEO_CAPTURE, .fmt = {}};
  single.fmt.pix.width = 4;
  single.fmt.pix.height = 2;
  single.fmt.pix.bytesperline = 8;
  single.fmt.pix.pixelformat = V4L2_PIX_FMT_NV12;
  CHECK(fails(from_v4l2(single, filled), errc::invalid_argument, {"type 9", "format 1"}));
  filled.type = single.type;
  CHECK(from_v4l2(single, filled, 4).value() == small_nv12);
  filled.flags = V4L2_BUF_FLAG_ERROR;
  CHECK(fails(from_v4l2(single, filled), errc::driver, {"V4L2_BUF_FLAG_ERROR"}));
}

TEST_CASE("DRM's descriptions give layouts, if they are linear") {
  constexpr std::uint32_t drm_nv12 = 0x3231564E;
  const std::array<std::uint32_t, 4> offsets{0, 32, 0, 0};
  const std::array<std::uint32_t, 4> pitches{8, 8, 0, 0};
  const auto with = [&](std::uint64_t modifier) {
    return dma_buf::from_drm(drm_nv12, modifier, 4, 2, offsets, pitches);
  };
  CHECK(with(0).value() == small_nv12);
  CHECK(fails(with(0x0100000000000002), errc::unsupported, {"modifier 2 of vendor 1", "LINEAR"}));
  CHECK(fails(with(0x00FFFFFFFFFFFFFF), errc::unsupported, {"INVALID"}));
  CHECK(fails(dma_buf::from_drm(drm_nv12, 0, 4, 2, std::span{offsets}.first(1), pitches), errc::invalid_argument,
              {"2 planes", "1 offsets"}));
  CHECK(fails(dma_buf::from_drm(drm_nv12, 0, 10, 2, offsets, pitches), errc::invalid_argument, {"pitch is 8"}));
}

}  // namespace
}  // namespace haft::test::frame_test
