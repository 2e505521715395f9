// The arithmetic of views. Functions that take `axes` serve twice: on a layout's values, and at compile time on its
// static values, which gives the type of the view.
#pragma once

#include <haft/core/result.hpp>
#include <haft/layout/layout.hpp>

#include <span>

namespace haft::detail {

constexpr bool is_permutation(std::span<const std::int64_t> order) noexcept {
  unsigned seen = 0;
  for (const std::int64_t axis : order) {
    if (axis < 0 || axis >= std::ssize(order)) return false;
    seen |= 1U << axis;
  }
  return seen + 1 == 1U << order.size();
}

template <std::size_t Rank>
constexpr axes<Rank> permuted(const axes<Rank>& from, const values<Rank>& order) noexcept {
  axes<Rank> to;
  for (std::size_t axis = 0; axis < Rank; ++axis) {
    to.extents[axis] = from.extents[static_cast<std::size_t>(order[axis])];
    to.strides[axis] = from.strides[static_cast<std::size_t>(order[axis])];
  }
  return to;
}

/// One axis gets a new extent, and takes `step` of its old steps at a time.
template <std::size_t Rank>
constexpr axes<Rank> stepped(axes<Rank> of, std::size_t axis, std::int64_t extent, std::int64_t step) noexcept {
  of.extents[axis] = extent;
  of.strides[axis] = static_times(of.strides[axis], step);
  return of;
}

template <std::size_t Rank>
constexpr axes<Rank - 1> without_axis(const axes<Rank>& from, std::size_t dropped) noexcept {
  axes<Rank - 1> to;
  for (std::size_t axis = 0; axis + 1 < Rank; ++axis) {
    to.extents[axis] = from.extents[axis < dropped ? axis : axis + 1];
    to.strides[axis] = from.strides[axis < dropped ? axis : axis + 1];
  }
  return to;
}

/// The new axis has extent 1, so its stride is never stepped along.
template <std::size_t Rank>
constexpr axes<Rank + 1> with_axis(const axes<Rank>& from, std::size_t added) noexcept {
  axes<Rank + 1> to{filled<Rank + 1>(1), filled<Rank + 1>(0)};
  for (std::size_t axis = 0; axis < Rank; ++axis) {
    to.extents[axis < added ? axis : axis + 1] = from.extents[axis];
    to.strides[axis < added ? axis : axis + 1] = from.strides[axis];
  }
  return to;
}

/// Whether `origin`, `origin + step`, ... (`count` of them) all lie in [0, extent).
constexpr bool lies_within(std::int64_t extent, std::int64_t origin, std::int64_t count, std::int64_t step) noexcept {
  if (step == 0 || count < 0 || origin < 0) return false;
  if (count == 0) return origin <= extent;
  const checked last = checked(count - 1) * step + origin;
  return origin < extent && !last.overflowed && last.value >= 0 && last.value < extent;
}

constexpr result<void> check_slice(std::size_t axis, std::int64_t extent, std::int64_t origin, std::int64_t count,
                                   std::int64_t step) {
  if (lies_within(extent, origin, count, step)) return {};
  if (step == 0) return fail(errc::invalid_argument, "the step along axis ", axis, " is 0; to repeat, use broadcast");
  return fail(errc::out_of_range, "a view of extent ", count, " from index ", origin, " in steps of ", step,
              " does not fit axis ", axis, ", whose extent is ", extent);
}

/// NumPy's rule: axes are matched from the innermost; a new axis, or one of extent 1, repeats with stride 0.
template <std::size_t From, std::size_t To>
constexpr axes<To> repeated(const axes<From>& from, const values<To>& lengths) noexcept {
  axes<To> to{lengths, filled<To>(0)};
  for (std::size_t axis = 0; axis < From; ++axis) {
    const std::int64_t extent = from.extents[axis];
    if (extent != 1) to.strides[To - From + axis] = extent == dynamic ? dynamic : from.strides[axis];
  }
  return to;
}

/// Whether `from` can be broadcast to `to`. A dynamic value may be whatever it has to be.
constexpr bool can_repeat(std::span<const std::int64_t> from, std::span<const std::int64_t> to) noexcept {
  if (from.size() > to.size()) return false;
  for (std::size_t axis = 0; axis < from.size(); ++axis) {
    const std::int64_t target = to[to.size() - from.size() + axis];
    if (from[axis] != 1 && from[axis] != target && from[axis] != dynamic && target != dynamic) return false;
  }
  return true;
}

/// Finds strides under which `lengths` walk the same elements as `from`, in row-major order. There may be none. The
/// counts are equal and not 0.
constexpr bool restride(geometry from, std::span<const std::int64_t> lengths, std::span<std::int64_t> steps) noexcept {
  // From the innermost outwards: `left` elements of the old layout are yet to be shared out, `step` apart.
  std::size_t old_axis = from.rank();
  std::int64_t left = 1;
  std::int64_t step = 1;
  for (std::size_t axis = lengths.size(); axis-- > 0;) {
    while (left % lengths[axis] != 0) {
      --old_axis;
      if (from.extents[old_axis] == 1) continue;
      if (left == 1) {
        step = from.strides[old_axis];
      } else if (from.strides[old_axis] != times(step, left)) {
        return false;
      }
      left *= from.extents[old_axis];
    }
    steps[axis] = step;
    step = times(step, lengths[axis]);
    left /= lengths[axis];
  }
  return true;
}

/// A number of elements of one width as a number of another. Both are first divided by what they have in common, so the
/// product overflows only if the result is near that.
constexpr checked scaled_count(std::int64_t count, std::int64_t from_bits, std::int64_t to_bits) noexcept {
  const std::int64_t common = (from_bits | to_bits) & -(from_bits | to_bits);
  checked made = checked(count) * (from_bits / common);
  made.value /= to_bits / common;
  return made;
}

constexpr bool scales_exactly(std::int64_t count, std::int64_t from_bits, std::int64_t to_bits) noexcept {
  return count % to_bits * from_bits % to_bits == 0;
}

/// The same bytes in elements of another size: the innermost extent and the other strides are scaled.
template <std::size_t Rank>
constexpr axes<Rank> rescaled(axes<Rank> of, std::int64_t from_bits, std::int64_t to_bits) noexcept {
  for (std::size_t axis = 0; axis < Rank; ++axis) {
    std::int64_t& value = axis + 1 == Rank ? of.extents[axis] : of.strides[axis];
    if (value != dynamic) value = scaled_count(value, from_bits, to_bits).value;
  }
  of.strides[Rank - 1] = 1;
  return of;
}

constexpr result<void> check_rescale(geometry of, element_width from, element_width to) {
  const std::size_t last = of.rank() - 1;
  const std::int64_t row = of.extents[last];
  if ((checked(row) * from.unit()).overflowed) {
    return fail(errc::overflow, "the bytes of extents ", of.extents, " overflow");
  }
  if (!scales_exactly(row, from.bits, to.bits)) {
    return fail(errc::shape_mismatch, "the innermost axis has ", from.byte_of(row), from.splits_byte(row) ? ".5" : "",
                " bytes, which is no multiple of the ", to.unit(), " of the new element");
  }
  bool overflows = scaled_count(row, from.bits, to.bits).overflowed;
  if (!of.empty()) {
    const reach span = of.span();
    overflows = overflows || scaled_count(span.end - span.begin, from.bits, to.bits).overflowed ||
                (to.is_packed() && scaled_count(of.count(), from.bits, to.bits).overflowed);
  }
  if (overflows) return fail(errc::overflow, "extents ", of.extents, " hold more new elements than can be counted");
  if (of.empty()) return {};
  if (row != 1 && of.strides[last] != 1) {
    return fail(errc::invalid_argument, "to change the element's size the innermost stride must be 1, got ",
                of.strides[last], "; clone the tensor first");
  }
  for (std::size_t axis = 0; axis < last; ++axis) {
    const std::int64_t stride = of.strides[axis];
    if (of.extents[axis] != 1 && !scales_exactly(stride, from.bits, to.bits)) {
      return fail(errc::misaligned, "the stride of axis ", axis, " is ",
                  from.is_packed() ? stride / 2 : from.byte_of(stride), from.splits_byte(stride) ? ".5" : "",
                  " bytes, which is no multiple of the ", to.unit(), " of the new element");
    }
  }
  return {};
}

}  // namespace haft::detail
