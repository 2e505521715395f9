// The model of a layout: no strides, but a list that says where each element is.
#pragma once

#include <array>
#include <cstddef>
#include <vector>

namespace haft::test::model {

using triple = std::array<int, 3>;
using permutation = std::array<std::size_t, 3>;

/// Calls `visit(i, j, k)` for each index, in row-major order.
template <class Visit>
void for_each_index(const triple& extents, Visit visit) {
  for (int i = 0; i < extents[0]; ++i) {
    for (int j = 0; j < extents[1]; ++j) {
      for (int k = 0; k < extents[2]; ++k) visit(i, j, k);
    }
  }
}

/// A root's layout.
struct shape {
  triple extents{};
  triple strides{};

  /// From its first element to its last.
  int span() const {
    return ((extents[0] - 1) * strides[0]) + ((extents[1] - 1) * strides[1]) + ((extents[2] - 1) * strides[2]) + 1;
  }
};

/// The arguments of a slice.
struct cut {
  triple origin{};
  triple extents{};
  triple steps{};
};

struct box {
  triple extents{};
  std::vector<int> cells{};  // for each element in row-major order, its distance from the root's first

  static box of(const shape& root) {
    return listed(root.extents, [&](int i, int j, int k) {
      return (i * root.strides[0]) + (j * root.strides[1]) + (k * root.strides[2]);
    });
  }

  bool is_dense() const {
    for (std::size_t nth = 1; nth < cells.size(); ++nth) {
      if (cells[nth] != cells[nth - 1] + 1) return false;
    }
    return true;
  }

  box sliced(const cut& by) const {
    return listed(by.extents, [&](int i, int j, int k) {
      return at(by.origin[0] + (i * by.steps[0]), by.origin[1] + (j * by.steps[1]), by.origin[2] + (k * by.steps[2]));
    });
  }

  box flipped(std::size_t axis) const {
    cut backwards{{0, 0, 0}, extents, {1, 1, 1}};
    backwards.origin[axis] = extents[axis] - 1;
    backwards.steps[axis] = -1;
    return sliced(backwards);
  }

  box permuted(const permutation& order) const {
    return listed({extents[order[0]], extents[order[1]], extents[order[2]]}, [&](int i, int j, int k) {
      triple old{};
      old[order[0]] = i;
      old[order[1]] = j;
      old[order[2]] = k;
      return at(old[0], old[1], old[2]);
    });
  }

 private:
  template <class Where>
  static box listed(const triple& lengths, Where where) {
    const int count = lengths[0] * lengths[1] * lengths[2];
    box made{lengths, std::vector<int>(static_cast<std::size_t>(count))};
    int* next = made.cells.data();
    for_each_index(lengths, [&](int i, int j, int k) { *next++ = where(i, j, k); });
    return made;
  }

  int at(int i, int j, int k) const {
    const int nth = (((i * extents[1]) + j) * extents[2]) + k;
    return cells[static_cast<std::size_t>(nth)];
  }
};

}  // namespace haft::test::model
