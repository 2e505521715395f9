// Pairs of layouts for tests and benchmarks of the copy, and the plain index loop that says what a copy must do.
#pragma once

#include <haft/layout/geometry.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <random>
#include <string>
#include <vector>

namespace haft::test {

using int64s = std::vector<std::int64_t>;

/// The strides of a packed tensor whose axes lie in memory in this order, outermost first.
inline int64s packed_strides(const int64s& extents, const int64s& order) {
  int64s strides(extents.size());
  std::int64_t stride = 1;
  for (std::size_t k = order.size(); k-- > 0;) {
    const auto axis = static_cast<std::size_t>(order[k]);
    strides[axis] = stride;
    stride *= extents[axis];
  }
  return strides;
}

inline int64s identity_order(std::size_t rank) {
  int64s order(rank);
  std::iota(order.begin(), order.end(), 0);
  return order;
}

inline int64s packed_strides(const int64s& extents) { return packed_strides(extents, identity_order(extents.size())); }

struct layout_pair {
  int64s extents;
  int64s source_strides;
  int64s destination_strides;

  /// A packed source with these extents, whose axis `order[k]` becomes axis k of a packed destination.
  static layout_pair permuted(const int64s& extents, const int64s& order) {
    return {extents, packed_strides(extents), packed_strides(extents, order)};
  }

  geometry from() const { return {extents, source_strides}; }
  geometry to() const { return {extents, destination_strides}; }

  std::string describe() const {
    const auto list = [](const int64s& values) {
      std::string text;
      for (const std::int64_t value : values) text.append(text.empty() ? "" : ",").append(std::to_string(value));
      return '[' + text + ']';
    };
    return list(extents) + " strides " + list(source_strides) + " to " + list(destination_strides);
  }

  /// Calls `visit(source offset, destination offset, index)` for every element.
  template <class Visit>
  void for_each(Visit visit) const {
    int64s index(extents.size());
    // Pointers, since an unoptimised build would spend most of its time in the vectors' accessors.
    const std::size_t rank = extents.size();
    const std::int64_t* const extent = extents.data();
    const std::int64_t* const read_stride = source_strides.data();
    const std::int64_t* const written_stride = destination_strides.data();
    std::int64_t* const at = index.data();
    std::int64_t read = 0;
    std::int64_t written = 0;
    for (std::int64_t left = to().count(); left > 0; --left) {
      visit(static_cast<std::ptrdiff_t>(read), static_cast<std::ptrdiff_t>(written), index);
      for (std::size_t axis = rank; axis-- > 0;) {
        const std::int64_t move = at[axis] + 1 < extent[axis] ? 1 : -at[axis];
        at[axis] += move;
        read += move * read_stride[axis];
        written += move * written_stride[axis];
        if (move == 1) break;
      }
    }
  }
};

/// Gives the same numbers with every standard library, which the standard's distributions do not.
class dice {
 public:
  explicit dice(std::uint64_t seed) : engine_(seed) {}

  std::uint64_t bits() { return engine_(); }
  std::int64_t between(std::int64_t low, std::int64_t high) {
    return low + static_cast<std::int64_t>(engine_() % static_cast<std::uint64_t>(high - low + 1));
  }
  std::size_t below(std::size_t count) { return static_cast<std::size_t>(engine_() % count); }
  bool one_in(std::size_t chances) { return below(chances) == 0; }

  int64s order(std::size_t rank) {
    int64s axes = identity_order(rank);
    for (std::size_t k = rank; k > 1; --k) std::swap(axes[k - 1], axes[below(k)]);
    return axes;
  }

 private:
  std::mt19937_64 engine_;
};

}  // namespace haft::test
