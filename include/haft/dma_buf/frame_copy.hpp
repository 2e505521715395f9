// Frames on a device that cannot share a dma-buf: allocate one there, and copy a crop into it.
#pragma once

#include <haft/copy/clone.hpp>
#include <haft/detail/handle/overlap.hpp>
#include <haft/dma_buf/frame.hpp>

#include <array>
#include <span>

namespace haft {
namespace detail {

/// Whether writing any of these planes could change `source`.
template <handle Source, handle Destination>
result<bool> meets_any(const Source& source, std::span<const Destination> written) {
  bool meets = false;
  for (const Destination& plane : written) {
    HAFT_TRY(with_regions(source, plane, [&](const auto& in, const auto& out) {
      meets = meets || may_share_bytes(in.elements(), out.elements());
      return result<void>{};
    }));
  }
  return meets;
}

}  // namespace detail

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

/// Copies each plane, between any two devices, and as through a temporary where the frames share bytes. It fails as
/// `copy` does, and as a shape mismatch if the formats or the sizes differ. A failure on one plane leaves the earlier
/// ones copied.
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
  const auto from = source.planes();
  const auto to = destination.planes();
  std::array<tensor<std::remove_const_t<S>, dense_nd<3>>, detail::max_planes> aside;
  for (std::size_t later = 1; later < from.size(); ++later) {
    HAFT_TRY_ASSIGN(const bool is_in_the_way, detail::meets_any(from[later], to.first(later)));
    if (!is_in_the_way) continue;
    HAFT_TRY_ASSIGN(aside[later], haft::clone<host>({}, from[later]));
  }
  for (std::size_t plane = 0; plane < from.size(); ++plane) {
    HAFT_TRY(aside[plane].has_memory() ? haft::copy(aside[plane], to[plane], threads)
                                       : haft::copy(from[plane], to[plane], threads));
  }
  return {};
}

}  // namespace haft
