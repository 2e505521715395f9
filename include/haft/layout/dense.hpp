// The row-major layout with no gaps.
#pragma once

#include <haft/layout/layout.hpp>

namespace haft {

/// `dense<2, dynamic, 4>{3}`: the constructor takes the dynamic extents. Those left out by `dense<...>{}` are 0.
template <std::int64_t... Extents>
class dense {
  using list = haft::extents<Extents...>;
  static_assert(detail::are_lengths(list{}));

 public:
  static constexpr std::size_t rank() noexcept { return list::rank; }
  static constexpr detail::values<list::rank> static_extents = list::known;
  static constexpr detail::values<list::rank> static_strides = detail::row_major<detail::static_times>(list::known);

  constexpr dense() = default;

  template <detail::integer... Integers>
  constexpr explicit dense(Integers... dynamic_extents) noexcept
      : extents_(per_axis<list::dynamic_count>(dynamic_extents...)) {}
  constexpr explicit dense(const per_axis<list::dynamic_count>& dynamic_extents) noexcept : extents_(dynamic_extents) {}

  /// From a dense layout that fixes at least as much.
  template <std::int64_t... Others>
    requires(sizeof...(Others) == list::rank && detail::generalises(list::known, haft::extents<Others...>::known))
  constexpr dense(const dense<Others...>& other) noexcept : extents_(detail::from_all{}, other.extents()) {}

  constexpr dense(detail::from_all tag, const detail::values<list::rank>& all) noexcept : extents_(tag, all) {}

  constexpr std::array<std::int64_t, list::rank> extents() const noexcept { return extents_.all(); }
  constexpr std::array<std::int64_t, list::rank> strides() const noexcept { return detail::row_major(extents()); }
  constexpr std::int64_t extent(std::size_t axis) const noexcept { return detail::on_axis(extents(), axis); }
  constexpr std::int64_t stride(std::size_t axis) const noexcept { return detail::on_axis(strides(), axis); }

 private:
  [[no_unique_address]] detail::stored_list<list> extents_;
};

/// A dense layout whose extents are all dynamic.
template <std::size_t Rank>
using dense_nd = detail::list_of<dense, detail::filled<Rank>(dynamic)>;

namespace detail {

template <class L>
inline constexpr bool is_dense_type = false;
template <std::int64_t... Extents>
inline constexpr bool is_dense_type<dense<Extents...>> = true;

/// The dense layout of the same extents, as static as they are.
template <layout L>
constexpr list_of<dense, L::static_extents> dense_like(const L& other) noexcept {
  return {from_all{}, other.extents()};
}

}  // namespace detail

static_assert(layout<dense<>> && layout<dense<2, dynamic>>);

}  // namespace haft
