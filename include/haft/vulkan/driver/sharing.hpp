// Exports and imports the memory and the semaphores that the APIs of one GPU share.
#pragma once

#include <haft/detail/gpu/sharing_driver.hpp>
#include <haft/vulkan/driver/external_memory.hpp>

#include <memory>

namespace haft::detail::vk {

class shared_objects final : public gpu::sharing_driver {
 public:
  shared_objects(gpu::driver& of, buffer_store& in) noexcept : driver_(of), store_(in), device_(in.device) {}

  result<gpu::gpu_identity> identity() override {
    HAFT_TRY(check_external(device_, opaque_fd, VK_EXTERNAL_MEMORY_FEATURE_IMPORTABLE_BIT, "a GPU's memory"));
    return device_.identity;
  }

  result<gpu::exported_allocation> make_memory(std::size_t bytes) override {
    HAFT_TRY(check_external(device_, opaque_fd, VK_EXTERNAL_MEMORY_FEATURE_EXPORTABLE_BIT, "its own memory"));
    HAFT_TRY_ASSIGN(const retiring<bound_buffer> probe, store_.create(bytes, opaque_fd));
    HAFT_TRY_ASSIGN(const std::uint32_t type, store_.choose_type(memory_use::exported, probe->needs.memoryTypeBits));
    // A buffer over all of it then needs no more than there is.
    const std::size_t whole =
        align_up(static_cast<std::size_t>(probe->needs.size), static_cast<std::size_t>(probe->needs.alignment));
    const VkExportMemoryAllocateInfo how{VK_STRUCTURE_TYPE_EXPORT_MEMORY_ALLOCATE_INFO, nullptr, opaque_fd};
    HAFT_TRY_ASSIGN(const memory_heap::piece made, store_.heap.allocate_external(whole, type, &how));
    const VkMemoryGetFdInfoKHR wanted{VK_STRUCTURE_TYPE_MEMORY_GET_FD_INFO_KHR, nullptr, made.memory(), opaque_fd};
    HAFT_TRY_ASSIGN(sys::unique_fd fd, get_fd("vkGetMemoryFdKHR", device_.vkGetMemoryFdKHR, wanted));
    return gpu::exported_allocation{{device_.identity, whole, type}, std::move(fd)};
  }

  result<gpu::buffer> import_memory(const gpu::export_facts& facts, int fd) override {
    const auto bytes = static_cast<std::size_t>(facts.bytes);
    HAFT_TRY_ASSIGN(retiring<bound_buffer> made, store_.create(bytes, opaque_fd));
    std::uint32_t type = facts.memory_type;
    if (facts.is_from_cuda != 0) {
      HAFT_TRY_ASSIGN(type, store_.choose_type(memory_use::exported, made->needs.memoryTypeBits));
    } else if (type >= device_.types.count() || (made->needs.memoryTypeBits >> type & 1U) == 0) {
      return fail(errc::invalid_argument, "no buffer of ", device_.info.name, " takes memory of type ", type);
    }
    HAFT_TRY(bind_fd(store_, *made, opaque_fd, fd, bytes, type));
    return store_.enter(driver_, std::move(made));
  }

  bool makes_semaphores() const noexcept override {
    return (semaphore_features_ & VK_EXTERNAL_SEMAPHORE_FEATURE_EXPORTABLE_BIT) != 0;
  }
  bool imports_semaphores() const noexcept override {
    return (semaphore_features_ & VK_EXTERNAL_SEMAPHORE_FEATURE_IMPORTABLE_BIT) != 0;
  }

  result<sys::unique_fd> make_semaphore() override {
    const VkExportSemaphoreCreateInfo how{VK_STRUCTURE_TYPE_EXPORT_SEMAPHORE_CREATE_INFO, nullptr, semaphore_fd};
    HAFT_TRY_ASSIGN(const owned_semaphore made, create_semaphore(&how));
    const VkSemaphoreGetFdInfoKHR wanted{VK_STRUCTURE_TYPE_SEMAPHORE_GET_FD_INFO_KHR, nullptr, made.get(),
                                         semaphore_fd};
    return get_fd("vkGetSemaphoreFdKHR", device_.vkGetSemaphoreFdKHR, wanted);
  }

