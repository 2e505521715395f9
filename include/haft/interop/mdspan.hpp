// To and from std::mdspan, which needs C++23 and a standard library that has it.
#pragma once

#include <version>

#ifndef __cpp_lib_mdspan
#error \
    "haft: this standard library has no std::mdspan; compile as C++23, with libc++ 18 or later or another that has it"
#endif

#include <haft/detail/interop/foreign.hpp>
#include <haft/interop/host_view.hpp>
#include <haft/storage/make.hpp>

#include <algorithm>
#include <limits>
#include <mdspan>
#include <tuple>

namespace haft {
namespace detail {

template <auto Multiply = times, std::size_t Rank>
constexpr values<Rank> column_major(values<Rank> lengths) noexcept {
  std::reverse(lengths.begin(), lengths.end());
  values<Rank> steps = row_major<Multiply>(lengths);
  std::reverse(steps.begin(), steps.end());
  return steps;
}

/// What `layout_stride` asks: positive strides, each at least the next smaller one times that one's extent.
constexpr bool suits_layout_stride(geometry of) noexcept {
  for (std::size_t a = 0; a < of.rank(); ++a) {
    const auto clears = [&](std::size_t outer, std::size_t inner) {
      return of.strides[outer] / of.strides[inner] >= of.extents[inner];
    };
    if (of.strides[a] <= 0) return false;
    for (std::size_t b = 0; b < a; ++b) {
      if (!clears(a, b) && !clears(b, a)) return false;
    }
  }
  return true;
}

/// The strides of an mdspan with this layout policy over the same elements, if there is one whose indices stay within
/// `limit`. A stride that is never stepped along is replaced where mdspan would not take it.
template <class Policy, std::size_t Rank>
result<values<Rank>> mdspan_strides(const axes<Rank>& given, std::int64_t limit) {
  const auto refuse = [&](errc code, const auto&... why) {
    return fail(code, "extents ", given.extents, " with strides ", given.strides, why...);
  };
  const auto too_large = [&] { return refuse(errc::overflow, " need an index type that goes beyond ", limit); };

  axes<Rank> made = given;
  checked count = 1;
  for (std::int64_t& extent : made.extents) {
    extent = std::max<std::int64_t>(extent, 1);
    count = count * extent;
  }
  if (count.overflowed || count.value > limit) return too_large();

  if constexpr (std::same_as<Policy, std::layout_stride>) {
    if (given.view().empty()) return row_major(made.extents);
    const auto fits = [&] {
      return std::ranges::all_of(made.strides, [&](std::int64_t step) { return step <= limit; });
    };
    if (!suits_layout_stride(made.view()) || !fits()) {
      for (std::size_t axis = 0; axis < Rank; ++axis)
        made.strides[axis] = made.extents[axis] == 1 ? 1 : made.strides[axis];
    }
    if (!suits_layout_stride(made.view())) {
      return refuse(errc::invalid_argument,
                    " do not suit std::layout_stride, where each stride is positive and at least the next smaller one "
                    "times that one's extent; clone the tensor");
    }
    if (made.view().span().end > limit) return too_large();
  } else {
    constexpr bool is_right = std::same_as<Policy, std::layout_right>;
    made.strides = is_right ? row_major(made.extents) : column_major(made.extents);
    if (!steps_alike(given.view(), made.strides)) {
      return refuse(errc::invalid_argument, " are not std::layout_", is_right ? "right" : "left",
                    ", which has strides ", made.strides);
    }
  }
  return made.strides;
}

template <class Index, std::int64_t... Extents>
auto std_extents(haft::extents<Extents...> /*list*/) {
  static_assert(((Extents == dynamic || std::in_range<Index>(Extents)) && ...),
                "haft: an extent is too large for this index type; name a wider one");
  return std::extents<Index, (Extents == dynamic ? std::dynamic_extent : static_cast<std::size_t>(Extents))...>{};
}

/// The haft layout that fixes all that an mdspan's type does.
template <class Policy, class Index, std::size_t... Extents>
auto layout_like(std::extents<Index, Extents...> /*list*/) {
  constexpr std::size_t rank = sizeof...(Extents);
  constexpr values<rank> lengths{(Extents == std::dynamic_extent ? dynamic : to_index(Extents))...};
  if constexpr (std::same_as<Policy, std::layout_right>) {
    return list_of<dense, lengths>{};
  } else if constexpr (std::same_as<Policy, std::layout_left>) {
    return strided_of<axes<rank>{lengths, column_major<static_times>(lengths)}>{};
  } else {
    return strided_of<axes<rank>{lengths, filled<rank>(dynamic)}>{};
  }
}

}  // namespace detail

/// An mdspan that borrows the elements of a host passthrough or an open mapping, with the same static extents.
///
/// `Policy` is `std::layout_right`, `layout_left` or `layout_stride`: by default the first for a `dense` layout and the
/// last for any other. Fails where it cannot express the strides, and as overflow where `Index` is too narrow.
///
/// `layout_stride` forbids a stride that is negative or zero, or less than the next smaller one times that one's
/// extent. The last holds even where no element repeats, as for every second column of five.
template <class Policy = void, class Index = std::int64_t, detail::handle_or_mapping Source>
auto to_mdspan(Source&& source) {
  const auto view = detail::borrowed_view(std::forward<Source>(source));
  using layout_type = typename decltype(view)::layout_type;
  using natural = std::conditional_t<detail::is_dense_type<layout_type>, std::layout_right, std::layout_stride>;
  using policy = std::conditional_t<std::is_void_v<Policy>, natural, Policy>;
  static_assert(std::same_as<policy, std::layout_right> || std::same_as<policy, std::layout_left> ||
                    std::same_as<policy, std::layout_stride>,
                "haft: the first argument of to_mdspan is std::layout_right, std::layout_left or std::layout_stride");
  using extents_type = decltype(detail::std_extents<Index>(detail::list_of<extents, layout_type::static_extents>{}));
  using made = std::mdspan<typename decltype(view)::element_type, extents_type, policy>;

  return detail::mdspan_strides<policy>(detail::axes_of(view.layout()),
                                        detail::to_index(std::numeric_limits<Index>::max()))
      .transform([&]([[maybe_unused]] const auto& steps) {
        const extents_type lengths(view.extents());
        if constexpr (std::same_as<policy, std::layout_stride>) {
          return made(view.data(), typename made::mapping_type(lengths, steps));
        } else {
          return made(view.data(), lengths);
        }
      });
}

/// A host passthrough over the elements of an mdspan, with the same static extents: `dense` for `std::layout_right`,
/// and `strided` for any other layout that has strides. Fails on a null or misaligned pointer, and on overflow.
template <class T, class Extents, class Policy, class Accessor>
auto from_mdspan(const std::mdspan<T, Extents, Policy, Accessor>& source) {
  static_assert(std::same_as<Accessor, std::default_accessor<T>>,
                "haft: only std::default_accessor is known to be plain memory; convert the mdspan to that");
  static_assert(std::mdspan<T, Extents, Policy, Accessor>::is_always_strided(),
                "haft: this mdspan's layout has no strides; copy its elements to one that has");
  static_assert(!detail::packed<T>, "haft: 4-bit elements lie two in a byte; haft::reinterpret a tensor of bytes");
  using layout_type = decltype(detail::layout_like<Policy>(Extents{}));
  constexpr std::size_t rank = Extents::rank();

  detail::axes<rank> all;
  if constexpr (rank != 0) {
    for (std::size_t axis = 0; axis < rank; ++axis) {
      all.extents[axis] = detail::to_index(source.extent(axis));
      all.strides[axis] = detail::to_index(source.stride(axis));
    }
  }
  // A layout policy may put the element at (0, ..., 0) anywhere.
  T* origin = source.data_handle();
  if (origin != nullptr && !all.view().empty()) {
    origin += std::apply(source.mapping(), std::array<typename Extents::index_type, rank>{});
  }
  return detail::memory_around(origin, all.view(), detail::width_of_type<T>)
      .and_then([&](const detail::foreign_memory& memory) {
        return detail::borrow_bytes<T>(memory.bytes, detail::layout_from<layout_type>(all), memory.origin);
      });
}

}  // namespace haft
