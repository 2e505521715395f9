// Makes sub-buffers, and releases those of an arena in an order that drivers survive.
#pragma once

#include <haft/core/out_of_memory.hpp>
#include <haft/opencl/object.hpp>

#include <algorithm>
#include <mutex>
#include <vector>

namespace haft::detail::cl {

/// Where a sub-buffer lies. They cannot nest, so one of a sub-buffer is cut from the parent.
struct cut {
  cl_mem parent;
  std::size_t origin;
  std::size_t bytes;
  cl_mem_flags flags;

  friend bool operator==(const cut&, const cut&) = default;
};

inline result<cut> plan_cut(cl_mem of, std::size_t offset, std::size_t bytes, std::size_t alignment) {
  inquiry ask(clGetMemObjectInfo, of);
  auto* const parent = ask.value<cl_mem>(CL_MEM_ASSOCIATED_MEMOBJECT);
  const std::size_t origin = ask.value<std::size_t>(CL_MEM_OFFSET) + offset;
  const auto flags = ask.value<cl_mem_flags>(CL_MEM_FLAGS);
  HAFT_TRY(ask.outcome("clGetMemObjectInfo"));
  if (origin % alignment != 0) {  // some drivers accept it, and then misbehave
    return fail(errc::misaligned, "a sub-buffer must start at a multiple of ", alignment, " bytes, got ", origin);
  }
  constexpr cl_mem_flags access = CL_MEM_READ_WRITE | CL_MEM_READ_ONLY | CL_MEM_WRITE_ONLY | CL_MEM_HOST_NO_ACCESS |
                                  CL_MEM_HOST_READ_ONLY | CL_MEM_HOST_WRITE_ONLY;
  return parent != nullptr ? cut{parent, origin, bytes, flags & access} : cut{of, origin, bytes, 0};
}

inline result<opencl::object<cl_mem>> create_sub_buffer(const cut& where) {
  const cl_buffer_region region{where.origin, where.bytes};
  return opencl::object<cl_mem>::create("clCreateSubBuffer", clCreateSubBuffer, where.parent, where.flags,
                                        cl_buffer_create_type{CL_BUFFER_CREATE_TYPE_REGION}, &region);
}

/// For a device with memory of its own, before a sub-buffer is made. While no command has named the buffer itself,
/// NVIDIA's driver (580) is slow over its sub-buffers, and can lose what was written through ones that overlap.
inline result<void> make_resident(cl_command_queue queue, cl_mem parent) {
  return check(clEnqueueMigrateMemObjects(queue, 1, &parent, 0, 0, nullptr, nullptr), "clEnqueueMigrateMemObjects");
}

/// NVIDIA's driver (580) crashes in clReleaseMemObject when sub-buffers that partly overlap, as an arena's do, are
/// released in any order; newest first is safe. So a piece that is given back stays here until all later ones of its
/// parent have been, and meanwhile serves anyone who asks for the same bytes.
class piece_stack {
 public:
  /// The sub-buffer stays the stack's, and is the caller's to use until `give_back`.
  result<cl_mem> take(const cut& where) {
    const std::lock_guard lock(mutex_);
    HAFT_TRY(make_room(parents_));
    std::vector<piece>& pieces = of(where.parent);
    for (piece& old : pieces) {
      if (old.is_taken || old.where != where) continue;
      old.is_taken = true;
      return old.buffer.get();
    }
    auto made = make_room(pieces).and_then([&] { return create_sub_buffer(where); });
    if (made) return pieces.emplace_back(piece{where, std::move(*made), true}).buffer.get();
    forget_empty();
    return std::move(made).error();
  }

  bool has_pieces_of(cl_mem parent) {
    const std::lock_guard lock(mutex_);
    return std::any_of(parents_.begin(), parents_.end(), [&](const family& one) { return one.parent == parent; });
  }

  void give_back(cl_mem buffer) noexcept {
    std::unique_lock lock(mutex_);
    for (auto& [parent, pieces] : parents_) {
      for (piece& one : pieces) one.is_taken = one.is_taken && one.buffer.get() != buffer;
    }
    while (opencl::object<cl_mem> newest = pop_free()) {
      lock.unlock();  // the parent's release callback may run with the last
      newest = {};
      lock.lock();
    }
  }

 private:
  struct piece {
    cut where;
    opencl::object<cl_mem> buffer;
    bool is_taken;
  };

  struct family {
    cl_mem parent;
    std::vector<piece> pieces;
  };

  std::vector<piece>& of(cl_mem parent) {
    const auto found =
        std::find_if(parents_.begin(), parents_.end(), [&](const family& one) { return one.parent == parent; });
    return found != parents_.end() ? found->pieces : parents_.emplace_back(family{parent, {}}).pieces;
  }

  opencl::object<cl_mem> pop_free() noexcept {
    for (auto& [parent, pieces] : parents_) {
      if (pieces.back().is_taken) continue;
      opencl::object<cl_mem> newest = std::move(pieces.back().buffer);
      pieces.pop_back();
      forget_empty();
      return newest;
    }
    return {};
  }

  void forget_empty() {
    std::erase_if(parents_, [](const family& one) { return one.pieces.empty(); });
  }

  std::mutex mutex_;
  std::vector<family> parents_;
};

}  // namespace haft::detail::cl
