// What all views share. A view never copies and never touches memory, so it can be taken of a root that has none yet.
// A view of a passthrough is a passthrough; of anything else, a `sub_view`.
#pragma once

#include <haft/detail/layout/transform.hpp>
#include <haft/storage/tensor.hpp>

#include <type_traits>

namespace haft {
namespace detail {

template <handle Parent, class Layout, class T = typename Parent::element_type>
using view_type = tensor<T, Layout, typename Parent::storage_type::view, typename Parent::device_type>;

/// One value for each axis of a handle. nvcc would try to deduce the rank from a `std::array` given for it.
template <handle Parent>
using per_axis_of = std::type_identity_t<per_axis<Parent::rank()>>;

/// A layout of type `Layout` from all its values.
template <class Layout>
constexpr Layout layout_from(const axes<Layout::rank()>& all) noexcept {
  if constexpr (is_dense_type<Layout>) {
    return {from_all{}, all.extents};
  } else {
    return {from_all{}, all};
  }
}

/// `first` is the offset of the view's element at (0, ..., 0), in the parent's elements. An empty view has no such
/// element, and stays where its parent is.
template <class View, handle Parent>
View make_view(const Parent& parent, const axes<View::rank()>& all, std::int64_t first = 0) noexcept {
  const std::int64_t bytes = all.view().empty() ? 0 : width_of_type<typename Parent::element_type>.byte_of(first);
  return handles::make<View>(handles::holder(parent).at(bytes), layout_from<typename View::layout_type>(all));
}

/// A view of 4-bit elements has to start with a byte.
inline result<void> check_view_start(geometry view, std::int64_t first, element_width width) {
  if (!width.splits_byte(first) || view.empty()) return {};
  return splits_byte("this view", first);
}

/// As `make_view`, where `first` may be any element. For a 4-bit type it gives a result.
template <class View, handle Parent>
auto make_view_at(const Parent& parent, const axes<View::rank()>& all, std::int64_t first) {
  using element_type = typename Parent::element_type;
  if constexpr (packed<element_type>) {
    return check_view_start(all.view(), first, width_of_type<element_type>).transform([&] {
      return make_view<View>(parent, all, first);
    });
  } else {
    return make_view<View>(parent, all, first);
  }
}

template <class Made>
using in_result = std::conditional_t<is_result<Made>, Made, result<Made>>;

template <std::size_t Axis, handle Parent>
constexpr bool has_axis() noexcept {
  static_assert(Axis < Parent::rank(), "haft: no such axis; axes count from 0, outermost first");
  return true;
}

}  // namespace detail

/// The whole of a handle, as a view that can be copied.
template <handle Parent>
detail::view_type<Parent, typename Parent::layout_type> view(const Parent& parent) noexcept {
  return parent;
}

/// The whole of a handle, as a view that cannot write.
template <handle Parent>
detail::view_type<Parent, typename Parent::layout_type, const typename Parent::element_type> read_only(
    const Parent& parent) noexcept {
  return parent;
}

}  // namespace haft
