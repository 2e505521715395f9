// How one copy will run: its tile, the tile's kernel, and the loops around it.
#pragma once

#include <haft/copy/kernel_set.hpp>
#include <haft/copy/loop_nest.hpp>
#include <haft/copy/pattern.hpp>
#include <haft/copy/tile.hpp>
#include <haft/copy/transpose_kernels.hpp>

#include <array>
#include <cstddef>

namespace haft::detail {

/// A loop that advances by a tile. Its last tile is moved back if it would have fewer than `least` steps.
struct tile_loop {
  std::ptrdiff_t extent;
  position step;  ///< In bytes on both sides.
  std::ptrdiff_t chunk;
  std::ptrdiff_t least;
};

/// How a tile gets from the source to the destination.
enum class route {
  direct,     ///< The tile kernel writes the destination.
  scattered,  ///< The tile kernel writes a buffer, whose rows are then copied to their places.
  staged,     ///< The tile kernel writes a buffer, whose rows are then converted or streamed.
  straight,   ///< Each cell is long enough to be converted or streamed from where it is.
};

/// Holds no pointer into itself or to a tensor, so it can be kept, copied and shared among threads.
struct schedule {
  /// The most that a tile holds. A tile and the next, on both sides, are to fit in the second level of cache.
  static constexpr std::ptrdiff_t tile_bytes = 65536;
  static constexpr std::ptrdiff_t buffer_bytes = 32768;  ///< The most, where it goes through a buffer on the stack.
  static constexpr std::ptrdiff_t near_bytes = 16384;    ///< The most to convert, which should stay in the first level.
  static constexpr std::ptrdiff_t max_table_rows = 512;
  static constexpr std::ptrdiff_t table_slack = 3;  ///< `store_rows` looks up four rows at a time.

  /// One side of the tile. Its rows are `inner` for each step of its loop.
  struct side {
    tile_rows rows;
    std::size_t loop;
    std::ptrdiff_t inner;
    std::ptrdiff_t spare;  ///< The last rows, which the kernel must leave to `spare_kernel`.
    bool listed;           ///< Whether the rows are in a table.
  };

  route path;
  bool gathers;  ///< Whether the source rows are first copied side by side into a buffer.
  bool streams;  ///< Whether the tile kernel itself writes past the cache.
  bool aligns;   ///< Whether to shorten the first tile of each row, so that the others start on cache lines.
  const kernel_set* kernels;
  tile_kernel kernel;
  tile_kernel spare_kernel;
  std::ptrdiff_t cell_elements;
  std::ptrdiff_t cell;  ///< In bytes of the source, and of the buffer.
  std::ptrdiff_t destination_cell;
  side from;
  side to;
  std::size_t layer_loop;
  std::ptrdiff_t index_pitch;  ///< `position::index` from one destination row to the next, where they are not listed.

  /// Where the tile kernel writes a buffer, the destination's side there. It is in the destination's order.
  tile_rows buffered;
  std::ptrdiff_t rows_per_run;  ///< How many rows follow on from each other in the destination; negative if backwards.
  bool layers_extend_rows;      ///< Whether each row goes on in the next layer.

  position origin;
  std::array<tile_loop, max_rank + 3> loops;  ///< Innermost first.
  std::size_t rank;
  std::ptrdiff_t strip;      ///< The first loop takes so many steps before the second runs through.
  std::ptrdiff_t lookahead;  ///< How many tiles ahead to prefetch.

  lane_layout lanes;
  pattern shuffles;
  std::array<std::ptrdiff_t, max_table_rows> source_offsets;
  std::array<std::ptrdiff_t, max_table_rows + table_slack> destination_offsets;
  std::array<std::ptrdiff_t, max_table_rows> index_offsets;
};

}  // namespace haft::detail
