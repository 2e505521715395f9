// The OpenGL ES 3.1 backend.
#pragma once

#include <haft/detail/gpu/async_map.hpp>
#include <haft/gles/bind.hpp>
#include <haft/gles/buffer.hpp>
#include <haft/haft.hpp>

namespace haft::gles {

/// Gives host memory that the context's driver has pinned: `allocate<float>(layout, {.allocator = pinned(gpu)})` is an
/// ordinary host tensor, and a memory group takes it too. It may outlive the context. Pinning is slow, and the system
/// cannot page such memory out, so allocate it once and in moderation.
inline allocator pinned(const context& in) noexcept { return {shared_state(in).pinned}; }

// These are the same on every GPU API.
using detail::gpu::copy_async;
using detail::gpu::fill_async;
using detail::gpu::map_async;
using detail::gpu::pending_mapping;
using detail::gpu::unmap_async;

}  // namespace haft::gles
