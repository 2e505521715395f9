// The sync ioctl's bracket around all that the CPU does with one dma-buf.
#pragma once

#include <haft/detail/handle/users.hpp>
#include <haft/dma_buf/driver/system.hpp>

#include <linux/dma-buf.h>

#include <cstdint>
#include <mutex>

namespace haft::detail {

inline std::uint32_t sync_direction(access_mode mode) noexcept {
  return (reads(mode) ? std::uint32_t{DMA_BUF_SYNC_READ} : 0) | (writes(mode) ? std::uint32_t{DMA_BUF_SYNC_WRITE} : 0);
}

/// A reader waits for the writers' fences, and a writer for all.
inline result<bool> wait_for_fences(int fd, access_mode mode, time_limit limit = {}) {
  return sys::wait_for(fd, writes(mode) ? POLLOUT : POLLIN, limit);
}

/// How much of a buffer a writer overwrites. A store to a part of a stale cache line puts the whole line back, over
/// what a device has written beside it. So only one that overwrites all may go without a sync for reading.
enum class overwrites { some, all };

/// Where caches are not coherent, a sync for reading drops the CPU's cache lines for the whole buffer, and with them
/// what another mapping has written. So brackets never nest: all who are inside share one, and to change it is to end
/// it, which writes those lines back, and to start another.
class cpu_access {
 public:
  /// Blocks until the fences that are in the way have been signalled. The ioctl would wait for them too, but only after
  /// its work on the caches, which could then fill with what the device had yet to overwrite.
  result<void> begin(int fd, access_mode mode, overwrites share) {
    HAFT_TRY(wait_for_fences(fd, mode));
    const std::lock_guard lock(mutex_);
    const std::uint32_t wanted =
        open_ | sync_direction(mode) | (share == overwrites::all ? 0 : sync_direction(access_mode::read));
    if (inside_.writers == 0 || wanted != open_) {
      HAFT_TRY(sync(fd, DMA_BUF_SYNC_END, open_));
      HAFT_TRY(sync(fd, DMA_BUF_SYNC_START, wanted));
      open_ = wanted;
    }
    inside_.enter(mode);
    return {};
  }

  /// The last writer to leave makes all the writes visible to devices.
  result<void> end(int fd, access_mode mode) {
    const std::lock_guard lock(mutex_);
    inside_.leave(mode);
    if (writes(mode) ? inside_.writers != 0 : inside_.any()) return {};
    const std::uint32_t remaining = inside_.any() ? sync_direction(access_mode::read) : 0;
    const result<void> ended = sync(fd, DMA_BUF_SYNC_END, std::exchange(open_, remaining));
    return first_error(ended, sync(fd, DMA_BUF_SYNC_START, remaining));
  }

 private:
  static result<void> sync(int fd, std::uint64_t edge, std::uint32_t direction) {
    if (direction == 0) return {};
    dma_buf_sync request{.flags = edge | direction};
    return sys::control("DMA_BUF_IOCTL_SYNC", fd, DMA_BUF_IOCTL_SYNC, request);
  }

  std::mutex mutex_;
  users inside_;
  std::uint32_t open_ = 0;  // the directions of the bracket, if there is one
};

}  // namespace haft::detail
