// What haft has to know of a Vulkan device and a queue that are the caller's.
#pragma once

#include <haft/vulkan/driver/api.hpp>

#include <concepts>
#include <cstdint>
#include <memory>
#include <span>

namespace haft::vulkan {

/// Points at the lock that keeps two threads from using a `VkQueue` at once: a `std::mutex`, or anything else with
/// `lock` and `unlock`. It does not own that lock. One that was made by default does nothing.
class queue_lock {
 public:
  queue_lock() = default;

  template <class Lock>
    requires(!std::same_as<std::remove_const_t<Lock>, queue_lock>) && requires(Lock& one) {
      one.lock();
      one.unlock();
    }
  queue_lock(Lock& of) noexcept
      : lock_(&of), set_([](void* one, bool is_held) {
          if (is_held) {
            static_cast<Lock*>(one)->lock();
          } else {
            static_cast<Lock*>(one)->unlock();
          }
        }) {}

  void lock() const { set_(lock_, true); }
  void unlock() const { set_(lock_, false); }

 private:
  void* lock_ = nullptr;
  void (*set_)(void*, bool) = [](void* /*lock*/, bool /*is_held*/) {};
};

/// For `context::share`. The instance, the device and the lock must outlive the context, and all tensors, events and
/// pinned memory that come from it.
struct shared_device {
  VkInstance instance = nullptr;
  VkPhysicalDevice physical_device = nullptr;
  VkDevice device = nullptr;
  std::uint32_t queue_family = 0;  ///< It has to support compute.
  VkQueue queue = nullptr;
  /// haft holds it around each of its own calls on the queue. Do not hold it while you call haft.
  queue_lock lock{};
  /// `VkApplicationInfo::apiVersion` of the instance, which has to be 1.1 or later.
  std::uint32_t api_version = VK_API_VERSION_1_1;
  /// `VkDeviceCreateInfo::ppEnabledExtensionNames`. It is read during the call. haft needs no extension and no feature,
  /// and gains from those in `useful_extensions`.
  std::span<const char* const> extensions{};
  /// Where haft gets its functions from. If it is null, haft finds the loader.
  PFN_vkGetInstanceProcAddr get_instance_proc_addr = nullptr;
  /// Anything that owns the objects above. haft lets go of it once it has destroyed its own.
  std::shared_ptr<const void> owner{};
};

/// The device extensions that haft uses if they are enabled. `context::open` enables those that the device has.
///
/// - VK_KHR_shader_float_controls, or Vulkan 1.2, lets conversions work in floats. Without it they use integer
///   arithmetic, which has the same results and is slower.
/// - VK_EXT_external_memory_host gives `imported_host`.
/// - VK_KHR_external_memory_fd gives shareable memory, and VK_KHR_external_semaphore_fd hands that over without a wait
///   on the host.
/// - VK_EXT_external_memory_dma_buf gives `imported_dma_buf`, which also uses VK_EXT_queue_family_foreign if it is
///   there.
inline constexpr std::array useful_extensions{
    VK_KHR_SHADER_FLOAT_CONTROLS_EXTENSION_NAME,    // conversions in floats; it is part of Vulkan 1.2
    VK_EXT_EXTERNAL_MEMORY_HOST_EXTENSION_NAME,     // imported_host
    VK_KHR_EXTERNAL_MEMORY_FD_EXTENSION_NAME,       // imported_dma_buf, and memory that other APIs share
    VK_EXT_EXTERNAL_MEMORY_DMA_BUF_EXTENSION_NAME,  // imported_dma_buf
    VK_EXT_QUEUE_FAMILY_FOREIGN_EXTENSION_NAME,     // to hand a dma-buf back to another kind of device
    VK_KHR_EXTERNAL_SEMAPHORE_FD_EXTENSION_NAME,    // to order work with other APIs without a wait
};

}  // namespace haft::vulkan
