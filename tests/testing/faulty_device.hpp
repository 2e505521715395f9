// remote_device with a copy hook, and with one fault that is chosen at run time.
#pragma once

#include "device/remote_device.hpp"

#include <haft/access/scope.hpp>
#include <haft/copy/request.hpp>

#include <stdexcept>

namespace haft::test {

enum class fault {
  none,
  loses_neighbours,
  forgets_write_back,
  fetches_over_large_mapping,
  releases_early,
  uses_while_mapped,
  carves_at_zero,
  writes_a_byte_more,
  ignores_lists,
  drops_zero_point,
  cannot_map,
  throws,
};

struct faulty_device : remote_device {
  static inline fault active = fault::none;

  struct owner : remote_device::owner {
    result<void> on_release(release_callback callback) {
      if (active == fault::releases_early) callback.run_once();
      return remote_device::owner::on_release(std::move(callback));
    }
  };

  static result<owner> allocate(context in, const allocation_request& request) {
#ifdef __cpp_exceptions
    if (active == fault::throws) throw std::runtime_error("the device is on fire");
#endif
    return owner{*remote_device::allocate(in, request)};
  }
  static result<owner> carve(const reference& arena, std::size_t offset, std::size_t bytes) {
    return owner{*remote_device::carve(arena, active == fault::carves_at_zero ? 0 : offset, bytes)};
  }
  static result<owner> import_from(context in, const source& from, const import_request& request) {
    return owner{*remote_device::import_from(in, from, request)};
  }

  static result<std::byte*> map(const reference& memory, map_request request) {
    if (active == fault::cannot_map) return error(errc::driver, "the bus is down");
    if (active == fault::loses_neighbours && request.mode == access_mode::write) request.discard = true;
    auto first = remote_device::map(memory, request);
    const std::lock_guard lock(memory.in->mutex);
    const block& in = *memory.in;
    const std::size_t size = in.bytes.get().info.where.bytes;
    if (active == fault::fetches_over_large_mapping && size > 65536 && in.maps > 1) {
      std::copy_n(in.bytes.get().data, size, in.staged.get().data);
    }
    return first;
  }

  static result<void> unmap(const reference& memory, access_mode mode) {
    if (active != fault::forgets_write_back) return remote_device::unmap(memory, mode);
    const std::lock_guard lock(memory.in->mutex);
    if (--memory.in->maps == 0) memory.in->writing_maps = 0;
    return {};
  }

  static result<void> begin_use(const reference& memory, access_mode mode) {
    if (active != fault::uses_while_mapped) return remote_device::begin_use(memory, mode);
    ++memory.in->uses;
    memory.in->writing_uses += writes(mode) ? 1 : 0;
    return {};
  }

  /// Converts on the way in from the host, unless the memory is mapped.
  static result<bool> copy(const region<host::reference>& from, const region<reference>& to, copy_request request) {
    const std::lock_guard lock(to.memory.in->mutex);
    if (to.memory.in->maps != 0) return false;
    element_conversion& conversion = request.conversion;
    if (active == fault::ignores_lists) conversion.scale = conversion.scale[0];
    if (active == fault::drops_zero_point) conversion.zero_point = 0;
    auto* const first = static_cast<std::byte*>(to.memory.native()) + to.memory.native_offset();
    HAFT_TRY(request.run_on_host(from.memory.data + from.offset, from.layout, first + to.offset, to.layout));
    const auto past = static_cast<std::size_t>(to.offset + detail::byte_span(to.layout, to.element_bytes).end);
    if (active == fault::writes_a_byte_more && past < to.memory.info.where.bytes) first[past] = std::byte{0xEE};
    return true;
  }
};

static_assert(device<faulty_device>);

}  // namespace haft::test
