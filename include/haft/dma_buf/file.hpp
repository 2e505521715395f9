// One fd of a dma-buf with its mapping, and the waits and cache maintenance around each access through it.
#pragma once

#include <haft/device/device.hpp>
#include <haft/dma_buf/driver/cpu_access.hpp>
#include <haft/dma_buf/driver/dma_buf_users.hpp>
#include <haft/dma_buf/driver/system.hpp>
#include <haft/dma_buf/fence.hpp>

#include <linux/dma-buf.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include <atomic>
#include <chrono>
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
  bool is_frozen = false;  // nobody can write it any more
};

inline result<file_facts> inspect_file(int fd) {
  constexpr std::uint32_t dma_buf_magic = 0x444d4142;
  struct stat status{};
  struct statfs system{};
  const int flags = ::fcntl(fd, F_GETFL);
  if (flags < 0) return sys::not_open(fd);
  if (::fstat(fd, &status) != 0 || ::fstatfs(fd, &system) != 0) return sys::last_error("inspecting the fd");

  file_facts facts{.where = {}, .is_dma_buf = static_cast<std::uint32_t>(system.f_type) == dma_buf_magic};
  if (!facts.is_dma_buf && !S_ISREG(status.st_mode)) {
    return fail(errc::invalid_argument, "fd ", fd, " is not a dma-buf (of Linux 5.3 or later), a memfd or a file");
  }
  if ((flags & O_ACCMODE) == O_WRONLY) return fail(errc::invalid_argument, "fd ", fd, " is open for writing only");
  const auto bytes = facts.is_dma_buf ? ::lseek(fd, 0, SEEK_END) : status.st_size;
  if (bytes < 0) return sys::last_error("asking for the size of the dma-buf");
  if (std::cmp_greater(bytes, PTRDIFF_MAX)) return fail(errc::overflow, bytes, " bytes are more than can be addressed");

  constexpr int seal_future_write = 0x0010;  // older C libraries lack it
  const int seals = facts.is_dma_buf ? 0 : std::max(0, ::fcntl(fd, F_GET_SEALS));
  facts.is_frozen = (seals & F_SEAL_WRITE) != 0;
  facts.writable = (flags & O_ACCMODE) == O_RDWR && (seals & (F_SEAL_WRITE | seal_future_write)) == 0;
  // The top bit keeps it apart from the addresses by which other devices name their allocations.
  const std::uint64_t inode = (std::uint64_t{status.st_dev} << 40) ^ std::uint64_t{status.st_ino};
  facts.where = {.space = inode | (std::uint64_t{1} << 63), .bytes = static_cast<std::size_t>(bytes)};
  return facts;
}

class dma_buf_file : public std::enable_shared_from_this<dma_buf_file> {
 public:
  /// Takes over the fd, unless it throws.
  dma_buf_file(int fd, const file_facts& known, dma_buf::caching cached)
      : facts(known), caching(cached), users_(dma_buf_users::of(known.where.space)), fd_(fd) {}

  const file_facts facts;
  const dma_buf::caching caching;

  int fd() const noexcept { return fd_.get(); }

  /// The whole buffer, mapped when it is first asked for and kept, since a ring's buffers come round again.
  result<std::byte*> address() {
    const std::lock_guard lock(mutex_);
    if (!mapping_) {
      const int protection = facts.writable ? PROT_READ | PROT_WRITE : PROT_READ;
      // Many kernels refuse any shared mapping of a memfd that is sealed against writes. A private one reads the same.
      const int kind = facts.is_frozen ? MAP_PRIVATE : MAP_SHARED;
      void* const mapped = ::mmap(nullptr, facts.where.bytes, protection, kind, fd(), 0);
      if (mapped == MAP_FAILED) return sys::last_error("mapping the dma-buf");
      mapping_ = {static_cast<std::byte*>(mapped), unmap{facts.where.bytes}};
    }
    return mapping_.get();
  }

  /// Around all access by the CPU. The start waits for fences, and both keep the caches coherent.
  result<void> begin_cpu(access_mode mode, overwrites share = overwrites::some) {
    return facts.is_dma_buf ? users_->cpu.begin(fd(), mode, share) : result<void>{};
  }
  result<void> end_cpu(access_mode mode) { return facts.is_dma_buf ? users_->cpu.end(fd(), mode) : result<void>{}; }

