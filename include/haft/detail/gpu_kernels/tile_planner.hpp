// Chooses the loops, the extents and the local layout of a tile. tile_kernel.hpp explains the terms.
#pragma once

#include <haft/detail/gpu_kernels/plan.hpp>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <numeric>

namespace haft::detail::gpu {

class tile_planner {
 public:
  /// For a job whose first loop is contiguous in the destination, and a tile of about `elements` and up to
  /// `local_bytes`.
  tile_planner(const copy_loops& job, const kernel_variant& variant, std::int64_t elements,
               std::int64_t local_bytes) noexcept
      : job_(job),
        variant_(variant),
        elements_(is_ragged(job) ? elements * 3 / 2 : elements),
        local_bytes_(local_bytes) {
    for (const loop& each : job.all()) outer_[outer_count_++] = each;
    if (should_wrap()) axes_[c] = take(0);
    axes_[x] = take(0);
    axes_[y] = take(fastest_in_source(0));
    const std::size_t next = fastest_in_source(0);
    axes_[z] = take(next < outer_count_ && is_faster(outer_[next], axes_[x]) && is_short_run(axes_[y]) ? next : 0);

    std::int64_t strides = axes_[y].to | axes_[z].to;
    for (std::size_t i = 0; i < outer_count_; ++i) strides |= outer_[i].to;
    early_ = worst_misalignment(job.destination.origin, strides, variant.store_alignment()) / job.destination.element;
    halo_ = divide_up(early_, axes_[c].extent);
  }

  /// Looks for a tile that fits, and reads little that it does not use.
  bool fit() noexcept {
    if (axes_[c].extent * axes_[x].extent < variant_.lanes) return false;
    for (std::int64_t elements = elements_; elements >= 4 * std::int64_t{variant_.lanes}; elements = elements * 3 / 4) {
      choose_extents(elements);
      if (!lay_out()) {
        extents_[z] = 1;
        if (!lay_out()) return false;
      }
      if (with_padding(staged_bytes_, least_skew) <= local_bytes_) return true;
    }
    return false;
  }

  /// After `fit`. The plan has no loops yet.
  void write(kernel_plan& plan) const noexcept {
    plan.variant = variant_;
    plan.variant.family = kernel_family::tiles;
    plan.variant.reads = axes_[c].extent > 1 ? source_kind::wrapping : source_kind::strided;
    plan.variant.channel_varies = axes_[c].channel != 0 || axes_[x].channel != 0;
    plan.variant.rounds = job_.source.element < 4 ? 4 : 5;  // a fifth takes in the halo, where registers allow
    if (is_ragged(job_)) plan.variant.rounds = 8;

    // Tiles that share cache lines should run at about the same time, so the loop with fewer of them goes inside.
    const bool x_first = tiles_along(x).extent <= tiles_along(y).extent;
    copy_arguments& arguments = plan.arguments;
    for (const std::size_t axis : {x_first ? x : y, x_first ? y : x, z})
      arguments.add(tiles_along(axis), variant_.wide);
    for (std::size_t i = 0; i < outer_count_; ++i) arguments.add(outer_[i], variant_.wide);
    arguments.along.extent = wrapped(axes_[c].extent * axes_[x].extent);
    arguments.channel -= wrapped32(halo_ * axes_[x].channel);

    tile_arguments& tile = plan.tile = shape_;
    tile.y_extent = wrapped(axes_[y].extent);
    tile.z_extent = wrapped(axes_[z].extent);
    tile.y_to = wrapped(axes_[y].to);
    tile.z_to = wrapped(axes_[z].to);
    tile.row_vectors = small_divisor::of(row_vectors());
    tile.rows = small_divisor::of(extents_[y]);
    tile.inner = small_divisor::of(extents_[c]);
    tile.layers = wrapped32(extents_[z]);
    tile.stores = wrapped32(row_vectors() * extents_[y] * extents_[z]);
    tile.halo = wrapped32(halo_ * extents_[c]);
    tile.x_first = x_first ? 1 : 0;
    for (std::size_t axis = 0; axis < axes_.size(); ++axis) tile.channels[axis] = wrapped32(axes_[axis].channel);
    tile.skew = best_skew(tile);
    plan.local_bytes = static_cast<std::size_t>(with_padding(staged_bytes_, tile.skew));
  }

 private:
  static constexpr std::size_t c = 0, x = 1, y = 2, z = 3;
  static constexpr std::int64_t sector = 32, line = 128;  // in bytes: what memory and what caches move at a time
  static constexpr std::int64_t longest_inner = 512;      // the kernel's 20-bit reciprocal is exact up to here
  static constexpr std::uint32_t least_skew = 7, banks = 32;

  /// Long rows of words that end inside a sector. Each cut of one costs a halo, so their tiles are half as large again.
  static bool is_ragged(const copy_loops& job) noexcept {
    const std::int64_t bytes = job.all().front().extent * job.destination.element;
    return job.source.element == 4 && job.destination.element == 4 && bytes > 2 * line && bytes % sector != 0;
  }

