// What a root asks of its memory beyond what its layout needs.
#pragma once

#include <haft/detail/handle/fit.hpp>

#include <algorithm>
#include <optional>

namespace haft::detail {

/// They hold for every allocation and import of the root. By default they ask nothing, and a factory sets its own.
struct memory_rules {
  std::size_t alignment = 1;  // of the start of the padding, as in an allocation
  std::size_t tail_slack = 0;
  std::size_t granularity = 1;    // of the size of an allocation, whose alignment is at least that
  std::optional<reach> padded{};  // the root's elements and padding, which a cast to a strided layout does not know

  reach covering(reach own) const noexcept {
    return padded ? reach{std::min(own.begin, padded->begin), std::max(own.end, padded->end)} : own;
  }

  footprint added_to(footprint needs) const noexcept {
    if (needs.logical == 0) return needs;
    const reach all = covering(allocation_reach(needs));
    needs.origin = -all.begin;
    needs.allocation = all.end - all.begin;
    return needs;
  }

  requirement added_to(requirement needs) const noexcept {
    if (padded && !needs.empty()) needs.span = needs.padded = covering(needs.padded);
    needs.tail_slack = std::max(needs.tail_slack, tail_slack);
    return needs;
  }

  /// Checks both the tensor's own alignment and the one of these rules.
  result<void> check_alignment(const requirement& needs, const block_info& block) const {
    HAFT_TRY(needs.check_alignment(block));
    const checked start = needs.origin + needs.padded.begin;
    const std::size_t found = block.alignment_at(start.value);
    if (found >= alignment) return {};
    return fail(errc::misaligned, "the tensor's factory needs an alignment of ", alignment, " bytes, got ", found);
  }
};

}  // namespace haft::detail
