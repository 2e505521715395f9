// How one copy will run: its tile, the tile's kernel, and the loops around it.
#pragma once

#include <haft/detail/host_copy/kernels/kernel_set.hpp>
#include <haft/detail/host_copy/kernels/masked.hpp>
#include <haft/detail/host_copy/kernels/pattern.hpp>
#include <haft/detail/host_copy/kernels/tile.hpp>
#include <haft/detail/host_copy/kernels/transpose.hpp>
#include <haft/detail/host_copy/loop_nest.hpp>

#include <array>
#include <cstddef>

namespace haft::detail::engine {

/// What the scheduler needs to know besides the loops.
struct copy_traits {
  std::ptrdiff_t source_size;  ///< Of an element.
  std::ptrdiff_t destination_size;
  bool converts;
  bool streams;
  const kernel_set* kernels;
  /// Whether a vector may be loaded across the gaps in pixels. Their bytes are dropped unseen, so it does no harm if
  /// another thread is writing them. But a race detector cannot know that, and is to see only the elements read.
  bool reads_gaps = !HAFT_DETAIL_THREAD_SANITIZER;
  bool cache_is_distant = has_distant_cache();
};

/// A loop that advances by a tile. If it is cut at all, `chunk` is at least `2 * least - 1`, so that no tile need have
/// fewer than `least` steps.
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

constexpr bool is_buffered(route path) noexcept { return path == route::scattered || path == route::staged; }

/// Holds no pointer into itself or to a tensor, so it can be kept, copied and shared among threads.
struct schedule {
  /// The most that a tile holds. It is to fit in the second level of cache, on both sides.
  static constexpr std::ptrdiff_t tile_bytes = std::ptrdiff_t{64} << 10;
  /// The most where it goes through a buffer.
  static constexpr std::ptrdiff_t buffer_bytes = std::ptrdiff_t{32} << 10;
  /// What fits in the first level of cache with room to spare: a tile to convert and stream, or a copy that needs no
  /// tiles.
  static constexpr std::ptrdiff_t near_bytes = std::ptrdiff_t{16} << 10;
  /// In a smaller copy, the order of accesses matters little.
  static constexpr std::ptrdiff_t cached_bytes = std::ptrdiff_t{128} << 10;

  static constexpr std::ptrdiff_t max_table_rows = 512;
  static constexpr std::ptrdiff_t table_slack = 3;  ///< `store_rows` looks up four rows at a time.

  /// One side of the tile. Its rows are `inner` for each step of its loop.
  struct side {
    tile_rows rows;
    std::size_t loop;
    std::ptrdiff_t inner;
    std::ptrdiff_t spare;  ///< The last rows, which the kernel must leave to `spare_kernel`.

    bool is_listed() const noexcept { return inner > 1; }
  };

  /// One loop of a tile, as one side sees it.
  struct tile_axis {
    std::ptrdiff_t step;
    std::ptrdiff_t extent;
    std::size_t cut;  ///< Which of the tile's three loops it is: down, across or the layers. Else 3, and it is whole.
  };

  /// What `look_ahead` is told of a tile. The axes are sorted by the length of their steps.
  struct footprint {
    std::array<tile_axis, max_rank> axes;
    std::size_t rank;
    std::ptrdiff_t cell;
  };

  route path;
  bool joins;    ///< Whether each tile is one piece of a long run of elements, and is moved as one cell.
  bool gathers;  ///< Whether the source rows are first copied side by side into a buffer.
  bool streams;  ///< Whether the tile kernel itself writes past the cache.
  bool aligns;   ///< Whether to shorten the first tile of each row, so that the others start on cache lines.
  std::ptrdiff_t band_lines;  ///< As in `tile`, for the tiles that stream.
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

  /// Where the source is gathered, how many of its rows follow on from each other.
  std::ptrdiff_t source_rows_per_run;

  position origin;
  std::array<tile_loop, max_rank + 3> loops;  ///< Innermost first.
  std::size_t rank;
  bool is_one_tile;
  std::ptrdiff_t strip;      ///< The first loop takes so many steps before the second runs through.
  std::ptrdiff_t lookahead;  ///< How many tiles ahead to prefetch; 0 for none.
  footprint read;            ///< Set only if it prefetches, as `written` is.
  footprint written;

  lane_layout lanes;
  pattern shuffles;
  masked_period period;
  std::array<std::ptrdiff_t, max_table_rows> source_offsets;
  std::array<std::ptrdiff_t, max_table_rows + table_slack> destination_offsets;
  std::array<std::ptrdiff_t, max_table_rows> index_offsets;

  bool is_buffered() const noexcept { return engine::is_buffered(path); }
};

}  // namespace haft::detail::engine
