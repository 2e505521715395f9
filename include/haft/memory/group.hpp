// Tensors that share one arena, because their lifetimes are known.
#pragma once

#include <haft/detail/planner/arena.hpp>
#include <haft/detail/planner/pool.hpp>
#include <haft/memory/group_options.hpp>
#include <haft/memory/lifetimes.hpp>
#include <haft/memory/plan.hpp>
#include <haft/memory/pooled.hpp>
#include <haft/memory/validate_plan.hpp>
#include <haft/storage/tensor.hpp>

#include <algorithm>
#include <bit>
#include <memory>
#include <optional>
#include <type_traits>
#include <unordered_map>
#include <vector>

namespace haft {
namespace detail {

template <class Device>
class group_on;

}  // namespace detail

/// Add tensors and declare their lifetimes; then acquire and release their memory as often as wanted. `acquire` plans
/// the arena, if `plan` or `use_plan` has not. While the group is released, more can be declared, which drops the plan.
/// Errors name a tensor by the order in which it was added, from 0.
///
/// One thread at a time may call a group; its tensors are free as any handles. They outlive it safely, and keep the
/// arena while they do. Move-only.
template <device Device = host>
class memory_group {
  static_assert(Device::capabilities.allocates, "haft: this device cannot allocate, so it has no memory groups");

 public:
  explicit memory_group(const group_options& options = {})
    requires(Device::capabilities.addressable)
      : options_(options) {}
  template <std::convertible_to<typename Device::context> Context>
  explicit memory_group(const Context& context, const group_options& options = {})
      : context_(context), options_(options) {}
  memory_group(memory_group&&) = default;
  memory_group& operator=(memory_group&&) = default;
  ~memory_group() = default;

  /// A tensor with no memory until `acquire`; views of it can be taken at once. Its lifetime can be given here or
  /// later.
  template <class T, layout Layout>
  result<tensor<T, Layout, pooled, Device>> add(const Layout& of, std::optional<lifetime> steps = {},
                                                const pooled_options& options = {}) {
    const auto needs = detail::measure<T>(of);
    HAFT_TRY(needs);
    auto holder = add_root(*needs, std::bit_floor(sizeof(T)), steps, options);
    HAFT_TRY(holder);
    return detail::handles::make<tensor<T, Layout, pooled, Device>>(std::move(*holder), of);
  }

  /// Gives a tensor of a released group a layout of any size. The next plan has room for that, or for the `capacity`
  /// that the tensor was added with. Views that exist keep their layouts and their place.
  template <class T, class Layout>
  result<void> resize(tensor<T, Layout, pooled, Device>& root, const std::type_identity_t<Layout>& next) {
    const auto needs = detail::measure<T>(next);
    HAFT_TRY(needs);
    HAFT_TRY(set_room(root, *detail::measure<T>(root.layout()), *needs));
    return root.resize(next);
  }

  /// Puts `part` so many bytes into the memory of `whole`: a result over its input, or an input in its concatenation.
  /// Each keeps its own lifetime. A later call for the same part moves it. Fails on a cycle, if the part sticks out,
  /// and if the offset is no multiple of the part's alignment. A part with tail slack must end where its whole does,
  /// since the slack would lie over other elements. If the offset depends on the shapes, call this again after a
  /// `resize`.
  result<void> put_inside(const handle auto& part, const handle auto& whole, std::size_t offset = 0) {
    static_assert(is_pooled<decltype(part)> && is_pooled<decltype(whole)>,
                  "haft: only tensors that add() gave lie inside each other; give the root, and an offset in bytes");
    const auto outer = index_of(whole);
    HAFT_TRY(outer);
    return declare(part, [&](std::size_t index) { return book_.put_inside(index, {*outer, offset}); });
  }

  // Lifetimes in the caller's steps. Each of these takes a tensor of the group or a view of one, and extends the root's
  // lifetime to cover the steps.

  result<void> used_during(const handle auto& which, lifetime steps) {
    return declare(which, [&](std::size_t index) { return book_.extend(index, steps); });
  }
  result<void> used_at(const handle auto& which, std::int64_t step) {
    return used_during(which, {step, step == INT64_MAX ? step : step + 1});
  }

  // Lifetimes in program order: start an operation's outputs, then end the inputs that nothing later reads. A second
  // start or end is an error, and a lifetime that is not ended lasts to the end.

  result<void> start(const handle auto& root) {
    return declare_root(root, [&](std::size_t index) { return book_.start(index); });
  }
  result<void> end(const handle auto& root) {
    return declare_root(root, [&](std::size_t index) { return book_.end(index); });
  }
  /// Extends the root's lifetime to this point of the program, even after its `end`. For an operation's input, call it
  /// after starting the outputs.
  result<void> used_now(const handle auto& which) {
    return declare(which, [&](std::size_t index) { return book_.touch(index); });
  }

