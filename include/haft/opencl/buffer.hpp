// The device whose memory is an ordinary OpenCL buffer.
#pragma once

#include <haft/access/use.hpp>
#include <haft/opencl/driver/device_base.hpp>

#include <algorithm>

namespace haft::opencl {

/// `allocate` makes a `cl_mem`, `import_memory` retains the caller's, and `borrow` only points at it.
///
/// A buffer's own flags are kept to: CL_MEM_READ_ONLY refuses a writing `use`, and CL_MEM_HOST_NO_ACCESS a `map`. Where
/// they keep kernels out, the host does the copying.
///
/// OpenCL lets the host and the device have a buffer at once only for reading, and that holds between a buffer and its
/// sub-buffers too. A `copy` or `fill` that has to map counts as a mapping. Even a `use` for reading is busy if the
/// buffer was written through a mapping and some mapping of it has been open ever since.
///
/// OpenCL cannot make a mapping for reading writable. So a write to the elements of such a mapping can fail as busy. A
/// write to other elements succeeds: it works on a copy of them, which goes back when the last mapping ends.
struct buffer : detail::gpu::sharing_device<detail::cl::device_base> {
  static constexpr std::string_view name = "opencl::buffer";
  static constexpr device_capabilities capabilities{.allocates = true, .borrows = true, .imports = true, .maps = true};

  using source = cl_mem;

  static result<owner> allocate(const context& in, const allocation_request& request) {
    if (wants_shareable(request)) return allocate_shareable(in, request);
    HAFT_TRY(shared_state(in).check_request(request));
    return detail::cl::create_buffer(shared_state(in), request.bytes, sharing::none, nullptr);
  }

  /// A null buffer is an empty one.
  static result<reference> borrow(const context& in, cl_mem native) {
    detail::cl::context_state& state = shared_state(in);
    if (native == nullptr) return reference({.context = &state});
    detail::cl::inquiry ask(detail::cl::clGetMemObjectInfo, native);
    const auto type = ask.value<cl_mem_object_type>(CL_MEM_TYPE);
    auto* const its_context = ask.value<cl_context>(CL_MEM_CONTEXT);
    const auto flags = ask.value<cl_mem_flags>(CL_MEM_FLAGS);
    const auto bytes = ask.value<std::size_t>(CL_MEM_SIZE);
    auto* const parent = ask.value<cl_mem>(CL_MEM_ASSOCIATED_MEMOBJECT);
    const auto offset = ask.value<std::size_t>(CL_MEM_OFFSET);
    auto* const address = static_cast<std::byte*>(ask.value<void*>(CL_MEM_HOST_PTR));
    HAFT_TRY(ask.outcome("clGetMemObjectInfo"));
    if (type != CL_MEM_OBJECT_BUFFER) return detail::fail(errc::invalid_argument, "the cl_mem is not a buffer");
    if (its_context != in.native()) {
      return detail::fail(errc::invalid_argument, "the cl_mem belongs to another OpenCL context");
    }

    block_info info{.where = detail::cl::placement_of(parent != nullptr ? parent : native, offset, bytes),
                    .alignment = detail::alignment_at(in.device().buffer_alignment, offset),
                    .sharing = sharing::shared,
                    .route = "cl_mem"};
    if ((flags & CL_MEM_USE_HOST_PTR) != 0 && address != nullptr) {
      info.where = host::describe({address, bytes}, 1, sharing::shared).info.where;
      info.alignment = std::min(info.alignment, detail::alignment_of(address));
    }
    reference described = detail::cl::describe(state, detail::cl::id_of(native), flags, info);
    described.buffer.is_special = parent != nullptr && state.cl.runs.host_code;
    return described;
  }

  static result<owner> import_from(const context& in, cl_mem native, const import_request& /*request*/) {
    HAFT_TRY(in.route(memory_source::native));
    if (native == nullptr) return detail::fail(errc::invalid_argument, "the cl_mem is null");
    HAFT_TRY_ASSIGN(const reference described, borrow(in, native));
    HAFT_TRY_ASSIGN(detail::gpu::buffer held, described.context->driver->share(described.buffer.id));
    return owner(described, detail::gpu::ending::callers_buffer, {std::move(held)});
  }
};

static_assert(device<buffer>);

/// A `cl_mem` of its own over the span of a tensor that is in use, for a kernel that takes no offset. Release it with
/// the use. Fails as misaligned unless the span starts at a multiple of `device_info::buffer_alignment`. That holds
/// even on a driver that would accept it. It may queue a command, so for a kernel on another queue take `context::mark`
/// after it.
template <class T, class Layout, class Device>
  requires std::derived_from<typename Device::context, context>
result<object<cl_mem>> sub_buffer(const context& in, const device_use<T, Layout, Device>& used) {
  if (used.native() == nullptr) return object<cl_mem>{};
  const detail::reach span = detail::byte_span(detail::axes_of(used.layout()).view(), detail::width_of_type<T>);
  const auto where =
      detail::cl::plan_cut(used.native(), static_cast<std::size_t>(used.byte_offset() + span.begin),
                           static_cast<std::size_t>(span.end - span.begin), in.device().buffer_alignment);
  HAFT_TRY(where);
  if (std::derived_from<Device, buffer> && !in.device().unified_memory && where->parent == used.native()) {
    HAFT_TRY(detail::cl::make_resident(in.queue(), where->parent));
  }
  return detail::cl::create_sub_buffer(*where);
}

}  // namespace haft::opencl
