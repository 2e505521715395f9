// The raw Vulkan calls that the benchmark of kernels measures against.
#pragma once

#include "vulkan_shaders.hpp"

#include <haft/vulkan/vulkan.hpp>

#include <array>
#include <cstring>
#include <span>
#include <vector>

namespace kernel_bench {

/// Each call records one command behind a barrier and submits it, with no fence.
class vulkan_device {
 public:
  static constexpr const char* api = "vulkan";
  using memory = haft::vulkan::buffer;
  using buffer = VkDescriptorBufferInfo;
  const haft::vulkan::context gpu;

  explicit vulkan_device(const char* name) : gpu(haft::vulkan::context::open(name).value()) {
    const VkCommandPoolCreateInfo pool{VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO, nullptr,
                                       VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT, on_.given.queue_family};
    pool_ = make<haft::detail::vk::owned_command_pool>(on_.vkCreateCommandPool, &pool);
    const VkCommandBufferAllocateInfo wanted{VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO, nullptr, pool_.get(),
                                             VK_COMMAND_BUFFER_LEVEL_PRIMARY,
                                             static_cast<std::uint32_t>(commands_.size())};
    must(on_.vkAllocateCommandBuffers(on_.get(), &wanted, commands_.data()));
    make_layout();
    nothing_ = make_pipeline(nothing_shader);
    copy_ = make_pipeline(copy_shader);
  }
  vulkan_device(const vulkan_device&) = delete;
  vulkan_device& operator=(const vulkan_device&) = delete;
  ~vulkan_device() { static_cast<void>(gpu.finish()); }

  std::size_t largest_buffer() const { return gpu.device().max_allocation; }

  buffer make_buffer(std::size_t bytes) { return {add_buffer(bytes, use::tensors).handle.get(), 0, bytes}; }

  std::byte* make_pinned(std::size_t bytes) {
    pinned_ = add_mapped(bytes);
    return pinned_.address;
  }

  void write(buffer to, std::size_t offset, std::span<const std::byte> bytes) {
    for (std::size_t done = 0; done < bytes.size(); done += staging_bytes) {
      const std::size_t count = std::min(staging_bytes, bytes.size() - done);
      std::memcpy(staging_.address, &bytes[done], count);
      copy_range(staging_.handle, to.buffer, {0, offset + done, count});
      finish();
    }
  }
  void read(buffer from, std::span<std::byte> bytes) const {
    for (std::size_t done = 0; done < bytes.size(); done += staging_bytes) {
      const std::size_t count = std::min(staging_bytes, bytes.size() - done);
      copy_range(from.buffer, staging_.handle, {done, 0, count});
      submit([this](VkCommandBuffer in) { haft::detail::vk::barrier_after(on_, in); });
      finish();
      std::memcpy(&bytes[done], staging_.address, count);
    }
  }

  /// By a shader on a GPU, since vkCmdCopyBuffer has a fifth of its speed on NVIDIA's.
  void copy(buffer from, buffer to, std::size_t bytes) const {
    const std::size_t groups = (bytes + 4095) / 4096;
    const bool fits = bytes % 16 == 0 && bytes <= on_.limits.maxStorageBufferRange &&
                      groups <= on_.limits.maxComputeWorkGroupCount[0];
    if (!gpu.device().is_gpu() || !fits) return copy_range(from.buffer, to.buffer, {0, 0, bytes});
    dispatch(copy_.get(), {{{from.buffer, 0, bytes}, {to.buffer, 0, bytes}}}, groups);
  }
  void upload(const std::byte* pinned, buffer to, std::size_t bytes) const {
    copy_range(pinned_.handle, to.buffer, {static_cast<VkDeviceSize>(pinned - pinned_.address), 0, bytes});
  }
  void download(buffer from, std::byte* pinned, std::size_t bytes) const {
    copy_range(from.buffer, pinned_.handle, {0, static_cast<VkDeviceSize>(pinned - pinned_.address), bytes});
  }

