// The Vulkan backend. dma-buf import, which is for Linux, has a header of its own.
#pragma once

#include <haft/detail/gpu/async_map.hpp>
#include <haft/haft.hpp>
#include <haft/vulkan/buffer.hpp>
#include <haft/vulkan/imported_host.hpp>

namespace haft::vulkan {

// These are the same on every GPU API.
using detail::gpu::copy_async;
using detail::gpu::fill_async;
using detail::gpu::map_async;
using detail::gpu::pending_mapping;
using detail::gpu::shareable;
using detail::gpu::unmap_async;

/// Gives host memory that the driver has pinned. It may outlive the context. If the device has no memory that is both
/// cached and coherent, it gives ordinary memory.
inline allocator pinned(const context& in) noexcept { return detail::gpu::pinned(in); }

}  // namespace haft::vulkan
