// One device, with the CUDA context and the stream through which haft reaches it.
#pragma once

#include <haft/cuda/driver/driver.hpp>
#include <haft/detail/gpu/basic_context.hpp>

#include <memory>
#include <string_view>

namespace haft::detail::cu {

struct context_state final : gpu::context_state {
  explicit context_state(const std::shared_ptr<detail::cu::driver>& of) : gpu::context_state(of), cu(*of) {}
  ~context_state() override {
    static_cast<void>(close());
    cu.stream.close();
  }

  detail::cu::driver& cu;

  /// The calls that keep callbacks for later are those that make an event or ask about one, which no capture allows.
  result<void> enter(gpu::callbacks waiting) override {
    if (waiting == gpu::callbacks::keep) HAFT_TRY(cu.prepare_for_markers());
    cu.stream.collect();
    return gpu::context_state::enter(waiting);
  }

  result<gpu::import_route> route(memory_source kind) const override {
    if (kind == memory_source::native) return gpu::import_route{.name = "device pointer"};
    if (kind != memory_source::host) return gpu::no_route(traits.name, "a dma-buf", "haft has no such route on CUDA");
    if (!cu.context->device.registers_host_memory) {
      return gpu::no_route(traits.name, "host memory", "the device cannot map registered memory");
    }
    return gpu::import_route{gpu::import_mechanism::use_host_ptr, "cuMemHostRegister"};
  }
};

}  // namespace haft::detail::cu

namespace haft::cuda {

using detail::gpu::import_mechanism;
using detail::gpu::import_route;

/// Holds a `CUevent`, which is also a `cudaEvent_t`, from an asynchronous call, `context::mark` or `context::adopt`.
///
/// A call that waits for an event of the caller's does not keep it, so that event may be recorded again or destroyed as
/// soon as the call returns. An `on_complete` callback runs in a later call with the context.
///
/// With pageable memory, `copy_async` and `map_async` still wait for no earlier command, which `cudaMemcpyAsync` does
/// not promise. On an idle stream the call makes the transfer itself. On a busy one the bytes pass through 4 MiB of
/// pinned memory, which is slower.
using event = detail::gpu::basic_event<CUevent>;
using wait_list = detail::gpu::basic_wait_list<event>;

/// Copies share one state, which roots and views keep alive; for a passthrough, the caller keeps a copy. Any thread may
/// use it, and no call changes which CUDA context is current there. `barrier` takes the events of any stream.
///
/// While the context's stream is being captured in a graph:
///
/// - `copy`, a planned copy and `fill` within the context are captured. If a kernel or a long list of scales is new,
///   haft builds or uploads it then, outside the graph. It never frees those, so the graph may outlive the context.
/// - `use` works, so that the caller can capture its own kernels.
/// - Allocating happens at once, outside the graph.
/// - Freeing and release callbacks are put off until a call after the capture. So the end of an import cannot wait for
///   earlier commands, and a context that ends during a capture frees nothing.
/// - Transfers, mappings, asynchronous calls, events and `finish` fail as invalid_state, and the capture goes on.
/// - So does a copy between tensors that overlap, since it needs a temporary.
/// - So does any access to shareable memory. Capture a tensor that borrows its address, and launch the graph during a
///   `use`.
///
/// Launch the graph on `stream()`, or order the other stream with `hold_back` and `mark`. No call breaks a capture on
/// another stream, even in the global mode, unless haft's stream is the legacy one and that other stream waits for it.
///
/// After a kernel's fault, every call fails as `driver`, and release callbacks still run.
class context : public detail::gpu::basic_context<detail::cu::context_state, event> {
 public:
  using basic_context::basic_context;

  /// Retains the primary context of the first device, which is the one that the CUDA runtime uses, and makes a stream.
  /// With a name, only devices count whose name contains it, in any case.
  static result<context> open(std::string_view name = {}) {
    HAFT_TRY_ASSIGN(const std::vector<device_info> all, devices());
    detail::gpu::device_filter filter{name};
    for (const device_info& device : all) {
      if (filter.accepts(device.name, "NVIDIA")) return open(device);
    }
    return filter.no_match("CUDA");
  }

