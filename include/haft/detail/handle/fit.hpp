// Whether a layout fits a block of memory.
#pragma once

#include <haft/core/result.hpp>
#include <haft/detail/base/alignment.hpp>
#include <haft/device/device.hpp>
#include <haft/layout/sizes.hpp>
#include <haft/storage/options.hpp>

#include <algorithm>
#include <bit>
#include <optional>

namespace haft::detail {

inline result<void> check_alignment_request(std::size_t alignment) {
  if (std::has_single_bit(alignment)) return {};
  return fail(errc::invalid_argument, "an alignment must be a power of two, got ", alignment);
}

inline result<void> check_aligned(std::size_t actual, std::size_t required) {
  if (actual >= required) return {};
  return fail(errc::misaligned, "the first element needs an alignment of ", required, " bytes, got ", actual);
}

/// `origin` is the byte offset in the block of the element at (0, ..., 0), from which `span` counts bytes.
inline result<void> check_span(std::size_t block_bytes, checked origin, reach span, std::size_t tail_slack = 0) {
  const checked begin = origin + span.begin;
  const checked end = origin + span.end + to_index(tail_slack);
  if (begin.overflowed || !end.is_addressable()) {
    return fail(errc::overflow, "with its origin and slack, the tensor ends beyond what can be addressed");
  }
  if (begin.value < 0) {
    return fail(errc::too_small, "the tensor starts ", 0 - static_cast<std::uint64_t>(begin.value),
                " bytes before its memory; give as origin the index of the element at (0, ..., 0)");
  }
  if (std::cmp_greater(end.value, block_bytes)) return too_short(static_cast<std::size_t>(end.value), block_bytes);
  return {};
}

/// What a tensor asks of foreign memory.
struct requirement {
  checked origin = 0;  // in bytes
  reach span;
  std::size_t alignment = 1;
  std::size_t tail_slack = 0;
  reach padded{};  // the span and the layout's padding

  bool empty() const noexcept { return span.begin == span.end; }

  /// From the start of the memory to the end of the slack. Only after `check` has passed.
  std::size_t bytes() const noexcept { return static_cast<std::size_t>(origin.value + span.end) + tail_slack; }

  result<void> check_bounds(std::size_t block_bytes) const {
    return empty() ? result<void>{} : check_span(block_bytes, origin, span, tail_slack);
  }

  result<void> check(const block_info& block) const {
    if (empty()) return {};
    HAFT_TRY(check_bounds(block.where.bytes));
    return check_alignment(block);
  }

  result<void> check_alignment(const block_info& block) const {
    return check_aligned(block.alignment_at(origin.value), alignment);
  }
};

/// The bytes of the padded allocation, from the element at (0, ..., 0).
inline reach allocation_reach(const footprint& of) noexcept { return {-of.origin, of.allocation - of.origin}; }

/// `origin` counts elements. Without one it is `usual_origin`, which counts bytes.
inline result<requirement> requirement_of(const footprint& needs, element_width width, std::size_t element_alignment,
                                          std::optional<std::int64_t> origin, std::int64_t usual_origin) {
  if (origin && width.splits_byte(*origin)) return splits_byte("a tensor with this origin", *origin);
  if (needs.logical == 0) {  // any origin will do, but `resize` may yet need it
    const std::int64_t limit = PTRDIFF_MAX / 2 / width.unit();
    return requirement{.origin = width.byte_of(std::clamp(origin.value_or(0), -limit, limit)), .span = {}};
  }
  return requirement{.origin = origin ? checked_byte_of(*origin, width) : usual_origin,
                     .span = needs.span,
                     .alignment = element_alignment,
                     .padded = allocation_reach(needs)};
}

template <class T, layout L>
result<requirement> requirement_of(const L& of, std::optional<std::int64_t> origin) {
  const auto needs = measure<T>(of);
  HAFT_TRY(needs);
  return requirement_of(*needs, width_of_type<T>, alignof(T), origin, default_origin<L>(*needs));
}

/// What the tensor asks, and what the caller of an import adds.
inline result<requirement> with_options(result<requirement> needs, const import_options& options) {
  HAFT_TRY(check_alignment_request(options.alignment));
  if (needs) {
    needs->alignment = std::max(needs->alignment, options.alignment);
    needs->tail_slack = options.tail_slack;
  }
  return needs;
}

}  // namespace haft::detail