  /// The root is alive at every step, so it keeps its values from one run to the next, until `release`.
  result<void> pin(const handle auto& which) {
    return declare(which, [&](std::size_t index) {
      book_.pin(index);
      return result<void>{};
    });
  }

  /// The number by which errors, `requests` and a plan's `offsets` know a tensor of the group, or the root of a view.
  template <handle Tensor>
  result<std::size_t> index_of(const Tensor& which) const {
    static_assert(std::same_as<typename Tensor::storage_type::view, sub_view> &&
                      std::same_as<typename Tensor::device_type, Device>,
                  "haft: only a tensor from this group's add(), or a view of one, has a lifetime in it");
    const auto found = indices_.find(which.root());
    if (found == indices_.end()) return detail::fail(errc::invalid_argument, "the tensor is not of this memory group");
    return found->second;
  }

  /// What the planner is asked, in the order of `add`. Fails if a tensor has no lifetime.
  result<std::vector<buffer_request>> requests() const { return book_.requests(); }

  /// Plans the arena, or gives the plan that the group has if that is within the capacity. The options also hold for
  /// later plans. Fails as `plan_arena` does, and where no plan fits the device's largest allocation.
  result<arena_plan> plan(const plan_options& options) {
    const bool was_planned = plan_.has_value();
    HAFT_TRY(make_plan(options));
    auto made = keep_plan_if([&] { return result<arena_plan>(*plan_); }, was_planned);
    if (made) plan_options_ = options;
    return made;
  }
  result<arena_plan> plan() { return plan(plan_options_); }

  /// Takes the plan of another group with the same declarations, as for another thread, or one made elsewhere. It only
  /// reads the plan, and fails if that is not valid for this group.
  result<void> use_plan(const arena_plan& given) {
    HAFT_TRY(check_released());
    const auto list = requests();
    HAFT_TRY(list);
    HAFT_TRY(validate_plan(*list, given));
    HAFT_TRY(detail::check_within(Device::limits(context_), given));
    plan_ = arena_plan(given);  // an assignment could fail half done
    return {};
  }

  /// Allocates the arena, unless one that is large enough was kept, and gives every tensor its piece, uninitialised.
  /// Fails if the group is acquired already.
  result<void> acquire() {
    return prepare().transform([&] { pool_.commit(); });
  }

  /// Uses the caller's memory as the arena: a dense tensor on this device, in any storage, with the plan's
  /// `arena_bytes` at its `alignment`. Until `release`, that tensor cannot be freed or bound again. Groups that never
  /// run at the same time can be given the same one.
  template <class T, class Layout, class Storage>
  result<void> acquire(const tensor<T, Layout, Storage, Device>& arena) {
    static_assert(!std::is_const_v<T>, "haft: an arena is written to; give a tensor whose elements are not const");
    HAFT_TRY(check_released());
    auto held = detail::lease_arena(arena, context_);
    HAFT_TRY(held);
    const bool was_planned = plan_.has_value();
    if (!was_planned) HAFT_TRY(make_plan(plan_options_));
    const auto bytes = static_cast<std::size_t>(detail::width_of_type<T>.byte_of(arena.size()));
    HAFT_TRY(keep_plan_if([&] { return take_arena(std::move(*held), bytes); }, was_planned));
    pool_.commit();
    return {};
  }

  /// Takes the memory from every tensor and view, which then fail as unbound. Fails as busy, changing nothing, during a
  /// mapping or a use of any of them. Work that is queued on a device finishes safely. On a group that is released
  /// already, it frees an arena that was kept.
  result<void> release(const release_options& options = {}) { return pool_.unbind(options.keep_arena); }

  /// What `release` would say now, for a caller that releases several groups or none.
  result<void> can_release() const { return pool_.check_idle(); }

  bool is_acquired() const noexcept { return pool_.is_bound(); }

 private:
  friend detail::group_on<Device>;

  template <class Tensor>
  static constexpr bool is_pooled = std::same_as<typename std::remove_cvref_t<Tensor>::storage_type, pooled>;

