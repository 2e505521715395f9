// What a caller can ask of memory, and what it can learn of it.
#pragma once

#include <haft/core/allocator.hpp>
#include <haft/core/release_callback.hpp>
#include <haft/device/device.hpp>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

namespace haft {

struct allocate_options {
  std::size_t alignment = 1;    ///< Of the allocation's start: a power of two. The device may give more.
  std::size_t tail_slack = 0;   ///< Bytes after the end that a vector kernel may read and write.
  std::size_t capacity = 0;     ///< Bytes to reserve for `resize`, where that is more than the layout needs.
  haft::allocator allocator{};  ///< For devices whose memory is host memory, or else a GPU's `shareable`.
};

struct import_options {
  /// The index in the memory of the element at (0, ..., 0). By default 0, or a padded layout's own origin.
  std::optional<std::int64_t> origin{};
  std::size_t alignment = 1;   ///< That the element at (0, ..., 0) must have: a power of two.
  std::size_t tail_slack = 0;  ///< Bytes that the memory must have after the span.
  /// Where the device cannot share the memory, or it is misaligned host memory, take a read-only snapshot of it. A
  /// write to it fails as read_only. Its release callback still runs only when the binding ends.
  bool allow_snapshot = false;
  /// Runs once, after the binding has ended and the last mapping, use and queued command is done with the memory. If
  /// the import fails, it is destroyed without being run. On OpenCL it may run, and be destroyed, on a thread of the
  /// driver, and calls in it that would wait for the device fail.
  release_callback on_release{};
};

struct memory_info {
  std::size_t alignment = 1;   ///< That the element at (0, ..., 0) is known to have.
  std::size_t tail_slack = 0;  ///< As asked for. A view has none: what follows it is a neighbour's.
  std::size_t capacity = 0;    ///< The bytes of the whole block that the handle lies in, less any slack.
  bool writable = false;
  haft::sharing sharing = sharing::none;
  std::string_view route{};  ///< The mechanism behind the memory, such as "CL_MEM_USE_HOST_PTR".
};

/// Equal for a root and all its views, and for nothing else that is alive at the same time.
enum class root_id : std::uintptr_t {};

}  // namespace haft
