// The device of each API whose memory is the host's.
#pragma once

#include <haft/detail/gpu/basic_device.hpp>

#include <algorithm>
#include <memory>

namespace haft::detail::gpu {

/// `Api` has two functions, each of which gives a `result<gpu::owner>`.
///
/// `Api::share(context, bytes, request, sharing, kept)` makes a block that is those bytes themselves, or says why not.
/// Its owner ends as `others_bytes`, and holds `kept`.
///
/// `Api::create(context_state, bytes, sharing, contents)` makes a buffer of the driver's, and fills it from `contents`
/// unless that is null.
///
/// `Api::own_device` names the device that has the driver's own memory.
template <class Base, class Api>
struct host_import_device : Base {
  static constexpr device_capabilities capabilities{.allocates = true, .imports = true, .maps = true};

  using source = host_bytes;
  using typename Base::context;
  using typename Base::owner;

  static result<owner> allocate(const context& in, const allocation_request& request) {
    const auto route = in.route(memory_source::host);
    if (!route) return fail(route.error().code(), route.error().message(), "; allocate or clone on ", Api::own_device);
    HAFT_TRY(shared_state(in).check_size(request.bytes));
    // Whole pages, since some drivers refuse two imports that share one.
    const std::size_t page = std::max(page_size(), route->alignment);
    auto pages =
        host::allocate({}, {align_up(request.bytes, page), std::max(request.alignment, page), request.allocator});
    HAFT_TRY(pages);
    const auto held = std::make_shared<const host::owner>(std::move(*pages));
    const std::size_t size = align_up(request.bytes, route->size_multiple);
    HAFT_TRY_ASSIGN(gpu::owner shared,
                    Api::share(in, {held->get().data, size}, {.bytes = size, .writable = true}, sharing::none, held));
    // The caller's allocator may be gone right after the tensor, and may not expect the driver's threads.
    HAFT_TRY(shared.end_as(request.allocator.is_default() ? ending::deferred : ending::awaited));
    return owner(std::move(shared));
  }

  static result<owner> import_from(const context& in, host_bytes bytes, const import_request& request) {
    if (!request.must_copy) {
      auto shared = Api::share(in, bytes, request, sharing::shared, {});
      if (shared) return owner(std::move(*shared));
      if (!request.allow_snapshot) return not_shared(shared.error());
    }
    HAFT_TRY_ASSIGN(gpu::owner copied, Api::create(shared_state(in), request.bytes, sharing::copied,
                                                   request.trial ? nullptr : bytes.data()));
    return owner(std::move(copied));
  }
};

}  // namespace haft::detail::gpu
