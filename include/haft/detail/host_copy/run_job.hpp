// Runs a job between any two addresses: directly, or through a temporary where the two tensors share a byte.
#pragma once

#include <haft/core/result.hpp>
#include <haft/detail/handle/overlap.hpp>
#include <haft/detail/host_copy/job.hpp>
#include <haft/detail/host_copy/shortcut.hpp>
#include <haft/detail/host_copy/temporary.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>

namespace haft::detail::engine {

/// For two tensors whose spans meet, which may only be interleaved. `way` is the distance from the source's lowest byte
/// to the destination's highest.
[[gnu::cold, gnu::noinline]] inline bool share_bytes(const copy_job& job, std::uintptr_t way) noexcept {
  const loop_nest& nest = job.nest;
  axes<max_rank> from;
  axes<max_rank> to;
  for (std::size_t k = 0; k < nest.rank; ++k) {
    from.extents[k] = nest.loops[k].extent;
    from.strides[k] = nest.loops[k].step.source;
    to.strides[k] = nest.loops[k].step.destination;
  }
  const auto set = [&](const axes<max_rank>& side, std::ptrdiff_t size) {
    return element_set{
        0, {{from.extents.data(), nest.rank}, {side.strides.data(), nest.rank}}, static_cast<std::size_t>(size)};
  };
  return step_sums(set(from, job.traits.source_size), set(to, job.traits.destination_size)).may_contain(way);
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
         share_bytes(job, written(high.destination + 1) - 1 - read(low.source));
}

/// Gathers the source into a temporary, in the destination's order, and copies from there.
inline void run_through(std::byte* temporary, const copy_job& job, const std::byte* source, std::byte* destination,
                        const executor& threads) {
  copy_job in = job;
  copy_job out = job;
  in.traits.converts = false;
  in.traits.destination_size = job.traits.source_size;
  in.nest.origin.destination = out.nest.origin.source = 0;
  std::ptrdiff_t packed = 1;
  for (std::size_t k = 0; k < job.nest.rank; packed *= job.nest.loops[k++].extent) {
    in.nest.loops[k].step.destination = in.nest.loops[k].step.index = out.nest.loops[k].step.source = packed;
  }
  in.nest.merge();
  out.nest.merge();
  run_spread(in, source, temporary, threads);
  run_spread(out, temporary, destination, threads);
}

/// The same with a temporary of `room` elements. That is at least the job's count or 3^max_rank, so a job which is too
/// large has a loop that can be halved.
// NOLINTNEXTLINE(misc-no-recursion): each level halves the count
[[gnu::cold, gnu::noinline]] inline void run_in_parts(std::byte* temporary, std::ptrdiff_t room, const copy_job& job,
                                                      const std::byte* source, std::byte* destination,
                                                      const executor& threads) {
  const loop_nest& nest = job.nest;
  if (nest.count <= room) return run_through(temporary, job, source, destination, threads);
  std::size_t outer = nest.rank - 1;
  while (nest.loops[outer].extent < 4) --outer;
  const std::ptrdiff_t extent = nest.loops[outer].extent;
  copy_job half = job;
  half.nest = nest.part(outer, 0, extent / 2);
  run_in_parts(temporary, room, half, source, destination, threads);
  if (executors::report_of(threads) != nullptr) return;  // the other part has the same passes
  half.nest = nest.part(outer, extent / 2, extent);
  run_in_parts(temporary, room, half, source, destination, threads);
}

/// Whether each element is written where it was read, so that no part of the job changes another part's source.
inline bool is_in_place(const copy_job& job, const std::byte* source, const std::byte* destination) noexcept {
  const std::ptrdiff_t size = job.traits.source_size;
  bool same = size == job.traits.destination_size &&
              source + (job.nest.origin.source * size) == destination + (job.nest.origin.destination * size);
  for (std::size_t k = 0; k < job.nest.rank; ++k)
    same &= job.nest.loops[k].step.source == job.nest.loops[k].step.destination;
  return same;
}

[[gnu::cold, gnu::noinline]] inline result<void> run_overlapping(const copy_job& job, const std::byte* source,
                                                                 std::byte* destination, const executor& threads) {
  const std::ptrdiff_t size = job.traits.source_size;
  const loop_nest& nest = job.nest;
  const bool in_place = is_in_place(job, source, destination);
  copy_report* const report = executors::report_of(threads);
  if (!job.traits.converts && in_place) return {};
  if (!job.traits.converts && (nest.rank == 0 || (nest.rank == 1 && nest.loops[0].step == position{1, 1, 1}))) {
    if (report != nullptr) {
      report->add_pass(true, false, true);
    } else {
      std::memmove(destination + (nest.origin.destination * size), source + (nest.origin.source * size),
                   static_cast<std::size_t>(nest.count * size));
    }
    return {};
  }
  const std::ptrdiff_t room =
      in_place ? std::min(nest.count, 2 * task_count(job, threads) * (task_bytes / size)) : nest.count;
  temporary aside;
  if (report != nullptr) {
    report->temporary_bytes += static_cast<std::uint64_t>(room) * static_cast<std::uint64_t>(size);
  } else {
    HAFT_TRY(aside.allocate(room, size));
  }
  copy_job whole = job;
  whole.traits.streams &= !in_place;  // the destination has just been read, so it is in the cache
  run_in_parts(aside.data(), room, whole, source, destination, threads);
  return {};
}

/// The pointers are to the elements at (0, ..., 0).
inline result<void> run_job(const copy_job& job, const std::byte* source, std::byte* destination,
                            const executor& threads) {
  if (overlaps(job, source, destination) && !executors::is_apart(threads)) [[unlikely]] {
    return run_overlapping(job, source, destination, threads);
  }
  if (job.traits.converts || !take_shortcut(job.nest, job.traits.source_size, *job.traits.kernels, source, destination,
                                            executors::report_of(threads))) {
    run_spread(job, source, destination, threads);
  }
  return {};
}

}  // namespace haft::detail::engine
