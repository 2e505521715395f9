// Cuts strided bytes into as few rectangles as their pitches allow. One command moves a rectangle across the bus.
#pragma once

#include <haft/detail/gpu/byte_ranges.hpp>
#include <haft/detail/layout/loops.hpp>

#include <algorithm>
#include <array>
#include <cstdint>

namespace haft::detail::gpu {

/// Equally spaced repeats of something, in bytes on each side.
struct repeat {
  std::int64_t count = 1;
  std::int64_t on_host = 0;
  std::int64_t on_device = 0;

  /// Whether the steps are valid pitches for rows or slices of these lengths. NVIDIA's driver keeps a pitch in 32 bits.
  bool can_pitch(std::int64_t host_bytes, std::int64_t device_bytes) const noexcept {
    return on_host >= host_bytes && on_device >= device_bytes && std::max(on_host, on_device) <= INT32_MAX;
  }
};

struct rectangle {
  std::int64_t width = 0;
  repeat rows{};
  repeat slices{};

  std::int64_t runs() const noexcept { return rows.count * slices.count; }
  std::int64_t bytes() const noexcept { return width * runs(); }

  /// The bytes from its first to the end of its last, on one side.
  std::size_t span(std::int64_t repeat::* side) const noexcept {
    return static_cast<std::size_t>(((slices.count - 1) * (slices.*side)) + ((rows.count - 1) * (rows.*side)) + width);
  }

  /// The same rows, with no gaps on one side.
  rectangle packed(std::int64_t repeat::* side) const noexcept {
    rectangle shape = *this;
    shape.rows.*side = width;
    shape.slices.*side = width * rows.count;
    return shape;
  }

  /// Calls `visit(host_offset, device_offset, bytes)` for each row. Rows that touch on both sides count as one.
  template <class Visit>
  void for_each_row(Visit visit) const {
    rectangle shape = *this;
    for (repeat* const level : {&shape.rows, &shape.slices}) {
      if (level->on_host != shape.width || level->on_device != shape.width) break;
      shape.width *= std::exchange(*level, {}).count;
    }
    for (std::int64_t slice = 0; slice < shape.slices.count; ++slice) {
      for (std::int64_t row = 0; row < shape.rows.count; ++row) {
        visit((slice * slices.on_host) + (row * rows.on_host), (slice * slices.on_device) + (row * rows.on_device),
              static_cast<std::size_t>(shape.width));
      }
    }
  }
};

/// The rectangles that have each element of two layouts of equal extents, and no other byte.
class rectangles {
 public:
  rectangles(geometry on_host, geometry on_device, std::size_t element_bytes) noexcept {
    const auto size = static_cast<std::int64_t>(element_bytes);
    const paired_origin origin = for_each_loop(on_device, on_host, {}, [&](const paired_loop& each) {
      loops_[rank_++] = {each.extent, each.to * size, each.from * size};
    });
    first_ = {1, origin.to * size, origin.from * size};
    cut(size * take([&](const repeat& each) { return each.on_host == size && each.on_device == size; }).count);
  }

  /// For runs that lie alike on both sides. Offsets count from the first of them.
  explicit rectangles(const run_pattern& runs) noexcept {
    for (const auto& [step, count] : runs.repeats())
      loops_[rank_++] = {to_index(count), to_index(step), to_index(step)};
    cut(to_index(runs.run_bytes()));
  }

  bool is_one_run() const noexcept { return rank_ == 0 && shape_.runs() == 1; }

  /// Whether sending the rectangles as they lie beats packing them first: the rows are few, or long in long commands.
  bool is_efficient(std::int64_t long_row) const noexcept {
    constexpr std::int64_t few_rows = 8;
    constexpr std::int64_t long_command = std::int64_t{256} * 1024;
    if (rank_ == 0 && shape_.runs() <= few_rows) return true;
    return shape_.width >= long_row && (rank_ == 0 || shape_.bytes() >= long_command);
  }

  /// Calls `visit(shape, host_offset, device_offset)` until one fails. Offsets count from the element at (0, ..., 0).
  template <class Visit>
  result<void> for_each(Visit visit) const {
    std::int64_t commands = 1;
    for (std::size_t k = 0; k < rank_; ++k) commands *= loops_[k].count;
    for (std::int64_t nth = 0; nth < commands; ++nth) {
      repeat at = first_;
      std::int64_t rest = nth;
      for (std::size_t k = 0; k < rank_; rest /= loops_[k++].count) {
        at.on_host += rest % loops_[k].count * loops_[k].on_host;
        at.on_device += rest % loops_[k].count * loops_[k].on_device;
      }
      HAFT_TRY(visit(shape_, at.on_host, at.on_device));
    }
    return {};
  }

 private:
  void cut(std::int64_t width) noexcept {
    const repeat rows = take([&](const repeat& each) { return each.can_pitch(width, width); });
    const repeat slices = take([&](const repeat& each) {
      return rows.count > 1 && each.can_pitch(rows.count * rows.on_host, rows.count * rows.on_device) &&
             each.on_host % rows.on_host == 0 && each.on_device % rows.on_device == 0;
    });
    shape_ = {width, rows, slices};
  }

  /// Removes and gives the loop with the highest count among those that `is_fit` accepts, or else a count of 1.
  template <class Fit>
  repeat take(Fit is_fit) noexcept {
    repeat best;
    std::size_t place = rank_;
    for (std::size_t k = 0; k < rank_; ++k) {
      if (loops_[k].count > best.count && is_fit(loops_[k])) best = loops_[place = k];
    }
    if (place == rank_) return best;
    for (--rank_; place < rank_; ++place) loops_[place] = loops_[place + 1];
    return best;
  }

  rectangle shape_;
  repeat first_;
  std::array<repeat, max_rank> loops_{};  // those that are left around the rectangle
  std::size_t rank_ = 0;
};

}  // namespace haft::detail::gpu
