// A `narrow_job` as plain nested loops. An axis in blocks becomes two loops, and only the outer one steps through the
// scales. So the host and the GPUs need no notion of a block, and GGUF's formats are only strides.
#pragma once

#include <haft/detail/copy/narrow_job.hpp>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstdlib>

namespace haft::detail {

/// An offset or a step in elements for each operand of a job. Without scales, the third counts a conversion's channels.
struct narrow_place : std::array<std::int64_t, 4> {
  narrow_place after(const narrow_place& step, std::int64_t count) const noexcept {
    narrow_place made = *this;
    for (std::size_t k = 0; k < size(); ++k) made[k] += step[k] * count;
    return made;
  }
};

struct narrow_loop {
  std::int64_t extent = 1;
  narrow_place step{};

  bool keeps_scale() const noexcept { return step[narrow_job::scales] == 0 && step[narrow_job::zero_points] == 0; }

  /// Whether `outer` starts where this loop would go next.
  bool runs_into(const narrow_loop& outer) const noexcept {
    return outer.step.after(step, -1) == narrow_place{}.after(step, extent - 1);
  }
};

/// The innermost loop comes first, and none has extent 1.
struct narrow_nest {
  std::array<narrow_loop, 2 * max_rank> loops{};
  std::size_t rank = 0;
  narrow_place origin{};

  void add(const narrow_loop& outer) noexcept {
    if (outer.extent != 1) loops[rank++] = outer;
  }

  /// Removes a loop. Where there is none, it gives a loop of one step.
  narrow_loop take(std::size_t index) noexcept {
    if (index >= rank) return {};
    const narrow_loop taken = loops[index];
    for (; index + 1 < rank; ++index) loops[index] = loops[index + 1];
    loops[--rank] = {};
    return taken;
  }

  std::int64_t count() const noexcept {
    std::int64_t product = 1;
    for (std::size_t k = 0; k < rank; ++k) product *= loops[k].extent;
    return product;
  }

  /// Puts the loops in the order of one operand's memory, all running up it, and joins those that can be one.
  void sort_by(std::size_t role) noexcept {
    narrow_nest sorted{.origin = origin};
    while (rank != 0) {
      const auto is_finer = [role](const narrow_loop& a, const narrow_loop& b) {
        return std::abs(a.step[role]) < std::abs(b.step[role]);
      };
      narrow_loop next =
          take(static_cast<std::size_t>(std::min_element(loops.data(), loops.data() + rank, is_finer) - loops.data()));
      if (next.step[role] < 0) {
        sorted.origin = sorted.origin.after(next.step, next.extent - 1);
        next.step = narrow_place{}.after(next.step, -1);
      }
      if (sorted.rank != 0 && sorted.loops[sorted.rank - 1].runs_into(next)) {
        sorted.loops[sorted.rank - 1].extent *= next.extent;
      } else {
        sorted.add(next);
      }
    }
    *this = sorted;
  }

  /// Removes the loops within a block, and gives them in the order of the source's memory.
  narrow_nest take_block() noexcept {
    narrow_nest inner;
    for (std::size_t k = rank; k-- > 0;) {
      if (loops[k].keeps_scale()) inner.add({loops[k].extent, {{take(k).step[narrow_job::source]}}});
    }
    inner.sort_by(narrow_job::source);
    return inner;
  }

  /// The part in which one loop runs over [begin, end) only. That loop stays, even with an extent of 1.
  narrow_nest part(std::size_t index, std::int64_t begin, std::int64_t end) const noexcept {
    narrow_nest made = *this;
    made.origin = origin.after(loops[index].step, begin);
    made.loops[index].extent = end - begin;
    return made;
  }

  /// Calls `visit(place)` for each step of the loops, which start `from` further on.
  template <class Visit>
  void for_each(const narrow_place& from, Visit visit) const {
    std::array<std::int64_t, 2 * max_rank> index{};
    for (narrow_place at = origin.after(from, 1);;) {
      visit(at);
      std::size_t level = 0;
      for (; level < rank && ++index[level] == loops[level].extent; ++level) {
        at = at.after(loops[level].step, 1 - std::exchange(index[level], 0));
      }
      if (level == rank) return;
      at = at.after(loops[level].step, 1);
    }
  }
};

/// Calls `visit(nest)`, which gives a `result<void>`, for each piece of a job. Where the last block of an axis is
/// shorter than the others, it is in a piece of its own.
template <class Visit>
result<void> for_each_piece(const narrow_job& job, Visit visit) {
  const std::span<const std::int64_t> extents = job[narrow_job::destination].layout.extents;
  const auto block_of = [&](std::size_t axis) {
    return job.block.empty() ? 1 : std::min(job.block[axis], extents[axis]);
  };
  unsigned uneven = 0;
  for (std::size_t axis = 0; axis < extents.size(); ++axis)
    uneven |= extents[axis] % block_of(axis) != 0 ? 1U << axis : 0;

  for (unsigned last = uneven;; last = (last - 1) & uneven) {  // each subset of the uneven axes
    narrow_nest nest;
    for (std::size_t axis = 0; axis < extents.size(); ++axis) {
      if (extents[axis] == 1) continue;
      const std::int64_t block = block_of(axis);
      const std::int64_t whole = extents[axis] / block;
      const narrow_place within{
          {job[narrow_job::source].layout.strides[axis], job[narrow_job::destination].layout.strides[axis]}};
      narrow_place between{};
      if (extents[axis] > block) {
        between = between.after(within, block);
        for (std::size_t k = narrow_job::scales; k < job.count; ++k) between[k] = job[k].layout.strides[axis];
        const element_conversion& conversion = job.request.conversion;
        if (conversion.has_lists() && conversion.axis == to_index(axis)) between[narrow_job::scales] = 1;
      }
      const bool is_last = (last >> axis & 1U) != 0;
      if (is_last) nest.origin = nest.origin.after(between, whole);
      nest.add({is_last ? extents[axis] % block : block, within});
      nest.add({is_last ? 1 : whole, between});
    }
    HAFT_TRY(visit(nest));
    if (last == 0) return {};
  }
}

}  // namespace haft::detail
