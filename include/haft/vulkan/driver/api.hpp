// The Vulkan functions that haft calls, which are those of version 1.1 and of a few extensions, and their errors.
#pragma once

#include <haft/detail/gpu/driver_library.hpp>

#include <vulkan/vulkan_core.h>

#include <array>
#include <atomic>
#include <cstdlib>
#include <string_view>

// clang-format off
#define HAFT_DETAIL_VULKAN_INSTANCE_FUNCTIONS(X)                                                                       \
  X(vkDestroyInstance) X(vkEnumeratePhysicalDevices) X(vkEnumerateDeviceExtensionProperties)                           \
  X(vkGetPhysicalDeviceProperties) X(vkGetPhysicalDeviceProperties2) X(vkGetPhysicalDeviceMemoryProperties)            \
  X(vkGetPhysicalDeviceQueueFamilyProperties) X(vkGetPhysicalDeviceExternalBufferProperties)                           \
  X(vkGetPhysicalDeviceExternalSemaphoreProperties) X(vkCreateDevice) X(vkDestroyDevice) X(vkGetDeviceQueue)           \
  X(vkGetDeviceProcAddr)

#define HAFT_DETAIL_VULKAN_DEVICE_FUNCTIONS(X)                                                                         \
  X(vkQueueSubmit) X(vkQueueWaitIdle) X(vkCreateFence) X(vkDestroyFence) X(vkResetFences) X(vkGetFenceStatus)          \
  X(vkWaitForFences) X(vkCreateSemaphore) X(vkDestroySemaphore)                                                        \
  X(vkAllocateMemory) X(vkFreeMemory) X(vkMapMemory) X(vkFlushMappedMemoryRanges) X(vkInvalidateMappedMemoryRanges)    \
  X(vkCreateBuffer) X(vkDestroyBuffer) X(vkGetBufferMemoryRequirements) X(vkBindBufferMemory)                          \
  X(vkCreateCommandPool) X(vkDestroyCommandPool) X(vkAllocateCommandBuffers) X(vkBeginCommandBuffer)                   \
  X(vkEndCommandBuffer) X(vkResetCommandBuffer) X(vkCmdPipelineBarrier) X(vkCmdCopyBuffer) X(vkCmdFillBuffer)          \
  X(vkCreateShaderModule) X(vkDestroyShaderModule) X(vkCreateDescriptorSetLayout) X(vkDestroyDescriptorSetLayout)      \
  X(vkCreatePipelineLayout) X(vkDestroyPipelineLayout) X(vkCreateComputePipelines) X(vkDestroyPipeline)                \
  X(vkCreateDescriptorPool) X(vkDestroyDescriptorPool) X(vkAllocateDescriptorSets) X(vkUpdateDescriptorSets)           \
  X(vkCmdBindPipeline) X(vkCmdBindDescriptorSets) X(vkCmdDispatch)

#define HAFT_DETAIL_VULKAN_EXTENSION_FUNCTIONS(X)                                                                      \
  X(vkGetMemoryHostPointerPropertiesEXT) X(vkGetMemoryFdKHR) X(vkGetMemoryFdPropertiesKHR) X(vkGetSemaphoreFdKHR)      \
  X(vkImportSemaphoreFdKHR)
// clang-format on

// The headers have no prototypes to take the types from if the program defines VK_NO_PROTOTYPES.
#define HAFT_DETAIL_VULKAN_MEMBER(name) PFN_##name name = nullptr;

namespace haft::detail::vk {

#if defined(_WIN32)
inline constexpr std::array library_names{"vulkan-1.dll"};
#else
/// Android's loader has no version in its name.
inline constexpr std::array library_names{"libvulkan.so.1", "libvulkan.so"};
#endif

/// The loader's one entry point, or null. Each shared library has its own, since a symbol that they shared would keep a
/// plug-in loaded. Tests replace it.
HAFT_DETAIL_HIDDEN inline PFN_vkGetInstanceProcAddr& loader() noexcept {
  static auto entry =
      reinterpret_cast<PFN_vkGetInstanceProcAddr>(gpu::driver_library(library_names).find("vkGetInstanceProcAddr"));
  return entry;
}

/// Whether the program is ending, and the driver's own exit handlers may have run. A context in a static variable that
/// is older than the driver is destroyed after those. haft then makes no call, and leaves its objects to the system.
HAFT_DETAIL_HIDDEN inline std::atomic<bool> has_exited = false;

/// Call it once the driver has started, so that this handler runs before the driver's. A loader may start one anew.
HAFT_DETAIL_HIDDEN inline void watch_for_exit() noexcept {
  static_cast<void>(std::atexit([] { has_exited = true; }));
}

// NOLINTBEGIN(readability-identifier-naming): the API's own names are declared
struct instance_functions : gpu::basic_function_table {
  HAFT_DETAIL_VULKAN_INSTANCE_FUNCTIONS(HAFT_DETAIL_VULKAN_MEMBER)

