#include "system_calls.hpp"

#include <linux/dma-buf.h>
#include <linux/magic.h>
#include <linux/sync_file.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <cerrno>
#include <cstdint>
#include <mutex>
#include <utility>

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming,misc-use-internal-linkage): the linker's names
extern "C" {
int __real_ioctl(int fd, unsigned long request, void* argument);
long __real_sysconf(int name);
int __real_poll(pollfd* watched, nfds_t count, int timeout);
int __real_fstatfs64(int fd, struct statfs64* system);
void* __real_mmap64(void* address, std::size_t bytes, int protection, int flags, int fd, off64_t offset);
}

namespace haft::test {

struct recorder::state {
  std::mutex mutex;
  dev_t device = 0;
  ino_t inode = 0;
  bool is_real = false;
  int fence_error = 0;
  calls made;
  std::deque<int> failures;
};

namespace {

recorder::state watch;
long page_size = 0;

bool is_watched(int fd) {
  struct stat status{};
  const std::lock_guard lock(watch.mutex);
  return watch.inode != 0 && fstat(fd, &status) == 0 && status.st_ino == watch.inode && status.st_dev == watch.device;
}

/// `call` returns -1 on failure.
template <class Call>
int record(const std::string& name, Call call) {
  std::unique_lock lock(watch.mutex);
  int number = watch.failures.empty() ? 0 : watch.failures.front();
  if (!watch.failures.empty()) watch.failures.pop_front();
  lock.unlock();
  const int outcome = number != 0 ? -1 : call();
  if (outcome < 0 && number == 0) number = errno;
  lock.lock();
  watch.made.push_back(number == 0 ? name : name + (number == EINTR ? " EINTR" : " failed"));
  errno = number;
  return outcome;
}

std::string directions(std::uint64_t flags) {
  return std::string((flags & DMA_BUF_SYNC_READ) != 0 ? " READ" : "") +
         ((flags & DMA_BUF_SYNC_WRITE) != 0 ? " WRITE" : "");
}

std::string ioctl_name(unsigned long request, const void* argument) {
  if (request == DMA_BUF_IOCTL_SYNC) {
    const std::uint64_t flags = static_cast<const dma_buf_sync*>(argument)->flags;
    return ((flags & DMA_BUF_SYNC_END) != 0 ? "END" : "START") + directions(flags);
  }
  if (request == DMA_BUF_IOCTL_EXPORT_SYNC_FILE) {
    return "export" + directions(static_cast<const dma_buf_export_sync_file*>(argument)->flags);
  }
  if (request == DMA_BUF_IOCTL_IMPORT_SYNC_FILE) {
    return "attach" + directions(static_cast<const dma_buf_import_sync_file*>(argument)->flags);
  }
  return "unknown ioctl";
}

}  // namespace

recorder::recorder(int fd) : state_(watch) {
  struct stat status{};
  struct statfs64 system{};
  fstat(fd, &status);
  __real_fstatfs64(fd, &system);
  const std::lock_guard lock(state_.mutex);
  state_.device = status.st_dev;
  state_.inode = status.st_ino;
  state_.is_real = system.f_type == DMA_BUF_MAGIC;
}

recorder::~recorder() {
  const std::lock_guard lock(state_.mutex);
  state_.inode = 0;
  state_.fence_error = 0;
  state_.made.clear();
  state_.failures.clear();
}

calls recorder::take() {
  const std::lock_guard lock(state_.mutex);
  return std::exchange(state_.made, {});
}

void recorder::fail_next(std::deque<int> numbers) {
  const std::lock_guard lock(state_.mutex);
  state_.failures = std::move(numbers);
}

void recorder::report_failed_fence(int number) { state_.fence_error = number; }

pretended_page_size::pretended_page_size(long bytes) { page_size = bytes; }
pretended_page_size::~pretended_page_size() { page_size = 0; }

extern "C" long __wrap_sysconf(int name) {
  return name == _SC_PAGESIZE && page_size != 0 ? page_size : __real_sysconf(name);
}

extern "C" int __wrap_ioctl(int fd, unsigned long request, void* argument) {
  if (!is_watched(fd)) return __real_ioctl(fd, request, argument);
  if (request == SYNC_IOC_FILE_INFO) {
    static_cast<sync_file_info*>(argument)->status = watch.fence_error != 0 ? -watch.fence_error : 1;
    return 0;
  }
  return record(ioctl_name(request, argument), [&] { return watch.is_real ? __real_ioctl(fd, request, argument) : 0; });
}

extern "C" int __wrap_poll(pollfd* watched, nfds_t count, int timeout) {
  const auto call = [&] { return __real_poll(watched, count, timeout); };
  if (count != 1 || !is_watched(watched->fd)) return call();
  return record(watched->events == POLLIN ? "poll in" : "poll out", call);
}

extern "C" int __wrap_fstatfs64(int fd, struct statfs64* system) {
  const int outcome = __real_fstatfs64(fd, system);
  if (outcome == 0 && is_watched(fd)) system->f_type = DMA_BUF_MAGIC;
  return outcome;
}

extern "C" void* __wrap_mmap64(void* address, std::size_t bytes, int protection, int flags, int fd, off64_t offset) {
  if (!is_watched(fd)) return __real_mmap64(address, bytes, protection, flags, fd, offset);
  void* mapped = MAP_FAILED;
  record("mmap", [&] {
    mapped = __real_mmap64(address, bytes, protection, flags, fd, offset);
    return mapped == MAP_FAILED ? -1 : 0;
  });
  return mapped;
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming,misc-use-internal-linkage)

}  // namespace haft::test
