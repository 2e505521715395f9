// One Vulkan device and one of its queues: the caller's, or a headless one.
#pragma once

#include <haft/detail/gpu/basic_context.hpp>
#include <haft/vulkan/driver/driver.hpp>
#include <haft/vulkan/driver/headless.hpp>

#include <memory>
#include <optional>
#include <string_view>

namespace haft::detail::vk {

struct context_state final : gpu::context_state {
  explicit context_state(const std::shared_ptr<detail::vk::driver>& of) : gpu::context_state(of), vk(*of) {}
  ~context_state() override { static_cast<void>(close()); }

  detail::vk::driver& vk;

  result<gpu::import_route> route(memory_source kind) const override {
    constexpr VkExternalMemoryFeatureFlags imports = VK_EXTERNAL_MEMORY_FEATURE_IMPORTABLE_BIT;
    if (kind == memory_source::native) return gpu::import_route{.name = "VkBuffer"};
    if (kind == memory_source::host) {
      HAFT_TRY(check_external(vk.device, host_pages, imports, "host memory"));
      // haft imports the pages around the caller's bytes. Beyond those pages there may be no memory.
      const std::size_t asked = vk.device.host_import_alignment;
      const bool is_coarse = asked > gpu::page_size();
      return gpu::import_route{gpu::import_mechanism::use_host_ptr, VK_EXT_EXTERNAL_MEMORY_HOST_EXTENSION_NAME,
                               is_coarse ? asked : 4, is_coarse ? asked : 1};
    }
    if (kind == memory_source::dma_buf) {
      HAFT_TRY(check_external(vk.device, dma_buf_fd, imports, "a dma-buf"));
      return gpu::import_route{gpu::import_mechanism::khr_external, VK_EXT_EXTERNAL_MEMORY_DMA_BUF_EXTENSION_NAME};
    }
    return gpu::no_route(traits.name, "a protected dma-buf", "haft uses no protected queue on Vulkan");
  }
};

inline result<logical_device> inspect(vulkan::shared_device given) {
  if (given.instance == nullptr || given.physical_device == nullptr || given.device == nullptr ||
      given.queue == nullptr) {
    return fail(errc::invalid_argument, "a shared_device needs an instance, a physical device, a device and a queue");
  }
  if (given.get_instance_proc_addr == nullptr) given.get_instance_proc_addr = loader();
  if (given.get_instance_proc_addr == nullptr) return no_driver("loader");
  const instance_functions api(given.get_instance_proc_addr, given.instance);
  VkPhysicalDeviceProperties found{};
  if (api.missing == nullptr) api.vkGetPhysicalDeviceProperties(given.physical_device, &found);
  if (std::min(given.api_version, found.apiVersion) < VK_API_VERSION_1_1) {
    return fail(errc::unsupported, "haft needs an instance and a device of Vulkan 1.1 or later");
  }
  const std::vector<VkQueueFamilyProperties> families = families_of(api, given.physical_device);
  if (given.queue_family >= families.size() || (families[given.queue_family].queueFlags & VK_QUEUE_COMPUTE_BIT) == 0) {
    return fail(errc::invalid_argument, "haft needs a queue that computes, and ", std::string_view(found.deviceName),
                " has no such family with the index ", given.queue_family);
  }
  logical_device made(given, api);
  if (made.missing != nullptr) return fail(errc::unsupported, made.info.name, " lacks ", made.missing);
  return made;
}

}  // namespace haft::detail::vk

namespace haft::vulkan {

/// A point in a context's queue, from an asynchronous call, `mark`, `wait_for` or `signal`.
///
/// Each command is submitted in its call, so there is nothing to flush. haft has no thread of its own, and so:
///
/// - A download to memory that is not pinned arrives in a later call, at the latest when the caller waits for its
///   event, finds it complete or calls `finish`. `vkQueueWaitIdle` does not deliver it.
/// - An upload reads memory that is not pinned during the call, after it has waited for the commands that write there.
/// - Such memory is staged 8 MiB at a time, and a transfer of more than 32 MiB waits for its own first parts.
/// - With 64 submissions under way, the next waits for the oldest. Mind that if the queue is waiting for a semaphore
///   that the calling thread has yet to signal.
/// - An `on_complete` callback runs in a later call.
using event = detail::gpu::basic_event<const detail::vk::queue_point*>;
using wait_list = detail::gpu::basic_wait_list<event>;

/// Copies share one state, which roots and views keep alive; for a passthrough, the caller keeps a copy. Any thread may
/// use it. `barrier` takes the events of any Vulkan context, but blocks for those of another.
///
/// Once the device is lost, every wait, mapping, use and command fails as `driver` with VK_ERROR_DEVICE_LOST. Release
/// callbacks still run. Open a new context to go on. A context also counts as lost once haft's exit handler has run,
/// and then leaves its objects to the system.
class context : public detail::gpu::basic_context<detail::vk::context_state, event> {
 public:
  using basic_context::basic_context;

  /// Makes an instance, a device and a queue on the first GPU, or else on a software driver. With a name, only devices
  /// count whose own name or whose maker's contains it, in any case. It prefers a discrete GPU, and a queue family that
  /// only computes.
  static result<context> open(std::string_view name = {}) { return detail::vk::headless::open(name).and_then(make); }

  /// Works on the caller's device and queue. Wrap a queue once, and copy the result: mappings are counted here.
  static result<context> share(const shared_device& given) {
    auto made = make(given);
    if (made) made->state_->vk.queue.expect_other_users();
    return made;
  }

  /// The handles, for the caller's own work. Hold its `lock` around each call on its `queue`.
  const shared_device& native() const noexcept {
    state_->vk.queue.expect_other_users();
    return state_->vk.device.given;
  }
  const device_info& device() const noexcept { return state_->vk.device.info; }

  /// Makes all that is queued from now on wait for a semaphore of the caller's, as for work on another queue. A
  /// timeline semaphore needs a value. The semaphore has to live until the event is complete. This does not block.
  result<event> wait_for(VkSemaphore semaphore, std::optional<std::uint64_t> value = {}) const {
    return submit(semaphore, {.waits = {semaphore, value}});
  }

  /// Signals such a semaphore after all that is in the queue now.
  result<event> signal(VkSemaphore semaphore, std::optional<std::uint64_t> value = {}) const {
    return submit(semaphore, {.signals = {semaphore, value}});
  }

 private:
  static result<context> make(const shared_device& given) {
    HAFT_TRY_ASSIGN(detail::vk::logical_device device, detail::vk::inspect(given));
    detail::vk::watch_for_exit();
    return context(
        *std::make_shared<detail::vk::context_state>(std::make_shared<detail::vk::driver>(std::move(device))));
  }

  result<event> submit(VkSemaphore semaphore, const detail::vk::command& step) const {
    if (semaphore == VkSemaphore{}) return detail::fail(errc::invalid_argument, "the semaphore is null");
    HAFT_TRY(state_->enter(detail::gpu::callbacks::run));
    HAFT_TRY(state_->table.settle_all());
    detail::vk::driver& by = state_->vk;
    return by.event_for(by.queue.submit(step)).transform([this](detail::gpu::event made) {
      return public_event(std::move(made));
    });
  }
};

}  // namespace haft::vulkan
