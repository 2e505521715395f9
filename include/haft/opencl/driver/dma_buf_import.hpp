// Makes a buffer object that is a dma-buf, by whichever route the device has.
#pragma once

#include <haft/dma_buf/driver/gpu_hooks.hpp>
#include <haft/opencl/driver/device_base.hpp>

#include <array>

namespace haft::detail::cl {

inline result<gpu::buffer> import_by_arm(driver& on, int fd, cl_mem_flags flags, std::size_t bytes, bool is_protected) {
  // The data-consistency property is left out: older drivers refuse it, and each mapping does the sync ioctl itself.
  std::array<std::intptr_t, 5> properties{arm_import_type, arm_import_dma_buf, 0, CL_TRUE, 0};
  if (is_protected) properties[2] = arm_import_protected;
  return on.create_by("clImportMemoryARM", on.extensions.import_arm, flags, properties.data(), &fd, bytes);
}

inline result<gpu::buffer> import_by_qcom(const opencl::import_route& route, driver& on, const dma_buf_file& file,
                                          std::byte* address, cl_mem_flags flags, std::size_t bytes) {
  constexpr cl_mem_flags ext_host_ptr = 1U << 29;
  constexpr cl_uint dma_buf_type = 0x411D;  // from third-party code: the extension is not in the registry
  constexpr cl_uint ion_type = 0x40A8;
  constexpr cl_uint uncached = 0x40A4;
  constexpr cl_uint write_back = 0x40A5;
  struct {
    cl_uint allocation_type;
    cl_uint cache_policy;
    int fd;
    void* address;
  } described{route.name == qcom_ion_extension ? ion_type : dma_buf_type,
              file.caching == dma_buf::caching::uncached ? uncached : write_back, file.fd(), address};
  return on.create(flags | ext_host_ptr, bytes, &described);
}

inline result<gpu::buffer> import_by(const opencl::import_route& route, driver& on, dma_buf_file& file,
                                     cl_mem_flags flags, std::size_t bytes, bool is_protected) {
  if (route.by == opencl::import_mechanism::arm_import) return import_by_arm(on, file.fd(), flags, bytes, is_protected);
  if (route.by == opencl::import_mechanism::khr_external) {
    return import_fd(on, on.context(), khr_dma_buf_handle, file.fd(), flags, bytes);
  }
  HAFT_TRY_ASSIGN(std::byte* const address, file.address());
  if (alignment_of(address) < route.alignment) {
    return fail(errc::misaligned, on.traits.name, " needs the dma-buf mapped at an alignment of ", route.alignment,
                " bytes, got ", alignment_of(address));
  }
  if (route.by == opencl::import_mechanism::qcom_host_ptr)
    return import_by_qcom(route, on, file, address, flags, bytes);
  return on.create(flags, bytes, address);
}

/// Shares at most `limit` bytes from the start of the buffer, or says why not.
inline result<gpu::owner> share_dma_buf(const opencl::context& in, const dma_buf::buffer& source, memory_source as,
                                        const import_request& request, sharing kind, std::size_t limit = SIZE_MAX) {
  HAFT_TRY_ASSIGN(const opencl::import_route route, in.route(as));
  context_state& context = shared_state(in);
  HAFT_TRY(context.check_size(request.bytes));
  if (source.size() - request.bytes < route.end_padding) {
    return fail(errc::too_small, context.traits.name, " needs ", route.end_padding, " bytes after the tensor's ",
                request.bytes, ", and the dma-buf has ", source.size(), " in all");
  }
  const std::size_t bytes = std::min({source.size() - route.end_padding, context.traits.max_allocation, limit});
  const std::shared_ptr<dma_buf_file>& file = dma_bufs::file(source);
  const bool is_protected = as == memory_source::protected_dma_buf;
  const bool by_address =
      route.by == opencl::import_mechanism::use_host_ptr || route.by == opencl::import_mechanism::qcom_host_ptr;
  cl_mem_flags flags = request.writable ? CL_MEM_READ_WRITE : CL_MEM_READ_ONLY;
  if (by_address) flags |= CL_MEM_USE_HOST_PTR;
  if (is_protected) flags |= CL_MEM_HOST_NO_ACCESS;
  file->add_queue(context.log());
  auto buffer = import_by(route, context.cl, *file, flags, bytes, is_protected);
  if (!buffer && !source.is_dma_buf() && route.by != opencl::import_mechanism::use_host_ptr) {
    const error& cause = buffer.error();
    return error(cause.code(), cause.message() + ", given a memfd or file in place of a dma-buf", cause.driver_code());
  }
  HAFT_TRY(buffer);

  gpu::block described = describe(context, buffer->get(), flags,
                                  {.where = file->facts.where.piece(0, bytes),
                                   .alignment = dma_buf_alignment,
                                   .writable = request.writable,
                                   .sharing = kind,
                                   .route = route.name});
  described.file = file.get();
  described.hooks = &gpu::dma_buf_hooks;
  described.direct = route.by != opencl::import_mechanism::qcom_host_ptr;
  described.runs_on_cpu = route.by == opencl::import_mechanism::use_host_ptr;
  if (route.by == opencl::import_mechanism::khr_external) described.external = described.buffer.id;
  // The driver may need the fd and the mapping for as long as the buffer object exists.
  return gpu::owner(described, gpu::ending::others_bytes, {std::move(*buffer), file});
}

inline result<gpu::owner> share_plain_dma_buf(const opencl::context& in, const dma_buf::buffer& source,
                                              const import_request& request, sharing kind, std::size_t limit) {
  return share_dma_buf(in, source, memory_source::dma_buf, request, kind, limit);
}

}  // namespace haft::detail::cl
