// A layout as a caller might describe it, and what it must mean.
#pragma once

#include "view_walk.hpp"

#include <list>

namespace haft::fuzz {

enum class layout_kind { dense, strided, padded };

struct description {
  type_facts element;
  layout_kind kind;
  longs extents{};
  longs strides{};
  longs before{};
  longs after{};

  static description any(input& in, type_facts element, layout_kind kind, const longs& extents) {
    description made{element, kind, extents};
    if (kind == layout_kind::strided) made.strides = any_strides(in, extents);
    for (std::size_t axis = 0; axis < extents.size() && kind == layout_kind::padded; ++axis) {
      made.before.push_back(in.number(0, 2));
      made.after.push_back(in.number(0, 2));
    }
    if (in.wild() && !extents.empty() && made.is_valid() && !made.elements().empty()) made.stretch(in);
    return made;
  }

  /// With the element at (0, ..., 0) at byte 0.
  place elements() const {
    place made = place::row_major(element.size, extents);
    for (std::size_t axis = 0; axis < strides.size(); ++axis) made.strides[axis] = wide(strides[axis]) * element.size;
    for (std::size_t axis = 0; axis < before.size(); ++axis) made.strides[axis] = box_bytes(axis + 1);
    return made;
  }

  wide allocation() const {
    const place all = elements();
    return kind == layout_kind::padded && !all.empty() ? box_bytes(0) : all.end() - all.begin();
  }

  /// Of the element at (0, ..., 0) in an allocation.
  wide origin() const {
    const place all = elements();
    wide bytes;
    for (std::size_t axis = 0; axis < before.size() && !all.empty(); ++axis) bytes += all.strides[axis] * before[axis];
    return bytes - all.begin();
  }

  bool is_valid() const {
    return element.size != 0 && extents.size() <= 8 && !has_negative(before) && !has_negative(after) &&
           elements().is_valid() && allocation() <= PTRDIFF_MAX;
  }

 private:
  /// Makes the outermost axis reach as far as can be addressed, or a step further.
  void stretch(input& in) {
    const std::int64_t room = PTRDIFF_MAX - allocation().as<std::int64_t>();
    const std::int64_t step = kind == layout_kind::strided ? std::max<std::int64_t>(extents[0] - 1, 1) * element.size
                                                           : elements().strides[0].as<std::int64_t>();
    std::int64_t& value = kind == layout_kind::strided  ? strides[0]
                          : kind == layout_kind::padded ? (in.flag() ? after : before)[0]
                                                        : extents[0];
    const wide more = wide(room / step) + in.between(-1, 1);
    value = (value < 0 ? value - more : value + more).as<std::int64_t>();
  }

  wide box_bytes(std::size_t first_axis) const {
    wide bytes = element.size;
    for (std::size_t axis = first_axis; axis < extents.size(); ++axis) {
      bytes *= wide(extents[axis]) + before[axis] + after[axis];
    }
    return bytes;
  }
};

/// Memory that mostly just suits a description, and the origin to give with it.
struct offer {
  std::optional<std::int64_t> origin;
  place placed;
  const block& memory;

  static offer any(input& in, const description& given, wide slack, std::size_t unit, std::list<block>& blocks) {
    const std::int64_t size = given.element.size;
    std::optional<std::int64_t> origin;
    if (in.below(4) != 3) origin = in.mostly(wide(given.origin().as<std::int64_t>() / size) + in.below(4));
    const wide first = origin ? wide(*origin) * size : given.kind == layout_kind::padded ? given.origin() : 0;
    const place placed = given.elements().moved(first);
    const auto bytes = in.mostly<std::size_t>(placed.end() + slack + (in.flag() ? in.below(256) : 0));
    const std::size_t skew = in.flag() ? in.below(64) : 0;
    return {origin, placed, blocks.emplace_back(bytes / unit * unit, skew / unit * unit)};
  }

  bool suits(std::size_t alignment, wide slack = 0) const {
    return placed.empty() ||
           (placed.lies_in(wide(memory.size()) - slack) && memory.is_aligned(placed.first, alignment));
  }
};

// The two ways to hand a description to haft.

template <layout_kind Kind>
struct typed_calls {
  using held = sample;

  static description any(input& in) { return description::any(in, some_types[0], Kind, any_extents(in, 3)); }
  static description another(input& in, const description& /*like*/) { return any(in); }

  static auto layout(const description& given) {
    if constexpr (Kind == layout_kind::dense) {
      return dense_nd<3>(fixed<3>(given.extents));
    } else if constexpr (Kind == layout_kind::strided) {
      return strided_nd<3>(fixed<3>(given.extents), fixed<3>(given.strides));
    } else {
      return padded_nd<3>(fixed<3>(given.extents), fixed<3>(given.before), fixed<3>(given.after));
    }
  }
  /// A typed layout is checked only where it is used.
  static auto describe(input& /*in*/, const description& given) { return std::optional(layout(given)); }

  static auto unallocated(const auto& of, const allocate_options& options) {
    return haft::unallocated<sample>(of, options);
  }
  static auto unbound(const auto& of) { return haft::unbound<sample>(of); }
  static auto sizes(const auto& of) {
    return std::array{logical_bytes<sample>(of), span_bytes<sample>(of), allocation_bytes<sample>(of)};
  }
};

struct any_calls {
  using held = std::byte;

  static description any(input& in) {
    const type_facts element = some_types[in.flag() ? in.below(some_types.size()) : 0];
    return another(in, {element, layout_kind::dense});
  }
  static description another(input& in, const description& like) {
    const auto kind = static_cast<layout_kind>(in.below(3));
    return description::any(in, like.element, kind, any_extents(in, in.flag() ? in.below(10) : 3));
  }

  /// Some extents are at first unknown.
  static std::optional<tensor_info> describe(input& in, const description& given) {
    longs early = given.extents;
    if (given.kind != layout_kind::strided && !early.empty() && in.flag()) early[in.below(early.size())] = dynamic;
    auto made = tensor_info::make(given.element.type, early);
    if (made && given.kind == layout_kind::strided) made = made->with_strides(given.strides);
    if (made && given.kind == layout_kind::padded) made = made->with_padding(given.before, given.after);
    if (made && early != given.extents) made = made->with_extents(given.extents);
    const auto known = made.and_then([](const tensor_info& info) { return info.size(); });
    if (!FUZZ_ACCEPTS(in, known, given.is_valid())) return {};
    FUZZ_EXPECT(*made->as_dense().allocation_bytes() == *made->logical_bytes() && !made->to_string().empty());
    return *made;
  }

  static auto unallocated(const tensor_info& of, const allocate_options& options) {
    return haft::unallocated(of, options);
  }
  static auto unbound(const tensor_info& of) { return haft::unbound(of); }
  static auto sizes(const tensor_info& of) {
    return std::array{of.logical_bytes(), of.span_bytes(), of.allocation_bytes()};
  }
};

}  // namespace haft::fuzz
