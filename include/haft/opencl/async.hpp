// Copies and fills that wait for events and give one, and never wait for the device.
#pragma once

#include <haft/copy/copy.hpp>
#include <haft/opencl/device_base.hpp>

#include <chrono>
#include <memory>

namespace haft::detail::cl {

template <class Tensor>
concept on_opencl = std::derived_from<typename Tensor::device_type, device_base>;

/// Puts the commands of `work(prelude*)`, which returns `result<void>`, between a barrier and a marker. An empty tensor
/// has no commands, and still passes on the events that it was given.
template <on_opencl Tensor, class Work>
result<opencl::event> between_events(const Tensor& on, const opencl::wait_list& after, Work work) {
  if (on.empty() && after.handles().empty()) return opencl::event{};
  const auto context = on.context();
  HAFT_TRY(context);
  const opencl::context& gpu = *context;
  prelude first([&] { return gpu.barrier(after); });
  HAFT_TRY(work(&first));
  HAFT_TRY(prelude::run(&first));
  return gpu.mark();
}

/// Says why the queue cannot do what a blocking call would do through a mapping.
inline result<void> or_explained(const result<bool>& taken, const reference& memory, access_mode mode,
                                 const element_conversion& conversion) {
  HAFT_TRY(taken);
  if (*taken) return {};
  if (!memory.context->kernels.can_convert(conversion)) {
    return fail(errc::unsupported, memory.context->device.name, " cannot convert ", name_of(conversion.source), " to ",
                name_of(conversion.destination), " as the host does; use haft::copy");
  }
  if (!memory.kernels_may(mode) || !memory.host_may(mode)) {
    return fail(errc::unsupported, "the cl_mem's access flags forbid the commands that this needs");
  }
  return fail(errc::busy,
              "the queue cannot reach memory that is mapped, or that two tensors import; end the mappings, or use the "
              "blocking call");
}

/// A blocking copy converts on the host if the driver fails to say what the device can do. Here that is the error.
inline result<void> learn_limits(const reference& memory, const copy_request& request) {
  return request.conversion.kind == conversion_kind::move ? result<void>{} : memory.context->kernels.learn_limits();
}

inline result<void> enqueue_copy(const region<reference>& source, const region<reference>& destination,
                                 const copy_request& request, prelude* first) {
  if (source.memory.context != destination.memory.context) {
    return fail(errc::unsupported, "an event cannot span two contexts; copy to a host tensor and from there");
  }
  HAFT_TRY(learn_limits(source.memory, request));
  const result<bool> taken = copy_on_device(source, destination, request, first);
  return source.memory.kernels_may(access_mode::read)
             ? or_explained(taken, destination.memory, access_mode::write, request.conversion)
             : or_explained(taken, source.memory, access_mode::read, request.conversion);
}

inline result<void> enqueue_copy(const region<host::reference>& source, const region<reference>& destination,
                                 const copy_request& request, prelude* first) {
  HAFT_TRY(learn_limits(destination.memory, request));
  return or_explained(transfer::run({direction::upload, source, destination, request, first}), destination.memory,
                      access_mode::write, request.conversion);
}

inline result<void> enqueue_copy(const region<reference>& source, const region<host::reference>& destination,
                                 const copy_request& request, prelude* first) {
  HAFT_TRY(learn_limits(source.memory, request));
  return or_explained(transfer::run({direction::download, destination, source, request, first}), source.memory,
                      access_mode::read, request.conversion);
}

/// Keeps the memory of a copy's host tensor until the commands have run. A buffer needs no such thing, since the driver
/// keeps it. Whatever can fail here comes before the first command.
class host_memory_in_flight {
 public:
  template <handle Host>
  result<void> prepare([[maybe_unused]] const Host& on_host, const placement& memory, context_state& context) {
    if constexpr (!is_host_pointer<Host>) {
      ticket_ = release_queue::ticket::make();
      kept_ = handles::holder(on_host).block->share_memory(context.log());
      if (kept_ == nullptr && this_thread().is_last_thread) return cannot_wait_in_callback();
    }
    memory_ = memory;
    releases_ = context.releases;
    return {};
  }

  /// Once commands have been queued, and while the tensor is still leased.
  void follow() noexcept {
    has_queued_ = true;
    if (!ticket_) return;
    const bool is_awaited = kept_ == nullptr;
    if (is_awaited) releases_->log.note(memory_, access_mode::write, true);
    // Even with nothing to keep, the release holds the log alive for an import that outlives the context.
    releases_->submit(std::move(ticket_), {.memory = std::move(kept_)});
    if (is_awaited) releases_->let_callback_end(memory_);
  }

