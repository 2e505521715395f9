// Turns a job with 4-bit elements or block scales into launches.
#pragma once

#include <haft/detail/copy/narrow_loops.hpp>
#include <haft/detail/copy/scale_rule.hpp>
#include <haft/detail/gpu_kernels/kernel_cache.hpp>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <mutex>
#include <vector>

namespace haft::detail::gpu {

/// It borrows the job, its operands' buffers, and the cache that builds its programs.
class narrow_launch {
 public:
  /// `buffers` has the memory of each operand that is on the device, by their roles.
  narrow_launch(kernel_cache& cache, const narrow_job& job, const std::array<kernel_operand, 4>& buffers) noexcept
      : cache_(cache), job_(job), buffers_(buffers), conversion_(between_carriers(job.request.conversion)) {}

  /// Fails as unsupported where the host has to do the work.
  result<void> prepare() {
    HAFT_TRY_ASSIGN(limits_, cache_.limits());
    if (channels_of(conversion_) > short_list) {
      HAFT_TRY_ASSIGN(table_, cache_.constants(parameters_of(conversion_)));
    }
    return for_each_piece(job_, [this](narrow_nest nest) -> result<void> {
      for (std::size_t role = scales; role < job_.count && job_.writes_to(role); ++role) {
        narrow_nest blocks = nest;
        const narrow_nest block = blocks.take_block();
        blocks.sort_by(source);
        HAFT_TRY(add_parts(blocks, block, role));
      }
      nest.sort_by(destination);
      return add_parts(nest, {}, destination);
    });
  }

  /// Never builds, and never waits for the device.
  result<void> enqueue() const {
    for (const part& each : parts_) {
      const std::lock_guard lock(each.program->mutex);
      HAFT_TRY(cache_.driver().launch(
          *each.program->built, each.plan,
          {buffers_[source].buffer, each.written, table_, std::span(each.more).first(each.plan.variant.sources - 1U)}));
    }
    return {};
  }

  /// Whether the work-items of its first launch, which has all but the ends of the rows, take several elements each.
  bool has_lanes() const noexcept { return parts_.front().plan.variant.lanes > 1; }

 private:
  static constexpr std::size_t source = narrow_job::source, destination = narrow_job::destination;
  static constexpr std::size_t scales = narrow_job::scales, zero_points = narrow_job::zero_points;
  static constexpr std::int64_t most_elements = std::int64_t{1} << 30;
  /// Of a block, for one work-item. llvmpipe would cut a much longer loop short.
  static constexpr std::int64_t most_for_each = 4096;

  struct part {
    kernel_plan plan;
    cached_program* program = nullptr;
    buffer_id written = buffer_id::none;
    std::array<source_range, 2> more{};  // the zero points, or else the destination again, and the scales
  };

  bool has_scales() const noexcept { return job_.count > scales; }
  bool is_on_device(std::size_t role) const noexcept { return role >= job_.first_on_device() && role < job_.count; }
  element_width width(std::size_t role) const noexcept {
    return role < job_.count ? width_of(job_[role].type) : element_width{};
  }
  uint code(std::size_t role) const noexcept { return type_code(facts_of(carrier_of(job_[role].type))); }

  /// The bytes of its buffer that the loops of both nests reach of an operand.
  operand_bytes bytes_of(std::size_t role, const narrow_nest& nest, const narrow_nest& block) const noexcept {
    reach span{nest.origin[role] + block.origin[role], nest.origin[role] + block.origin[role] + 1};
    for (const narrow_nest* const some : {&nest, &block}) {
      for (const narrow_loop& each : some->loops)
        (each.step[role] < 0 ? span.begin : span.end) += (each.extent - 1) * each.step[role];
    }
    operand_bytes made(buffers_[role]);
    made.begin = made.origin + width(role).byte_of(span.begin);
    made.end = made.origin + width(role).bytes_for(span.end);
    return made;
  }

  /// A loop as the kernels take it, for a launch that writes the operand `written`.
  loop_argument argument_for(const narrow_loop& given, std::size_t written) const noexcept {
    const auto step = [&](std::size_t role) { return given.step[role] * width(role).unit(); };
    loop_argument made = argument_of({given.extent, step(source), step(written), step(scales)});
    made.more = wrapped(step(zero_points));
    return made;
  }

