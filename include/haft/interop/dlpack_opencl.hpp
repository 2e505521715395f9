// To and from DLPack, for OpenCL: `data` is the cl_mem, and `byte_offset` counts from its start, as dlpack.h
// says. TVM's OpenCL tensors have a descriptor of its own in `data`, which nothing can tell from a cl_mem, so they
// cannot be exchanged in either direction.
//
// Give that descriptor's `buffer` to `import_memory` instead, or go through the host.
//
// An import checks the layout against the buffer's size, and the buffer against the context. `device_id` is exported as
// 0 and ignored on import. The thread that ends the binding waits for the queue and then runs the deleter, so that may
// wait for the device too. If a release callback ends the binding, the deleter is left to a thread of the caller's that
// later calls `finish`, ends a binding that has a callback, or ends the context.
//
// A consumer with another queue waits for `context::mark` first, and finishes before the tensor is touched again or the
// deleter is called. An exported `opencl::buffer` can be mapped whenever the consumer is idle. On the other OpenCL
// devices, and of shareable memory, the export is a `use` until its deleter runs.
#pragma once

#include <haft/detail/interop/dlpack_gpu.hpp>
#include <haft/opencl/buffer.hpp>

namespace haft::detail::dl {

template <>
struct import_rules<opencl::event> {
  using device = opencl::buffer;

  static result<located<cl_mem>> find(const description& given) {
    if (given.device_type != kDLOpenCL) {
      return fail(errc::unsupported, "DLPack's device type ", given.device_type, " is not OpenCL's, ", int{kDLOpenCL});
    }
    if (given.layout().empty()) return located<cl_mem>{static_cast<cl_mem>(given.data), 0};
    const std::size_t size = size_of(given.type);
    if (given.byte_offset % size != 0) {
      return fail(errc::misaligned, "an offset of ", given.byte_offset, " bytes is no whole number of ", size,
                  "-byte elements");
    }
    if (given.byte_offset > std::uint64_t{INT64_MAX / 2}) {
      return fail(errc::overflow, "an offset of ", given.byte_offset, " bytes is more than can be addressed");
    }
    return located<cl_mem>{static_cast<cl_mem>(given.data),
                           width_of(given.type).elements_in(to_index(given.byte_offset))};
  }
};

template <std::derived_from<cl::device_base> Device>
struct device_rules<Device> : gpu_rules<Device, opencl::buffer> {
  static void locate(const auto& /*context*/, description& made) noexcept { made.device_type = kDLOpenCL; }
};

}  // namespace haft::detail::dl