  void finish() const {
    must(on_.vkQueueWaitIdle(on_.given.queue));
    next_ = 0;
  }

  /// Launches a shader that does nothing with its two buffers.
  void launch_nothing(buffer from, buffer to) const {
    dispatch(nothing_.get(), {{{from.buffer, 0, 4096}, {to.buffer, 0, 4096}}}, 6);
  }

 private:
  using use = haft::detail::vk::memory_use;
  static constexpr std::uint32_t most_under_way = 256;
  static constexpr std::size_t staging_bytes = std::size_t{16} << 20;

  struct bound {
    haft::detail::vk::owned_memory memory;
    haft::detail::vk::owned_buffer handle;
  };
  struct mapped {
    VkBuffer handle{};
    std::byte* address = nullptr;
  };

  static void must(VkResult status) { haft::detail::vk::check(status, "a raw call").value(); }

  template <class Object, class Function, class... Arguments>
  Object make(Function function, Arguments... arguments) const {
    return Object::create(on_, "a raw call", function, arguments...).value();
  }

  const bound& add_buffer(std::size_t bytes, use purpose) {
    const VkBufferCreateInfo wanted{VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
                                    nullptr,
                                    0,
                                    bytes,
                                    haft::vulkan::buffer_usage,
                                    VK_SHARING_MODE_EXCLUSIVE,
                                    0,
                                    nullptr};
    bound& made = buffers_.emplace_back();
    made.handle = make<haft::detail::vk::owned_buffer>(on_.vkCreateBuffer, &wanted);
    VkMemoryRequirements needs{};
    on_.vkGetBufferMemoryRequirements(on_.get(), made.handle.get(), &needs);
    const VkMemoryAllocateInfo room{VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, nullptr, needs.size,
                                    on_.types.choose(purpose, needs.memoryTypeBits).value_or(0)};
    made.memory = make<haft::detail::vk::owned_memory>(on_.vkAllocateMemory, &room);
    must(on_.vkBindBufferMemory(on_.get(), made.handle.get(), made.memory.get(), 0));
    return made;
  }

  mapped add_mapped(std::size_t bytes) {
    const bound& made = add_buffer(bytes, use::coherent);
    void* address = nullptr;
    must(on_.vkMapMemory(on_.get(), made.memory.get(), 0, VK_WHOLE_SIZE, 0, &address));
    return {made.handle.get(), static_cast<std::byte*>(address)};
  }

  void barrier(VkCommandBuffer in, VkPipelineStageFlags stage) const {
    const VkMemoryBarrier all{VK_STRUCTURE_TYPE_MEMORY_BARRIER, nullptr, VK_ACCESS_MEMORY_WRITE_BIT,
                              haft::detail::vk::any_access};
    on_.vkCmdPipelineBarrier(in, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT, stage, 0, 1, &all, 0, nullptr, 0, nullptr);
  }

  template <class Record>
  void submit(Record record) const {
    if (next_ == most_under_way) finish();
    VkCommandBuffer in = commands_[next_];
    const VkCommandBufferBeginInfo once{VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO, nullptr,
                                        VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT, nullptr};
    must(on_.vkBeginCommandBuffer(in, &once));
    record(in);
    must(on_.vkEndCommandBuffer(in));
    const VkSubmitInfo batch{VK_STRUCTURE_TYPE_SUBMIT_INFO, nullptr, 0, nullptr, nullptr, 1, &in, 0, nullptr};
    must(on_.vkQueueSubmit(on_.given.queue, 1, &batch, {}));
    ++next_;
  }

  void copy_range(VkBuffer from, VkBuffer to, const VkBufferCopy& range) const {
    submit([&](VkCommandBuffer in) {
      barrier(in, VK_PIPELINE_STAGE_TRANSFER_BIT);
      on_.vkCmdCopyBuffer(in, from, to, 1, &range);
    });
  }

