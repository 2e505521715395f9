// Runs a job that has block scales on the host.
#pragma once

#include <haft/detail/host_copy/block_walk.hpp>
#include <haft/detail/host_copy/float_mode.hpp>
#include <haft/detail/host_copy/scale_finder.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>

namespace haft::detail::engine {

/// Calls `work(part)` for parts of a nest that has so many elements, on the executor's threads if it is large.
template <class Work>
void spread_nest(const narrow_nest& nest, std::int64_t elements, const executor& threads, const Work& work) {
  constexpr std::int64_t task_elements = std::int64_t{1} << 16;
  const auto run = [&](const narrow_nest& part) { in_default_float_mode([&] { work(part); }); };
  std::int64_t tasks = std::min(elements / task_elements, to_index(threads.threads()));
  if (tasks <= 1 || nest.rank == 0) return run(nest);
  // The outermost loop that has steps enough to share out evenly, or else the longest.
  std::size_t cut = nest.rank - 1;
  for (std::size_t k = cut; k-- > 0 && nest.loops[cut].extent < 8 * tasks;) {
    if (nest.loops[k].extent > nest.loops[cut].extent) cut = k;
  }
  const std::int64_t extent = nest.loops[cut].extent;
  tasks = std::min(tasks, extent);
  const auto bound = [&](std::size_t task) {
    return (extent / tasks * to_index(task)) + std::min(to_index(task), extent % tasks);
  };
  threads.for_each(static_cast<std::size_t>(tasks),
                   [&](std::size_t task) { run(nest.part(cut, bound(task), bound(task + 1))); });
}

/// All operands are on the host. The last two arguments are for tests.
inline void run_blocks(const narrow_job& job, vector_level level = best_vector_level(),
                       std::int64_t streaming_from = streaming_bytes) {
  const block_kernels& kernels = block_kernels_at(level);
  const narrow_operand& out = job[narrow_job::destination];
  const bool dequantizes = job.work == narrow_work::dequantize;
  const bool streams = dequantizes && bytes_for(out.type, out.layout.count()) >= streaming_from;
  static_cast<void>(for_each_piece(job, [&](narrow_nest nest) {
    if (job.work == narrow_work::dynamic_quantize) {
      narrow_nest blocks = nest;
      const narrow_nest block = blocks.take_block();
      blocks.sort_by(narrow_job::source);
      spread_nest(blocks, nest.count(), job.request.threads,
                  [&](const narrow_nest& part) { scale_finder(job, part, block, kernels).run(); });
    }
    nest.sort_by(dequantizes ? narrow_job::destination : narrow_job::source);
    spread_nest(nest, nest.count(), job.request.threads, [&](const narrow_nest& part) {
      block_walk(job, part, kernels, streams).run();
      if (streams) finish_streaming();
    });
    return result<void>{};
  }));
}

}  // namespace haft::detail::engine
