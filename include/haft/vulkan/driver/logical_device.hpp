// A VkDevice with its functions and limits, and the owner of each object that is made on it.
#pragma once

#include <haft/detail/gpu/sharing_driver.hpp>
#include <haft/vulkan/device_info.hpp>
#include <haft/vulkan/driver/memory_types.hpp>
#include <haft/vulkan/shared_device.hpp>

#include <algorithm>
#include <utility>
#include <vector>

namespace haft::detail::vk {

inline std::vector<VkQueueFamilyProperties> families_of(const instance_functions& api, VkPhysicalDevice device) {
  std::uint32_t count = 0;
  api.vkGetPhysicalDeviceQueueFamilyProperties(device, &count, nullptr);
  std::vector<VkQueueFamilyProperties> all(count);
  api.vkGetPhysicalDeviceQueueFamilyProperties(device, &count, all.data());
  return all;
}

/// It never changes once it is made, so any thread may read it.
class logical_device : public device_functions {
 public:
  /// The instance and the physical device have Vulkan 1.1.
  logical_device(const vulkan::shared_device& of, const instance_functions& functions)
      : device_functions(functions.vkGetDeviceProcAddr, of.device), given(of), instance(functions) {
    given.extensions = {};
    info.extensions.assign(of.extensions.begin(), of.extensions.end());
    read_properties();
    VkPhysicalDeviceMemoryProperties memory{};
    instance.vkGetPhysicalDeviceMemoryProperties(given.physical_device, &memory);
    types = {memory, info.type == VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU};
    const std::uint32_t usual = types.choose(memory_use::tensors).value_or(0);
    info.maps_directly = types.is_mappable(usual);
    is_unified = info.maps_directly && types.has(usual, memory_types::cached);
  }

  vulkan::shared_device given;
  instance_functions instance;
  vulkan::device_info info;
  VkPhysicalDeviceLimits limits{};
  memory_types types;
  gpu::gpu_identity identity;
  bool is_unified = false;                ///< The host reaches a tensor's memory as fast as its own.
  bool has_exact_floats = false;          ///< A shader can ask that floats round to nearest and keep NaN and infinity.
  std::size_t host_import_alignment = 0;  ///< It is 0 without the extension.

  VkDevice get() const noexcept { return given.device; }

  /// What the device can do with buffers whose memory has this kind of handle.
  VkExternalMemoryFeatureFlags features_of(VkExternalMemoryHandleTypeFlagBits kind,
                                           VkBufferUsageFlags usage) const noexcept {
    const VkPhysicalDeviceExternalBufferInfo asked{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_EXTERNAL_BUFFER_INFO, nullptr, 0,
                                                   usage, kind};
    auto found = typed<VkExternalBufferProperties>(VK_STRUCTURE_TYPE_EXTERNAL_BUFFER_PROPERTIES);
    instance.vkGetPhysicalDeviceExternalBufferProperties(given.physical_device, &asked, &found);
    return found.externalMemoryProperties.externalMemoryFeatures;
  }

 private:
  template <class Properties>
  Properties ask(VkStructureType type) const noexcept {
    auto found = typed<Properties>(type);
    auto all = typed<VkPhysicalDeviceProperties2>(VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, &found);
    instance.vkGetPhysicalDeviceProperties2(given.physical_device, &all);
    return found;
  }

