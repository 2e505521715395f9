// Short ways to make and read an `any_tensor`.
#pragma once

#include "runtime/devices.hpp"
#include "support/test.hpp"
#include "support/values.hpp"

#include <haft/runtime/runtime.hpp>

#include <vector>

namespace haft::test {

using floats = std::vector<float>;
using integers = std::vector<std::int64_t>;

inline integers listed(std::span<const std::int64_t> list) { return {list.begin(), list.end()}; }
inline tensor_info f32_info(const axis_list& extents) { return tensor_info::make(dtype::f32, extents).value(); }

/// Calls `visit` with the offset of each element, in row-major order.
template <class Visit>
void for_each_offset(const any_tensor& of, Visit visit) {
  for (std::int64_t flat = 0; flat < of.size(); ++flat) {
    std::int64_t offset = 0;
    std::int64_t rest = flat;
    for (std::size_t axis = of.rank(); axis-- > 0; rest /= of.extents()[axis]) {
      offset += rest % of.extents()[axis] * of.strides()[axis];
    }
    visit(offset);
  }
}

template <class T = float>
std::vector<T> read(const any_tensor& of) {
  REQUIRE(of.type() == dtype_of<T>);
  const auto mapped = map(of, access::read).value();
  std::vector<T> values;
  for_each_offset(of, [&](std::int64_t at) { values.push_back(static_cast<const T*>(mapped.data())[at]); });
  return values;
}

/// Writes the values in row-major order, and gives the tensor back.
template <class T>
any_tensor holding(any_tensor of, const std::vector<T>& values) {
  REQUIRE(of.type() == dtype_of<T>);
  REQUIRE(of.size() == std::ssize(values));
  const auto mapped = map(of, access::write).value();
  std::size_t next = 0;
  for_each_offset(of, [&](std::int64_t at) { static_cast<T*>(mapped.data())[at] = values[next++]; });
  return of;
}

template <class T = float>
any_tensor ramp_of(const axis_list& extents) {
  const auto made = allocate(tensor_info::make(dtype_of<T>, extents).value()).value();
  return holding(made, ramp<T>(static_cast<std::size_t>(made.size())));
}

}  // namespace haft::test
