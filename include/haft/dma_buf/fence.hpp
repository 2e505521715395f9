// The end of some device's work, as a Linux sync file.
#pragma once

#include <haft/dma_buf/driver/system.hpp>

#include <linux/sync_file.h>

namespace haft::dma_buf {

/// Owns a sync file's fd, as EGL, Vulkan, DRM and Android exchange them. A null one counts as signalled. Move-only.
class fence {
 public:
  fence() = default;

  /// Takes over the fd. -1, which those APIs give for "already signalled", makes a null fence.
  static fence adopt(int fd) noexcept { return fence(detail::sys::unique_fd(fd)); }

  /// Duplicates the fd. The caller keeps its own.
  static result<fence> share(int fd) {
    if (fd == -1) return fence{};
    return detail::sys::unique_fd::duplicate(fd).transform([](auto copy) { return fence(std::move(copy)); });
  }

  /// Borrowed; -1 for a null fence.
  int fd() const noexcept { return fd_.get(); }
  /// Hands the fd to the caller, who closes it.
  int release() noexcept { return fd_.release(); }
  explicit operator bool() const noexcept { return fd() >= 0; }

  /// Blocks until it is signalled and gives true, or gives false when the time runs out. Fails if the work did.
  result<bool> wait(std::optional<std::chrono::milliseconds> timeout = {}) const {
    if (!*this) return true;
    auto signalled = detail::sys::wait_for(fd(), POLLIN, detail::sys::limit_after(timeout));
    sync_file_info info{};
    if (signalled.value_or(false) && detail::sys::control("SYNC_IOC_FILE_INFO", fd(), SYNC_IOC_FILE_INFO, info) &&
        info.status < 0) {
      return detail::sys::last_error("the work behind a fence", -info.status);
    }
    return signalled;
  }

 private:
  explicit fence(detail::sys::unique_fd fd) noexcept : fd_(std::move(fd)) {}

  detail::sys::unique_fd fd_;
};

}  // namespace haft::dma_buf