  /// The same on one of `devices()`.
  static result<context> open(const device_info& device) {
    HAFT_TRY(detail::cu::start_driver());
    HAFT_TRY_ASSIGN(const auto in, detail::cu::native_context::primary(device));
    HAFT_TRY_ASSIGN(detail::cu::stream_object own, detail::cu::create_stream(*in));
    CUstream through = own.get();
    return make(in, through, std::move(own));
  }

  /// Works in the caller's stream, which must outlive the result and all its copies. A default stream is that of the
  /// CUDA context that is current, and the null stream is the legacy one. Wrap a stream once, and copy the result:
  /// mappings are counted here.
  ///
  /// That holds even in a program that was compiled for per-thread streams. `cudaStreamPerThread` is the default stream
  /// of the thread that calls this. From other threads haft then uses the legacy stream, which keeps order with that
  /// one.
  static result<context> share(CUstream stream) {
    HAFT_TRY(detail::cu::start_driver());
    CUcontext native = nullptr;
    const CUresult status = detail::cu::cuStreamGetCtx(stream, &native);
    if (status == CUDA_ERROR_INVALID_CONTEXT) {
      return detail::fail(errc::invalid_state,
                          "a default stream is that of the current CUDA context, and this thread has none; call "
                          "cudaSetDevice first, or name the context");
    }
    HAFT_TRY(check(status, "cuStreamGetCtx"));
    return share(native, stream);
  }

  /// The same in a CUDA context that need not be current. One that is not a primary context must outlive it too.
  static result<context> share(CUcontext native, CUstream stream) {
    HAFT_TRY(detail::cu::start_driver());
    if (native == nullptr) return detail::fail(errc::invalid_argument, "the CUcontext is null");
    HAFT_TRY_ASSIGN(const auto in, detail::cu::native_context::share(native));
    CUcontext its_context = nullptr;
    HAFT_TRY(in->call("cuStreamGetCtx", detail::cu::cuStreamGetCtx, stream, &its_context));
    if (its_context != native) return detail::fail(errc::invalid_argument, "the stream belongs to another context");
    return make(in, stream, {});
  }

  CUcontext native() const noexcept { return state_->cu.context->get(); }
  /// Where this thread has to queue work in order to keep it in order with haft's. It is also a `cudaStream_t`.
  CUstream stream() const noexcept { return state_->cu.stream.get(); }
  const device_info& device() const noexcept { return state_->cu.context->device; }

  using basic_context::mark;

  /// An event for all that is now in another stream of the same CUDA context.
  result<event> mark(CUstream other) const {
    return state_->cu.marker_in(other).transform([this](auto made) { return public_event(std::move(made)); });
  }

  /// Makes all that is queued on another stream from now on wait for all that is in this context's. It does not block.
  result<void> hold_back(CUstream other) const {
    if (other == stream()) return {};
    if (state_->cu.stream.is_captured(other)) return detail::cu::refused_in_capture();
    HAFT_TRY_ASSIGN(const event done, mark());
    return state_->cu.context->call("cuStreamWaitEvent", detail::cu::cuStreamWaitEvent, other, done.get(), 0U);
  }

  /// Takes over an event that has been recorded. If this fails, the event is still the caller's.
  result<event> adopt(CUevent recorded) const {
    return state_->cu.adopt(recorded).transform([this](auto made) { return public_event(std::move(made)); });
  }

 private:
  static result<context> make(const std::shared_ptr<detail::cu::native_context>& in, CUstream through,
                              detail::cu::stream_object own) {
    HAFT_TRY_ASSIGN(detail::cu::stream_object aside, detail::cu::create_stream(*in));
    const auto driver = std::make_shared<detail::cu::driver>(in, through, std::move(own), std::move(aside));
    return context(*std::make_shared<detail::cu::context_state>(driver));
  }
};

}  // namespace haft::cuda
