// The storage that is bound to the caller's memory, and can be bound again.
#pragma once

#include <haft/storage/sub_view.hpp>

#include <algorithm>
#include <concepts>

namespace haft {

/// Foreign memory, held until it is unbound or replaced, or the root and all its views are gone. Move-only.
struct imported {
  using view = sub_view;
  static constexpr bool is_root = true;
  static constexpr bool works_on(device_capabilities device) noexcept { return device.imports; }

  template <class Device>
  struct holder : detail::root_holder<Device> {
    using slot = typename detail::root_holder<Device>::slot;
    using source = typename Device::source;

    holder() = default;
    explicit holder(const typename Device::context& context)
        : detail::root_holder<Device>(context, {}, "call bind() on its root, or run() if it is an edge's output") {}

    /// Foreign memory need not have the padding, unless a factory asks for it.
    result<void> refit(const detail::footprint& from, const detail::footprint& to) {
      if (this->block && this->block->rules().padded) return detail::root_holder<Device>::refit(from, to);
      return detail::root_holder<Device>::refit(from, to, to.span);
    }

    /// `from` is a `source`, or what the device's `import_shareable` takes. `keep` is held until the device has let go
    /// of the memory.
    template <class From>
    result<void> bind(const From& from, const detail::requirement& asked, bool writable, import_options options,
                      const std::shared_ptr<const void>& keep = {}) const {
      HAFT_TRY(this->check_live());
      detail::requirement needs = this->block->rules().added_to(asked);
      // A device that refuses the callback destroys it under the root's lock, and its captures may call this root. So
      // it gets a stand-in.
      std::shared_ptr<release_callback> outside_lock;
      if (options.on_release && !Device::capabilities.addressable) {
        outside_lock = std::make_shared<release_callback>(std::move(options.on_release));
        options.on_release = [outside_lock] { outside_lock->run_once(); };
      }
      return this->replace([&](const slot& /*present*/) -> result<slot> {
        detail::binding<Device> made{.arena = keep};
        if (skips_device(needs)) {
          made.released = detail::release_guard(std::move(options.on_release));
        } else {
          auto memory = import_checked(from, needs, {.writable = writable, .allow_snapshot = options.allow_snapshot});
          HAFT_TRY(memory);
          HAFT_TRY(memory->on_release(std::move(options.on_release)));
          made.memory.emplace(std::move(*memory));
          made.tail_slack = needs.tail_slack;
          made.alignment = needs.alignment;
        }
        made.base = detail::plus(needs.origin.value, -this->offset);
        return made;
      });
    }

    template <class From>
    result<sharing> can_bind(const From& from, const detail::requirement& asked, bool writable,
                             bool allow_snapshot) const {
      HAFT_TRY(this->check_live());
      HAFT_TRY(this->block->check_idle());
      detail::requirement needs = this->block->rules().added_to(asked);
      if (skips_device(needs)) return sharing::shared;
      const auto memory =
          import_checked(from, needs, {.writable = writable, .allow_snapshot = allow_snapshot, .trial = true});
      HAFT_TRY(memory);
      return memory->get().info.sharing;
    }

   private:
    /// An empty tensor calls no driver. The host has none, and keeps the memory for `resize`.
    static bool skips_device(const detail::requirement& needs) noexcept {
      return needs.empty() && !Device::capabilities.addressable;
    }

    /// A snapshot of misaligned memory starts where an allocation of the tensor would, so that the elements are aligned
    /// whatever their origin was.
    static void skip_to_tensor(host_bytes& from, detail::requirement& needs) noexcept {
      const std::int64_t before = -needs.padded.begin;
      if (needs.origin.value < before || static_cast<std::size_t>(before) % needs.alignment != 0) return;
      from = from.subspan(static_cast<std::size_t>(needs.origin.value - before));
      needs.origin = before;
    }

    template <class From>
    result<typename Device::owner> import_by_device(const From& from, const import_request& request) const {
      if constexpr (std::same_as<From, source>) {
        return Device::import_from(this->block->context, from, request);
      } else {
        return Device::import_shareable(this->block->context, from, request);
      }
    }

    /// Leaves in `needs` the origin in the memory that it gives.
    template <class From>
    result<typename Device::owner> import_checked(const From& given, detail::requirement& needs,
                                                  import_request request) const {
      const detail::memory_rules rules = this->block->rules();
      std::conditional_t<std::same_as<From, host_bytes>, host_bytes, const From&> from = given;
      // What needs no device is checked before one pins or copies anything.
      if constexpr (std::same_as<source, host_bytes>) {
        HAFT_TRY(needs.check_bounds(from.size()));
        const result<void> aligned = rules.check_alignment(needs, host::describe(from).info);
        request.must_copy = !aligned && request.allow_snapshot && !needs.empty();
        if (request.must_copy) {
          skip_to_tensor(from, needs);
        } else if (!from.empty()) {
          HAFT_TRY(aligned);
        }
      } else {
        HAFT_TRY(needs.check_bounds(PTRDIFF_MAX));
      }
      request.bytes = needs.bytes();
      request.alignment = std::max(needs.alignment, rules.alignment);
      auto memory = import_by_device(from, request);
      HAFT_TRY(memory);
      HAFT_TRY(needs.check_bounds(memory->get().info.where.bytes));
      if (!needs.empty()) HAFT_TRY(rules.check_alignment(needs, memory->get().info));
      return memory;
    }
  };
};

static_assert(storage<imported>);

}  // namespace haft
