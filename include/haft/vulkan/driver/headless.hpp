// Makes an instance, a device and a queue for a program that has none.
#pragma once

#include <haft/detail/gpu/basic_context.hpp>
#include <haft/vulkan/driver/logical_device.hpp>

#include <algorithm>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

namespace haft::detail::vk {

[[gnu::cold]] inline error no_driver(std::string_view what) {
  return fail(errc::no_device, "no Vulkan ", what,
              " was found; install the loader and your GPU's driver, or lavapipe to run on the CPU "
              "(on Debian and Ubuntu: apt install libvulkan1 mesa-vulkan-drivers)");
}

/// Calls `get(count, items)` for the count, and then for the list. One that has grown meanwhile is cut short.
template <class Item, class Get>
result<std::vector<Item>> list_of(std::string_view call, Get get) {
  std::uint32_t count = 0;
  HAFT_TRY(check(get(&count, nullptr), call));
  std::vector<Item> items(count);
  const VkResult status = count != 0 ? get(&count, items.data()) : VK_SUCCESS;
  if (status != VK_INCOMPLETE) HAFT_TRY(check(status, call));
  items.resize(count);
  return items;
}

/// The loader unloads a driver with its last instance. NVIDIA's shares its state with the EGL driver, and would take
/// the program's EGL contexts with it. lavapipe leaks each time.
inline void keep_drivers_loaded() noexcept {
  for (const char* const name : {"libGLX_nvidia.so.0", "libEGL_nvidia.so.0", "libvulkan_lvp.so"}) {
    gpu::driver_library::keep_loaded(name);
  }
}

/// A family that only computes comes first. On NVIDIA's GPUs, kernels that use shared memory are faster there.
inline std::optional<std::uint32_t> choose_family(std::span<const VkQueueFamilyProperties> all) noexcept {
  for (const VkQueueFlags unwanted : {VkQueueFlags{VK_QUEUE_GRAPHICS_BIT}, VkQueueFlags{}}) {
    for (std::uint32_t i = 0; i < all.size(); ++i) {
      if ((all[i].queueFlags & (VK_QUEUE_COMPUTE_BIT | unwanted)) == VK_QUEUE_COMPUTE_BIT) return i;
    }
  }
  return std::nullopt;
}

/// It owns what it makes. A context shares it as it would the caller's.
class headless {
 public:
  headless() = default;
  headless(const headless&) = delete;
  headless& operator=(const headless&) = delete;
  ~headless() {
    if (has_exited) return;
    if (made_.device != nullptr) api_->vkDestroyDevice(made_.device, nullptr);
    if (api_ && api_->vkDestroyInstance != nullptr) api_->vkDestroyInstance(made_.instance, nullptr);
  }

  static result<vulkan::shared_device> open(std::string_view name) {
    const auto kept = std::make_shared<headless>();
    HAFT_TRY(kept->make_instance());
    HAFT_TRY(kept->choose_device(name));
    HAFT_TRY(kept->make_device());
    vulkan::shared_device described = kept->made_;
    described.lock = kept->queue_mutex_;
    described.owner = kept;
    return described;
  }

 private:
  result<void> make_instance() {
    const PFN_vkGetInstanceProcAddr entry = made_.get_instance_proc_addr = loader();
    if (entry == nullptr) return no_driver("loader");
    const auto create = reinterpret_cast<PFN_vkCreateInstance>(entry(nullptr, "vkCreateInstance"));
    if (create == nullptr || entry(nullptr, "vkEnumerateInstanceVersion") == nullptr) return no_driver("1.1 loader");
    auto application = typed<VkApplicationInfo>(VK_STRUCTURE_TYPE_APPLICATION_INFO);
    application.pEngineName = "haft";
    application.apiVersion = made_.api_version = VK_API_VERSION_1_2;  // a device that has only 1.1 is still listed
    auto wanted = typed<VkInstanceCreateInfo>(VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO);
    wanted.pApplicationInfo = &application;
    const VkResult status = create(&wanted, nullptr, &made_.instance);
    if (status == VK_ERROR_INCOMPATIBLE_DRIVER) return no_driver("driver");
    HAFT_TRY(check(status, "vkCreateInstance"));
    keep_drivers_loaded();
    api_.emplace(entry, made_.instance);
    return api_->missing == nullptr ? result<void>{} : no_driver("1.1 loader");
  }

  /// A discrete GPU comes first, and a CPU last.
  result<void> choose_device(std::string_view name) {
    const auto all = list_of<VkPhysicalDevice>("vkEnumeratePhysicalDevices", [this](auto... rest) {
      return api_->vkEnumeratePhysicalDevices(made_.instance, rest...);
    });
    // The loader says this where drivers are installed and none has a GPU to drive.
    if (!all && all.error().driver_code() == VK_ERROR_INITIALIZATION_FAILED) return no_driver("device");
    HAFT_TRY(all);
    gpu::device_filter filter{name};
    for (const auto type :
         {VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU, VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU,
          VK_PHYSICAL_DEVICE_TYPE_VIRTUAL_GPU, VK_PHYSICAL_DEVICE_TYPE_OTHER, VK_PHYSICAL_DEVICE_TYPE_CPU}) {
      for (VkPhysicalDevice each : *all) {
        VkPhysicalDeviceProperties found{};
        api_->vkGetPhysicalDeviceProperties(each, &found);
        if (found.deviceType != type || found.apiVersion < VK_API_VERSION_1_1) continue;
        const std::optional<std::uint32_t> family = choose_family(families_of(*api_, each));
        if (!family || !filter.accepts(found.deviceName, vendor_of(found.vendorID))) continue;
        made_.physical_device = each;
        made_.queue_family = *family;
        return {};
      }
    }
    return filter.refused.empty() ? no_driver("1.1 device") : filter.no_match("Vulkan");
  }

  result<void> make_device() {
    const auto offered = list_of<VkExtensionProperties>("vkEnumerateDeviceExtensionProperties", [this](auto... rest) {
      return api_->vkEnumerateDeviceExtensionProperties(made_.physical_device, nullptr, rest...);
    });
    HAFT_TRY(offered);
    for (const char* const useful : vulkan::useful_extensions) {
      const auto is_it = [&](const VkExtensionProperties& one) {
        return std::string_view(useful) == one.extensionName;
      };
      if (std::ranges::any_of(*offered, is_it)) extensions_.push_back(useful);
    }
    made_.extensions = extensions_;

    const float priority = 0.5F;
    const VkDeviceQueueCreateInfo queue{
        VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO, nullptr, 0, made_.queue_family, 1, &priority};
    auto wanted = typed<VkDeviceCreateInfo>(VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO);
    wanted.queueCreateInfoCount = 1;
    wanted.pQueueCreateInfos = &queue;
    wanted.enabledExtensionCount = static_cast<std::uint32_t>(extensions_.size());
    wanted.ppEnabledExtensionNames = extensions_.data();
    VkDevice device = nullptr;
    HAFT_TRY(check(api_->vkCreateDevice(made_.physical_device, &wanted, nullptr, &device), "vkCreateDevice"));
    made_.device = device;
    api_->vkGetDeviceQueue(device, made_.queue_family, 0, &made_.queue);
    return {};
  }

  vulkan::shared_device made_;
  std::optional<instance_functions> api_;
  std::vector<const char*> extensions_;
  std::mutex queue_mutex_;
};

}  // namespace haft::detail::vk
