// The storage that allocates.
#pragma once

#include <haft/detail/base/out_of_memory.hpp>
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

/// How the elements of an owned root get from one layout to the next.
struct relocation {
  footprint from;
  footprint to;
  std::int64_t new_bytes = 0;  ///< To allocate, or 0 if the present memory will do.
  bool shifts = false;         ///< Whether they change their places in the memory, which views cannot follow.
};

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

    /// As `refit`, but the values are kept, by `copy(from, to)`. It gets two views' holders, and may fail. If the
    /// elements shift, this root leaves its views behind with no memory, since they would read the wrong ones.
    template <class Copy>
    result<void> relocate(const detail::relocation& how, const Copy& copy) {
      if (const std::int64_t now = this->block->resized_to; this->block->resizes != 0 && now != how.from.logical) {
        return detail::fail(errc::invalid_state, "this handle has ", how.from.logical,
                            " bytes of elements, but another copy of it has given the tensor ", now, "; grow that one");
      }
      if (how.new_bytes == 0 && !how.shifts) return this->refit(how.from, how.to);
      HAFT_TRY(this->block->check_idle());
      holder next = successor(how);
      const auto copy_from = [&](const holder& in) {
        return detail::or_out_of_memory([&] { return copy({in.block, this->offset}, next.at(0)); });
      };
      if (how.new_bytes != 0) {
        detail::footprint room = how.to;
        room.allocation = how.new_bytes;
        HAFT_TRY(next.allocate(room));
        HAFT_TRY(copy_from(*this));
        HAFT_TRY(how.shifts ? this->drop_memory() : take_memory_of(next));
      } else {
        HAFT_TRY(next.take_memory_of(*this));
        if (result<void> copied = copy_from(next); !copied) {
          static_cast<void>(take_memory_of(next));  // neither has a lease that could be in the way
          return copied;
        }
      }
      ++this->block->resizes;
      this->block->resized_to = how.to.logical;
      this->block->set_rules(next.block->rules());
      this->offset = next.offset;
      if (!how.shifts) return {};
      this->block->explain_unbound(
          "its root has grown and moved its elements, so take this handle from the root again");
      this->block = std::move(next.block);
      return {};
    }

   private:
    /// A root like this one, for the new layout, with no memory.
    holder successor(const detail::relocation& how) const {
      holder next(this->block->context, this->block->options);
      next.offset = this->offset + how.to.origin - how.from.origin;
      next.block->code = this->block->code;
      detail::memory_rules rules = this->block->rules();
      if (rules.padded) rules.padded = detail::allocation_reach(how.to);
      next.block->set_rules(rules);
      return next;
    }

    /// Fails as busy if either has a lease. Then this root keeps its memory.
    result<void> take_memory_of(const holder& other) const {
      auto taken = other.block->take_binding();
      HAFT_TRY(taken);
      return this->replace([&](const slot& /*present*/) { return std::move(taken); });
    }

    static error allocated_already() {
      return detail::fail(errc::invalid_state, "the tensor is allocated already; free() it first");
    }
  };
};

static_assert(storage<owned>);

}  // namespace haft
