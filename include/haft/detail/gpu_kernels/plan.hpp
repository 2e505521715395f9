// One launch, decided but not yet built: which program, and its arguments.
#pragma once

#include <haft/detail/gpu_kernels/arguments.hpp>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

namespace haft::detail::gpu {

enum class kernel_family : std::uint8_t { universal, elements, rows, tiles };
enum class list_kind : std::uint8_t { none, in_arguments, in_buffer };

/// How a work-item comes by the elements of one vector.
enum class source_kind : std::uint8_t {
  strided,   ///< One at a time.
  pattern,   ///< From the arguments: a fill.
  aligned,   ///< As a vector.
  shifted,   ///< As the words that hold them.
  reversed,  ///< The same, backwards.
  wrapping,  ///< One at a time, along two loops.
};

/// What tells one program from another. No extent, stride or offset is part of it.
struct kernel_variant {
  kernel_family family = kernel_family::universal;
  dtype source = dtype::u64;
  dtype destination = dtype::u64;
  conversion_kind kind = conversion_kind::move;
  source_kind reads = source_kind::strided;
  list_kind lists = list_kind::in_arguments;
  bool channel_varies = false;  ///< Within a vector.
  bool wide = false;            ///< Offsets have 64 bits.
  std::uint8_t source_bytes = 8;
  std::uint8_t destination_bytes = 8;
  std::uint8_t lanes = 1;   ///< The elements in a vector.
  std::uint8_t rounds = 1;  ///< How many loads a work-item starts before it waits for the first.

  /// In bytes, of the destination's vectors.
  std::int64_t store_alignment() const noexcept {
    return std::min<std::int64_t>(std::int64_t{lanes} * destination_bytes, vector_bytes);
  }
  friend bool operator==(const kernel_variant&, const kernel_variant&) = default;
};

/// A count below 2^15, and the factor with which mul_hi(2 * n, magic) is n / count.
struct small_divisor {
  std::uint32_t count, magic;

  static constexpr small_divisor of(std::int64_t count) noexcept {
    return {wrapped32(count), wrapped32((std::int64_t{1} << 31) / count + 1)};
  }
};

/// The shape of a tile. tile_kernel.hpp explains it.
struct alignas(8) tile_arguments {
  std::uint64_t corner;                      ///< From a tile's origin to the start of its first run.
  std::array<std::uint64_t, 2> run_strides;  ///< From run to run, in the source.
  std::uint64_t inside_first, inside_count;  ///< The corners from which all of a tile is within the source's span.
  std::uint64_t y_extent, z_extent, y_to, z_to;
  std::array<std::uint32_t, 2> run_pitches;  ///< The same as `run_strides`, in local memory.
  small_divisor run_vectors, runs, row_vectors, rows, inner;
  std::uint32_t run_bytes, loads, stores, layers;
  std::uint32_t halo;  ///< In elements of a row.
  std::uint32_t origin, skew, x_first;
  std::array<std::uint32_t, 4> pitches, channels;  ///< The steps along c, x, y and z.
};
static_assert(sizeof(tile_arguments) == 184, "the kernel declares it too");

struct kernel_plan {
  kernel_variant variant;
  copy_arguments arguments;
  tile_arguments tile;
  std::size_t local_bytes = 0;

  std::size_t groups(std::size_t group_size) const noexcept {
    if (variant.family == kernel_family::tiles) return static_cast<std::size_t>(arguments.count);
    const std::uint64_t each = group_size * (variant.family == kernel_family::rows ? variant.rounds : 1U);
    return static_cast<std::size_t>((arguments.count + each - 1) / each);
  }
};

}  // namespace haft::detail::gpu
