// A copy between two host pointers with its types erased, and how it is spread over threads.
#pragma once

#include <haft/copy/executor.hpp>
#include <haft/detail/host_copy/converter.hpp>
#include <haft/detail/host_copy/float_mode.hpp>
#include <haft/detail/host_copy/kernels/kernel_set.hpp>
#include <haft/detail/host_copy/loop_nest.hpp>
#include <haft/detail/host_copy/scheduler.hpp>
#include <haft/detail/host_copy/walk.hpp>

#include <algorithm>
#include <array>
#include <cstddef>

namespace haft::detail::engine {

/// All of a copy but the two pointers. It borrows the conversion's parameters.
struct copy_job {
  loop_nest nest;
  copy_traits traits;
  erased_conversion conversion;
  converting_walk convert;
};

/// A `run_writer` whose state is a `converter`.
[[gnu::noinline]] inline void write_converted(void* state, const schedule& /*plan*/, const element_run& run,
                                              std::ptrdiff_t index) noexcept {
  static_cast<converter*>(state)->write(run, index);
}

/// The same for a run whose cells have gaps between them in the destination. It goes through a second buffer.
inline void write_apart(void* state, const schedule& plan, const element_run& run, std::ptrdiff_t index) noexcept {
  constexpr std::ptrdiff_t bytes = 2048;  // a staged cell has fewer than 64 elements
  alignas(cache_line) std::array<std::byte, bytes> buffer;
  const std::ptrdiff_t cell = plan.destination_cell;
  const std::ptrdiff_t step = plan.to.rows.step;
  const std::ptrdiff_t cells = run.count / plan.cell_elements;
  const std::ptrdiff_t room = bytes / cell;
  const tile_kernel scatter = cell < cache_line ? small_cell_kernel<1>(cell) : plan.kernels->large_cells;
  for (std::ptrdiff_t done = 0; done < cells; done += room) {
    const std::ptrdiff_t now = std::min(room, cells - done);
    write_converted(state, plan, {run.source + (done * plan.cell), buffer.data(), now * plan.cell_elements, 0, 0},
                    index + (done * plan.cell_elements));
    scatter({buffer.data(),
             run.destination + (done * step),
             {now, 0, cell, nullptr, 0, 0},
             {1, step, 0, nullptr, 0, 0},
             cell,
             1});
  }
}

inline void walk_converting(const schedule& plan, const copy_job& job, const std::byte* source,
                            std::byte* destination) noexcept {
  const bool apart = plan.path == route::staged && plan.to.rows.step != plan.destination_cell;
  scratch room;
  converter state{job.conversion,
                  job.nest.channels,
                  job.traits.source_size,
                  job.traits.destination_size,
                  job.traits.streams && !apart,
                  room};
  in_default_float_mode(
      [&] { walk(plan, source, destination, {apart ? write_apart : write_converted, &state}, room); });
}

/// Runs a job by a schedule that was made for it. The two tensors do not overlap.
inline void run_schedule(const schedule& plan, const copy_job& job, const std::byte* source,
                         std::byte* destination) noexcept {
  if (job.traits.converts) {
    job.convert(plan, job, source, destination);
  } else {
    copy_traits traits = job.traits;
    const auto write = [](void* state, const schedule& /*plan*/, const element_run& run,
                          std::ptrdiff_t /*index*/) noexcept {
      const auto& known = *static_cast<const copy_traits*>(state);
      known.kernels->stream(
          {run.source, run.destination, run.count * known.source_size, run.source_ahead, run.destination_ahead});
    };
    scratch room;
    walk(plan, source, destination, {write, &traits}, room);
  }
  if (job.traits.streams) finish_streaming();
}

[[gnu::noinline]] inline void run_alone(const copy_job& job, const std::byte* source, std::byte* destination) noexcept {
  schedule plan;
  make_schedule(plan, job.nest, job.traits);
  run_schedule(plan, job, source, destination);
}

/// The least that is worth a task of its own.
inline constexpr std::ptrdiff_t task_bytes = std::ptrdiff_t{256} << 10;

/// How many tasks a job is worth.
inline std::ptrdiff_t task_count(const copy_job& job, const executor& threads) noexcept {
  if (threads.threads() <= 1) return 1;
  const std::ptrdiff_t worth =
      job.nest.count / (task_bytes / std::max(job.traits.source_size, job.traits.destination_size));
  return static_cast<std::ptrdiff_t>(std::clamp<std::size_t>(static_cast<std::size_t>(worth), 1, threads.threads()));
}

/// Cuts one loop into at most so many pieces, each of which is a copy of its own. They are large, so this is cold.
[[gnu::cold, gnu::noinline]] inline void run_tasks(const copy_job& job, const std::byte* source, std::byte* destination,
                                                   const executor& threads, std::ptrdiff_t tasks) {
  // The best loop has steps enough to share out evenly, and leaves the longest stretches of memory to each task.
  std::size_t best = 0;
  std::ptrdiff_t most_steps = 0;
  std::ptrdiff_t longest = 0;
  for (std::size_t k = 0; k < job.nest.rank; ++k) {
    const auto& [all_steps, step] = job.nest.loops[k];
    const std::ptrdiff_t steps = std::min(all_steps, 8 * tasks);
    const std::ptrdiff_t stretch =
        (all_steps - 1) * (step.source == 0 ? step.destination : std::min(magnitude(step.source), step.destination));
    if (steps < most_steps || (steps == most_steps && stretch <= longest)) continue;
    best = k;
    most_steps = steps;
    longest = stretch;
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

inline void run_spread(const copy_job& job, const std::byte* source, std::byte* destination, const executor& threads) {
  const std::ptrdiff_t tasks = task_count(job, threads);
  tasks == 1 ? run_alone(job, source, destination) : run_tasks(job, source, destination, threads, tasks);
}

}  // namespace haft::detail::engine