  static bool is_faster(const loop& a, const loop& b) noexcept {
    return a.from != 0 && (b.from == 0 || magnitude(a.from) < magnitude(b.from));
  }
  static bool is_short_run(const loop& along) noexcept { return along.extent * magnitude(along.from) < line; }

  std::size_t fastest_in_source(std::size_t first) const noexcept {
    std::size_t found = first;
    for (std::size_t i = first; i < outer_count_; ++i) found = is_faster(outer_[i], outer_[found]) ? i : found;
    return found;
  }

  /// A loop of one step if there is no such loop.
  loop take(std::size_t index) noexcept {
    if (index >= outer_count_) return {1, 0, 0, 0};
    const loop taken = outer_[index];
    for (--outer_count_; index < outer_count_; ++index) outer_[index] = outer_[index + 1];
    return taken;
  }

  /// Whether rows should run on through the second loop, because the first is short or ends inside a vector or a
  /// sector. A tile then holds all of the first, which must leave room for runs of a few sectors.
  bool should_wrap() const noexcept {
    const std::int64_t extent = outer_[0].extent;
    const std::int64_t bytes = extent * outer_[0].to;
    const std::int64_t room =
        std::min(elements_ * job_.source.element, local_bytes_) / ((is_ragged(job_) ? 4 : 3) * sector);
    if (outer_count_ < 2 || outer_[1].to != bytes || extent > std::min(room, longest_inner)) return false;
    if (fastest_in_source(1) != 1) return bytes < 2 * sector;
    return extent % variant_.lanes != 0 || (bytes > line && bytes % sector != 0);
  }

  /// Cuts `whole` into equal parts of at most `limit`, each a multiple of `granule` if it can be.
  static std::int64_t share(std::int64_t whole, std::int64_t limit, std::int64_t granule) noexcept {
    if (whole <= limit) return whole;
    if (limit < granule) return std::max<std::int64_t>(limit, 1);
    return divide_up(divide_up(whole, divide_up(whole, limit / granule * granule)), granule) * granule;
  }

  std::int64_t share_of_x(std::int64_t limit) const noexcept {
    const std::int64_t step = axes_[x].to;
    const auto granule = [&](std::int64_t bytes) { return bytes / std::gcd(bytes, step); };
    const std::int64_t least = granule(variant_.lanes * job_.destination.element);
    const std::int64_t wanted = std::max(least, granule(limit >= 4 * granule(line) ? line : sector));
    return divide_up(share(axes_[x].extent + halo_, limit, limit >= wanted ? wanted : least), least) * least;
  }

  std::int64_t share_of(std::size_t axis, std::int64_t limit) const noexcept {
    return share(axes_[axis].extent, limit, sector / std::gcd(sector, axes_[axis].from));
  }

  void choose_extents(std::int64_t elements) noexcept {
    const std::int64_t cells = std::max<std::int64_t>(elements / axes_[c].extent, 1);
    extents_ = {axes_[c].extent, 1, 1, 1};
    if (is_faster(axes_[y], axes_[x]) && axes_[x].from != 0) {  // runs and rows cross: make them about as long
      const std::int64_t area = cells * axes_[x].to / magnitude(axes_[y].from);
      std::int64_t side = 1;
      while (4 * side * side <= area && 2 * side <= cells) side *= 2;
      extents_[y] = share_of(y, axes_[y].extent <= side * 3 / 2 ? axes_[y].extent : side);
      if (is_faster(axes_[z], axes_[x])) extents_[z] = share_of(z, side / extents_[y]);
    }
    extents_[x] = share_of_x(cells / (extents_[y] * extents_[z]));
    extents_[y] = std::max(extents_[y], share_of(y, cells / (extents_[x] * extents_[z])));
    extents_[z] = std::max(extents_[z], share_of(z, cells / (extents_[x] * extents_[y])));
  }

  std::int64_t row_vectors() const noexcept { return extents_[c] * extents_[x] / variant_.lanes; }

  loop tiles_along(std::size_t axis) const noexcept {
    const loop& whole = axes_[axis];
    const std::int64_t part = extents_[axis];
    return {divide_up(whole.extent + (axis == x ? halo_ : 0), part), part * whole.from, part * whole.to,
            part * whole.channel};
  }

