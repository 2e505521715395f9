// The layout with any strides: negative, zero or with gaps.
#pragma once

#include <haft/core/result.hpp>
#include <haft/layout/layout.hpp>

namespace haft {

template <class Extents, class Strides>
class strided {
  static_assert(!std::same_as<Extents, Extents>, "haft: write strided<haft::extents<...>, haft::strides<...>>");
};

/// `strided<extents<dynamic, 3>, strides<dynamic, 1>>{{rows}, {pitch}}`: the constructor takes the dynamic extents,
/// then the dynamic strides.
template <std::int64_t... Extents, std::int64_t... Strides>
class strided<extents<Extents...>, strides<Strides...>> {
  using extent_list = haft::extents<Extents...>;
  using stride_list = haft::strides<Strides...>;
  static_assert(detail::are_lengths(extent_list{}));
  static_assert(extent_list::rank == stride_list::rank, "haft: give one stride for each extent");

 public:
  static constexpr std::size_t rank() noexcept { return extent_list::rank; }
  static constexpr auto static_extents = extent_list::known;
  static constexpr auto static_strides = stride_list::known;

  constexpr strided() = default;

  constexpr strided(const per_axis<extent_list::dynamic_count>& dynamic_extents,
                    const per_axis<stride_list::dynamic_count>& dynamic_strides) noexcept
      : extents_(dynamic_extents), strides_(dynamic_strides) {}

  /// From any layout that fixes at least as much.
  template <layout Other>
    requires(Other::rank() == extent_list::rank && detail::generalises(extent_list::known, Other::static_extents) &&
             detail::generalises(stride_list::known, Other::static_strides))
  constexpr strided(const Other& other) noexcept : strided(detail::from_all{}, detail::axes_of(other)) {}

  constexpr strided(std::same_as<detail::from_all> auto tag, const detail::axes<extent_list::rank>& all) noexcept
      : extents_(tag, all.extents), strides_(tag, all.strides) {}

  constexpr std::array<std::int64_t, extent_list::rank> extents() const noexcept { return extents_.all(); }
  constexpr std::array<std::int64_t, extent_list::rank> strides() const noexcept { return strides_.all(); }
  constexpr std::int64_t extent(std::size_t axis) const noexcept { return detail::on_axis(extents(), axis); }
  constexpr std::int64_t stride(std::size_t axis) const noexcept { return detail::on_axis(strides(), axis); }

 private:
  [[no_unique_address]] detail::stored_list<extent_list> extents_;
  [[no_unique_address]] detail::stored_list<stride_list> strides_;
};

namespace detail {

template <auto Axes>
using strided_of = strided<list_of<extents, Axes.extents>, list_of<strides, Axes.strides>>;

template <std::size_t Rank>
inline constexpr axes<Rank> dynamic_axes{filled<Rank>(dynamic), filled<Rank>(dynamic)};

}  // namespace detail

/// A strided layout whose extents and strides are all dynamic. Every layout of that rank converts to it.
template <std::size_t Rank>
using strided_nd = detail::strided_of<detail::dynamic_axes<Rank>>;

/// A layout from strides in bytes, as cameras and image libraries give them. Fails as misaligned where a stride that
/// is stepped along is no whole number of elements.
template <class T, std::size_t Rank>
constexpr result<strided_nd<Rank>> from_byte_strides(const per_axis<Rank>& lengths, const per_axis<Rank>& bytes) {
  static_assert(!detail::packed<T>, "haft: 4-bit elements have no strides in bytes; give strided_nd twice each pitch");
  constexpr std::int64_t size = sizeof(T);
  detail::values<Rank> steps{};
  for (std::size_t axis = 0; axis < Rank; ++axis) {
    if (lengths[axis] > 1 && bytes[axis] % size != 0) {
      return detail::fail(errc::misaligned, "the stride of axis ", axis, " is ", bytes[axis],
                          " bytes, which is no multiple of the element's ", size);
    }
    steps[axis] = bytes[axis] / size;
  }
  return strided_nd<Rank>{lengths, steps};
}

static_assert(layout<strided_nd<0>> && layout<strided_nd<3>>);

}  // namespace haft
