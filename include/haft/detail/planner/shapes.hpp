// Families as rigid shapes in the plane of steps and bytes, each of which can only slide up and down.
#pragma once

#include <haft/detail/planner/outlines.hpp>
#include <haft/detail/planner/slice_index.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace haft::detail::planner {

/// A rectangle of a shape.
struct piece {
  window life;
  index shape = 0;
  std::size_t bottom = 0;  ///< From the offset of the shape.
  std::size_t top = 0;
};

/// A family of at least one byte.
struct shape {
  index request = 0;  ///< Its root.
  std::size_t bytes = 0;
  std::size_t alignment = 1;
  window life = nowhere;
  std::vector<index> pieces{};
};

class shape_set {
 public:
  explicit shape_set(const outlines& families) : lives_(lives_of(families)), slices_(lives_) {
    std::vector<index> shape_of_patch;
    for (const patch& each : families.patches) {
      const buffer_request& box = families.boxes[each.root];
      if (shapes.empty() || shapes.back().request != each.root) shapes.push_back({each.root, box.bytes, box.alignment});
      shape_of_patch.push_back(count() - 1);
      largest_alignment = std::max(largest_alignment, box.alignment);
    }
    for (const block& each : lives_.blocks) {
      const patch& source = families.patches[each.request];
      shape& owner = shapes[shape_of_patch[each.request]];
      owner.pieces.push_back(static_cast<index>(pieces.size()));
      owner.life.include(each.life);
      pieces.push_back({each.life, shape_of_patch[each.request], source.offset, source.offset + source.bytes});
    }
  }

  std::vector<shape> shapes;
  std::vector<piece> pieces;  ///< In the order of `life.first`.
  std::size_t largest_alignment = 1;

  index count() const noexcept { return static_cast<index>(shapes.size()); }

  /// Visits the pieces of other shapes that are alive together with this one, and gives the steps that took.
  template <class Visit>
  std::uint64_t for_each_beside(const piece& one, Visit visit) const {
    const index from = slices_.begun_before(one.life.first);
    const index to = slices_.begun_before(one.life.last);
    std::uint64_t steps = 4 + to - from;
    for (const index id : slices_.around(one.life.first)) {
      if (id >= from) break;
      ++steps;
      if (pieces[id].life.last > one.life.first && pieces[id].shape != one.shape) visit(pieces[id]);
    }
    for (index id = from; id < to; ++id) {
      if (pieces[id].shape != one.shape) visit(pieces[id]);
    }
    return steps;
  }

 private:
  /// Only the slices are wanted, so each patch counts as one byte, and nothing can overflow.
  static problem lives_of(const outlines& families) {
    std::vector<buffer_request> lives;
    lives.reserve(families.patches.size());
    for (const patch& each : families.patches) lives.push_back({each.begin, each.end, 1});
    return *make_problem(lives);
  }

  problem lives_;
  slice_index slices_;
};

}  // namespace haft::detail::planner
