// The state that a root and its views share: the memory that they have at present.
#pragma once

#include <haft/core/release_callback.hpp>
#include <haft/detail/handle/awaited_queues.hpp>
#include <haft/detail/handle/root_state.hpp>
#include <haft/detail/layout/arithmetic.hpp>
#include <haft/device/device.hpp>
#include <haft/storage/options.hpp>

#include <algorithm>
#include <atomic>
#include <memory>
#include <optional>
#include <string_view>
#include <utility>

namespace haft::detail {

/// A handle's memory, good for as long as this lives. Every mapping, use and copy holds one.
template <class Device>
struct lease {
  typename Device::reference memory{};
  std::int64_t offset = 0;  // in bytes, of the handle's element at (0, ..., 0)
  std::size_t tail_slack = 0;
  detail::pin pin{};

  memory_info describe(bool is_root, bool may_write) const noexcept {
    const block_info& block = memory.info;
    return {.alignment = block.alignment_at(offset),
            .tail_slack = is_root ? tail_slack : 0,
            .capacity = block.where.bytes - std::min(block.where.bytes, tail_slack),
            .writable = block.writable && may_write,
            .sharing = block.sharing,
            .route = block.route};
  }
};

/// Who ends a binding's memory.
enum class memory_keeper : std::uint8_t {
  binding,  ///< The binding itself, which frees it or runs its release callback.
  caller,   ///< The caller, who gave no callback, and so may free it as soon as the binding has ended.
  shares,   ///< The last of the binding and the queued commands that `share_memory` has given it to.
};

/// The memory that a root has at one time. Members are destroyed last to first, so a piece goes before its arena.
template <class Device>
struct binding {
  std::shared_ptr<const void> arena{};             // what `memory` was carved or imported from, if haft has that
  std::optional<typename Device::owner> memory{};  // none for an empty tensor
  release_guard released{};                        // the callback, where there is no `memory` to take it
  std::int64_t base = 0;                           // added to every handle's offset, modulo 2^64
  std::size_t tail_slack = 0;
  std::size_t alignment = 1;  // that an import asked of the element at (0, ..., 0)
  bool is_shared = false;     // then `arena` is what the shares point to, and `memory` owns nothing
  awaited_queues awaited{};

  /// Only for a binding that has host memory.
  memory_keeper keeper() const noexcept {
    if (is_shared) return memory_keeper::shares;
    const bool is_callers = memory->get().info.sharing == sharing::shared && !memory->has_callback();
    return is_callers ? memory_keeper::caller : memory_keeper::binding;
  }
};

template <class Device>
class control_block : public root_state {
 public:
  using slot = std::optional<binding<Device>>;

  /// `how_to_get_memory` is a literal that ends the message of an `unbound` error.
  control_block(const typename Device::context& in, const allocate_options& wanted, std::string_view how_to_get_memory)
      : context(in), options(wanted), planned_room(wanted.capacity), how_to_get_memory_(how_to_get_memory) {}

  const typename Device::context context;
  const allocate_options options;
  /// Of a pooled root: the bytes that its group plans for it, without the tail slack.
  std::atomic<std::size_t> planned_room;

  /// Replaces `how_to_get_memory`.
  void explain_unbound(std::string_view literal) {
    const auto held = lock();
    how_to_get_memory_ = literal;
  }

  bool has_memory() const {
    const auto held = lock_unpaused();
    return binding_.has_value();
  }

  /// Whether a root at this offset would have the alignment that its import asked for.
  result<void> check_alignment(std::int64_t offset) const {
    const auto held = lock_unpaused();
    if (!binding_ || !binding_->memory) return {};
    return check_aligned(bound_memory().info.alignment_at(plus(binding_->base, offset)), binding_->alignment);
  }

  /// `self` points to this block, and is what the lease shares.
  template <class Self>
  result<lease<Device>> take_lease(const std::shared_ptr<Self>& self, std::int64_t offset, hold how) const {
    const auto held = lock_unpaused();
    if (!binding_) return fail(errc::unbound, "the tensor has no memory; ", how_to_get_memory_);
    return lease<Device>{bound_memory(), plus(binding_->base, offset), binding_->tail_slack,
                         how == hold::pinned ? pin(self) : pin()};
  }

  /// Only for the holder of a pinned lease, which keeps the memory in place.
  typename Device::reference leased_memory() const {
    const auto held = lock();
    return bound_memory();
  }

  /// Keeps the present memory valid for the commands that `queue` is about to get, without keeping the root from other
  /// memory. Hold the result until they have run. It is null if the caller keeps the memory: then the end of the
  /// binding waits for the queue. Only during a lease.
  std::shared_ptr<const void> share_memory(const std::shared_ptr<awaitable_queue>& queue)
    requires(Device::capabilities.addressable)
  {
    const auto held = lock();
    if (!binding_ || !binding_->memory) return nullptr;
    switch (binding_->keeper()) {
      case memory_keeper::caller:
        binding_->awaited.add(queue, bound_memory().info.where);
        return nullptr;
      case memory_keeper::binding:
        hand_to_shares();
        break;
      case memory_keeper::shares:
        break;
    }
    return binding_->arena;
  }

  /// Puts what `make` returns in place of the present binding, unless that is leased or `make` fails. It returns the
  /// old binding, so that a release callback runs outside the lock and may call back in.
  template <class Make>
  result<slot> exchange(Make make) {
    const auto held = lock();
    HAFT_TRY(check_idle());
    result<slot> made = make(std::as_const(binding_));
    if (made) binding_.swap(*made);
    return made;
  }

  result<slot> take_binding() {
    return exchange([](const slot& /*present*/) { return result<slot>(std::nullopt); });
  }

  /// Ends the binding and gives true, unless a view or a lease has this block besides `root`. It counts under the lock,
  /// so a view that has seen the memory keeps it.
  bool drop_unless_shared(const auto& root) {
    slot old;  // ends outside the lock
    const auto held = lock();
    if (!is_unused(root.use_count())) return false;
    old.swap(binding_);
    return true;
  }

 private:
  /// Moves all that the binding owns behind a `shared_ptr`, and leaves a binding that only points to the same memory.
  void hand_to_shares() {
    struct shared_binding {
      std::shared_ptr<const void> code;  // outlasts the memory, since it may be what frees that
      binding<Device> owner;
    };
    const auto shared = std::make_shared<shared_binding>();
    shared->code = code;
    shared->owner = std::move(*binding_);
    binding_ = binding<Device>{.arena = shared,
                               .memory = typename Device::owner(shared->owner.memory->get()),
                               .base = shared->owner.base,
                               .tail_slack = shared->owner.tail_slack,
                               .alignment = shared->owner.alignment,
                               .is_shared = true};
  }

  typename Device::reference bound_memory() const {
    if (binding_->memory) return binding_->memory->get();
    return {};
  }

  slot binding_;
  std::string_view how_to_get_memory_;
};

}  // namespace haft::detail
