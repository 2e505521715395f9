// Which elements each of a context's open mappings has.
#pragma once

#include <haft/detail/base/out_of_memory.hpp>
#include <haft/detail/gpu/block.hpp>
#include <haft/detail/handle/mapping_key.hpp>
#include <haft/detail/handle/overlap.hpp>

#include <algorithm>
#include <set>
#include <vector>

namespace haft::detail::gpu {

/// What writers have left in a host image.
using written_runs = std::set<run_pattern>;

class open_mappings {
 public:
  struct record {
    buffer_id buffer;
    byte_range bytes;
    bool is_writer;
    mapping_key key;
    std::int64_t offset;
    std::size_t element_bytes;
    axes<max_rank> layout{};
    bool misses_writes = false;  ///< It reads through the driver's mapping, and writers get a host image.
    /// What a writer in a host image will have to send. It is made beforehand, so that `unmap` needs no memory.
    written_runs::node_type written{};
  };

  open_mappings() { records_.reserve(32); }

  /// Makes the record for `add`, and room for it.
  result<record> prepare(const block& memory, const map_request& request, mapping_key key) {
    HAFT_TRY(make_room(records_));
    const element_set& elements = request.elements;
    record made{memory.buffer.id, memory.bytes(), writes(request.mode), key, elements.offset, elements.element_bytes};
    made.layout.extents.fill(1);
    std::ranges::copy(elements.layout.extents, made.layout.extents.begin());
    std::ranges::copy(elements.layout.strides, made.layout.strides.begin());
    return made;
  }

  void add(record made) noexcept { records_.push_back(std::move(made)); }

  /// Removes a mapping's record, and gives the runs that it wrote if they have to be sent. If several records match, as
  /// they do for the same elements or with no key, the newest is the safe one to remove.
  written_runs::node_type remove(const block& memory, access_mode mode, mapping_key key) noexcept {
    const auto found = std::find_if(records_.rbegin(), records_.rend(), [&](const record& one) {
      return one.buffer == memory.buffer.id && one.bytes == memory.bytes() && one.is_writer == writes(mode) &&
             (one.key == key || key == mapping_key{});
    });
    if (found == records_.rend()) return {};
    written_runs::node_type written = std::move(found->written);
    records_.erase(std::next(found).base());
    return written;
  }

  /// A driver's mapping for reading cannot be made writable, so its readers would not see a later write.
  result<void> check_write(const block& memory, const element_set& written) const {
    const auto would_miss = [&](const record& one) {
      const std::int64_t offset = one.offset + to_index(one.bytes.begin) - to_index(memory.start);  // in this block
      return one.buffer == memory.buffer.id && one.misses_writes &&
             may_share_bytes({}, {offset, one.layout.view(), one.element_bytes}, {}, written);
    };
    if (std::ranges::none_of(records_, would_miss)) return {};
    return fail(errc::busy,
                "these elements are mapped for reading, and that mapping would not see the write; end it first, or "
                "open it with access::read_write");
  }

 private:
  std::vector<record> records_;  // oldest first
};

}  // namespace haft::detail::gpu
