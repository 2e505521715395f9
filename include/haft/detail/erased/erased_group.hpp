// A memory group behind virtual functions.
#pragma once

#include <haft/memory/group.hpp>
#include <haft/runtime/any_tensor.hpp>

#include <optional>
#include <vector>

namespace haft::detail {

/// The declarations that a group takes about a tensor.
enum class declaration { used_during, used_now, start, end, pin };

class erased_group {
 public:
  erased_group() = default;
  erased_group(const erased_group&) = delete;
  erased_group& operator=(const erased_group&) = delete;
  virtual ~erased_group() = default;

  virtual result<any_holder> add(const footprint& needs, std::optional<lifetime> steps, const pooled_options&) = 0;
  /// Gives the root's new offset.
  virtual result<std::int64_t> resize(const any_holder& root, const footprint& from, const footprint& to) = 0;
  virtual result<void> put_inside(const any_holder& part, const any_holder& whole, std::size_t offset) = 0;
  virtual result<void> declare(const any_holder& which, declaration what, lifetime steps) = 0;
  virtual result<std::size_t> index_of(const any_holder& which) const = 0;
  virtual result<std::vector<buffer_request>> requests() const = 0;
  /// `options` is null for those of the last plan.
  virtual result<arena_plan> plan(const plan_options* options) = 0;
  virtual result<void> use_plan(const arena_plan& given) = 0;
  /// `arena` is null, or bytes in a row.
  virtual result<void> acquire(const any_tensor* arena) = 0;
  virtual result<void> release(const release_options& options) = 0;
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

  result<std::int64_t> resize(const any_holder& which, const footprint& from, const footprint& to) override {
    row<pooled> root = root_of(which);
    HAFT_TRY(group_.set_room(root, from, to));
    HAFT_TRY(handles::holder(root).refit(from, to));
    return handles::holder(root).offset;
  }

  result<void> put_inside(const any_holder& part, const any_holder& whole, std::size_t offset) override {
    return group_.put_inside(root_of(part), root_of(whole), offset);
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
  result<arena_plan> plan(const plan_options* options) override {
    return options != nullptr ? group_.plan(*options) : group_.plan();
  }
  result<void> use_plan(const arena_plan& given) override { return group_.use_plan(given); }
  result<void> release(const release_options& options) override { return group_.release(options); }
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

}  // namespace haft::detail
