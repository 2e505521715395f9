// The system calls under the dma-buf layer, with errno as an error and interruptions retried.
#pragma once

#include <haft/core/result.hpp>
#include <haft/detail/handle/device_queue.hpp>

#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <climits>
#include <optional>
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
    unique_fd copy(::fcntl(fd, F_DUPFD_CLOEXEC, 3));
    if (copy.get() >= 0) return copy;
    const int number = errno;
    if (number == EBADF) return not_open(fd);
    return last_error(join("duplicating fd ", fd), number);
  }

  int get() const noexcept { return fd_; }
  int release() noexcept { return std::exchange(fd_, -1); }

 private:
  int fd_ = -1;
};

template <class Request, class Argument>
result<void> control(std::string_view what, int fd, Request request, Argument& argument) {
  while (::ioctl(fd, request, &argument) < 0) {
    if (errno != EINTR && errno != EAGAIN) return last_error(what);
  }
  return {};
}

inline time_limit limit_after(std::optional<std::chrono::milliseconds> timeout) noexcept {
  using std::chrono::milliseconds;
  if (!timeout) return {};
  return std::chrono::steady_clock::now() + std::clamp(*timeout, milliseconds(0), milliseconds(INT_MAX));
}

/// Gives false if the time runs out first.
inline result<bool> wait_for(int fd, short events, time_limit limit) {
  const auto milliseconds_left = [&] {
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(*limit - std::chrono::steady_clock::now());
    return static_cast<int>(std::max<std::chrono::milliseconds::rep>(left.count(), 0));
  };
  pollfd watched{.fd = fd, .events = events, .revents = 0};
  while (true) {
    const int ready = ::poll(&watched, 1, limit ? milliseconds_left() : -1);
    if (ready == 0) return false;
    if (ready > 0) {
      if ((watched.revents & events) != 0) return true;
      return last_error("waiting for a fence", (watched.revents & POLLNVAL) != 0 ? EBADF : EIO);
    }
    if (errno != EINTR && errno != EAGAIN) return last_error("waiting for a fence");
  }
}

}  // namespace haft::detail::sys
