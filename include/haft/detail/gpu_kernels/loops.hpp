// A copy as the fewest nested loops over the widest elements, in the destination's order.
#pragma once

#include <haft/copy/request.hpp>
#include <haft/detail/layout/loops.hpp>
#include <haft/device/device.hpp>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

namespace haft::detail::gpu {

/// A buffer as its API names it: a `cl_mem`, or the name of a GL buffer.
enum class buffer_id : std::uintptr_t { none };

struct kernel_operand : element_set {
  buffer_id buffer = buffer_id::none;
  std::size_t buffer_bytes = 0;
  std::size_t alignment = 1;  ///< Of the buffer's first byte.
};

/// The widest access that a kernel makes.
inline constexpr std::int64_t vector_bytes = 16;

/// One for each axis, and one over the parts of an element that is moved in several.
inline constexpr std::size_t max_loops = max_rank + 1;

/// Its steps are in bytes.
using loop = paired_loop;

/// Where an operand lies, in bytes from the start of its buffer.
struct operand_bytes {
  std::int64_t origin = 0;  ///< Of the element at which every loop starts.
  std::int64_t begin = 0;
  std::int64_t end = 0;
  std::int64_t element = 1;
  std::int64_t alignment = 1;  ///< Of the buffer, and at most `vector_bytes`.

  static operand_bytes of(const kernel_operand& operand) noexcept {
    const auto size = static_cast<std::int64_t>(operand.element_bytes);
    const reach span = operand.layout.span();
    return {operand.offset, operand.offset + span.begin * size, operand.offset + span.end * size, size,
            static_cast<std::int64_t>(std::min<std::size_t>(operand.alignment, vector_bytes))};
  }

  result<void> check_within(std::size_t buffer_bytes) const {
    if (begin < 0 || static_cast<std::uint64_t>(end) > buffer_bytes) {
      return fail(errc::out_of_range, "bytes ", begin, " to ", end, " are outside a buffer of ", buffer_bytes);
    }
    if ((origin | alignment) % element == 0) return {};
    return fail(errc::misaligned, "a kernel cannot convert elements of ", element, " bytes at offset ", origin,
                " of a buffer that is aligned to ", alignment);
  }

  /// What a kernel's offsets count from. It keeps them small, and as aligned as the addresses are.
  std::int64_t base() const noexcept { return begin - begin % vector_bytes; }
};

constexpr std::int64_t lowest_bit(std::int64_t bits) noexcept { return bits & -bits; }
constexpr std::int64_t divide_up(std::int64_t value, std::int64_t by) noexcept { return (value + by - 1) / by; }
constexpr std::int64_t magnitude(std::int64_t value) noexcept { return value < 0 ? -value : value; }

/// The furthest that `start`, plus any sum of strides whose bits are among `strides`, lies past a multiple of `unit`.
constexpr std::int64_t worst_misalignment(std::int64_t start, std::int64_t strides, std::int64_t unit) noexcept {
  const std::int64_t kept = lowest_bit(strides | unit);
  return (start & (kept - 1)) + unit - kept;
}

class copy_loops {
 public:
  operand_bytes source;
  operand_bytes destination;
  std::int64_t first_channel = 0;

  /// `list_axis` is the axis that the conversion's lists run along, or -1. With `is_move`, elements are only bytes, and
  /// are joined or split into the widest that the alignments allow.
  copy_loops(const kernel_operand& from, const kernel_operand& to, std::int64_t list_axis, bool is_move) noexcept
      : source(operand_bytes::of(from)), destination(operand_bytes::of(to)) {
    if (is_move) loops_[size_++] = {source.element, 1, 1, 0};
    const paired_origin start = for_each_loop(from.layout, to.layout, list_axis, [&](const loop& next) {
      const loop in_bytes{next.extent, next.from * source.element, next.to * destination.element, next.channel};
      if (is_move && size_ == 1 && loops_[0].runs_into(in_bytes)) {
        loops_[0].extent *= next.extent;
      } else {
        loops_[size_++] = in_bytes;
      }
    });
    source.origin += start.from * source.element;
    destination.origin += start.to * destination.element;
    first_channel = start.channel;
    if (is_move) widen();
    if (size_ == 0) loops_[size_++] = {1, source.element, destination.element, 0};
  }

  /// The innermost first. There is at least one.
  std::span<const loop> all() const noexcept { return {loops_.data(), size_}; }

  std::int64_t count() const noexcept {
    std::int64_t product = 1;
    for (const loop& each : all()) product *= each.extent;
    return product;
  }

 private:
  /// The first loop runs over bytes.
  void widen() noexcept {
    std::int64_t bits =
        source.alignment | source.origin | destination.alignment | destination.origin | loops_[0].extent;
    for (const loop& outer : all().subspan(1)) bits |= outer.from | outer.to;
    const std::int64_t width = source.element = destination.element = lowest_bit(bits);
    loops_[0] = {loops_[0].extent / width, width, width, 0};
    if (loops_[0].extent > 1) return;
    for (std::size_t i = 1; i < size_; ++i) loops_[i - 1] = loops_[i];
    --size_;
  }

  std::array<loop, max_loops> loops_{};
  std::size_t size_ = 0;
};

}  // namespace haft::detail::gpu
