// A watched context for one test, and the caller's side of Vulkan: its own buffers and submissions.
#pragma once

#include "played_driver.hpp"
#include "support/test.hpp"

#include <haft/vulkan/vulkan.hpp>

#include <cstdlib>
#include <cstring>
#include <memory>
#include <vector>

namespace haft::test {

namespace vk = detail::vk;

/// The device that HAFT_TEST_DEVICE names, or else the first GPU or lavapipe.
inline result<vulkan::context> try_open_vulkan() {
  const char* const name = std::getenv("HAFT_TEST_DEVICE");
  return vulkan::context::open(name != nullptr ? name : "");
}

/// It places no barrier unless it is asked to, so the layers report any that haft leaves out.
class vulkan_caller {
 public:
  struct buffer {
    vk::owned_memory memory;
    vk::owned_buffer handle;
    std::span<std::byte> bytes;  ///< Coherent.

    VkDescriptorBufferInfo range() const { return {handle.get(), 0, bytes.size()}; }
  };

  explicit vulkan_caller(const vulkan::shared_device& of)
      : api(of, vk::instance_functions(of.get_instance_proc_addr, of.instance)) {
    const VkCommandPoolCreateInfo wanted{VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO, nullptr, 0, of.queue_family};
    pool_ = vk::owned_command_pool::create(api, "a pool", api.vkCreateCommandPool, &wanted).value();
  }
  vulkan_caller(const vulkan_caller&) = delete;
  vulkan_caller& operator=(const vulkan_caller&) = delete;
  ~vulkan_caller() { wait(); }

  const vk::logical_device api;

  buffer make_buffer(std::size_t bytes, const void* contents = nullptr) const {
    auto wanted = vk::typed<VkBufferCreateInfo>(VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO);
    wanted.size = std::max<std::size_t>(bytes, 1);
    wanted.usage = vulkan::buffer_usage;
    buffer made{{}, vk::owned_buffer::create(api, "a buffer", api.vkCreateBuffer, &wanted).value(), {}};
    VkMemoryRequirements needs{};
    api.vkGetBufferMemoryRequirements(api.get(), made.handle.get(), &needs);
    const VkMemoryAllocateInfo memory{VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, nullptr, needs.size,
                                      api.types.choose(vk::memory_use::coherent, needs.memoryTypeBits).value_or(0)};
    made.memory = vk::owned_memory::create(api, "memory", api.vkAllocateMemory, &memory).value();
    must(api.vkBindBufferMemory(api.get(), made.handle.get(), made.memory.get(), 0));
    void* address = nullptr;
    must(api.vkMapMemory(api.get(), made.memory.get(), 0, VK_WHOLE_SIZE, 0, &address));
    made.bytes = {static_cast<std::byte*>(address), bytes};
    if (contents != nullptr) std::memcpy(address, contents, bytes);
    return made;
  }

  /// A buffer that lasts as long as this does.
  VkDescriptorBufferInfo keep_buffer(std::size_t bytes, const void* contents = nullptr) {
    return kept_.emplace_back(make_buffer(bytes, contents)).range();
  }

  /// It does not wait.
  void submit(const std::function<void(VkCommandBuffer)>& record) const {
    const VkCommandBufferAllocateInfo wanted{VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO, nullptr, pool_.get(),
                                             VK_COMMAND_BUFFER_LEVEL_PRIMARY, 1};
    VkCommandBuffer commands = nullptr;
    must(api.vkAllocateCommandBuffers(api.get(), &wanted, &commands));
    const auto begin = vk::typed<VkCommandBufferBeginInfo>(VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO);
    must(api.vkBeginCommandBuffer(commands, &begin));
    record(commands);
    must(api.vkEndCommandBuffer(commands));
    const std::lock_guard lock(api.given.lock);
    must(vk::submit_to_queue(api, commands, {}, {}));
  }

  void wait() const {
    const std::lock_guard lock(api.given.lock);
    api.vkQueueWaitIdle(api.given.queue);
  }

  /// Gives `work` these bytes of a range on the host. If it `writes`, they go back in a submission that is not waited
  /// for. `follows_own` puts a barrier first, for when this may have written them in the same use.
  void with_bytes(VkDescriptorBufferInfo of, std::int64_t first, std::int64_t bytes, bool writes, bool follows_own,
                  const std::function<void(std::byte*)>& work) {
    const auto size = static_cast<std::size_t>(bytes);
    REQUIRE(of.offset % api.info.offset_alignment == 0);
    REQUIRE((first >= 0 && static_cast<VkDeviceSize>(first) + size <= of.range));
    wait();  // for the last write from `passing_`
    if (passing_.bytes.size() < size) passing_ = make_buffer(std::max<std::size_t>(size, 65536));
    const VkDeviceSize at = of.offset + static_cast<VkDeviceSize>(first);
    submit([&](VkCommandBuffer in) {
      if (follows_own) vk::barrier_after(api, in);
      const VkBufferCopy out{at, 0, size};
      api.vkCmdCopyBuffer(in, of.buffer, passing_.handle.get(), 1, &out);
      vk::barrier_after(api, in);
    });
    wait();
    work(passing_.bytes.data());
    if (!writes) return;
    submit([&](VkCommandBuffer in) {
      const VkBufferCopy back{0, at, size};
      api.vkCmdCopyBuffer(in, passing_.handle.get(), of.buffer, 1, &back);
    });
  }

  /// Sets every word of a used tensor that is dense.
  void fill_words(const auto& used, std::uint32_t word) const {
    submit([&](VkCommandBuffer in) {
      api.vkCmdFillBuffer(in, used.native().buffer,
                          used.native().offset + static_cast<VkDeviceSize>(used.byte_offset()),
                          4 * static_cast<VkDeviceSize>(used.size()), word);
    });
  }

  static void must(VkResult status) { vk::check(status, "a call of the test's own").value(); }

 private:
  vk::owned_command_pool pool_;
  std::vector<buffer> kept_;
  buffer passing_;
};

/// Nobody but haft has its queue, until a test asks for `caller()`.
class vulkan_fixture {
 public:
  played_driver driver;
  const vulkan::context gpu = try_open_vulkan().value();

  explicit vulkan_fixture(machine played = machine::real) : driver(played) {}

  vulkan_caller& caller() {
    if (!caller_) caller_ = std::make_unique<vulkan_caller>(gpu.native());
    return *caller_;
  }

  /// From now on no submission seems to have run until it is waited for, as on a GPU that is far behind.
  void lag() {
    driver.refuse = [](std::string_view call) { return call == "vkGetFenceStatus" ? VK_NOT_READY : VK_SUCCESS; };
  }

  template <class T, class Layout>
  tensor<T, Layout, owned, vulkan::buffer> make(const Layout& of, const allocate_options& options = {}) const {
    return allocate<T, vulkan::buffer>(gpu, of, options).value();
  }

 private:
  std::unique_ptr<vulkan_caller> caller_;
};

}  // namespace haft::test
