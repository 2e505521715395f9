// A copy between two host pointers with its types erased: threads, overlap, and the choice to stream.
#pragma once

#include <haft/copy/engine/converter.hpp>
#include <haft/copy/engine/loop_nest.hpp>
#include <haft/copy/engine/scheduler.hpp>
#include <haft/copy/engine/shortcut.hpp>
#include <haft/copy/engine/walk.hpp>
#include <haft/copy/executor.hpp>
#include <haft/copy/float_mode.hpp>
#include <haft/copy/kernels/kernel_set.hpp>
#include <haft/core/result.hpp>
#include <haft/device/overlap.hpp>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <new>

namespace haft::detail::engine {

struct copy_job;

/// Runs a schedule that ends in a conversion. A pointer, so that a plain copy does not compile the converter.
using converting_walk = void (*)(const schedule&, const copy_job&, const std::byte*, std::byte*) noexcept;

/// All of a copy but the two pointers. It borrows the conversion's parameters.
struct copy_job {
  loop_nest nest;
  copy_traits traits;
  erased_conversion conversion;
  converting_walk convert;
};

inline void walk_converting(const schedule& plan, const copy_job& job, const std::byte* source,
                            std::byte* destination) noexcept {
  const bool apart = plan.path == route::staged && plan.to.rows.step != plan.destination_cell;
  converter state{job.conversion, job.nest.channels, job.traits.source_size, job.traits.destination_size,
                  job.traits.streams && !apart};
  const auto write = [](void* self, const element_run& run, std::ptrdiff_t index) noexcept {
    static_cast<converter*>(self)->write(run, index);
  };
  in_default_float_mode([&] { walk(plan, source, destination, {write, &state}); });
}

/// Runs a job by a schedule that was made for it. The two tensors do not overlap.
inline void run_schedule(const schedule& plan, const copy_job& job, const std::byte* source,
                         std::byte* destination) noexcept {
  if (job.traits.converts) {
    job.convert(plan, job, source, destination);
  } else {
    copy_traits traits = job.traits;
    const auto write = [](void* state, const element_run& run, std::ptrdiff_t /*index*/) noexcept {
      const auto& known = *static_cast<const copy_traits*>(state);
      known.kernels->stream(
          {run.source, run.destination, run.count * known.source_size, run.source_ahead, run.destination_ahead});
    };
    walk(plan, source, destination, {write, &traits});
  }
  if (job.traits.streams) finish_streaming();
}

[[gnu::noinline]] inline void run_alone(const copy_job& job, const std::byte* source, std::byte* destination) noexcept {
  schedule plan;
  make_schedule(plan, job.nest, job.traits);
  run_schedule(plan, job, source, destination);
}

/// How many tasks a job is worth.
inline std::ptrdiff_t task_count(const copy_job& job, const executor& threads) noexcept {
  constexpr std::ptrdiff_t least_bytes = 256 * std::ptrdiff_t{1024};
  if (threads.threads() <= 1) return 1;
  const std::ptrdiff_t worth =
      job.nest.count / (least_bytes / std::max(job.traits.source_size, job.traits.destination_size));
  return static_cast<std::ptrdiff_t>(std::clamp<std::size_t>(static_cast<std::size_t>(worth), 1, threads.threads()));
}

/// Cuts one loop into pieces, each of which is a copy of its own.
inline void run_spread(const copy_job& job, const std::byte* source, std::byte* destination, const executor& threads) {
  std::ptrdiff_t tasks = task_count(job, threads);
  if (tasks == 1) {
    run_alone(job, source, destination);
    return;
  }
  // The best loop has steps enough to share out evenly, and leaves the longest stretches of memory to each task.
  const auto merit = [tasks](const loop& one) {
    const std::ptrdiff_t step = one.step.source == 0 ? one.step.destination : magnitude(one.step.source);
    return std::pair{std::min(one.extent, 8 * tasks), (one.extent - 1) * std::min(step, one.step.destination)};
  };
  std::size_t best = 0;
  for (std::size_t k = 1; k < job.nest.rank; ++k) {
    if (merit(job.nest.loops[k]) > merit(job.nest.loops[best])) best = k;
  }
  const std::ptrdiff_t extent = job.nest.loops[best].extent;
  // A piece spans more than a lane of the source, or a row could be mistaken for a pixel and its padding be read.
  const std::ptrdiff_t pace = magnitude(job.nest.loops[best].step.source) * job.traits.source_size;
  tasks = std::clamp<std::ptrdiff_t>(extent / (pace == 0 ? 2 : 2 + ((lane_bytes - 1) / pace)), 1, tasks);
  const std::ptrdiff_t grain = extent / tasks >= 16 * cache_line ? cache_line : 1;
  const auto bound = [&](std::size_t task) {
    const auto k = static_cast<std::ptrdiff_t>(task);
    return k == tasks ? extent : ((extent / tasks * k) + std::min(k, extent % tasks)) / grain * grain;
  };
  threads.for_each(static_cast<std::size_t>(tasks), [&](std::size_t task) {
    copy_job piece = job;
    piece.nest = job.nest.part(best, bound(task), bound(task + 1));
    run_alone(piece, source, destination);
  });
}

/// For two tensors whose spans meet, which may only be interleaved.
[[gnu::cold, gnu::noinline]] inline bool share_bytes(const copy_job& job, const std::byte* source,
                                                     const std::byte* destination) noexcept {
  const loop_nest& nest = job.nest;
  axes<max_rank> from;
  axes<max_rank> to;
  from.extents.fill(1);
  for (std::size_t k = 0; k < nest.rank; ++k) {
    from.extents[k] = nest.loops[k].extent;
    from.strides[k] = nest.loops[k].step.source;
    to.strides[k] = nest.loops[k].step.destination;
  }
  to.extents = from.extents;
  const auto set = [](std::ptrdiff_t origin, geometry layout, std::ptrdiff_t size) {
    return element_set{std::int64_t{origin} * size, layout, static_cast<std::size_t>(size)};
  };
  return may_share_bytes({0, reinterpret_cast<std::uintptr_t>(source)},
                         set(nest.origin.source, from.view(), job.traits.source_size),
                         {0, reinterpret_cast<std::uintptr_t>(destination)},
                         set(nest.origin.destination, to.view(), job.traits.destination_size));
}

/// Whether writing the destination may change the source.
inline bool overlaps(const copy_job& job, const std::byte* source, const std::byte* destination) noexcept {
  position low = job.nest.origin;
  position high = low;
  for (std::size_t k = 0; k < job.nest.rank; ++k) {
    const position length = job.nest.loops[k].step * (job.nest.loops[k].extent - 1);
    (length.source < 0 ? low : high).source += length.source;
    high.destination += length.destination;
  }
  const auto read = [&](std::ptrdiff_t at) {
    return reinterpret_cast<std::uintptr_t>(source + (at * job.traits.source_size));
  };
  const auto written = [&](std::ptrdiff_t at) {
    return reinterpret_cast<std::uintptr_t>(destination + (at * job.traits.destination_size));
  };
  return read(low.source) < written(high.destination + 1) && written(low.destination) < read(high.source + 1) &&
         share_bytes(job, source, destination);
}

// NOLINTNEXTLINE(modernize-avoid-c-arrays): the one form of allocation that neither throws nor fills
using temporary_bytes = std::unique_ptr<std::byte[]>;

inline result<temporary_bytes> make_temporary(std::ptrdiff_t count, std::ptrdiff_t size) {
  const bool fits = count <= PTRDIFF_MAX / size;
  temporary_bytes memory{fits ? new (std::nothrow) std::byte[static_cast<std::size_t>(count * size)] : nullptr};
  if (memory) return memory;
  return fail(errc::out_of_memory, "source and destination overlap, and there is no memory for a temporary of ", count,
              " elements of ", size, " bytes");
}

/// Gathers the source into a temporary, in the destination's order, and copies from there.
[[gnu::cold, gnu::noinline]] inline result<void> run_overlapping(const copy_job& job, const std::byte* source,
                                                                 std::byte* destination, const executor& threads) {
  const std::ptrdiff_t size = job.traits.source_size;
  const loop_nest& nest = job.nest;
  if (!job.traits.converts && (nest.rank == 0 || (nest.rank == 1 && nest.loops[0].step == position{1, 1, 1}))) {
    std::memmove(destination + (nest.origin.destination * size), source + (nest.origin.source * size),
                 static_cast<std::size_t>(nest.count * size));
    return {};
  }
  const auto temporary = make_temporary(nest.count, size);
  HAFT_TRY(temporary);
  copy_job in = job;
  copy_job out = job;
  in.traits.converts = false;
  in.traits.destination_size = size;
  in.nest.origin.destination = out.nest.origin.source = 0;
  for (std::size_t k = 0; k < nest.rank; ++k) {
    in.nest.loops[k].step.destination = out.nest.loops[k].step.source = nest.loops[k].step.index;
  }
  in.nest.merge();
  out.nest.merge();
  run_spread(in, source, temporary->get(), threads);
  run_spread(out, temporary->get(), destination, threads);
  return {};
}

/// The pointers are to the elements at (0, ..., 0).
inline result<void> run_job(const copy_job& job, const std::byte* source, std::byte* destination,
                            const executor& threads) {
  if (overlaps(job, source, destination)) [[unlikely]] {
    return run_overlapping(job, source, destination, threads);
  }
  if (job.traits.converts ||
      !take_shortcut(job.nest, job.traits.source_size, *job.traits.kernels, source, destination)) {
    run_spread(job, source, destination, threads);
  }
  return {};
}

}  // namespace haft::detail::engine
