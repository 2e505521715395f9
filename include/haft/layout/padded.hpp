// A row-major layout with unused elements before and after each axis.
#pragma once

#include <haft/layout/dense.hpp>
#include <haft/layout/layout.hpp>

namespace haft {

/// `padded<extents<4, 6>, padding<1, 2>, padding<1, 0>>` is a 4x6 box inside a dense 6x8 one, starting at (1, 2). The
/// constructor takes the dynamic extents, then the dynamic padding before, then after.
template <class Extents, class Before, class After>
class padded {
  static_assert(detail::are_lengths(Extents{}) && detail::are_lengths(Before{}) && detail::are_lengths(After{}));
  static_assert(Extents::rank == Before::rank && Extents::rank == After::rank,
                "haft: give one padding before and one after for each extent");
  using values = detail::values<Extents::rank>;

  static constexpr values add(values sum, const values& before, const values& after) noexcept {
    for (std::size_t axis = 0; axis < Extents::rank; ++axis) {
      const bool known = sum[axis] != dynamic && before[axis] != dynamic && after[axis] != dynamic;
      sum[axis] = known ? detail::plus(sum[axis], detail::plus(before[axis], after[axis])) : dynamic;
    }
    return sum;
  }

 public:
  static constexpr std::size_t rank() noexcept { return Extents::rank; }
  static constexpr values static_extents = Extents::known;
  static constexpr values static_strides =
      detail::row_major<detail::static_times>(add(Extents::known, Before::known, After::known));

  constexpr padded() = default;

  constexpr padded(const per_axis<Extents::dynamic_count>& dynamic_extents,
                   const per_axis<Before::dynamic_count>& dynamic_before,
                   const per_axis<After::dynamic_count>& dynamic_after) noexcept
      : extents_(dynamic_extents), before_(dynamic_before), after_(dynamic_after) {}

  /// From a padded layout that fixes at least as much.
  template <class OtherExtents, class OtherBefore, class OtherAfter>
    requires(OtherExtents::rank == Extents::rank && detail::generalises(Extents::known, OtherExtents::known) &&
             detail::generalises(Before::known, OtherBefore::known) &&
             detail::generalises(After::known, OtherAfter::known))
  constexpr padded(const padded<OtherExtents, OtherBefore, OtherAfter>& other) noexcept
      : padded(detail::from_all{}, other.extents(), other.before(), other.after()) {}

  constexpr padded(detail::from_all tag, const values& lengths, const values& before, const values& after) noexcept
      : extents_(tag, lengths), before_(tag, before), after_(tag, after) {}

  constexpr values extents() const noexcept { return extents_.all(); }
  constexpr values strides() const noexcept {
    values outer = extents();
    [&]<std::size_t... I>(std::index_sequence<I...>) {
      ((outer[I] = detail::plus(outer[I], detail::plus(before()[I], after()[I]))), ...);
    }(std::make_index_sequence<Extents::rank>{});
    return detail::row_major(outer);
  }
  constexpr std::int64_t extent(std::size_t axis) const noexcept { return detail::on_axis(extents(), axis); }
  constexpr std::int64_t stride(std::size_t axis) const noexcept { return detail::on_axis(strides(), axis); }
  constexpr values before() const noexcept { return before_.all(); }
  constexpr values after() const noexcept { return after_.all(); }

  /// The index, in the padded allocation, of the element at (0, ..., 0).
  constexpr std::int64_t origin() const noexcept {
    std::int64_t index = 0;
    for (std::size_t axis = 0; axis < rank(); ++axis) {
      index = detail::plus(index, detail::times(before()[axis], stride(axis)));
    }
    return index;
  }

 private:
  [[no_unique_address]] detail::stored_list<Extents> extents_;
  [[no_unique_address]] detail::stored_list<Before, 1> before_;
  [[no_unique_address]] detail::stored_list<After, 2> after_;
};

/// A padded layout whose extents and padding are all dynamic.
template <std::size_t Rank>
using padded_nd = padded<detail::list_of<extents, detail::filled<Rank>(dynamic)>,
                         detail::list_of<padding, detail::filled<Rank>(dynamic)>,
                         detail::list_of<padding, detail::filled<Rank>(dynamic)>>;

namespace detail {

template <class L>
inline constexpr bool is_padded_type = false;
template <class Extents, class Before, class After>
inline constexpr bool is_padded_type<padded<Extents, Before, After>> = true;

template <std::size_t Rank>
constexpr values<Rank> padding_to(const values<Rank>& lengths, std::size_t axis, std::int64_t multiple) noexcept {
  values<Rank> after = filled<Rank>(0);
  after[axis] = lengths[axis] == dynamic ? dynamic : (multiple - lengths[axis] % multiple) % multiple;
  return after;
}

}  // namespace detail

/// Pads the end of one axis, so that the room for it is a multiple of `Multiple` elements.
template <std::size_t Axis, std::int64_t Multiple, std::int64_t... Extents>
constexpr auto pad_to(const dense<Extents...>& unpadded) noexcept {
  static_assert(Axis < sizeof...(Extents), "haft: no such axis; axes count from 0, outermost first");
  static_assert(Multiple > 0, "haft: pad to a multiple of 1 or more");
  using lengths = extents<Extents...>;
  using before = detail::list_of<padding, detail::filled<lengths::rank>(0)>;
  using after = detail::list_of<padding, detail::padding_to(lengths::known, Axis, Multiple)>;
  return padded<lengths, before, after>(detail::from_all{}, unpadded.extents(), {},
                                        detail::padding_to(unpadded.extents(), Axis, Multiple));
}

static_assert(layout<padded_nd<2>>);

}  // namespace haft
