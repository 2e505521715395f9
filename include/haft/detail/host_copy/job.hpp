// A copy between two host pointers with its types erased, and how it is spread over threads.
#pragma once

#include <haft/copy/copy_report.hpp>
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
    write_converted(state, plan, {run.source + (done * plan.cell), buffer.data(), now * plan.cell_elements, run.ahead},
                    index + (done * plan.cell_elements));
    scatter({buffer.data(),
             run.destination + (done * step),
             {now, 0, cell, nullptr, 0},
             {1, step, 0, nullptr, 0},
             cell,
             1});
  }
}

inline bool converts_apart(const schedule& plan) noexcept {
  return plan.path == route::staged && plan.to.rows.step != plan.destination_cell;
}

inline void walk_converting(const schedule& plan, const copy_job& job, const std::byte* source, std::byte* destination,
                            const walk_share& share) noexcept {
  const bool apart = converts_apart(plan);
  const bool streams = job.traits.streams && !apart;
  scratch room;
  converter state{
      job.conversion, job.nest.channels, job.traits.source_size, job.traits.destination_size, streams, room};
  in_default_float_mode(
      [&] { walk(plan, source, destination, share, {apart ? write_apart : write_converted, &state, streams}, room); });
}

/// Runs a share of a job by a schedule that was made for it. The two tensors do not overlap.
inline void run_schedule(const schedule& plan, const copy_job& job, const std::byte* source, std::byte* destination,
                         walk_share share) noexcept {
  if (job.traits.converts) {
    job.convert(plan, job, source, destination, share);
  } else {
    copy_traits traits = job.traits;
    const auto write = [](void* state, const schedule& /*plan*/, const element_run& run,
                          std::ptrdiff_t /*index*/) noexcept {
      const auto& known = *static_cast<const copy_traits*>(state);
      known.kernels->stream({run.source, run.destination, run.count * known.source_size, run.ahead});
    };
    scratch room;
    walk(plan, source, destination, share, {write, &traits, true}, room);
  }
  if (job.traits.streams) finish_streaming();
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

[[gnu::cold, gnu::noinline]] inline void explain(const schedule& plan, const copy_job& job, std::ptrdiff_t tasks,
                                                 copy_report& report) noexcept {
  const bool moves_vectors =
      plan.path == route::straight || plan.joins || plan.kernels->moves_vectors(plan.kernel, plan.cell);
  const bool converts_vectors = job.traits.converts && job.conversion.kernels.uses_vectors &&
                                (!converts_apart(plan) || plan.destination_cell >= lane_bytes) &&
                                converted_run(plan) >= conversion_kernels::vector_run;
  report.add_pass(true, job.traits.converts, moves_vectors && (!job.traits.converts || converts_vectors));
  report.tasks = std::max(report.tasks, static_cast<std::size_t>(tasks));
}

/// Every task walks the same schedule, and takes a stretch of its tiles.
inline void run_spread(const schedule& plan, const copy_job& job, const std::byte* source, std::byte* destination,
                       const executor& threads) {
  const std::ptrdiff_t tasks = task_count(job, threads);
  if (copy_report* const report = executors::report_of(threads)) return explain(plan, job, tasks, *report);
  if (tasks == 1) return run_schedule(plan, job, source, destination, {});
  threads.for_each(static_cast<std::size_t>(tasks), [&](std::size_t task) {
    run_schedule(plan, job, source, destination, {static_cast<std::ptrdiff_t>(task), tasks});
  });
}

[[gnu::noinline]] inline void run_spread(const copy_job& job, const std::byte* source, std::byte* destination,
                                         const executor& threads) {
  schedule plan;
  make_schedule(plan, job.nest, job.traits);
  run_spread(plan, job, source, destination, threads);
}

}  // namespace haft::detail::engine
