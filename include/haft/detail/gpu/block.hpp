// The bytes of one root tensor on a GPU, and what the core has to know in order to reach them.
#pragma once

#include <haft/detail/gpu/byte_ranges.hpp>
#include <haft/detail/gpu_kernels/kernel_driver.hpp>
#include <haft/detail/handle/device_queue.hpp>

namespace haft::detail {
class dma_buf_file;
}

namespace haft::detail::gpu {

class context_state;
class shared_allocation;
struct block;

/// A buffer object, whole.
struct native_buffer {
  buffer_id id = buffer_id::none;
  std::size_t bytes = 0;
  bool is_special = false;  ///< The driver must transfer it in an unusual way; see each driver.
  /// Where the API does not tell a buffer's size, `bytes` is only as much as one block knows of, and this is a bound.
  std::size_t most_bytes = 0;

  friend bool operator==(const native_buffer&, const native_buffer&) = default;
};

struct permissions {
  bool read = true;
  bool write = true;

  bool allow(access_mode mode) const noexcept { return (read || !reads(mode)) && (write || !writes(mode)); }
  friend bool operator==(const permissions&, const permissions&) = default;
};

/// The calls before and after each access to a dma-buf. They are pointers so that the core needs no Linux header.
struct file_hooks {
  result<void> (*begin_device)(const block&, device_access, access_mode);
  result<void> (*end_device)(const block&, device_access, access_mode);
  result<std::byte*> (*begin_host)(const block&, access_mode);  ///< Gives the address of the file's first byte.
  result<void> (*end_host)(const block&, access_mode);
};

/// A whole buffer, or a piece of an arena. It owns nothing.
struct block {
  context_state* context = nullptr;
  native_buffer buffer{};
  std::size_t start = 0;  ///< In the buffer. It is 0 where each piece is a buffer object of its own.
  block_info info{};
  /// The bytes that the host and the device may not use at once. Some routes extend that to a piece's whole arena.
  placement guard{};
  permissions host{};
  permissions kernels{};

  bool is_mappable = true;    ///< If not, its mappings are host images even where the driver `maps_buffers`.
  bool lies_on_host = false;  ///< The driver keeps it in host memory, so a mapping moves nothing.
  bool by_address = false;    ///< It was made from a host address, as another buffer may have been.
  /// The host reaches the memory without the driver's map, and only kernels are ever queued on it.
  bool direct = false;
  bool is_awaited = false;   ///< The end of its binding waits for its commands.
  bool runs_on_cpu = false;  ///< Kernels reach its dma-buf through the host's mapping.
  /// The external memory that has to be acquired around a use: the buffer itself or its parent. Usually none.
  buffer_id external = buffer_id::none;
  dma_buf_file* file = nullptr;  ///< The dma-buf that it is, if any. Its owner keeps that open.
  const file_hooks* hooks = nullptr;
  shared_allocation* shared = nullptr;  ///< What it lies in, if other contexts may have it too. Its owner keeps that.

  friend bool operator==(const block&, const block&) = default;

  byte_range bytes() const noexcept { return {start, start + info.where.bytes}; }
  bool is_external() const noexcept { return external != buffer_id::none; }

  block piece(std::size_t offset, std::size_t length) const noexcept {
    block part = *this;
    part.start += offset;
    part.info = info.piece(offset, length);
    if (!direct) part.guard = part.info.where;
    return part;
  }

  /// Whether the bytes are the host's or a dma-buf's, and so can be reached in other ways than through this buffer.
  bool is_foreign_memory() const noexcept { return file != nullptr || info.where.space == 0; }

  /// The mode in which the device counts as holding it. Acquiring external memory excludes others even from reading.
  access_mode held_as(access_mode mode) const noexcept { return is_external() ? access_mode::read_write : mode; }

  /// Whether the two are different buffer objects over some of the same bytes.
  bool aliases(const block& other) const noexcept {
    return buffer.id != other.buffer.id && info.where.overlaps(other.info.where);
  }
};

}  // namespace haft::detail::gpu
