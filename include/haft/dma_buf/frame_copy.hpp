// Frames on a device that cannot share a dma-buf: allocate one there, and copy a crop into it.
#pragma once

#include <haft/copy/copy.hpp>
#include <haft/dma_buf/frame.hpp>

namespace haft {
namespace dma_buf {

/// A frame in one new, uninitialised allocation on any device. It fails as `allocate` does, and on a layout that is
/// invalid or whose planes overlap.
template <class T, device Device = memory>
result<frame<T, Device>> allocate_frame(const typename Device::context& context, const frame_layout& of) {
  HAFT_TRY_ASSIGN(const auto measured, detail::measure_samples(of, sizeof(T)));
  for (std::size_t plane = 0; plane < measured.facts->planes; ++plane) {
    for (std::size_t earlier = 0; earlier < plane; ++earlier) HAFT_TRY(detail::check_apart(measured, earlier, plane));
  }
  HAFT_TRY_ASSIGN(const std::size_t bytes, allocation_bytes(of));
  HAFT_TRY_ASSIGN(const auto root, haft::allocate<T, Device>(context, dense_nd<1>{bytes / sizeof(T)}));
  return detail::frames::over<T, Device>(root, *measured.facts, of);
}

}  // namespace dma_buf

/// Copies each plane, between any two devices. It fails as `copy` does, and as a shape mismatch if the formats or the
/// sizes differ. A failure on one plane leaves the earlier ones copied.
template <class S, class SourceDevice, class D, class DestinationDevice>
result<void> copy(const dma_buf::frame<S, SourceDevice>& source,
                  const dma_buf::frame<D, DestinationDevice>& destination, const executor& threads = {}) {
  if (source.format() != destination.format() || source.width() != destination.width() ||
      source.height() != destination.height()) {
    return detail::fail(errc::shape_mismatch, "cannot copy a frame of ", source.width(), "x", source.height(), " in ",
                        (*detail::facts_of(source.format()))->name, " to one of ", destination.width(), "x",
                        destination.height(), " in ", (*detail::facts_of(destination.format()))->name,
                        "; crop it first, or copy y(), u() and v() to change the format");
  }
  for (std::size_t plane = 0; plane < source.planes().size(); ++plane) {
    HAFT_TRY(haft::copy(source.planes()[plane], destination.planes()[plane], threads));
  }
  return {};
}

}  // namespace haft
