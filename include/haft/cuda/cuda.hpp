// The CUDA backend.
//
// It needs the cuda.h of CUDA 11.2 or later, and links nothing.
#pragma once

#include <haft/cuda/buffer.hpp>
#include <haft/cuda/imported_host.hpp>
#include <haft/detail/gpu/async_map.hpp>
#include <haft/haft.hpp>

namespace haft::cuda {

// These are the same on every GPU API.
using detail::gpu::copy_async;
using detail::gpu::fill_async;
using detail::gpu::map_async;
using detail::gpu::pending_mapping;
using detail::gpu::shareable;
using detail::gpu::unmap_async;

/// Gives host memory that the driver has pinned. It may outlive the context.
inline allocator pinned(const context& in) noexcept { return detail::gpu::pinned(in); }

}  // namespace haft::cuda
