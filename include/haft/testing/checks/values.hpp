// Ramps in, and values out, by plain loops that share nothing with haft's copy.
#pragma once

#include <haft/access/map.hpp>

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace haft::detail::suite {

/// Element i holds i.
template <class T>
std::vector<T> ramp(std::size_t count) {
  std::vector<T> values(count);
  for (std::size_t i = 0; i < count; ++i) values[i] = static_cast<T>(i);
  return values;
}

/// Calls `visit` with each index of these extents, in row-major order.
template <std::size_t Rank, class Visit>
void for_each_index(const std::array<std::int64_t, Rank>& extents, Visit visit) {
  std::int64_t count = 1;
  for (const std::int64_t extent : extents) count *= extent;
  std::array<std::int64_t, Rank> index{};
  for (; count > 0; --count) {
    visit(index);
    for (std::size_t axis = Rank; axis-- > 0;) {
      if (++index[axis] != extents[axis]) break;
      index[axis] = 0;
    }
  }
}

/// The offset of each element, in row-major order.
inline std::vector<std::int64_t> offsets_of(std::span<const std::int64_t> extents,
                                            std::span<const std::int64_t> strides, std::int64_t origin = 0) {
  std::vector<std::int64_t> offsets{origin};
  for (std::size_t axis = 0; axis < extents.size(); ++axis) {
    const std::int64_t extent = extents[axis];
    const std::int64_t stride = strides[axis];
    std::vector<std::int64_t> finer(offsets.size() * static_cast<std::size_t>(extent));
    std::int64_t* next = finer.data();
    for (const std::int64_t outer : offsets) {
      for (std::int64_t i = 0; i < extent; ++i) *next++ = outer + (i * stride);
    }
    offsets.swap(finer);
  }
  return offsets;
}

template <class T>
std::vector<T> gather(const T* data, const std::vector<std::int64_t>& offsets) {
  std::vector<T> values(offsets.size());
  for (std::size_t i = 0; i < offsets.size(); ++i) values[i] = data[offsets[i]];
  return values;
}

template <class T>
void scatter_ramp(T* data, const std::vector<std::int64_t>& offsets, int first) {
  for (const std::int64_t offset : offsets) data[offset] = static_cast<T>(first++);
}

/// A tensor's values in row-major order, read through a mapping.
template <handle Tensor>
result<std::vector<typename Tensor::value_type>> values_of(const Tensor& of) {
  auto mapped = haft::map(of, access::read);
  HAFT_TRY(mapped);
  auto values = gather(mapped->data(), offsets_of(of.extents(), of.strides()));
  HAFT_TRY(mapped->end());
  return values;
}

/// Writes `first`, `first + 1`, ... in row-major order, through a mapping.
template <handle Tensor>
result<void> write_ramp(const Tensor& of, int first = 0) {
  auto mapped = haft::map(of, access::write);
  HAFT_TRY(mapped);
  scatter_ramp(mapped->data(), offsets_of(of.extents(), of.strides()), first);
  return mapped->end();
}

}  // namespace haft::detail::suite
