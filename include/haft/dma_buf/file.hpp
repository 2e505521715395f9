// The state of one open dma-buf: its fd, its mapping, and who has it.
#pragma once

#include <haft/device/device.hpp>
#include <haft/device/users.hpp>
#include <haft/dma_buf/fence.hpp>
#include <haft/dma_buf/system.hpp>

#include <linux/dma-buf.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include <cstdint>
#include <memory>
#include <mutex>

namespace haft::dma_buf {

/// How the CPU maps a buffer. The kernel does not tell, and Qualcomm's OpenCL has to be told.
enum class caching { write_back, uncached };

}  // namespace haft::dma_buf

namespace haft::detail {

struct file_facts {
  placement where;
  bool is_dma_buf = false;
  bool writable = false;
};

inline result<file_facts> inspect_file(int fd) {
  constexpr std::uint32_t dma_buf_magic = 0x444d4142;
  struct stat status{};
  struct statfs system{};
  const int flags = ::fcntl(fd, F_GETFL);
  if (flags < 0) return error(errc::invalid_argument, join("fd ", fd, " is not open"), EBADF);
  if (::fstat(fd, &status) != 0 || ::fstatfs(fd, &system) != 0) return sys::last_error("inspecting the fd");

  file_facts facts{.where = {}, .is_dma_buf = static_cast<std::uint32_t>(system.f_type) == dma_buf_magic};
  if (!facts.is_dma_buf && !S_ISREG(status.st_mode)) {
    return fail(errc::invalid_argument, "fd ", fd, " is not a dma-buf (of Linux 5.3 or later), a memfd or a file");
  }
  if ((flags & O_ACCMODE) == O_WRONLY) return fail(errc::invalid_argument, "fd ", fd, " is open for writing only");
  const auto bytes = facts.is_dma_buf ? ::lseek(fd, 0, SEEK_END) : status.st_size;
  if (bytes < 0) return sys::last_error("asking for the size of the dma-buf");
  if (std::cmp_greater(bytes, PTRDIFF_MAX)) return fail(errc::overflow, bytes, " bytes are more than can be addressed");

  constexpr int write_seals = 0x0008 | 0x0010;  // F_SEAL_WRITE and F_SEAL_FUTURE_WRITE
  const int seals = facts.is_dma_buf ? 0 : ::fcntl(fd, F_GET_SEALS);
  facts.writable = (flags & O_ACCMODE) == O_RDWR && (seals < 0 || (seals & write_seals) == 0);
  // The top bit keeps it apart from the addresses by which other devices name their allocations.
  const std::uint64_t inode = (std::uint64_t{status.st_dev} << 40) ^ std::uint64_t{status.st_ino};
  facts.where = {.space = inode | (std::uint64_t{1} << 63), .bytes = static_cast<std::size_t>(bytes)};
  return facts;
}

class dma_buf_file {
 public:
  dma_buf_file(sys::unique_fd fd, const file_facts& known, dma_buf::caching cached) noexcept
      : facts(known), caching(cached), fd_(std::move(fd)) {}

  const file_facts facts;
  const dma_buf::caching caching;

  int fd() const noexcept { return fd_.get(); }

  /// The whole buffer, mapped when it is first asked for and kept, since a ring's buffers come round again.
  result<std::byte*> address() {
    const std::lock_guard lock(mutex_);
    if (!mapping_) {
      const int protection = facts.writable ? PROT_READ | PROT_WRITE : PROT_READ;
      void* const mapped = ::mmap(nullptr, facts.where.bytes, protection, MAP_SHARED, fd(), 0);
      if (mapped == MAP_FAILED) return sys::last_error("mapping the dma-buf");
      mapping_ = {static_cast<std::byte*>(mapped), unmap{facts.where.bytes}};
    }
    return mapping_.get();
  }

  /// Starts or ends access by the CPU. The start waits for fences, and both keep the caches coherent.
  result<void> sync(std::uint64_t edge, access_mode mode) const {
    if (!facts.is_dma_buf) return {};
    dma_buf_sync request{.flags = edge | direction(mode)};
    return sys::control("DMA_BUF_IOCTL_SYNC", fd(), DMA_BUF_IOCTL_SYNC, request);
  }

  /// A reader waits for the writers' fences, and a writer for all.
  result<bool> wait(access_mode mode, std::optional<std::chrono::milliseconds> timeout = {}) const {
    return facts.is_dma_buf ? sys::wait_for(fd(), writes(mode) ? POLLOUT : POLLIN, timeout) : true;
  }

  result<dma_buf::fence> export_fence(access_mode mode) const {
    if (!facts.is_dma_buf) return dma_buf::fence{};
    sync_file request{direction(mode), -1};
    HAFT_TRY(
        sys::control("exporting a sync file (Linux 6.0 or later)", fd(), _IOWR(DMA_BUF_BASE, 2, sync_file), request));
    return dma_buf::fence::adopt(request.fd);
  }

  /// Where the buffer cannot carry a fence, this waits for it instead.
  result<void> attach_fence(const dma_buf::fence& done, access_mode mode) const {
    if (!done) return {};
    if (facts.is_dma_buf) {
      sync_file request{direction(mode), done.fd()};
      auto attached = sys::control("importing a sync file", fd(), _IOW(DMA_BUF_BASE, 3, sync_file), request);
      if (attached || attached.error().driver_code() != ENOTTY) return attached;
    }
    HAFT_TRY(done.wait());
    return {};
  }

  /// Gives the address of the buffer's first byte. It may block.
  result<std::byte*> begin_host(access_mode mode) {
    auto mapped = address();
    HAFT_TRY(mapped);
    HAFT_TRY(enter(host_, device_, mode, "in use by a device"));
    if (auto started = sync(DMA_BUF_SYNC_START, mode); !started) {
      leave(host_, mode);
      return std::move(started).error();
    }
    return mapped;
  }

  result<void> end_host(access_mode mode) {
    auto ended = sync(DMA_BUF_SYNC_END, mode);
    leave(host_, mode);
    return ended;
  }

  /// Blocks until the fences that are in the way have been signalled.
  result<void> begin_device(access_mode mode) {
    HAFT_TRY(wait(mode));
    return enter(device_, host_, mode, "mapped");
  }

  void end_device(access_mode mode) { leave(device_, mode); }

 private:
  struct sync_file {  // struct dma_buf_export_sync_file and its twin, which older kernel headers lack
    std::uint32_t flags;
    std::int32_t fd;
  };

  struct unmap {
    std::size_t bytes;
    void operator()(std::byte* address) const noexcept { ::munmap(address, bytes); }
  };

  static std::uint32_t direction(access_mode mode) noexcept {
    return (reads(mode) ? std::uint32_t{DMA_BUF_SYNC_READ} : 0) |
           (writes(mode) ? std::uint32_t{DMA_BUF_SYNC_WRITE} : 0);
  }

  // Cache maintenance covers the whole buffer, so the CPU and a device can share it only for reading.
  result<void> enter(users& mine, const users& others, access_mode mode, std::string_view state) {
    const std::lock_guard lock(mutex_);
    if (others.exclude(mode)) return fail(errc::busy, "the dma-buf is ", state, ", and one of the two would write");
    mine.enter(mode);
    return {};
  }

  void leave(users& mine, access_mode mode) {
    const std::lock_guard lock(mutex_);
    mine.leave(mode);
  }

  sys::unique_fd fd_;
  std::mutex mutex_;
  std::unique_ptr<std::byte, unmap> mapping_;
  users host_;
  users device_;
};

}  // namespace haft::detail
