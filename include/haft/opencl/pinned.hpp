// Host tensors that cross the bus at its full speed.
#pragma once

#include <haft/core/allocator.hpp>
#include <haft/opencl/context.hpp>

namespace haft::opencl {

/// Gives host memory that the context's driver has pinned: `allocate<float>(layout, {.allocator =
/// opencl::pinned(gpu)})` is an ordinary host tensor, and a memory group takes it too. It may outlive the context.
/// Pinning is slow, and the system cannot page such memory out, so allocate it once and in moderation.
inline allocator pinned(const context& in) noexcept { return {detail::cl::contexts::state(in).pinned}; }

}  // namespace haft::opencl
