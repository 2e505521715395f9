// Whether a factory's kernels can take a tensor that the factory may not have made.
#pragma once

#include <haft/runtime/factory.hpp>

#include <optional>
#include <string>

namespace haft::detail {

inline border border_wanted(const factory& consumer, const any_tensor& given) noexcept {
  return border_for_rank(consumer.padding(), given.rank());
}

/// Fails, with the reason, if the consumer's kernels cannot take the layout.
inline std::optional<std::string> obstacle_in_layout(const factory& consumer, const any_tensor& given) {
  const bool is_whole = given.is_dense() || (given.info().is_padded() && consumer.padding() != border{});
  if (!is_whole && !consumer.has_sub_tensors()) return join("\"", consumer.id(), "\" has no sub-tensors");
  const border known = any_handles::margin(given);
  const border wanted = border_wanted(consumer, given);
  if (given.empty() || covers(known, wanted)) return std::nullopt;
  return join("\"", consumer.id(), "\" needs a padding of ", sides_of(wanted),
              " at the top, bottom, left and right, got ", sides_of(known));
}

/// Checks the present memory of a live tensor against the consumer's needs, once its layout has been accepted. A
/// sub-tensor may start at any alignment.
inline result<void> check_memory(const factory& consumer, const any_tensor& given, bool is_sub_tensor) {
  if (given.empty()) return {};

  const auto now = any_handles::look(given);
  HAFT_TRY(now);
  const block_info& block = now->memory.info;
  if (!is_sub_tensor) {
    const std::int64_t start = now->offset - infos::measure(given.info())->origin;
    HAFT_TRY(check_aligned(block.alignment_at(start), consumer.alignment()));
  }
  if (now->tail_slack < consumer.tail_slack()) {
    return fail(errc::too_small, "\"", consumer.id(), "\" needs a tail slack of ", consumer.tail_slack(),
                " bytes, got ", now->tail_slack);
  }
  const reach span = span_with_border(given.info(), border_wanted(consumer, given));
  if (consumer.padding() == border{} || check_span(block.where.bytes, now->offset, span, consumer.tail_slack()))
    return {};
  return fail(errc::too_small, "the memory lacks the padding of \"", consumer.id(),
              "\": with that the tensor takes bytes ", now->offset + span.begin, " to ", now->offset + span.end, " of ",
              block.where.bytes);
}

}  // namespace haft::detail
