// Which of a device's memory types serves each purpose.
#pragma once

#include <haft/vulkan/driver/api.hpp>

#include <initializer_list>
#include <optional>

namespace haft::detail::vk {

enum class memory_use {
  tensors,    ///< The device's own memory, which the host maps only if that is as good as its own.
  exported,   ///< The same, but never mapped.
  staging,    ///< What the host packs and unpacks. It may need flushing.
  pinned,     ///< What the host treats as ordinary memory.
  arguments,  ///< What the host only writes, and every invocation reads.
  coherent,   ///< Imported host memory, which nobody flushes.
};

class memory_types {
 public:
  static constexpr VkMemoryPropertyFlags local = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT,
                                         visible = VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT,
                                         coherent = VK_MEMORY_PROPERTY_HOST_COHERENT_BIT,
                                         cached = VK_MEMORY_PROPERTY_HOST_CACHED_BIT;

  memory_types() = default;
  memory_types(const VkPhysicalDeviceMemoryProperties& all, bool is_discrete) noexcept
      : all_(all), is_discrete_(is_discrete) {}

  /// `allowed` has a bit for each type that the buffer can take.
  std::optional<std::uint32_t> choose(memory_use use, std::uint32_t allowed = ~0U) const noexcept {
    switch (use) {
      case memory_use::tensors:
        if (is_discrete_) return first_of(allowed, {{local, visible}, {local}, {0}});
        return first_of(allowed, {{local | cached | coherent}, {local | cached}, {local | mappable()}, {local}, {0}});
      case memory_use::exported:
        return first_of(allowed, {{local}, {0}});
      case memory_use::staging:
        return first_of(allowed, {{cached | coherent}, {cached}, {coherent, local}, {coherent}});
      case memory_use::pinned:
        return first_of(allowed, {{cached | coherent}});
      case memory_use::arguments:
        return first_of(allowed, {{local | coherent}, {coherent}});
      case memory_use::coherent:
        return first_of(allowed, {{cached | coherent}, {coherent}});
    }
    return std::nullopt;
  }

  bool has(std::uint32_t type, VkMemoryPropertyFlags flags) const noexcept {
    return (all_.memoryTypes[type].propertyFlags & flags) == flags;
  }

  /// Whether the host should read and write a tensor of this type in place.
  bool is_mappable(std::uint32_t type) const noexcept { return !is_discrete_ && has(type, mappable()); }

  std::uint32_t count() const noexcept { return all_.memoryTypeCount; }
  VkDeviceSize heap_bytes(std::uint32_t type) const noexcept {
    return all_.memoryHeaps[all_.memoryTypes[type].heapIndex].size;
  }

 private:
  struct wish {
    VkMemoryPropertyFlags with = 0;
    VkMemoryPropertyFlags without = 0;
  };

  /// The host reads memory that it does not cache so slowly that a copy to cached memory pays, if the device has any.
  VkMemoryPropertyFlags mappable() const noexcept { return first_of(~0U, {{cached}}) ? cached : visible; }

  /// A type with any other flag, such as for protected memory, needs a feature that haft does not enable.
  std::optional<std::uint32_t> first_of(std::uint32_t allowed, std::initializer_list<wish> wishes) const noexcept {
    constexpr VkMemoryPropertyFlags special = ~(local | visible | coherent | cached);
    for (const wish& each : wishes) {
      for (std::uint32_t type = 0; type < count(); ++type) {
        const bool is_unwanted = (all_.memoryTypes[type].propertyFlags & (each.without | special)) != 0;
        if ((allowed >> type & 1U) != 0 && has(type, each.with) && !is_unwanted) return type;
      }
    }
    return std::nullopt;
  }

  VkPhysicalDeviceMemoryProperties all_{};
  bool is_discrete_ = false;
};

}  // namespace haft::detail::vk