  /// Before a queue gets its first command on the buffer.
  void add_queue(const std::shared_ptr<device_queue>& queue) { users_->add_queue(queue); }

  /// Waits for the commands that haft has queued on the buffer, and for its fences.
  result<bool> wait(access_mode mode, std::optional<std::chrono::milliseconds> timeout = {}) const {
    const time_limit limit = sys::limit_after(timeout);
    auto has_run = users_->wait_for_queues(mode, limit);
    return has_run.value_or(false) && facts.is_dma_buf ? wait_for_fences(fd(), mode, limit) : has_run;
  }

  /// Queued commands leave no fence that haft could export, so it waits for those.
  result<dma_buf::fence> export_fence(access_mode mode) const {
    HAFT_TRY(users_->wait_for_queues(mode));
    if (!facts.is_dma_buf) return dma_buf::fence{};
    sync_file request{sync_direction(mode), -1};
    HAFT_TRY(
        sys::control("exporting a sync file (Linux 6.0 or later)", fd(), _IOWR(DMA_BUF_BASE, 2, sync_file), request));
    return dma_buf::fence::adopt(request.fd);
  }

  /// Where the buffer cannot carry a fence, this waits for it instead.
  result<void> attach_fence(const dma_buf::fence& done, access_mode mode) const {
    if (!done) return {};
    if (facts.is_dma_buf) {
      sync_file request{sync_direction(mode), done.fd()};
      auto attached = sys::control("importing a sync file", fd(), _IOW(DMA_BUF_BASE, 3, sync_file), request);
      if (attached || attached.error().driver_code() != ENOTTY) return attached;
    }
    HAFT_TRY(done.wait());
    return {};
  }

  /// Gives the address of the buffer's first byte. It may block.
  result<std::byte*> begin_host(access_mode mode, overwrites share = overwrites::some) {
    auto mapped = address();
    HAFT_TRY(mapped);
    HAFT_TRY(users_->enter_host(mode));
    auto started = users_->wait_for_queues(mode).and_then([&](bool /*has_run*/) { return begin_cpu(mode, share); });
    if (started) return mapped;
    users_->leave_host(mode);
    return std::move(started).error();
  }

  result<void> end_host(access_mode mode) {
    auto ended = end_cpu(mode);
    users_->leave_host(mode);
    return ended;
  }

  /// Blocks until the fences, and the commands of other queues, that are in the way have ended.
  result<void> begin_device(access_mode mode, const device_visit& visit) {
    if (facts.is_dma_buf) HAFT_TRY(wait_for_fences(fd(), mode));
    HAFT_TRY(users_->enter(visit));
    const auto has_run = users_->wait_for_queues(visit.mode, {}, visit.queue);
    if (!has_run) users_->leave(visit);
    return has_run.transform([](bool /*has_run*/) {});
  }

  void end_device(const device_visit& visit) { users_->leave(visit); }

  /// For a use whose work goes on until `done` is signalled.
  result<void> add_own_fence(const dma_buf::fence& done, access_mode mode) {
    if (done) has_own_fences_ = true;
    auto attached = attach_fence(done, mode);
    if (!attached) static_cast<void>(done.wait());  // the one way left to keep the order
    return attached;
  }

  /// Blocks until the work that uses left running has ended.
  void wait_for_own_work() const {
    if (has_own_fences_ && facts.is_dma_buf) static_cast<void>(wait_for_fences(fd(), access_mode::write));
  }

 private:
  struct sync_file {  // struct dma_buf_export_sync_file and its twin, which older kernel headers lack
    std::uint32_t flags;
    std::int32_t fd;
  };

  struct unmap {
    std::size_t bytes;
    void operator()(std::byte* address) const noexcept { ::munmap(address, bytes); }
  };

  std::shared_ptr<dma_buf_users> users_;
  sys::unique_fd fd_;
  std::mutex mutex_;
  std::unique_ptr<std::byte, unmap> mapping_;
  std::atomic<bool> has_own_fences_ = false;
};

}  // namespace haft::detail
