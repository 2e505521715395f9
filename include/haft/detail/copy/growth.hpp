// Works out where the elements of a growing tensor go, and whether they need new memory.
#pragma once

#include <haft/core/result.hpp>
#include <haft/layout/sizes.hpp>
#include <haft/storage/owned.hpp>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <utility>

namespace haft::detail {

/// Its lists have one value for each axis, from the front.
struct growth_request {
  geometry now;
  footprint from;
  values<max_rank> extents{};         ///< That the tensor is to have.
  values<max_rank> room{};            ///< The extents that its memory must have room for.
  std::optional<std::size_t> axis{};  ///< The one that grows. Without one, room is only reserved.

  /// The first values of a list.
  std::span<const std::int64_t> of(const values<max_rank>& list) const noexcept {
    return std::span(list).first(now.rank());
  }

  static result<growth_request> to_grow(geometry now, const footprint& from, std::size_t axis, std::int64_t extent) {
    if (extent < now.extents[axis]) {
      return fail(errc::invalid_argument, "cannot grow axis ", axis, " of extents ", now.extents, " to ", extent,
                  "; to shorten it, resize the tensor with the strides that it has");
    }
    growth_request made{.now = now, .from = from, .axis = axis};
    std::copy(now.extents.begin(), now.extents.end(), made.extents.begin());
    made.extents[axis] = extent;
    made.room = made.extents;
    return made;
  }

  static result<growth_request> to_reserve(geometry now, const footprint& from, std::span<const std::int64_t> room) {
    growth_request made{.now = now, .from = from};
    for (std::size_t axis = 0; axis < now.rank(); ++axis) {
      if (room[axis] < 0) return fail(errc::invalid_argument, "an extent cannot be negative, got ", room);
      made.extents[axis] = now.extents[axis];
      made.room[axis] = std::max(room[axis], now.extents[axis]);
    }
    return made;
  }

  /// `next` is the new layout, and `to` its footprint. If there are fewer than `needed` bytes, `wanted` are allocated.
  relocation settle(geometry next, const footprint& to, std::int64_t available, std::int64_t needed,
                    std::int64_t wanted) const noexcept {
    bool shifts = to.origin != from.origin;
    for (std::size_t each = 0; each < now.rank(); ++each) {
      shifts = shifts || (now.extents[each] > 1 && next.strides[each] != now.strides[each]);
    }
    return {from, to, needed > available ? std::max(needed, wanted) : 0, shifts && !now.empty()};
  }

  /// For a dense or padded layout, whose strides follow from its extents. `needed` is its allocation with `room`.
  relocation settle_row_major(geometry next, const footprint& to, std::int64_t available,
                              std::int64_t needed) const noexcept {
    const checked doubled = checked(from.allocation) * 2;
    return settle(next, to, available, needed, axis && doubled.is_addressable() ? doubled.value : 0);
  }
};

/// Sees a strided tensor as a corner of a larger box, whose axes lie in the order of the present strides. The room on
/// an inner axis is what the next stride leaves, so nothing but the strides has to be remembered.
class room_box {
 public:
  room_box(geometry now, element_width width) noexcept : now_(now), width_(width) {
    values<max_rank> at_least_one{};
    bool is_box = true;
    for (std::size_t axis = 0; axis < now.rank(); ++axis) {
      outward_[axis] = now.rank() - 1 - axis;
      at_least_one[axis] = std::max<std::int64_t>(now.extents[axis], 1);
      is_box = is_box && now.strides[axis] > 0;
    }
    const geometry filled{std::span(at_least_one).first(now.rank()), now.strides};
    if (!is_box || !footprint_of(filled, width) || !filled.nests()) return;
    const auto stride_at = [&](std::size_t place) { return now.strides[outward_[place]]; };
    for (std::size_t next = 1; next < now.rank(); ++next) {
      for (std::size_t at = next; at > 0 && stride_at(at) < stride_at(at - 1); --at) {
        std::swap(outward_[at], outward_[at - 1]);
      }
    }
    for (std::size_t at = 0; at + 1 < now.rank(); ++at) room_[outward_[at]] = stride_at(at + 1) / stride_at(at);
  }

  /// It is 0 for the outermost axis, whose room is the rest of the memory.
  std::int64_t room(std::size_t axis) const noexcept { return room_[axis]; }
  bool is_outermost(std::size_t axis) const noexcept { return outward_[now_.rank() - 1] == axis; }

  /// Gives the elements of a box with at least this room, and its strides. No stride shrinks, so a row pitch is kept.
  checked widen(const values<max_rank>& wanted, values<max_rank>& strides) const noexcept {
    checked elements = 1;
    for (const std::size_t axis : std::span(outward_).first(now_.rank())) {
      // A new stride starts each row on a byte, so that rows of 4-bit elements can be sliced.
      if (elements.value > std::max<std::int64_t>(now_.strides[axis], 1) && width_.splits_byte(elements.value))
        elements = elements + 1;
      elements.value = std::max(elements.value, now_.strides[axis]);
      strides[axis] = elements.value;
      elements = elements * std::max({wanted[axis], room_[axis], std::int64_t{1}});
    }
    return elements;
  }

 private:
  geometry now_;
  element_width width_;
  std::array<std::size_t, max_rank> outward_{};  // the axes, from the innermost
  values<max_rank> room_{};
};

struct strided_growth {
  values<max_rank> strides{};
  relocation how{};
};

/// An axis that has run out of room gets all that the present memory allows, or else twice its extent.
inline result<strided_growth> plan_strided_growth(const growth_request& asked, element_width width,
                                                  std::int64_t available) {
  const room_box box(asked.now, width);
  strided_growth plan;
  values<max_rank> room = asked.room;
  const auto bytes = [&] { return checked_bytes_for(box.widen(room, plan.strides), width); };
  const auto fits = [&] {
    const checked total = bytes();
    return total.is_addressable() && total.value <= available;
  };
  if (asked.axis && room[*asked.axis] > box.room(*asked.axis)) {
    std::int64_t& along = room[*asked.axis];
    if (!fits()) {
      along = std::max(along, std::min(asked.now.extents[*asked.axis], INT64_MAX / 2) * 2);
    } else if (!box.is_outermost(*asked.axis)) {
      for (std::int64_t step = std::int64_t{1} << 61; step != 0; step /= 2) {
        if (step > available) continue;
        along += step;
        if (!fits()) along -= step;
      }
    }
  }
  const checked wanted = bytes();
  if (!wanted.is_addressable()) return too_large(asked.of(room), width);
  const geometry next{asked.of(asked.extents), asked.of(plan.strides)};
  const footprint needed = *footprint_of({asked.of(asked.room), next.strides}, width);
  plan.how = asked.settle(next, *footprint_of(next, width), available, needed.allocation, wanted.value);
  return plan;
}

/// The bytes of an owned root's memory from where its allocation starts, without the tail slack.
template <class Device>
result<std::int64_t> bytes_available(const result<lease<Device>>& held, const footprint& from) {
  HAFT_TRY(held);
  return std::max<std::int64_t>(to_index(held->describe(true, true).capacity) - (held->offset - from.origin), 0);
}

}  // namespace haft::detail
