// Gives memory to the roots of a group, and takes it away, all at once or not at all.
#pragma once

#include <haft/detail/base/out_of_memory.hpp>
#include <haft/detail/handle/control_block.hpp>
#include <haft/detail/handle/fit.hpp>
#include <haft/memory/plan_types.hpp>

#include <memory>
#include <vector>

namespace haft::detail {

template <class Device>
class pool {
 public:
  struct member {
    std::shared_ptr<control_block<Device>> block;
    std::size_t bytes;  // with the slack; 0 for an empty tensor
    std::optional<binding<Device>> withdrawn{};
  };

  /// After this, `add` cannot fail.
  result<void> make_room() { return detail::make_room(members_); }
  void add(member one) { members_.push_back(std::move(one)); }
  bool is_bound() const noexcept { return kept_ != nullptr; }

  // Binding takes two steps, so that several pools can be bound all or none. One of the next two functions prepares
  // the memory, and may fail. Then `commit` hands it out.

  /// Carves each root out of the arena, which starts at `offset` in its block, and which each piece keeps through
  /// `keep`.
  result<void> prepare_pieces(const arena_plan& plan, const typename Device::reference& arena, std::size_t offset,
                              const std::shared_ptr<const void>& keep) {
    return prepare_all(keep, [&](std::size_t index) {
      return Device::carve(arena, offset + plan.offsets[index], members_[index].bytes);
    });
  }

  /// Gives each root an allocation of its own. `unused` is the caller's arena, if there is one, which is only held.
  result<void> prepare_separately(const typename Device::context& context, allocator from, lease<Device> unused = {}) {
    return prepare_all(std::make_shared<lease<Device>>(std::move(unused)), [&](std::size_t index) {
      return Device::allocate(context, {members_[index].bytes, members_[index].block->options.alignment, from});
    });
  }

  /// Gives the roots what was prepared. It cannot fail: a root with no memory has no lease that could be in the way.
  void commit() {
    static_cast<void>(pause());
    for (std::size_t index = 0; index < prepared_.size(); ++index) {
      static_cast<void>(members_[index].block->exchange(
          [&](const slot& /*none*/) { return result<slot>(std::move(prepared_[index])); }));
    }
    resume();
    kept_ = std::move(prepared_keep_);
    prepared_.clear();
  }

  /// Frees what was prepared.
  void abandon() noexcept {
    prepared_.clear();
    prepared_keep_.reset();
  }

  result<void> check_idle() const {
    for (std::size_t index = 0; index < members_.size(); ++index) {
      if (members_[index].block->leases != 0) return busy(index);
    }
    return {};
  }

  /// Fails as busy if a root has a lease. Else none can get one until `resume`, and a thread that asks waits.
  result<void> pause() {
    for (std::size_t index = 0; index < members_.size(); ++index) {
      if (members_[index].block->pause()) continue;
      for (std::size_t paused = 0; paused < index; ++paused) members_[paused].block->resume();
      return busy(index);
    }
    return {};
  }

  void resume() {
    for (const member& one : members_) one.block->resume();
  }

  /// During a pause, takes the memory from the roots. It is kept for `unbind`, since freeing it may run a callback
  /// that asks for a paused root.
  void withdraw() {
    for (member& one : members_) {
      if (!one.withdrawn) one.withdrawn = *one.block->take_binding();
    }
  }

  result<void> unbind() {
    HAFT_TRY(pause());
    withdraw();
    resume();
    const std::shared_ptr<const void> arena = std::move(kept_);  // goes last
    for (member& one : members_) one.withdrawn.reset();
    return {};
  }

 private:
  using slot = typename control_block<Device>::slot;

  static error busy(std::size_t index) {
    return fail(errc::busy, "tensor ", index, " of the group, or a view of it, is mapped or in use; end that first");
  }

  template <class Make>
  result<void> prepare_all(const std::shared_ptr<const void>& keep, Make make_memory) {
    std::vector<slot> made;
    made.reserve(members_.size());
    for (const member& one : members_) {
      binding<Device> piece{.arena = keep};
      if (one.bytes != 0) {
        auto memory = make_memory(made.size());
        HAFT_TRY(memory);
        piece.memory.emplace(std::move(*memory));
        piece.tail_slack = one.block->options.tail_slack;
      }
      made.emplace_back(std::move(piece));
    }
    prepared_ = std::move(made);
    prepared_keep_ = keep;
    return {};
  }

  std::vector<member> members_;
  std::shared_ptr<const void> kept_;  // null unless bound
  std::shared_ptr<const void> prepared_keep_;
  std::vector<slot> prepared_;
};

}  // namespace haft::detail
