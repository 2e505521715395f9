// The device whose memory is a range of a VkBuffer.
#pragma once

#include <haft/vulkan/driver/device_base.hpp>

namespace haft::vulkan {

/// What a buffer of the caller's has to be made with.
using detail::vk::buffer_usage;

/// `allocate` makes a buffer in a piece of a larger allocation. `borrow` and `import_memory` take `{buffer, offset,
/// bytes}` of the caller's, which has `buffer_usage` and belongs to the context's queue family.
///
/// Vulkan counts no references, so when an import with no release callback ends, that waits for the queue, and the
/// buffer can be destroyed right after. After a passthrough, call `context::finish` first.
///
/// haft cannot check the usage or the family. The offset may be any multiple of the element's size. Give the length in
/// bytes, since Vulkan does not tell a buffer's size. If the range ends within a 32-bit word, the host copies the
/// elements in those last bytes.
///
/// A use's `native()` is the root's range, from an offset that a descriptor can take. If it is longer than
/// `device_info::max_binding_bytes`, bind it in parts.
///
/// Where `device_info::maps_directly`, a mapping of haft's own memory is that memory itself, which haft invalidates and
/// flushes if it is not coherent. On a discrete GPU, of shareable memory and of the caller's buffers, a mapping is host
/// memory into which the view has been fetched.
struct buffer : detail::gpu::sharing_device<detail::vk::device_base> {
  static constexpr std::string_view name = "vulkan::buffer";
  static constexpr device_capabilities capabilities{.allocates = true, .borrows = true, .imports = true, .maps = true};

  using source = VkDescriptorBufferInfo;

  static result<owner> allocate(const context& in, const allocation_request& request) {
    if (wants_shareable(request)) return allocate_shareable(in, request);
    HAFT_TRY(shared_state(in).check_request(request));
    return detail::vk::create_buffer(shared_state(in), request.bytes, sharing::none);
  }

  /// A null buffer is an empty block.
  static result<reference> borrow(const context& in, const VkDescriptorBufferInfo& range) {
    detail::vk::context_state& state = shared_state(in);
    if (range.buffer == VkBuffer{}) return reference({.context = &state});
    if (range.range == VK_WHOLE_SIZE) {
      return detail::fail(errc::invalid_argument,
                          "Vulkan does not tell a buffer's size, so give the range in bytes, and not VK_WHOLE_SIZE");
    }
    const detail::gpu::buffer_id id = detail::vk::id_of(range.buffer);
    const detail::vk::bound_buffer* const own = state.vk.store.find(id);
    VkMemoryRequirements needs{};
    state.vk.device.vkGetBufferMemoryRequirements(state.vk.device.get(), range.buffer, &needs);
    const auto most = std::min<VkDeviceSize>(own != nullptr ? own->bytes : needs.size, PTRDIFF_MAX);
    if (range.offset > most || range.range > most - range.offset) {
      return detail::fail(errc::out_of_range, range.range, " bytes at offset ", range.offset,
                          " are outside a buffer of at most ", most);
    }
    const auto end = static_cast<std::size_t>(range.offset + range.range);
    const detail::gpu::native_buffer whole{.id = id,
                                           .bytes = own != nullptr ? own->bytes : end,
                                           .most_bytes = own != nullptr ? 0 : static_cast<std::size_t>(most)};
    return reference(
        detail::vk::describe(state, whole, {static_cast<std::size_t>(range.offset), end}, sharing::shared, "VkBuffer"));
  }

  static result<owner> import_from(const context& in, const VkDescriptorBufferInfo& range,
                                   const import_request& /*request*/) {
    HAFT_TRY(in.route(memory_source::native));
    if (range.buffer == VkBuffer{}) return detail::fail(errc::invalid_argument, "the VkBuffer is null");
    HAFT_TRY_ASSIGN(const reference described, borrow(in, range));
    HAFT_TRY_ASSIGN(detail::gpu::buffer held, described.context->driver->share(described.buffer.id));
    const auto ending = held ? detail::gpu::ending::callers_buffer : detail::gpu::ending::others_bytes;
    return owner(described, ending, {std::move(held)});
  }
};

static_assert(device<buffer>);

}  // namespace haft::vulkan
