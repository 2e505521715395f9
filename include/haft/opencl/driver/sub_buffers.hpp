// Makes sub-buffers, and releases those of an arena in an order that drivers survive.
#pragma once

#include <haft/opencl/object.hpp>

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <tuple>
#include <utility>

namespace haft::detail::cl {

/// Where a sub-buffer lies. They cannot nest, so one of a sub-buffer is cut from the parent.
struct cut {
  cl_mem parent;
  std::size_t origin;
  std::size_t bytes;
  cl_mem_flags flags;

  friend bool operator<(const cut& a, const cut& b) noexcept {
    if (a.parent != b.parent) return std::less<>{}(a.parent, b.parent);
    return std::tie(a.origin, a.bytes, a.flags) < std::tie(b.origin, b.bytes, b.flags);
  }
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
  /// Gives the `cl_mem`, which stays the stack's. It is given back when the last copy of the pointer goes.
  result<std::shared_ptr<void>> lend(const cut& where) {
    HAFT_TRY_ASSIGN(const auto taken, take(where));
    return std::shared_ptr<void>(taken->second.buffer.get(), [this, taken](void* /*buffer*/) { give_back(taken); });
  }

  bool has_pieces_of(cl_mem parent) {
    const std::lock_guard lock(mutex_);
    const auto newest = newest_of(reinterpret_cast<std::uintptr_t>(parent));
    return newest != pieces_.end() && newest->second.buffer;
  }

 private:
  using piece_key = std::pair<std::uintptr_t, std::uint64_t>;  // the parent, and a number that rises with each piece
  using free_map = std::multimap<cut, piece_key>;

  struct piece {
    opencl::object<cl_mem> buffer;  ///< Null while it is being released.
    /// While the piece is lent, its entry of `free_` waits here, so that giving it back needs no memory.
    free_map::node_type unlisted;
    free_map::iterator listed{};

    bool is_free() const noexcept { return buffer && !unlisted; }
  };
  using piece_map = std::map<piece_key, piece, std::greater<>>;

  result<piece_map::iterator> take(const cut& where) {
    const std::lock_guard lock(mutex_);
    if (const auto found = free_.find(where); found != free_.end()) {
      const auto reused = pieces_.find(found->second);
      reused->second.unlisted = free_.extract(found);
      return reused;
    }
    const piece_key key{reinterpret_cast<std::uintptr_t>(where.parent), ++made_};
    HAFT_TRY_ASSIGN(opencl::object<cl_mem> made, create_sub_buffer(where));
    return pieces_.emplace(key, piece{std::move(made), free_.extract(free_.emplace(where, key))}).first;
  }

  void give_back(piece_map::iterator lent) noexcept {
    const std::uintptr_t parent = lent->first.first;
    std::unique_lock lock(mutex_);
    lent->second.listed = free_.insert(std::move(lent->second.unlisted));
    for (auto last = newest_of(parent); last != pieces_.end() && last->second.is_free(); last = newest_of(parent)) {
      free_.erase(last->second.listed);
      // Its entry stays meanwhile, so that no other thread goes on to the older pieces.
      opencl::object<cl_mem> gone = std::exchange(last->second.buffer, {});
      lock.unlock();  // releasing the last piece may run a destructor callback that the caller has set on the parent
      gone = {};
      lock.lock();
      pieces_.erase(last);
    }
  }

  piece_map::iterator newest_of(std::uintptr_t parent) noexcept {
    const auto found = pieces_.lower_bound(piece_key{parent, UINT64_MAX});
    return found != pieces_.end() && found->first.first == parent ? found : pieces_.end();
  }

  std::mutex mutex_;
  piece_map pieces_;  // each parent's are together, newest first
  free_map free_;
  std::uint64_t made_ = 0;
};

}  // namespace haft::detail::cl
