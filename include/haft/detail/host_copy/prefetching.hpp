// Decides whether a copy prefetches and how far ahead, and describes its tiles to `look_ahead`.
#pragma once

#include <haft/detail/host_copy/kernels/look_ahead.hpp>
#include <haft/detail/host_copy/schedule.hpp>
#include <haft/detail/host_copy/tile_cursor.hpp>
#include <haft/detail/host_copy/tile_method.hpp>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

namespace haft::detail::engine {

/// Starts `lines` on the tile at `first`, which has so many steps of each of its three loops.
[[gnu::noinline]] inline void aim_at(line_walk& lines, const schedule::footprint& of, const std::byte* first,
                                     const std::array<std::ptrdiff_t, 3>& steps) noexcept {
  lines.start(first, of.cell);
  for (std::size_t k = 0; k < of.rank; ++k) {
    const schedule::tile_axis& axis = of.axes[k];
    lines.add(axis.cut < steps.size() ? steps[axis.cut] : axis.extent, axis.step);
  }
}

/// Starts both sides on the cursor's tile. The pointers are to the tensors' elements at (0, ..., 0).
inline void aim(look_ahead& ahead, const schedule& plan, const tile_cursor& later, const std::byte* source,
                const std::byte* destination, bool writer_streams) noexcept {
  const position place = later.place();
  const std::array<std::ptrdiff_t, 3> steps = later.tile_steps();
  aim_at(ahead.source, plan.read, source + place.source, steps);
  aim_at(ahead.destination, plan.written, destination + place.destination, steps);
  const bool has_writer = plan.path == route::staged || plan.path == route::straight;
  if (has_writer ? writer_streams : plan.streams && bytes_to_boundary(destination + place.destination, cache_line) == 0)
    ahead.destination.keep_edges();
}

[[gnu::cold, gnu::noinline]] inline void trace_footprint(schedule::footprint& made, const tile_loops& loops,
                                                         std::ptrdiff_t position::* side,
                                                         std::ptrdiff_t cell) noexcept {
  made.rank = 0;
  made.cell = cell;
  const std::array cut_loops{&loops.down.last(), &loops.across.last(), &loops.layers.last()};
  for (std::size_t k = 0; k < loops.rank(); ++k) {
    if (loops.is_free(k)) continue;
    schedule::tile_axis next{loops[k].step.*side, loops[k].extent, 0};
    while (next.cut < cut_loops.size() && cut_loops[next.cut] != &loops[k]) ++next.cut;
    std::size_t at = made.rank++;
    for (; at > 0 && magnitude(made.axes[at - 1].step) > magnitude(next.step); --at) made.axes[at] = made.axes[at - 1];
    made.axes[at] = next;
  }
}

/// Whether prefetching pays in a large copy, which `is_far` if it leaves the cache. The footprints are traced.
inline bool gains_by_prefetching(const schedule& made, const cell_copy& copy, bool is_far) noexcept {
  if (!copy.traits.cache_is_distant) {
    // Here the hints cost more than they save, unless the processor's own prefetcher is lost or cannot keep up.
    if (copy.loops.is_matrix()) return is_far || made.cell < cache_line;
    // It follows a few planes that are merged, and the short source of a conversion that widens pixels.
    const bool merges = copy.loops.width > 1 && made.cell < lane_bytes && made.to.rows.count > cache_line;
    const bool widens = copy.traits.converts && copy.traits.streams && made.path == route::staged;
    return is_far && !merges && !widens;
  }
  const auto is_regular = [&made](const schedule::footprint& side) {
    line_walk lines;
    aim_at(lines, side, nullptr, {made.loops[0].chunk, made.loops[1].chunk, made.loops[2].chunk});
    return lines.is_regular();
  };
  return is_far || copy.loops.is_matrix() || !is_regular(made.read) || !is_regular(made.written);
}

/// For a copy of `count` elements. The tile's loops are still the schedule's first three.
[[gnu::cold]] inline void plan_prefetching(schedule& made, const cell_copy& copy, std::int64_t count) noexcept {
  const std::int64_t bytes = count * std::max(copy.traits.source_size, copy.traits.destination_size);
  const bool is_far = copy.traits.streams || bytes >= streaming_bytes;
  if (made.joins || (!is_far && bytes < std::int64_t{copy.traits.cache_is_distant ? 2 : 8} << 20)) return;
  trace_footprint(made.read, copy.loops, &position::source, copy.cell);
  trace_footprint(made.written, copy.loops, &position::destination, copy.destination_cell());
  if (!gains_by_prefetching(made, copy, is_far)) return;
  constexpr std::ptrdiff_t bytes_ahead = 8192;
  const std::ptrdiff_t cells = made.from.rows.count * made.to.rows.count * made.loops[2].chunk;
  made.lookahead = std::clamp<std::ptrdiff_t>(bytes_ahead / made.cell / cells, 1, 16);
}

}  // namespace haft::detail::engine
