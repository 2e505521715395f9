// A memory group on any device, of tensors whose types are values.
#pragma once

#include <haft/detail/erased/erased_group.hpp>
#include <haft/memory/group.hpp>
#include <haft/runtime/views.hpp>

#include <memory>
#include <optional>
#include <vector>

namespace haft {
namespace detail {

class joint_acquire;
class joint_release;

}  // namespace detail

/// A `memory_group` with its device as a value, and the same members. A copy is another handle to the same group.
class any_group {
 public:
  /// Takes over a typed group, with any tensors that it has.
  template <device Device>
  any_group(memory_group<Device>&& group)
      : table_(&detail::table_of<Device>), group_(std::make_shared<detail::group_on<Device>>(std::move(group))) {}

  // There is no move, so that a handle is never left without a group.
  any_group(const any_group&) = default;
  any_group& operator=(const any_group&) = default;
  ~any_group() = default;

  result<any_tensor> add(const tensor_info& info, std::optional<lifetime> steps = {},
                         pooled_options options = {}) const {
    const auto needs = detail::infos::measure(info);
    HAFT_TRY(needs);
    HAFT_TRY(detail::check_alignment_request(options.alignment));
    options.alignment = std::max(options.alignment, std::bit_floor(size_of(info.type())));
    tensor_info copied = info;  // these two first, since they may throw
    detail::library_tie tie(library_);
    auto holder = group_->add(*needs, steps, options);
    HAFT_TRY(holder);
    return detail::any_handles::make(*table_, std::move(*holder), std::move(copied), true, std::move(tie));
  }

  /// The element type stays. Other copies of the handle keep their info, as views do, and edges need `reconnect`.
  result<void> resize(any_tensor& root, const tensor_info& next) const {
    HAFT_TRY(check_root(root, "only the tensor that add() gave is resized"));
    if (next.type() != root.type()) {
      return detail::fail(errc::invalid_argument, "cannot resize ", root.info().to_string(), " to ", next.to_string(),
                          "; for another element type add a tensor");
    }
    const auto needs = detail::infos::measure(next);
    HAFT_TRY(needs);
    tensor_info copied = next;  // first, since that may throw
    detail::any_holder holder = detail::any_handles::holder(root);
    HAFT_TRY_ASSIGN(holder.offset, group_->resize(holder, *detail::infos::measure(root.info()), *needs));
    detail::any_handles::replace(root, std::move(holder), std::move(copied));
    return {};
  }
  template <class T, class Layout, class Device>
  result<void> resize(tensor<T, Layout, pooled, Device>& root, const std::type_identity_t<Layout>& next) const {
    const auto info = tensor_info::of<T>(next);
    HAFT_TRY(info);
    any_tensor erased = as_root(root);
    HAFT_TRY(resize(erased, *info));
    return root.resize(next);
  }

  /// Either may be a typed root too.
  template <class Part, class Whole>
  result<void> put_inside(const Part& part, const Whole& whole, std::size_t offset = 0) const {
    constexpr const char* rule =
        "only tensors that add() gave lie inside each other; give the root, and an offset in bytes";
    const any_tensor inner = as_root(part);
    const any_tensor outer = as_root(whole);
    HAFT_TRY(check_root(inner, rule));
    HAFT_TRY(check_root(outer, rule));
    return group_->put_inside(detail::any_handles::holder(inner), detail::any_handles::holder(outer), offset);
  }

  result<void> used_during(const any_tensor& which, lifetime steps) const {
    return declare(which, detail::declaration::used_during, steps);
  }
  result<void> used_at(const any_tensor& which, std::int64_t step) const {
    return used_during(which, {step, step == INT64_MAX ? step : step + 1});
  }
  result<void> start(const any_tensor& root) const { return declare_root(root, detail::declaration::start); }
  result<void> end(const any_tensor& root) const { return declare_root(root, detail::declaration::end); }
  // A typed root, which would convert to a view.
  template <class T, class Layout, class Device>
  result<void> start(const tensor<T, Layout, pooled, Device>& root) const {
    return declare(root, detail::declaration::start);
  }
  template <class T, class Layout, class Device>
  result<void> end(const tensor<T, Layout, pooled, Device>& root) const {
    return declare(root, detail::declaration::end);
  }
  result<void> used_now(const any_tensor& which) const { return declare(which, detail::declaration::used_now); }
  result<void> pin(const any_tensor& which) const { return declare(which, detail::declaration::pin); }

  result<std::size_t> index_of(const any_tensor& which) const {
    HAFT_TRY(check_member(which));
    return group_->index_of(detail::any_handles::holder(which));
  }
  result<std::vector<buffer_request>> requests() const { return group_->requests(); }
  result<arena_plan> plan(const plan_options& options) const { return group_->plan(&options); }
  result<arena_plan> plan() const { return group_->plan(nullptr); }
  result<void> use_plan(const arena_plan& given) const { return group_->use_plan(given); }

  result<void> acquire() const { return group_->acquire(nullptr); }
  result<void> acquire(const any_tensor& arena) const {
    HAFT_TRY(detail::any_handles::check_mode(arena, access_mode::read_write));
    if (!arena.is_dense()) {
      return detail::fail(errc::invalid_argument, "an arena must be dense, got strides ", arena.strides());
    }
    const auto bytes = reshape(without_quantization(arena), {arena.size()}).and_then([](const any_tensor& flat) {
      return reinterpret(flat, dtype::u8);
    });
    HAFT_TRY(bytes);
    return group_->acquire(&*bytes);
  }
  result<void> release(const release_options& options = {}) const { return group_->release(options); }
  result<void> can_release() const { return group_->can_release(); }
  bool is_acquired() const noexcept { return group_->is_acquired(); }

  /// As `any_tensor::keep`.
  void keep(const library& code) {
    group_ = code.kept_by(group_);
    if (!library_) library_ = code;
  }

  /// Whether two are handles to the same group.
  friend bool operator==(const any_group& a, const any_group& b) noexcept { return a.group_ == b.group_; }

 private:
  friend detail::joint_acquire;
  friend detail::joint_release;

  result<void> check_member(const any_tensor& which) const {
    if (which.root() && *detail::any_handles::table(which).device == *table_->device) return {};
    return detail::fail(errc::invalid_argument, "the tensor is not of this memory group");
  }

  result<void> declare(const any_tensor& which, detail::declaration what, lifetime steps = {}) const {
    HAFT_TRY(check_member(which));
    return group_->declare(detail::any_handles::holder(which), what, steps);
  }

  result<void> check_root(const any_tensor& which, const char* rule) const {
    HAFT_TRY(check_member(which));
    if (which.storage() != storage_kind::sub_view) return {};
    return detail::fail(errc::invalid_argument, rule);
  }

  result<void> declare_root(const any_tensor& root, detail::declaration what) const {
    HAFT_TRY(
        check_root(root, "only the tensor that add() gave starts and ends; declare a use of a view with used_now"));
    return declare(root, what);
  }

  /// A typed root would convert to a view.
  template <class T, class Layout, class Device>
  static any_tensor as_root(const tensor<T, Layout, pooled, Device>& root) {
    const auto& holder = detail::handles::holder(root);
    return detail::any_handles::make(detail::table_of<Device>, {holder.block, holder.offset, storage_kind::pooled},
                                     *tensor_info::of<T>(root.layout()), !std::is_const_v<T>, {});
  }
  static any_tensor as_root(const any_tensor& given) { return given; }

  library library_;
  const detail::device_table* table_;
  std::shared_ptr<detail::erased_group> group_;
};

}  // namespace haft
