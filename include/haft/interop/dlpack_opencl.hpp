// To and from DLPack, for OpenCL: `data` is the cl_mem, and `byte_offset` counts from its start, as dlpack.h
// says. TVM's OpenCL tensors have a descriptor of its own in `data`, which nothing can tell from a cl_mem, so they
// cannot be exchanged in either direction.
#pragma once

#include <haft/interop/dlpack_any.hpp>
#include <haft/opencl/buffer.hpp>

namespace haft {
namespace detail::dl {

/// Waits for the queue, and then runs a producer's deleter. That is foreign code which may itself wait for the device,
/// so it cannot be a release callback. Inside a callback this does not wait, and leaves the deleter to a later call.
struct deleter_after_queue {
  opencl::context context;
  gpu::release_queue::ticket ticket = gpu::release_queue::ticket::make();
  release_callback deleter{};
  bool waits = false;

  explicit deleter_after_queue(const opencl::context& in) : context(in) {}
  ~deleter_after_queue() {
    if (deleter && waits && shared_state(context).releases->is_in_callback()) {
      shared_state(context).releases->submit(std::move(ticket), {.callback = std::move(deleter), .may_block = true});
    } else if (deleter && waits) {
      cl::clFinish(context.queue());
    }
    deleter.run_once();
  }
};

/// If it fails, the deleter is not run.
inline result<any_tensor> import_opencl(const opencl::context& context, const description& given,
                                        release_callback deleter) {
  if (given.device_type != kDLOpenCL) {
    return fail(errc::unsupported, "DLPack's device type ", given.device_type, " is not OpenCL's, ", int{kDLOpenCL});
  }
  const std::size_t size = size_of(given.type);
  if (given.byte_offset % size != 0 && !given.layout().empty()) {
    return fail(errc::misaligned, "an offset of ", given.byte_offset, " bytes is no whole number of ", size,
                "-byte elements");
  }
  auto made = unbound_like<opencl::buffer>(context, given);
  HAFT_TRY(made);
  auto* const buffer = static_cast<cl_mem>(given.data);
  const auto ending = std::make_shared<deleter_after_queue>(context);
  HAFT_TRY(any_handles::bind(*made, {&key_of<cl_mem>, static_cast<const void*>(&buffer)},
                             {.origin = to_index(given.byte_offset / size)}, ending));
  ending->deleter = std::move(deleter);
  ending->waits = !made->empty();
  return made;
}

/// An ordinary buffer needs no more than the queue's order. Memory that the host also reaches by other ways is the
/// device's only during a use.
template <std::derived_from<cl::device_base> Device>
struct device_rules<Device> {
  static constexpr std::int32_t type = kDLOpenCL;
  static constexpr bool needs_use = !std::same_as<Device, opencl::buffer>;
};

}  // namespace detail::dl

/// As the host's `from_dlpack`, for a buffer of this context, which is retained and checked against the layout. The
/// producer's work on it must be done, or be on the context's queue. Unless the deleter is null, whatever ends the
/// binding waits for that queue and then runs the deleter.
template <element T, layout Layout, detail::dl::managed Managed>
result<tensor<T, Layout, imported, opencl::buffer>> from_dlpack(const opencl::context& context, Managed* managed) {
  const auto given = detail::dl::read(managed);
  HAFT_TRY(given);
  HAFT_TRY(detail::dl::typed_layout<T, Layout>(*given));  // so the cast cannot fail, with the struct taken over
  const auto made = detail::dl::import_opencl(context, *given, detail::dl::deleter_of(managed));
  HAFT_TRY(made);
  return made->template as<tensor<T, Layout, imported, opencl::buffer>>();
}

template <element T, layout Layout, class Managed>
result<tensor<T, Layout, imported, opencl::buffer>> from_dlpack(const opencl::context& context,
                                                                dlpack_ptr<Managed>&& managed) {
  return detail::dl::released_on_success(managed, from_dlpack<T, Layout>(context, managed.get()));
}

/// The same, of whatever type and rank the struct has.
template <detail::dl::managed Managed>
result<any_tensor> from_dlpack(const opencl::context& context, Managed* managed) {
  const auto given = detail::dl::read(managed);
  HAFT_TRY(given);
  return detail::dl::import_opencl(context, *given, detail::dl::deleter_of(managed));
}

template <class Managed>
result<any_tensor> from_dlpack(const opencl::context& context, dlpack_ptr<Managed>&& managed) {
  return detail::dl::released_on_success(managed, from_dlpack(context, managed.get()));
}

}  // namespace haft
