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
const VkSubmitInfo batch{VK_STRUCTURE_TYPE_SUBMIT_INFO, nullptr, 0, nullptr, nullptr, 0, nullptr, 0, nullptr};
const auto backing = haft::allocate<float, haft::vulkan::buffer>(gpu, haft::dense<4096>{}).value();
VkBuffer your_buffer = haft::use(backing, haft::access::read).value().native().buffer;
