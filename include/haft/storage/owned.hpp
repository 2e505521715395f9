// The storage that allocates.
#pragma once

#include <haft/storage/sub_view.hpp>

#include <algorithm>

namespace haft {
namespace detail {

/// The bytes to ask a device for. An empty tensor with no capacity needs none, whatever its slack.
inline result<std::size_t> bytes_to_allocate(const footprint& needs, const allocate_options& options) {
  HAFT_TRY(check_alignment_request(options.alignment));
  const std::int64_t room = std::max(needs.allocation, to_index(options.capacity));
  const checked total = checked(room) + to_index(options.tail_slack);
  if (!(total + to_index(options.alignment)).is_addressable()) {
    return fail(errc::overflow, room, " bytes with a tail slack of ", options.tail_slack, " and an alignment of ",
                options.alignment, " are more than can be addressed");
  }
  return static_cast<std::size_t>(room == 0 ? 0 : total.value);
}

}  // namespace detail

/// Memory that haft allocates, and frees when the root and all its views are gone. Move-only.
struct owned {
  using view = sub_view;
  static constexpr bool is_root = true;
  static constexpr bool works_on(device_capabilities device) noexcept { return device.allocates; }

  template <class Device>
  struct holder : detail::root_holder<Device> {
    using slot = typename detail::root_holder<Device>::slot;

    holder() = default;
    holder(const typename Device::context& context, const allocate_options& options)
        : detail::root_holder<Device>(context, options, "call allocate() on its root") {}

    result<void> allocate(const detail::footprint& asked) const {
      HAFT_TRY(this->check_live());
      const detail::memory_rules rules = this->block->rules();
      const detail::footprint needs = rules.added_to(asked);
      const allocate_options& options = this->block->options;
      const auto bytes = detail::bytes_to_allocate(needs, options);
      HAFT_TRY(bytes);
      HAFT_TRY(this->block->check_idle());
      if (this->has_memory()) return allocated_already();

      // Outside the root's lock, since an allocator that is short of memory may go through its tensors to free some.
      detail::binding<Device> made{.base = detail::plus(needs.origin, -this->offset)};
      if (*bytes != 0) {
        const std::size_t whole = detail::align_up(*bytes, rules.granularity);
        auto memory = Device::allocate(this->block->context, {whole, options.alignment, options.allocator});
        HAFT_TRY(memory);
        made.memory.emplace(std::move(*memory));
        made.tail_slack = options.tail_slack;
      }
      return this->replace([&](const slot& present) -> result<slot> {
        if (present) return allocated_already();
        return std::move(made);
      });
    }

   private:
    static error allocated_already() {
      return detail::fail(errc::invalid_state, "the tensor is allocated already; free() it first");
    }
  };
};

static_assert(storage<owned>);

}  // namespace haft
