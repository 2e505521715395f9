// File descriptors, by which drivers hand memory and semaphores to each other.
#pragma once

#include <haft/core/result.hpp>

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <string_view>
#include <system_error>
#include <utility>

namespace haft::detail::sys {

/// The error of the system call that has just failed.
[[gnu::cold]] inline error last_error(std::string_view what, int number = errno) {
  return {number == ENOMEM ? errc::out_of_memory : errc::driver,
          message_from([&] { return join(what, " failed: ", std::generic_category().message(number)); }), number};
}

[[gnu::cold]] inline error not_open(int fd) { return {errc::invalid_argument, join("fd ", fd, " is not open"), EBADF}; }

/// Owns a file descriptor, or holds -1.
class unique_fd {
 public:
  unique_fd() = default;
  explicit unique_fd(int fd) noexcept : fd_(fd) {}
  unique_fd(unique_fd&& other) noexcept : fd_(other.release()) {}
  unique_fd& operator=(unique_fd other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~unique_fd() {
    if (fd_ >= 0) ::close(fd_);
  }

  /// The copy never takes the place of a closed standard stream. Intel's OpenCL takes fd 0 to mean that there is none.
  static result<unique_fd> duplicate(int fd) {
#if defined(_WIN32)
    return fail(errc::unsupported, "fd ", fd,
                " cannot be shared: Windows has handles for that, which haft does not use");
#else
    unique_fd copy(::fcntl(fd, F_DUPFD_CLOEXEC, 3));
    if (copy.get() >= 0) return copy;
    const int number = errno;
    if (number == EBADF) return not_open(fd);
    return last_error(join("duplicating fd ", fd), number);
#endif
  }

  int get() const noexcept { return fd_; }
  int release() noexcept { return std::exchange(fd_, -1); }

 private:
  int fd_ = -1;
};

}  // namespace haft::detail::sys
