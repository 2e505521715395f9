// `resample` behind a C interface, for peers_test.py.
#include <haft/image/image.hpp>

/// Dense RGB or NV12 to dense RGB. `crop` has the left, the top, the width and the height.
extern "C" bool resample_to_rgb(const std::uint8_t* source, bool is_nv12, int width, int height, const int* crop,
                                int orientation, int filter, std::uint8_t* destination, int to_width, int to_height) {
  namespace image = haft::image;
  const auto pixels = [](auto* data, int columns, int rows) {
    const haft::dense_nd<3> layout{rows, columns, 3};
    return haft::borrow(std::span(data, *haft::span_bytes<std::uint8_t>(layout)), layout).value();
  };
  const auto picture =
      is_nv12 ? image::nv12(width, height, {source, width}, {source + (std::ptrdiff_t{width} * height), width},
                            {image::color_matrix::bt601, image::color_range::limited})
              : image::rgb(pixels(source, width, height));
  return image::resample(picture.value(), haft::reorder<haft::hwc, haft::chw>(pixels(destination, to_width, to_height)),
                         {.crop = image::rectangle{crop[0], crop[1], crop[2], crop[3]},
                          .orientation = image::orientation{orientation},
                          .filter = image::filter{filter}})
      .has_value();
}
