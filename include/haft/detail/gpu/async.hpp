// Copies and fills that are queued behind events, and give the event of their end.
#pragma once

#include <haft/copy/copy.hpp>
#include <haft/detail/gpu/basic_device.hpp>

#include <chrono>
#include <memory>
#include <tuple>

namespace haft::detail::gpu {

template <class Tensor>
concept on_gpu = std::derived_from<typename Tensor::device_type, any_gpu_device>;

struct any_context {
  any_context(const auto& /*given*/) noexcept {}
};

/// The types of a device's API. Any other device has stand-ins, so that a call gets as far as its `static_assert`.
template <class Device>
struct api_of {
  using context = any_context;
  using event = no_event;
  using wait_list = no_event;
};
template <std::derived_from<any_gpu_device> Device>
struct api_of<Device> {
  using context = typename Device::api_context;
  using event = typename Device::event;
  using wait_list = typename Device::wait_list;
};

/// For a copy, whichever of the two tensors is on a GPU decides.
template <class First, class Second = First>
using api_for = api_of<typename std::conditional_t<on_gpu<Second>, Second, First>::device_type>;
template <class First, class Second = First>
using event_for = typename api_for<First, Second>::event;
template <class First, class Second = First>
using wait_list_for = typename api_for<First, Second>::wait_list;

/// Puts the commands of `work(preamble*)`, which returns `result<void>`, between a barrier and a marker. An empty
/// tensor has no commands, and still passes on the events that it was given.
template <on_gpu Tensor, class Work>
result<event_for<Tensor>> between_events(const Tensor& on, const wait_list_for<Tensor>& after, Work work) {
  if (on.empty() && after.handles().empty()) return event_for<Tensor>{};
  HAFT_TRY_ASSIGN(const auto gpu, on.context());
  HAFT_TRY(shared_state(gpu).enter(callbacks::keep));
  preamble first([&] { return gpu.barrier(after); });
  HAFT_TRY(work(&first));
  HAFT_TRY(preamble::run(&first));
  return gpu.mark();
}

/// Where a blocking call would fall back on a mapping, an asynchronous one fails. This gives that error.
inline result<void> or_explained(const result<bool>& taken, const block& memory, access_mode mode,
                                 const element_conversion& conversion) {
  HAFT_TRY(taken);
  if (*taken) return {};
  if (!kernel_cache::can_convert(conversion)) {
    return fail(errc::unsupported, memory.context->traits.name, " cannot convert ", name_of(conversion.source), " to ",
                name_of(conversion.destination), " as the host does; use haft::copy");
  }
  if (!memory.kernels.allow(mode) || !memory.host.allow(mode)) {
    return fail(errc::unsupported, "the buffer's access flags forbid the commands that this needs");
  }
  return fail(
      errc::busy,
      "the queue cannot reach memory that is mapped, that another context is using, or that two tensors import; "
      "end those scopes, or use the blocking call");
}

inline error spans_two_contexts() {
  return fail(errc::unsupported, "an event cannot span two contexts; copy to a host tensor and from there");
}

inline result<void> enqueue_copy(const region<block>& source, const region<block>& destination,
                                 const copy_request& request, preamble* first) {
  if (source.memory.context != destination.memory.context) return spans_two_contexts();
  const result<bool> taken = copy_on_device(source, destination, request, first);
  return source.memory.kernels.read ? or_explained(taken, destination.memory, access_mode::write, request.conversion)
                                    : or_explained(taken, source.memory, access_mode::read, request.conversion);
}

inline result<void> enqueue_copy(const region<host::reference>& source, const region<block>& destination,
                                 const copy_request& request, preamble* first) {
  return or_explained(transfer::run({direction::upload, source, destination, request, first}), destination.memory,
                      access_mode::write, request.conversion);
}

inline result<void> enqueue_copy(const region<block>& source, const region<host::reference>& destination,
                                 const copy_request& request, preamble* first) {
  return or_explained(transfer::run({direction::download, destination, source, request, first}), source.memory,
                      access_mode::read, request.conversion);
}

inline region<host::reference> as_block(const region<host::reference>& elements) noexcept { return elements; }

/// As `enqueue_copy` where a type is packed. The regions have the tensors' bytes, and the geometries their elements.
template <class From, class To>
result<void> enqueue_packed(const leased_region<From>& source, geometry from, const leased_region<To>& destination,
                            geometry to, const copy_request& request, preamble* first) {
  const auto in = source.elements();
  const auto out = destination.elements();
  if (moves_whole_bytes(from, to, request.conversion))
    return enqueue_copy(as_block(in), as_block(out), as_bytes_move(request), first);
  if constexpr (std::same_as<From, host> || std::same_as<To, host>) {
    return fail(errc::unsupported,
                "the queue takes 4-bit elements to and from the host only as they lie, in whole bytes; use haft::copy");
  } else {
    if (in.memory.context != out.memory.context) return spans_two_contexts();
    const narrow_operand read{route_end_of(source, access_mode::read), request.conversion.source, from};
    const narrow_operand written{route_end_of(destination, access_mode::write), request.conversion.destination, to};
    if (read.may_share_bytes_with(written)) {
      return fail(errc::unsupported,
                  "the queue cannot copy 4-bit elements between tensors that share bytes; use haft::copy");
    }
    return or_explained(To::run_narrow_after({.operands = {read, written}, .request = request}, first), out.memory,
                        access_mode::write, request.conversion);
  }
}

/// Keeps the memory of a copy's host tensor alive until the commands have run, as the driver does for a buffer. All
/// that can fail is in `prepare`, which comes before the first command.
class host_memory_in_flight {
 public:
  template <handle Host>
  result<void> prepare([[maybe_unused]] const Host& on_host, const placement& memory, bool is_written,
                       context_state& context) {
    if constexpr (!is_host_pointer<Host>) {
      ticket_ = release_queue::ticket::make();
      kept_ = handles::holder(on_host).block->share_memory(context.log());
      if (kept_ == nullptr && this_thread().is_last_thread) return cannot_wait_in_callback();
    }
    memory_ = memory;
    releases_ = context.releases;
    // An import with no callback may end on a thread that cannot reach the driver, so wait during the call.
    if (ticket_ && kept_ == nullptr && context.traits.has_one_user) {
      ticket_ = {};
      if (is_written || context.pinned->find(static_cast<std::uintptr_t>(memory.start)) != nullptr)
        waited_for_ = context.driver;
    }
    return {};
  }

