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
using detail::gpu::pinned;
using detail::gpu::unmap_async;

}  // namespace haft::gles
