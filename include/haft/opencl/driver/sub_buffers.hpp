// Makes sub-buffers, and releases those of an arena in an order that drivers survive.
#pragma once

#include <haft/detail/base/out_of_memory.hpp>
#include <haft/opencl/object.hpp>

#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <tuple>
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
  /// The sub-buffer stays the stack's, and is the holder's to use for as long as this lives.
  struct loan {
    piece_stack* from = nullptr;
    cl_mem buffer = nullptr;
    cl_mem parent = nullptr;
    std::size_t place = 0;

    loan() = default;
    loan(const loan&) = delete;
    loan& operator=(const loan&) = delete;
    ~loan() {
      if (from != nullptr) from->give_back(*this);
    }
  };

  result<void> take(const cut& where, loan& into) {
    const std::lock_guard lock(mutex_);
    auto taken = or_out_of_memory([&]() -> result<void> {
      family& its = families_[where.parent];
      HAFT_TRY_ASSIGN(into.place, its.take(where));
      into.from = this;
      into.buffer = its.pieces[into.place].buffer.get();
      into.parent = where.parent;
      return {};
    });
    if (!taken) std::erase_if(families_, [](const auto& one) { return one.second.pieces.empty(); });
    return taken;
  }

  bool has_pieces_of(cl_mem parent) {
    const std::lock_guard lock(mutex_);
    return families_.contains(parent);
  }

 private:
  void give_back(const loan& taken) noexcept {
    std::unique_lock lock(mutex_);
    family& its = families_.find(taken.parent)->second;
    its.pieces[taken.place].is_taken = false;
    its.has_unlisted = true;
    while (opencl::object<cl_mem> newest = pop_free(taken.parent)) {
      lock.unlock();  // a destructor callback that the caller has set on the parent may run with the last
      newest = {};
      lock.lock();
    }
  }

  using free_list = std::multimap<cut, std::size_t>;

  struct piece {
    cut where;
    opencl::object<cl_mem> buffer;
    bool is_taken = true;
    std::optional<free_list::iterator> listed{};
  };

  /// Free pieces are listed only once someone looks for one, so to give a piece back needs no memory.
  struct family {
    std::vector<piece> pieces;  // oldest first
    free_list free;
    bool has_unlisted = false;

    /// Gives the place of the piece.
    result<std::size_t> take(const cut& where) {
      for (std::size_t place = 0; has_unlisted && place < pieces.size(); ++place) {
        piece& one = pieces[place];
        if (!one.is_taken && !one.listed) one.listed = free.emplace(one.where, place);
      }
      has_unlisted = false;
      if (const auto found = free.find(where); found != free.end()) {
        const std::size_t place = free.extract(found).mapped();
        pieces[place].is_taken = true;
        pieces[place].listed.reset();
        return place;
      }
      HAFT_TRY(make_room(pieces));
      HAFT_TRY_ASSIGN(opencl::object<cl_mem> made, create_sub_buffer(where));
      pieces.push_back({where, std::move(made)});
      return pieces.size() - 1;
    }
  };

  opencl::object<cl_mem> pop_free(cl_mem parent) noexcept {
    const auto found = families_.find(parent);
    if (found == families_.end() || found->second.pieces.back().is_taken) return {};
    family& its = found->second;
    piece newest = std::move(its.pieces.back());
    its.pieces.pop_back();
    if (newest.listed) its.free.erase(*newest.listed);
    if (its.pieces.empty()) families_.erase(found);
    return std::move(newest.buffer);
  }

  std::mutex mutex_;
  std::map<cl_mem, family> families_;  // by parent
};

}  // namespace haft::detail::cl
