// Mappings that begin and end with events.
#pragma once

#include <haft/access/map.hpp>
#include <haft/detail/gpu/async.hpp>

#include <memory>
#include <utility>

namespace haft::detail::gpu {

/// Ends a mapping that `begin_map` has counted, unless `finish_map` has taken it over.
template <class Device>
struct begun_mapping {
  lease<Device> held;
  access_mode mode = access_mode::read;
  kept_key<Device> kept;
  std::byte* address = nullptr;
  bool is_open = false;

  ~begun_mapping() {
    if (is_open) static_cast<void>(end_map(held.memory, mode, kept.key, false));
  }
};

/// A mapping whose elements may not have arrived yet. It counts as a mapping already, and keeps the memory alive. To
/// destroy it is to end it, which does not wait, and leaves the elements as they were. Move-only. For that it fetches
/// them even with `access::write`, so `copy_async` is the cheaper way to overwrite a tensor across a bus.
template <class T, class Layout, class Device>
class [[nodiscard]] pending_mapping {
 public:
  using event = typename Device::event;

  /// For `map_async`. `begun` is null for an empty tensor.
  pending_mapping(std::unique_ptr<begun_mapping<Device>> begun, const Layout& of, event ready) noexcept
      : begun_(std::move(begun)), layout_(of), ready_(std::move(ready)) {}

  /// Complete once the device's part is done.
  const event& ready() const noexcept { return ready_; }

  /// Blocks until then, and for a dma-buf's fences, and hands the mapping over. It can be called once.
  result<mapping<T, Layout, Device>> wait() {
    if (!begun_) {
      if (!axes_of(layout_).view().empty()) return fail(errc::invalid_state, "this mapping was handed over already");
      return ready_.wait().transform([&] { return mapping<T, Layout, Device>({}, layout_); });
    }
    HAFT_TRY(begun_->held.memory.context->enter(callbacks::keep));
    const auto begun = std::move(begun_);
    auto& [held, mode, kept, address, is_open] = *begun;
    is_open = false;
    HAFT_TRY_ASSIGN(std::byte* const base, finish_map(held.memory, mode, kept.key, address, ready_.wait()));
    return mapping<T, Layout, Device>({std::move(held), base, mode, kept}, layout_);
  }

 private:
  std::unique_ptr<begun_mapping<Device>> begun_;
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
  std::unique_ptr<begun_mapping<Device>> begun;
  auto ready = between_events(of, after, [&](preamble* first) -> result<void> {
    if (of.empty()) return {};
    const auto layout = device_layout<T>(of.layout());
    HAFT_TRY_ASSIGN(auto region, lease_region(of, layout.view(), Mode));
    // It may be dropped before anything is written, so it has to bring the old values.
    const bool keeps_values = writes(Mode) && region.memory().host.read;
    const map_request request{keeps_values ? access_mode::read_write : Mode, false, region.elements()};
    begun.reset(new begun_mapping<Device>{std::move(region.held), Mode, kept_key<Device>(request.elements)});
    HAFT_TRY_ASSIGN(const host_access queued, begin_map(begun->held.memory, request, begun->kept.key, first));
    begun->address = queued.address;
    begun->is_open = true;
    return {};
  });
  HAFT_TRY(ready);
  return pending_mapping<typename accessed<T, Mode>::type, Layout, Device>(std::move(begun), of.layout(),
                                                                           std::move(*ready));
}

/// Ends a mapping, behind `after`, and gives the event after which the device has what was written; if other mappings
/// of the buffer are open, that is the last one's. The mapping has ended even if this fails, unless `after` is refused.
template <class T, class Layout, class Device>
result<typename Device::event> unmap_async(const typename api_of<Device>::context& in,
                                           mapping<T, Layout, Device>& mapped,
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
