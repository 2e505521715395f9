// A copy as the fewest nested loops over the widest elements, in the destination's order.
#pragma once

#include <haft/detail/layout/loops.hpp>
#include <haft/device/device.hpp>

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdlib>
#include <utility>

namespace haft::detail::gpu {

/// A buffer as its API names it: a `cl_mem`, or the name of a GL buffer.
enum class buffer_id : std::uint64_t { none };

struct kernel_operand : element_set {
  buffer_id buffer = buffer_id::none;
  std::size_t buffer_bytes = 0;
  std::size_t alignment = 1;  ///< Of the buffer's first byte.
};

/// The widest access that a kernel makes.
inline constexpr std::int64_t vector_bytes = 16;

/// One for each axis, and one over the parts of an element that is moved in several.
inline constexpr std::size_t max_loops = max_rank + 1;

constexpr std::int64_t lowest_bit(std::int64_t bits) noexcept { return bits & -bits; }
constexpr std::int64_t divide_up(std::int64_t value, std::int64_t by) noexcept { return (value + by - 1) / by; }

/// The furthest that `start`, plus any sum of strides whose bits are among `strides`, lies past a multiple of `unit`.
constexpr std::int64_t worst_misalignment(std::int64_t start, std::int64_t strides, std::int64_t unit) noexcept {
  const std::int64_t kept = lowest_bit(strides | unit);
  return (start & (kept - 1)) + unit - kept;
}

/// Its steps are in bytes.
using loop = paired_loop;

/// The innermost first.
struct loop_list {
  std::array<loop, max_loops> items{};
  std::size_t size = 0;

  const loop* begin() const noexcept { return items.data(); }
  const loop* end() const noexcept { return items.data() + size; }
  const loop& operator[](std::size_t index) const noexcept { return items[index]; }
  void add(const loop& outer) noexcept { items[size++] = outer; }

  /// Removes a loop. Where there is none, it gives a loop of one step.
  loop take(std::size_t index) noexcept {
    if (index >= size) return {1, 0, 0, 0};
    const loop taken = items[index];
    for (--size; index < size; ++index) items[index] = items[index + 1];
    return taken;
  }
};

/// Whether `a` takes shorter steps through the source than `b`. A broadcast counts as the slowest.
inline bool is_faster(const loop& a, const loop& b) noexcept {
  return a.from != 0 && (b.from == 0 || std::abs(a.from) < std::abs(b.from));
}

inline std::size_t fastest(const loop_list& loops, std::size_t first = 0) noexcept {
  return static_cast<std::size_t>(std::min_element(loops.begin() + first, loops.end(), is_faster) - loops.begin());
}

/// Loops are in the destination's order, so groups that run at about the same time write neighbouring bytes. This moves
/// the source's fastest loop in to `place`, so that they also read neighbouring bytes.
inline void bring_fastest_to(loop_list& loops, std::size_t place) noexcept {
  if (place >= loops.size) return;
  loop* const found = loops.items.data() + fastest(loops, place);
  std::rotate(loops.items.data() + place, found, found + 1);
}

/// Where an operand lies, in bytes from the start of its buffer.
struct operand_bytes {
  std::int64_t element = 1;
  std::int64_t alignment = 1;  ///< Of the buffer, and at most `vector_bytes`.
  std::int64_t origin = 0;     ///< Of the element at which every loop starts.
  std::int64_t begin = 0;
  std::int64_t end = 0;

  explicit operand_bytes(const kernel_operand& of) noexcept
      : element(static_cast<std::int64_t>(of.element_bytes)),
        alignment(static_cast<std::int64_t>(std::min<std::size_t>(of.alignment, vector_bytes))),
        origin(of.offset) {}

  /// Finds `begin` and `end`. `step` is the member of a loop that belongs to this operand.
  void measure(const loop_list& loops, std::int64_t loop::* step) noexcept {
    begin = origin;
    end = origin + element;
    for (const loop& each : loops) (each.*step < 0 ? begin : end) += (each.extent - 1) * each.*step;
  }
};

class copy_loops {
 public:
  operand_bytes source;
  operand_bytes destination;
  loop_list loops;  ///< There is at least one.
  std::int64_t first_channel = 0;

  /// `list_axis` is the axis that the conversion's lists run along. With `is_move`, elements are only bytes, and are
  /// joined or split into the widest that the alignments allow.
  copy_loops(const kernel_operand& from, const kernel_operand& to, std::optional<std::int64_t> list_axis,
             bool is_move) noexcept
      : source(from), destination(to) {
    loop bytes{source.element, 1, 1, 0};
    const paired_origin start = for_each_loop(from.layout, to.layout, list_axis, [&](const loop& next) {
      const loop outer{next.extent, next.from * source.element, next.to * destination.element, next.channel};
      if (is_move && loops.size == 0 && bytes.runs_into(outer)) {
        bytes.extent *= outer.extent;
      } else {
        loops.add(outer);
      }
    });
    source.origin += start.from * source.element;
    destination.origin += start.to * destination.element;
    first_channel = start.channel;
    if (is_move) move_in_widest_units(bytes.extent);
    if (loops.size == 0) loops.add({1, source.element, destination.element, 0});
    measure();
  }

  std::int64_t count() const noexcept {
    std::int64_t product = 1;
    for (const loop& each : loops) product *= each.extent;
    return product;
  }

  /// Cuts the loop that reaches furthest on one side, keeps its first half and returns the second.
  copy_loops split_off_half(std::int64_t loop::* step) noexcept {
    const auto reach_of = [step](const loop& each) { return (each.extent - 1) * std::abs(each.*step); };
    loop& cut = *std::max_element(loops.items.data(), loops.items.data() + loops.size,
                                  [&](const loop& a, const loop& b) { return reach_of(a) < reach_of(b); });
    const std::int64_t kept = cut.extent / 2;
    cut.extent -= kept;
    copy_loops second = *this;
    second.source.origin += kept * cut.from;
    second.destination.origin += kept * cut.to;
    second.first_channel += kept * cut.channel;
    second.measure();
    cut.extent = kept;
    measure();
    return second;
  }

 private:
  void measure() noexcept {
    source.measure(loops, &loop::from);
    destination.measure(loops, &loop::to);
  }

  /// Each step of the loops moves a run of so many bytes.
  void move_in_widest_units(std::int64_t run) noexcept {
    std::int64_t bits = source.alignment | source.origin | destination.alignment | destination.origin | run;
    for (const loop& each : loops) bits |= each.from | each.to;
    const std::int64_t unit = source.element = destination.element = lowest_bit(bits);
    if (run == unit) return;
    const loop_list outer = std::exchange(loops, {});
    loops.add({run / unit, unit, unit, 0});
    for (const loop& each : outer) loops.add(each);
  }
};

}  // namespace haft::detail::gpu
