// The deep copy.
#pragma once

#include <haft/copy/copy.hpp>
#include <haft/storage/make.hpp>

namespace haft {
namespace detail {

template <handle Source, class Device>
using clone_type =
    tensor<typename Source::value_type, list_of<dense, Source::layout_type::static_extents>, owned, Device>;

}  // namespace detail

/// A new `owned`, dense, writable tensor with the source's extents and values, on another device or in another context:
/// `clone<opencl::buffer>(gpu, weights)`.
template <device Device, handle Source>
result<detail::clone_type<Source, Device>> clone(const typename Device::context& context, const Source& source,
                                                 const allocate_options& options = {}) {
  auto made = allocate<typename Source::value_type, Device>(context, detail::dense_like(source.layout()), options);
  if (made) HAFT_TRY(haft::copy(source, *made));
  return made;
}

/// As above, where the source is.
template <handle Source>
result<detail::clone_type<Source, typename Source::device_type>> clone(const Source& source,
                                                                       const allocate_options& options = {}) {
  const auto context = source.context();
  HAFT_TRY(context);
  return haft::clone<typename Source::device_type>(*context, source, options);
}

}  // namespace haft
