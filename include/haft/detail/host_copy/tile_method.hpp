// What the choice of a kernel looks at, and what it gives.
#pragma once

#include <haft/detail/host_copy/schedule.hpp>
#include <haft/detail/host_copy/tile_loops.hpp>

#include <cstddef>
#include <cstdint>

namespace haft::detail::engine {

/// A copy as loops around a cell.
struct cell_copy {
  const tile_loops& loops;
  const copy_traits& traits;
  std::ptrdiff_t cell_elements;
  std::ptrdiff_t cell;  ///< In bytes of the source.
  std::int64_t bytes;   ///< How many the copy reads.

  /// A smaller copy is over before a pattern is compiled or a buffer has paid.
  bool is_worth_effort() const noexcept { return bytes >= 4096; }
  std::ptrdiff_t destination_cell() const noexcept { return cell_elements * traits.destination_size; }
};

/// What a kernel asks of the rows of one side of a tile.
struct row_needs {
  std::ptrdiff_t least = 1;  ///< The fewest that it takes.
  std::ptrdiff_t spare = 0;  ///< The last ones, which it leaves to the kernel for single cells.
};

/// How each tile is moved. `schedule` explains the members that it has too.
struct tile_method {
  route path;
  tile_kernel kernel;
  std::ptrdiff_t cell_elements;
  row_needs source_rows{};
  row_needs destination_rows{};
  bool gathers = false;
  bool streams = false;
  bool joins = false;
  std::ptrdiff_t band_lines = 1;
  lane_layout lanes{};

  /// The same with a kernel that asks as much of both sides.
  tile_method with(tile_kernel other, row_needs rows) const noexcept {
    tile_method made = *this;
    made.kernel = other;
    made.source_rows = made.destination_rows = rows;
    return made;
  }
};

}  // namespace haft::detail::engine
