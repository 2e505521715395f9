// Frames: layouts from V4L2, from DRM and by hand, their import from memfds, and crops.
#include "picture.hpp"

#include <haft/access/map.hpp>
#include <haft/dma_buf/frame.hpp>
#include <haft/dma_buf/v4l2.hpp>

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

namespace haft::fuzz::frames {
namespace {

using dma_buf::frame_layout;
using dma_buf::pixel_format;

/// A layout, which must be the one of `expected`.
struct described {
  result<frame_layout> found;
  std::optional<picture> expected;
};

/// `Integer` is what the producer's interface has for sizes.
template <class Integer>
picture any_size(input& in) {
  picture made{in.mostly<std::uint32_t>(formats[in.below(formats.size())])};
  made.width = in.mostly<Integer>(in.between(1, 40));
  made.height = in.mostly<Integer>(in.between(1, 16));
  return made;
}

template <class Integer>
Integer any_pitch(input& in, const picture& of, std::size_t plane) {
  return in.mostly<Integer>(of.row_bytes(plane) + (in.flag() ? 2 * in.below(40) : 0));
}

std::int64_t any_padded_height(input& in, const picture& of) {
  return in.flag() ? in.mostly(wide(of.height) + 2 * in.below(4)) : 0;
}

/// Planes mostly follow each other. Else one starts a buffer, or lies beside or just ends before an earlier one.
template <class Integer>
picture any_planes(input& in) {
  picture made = any_size<std::int64_t>(in);
  for (std::size_t i = 0; i < 3; ++i) {
    const std::size_t kind = in.below(8);
    const std::size_t other = i == 0 ? 0 : in.below(i);
    made.pitches[i] = i != 0 && kind >= 6 ? made.pitches[other] : any_pitch<Integer>(in, made, i);
    wide offset = in.flag() ? 2 * in.below(40) : 0;
    if (i != 0 && kind < 4) offset += made.plane(i - 1).end();
    if (i != 0 && kind == 6) offset += made.offsets[other] + made.row_bytes(other);
    if (i != 0 && kind == 7) offset = made.offsets[other] + made.pitches[other] * in.between(-2, 2) - made.row_bytes(i);
    made.offsets[i] = in.mostly<Integer>(offset);
  }
  return made;
}

described by_hand(input& in) {
  const picture given = any_planes<std::int64_t>(in);
  frame_layout made{pixel_format{given.format}, given.width, given.height};
  for (std::size_t i = 0; i < 3; ++i) {
    made.planes[i] = {given.offsets[i].as<std::int64_t>(), given.pitches[i].as<std::int64_t>()};
  }
  return {made, given};
}

described from_padding(input& in) {
  const picture size = any_size<std::int64_t>(in);
  const dma_buf::frame_padding added{in.flag() ? any_pitch<std::int64_t>(in, size, 0) : 0, any_padded_height(in, size)};
  return {dma_buf::contiguous_frame(pixel_format{size.format}, size.width, size.height, added),
          size.contiguous(added.pitch, added.padded_height)};
}

described from_drm(input& in) {
  const picture given = any_planes<std::uint32_t>(in);
  const auto list = [&](const std::array<wide, 3>& values) {
    std::vector<std::uint32_t> all(in.wild() ? in.below(5) : given.planes());
    for (std::size_t i = 0; i < all.size(); ++i) all[i] = values[i % 3].as<std::uint32_t>();
    return all;
  };
  const auto offsets = list(given.offsets);
  const auto pitches = list(given.pitches);
  const auto modifier = in.mostly<std::uint64_t>(0);
  const bool is_whole = modifier == 0 && offsets.size() >= given.planes() && pitches.size() >= given.planes();
  return {dma_buf::from_drm(given.format, modifier, given.width, given.height, offsets, pitches),
          is_whole ? std::optional(given) : std::nullopt};
}

described from_v4l2(input& in) {
  picture given = any_size<std::uint32_t>(in);
  const std::int64_t padded_height = any_padded_height(in, given);
  constexpr std::array types{V4L2_BUF_TYPE_VIDEO_CAPTURE, V4L2_BUF_TYPE_VIDEO_OUTPUT,
                             V4L2_BUF_TYPE_VIDEO_CAPTURE_MPLANE, V4L2_BUF_TYPE_VIDEO_OUTPUT_MPLANE};
  v4l2_format format{};
  format.type = in.mostly<std::uint32_t>(static_cast<std::uint32_t>(types[in.below(types.size())]));
  const auto fill = [&](auto& common) {
    common.width = static_cast<std::uint32_t>(given.width);
    common.height = static_cast<std::uint32_t>(given.height);
    common.pixelformat = given.format;
  };
  if (format.type != types[2] && format.type != types[3]) {
    fill(format.fmt.pix);
    format.fmt.pix.bytesperline = in.flag() ? any_pitch<std::uint32_t>(in, given, 0) : 0;
    const bool is_video = format.type == types[0] || format.type == types[1];
    return {dma_buf::from_v4l2(format, padded_height),
            is_video ? given.contiguous(format.fmt.pix.bytesperline, padded_height) : std::nullopt};
  }

  v4l2_pix_format_mplane multi{};
  fill(multi);
  constexpr std::array<std::uint32_t, 3> apart{V4L2_PIX_FMT_NV12M, V4L2_PIX_FMT_NV21M, V4L2_PIX_FMT_YUV420M};
  if (in.flag()) multi.pixelformat = apart[in.below(apart.size())];
  const auto which = static_cast<std::size_t>(std::ranges::find(apart, multi.pixelformat + 0) - apart.begin());
  const bool is_apart = which != apart.size();
  if (is_apart) given.format = std::array{nv12, nv21, i420}[which];
  const std::size_t buffers = is_apart ? given.planes() : 1;
  multi.num_planes = in.mostly<std::uint8_t>(buffers);
  for (std::size_t i = 0; i < 3; ++i) {
    const auto pitch = any_pitch<std::uint32_t>(in, given, i);
    given.pitches[i] = multi.plane_fmt[i].bytesperline = pitch;
  }
  format.fmt.pix_mp = multi;
  std::optional<picture> expected = is_apart ? given : given.contiguous(multi.plane_fmt[0].bytesperline, padded_height);
  if (multi.num_planes != buffers) expected.reset();
  return {dma_buf::from_v4l2(format, padded_height), expected};
}

/// Sparse memfds for a picture, which mostly just hold their planes.
class files {
 public:
  files(input& in, const picture& of) {
    const std::size_t count = in.wild() ? in.below(5) : in.flag() ? of.planes() : 1;
    for (std::size_t i = 0; i < count; ++i) file_.push_back(in.below(4) == 3 && i != 0 ? file_[in.below(i)] : i);
    for (std::size_t i = 0; i < count; ++i) {
      if (file_[i] != i) {
        buffers_.push_back(*dma_buf::buffer::share(buffers_[file_[i]].fd()));
        continue;
      }
      wide end;
      for (std::size_t plane = 0; plane < of.planes(); ++plane) {
        if (file_of(plane) == i) end = std::max(end, of.plane(plane).end());
      }
      add_file(in.mostly(end + (in.flag() ? in.below(64) : 0)), in.wild());
    }
  }

