// All that a tensor's type says, as a value.
#pragma once

#include <haft/access/scope.hpp>
#include <haft/core/dtype.hpp>
#include <haft/detail/handle/fit.hpp>
#include <haft/layout/axis_order.hpp>
#include <haft/layout/sizes.hpp>
#include <haft/runtime/axis_list.hpp>
#include <haft/runtime/quantization.hpp>

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace haft {
namespace detail {

struct infos;

/// It has no move, so an info that was moved from still has its cover.
struct shared_cover : std::shared_ptr<const byte_cover> {
  shared_cover() = default;
  explicit shared_cover(geometry of) : shared_ptr(std::make_shared<const byte_cover>(of)) {}
  shared_cover(const shared_cover&) = default;
  shared_cover& operator=(const shared_cover&) = default;
  ~shared_cover() = default;
};

}  // namespace detail

/// An element type and extents, and optionally a quantization, names for the axes, and strides or padding. It is
/// row-major and dense unless told otherwise. It is always valid: each `with_...` checks, and gives a new one.
///
/// An extent may be `haft::dynamic` until shapes are inferred. Until then there are no sizes and no strides, and
/// whatever needs them fails as invalid_state.
class tensor_info {
 public:
  /// One `f32`, of rank 0.
  tensor_info() = default;

  /// Fails on a negative extent, on more than `max_rank` of them, and where the size overflows.
  static result<tensor_info> make(dtype type, const axis_list& extents) {
    if (size_of(type) == 0)
      return detail::fail(errc::invalid_argument, "there is no element type ", static_cast<int>(type));
    HAFT_TRY(detail::check_rank(extents));
    tensor_info made;
    made.type_ = type;
    made.axes_ = {{detail::widened(extents.values(), 1), {}}, extents.size()};
    return std::move(made).measured();
  }

  /// Of a typed layout.
  template <element T, layout Layout>
  static result<tensor_info> of(const Layout& given) {
    const auto needs = detail::measure<T>(given);
    HAFT_TRY(needs);
    tensor_info made;
    made.type_ = dtype_of<T>;
    made.axes_ = detail::any_axes::of(detail::axes_of(given).view());
    made.needs_ = *needs;
    if constexpr (detail::packed<T>) made.cover_ = detail::shared_cover(made.axes_.view());
    made.has_strides_ = !detail::is_dense_type<Layout> && !detail::is_padded_type<Layout>;
    if constexpr (detail::is_padded_type<Layout>) {
      made.before_ = detail::widened(given.before(), 0);
      made.after_ = detail::widened(given.after(), 0);
    }
    return made;
  }

  dtype type() const noexcept { return type_; }
  std::size_t rank() const noexcept { return axes_.rank; }
  std::span<const std::int64_t> extents() const noexcept { return axes_.view().extents; }
  /// Whether every extent is known.
  bool is_known() const noexcept { return needs_.has_value(); }
  /// Null unless the integers stand for real numbers. Where the zero points are all equal, it has one.
  const haft::quantization* quantization() const noexcept { return quantization_ ? &*quantization_ : nullptr; }
  /// One letter an axis, or none.
  std::string_view order() const noexcept { return order_.data(); }
  std::span<const std::int64_t> padding_before() const noexcept { return std::span(before_).last(rank()); }
  std::span<const std::int64_t> padding_after() const noexcept { return std::span(after_).last(rank()); }
  bool is_padded() const noexcept { return before_ != no_padding || after_ != no_padding; }

  /// The number of elements.
  result<std::int64_t> size() const {
    return check_known().transform([&] { return axes_.view().count(); });
  }
  /// In elements.
  result<std::vector<std::int64_t>> strides() const { return strides_times(1); }
  /// Fails for a 4-bit type.
  result<std::vector<std::int64_t>> byte_strides() const {
    if (detail::is_packed(type_)) return detail::fail(errc::unsupported, name_of(type_), " has no strides in bytes");
    return strides_times(detail::width_of(type_).unit());
  }

  // The three sizes of a typed layout.
  result<std::size_t> logical_bytes() const {
    return check_known().transform([&] { return static_cast<std::size_t>(needs_->logical); });
  }
  result<std::size_t> span_bytes() const {
    return check_known().transform([&] { return static_cast<std::size_t>(needs_->span.end - needs_->span.begin); });
  }
  result<std::size_t> allocation_bytes() const {
    return check_known().transform([&] { return static_cast<std::size_t>(needs_->allocation); });
  }

  /// Fills in unknown extents. Fails where a known one differs, or the quantization does not fit.
  result<tensor_info> with_extents(const axis_list& inferred) const {
    const auto agree = [](std::int64_t had, std::int64_t given) { return had == dynamic || had == given; };
    if (inferred.size() != rank() ||
        !std::equal(extents().begin(), extents().end(), inferred.values().begin(), agree)) {
      return detail::fail(errc::shape_mismatch, "the extents ", inferred.values(), " do not fit ", to_string());
    }
    tensor_info made = *this;
    made.axes_.all.extents = detail::widened(inferred.values(), 1);
    auto sized = std::move(made).measured();
    return sized && quantization_ ? sized->with_quantization(*quantization_) : sized;
  }

  /// Fails unless `quantize` can write the type, the axis exists and has one scale for each index, every
  /// scale is finite, and every zero point is a value of the type.
  result<tensor_info> with_quantization(haft::quantization given) const {
    auto checked = detail::checked_quantization(std::move(given), type_, extents());
    HAFT_TRY(checked);
    tensor_info made = *this;
    made.quantization_.emplace(std::move(*checked));
    return made;
  }

  tensor_info without_quantization() const {
    tensor_info made = *this;
    made.quantization_.reset();
    return made;
  }

  /// Names the axes, outermost first, with a different letter each: "NHWC". It moves nothing. "" takes the names away.
  result<tensor_info> with_order(std::string_view letters) const {
    if (!letters.empty()) HAFT_TRY(detail::check_one_each("an axis order", letters.size(), rank()));
    for (std::size_t axis = 0; axis < letters.size(); ++axis) {
      if (letters[axis] == '\0' || letters.find(letters[axis]) != axis) {
        return detail::fail(errc::invalid_argument, "the axis order ", letters,
                            " needs a different letter for each axis");
      }
    }
    tensor_info made = *this;
    made.order_ = {};
    letters.copy(made.order_.data(), letters.size());
    return made;
  }
  template <std::size_t Rank>
  result<tensor_info> with_order(const axis_order<Rank>& named) const {
    return with_order(named.name());
  }

  /// Any strides, in elements, in place of any padding.
  result<tensor_info> with_strides(const axis_list& steps) const {
    HAFT_TRY(check_known());
    HAFT_TRY(detail::check_one_each("a list of strides", steps.size(), rank()));
    tensor_info made = *this;
    made.axes_.all.strides = detail::widened(steps.values(), 0);
    made.before_ = made.after_ = no_padding;
    made.has_strides_ = true;
    return std::move(made).measured();
  }

  /// Row-major, with so many unused elements before and after each axis, in place of any strides.
  result<tensor_info> with_padding(const axis_list& before, const axis_list& after) const {
    HAFT_TRY(detail::check_one_each("the padding before", before.size(), rank()));
    HAFT_TRY(detail::check_one_each("the padding after", after.size(), rank()));
    tensor_info made = *this;
    made.before_ = detail::widened(before.values(), 0);
    made.after_ = detail::widened(after.values(), 0);
    made.has_strides_ = false;
    return std::move(made).measured();
  }

  /// Row-major, with no gaps and no padding.
  tensor_info as_dense() const {
    tensor_info made = *this;
    made.before_ = made.after_ = no_padding;
    made.has_strides_ = false;
    return *std::move(made).measured();  // it takes the bytes of the elements, which have been measured
  }

  /// For people: "u8 [1, ?, ?, 3] NHWC, quantized".
  std::string to_string() const {
    std::string text = detail::join(name_of(type_), " ", list_text(extents()));
    if (!order().empty()) text += detail::join(" ", order());
    if (is_known() && !axes_.view().is_dense()) text += detail::join(", strides ", axes_.view().strides);
    return quantization_ ? text + ", quantized" : text;
  }

  friend bool operator==(const tensor_info& a, const tensor_info& b) noexcept {
    const auto strides = [](const tensor_info& of) { return detail::widened(of.axes_.view().strides, 0); };
    return a.type_ == b.type_ && a.rank() == b.rank() && a.axes_.all.extents == b.axes_.all.extents &&
           strides(a) == strides(b) && a.before_ == b.before_ && a.after_ == b.after_ && a.order_ == b.order_ &&
           a.quantization_.get() == b.quantization_.get();
  }

 private:
  friend detail::infos;

  static constexpr detail::values<max_rank> no_padding{};

  static std::string list_text(std::span<const std::int64_t> list) {
    std::string text;
    for (const std::int64_t value : list) {
      text += detail::join(text.empty() ? "" : ", ", value == dynamic ? "?" : detail::join(value));
    }
    return detail::join("[", text, "]");
  }

  result<void> check_known() const {
    if (is_known()) return {};
    return detail::fail(errc::invalid_state, to_string(), " has no size while an extent is unknown; see with_extents");
  }

  result<std::vector<std::int64_t>> strides_times(std::int64_t factor) const {
    HAFT_TRY(check_known());
    std::vector<std::int64_t> list;
    for (const std::int64_t stride : axes_.view().strides) list.push_back(detail::times(stride, factor));
    return list;
  }

  /// Checks the layout, and works out the strides and sizes that follow from it.
  result<tensor_info> measured() && {
    HAFT_TRY(detail::check_padding(padding_before(), padding_after()));
    for (const std::int64_t extent : extents()) {
      if (extent >= 0 || extent == dynamic) continue;
      return detail::fail(errc::invalid_argument, "an extent cannot be negative, got ", list_text(extents()),
                          "; one that is not known is haft::dynamic");
    }
    needs_.reset();
    if (detail::count_dynamic(axes_.all.extents) != 0) return std::move(*this);

    const padded_nd<max_rank> box(detail::from_all{}, axes_.all.extents, before_, after_);
    if (!has_strides_) axes_.all.strides = box.strides();
    auto needs = detail::measure(axes_.view(), detail::width_of(type_));
    HAFT_TRY(needs);
    if (is_padded() && needs->logical != 0) {
      HAFT_TRY(detail::add_padding(*needs, extents(), padding_before(), padding_after(), box.origin(),
                                   detail::width_of(type_)));
    }
    if (detail::is_packed(type_)) cover_ = detail::shared_cover(axes_.view());
    needs_ = *needs;
    return std::move(*this);
  }

  detail::optional_quantization quantization_;  // first, so that an assignment that throws changes nothing
  detail::any_axes axes_;
  std::optional<detail::footprint> needs_ = detail::footprint{4, {0, 4}, 4, 0};  // none while an extent is unknown
  detail::shared_cover cover_;                                                   // of a known tensor of 4-bit elements
  dtype type_ = dtype::f32;
  bool has_strides_ = false;  // else they follow from the extents and the padding
  std::array<char, max_rank + 1> order_{};
  detail::values<max_rank> before_{};
  detail::values<max_rank> after_{};
};

namespace detail {

/// The way in for haft's own functions.
struct infos {
  static const any_axes& axes(const tensor_info& of) noexcept { return of.axes_; }
  static std::string list_text(std::span<const std::int64_t> list) { return tensor_info::list_text(list); }

  /// Of a known tensor, as the typed functions of these names give them.
  static geometry device_layout(const tensor_info& of) noexcept {
    return of.cover_ ? of.cover_->view() : of.axes_.view();
  }
  static access_mode mode_for(const tensor_info& of, access_mode mode) noexcept {
    return of.cover_ ? detail::mode_for(*of.cover_, mode) : mode;
  }

  static result<footprint> measure(const tensor_info& of) {
    return of.check_known().transform([&] { return *of.needs_; });
  }

  static result<requirement> requirement_of(const tensor_info& of, std::optional<std::int64_t> origin) {
    HAFT_TRY(of.check_known());
    return detail::requirement_of(*of.needs_, width_of(of.type_), facts_of(of.type_).alignment, origin,
                                  of.is_padded() ? of.needs_->origin : 0);
  }

  /// Of a view.
  static result<tensor_info> strided(dtype type, const any_axes& layout, std::string_view order,
                                     std::optional<quantization> quantized) {
    tensor_info made;
    made.type_ = type;
    made.axes_ = layout;
    made.has_strides_ = true;
    order.copy(made.order_.data(), max_rank);
    auto sized = std::move(made).measured();
    return sized && quantized ? sized->with_quantization(std::move(*quantized)) : sized;
  }
};

}  // namespace detail
}  // namespace haft
