// Padding around the two innermost axes, as a backend's kernels ask for it.
#pragma once

#include <haft/runtime/tensor_info.hpp>

#include <algorithm>
#include <cstdint>

namespace haft {

/// Unused elements around the two innermost axes. A tensor of rank 1 has only `left` and `right`.
struct border {
  std::int64_t top = 0;
  std::int64_t bottom = 0;
  std::int64_t left = 0;
  std::int64_t right = 0;

  friend bool operator==(const border&, const border&) = default;
};

namespace detail {

// Among `max_rank` values.
inline constexpr std::size_t row_slot = max_rank - 2;
inline constexpr std::size_t column_slot = max_rank - 1;

inline border border_of(const tensor_info& info) noexcept {
  const auto before = widened(info.padding_before(), 0);
  const auto after = widened(info.padding_after(), 0);
  return {before[row_slot], after[row_slot], before[column_slot], after[column_slot]};
}

/// A view has its parent's border along each axis that still steps as the parent's does.
inline border border_of_view(border kept, const tensor_info& parent, const tensor_info& view) noexcept {
  if (width_of(parent.type()) != width_of(view.type())) return {};
  const auto& from = infos::axes(parent).all.strides;
  const auto& to = infos::axes(view).all.strides;
  if (from[row_slot] != to[row_slot]) kept.top = kept.bottom = 0;
  if (from[column_slot] != to[column_slot]) kept.left = kept.right = 0;
  return kept;
}

/// Without the sides that a tensor of this rank lacks.
inline border border_for_rank(border wanted, std::size_t rank) noexcept {
  if (rank < 2) wanted.top = wanted.bottom = 0;
  return rank == 0 ? border{} : wanted;
}

inline values<4> sides_of(const border& edges) noexcept { return {edges.top, edges.bottom, edges.left, edges.right}; }

inline bool covers(const border& given, const border& wanted) noexcept {
  return given.top >= wanted.top && given.bottom >= wanted.bottom && given.left >= wanted.left &&
         given.right >= wanted.right;
}

/// Row-major, with the info's padding raised to the border.
inline result<tensor_info> with_border(const tensor_info& info, const border& edges) {
  auto before = widened(info.padding_before(), 0);
  auto after = widened(info.padding_after(), 0);
  before[row_slot] = std::max(before[row_slot], edges.top);
  before[column_slot] = std::max(before[column_slot], edges.left);
  after[row_slot] = std::max(after[row_slot], edges.bottom);
  after[column_slot] = std::max(after[column_slot], edges.right);
  return info.with_padding(std::span(before).last(info.rank()), std::span(after).last(info.rank()));
}

/// The bytes of a known tensor's span and of a border that it has, from its element at (0, ..., 0).
inline reach span_with_border(const tensor_info& info, const border& edges) noexcept {
  const any_axes& layout = infos::axes(info);
  const auto index = [&](std::int64_t elements, std::int64_t rows, std::int64_t columns) {
    return elements + (rows * layout.all.strides[row_slot]) + (columns * layout.all.strides[column_slot]);
  };
  const reach span = layout.view().span();
  const element_width width = width_of(info.type());
  return {width.byte_of(index(span.begin, -edges.top, -edges.left)),
          width.bytes_for(index(span.end, edges.bottom, edges.right))};
}

}  // namespace detail
}  // namespace haft
