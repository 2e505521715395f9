// The elements of a context's read mappings that would miss a write.
#pragma once

#include <haft/detail/base/out_of_memory.hpp>
#include <haft/detail/handle/mapping_key.hpp>
#include <haft/detail/handle/overlap.hpp>
#include <haft/opencl/reference.hpp>

#include <algorithm>
#include <vector>

namespace haft::detail::cl {

/// A driver's mapping for reading cannot be made writable, so a later writer works on a copy of it. The readers that
/// were there before keep the driver's mapping, and such a writer is refused if it may have a byte of theirs.
class open_readers {
 public:
  open_readers() { readers_.reserve(32); }

  /// Comes before each `add`.
  result<void> make_room_for_one() { return make_room(readers_); }

  void add(cl_mem buffer, const element_set& elements, bool sees_writes) noexcept {
    reader& next =
        readers_.emplace_back(reader{buffer, hash_of(elements), sees_writes, elements.offset, elements.element_bytes});
    next.layout.extents.fill(1);
    std::ranges::copy(elements.layout.extents, next.layout.extents.begin());
    std::ranges::copy(elements.layout.strides, next.layout.strides.begin());
  }

  /// Of several mappings of the same elements, it is not known which has ended. The newest is the safe guess.
  void remove(cl_mem buffer, mapping_key key) noexcept {
    const auto found = std::find_if(readers_.rbegin(), readers_.rend(),
                                    [&](const reader& one) { return one.buffer == buffer && one.key == key; });
    if (found != readers_.rend()) readers_.erase(std::next(found).base());
  }

  result<void> check_write(cl_mem buffer, const element_set& written) const {
    const auto would_miss = [&](const reader& one) {
      return one.buffer == buffer && !one.sees_writes && may_share_bytes({}, one.elements(), {}, written);
    };
    if (std::ranges::none_of(readers_, would_miss)) return {};
    return fail(errc::busy,
                "these elements are mapped for reading, and that mapping would not see the write; end it first, or "
                "open it with access::read_write");
  }

 private:
  struct reader {
    cl_mem buffer;
    mapping_key key;
    bool sees_writes;
    std::int64_t offset;
    std::size_t element_bytes;
    axes<max_rank> layout{};

    element_set elements() const noexcept { return {offset, layout.view(), element_bytes}; }
  };

  std::vector<reader> readers_;  // oldest first
};

}  // namespace haft::detail::cl
