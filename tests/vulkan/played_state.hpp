// What the two halves of the played driver share: played_driver.cpp watches calls, and played_machines.cpp changes
// them.
#pragma once

#include "played_driver.hpp"

#include <haft/vulkan/driver/api.hpp>

#include <map>
#include <mutex>

#define HAFT_TEST_VULKAN_FUNCTIONS(X)      \
  X(vkCreateInstance)                      \
  HAFT_DETAIL_VULKAN_INSTANCE_FUNCTIONS(X) \
  HAFT_DETAIL_VULKAN_DEVICE_FUNCTIONS(X) HAFT_DETAIL_VULKAN_EXTENSION_FUNCTIONS(X)

namespace haft::test::played {

// NOLINTBEGIN(readability-identifier-naming): the API's own names are declared
struct table {
  HAFT_TEST_VULKAN_FUNCTIONS(HAFT_DETAIL_VULKAN_MEMBER)
};
// NOLINTEND(readability-identifier-naming)

struct allocation {
  std::uint32_t type = 0;
  std::size_t bytes = 0;
  std::byte* real = nullptr;  ///< Once it is mapped.
  void* pages = nullptr;      ///< The host's copy, or a dma-buf's mapping.
};

struct state {
  played_driver* owner = nullptr;
  machine playing = machine::real;
  PFN_vkGetInstanceProcAddr loader = nullptr;
  table real{};
  table changed{};  ///< Null where the real function serves.

  std::recursive_mutex mutex{};
  std::vector<std::string> complaints{};
  std::map<std::string_view, std::size_t> calls{};
  std::ptrdiff_t objects = 0;
  std::uint32_t widest_dispatch = 0;
  std::string ownership_transfers{};
  std::map<VkInstance, VkDebugUtilsMessengerEXT> messengers{};
  std::uint32_t real_type = 0;  ///< What stands behind every played type of memory.
  std::map<VkDeviceMemory, allocation> allocations{};
  std::map<VkSemaphore, std::uint64_t> semaphores{};  ///< Those that have been imported, each with its fd's inode.
  std::map<std::uint64_t, VkQueue> signalled{};
};

inline state* now = nullptr;

inline void expect(bool holds, std::string_view rule) {
  const std::lock_guard lock(now->mutex);
  if (!holds) now->complaints.emplace_back(rule);
}

/// Sets the functions in which the machine differs from the real driver.
void play(machine played, table& changed);

}  // namespace haft::test::played
