// Views of a part of a tensor. Where the arguments and the extent are static, a range that does not fit is a compile
// error and the view is returned as it is. Otherwise the view comes in a result, and such a range is `out_of_range`.
//
// A view of 4-bit elements always comes in a result, and is `misaligned` if it would start in the middle of a byte.
#pragma once

#include <haft/view/view.hpp>

namespace haft {
namespace detail {

/// Slices every axis of `of` in place, and returns the offset of the first element.
inline result<std::int64_t> cut(std::span<std::int64_t> lengths, std::span<std::int64_t> steps,
                                std::span<const std::int64_t> origin, std::span<const std::int64_t> counts,
                                std::span<const std::int64_t> factors) {
  std::int64_t first = 0;
  for (std::size_t axis = 0; axis < lengths.size(); ++axis) {
    HAFT_TRY(check_slice(axis, lengths[axis], origin[axis], counts[axis], factors[axis]));
    first = plus(first, times(origin[axis], steps[axis]));
    lengths[axis] = counts[axis];
    steps[axis] = times(steps[axis], factors[axis]);
  }
  return first;
}

template <auto Static, handle Parent, class View = view_type<Parent, strided_of<Static>>>
result<View> slice_box(const Parent& parent, const values<Parent::rank()>& origin, const values<Parent::rank()>& counts,
                       const values<Parent::rank()>& steps = filled<Parent::rank()>(1)) {
  auto all = axes_of(parent.layout());
  const auto first = cut(all.extents, all.strides, origin, counts, steps);
  HAFT_TRY(first);
  return make_view_at<View>(parent, all, *first);
}

/// Slices one axis, unchecked. `Extent` and `Step` are what is known of `extent` and `step` at compile time.
template <std::size_t Axis, std::int64_t Extent, std::int64_t Step, handle Parent>
auto slice_axis(const Parent& parent, std::int64_t origin, std::int64_t extent,
                std::int64_t step) noexcept(!packed<typename Parent::element_type>) {
  using sliced = strided_of<stepped(static_axes<typename Parent::layout_type>, Axis, Extent, Step)>;
  return make_view_at<view_type<Parent, sliced>>(parent, stepped(axes_of(parent.layout()), Axis, extent, step),
                                                 times(origin, parent.stride(Axis)));
}

template <std::size_t Axis, std::int64_t Extent, std::int64_t Step, handle Parent>
auto checked_slice_axis(const Parent& parent, std::int64_t origin, std::int64_t extent, std::int64_t step)
    -> in_result<decltype(slice_axis<Axis, Extent, Step>(parent, origin, extent, step))> {
  HAFT_TRY(check_slice(Axis, parent.extent(Axis), origin, extent, step));
  return slice_axis<Axis, Extent, Step>(parent, origin, extent, step);
}

template <std::size_t Axis, handle Parent>
auto drop_axis(const Parent& parent, std::int64_t at) noexcept(!packed<typename Parent::element_type>) {
  using from = typename Parent::layout_type;
  constexpr auto rest = without_axis(static_axes<from>, Axis);
  using to = std::conditional_t<is_dense_type<from> && Axis == 0, list_of<dense, rest.extents>, strided_of<rest>>;
  return make_view_at<view_type<Parent, to>>(parent, without_axis(axes_of(parent.layout()), Axis),
                                             times(at, parent.stride(Axis)));
}

}  // namespace detail

/// A box: `slice(image, {top, left, 0}, {rows, columns, 3})`. Static strides stay static.
template <handle Parent>
auto slice(const Parent& parent, const detail::per_axis_of<Parent>& origin,
           const detail::per_axis_of<Parent>& lengths) {
  constexpr detail::axes<Parent::rank()> known{detail::filled<Parent::rank()>(dynamic),
                                               Parent::layout_type::static_strides};
  return detail::slice_box<known>(parent, origin, lengths);
}

/// `lengths` elements along each axis, `steps` apart. A negative step walks back from the origin.
template <handle Parent>
auto slice(const Parent& parent, const detail::per_axis_of<Parent>& origin, const detail::per_axis_of<Parent>& lengths,
           const detail::per_axis_of<Parent>& steps) {
  return detail::slice_box<detail::dynamic_axes<Parent::rank()>>(parent, origin, lengths, steps);
}

/// A box of static size at a moving origin: `slice(image, {top, left, 0}, extents<224, 224, 3>{})`.
template <handle Parent, std::int64_t... Lengths>
  requires(sizeof...(Lengths) != 0)
auto slice(const Parent& parent, const detail::per_axis_of<Parent>& origin, extents<Lengths...> /*lengths*/) {
  static_assert(sizeof...(Lengths) == Parent::rank() && ((Lengths >= 0) && ...),
                "haft: give one static extent for each axis, or give them all as a braced list");
  constexpr detail::axes<Parent::rank()> known{{Lengths...}, Parent::layout_type::static_strides};
  return detail::slice_box<known>(parent, origin, known.extents);
}

/// A range of one axis; the others stay as they are: `slice<1>(features, 16, 8)`.
template <std::size_t Axis, handle Parent>
auto slice(const Parent& parent, detail::integer auto origin, detail::integer auto extent) {
  static_assert(detail::has_axis<Axis, Parent>());
  return detail::checked_slice_axis<Axis, dynamic, 1>(parent, detail::to_index(origin), detail::to_index(extent), 1);
}

template <std::size_t Axis, handle Parent>
auto slice(const Parent& parent, detail::integer auto origin, detail::integer auto extent, detail::integer auto step) {
  static_assert(detail::has_axis<Axis, Parent>());
  return detail::checked_slice_axis<Axis, dynamic, dynamic>(parent, detail::to_index(origin), detail::to_index(extent),
                                                            detail::to_index(step));
}

/// A static range of one axis: `slice<1, 16, 8>(features)`.
template <std::size_t Axis, std::int64_t Origin, std::int64_t Extent, std::int64_t Step = 1, handle Parent>
auto slice(const Parent& parent) {
  static_assert(detail::has_axis<Axis, Parent>());
  constexpr std::int64_t whole = Parent::layout_type::static_extents[Axis];
  static_assert(detail::lies_within(whole == dynamic ? INT64_MAX : whole, Origin, Extent, Step),
                "haft: this slice does not fit the axis; it is slice<Axis, Origin, Extent, Step>");
  if constexpr (whole == dynamic) {
    return detail::checked_slice_axis<Axis, Extent, Step>(parent, Origin, Extent, Step);
  } else {
    return detail::slice_axis<Axis, Extent, Step>(parent, Origin, Extent, Step);
  }
}

/// One position of an axis, which is dropped: `index<0>(batch, n)`. The outermost axis of a dense tensor leaves a dense
/// one.
template <std::size_t Axis, handle Parent>
auto index(const Parent& parent, detail::integer auto position) {
  static_assert(detail::has_axis<Axis, Parent>());
  const std::int64_t at = detail::to_index(position);
  using returned = detail::in_result<decltype(detail::drop_axis<Axis>(parent, at))>;
  if (at < 0 || at >= parent.extent(Axis)) {
    return returned(detail::fail(errc::out_of_range, "index ", at, " is outside axis ", Axis, ", whose extent is ",
                                 parent.extent(Axis)));
  }
  return returned(detail::drop_axis<Axis>(parent, at));
}

template <std::size_t Axis, std::int64_t Position, handle Parent>
auto index(const Parent& parent) {
  static_assert(detail::has_axis<Axis, Parent>());
  constexpr std::int64_t whole = Parent::layout_type::static_extents[Axis];
  static_assert(Position >= 0 && (whole == dynamic || Position < whole),
                "haft: this index is outside the axis; it is index<Axis, Position>");
  if constexpr (whole == dynamic) {
    return haft::index<Axis>(parent, Position);
  } else {
    return detail::drop_axis<Axis>(parent, Position);
  }
}

}  // namespace haft
