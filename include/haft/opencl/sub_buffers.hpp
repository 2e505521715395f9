// Makes sub-buffers, and releases those of an arena in an order that drivers survive.
#pragma once

#include <haft/core/out_of_memory.hpp>
#include <haft/opencl/object.hpp>

#include <functional>
#include <map>
#include <mutex>
#include <tuple>
#include <unordered_map>
#include <vector>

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
  /// The sub-buffer stays the stack's, and is the caller's to use until `give_back`.
  result<cl_mem> take(const cut& where) {
    const std::lock_guard lock(mutex_);
    if (const auto old = free_.find(where); old != free_.end()) {
      cl_mem buffer = old->second;
      places_.find(buffer)->second.while_taken = free_.extract(old);
      return buffer;
    }
    auto made = or_out_of_memory([&]() -> result<cl_mem> {
      std::vector<opencl::object<cl_mem>>& stack = stacks_[where.parent];
      HAFT_TRY(make_room(stack));
      free_pieces one;
      auto record = one.extract(one.emplace(where, nullptr));
      auto buffer = create_sub_buffer(where);
      HAFT_TRY(buffer);
      record.mapped() = buffer->get();
      places_.emplace(buffer->get(), place{std::move(record)});
      return stack.emplace_back(std::move(*buffer)).get();
    });
    if (const auto stack = stacks_.find(where.parent); stack != stacks_.end() && stack->second.empty())
      stacks_.erase(stack);
    return made;
  }

  bool has_pieces_of(cl_mem parent) {
    const std::lock_guard lock(mutex_);
    return stacks_.contains(parent);
  }

  void give_back(cl_mem buffer) noexcept {
    std::unique_lock lock(mutex_);
    place& given = places_.find(buffer)->second;
    cl_mem parent = given.while_taken.key().parent;
    given.while_free = free_.insert(std::move(given.while_taken));
    while (opencl::object<cl_mem> newest = pop_free(parent)) {
      lock.unlock();  // a destructor callback that the caller has set on the parent may run with the last
      newest = {};
      lock.lock();
    }
  }

 private:
  using free_pieces = std::multimap<cut, cl_mem>;

  /// A piece's record moves in and out of `free_`, so giving it back needs no memory.
  struct place {
    free_pieces::node_type while_taken;
    free_pieces::iterator while_free{};
  };

  opencl::object<cl_mem> pop_free(cl_mem parent) noexcept {
    const auto stack = stacks_.find(parent);
    if (stack == stacks_.end()) return {};
    const auto newest = places_.find(stack->second.back().get());
    if (!newest->second.while_taken.empty()) return {};
    free_.erase(newest->second.while_free);
    places_.erase(newest);
    opencl::object<cl_mem> popped = std::move(stack->second.back());
    stack->second.pop_back();
    if (stack->second.empty()) stacks_.erase(stack);
    return popped;
  }

  std::mutex mutex_;
  std::unordered_map<cl_mem, std::vector<opencl::object<cl_mem>>> stacks_;  // by parent, oldest first
  std::unordered_map<cl_mem, place> places_;
  free_pieces free_;
};

}  // namespace haft::detail::cl
