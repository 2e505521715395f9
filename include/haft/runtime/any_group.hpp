// A memory group on any device, of tensors whose types are values.
#pragma once

#include <haft/memory/group.hpp>
#include <haft/runtime/views.hpp>

#include <memory>
#include <optional>
#include <vector>

namespace haft {
namespace detail {

/// The declarations that a group takes about a tensor.
enum class declaration { used_during, used_now, start, end, pin };

class erased_group {
 public:
  erased_group() = default;
  erased_group(const erased_group&) = delete;
  erased_group& operator=(const erased_group&) = delete;
  virtual ~erased_group() = default;

  virtual result<any_holder> add(const footprint& needs, std::optional<lifetime> steps, const pooled_options&) = 0;
  virtual result<void> declare(const any_holder& which, declaration what, lifetime steps) = 0;
  virtual result<std::size_t> index_of(const any_holder& which) const = 0;
  virtual result<std::vector<buffer_request>> requests() const = 0;
  virtual result<arena_plan> plan(const plan_options& options) = 0;
  virtual result<void> use_plan(const arena_plan& given) = 0;
  /// `arena` is null, or bytes in a row.
  virtual result<void> acquire(const any_tensor* arena) = 0;
  virtual result<void> release() = 0;
  virtual result<void> can_release() const = 0;
  virtual bool is_acquired() const noexcept = 0;
  // As in `pool`.
  virtual result<void> prepare() = 0;
  virtual void commit() = 0;
  virtual void abandon() noexcept = 0;
  virtual result<void> pause() = 0;
  virtual void resume() = 0;
  virtual void withdraw() = 0;
};

/// To the typed group, every tensor is a row of bytes.
template <class Device>
class group_on final : public erased_group {
 public:
  explicit group_on(memory_group<Device>&& group) noexcept : group_(std::move(group)) {}

  result<any_holder> add(const footprint& needs, std::optional<lifetime> steps,
                         const pooled_options& options) override {
    auto made = group_.template add<std::uint8_t>(dense_nd<1>{needs.allocation}, steps, options);
    HAFT_TRY(made);
    return any_holder{std::move(handles::holder(*made).block), needs.origin, storage_kind::pooled};
  }

  result<void> declare(const any_holder& which, declaration what, lifetime steps) override {
    const row<pooled> root = root_of(which);
    if (what == declaration::used_during) return group_.used_during(root, steps);
    if (what == declaration::used_now) return group_.used_now(root);
    if (what == declaration::pin) return group_.pin(root);
    return what == declaration::start ? group_.start(root) : group_.end(root);
  }

  result<void> acquire(const any_tensor* arena) override {
    if (arena == nullptr) return group_.acquire();
    const auto take = [&](const auto& bytes) { return group_.acquire(bytes); };
    if constexpr (Device::capabilities.borrows) {
      if (arena->storage() == storage_kind::passthrough) return arena->as<row<passthrough>>().and_then(take);
    }
    return arena->as<row<sub_view>>().and_then(take);
  }

  result<std::size_t> index_of(const any_holder& which) const override { return group_.index_of(root_of(which)); }
  result<std::vector<buffer_request>> requests() const override { return group_.requests(); }
  result<arena_plan> plan(const plan_options& options) override { return group_.plan(options); }
  result<void> use_plan(const arena_plan& given) override { return group_.use_plan(given); }
  result<void> release() override { return group_.release(); }
  result<void> can_release() const override { return group_.can_release(); }
  bool is_acquired() const noexcept override { return group_.is_acquired(); }
  result<void> prepare() override {
    was_planned_ = group_.plan_.has_value();
    return group_.prepare();
  }
  void commit() override { group_.pool_.commit(); }
  void abandon() noexcept override {
    group_.pool_.abandon();
    if (!was_planned_) group_.plan_.reset();
  }
  result<void> pause() override { return group_.pool_.pause(); }
  void resume() override { group_.pool_.resume(); }
  void withdraw() override { group_.pool_.withdraw(); }

 private:
  template <class Storage>
  using row = tensor<std::uint8_t, dense_nd<1>, Storage, Device>;

  static row<pooled> root_of(const any_holder& which) {
    return handles::make<row<pooled>>(typed_holder<pooled, Device>(which), {});
  }

  memory_group<Device> group_;
  bool was_planned_ = false;  // before `prepare`
};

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
  result<arena_plan> plan(const plan_options& options = {}) const { return group_->plan(options); }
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
  result<void> release() const { return group_->release(); }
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

  result<void> declare_root(const any_tensor& root, detail::declaration what) const {
    if (root.storage() != storage_kind::sub_view) return declare(root, what);
    HAFT_TRY(check_member(root));
    return detail::fail(errc::invalid_argument,
                        "only the tensor that add() gave starts and ends; declare a use of a view with used_now");
  }

  library library_;
  const detail::device_table* table_;
  std::shared_ptr<detail::erased_group> group_;
};

}  // namespace haft
