// One launch, decided but not yet built: which program, and its arguments.
#pragma once

#include <haft/copy/request.hpp>
#include <haft/detail/gpu_kernels/arguments.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>

namespace haft::detail::gpu {

/// How far a device's floats can be trusted to give the host's results. Integer arithmetic does the rest.
enum class float_quality : std::uint8_t {
  rough,    ///< Not at all: they may round towards zero.
  nearest,  ///< Sums and products round to nearest. Denormals may be flushed, and a quotient be a few ulps off.
  ieee,     ///< In everything.
};

constexpr std::int64_t bytes_in(const reach& range) noexcept { return range.end - range.begin; }

/// What the kernels may assume of a device.
struct kernel_limits {
  std::size_t group_size = 1;
  std::size_t local_bytes = 0;
  std::size_t local_step = 0;  ///< Where a program has to fix its local memory, it takes a multiple of this.
  float_quality floats = float_quality::nearest;
  bool doubles = false;       ///< It has them, and its floats are `ieee`.
  bool wide_integers = true;  ///< It has 64-bit integers. OpenCL's embedded profile makes them optional.
  bool exact_halves = false;  ///< It converts f16 itself, to nearest and with denormals.
  bool blocks_fit = true;     ///< A plan fits in a kernel's arguments. OpenCL may allow only 256 bytes.
  bool optimises = true;      ///< Oclgrind cannot run all that its own optimiser emits.
  std::int64_t word = 1;      ///< The fewest bytes that it loads or stores.
  std::int64_t base_alignment = vector_bytes;  ///< A launch's range of a buffer starts at a multiple of this.
  /// A larger range is split over several launches. Kernels count in 31 bits, with a margin for the last group.
  std::int64_t largest_range = (std::int64_t{1} << 31) - (std::int64_t{1} << 16);
  /// How many buffers a launch can read: its sources and its table. With the destination, GLSL promises four.
  std::size_t read_buffers = 3;
  /// A copy of fewer bytes takes about as long as its launch, so all such copies share one program.
  std::int64_t specialise_from = std::int64_t{1} << 17;

  /// The bytes of its buffer that a launch needs for an operand.
  reach range_of(const reach& bytes) const noexcept {
    return {bytes.begin - bytes.begin % base_alignment, divide_up(bytes.end, word) * word};
  }
  reach range_of(const operand_bytes& operand) const noexcept { return range_of(reach{operand.begin, operand.end}); }
};

/// `universal` is the element kernel with its types as arguments, so that one build serves all small copies but
/// those that convert in integers, which share a second. `any_pictures` is the same to `pictures`, which resamples,
/// and `any_narrow` to `narrow`, which has 4-bit elements and block scales. `ranges` finds such scales.
enum class kernel_family : std::uint8_t {
  universal,
  elements,
  rows,
  tiles,
  any_narrow,
  narrow,
  ranges,
  any_pictures,
  pictures
};
enum class list_kind : std::uint8_t { none, in_arguments, in_buffer };

/// How a work-item comes by the elements of one vector.
enum class source_kind : std::uint8_t {
  strided,    ///< One at a time.
  pattern,    ///< From the arguments: a fill.
  aligned,    ///< As a vector.
  shifted,    ///< As the words that hold them.
  reversed,   ///< The same, backwards.
  wrapping,   ///< One at a time, along two loops.
  alternate,  ///< As the words that hold them, of which they are every other 4 bits.
};

/// A type as the kernels take it: a byte each for its size, its class and the bits of its exponent.
constexpr uint type_code(const dtype_facts& of) noexcept {
  return static_cast<uint>(of.width.unit()) | static_cast<uint>(of.kind) << 8 | of.exponent_bits << 16;
}

/// What tells one program from another. No extent, stride or offset is part of it.
struct kernel_variant {
  kernel_family family = kernel_family::universal;
  uint source_type = 0;
  uint destination_type = 0;
  conversion_kind kind = conversion_kind::move;
  source_kind reads = source_kind::strided;
  list_kind lists = list_kind::in_arguments;
  bool in_floats = false;       ///< The device's floats convert, and not integer arithmetic.
  bool channel_varies = false;  ///< Within a vector.
  std::uint8_t lanes = 1;       ///< The elements in a vector.
  std::uint8_t rounds = 1;      ///< How many loads a work-item starts before it waits for the first.
  std::size_t local_bytes = 4;  ///< Of a program that has to fix them.

