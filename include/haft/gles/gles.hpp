// The OpenGL ES 3.1 backend.
#pragma once

#include <haft/detail/gpu/async_map.hpp>
#include <haft/gles/bind.hpp>
#include <haft/gles/buffer.hpp>
#include <haft/haft.hpp>

namespace haft::gles {

// These are the same on every GPU API.
using detail::gpu::copy_async;
using detail::gpu::fill_async;
using detail::gpu::map_async;
using detail::gpu::pending_mapping;
using detail::gpu::unmap_async;

/// Gives host memory that the driver has pinned. It may outlive the context. It lives in the EGL context, so a borrowed
/// one must outlive it. Without GL_EXT_buffer_storage, or unless the context is current when it allocates, it gives
/// ordinary memory.
inline allocator pinned(const context& in) noexcept { return detail::gpu::pinned(in); }

}  // namespace haft::gles
