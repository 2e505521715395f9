// The device whose memory is the host's, shared with Vulkan.
#pragma once

#include <haft/detail/gpu/host_imports.hpp>
#include <haft/vulkan/driver/device_base.hpp>

#include <algorithm>
#include <memory>

namespace haft::detail::vk {

/// Makes a buffer of the pages around `bytes`, or says why not. The owner keeps `memory`.
inline result<gpu::owner> share_host(const vulkan::context& in, host_bytes bytes, const import_request& request,
                                     sharing kind, std::shared_ptr<const void> memory) {
  HAFT_TRY_ASSIGN(const gpu::import_route route, in.route(memory_source::host));
  context_state& context = shared_state(in);
  if (alignment_of(bytes.data()) < route.alignment) {
    return fail(errc::misaligned, context.traits.name, " shares host memory only at an alignment of ", route.alignment,
                " bytes, got ", alignment_of(bytes.data()));
  }
  const std::size_t unit = context.vk.device.host_import_alignment;
  const std::size_t lead = reinterpret_cast<std::uintptr_t>(bytes.data()) % unit;
  HAFT_TRY(context.check_size(align_up(lead + request.bytes, unit)));
  const std::size_t usable = std::min(bytes.size(), (context.traits.max_allocation / unit * unit) - lead);
  const std::size_t size = usable - (usable % route.size_multiple);
  if (size < request.bytes) {
    return fail(errc::misaligned, context.traits.name, " shares host memory only in multiples of ", route.size_multiple,
                " bytes, got ", bytes.size());
  }

  // NOLINTNEXTLINE(performance-no-int-to-ptr): the first page starts outside the caller's object
  auto* const first = reinterpret_cast<std::byte*>(reinterpret_cast<std::uintptr_t>(bytes.data()) - lead);
  const std::size_t pages = align_up(lead + size, unit);
  HAFT_TRY_ASSIGN(gpu::buffer made, context.vk.store.enter(context.vk, import_pages(context.vk.store, {first, pages})));
  block_info info = host::describe(bytes.first(size), alignment_of(bytes.data()), kind).info;
  info.writable = request.writable;
  info.route = route.name;
  // A kernel writes part of a word by atomics, which need not be atomic for the host. So it may not write a last word
  // whose other bytes are someone else's. What haft allocates is whole pages.
  const gpu::block described{.context = &context,
                             .buffer = {made.get(), request.writable && kind == sharing::shared ? lead + size : pages},
                             .start = lead,
                             .info = info,
                             .guard = info.where,
                             .lies_on_host = true,
                             .by_address = true};
  return gpu::owner(described, gpu::ending::others_bytes, {std::move(made), std::move(memory)});
}

struct host_imports {
  static constexpr const char* own_device = "vulkan::buffer";
  static constexpr auto share = share_host;
  static constexpr auto create = create_buffer;
};

}  // namespace haft::detail::vk

namespace haft::vulkan {

/// `import_memory` shares the caller's span where the device has VK_EXT_external_memory_host, and `allocate` makes host
/// memory that is fit for that. Elsewhere both fail with the reason, unless an import allows a copy.
///
/// When a binding with no release callback ends, that waits for the queue, so the memory can be freed right after. The
/// address must be a multiple of 4, and haft imports the pages around the span.
struct imported_host : detail::gpu::host_import_device<detail::vk::device_base, detail::vk::host_imports> {
  static constexpr std::string_view name = "vulkan::imported_host";
};

static_assert(device<imported_host>);

}  // namespace haft::vulkan
