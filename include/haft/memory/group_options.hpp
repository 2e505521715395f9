// What a memory group and its tensors can be asked for.
#pragma once

#include <haft/core/allocator.hpp>

#include <cstddef>

namespace haft {

struct group_options {
  /// The least alignment of each tensor: a power of two. The device and each tensor's own options may raise it.
  std::size_t alignment = 64;
  /// For debugging: each tensor gets an allocation of its own, so that ASan sees overruns and no value is overwritten.
  /// A tensor that was put inside another still lies there. The group still plans, and still checks and holds an arena
  /// that it is given.
  bool separate = false;
  /// For devices whose memory is host memory.
  haft::allocator allocator{};
};

/// What one tensor of a group asks for. The fields are those of `allocate_options`.
struct pooled_options {
  std::size_t alignment = 1;
  std::size_t tail_slack = 0;
  std::size_t capacity = 0;
};

struct release_options {
  /// Keeps an arena that the group allocated, for the next `acquire` whose plan fits it. The values are not kept.
  bool keep_arena = false;
};

}  // namespace haft
