// The state that a root and its views share.
#pragma once

#include <haft/core/release_callback.hpp>
#include <haft/detail/handle/device_queue.hpp>
#include <haft/detail/handle/root_notes.hpp>
#include <haft/detail/layout/arithmetic.hpp>
#include <haft/device/device.hpp>
#include <haft/storage/options.hpp>

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <optional>
#include <string_view>
#include <utility>

namespace haft::detail {

/// Counts the leases on a root, and has what else of its state is the same on every device.
struct lease_count {
  std::atomic<std::size_t> leases{0};
  root_notes notes;
  std::shared_ptr<const void> code;  // keeps loaded the plug-in that made the root, if one did

  result<void> check_idle() const {
    const std::size_t open = leases;
    if (open == 0) return {};
    return fail(errc::busy, "the tensor or a view of it is mapped or in use (", open, " open); end that first");
  }
};

/// Keeps a root's state alive and its memory in place. A null pin, as a passthrough has, does nothing.
class pin {
 public:
  pin() = default;
  explicit pin(std::shared_ptr<lease_count> root) noexcept : root_(std::move(root)) { ++root_->leases; }
  pin(pin&&) = default;
  pin& operator=(pin&& other) noexcept {
    pin moved(std::move(other));
    root_.swap(moved.root_);
    return *this;
  }
  ~pin() {
    if (root_) --root_->leases;
  }

 private:
  std::shared_ptr<lease_count> root_;
};

/// A lease that is just for a look at `memory.info` pins nothing, so it makes nobody else fail as busy.
enum class hold { pinned, look };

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

/// The memory that a root has at one time. Members are destroyed last to first, so a piece goes before its arena.
template <class Device>
struct binding {
  std::shared_ptr<const void> arena{};             // what `memory` was carved or imported from, if haft has that
  std::optional<typename Device::owner> memory{};  // none for an empty tensor
  release_guard released{};                        // the callback, where there is no `memory` to take it
  std::int64_t base = 0;                           // added to every handle's offset, modulo 2^64
  std::size_t tail_slack = 0;
  std::size_t alignment = 1;           // that an import asked of the element at (0, ..., 0)
  std::weak_ptr<const void> shared{};  // from `share_memory`; then `released` holds all that owns the memory
  awaited_queues awaited{};
};

template <class Device>
class control_block : public lease_count {
 public:
  using slot = std::optional<binding<Device>>;

  /// `how_to_get_memory` is a literal that ends the message of an `unbound` error.
  control_block(const typename Device::context& in, const allocate_options& wanted, std::string_view how_to_get_memory)
      : context(in), options(wanted), how_to_get_memory_(how_to_get_memory) {}

  const typename Device::context context;
  const allocate_options options;

  bool has_memory() const {
    const auto lock = lock_unpaused();
    return binding_.has_value();
  }

  /// Whether a root at this offset would have the alignment that its import asked for.
  result<void> check_alignment(std::int64_t offset) const {
    const auto lock = lock_unpaused();
    if (!binding_ || !binding_->memory) return {};
    return check_aligned(bound_memory().info.alignment_at(plus(binding_->base, offset)), binding_->alignment);
  }

  /// `self` points to this block, and is what the lease shares.
  template <class Self>
  result<lease<Device>> take_lease(const std::shared_ptr<Self>& self, std::int64_t offset, hold how) const {
    const auto lock = lock_unpaused();
    if (!binding_) return fail(errc::unbound, "the tensor has no memory; ", how_to_get_memory_);
    return lease<Device>{bound_memory(), plus(binding_->base, offset), binding_->tail_slack,
                         how == hold::pinned ? pin(self) : pin()};
  }

  /// Only for the holder of a pinned lease, which keeps the memory in place.
  typename Device::reference leased_memory() const {
    const std::lock_guard lock(mutex_);
    return bound_memory();
  }

  /// For commands that `queue` is about to get. The result keeps the present memory alive, and its release callback
  /// waiting, without keeping the root from other memory. A caller that has no callback may free its memory as soon as
  /// the binding has ended, so there the result is null, and the binding's end waits for the queue. Only during a
  /// lease.
  std::shared_ptr<const void> share_memory(const std::shared_ptr<device_queue>& queue)
    requires(Device::capabilities.addressable)
  {
    const std::lock_guard lock(mutex_);
    if (!binding_ || !binding_->memory) return nullptr;
    if (auto earlier = binding_->shared.lock()) return earlier;
    const typename Device::reference memory = binding_->memory->get();
    if (memory.info.sharing == sharing::shared && !binding_->memory->has_callback()) {
      binding_->awaited.add(queue, memory.info.where);
      return nullptr;
    }
    struct shares {
      std::shared_ptr<const void> code;  // outlasts the memory, since it may be what frees that
      binding<Device> was;
    };
    const auto kept = std::make_shared<shares>();
    release_callback let_go = [own = kept] {};
    kept->code = code;
    kept->was = std::move(*binding_);
    binding_ = binding<Device>{nullptr,
                               typename Device::owner(memory),
                               release_guard(std::move(let_go)),
                               kept->was.base,
                               kept->was.tail_slack,
                               kept->was.alignment,
                               kept};
    return kept;
  }

  /// Puts what `make` returns in place of the present binding, unless that is leased or `make` fails. It returns the
  /// old binding, so that a release callback runs outside the lock and may call back in.
  template <class Make>
  result<slot> exchange(Make make) {
    const std::lock_guard lock(mutex_);
    HAFT_TRY(check_idle());
    result<slot> made = make(std::as_const(binding_));
    if (made) binding_.swap(*made);
    return made;
  }

  result<slot> take_binding() {
    return exchange([](const slot& /*present*/) { return result<slot>(std::nullopt); });
  }

  /// Ends the binding and gives true, unless any but `root` points to this block. It counts under the lock, so a view
  /// that has seen the memory keeps it.
  bool drop_unless_shared(const auto& root) {
    slot old;  // ends outside the lock
    const std::lock_guard lock(mutex_);
    if (leases != 0 || notes.has_others(root)) return false;
    old.swap(binding_);
    return true;
  }

  /// Until `resume`, whoever asks for the memory waits, so several roots can change as one. Gives false, and does
  /// nothing, if there is a lease. Pauses nest.
  bool pause() {
    const std::lock_guard lock(mutex_);
    if (leases != 0) return false;
    ++pauses_;
    return true;
  }

  void resume() {
    const std::lock_guard lock(mutex_);
    if (--pauses_ == 0) resumed_.notify_all();
  }

 private:
  std::unique_lock<std::mutex> lock_unpaused() const {
    std::unique_lock lock(mutex_);
    while (pauses_ != 0) resumed_.wait(lock);
    return lock;
  }

  typename Device::reference bound_memory() const {
    if (binding_->memory) return binding_->memory->get();
    return {};
  }

  mutable std::mutex mutex_;
  mutable std::condition_variable resumed_;
  unsigned pauses_ = 0;
  slot binding_;
  std::string_view how_to_get_memory_;
};

}  // namespace haft::detail
