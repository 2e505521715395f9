// The storage of a view, and the part of it that every root builds on.
#pragma once

#include <haft/detail/handle/fit.hpp>
#include <haft/storage/storage.hpp>

#include <memory>

namespace haft {

/// An offset into a root's memory. It keeps the root's state alive, and follows it when it is freed or bound again.
struct sub_view {
  using view = sub_view;
  static constexpr bool is_root = false;
  static constexpr bool works_on(device_capabilities /*any*/) noexcept { return true; }

  template <class Device>
  struct holder {
    std::shared_ptr<detail::control_block<Device>> block;  // null when made by default or moved from
    std::int64_t offset = 0;

    holder at(std::int64_t bytes) const noexcept { return {block, offset + bytes}; }
    root_id root() const noexcept { return root_id{reinterpret_cast<std::uintptr_t>(block.get())}; }
    bool has_memory() const { return block && block->has_memory(); }

    result<void> check_live() const {
      if (block) return {};
      return detail::fail(errc::unbound, "the handle was made by default or moved from; assign a tensor to it");
    }

    result<typename Device::context> context() const {
      HAFT_TRY(check_live());
      return block->context;
    }

    result<detail::lease<Device>> take_lease(detail::reach /*span*/, detail::hold how) const {
      HAFT_TRY(check_live());
      return block->take_lease(block, offset, how);
    }
  };
};

static_assert(storage<sub_view>);

namespace detail {

/// A view's holder that cannot be copied, and can change the memory.
template <class Device>
struct root_holder : sub_view::holder<Device> {
  using slot = typename control_block<Device>::slot;

  root_holder() = default;
  root_holder(const typename Device::context& context, const allocate_options& options,
              std::string_view how_to_get_memory)
      : sub_view::holder<Device>{std::make_shared<control_block<Device>>(context, options, how_to_get_memory)} {}
  root_holder(root_holder&&) = default;
  root_holder& operator=(root_holder&&) = default;
  ~root_holder() = default;

  /// Ends the present binding in favour of the one that `make` returns, as `control_block::exchange` does.
  template <class Make>
  result<void> replace(Make make) const {
    HAFT_TRY(this->block->exchange(make));
    return {};
  }

  result<void> drop_memory() const {
    HAFT_TRY(this->check_live());
    HAFT_TRY(this->block->take_binding());
    return {};
  }

  /// Views and leases all share the block, so it is unused if the root alone has it.
  result<bool> drop_memory_if_unused() const {
    HAFT_TRY(this->check_live());
    return this->block->drop_unless_shared(this->block);
  }

  /// Makes room for another layout in the same memory, whose allocation starts where the old one's did. `room` counts
  /// bytes from the new element at (0, ..., 0).
  result<void> refit(const footprint& from, const footprint& to, reach room) {
    HAFT_TRY(this->check_live());
    const std::int64_t shift = to.origin - from.origin;
    if (to.logical != 0 && this->has_memory()) {
      const auto now = this->take_lease({}, hold::look);
      HAFT_TRY(now);
      HAFT_TRY(check_span(now->memory.info.where.bytes, checked(now->offset) + shift, room, now->tail_slack));
      HAFT_TRY(this->block->check_alignment(this->offset + shift));
    }
    this->offset += shift;
    ++this->block->resizes;
    this->block->resized_to = to.logical;
    if (memory_rules rules = this->block->rules(); rules.padded) {
      rules.padded = allocation_reach(to);
      this->block->set_rules(rules);
    }
    return {};
  }

  /// As above, with room for the padding too.
  result<void> refit(const footprint& from, const footprint& to) { return refit(from, to, allocation_reach(to)); }
};

}  // namespace detail
}  // namespace haft