  void read_properties() {
    VkPhysicalDeviceProperties basic{};
    instance.vkGetPhysicalDeviceProperties(given.physical_device, &basic);
    limits = basic.limits;
    info.name = basic.deviceName;
    info.vendor = vendor_of(basic.vendorID);
    info.type = basic.deviceType;
    info.api_version = std::min(basic.apiVersion, given.api_version);
    info.offset_alignment = static_cast<std::size_t>(limits.minStorageBufferOffsetAlignment);
    info.max_binding_bytes = limits.maxStorageBufferRange;

    const auto sizes =
        ask<VkPhysicalDeviceMaintenance3Properties>(VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MAINTENANCE_3_PROPERTIES);
    const VkDeviceSize largest = std::min<VkDeviceSize>(sizes.maxMemoryAllocationSize, PTRDIFF_MAX);
    info.max_allocation = static_cast<std::size_t>(largest) / 4096 * 4096;  // so that rounding up stays within it

    const auto ids = ask<VkPhysicalDeviceIDProperties>(VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_ID_PROPERTIES);
    std::ranges::copy(ids.deviceUUID, identity.device.begin());
    std::ranges::copy(ids.driverUUID, identity.driver.begin());

    if (info.api_version >= VK_API_VERSION_1_2 || info.has_extension(VK_KHR_SHADER_FLOAT_CONTROLS_EXTENSION_NAME)) {
      const auto floats =
          ask<VkPhysicalDeviceFloatControlsProperties>(VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FLOAT_CONTROLS_PROPERTIES);
      has_exact_floats =
          floats.shaderRoundingModeRTEFloat32 == VK_TRUE && floats.shaderSignedZeroInfNanPreserveFloat32 == VK_TRUE;
    }
    if (info.has_extension(VK_EXT_EXTERNAL_MEMORY_HOST_EXTENSION_NAME) &&
        vkGetMemoryHostPointerPropertiesEXT != nullptr) {
      const auto imports = ask<VkPhysicalDeviceExternalMemoryHostPropertiesEXT>(
          VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_EXTERNAL_MEMORY_HOST_PROPERTIES_EXT);
      host_import_alignment = static_cast<std::size_t>(imports.minImportedHostPointerAlignment);
    }
  }
};

/// Owns an object of a device that outlives it, or is null. On 32-bit targets all handles have one type, so it is the
/// function that destroys it which tells the kinds apart.
template <class Handle, auto Destroy>
class object {
 public:
  object() = default;
  object(const logical_device& on, Handle adopted) noexcept : on_(&on), handle_(adopted) {}
  object(object&& other) noexcept : on_(other.on_), handle_(std::exchange(other.handle_, Handle{})) {}
  object& operator=(object other) noexcept {
    std::swap(on_, other.on_);
    std::swap(handle_, other.handle_);
    return *this;
  }
  ~object() {
    if (*this && !has_exited) (on_->*Destroy)(on_->get(), handle_, nullptr);
  }

  /// Calls a function that takes the device first, and an allocator and the place for a handle last.
  template <class Function, class... Arguments>
  static result<object> create(const logical_device& on, std::string_view call, Function function,
                               Arguments... arguments) {
    Handle made{};
    if (has_exited) return error_of(VK_ERROR_DEVICE_LOST, call);
    HAFT_TRY(check(function(on.get(), arguments..., nullptr, &made), call));
    return object(on, made);
  }

  Handle get() const noexcept { return handle_; }
  explicit operator bool() const noexcept { return handle_ != Handle{}; }

 private:
  const logical_device* on_ = nullptr;
  Handle handle_{};
};

using owned_fence = object<VkFence, &device_functions::vkDestroyFence>;
using owned_semaphore = object<VkSemaphore, &device_functions::vkDestroySemaphore>;
using owned_memory = object<VkDeviceMemory, &device_functions::vkFreeMemory>;
using owned_buffer = object<VkBuffer, &device_functions::vkDestroyBuffer>;
using owned_command_pool = object<VkCommandPool, &device_functions::vkDestroyCommandPool>;
using owned_shader = object<VkShaderModule, &device_functions::vkDestroyShaderModule>;
using owned_set_layout = object<VkDescriptorSetLayout, &device_functions::vkDestroyDescriptorSetLayout>;
using owned_pipeline_layout = object<VkPipelineLayout, &device_functions::vkDestroyPipelineLayout>;
using owned_pipeline = object<VkPipeline, &device_functions::vkDestroyPipeline>;
using owned_descriptor_pool = object<VkDescriptorPool, &device_functions::vkDestroyDescriptorPool>;

}  // namespace haft::detail::vk
