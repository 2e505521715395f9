// The views of <haft/view/>, of an `any_tensor`. The names of axes and a quantization follow the elements.
#pragma once

#include <haft/detail/erased/any_handles.hpp>
#include <haft/view/reshape.hpp>
#include <haft/view/slice.hpp>

#include <algorithm>
#include <string>

namespace haft {
namespace detail {

/// A view in the making.
struct view_parts {
  explicit view_parts(const any_tensor& of)
      : type(of.type()), layout(infos::axes(of.info())), order(of.info().order()) {
    if (of.info().quantization() != nullptr) quantized = *of.info().quantization();
  }

  dtype type;
  any_axes layout;
  std::string order;
  std::optional<quantization> quantized;

  /// The axis that the quantization runs along, if any.
  std::optional<std::size_t> channel_axis() const noexcept {
    if (!quantized || !quantized->axis) return std::nullopt;
    return static_cast<std::size_t>(*quantized->axis);
  }

  void shift_channel_axis(std::int64_t by) { quantized->axis = *quantized->axis + by; }

  void keep_one_channel(std::int64_t channel) {
    quantized = channels_of(*quantized, channel, 1, 1);
    quantized->axis.reset();
  }

  result<any_tensor> of(const any_tensor& parent, std::int64_t first = 0) {
    HAFT_TRY(any_handles::check_live(parent));
    auto info = infos::strided(type, layout, order, std::move(quantized));
    HAFT_TRY(info);
    HAFT_TRY(check_view_start(layout.view(), first, width_of(parent.type())));
    return any_handles::make_view(parent, std::move(*info), first);
  }
};

inline result<void> check_axis(const any_tensor& of, std::size_t axis) {
  if (axis < of.rank()) return {};
  return fail(errc::invalid_argument, "there is no axis ", axis, " in a tensor of extents ", of.extents());
}

inline result<tensor_info> known_shape(dtype type, const axis_list& lengths) {
  auto shape = tensor_info::make(type, lengths);
  if (shape) HAFT_TRY(shape->size());
  return shape;
}

/// The axis of `to` that steps through the same elements as `axis` of `from` does, if there is one.
inline std::optional<std::int64_t> same_axis(std::span<const std::int64_t> from, std::size_t axis,
                                             std::span<const std::int64_t> to) noexcept {
  const auto outer = [](std::span<const std::int64_t> extents, std::size_t count) {
    return geometry{extents.first(count), {}}.count();
  };
  for (std::size_t other = 0; other < to.size(); ++other) {
    if (to[other] == from[axis] && outer(to, other) == outer(from, axis)) return to_index(other);
  }
  return std::nullopt;
}

}  // namespace detail

inline any_tensor view(const any_tensor& parent) { return detail::any_handles::make_view(parent, parent.info()); }

inline any_tensor read_only(const any_tensor& parent) {
  return detail::any_handles::make_view(parent, parent.info(), 0, false);
}

/// The integers of a quantized tensor as plain ones.
inline any_tensor without_quantization(const any_tensor& parent) {
  return detail::any_handles::make_view(parent, parent.info().without_quantization());
}

/// The same integers, standing for real numbers. Fails as `tensor_info::with_quantization` does.
inline result<any_tensor> with_quantization(const any_tensor& parent, quantization given) {
  HAFT_TRY(detail::any_handles::check_live(parent));
  return parent.info().with_quantization(std::move(given)).transform([&](tensor_info info) {
    return detail::any_handles::make_view(parent, std::move(info));
  });
}

/// The same axes with names, or with "" without.
inline result<any_tensor> with_order(const any_tensor& parent, std::string_view letters) {
  HAFT_TRY(detail::any_handles::check_live(parent));
  return parent.info().with_order(letters).transform(
      [&](tensor_info info) { return detail::any_handles::make_view(parent, std::move(info)); });
}

template <std::size_t Rank>
result<any_tensor> with_order(const any_tensor& parent, const axis_order<Rank>& named) {
  return with_order(parent, named.name());
}

/// `lengths` elements along each axis, `steps` apart. A negative step walks back from the origin.
inline result<any_tensor> slice(const any_tensor& parent, const axis_list& origin, const axis_list& lengths,
                                const axis_list& steps) {
  HAFT_TRY(detail::check_one_each("a slice's origin", origin.size(), parent.rank()));
  HAFT_TRY(detail::check_one_each("a slice's list of extents", lengths.size(), parent.rank()));
  HAFT_TRY(detail::check_one_each("a slice's list of steps", steps.size(), parent.rank()));
  detail::view_parts parts(parent);
  const auto first =
      detail::cut(parts.layout.extents(), parts.layout.strides(), origin.values(), lengths.values(), steps.values());
  HAFT_TRY(first);
  if (const auto axis = parts.channel_axis()) {
    parts.quantized =
        detail::channels_of(*parts.quantized, origin.values()[*axis], lengths.values()[*axis], steps.values()[*axis]);
  }
  return parts.of(parent, *first);
}

/// A box: `slice(image, {top, left, 0}, {rows, columns, 3})`.
inline result<any_tensor> slice(const any_tensor& parent, const axis_list& origin, const axis_list& lengths) {
  const auto ones = detail::filled<max_rank>(1);
  return slice(parent, origin, lengths, std::span(ones).first(parent.rank()));
}

/// A range of one axis; the others stay as they are: `slice(image, 0, top, rows)`.
template <detail::integer Step = int>
result<any_tensor> slice(const any_tensor& parent, std::size_t axis, detail::integer auto origin,
                         detail::integer auto extent, Step step = 1) {
  HAFT_TRY(detail::check_axis(parent, axis));
  const auto with = [&](detail::values<max_rank> list, auto value) {
    list[max_rank - parent.rank() + axis] = detail::to_index(value);
    return axis_list(std::span(list).last(parent.rank()));
  };
  return slice(parent, with({}, origin), with(detail::widened(parent.extents(), 1), extent),
               with(detail::filled<max_rank>(1), step));
}

/// One axis backwards.
inline result<any_tensor> flip(const any_tensor& parent, std::size_t axis) {
  HAFT_TRY(detail::check_axis(parent, axis));
  const std::int64_t extent = parent.extents()[axis];
  return slice(parent, axis, std::max<std::int64_t>(extent - 1, 0), extent, -1);
}

/// One position of an axis, which is dropped.
inline result<any_tensor> index(const any_tensor& parent, std::size_t axis, std::int64_t position) {
  HAFT_TRY(detail::check_axis(parent, axis));
  HAFT_TRY(detail::check_slice(axis, parent.extents()[axis], position, 1, 1));
  detail::view_parts parts(parent);
  const auto rest = detail::without_axis(parts.layout.all, parts.layout.slot(axis));
  parts.layout = {detail::any_axes::of(rest.view()).all, parent.rank() - 1};
  if (!parts.order.empty()) parts.order.erase(axis, 1);
  if (parts.channel_axis() == axis) {
    parts.keep_one_channel(position);
  } else if (parts.channel_axis() > axis) {
    parts.shift_channel_axis(-1);
  }
  return parts.of(parent, detail::times(position, parent.strides()[axis]));
}

/// A new axis of extent 1, at this position. It has no name, so the others lose theirs.
inline result<any_tensor> unsqueeze(const any_tensor& parent, std::size_t axis) {
  if (axis > parent.rank() || parent.rank() == max_rank) {
    return detail::fail(errc::invalid_argument, "cannot add an axis at position ", axis, " to the extents ",
                        parent.extents(), ": a tensor has at most ", max_rank,
                        " axes, and the last position is its rank");
  }
  detail::view_parts parts(parent);
  ++parts.layout.rank;  // which takes in an outermost axis of extent 1
  for (const auto list : {parts.layout.extents(), parts.layout.strides()}) {
    std::rotate(list.begin(), list.begin() + 1, list.begin() + static_cast<std::ptrdiff_t>(axis) + 1);
  }
  parts.order.clear();
  if (parts.channel_axis() >= axis) parts.shift_channel_axis(1);
  return parts.of(parent);
}

/// Axis i of the view is axis `order[i]` of the parent.
inline result<any_tensor> permute(const any_tensor& parent, const axis_list& order) {
  if (order.size() != parent.rank() || !detail::is_permutation(order.values())) {
    return detail::fail(errc::invalid_argument, "the order ", order.values(), " does not have each of ", parent.rank(),
                        " axes exactly once");
  }
  detail::view_parts parts(parent);
  const auto channel_axis = parts.channel_axis();
  for (std::size_t axis = 0; axis < parent.rank(); ++axis) {
    const auto old = static_cast<std::size_t>(order.values()[axis]);
    parts.layout.extents()[axis] = parent.extents()[old];
    parts.layout.strides()[axis] = parent.strides()[old];
    if (!parts.order.empty()) parts.order[axis] = parent.info().order()[old];
    if (channel_axis == old) parts.quantized->axis = detail::to_index(axis);
  }
  return parts.of(parent);
}

/// `permute` by names: `reorder(frame, "NCHW")`. Fails unless the parent's axes have these letters.
inline result<any_tensor> reorder(const any_tensor& parent, std::string_view letters) {
  const std::string_view present = parent.info().order();
  if (letters.size() != parent.rank() || present.size() != parent.rank() ||
      !std::is_permutation(letters.begin(), letters.end(), present.begin())) {
    return detail::fail(errc::invalid_argument, "the axes of ", parent.info().to_string(),
                        " cannot be put in the order ", letters, ": they need the same letters");
  }
  detail::values<max_rank> order{};
  for (std::size_t axis = 0; axis < letters.size(); ++axis) order[axis] = detail::to_index(present.find(letters[axis]));
  return permute(parent, std::span(order).first(letters.size()));
}

template <std::size_t Rank>
result<any_tensor> reorder(const any_tensor& parent, const axis_order<Rank>& named) {
  return reorder(parent, named.name());
}

/// The same elements, in row-major order, under other extents, whose axes have no names. It never copies. It fails
/// where that would be needed, and where it would split or merge the axis of a quantization.
inline result<any_tensor> reshape(const any_tensor& parent, const axis_list& lengths) {
  const auto shape = detail::known_shape(parent.type(), lengths);
  HAFT_TRY(shape);
  detail::view_parts parts(parent);
  parts.layout = detail::infos::axes(*shape);
  parts.order.clear();
  HAFT_TRY(detail::plan_reshape(detail::infos::axes(parent.info()).view(), lengths.values(), parts.layout.strides(),
                                detail::width_of(parent.type())));
  if (const auto axis = parts.channel_axis(); axis && parent.extents()[*axis] == 1) {
    parts.keep_one_channel(0);
  } else if (axis) {
    parts.quantized->axis = detail::same_axis(parent.extents(), *axis, lengths.values());
    if (!parts.quantized->axis) {
      return detail::fail(errc::invalid_argument, "to reshape ", parent.extents(), " to ", lengths.values(),
                          " would split or merge axis ", *axis, ", which has a scale for each index");
    }
  }
  return parts.of(parent);
}

/// Repeats the parent by NumPy's rule. Such a view can be copied from, but not to. New axes take the names away.
inline result<any_tensor> broadcast(const any_tensor& parent, const axis_list& lengths) {
  const auto shape = detail::known_shape(parent.type(), lengths);
  HAFT_TRY(shape);
  if (!detail::can_repeat(parent.extents(), lengths.values())) {
    return detail::fail(errc::shape_mismatch, "cannot broadcast ", parent.extents(), " to ", lengths.values(),
                        ": each extent, matched from the innermost, must be 1 or stay the same");
  }
  detail::view_parts parts(parent);
  parts.layout = {detail::repeated(parts.layout.all, detail::widened(lengths.values(), 1)), lengths.size()};
  if (lengths.size() != parent.rank()) parts.order.clear();
  if (const auto axis = parts.channel_axis(); axis && parent.extents()[*axis] == 1) {
    parts.keep_one_channel(0);
  } else if (axis) {
    parts.shift_channel_axis(detail::to_index(lengths.size() - parent.rank()));
  }
  return parts.of(parent);
}

/// The same bytes as elements of another type, which are not quantized. Where the size differs, the innermost axis must
/// have stride 1, and its extent is scaled.
inline result<any_tensor> reinterpret(const any_tensor& parent, dtype type) {
  HAFT_TRY(tensor_info::make(type, {}));
  const detail::element_width from = detail::width_of(parent.type());
  const detail::element_width to = detail::width_of(type);
  detail::view_parts parts(parent);
  parts.type = type;
  parts.quantized.reset();
  if (from != to) {
    if (parent.rank() == 0) {
      return detail::fail(errc::invalid_argument, "a rank-0 tensor has no axis to rescale; reshape it to {1} first");
    }
    HAFT_TRY(detail::check_rescale(parts.layout.view(), from, to));
    parts.layout.all = detail::rescaled(parts.layout.all, from.bits, to.bits);
  }
  auto made = parts.of(parent);
  if (!made || made->empty()) return made;
  HAFT_TRY(detail::check_first_element(made->memory_info(), detail::facts_of(type).alignment));
  return made;
}

}  // namespace haft
