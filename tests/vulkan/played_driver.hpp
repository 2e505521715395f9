// Stands between haft and the real Vulkan loader. It runs every instance under the validation layers, plays machines
// that the real driver is not, and makes calls fail.
#pragma once

#include <vulkan/vulkan_core.h>

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace haft::test {

enum class machine {
  /// The driver as it is.
  real,
  /// Vulkan 1.1 with the least limits that it allows, and only 16 allocations. Its cached memory is not coherent: the
  /// host works on a copy, which changes only where it is flushed or invalidated. It imports nothing.
  phone,
  /// An NVIDIA GPU, whose own memory the host cannot map.
  discrete,
  /// The driver's own memory, and also dma-bufs and semaphore fds. It maps a dma-buf's fd and imports those pages, and
  /// a wait for a semaphore blocks the host until the queue that signalled it is idle.
  importer,
};

/// While one lives, haft's loader is the played one. A message of the layers, a limit that is exceeded or an object
/// that is left behind fails the test. HAFT_TEST_VULKAN_LAYERS=none does without the layers, for a machine that has
/// none.
class played_driver {
 public:
  explicit played_driver(machine played = machine::real);
  played_driver(const played_driver&) = delete;
  played_driver& operator=(const played_driver&) = delete;
  ~played_driver();

  static bool has_layers();

  /// Asked before each call that returns a VkResult. Anything but VK_SUCCESS is returned in place of the call.
  std::function<VkResult(std::string_view)> refuse;
  /// From now on submissions fail, and waits say so once the real queue has run.
  bool is_lost = false;
  bool drops_barriers = false;

  /// These no longer fail the test.
  std::vector<std::string> take_complaints();
  std::size_t calls(std::string_view name) const;
  std::ptrdiff_t live_objects() const;
  std::size_t live_allocations() const;
  std::uint32_t widest_dispatch() const;
  /// An `a` for each time that a buffer was acquired from outside the device, and an `r` for each release.
  std::string ownership_transfers() const;

 private:
  PFN_vkGetInstanceProcAddr outer_;
};

}  // namespace haft::test
