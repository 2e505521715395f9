// Runs the simplest small copies without a schedule, which would take as long to make as they take to run.
#pragma once

#include <haft/copy/copy_report.hpp>
#include <haft/detail/host_copy/kernels/kernel_set.hpp>
#include <haft/detail/host_copy/loop_nest.hpp>

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstring>
#include <utility>

namespace haft::detail::engine {

/// Moves elements of `size` bytes if the nest is one tile of large cells, or one that vectors can transpose as it is.
/// Returns whether it did. The pointers are to the elements at (0, ..., 0), and the tensors do not overlap.
/// Given a report, it only adds to that.
inline bool take_shortcut(const loop_nest& nest, std::ptrdiff_t size, const kernel_set& kernels,
                          const std::byte* source, std::byte* destination, copy_report* report) noexcept {
  constexpr std::ptrdiff_t most_bytes = 4096;
  if (nest.rank > 3 || nest.count * size > most_bytes) return false;
  source += nest.origin.source * size;
  destination += nest.origin.destination * size;
  const bool together = nest.rank > 0 && nest.loops[0].step == position{1, 1, 1};
  const std::size_t first = together ? 1 : 0;
  const std::ptrdiff_t cell = together ? nest.loops[0].extent * size : size;
  if (nest.rank == first) {
    if (report != nullptr) [[unlikely]] {
      report->add_pass(true, false, true);
    } else {
      std::memcpy(destination, source, static_cast<std::size_t>(cell));
    }
    return true;
  }

  const auto in_bytes = [&](std::size_t k) {
    return k < nest.rank ? loop{nest.loops[k].extent, nest.loops[k].step * size} : loop{1, {}};
  };
  const loop down = in_bytes(first);
  loop across = in_bytes(first + 1);
  loop layers = in_bytes(first + 2);
  if (layers.step.source == cell) std::swap(across, layers);

  tile_kernel kernel = cell >= 8 || nest.count <= 64 || together ? kernels.for_cells(cell) : nullptr;
  if (cell == cache_line) kernel = kernels.small_cells(cell);  // which does not prefetch
  if (!together && size <= 8 && down.step.destination == size && across.step.source == size) {
    const std::ptrdiff_t shorter = std::min(down.extent, across.extent) * size;
    const auto shift = static_cast<std::size_t>(std::countr_zero(static_cast<unsigned>(size)));
    if (shorter >= lane_bytes) {
      const kernel_set* set = &kernels;
      while (set != nullptr && down.extent * size < set->width) set = set->narrower;
      if (set != nullptr) kernel = set->transpose[3 - shift];
    } else if (shorter >= half_lane && size <= 2) {
      kernel = kernels.halves[shift];
    }
  }
  if (kernel == nullptr) return false;
  if (report != nullptr) [[unlikely]] {
    report->add_pass(true, false, kernels.moves_vectors(kernel, cell));
    return true;
  }
  kernel({source,
          destination,
          {down.extent, across.step.source, down.step.source, nullptr, layers.step.source},
          {across.extent, down.step.destination, across.step.destination, nullptr, layers.step.destination},
          cell,
          layers.extent});
  return true;
}

}  // namespace haft::detail::engine
