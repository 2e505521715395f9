// Tensors over the memory of a std::vector, for the tests of copies.
#pragma once

#include <haft/haft.hpp>

#include <cstddef>
#include <cstdint>
#include <numeric>
#include <vector>

namespace haft::test::vectors {

template <class T>
std::vector<T> ramp(std::size_t count) {
  std::vector<T> values(count);
  std::iota(values.begin(), values.end(), T{0});
  return values;
}

/// All views here have one type for each element type and rank, which keeps the tests quick to compile.
template <class T, class Layout>
auto view(std::vector<T>& memory, const Layout& layout, std::int64_t origin) {
  return borrow(memory, layout, origin).value();
}

template <class T, class... Extents>
auto packed(std::vector<T>& memory, Extents... extents) {
  return view(memory, strided_nd<sizeof...(Extents)>{dense_nd<sizeof...(Extents)>{extents...}}, 0);
}

}  // namespace haft::test::vectors
