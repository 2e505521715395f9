// The three sizes of a layout, and the one check that every handle's layout has passed.
#pragma once

#include <haft/core/result.hpp>
#include <haft/layout/layout.hpp>
#include <haft/layout/padded.hpp>

#include <optional>
#include <span>

namespace haft {
namespace detail {

/// A layout's needs in bytes.
struct footprint {
  std::int64_t logical = 0;     // the elements alone
  reach span;                   // lowest to highest addressed byte, from the element at (0, ..., 0)
  std::int64_t allocation = 0;  // the span and any padding
  std::int64_t origin = 0;      // of the element at (0, ..., 0) in that allocation
};

[[gnu::cold]] inline error too_large(std::span<const std::int64_t> lengths, std::size_t element_bytes) {
  return fail(errc::overflow, "a tensor of extents ", lengths, " with ", element_bytes,
              "-byte elements spans more than the ", PTRDIFF_MAX, " bytes that can be addressed");
}

/// For extents that are not negative. Gives nothing on overflow.
constexpr std::optional<footprint> footprint_of(geometry of, std::size_t element_bytes) noexcept {
  if (of.empty()) return footprint{};
  const checked size = static_cast<std::int64_t>(element_bytes);
  checked logical = size;
  checked begin = 0;
  checked end = size;
  for (std::size_t axis = 0; axis < of.rank(); ++axis) {
    logical = logical * of.extents[axis];
    checked& side = of.strides[axis] < 0 ? begin : end;
    side = side + checked(of.extents[axis] - 1) * of.strides[axis] * size;
  }
  const checked span = end - begin;
  if (!logical.is_addressable() || !span.is_addressable()) return std::nullopt;
  return footprint{logical.value, {begin.value, end.value}, span.value, -begin.value};
}

constexpr result<footprint> measure(geometry of, std::size_t element_bytes) {
  for (const std::int64_t extent : of.extents) {
    if (extent < 0) return fail(errc::invalid_argument, "an extent cannot be negative, got ", of.extents);
  }
  if (const auto found = footprint_of(of, element_bytes)) return *found;
  return too_large(of.extents, element_bytes);
}

constexpr result<void> check_padding(std::span<const std::int64_t> before, std::span<const std::int64_t> after) {
  for (std::size_t axis = 0; axis < before.size(); ++axis) {
    if (before[axis] >= 0 && after[axis] >= 0) continue;
    return fail(errc::invalid_argument, "padding cannot be negative, got ", before, " before and ", after, " after");
  }
  return {};
}

/// The bytes of the dense box around a padded tensor.
constexpr result<std::int64_t> padded_bytes(std::span<const std::int64_t> lengths, std::span<const std::int64_t> before,
                                            std::span<const std::int64_t> after, std::size_t element_bytes) {
  checked bytes = static_cast<std::int64_t>(element_bytes);
  for (std::size_t axis = 0; axis < lengths.size(); ++axis) {
    bytes = bytes * (checked(lengths[axis]) + before[axis] + after[axis]);
  }
  if (!bytes.is_addressable()) return too_large(lengths, element_bytes);
  return bytes.value;
}

/// Fails on a negative extent or padding, and where any size or offset would overflow.
template <class T, layout L>
constexpr result<footprint> measure(const L& of) {
  if constexpr (is_padded_type<L>) HAFT_TRY(check_padding(of.before(), of.after()));
  auto found = measure(axes_of(of).view(), sizeof(T));
  if constexpr (is_padded_type<L>) {
    if (found && found->logical != 0) {
      const auto bytes = padded_bytes(of.extents(), of.before(), of.after(), sizeof(T));
      HAFT_TRY(bytes);
      found->allocation = *bytes;
      found->origin = of.origin() * static_cast<std::int64_t>(sizeof(T));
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
