// Builds and launches the copy kernels as compute pipelines. All are specialisations of one shader module.
#pragma once

#include <haft/vulkan/driver/buffers.hpp>
#include <haft/vulkan/driver/shader_code.hpp>

#include <algorithm>
#include <array>
#include <cstring>
#include <memory>
#include <mutex>

namespace haft::detail::vk {

/// A plan is larger than the 128 bytes of push constants that a device has to offer, so it travels in a uniform buffer.
/// Each of the queue's slots has a range of that buffer and a descriptor set.
class programs final : public gpu::kernel_driver {
 public:
  programs(gpu::driver& of, buffer_store& in) noexcept : driver_(of), store_(in), device_(in.device) {}

  result<gpu::kernel_limits> limits() override {
    const VkPhysicalDeviceLimits& most = device_.limits;
    gpu::kernel_limits found;
    found.group_size = std::min({256U, most.maxComputeWorkGroupSize[0], most.maxComputeWorkGroupInvocations});
    found.local_bytes = most.maxComputeSharedMemorySize;
    found.local_step = 24 * found.group_size;  // a small step, since spare local memory means fewer groups at a time
    found.floats = device_.has_exact_floats ? gpu::float_quality::nearest : gpu::float_quality::rough;
    found.word = 4;
    found.base_alignment = std::max(gpu::vector_bytes, to_index(device_.info.offset_alignment));
    found.largest_range = std::min<std::int64_t>(most.maxStorageBufferRange, found.largest_range);
    return found;
  }

  result<std::unique_ptr<gpu::kernel_program>> build(const gpu::kernel_variant& variant,
                                                     const gpu::kernel_limits& limits) override {
    HAFT_TRY(prepare());
    const auto make = [&] { return make_shader(variant); };  // nvcc cannot compile it inside the macro
    HAFT_TRY_ASSIGN(const owned_shader shader, or_out_of_memory(make));
    const auto constants = gpu::specialization_of(variant, limits.group_size);
    std::array<std::uint32_t, constants.size()> values{};
    std::array<VkSpecializationMapEntry, constants.size()> places{};
    for (std::uint32_t id = 0; id < constants.size(); ++id) {
      values[id] = constants[id].value;
      places[id] = {id, 4 * id, 4};
    }
    const VkSpecializationInfo chosen{static_cast<std::uint32_t>(places.size()), places.data(), sizeof values,
                                      values.data()};
    auto wanted = typed<VkComputePipelineCreateInfo>(VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO);
    wanted.stage = {VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                    nullptr,
                    0,
                    VK_SHADER_STAGE_COMPUTE_BIT,
                    shader.get(),
                    "main",
                    &chosen};
    wanted.layout = layout_.get();

    std::unique_ptr<built_pipeline> made(new (std::nothrow) built_pipeline);
    if (!made) return no_memory_for_records();
    made->group_size = limits.group_size;
    HAFT_TRY_ASSIGN(made->pipeline, make_retiring<kept_pipeline>(store_.queue));
    HAFT_TRY_ASSIGN(made->pipeline->handle,
                    owned_pipeline::create(device_, "vkCreateComputePipelines", device_.vkCreateComputePipelines,
                                           VkPipelineCache{}, 1U, &wanted));
    return std::unique_ptr<gpu::kernel_program>(std::move(made));
  }

  result<void> launch(const gpu::kernel_program& program, const gpu::kernel_plan& plan,
                      const gpu::kernel_buffers& buffers) override {
    kept_pipeline& pipeline = *static_cast<const built_pipeline&>(program).pipeline;
    const auto more = [&](std::size_t nth) {
      return nth < buffers.more_sources.size() ? buffers.more_sources[nth] : gpu::source_range{};
    };
    const buffer_id table = buffers.table ? *buffers.table : more(1).buffer;
    const command described{VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT,
                            VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_UNIFORM_READ_BIT,
                            VK_ACCESS_SHADER_WRITE_BIT,
                            {&pipeline, store_.find(buffers.source), store_.find(buffers.destination),
                             store_.find(table), store_.find(more(0).buffer)}};
    const auto record = [&](VkCommandBuffer in, std::size_t slot) -> result<void> {
      HAFT_TRY_ASSIGN(VkDescriptorSet set, set_for(slot));
      const std::span<const std::byte> values = plan.arguments();
      std::memcpy(arguments_->address + (slot * slot_bytes), values.data(), values.size());
      // The bindings are those of `glsl_prelude`. Each needs a buffer, even one that is never read.
      const auto binding = [&](buffer_id id, VkDescriptorBufferInfo range) {
        range.buffer = buffer_of(id);
        return id != buffer_id::none ? range : arguments_of(slot);
      };
      const std::array ranges{
          binding(buffers.source, range_of(plan.source_range)),
          binding(buffers.destination, range_of(plan.destination_range)),
          binding(table, buffers.table ? VkDescriptorBufferInfo{{}, 0, VK_WHOLE_SIZE} : range_of(more(1).range)),
          binding(more(0).buffer, range_of(more(0).range))};
      write(set, 0, VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, ranges);
      device_.vkCmdBindPipeline(in, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline.handle.get());
      device_.vkCmdBindDescriptorSets(in, VK_PIPELINE_BIND_POINT_COMPUTE, layout_.get(), 0, 1, &set, 0, nullptr);
      const std::size_t groups = plan.groups(program.group_size);  // kernels ignore the few groups too many
      const std::size_t rows = ((groups - 1) / device_.limits.maxComputeWorkGroupCount[0]) + 1;
      device_.vkCmdDispatch(in, static_cast<std::uint32_t>((groups + rows - 1) / rows),
                            static_cast<std::uint32_t>(rows), 1);
      return {};
    };
    return store_.queue.submit(described, record).transform([](ticket /*any*/) {});
  }

