// One device, with the context and the queue through which haft reaches it.
#pragma once

#include <haft/detail/gpu/basic_context.hpp>
#include <haft/opencl/driver/driver.hpp>
#include <haft/opencl/driver/sub_buffers.hpp>

#include <memory>
#include <string_view>

namespace haft::detail::cl {

struct context_state final : gpu::context_state {
  context_state(const std::shared_ptr<detail::cl::driver>& of, bool is_profiling)
      : gpu::context_state(of), cl(*of), profiling(is_profiling) {}
  ~context_state() override { static_cast<void>(close()); }

  detail::cl::driver& cl;
  const bool profiling;
  piece_stack pieces;

  result<gpu::import_route> route(memory_source kind) const override {
    if (kind == memory_source::host) return host_route(cl.device, cl.extensions);
    if (kind == memory_source::dma_buf) return dma_buf_route(cl.device, cl.extensions);
    if (kind == memory_source::protected_dma_buf) return protected_route(cl.device, cl.extensions, profiling);
    return gpu::import_route{.name = "cl_mem"};
  }
};

}  // namespace haft::detail::cl

namespace haft::opencl {

/// Copies share one state, which roots and views keep alive; for a passthrough, the caller keeps a copy. Any thread may
/// use it. `barrier` takes the events of any queue of the same `cl_context`.
class context : public detail::gpu::basic_context<detail::cl::context_state, event> {
 public:
  using basic_context::basic_context;

  /// Makes a context and a queue on the first GPU, or else the first device. With a name, only devices count whose own
  /// name or whose platform's contains it, in any case.
  static result<context> open(std::string_view name = {}) {
    HAFT_TRY_ASSIGN(const std::vector<device_info> all, devices());
    detail::gpu::device_filter filter{name};
    for (const device_info& device : all) {
      if (filter.accepts(device.name, device.platform_name)) return open(device);
    }
    return filter.no_match("OpenCL");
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
    HAFT_TRY_ASSIGN(const auto queue, detail::cl::create_queue(native->get(), device.id));
    return share(native->get(), queue.get());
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
    HAFT_TRY_ASSIGN(device_info device, detail::cl::describe(its_device));
    if (device.version.starts_with("OpenCL 1.0") || device.version.starts_with("OpenCL 1.1")) {
      return detail::fail(errc::unsupported, "haft needs OpenCL 1.2, and ", device.name, " has ", device.version);
    }
    HAFT_TRY_ASSIGN(const detail::cl::runnable runs, detail::cl::runnable_on(device));
    HAFT_TRY_ASSIGN(auto held_context, object<cl_context>::share(native));
    HAFT_TRY_ASSIGN(auto held_queue, object<cl_command_queue>::share(queue));
    HAFT_TRY_ASSIGN(auto side, detail::cl::create_queue(native, its_device));
    const auto driver = std::make_shared<detail::cl::driver>(std::move(device), runs, std::move(held_context),
                                                             std::move(held_queue), std::move(side));
    return context(*std::make_shared<detail::cl::context_state>(driver, (properties & CL_QUEUE_PROFILING_ENABLE) != 0));
  }

  cl_context native() const noexcept { return state_->cl.context(); }
  cl_command_queue queue() const noexcept { return state_->cl.queue(); }
  const device_info& device() const noexcept { return state_->cl.device; }
};

}  // namespace haft::opencl
