// One submission to the queue: what it is made of, and the barriers that order it.
#pragma once

#include <haft/vulkan/driver/logical_device.hpp>

#include <array>
#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <thread>

namespace haft::detail::vk {

/// Submissions are numbered from 1. When one has run, so has everything before it in the queue.
using ticket = std::uint64_t;

/// An object that commands use, and that the queue therefore destroys once it has passed them.
class resource {
 public:
  resource() = default;
  resource(const resource&) = delete;
  resource& operator=(const resource&) = delete;
  virtual ~resource() = default;

 private:
  friend class command_queue;

  ticket needed_until_ = 0;
  std::unique_ptr<resource> next_retired_;  // a list that needs no memory, since retiring cannot fail
};

/// Work for the host that is due once a submission has run, and before anyone learns that it has.
class completion : public resource {
 public:
  /// It must not call the queue. If it keeps failing, the device counts as lost.
  virtual VkResult run() noexcept = 0;
};

/// A semaphore for a submission to wait for or to signal. A timeline semaphore has a value.
struct semaphore_step {
  VkSemaphore semaphore{};
  std::optional<std::uint64_t> value{};
};

struct command {
  /// The stage that its work runs in and how that reaches memory. A command with no work is only a barrier.
  VkPipelineStageFlags stage = 0;
  VkAccessFlags reads = 0;
  VkAccessFlags writes = 0;

  std::array<resource*, 5> uses{};
  semaphore_step waits{};
  semaphore_step signals{};
  completion* then = nullptr;
};

inline constexpr VkAccessFlags any_access = VK_ACCESS_MEMORY_READ_BIT | VK_ACCESS_MEMORY_WRITE_BIT;

/// Puts a command's work after everything that is in the queue, whoever submitted that.
inline void barrier_before(const logical_device& on, VkCommandBuffer in, const command& next) noexcept {
  const VkMemoryBarrier all{VK_STRUCTURE_TYPE_MEMORY_BARRIER, nullptr, VK_ACCESS_MEMORY_WRITE_BIT,
                            next.reads | next.writes};
  on.vkCmdPipelineBarrier(in, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT, next.stage, 0, 1, &all, 0, nullptr, 0, nullptr);
}

/// Puts everything that follows in the queue, and the host once it has seen the fence, after all that came before.
inline void barrier_after(const logical_device& on, VkCommandBuffer in) noexcept {
  const VkMemoryBarrier all{VK_STRUCTURE_TYPE_MEMORY_BARRIER, nullptr, VK_ACCESS_MEMORY_WRITE_BIT,
                            any_access | VK_ACCESS_HOST_READ_BIT | VK_ACCESS_HOST_WRITE_BIT};
  on.vkCmdPipelineBarrier(in, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT,
                          VK_PIPELINE_STAGE_ALL_COMMANDS_BIT | VK_PIPELINE_STAGE_HOST_BIT, 0, 1, &all, 0, nullptr, 0,
                          nullptr);
}

/// The caller holds the queue's lock.
inline VkResult submit_to_queue(const logical_device& on, VkCommandBuffer recorded, const command& described,
                                VkFence done) noexcept {
  const semaphore_step& waits = described.waits;
  const semaphore_step& signals = described.signals;
  auto values = typed<VkTimelineSemaphoreSubmitInfo>(VK_STRUCTURE_TYPE_TIMELINE_SEMAPHORE_SUBMIT_INFO);
  if (waits.value) {
    values.waitSemaphoreValueCount = 1;
    values.pWaitSemaphoreValues = &*waits.value;
  }
  if (signals.value) {
    values.signalSemaphoreValueCount = 1;
    values.pSignalSemaphoreValues = &*signals.value;
  }
  const VkPipelineStageFlags every_stage = VK_PIPELINE_STAGE_ALL_COMMANDS_BIT;
  auto batch = typed<VkSubmitInfo>(VK_STRUCTURE_TYPE_SUBMIT_INFO, waits.value || signals.value ? &values : nullptr);
  batch.waitSemaphoreCount = waits.semaphore != VkSemaphore{} ? 1 : 0;
  batch.pWaitSemaphores = &waits.semaphore;
  batch.pWaitDstStageMask = &every_stage;
  batch.commandBufferCount = 1;
  batch.pCommandBuffers = &recorded;
  batch.signalSemaphoreCount = signals.semaphore != VkSemaphore{} ? 1 : 0;
  batch.pSignalSemaphores = &signals.semaphore;
  return on.vkQueueSubmit(on.given.queue, 1, &batch, done);
}

/// For a call that haft cannot do without. A driver that lacks the memory for it gets a second to recover.
template <class Call>
VkResult persist(Call call) noexcept {
  if (has_exited) return VK_ERROR_DEVICE_LOST;
  for (int failures = 0;;) {
    const VkResult status = call();
    if (status == VK_TIMEOUT) continue;
    if ((status != VK_ERROR_OUT_OF_HOST_MEMORY && status != VK_ERROR_OUT_OF_DEVICE_MEMORY) || ++failures == 100) {
      return status;
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
}

/// Waits for a fence, or only asks whether it is signalled. Gives VK_SUCCESS, VK_NOT_READY or an error.
inline VkResult poll_fence(const logical_device& on, VkFence fence, bool waits) noexcept {
  return persist([&] {
    return waits ? on.vkWaitForFences(on.get(), 1, &fence, VK_TRUE, UINT64_MAX) : on.vkGetFenceStatus(on.get(), fence);
  });
}

}  // namespace haft::detail::vk
