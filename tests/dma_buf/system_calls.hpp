// Watches the system calls that haft makes on a dma-buf. The linker sends them through system_calls.cpp.
#pragma once

#include <cstddef>
#include <deque>
#include <string>
#include <vector>

namespace haft::test {

using calls = std::vector<std::string>;

/// While it lives, it records the calls on one file, through any fd: "mmap", "START READ", "END READ WRITE", "poll in",
/// "poll out", "attach WRITE" and so on, with " EINTR" after one that was interrupted. A memfd passes for a dma-buf
/// meanwhile, with no fences pending. One at a time.
class recorder {
 public:
  explicit recorder(int fd);
  recorder(const recorder&) = delete;
  recorder& operator=(const recorder&) = delete;
  ~recorder();

  /// The calls since the last time.
  calls take();

  /// The next calls fail with these values of errno, and do nothing. 0 lets one through.
  void fail_next(std::deque<int> numbers);

  /// Makes SYNC_IOC_FILE_INFO on this file report a fence that ended with this errno.
  void report_failed_fence(int number);

  struct state;

 private:
  state& state_;
};

/// While it lives, haft is told that pages have this size.
class pretended_page_size {
 public:
  explicit pretended_page_size(long bytes);
  pretended_page_size(const pretended_page_size&) = delete;
  pretended_page_size& operator=(const pretended_page_size&) = delete;
  ~pretended_page_size();
};

}  // namespace haft::test
