// The device whose memory is a dma-buf, shared with Vulkan. For Linux and Android.
#pragma once

#include <haft/dma_buf/dma_buf.hpp>
#include <haft/dma_buf/driver/gpu_device.hpp>
#include <haft/dma_buf/driver/gpu_hooks.hpp>
#include <haft/vulkan/vulkan.hpp>

namespace haft::detail::vk {

/// Shares at most `limit` bytes from the start of the buffer, or says why not.
inline result<gpu::owner> share_dma_buf(const vulkan::context& in, const dma_buf::buffer& source,
                                        const import_request& request, sharing kind, std::size_t limit) {
  HAFT_TRY_ASSIGN(const gpu::import_route route, in.route(memory_source::dma_buf));
  context_state& context = shared_state(in);
  HAFT_TRY(context.check_size(source.size()));
  const std::shared_ptr<dma_buf_file>& file = dma_bufs::file(source);
  file->add_queue(context.log());
  auto made = context.vk.store.enter(context.vk, import_dma_buf(context.vk.store, file->fd(), source.size()));
  if (!made && !source.is_dma_buf()) {
    const error& cause = made.error();
    return error(cause.code(), cause.message() + ", given a memfd or file in place of a dma-buf", cause.driver_code());
  }
  HAFT_TRY(made);

  const block_info info{.where = file->facts.where.piece(0, std::min(source.size(), limit)),
                        .alignment = dma_buf_alignment,
                        .writable = request.writable,
                        .sharing = kind,
                        .route = route.name};
  const gpu::block described{.context = &context,
                             .buffer = {made->get(), source.size()},
                             .info = info,
                             .guard = info.where,
                             .direct = true,
                             .runs_on_cpu = context.vk.device.info.type == VK_PHYSICAL_DEVICE_TYPE_CPU,
                             .external = made->get(),
                             .file = file.get(),
                             .hooks = &gpu::dma_buf_hooks};
  return gpu::owner(described, gpu::ending::others_bytes, {std::move(*made), file});
}

struct dma_buf_imports {
  static constexpr auto share = share_dma_buf;
  static constexpr auto create = create_buffer;
};

}  // namespace haft::detail::vk

namespace haft::vulkan {

/// `import_memory` shares a `dma_buf::buffer` where the device has VK_EXT_external_memory_dma_buf, and `allocate` takes
/// one from a heap. Elsewhere both fail with the reason, unless an import allows a copy.
///
/// `map` and `use` first wait for the buffer's fences. When a binding with no release callback ends, that waits for the
/// queue, so the buffer can go back to its producer right after. The queue takes the dma-buf over for each access, and
/// hands it back afterwards.
struct imported_dma_buf : detail::gpu::dma_buf_import_device<detail::vk::device_base, detail::vk::dma_buf_imports> {
  static constexpr std::string_view name = "vulkan::imported_dma_buf";
};

static_assert(device<imported_dma_buf>);

}  // namespace haft::vulkan
