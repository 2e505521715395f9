// Takes views with any arguments, typed and of an any_tensor, and compares each with what it must be.
#pragma once

#include "block.hpp"
#include "expected_views.hpp"

#include <haft/runtime/access.hpp>
#include <haft/runtime/views.hpp>
#include <haft/view/permute.hpp>

#include <functional>

namespace haft::fuzz {

/// The element of the typed handles, whose rank is 3.
using sample = std::uint16_t;
using typed_view = tensor<sample, strided_nd<3>, sub_view>;

struct type_facts {
  dtype type;
  std::int64_t size;
  std::size_t alignment;
};

inline constexpr std::array<type_facts, 6> some_types{{{dtype::u16, 2, 2},
                                                       {dtype::u8, 1, 1},
                                                       {dtype::i32, 4, 4},
                                                       {dtype::f64, 8, alignof(double)},
                                                       {dtype::long_double, sizeof(long double), alignof(long double)},
                                                       {dtype{200}, 0, 1}}};

/// The memory that a root has now. A `place` in the root or in a view of it lies `base` bytes further on in the block.
struct backing {
  const block* memory = nullptr;
  wide base;
  bool has_address = false;  ///< Not if the root was allocated while it was empty.
};

/// A handle can be mapped just if all its elements are in the memory, and they are then where they must be.
inline void check_handle(input& in, const any_tensor& handle, const place& expected, const backing& now) {
  check_axes(expected, handle.extents(), handle.strides());
  FUZZ_EXPECT(expected.count() == handle.size() && expected.is_dense() == handle.is_dense());
  const place placed = expected.moved(now.base);
  const std::size_t alignment = std::ranges::find(some_types, handle.type(), &type_facts::type)->alignment;
  const bool is_reachable =
      now.memory != nullptr && placed.lies_in(now.memory->size()) && now.memory->is_aligned(placed.first, alignment);
  const auto mapped = map(handle, access::read);
  if (!FUZZ_ACCEPTS(in, mapped, expected.empty() || is_reachable) || expected.empty()) return;
  FUZZ_EXPECT(mapped->data() == now.memory->at(placed.first));
  FUZZ_EXPECT(now.memory->is_aligned(placed.first, handle.memory_info()->alignment));
}

class view_walk {
 public:
  view_walk(input& in, const backing& now, const any_tensor& root, const place& expected)
      : in_(in), now_(now), view_(view(root)), place_(expected) {
    if (in.below(4) == 3) quantize();
  }

  void check() { check(view_, place_, channels_); }

  void step() {
    constexpr std::array steps{&view_walk::slice,     &view_walk::slice_axis, &view_walk::flip,
                               &view_walk::index,     &view_walk::permute,    &view_walk::reshape,
                               &view_walk::broadcast, &view_walk::reinterpret};
    typed_.reset();
    if (view_.type() == dtype::u16 && view_.rank() == 3) {
      if (const auto cast = view_.as<typed_view>()) typed_ = *cast;
    }
    (this->*steps[in_.below(steps.size())])();
  }

 private:
  using rule = std::function<expected::view(const place&)>;
  using outcome = result<any_tensor>;

  struct range {
    std::int64_t origin, count, step;
  };

  /// Gives channel c the scale 1 + c. `channels_` then says which each element has, as `place_` says where it lies.
  void quantize() {
    const std::size_t axis = any_axis();
    if (axis >= place_.rank() || place_.extents[axis] > 40 || place_.empty() || place_.element > 4) return;
    quantization scaled{.axis = static_cast<std::int64_t>(axis)};
    for (std::int64_t c = 0; c < place_.extents[axis]; ++c) scaled.scales.push_back(static_cast<float>(1 + c));
    const auto made = with_quantization(view_, scaled);
    FUZZ_ACCEPTS(in_, made, true);
    view_ = *made;
    channels_ = {place_.element, place_.extents, std::vector<wide>(place_.rank()), 1};
    channels_->strides[axis] = 1;
  }

  void check(const any_tensor& made, const place& where, const expected::view& channels) {
    check_handle(in_, made, where, now_);
    const quantization* const found = made.info().quantization();
    FUZZ_EXPECT((found != nullptr) == channels.has_value());
    if (!channels || where.empty()) return;
    const std::int64_t position = where.any_position(in_);
    const std::int64_t channel = found->axis ? where.indices(position).at(static_cast<std::size_t>(*found->axis)) : 0;
    FUZZ_EXPECT(found->scales.at(static_cast<std::size_t>(channel)) == channels->at(position).as<std::int16_t>());
  }

  void take(const outcome& made, const rule& expect, bool is_exact = true) {
    const expected::view next = expect(place_);
    const expected::view channels = channels_ ? expect(*channels_) : std::nullopt;
    if (!FUZZ_JUDGE(in_, made, next && is_exact, next && (channels || !channels_))) return;
    check(*made, *next, channels);
    view_ = *made;
    place_ = *next;
    channels_ = channels;
  }

  template <class View>
  void compare(const result<View>& made, const rule& expect, bool is_exact = true) {
    const expected::view next = expect(place_);
    if (FUZZ_JUDGE(in_, made, next && is_exact, next.has_value())) check_handle(in_, *made, *next, now_);
  }

  std::size_t any_axis() { return in_.mostly<std::size_t>(in_.below(std::max<std::size_t>(place_.rank(), 1))); }
  std::int64_t extent_of(std::size_t axis) const { return axis < place_.rank() ? place_.extents[axis] : 1; }

