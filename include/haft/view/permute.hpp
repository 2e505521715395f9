// Views of the same elements in another order.
#pragma once

#include <haft/layout/axis_order.hpp>
#include <haft/view/slice.hpp>
#include <haft/view/view.hpp>

namespace haft {
namespace detail {

template <auto Order, handle Parent>
auto permute_by(const Parent& parent) noexcept {
  using to = strided_of<permuted(static_axes<typename Parent::layout_type>, Order)>;
  return make_view<view_type<Parent, to>>(parent, permuted(axes_of(parent.layout()), Order));
}

/// Where each letter of `to` stands in `from`, or -1.
template <std::size_t From, std::size_t To>
constexpr values<To> positions(const axis_order<From>& from, const axis_order<To>& to) noexcept {
  values<To> found = filled<To>(-1);
  for (std::size_t axis = 0; axis < To; ++axis) {
    for (std::size_t old = 0; old < From; ++old) {
      if (from.letters[old] == to.letters[axis]) found[axis] = static_cast<std::int64_t>(old);
    }
  }
  return found;
}

}  // namespace detail

/// Axis i of the view is axis `Order[i]` of the parent: `permute<2, 0, 1>` makes HWC into CHW.
template <std::size_t... Order, handle Parent>
auto permute(const Parent& parent) noexcept {
  constexpr detail::values<sizeof...(Order)> order{detail::to_index(Order)...};
  static_assert(order.size() == Parent::rank() && detail::is_permutation(order),
                "haft: permute takes each axis of the tensor exactly once");
  return detail::permute_by<order>(parent);
}

/// With an order known at run time. Fails unless it has each axis exactly once.
template <handle Parent, class View = detail::view_type<Parent, strided_nd<Parent::rank()>>>
result<View> permute(const Parent& parent, const detail::per_axis_of<Parent>& order) {
  if (!detail::is_permutation(order)) {
    return detail::fail(errc::invalid_argument, "the order ", order, " does not have each of ", Parent::rank(),
                        " axes exactly once");
  }
  return detail::make_view<View>(parent, detail::permuted(detail::axes_of(parent.layout()), order));
}

/// `permute` by names: `reorder<nhwc, nchw>(frame)` is indexed as NCHW, over memory that stays NHWC.
template <axis_order From, axis_order To, handle Parent>
auto reorder(const Parent& parent) noexcept {
  constexpr auto order = detail::positions(From, To);
  static_assert(
      From.letters.size() == Parent::rank() && order.size() == Parent::rank() && detail::is_permutation(order),
      "haft: both axis orders need the same letters, one for each axis of the tensor");
  return detail::permute_by<order>(parent);
}

/// One axis backwards: on the channel axis, BGR becomes RGB. Of 4-bit elements it comes in a result, as a slice does.
template <std::size_t Axis, handle Parent>
auto flip(const Parent& parent) noexcept(!detail::packed<typename Parent::element_type>) {
  static_assert(detail::has_axis<Axis, Parent>());
  const std::int64_t extent = parent.extent(Axis);
  return detail::slice_axis<Axis, Parent::layout_type::static_extents[Axis], -1>(parent, extent - 1, extent, -1);
}

}  // namespace haft