  result<pooled::holder<Device>> add_root(const detail::footprint& needs, std::size_t element_alignment,
                                          std::optional<lifetime> steps, const pooled_options& options) {
    HAFT_TRY(check_released());
    HAFT_TRY(detail::check_alignment_request(options_.alignment));
    HAFT_TRY(detail::check_alignment_request(options.alignment));
    const allocate_options wanted{.alignment = std::max({options.alignment, options_.alignment, element_alignment,
                                                         Device::limits(context_).piece_alignment}),
                                  .tail_slack = options.tail_slack,
                                  .capacity = options.capacity};
    const auto bytes = detail::bytes_to_allocate(needs, wanted);
    HAFT_TRY(bytes);
    pooled::holder<Device> holder(context_, wanted);
    HAFT_TRY(pool_.make_room());
    const result<void> added = detail::or_out_of_memory([&] {
      indices_.emplace(holder.root(), book_.size());
      return book_.add(*bytes, wanted.alignment, wanted.tail_slack, steps);
    });
    if (!added) indices_.erase(holder.root());
    HAFT_TRY(added);
    pool_.add({holder.block, *bytes});
    holder.block->planned_room = std::max(wanted.capacity, static_cast<std::size_t>(needs.allocation));
    holder.offset = needs.origin;
    plan_.reset();
    return holder;
  }

  /// After this the root can be resized from the one footprint to the other.
  template <handle Tensor>
  result<void> set_room(const Tensor& root, const detail::footprint& from, const detail::footprint& to) {
    HAFT_TRY(check_released());
    const auto index = index_of(root);
    HAFT_TRY(index);
    const pooled::holder<Device>& holder = detail::handles::holder(root);
    const detail::checked room = holder.room_for(from, to);
    detail::footprint needs = to;
    needs.allocation = room.overflowed ? INT64_MAX : room.value;
    const auto bytes = detail::bytes_to_allocate(needs, holder.block->options);
    HAFT_TRY(bytes);
    holder.block->planned_room = std::max(holder.block->options.capacity, static_cast<std::size_t>(needs.allocation));
    pool_.set_bytes(*index, *bytes);
    if (book_.set_bytes(*index, *bytes)) plan_.reset();
    return {};
  }

  /// Calls `record` with the index of the tensor.
  result<void> declare(const handle auto& which, const auto& record) {
    HAFT_TRY(check_released());
    return index_of(which).and_then(record).transform([&] { plan_.reset(); });
  }

  result<void> declare_root(const handle auto& root, const auto& record) {
    static_assert(!std::same_as<typename std::remove_cvref_t<decltype(root)>::storage_type, sub_view>,
                  "haft: only the tensor that add() gave starts and ends; declare a use of a view with used_now");
    return declare(root, record);
  }

  result<void> check_released() const {
    if (!is_acquired()) return {};
    return detail::fail(errc::invalid_state, "the group is acquired already; release() it first");
  }

  result<void> make_plan(const plan_options& options) {
    if (plan_ && plan_->arena_bytes <= options.capacity) return {};
    if (is_acquired()) {
      return detail::fail(errc::invalid_state, "the group is acquired with a plan of ", plan_->arena_bytes,
                          " bytes; release() it to plan within ", options.capacity);
    }
    const auto list = requests();
    HAFT_TRY(list);
    auto made = detail::plan_within(Device::limits(context_), *list, options);
    HAFT_TRY(made);
    plan_ = std::move(*made);
    return {};
  }

  /// Runs `next`. If that fails, a plan that was made only for it is dropped.
  template <class Next>
  std::invoke_result_t<Next&> keep_plan_if(Next next, bool was_planned) {
    auto outcome = detail::or_out_of_memory(next);
    if (!outcome && !was_planned) plan_.reset();
    return outcome;
  }

  /// Takes every step of `acquire` that can fail, and gives no tensor its memory yet.
  result<void> prepare() {
    HAFT_TRY(check_released());
    const bool was_planned = plan_.has_value();
    if (!was_planned) HAFT_TRY(make_plan(plan_options_));
    return keep_plan_if([&] { return allocate_arena(); }, was_planned);
  }

  bool needs_arena() const noexcept { return !options_.separate && plan_->arena_bytes != 0; }

  result<void> prepare_without_arena(detail::lease<Device> unused) {
    const auto list = requests();
    HAFT_TRY(list);
    return pool_.prepare_separately(*list, context_, options_.allocator, std::move(unused));
  }

  result<void> allocate_arena() {
    return needs_arena() ? pool_.prepare_in_own(*plan_, context_, options_.allocator) : prepare_without_arena({});
  }

  /// Checks the caller's arena and holds it. The debugging mode does so too, though it does not use the arena, so that
  /// a mistake shows in either mode.
  result<void> take_arena(detail::lease<Device> held, std::size_t bytes) {
    HAFT_TRY(detail::check_arena(*plan_, held, bytes));
    return needs_arena() ? pool_.prepare_in(*plan_, std::move(held)) : prepare_without_arena(std::move(held));
  }

  [[no_unique_address]] typename Device::context context_;
  group_options options_;
  detail::lifetime_book book_;
  detail::pool<Device> pool_;
  std::unordered_map<root_id, std::size_t> indices_;
  std::optional<arena_plan> plan_;
  plan_options plan_options_;
};

}  // namespace haft
