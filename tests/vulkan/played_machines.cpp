// How each machine of the played driver differs from the real one.
#include "played_state.hpp"

#include <haft/vulkan/driver/memory_types.hpp>

#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <span>

namespace haft::test::played {
namespace {

using kinds = detail::vk::memory_types;

constexpr std::uint32_t phone_allocations = 16, phone_groups = 65535, phone_binding = 128U << 20, phone_alignment = 256;
constexpr auto as_dma_buf = VK_EXTERNAL_MEMORY_HANDLE_TYPE_DMA_BUF_BIT_EXT;
constexpr auto as_pages = VK_EXTERNAL_MEMORY_HANDLE_TYPE_HOST_ALLOCATION_BIT_EXT;

/// The played types of memory, or none if they are the real ones.
std::vector<VkMemoryPropertyFlags> played_types() {
  constexpr VkMemoryPropertyFlags on_host = kinds::visible | kinds::coherent;
  if (now->playing == machine::phone) return {kinds::local | on_host, kinds::local | kinds::visible | kinds::cached};
  if (now->playing == machine::discrete) return {kinds::local, on_host, on_host | kinds::cached};
  return {};
}

bool is_copied(const allocation& of) { return now->playing == machine::phone && of.type == 1; }

void describe(VkPhysicalDevice device, VkPhysicalDeviceProperties* found) {
  now->real.vkGetPhysicalDeviceProperties(device, found);
  if (now->playing == machine::discrete) {
    found->deviceType = VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU;
    found->vendorID = 0x10DE;
  }
  if (now->playing != machine::phone) return;
  found->deviceType = VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU;
  found->apiVersion = VK_API_VERSION_1_1;
  VkPhysicalDeviceLimits& most = found->limits;
  most.maxStorageBufferRange = phone_binding;
  most.maxPushConstantsSize = most.maxComputeWorkGroupInvocations = most.maxComputeWorkGroupSize[0] = 128;
  most.maxComputeSharedMemorySize = 16384;
  most.maxMemoryAllocationCount = phone_allocations;
  std::ranges::fill(most.maxComputeWorkGroupCount, phone_groups);
  most.minStorageBufferOffsetAlignment = most.minUniformBufferOffsetAlignment = phone_alignment;
  most.nonCoherentAtomSize = phone_alignment;
}

void describe_memory(VkPhysicalDevice device, VkPhysicalDeviceMemoryProperties* found) {
  now->real.vkGetPhysicalDeviceMemoryProperties(device, found);
  if (played_types().empty()) return;
  now->real_type = kinds(*found, false).choose(detail::vk::memory_use::coherent).value_or(0);
  const std::uint32_t heap = found->memoryTypes[now->real_type].heapIndex;
  found->memoryTypeCount = 0;
  for (const VkMemoryPropertyFlags flags : played_types()) found->memoryTypes[found->memoryTypeCount++] = {flags, heap};
}

VkResult allocate(VkDevice device, const VkMemoryAllocateInfo* given, const VkAllocationCallbacks* allocator,
                  VkDeviceMemory* made) {
  const std::lock_guard lock(now->mutex);
  expect(now->playing != machine::phone || now->allocations.size() < phone_allocations, "too many allocations");
  allocation record{given->memoryTypeIndex, static_cast<std::size_t>(given->allocationSize)};
  VkMemoryAllocateInfo wanted = *given;
  if (!played_types().empty()) wanted.memoryTypeIndex = now->real_type;

  const auto* const by_fd = static_cast<const VkImportMemoryFdInfoKHR*>(given->pNext);
  const bool is_dma_buf = now->playing == machine::importer && by_fd != nullptr &&
                          by_fd->sType == VK_STRUCTURE_TYPE_IMPORT_MEMORY_FD_INFO_KHR &&
                          by_fd->handleType == as_dma_buf;
  VkImportMemoryHostPointerInfoEXT by_address{VK_STRUCTURE_TYPE_IMPORT_MEMORY_HOST_POINTER_INFO_EXT, nullptr, as_pages,
                                              nullptr};
  if (is_dma_buf) {
    wanted.allocationSize = record.bytes = (record.bytes + 4095) / 4096 * 4096;
    record.pages = ::mmap(nullptr, record.bytes, PROT_READ | PROT_WRITE, MAP_SHARED, by_fd->fd, 0);
    if (record.pages == MAP_FAILED) record.pages = ::mmap(nullptr, record.bytes, PROT_READ, MAP_SHARED, by_fd->fd, 0);
    if (record.pages == MAP_FAILED) return VK_ERROR_INVALID_EXTERNAL_HANDLE;
    ::close(by_fd->fd);
    by_address.pHostPointer = record.pages;
    wanted.pNext = &by_address;
  }
  const VkResult status = now->real.vkAllocateMemory(device, &wanted, allocator, made);
  if (status == VK_SUCCESS) now->allocations[*made] = record;
  return status;
}

void release(VkDevice device, VkDeviceMemory memory, const VkAllocationCallbacks* allocator) {
  const std::lock_guard lock(now->mutex);
  const allocation gone = now->allocations.extract(memory).mapped();
  now->real.vkFreeMemory(device, memory, allocator);
  if (gone.pages != nullptr) ::munmap(gone.pages, gone.bytes);
}

VkResult map_memory(VkDevice device, VkDeviceMemory memory, VkDeviceSize offset, VkDeviceSize size,
                    VkMemoryMapFlags flags, void** address) {
  const std::lock_guard lock(now->mutex);
  allocation& its = now->allocations.at(memory);
  expect((played_types().at(its.type) & kinds::visible) != 0, "memory that the host cannot see was mapped");
  const VkResult status = now->real.vkMapMemory(device, memory, offset, size, flags, address);
  its.real = static_cast<std::byte*>(*address);
  if (is_copied(its)) {
    *address = its.pages = ::mmap(nullptr, its.bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  }
  return status;
}

template <bool Flushes>
VkResult synchronise(VkDevice /*device*/, std::uint32_t count, const VkMappedMemoryRange* ranges) {
  const std::lock_guard lock(now->mutex);
  for (const VkMappedMemoryRange& range : std::span(ranges, count)) {
    const allocation& its = now->allocations.at(range.memory);
    const bool is_valid =
        is_copied(its) && (range.offset | range.size) % phone_alignment == 0 && range.offset + range.size <= its.bytes;
    expect(is_valid, "a range to flush or invalidate is not whole atoms of memory that needs it");
    if (!is_valid) continue;
    std::byte* const copy = static_cast<std::byte*>(its.pages) + range.offset;
    std::byte* const real = its.real + range.offset;
    std::memcpy(Flushes ? real : copy, Flushes ? copy : real, static_cast<std::size_t>(range.size));
  }
  return VK_SUCCESS;
}

void play_types(table& changed) {
  changed.vkMapMemory = map_memory;
  changed.vkFlushMappedMemoryRanges = synchronise<true>;
  changed.vkInvalidateMappedMemoryRanges = synchronise<false>;
  changed.vkGetBufferMemoryRequirements = [](VkDevice device, VkBuffer buffer, VkMemoryRequirements* needs) {
    now->real.vkGetBufferMemoryRequirements(device, buffer, needs);
    needs->memoryTypeBits = (1U << played_types().size()) - 1;
  };
  changed.vkGetMemoryHostPointerPropertiesEXT = [](VkDevice, VkExternalMemoryHandleTypeFlagBits, const void*,
                                                   VkMemoryHostPointerPropertiesEXT* found) {
    found->memoryTypeBits = 1U << 2;
    return VK_SUCCESS;
  };
}

void play_phone(table& changed) {
  changed.vkEnumerateDeviceExtensionProperties = [](VkPhysicalDevice, const char*, std::uint32_t* count,
                                                    VkExtensionProperties*) {
    *count = 0;
    return VK_SUCCESS;
  };
  changed.vkUpdateDescriptorSets = [](VkDevice device, std::uint32_t count, const VkWriteDescriptorSet* writes,
                                      std::uint32_t copy_count, const VkCopyDescriptorSet* copies) {
    for (const VkWriteDescriptorSet& each : std::span(writes, count)) {
      const VkDescriptorBufferInfo& range = *each.pBufferInfo;
      expect(range.offset % phone_alignment == 0, "a descriptor's offset is not aligned");
      expect(range.range <= phone_binding || range.range == VK_WHOLE_SIZE, "a descriptor's range is too long");
    }
    now->real.vkUpdateDescriptorSets(device, count, writes, copy_count, copies);
  };
  changed.vkCmdDispatch = [](VkCommandBuffer in, std::uint32_t x, std::uint32_t y, std::uint32_t z) {
    const std::lock_guard lock(now->mutex);
    now->widest_dispatch = std::max({now->widest_dispatch, x, y, z});
    expect(now->widest_dispatch <= phone_groups, "a dispatch has too many groups");
    now->real.vkCmdDispatch(in, x, y, z);
  };
}

constexpr std::array<std::string_view, 2> played_extensions{VK_EXT_EXTERNAL_MEMORY_DMA_BUF_EXTENSION_NAME,
                                                            VK_KHR_EXTERNAL_SEMAPHORE_FD_EXTENSION_NAME};

void play_dma_bufs(table& changed) {
  changed.vkEnumerateDeviceExtensionProperties = [](VkPhysicalDevice device, const char* layer, std::uint32_t* count,
                                                    VkExtensionProperties* found) {
    const VkResult status = now->real.vkEnumerateDeviceExtensionProperties(device, layer, count, found);
    for (const std::string_view name : played_extensions) {
      if (found != nullptr) name.copy(found[*count].extensionName, name.size());
      ++*count;
    }
    return status;
  };
  changed.vkCreateDevice = [](VkPhysicalDevice on, const VkDeviceCreateInfo* given,
                              const VkAllocationCallbacks* allocator, VkDevice* made) {
    std::vector<const char*> names(given->ppEnabledExtensionNames,
                                   given->ppEnabledExtensionNames + given->enabledExtensionCount);
    std::erase_if(names, [](const char* name) { return std::ranges::count(played_extensions, name) != 0; });
    VkDeviceCreateInfo wanted = *given;
    wanted.enabledExtensionCount = static_cast<std::uint32_t>(names.size());
    wanted.ppEnabledExtensionNames = names.data();
    return now->real.vkCreateDevice(on, &wanted, allocator, made);
  };
  changed.vkGetPhysicalDeviceExternalBufferProperties =
      [](VkPhysicalDevice on, const VkPhysicalDeviceExternalBufferInfo* given, VkExternalBufferProperties* found) {
        VkPhysicalDeviceExternalBufferInfo asked = *given;
        if (asked.handleType == as_dma_buf) asked.handleType = as_pages;
        now->real.vkGetPhysicalDeviceExternalBufferProperties(on, &asked, found);
      };
  changed.vkGetMemoryFdPropertiesKHR = [](VkDevice, VkExternalMemoryHandleTypeFlagBits, int,
                                          VkMemoryFdPropertiesKHR* found) {
    found->memoryTypeBits = ~0U;
    return VK_SUCCESS;
  };
  changed.vkCreateBuffer = [](VkDevice device, const VkBufferCreateInfo* given, const VkAllocationCallbacks* allocator,
                              VkBuffer* made) {
    const VkExternalMemoryBufferCreateInfo pages{VK_STRUCTURE_TYPE_EXTERNAL_MEMORY_BUFFER_CREATE_INFO, nullptr,
                                                 as_pages};
    const auto* const kind = static_cast<const VkExternalMemoryBufferCreateInfo*>(given->pNext);
    VkBufferCreateInfo wanted = *given;
    if (kind != nullptr && kind->handleTypes == as_dma_buf) wanted.pNext = &pages;
    return now->real.vkCreateBuffer(device, &wanted, allocator, made);
  };
}

/// It takes one batch, as haft submits them.
VkResult submit_with_played_semaphores(VkQueue queue, std::uint32_t count, const VkSubmitInfo* given, VkFence done) {
  const std::lock_guard lock(now->mutex);
  VkSubmitInfo batch = *given;
  if (batch.waitSemaphoreCount != 0 && now->semaphores.contains(*batch.pWaitSemaphores)) {
    const auto signal = now->signalled.extract(now->semaphores.at(*batch.pWaitSemaphores));
    expect(!signal.empty(), "a wait for a binary semaphore came before its signal");
    if (signal) now->real.vkQueueWaitIdle(signal.mapped());
    batch.waitSemaphoreCount = 0;
  }
  if (batch.signalSemaphoreCount != 0 && now->semaphores.contains(*batch.pSignalSemaphores)) {
    expect(now->signalled.emplace(now->semaphores.at(*batch.pSignalSemaphores), queue).second,
           "a binary semaphore was signalled twice");
    batch.signalSemaphoreCount = 0;
  }
  return now->real.vkQueueSubmit(queue, count, &batch, done);
}

void play_semaphores(table& changed) {
  changed.vkGetPhysicalDeviceExternalSemaphoreProperties =
      [](VkPhysicalDevice, const VkPhysicalDeviceExternalSemaphoreInfo*, VkExternalSemaphoreProperties* found) {
        found->externalSemaphoreFeatures =
            VK_EXTERNAL_SEMAPHORE_FEATURE_EXPORTABLE_BIT | VK_EXTERNAL_SEMAPHORE_FEATURE_IMPORTABLE_BIT;
      };
  changed.vkCreateSemaphore = [](VkDevice device, const VkSemaphoreCreateInfo* given,
                                 const VkAllocationCallbacks* allocator, VkSemaphore* made) {
    const VkSemaphoreCreateInfo plain{given->sType, nullptr, given->flags};
    return now->real.vkCreateSemaphore(device, &plain, allocator, made);
  };
  changed.vkDestroySemaphore = [](VkDevice device, VkSemaphore semaphore, const VkAllocationCallbacks* allocator) {
    const std::lock_guard lock(now->mutex);
    now->semaphores.erase(semaphore);
    now->real.vkDestroySemaphore(device, semaphore, allocator);
  };
  changed.vkGetSemaphoreFdKHR = [](VkDevice, const VkSemaphoreGetFdInfoKHR*, int* fd) {
    *fd = ::memfd_create("semaphore", 0);
    return VK_SUCCESS;
  };
  changed.vkImportSemaphoreFdKHR = [](VkDevice, const VkImportSemaphoreFdInfoKHR* how) {
    struct stat facts{};
    if (::fstat(how->fd, &facts) != 0) return VK_ERROR_INVALID_EXTERNAL_HANDLE;
    ::close(how->fd);
    const std::lock_guard lock(now->mutex);
    now->semaphores[how->semaphore] = facts.st_ino;
    return VK_SUCCESS;
  };
  changed.vkQueueSubmit = submit_with_played_semaphores;
}

}  // namespace

void play(machine played, table& changed) {
  changed.vkGetPhysicalDeviceProperties = describe;
  changed.vkGetPhysicalDeviceMemoryProperties = describe_memory;
  changed.vkAllocateMemory = allocate;
  changed.vkFreeMemory = release;
  if (!played_types().empty()) play_types(changed);
  if (played == machine::phone) play_phone(changed);
  if (played == machine::importer) {
    play_dma_bufs(changed);
    play_semaphores(changed);
  }
}

}  // namespace haft::test::played
