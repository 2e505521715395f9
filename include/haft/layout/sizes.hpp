// The three sizes of a layout, and the one check that every handle's layout has passed.
#pragma once

#include <haft/core/result.hpp>
#include <haft/layout/layout.hpp>
#include <haft/layout/padded.hpp>

#include <optional>
#include <span>
#include <string_view>

namespace haft {
namespace detail {

/// A layout's needs in bytes.
struct footprint {
  std::int64_t logical = 0;     // the elements alone
  reach span;                   // lowest to highest addressed byte, from the element at (0, ..., 0)
  std::int64_t allocation = 0;  // the span and any padding
  std::int64_t origin = 0;      // of the element at (0, ..., 0) in that allocation
};

[[gnu::cold]] inline error too_large(std::span<const std::int64_t> lengths, element_width width) {
  return fail(errc::overflow, "a tensor of extents ", lengths, " with ", width.is_packed() ? width.bits : width.unit(),
              width.is_packed() ? "-bit" : "-byte", " elements spans more than the ", PTRDIFF_MAX,
              " bytes that can be addressed");
}

[[gnu::cold]] inline error splits_byte(std::string_view what, std::int64_t index) {
  return fail(errc::misaligned, what, " would split a byte: it starts at 4-bit element ", index,
              ", which is the high half of one");
}

/// The byte at which the element at this index starts, for an index that may be anything.
constexpr checked checked_byte_of(checked index, element_width width) noexcept {
  if (!width.is_packed()) return index * width.unit();
  index.value = width.byte_of(index.value);
  return index;
}

/// The end of the bytes of so many elements, likewise.
constexpr checked checked_bytes_for(checked count, element_width width) noexcept {
  return checked_byte_of(count, width) + (width.splits_byte(count.value) ? 1 : 0);
}

/// For extents that are not negative. Gives nothing on overflow.
constexpr std::optional<footprint> footprint_of(geometry of, element_width width) noexcept {
  if (of.empty()) return footprint{};
  checked logical = 1;
  checked begin = 0;
  checked end = 1;
  for (std::size_t axis = 0; axis < of.rank(); ++axis) {
    logical = logical * of.extents[axis];
    checked& side = of.strides[axis] < 0 ? begin : end;
    side = side + checked(of.extents[axis] - 1) * of.strides[axis];
  }
  if ((end - begin).overflowed) return std::nullopt;
  logical = checked_bytes_for(logical, width);
  begin = checked_byte_of(begin, width);
  end = checked_bytes_for(end, width);
  const checked span = end - begin;
  if (!logical.is_addressable() || !span.is_addressable()) return std::nullopt;
  return footprint{logical.value, {begin.value, end.value}, span.value, -begin.value};
}

constexpr result<footprint> measure(geometry of, element_width width) {
  for (const std::int64_t extent : of.extents) {
    if (extent < 0) return fail(errc::invalid_argument, "an extent cannot be negative, got ", of.extents);
  }
  if (const auto found = footprint_of(of, width)) return *found;
  return too_large(of.extents, width);
}

constexpr result<void> check_padding(std::span<const std::int64_t> before, std::span<const std::int64_t> after) {
  for (std::size_t axis = 0; axis < before.size(); ++axis) {
    if (before[axis] >= 0 && after[axis] >= 0) continue;
    return fail(errc::invalid_argument, "padding cannot be negative, got ", before, " before and ", after, " after");
  }
  return {};
}

/// Adds the dense box around a padded tensor that is not empty. `origin` is the index there of its first element.
constexpr result<void> add_padding(footprint& needs, std::span<const std::int64_t> lengths,
                                   std::span<const std::int64_t> before, std::span<const std::int64_t> after,
                                   std::int64_t origin, element_width width) {
  checked count = 1;
  for (std::size_t axis = 0; axis < lengths.size(); ++axis) {
    count = count * (checked(lengths[axis]) + before[axis] + after[axis]);
  }
  const checked bytes = checked_bytes_for(count, width);
  if (!bytes.is_addressable()) return too_large(lengths, width);
  if (width.splits_byte(origin)) return splits_byte("a tensor with this padding", origin);
  needs.allocation = bytes.value;
  needs.origin = width.byte_of(origin);
  return {};
}

/// Fails on a negative extent or padding, and where any size or offset would overflow.
template <class T, layout L>
constexpr result<footprint> measure(const L& of) {
  if constexpr (is_padded_type<L>) HAFT_TRY(check_padding(of.before(), of.after()));
  auto found = measure(axes_of(of).view(), width_of_type<T>);
  if constexpr (is_padded_type<L>) {
    if (found && found->logical != 0) {
      HAFT_TRY(add_padding(*found, of.extents(), of.before(), of.after(), of.origin(), width_of_type<T>));
    }
  }
  return found;
}

/// Where foreign memory has the element at (0, ..., 0) unless the caller says: after any padding, else at its start.
template <layout L>
constexpr std::int64_t default_origin(const footprint& needs) noexcept {
  return is_padded_type<L> ? needs.origin : 0;
}

}  // namespace detail

/// The bytes of the elements alone. Like the two below, it fails on a negative extent and on overflow.
template <class T, layout L>
constexpr result<std::size_t> logical_bytes(const L& of) {
  const auto needs = detail::measure<T>(of);
  HAFT_TRY(needs);
  return static_cast<std::size_t>(needs->logical);
}

/// The bytes from the lowest to the highest that the layout addresses: what foreign memory must have.
template <class T, layout L>
constexpr result<std::size_t> span_bytes(const L& of) {
  const auto needs = detail::measure<T>(of);
  HAFT_TRY(needs);
  return static_cast<std::size_t>(needs->span.end - needs->span.begin);
}

/// The span, and the padding around it if the layout is `padded`: what `allocate` asks for.
template <class T, layout L>
constexpr result<std::size_t> allocation_bytes(const L& of) {
  const auto needs = detail::measure<T>(of);
  HAFT_TRY(needs);
  return static_cast<std::size_t>(needs->allocation);
}

}  // namespace haft
