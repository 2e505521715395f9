// A copy between two pieces of host memory, given as pointers and geometries.
#pragma once

#include <haft/copy/conversion.hpp>
#include <haft/core/result.hpp>
#include <haft/layout/geometry.hpp>

#include <algorithm>
#include <array>
#include <cstdint>
#include <memory>
#include <new>

namespace haft::detail {

inline result<void> check_geometries(geometry source, geometry destination) {
  if (!std::equal(source.extents.begin(), source.extents.end(), destination.extents.begin(),
                  destination.extents.end())) {
    return fail(errc::shape_mismatch, "cannot copy extents ", source.extents, " into extents ", destination.extents);
  }
  if (!destination.nests()) {
    return fail(errc::invalid_argument, "the destination's strides ", destination.strides, " do not nest at extents ",
                destination.extents, ", so an element could be written twice");
  }
  return {};
}

/// Everything that a copy can refuse, checked before any memory is touched or mapped.
template <class S, class D, class Conversion>
result<void> check_copy(geometry source, geometry destination, const Conversion& conversion) {
  HAFT_TRY(check_geometries(source, destination));
  return check_conversion<S, D>(conversion, source.extents);
}

template <class S, class D, class Conversion>
void copy_elements(const S* source, geometry from, D* destination, geometry to, const Conversion& conversion) {
  std::array<std::int64_t, max_rank> index{};
  for (std::int64_t left = from.count(); left > 0; --left) {
    std::int64_t read = 0;
    std::int64_t written = 0;
    for (std::size_t axis = 0; axis < from.rank(); ++axis) {
      read += index[axis] * from.strides[axis];
      written += index[axis] * to.strides[axis];
    }
    std::size_t channel = 0;
    if constexpr (!std::same_as<Conversion, cast>) {
      if (conversion.axis) channel = static_cast<std::size_t>(index[static_cast<std::size_t>(*conversion.axis)]);
    }
    destination[written] = convert_element<D>(source[read], conversion, channel);
    for (std::size_t axis = from.rank(); axis-- > 0 && ++index[axis] == from.extents[axis];) index[axis] = 0;
  }
}

/// Runs a copy that `check_copy` accepted. The pointers are to the elements at (0, ..., 0). Where the spans meet, it
/// goes through a temporary, and fails if that cannot be had.
template <class S, class D, class Conversion>
result<void> host_copy(const S* source, geometry from, D* destination, geometry to, const Conversion& conversion) {
  if (from.empty()) return {};
  const auto address = [](const void* pointer) { return reinterpret_cast<std::uintptr_t>(pointer); };
  if (address(source + from.span().end) <= address(destination + to.span().begin) ||
      address(destination + to.span().end) <= address(source + from.span().begin)) {
    copy_elements(source, from, destination, to, conversion);
    return {};
  }
  const auto count = static_cast<std::size_t>(from.count());
  const std::unique_ptr<D[]> temporary{new (std::nothrow) D[count]};
  if (!temporary) return fail(errc::out_of_memory, "no memory for a temporary of ", count * sizeof(D), " bytes");
  std::array<std::int64_t, max_rank> strides{};
  std::int64_t stride = 1;
  for (std::size_t axis = from.rank(); axis-- > 0; stride *= from.extents[axis]) strides[axis] = stride;
  const geometry dense{from.extents, std::span{strides}.first(from.rank())};
  copy_elements(source, from, temporary.get(), dense, conversion);
  copy_elements(temporary.get(), dense, destination, to, cast{});
  return {};
}

}  // namespace haft::detail
