// The one driver mapping that all host mappings of a buffer share.
#pragma once

#include <haft/device/host.hpp>
#include <haft/opencl/event.hpp>
#include <haft/opencl/reference.hpp>

#include <algorithm>
#include <cstring>

namespace haft::detail::cl {

/// OpenCL allows no second map over bytes that are mapped for writing, and views that interleave overlap in that sense.
/// So the whole buffer is mapped once. It cannot be made writable later, so a writer that comes while readers have it
/// gets a staged copy, which is written back when the last of them all has gone.
class shared_map {
 public:
  bool is_open() const noexcept { return mapped_ != nullptr || is_staged(); }
  bool is_writable() const noexcept { return writable_ || is_staged(); }
  std::byte* data() const noexcept { return is_staged() ? staged_.get().data : mapped_; }

  /// The data is there once this has completed.
  const opencl::event& ready() const noexcept { return ready_; }

  /// Does not block.
  result<void> open(cl_command_queue queue, const reference& memory, const map_request& request) {
    const cl_map_flags reading = memory.host_may(access_mode::read) ? CL_MAP_READ : 0;
    const cl_map_flags flags =
        request.discard ? CL_MAP_WRITE_INVALIDATE_REGION : reading | (writes(request.mode) ? CL_MAP_WRITE : 0);
    cl_event ready = nullptr;
    cl_int status = CL_SUCCESS;
    void* const address = clEnqueueMapBuffer(queue, memory.buffer, CL_FALSE, flags, 0, memory.info.where.bytes, 0,
                                             nullptr, &ready, &status);
    HAFT_TRY(check(status, "clEnqueueMapBuffer"));
    mapped_ = static_cast<std::byte*>(address);
    writable_ = writes(request.mode);
    ready_ = opencl::event::adopt(ready);
    return {};
  }

  /// Only once it is ready.
  result<void> make_writable(const reference& memory) {
    if (is_writable()) return {};
    const std::size_t alignment = std::min<std::size_t>(memory.info.alignment, 4096);
    auto staged = host::allocate({}, {.bytes = memory.info.where.bytes, .alignment = alignment});
    HAFT_TRY(staged);
    std::memcpy(staged->get().data, mapped_, memory.info.where.bytes);
    staged_ = std::move(*staged);
    return {};
  }

  /// Does not block. If it fails, what remains to be done is done by calling it again.
  result<void> close(cl_command_queue queue, const reference& memory) {
    if (mapped_ != nullptr) {
      const cl_int status = clEnqueueUnmapMemObject(queue, memory.buffer, mapped_, 0, nullptr, nullptr);
      if (status != CL_INVALID_VALUE) HAFT_TRY(check(status, "clEnqueueUnmapMemObject"));  // else the map had failed
      mapped_ = nullptr;
      writable_ = false;
      ready_ = {};
    }
    if (is_staged()) {
      HAFT_TRY(check(clEnqueueWriteBuffer(queue, memory.buffer, CL_FALSE, 0, memory.info.where.bytes,
                                          staged_.get().data, 0, nullptr, nullptr),
                     "clEnqueueWriteBuffer"));
      after_queued_work(queue, [until_written = std::exchange(staged_, {})] {});
    }
    return {};
  }

 private:
  bool is_staged() const noexcept { return staged_.get().data != nullptr; }

  std::byte* mapped_ = nullptr;
  bool writable_ = false;
  opencl::event ready_;
  host::owner staged_;
};

}  // namespace haft::detail::cl
