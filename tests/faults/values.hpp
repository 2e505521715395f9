// Steps that write and check the values of matrices.
#pragma once

#include "sweep.hpp"

#include <haft/haft.hpp>

#include <cstdint>

namespace haft::test::faults {

template <class Device, class T = float>
using matrix = tensor<T, strided_nd<2>, sub_view, Device>;

struct box {
  std::int64_t top = 0, left = 0, rows = 0, columns = 0;

  bool has(std::int64_t row, std::int64_t column) const {
    return row >= top && row < top + rows && column >= left && column < left + columns;
  }
};

/// The values `first + row * down + column * across`.
struct slope {
  std::int64_t first = 0, down = 0, across = 0;

  float operator()(std::int64_t row, std::int64_t column) const {
    return static_cast<float>(first + (row * down) + (column * across));
  }
  slope from(box part) const { return {first + (part.top * down) + (part.left * across), down, across}; }
  slope transposed() const { return {first, across, down}; }
};

/// One slope, with another in a box.
struct picture {
  slope outside;
  box where{};
  slope inside{};

  picture(slope all) : outside(all) {}
  picture(slope around, box part, slope within) : outside(around), where(part), inside(within) {}

  float operator()(std::int64_t row, std::int64_t column) const {
    return where.has(row, column) ? inside(row - where.top, column - where.left) : outside(row, column);
  }
};

/// Views need no memory, so this is no step.
template <handle Parent>
matrix<typename Parent::device_type, typename Parent::element_type> cut(const Parent& parent, box part) {
  return slice(parent, {part.top, part.left}, {part.rows, part.columns}).value();
}

template <handle Parent>
auto whole(const Parent& parent) {
  return cut(parent, {0, 0, parent.extent(0), parent.extent(1)});
}

template <class T, class Device>
void paint(const mapping<T, strided_nd<2>, Device>& mapped, const picture& values) {
  for (std::int64_t row = 0; row < mapped.extent(0); ++row) {
    T* const first = mapped.data() + (row * mapped.stride(0));
    const std::int64_t step = mapped.stride(1);
    for (std::int64_t column = 0, end = mapped.extent(1); column < end; ++column) {
      first[column * step] = static_cast<T>(values(row, column));
    }
  }
}

template <class T, class Device>
bool shows(const mapping<T, strided_nd<2>, Device>& mapped, const picture& values) {
  for (std::int64_t row = 0; row < mapped.extent(0); ++row) {
    const T* const first = mapped.data() + (row * mapped.stride(0));
    const std::int64_t step = mapped.stride(1);
    for (std::int64_t column = 0, end = mapped.extent(1); column < end; ++column) {
      if (static_cast<float>(first[column * step]) != values(row, column)) return false;
    }
  }
  return true;
}

template <class Device, class T>
void write(trial& t, const matrix<Device, T>& to, const picture& values,
           const trial::place& where = trial::place::current()) {
  const auto through_mapping = [&]() -> result<void> {
    auto mapped = map(to, access::write);
    HAFT_TRY(mapped);
    paint(*mapped, values);
    return mapped->end();
  };
  t.step(through_mapping, where);
}

/// It leaves the mapping to its destructor.
template <class Device, class T>
void expect_values(trial& t, const matrix<Device, T>& of, const picture& values,
                   const trial::place& where = trial::place::current()) {
  t.expect(shows(t.step([&] { return map(of, access::read); }, where), values), where);
}

/// A step that writes `to`, which has the values `before`. If it fails they are still there, unless a driver failed:
/// then they are put back.
template <class Device, class Call>
auto overwrite(trial& t, const matrix<Device>& to, const picture& before, Call call,
               const trial::place& where = trial::place::current()) {
  const auto restore_or_check = [&] {
    if (t.is_fault_of_driver()) write(t, to, before, where);
    expect_values(t, to, before, where);
  };
  return t.step(call, restore_or_check, where);
}

/// A view is all that holds the new root.
template <class Device, class T = float>
matrix<Device, T> new_matrix(trial& t, const typename Device::context& in, std::int64_t rows, std::int64_t columns,
                             const picture& values, const allocator& from = {},
                             const trial::place& where = trial::place::current()) {
  const dense_nd<2> shape{rows, columns};
  auto made = whole(t.step([&] { return allocate<T, Device>(in, shape, {.allocator = from}); }, where));
  write(t, made, values, where);
  return made;
}

}  // namespace haft::test::faults
