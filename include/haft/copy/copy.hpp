// The one copy: any two layouts, element types and devices.
#pragma once

#include <haft/copy/executor.hpp>
#include <haft/detail/copy/transfer.hpp>
#include <haft/detail/host_copy/host_copy.hpp>
#include <haft/detail/host_copy/small_copy.hpp>

#include <concepts>

namespace haft {
namespace detail {

template <handle Source, handle Destination>
constexpr void assert_equal_extents() noexcept {
  static_assert(Source::rank() == Destination::rank(),
                "haft: copy needs equal ranks; take a view first with haft::reshape, haft::index or haft::broadcast");
  static_assert(may_be_equal(Source::layout_type::static_extents, Destination::layout_type::static_extents),
                "haft: copy needs equal extents; take a view first with haft::permute, haft::slice or haft::reshape");
}

}  // namespace detail

/// Copies each element of `source` to the same index of `destination`. If the types differ it casts, saturating and
/// rounding to nearest even; or it applies an `affine`, a `quantize` or a `dequantize`, whose lists it borrows for the
/// call. Where the two tensors share a byte, the result is that of copying through a temporary, which a
/// copy on the host then allocates. A large copy on the host is spread over `threads`.
///
/// When it returns, host memory is no longer needed; work between two device buffers may still be queued. It fails,
/// changing nothing, on unequal extents, on a destination whose strides do not nest, on a conversion whose arguments
/// do not fit the tensors, and as `map` does.
template <handle Source, handle Destination, class Conversion = detail::cast>
result<void> copy(const Source& source, const Destination& destination, const Conversion& conversion = {},
                  const executor& threads = {}) {
  using read = typename Source::value_type;
  using written = typename Destination::value_type;
  using from_layout = typename Source::layout_type;
  using to_layout = typename Destination::layout_type;
  detail::assert_equal_extents<Source, Destination>();
  constexpr bool is_small = detail::are_on_host<Source, Destination> && std::same_as<Conversion, detail::cast> &&
                            detail::is_small_copy<from_layout, to_layout>();
  if constexpr (!is_small) {
    HAFT_TRY(detail::check_copy<read, written>(detail::axes_of(source.layout()).view(),
                                               detail::axes_of(destination.layout()).view(), conversion));
  }
  if constexpr (detail::are_on_host<Source, Destination>) {
    const auto on_host = [&](const read* in, [[maybe_unused]] geometry from, written* out,
                             [[maybe_unused]] geometry to) {
      if constexpr (is_small) {
        detail::small_copy<from_layout, to_layout>(in, out);
        return result<void>{};
      } else {
        return detail::host_copy(in, from, out, to, conversion, threads);
      }
    };
    return detail::with_host_memory(source, destination, on_host);
  } else {
    return detail::copy_between(source, destination, detail::make_request<read, written>(conversion, threads));
  }
}

/// As above, with no conversion but the cast.
template <handle Source, handle Destination>
result<void> copy(const Source& source, const Destination& destination, const executor& threads) {
  return haft::copy(source, destination, detail::cast{}, threads);
}

}  // namespace haft
