// Whether a factory's kernels can take a tensor that the factory may not have made.
#pragma once

#include <haft/runtime/factory.hpp>

namespace haft::detail {

inline bool takes_strides(const factory& consumer, const any_tensor& given) noexcept {
  return consumer.has_sub_tensors() || given.is_dense() || (given.info().is_padded() && consumer.padding() != border{});
}

inline border border_wanted(const factory& consumer, const any_tensor& given) noexcept {
  return border_for_rank(consumer.padding(), given.rank());
}

/// Of the layout alone.
inline result<void> check_border(const factory& consumer, const any_tensor& given) {
  const border known = any_handles::margin(given);
  const border wanted = border_wanted(consumer, given);
  if (given.empty() || covers(known, wanted)) return {};
  return fail(errc::invalid_argument, "the tensor (", given.to_string(), ") lacks the padding of \"", consumer.id(),
              "\": at the top, bottom, left and right that is ", sides_of(wanted), ", got ", sides_of(known));
}

/// Of the present memory of a live tensor that has passed `check_border`. A sub-tensor may start anywhere.
inline result<void> check_memory(const factory& consumer, const any_tensor& given, bool is_sub_tensor) {
  if (given.empty()) return {};

  const auto now = any_handles::look(given);
  HAFT_TRY(now);
  const block_info& block = now->memory.info;
  if (!is_sub_tensor) {
    const std::int64_t start = now->offset - infos::measure(given.info())->origin;
    HAFT_TRY(check_aligned(alignment_at(block.alignment, static_cast<std::uint64_t>(start)), consumer.alignment()));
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