  result<std::unique_ptr<gpu::semaphore>> import_semaphore(int fd) override {
    HAFT_TRY_ASSIGN(retiring<kept_semaphore> kept, make_retiring<kept_semaphore>(store_.queue));
    HAFT_TRY_ASSIGN(kept->handle, create_semaphore(nullptr));
    HAFT_TRY_ASSIGN(sys::unique_fd given, sys::unique_fd::duplicate(fd));
    const VkImportSemaphoreFdInfoKHR how{
        VK_STRUCTURE_TYPE_IMPORT_SEMAPHORE_FD_INFO_KHR, nullptr, kept->handle.get(), 0, semaphore_fd, given.get()};
    HAFT_TRY(check(device_.vkImportSemaphoreFdKHR(device_.get(), &how), "vkImportSemaphoreFdKHR"));
    given.release();  // a successful import takes the fd
    return std::unique_ptr<gpu::semaphore>(std::make_unique<imported_semaphore>(std::move(kept)));
  }

 private:
  static constexpr auto semaphore_fd = VK_EXTERNAL_SEMAPHORE_HANDLE_TYPE_OPAQUE_FD_BIT;

  struct kept_semaphore final : resource {
    owned_semaphore handle;
  };

  class imported_semaphore final : public gpu::semaphore {
   public:
    explicit imported_semaphore(retiring<kept_semaphore> of) noexcept : kept_(std::move(of)) {}

    result<void> signal(buffer_id /*memory*/) override { return submit({.signals = {kept_->handle.get()}}); }
    result<void> wait(buffer_id /*memory*/) override { return submit({.waits = {kept_->handle.get()}}); }

   private:
    result<void> submit(command step) {
      step.uses = {kept_.get()};
      return kept_.get_deleter().queue->submit(step).transform([](ticket /*any*/) {});
    }

    retiring<kept_semaphore> kept_;
  };

  result<owned_semaphore> create_semaphore(const void* how) const {
    const VkSemaphoreCreateInfo wanted{VK_STRUCTURE_TYPE_SEMAPHORE_CREATE_INFO, how, 0};
    return owned_semaphore::create(device_, "vkCreateSemaphore", device_.vkCreateSemaphore, &wanted);
  }

  /// The result is closed on `exec`, which the driver's own fd need not be.
  result<sys::unique_fd> get_fd(std::string_view call, auto function, const auto& wanted) const {
    int fd = -1;
    HAFT_TRY(check(function(device_.get(), &wanted, &fd), call));
    return sys::unique_fd::duplicate(sys::unique_fd(fd).get());
  }

  VkExternalSemaphoreFeatureFlags ask_semaphore_features() const noexcept {
    if (!device_.info.has_extension(VK_KHR_EXTERNAL_SEMAPHORE_FD_EXTENSION_NAME) ||
        device_.vkImportSemaphoreFdKHR == nullptr) {
      return 0;
    }
    const VkPhysicalDeviceExternalSemaphoreInfo asked{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_EXTERNAL_SEMAPHORE_INFO,
                                                      nullptr, semaphore_fd};
    auto found = typed<VkExternalSemaphoreProperties>(VK_STRUCTURE_TYPE_EXTERNAL_SEMAPHORE_PROPERTIES);
    device_.instance.vkGetPhysicalDeviceExternalSemaphoreProperties(device_.given.physical_device, &asked, &found);
    return found.externalSemaphoreFeatures;
  }

  gpu::driver& driver_;
  buffer_store& store_;
  const logical_device& device_;
  VkExternalSemaphoreFeatureFlags semaphore_features_ = ask_semaphore_features();
};

}  // namespace haft::detail::vk
