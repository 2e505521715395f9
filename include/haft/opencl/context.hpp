// One device, with the context and the queue through which haft reaches it.
#pragma once

#include <haft/detail/base/text.hpp>
#include <haft/detail/gpu_kernels/kernel_cache.hpp>
#include <haft/opencl/access_table.hpp>
#include <haft/opencl/devices.hpp>
#include <haft/opencl/driver/programs.hpp>
#include <haft/opencl/event.hpp>
#include <haft/opencl/release_queue.hpp>
#include <haft/opencl/routes.hpp>
#include <haft/opencl/staging.hpp>
#include <haft/opencl/sub_buffers.hpp>
#include <haft/opencl/wait_list.hpp>

#include <atomic>
#include <memory>
#include <string_view>
#include <vector>

namespace haft::detail::cl {

class context_state : public std::enable_shared_from_this<context_state> {
 public:
  context_state(opencl::device_info of, opencl::object<cl_context> in, opencl::object<cl_command_queue> through,
                opencl::object<cl_command_queue> side, bool is_profiling, runnable code,
                std::shared_ptr<pinned_pool> pinned_memory)
      : device(std::move(of)),
        native(std::move(in)),
        queue(std::move(through)),
        profiling(is_profiling),
        runs(code),
        pinned(std::move(pinned_memory)),
        releases(std::make_shared<release_queue>(queue.get(), std::move(side), code.units)) {}
  context_state(const context_state&) = delete;
  context_state& operator=(const context_state&) = delete;
  ~context_state() {
    table.close();
    releases->close(queue);
  }

  const opencl::device_info device;
  const opencl::object<cl_context> native;
  opencl::object<cl_command_queue> queue;
  const bool profiling;
  const runnable runs;
  const extension_functions functions{device};
  const std::shared_ptr<pinned_pool> pinned;
  stage_pool stages{native.get(), pinned};
  programs compiler{native.get(), device, queue.get()};
  gpu::kernel_cache kernels{compiler};
  const std::shared_ptr<release_queue> releases;
  piece_stack pieces;
  std::atomic<memory_source> allowed{memory_source::all};
  access_table table{native.get(), queue.get(), *releases, functions, !device.unified_memory};

  /// After commands have been queued on this memory, outside the table's lock.
  void after_commands_on(const reference& memory) const noexcept {
    if (memory.is_awaited) releases->let_callback_end(memory.info.where);
  }

  std::shared_ptr<device_queue> log() const noexcept { return {releases, &releases->log}; }
};

struct contexts;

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
    HAFT_TRY(detail::cl::check_may_wait());
    HAFT_TRY(detail::cl::check_loaded());
    const std::array<cl_context_properties, 3> properties{CL_CONTEXT_PLATFORM,
                                                          reinterpret_cast<cl_context_properties>(device.platform), 0};
    const auto native = object<cl_context>::create("clCreateContext", detail::cl::clCreateContext, properties.data(),
                                                   1U, &device.id, nullptr, nullptr);
    HAFT_TRY(native);
    const auto queue =
        object<cl_command_queue>::create("clCreateCommandQueue", detail::cl::create_queue, native->get(), device.id);
    HAFT_TRY(queue);
    return share(native->get(), queue->get());
  }

  /// Retains the caller's context and one of its in-order queues. Wrap a queue once, and copy the result: mappings are
  /// counted here.
  static result<context> share(cl_context native, cl_command_queue queue) {
    HAFT_TRY(detail::cl::check_may_wait());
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
    const auto runs = detail::cl::runnable_on(*device);
    HAFT_TRY(runs);
    auto held_context = object<cl_context>::share(native);
    HAFT_TRY(held_context);
    auto held_queue = object<cl_command_queue>::share(queue);
    HAFT_TRY(held_queue);
    auto side = object<cl_command_queue>::create("clCreateCommandQueue", detail::cl::create_queue, native, its_device);
    HAFT_TRY(side);
    auto pinning_context = object<cl_context>::share(native);
    HAFT_TRY(pinning_context);
    return context(std::make_shared<detail::cl::context_state>(
        std::move(*device), std::move(*held_context), std::move(*held_queue), std::move(*side),
        (properties & CL_QUEUE_PROFILING_ENABLE) != 0, *runs,
        std::make_shared<detail::cl::pinned_pool>(std::move(*pinning_context), its_device)));
  }

  // There is no move, so that a context is never left without a state.
  context(const context&) = default;
  context& operator=(const context&) = default;
  ~context() = default;

  cl_context native() const noexcept { return state_->native.get(); }
  cl_command_queue queue() const noexcept { return state_->queue.get(); }
  const device_info& device() const noexcept { return state_->device; }

  /// An event for all that is in the queue now. Work on another queue waits for it after `use`. It flushes the queue.
  result<event> mark() const { return detail::cl::mark(queue()); }

  /// Makes all that is queued from now on wait for these events, of any queue of the same `cl_context`. It does not
  /// block. It fails, and queues nothing, if one of them has failed already.
  result<void> barrier(const wait_list& after) const {
    std::vector<cl_event> pending;
    for (cl_event one : after.handles()) {
      const result<bool> is_pending = detail::cl::is_pending_elsewhere(native(), queue(), one);
      HAFT_TRY(is_pending);
      if (*is_pending) pending.push_back(one);
    }
    if (pending.empty()) return {};
    return check(detail::cl::clEnqueueBarrierWithWaitList(queue(), static_cast<cl_uint>(pending.size()), pending.data(),
                                                          nullptr),
                 "clEnqueueBarrierWithWaitList");
  }

  /// Blocks until the queue is empty, and the release callbacks of bindings that have ended have run. An unmap that the
  /// driver refused earlier is tried again first.
  result<void> finish() const {
    HAFT_TRY(state_->releases->check_may_wait());
    state_->pinned->unmap_freed();
    const result<void> settled = state_->table.settle_all();
    return detail::first_error(state_->releases->finish(), settled);
  }

  /// How this context shares one kind of foreign memory, or why it does not.
  result<import_route> route(memory_source kind) const {
    if (!contains(allowed_sources(), kind)) {
      return detail::fail(errc::unsupported, "sharing this kind of memory is switched off; see context::allow_sources");
    }
    switch (kind) {
      case memory_source::host:
        return detail::cl::host_route(device(), state_->functions);
      case memory_source::dma_buf:
        return detail::cl::dma_buf_route(device(), state_->functions);
      case memory_source::protected_dma_buf:
        return detail::cl::protected_route(device(), state_->functions, state_->profiling);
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
  friend detail::cl::contexts;

  explicit context(std::shared_ptr<detail::cl::context_state> state) noexcept : state_(std::move(state)) {}

  std::shared_ptr<detail::cl::context_state> state_;
};

}  // namespace haft::opencl

namespace haft::detail::cl {

/// Between a context and its state.
struct contexts {
  static context_state& state(const opencl::context& of) noexcept { return *of.state_; }
  static opencl::context holding(context_state& of) { return opencl::context(of.shared_from_this()); }
};

}  // namespace haft::detail::cl
