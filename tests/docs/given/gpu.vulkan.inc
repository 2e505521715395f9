#include <haft/vulkan/vulkan.hpp>

#include <mutex>

const auto gpu = haft::vulkan::context::open().value();

// They stand for the application's own.
const haft::vulkan::shared_device yours = gpu.native();
VkInstance instance = yours.instance;
VkPhysicalDevice physical_device = yours.physical_device;
VkDevice device = yours.device;
const std::uint32_t family = yours.queue_family;
VkQueue queue = yours.queue;
std::mutex queue_mutex;
const std::vector<const char*> enabled_extensions;
