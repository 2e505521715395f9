// To and from DLPack, for OpenCL: `data` is the cl_mem, and `byte_offset` counts from its start, as dlpack.h
// says. TVM's OpenCL tensors have a descriptor of its own in `data`, which nothing can tell from a cl_mem, so they
// cannot be exchanged in either direction.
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
    const std::size_t size = size_of(given.type);
    if (given.byte_offset % size != 0 && !given.layout().empty()) {
      return fail(errc::misaligned, "an offset of ", given.byte_offset, " bytes is no whole number of ", size,
                  "-byte elements");
    }
    constexpr std::int64_t beyond_any_buffer = INT64_MAX / 2;
    return located<cl_mem>{static_cast<cl_mem>(given.data),
                           width_of(given.type).elements_in(std::min(to_index(given.byte_offset), beyond_any_buffer))};
  }
};

template <std::derived_from<cl::device_base> Device>
struct device_rules<Device> : gpu_rules<Device, opencl::buffer> {
  static void locate(const auto& /*context*/, description& made) noexcept { made.device_type = kDLOpenCL; }
};

}  // namespace haft::detail::dl
