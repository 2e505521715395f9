// A host view as a std::span, and as a range for the standard algorithms.
#pragma once

#include <haft/interop/host_view.hpp>

#include <compare>
#include <cstddef>
#include <iterator>
#include <ranges>
#include <span>

namespace haft {
namespace detail {

/// Walks a layout in row-major order, like an odometer: past the last element the indices are all 0 again, so the
/// offset never leaves the tensor. A step costs additions; only a jump out of the row divides.
template <class T, layout Layout>
class element_iterator {
  static constexpr std::size_t rank = Layout::rank();

 public:
  using iterator_category = std::random_access_iterator_tag;
  using value_type = std::remove_const_t<T>;
  using difference_type = std::ptrdiff_t;
  using pointer = T*;
  using reference = T&;

  element_iterator() = default;
  /// `position` is 0, or the number of elements.
  element_iterator(T* origin, const Layout& of, difference_type position) noexcept
      : origin_(origin), position_(position), layout_(of) {}

  T& operator*() const noexcept { return origin_[offset_]; }
  T* operator->() const noexcept { return origin_ + offset_; }
  T& operator[](difference_type steps) const noexcept { return *(*this + steps); }

  [[gnu::always_inline]] element_iterator& operator++() noexcept {
    ++position_;
    step_up<rank>();
    return *this;
  }
  [[gnu::always_inline]] element_iterator& operator--() noexcept {
    --position_;
    step_down<rank>();
    return *this;
  }
  element_iterator operator++(int) noexcept {
    const element_iterator before = *this;
    ++*this;
    return before;
  }
  element_iterator operator--(int) noexcept {
    const element_iterator before = *this;
    --*this;
    return before;
  }

  element_iterator& operator+=(difference_type steps) noexcept {
    position_ += steps;
    jump<rank>(steps);
    return *this;
  }
  element_iterator& operator-=(difference_type steps) noexcept { return *this += -steps; }

  friend element_iterator operator+(element_iterator from, difference_type steps) noexcept { return from += steps; }
  friend element_iterator operator+(difference_type steps, element_iterator from) noexcept { return from += steps; }
  friend element_iterator operator-(element_iterator from, difference_type steps) noexcept { return from -= steps; }
  friend difference_type operator-(const element_iterator& a, const element_iterator& b) noexcept {
    return a.position_ - b.position_;
  }
  friend bool operator==(const element_iterator& a, const element_iterator& b) noexcept {
    return a.position_ == b.position_;
  }
  friend std::strong_ordering operator<=>(const element_iterator& a, const element_iterator& b) noexcept {
    return a.position_ <=> b.position_;
  }

 private:
  // Each of the three moves the innermost of the first `Axes` axes, and carries into those outside it. The axis is a
  // template argument so that the indices can stay in registers.

  template <std::size_t Axes>
  [[gnu::always_inline]] void step_up() noexcept {
    if constexpr (Axes != 0) {
      constexpr std::size_t axis = Axes - 1;
      if (++index_[axis] != layout_.extent(axis)) [[likely]] {
        offset_ += layout_.stride(axis);
        return;
      }
      index_[axis] = 0;
      offset_ -= (layout_.extent(axis) - 1) * layout_.stride(axis);
      step_up<axis>();
    }
  }

  template <std::size_t Axes>
  [[gnu::always_inline]] void step_down() noexcept {
    if constexpr (Axes != 0) {
      constexpr std::size_t axis = Axes - 1;
      if (index_[axis]-- != 0) [[likely]] {
        offset_ -= layout_.stride(axis);
        return;
      }
      index_[axis] = layout_.extent(axis) - 1;
      offset_ += index_[axis] * layout_.stride(axis);
      step_down<axis>();
    }
  }

  template <std::size_t Axes>
  void jump([[maybe_unused]] std::int64_t steps) noexcept {
    if constexpr (Axes != 0) {
      constexpr std::size_t axis = Axes - 1;
      const std::int64_t extent = layout_.extent(axis);
      std::int64_t next = index_[axis] + steps;
      if (extent != 0 && (next < 0 || next >= extent)) {
        const std::int64_t carry = (next / extent) - (next % extent < 0 ? 1 : 0);
        next -= carry * extent;
        jump<axis>(carry);
      }
      offset_ += (next - index_[axis]) * layout_.stride(axis);
      index_[axis] = next;
    }
  }

  T* origin_ = nullptr;
  std::int64_t offset_ = 0;
  difference_type position_ = 0;
  values<rank> index_{};
  [[no_unique_address]] Layout layout_{};
};

/// Whether the type alone says that the elements lie side by side in row-major order.
template <layout Layout>
constexpr bool is_always_dense() noexcept {
  if constexpr (is_static<Layout>) return static_axes<Layout>.view().is_dense();
  return is_dense_type<Layout>;
}

template <layout Layout>
inline constexpr std::size_t span_extent =
    count_dynamic(Layout::static_extents) == 0 ? static_cast<std::size_t>(static_axes<Layout>.view().count())
                                               : std::dynamic_extent;

}  // namespace detail

/// The elements of a host passthrough or an open mapping, as a span that borrows them. Its extent is static if all of
/// theirs are. Where the layout's type does not prove them dense, it comes in a `result`, which fails if they are not.
template <detail::handle_or_mapping Source>
auto to_span(Source&& source) {
  const auto view = detail::borrowed_view(std::forward<Source>(source));
  using layout_type = typename decltype(view)::layout_type;
  using span = std::span<typename decltype(view)::element_type, detail::span_extent<layout_type>>;
  const auto count = static_cast<std::size_t>(view.size());
  if constexpr (detail::is_always_dense<layout_type>()) {
    return span(view.data(), count);
  } else {
    static_assert(!detail::is_static<layout_type>,
                  "haft: these elements are not side by side in row-major order; walk them with haft::elements");
    if (view.is_dense()) return result<span>(span(view.data(), count));
    return result<span>(detail::fail(errc::invalid_argument, "extents ", view.extents(), " with strides ",
                                     view.strides(), " are not dense; walk them with haft::elements, or clone them"));
  }
}

/// The elements of a host passthrough or an open mapping in row-major order, whatever the strides: a sized
/// random-access view that borrows them. Its iterators outlive it. For a layout of a dense type it is a `std::span`.
/// For others, compilers do not vectorise the loop, so `copy` and `fill` are faster where they serve. With a zero
/// stride, one element comes up more than once.
template <detail::handle_or_mapping Source>
auto elements(Source&& source) noexcept {
  const auto view = detail::borrowed_view(std::forward<Source>(source));
  using layout_type = typename decltype(view)::layout_type;
  if constexpr (detail::is_always_dense<layout_type>()) {
    return to_span(view);
  } else {
    using iterator = detail::element_iterator<typename decltype(view)::element_type, layout_type>;
    return std::ranges::subrange<iterator>(
        iterator(view.data(), view.layout(), 0),
        iterator(view.data(), view.layout(), static_cast<std::ptrdiff_t>(view.size())));
  }
}

}  // namespace haft
