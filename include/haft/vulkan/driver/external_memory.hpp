// Makes buffers over memory that comes from outside Vulkan: host pages, and the memory behind an fd.
#pragma once

#include <haft/detail/gpu/imports.hpp>
#include <haft/detail/gpu/unique_fd.hpp>
#include <haft/vulkan/driver/buffers.hpp>

#include <sys/stat.h>

namespace haft::detail::vk {

inline constexpr auto host_pages = VK_EXTERNAL_MEMORY_HANDLE_TYPE_HOST_ALLOCATION_BIT_EXT;
inline constexpr auto opaque_fd = VK_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD_BIT;
inline constexpr auto dma_buf_fd = VK_EXTERNAL_MEMORY_HANDLE_TYPE_DMA_BUF_BIT_EXT;

/// Fails, with the reason, unless the device can do `wanted` with buffers of this kind of memory, which `what` names.
inline result<void> check_external(const logical_device& on, VkExternalMemoryHandleTypeFlagBits kind,
                                   VkExternalMemoryFeatureFlags wanted, std::string_view what) {
  const std::string_view extension = kind == host_pages  ? VK_EXT_EXTERNAL_MEMORY_HOST_EXTENSION_NAME
                                     : kind == opaque_fd ? VK_KHR_EXTERNAL_MEMORY_FD_EXTENSION_NAME
                                                         : VK_EXT_EXTERNAL_MEMORY_DMA_BUF_EXTENSION_NAME;
  const bool has_functions = kind == host_pages ? on.host_import_alignment != 0 : on.vkGetMemoryFdKHR != nullptr;
  if (!on.info.has_extension(extension) || !has_functions) {
    return gpu::no_route(on.info.name, what, join(extension, " is missing or not enabled"));
  }
  const VkExternalMemoryFeatureFlags features = on.features_of(kind, buffer_usage);
  if ((features & wanted) != wanted) return gpu::no_route(on.info.name, what, "its driver does not do so for buffers");
  if (kind != opaque_fd || (features & VK_EXTERNAL_MEMORY_FEATURE_DEDICATED_ONLY_BIT) == 0) return {};
  return gpu::no_route(on.info.name, what, "its driver does so only for dedicated allocations");
}

/// Allocates the memory that `how` imports, and binds it.
inline result<void> bind_import(buffer_store& store, bound_buffer& buffer, std::size_t bytes, std::uint32_t type,
                                VkExternalMemoryHandleTypeFlagBits kind, const void* how, auto on_taken) {
  const VkMemoryDedicatedAllocateInfo dedicated{
      VK_STRUCTURE_TYPE_MEMORY_DEDICATED_ALLOCATE_INFO, how, {}, buffer.get()};
  const bool is_dedicated = kind == dma_buf_fd && (store.device.features_of(kind, buffer_usage) &
                                                   VK_EXTERNAL_MEMORY_FEATURE_DEDICATED_ONLY_BIT) != 0;
  if (buffer.needs.size > bytes) {
    return fail(errc::too_small, store.device.info.name, " needs ", buffer.needs.size,
                " bytes of memory for a buffer of ", buffer.bytes, ", and there are ", bytes);
  }
  HAFT_TRY_ASSIGN(memory_heap::piece imported,
                  store.heap.allocate_external(is_dedicated ? static_cast<std::size_t>(buffer.needs.size) : bytes, type,
                                               is_dedicated ? &dedicated : how));
  on_taken();
  return store.bind(buffer, std::move(imported));
}

/// `pages` are aligned as the device asks.
inline result<retiring<bound_buffer>> import_pages(buffer_store& store, std::span<std::byte> pages) {
  const logical_device& on = store.device;
  auto allowed = typed<VkMemoryHostPointerPropertiesEXT>(VK_STRUCTURE_TYPE_MEMORY_HOST_POINTER_PROPERTIES_EXT);
  HAFT_TRY(check(on.vkGetMemoryHostPointerPropertiesEXT(on.get(), host_pages, pages.data(), &allowed),
                 "vkGetMemoryHostPointerPropertiesEXT"));
  HAFT_TRY_ASSIGN(retiring<bound_buffer> made, store.create(pages.size(), host_pages));
  HAFT_TRY_ASSIGN(const std::uint32_t type,
                  store.choose_type(memory_use::coherent, allowed.memoryTypeBits & made->needs.memoryTypeBits));
  const VkImportMemoryHostPointerInfoEXT how{VK_STRUCTURE_TYPE_IMPORT_MEMORY_HOST_POINTER_INFO_EXT, nullptr, host_pages,
                                             pages.data()};
  HAFT_TRY(bind_import(store, *made, pages.size(), type, host_pages, &how, [] {}));
  made->address = pages.data();
  made->is_callers_memory = true;
  return made;
}

/// The caller keeps its fd. The allocation behind it has `bytes`.
inline result<void> bind_fd(buffer_store& store, bound_buffer& buffer, VkExternalMemoryHandleTypeFlagBits kind, int fd,
                            std::size_t bytes, std::uint32_t type) {
  HAFT_TRY_ASSIGN(sys::unique_fd given, sys::unique_fd::duplicate(fd));
  const VkImportMemoryFdInfoKHR how{VK_STRUCTURE_TYPE_IMPORT_MEMORY_FD_INFO_KHR, nullptr, kind, given.get()};
  result<void> bound = bind_import(store, buffer, bytes, type, kind, &how, [&] { given.release(); });
  // Only an import that succeeds may take the fd, but lavapipe also closes one that it refuses.
  struct stat ours{};
  struct stat left{};
  if (given.get() >= 0 && (::fstat(fd, &ours) != 0 || ::fstat(given.get(), &left) != 0 || ours.st_dev != left.st_dev ||
                           ours.st_ino != left.st_ino)) {
    given.release();
  }
  return bound;
}

/// A buffer of a whole dma-buf.
inline result<retiring<bound_buffer>> import_dma_buf(buffer_store& store, int fd, std::size_t bytes) {
  const logical_device& on = store.device;
  auto allowed = typed<VkMemoryFdPropertiesKHR>(VK_STRUCTURE_TYPE_MEMORY_FD_PROPERTIES_KHR);
  HAFT_TRY(check(on.vkGetMemoryFdPropertiesKHR(on.get(), dma_buf_fd, fd, &allowed), "vkGetMemoryFdPropertiesKHR"));
  HAFT_TRY_ASSIGN(retiring<bound_buffer> made, store.create(bytes, dma_buf_fd));
  HAFT_TRY_ASSIGN(const std::uint32_t type,
                  store.choose_type(memory_use::exported, allowed.memoryTypeBits & made->needs.memoryTypeBits));
  HAFT_TRY(bind_fd(store, *made, dma_buf_fd, fd, bytes, type));
  if (on.info.has_extension(VK_EXT_QUEUE_FAMILY_FOREIGN_EXTENSION_NAME))
    made->other_family = VK_QUEUE_FAMILY_FOREIGN_EXT;
  return made;
}

/// Takes external memory over for the queue's family, or hands it back.
inline result<void> change_owner(buffer_store& store, bound_buffer& buffer, bool takes) {
  const auto record = [&](VkCommandBuffer in, std::size_t /*slot*/) {
    const std::uint32_t own = store.device.given.queue_family;
    const VkBufferMemoryBarrier transfer{VK_STRUCTURE_TYPE_BUFFER_MEMORY_BARRIER,
                                         nullptr,
                                         takes ? 0 : any_access,
                                         takes ? any_access : 0,
                                         takes ? buffer.other_family : own,
                                         takes ? own : buffer.other_family,
                                         buffer.get(),
                                         0,
                                         VK_WHOLE_SIZE};
    store.device.vkCmdPipelineBarrier(in, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT, 0, 0,
                                      nullptr, 1, &transfer, 0, nullptr);
    return result<void>{};
  };
  return store.queue.submit({.uses = {&buffer}}, record).transform([](ticket /*any*/) {});
}

}  // namespace haft::detail::vk
