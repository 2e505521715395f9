// The device of each GPU API whose memory is a dma-buf.
#pragma once

#include <haft/detail/gpu/basic_device.hpp>
#include <haft/dma_buf/memory.hpp>

namespace haft::detail::gpu {

/// `Api::share(context, buffer, request, sharing, limit)` makes a block of at most `limit` bytes from the start of the
/// dma-buf, or says why not. `Api::create` is as for `host_import_device`.
template <class Base, class Api>
struct dma_buf_import_device : Base {
  static constexpr device_capabilities capabilities{.allocates = true, .imports = true, .maps = true};

  using source = dma_buf::buffer;
  using typename Base::owner;

  /// The API's own context converts to it. `{gpu, heap}` names the heap for `allocate`, which else is the system's.
  struct context : Base::context {
    context(const typename Base::context& in, dma_buf::heap from = {}) : Base::context(in), heap(std::move(from)) {}

    dma_buf::heap heap;
  };

  static result<owner> allocate(const context& in, const allocation_request& request) {
    HAFT_TRY(check_dma_buf_request(request));
    HAFT_TRY_ASSIGN(const import_route route, in.route(memory_source::dma_buf));
    HAFT_TRY(shared_state(in).check_size(request.bytes));
    HAFT_TRY_ASSIGN(const dma_buf::buffer made, in.heap.allocate(request.bytes + route.end_padding));
    auto shared = Api::share(in, made, {.bytes = request.bytes, .writable = true}, sharing::none, request.bytes);
    if (shared) HAFT_TRY(shared->end_as(ending::deferred));
    return shared;
  }

  static result<owner> import_from(const context& in, const dma_buf::buffer& from, const import_request& request) {
    HAFT_TRY(check_dma_buf(from, request));
    auto shared = Api::share(in, from, request, sharing::shared, SIZE_MAX);
    if (shared) return shared;
    if (!request.allow_snapshot) return not_shared(shared.error());

    dma_buf_file& file = *dma_bufs::file(from);
    HAFT_TRY_ASSIGN(const std::byte* const address, file.begin_host(access_mode::read));
    auto snapshot = Api::create(shared_state(in), request.bytes, sharing::copied, request.trial ? nullptr : address);
    HAFT_TRY(file.end_host(access_mode::read));
    return snapshot;
  }
};

}  // namespace haft::detail::gpu
