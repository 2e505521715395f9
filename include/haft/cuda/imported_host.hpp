// The device whose memory is the host's, registered with CUDA.
#pragma once

#include <haft/cuda/driver/device_base.hpp>
#include <haft/cuda/driver/registration.hpp>
#include <haft/detail/gpu/host_imports.hpp>

#include <memory>

namespace haft::detail::cu {

/// Makes a block that is `bytes` themselves, or says why not. The owner keeps `memory`.
inline result<gpu::owner> share_host(const cuda::context& in, host_bytes bytes, const import_request& request,
                                     sharing kind, std::shared_ptr<const void> memory) {
  struct registered_memory {
    std::shared_ptr<const void> pages;
    registration registered;  // last, so that it ends before the pages go
  };
  HAFT_TRY_ASSIGN(const cuda::import_route route, in.route(memory_source::host));
  context_state& context = shared_state(in);
  auto kept = std::make_shared<registered_memory>();
  kept->pages = std::move(memory);
  HAFT_TRY_ASSIGN(const CUdeviceptr address, kept->registered.cover(context.cu.context, bytes, request.writable));

  block_info info = host::describe(bytes, alignment_of(bytes.data()), kind).info;
  info.writable = request.writable;
  info.route = route.name;
  const gpu::block described{.context = &context,
                             .buffer = {id_of(address), bytes.size()},
                             .info = info,
                             .guard = info.where,
                             .lies_on_host = true,
                             .direct = true};
  return gpu::owner(described, gpu::ending::others_bytes, {.memory = std::move(kept)});
}

struct host_imports {
  static constexpr const char* own_device = "cuda::buffer";
  static constexpr auto share = share_host;
  static constexpr auto create = create_buffer;
};

}  // namespace haft::detail::cu

namespace haft::cuda {

/// `import_memory` registers the caller's span, at any alignment, and `allocate` makes host memory and registers that.
/// Kernels then reach it across the bus, and a mapping is the memory itself.
///
/// When a binding with no release callback ends, that waits for the stream, so the memory can be freed right after.
///
/// Imports may overlap, in any contexts. Memory that the caller has pinned is shared as it is, and has to stay pinned.
/// Pages that the host may only read need const elements, and a device that can register such pages. While a span is
/// registered, CUDA refuses a `cudaMemcpy` that starts in it and runs past its end.
struct imported_host : detail::gpu::host_import_device<detail::cu::device_base, detail::cu::host_imports> {
  static constexpr std::string_view name = "cuda::imported_host";
};

static_assert(device<imported_host>);

}  // namespace haft::cuda
