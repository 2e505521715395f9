// Gives memory to the roots of a group, and takes it away, all at once or not at all.
#pragma once

#include <haft/detail/base/out_of_memory.hpp>
#include <haft/detail/handle/control_block.hpp>
#include <haft/detail/handle/fit.hpp>
#include <haft/detail/planner/families.hpp>
#include <haft/memory/plan_types.hpp>

#include <algorithm>
#include <memory>
#include <optional>
#include <span>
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
  void set_bytes(std::size_t index, std::size_t bytes) noexcept { members_[index].bytes = bytes; }
  bool is_bound() const noexcept { return kept_ != nullptr; }

  // Binding takes two steps, so that several pools can be bound all or none. One of the next three functions prepares
  // the memory, and may fail. Then `commit` hands it out.

  /// Carves each root out of the arena that the pool has kept, if that will do, or else out of a new one.
  result<void> prepare_in_own(const arena_plan& plan, const typename Device::context& context, const allocator& from) {
    // An asynchronous copy may still share the old arena.
    if (own_ && (own_.use_count() != 1 || !suits(own_->get().info, plan))) own_.reset();
    std::shared_ptr<owner> arena = own_;
    if (!arena) {
      auto made = Device::allocate(context, {plan.arena_bytes, plan.alignment, from});
      HAFT_TRY(made);
      arena = std::make_shared<owner>(std::move(*made));
    }
    HAFT_TRY(prepare_pieces(plan, arena->get(), 0, arena));
    prepared_own_ = std::move(arena);
    return {};
  }

  /// Carves each root out of the caller's arena, which `check_arena` accepts.
  result<void> prepare_in(const arena_plan& plan, lease<Device> arena) {
    const auto kept = std::make_shared<lease<Device>>(std::move(arena));
    return prepare_pieces(plan, kept->memory, static_cast<std::size_t>(kept->offset), kept);
  }

  /// Gives each root an allocation of its own, or a piece of its family's. `unused` is the caller's arena, if there is
  /// one, which is only held.
  result<void> prepare_separately(std::span<const buffer_request> requests, const typename Device::context& context,
                                  const allocator& from, lease<Device> unused) {
    const auto places = planner::find_places(requests);
    HAFT_TRY(places);
    std::vector<std::size_t> family_alignment(requests.size());  // 0 for a root that has no parts
    for (std::size_t index = 0; index < requests.size(); ++index) {
      const std::size_t root = (*places)[index].root;
      if (root == index) continue;
      family_alignment[root] = std::max({family_alignment[root], requests[root].alignment, requests[index].alignment});
    }
    struct held {
      lease<Device> unused;
      std::vector<std::optional<owner>> families;
    };
    const auto kept =
        std::make_shared<held>(held{std::move(unused), std::vector<std::optional<owner>>(requests.size())});
    const auto make_memory = [&](std::size_t index) -> result<owner> {
      const auto [root, offset] = (*places)[index];
      const allocation_request whole{requests[root].bytes, std::max(family_alignment[root], requests[root].alignment),
                                     from};
      if (family_alignment[root] == 0) return Device::allocate(context, whole);
      if (!kept->families[root]) {
        auto made = Device::allocate(context, whole);
        HAFT_TRY(made);
        kept->families[root].emplace(std::move(*made));
      }
      return Device::carve(kept->families[root]->get(), offset, requests[index].bytes);
    };
    HAFT_TRY(prepare_all(kept, make_memory));
    prepared_own_ = own_;  // a plan of empty tensors leaves a kept arena for the next one
    return {};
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
    own_ = std::move(prepared_own_);
    prepared_.clear();
  }

  /// Frees what was prepared.
  void abandon() noexcept {
    prepared_.clear();
    prepared_keep_.reset();
    prepared_own_.reset();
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

  result<void> unbind(bool keep_arena) {
    HAFT_TRY(pause());
    withdraw();
    resume();
    const std::shared_ptr<const void> arena = std::move(kept_);  // goes last
    const std::shared_ptr<owner> own = keep_arena ? nullptr : std::move(own_);
    for (member& one : members_) one.withdrawn.reset();
    return {};
  }

 private:
  using slot = typename control_block<Device>::slot;
  using owner = typename Device::owner;

  static bool suits(const block_info& arena, const arena_plan& plan) noexcept {
    return arena.where.bytes >= plan.arena_bytes && arena.alignment_at(0) >= plan.alignment;
  }

  /// The arena starts at `offset` in its block, and each piece keeps it through `keep`.
  result<void> prepare_pieces(const arena_plan& plan, const typename Device::reference& arena, std::size_t offset,
                              const std::shared_ptr<const void>& keep) {
    return prepare_all(keep, [&](std::size_t index) {
      return Device::carve(arena, offset + plan.offsets[index], members_[index].bytes);
    });
  }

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
  std::shared_ptr<owner> own_;        // an arena that the pool allocated, in use or kept
  std::shared_ptr<const void> prepared_keep_;
  std::shared_ptr<owner> prepared_own_;
  std::vector<slot> prepared_;
};

}  // namespace haft::detail