  instance_functions(PFN_vkGetInstanceProcAddr entry, VkInstance instance) noexcept {
    const auto find = [&](const char* name) { return reinterpret_cast<void*>(entry(instance, name)); };
    HAFT_DETAIL_VULKAN_INSTANCE_FUNCTIONS(HAFT_DETAIL_TABLE_FIND)
  }
};

/// An extension's functions are null unless it is enabled.
struct device_functions : gpu::basic_function_table {
  HAFT_DETAIL_VULKAN_DEVICE_FUNCTIONS(HAFT_DETAIL_VULKAN_MEMBER)
  HAFT_DETAIL_VULKAN_EXTENSION_FUNCTIONS(HAFT_DETAIL_VULKAN_MEMBER)

  device_functions(PFN_vkGetDeviceProcAddr entry, VkDevice device) noexcept {
    const auto find = [&](const char* name) { return reinterpret_cast<void*>(entry(device, name)); };
    HAFT_DETAIL_VULKAN_EXTENSION_FUNCTIONS(HAFT_DETAIL_TABLE_FIND)
    missing = nullptr;
    HAFT_DETAIL_VULKAN_DEVICE_FUNCTIONS(HAFT_DETAIL_TABLE_FIND)
  }
};
// NOLINTEND(readability-identifier-naming)

/// A structure of Vulkan's with its type and its extension set, and all else zero.
template <class Info>
Info typed(VkStructureType type, decltype(Info::pNext) next = nullptr) noexcept {
  Info made{};
  made.sType = type;
  made.pNext = next;
  return made;
}

[[gnu::cold]] inline error error_of(VkResult status, std::string_view call) noexcept {
  struct meaning {
    VkResult status;
    std::string_view name;
    errc code;
  };
  constexpr std::array<meaning, 9> known{{
      {VK_ERROR_OUT_OF_HOST_MEMORY, "VK_ERROR_OUT_OF_HOST_MEMORY", errc::out_of_memory},
      {VK_ERROR_OUT_OF_DEVICE_MEMORY, "VK_ERROR_OUT_OF_DEVICE_MEMORY", errc::out_of_memory},
      {VK_ERROR_TOO_MANY_OBJECTS, "VK_ERROR_TOO_MANY_OBJECTS", errc::out_of_memory},
      {VK_ERROR_MEMORY_MAP_FAILED, "VK_ERROR_MEMORY_MAP_FAILED", errc::out_of_memory},
      {VK_ERROR_DEVICE_LOST, "VK_ERROR_DEVICE_LOST", errc::driver},
      {VK_ERROR_INITIALIZATION_FAILED, "VK_ERROR_INITIALIZATION_FAILED", errc::driver},
      {VK_ERROR_INCOMPATIBLE_DRIVER, "VK_ERROR_INCOMPATIBLE_DRIVER", errc::no_device},
      {VK_ERROR_EXTENSION_NOT_PRESENT, "VK_ERROR_EXTENSION_NOT_PRESENT", errc::unsupported},
      {VK_ERROR_INVALID_EXTERNAL_HANDLE, "VK_ERROR_INVALID_EXTERNAL_HANDLE", errc::invalid_argument},
  }};
  meaning found{status, "the VkResult", errc::driver};
  for (const meaning& each : known) {
    if (each.status == status) found = each;
  }
  const int number = status;
  return {found.code, message_from([&] { return join(call, " failed with ", found.name, " (", number, ")"); }), number};
}

inline result<void> check(VkResult status, std::string_view call) noexcept {
  return status == VK_SUCCESS ? result<void>{} : error_of(status, call);
}

}  // namespace haft::detail::vk
