// The storage that is a piece of a memory group's arena.
#pragma once

#include <haft/storage/sub_view.hpp>

namespace haft {

/// A root that `memory_group::add` makes. It has memory while its group is acquired, and its values last for its
/// declared lifetime. Move-only.
struct pooled {
  using view = sub_view;
  static constexpr bool is_root = true;
  static constexpr bool works_on(device_capabilities device) noexcept { return device.allocates; }

  template <class Device>
  struct holder : detail::root_holder<Device> {
    holder() = default;
    holder(const typename Device::context& context, const allocate_options& options)
        : detail::root_holder<Device>(context, options, "call acquire() on its memory group") {}

    /// The bytes that the root would need for another layout. One that was converted from a padded layout has that
    /// padding before `from`.
    detail::checked room_for(const detail::footprint& from, const detail::footprint& to) const noexcept {
      return to.allocation == 0 ? 0 : detail::checked(this->offset - from.origin) + to.allocation;
    }

    /// The room is known even while the memory is released: `offset` counts from its start.
    result<void> refit(const detail::footprint& from, const detail::footprint& to) {
      HAFT_TRY(this->check_live());
      const auto needed = static_cast<std::uint64_t>(room_for(from, to).value);
      if (const std::size_t room = this->block->planned_room; needed > room) {
        return detail::fail(errc::too_small, "the memory is too short: the tensor needs ", needed, " bytes, got ", room,
                            "; for more, release its group and call the group's resize()");
      }
      return detail::root_holder<Device>::refit(from, to);
    }
  };
};

static_assert(storage<pooled>);

}  // namespace haft
