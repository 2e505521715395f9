// The system calls under the dma-buf layer, with errno as an error and interruptions retried.
#pragma once

#include <haft/detail/gpu/unique_fd.hpp>
#include <haft/detail/handle/device_queue.hpp>

#include <poll.h>
#include <sys/ioctl.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <climits>
#include <optional>
#include <string_view>
#include <utility>

namespace haft::detail::sys {

template <class Argument>
result<void> control(std::string_view what, int fd, unsigned long request, Argument& argument) {
#if defined(__GLIBC__)
  const unsigned long code = request;
#else
  const auto code = static_cast<int>(request);  // as POSIX has it, and musl and Bionic too
#endif
  while (::ioctl(fd, code, &argument) < 0) {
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
