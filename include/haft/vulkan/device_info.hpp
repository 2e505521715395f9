// What a Vulkan context tells of its device.
#pragma once

#include <haft/vulkan/driver/api.hpp>

#include <algorithm>
#include <string>
#include <vector>

namespace haft::vulkan {

struct device_info {
  std::string name;
  std::string vendor;  ///< Such as "NVIDIA" or "Mesa", or else the number of its PCI id.
  VkPhysicalDeviceType type = VK_PHYSICAL_DEVICE_TYPE_OTHER;
  std::uint32_t api_version = 0;        ///< The lower of the instance's and the device's.
  std::vector<std::string> extensions;  ///< Those that are enabled.
  bool maps_directly = false;           ///< `map` gives the memory of haft's buffers itself, and no copy of it.
  std::size_t offset_alignment = 1;     ///< Of a storage buffer's descriptor, in bytes.
  std::size_t max_binding_bytes = 0;    ///< The longest range that such a descriptor may have.
  std::size_t max_allocation = 0;

  bool is_gpu() const noexcept { return type != VK_PHYSICAL_DEVICE_TYPE_CPU && type != VK_PHYSICAL_DEVICE_TYPE_OTHER; }

  bool has_extension(std::string_view extension) const noexcept {
    return std::find(extensions.begin(), extensions.end(), extension) != extensions.end();
  }
};

}  // namespace haft::vulkan

namespace haft::detail::vk {

/// Vulkan 1.1 gives only a number, and `context::open` also finds a device by its maker.
inline std::string vendor_of(std::uint32_t id) {
  constexpr std::array<std::pair<std::uint32_t, std::string_view>, 9> known{{{0x1002, "AMD"},
                                                                             {0x1010, "Imagination"},
                                                                             {0x106B, "Apple"},
                                                                             {0x10DE, "NVIDIA"},
                                                                             {0x13B5, "Arm"},
                                                                             {0x14E4, "Broadcom"},
                                                                             {0x5143, "Qualcomm"},
                                                                             {0x8086, "Intel"},
                                                                             {0x10005, "Mesa"}}};
  for (const auto& [its_id, name] : known) {
    if (its_id == id) return std::string(name);
  }
  return join(id);
}

}  // namespace haft::detail::vk
