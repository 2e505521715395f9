// The one driver mapping that all host mappings of a buffer share.
#pragma once

#include <haft/device/host.hpp>
#include <haft/opencl/reference.hpp>
#include <haft/opencl/release_queue.hpp>

#include <algorithm>
#include <cstring>
#include <memory>

namespace haft::detail::cl {

/// OpenCL allows no second map over bytes that are mapped for writing, and views that interleave overlap in that sense.
/// So the whole buffer is mapped once. It cannot be made writable later, so a writer that comes while readers have it
/// gets a staged copy, which is written back when the last of them all has gone.
class shared_map {
 public:
  bool is_open() const noexcept { return mapped_ != nullptr || staged_ != nullptr; }
  bool is_writable() const noexcept { return writable_ || staged_ != nullptr; }

  /// Does not block. Gives the event after which `data` may be called.
  result<opencl::event> add(cl_command_queue queue, const reference& memory, const map_request& request) {
    if (!is_open()) {
      HAFT_TRY(open(queue, memory, request));
    } else if (writes(request.mode) && !writable_) {
      HAFT_TRY(stage(memory));
      return mark(queue);  // kernels that read may have been queued since the map
    }
    return ready_.share();
  }

  std::byte* data(const reference& memory) noexcept {
    if (staged_ == nullptr) return mapped_;
    if (!std::exchange(is_filled_, true)) std::memcpy(staged_->get().data, mapped_, memory.info.where.bytes);
    return staged_->get().data;
  }

  /// Does not block. If it fails, what remains to be done is done by calling it again.
  result<void> close(cl_command_queue queue, const reference& memory, release_queue& releases) {
    if (mapped_ != nullptr) {
      const cl_int status = clEnqueueUnmapMemObject(queue, memory.buffer, mapped_, 0, nullptr, nullptr);
      if (status != CL_INVALID_VALUE) HAFT_TRY(check(status, "clEnqueueUnmapMemObject"));  // else the map had failed
      mapped_ = nullptr;
    }
    if (is_filled_) {
      HAFT_TRY(check(clEnqueueWriteBuffer(queue, memory.buffer, CL_FALSE, 0, memory.info.where.bytes,
                                          staged_->get().data, 0, nullptr, nullptr),
                     "clEnqueueWriteBuffer"));
      releases.submit(std::move(until_written_), {.memory = std::move(staged_)});
    }
    *this = {};
    return {};
  }

 private:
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

  result<void> stage(const reference& memory) {
    if (staged_ != nullptr) return {};
    const std::size_t alignment = std::min<std::size_t>(memory.info.alignment, 4096);
    auto room = host::allocate({}, {.bytes = memory.info.where.bytes, .alignment = alignment});
    HAFT_TRY(room);
    return or_out_of_memory([&] {
      until_written_ = release_queue::ticket::make();
      staged_ = std::make_shared<const host::owner>(std::move(*room));
      return result<void>{};
    });
  }

  std::byte* mapped_ = nullptr;
  bool writable_ = false;
  opencl::event ready_;
  std::shared_ptr<const host::owner> staged_;
  bool is_filled_ = false;
  release_queue::ticket until_written_;
};

}  // namespace haft::detail::cl
