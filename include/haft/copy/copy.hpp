// The one copy: any two layouts, element types and devices.
#pragma once

#include <haft/copy/transfer.hpp>

namespace haft {

/// Copies each element of `source` to the same index of `destination`, converted on the way if the types differ or a
/// conversion is given. Where their memory meets, the result is that of copying through a temporary.
///
/// When it returns, host memory is no longer needed; work between two device buffers may still be queued. It fails,
/// changing nothing, on unequal extents, on a destination whose strides do not nest, and as `map` does.
template <handle Source, handle Destination, class Conversion = detail::cast>
result<void> copy(const Source& source, const Destination& destination, const Conversion& conversion = {}) {
  static_assert(Source::rank() == Destination::rank(),
                "haft: copy needs equal ranks; take a view first with haft::reshape, haft::index or haft::broadcast");
  static_assert(detail::may_be_equal(Source::layout_type::static_extents, Destination::layout_type::static_extents),
                "haft: copy needs equal extents; take a view first with haft::permute, haft::slice or haft::reshape");
  return detail::transfer(source, destination, conversion);
}

}  // namespace haft
