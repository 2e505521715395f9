// The devices whose memory is a dma-buf, shared with OpenCL. For Linux and Android.
#pragma once

#include <haft/dma_buf/dma_buf.hpp>
#include <haft/dma_buf/driver/gpu_device.hpp>
#include <haft/opencl/driver/dma_buf_import.hpp>
#include <haft/opencl/opencl.hpp>

namespace haft::detail::cl {

struct dma_buf_imports {
  static constexpr auto share = share_plain_dma_buf;
  static constexpr auto create = create_buffer;
};

}  // namespace haft::detail::cl

namespace haft::opencl {

/// `import_memory` shares a `dma_buf::buffer` by the best route that the device has, and `allocate` takes one from a
/// heap. With no route both fail with the reason, unless an import allows a copy.
///
/// `map` and `use` first wait for the buffer's fences. When a binding with no release callback ends, that waits for the
/// queue, so the buffer can go back to its producer right after.
struct imported_dma_buf : detail::gpu::dma_buf_import_device<detail::cl::device_base, detail::cl::dma_buf_imports> {
  static constexpr std::string_view name = "opencl::imported_dma_buf";
};

/// A dma-buf from a secure heap, which only kernels can reach: `map`, `copy` and `fill` do not compile, and it is never
/// copied on import. It needs cl_arm_import_memory_protected and a queue without profiling.
struct protected_dma_buf : detail::cl::device_base {
  static constexpr std::string_view name = "opencl::protected_dma_buf";
  static constexpr device_capabilities capabilities{.imports = true};

  using source = dma_buf::buffer;

  static result<owner> import_from(const context& in, const dma_buf::buffer& from, const import_request& request) {
    HAFT_TRY(detail::check_dma_buf(from, request));
    return detail::cl::share_dma_buf(in, from, memory_source::protected_dma_buf, request, sharing::shared);
  }
};

static_assert(device<imported_dma_buf> && device<protected_dma_buf>);

}  // namespace haft::opencl
