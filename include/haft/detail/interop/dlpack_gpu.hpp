// What DLPack has in common on every GPU API, `from_dlpack` with a context among it.
#pragma once

#include <haft/detail/gpu/basic_device.hpp>
#include <haft/interop/dlpack_any.hpp>

namespace haft {
namespace detail::dl {

/// The memory of a description, as a device's `source`, and the index in that of the element at (0, ..., 0).
template <class Source>
struct located {
  Source source;
  std::int64_t origin = 0;
};

/// Each API's header has one of these for its type of event, with the `device` that imports, and `result<located>
/// find(description)`.
template <class Event>
struct import_rules;

template <class Context>
using importing_device = typename import_rules<typename Context::event_type>::device;

/// An ordinary buffer needs no more than the queue's order. Memory that the host or another API also reaches is the
/// device's only during a use.
template <class Device, class Buffer>
struct gpu_rules {
  static bool needs_use(const memory_info& of) noexcept {
    return !std::same_as<Device, Buffer> || of.route == gpu::shareable_route;
  }
};

/// Waits for the queue, and then runs a producer's deleter. That is foreign code which may itself wait for the device,
/// so it cannot be a release callback. Where this cannot wait, in a callback or a capture, it leaves the deleter to a
/// later call.
struct deleter_after_queue {
  std::shared_ptr<gpu::context_state> context;
  gpu::release_queue::ticket ticket = gpu::release_queue::ticket::make();
  release_callback deleter{};
  bool waits = false;

  explicit deleter_after_queue(gpu::context_state& in) : context(in.shared_from_this()) {}
  ~deleter_after_queue() {
    if (deleter && waits && (context->releases->is_in_callback() || !context->driver->is_reachable())) {
      context->releases->submit(std::move(ticket), {.callback = std::move(deleter), .may_block = true});
    } else if (deleter && waits) {
      static_cast<void>(context->driver->finish());
    }
    deleter.run_once();
  }
};

/// If it fails, the deleter is not run.
template <class Device>
result<any_tensor> import_on_gpu(const typename Device::context& context, const description& given,
                                 release_callback deleter) {
  HAFT_TRY_ASSIGN(const auto memory, import_rules<typename Device::event>::find(given));
  auto made = unbound_like<Device>(context, given);
  HAFT_TRY(made);
  const auto ending = std::make_shared<deleter_after_queue>(shared_state(context));
  HAFT_TRY(any_handles::bind(*made, {&key_of<typename Device::source>, static_cast<const void*>(&memory.source)},
                             {.origin = memory.origin}, ending));
  ending->deleter = std::move(deleter);
  ending->waits = !made->empty();
  return made;
}

}  // namespace detail::dl

/// As the host's `from_dlpack`, for the memory of this context's device, which is checked against the layout. The
/// producer's work on it must be done, or be ordered before what the context queues next. Unless the deleter is null,
/// whatever ends the binding waits for that queue and then runs the deleter.
template <element T, layout Layout, class Context, detail::dl::managed Managed,
          class Device = detail::dl::importing_device<Context>>
result<tensor<T, Layout, imported, Device>> from_dlpack(const Context& context, Managed* managed) {
  const auto given = detail::dl::read(managed);
  HAFT_TRY(given);
  HAFT_TRY(detail::dl::typed_layout<T, Layout>(*given));  // so the cast cannot fail, with the struct taken over
  const auto made = detail::dl::import_on_gpu<Device>(context, *given, detail::dl::deleter_of(managed));
  HAFT_TRY(made);
  return made->template as<tensor<T, Layout, imported, Device>>();
}

template <element T, layout Layout, class Context, class Managed, class Device = detail::dl::importing_device<Context>>
result<tensor<T, Layout, imported, Device>> from_dlpack(const Context& context, dlpack_ptr<Managed>&& managed) {
  return detail::dl::released_on_success(managed, from_dlpack<T, Layout>(context, managed.get()));
}

/// The same, of whatever type and rank the struct has.
template <class Context, detail::dl::managed Managed, class Device = detail::dl::importing_device<Context>>
result<any_tensor> from_dlpack(const Context& context, Managed* managed) {
  const auto given = detail::dl::read(managed);
  HAFT_TRY(given);
  return detail::dl::import_on_gpu<Device>(context, *given, detail::dl::deleter_of(managed));
}

template <class Context, class Managed, class = detail::dl::importing_device<Context>>
result<any_tensor> from_dlpack(const Context& context, dlpack_ptr<Managed>&& managed) {
  return detail::dl::released_on_success(managed, from_dlpack(context, managed.get()));
}

}  // namespace haft
