// What each view must be, or nothing where it must be refused.
#pragma once

#include "place.hpp"

namespace haft::fuzz::expected {

using view = std::optional<place>;

inline view slice(place of, const longs& origin, const longs& counts, const longs& steps) {
  if (origin.size() != of.rank() || counts.size() != of.rank() || steps.size() != of.rank()) return {};
  for (std::size_t axis = 0; axis < of.rank(); ++axis) {
    const auto inside = [&](wide index) { return index >= 0 && index < of.extents[axis]; };
    const wide last = (wide(counts[axis]) - 1) * steps[axis] + origin[axis];
    const bool fits = counts[axis] == 0 ? inside(origin[axis]) || origin[axis] == of.extents[axis]
                                        : counts[axis] > 0 && inside(origin[axis]) && inside(last);
    if (!fits || steps[axis] == 0) return {};
    of.first += of.strides[axis] * origin[axis];
    of.strides[axis] *= steps[axis];
    of.extents[axis] = counts[axis];
  }
  return of;
}

inline view slice_axis(const place& of, std::size_t axis, std::int64_t origin, std::int64_t count, std::int64_t step) {
  if (axis >= of.rank()) return {};
  longs origins(of.rank(), 0);
  longs counts = of.extents;
  longs steps(of.rank(), 1);
  origins[axis] = origin;
  counts[axis] = count;
  steps[axis] = step;
  return slice(of, origins, counts, steps);
}

inline view flip(place of, std::size_t axis) {
  if (axis >= of.rank()) return {};
  of.first += of.strides[axis] * (of.extents[axis] - 1);
  of.strides[axis] = -of.strides[axis];
  return of;
}

inline view index(place of, std::size_t axis, std::int64_t position) {
  if (axis >= of.rank() || position < 0 || position >= of.extents[axis]) return {};
  of.first += of.strides[axis] * position;
  of.extents.erase(of.extents.begin() + static_cast<std::ptrdiff_t>(axis));
  of.strides.erase(of.strides.begin() + static_cast<std::ptrdiff_t>(axis));
  return of;
}

inline view permute(const place& of, const longs& order) {
  if (order.size() != of.rank()) return {};
  place made = of;
  for (std::size_t old = 0; old < of.rank(); ++old) {
    const auto axis =
        static_cast<std::size_t>(std::ranges::find(order, static_cast<std::int64_t>(old)) - order.begin());
    if (axis == of.rank()) return {};
    made.extents[axis] = of.extents[old];
    made.strides[axis] = of.strides[old];
  }
  return made;
}

inline view broadcast(const place& of, const longs& extents) {
  if (extents.size() < of.rank() || extents.size() > 8) return {};
  place made{of.element, extents, std::vector<wide>(extents.size()), of.first};
  for (std::size_t old = 0, axis = extents.size() - of.rank(); old < of.rank(); ++old, ++axis) {
    if (of.extents[old] == 1) continue;
    if (of.extents[old] != extents[axis]) return {};
    made.strides[axis] = of.strides[old];
  }
  return made.is_valid() ? view(made) : view();
}

/// Up to so many elements, `reshape` compares them all. Of more it compares those on both sides of each axis's first
/// step, so it may give a view that does not exist.
inline constexpr std::int64_t reshaped_in_full = 128;

inline view reshape(const place& of, const longs& extents) {
  if (extents.size() > 8 || has_negative(extents) || product(extents) != of.count()) return {};
  place made{of.element, extents, std::vector<wide>(extents.size()), of.first};
  if (of.empty()) return made;
  const auto count = of.count().as<std::int64_t>();
  const std::vector<wide> first_steps = place::row_major(1, extents).strides;
  for (std::size_t axis = 0; axis < made.rank(); ++axis) {
    if (extents[axis] != 1) made.strides[axis] = of.at(first_steps[axis].as<std::int64_t>()) - of.first;
  }
  const auto agree = [&](std::int64_t position) { return made.at(position) == of.at(position); };
  const auto agree_at_step = [&](wide step) {
    return agree(step.as<std::int64_t>() - 1) && agree(step.as<std::int64_t>() % count);
  };
  if (count > reshaped_in_full) {
    const bool all = std::ranges::all_of(first_steps, agree_at_step) &&
                     std::ranges::all_of(place::row_major(1, of.extents).strides, agree_at_step) && agree(count - 1);
    return all ? view(made) : view();
  }
  for (std::int64_t position = 0; position < count; ++position) {
    if (!agree(position)) return {};
  }
  return made;
}

/// The address is the caller's to check.
inline view reinterpret(place of, std::int64_t element) {
  if (element == of.element) return of;
  if (element == 0 || of.rank() == 0) return {};
  const wide row = wide(of.extents.back()) * of.element;
  if (!row.fits<std::int64_t>() || row.as<std::int64_t>() % element != 0) return {};
  for (std::size_t axis = 0; axis < of.rank() && !of.empty(); ++axis) {
    const bool suits =
        axis + 1 == of.rank() ? of.strides[axis] == of.element : of.strides[axis].as<std::int64_t>() % element == 0;
    if (of.extents[axis] != 1 && !suits) return {};
  }
  of.extents.back() = row.as<std::int64_t>() / element;
  of.strides.back() = of.element = element;
  return of;
}

}  // namespace haft::fuzz::expected