  /// The caller gets no event. The wait has a limit, since the commands may wait for an event that only it can set.
  void wait_after_failure() noexcept {
    if (releases_ == nullptr || !has_queued_) return;
    releases_->log.note(memory_, access_mode::write, false);
    const auto limit = std::chrono::steady_clock::now() + std::chrono::seconds(1);
    static_cast<void>(releases_->log.poll(memory_, access_mode::write, limit));
  }

 private:
  std::shared_ptr<release_queue> releases_;
  placement memory_;
  release_queue::ticket ticket_;
  std::shared_ptr<const void> kept_;
  bool has_queued_ = false;
};

}  // namespace haft::detail::cl

namespace haft::opencl {

/// Queues what `copy` does, behind `after`, and gives the event of its end. One tensor is on OpenCL, and the other in
/// the same context or on the host. The conversion's lists are copied, and the device does all converting and
/// reordering.
///
/// Leave the host's elements alone until the event is complete. Their memory lives until then, even if the tensor is
/// freed or destroyed: ending an import that has no release callback waits, and a passthrough's is the caller's to
/// keep. It fails as `copy` does, and as busy while the buffer is mapped. If the driver fails after it has taken some
/// of the commands, the call waits up to a second for those, and `context::finish` waits for any that are left.
template <handle Source, handle Destination, detail::conversion Conversion>
result<event> copy_async(const Source& source, const Destination& destination, const Conversion& conversion,
                         const wait_list& after = {}) {
  using namespace detail::cl;
  using detail::is_on_host;
  using read = typename Source::value_type;
  using written = typename Destination::value_type;
  static_assert((on_opencl<Source> && (on_opencl<Destination> || is_on_host<Destination>)) ||
                    (is_on_host<Source> && on_opencl<Destination>),
                "haft: copy_async goes between two OpenCL tensors, or one and the host; for others use haft::copy");
  static_assert(Source::device_type::capabilities.maps && Destination::device_type::capabilities.maps,
                "haft: protected memory cannot be copied; hand it to a kernel with haft::use");
  detail::assert_equal_extents<Source, Destination>();
  HAFT_TRY(detail::check_copy<read, written>(detail::axes_of(source.layout()).view(),
                                             detail::axes_of(destination.layout()).view(), conversion));
  const copy_request request = detail::make_request<read, written>(conversion);

  host_memory_in_flight host_memory;
  const auto work = [&](prelude* first) {
    return detail::with_regions(source, destination, [&](const auto& in, const auto& out) -> result<void> {
      if constexpr (is_on_host<Source>) {
        HAFT_TRY(host_memory.prepare(source, in.memory().info.where, *out.memory().context));
      } else if constexpr (is_on_host<Destination>) {
        HAFT_TRY(host_memory.prepare(destination, out.memory().info.where, *in.memory().context));
      }
      auto queued =
          detail::or_out_of_memory([&] { return enqueue_copy(in.elements(), out.elements(), request, first); });
      if (first->has_run()) host_memory.follow();
      return queued;
    });
  };
  auto done = [&] {
    if constexpr (on_opencl<Destination>) {
      return between_events(destination, after, work);
    } else {
      return between_events(source, after, work);
    }
  }();
  if (!done) host_memory.wait_after_failure();
  return done;
}

/// As above, with no conversion but the cast.
template <handle Source, handle Destination>
result<event> copy_async(const Source& source, const Destination& destination, const wait_list& after = {}) {
  return copy_async(source, destination, detail::cast{}, after);
}

/// Queues what `fill` does, behind `after`, and gives the event of its end. It fails as `copy_async` does.
template <handle Destination>
result<event> fill_async(const Destination& destination, element auto given, const wait_list& after = {}) {
  using written = typename detail::accessed<typename Destination::element_type, access_mode::write>::type;
  static_assert(detail::cl::on_opencl<Destination>,
                "haft: fill_async takes an OpenCL tensor; for others use haft::fill");
  static_assert(Destination::device_type::capabilities.maps,
                "haft: protected memory cannot be filled; hand it to a kernel with haft::use");
  const auto to = detail::axes_of(destination.layout());
  HAFT_TRY(detail::check_geometries(to.view(), to.view()));
  return detail::cl::between_events(destination, after, [&](detail::cl::prelude* first) -> result<void> {
    if (destination.empty()) return {};
    const auto out = detail::lease_region(destination, to.view(), access_mode::write);
    HAFT_TRY(out);
    const auto value = detail::cast_in_any_mode<written>(given);
    return detail::cl::or_explained(
        detail::cl::fill_on_device(out->elements(), std::as_bytes(std::span{&value, 1}), first), out->memory(),
        access_mode::write, element_conversion::move_of(dtype_of<written>));
  });
}

}  // namespace haft::opencl