  std::span<const dma_buf::buffer> buffers() const { return buffers_; }
  const dma_buf::buffer& of_plane(std::size_t plane) const { return buffers_[file_of(plane)]; }

  /// Whether the import must succeed, and whether it may. Planes of different pitches must not even interleave.
  std::pair<bool, bool> suit(const picture& of, bool for_writing) const {
    if (!of.is_valid() || (file_.size() != 1 && file_.size() != of.planes())) return {false, false};
    bool must = true;
    for (std::size_t a = 0; a < of.planes(); ++a) {
      if (of.plane(a).end() > of_plane(a).size() || (for_writing && !of_plane(a).writable())) return {false, false};
      for (std::size_t b = 0; b < a; ++b) {
        if (file_of(a) != file_of(b) || !of.spans_meet(a, b)) continue;
        const std::optional<bool> overlap = of.overlap(a, b);
        if (overlap.value_or(false)) return {false, false};
        must = must && overlap.has_value() && of.pitches[a] == of.pitches[b];
      }
    }
    return {must, true};
  }

 private:
  std::size_t file_of(std::size_t plane) const { return file_[std::min(plane, file_.size() - 1)]; }

  void add_file(std::int64_t bytes, bool is_sealed) {
    const int fd = ::memfd_create("frame", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    FUZZ_EXPECT(::ftruncate(fd, static_cast<off_t>(std::clamp<std::int64_t>(bytes, 0, most_bytes))) == 0);
    FUZZ_EXPECT(!is_sealed || ::fcntl(fd, F_ADD_SEALS, F_SEAL_WRITE) == 0);
    buffers_.push_back(*dma_buf::buffer::adopt(fd));
  }

  std::vector<std::size_t> file_;  // for each buffer, the first that has the same file
  std::vector<dma_buf::buffer> buffers_;
};

/// Writes a sample to the file where an element must lie, and reads it through the view.
template <class View>
void check_view(input& in, const View& view, const place& expected, const dma_buf::buffer& file) {
  check_axes(expected, view.extents(), view.strides());
  const auto mapped = map(view, access::read);
  if (!FUZZ_ACCEPTS(in, mapped, true) || expected.empty()) return;
  const std::int64_t position = in.flag() ? expected.any_position(in) : expected.count().as<std::int64_t>() - 1;
  const auto& element = (*mapped)[fixed<View::rank()>(expected.indices(position))];
  const auto mark = static_cast<std::remove_cvref_t<decltype(element)>>(element + 0x0101);
  if (!file.writable()) return;
  FUZZ_EXPECT(::pwrite(file.fd(), &mark, sizeof(mark), expected.at(position).as<off_t>()) > 0 && element == mark);
}

template <class T>
void check_frame(input& in, const dma_buf::frame<T>& frame, const picture& expected, const files& memory) {
  FUZZ_EXPECT(frame.format() == pixel_format{expected.format} && frame.planes().size() == expected.planes());
  FUZZ_EXPECT(frame.width() == expected.width && frame.height() == expected.height);
  for (std::size_t i = 0; i < expected.planes(); ++i) {
    check_view(in, frame.planes()[i], expected.plane(i), memory.of_plane(i));
  }
  const std::array components{frame.y(), frame.u(), frame.v()};
  for (std::size_t i = 0; i < components.size(); ++i) {
    check_view(in, components[i], expected.component(i), memory.of_plane(expected.plane_of(i)));
  }
}

/// A start and a length, which are mostly even and near either end.
std::pair<std::int64_t, std::int64_t> any_stretch(input& in, std::int64_t whole) {
  const std::int64_t inward = std::min(whole, in.between(0, 9) * (in.wild() ? 1 : 2));
  const std::int64_t start = in.flag() ? whole - inward : inward;
  return {in.mostly(start), in.mostly(in.flag() ? std::min(whole - start, 2 * in.between(0, 5)) : whole - start)};
}

template <class T>
void check_import(input& in, const frame_layout& layout, picture expected) {
  const files memory(in, expected);
  const auto [must, may] =
      expected.sample() == sizeof(T) ? memory.suit(expected, !std::is_const_v<T>) : std::pair{false, false};
  int releases = 0;
  auto frame = dma_buf::import_frame<T>({}, memory.buffers(), layout, {.on_release = [&] { ++releases; }});
  if (!FUZZ_JUDGE(in, frame, must, may)) {
    FUZZ_EXPECT(releases == 0);
    return;
  }
  check_frame(in, *frame, expected, memory);
  for (std::size_t crops = in.below(4); crops > 0; --crops) {
    const auto [left, columns] = any_stretch(in, expected.width);
    const auto [top, rows] = any_stretch(in, expected.height);
    const auto part = expected.crop(left, top, columns, rows);
    const auto cropped = frame->crop({left, top, columns, rows});
    if (!FUZZ_ACCEPTS(in, cropped, part.has_value())) continue;
    frame = cropped;
    expected = *part;
    check_frame(in, *frame, expected, memory);
  }
  std::optional last(frame->v());
  frame = error(errc::unbound, "gone");
  FUZZ_EXPECT(releases == 0);
  last.reset();
  FUZZ_EXPECT(releases == 1);
}

}  // namespace
}  // namespace haft::fuzz::frames

void haft::fuzz::fuzz_frames(input& in) {
  using namespace frames;
  constexpr std::array sources{by_hand, by_hand, from_padding, from_drm, from_v4l2};
  const auto source = sources[in.below(sources.size())];
  const auto [layout, expected] = source(in);
  const bool valid = expected && expected->is_valid();
  if (source != by_hand && !FUZZ_ACCEPTS(in, layout, valid)) return;

  FUZZ_EXPECT(layout->format == pixel_format{expected->format});
  FUZZ_EXPECT(layout->width == expected->width && layout->height == expected->height);
  wide end;
  for (std::size_t i = 0; i < expected->planes(); ++i) {
    FUZZ_EXPECT(expected->offsets[i] == layout->planes[i].offset && expected->pitches[i] == layout->planes[i].pitch);
    end = std::max(end, expected->plane(i).end());
  }
  const auto bytes = dma_buf::span_bytes(*layout);
  if (FUZZ_ACCEPTS(in, bytes, valid)) FUZZ_EXPECT(end == *bytes);

  if ((expected->sample() == 2) != in.wild()) {
    check_import<std::uint16_t>(in, *layout, *expected);
  } else {
    check_import<const std::uint8_t>(in, *layout, *expected);
  }
}
