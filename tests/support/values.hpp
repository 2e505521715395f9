// Ramps in, and values out, by plain loops that share nothing with haft's copy.
#pragma once

#include <haft/access/map.hpp>

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace haft::test {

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

/// A tensor's values in row-major order, read through a mapping.
template <handle Tensor>
std::vector<typename Tensor::value_type> values_of(const Tensor& of) {
  const auto mapped = map(of, access::read).value();
  std::vector<typename Tensor::value_type> values;
  for_each_index(of.extents(), [&](const auto& index) { values.push_back(mapped[index]); });
  return values;
}

/// Writes `first`, `first + 1`, ... in row-major order, through a mapping.
template <handle Tensor>
void write_ramp(const Tensor& of, int first = 0) {
  auto mapped = map(of, access::write).value();
  for_each_index(of.extents(),
                 [&](const auto& index) { mapped[index] = static_cast<typename Tensor::value_type>(first++); });
  mapped.end().value();
}

}  // namespace haft::test
