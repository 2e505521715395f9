// The devices whose memory is a dma-buf, shared with OpenCL. For Linux and Android.
#pragma once

#include <haft/dma_buf/dma_buf.hpp>
#include <haft/opencl/driver/dma_buf_import.hpp>
#include <haft/opencl/opencl.hpp>

namespace haft::opencl {

/// `import_memory` shares a `dma_buf::buffer` by the best route that the device has, and `allocate` takes one from a
/// heap. With no route both fail with the reason, unless an import allows a copy.
///
/// `map` and `use` first wait for the buffer's fences. When a binding with no release callback ends, that waits for the
/// queue, so the buffer can go back to its producer right after.
struct imported_dma_buf : detail::cl::device_base {
  static constexpr std::string_view name = "opencl::imported_dma_buf";
  static constexpr device_capabilities capabilities{.allocates = true, .imports = true, .maps = true};

  using source = dma_buf::buffer;

  /// An `opencl::context` converts to it. `{gpu, heap}` names the heap for `allocate`, which else is the system's.
  struct context : opencl::context {
    context(const opencl::context& in, dma_buf::heap from = {}) : opencl::context(in), heap(std::move(from)) {}

    dma_buf::heap heap;
  };

  static result<owner> allocate(const context& in, const allocation_request& request) {
    HAFT_TRY(detail::check_dma_buf_request(request));
    HAFT_TRY_ASSIGN(const import_route route, in.route(memory_source::dma_buf));
    HAFT_TRY(shared_state(in).check_size(request.bytes));
    HAFT_TRY_ASSIGN(const dma_buf::buffer made, in.heap.allocate(request.bytes + route.end_padding));
    auto shared = detail::cl::share_dma_buf(in, made, memory_source::dma_buf,
                                            {.bytes = request.bytes, .writable = true}, sharing::none, request.bytes);
    if (shared) HAFT_TRY(shared->end_as(detail::gpu::ending::deferred));
    return shared;
  }

  static result<owner> import_from(const context& in, const dma_buf::buffer& from, const import_request& request) {
    HAFT_TRY(detail::check_dma_buf(from, request));
    auto shared = detail::cl::share_dma_buf(in, from, memory_source::dma_buf, request, sharing::shared);
    if (shared) return shared;
    if (!request.allow_snapshot) return detail::gpu::not_shared(shared.error());

    detail::dma_buf_file& file = *detail::dma_bufs::file(from);
    HAFT_TRY_ASSIGN(const std::byte* const address, file.begin_host(access_mode::read));
    auto snapshot =
        detail::cl::create_buffer(shared_state(in), request.bytes, sharing::copied, request.trial ? nullptr : address);
    HAFT_TRY(file.end_host(access_mode::read));
    return snapshot;
  }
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
