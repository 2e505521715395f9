// What the copy kernels need from a GPU API. Each API implements it once.
#pragma once

#include <haft/detail/gpu_kernels/plan.hpp>

#include <memory>
#include <span>

namespace haft::detail::gpu {

/// A built kernel. Each driver derives its own from this.
struct kernel_program {
  std::size_t group_size = 1;
  std::size_t own_local_bytes = 0;  ///< What the driver takes of the local memory.

  virtual ~kernel_program() = default;
};

/// A buffer that kernels only read. The last owner releases it, and launches that are still queued are not harmed.
using constant_buffer = std::shared_ptr<const buffer_id>;

/// `owner` holds the buffer `id`.
template <class Owner>
constant_buffer share_constants(buffer_id id, Owner&& owner) {
  const auto both = std::make_shared<std::pair<buffer_id, Owner>>(id, std::forward<Owner>(owner));
  return {both, &both->first};
}

struct source_range {
  buffer_id buffer = buffer_id::none;
  reach range{};
};

struct kernel_buffers {
  buffer_id source = buffer_id::none;  ///< None for a fill.
  buffer_id destination = buffer_id::none;
  constant_buffer table;  ///< A conversion's lists, where they are too long to be arguments.
  /// Those after `source`, for pictures. The program may take more, which it does not read.
  std::span<const source_range> more_sources{};
};

class kernel_driver {
 public:
  virtual ~kernel_driver() = default;
  virtual result<kernel_limits> limits() = 0;
  virtual result<std::unique_ptr<kernel_program>> build(const kernel_variant& variant, const kernel_limits& limits) = 0;

  /// Queues a program of this driver's, and does not wait. No two threads launch one program at a time.
  virtual result<void> launch(const kernel_program& program, const kernel_plan& plan,
                              const kernel_buffers& buffers) = 0;
  virtual result<constant_buffer> make_constants(std::span<const std::byte> contents) = 0;
};

}  // namespace haft::detail::gpu
