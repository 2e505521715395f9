// Lets the owner of some memory wait for the commands that a device has queued on it, without knowing the device.
#pragma once

#include <haft/detail/handle/awaited_queues.hpp>
#include <haft/device/device.hpp>

#include <chrono>
#include <optional>

namespace haft::detail {

/// Null means that there is no limit.
using time_limit = std::optional<std::chrono::steady_clock::time_point>;

/// Who has some memory on a device: the caller, in a `use`, or a command of haft's own.
enum class device_access { use, command };

/// Those who wait hold it by a `std::weak_ptr`. It lives for as long as it has commands that have not run.
class device_queue : public awaitable_queue {
 public:
  /// Blocks until the commands that are in the way of such an access have run. Gives false if the time runs out first.
  virtual result<bool> wait_for(const placement& memory, access_mode mode, time_limit limit) = 0;
};

}  // namespace haft::detail
