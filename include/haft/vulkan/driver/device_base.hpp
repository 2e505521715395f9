// What the Vulkan devices have in common, and how they describe a buffer to the GPU core.
#pragma once

#include <haft/detail/gpu/basic_device.hpp>
#include <haft/vulkan/context.hpp>

namespace haft::detail {

namespace vk {
inline driver& driver_of(const gpu::block& memory) noexcept { return static_cast<context_state&>(*memory.context).vk; }
}  // namespace vk

/// The native handle is a range that a descriptor can take, so it starts at the aligned offset at or before the block.
template <>
struct gpu::basic_reference<VkDescriptorBufferInfo> : gpu::block {
  basic_reference() = default;
  basic_reference(const block& of) noexcept : block(of) {}

  VkDescriptorBufferInfo native() const noexcept {
    const std::size_t first = start - native_offset();
    return {vk::buffer_of(buffer.id), first, std::min(align_up(bytes().end, 4), buffer.bytes) - first};
  }
  std::size_t native_offset() const noexcept {
    return start == 0 ? 0 : start % vk::driver_of(*this).device.info.offset_alignment;
  }
};

namespace vk {

/// A range of a buffer, of which `whole` tells what is known.
inline gpu::block describe(context_state& context, const gpu::native_buffer& whole, byte_range part, sharing kind,
                           std::string_view route) noexcept {
  // Two devices may give their buffers the same handles.
  const std::uint64_t space = static_cast<std::uint64_t>(whole.id) ^
                              std::rotl(std::uint64_t{reinterpret_cast<std::uintptr_t>(context.vk.device.get())}, 24);
  const block_info info{.where = {space, part.begin, part.size()},
                        .alignment = alignment_at(context.traits.buffer_alignment, part.begin),
                        .sharing = kind,
                        .route = route};
  gpu::block made{.context = &context, .buffer = whole, .start = part.begin, .info = info, .guard = info.where};
  const bound_buffer* const own = context.vk.store.find(whole.id);
  made.is_mappable = made.lies_on_host =
      own != nullptr && own->address != nullptr && alignment_of(own->address) >= context.traits.buffer_alignment;
  if (made.is_mappable && context.vk.maps.needs_flushing(*own)) {
    const byte_range atoms = context.vk.store.heap.whole_atoms(part);
    made.guard = {space, atoms.begin, atoms.size()};
  }
  return made;
}

/// A buffer in the driver's own memory. A snapshot is filled from `contents`, unless that is null.
inline result<gpu::owner> create_buffer(context_state& context, std::size_t bytes, sharing kind,
                                        const std::byte* contents = nullptr) {
  HAFT_TRY(context.check_size(bytes));
  const std::size_t words = align_up(bytes, 4);  // a shader reads narrow elements by whole words
  HAFT_TRY_ASSIGN(gpu::buffer made, context.vk.allocate(words));
  gpu::block described = describe(context, {made.get(), words}, {0, bytes}, kind, "vkAllocateMemory");
  described.info.writable = kind != sharing::copied;
  if (contents != nullptr) {
    HAFT_TRY(context.vk.move({gpu::direction::upload, described.buffer}, {to_index(bytes)},
                             const_cast<std::byte*>(contents), 0));
  }
  return gpu::owner(described, gpu::ending::driver_memory, {std::move(made)});
}

struct device_base : gpu::basic_device<vulkan::context, VkDescriptorBufferInfo> {
  /// Every submission of haft's ends with a barrier, so one is needed here only behind the work of an earlier use.
  static result<void> begin_use(const reference& memory, access_mode mode) {
    HAFT_TRY(basic_device::begin_use(memory, mode));
    result<void> ordered = driver_of(memory).queue.follow_callers_work();
    if (!ordered) static_cast<void>(basic_device::end_use(memory, mode, {}));
    return ordered;
  }

  static result<void> end_use(const reference& memory, access_mode mode, const event& done) {
    driver& its = driver_of(memory);
    its.queue.note_callers_work(its.store.find(memory.buffer.id));
    const result<void> ordered = done ? its.follow(std::array{gpu::id_of(done.get())}) : result<void>{};
    return first_error(ordered, basic_device::end_use(memory, mode, {}));
  }
};

}  // namespace vk
}  // namespace haft::detail
