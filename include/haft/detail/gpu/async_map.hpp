// Mappings that begin and end with events.
#pragma once

#include <haft/access/map.hpp>
#include <haft/detail/gpu/async.hpp>

#include <optional>
#include <utility>

namespace haft::detail::gpu {

/// A mapping whose elements may not have arrived yet. It counts as a mapping already, and keeps the memory alive. To
/// destroy it is to end it, which does not wait, and leaves the elements as they were. Move-only.
template <class T, class Layout, class Device>
class [[nodiscard]] pending_mapping {
 public:
  using event = typename Device::event;

  /// For `map_async`. Without a lease, the tensor is empty.
  pending_mapping(std::optional<lease<Device>> held, std::byte* address, access_mode mode, const Layout& of,
                  event ready) noexcept
      : lease_(std::move(held)), address_(address), mode_(mode), layout_(of), ready_(std::move(ready)) {}
  pending_mapping(pending_mapping&& other) noexcept
      : pending_mapping(std::exchange(other.lease_, std::nullopt), other.address_, other.mode_, other.layout_,
                        std::move(other.ready_)) {}
  pending_mapping& operator=(pending_mapping other) noexcept {
    std::swap(lease_, other.lease_);
    std::swap(address_, other.address_);
    std::swap(mode_, other.mode_);
    std::swap(layout_, other.layout_);
    std::swap(ready_, other.ready_);
    return *this;
  }
  ~pending_mapping() {
    if (lease_) static_cast<void>(end_map(lease_->memory, mode_, key_of(*lease_).key, false));
  }

  /// Complete once the device's part is done.
  const event& ready() const noexcept { return ready_; }

  /// Blocks until then, and for a dma-buf's fences, and hands the mapping over. It can be called once.
  result<mapping<T, Layout, Device>> wait() {
    if (lease_) HAFT_TRY(lease_->memory.context->enter(callbacks::keep));
    auto held = std::exchange(lease_, std::nullopt);
    if (!held) {
      if (!axes_of(layout_).view().empty()) {
        return fail(errc::invalid_state, "this mapping was handed over already");
      }
      return ready_.wait().transform([&] { return mapping<T, Layout, Device>({}, layout_); });
    }
    const auto key = key_of(*held);
    const auto base = finish_map(held->memory, mode_, key.key, address_, ready_.wait());
    HAFT_TRY(base);
    return mapping<T, Layout, Device>({std::move(*held), *base, mode_, key}, layout_);
  }

 private:
  kept_key<Device> key_of(const lease<Device>& held) const noexcept {
    return kept_key<Device>({held.offset, axes_of(layout_).view(), sizeof(T)});
  }

  std::optional<lease<Device>> lease_;
  std::byte* address_;
  access_mode mode_;
  [[no_unique_address]] Layout layout_;
  event ready_;
};

/// Queues what `map` waits for, behind `after`. It fails as `map` does.
template <class T, class Layout, class Storage, class Device, access_mode Mode>
auto map_async(const tensor<T, Layout, Storage, Device>& of, access_tag<Mode> /*mode*/,
               const typename api_of<Device>::wait_list& after = {})
    -> result<pending_mapping<std::conditional_t<writes(Mode), T, const T>, Layout, Device>> {
  static_assert(std::derived_from<Device, any_gpu_device>,
                "haft: map_async takes a tensor on a GPU; for others use haft::map");
  static_assert(sizeof(host_scope<Device>) != 0);  // has the message for memory that cannot be mapped
  using pending = pending_mapping<typename accessed<T, Mode>::type, Layout, Device>;
  std::optional<lease<Device>> held;
  std::byte* address = nullptr;
  auto ready = between_events(of, after, [&](prelude* first) -> result<void> {
    if (of.empty()) return {};
    const auto layout = axes_of(of.layout());
    auto region = lease_region(of, layout.view(), Mode);
    HAFT_TRY(region);
    // It may be dropped before anything is written, so it has to bring the old values.
    const bool keeps_values = writes(Mode) && region->memory().host.read;
    const map_request request{keeps_values ? access_mode::read_write : Mode, false, region->elements()};
    HAFT_TRY_ASSIGN(const host_access begun, begin_map(region->memory(), request, hash_of(request.elements), first));
    address = begun.address;
    held = std::move(region->held);
    return {};
  });
  if (ready) return pending(std::move(held), address, Mode, of.layout(), std::move(*ready));
  const pending abandoned(std::move(held), address, Mode, of.layout(), {});
  return std::move(ready).error();
}

/// Ends a mapping, behind `after`, and gives the event after which the device has what was written; if other mappings
/// of the buffer are open, that is the last one's. The mapping has ended even if this fails, unless `after` is refused.
template <class Context, class T, class Layout, class Device>
result<typename Device::event> unmap_async(const Context& in, mapping<T, Layout, Device>& mapped,
                                           const typename api_of<Device>::wait_list& after = {}) {
  static_assert(std::derived_from<Device, any_gpu_device>,
                "haft: unmap_async takes the mapping of a tensor on a GPU; for others call end()");
  if (mapped.data() != nullptr && mappings::scope(mapped).memory().context != &shared_state(in)) {
    return fail(errc::invalid_argument, "the mapping belongs to another context");
  }
  HAFT_TRY(in.barrier(after));
  HAFT_TRY(mapped.end());
  return in.mark();
}

}  // namespace haft::detail::gpu
