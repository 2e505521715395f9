// Decides whether and how the vector kernels can transpose a tile, and makes their byte shuffles.
#pragma once

#include <haft/detail/host_copy/kernels/kernel_set.hpp>
#include <haft/detail/host_copy/kernels/transpose.hpp>
#include <haft/detail/host_copy/loop_nest.hpp>

#include <bit>
#include <cstddef>
#include <cstdint>

namespace haft::detail::engine {

/// The side of a tile that a kernel reaches through windows. Distances are in bytes.
struct windowed_side {
  std::ptrdiff_t cell;
  std::ptrdiff_t cells;   ///< In a row.
  std::ptrdiff_t step;    ///< From cell to cell; positive.
  std::ptrdiff_t pitch;   ///< From a row to the one `period` rows on, wherever it is; 0 if a window must not go there.
  std::ptrdiff_t period;  ///< 1 unless the windows are read unshuffled.
};

/// A window may reach past the cells that it is for, but only towards other cells of the tile, and not over the end of
/// a row of the tensor. So the last few rows, or the last cell of each row, may have to be moved one by one.
struct window_fit {
  std::ptrdiff_t ways = 0;  ///< 0 where windows cannot be used.
  std::ptrdiff_t spare_rows = 0;
  std::ptrdiff_t spare_cells = 0;
  lane_layout layout{};

  /// The kernel for this fit among those for 2, 4, 8 and 16 ways.
  tile_kernel choose(const kernel_family& kernels) const noexcept {
    return ways == 0 ? nullptr : kernels[static_cast<std::size_t>(std::countr_zero(static_cast<unsigned>(ways)) - 1)];
  }
};

enum class window_use { read, read_unshuffled, write };

/// Cells are 1, 2, 4 or 8 bytes. Windows are written only where cells have no gaps between them. Cells that overlap,
/// as those of a sliding window in a source do, are more than a lane has room for.
inline window_fit fit_windows(const windowed_side& side, window_use use) noexcept {
  const auto [cell, cells, step, pitch, period] = side;
  const int shift = std::countr_zero(static_cast<unsigned>(cell));
  const std::ptrdiff_t row_bytes = ((cells - 1) * step) + cell;
  if (step < cell || step + cell > lane_bytes || (step != cell && use != window_use::read)) return {};

  window_fit fit{lane_bytes >> shift, 0, 0, {{}, 1, cells, 0}};
  lane_layout& layout = fit.layout;
  if (row_bytes >= lane_bytes) {  // a window is a piece of a row
    layout.cells = step == cell ? fit.ways : ((lane_bytes - cell) / step) + 1;
    fit.spare_cells = ((layout.cells - 1) * step) + cell < lane_bytes ? 1 : 0;
  } else {  // a window is as many whole rows as fit, and spills towards the rows that follow
    const std::ptrdiff_t distance = magnitude(pitch);
    if (distance == 0 || distance - row_bytes >= lane_bytes) return {};
    if (use == window_use::write && distance != row_bytes) return {};
    if (use == window_use::read_unshuffled && pitch < 0) return {};
    while (use != window_use::read_unshuffled && fit.ways >= 2 * cells &&
           ((2 * layout.rows - 1) * distance) + row_bytes <= lane_bytes) {
      fit.ways /= 2;
      layout.rows *= 2;
    }
    const std::ptrdiff_t spill = lane_bytes - row_bytes - ((layout.rows - 1) * distance);
    fit.spare_rows = (spill + distance - 1) / distance * period;
    layout.start = pitch < 0 ? row_bytes - lane_bytes : 0;
  }

  if (use == window_use::read_unshuffled) return fit;
  std::size_t in_units = 0;
  for (std::ptrdiff_t column = 0; column < layout.cells; ++column) {
    for (std::ptrdiff_t row = 0; row < layout.rows; ++row) {
      auto in_window = static_cast<std::size_t>((column * step) + (row * pitch) - layout.start);
      for (std::ptrdiff_t byte = 0; byte < cell; ++byte, ++in_units, ++in_window) {
        const bool writes = use == window_use::write;
        layout.picks[writes ? in_window : in_units] = static_cast<std::uint8_t>(writes ? in_units : in_window);
      }
    }
  }
  return fit;
}

}  // namespace haft::detail::engine
