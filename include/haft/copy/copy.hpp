// The one copy: any two layouts, element types and devices.
#pragma once

#include <haft/copy/executor.hpp>
#include <haft/detail/copy/packed_copy.hpp>
#include <haft/detail/copy/transfer.hpp>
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
///
/// Unequal extents are a shape_mismatch. A list without an axis or of the wrong length, an axis that does not exist, a
/// quantization scale that is not finite and a zero point outside the integer type are each an invalid_argument.
///
/// It reads no padding after a row of 16 bytes or more, and none after a row of pixels. The only gaps that it may read
/// are those of under 16 bytes that follow a run of under 16 bytes. Under ThreadSanitizer it reads no gap at all, so
/// threads that work on different channels of one image get no report. The search for a shared byte is bounded, so
/// large interleaved views with unrelated strides may get a temporary that they do not need.
template <handle Source, handle Destination, class Conversion = detail::cast>
result<void> copy(const Source& source, const Destination& destination, const Conversion& conversion = {},
                  const executor& threads = {}) {
  using read = typename Source::value_type;
  using written = typename detail::accessed<typename Destination::element_type, access_mode::write>::type;
  using from_layout = typename Source::layout_type;
  using to_layout = typename Destination::layout_type;
  detail::assert_equal_extents<Source, Destination>();
  if constexpr (detail::packed<read> || detail::packed<written>) {
    return detail::copy_packed(source, destination, detail::make_request<read, written>(conversion, threads));
  } else if constexpr (detail::are_on_host<Source, Destination> && std::same_as<Conversion, detail::cast> &&
                       detail::is_small_copy<from_layout, to_layout>()) {
    return detail::with_host_memory(source, destination, [&threads](const read* in, written* out) {
      if (copy_report* const report = detail::executors::report_of(threads)) {
        report->add_pass(true, dtype_of<read> != dtype_of<written>, false);
      } else {
        detail::small_copy<from_layout, to_layout>(in, out);
      }
      return result<void>{};
    });
  } else {
    const auto from = detail::axes_of(source.layout());
    const auto to = detail::axes_of(destination.layout());
    if constexpr (detail::is_host_pointer<Source> && detail::is_host_pointer<Destination>) {
      return detail::host_engine::copy_pointers(detail::handles::holder(source).data, from.view(),
                                                detail::handles::holder(destination).data, to.view(),
                                                detail::erase_conversion<read, written>(conversion),
                                                detail::kernels_of<read, written, Conversion>(), threads);
    } else if constexpr (detail::are_on_host<Source, Destination>) {
      return detail::host_engine::copy_handles({source, from.view()}, {destination, to.view()},
                                               detail::erase_conversion<read, written>(conversion),
                                               detail::kernels_of<read, written, Conversion>(), threads);
    } else {
      return detail::copy_between(detail::end_of(source, from.view()), detail::end_of(destination, to.view()),
                                  detail::make_request<read, written>(conversion, threads));
    }
  }
}

/// As above, with no conversion but the cast.
template <handle Source, handle Destination>
result<void> copy(const Source& source, const Destination& destination, const executor& threads) {
  return haft::copy(source, destination, detail::cast{}, threads);
}

}  // namespace haft