  /// Near either end of the axis.
  std::int64_t any_index(std::int64_t extent) {
    const std::int64_t inward = in_.between(0, 40) % std::max<std::int64_t>(extent, 1);
    return in_.flag() && extent != 0 ? extent - 1 - inward : inward;
  }

  range any_range(std::int64_t extent) {
    const std::int64_t origin = any_index(extent);
    const std::int64_t step = std::array{1, 1, 1, -1, 2, -2, 3, 1}[in_.below(8)];
    const std::int64_t most = extent == 0 ? 0 : 1 + (step > 0 ? (extent - 1 - origin) / step : origin / -step);
    const std::int64_t count = in_.flag() ? std::min(most, in_.between(0, 7)) : most;
    return {in_.mostly(origin), in_.mostly(count), in_.mostly(step)};
  }

  longs perhaps_miscounted(longs list) {
    if (in_.wild()) list.resize(in_.below(11), 1);
    return list;
  }

  void slice() {
    longs origin;
    longs counts;
    longs steps;
    for (const std::int64_t extent : place_.extents) {
      const range along = any_range(extent);
      origin.push_back(along.origin);
      counts.push_back(along.count);
      steps.push_back(along.step);
    }
    const rule expect = [&](const place& of) { return expected::slice(of, origin, counts, steps); };
    if (typed_) compare(haft::slice(*typed_, fixed<3>(origin), fixed<3>(counts), fixed<3>(steps)), expect);
    longs& list = *std::array{&origin, &counts, &steps}[in_.below(3)];
    list = perhaps_miscounted(list);
    take(haft::slice(view_, origin, counts, steps), expect);
  }

  void slice_axis() {
    const std::size_t axis = any_axis();
    const range r = any_range(extent_of(axis));
    const rule expect = [&](const place& of) { return expected::slice_axis(of, axis, r.origin, r.count, r.step); };
    if (typed_ && axis == 1) compare(haft::slice<1>(*typed_, r.origin, r.count, r.step), expect);
    take(haft::slice(view_, axis, r.origin, r.count, r.step), expect);
  }

  void flip() {
    const std::size_t axis = any_axis();
    const rule expect = [&](const place& of) { return expected::flip(of, axis); };
    if (typed_ && axis == 1) compare(result<typed_view>(haft::flip<1>(*typed_)), expect);
    take(haft::flip(view_, axis), expect);
  }

  void index() {
    const std::size_t axis = any_axis();
    const std::int64_t position = in_.mostly(any_index(extent_of(axis)));
    const rule expect = [&](const place& of) { return expected::index(of, axis, position); };
    if (typed_ && axis == 1) compare(haft::index<1>(*typed_, position), expect);
    take(haft::index(view_, axis, position), expect);
  }

  void permute() {
    longs order = perhaps_miscounted(any_order(in_, place_.rank()));
    for (std::int64_t& axis : order) axis = in_.mostly(axis);
    const rule expect = [&](const place& of) { return expected::permute(of, order); };
    if (typed_ && order.size() == 3) compare(haft::permute(*typed_, fixed<3>(order)), expect);
    take(haft::permute(view_, order), expect);
  }

  void reshape() {
    auto left = place_.count().as<std::int64_t>();
    longs extents(in_.flag() ? in_.below(10) : 3);
    for (std::size_t axis = extents.size(); axis-- > 0;) {
      const std::int64_t part = in_.flag() ? in_.between(1, 6) : std::max<std::int64_t>(extent_of(any_axis()), 1);
      const std::int64_t extent = axis == 0 ? left : left % part == 0 ? part : 1;
      left /= std::max<std::int64_t>(extent, 1);
      extents[axis] = in_.mostly(extent);
    }
    const rule expect = [&](const place& of) { return expected::reshape(of, extents); };
    const bool is_exact = place_.count() <= expected::reshaped_in_full || place_.is_dense();
    if (typed_ && extents.size() == 3) compare(haft::reshape<3>(*typed_, fixed<3>(extents)), expect, is_exact);
    take(haft::reshape(view_, extents), expect, is_exact && (!channels_ || extents == place_.extents));
  }

  void broadcast() {
    longs extents = any_extents(in_, in_.flag() ? in_.below(3) : 0);
    for (const std::int64_t extent : place_.extents)
      extents.push_back(extent == 1 ? in_.number(0, 5) : in_.mostly(extent));
    extents = perhaps_miscounted(extents);
    const rule expect = [&](const place& of) { return expected::broadcast(of, extents); };
    if (typed_ && extents.size() == 3) compare(haft::broadcast<3>(*typed_, fixed<3>(extents)), expect);
    take(haft::broadcast(view_, extents), expect);
  }

  void reinterpret() {
    const type_facts to = some_types[in_.below(some_types.size())];
    const rule expect = [&](const place& of) -> expected::view {
      const bool is_aligned =
          of.empty() || !now_.has_address || now_.memory->is_aligned(now_.base + of.first, to.alignment);
      return is_aligned ? expected::reinterpret(of, to.size) : std::nullopt;
    };
    if (typed_ && to.type == dtype::u8) compare(haft::reinterpret<std::uint8_t>(*typed_), expect);
    if (typed_ && to.type == dtype::f64) compare(haft::reinterpret<double>(*typed_), expect);
    const outcome made = haft::reinterpret(view_, to.type);
    if (made) channels_.reset();
    take(made, expect);
  }

  input& in_;
  const backing& now_;
  any_tensor view_;
  std::optional<typed_view> typed_;  // the same, where it has that type
  place place_;
  expected::view channels_;
};

}  // namespace haft::fuzz
