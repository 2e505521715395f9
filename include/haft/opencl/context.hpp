// One device, with the context and the queue through which haft reaches it.
#pragma once

#include <haft/detail/base/text.hpp>
#include <haft/detail/gpu/context_state.hpp>
#include <haft/opencl/driver/driver.hpp>
#include <haft/opencl/driver/sub_buffers.hpp>

#include <atomic>
#include <memory>
#include <string_view>
#include <vector>

namespace haft::detail::cl {

struct context_state final : gpu::context_state {
  context_state(const std::shared_ptr<detail::cl::driver>& of, bool is_profiling)
      : gpu::context_state(of), cl(*of), profiling(is_profiling) {}
  ~context_state() override {
    static_cast<void>(table.close());
    releases->close();
  }

  detail::cl::driver& cl;
  const bool profiling;
  piece_stack pieces;
  std::atomic<memory_source> allowed{memory_source::all};
};

}  // namespace haft::detail::cl

namespace haft::opencl {

/// Copies share one state, which roots and views keep alive; for a passthrough, the caller keeps a copy. Any thread may
/// use it.
class context {
 public:
  /// Makes a context and a queue on the first GPU, or else the first device. With a name, only devices count whose own
  /// name or whose platform's contains it, in any case.
  static result<context> open(std::string_view name = {}) {
    const auto all = devices();
    HAFT_TRY(all);
    std::string names;
    for (const device_info& device : *all) {
      if (detail::contains_ignoring_case(device.name, name) ||
          detail::contains_ignoring_case(device.platform_name, name)) {
        return open(device);
      }
      names += (names.empty() ? "" : ", ") + device.name + " (" + device.platform_name + ")";
    }
    return detail::fail(errc::no_device, "no OpenCL device is named \"", name, "\"; there are: ", names);
  }

  /// Makes a context and a queue on one of `devices()`.
  static result<context> open(const device_info& device) {
    HAFT_TRY(detail::gpu::check_may_wait());
    HAFT_TRY(detail::cl::check_loaded());
    const std::array<cl_context_properties, 3> properties{CL_CONTEXT_PLATFORM,
                                                          reinterpret_cast<cl_context_properties>(device.platform), 0};
    const auto native = object<cl_context>::create("clCreateContext", detail::cl::clCreateContext, properties.data(),
                                                   1U, &device.id, nullptr, nullptr);
    HAFT_TRY(native);
    const auto queue = detail::cl::create_queue(native->get(), device.id);
    HAFT_TRY(queue);
    return share(native->get(), queue->get());
  }

  /// Retains the caller's context and one of its in-order queues. Wrap a queue once, and copy the result: mappings are
  /// counted here.
  static result<context> share(cl_context native, cl_command_queue queue) {
    HAFT_TRY(detail::gpu::check_may_wait());
    HAFT_TRY(detail::cl::check_loaded());
    detail::cl::inquiry ask(detail::cl::clGetCommandQueueInfo, queue);
    auto* const its_context = ask.value<cl_context>(CL_QUEUE_CONTEXT);
    auto* const its_device = ask.value<cl_device_id>(CL_QUEUE_DEVICE);
    const auto properties = ask.value<cl_command_queue_properties>(CL_QUEUE_PROPERTIES);
    HAFT_TRY(ask.outcome("clGetCommandQueueInfo"));
    if (its_context != native) return detail::fail(errc::invalid_argument, "the queue belongs to another context");
    if ((properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE) != 0) {
      return detail::fail(errc::unsupported,
                          "the queue is out of order; give haft an in-order one, and end each use with the event of "
                          "the work that you queue elsewhere");
    }
    auto device = detail::cl::describe(its_device);
    HAFT_TRY(device);
    if (device->version.starts_with("OpenCL 1.0") || device->version.starts_with("OpenCL 1.1")) {
      return detail::fail(errc::unsupported, "haft needs OpenCL 1.2, and ", device->name, " has ", device->version);
    }
    HAFT_TRY_ASSIGN(const detail::cl::runnable runs, detail::cl::runnable_on(*device));
    HAFT_TRY_ASSIGN(auto held_context, object<cl_context>::share(native));
    HAFT_TRY_ASSIGN(auto held_queue, object<cl_command_queue>::share(queue));
    HAFT_TRY_ASSIGN(auto side, detail::cl::create_queue(native, its_device));
    const auto driver = std::make_shared<detail::cl::driver>(std::move(*device), runs, std::move(held_context),
                                                             std::move(held_queue), std::move(side));
    return context(std::make_shared<detail::cl::context_state>(driver, (properties & CL_QUEUE_PROFILING_ENABLE) != 0));
  }

