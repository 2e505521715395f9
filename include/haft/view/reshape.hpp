// Views of the same bytes under another shape or element type.
#pragma once

#include <haft/view/view.hpp>

namespace haft {
namespace detail {

/// The number of elements, if it is known at compile time.
template <layout L>
inline constexpr std::int64_t static_count = [] {
  std::int64_t count = 1;
  for (const std::int64_t extent : L::static_extents) count = static_times(count, extent);
  return count;
}();

/// Fills in `steps`, which come in as row-major ones.
inline result<void> plan_reshape(geometry from, std::span<const std::int64_t> lengths, std::span<std::int64_t> steps,
                                 element_width width) {
  const geometry to{lengths, steps};
  HAFT_TRY(measure(to, width));
  if (from.count() != to.count()) {
    return fail(errc::shape_mismatch, "cannot reshape ", from.extents, ", which has ", from.count(), " elements, to ",
                lengths, ", which has ", to.count());
  }
  if (from.is_dense() || restride(from, lengths, steps)) return {};
  return fail(errc::invalid_argument, "extents ", from.extents, " with strides ", from.strides, " cannot be seen as ",
              lengths, " without a copy; clone the tensor first");
}

/// If the root has no memory, or needed none as it was empty, access checks the alignment later.
inline result<void> check_first_element(const result<memory_info>& info, std::size_t alignment) {
  if (!info || (info->capacity == 0 && info->sharing == sharing::none)) return {};
  return check_aligned(info->alignment, alignment);
}

/// Whether the first element of a view is aligned for its type.
template <handle View>
result<void> check_first_element(const View& view) {
  if (view.empty()) return {};
  return check_first_element(view.memory_info(), alignof(typename View::element_type));
}

}  // namespace detail

/// The same elements, in row-major order, under the extents of `shape`. A dense parent gives a dense view. Fails if the
/// counts differ, or if the parent's strides allow no such view: it never copies.
template <handle Parent, std::int64_t... Extents>
auto reshape(const Parent& parent, const dense<Extents...>& shape) {
  using from = typename Parent::layout_type;
  constexpr std::int64_t before = detail::static_count<from>;
  constexpr std::int64_t after = detail::static_count<dense<Extents...>>;
  static_assert(before == dynamic || after == dynamic || before == after,
                "haft: reshape keeps the number of elements; to take fewer, use haft::slice");
  constexpr detail::axes<sizeof...(Extents)> known{{Extents...}, detail::filled<sizeof...(Extents)>(dynamic)};
  using reshaped =
      detail::view_type<Parent,
                        std::conditional_t<detail::is_dense_type<from>, dense<Extents...>, detail::strided_of<known>>>;

  auto all = detail::axes_of(shape);
  return detail::plan_reshape(detail::axes_of(parent.layout()).view(), all.extents, all.strides,
                              detail::width_of_type<typename Parent::element_type>)
      .transform([&] { return detail::make_view<reshaped>(parent, all); });
}

/// `reshape<2>(tensor, {rows, columns})`
template <std::size_t Rank, handle Parent>
auto reshape(const Parent& parent, const per_axis<Rank>& lengths) {
  return haft::reshape(parent, dense_nd<Rank>(lengths));
}

/// A new axis of extent 1, at this position: `unsqueeze<0>(image)` is a batch of one. `index<Axis, 0>` drops it again.
template <std::size_t Axis, handle Parent>
auto unsqueeze(const Parent& parent) noexcept {
  static_assert(Axis <= Parent::rank(), "haft: a new axis goes at a position from 0 to the rank");
  using from = typename Parent::layout_type;
  constexpr auto known = detail::with_axis(detail::static_axes<from>, Axis);
  using to =
      std::conditional_t<detail::is_dense_type<from>, detail::list_of<dense, known.extents>, detail::strided_of<known>>;
  return detail::make_view<detail::view_type<Parent, to>>(parent,
                                                          detail::with_axis(detail::axes_of(parent.layout()), Axis));
}

/// Repeats the parent to the extents of `shape` by NumPy's rule: axes are matched from the innermost, and a new one or
/// one of extent 1 gets stride 0. Such a view can be copied from, but not to.
template <handle Parent, std::int64_t... Extents>
auto broadcast(const Parent& parent, const dense<Extents...>& shape) {
  using from = typename Parent::layout_type;
  static_assert(detail::can_repeat(from::static_extents, dense<Extents...>::static_extents),
                "haft: to broadcast, each extent, matched from the innermost, must be 1 or stay the same");
  constexpr auto known = detail::repeated(detail::static_axes<from>, dense<Extents...>::static_extents);
  using repeated = detail::view_type<Parent, detail::strided_of<known>>;

  return [&]() -> result<repeated> {
    const auto all = detail::repeated(detail::axes_of(parent.layout()), shape.extents());
    HAFT_TRY(detail::measure(all.view(), detail::width_of_type<typename Parent::element_type>));
    if (!detail::can_repeat(parent.extents(), all.extents)) {
      return detail::fail(errc::shape_mismatch, "cannot broadcast ", parent.extents(), " to ", all.extents,
                          ": each extent, matched from the innermost, must be 1 or stay the same");
    }
    return detail::make_view<repeated>(parent, all);
  }();
}

/// `broadcast<3>(bias, {rows, columns, channels})`
template <std::size_t Rank, handle Parent>
auto broadcast(const Parent& parent, const per_axis<Rank>& lengths) {
  return haft::broadcast(parent, dense_nd<Rank>(lengths));
}

/// The same bytes as elements of type `U`, const if the parent's are. Where the size differs, the innermost axis must
/// have stride 1, and its extent is scaled. Fails where an extent, a stride or the address does not suit `U`.
///
/// C++'s aliasing rules still hold for the pointers in two mappings that are open at once.
template <element U, handle Parent>
auto reinterpret(const Parent& parent) {
  using from = typename Parent::layout_type;
  using old_element = typename Parent::element_type;
  using new_element = std::conditional_t<std::is_const_v<old_element>, const U, U>;
  const auto aligned = [](auto made) { return detail::check_first_element(made).transform([&] { return made; }); };

  constexpr std::int64_t from_bits = detail::width_of_type<old_element>.bits;
  constexpr std::int64_t to_bits = detail::width_of_type<U>.bits;

  if constexpr (from_bits == to_bits) {
    using same = detail::view_type<Parent, from, new_element>;
    return aligned(detail::handles::make<same>(detail::handles::holder(parent).at(0), parent.layout()));
  } else {
    static_assert(Parent::rank() != 0, "haft: a rank-0 tensor has no axis to rescale; reshape it to dense<1> first");
    constexpr std::int64_t row = from::static_extents.back();
    static_assert(row == dynamic || detail::scales_exactly(row, from_bits, to_bits),
                  "haft: the innermost axis is no whole number of the new elements; slice or reshape it first");
    constexpr auto known = detail::rescaled(detail::static_axes<from>, from_bits, to_bits);
    using to = std::conditional_t<detail::is_dense_type<from>, detail::list_of<dense, known.extents>,
                                  detail::strided_of<known>>;
    const auto all = detail::axes_of(parent.layout());
    return detail::check_rescale(all.view(), {from_bits}, {to_bits}).and_then([&] {
      return aligned(detail::make_view<detail::view_type<Parent, to, new_element>>(
          parent, detail::rescaled(all, from_bits, to_bits)));
    });
  }
}

}  // namespace haft
