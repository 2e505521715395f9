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
    /// `options.capacity` is the room that the plan reserves.
    holder(const typename Device::context& context, const allocate_options& options)
        : detail::root_holder<Device>(context, options, "call acquire() on its memory group") {}

    /// The room is known even while the memory is released: `offset` counts from its start. A root that was converted
    /// from a padded layout has that padding before `from`.
    result<void> refit(const detail::footprint& from, const detail::footprint& to) {
      HAFT_TRY(this->check_live());
      const auto needed =
          static_cast<std::size_t>(this->offset - from.origin) + static_cast<std::size_t>(to.allocation);
      if (to.allocation != 0 && needed > this->block->options.capacity)
        return detail::too_short(needed, this->block->options.capacity);
      return detail::root_holder<Device>::refit(from, to);
    }
  };
};

static_assert(storage<pooled>);

}  // namespace haft