  /// Sorts the tile's loops into those that a run covers and those that count runs. False if more than two count
  /// runs, or if too little of what is read would be used.
  bool lay_out() noexcept {
    std::array order{c, x, y, z};
    std::sort(order.begin(), order.end(),
              [&](std::size_t a, std::size_t b) { return magnitude(axes_[a].from) < magnitude(axes_[b].from); });
    shape_ = {};
    std::array<std::size_t, 4> counters{};
    std::size_t counter_count = 0;
    std::int64_t run = job_.source.element;
    std::int64_t origin = 0;
    std::int64_t strides = 0;
    for (const std::size_t axis : order) {
      const std::int64_t stride = axes_[axis].from;
      if (tiles_along(axis).extent > 1) strides |= tiles_along(axis).from;
      if (staged_extent(axis) == 1) continue;
      if (magnitude(stride) < run + vector_bytes) {
        run += (staged_extent(axis) - 1) * magnitude(stride);
        origin -= (staged_extent(axis) - 1) * std::min<std::int64_t>(stride, 0);
        shape_.pitches[axis] = wrapped32(stride);
      } else {
        counters[counter_count++] = axis;
        strides |= stride;
      }
    }
    if (counter_count > 2) return false;

    for (std::size_t i = 0; i < outer_count_; ++i) strides |= outer_[i].from;
    const std::int64_t corner = -origin - halo_ * axes_[x].from;
    const std::int64_t vectors =
        divide_up(run + worst_misalignment(job_.source.origin + corner, strides, vector_bytes), vector_bytes);
    std::int64_t loads = vectors;
    reach runs{0, run};
    staged_bytes_ = vectors * vector_bytes;
    for (std::size_t i = 0; i < counter_count; ++i) {
      const std::size_t axis = counters[i];
      const std::int64_t pitch = staged_bytes_ + ((axes_[axis].from - staged_bytes_) & (vector_bytes - 1));
      shape_.run_strides[i] = wrapped(axes_[axis].from);
      shape_.run_pitches[i] = shape_.pitches[axis] = wrapped32(pitch);
      staged_bytes_ = pitch * staged_extent(axis);
      loads *= staged_extent(axis);
      (axes_[axis].from < 0 ? runs.begin : runs.end) += (staged_extent(axis) - 1) * axes_[axis].from;
    }
    staged_bytes_ += vector_bytes;
    const std::int64_t first = divide_up(job_.source.begin, vector_bytes) * vector_bytes - runs.begin;
    const std::int64_t last = job_.source.end / vector_bytes * vector_bytes - runs.end;
    shape_.inside_first = wrapped(first - job_.source.base());
    shape_.inside_count = wrapped(std::max<std::int64_t>(last - first + 1, 0));
    shape_.corner = wrapped(corner);
    shape_.origin = wrapped32(origin);
    shape_.run_bytes = wrapped32(run);
    shape_.run_vectors = small_divisor::of(vectors);
    shape_.runs = small_divisor::of(counter_count > 0 ? staged_extent(counters[0]) : 1);
    shape_.loads = wrapped32(loads);
    return loads * 2 <= extents_[c] * extents_[x] * extents_[y] * extents_[z] * divide_up(job_.source.element, 4);
  }

  std::int64_t staged_extent(std::size_t axis) const noexcept { return extents_[axis] + (axis == x ? halo_ : 0); }
  std::int64_t word_bytes() const noexcept { return std::max<std::int64_t>(job_.source.element, 4); }
  std::int64_t with_padding(std::int64_t bytes, std::uint32_t skew) const noexcept {
    return divide_up(bytes + (bytes >> skew) * word_bytes(), vector_bytes) * vector_bytes;
  }

  /// The padding with which neighbouring work-items' first reads meet least in a bank.
  std::uint32_t best_skew(const tile_arguments& tile) const noexcept {
    const auto word = wrapped32(word_bytes());
    const std::uint32_t together = banks * 4 / word;
    std::array<std::uint32_t, banks> offsets{};
    for (std::uint32_t item = 0; item < together; ++item) {
      const std::uint32_t index = item % tile.row_vectors.count * variant_.lanes;
      offsets[item] = tile.origin + index % tile.inner.count * tile.pitches[c] +
                      index / tile.inner.count * tile.pitches[x] + item / tile.row_vectors.count * tile.pitches[y];
    }
    std::uint32_t best = least_skew;
    std::uint32_t fewest = banks + 1;
    for (std::uint32_t skew = least_skew; skew <= 14 && fewest > 1; ++skew) {
      std::array<std::uint32_t, banks> latest{};
      std::array<std::uint32_t, banks> turns{};
      for (std::uint32_t item = 0; item < together; ++item) {
        const std::uint32_t place = (offsets[item] >> std::countr_zero(word)) + (offsets[item] >> skew);
        const std::uint32_t bank = place & (together - 1);
        if (turns[bank] == 0 || latest[bank] != place) ++turns[bank];
        latest[bank] = place;
      }
      const std::uint32_t most = *std::max_element(turns.begin(), turns.end());
      if (most < fewest) best = skew;
      fewest = std::min(fewest, most);
    }
    return best;
  }

  const copy_loops& job_;
  kernel_variant variant_;
  std::int64_t elements_;
  std::int64_t local_bytes_;
  std::array<loop, 4> axes_{loop{1, 0, 0, 0}};
  std::array<loop, max_loops> outer_{};
  std::size_t outer_count_ = 0;
  std::int64_t early_ = 0;  // how far before its start a row's first vector can begin, in elements
  std::int64_t halo_ = 0;   // the same, in steps along x
  std::array<std::int64_t, 4> extents_{};
  tile_arguments shape_{};
  std::int64_t staged_bytes_ = 0;
};

}  // namespace haft::detail::gpu
