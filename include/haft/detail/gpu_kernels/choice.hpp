// Chooses the kernel for a copy or a fill. It calls no driver.
#pragma once

#include <haft/detail/gpu_kernels/convert_source.hpp>
#include <haft/detail/gpu_kernels/element_kernel.hpp>
#include <haft/detail/gpu_kernels/row_kernel.hpp>
#include <haft/detail/gpu_kernels/tile_planner.hpp>

#include <algorithm>
#include <cstring>
#include <span>

namespace haft::detail::gpu {

/// What a copy does, apart from its loops.
struct copy_task {
  const element_conversion* conversion;
  std::span<const std::byte> pattern;  ///< The element of a fill, and empty for a copy.
  bool is_shared;  ///< The source's span has elements of the destination in it, so its gaps must not be read.
};

/// `moved_bytes` is the size of an element, if the conversion only moves it.
inline void set_conversion(kernel_plan& plan, const element_conversion& conversion, std::int64_t moved_bytes,
                           const kernel_limits& limits) noexcept {
  copy_arguments& arguments = plan.block.job;
  const bool is_move = conversion.kind == conversion_kind::move;  // then a type is only a size
  arguments.source_type = is_move ? wrapped(moved_bytes) : type_code(facts_of(conversion.source));
  arguments.destination_type = is_move ? arguments.source_type : type_code(facts_of(conversion.destination));
  arguments.kind = static_cast<uint>(conversion.kind);
  plan.variant.in_floats = is_move || converts_in_floats(conversion, limits.floats);

  const std::size_t channels = channels_of(conversion);
  arguments.last_channel = static_cast<uint>(channels - 1);
  for (std::size_t i = 0; i < short_list; ++i) {  // all of them, as lanes that are never stored may use any
    const auto parameters = channel_parameters::of(conversion, std::min(i, channels - 1));
    arguments.scales[i] = parameters.scale;
    arguments.offsets[i] = parameters.offset;
  }
}

/// The arguments that all kernels share, for the universal one.
inline kernel_plan start_plan(const copy_loops& job, const copy_task& task, const kernel_limits& limits) noexcept {
  kernel_plan plan{{}, {}, limits.range_of(job.source), limits.range_of(job.destination)};
  copy_arguments& arguments = plan.block.job;
  const std::int64_t from = plan.source_range.begin;
  const std::int64_t to = plan.destination_range.begin;
  arguments.bases = {wrapped(from), wrapped(from >> 32), wrapped(to), wrapped(to >> 32)};
  arguments.from = wrapped(job.source.origin - from);
  arguments.to = wrapped(job.destination.origin - to);
  arguments.source_begin = wrapped(job.source.begin - from);
  arguments.source_span = wrapped(job.source.end - job.source.begin);

  set_conversion(plan, *task.conversion, job.source.element, limits);
  arguments.channel = wrapped(job.first_channel);
  arguments.reads = static_cast<uint>(task.pattern.empty() ? source_kind::strided : source_kind::pattern);
  if (!task.pattern.empty()) std::memcpy(arguments.pattern.data(), task.pattern.data(), task.pattern.size());
  return plan;
}

/// The element kernel, with the plan's types as constants of its program.
inline kernel_variant specialised(const kernel_plan& plan) noexcept {
  const copy_arguments& arguments = plan.block.job;
  const list_kind lists = arguments.last_channel < short_list ? list_kind::in_arguments : list_kind::in_buffer;
  return {.family = kernel_family::elements,
          .source_type = arguments.source_type,
          .destination_type = arguments.destination_type,
          .kind = static_cast<conversion_kind>(arguments.kind),
          .reads = static_cast<source_kind>(arguments.reads),
          .lists = arguments.last_channel == 0 ? list_kind::none : lists,
          .in_floats = plan.variant.in_floats};
}

/// Whether the source is best read along the destination's rows, and those are long enough to fill cache lines.
inline bool has_common_rows(const copy_loops& job, std::int64_t lanes) noexcept {
  const loop& row = job.loops[0];
  const std::int64_t bytes = row.extent * std::min(job.source.element, job.destination.element);
  return bytes >= (row.extent % lanes == 0 ? 64 : 128) && (row.from == 0 || fastest(job.loops) == 0);
}

/// A vector is 16 bytes of the wider type, and at least a word of the narrower. A narrowing copy takes twice that, to
/// spread its cost over more bytes, unless its lanes would then read a long list too far apart.
inline std::uint8_t lanes_for(const copy_loops& job, list_kind lists) noexcept {
  const auto [narrower, wider] = std::minmax(job.source.element, job.destination.element);
  const bool walks_list = lists == list_kind::in_buffer && job.loops[0].channel != 0;
  const std::int64_t vectors = job.source.element > job.destination.element && !walks_list ? 2 : 1;
  return static_cast<std::uint8_t>(std::max(vectors * vector_bytes / wider, 4 / narrower));
}

/// Four vectors of the source for each work-item, or fewer where that would leave a large device short of tiles.
inline std::int64_t tile_elements(const copy_loops& job, const kernel_limits& limits, std::int64_t lanes) noexcept {
  constexpr std::int64_t tiles_wanted = 256;
  const std::int64_t one_each = vector_bytes * static_cast<std::int64_t>(limits.group_size);
  const std::int64_t most = std::min(4 * one_each / job.source.element, 16 * one_each / job.destination.element);
  const std::int64_t least = one_each / std::max(job.source.element, job.destination.element);
  return std::max(std::clamp(job.count() / tiles_wanted, least, most), 16 * lanes);
}

inline kernel_plan plan_copy(const copy_loops& job, const copy_task& task, const kernel_limits& limits) noexcept {
  kernel_plan plan = start_plan(job, task, limits);
  if (job.count() * std::max(job.source.element, job.destination.element) < limits.specialise_from) {
    return plan_elements(job, plan, true);
  }
  plan.variant = specialised(plan);
  // Arithmetic in integers is long and takes all the time, so vectors would only make the program many times as large.
  const conversion_kind kind = plan.variant.kind;
  const bool is_short = kind == conversion_kind::cast || (kind == conversion_kind::affine && limits.doubles &&
                                                          std::max(job.source.element, job.destination.element) == 8);
  if (!plan.variant.in_floats && !is_short) return plan_elements(job, plan, true);

  const bool splits_pattern = std::ssize(task.pattern) > job.source.element;
  const bool is_aligned = std::min(job.source.alignment, job.destination.alignment) == vector_bytes;
  if (job.loops[0].to == job.destination.element && is_aligned && !task.is_shared && !splits_pattern) {
    const std::uint8_t lanes = plan.variant.lanes = lanes_for(job, plan.variant.lists);
    if (task.pattern.empty() && job.source.end - job.source.begin >= vector_bytes && !has_common_rows(job, lanes)) {
      if (const auto tiled = tiles::plan_tiles(job, plan, tile_elements(job, limits, lanes), limits)) return *tiled;
    }
    if (job.loops[0].extent >= lanes) return plan_rows(job, plan);
  }
  return plan_elements(job, plan, false);
}

}  // namespace haft::detail::gpu
