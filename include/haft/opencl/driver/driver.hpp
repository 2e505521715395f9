// The GPU core's calls, on one OpenCL queue.
#pragma once

#include <haft/opencl/driver/bus.hpp>
#include <haft/opencl/driver/native_copy.hpp>
#include <haft/opencl/driver/sharing.hpp>
#include <haft/opencl/event.hpp>
#include <haft/opencl/routes.hpp>

#include <bit>
#include <mutex>

namespace haft::detail::cl {

using gpu::buffer_id;
using gpu::event_id;

inline gpu::driver_traits traits_of(const opencl::device_info& device, const runnable& runs) {
  return {.name = device.name,
          .buffer_alignment = device.buffer_alignment,
          .piece_alignment = device.buffer_alignment,
          .max_allocation = device.max_allocation,
          .unified_memory = device.unified_memory,
          .maps_buffers = true,
          .uploads_wait = true,
          .threads = std::max<std::size_t>(runs.units, 1),
          .gap_to_read = 63,  // within a cache line
          .gap_to_write = 63,
          .long_row = 1024,  // the driver stages such rows, where the device itself follows those of pinned memory
          .long_pinned_row = 256};
}

/// It sets no destructor callback on a buffer, because Intel's driver waits for the GPU when it releases one that has
/// any.
class driver final : public gpu::driver {
 public:
  /// `side` is a second queue, for the markers that have callbacks. PoCL 3.1 starts nothing that follows an event until
  /// its callback has returned.
  driver(opencl::device_info of, runnable code, opencl::object<cl_context> in, opencl::object<cl_command_queue> through,
         opencl::object<cl_command_queue> side)
      : gpu::driver(traits_of(of, code)),
        device(std::move(of)),
        runs(code),
        context_(std::move(in)),
        queue_(std::move(through)),
        side_(std::move(side)) {}

  const opencl::device_info device;
  const runnable runs;
  const extension_functions extensions{device};

  cl_context context() const noexcept { return context_.get(); }
  cl_command_queue queue() const noexcept { return queue_.get(); }

  /// Calls a function that takes the context first and a status last, and makes a buffer.
  template <class Function, class... Arguments>
  result<gpu::buffer> create_by(std::string_view what, Function function, Arguments... arguments) {
    cl_int status = CL_SUCCESS;
    gpu::buffer made(*this, id_of(function(context(), arguments..., &status)));
    HAFT_TRY(check(status, what));
    return made;
  }
  result<gpu::buffer> create(cl_mem_flags flags, std::size_t bytes, void* address = nullptr) {
    return create_by("clCreateBuffer", clCreateBuffer, flags, bytes, address);
  }

  result<gpu::buffer> allocate(std::size_t bytes) override { return create(CL_MEM_READ_WRITE, bytes); }
  result<gpu::buffer> share(buffer_id id) override {
    return check(retain(buffer_of(id)), "clRetainMemObject").transform([&] { return gpu::buffer(*this, id); });
  }
  void release(buffer_id id) noexcept override { releaser{}(buffer_of(id)); }

  /// A buffer that stays mapped and that no command names. It maps on a queue of its own, so as to wait for no work.
  result<gpu::pinned_memory> pin(std::size_t bytes) override {
    HAFT_TRY(gpu::check_may_wait());
    HAFT_TRY(make_pinning_queue());
    HAFT_TRY_ASSIGN(gpu::buffer made, create(CL_MEM_READ_WRITE | CL_MEM_ALLOC_HOST_PTR, bytes));
    HAFT_TRY_ASSIGN(std::byte* const address, enqueue_map(pinning_.get(), buffer_of(made.get()), {0, bytes},
                                                          CL_MAP_READ | CL_MAP_WRITE, nullptr, CL_TRUE));
    return gpu::pinned_memory{std::move(made), address};
  }
  result<void> unpin(const gpu::pinned_memory& memory) override {
    HAFT_TRY(enqueue_unmap(pinning_.get(), buffer_of(memory.backing.get()), memory.address));
    clFlush(pinning_.get());
    return {};
  }

  result<gpu::host_access> map(const gpu::block& memory, const map_request& request) override {
    const cl_map_flags reading = memory.host.read ? CL_MAP_READ : 0;
    const cl_map_flags flags =
        request.discard ? CL_MAP_WRITE_INVALIDATE_REGION : reading | (writes(request.mode) ? CL_MAP_WRITE : 0);
    cl_event ready = nullptr;
    HAFT_TRY_ASSIGN(std::byte* const address,
                    enqueue_map(queue(), buffer_of(memory.buffer.id), memory.bytes(), flags, &ready));
    return gpu::host_access{address, {*this, gpu::id_of(ready)}};
  }
  result<void> unmap(buffer_id id, std::byte* address) override {
    result<void> queued = enqueue_unmap(queue(), buffer_of(id), address);
    if (!queued && queued.error().driver_code() == CL_INVALID_VALUE) return {};  // the map had failed
    return queued;
  }

  result<void> acquire_external(buffer_id id) override {
    cl_mem memory = buffer_of(id);
    return check(extensions.acquire_khr(queue(), 1, &memory, 0, nullptr, nullptr),
                 "clEnqueueAcquireExternalMemObjectsKHR");
  }
  result<void> release_external(buffer_id id) override {
    cl_mem memory = buffer_of(id);
    return check(extensions.release_khr(queue(), 1, &memory, 0, nullptr, nullptr),
                 "clEnqueueReleaseExternalMemObjectsKHR");
  }

