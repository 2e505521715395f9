// The device whose memory is the host's, shared with OpenCL.
#pragma once

#include <haft/detail/gpu/host_imports.hpp>
#include <haft/opencl/driver/device_base.hpp>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <memory>

namespace haft::detail::cl {

/// Whether any of these bytes belong to a mapping of a dma-buf, as far as Linux tells.
inline bool is_mapped_dma_buf(const placement& bytes) {
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> maps(std::fopen("/proc/self/maps", "re"), &std::fclose);
  std::array<char, 512> line{};
  while (maps && std::fgets(line.data(), line.size(), maps.get()) != nullptr) {
    const std::string_view text = line.data();  // the name was anon_inode:dmabuf before Linux 5.3
    if (text.find(" /dmabuf:") == text.npos && text.find(" anon_inode:dmabuf") == text.npos) continue;
    char* rest = nullptr;
    const std::uint64_t begin = std::strtoull(line.data(), &rest, 16);
    const std::uint64_t end = std::strtoull(rest + 1, nullptr, 16);
    if (bytes.overlaps({0, begin, static_cast<std::size_t>(end - begin)})) return true;
  }
  return false;
}

/// Makes a buffer that is `bytes` themselves, or says why not. The owner keeps `memory`.
inline result<gpu::owner> share_host(const opencl::context& in, host_bytes bytes, const import_request& request,
                                     sharing kind, std::shared_ptr<const void> memory) {
  HAFT_TRY_ASSIGN(const opencl::import_route route, in.route(memory_source::host));
  if (alignment_of(bytes.data()) < route.alignment) {
    return fail(errc::misaligned, in.device().name, " shares host memory only at an alignment of ", route.alignment,
                " bytes, got ", alignment_of(bytes.data()));
  }
  const std::size_t usable = std::min(bytes.size(), in.device().max_allocation);
  const std::size_t size = usable - (usable % route.size_multiple);
  context_state& context = shared_state(in);
  HAFT_TRY(context.check_size(request.bytes));
  if (size < request.bytes) {
    return fail(errc::misaligned, in.device().name, " shares host memory only in multiples of ", route.size_multiple,
                " bytes, got ", bytes.size());
  }

  block_info info = host::describe(bytes.first(size), alignment_of(bytes.data()), kind).info;
  info.writable = request.writable;
  info.route = route.name;
  const bool arm = route.by == opencl::import_mechanism::arm_import;
  if (arm && is_mapped_dma_buf(info.where)) {
    return fail(errc::invalid_argument,
                "this memory is a mapping of a dma-buf, which cl_arm_import_memory does not take as host memory; "
                "import its fd with opencl::imported_dma_buf");
  }
  const cl_mem_flags access = request.writable ? CL_MEM_READ_WRITE : CL_MEM_READ_ONLY;
  const std::array<std::intptr_t, 3> properties{arm_import_type, arm_import_host, 0};
  auto buffer = arm ? context.cl.create_by("clImportMemoryARM", context.cl.extensions.import_arm, access,
                                           properties.data(), bytes.data(), size)
                    : context.cl.create(access | CL_MEM_USE_HOST_PTR, size, bytes.data());
  if (!buffer && arm && buffer.error().driver_code() == CL_INVALID_OPERATION &&
      (info.where.start % gpu::page_size() != 0 || size % gpu::page_size() != 0)) {
    return error(
        errc::misaligned,
        join(buffer.error().message(), ", as it does if two imports lie in one page; give each import whole pages of ",
             gpu::page_size(), " bytes"),
        CL_INVALID_OPERATION);
  }
  HAFT_TRY(buffer);
  gpu::block described = describe(context, buffer->get(), access, info);
  described.direct = arm;
  return gpu::owner(described, gpu::ending::others_bytes, {std::move(*buffer), std::move(memory)});
}

struct host_imports {
  static constexpr const char* own_device = "opencl::buffer";
  static constexpr auto share = share_host;
  static constexpr auto create = create_buffer;
};

}  // namespace haft::detail::cl

namespace haft::opencl {

/// `import_memory` shares the caller's span where the device is known to share, and `allocate` makes host memory that
/// is fit for that. Elsewhere both fail with the reason, unless an import allows a copy.
///
/// When a binding with no release callback ends, that waits for the queue, so the memory can be freed right after.
///
/// Each `bind` makes a `cl_mem`, so where the same few buffers come round, keep an import of each. The memory is
/// aligned only as the caller allocated it: if a kernel casts to `float4*`, ask for an `alignment` of 16, since PoCL
/// crashes on less.
///
/// Memory that can be written is always mapped for writing, so a `use` beside a mapping is busy even if both only read.
/// Import it const to avoid that. Two imports of the same bytes exclude each other in the same way, whatever their
/// layouts, so take views of one import instead.
struct imported_host : detail::gpu::host_import_device<detail::cl::device_base, detail::cl::host_imports> {
  static constexpr std::string_view name = "opencl::imported_host";
};

static_assert(device<imported_host>);

}  // namespace haft::opencl
