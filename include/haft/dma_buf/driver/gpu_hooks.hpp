// What a GPU has to do around each access to a dma-buf that it has imported.
#pragma once

#include <haft/detail/gpu/context_state.hpp>
#include <haft/dma_buf/memory.hpp>

namespace haft::detail::gpu {

/// Counts the context in on the dma-buf. A kernel that runs on the CPU is CPU access, so that bracket encloses it.
inline result<void> enter_dma_buf(const block& memory, device_access kind, access_mode mode) {
  const device_visit visit{&memory.context->releases->log, kind, memory.held_as(mode)};
  HAFT_TRY(memory.file->begin_device(mode, visit));
  auto begun = memory.runs_on_cpu ? memory.file->begin_cpu(mode) : result<void>{};
  if (!begun) memory.file->end_device(visit);
  return begun;
}

/// The commands have been queued, and are in the context's log.
inline result<void> leave_dma_buf(const block& memory, device_access kind, access_mode mode) {
  const device_visit visit{&memory.context->releases->log, kind, memory.held_as(mode)};
  result<void> ended;
  if (memory.runs_on_cpu && memory.file->facts.is_dma_buf) {
    ended = memory.context->releases->log.outlast(memory.info.where);
    ended = first_error(ended, memory.file->end_cpu(mode));
  }
  memory.file->end_device(visit);
  return ended;
}

inline constexpr file_hooks dma_buf_hooks{
    enter_dma_buf, leave_dma_buf, [](const block& memory, access_mode mode) { return memory.file->begin_host(mode); },
    [](const block& memory, access_mode mode) { return memory.file->end_host(mode); }};

}  // namespace haft::detail::gpu
