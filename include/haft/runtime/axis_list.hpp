// Lists of one value an axis, and layouts, whose rank is known only at run time.
#pragma once

#include <haft/core/result.hpp>
#include <haft/layout/geometry.hpp>
#include <haft/layout/per_axis.hpp>

#include <algorithm>
#include <initializer_list>
#include <iterator>
#include <span>

namespace haft {
namespace detail {

struct any_integer {
  constexpr any_integer(integer auto given) noexcept : value(to_index(given)) {}

  std::int64_t value;
};

}  // namespace detail

/// A parameter that takes integers of any types in braces, or a vector, array or span of them. It copies them.
class axis_list {
 public:
  axis_list() = default;

  constexpr axis_list(std::initializer_list<detail::any_integer> list) noexcept {
    for (const detail::any_integer one : list) push(one.value);
  }

  template <class Range>
    requires detail::integer<std::remove_cvref_t<decltype(*std::begin(std::declval<const Range&>()))>>
  constexpr axis_list(const Range& list) noexcept {
    for (const auto value : list) push(detail::to_index(value));
  }

  /// How many were given. Beyond `max_rank` they are counted but not kept, and whatever takes the list fails.
  constexpr std::size_t size() const noexcept { return size_; }
  constexpr std::span<const std::int64_t> values() const noexcept {
    return {values_.data(), std::min(size_, max_rank)};
  }

 private:
  constexpr void push(std::int64_t value) noexcept {
    if (size_ < max_rank) values_[size_] = value;
    ++size_;
  }

  detail::values<max_rank> values_{};
  std::size_t size_ = 0;
};

namespace detail {

inline result<void> check_rank(const axis_list& list) {
  if (list.size() <= max_rank) return {};
  return fail(errc::invalid_argument, "a tensor has at most ", max_rank, " axes, got ", list.size());
}

inline result<void> check_one_each(const char* name, std::size_t given, std::size_t rank) {
  if (given == rank) return {};
  return fail(errc::invalid_argument, name, " needs one value for each of ", rank, " axes, got ", given);
}

/// The list at the end of `max_rank` values, after as many `filler`s as it takes.
constexpr values<max_rank> widened(std::span<const std::int64_t> list, std::int64_t filler) noexcept {
  auto all = filled<max_rank>(filler);
  for (std::size_t axis = 0; axis < list.size(); ++axis) all[max_rank - list.size() + axis] = list[axis];
  return all;
}

/// Axes of any rank, as the last of `max_rank` whose others have extent 1. So the arithmetic of typed layouts and views
/// serves every rank in one instantiation.
struct any_axes {
  axes<max_rank> all{filled<max_rank>(1), {}};
  std::size_t rank = 0;

  static constexpr any_axes of(geometry given) noexcept {
    return {{widened(given.extents, 1), widened(given.strides, 0)}, given.rank()};
  }

  /// Where an axis is in `all`.
  constexpr std::size_t slot(std::size_t axis) const noexcept { return max_rank - rank + axis; }
  constexpr std::span<std::int64_t> extents() noexcept { return {all.extents.data() + slot(0), rank}; }
  constexpr std::span<std::int64_t> strides() noexcept { return {all.strides.data() + slot(0), rank}; }
  constexpr geometry view() const noexcept {
    return {{all.extents.data() + slot(0), rank}, {all.strides.data() + slot(0), rank}};
  }
};

}  // namespace detail
}  // namespace haft