  // There is no move, so that a context is never left without a state.
  context(const context&) = default;
  context& operator=(const context&) = default;
  ~context() = default;

  cl_context native() const noexcept { return state_->cl.context(); }
  cl_command_queue queue() const noexcept { return state_->cl.queue(); }
  const device_info& device() const noexcept { return state_->cl.device; }

  /// An event for all that is in the queue now. Work on another queue waits for it after `use`. It flushes the queue.
  result<event> mark() const {
    return state_->cl.mark().transform(
        [](detail::gpu::event made) { return event::adopt(detail::cl::event_of(made.release())); });
  }

  /// Makes all that is queued from now on wait for these events, of any queue of the same `cl_context`. It does not
  /// block. It fails, and queues nothing, if one of them has failed already.
  result<void> barrier(const wait_list& after) const {
    std::vector<cl_event> pending;
    for (cl_event one : after.handles()) {
      HAFT_TRY_ASSIGN(const bool is_pending, state_->cl.is_pending_elsewhere(detail::cl::id_of(one)));
      if (is_pending) pending.push_back(one);
    }
    return pending.empty() ? result<void>{} : state_->cl.follow(pending);
  }

  /// Blocks until the queue is empty, and the release callbacks of bindings that have ended have run. An unmap that the
  /// driver refused earlier is tried again first.
  result<void> finish() const { return state_->finish(); }

  /// How this context shares one kind of foreign memory, or why it does not.
  result<import_route> route(memory_source kind) const {
    if (!contains(allowed_sources(), kind)) {
      return detail::fail(errc::unsupported, "sharing this kind of memory is switched off; see context::allow_sources");
    }
    switch (kind) {
      case memory_source::host:
        return detail::cl::host_route(device(), state_->cl.extensions);
      case memory_source::dma_buf:
        return detail::cl::dma_buf_route(device(), state_->cl.extensions);
      case memory_source::protected_dma_buf:
        return detail::cl::protected_route(device(), state_->cl.extensions, state_->profiling);
      case memory_source::native:
        return import_route{import_mechanism::retain, "cl_mem"};
      default:
        return detail::fail(errc::invalid_argument, "ask for the route of one kind of memory at a time");
    }
  }

  /// The kinds of foreign memory that have a route: those that the device offers and that are allowed.
  memory_source import_sources() const {
    memory_source found = memory_source::none;
    for (const auto kind :
         {memory_source::host, memory_source::dma_buf, memory_source::protected_dma_buf, memory_source::native}) {
      if (route(kind)) found = found | kind;
    }
    return found;
  }

  /// From now on, a kind that is not among these is treated as if the device could not share it. At first all are.
  void allow_sources(memory_source kinds) const noexcept { state_->allowed = kinds; }
  memory_source allowed_sources() const noexcept { return state_->allowed; }

  friend bool operator==(const context&, const context&) = default;

 private:
  friend detail::gpu::contexts;

  explicit context(std::shared_ptr<detail::cl::context_state> state) noexcept : state_(std::move(state)) {}

  std::shared_ptr<detail::cl::context_state> state_;
};

}  // namespace haft::opencl
