// Makes an owned tensor longer along an axis, and keeps its values.
#pragma once

#include <haft/copy/copy.hpp>
#include <haft/detail/copy/growth.hpp>

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <utility>

namespace haft {
namespace detail {

template <std::size_t Rank>
constexpr values<Rank> first_values(const values<max_rank>& list) noexcept {
  values<Rank> kept{};
  std::copy_n(list.begin(), Rank, kept.begin());
  return kept;
}

/// A dense or padded layout like `of`, with other extents.
template <layout Layout>
Layout with_extents(const Layout& of, const values<max_rank>& lengths) noexcept {
  if constexpr (is_padded_type<Layout>) {
    return {from_all{}, first_values<Layout::rank()>(lengths), of.before(), of.after()};
  } else {
    return {from_all{}, first_values<Layout::rank()>(lengths)};
  }
}

/// Gives `next` the layout that the request leads to.
template <class T, layout Layout>
result<relocation> plan_growth(const growth_request& asked, std::int64_t available, Layout& next) {
  constexpr std::size_t rank = Layout::rank();
  if constexpr (is_dense_type<Layout> || is_padded_type<Layout>) {
    const auto roomy = measure<T>(with_extents(next, asked.room));
    HAFT_TRY(roomy);
    next = with_extents(next, asked.extents);
    return asked.settle_row_major(axes_of(next).view(), *measure<T>(next), available, roomy->allocation);
  } else {
    const auto plan = plan_strided_growth(asked, width_of_type<T>, available);
    HAFT_TRY(plan);
    const axes<rank> wanted{first_values<rank>(asked.extents), first_values<rank>(plan->strides)};
    next = Layout(from_all{}, wanted);
    if (next.strides() == wanted.strides) return plan->how;
    return fail(errc::too_small, "extents ", asked.of(asked.room), " need the strides ", wanted.strides,
                ", but the layout's type fixes ", next.strides(), "; make those strides haft::dynamic");
  }
}

template <class T, class Layout, class Storage, class Device>
result<void> grow_root(tensor<T, Layout, Storage, Device>& root, const result<growth_request>& asked) {
  static_assert(std::same_as<Storage, owned>,
                "haft: only an owned root grows; haft::clone gives one, and a memory group has resize()");
  using written = typename accessed<T, access_mode::write>::type;
  using any_strides = strided_nd<Layout::rank()>;
  using view_type = tensor<written, any_strides, sub_view, Device>;
  HAFT_TRY(asked);
  auto& holder = handles::holder(root);
  const auto available = bytes_available(holder.take_lease({}, hold::look), asked->from);
  HAFT_TRY(available);
  Layout next = root.layout();
  const auto how = plan_growth<T>(*asked, *available, next);
  HAFT_TRY(how);
  HAFT_TRY(holder.relocate(*how, [&](const sub_view::holder<Device>& from, const sub_view::holder<Device>& to) {
    return haft::copy(handles::make<view_type>(from, root.layout()),
                      handles::make<view_type>(to, any_strides(root.extents(), next.strides())));
  }));
  root = handles::make<tensor<T, Layout, Storage, Device>>(std::move(holder), next);
  return {};
}

}  // namespace detail

/// Makes an axis of an `owned` root `extent` long. Every element keeps its value. The new ones are uninitialised, and
/// so is any padding.
///
/// A strided layout keeps room between its elements, so growth within that room moves nothing. Beyond it the room is
/// doubled and the values are copied on the device, which makes growth by one index amortised constant time. A dense or
/// padded layout can keep room only after its outermost axis, so along another its values move every time.
///
/// If the strides change, views from before fail as unbound, and the root has another `root()`. A call that has to copy
/// fails as busy during a mapping or a use. A shorter extent is an `invalid_argument`.
///
/// A `capacity` in bytes becomes room at the first growth, which moves the values once. If the driver fails while they
/// move within the tensor's own memory, they are unspecified.
template <std::size_t Axis, class T, class Layout, class Storage, class Device>
result<void> grow(tensor<T, Layout, Storage, Device>& root, detail::integer auto extent) {
  static_assert(Axis < Layout::rank(), "haft: no such axis; axes count from 0, outermost first");
  static_assert(Axis >= Layout::rank() || Layout::static_extents[Axis] == dynamic,
                "haft: the layout's type fixes this extent; make it haft::dynamic");
  const auto now = detail::axes_of(root.layout());
  return detail::grow_root(root, detail::growth_request::to_grow(now.view(), *detail::measure<T>(root.layout()), Axis,
                                                                 detail::to_index(extent)));
}

/// Makes room for `grow` to reach these extents with no new memory. The extents and the values stay, and the values may
/// move as in `grow`. Name all the room in one call: a later move keeps no spare room on the outermost axis.
template <class T, class Layout, class Storage, class Device>
result<void> reserve(tensor<T, Layout, Storage, Device>& root, const per_axis<Layout::rank()>& extents) {
  const auto now = detail::axes_of(root.layout());
  return detail::grow_root(root,
                           detail::growth_request::to_reserve(now.view(), *detail::measure<T>(root.layout()), extents));
}

}  // namespace haft
