// Lists of one value an axis: at compile time, where a value may be `dynamic`, and at run time.
#pragma once

#include <haft/detail/base/standard.hpp>

#include <algorithm>
#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <utility>

namespace haft {

/// Stands for an extent, a stride or a padding that is known only at run time. It is no legal value of any of them.
inline constexpr std::int64_t dynamic = INT64_MIN;

namespace detail {

template <std::size_t Rank>
using values = std::array<std::int64_t, Rank>;

/// Any integer type but bool.
template <class T>
concept integer = std::integral<T> && !std::same_as<T, bool>;

/// An unsigned value beyond the signed range becomes the largest one, which the checks on sizes then refuse.
template <integer Integer>
constexpr std::int64_t to_index(Integer value) noexcept {
  if constexpr (std::is_unsigned_v<Integer>) {
    return static_cast<std::int64_t>(std::min<std::uint64_t>(value, INT64_MAX));
  } else {
    return value;
  }
}

template <std::size_t Rank>
constexpr values<Rank> filled(std::int64_t value) noexcept {
  values<Rank> list{};
  for (std::int64_t& entry : list) entry = value;
  return list;
}

template <std::size_t Rank>
constexpr std::size_t count_dynamic(const values<Rank>& list) noexcept {
  std::size_t count = 0;
  for (const std::int64_t value : list) count += value == dynamic ? 1 : 0;
  return count;
}

/// Whether each static value of `general` is the same in `specific`.
template <std::size_t Rank>
constexpr bool generalises(const values<Rank>& general, const values<Rank>& specific) noexcept {
  for (std::size_t i = 0; i < Rank; ++i) {
    if (general[i] != dynamic && general[i] != specific[i]) return false;
  }
  return true;
}

/// Whether no two static values at the same place differ.
template <std::size_t A, std::size_t B>
constexpr bool may_be_equal(const values<A>& a, const values<B>& b) noexcept {
  for (std::size_t i = 0; i < std::min(A, B); ++i) {
    if (a[i] != dynamic && b[i] != dynamic && a[i] != b[i]) return false;
  }
  return true;
}

template <std::int64_t... Values>
struct static_list {
  static constexpr std::size_t rank = sizeof...(Values);
  static constexpr values<rank> known{Values...};
  static constexpr std::size_t dynamic_count = count_dynamic(known);
};

template <template <std::int64_t...> class List, auto Values, class = std::make_index_sequence<Values.size()>>
struct spread;
template <template <std::int64_t...> class List, auto Values, std::size_t... I>
struct spread<List, Values, std::index_sequence<I...>> {
  using type = List<Values[I]...>;
};

/// `List<Values[0], Values[1], ...>`. Every entry of a list that becomes a template argument must have been written, so
/// start one from `filled`: g++ 12 and 13 take {1, 0} for {0, 1} if the zeros were left to value-initialisation.
template <template <std::int64_t...> class List, auto Values>
using list_of = typename spread<List, Values>::type;

}  // namespace detail

/// The lists that `strided` and `padded` take as template arguments.
template <std::int64_t... Values>
struct extents : detail::static_list<Values...> {};
template <std::int64_t... Values>
struct strides : detail::static_list<Values...> {};
template <std::int64_t... Values>
struct padding : detail::static_list<Values...> {};

/// A parameter that takes exactly `Count` integers of any types in braces, or a `std::array<std::int64_t, Count>`.
template <std::size_t Count>
struct per_axis : std::array<std::int64_t, Count> {
  constexpr per_axis(const std::array<std::int64_t, Count>& list) noexcept : std::array<std::int64_t, Count>(list) {}

  template <detail::integer... Integers>
  constexpr per_axis(Integers... list) noexcept : std::array<std::int64_t, Count>{} {
    static_assert(sizeof...(Integers) == Count,
                  "haft: give exactly one value for each axis (to a layout: one for each `dynamic` entry)");
    if constexpr (sizeof...(Integers) == Count) *this = detail::values<Count>{detail::to_index(list)...};
  }
};

namespace detail {

/// Marks the constructor that takes every value of a layout, static ones too. The caller knows that they agree.
struct from_all {};

/// Stores the dynamic entries of a list, and so is empty when there are none. `Slot` keeps two empty lists of one
/// layout distinct in type, which lets them share an address.
template <class List, int Slot = 0>
class stored_list {
  static constexpr std::size_t count = List::dynamic_count;
  struct none {};

 public:
  constexpr stored_list() = default;

  constexpr explicit stored_list([[maybe_unused]] const values<count>& dynamic_values) noexcept {
    if constexpr (count != 0) values_ = dynamic_values;
  }

  constexpr stored_list(from_all /*tag*/, const values<List::rank>& all) noexcept {
    [&]<std::size_t... I>(std::index_sequence<I...>) { (set<I>(all[I]), ...); }(indices{});
  }

  constexpr values<List::rank> all() const noexcept {
    return [this]<std::size_t... I>(std::index_sequence<I...>) {
      return values<List::rank>{this->template get<I>()...};
    }(indices{});
  }

 private:
  using indices = std::make_index_sequence<List::rank>;

  template <std::size_t I>
  static constexpr auto position =
      static_cast<std::size_t>(std::count(List::known.begin(), List::known.begin() + I, dynamic));

  template <std::size_t I>
  constexpr std::int64_t get() const noexcept {
    if constexpr (List::known[I] == dynamic) {
      return values_[position<I>];
    } else {
      return List::known[I];
    }
  }

  template <std::size_t I>
  constexpr void set([[maybe_unused]] std::int64_t value) noexcept {
    if constexpr (List::known[I] == dynamic) values_[position<I>] = value;
  }

  [[no_unique_address]] std::conditional_t<count == 0, none, values<count>> values_{};
};

}  // namespace detail
}  // namespace haft
