// The unit of work of every kernel that moves bytes.
#pragma once

#include <haft/detail/host_copy/kernels/look_ahead.hpp>
#include <haft/detail/host_copy/kernels/vectors.hpp>

#include <cstddef>
#include <utility>

namespace haft::detail::engine {

/// The rows of one side of a tile. Along a row the cells are evenly spaced. The rows themselves are evenly spaced, or
/// lie wherever a table says, which lets several short axes act as one long one. All distances are in bytes.
struct tile_rows {
  std::ptrdiff_t count;
  std::ptrdiff_t step;            ///< From a cell to the next in its row.
  std::ptrdiff_t pitch;           ///< From a row to the next; 0 where there is a table.
  const std::ptrdiff_t* offsets;  ///< The table, or null.
  std::ptrdiff_t layer;           ///< From a layer to the next.

  std::ptrdiff_t operator[](std::ptrdiff_t row) const noexcept {
    return offsets != nullptr ? offsets[row] : row * pitch;
  }
};

struct lane_layout;
struct masked_period;
struct pattern;

/// A matrix of cells to transpose: cell j of source row i becomes cell i of destination row j. A cell is as many bytes
/// as lie together on both sides, from one element to the whole tensor. Where the matrix is small, a tile is several
/// layers of it.
struct tile {
  const std::byte* source;
  std::byte* destination;
  tile_rows from;
  tile_rows to;
  std::ptrdiff_t cell;
  std::ptrdiff_t layers;
  look_ahead* ahead = nullptr;
  bool streams = false;  ///< Whether the kernel may write past the cache. Then all destination rows start on a line.
  /// How many lines of a destination row a transposition finishes before it goes on to the next row.
  std::ptrdiff_t band_lines = 1;
  const lane_layout* lanes = nullptr;     ///< For the kernels that split and merge.
  const pattern* shuffles = nullptr;      ///< For the kernel that follows a pattern.
  const masked_period* period = nullptr;  ///< For the masked kernel.

  /// What is left without the first `i` source rows and the first `j` destination rows.
  tile without(std::ptrdiff_t i, std::ptrdiff_t j) const noexcept {
    tile rest = *this;
    rest.source += (i * from.pitch) + (j * from.step);
    rest.destination += (j * to.pitch) + (i * to.step);
    rest.from.count -= i;
    rest.to.count -= j;
    if (from.offsets != nullptr) rest.from.offsets += i;
    if (to.offsets != nullptr) rest.to.offsets += j;
    return rest;
  }
};

using tile_kernel = void (*)(const tile&) noexcept;

/// Makes a kernel of a `Layer::move(work, source, destination)` that moves one layer.
template <class Layer>
struct each_layer {
  template <class Isa>
  HAFT_DETAIL_INLINE static void run(const tile& shared) noexcept {
    const tile work = shared;  // a store of bytes could change the original, for all the compiler knows
    for (std::ptrdiff_t k = 0; k < work.layers; ++k) {
      Layer::template move<Isa>(work, work.source + (k * work.from.layer), work.destination + (k * work.to.layer));
    }
  }
};

/// Elements that lie side by side both where they are read and where they are written.
struct element_run {
  const std::byte* source;
  std::byte* destination;
  std::ptrdiff_t count;
  look_ahead* ahead = nullptr;
};

/// The start of the block after the one at `at`, or `count` after the last. The last block is moved back to end at
/// `count`, so it does a few cells again, and no kernel needs code for a partial block.
HAFT_DETAIL_INLINE std::ptrdiff_t next_block(std::ptrdiff_t at, std::ptrdiff_t block, std::ptrdiff_t count) noexcept {
  const std::ptrdiff_t next = at + block;
  if (next + block <= count) [[likely]] {
    return next;
  }
  return next < count ? count - block : count;
}

/// The same blocks, for loops that move pointers along.
class block_steps {
 public:
  HAFT_DETAIL_INLINE block_steps(std::ptrdiff_t count, std::ptrdiff_t block) noexcept
      : left_(count - block), block_(block) {}

  /// How far it is to the next block, or 0 after the last.
  HAFT_DETAIL_INLINE std::ptrdiff_t next() noexcept {
    if (left_ < block_) [[unlikely]] {
      return std::exchange(left_, 0);
    }
    left_ -= block_;
    return block_;
  }

 private:
  std::ptrdiff_t left_;
  std::ptrdiff_t block_;
};

/// The same blocks in stretches, with a report to `look_ahead` before each. That keeps the call out of the innermost
/// loop, where it would cost registers even in a copy that never makes it:
///
///     for (paced_steps steps{...}; steps.start_stretch();) {
///       do { move a block; move the pointers by steps.next(); } while (steps.is_in_stretch());
///     }
class paced_steps {
 public:
  /// A block moves so many bytes.
  HAFT_DETAIL_INLINE paced_steps(std::ptrdiff_t count, std::ptrdiff_t block, look_ahead* ahead,
                                 std::ptrdiff_t bytes) noexcept
      : left_(count - block), block_(block), ahead_(ahead), bytes_(bytes) {}

  HAFT_DETAIL_INLINE bool start_stretch() noexcept {
    if (left_ < 0) return false;
    if (ahead_ != nullptr) {
      stop_ = left_;
      std::ptrdiff_t bytes = 0;
      for (; bytes < look_ahead::interval && stop_ > 0; bytes += bytes_) stop_ -= block_;
      ahead_->report(stop_ > 0 ? bytes : bytes + bytes_);
      if (stop_ <= 0) stop_ = -1;
    }
    return true;
  }

  HAFT_DETAIL_INLINE std::ptrdiff_t next() noexcept {
    if (left_ < block_) [[unlikely]] {
      return std::exchange(left_, left_ == 0 ? -1 : 0);
    }
    left_ -= block_;
    return block_;
  }

  HAFT_DETAIL_INLINE bool is_in_stretch() const noexcept { return left_ > stop_; }

 private:
  std::ptrdiff_t left_;  // after this block; -1 after the last
  std::ptrdiff_t stop_ = -1;
  std::ptrdiff_t block_;
  look_ahead* ahead_;
  std::ptrdiff_t bytes_;
};

}  // namespace haft::detail::engine