  result<gpu::constant_buffer> make_constants(std::span<const std::byte> contents) override {
    HAFT_TRY_ASSIGN(gpu::buffer made, driver_.allocate(contents.size()));
    const buffer_id id = made.get();
    gpu::event sent;  // the bytes have been staged on return
    HAFT_TRY(driver_.move({gpu::direction::upload, {id, contents.size()}, &sent}, {to_index(contents.size())},
                          const_cast<std::byte*>(contents.data()), 0));
    return gpu::share_constants(id, std::move(made));
  }

 private:
  static constexpr std::uint32_t storage_bindings = 4;
  static constexpr std::uint32_t slots = command_queue::most_slots;
  static constexpr std::size_t slot_bytes = align_up(sizeof(gpu::kernel_plan::block), memory_heap::least_alignment);

  struct kept_pipeline final : resource {
    owned_pipeline handle;
  };
  struct built_pipeline final : gpu::kernel_program {
    retiring<kept_pipeline> pipeline;
  };

  static VkDescriptorBufferInfo range_of(reach bytes) noexcept {
    return {{}, static_cast<VkDeviceSize>(bytes.begin), static_cast<VkDeviceSize>(gpu::bytes_in(bytes))};
  }
  VkDescriptorBufferInfo arguments_of(std::size_t slot) const noexcept {
    return {arguments_->get(), slot * slot_bytes, slot_bytes};
  }

  void write(VkDescriptorSet set, std::uint32_t first, VkDescriptorType kind,
             std::span<const VkDescriptorBufferInfo> ranges) const noexcept {
    std::array<VkWriteDescriptorSet, storage_bindings> writes{};
    for (std::uint32_t i = 0; i < ranges.size(); ++i) {
      writes[i] = {
          VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET, nullptr, set, first + i, 0, 1, kind, nullptr, &ranges[i], nullptr};
    }
    device_.vkUpdateDescriptorSets(device_.get(), static_cast<std::uint32_t>(ranges.size()), writes.data(), 0, nullptr);
  }

  /// It runs under the queue's lock.
  result<VkDescriptorSet> set_for(std::size_t slot) {
    if (sets_[slot] != VkDescriptorSet{}) return sets_[slot];
    VkDescriptorSetLayout layout = set_layout_.get();
    const VkDescriptorSetAllocateInfo wanted{VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO, nullptr, pool_.get(), 1,
                                             &layout};
    VkDescriptorSet made{};
    HAFT_TRY(check(device_.vkAllocateDescriptorSets(device_.get(), &wanted, &made), "vkAllocateDescriptorSets"));
    write(made, storage_bindings, VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER, std::array{arguments_of(slot)});
    return sets_[slot] = made;
  }

  result<owned_shader> make_shader(const gpu::kernel_variant& variant) const {
    const std::vector<std::uint32_t> words = spirv::module_for(variant, device_.has_exact_floats);
    const VkShaderModuleCreateInfo code{VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO, nullptr, 0, 4 * words.size(),
                                        words.data()};
    return owned_shader::create(device_, "vkCreateShaderModule", device_.vkCreateShaderModule, &code);
  }

  /// Makes what all pipelines share. If that fails, the next build starts again.
  result<void> prepare() {
    const std::lock_guard lock(mutex_);
    if (arguments_) return {};
    std::array<VkDescriptorSetLayoutBinding, storage_bindings + 1> bindings{};
    for (std::uint32_t i = 0; i < bindings.size(); ++i) {
      const auto kind = i < storage_bindings ? VK_DESCRIPTOR_TYPE_STORAGE_BUFFER : VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER;
      bindings[i] = {i, kind, 1, VK_SHADER_STAGE_COMPUTE_BIT, nullptr};
    }
    const VkDescriptorSetLayoutCreateInfo set{VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO, nullptr, 0,
                                              storage_bindings + 1, bindings.data()};
    HAFT_TRY_ASSIGN(set_layout_, owned_set_layout::create(device_, "vkCreateDescriptorSetLayout",
                                                          device_.vkCreateDescriptorSetLayout, &set));

    VkDescriptorSetLayout only = set_layout_.get();
    const VkPipelineLayoutCreateInfo layout{
        VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO, nullptr, 0, 1, &only, 0, nullptr};
    HAFT_TRY_ASSIGN(layout_, owned_pipeline_layout::create(device_, "vkCreatePipelineLayout",
                                                           device_.vkCreatePipelineLayout, &layout));

    const std::array<VkDescriptorPoolSize, 2> sizes{
        {{VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, storage_bindings * slots}, {VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER, slots}}};
    const VkDescriptorPoolCreateInfo pool{
        VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO, nullptr, 0, slots, 2, sizes.data()};
    HAFT_TRY_ASSIGN(
        pool_, owned_descriptor_pool::create(device_, "vkCreateDescriptorPool", device_.vkCreateDescriptorPool, &pool));
    HAFT_TRY_ASSIGN(arguments_, store_.allocate(slots * slot_bytes, memory_use::arguments));
    return {};
  }

  gpu::driver& driver_;
  buffer_store& store_;
  const logical_device& device_;
  std::mutex mutex_;  // for `prepare`; nothing that it makes changes once it has succeeded
  owned_set_layout set_layout_;
  owned_pipeline_layout layout_;
  owned_descriptor_pool pool_;
  retiring<bound_buffer> arguments_;
  std::array<VkDescriptorSet, slots> sets_{};  // the pool owns them
};

}  // namespace haft::detail::vk