  /// The launches that write one operand. Where that is the scales or the zero points, `nest` goes from one block to
  /// the next, and `block` through one.
  // NOLINTNEXTLINE(misc-no-recursion): each level halves the nest, or cuts the end off its rows
  result<void> add_parts(const narrow_nest& nest, const narrow_nest& block, std::size_t written) {
    std::array<reach, 4> ranges{};
    bool is_too_large = nest.count() * block.count() > most_elements;
    for (std::size_t role = 0; role < ranges.size(); ++role) {
      if (!is_on_device(role)) continue;
      const operand_bytes bytes = bytes_of(role, nest, block);
      HAFT_TRY(cache_.check_reachable(bytes, buffers_[role].buffer_bytes));
      ranges[role] = limits_.range_of(bytes);
      is_too_large = is_too_large || bytes_in(ranges[role]) > limits_.largest_range;
    }
    if (nest.rank + block.rank > max_loops || (is_too_large && nest.count() == 1)) {
      return fail(errc::unsupported, "a kernel has at most ", max_loops, " loops, and reaches ", limits_.largest_range,
                  " bytes");
    }

    const std::int64_t lanes = written == destination ? aligned_lanes(nest) : 1;
    std::size_t cut = 0;
    std::int64_t kept = nest.loops[0].extent / lanes * lanes;
    if (is_too_large) {
      const auto reach_of = [&](const narrow_loop& each) {
        return (each.extent - 1) *
               std::max({std::abs(each.step[source]), std::abs(each.step[written]), std::int64_t{1}});
      };
      for (std::size_t k = 1; k < nest.rank; ++k) cut = reach_of(nest.loops[k]) > reach_of(nest.loops[cut]) ? k : cut;
      kept = to_index(std::bit_floor(static_cast<std::uint64_t>(nest.loops[cut].extent - 1)));
    }
    if (kept != nest.loops[cut].extent) {
      HAFT_TRY(add_parts(nest.part(cut, 0, kept), block, written));
      return add_parts(nest.part(cut, kept, nest.loops[cut].extent), block, written);
    }

    part made = start_part(nest, block, written, ranges);
    HAFT_TRY(written == destination ? plan_elements(made, nest, lanes) : plan_ranges(made, nest, block, written));
    // With one element each, the low halves of the bytes are written by one launch, and the high ones by the next.
    const bool takes_turns = width(written).is_packed() && lanes == 1;
    made.plan.block.own.narrow.halves = takes_turns ? 1 : 3;
    parts_.push_back(made);
    made.plan.block.own.narrow.halves = 2;
    if (takes_turns) parts_.push_back(made);
    return {};
  }

  bool is_small(const narrow_nest& nest) const noexcept {
    return nest.count() * std::max(width(source).unit(), width(destination).unit()) < limits_.specialise_from;
  }

  /// How many neighbours a work-item can write with one aligned store, in all rows but perhaps for their ends.
  std::int64_t aligned_lanes(const narrow_nest& nest) const noexcept {
    const narrow_loop& row = nest.loops[0];
    const kernel_operand& out = buffers_[destination];
    const bool in_floats =
        has_scales() ? limits_.floats != float_quality::rough
                     : conversion_.kind == conversion_kind::move || converts_in_floats(conversion_, limits_.floats);
    if (is_small(nest) || row.step[destination] != 1 || std::cmp_less(out.alignment, vector_bytes) ||
        (has_scales() && !in_floats))
      return 1;
    const std::int64_t most = in_floats ? std::min<std::int64_t>(8, width(destination).elements_in(vector_bytes)) : 2;
    std::int64_t bits = most | (width(destination).elements_in(out.offset) + nest.origin[destination]);
    for (std::size_t k = 1; k < nest.rank; ++k) bits |= nest.loops[k].step[destination];
    return lowest_bit(row.extent < 64 ? bits | row.extent : bits);
  }

  /// Floats that are not `ieee` take more instructions. Quantizing is then too long to repeat, and dequantizing 4 bits
  /// has more to gain from sharing the work that comes first.
  std::uint8_t rounds_for(const kernel_variant& variant) const noexcept {
    if (!has_scales() || limits_.floats == float_quality::ieee) return 2;
    return job_.work != narrow_work::dequantize ? 1 : variant.source_bits == 4 && !variant.channel_varies ? 4 : 2;
  }

  bool has_scales_in_words(const narrow_nest& nest, std::int64_t lanes) const noexcept {
    std::int64_t steps = lanes;
    for (std::size_t k = 1; k < nest.rank; ++k) steps |= nest.loops[k].step[scales];
    const std::int64_t first = buffers_[scales].offset + width(scales).byte_of(nest.origin[scales]);
    return nest.loops[0].step[scales] == 1 &&
           (first | width(scales).byte_of(steps) | to_index(buffers_[scales].alignment)) % 4 == 0;
  }