  result<void> move(const gpu::bus& on, const rectangle& shape, std::byte* address, std::int64_t offset) override {
    return bus{on, *this, queue()}.send_padded(shape, address, offset);
  }
  result<void> copy(buffer_id from, gpu::byte_range run, buffer_id to, std::size_t offset) override {
    return check(clEnqueueCopyBuffer(queue(), buffer_of(from), buffer_of(to), run.begin, offset, run.size(), 0, nullptr,
                                     nullptr),
                 "clEnqueueCopyBuffer");
  }
  bool can_fill(gpu::byte_range run, std::size_t pattern_bytes) const noexcept override {
    return std::has_single_bit(pattern_bytes) && run.begin % pattern_bytes == 0;
  }
  result<void> fill(buffer_id id, gpu::byte_range run, std::span<const std::byte> pattern) override {
    return check(clEnqueueFillBuffer(queue(), buffer_of(id), pattern.data(), pattern.size(), run.begin, run.size(), 0,
                                     nullptr, nullptr),
                 "clEnqueueFillBuffer");
  }

  gpu::kernel_driver& kernels() noexcept override { return programs_; }
  std::string_view lack_of_kernels() const override { return runs.kernels ? "" : "has no compiler for haft's kernels"; }
  bool prefers_host_engine(const gpu::kernel_operand& destination, const copy_request& request) const override {
    return runs.host_code && native_copies::pay(destination, request);
  }
  result<void> queue_host_engine(const gpu::kernel_operand& source, const gpu::kernel_operand& destination,
                                 const copy_request& request) override {
    return native_.enqueue(source, destination, request);
  }
  result<void> settle() override { return native_.settle(); }

  gpu::sharing_driver* sharing() noexcept override { return &imports_; }

  result<gpu::event> marker() override { return marker_in(queue()); }
  result<gpu::event> share(event_id id) override {
    return check(retain(event_of(id)), "clRetainEvent").transform([&] { return gpu::event(*this, id); });
  }
  void release(event_id id) noexcept override { releaser{}(event_of(id)); }

  result<gpu::event_state> state_of(event_id id) override { return cl::state_of(event_of(id)); }

  result<bool> is_pending_elsewhere(event_id id) override {
    inquiry ask(clGetEventInfo, event_of(id));
    auto* const its_context = ask.value<cl_context>(CL_EVENT_CONTEXT);
    auto* const its_queue = ask.value<cl_command_queue>(CL_EVENT_COMMAND_QUEUE);
    const auto status = ask.value<cl_int>(CL_EVENT_COMMAND_EXECUTION_STATUS);
    HAFT_TRY(ask.outcome("clGetEventInfo"));
    if (status < 0) HAFT_TRY(check(status, "the command to wait for"));
    if (its_queue == queue() || status == CL_COMPLETE) return false;
    if (its_context != context()) return fail(errc::invalid_argument, "the event belongs to another OpenCL context");
    // Waiting for an event of another queue is defined only once that queue is flushed.
    if (its_queue != nullptr && status == CL_QUEUED) HAFT_TRY(check(clFlush(its_queue), "clFlush"));
    return true;
  }

  result<void> follow(std::span<const event_id> events) override {
    const auto* const handles = reinterpret_cast<const cl_event*>(events.data());  // an id has the bits of its handle
    return check(clEnqueueBarrierWithWaitList(queue(), static_cast<cl_uint>(events.size()), handles, nullptr),
                 "clEnqueueBarrierWithWaitList");
  }
  result<void> flush() override { return check(clFlush(queue()), "clFlush"); }
  result<void> wait(event_id id) override { return wait_for(event_of(id)); }
  result<void> finish() override { return check(clFinish(queue()), "clFinish"); }

  bool call_back(gpu::postponed_call* call) noexcept override {
    for (int tries = 0; tries < 2; ++tries) {
      const auto aside =
          mark().and_then([this](const gpu::event& passed) { return marker_in(side_.get(), event_of(passed.get())); });
      if (!aside || clSetEventCallback(event_of(aside->get()), CL_COMPLETE, deliver, call) != CL_SUCCESS) continue;
      if (clFlush(side_.get()) != CL_SUCCESS) clFlush(side_.get());
      return true;
    }
    return false;
  }

 private:
  result<gpu::event> marker_in(cl_command_queue in, cl_event after = nullptr) {
    cl_event made = nullptr;
    HAFT_TRY(
        check(clEnqueueMarkerWithWaitList(in, after != nullptr ? 1 : 0, after != nullptr ? &after : nullptr, &made),
              "clEnqueueMarkerWithWaitList"));
    return gpu::event(*this, gpu::id_of(made));
  }

  result<void> make_pinning_queue() {
    const std::lock_guard lock(pinning_mutex_);
    if (pinning_) return {};
    HAFT_TRY_ASSIGN(pinning_, create_queue(context(), device.id));
    return {};
  }

  opencl::object<cl_context> context_;
  opencl::object<cl_command_queue> queue_;
  opencl::object<cl_command_queue> side_;
  std::mutex pinning_mutex_;
  opencl::object<cl_command_queue> pinning_;
  programs programs_{context(), device, queue()};
  native_copies native_{queue()};
  shared_imports imports_{*this, device, extensions, context(), queue()};
};

}  // namespace haft::detail::cl