  void dispatch(VkPipeline pipeline, const std::array<buffer, 2>& ranges, std::size_t groups) const {
    submit([&](VkCommandBuffer in) {
      VkDescriptorSet set = sets_[next_];
      const VkWriteDescriptorSet both{VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET, nullptr, set,           0,      0, 2,
                                      VK_DESCRIPTOR_TYPE_STORAGE_BUFFER,      nullptr, ranges.data(), nullptr};
      on_.vkUpdateDescriptorSets(on_.get(), 1, &both, 0, nullptr);
      barrier(in, VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT);
      on_.vkCmdBindPipeline(in, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline);
      on_.vkCmdBindDescriptorSets(in, VK_PIPELINE_BIND_POINT_COMPUTE, layout_.get(), 0, 1, &set, 0, nullptr);
      on_.vkCmdDispatch(in, static_cast<std::uint32_t>(groups), 1, 1);
    });
  }

  void make_layout() {
    namespace vk = haft::detail::vk;
    const std::array<VkDescriptorSetLayoutBinding, 2> two{
        {{0, VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 1, VK_SHADER_STAGE_COMPUTE_BIT, nullptr},
         {1, VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 1, VK_SHADER_STAGE_COMPUTE_BIT, nullptr}}};
    const VkDescriptorSetLayoutCreateInfo set{VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO, nullptr, 0, 2,
                                              two.data()};
    set_layout_ = make<vk::owned_set_layout>(on_.vkCreateDescriptorSetLayout, &set);
    const std::vector<VkDescriptorSetLayout> layouts(most_under_way, set_layout_.get());
    const VkPipelineLayoutCreateInfo layout{
        VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO, nullptr, 0, 1, layouts.data(), 0, nullptr};
    layout_ = make<vk::owned_pipeline_layout>(on_.vkCreatePipelineLayout, &layout);
    const VkDescriptorPoolSize size{VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 2 * most_under_way};
    const VkDescriptorPoolCreateInfo pool{
        VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO, nullptr, 0, most_under_way, 1, &size};
    set_pool_ = make<vk::owned_descriptor_pool>(on_.vkCreateDescriptorPool, &pool);
    const VkDescriptorSetAllocateInfo wanted{VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO, nullptr, set_pool_.get(),
                                             most_under_way, layouts.data()};
    must(on_.vkAllocateDescriptorSets(on_.get(), &wanted, sets_.data()));
  }

  haft::detail::vk::owned_pipeline make_pipeline(std::span<const std::uint32_t> code) const {
    namespace vk = haft::detail::vk;
    const VkShaderModuleCreateInfo text{VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO, nullptr, 0, code.size_bytes(),
                                        code.data()};
    const auto shader = make<vk::owned_shader>(on_.vkCreateShaderModule, &text);
    auto pipeline = vk::typed<VkComputePipelineCreateInfo>(VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO);
    pipeline.stage = {VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                      nullptr,
                      0,
                      VK_SHADER_STAGE_COMPUTE_BIT,
                      shader.get(),
                      "main",
                      nullptr};
    pipeline.layout = layout_.get();
    return make<vk::owned_pipeline>(on_.vkCreateComputePipelines, VkPipelineCache{}, 1U, &pipeline);
  }

  const haft::detail::vk::logical_device on_{gpu.native(),
                                             {gpu.native().get_instance_proc_addr, gpu.native().instance}};
  std::vector<bound> buffers_;
  mapped staging_ = add_mapped(staging_bytes);
  mapped pinned_;
  haft::detail::vk::owned_command_pool pool_;
  std::array<VkCommandBuffer, most_under_way> commands_{};
  mutable std::size_t next_ = 0;  // the commands and sets before it may be under way
  haft::detail::vk::owned_set_layout set_layout_;
  haft::detail::vk::owned_pipeline_layout layout_;
  haft::detail::vk::owned_descriptor_pool set_pool_;
  std::array<VkDescriptorSet, most_under_way> sets_{};
  haft::detail::vk::owned_pipeline nothing_;
  haft::detail::vk::owned_pipeline copy_;
};

}  // namespace kernel_bench
