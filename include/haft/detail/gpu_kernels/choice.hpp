// Chooses the kernel for a copy or a fill. It calls no driver.
#pragma once

#include <haft/detail/gpu_kernels/element_kernel.hpp>
#include <haft/detail/gpu_kernels/limits.hpp>
#include <haft/detail/gpu_kernels/lists.hpp>
#include <haft/detail/gpu_kernels/row_kernel.hpp>
#include <haft/detail/gpu_kernels/tile_planner.hpp>

#include <algorithm>
#include <bit>
#include <cstdint>

namespace haft::detail::gpu {

/// The type that stands for this many bytes in a move.
constexpr dtype unit_of(std::int64_t bytes) noexcept {
  return bytes == 16 ? dtype::long_double : static_cast<dtype>(2 + 2 * std::countr_zero(wrapped(bytes)));
}

/// The part of a plan that all kernels share.
inline kernel_plan start_plan(const copy_loops& job, const element_conversion& conversion,
                              const kernel_limits& limits) noexcept {
  kernel_plan plan{{}, copy_arguments::around(job), {}};
  const bool is_move = conversion.kind == conversion_kind::move;
  copy_arguments& arguments = plan.arguments;
  arguments.source_type = static_cast<std::uint32_t>(is_move ? unit_of(job.source.element) : conversion.source);
  arguments.destination_type = is_move ? arguments.source_type : static_cast<std::uint32_t>(conversion.destination);
  arguments.kind = static_cast<std::uint32_t>(conversion.kind);
  const std::size_t channels = channels_of(conversion);
  arguments.last_channel = static_cast<std::uint32_t>(channels - 1);
  for (std::size_t i = 0; i < short_list; ++i) {  // all of them, as lanes that are never stored may use any
    const auto parameters = channel_parameters::of(conversion, std::min(i, channels - 1));
    arguments.scales[i] = parameters.scale;
    arguments.offsets[i] = parameters.offset;
  }
  // Each element has bytes of its own in the destination, so the spans bound the count too.
  const std::int64_t span = std::max(job.source.end - job.source.base(), job.destination.end - job.destination.base());
  plan.variant.wide = wrapped(span) >= limits.wide_from;
  return plan;
}

/// Makes the plan's types constants of its program.
inline void specialise(kernel_plan& plan, const copy_loops& job, bool is_fill) noexcept {
  const copy_arguments& arguments = plan.arguments;
  kernel_variant& variant = plan.variant;
  variant.family = kernel_family::elements;
  variant.source = static_cast<dtype>(arguments.source_type);
  variant.destination = static_cast<dtype>(arguments.destination_type);
  variant.kind = static_cast<conversion_kind>(arguments.kind);
  variant.reads = is_fill ? source_kind::pattern : source_kind::strided;
  if (arguments.last_channel == 0) variant.lists = list_kind::none;
  if (arguments.last_channel >= short_list) variant.lists = list_kind::in_buffer;
  variant.source_bytes = static_cast<std::uint8_t>(job.source.element);
  variant.destination_bytes = static_cast<std::uint8_t>(job.destination.element);
}

/// Whether the source is best read along the destination's rows, and those are long enough to fill cache lines.
inline bool has_common_rows(const copy_loops& job, std::int64_t lanes) noexcept {
  const loop& row = job.all().front();
  const auto is_faster = [&](const loop& other) {
    return other.from != 0 && magnitude(other.from) < magnitude(row.from);
  };
  const std::int64_t bytes = row.extent * std::min(job.source.element, job.destination.element);
  return bytes >= (row.extent % lanes == 0 ? 64 : 128) && std::none_of(job.all().begin(), job.all().end(), is_faster);
}

/// A vector is 16 bytes of the wider type, and at least a word of the narrower. A narrowing copy takes twice that, to
/// spread its cost over more bytes, unless its lanes would then read a long list too far apart.
inline std::uint8_t lanes_for(const copy_loops& job, list_kind lists) noexcept {
  const auto [narrower, wider] = std::minmax(job.source.element, job.destination.element);
  const bool walks_list = lists == list_kind::in_buffer && job.all().front().channel != 0;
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

/// Plans a kernel that writes vectors, if one suits the job.
inline bool plan_vectors(const copy_loops& job, const kernel_limits& limits, kernel_plan& plan) noexcept {
  const loop& row = job.all().front();
  if (row.to != job.destination.element || std::min(job.source.alignment, job.destination.alignment) < vector_bytes) {
    return false;
  }
  kernel_variant variant = plan.variant;
  variant.lanes = lanes_for(job, variant.lists);
  const bool has_vectors = variant.reads != source_kind::pattern && job.source.end - job.source.begin >= vector_bytes;
  if (has_vectors && !has_common_rows(job, variant.lanes)) {
    tile_planner tiles(job, variant, tile_elements(job, limits, variant.lanes),
                       static_cast<std::int64_t>(limits.local_bytes));
    if (tiles.fit()) {
      tiles.write(plan);
      return true;
    }
  }
  if (row.extent < variant.lanes) return false;
  plan.variant = variant;
  plan_rows(job, plan);
  return true;
}

/// `is_shared` says that the source's span has elements of the destination in it, so its gaps must not be read.
inline kernel_plan plan_copy(const copy_loops& job, const element_conversion& conversion, const kernel_limits& limits,
                             bool is_fill, bool is_shared) noexcept {
  kernel_plan plan = start_plan(job, conversion, limits);
  const bool splits_pattern = is_fill && job.source.end != job.source.element;
  if (wrapped(job.count() * std::max(job.source.element, job.destination.element)) >= limits.specialise_from &&
      !splits_pattern) {
    specialise(plan, job, is_fill);
    if (is_shared || !plan_vectors(job, limits, plan)) plan_elements(job, plan);
  } else {
    for (const loop& each : job.all()) plan.arguments.add(each, plan.variant.wide);
  }
  return plan;
}

}  // namespace haft::detail::gpu
