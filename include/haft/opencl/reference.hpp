// A buffer object, and what haft has to know in order to reach it within the specification.
#pragma once

#include <haft/device/device.hpp>
#include <haft/opencl/check.hpp>

namespace haft::detail {
class dma_buf_file;
}

namespace haft::detail::cl {

class context_state;
struct reference;

/// What surrounds a command of haft's own on a dma-buf. Pointers, so that only the dma-buf's header needs Linux.
struct command_bracket {
  result<void> (*begin)(const reference&, access_mode);
  result<void> (*end)(const reference&, access_mode);
};

struct reference {
  context_state* context = nullptr;
  cl_mem buffer = nullptr;
  block_info info{};
  cl_mem_flags flags = 0;
  /// The bytes that the host and the device may not use at once. Some routes extend that to a piece's whole arena.
  placement guard{};
  /// The host reaches the memory itself, and no map, read, write, copy or fill is ever enqueued on it.
  bool direct = false;
  /// The external memory that has to be acquired around a use: the buffer itself or its parent. Usually null.
  cl_mem external = nullptr;
  /// The dma-buf that it is, if any. The buffer object keeps it open.
  dma_buf_file* file = nullptr;
  const command_bracket* bracket = nullptr;
  /// The end of its binding waits for its commands.
  bool is_awaited = false;
  /// Kernels reach that dma-buf through the host's mapping.
  bool runs_on_cpu = false;
  /// A sub-buffer on a CPU device. PoCL skips a plain read or write whose host address is the first byte of the parent.
  bool needs_rectangles = false;

  cl_mem native() const noexcept { return buffer; }
  friend bool operator==(const reference&, const reference&) = default;

  /// Whether the bytes are the host's or a dma-buf's, and so can be reached by other ways than this buffer.
  bool is_foreign_memory() const noexcept { return file != nullptr || info.where.space == 0; }

  /// How others have to regard the device's access. Memory that is acquired is the device's alone, even for reading.
  access_mode held_as(access_mode mode) const noexcept { return external != nullptr ? access_mode::read_write : mode; }

  bool host_may(access_mode mode) const noexcept {
    const cl_mem_flags forbidding =
        CL_MEM_HOST_NO_ACCESS | (reads(mode) ? CL_MEM_HOST_WRITE_ONLY : 0) | (writes(mode) ? CL_MEM_HOST_READ_ONLY : 0);
    return (flags & forbidding) == 0;
  }

  bool kernels_may(access_mode mode) const noexcept {
    const cl_mem_flags forbidding = (reads(mode) ? CL_MEM_WRITE_ONLY : 0) | (writes(mode) ? CL_MEM_READ_ONLY : 0);
    return (flags & forbidding) == 0;
  }
};

}  // namespace haft::detail::cl
