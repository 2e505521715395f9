// Gives memory to the roots of a group, and takes it away, all at once or not at all.
#pragma once

#include <haft/memory/planner/types.hpp>
#include <haft/storage/control_block.hpp>
#include <haft/storage/fit.hpp>

#include <memory>
#include <span>
#include <vector>

namespace haft::detail {

template <class Device>
class pool {
 public:
  struct member {
    std::shared_ptr<control_block<Device>> block;
    std::size_t bytes;    // with the slack; 0 for an empty tensor
    std::int64_t origin;  // in those bytes, of the element at (0, ..., 0)
  };

  void add(member one) { members_.push_back(std::move(one)); }
  bool is_bound() const noexcept { return is_bound_; }

  /// Carves each root out of the arena, which starts at `offset` in its block, and which each piece keeps through
  /// `keep`.
  result<void> bind_pieces(const arena_plan& plan, const typename Device::reference& arena, std::size_t offset,
                           const std::shared_ptr<const void>& keep) {
    return bind_all(keep, [&](std::size_t index) {
      return Device::carve(arena, offset + plan.offsets[index], members_[index].bytes);
    });
  }

  result<void> bind_separately(const typename Device::context& context, allocator from) {
    return bind_all(nullptr, [&](std::size_t index) {
      return Device::allocate(context, {members_[index].bytes, members_[index].block->options.alignment, from});
    });
  }

  result<void> unbind() {
    std::vector<slot> taken;
    taken.reserve(members_.size());
    for (const member& one : members_) {
      auto old = one.block->take_binding();
      if (!old) {
        install(taken);
        return fail(errc::busy, "tensor ", taken.size(),
                    " of the group, or a view of it, is mapped or in use; end that first");
      }
      taken.push_back(std::move(*old));
    }
    is_bound_ = false;
    return {};
  }

 private:
  using slot = typename control_block<Device>::slot;

  template <class Make>
  result<void> bind_all(const std::shared_ptr<const void>& keep, Make make_memory) {
    std::vector<slot> made;
    made.reserve(members_.size());
    for (const member& one : members_) {
      binding<Device> piece{.arena = keep, .base = one.origin};
      if (one.bytes != 0) {
        auto memory = make_memory(made.size());
        HAFT_TRY(memory);
        piece.memory.emplace(std::move(*memory));
        piece.tail_slack = one.block->options.tail_slack;
      }
      made.emplace_back(std::move(piece));
    }
    install(made);
    is_bound_ = true;
    return {};
  }

  /// The first roots, which have no memory and so no lease, get these bindings. That cannot fail.
  void install(std::span<slot> bindings) {
    for (std::size_t index = 0; index < bindings.size(); ++index) {
      static_cast<void>(members_[index].block->exchange(
          [&](const slot& /*none*/) { return result<slot>(std::move(bindings[index])); }));
    }
  }

  std::vector<member> members_;
  bool is_bound_ = false;
};

}  // namespace haft::detail