  /// Call this after queueing commands, while the tensor is still leased.
  result<void> follow() noexcept {
    has_queued_ = true;
    if (waited_for_ != nullptr) return waited_for_->finish();
    if (!ticket_) return {};
    const bool is_awaited = kept_ == nullptr;
    if (is_awaited) releases_->log.note(memory_, access_mode::write, true);
    // Even with nothing to keep, the release holds the log alive for an import that outlives the context.
    releases_->submit(std::move(ticket_), {.memory = std::move(kept_)});
    if (is_awaited) releases_->let_callback_end(memory_);
    return {};
  }

  /// A failed call gives no event, so it waits for the commands that it did queue. The wait has a time limit, since
  /// they may be waiting for an event that only the caller can set.
  void wait_after_failure() noexcept {
    if (releases_ == nullptr || !has_queued_) return;
    releases_->log.note(memory_, access_mode::write, false);
    const auto limit = std::chrono::steady_clock::now() + std::chrono::seconds(1);
    static_cast<void>(releases_->log.poll(memory_, access_mode::write, limit));
  }

 private:
  std::shared_ptr<release_queue> releases_;
  std::shared_ptr<driver> waited_for_;
  placement memory_;
  release_queue::ticket ticket_;
  std::shared_ptr<const void> kept_;
  bool has_queued_ = false;
};

/// Queues what `copy` does, behind `after`, and gives the event of its end. One tensor is on a GPU, and the other in
/// the same context or on the host. The conversion's lists are copied, and the device does all converting and
/// reordering. 4-bit elements cross the bus only as they lie, in whole bytes.
///
/// Leave the host's elements alone until the event is complete. Their memory lives until then, even if the tensor is
/// freed or destroyed: ending an import that has no release callback waits, and a passthrough's is the caller's to
/// keep. It fails as `copy` does, and as busy while the buffer is mapped. If the driver fails after it has taken some
/// of the commands, the call waits up to a second for those, and `context::finish` waits for any that are left.
///
/// A call that is refused queues nothing. Work between two contexts, and work that only the host could do, is
/// unsupported. The bus carries the host's type, even if that is the wider. On a dma-buf, the call still waits for the
/// buffer's fences and for other contexts' commands on it. The comment on each API's `event` says what differs there.
template <handle Source, handle Destination, conversion Conversion>
auto copy_async(const Source& source, const Destination& destination, const Conversion& conversion,
                const wait_list_for<Source, Destination>& after = {}) -> result<event_for<Source, Destination>> {
  using read = typename Source::value_type;
  using written = typename Destination::value_type;
  static_assert(
      (on_gpu<Source> && is_on_host<Destination>) || (is_on_host<Source> && on_gpu<Destination>) ||
          (on_gpu<Source> && std::same_as<event_for<Source>, event_for<Destination>>),
      "haft: copy_async goes between two tensors of one GPU API, or one and the host; for others use haft::copy");
  static_assert(Source::device_type::capabilities.maps && Destination::device_type::capabilities.maps,
                "haft: protected memory cannot be copied; hand it to a kernel with haft::use");
  assert_equal_extents<Source, Destination>();
  const auto from = axes_of(source.layout());
  const auto to = axes_of(destination.layout());
  HAFT_TRY(check_copy<read, written>(from.view(), to.view(), conversion));
  const copy_request request = make_request<read, written>(conversion);

  host_memory_in_flight host_memory;
  const auto work = [&](preamble* first) {
    return with_regions(source, destination, [&](const auto& in, const auto& out) -> result<void> {
      if constexpr (is_on_host<Source>) {
        HAFT_TRY(host_memory.prepare(source, in.memory().info.where, false, *out.memory().context));
      } else if constexpr (is_on_host<Destination>) {
        HAFT_TRY(host_memory.prepare(destination, out.memory().info.where, true, *in.memory().context));
      }
      auto queued = or_out_of_memory([&] {
        if constexpr (packed<read> || packed<written>) {
          return enqueue_packed(in, from.view(), out, to.view(), request, first);
        } else {
          return enqueue_copy(as_block(in.elements()), as_block(out.elements()), request, first);
        }
      });
      return first->has_run() ? first_error(queued, host_memory.follow()) : queued;
    });
  };
  const auto& on_device = std::get<on_gpu<Destination> ? 1 : 0>(std::tie(source, destination));
  auto done = between_events(on_device, after, work);
  if (!done) host_memory.wait_after_failure();
  return done;
}

/// As above, with no conversion but the cast.
template <handle Source, handle Destination>
auto copy_async(const Source& source, const Destination& destination,
                const wait_list_for<Source, Destination>& after = {}) {
  return copy_async(source, destination, cast{}, after);
}

/// Queues what `fill` does, behind `after`, and gives the event of its end. It fails as `copy_async` does.
template <handle Destination>
auto fill_async(const Destination& destination, element auto given, const wait_list_for<Destination>& after = {})
    -> result<event_for<Destination>> {
  using written = typename accessed<typename Destination::element_type, access_mode::write>::type;
  static_assert(on_gpu<Destination>, "haft: fill_async takes a tensor on a GPU; for others use haft::fill");
  static_assert(Destination::device_type::capabilities.maps,
                "haft: protected memory cannot be filled; hand it to a kernel with haft::use");
  const auto to = axes_of(destination.layout());
  HAFT_TRY(check_geometries(to.view(), to.view()));
  return between_events(destination, after, [&](preamble* first) -> result<void> {
    if (destination.empty()) return {};
    const auto on_device = device_layout<written>(destination.layout());
    HAFT_TRY_ASSIGN(const auto out, lease_region(destination, on_device.view(), access_mode::write));
    const auto value = cast_in_any_mode<written>(given);
    result<bool> taken = false;
    if constexpr (packed<written>) {
      const packed_fill<written> job(route_end_of(out, access_mode::write), to.view(), value);
      taken = Destination::device_type::run_narrow_after(job.get({}), first);
    } else {
      taken = fill_on_device(as_block(out.elements()), std::as_bytes(std::span{&value, 1}), first);
    }
    return or_explained(taken, out.memory(), access_mode::write, element_conversion::move_of(dtype_of<written>));
  });
}

}  // namespace haft::detail::gpu
