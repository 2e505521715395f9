// The device whose memory is the host's, shared with Vulkan.
#pragma once

#include <haft/vulkan/driver/device_base.hpp>

#include <algorithm>
#include <memory>

namespace haft::detail::vk {

/// Makes a buffer of the pages around `bytes`, or says why not. The owner keeps `memory`.
inline result<gpu::owner> share_host(const vulkan::context& in, host_bytes bytes, const import_request& request,
                                     sharing kind, std::shared_ptr<const void> memory = {}) {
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
  // whose other bytes are someone else's.
  const gpu::block described{.context = &context,
                             .buffer = {made.get(), request.writable ? lead + size : pages},
                             .start = lead,
                             .info = info,
                             .guard = info.where,
                             .lies_on_host = true,
                             .by_address = true};
  return gpu::owner(described, gpu::ending::others_bytes, {std::move(made), std::move(memory)});
}

}  // namespace haft::detail::vk

namespace haft::vulkan {

/// `import_memory` shares the caller's span where the device has VK_EXT_external_memory_host, and `allocate` makes host
/// memory that is fit for that. Elsewhere both fail with the reason, unless an import allows a copy.
///
/// When a binding with no release callback ends, that waits for the queue, so the memory can be freed right after.
struct imported_host : detail::vk::device_base {
  static constexpr std::string_view name = "vulkan::imported_host";
  static constexpr device_capabilities capabilities{.allocates = true, .imports = true, .maps = true};

  using source = host_bytes;

  static result<owner> allocate(const context& in, const allocation_request& request) {
    const auto route = in.route(memory_source::host);
    if (!route) return error(route.error().code(), route.error().message() + "; allocate or clone on vulkan::buffer");
    HAFT_TRY(shared_state(in).check_size(request.bytes));
    const std::size_t page = std::max(detail::gpu::page_size(), route->alignment);
    auto pages = host::allocate(
        {}, {detail::align_up(request.bytes, page), std::max(request.alignment, page), request.allocator});
    HAFT_TRY(pages);
    const auto held = std::make_shared<const host::owner>(std::move(*pages));
    const std::size_t size = detail::align_up(request.bytes, std::max<std::size_t>(route->size_multiple, 4));
    auto shared =
        detail::vk::share_host(in, {held->get().data, size}, {.bytes = size, .writable = true}, sharing::none, held);
    HAFT_TRY(shared);
    // The caller's allocator may be gone right after the tensor.
    HAFT_TRY(
        shared->end_as(request.allocator.is_default() ? detail::gpu::ending::deferred : detail::gpu::ending::awaited));
    return shared;
  }

  static result<owner> import_from(const context& in, host_bytes bytes, const import_request& request) {
    if (!request.must_copy) {
      auto shared = detail::vk::share_host(in, bytes, request, sharing::shared);
      if (shared) return shared;
      if (!request.allow_snapshot) return detail::gpu::not_shared(shared.error());
    }
    return detail::vk::create_buffer(shared_state(in), request.bytes, sharing::copied,
                                     request.trial ? nullptr : bytes.data());
  }
};

static_assert(device<imported_host>);

}  // namespace haft::vulkan
