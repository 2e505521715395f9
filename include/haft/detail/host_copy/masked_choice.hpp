// Finds out whether the innermost loops of a copy make a period for the masked kernel.
#pragma once

#include <haft/detail/host_copy/kernels/masked.hpp>
#include <haft/detail/host_copy/pattern_choice.hpp>
#include <haft/detail/host_copy/tile_method.hpp>

#include <algorithm>
#include <array>
#include <cstddef>
#include <span>

namespace haft::detail::engine {

/// Covers one side of a period with vectors, and changes that side's steps to those that it has when the vectors lie
/// side by side. `first` becomes the place of its first cell there. Fails if that takes too many vectors.
[[gnu::cold]] inline bool cover(std::span<loop> period, std::ptrdiff_t position::* side, std::ptrdiff_t cell,
                                masked_side& into, std::ptrdiff_t& first) noexcept {
  constexpr std::ptrdiff_t width = masked_side::width;
  constexpr auto most = std::ptrdiff_t{masked_side::most};
  const auto vectors_for = [](std::ptrdiff_t bytes) { return (bytes + width - 1) / width; };
  // The loops with short steps make a run of bytes. Each of the others repeats the vectors that there are so far.
  std::ptrdiff_t run = cell;
  std::ptrdiff_t lowest = 0;
  std::ptrdiff_t count = 1;
  bool is_one_run = true;
  first = 0;
  into.starts = {0, width, 2 * width, 3 * width};
  for (unsigned done = 0; done + 1 != 1U << period.size();) {
    std::size_t next = 0;
    while ((done >> next & 1U) != 0) ++next;
    for (std::size_t k = next; k < period.size(); ++k) {
      if ((done >> k & 1U) == 0 && magnitude(period[k].step.*side) < magnitude(period[next].step.*side)) next = k;
    }
    done |= 1U << next;
    const std::ptrdiff_t extent = period[next].extent;
    std::ptrdiff_t& step = period[next].step.*side;
    const std::ptrdiff_t pace = magnitude(step);
    if (step < 0) lowest += step * (extent - 1);
    is_one_run = is_one_run && (extent == 1 || pace <= count * width);
    if (is_one_run) {
      run += pace * (extent - 1);
      count = vectors_for(run);
    } else {
      for (std::ptrdiff_t k = count; k < std::min(count * extent, most); ++k) {
        into.starts[static_cast<std::size_t>(k)] = into.starts[static_cast<std::size_t>(k - count)] + pace;
      }
      step = (step < 0 ? -width : width) * count;
      count *= extent;
    }
    if (count > most) return false;
    if (step < 0) first -= step * (extent - 1);
  }
  into.count = static_cast<std::size_t>(count);
  for (std::ptrdiff_t& start : into.starts) start += lowest;
  return true;
}

/// Compiles a period of these loops, whose steps on the destination's side are those that the kernel will write with.
/// `into` means nothing unless this gives true.
[[gnu::cold]] inline bool compile_masked(std::span<loop> period, std::ptrdiff_t cell, masked_period& into) noexcept {
  position first{};
  if (!cover(period, &position::source, cell, into.read, first.source) ||
      !cover(period, &position::destination, cell, into.written, first.destination)) {
    return false;
  }
  const loop bytes{cell, {1, 1, 0}};
  loop_group group;
  for (const loop& one : period) group.add(one);
  // Fewer cells than this in each vector are moved as fast singly.
  if (into.written.count > into.read.count || static_cast<std::size_t>(group.count) < 2 * into.read.count) return false;
  group.add(bytes);
  std::array<std::ptrdiff_t, masked_side::most_bytes> from;
  std::array<std::ptrdiff_t, masked_side::most_bytes> to;
  group.tabulate(from.data(), group.count, &position::source);
  group.tabulate(to.data(), group.count, &position::destination);
  into.connect(from.data(), to.data(), first.source, first.destination, static_cast<std::size_t>(group.count));
  return true;
}

/// Pixels of up to four channels, along the innermost loop, to a vector of each plane.
inline bool compile_split(const cell_copy& copy, const loop& channels, masked_period& into) noexcept {
  constexpr std::ptrdiff_t width = masked_side::width;
  const loop& pixels = copy.loops[0];
  into.rows = std::min(width / copy.cell, pixels.extent);
  if (channels.extent > std::ptrdiff_t{masked_side::most} || 2 * into.rows * copy.cell <= width) return false;
  std::array period{loop{into.rows, {pixels.step.source, copy.cell, 0}},
                    loop{channels.extent, {channels.step.source, width, 0}}};
  return compile_masked(period, copy.cell, into);
}

/// The loops inside `repeater`, and as many of its steps as fill a vector: one of each plane if the source has planes,
/// and else one of the destination.
inline bool compile_repetition(const cell_copy& copy, std::size_t repeater, route path, masked_period& into) noexcept {
  constexpr std::ptrdiff_t width = masked_side::width;
  std::array<loop, max_rank> period;
  for (std::size_t k = 0; k <= repeater; ++k) {
    period[k] = copy.loops[k];
    if (is_buffered(path)) period[k].step.destination = period[k].step.index * copy.traits.source_size;
  }
  loop& outer = period[repeater];
  const std::ptrdiff_t block = outer.step.index * copy.traits.source_size;
  const bool merges = repeater > 0 && magnitude(outer.step.source) == copy.cell && period[0].step.source != 0;
  const std::ptrdiff_t fit =
      merges ? width * (block / copy.cell) / outer.step.destination : ((width - block) / outer.step.destination) + 1;
  into.rows = outer.extent = std::min(outer.extent, fit);
  const bool has_gaps = outer.step.destination != block;
  if (into.rows == 0 || !compile_masked({period.data(), repeater + 1}, copy.cell, into)) return false;
  // Where the destination has no gaps, the other vector kernels do better than vectors that are mostly masked out.
  constexpr std::ptrdiff_t least_bytes = 24;
  return has_gaps || into.rows * block >= least_bytes * static_cast<std::ptrdiff_t>(into.read.count);
}

/// As `choose_pattern`, for the masked kernel. The period is left in `into`.
inline pattern_choice choose_masked(const cell_copy& copy, route path, masked_period& into) noexcept {
  const tile_loops& loops = copy.loops;
  const tile_kernel kernel = copy.traits.kernels->masked;
  // A race detector does not see masked accesses, and a small copy is over before a period is compiled.
  if (kernel == nullptr || !copy.traits.reads_gaps || path == route::straight || loops.rank() == 0 ||
      copy.bytes < schedule::near_bytes || 2 * copy.cell > masked_side::width) {
    return {};
  }
  const std::size_t finest = loops.finest_in_source();
  into.splits = finest > 0 && finest < loops.rank() && loops[0].step.destination == copy.destination_cell() &&
                compile_split(copy, loops[finest], into);
  if (into.splits) return {kernel, 0, into.rows};

  // What is inside the repeater is contiguous in the destination, and fits a vector.
  std::size_t most = 0;
  while (most + 1 < loops.rank() && loops[most + 1].step.index * copy.traits.source_size <= masked_side::width &&
         loops[most].step.destination == loops[most].step.index * copy.traits.destination_size) {
    ++most;
  }
  for (std::size_t repeater = most + 1; repeater-- > (finest < loops.rank() ? finest : 0);) {
    if (compile_repetition(copy, repeater, path, into)) return {kernel, repeater, into.rows};
  }
  return {};
}

}  // namespace haft::detail::engine
