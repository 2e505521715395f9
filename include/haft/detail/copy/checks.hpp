// Everything that a copy can refuse, checked before any memory is touched or mapped.
#pragma once

#include <haft/copy/conversion.hpp>
#include <haft/core/result.hpp>
#include <haft/layout/geometry.hpp>

#include <cstddef>

namespace haft::detail {

/// Written out, because `std::equal` calls the C library, which a small copy feels.
inline bool same_extents(geometry a, geometry b) noexcept {
  bool same = a.rank() == b.rank();
  for (std::size_t axis = 0; same && axis < a.rank(); ++axis) same = a.extents[axis] == b.extents[axis];
  return same;
}

inline result<void> check_geometries(geometry source, geometry destination) {
  if (!same_extents(source, destination)) {
    return fail(errc::shape_mismatch, "cannot copy extents ", source.extents, " into extents ", destination.extents);
  }
  if (!destination.is_dense() && !destination.nests()) {
    return fail(errc::invalid_argument, "the destination's strides ", destination.strides, " do not nest at extents ",
                destination.extents, ", so an element could be written twice");
  }
  return {};
}

inline result<void> check_copy(geometry source, geometry destination, const element_conversion& conversion) {
  HAFT_TRY(check_geometries(source, destination));
  return check_conversion(conversion, source.extents);
}

/// The same for a conversion from `S` to `D` as the caller gave it.
template <class S, class D, class Conversion>
result<void> check_copy(geometry source, geometry destination, const Conversion& conversion) {
  return check_copy(source, destination, erase_conversion<S, D>(conversion));
}

}  // namespace haft::detail