  /// All but the loops and the variant's family.
  part start_part(const narrow_nest& nest, const narrow_nest& block, std::size_t written,
                  const std::array<reach, 4>& ranges) const noexcept {
    const auto start = [&](std::size_t role) {
      const std::int64_t bytes = is_on_device(role) ? buffers_[role].offset - ranges[role].begin : 0;
      return wrapped((width(role).is_packed() ? 2 * bytes : bytes) +
                     ((nest.origin[role] + block.origin[role]) * width(role).unit()));
    };
    const auto bases = [&](std::size_t first, std::size_t second) {
      const std::int64_t a = ranges[first].begin, b = ranges[second].begin;
      return uvec4{wrapped(a), wrapped(a >> 32), wrapped(b), wrapped(b >> 32)};
    };
    const std::size_t second = job_.has_zero_points() ? zero_points : written;
    part made{{{}, {}, ranges[source], ranges[written]},
              nullptr,
              buffers_[written].buffer,
              {{{buffers_[second].buffer, ranges[second]}, {buffers_[scales].buffer, ranges[scales]}}}};

    copy_arguments& arguments = made.plan.block.job;
    set_conversion(made.plan, conversion_, 1, limits_);
    arguments.source_type = code(source);
    arguments.destination_type = code(written);
    arguments.bases = bases(source, written);
    arguments.from = start(source);
    arguments.to = start(written);
    arguments.channel = start(scales);
    if (job_.work == narrow_work::fill) {
      arguments.reads = static_cast<uint>(source_kind::pattern);
      std::memcpy(arguments.pattern.data(), job_[source].origin(), 1);
    }

    narrow_shape shape{};
    shape.source_bits = wrapped(width(source).bits);
    shape.destination_bits = wrapped(width(written).bits);
    if (has_scales()) {
      const bool dequantizes = job_.work == narrow_work::dequantize;
      arguments.kind = static_cast<uint>(dequantizes ? conversion_kind::dequantize : conversion_kind::quantize);
      shape.bases = bases(scales, zero_points);
      shape.scale_type = code(scales);
      shape.code_type = code(dequantizes ? source : destination);
      shape.code_bits = wrapped(width(dequantizes ? source : destination).bits);
      shape.zero_bits = job_.has_zero_points() ? wrapped(width(zero_points).bits) : 0;
      shape.zero_from = start(zero_points);
      shape.zero_point = wrapped(job_.zero_point);
    }
    made.plan.block.own.narrow = shape;
    return made;
  }

  void add_loops(kernel_plan& plan, const narrow_nest& nest, std::size_t written) const noexcept {
    for (const narrow_loop& each : nest.loops) {
      if (each.extent != 1) plan.add_argument(argument_for(each, written));
    }
  }

  result<void> plan_elements(part& made, narrow_nest nest, std::int64_t lanes) {
    kernel_plan& plan = made.plan;
    kernel_variant& variant = plan.variant;
    const narrow_shape& shape = plan.block.own.narrow;
    const narrow_loop row = nest.loops[0];
    if (is_small(nest) && lanes == 1) {
      variant.family = kernel_family::any_narrow;
      if (table_) variant.lists = list_kind::in_buffer;
    } else {
      variant = specialised(plan);
      variant.family = kernel_family::narrow;
      variant.source_bits = shape.source_bits;
      variant.destination_bits = shape.destination_bits;
      variant.scale_type = shape.scale_type;
      variant.lanes = static_cast<std::uint8_t>(lanes);
    }
    variant.sources = has_scales() ? 3 : 1;
    variant.has_zero_points = job_.has_zero_points();
    if (lanes > 1) {
      const kernel_operand& in = buffers_[source];
      const bool has_words = job_.work != narrow_work::fill && shape.source_bits <= 8 && lanes >= 4 &&
                             in.alignment >= 4 &&
                             std::cmp_less_equal(divide_up(plan.source_range.end, 4) * 4, in.buffer_bytes);
      if (has_words && row.step[source] == 1) variant.reads = source_kind::shifted;
      if (has_words && row.step[source] == 2 && shape.source_bits == 4) variant.reads = source_kind::alternate;
      variant.channel_varies = !row.keeps_scale();
      variant.packs = has_scales() && has_scales_in_words(nest, lanes);
      variant.rounds = rounds_for(variant);
      plan.block.job.lanes = argument_for({lanes, row.step}, destination);
      nest.loops[0] = {row.extent / lanes, narrow_place{}.after(row.step, lanes)};
    }
    add_loops(plan, nest, destination);
    HAFT_TRY_ASSIGN(made.program, cache_.program_for(variant));
    return {};
  }

  result<void> plan_ranges(part& made, const narrow_nest& nest, const narrow_nest& block, std::size_t written) {
    kernel_plan& plan = made.plan;
    plan.variant.family = kernel_family::ranges;
    plan.local_bytes = plan.variant.local_bytes = 8 * limits_.group_size;
    HAFT_TRY_ASSIGN(made.program, cache_.program_for(plan.variant));
    const std::int64_t wanted = to_index(std::bit_ceil(static_cast<std::uint64_t>(divide_up(block.count(), 8))));
    const std::int64_t team = lowest_bit(wanted | to_index(made.program->built->group_size));
    if (block.count() / team > most_for_each ||
        plan.local_bytes + made.program->built->own_local_bytes > limits_.local_bytes) {
      return fail(errc::unsupported, "one group of work-items cannot find the range of ", block.count(), " elements");
    }
    add_loops(plan, block, written);
    add_loops(plan, nest, written);
    plan.count = static_cast<std::size_t>(nest.count() * team);
    narrow_shape& shape = plan.block.own.narrow;
    shape.team = wrapped(team);
    shape.blocks = wrapped(nest.count());
    shape.block_size = wrapped(block.count());
    shape.steps = std::bit_cast<uint>(steps_of(job_));
    shape.finds_zero_points = written == zero_points ? 1 : 0;
    return {};
  }

  kernel_cache& cache_;
  const narrow_job& job_;
  std::array<kernel_operand, 4> buffers_;
  element_conversion conversion_;
  kernel_limits limits_;
  constant_buffer table_;
  std::vector<part> parts_;
};

}  // namespace haft::detail::gpu