  // These are for pictures. There `channel_varies` says that the lists run along the rows.
  std::uint8_t sources = 1;
  std::uint8_t sample_bytes = 1;
  std::uint8_t channels = 3;
  bool has_records = false;  ///< In its table.
  bool is_wide = false;      ///< Its filter reads more than pairs of samples.
  bool packs = false;        ///< Its lanes write packed pixels.

  // These are for the narrow kernel. With scales it has three `sources`, and `packs` says that its lanes' scales
  // are whole words.
  uint source_bits = 8;
  uint destination_bits = 8;
  uint scale_type = 0;
  bool has_zero_points = false;

  bool is_universal() const noexcept {
    return family == kernel_family::universal || family == kernel_family::any_pictures ||
           family == kernel_family::any_narrow || family == kernel_family::ranges;
  }
  bool has_source_list() const noexcept { return family >= kernel_family::any_narrow; }
  bool is_narrow() const noexcept { return has_source_list() && !resamples(); }
  /// Whether it is narrow and has no use for the ordinary conversions.
  bool has_scales() const noexcept { return family == kernel_family::ranges || (is_narrow() && sources == 3); }
  bool resamples() const noexcept { return family >= kernel_family::any_pictures; }
  bool has_table() const noexcept {
    return family == kernel_family::universal || lists == list_kind::in_buffer || has_records;
  }
  friend bool operator==(const kernel_variant&, const kernel_variant&) = default;
};

struct kernel_plan {
  kernel_variant variant;
  struct {
    copy_arguments job;
    union {
      tile_shape tile;
      resample_shape shape;
      narrow_shape narrow;
    } own;
  } block{};
  reach source_range, destination_range;
  std::size_t count = 1;  ///< The product of the loops' extents.
  std::size_t local_bytes = 0;

  /// Adds a loop around those that are there.
  void add(const loop& outer) noexcept { add_argument(argument_of(outer)); }
  void add_argument(const loop_argument& outer) noexcept {
    block.job.loops[block.job.rank++] = outer;
    count *= outer.extent;
  }

  /// A move may take a whole vector for one element.
  bool uses_vectors() const noexcept {
    return variant.lanes > 1 ||
           (block.job.kind == static_cast<uint>(conversion_kind::move) && block.job.source_type >= vector_bytes);
  }

  /// As much of the block as its kernel takes.
  std::span<const std::byte> arguments() const noexcept {
    const std::size_t own = variant.resamples()                      ? sizeof(resample_shape)
                            : variant.is_narrow()                    ? sizeof(narrow_shape)
                            : variant.family == kernel_family::tiles ? sizeof(tile_shape)
                                                                     : 0;
    return std::as_bytes(std::span{&block, 1}).first(sizeof block.job + own);
  }

  std::size_t groups(std::size_t group_size) const noexcept {
    if (variant.family == kernel_family::tiles) return count;
    const std::size_t each = group_size * variant.rounds;
    return (count + each - 1) / each;
  }
};

/// How many elements before its start a row's first aligned vector can begin. `strides` has the bits of the strides
/// between the destination's rows.
inline std::int64_t most_early(const copy_loops& job, std::int64_t lanes, std::int64_t strides) noexcept {
  const std::int64_t alignment = std::min(lanes * job.destination.element, vector_bytes);
  return worst_misalignment(job.destination.origin, strides, alignment) / job.destination.element;
}

}  // namespace haft::detail::gpu
