// Files that stand for dma-bufs, written and read by plain system calls.
#pragma once

#include "support/test.hpp"
#include "support/values.hpp"
#include "system_calls.hpp"

#include <haft/dma_buf/buffer.hpp>

#include <dirent.h>

#include <cstdint>
#include <string>
#include <vector>

namespace haft::test {

using byte_list = std::vector<std::uint8_t>;
using detail::sys::unique_fd;

inline unique_fd memfd_of(const byte_list& contents) {
  unique_fd fd(memfd_create("test", MFD_CLOEXEC | MFD_ALLOW_SEALING));
  REQUIRE(std::cmp_equal(pwrite(fd.get(), contents.data(), contents.size(), 0), contents.size()));
  return fd;
}

inline dma_buf::buffer buffer_of(const byte_list& contents) {
  return dma_buf::buffer::share(memfd_of(contents).get()).value();
}

/// The same memfd, opened anew.
inline unique_fd reopen(int fd, int mode) {
  return unique_fd(open(("/proc/self/fd/" + std::to_string(fd)).c_str(), mode | O_CLOEXEC));
}

inline byte_list read_file(int fd, off_t offset, std::size_t count) {
  byte_list found(count);
  REQUIRE(std::cmp_equal(pread(fd, found.data(), count, offset), count));
  return found;
}

inline void write_file(int fd, off_t offset, const byte_list& contents) {
  REQUIRE(std::cmp_equal(pwrite(fd, contents.data(), contents.size(), offset), contents.size()));
}

inline bool is_open(int fd) { return fcntl(fd, F_GETFD) >= 0; }

inline int open_fds() {
  DIR* const folder = opendir("/proc/self/fd");
  if (folder == nullptr) std::abort();
  int count = 0;
  while (readdir(folder) != nullptr) ++count;
  closedir(folder);
  return count;
}

/// A memfd with a ramp of bytes, which haft takes for a dma-buf, and whose calls are recorded.
struct recorded_buffer {
  unique_fd fd = memfd_of(ramp<std::uint8_t>(4096));
  recorder system{fd.get()};
  dma_buf::buffer buffer = dma_buf::buffer::share(fd.get()).value();
};

}  // namespace haft::test
