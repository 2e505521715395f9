// Pictures in the YUV formats of cameras and decoders: from a tensor on any device, or from host pointers and pitches.
#pragma once

#include <haft/image/frame_layout.hpp>
#include <haft/image/picture.hpp>

namespace haft {
namespace image {

/// A plane in host memory, which must outlive the picture.
struct plane {
  const void* data = nullptr;  ///< Its top row.
  std::int64_t pitch = 0;      ///< In bytes, from one row to the next. It is negative if the bottom row comes first.
};

}  // namespace image

namespace detail::imaging {

/// `first` and `step` count samples within a row of the plane.
template <class Sample>
result<typename image::picture<Sample>::component_view> component_in(const image::plane& given, const char* name,
                                                                     std::int64_t rows, std::int64_t columns,
                                                                     std::int64_t first, std::int64_t step) {
  constexpr std::int64_t size = sizeof(Sample);
  const std::int64_t row = (first + (columns - 1) * step + 1) * size;
  if (given.data == nullptr) return fail(errc::invalid_argument, "the plane that has ", name, " is null");
  if (given.pitch < row && given.pitch > -row) {
    return fail(errc::invalid_argument, "a row of the plane that has ", name, " takes ", row,
                " bytes, and its pitch is ", given.pitch);
  }
  if (given.pitch % size != 0 || reinterpret_cast<std::uintptr_t>(given.data) % sizeof(Sample) != 0) {
    return fail(errc::misaligned, "the plane that has ", name, " needs an even address and an even pitch");
  }
  const strided_nd<2> layout{{rows, columns}, {given.pitch / size, step}};
  HAFT_TRY(measure<Sample>(layout));
  auto* const data = const_cast<std::byte*>(static_cast<const std::byte*>(given.data));
  return handles::make<typename image::picture<Sample>::component_view>({data + (first * size)}, layout);
}

template <class Sample>
result<image::picture<Sample>> from_planes(const pixel_facts& format, std::int64_t width, std::int64_t height,
                                           const std::array<image::plane, max_planes>& planes,
                                           const image::color_space& color) {
  HAFT_TRY(check_size("the picture", width, height));
  HAFT_TRY(check_picture({format.format, width, height}));
  const auto component = [&](std::size_t k, const char* name) {
    const auto [plane, first, step] = format.yuv[k];
    const auto size = format.extents(k, width, height);
    return component_in<Sample>(planes[plane], name, size[0], size[1], first, step);
  };
  HAFT_TRY_ASSIGN(const auto y, component(0, "Y"));
  HAFT_TRY_ASSIGN(const auto u, component(1, "U"));
  HAFT_TRY_ASSIGN(const auto v, component(2, "V"));
  return image::yuv(y, u, v, color);
}

template <class Sample = std::uint8_t>
result<image::picture<Sample>> from_planes(image::pixel_format format, std::int64_t width, std::int64_t height,
                                           const std::array<image::plane, max_planes>& planes,
                                           const image::color_space& color) {
  return from_planes<Sample>(**facts_of(format), width, height, planes, color);
}

}  // namespace detail::imaging

namespace image {

/// A frame that lies in one dense tensor of samples, on any device: `yuv(samples, contiguous_frame(...).value(),
/// color)`. The layout's offsets count from the tensor's first element. It fails if the tensor is too short.
template <handle Samples>
result<detail::imaging::picture_of<Samples>> yuv(const Samples& samples, const frame_layout& of,
                                                 const color_space& color) {
  constexpr std::int64_t size = sizeof(typename Samples::value_type);
  HAFT_TRY_ASSIGN(const detail::measured_frame measured, detail::measure_samples(of, size));
  if (!samples.is_dense()) {
    return detail::fail(errc::invalid_argument,
                        "a frame's tensor is dense, and its layout has the pitches; got strides ", samples.strides());
  }
  if (const std::size_t needed = *span_bytes(of); std::cmp_less(samples.size() * size, needed)) {
    return detail::fail(errc::too_small, "the frame needs ", needed, " bytes, and the tensor has ",
                        samples.size() * size);
  }
  const detail::pixel_facts& format = *measured.facts;
  for (std::size_t later = 0; later < format.planes; ++later) {
    for (std::size_t earlier = 0; earlier < later; ++earlier) HAFT_TRY(detail::check_apart(measured, earlier, later));
  }
  const auto component = [&](std::size_t k) {
    const detail::component_place& place = format.yuv[k];
    const plane_layout& in = of.planes[place.plane];
    const auto extents = format.extents(k, of.width, of.height);
    return detail::make_view<typename detail::imaging::picture_of<Samples>::component_view>(
        samples, {{extents[0], extents[1]}, {in.pitch / size, place.step}}, (in.offset / size) + place.first);
  };
  return image::yuv(component(0), component(1), component(2), color);
}

// These borrow host memory, whose length they cannot check. Planes are given in the order in which the format has them.
// They fail on a null plane, on a pitch that is shorter than a row, and as `yuv` does.

inline result<picture<std::uint8_t>> nv12(std::int64_t width, std::int64_t height, plane y, plane uv,
                                          const color_space& color) {
  return detail::imaging::from_planes(pixel_format::nv12, width, height, {y, uv}, color);
}

inline result<picture<std::uint8_t>> nv21(std::int64_t width, std::int64_t height, plane y, plane vu,
                                          const color_space& color) {
  return detail::imaging::from_planes(pixel_format::nv21, width, height, {y, vu}, color);
}

inline result<picture<std::uint8_t>> nv16(std::int64_t width, std::int64_t height, plane y, plane uv,
                                          const color_space& color) {
  return detail::imaging::from_planes(pixel_format::nv16, width, height, {y, uv}, color);
}

inline result<picture<std::uint16_t>> p010(std::int64_t width, std::int64_t height, plane y, plane uv,
                                           const color_space& color) {
  return detail::imaging::from_planes<std::uint16_t>(pixel_format::p010, width, height, {y, uv}, color);
}

inline result<picture<std::uint8_t>> i420(std::int64_t width, std::int64_t height, plane y, plane u, plane v,
                                          const color_space& color) {
  return detail::imaging::from_planes(pixel_format::i420, width, height, {y, u, v}, color);
}

inline result<picture<std::uint8_t>> yv12(std::int64_t width, std::int64_t height, plane y, plane v, plane u,
                                          const color_space& color) {
  return detail::imaging::from_planes(pixel_format::yv12, width, height, {y, v, u}, color);
}

inline result<picture<std::uint8_t>> i444(std::int64_t width, std::int64_t height, plane y, plane u, plane v,
                                          const color_space& color) {
  return detail::imaging::from_planes(pixel_format::i444, width, height, {y, u, v}, color);
}

inline result<picture<std::uint8_t>> yuyv(std::int64_t width, std::int64_t height, plane pixels,
                                          const color_space& color) {
  return detail::imaging::from_planes(pixel_format::yuyv, width, height, {pixels}, color);
}

inline result<picture<std::uint8_t>> uyvy(std::int64_t width, std::int64_t height, plane pixels,
                                          const color_space& color) {
  return detail::imaging::from_planes(pixel_format::uyvy, width, height, {pixels}, color);
}

/// Android's YUV_420_888. `pixel_stride` is that of its U and V planes, and is 1 or 2.
inline result<picture<std::uint8_t>> yuv_420_888(std::int64_t width, std::int64_t height, plane y, plane u, plane v,
                                                 std::int64_t pixel_stride, const color_space& color) {
  if (pixel_stride != 1 && pixel_stride != 2) {
    return detail::fail(errc::invalid_argument, "the pixel stride of U and V is 1 or 2, got ", pixel_stride);
  }
  detail::pixel_facts format = **detail::facts_of(pixel_format::i420);
  format.yuv[1].step = format.yuv[2].step = pixel_stride;
  return detail::imaging::from_planes<std::uint8_t>(format, width, height, {y, u, v}, color);
}

}  // namespace image
}  // namespace haft
