// Chooses the loops, the extents and the local layout of a tile. tile_kernel.hpp explains the terms.
#pragma once

#include <haft/detail/gpu_kernels/plan.hpp>

#include <algorithm>
#include <array>
#include <bit>
#include <numeric>
#include <optional>

namespace haft::detail::gpu::tiles {

enum axis : std::size_t { c, x, y, z };
inline constexpr std::int64_t sector = 32, line = 128;  ///< In bytes: what memory and what caches move at a time.
inline constexpr uint least_skew = 7;

/// The four loops that a tile covers, and those around it.
struct tile_axes {
  std::array<loop, 4> of;
  loop_list outer;
  std::int64_t halo;  ///< How far before its start a row's first vector can begin, in steps along x.
};

/// How many steps a tile takes along each of the four.
using tile_extents = std::array<std::int64_t, 4>;

/// Long rows of words that end inside a sector. Each cut of one costs a halo, so their tiles are half as large again.
inline bool is_ragged(const copy_loops& job) noexcept {
  const std::int64_t bytes = job.loops[0].extent * job.destination.element;
  return job.source.element == 4 && job.destination.element == 4 && bytes > 2 * line && bytes % sector != 0;
}

/// Whether rows should run on through the second loop, because the first is short or ends inside a vector or a sector.
/// A tile of `tile_bytes` then holds all of the first, which must leave room for runs of a few sectors.
inline bool should_wrap(const copy_loops& job, std::int64_t lanes, std::int64_t tile_bytes) noexcept {
  constexpr std::int64_t longest = 512;  // the kernel's 20-bit reciprocal is exact up to here
  const std::int64_t extent = job.loops[0].extent;
  const std::int64_t bytes = extent * job.loops[0].to;
  const std::int64_t room = tile_bytes / ((is_ragged(job) ? 4 : 3) * sector);
  if (job.loops.size < 2 || job.loops[1].to != bytes || extent > std::min(room, longest)) return false;
  if (fastest(job.loops, 1) != 1) return bytes < 2 * sector;
  return extent % lanes != 0 || (bytes > line && bytes % sector != 0);
}

/// y is the source's fastest loop. z is the next fastest if y alone gives short runs, and else the destination's next.
inline tile_axes choose_axes(const copy_loops& job, std::int64_t lanes, bool wraps) noexcept {
  tile_axes axes{{}, job.loops, 0};
  auto& [of, outer, halo] = axes;
  of[c] = outer.take(wraps ? 0 : max_loops);
  of[x] = outer.take(0);
  of[y] = outer.take(fastest(outer));
  const std::size_t next = fastest(outer);
  const bool has_short_runs = of[y].extent * std::abs(of[y].from) < line;
  of[z] = outer.take(next < outer.size && is_faster(outer[next], of[x]) && has_short_runs ? next : 0);
  bring_fastest_to(outer, 0);
  std::int64_t strides = of[y].to | of[z].to;
  for (const loop& each : outer) strides |= each.to;
  halo = divide_up(most_early(job, lanes, strides), of[c].extent);
  return axes;
}

/// Cuts `whole` into equal parts of at most `limit`, each a multiple of `granule` if it can be.
inline std::int64_t share(std::int64_t whole, std::int64_t limit, std::int64_t granule) noexcept {
  if (whole <= limit) return whole;
  if (limit < granule) return std::max<std::int64_t>(limit, 1);
  return divide_up(divide_up(whole, divide_up(whole, limit / granule * granule)), granule) * granule;
}

/// A tile of about `elements`, whose rows are whole vectors of `vector` bytes.
inline tile_extents choose_extents(const tile_axes& axes, std::int64_t elements, std::int64_t vector) noexcept {
  const auto& of = axes.of;
  const auto share_of = [&](axis which, std::int64_t limit) {
    return share(of[which].extent, limit, sector / std::gcd(sector, of[which].from));
  };
  const std::int64_t cells = std::max<std::int64_t>(elements / of[c].extent, 1);
  tile_extents extents{of[c].extent, 1, 1, 1};
  if (is_faster(of[y], of[x]) && of[x].from != 0) {  // runs and rows cross: make them about as long
    const std::int64_t area = cells * of[x].to / std::abs(of[y].from);
    std::int64_t side = 1;
    while (4 * side * side <= area && 2 * side <= cells) side *= 2;
    extents[y] = share_of(y, of[y].extent <= side * 3 / 2 ? of[y].extent : side);
    if (is_faster(of[z], of[x])) extents[z] = share_of(z, side / extents[y]);
  }
  const auto steps_for = [&](std::int64_t bytes) { return bytes / std::gcd(bytes, of[x].to); };
  const std::int64_t limit = cells / (extents[y] * extents[z]);
  const std::int64_t least = steps_for(vector);
  const std::int64_t wanted = std::max(least, steps_for(limit >= 4 * steps_for(line) ? line : sector));
  extents[x] = divide_up(share(of[x].extent + axes.halo, limit, limit >= wanted ? wanted : least), least) * least;
  extents[y] = std::max(extents[y], share_of(y, cells / (extents[x] * extents[z])));
  extents[z] = std::max(extents[z], share_of(z, cells / (extents[x] * extents[y])));
  return extents;
}

/// The loop from tile to tile along one axis.
inline loop tiles_along(const tile_axes& axes, const tile_extents& extents, axis which) noexcept {
  const loop& whole = axes.of[which];
  const std::int64_t part = extents[which];
  return {divide_up(whole.extent + (which == x ? axes.halo : 0), part), part * whole.from, part * whole.to,
          part * whole.channel};
}

inline tile_loop counting(std::int64_t count, const loop& whole, std::int64_t stride) noexcept {
  return {wrapped(whole.extent), wrapped(stride),       wrapped(count), wrapped((std::int64_t{1} << 31) / count + 1),
          wrapped(whole.from),   wrapped(whole.channel)};
}

/// `plan` with this tile in it, and with its local memory not yet padded. Each of the tile's loops either lies within a
/// run or counts runs. There is no plan if more than two count runs, or if too little of what is read would be used.
inline std::optional<kernel_plan> lay_out(const copy_loops& job, const tile_axes& axes, const tile_extents& extents,
                                          kernel_plan plan) noexcept {
  const auto& of = axes.of;
  tile_shape& tile = plan.block.own.tile;
  tile_extents staged = extents;
  staged[x] += axes.halo;
  std::array order{c, x, y, z};
  std::sort(order.begin(), order.end(), [&](axis a, axis b) { return std::abs(of[a].from) < std::abs(of[b].from); });

  std::array<axis, 2> counters{};
  std::size_t counter_count = 0;
  std::int64_t run = job.source.element;
  std::int64_t origin = 0;   // of the tile's first element, within its run
  std::int64_t strides = 0;  // the bits of every step from one run to another
  for (const axis each : order) {
    const std::int64_t count = each == x ? extents[c] * extents[x] / plan.variant.lanes : extents[each];
    tile.axes[each] = counting(count, of[each], of[each].to);
    if (const loop next = tiles_along(axes, extents, each); next.extent > 1) strides |= next.from;
    if (staged[each] == 1) continue;
    if (std::abs(of[each].from) < run + vector_bytes) {
      run += (staged[each] - 1) * std::abs(of[each].from);
      origin -= (staged[each] - 1) * std::min<std::int64_t>(of[each].from, 0);
    } else {
      if (counter_count == counters.size()) return std::nullopt;
      counters[counter_count++] = each;
      strides |= of[each].from;
    }
  }
  for (const loop& each : axes.outer) strides |= each.from;

  const std::int64_t corner = -origin - axes.halo * of[x].from;
  std::int64_t loads =
      divide_up(run + worst_misalignment(job.source.origin + corner, strides, vector_bytes), vector_bytes);
  std::int64_t bytes = loads * vector_bytes;
  reach read{0, run};
  tile.runs[0] = counting(loads, {}, 0);
  tile.runs[1] = counting(1, {}, 0);
  for (std::size_t i = 0; i < counter_count; ++i) {
    const axis each = counters[i];
    const std::int64_t pitch = bytes + ((of[each].from - bytes) & (vector_bytes - 1));
    tile.runs[i + 1] = counting(staged[each], {}, of[each].from);
    tile.runs[i + 1].pitch = tile.axes[each].pitch = wrapped(pitch);
    bytes = pitch * staged[each];
    loads *= staged[each];
    (of[each].from < 0 ? read.begin : read.end) += (staged[each] - 1) * of[each].from;
  }
  const std::int64_t elements = extents[c] * extents[x] * extents[y] * extents[z];
  if (2 * loads > elements * divide_up(job.source.element, 4)) return std::nullopt;

  const std::int64_t first = divide_up(job.source.begin, vector_bytes) * vector_bytes - read.begin;
  const std::int64_t last = job.source.end / vector_bytes * vector_bytes - read.end;
  tile.inside_first = wrapped(first - plan.source_range.begin);
  tile.inside_count = wrapped(std::max<std::int64_t>(last - first + 1, 0));
  tile.corner = wrapped(corner);
  tile.origin = wrapped(origin);
  tile.run_bytes = wrapped(run);
  tile.loads = wrapped(loads);
  tile.stores = wrapped(elements / plan.variant.lanes);
  tile.halo = wrapped(axes.halo * extents[c]);
  plan.local_bytes = static_cast<std::size_t>(bytes + vector_bytes);

  // Tiles that share cache lines should run at about the same time, so the loop with fewer of them goes inside.
  const bool x_first = tiles_along(axes, extents, x).extent <= tiles_along(axes, extents, y).extent;
  tile.x_first = x_first ? 1 : 0;
  for (const axis each : {x_first ? x : y, x_first ? y : x, z}) plan.add(tiles_along(axes, extents, each));
  for (const loop& each : axes.outer) plan.add(each);
  return plan;
}

/// The padding with which neighbouring work-items' first reads, of `word` bytes, meet least in a bank.
inline uint best_skew(const tile_shape& tile, uint lanes, uint word) noexcept {
  constexpr uint banks = 32;
  const uint together = banks * 4 / word;
  std::array<uint, banks> offsets{};
  for (uint item = 0; item < together; ++item) {
    const uint index = item % tile.axes[x].count * lanes;
    offsets[item] = tile.origin + index % tile.axes[c].count * tile.axes[c].pitch +
                    index / tile.axes[c].count * tile.axes[x].pitch + item / tile.axes[x].count * tile.axes[y].pitch;
  }
  uint best = least_skew;
  uint fewest = banks + 1;
  for (uint skew = least_skew; skew <= 14 && fewest > 1; ++skew) {
    std::array<uint, banks> latest{};
    std::array<uint, banks> turns{};
    for (uint item = 0; item < together; ++item) {
      const uint place = (offsets[item] >> std::countr_zero(word)) + (offsets[item] >> skew);
      const uint bank = place & (together - 1);
      if (turns[bank] == 0 || latest[bank] != place) ++turns[bank];
      latest[bank] = place;
    }
    const uint most = *std::max_element(turns.begin(), turns.end());
    if (most < fewest) best = skew;
    fewest = std::min(fewest, most);
  }
  return best;
}

/// The largest tile of up to about `elements` that fits in local memory, if any does. The job's first loop is
/// contiguous in the destination. The plan has its types and lanes, and no loops yet.
inline std::optional<kernel_plan> plan_tiles(const copy_loops& job, kernel_plan plan, std::int64_t elements,
                                             const kernel_limits& limits) noexcept {
  const std::int64_t lanes = plan.variant.lanes;
  if (is_ragged(job)) elements = elements * 3 / 2;
  const bool wraps =
      should_wrap(job, lanes, std::min(elements * job.source.element, static_cast<std::int64_t>(limits.local_bytes)));
  const tile_axes axes = choose_axes(job, lanes, wraps);
  const std::int64_t row = axes.of[c].extent * axes.of[x].extent;
  plan.variant.family = kernel_family::tiles;
  plan.variant.reads = wraps ? source_kind::wrapping : source_kind::strided;
  plan.variant.channel_varies = axes.of[c].channel != 0 || axes.of[x].channel != 0;
  plan.variant.rounds = job.source.element < 4 ? 4 : 5;  // a fifth takes in the halo, where registers allow
  if (is_ragged(job)) plan.variant.rounds = 8;
  plan.block.job.lanes.extent = wrapped(row);
  plan.block.job.channel -= wrapped(axes.halo * axes.of[x].channel);

  const auto word = std::max(wrapped(job.source.element), 4U);
  const auto padded = [word](std::size_t bytes, uint skew) { return (bytes + (bytes >> skew) * word + 15) / 16 * 16; };
  for (; row >= lanes && elements >= 4 * lanes; elements = elements * 3 / 4) {
    const tile_extents extents = choose_extents(axes, elements, lanes * job.destination.element);
    std::optional<kernel_plan> found = lay_out(job, axes, extents, plan);
    if (!found) found = lay_out(job, axes, {extents[c], extents[x], extents[y], 1}, plan);
    if (!found) break;
    if (padded(found->local_bytes, least_skew) > limits.local_bytes) continue;
    found->block.own.tile.skew = best_skew(found->block.own.tile, plan.variant.lanes, word);
    found->local_bytes = padded(found->local_bytes, found->block.own.tile.skew);
    if (const std::size_t step = limits.local_step; step != 0) {
      found->variant.local_bytes = std::min((found->local_bytes + step - 1) / step * step, limits.local_bytes);
    }
    return found;
  }
  return std::nullopt;
}

}  // namespace haft::detail::gpu::tiles
