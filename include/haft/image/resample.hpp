// From a picture to a network's input, in one pass.
#pragma once

#include <haft/detail/image/front.hpp>

#include <span>
#include <vector>

namespace haft {
namespace detail::imaging {

template <class List>
concept picture_list = contiguous<const List&> && is_picture<std::remove_const_t<element_of<const List&>>>;

template <picture_list List>
auto span_of(const List& list) noexcept {
  return std::span<const std::remove_const_t<element_of<const List&>>>(list);
}

template <class Picture, handle Batch, class Conversion>
result<std::vector<image::transform>> resample_list(std::span<const Picture> given,
                                                    std::span<const image::rectangle> crops, std::size_t count,
                                                    const Batch& batch, const image::resample_options& options,
                                                    const Conversion& conversion, const executor& threads) {
  static_assert(Batch::rank() == 4, "haft: a list fills a batch, which is [images, channels, rows, columns]");
  std::vector<image::transform> placed(count);
  HAFT_TRY(resample(given, crops, batch, options, conversion, threads, placed));
  return placed;
}

}  // namespace detail::imaging

namespace image {

/// Crops, turns and scales the picture, converts it to R, G and B or to grey, and pads it. Each plane is sampled, and
/// the result clamped to values from 0 to 255, whatever the samples' depth. Those are then converted as `copy` converts
/// floats.
///
/// `destination` is [channels, rows, columns], or a batch of one of those, with any strides. So packed pixels are
/// `reorder<hwc, chw>(tensor)`, and BGR is a `flip` of the channels' axis. A GPU does the work if the destination is on
/// one, and may not have finished when this returns; it is sent the crop of a picture on the host. The host spreads it
/// over `threads`.
///
/// It fails, and leaves the destination as it was, on a crop that is empty or leaves the picture, on a destination that
/// has neither 1 nor 3 channels or that overlaps the picture, and where `copy` would.
///
/// No sample outside the crop is used, except a chroma sample that the crop shares. The grey of a YUV picture is its
/// luma, and that of an RGB one has BT.601's weights. On every device and with every filter, the values are within 0.1
/// of 255 of exact arithmetic before they are rounded to the destination's type.
///
/// For a destination on a GPU, the host does the work through a mapping in four cases: a pixel has more than 16,384
/// samples, the destination is mapped, its type is `long double`, or the image is larger than the device can bind.
template <class Sample, class Storage, class Device, handle Destination, class Conversion = detail::cast>
result<transform> resample(const picture<Sample, Storage, Device>& source, const Destination& destination,
                           const resample_options& options = {}, const Conversion& conversion = {},
                           const executor& threads = {}) {
  transform placed;
  HAFT_TRY(
      detail::imaging::resample(std::span(&source, 1), {}, destination, options, conversion, threads, {&placed, 1}));
  return placed;
}

/// Fills a batch with crops of one picture.
template <class Sample, class Storage, class Device, handle Batch, class Conversion = detail::cast>
result<std::vector<transform>> resample(const picture<Sample, Storage, Device>& source,
                                        std::span<const rectangle> crops, const Batch& batch,
                                        const resample_options& options = {}, const Conversion& conversion = {},
                                        const executor& threads = {}) {
  return detail::imaging::resample_list(std::span(&source, 1), crops, crops.size(), batch, options, conversion,
                                        threads);
}

/// Fills a batch from a vector, array or span of pictures, of any sizes and of any formats that have one type of
/// sample.
///
/// The pictures have one C++ type, so they are on one device, and either all borrow their memory or all keep it. On a
/// GPU the batch is one launch if that can read all their buffers: 192 on CUDA, 20 to 96 on OpenCL, and two on Vulkan
/// and OpenGL ES.
template <detail::imaging::picture_list Pictures, handle Batch, class Conversion = detail::cast>
result<std::vector<transform>> resample(const Pictures& sources, const Batch& batch,
                                        const resample_options& options = {}, const Conversion& conversion = {},
                                        const executor& threads = {}) {
  return detail::imaging::resample_list(detail::imaging::span_of(sources), {}, std::size(sources), batch, options,
                                        conversion, threads);
}

/// The same with a crop for each picture.
template <detail::imaging::picture_list Pictures, handle Batch, class Conversion = detail::cast>
result<std::vector<transform>> resample(const Pictures& sources, std::span<const rectangle> crops, const Batch& batch,
                                        const resample_options& options = {}, const Conversion& conversion = {},
                                        const executor& threads = {}) {
  if (std::size(sources) != crops.size()) {
    return detail::fail(errc::shape_mismatch, "there are ", std::size(sources), " pictures and ", crops.size(),
                        " crops");
  }
  return detail::imaging::resample_list(detail::imaging::span_of(sources), crops, crops.size(), batch, options,
                                        conversion, threads);
}

}  // namespace image
}  // namespace haft
