// A buffer that the host or the device has at present.
#pragma once

#include <haft/detail/handle/users.hpp>
#include <haft/opencl/mirror.hpp>
#include <haft/opencl/shared_map.hpp>

namespace haft::detail::cl {

struct open_buffer {
  reference memory;
  users host{};
  users device{};
  shared_map map{};
  mirror part{};  // in place of `map`
  bool acquired = false;
  users blocking{};                // reads and writes that are under way outside the table's lock
  release_queue::ticket ticket{};  // with `left`, of an owner that has gone while the buffer was not given back
  release_queue::remains left{};
  opencl::object<cl_mem> kept{};  // held after a failure to unmap or release, for the next try

  bool host_has() const noexcept { return host.any() || map.is_open() || part.is_open(); }
  bool host_writes() const noexcept { return host.writers != 0 || map.is_writable() || part.is_written(); }
  /// Whether a mapping that has just joined is at the address that later writers will get.
  bool newest_sees_writes() const noexcept { return !map.is_open() || map.is_writable(); }
  bool is_idle() const noexcept { return !host_has() && !device.any() && !acquired && !blocking.any(); }
  bool aliases(const reference& other) const noexcept {
    return memory.buffer != other.buffer && memory.info.where.overlaps(other.info.where);
  }

  // Both may read at once, unless the memory has to be acquired.
  bool keeps_device_from(const reference& other, access_mode mode) const noexcept {
    return host_has() && memory.guard.overlaps(other.guard) &&
           (host_writes() || writes(mode) || other.external != nullptr);
  }
  bool keeps_host_from(const reference& other, access_mode mode) const noexcept {
    return (acquired || device.exclude(mode)) && memory.guard.overlaps(other.guard);
  }

  /// Queues whatever a mapping still needs, and gives the event to wait for. The first mapping decides how all that
  /// join it are served. A mirror serves only across a bus.
  result<opencl::event> bring(cl_command_queue queue, const map_request& request, spare_room& spare,
                              bool is_across_a_bus) {
    if (memory.direct) return mark(queue);
    const bool is_first = !map.is_open() && !part.is_open();
    if (part.is_open() || (is_first && is_across_a_bus && mirror::pays(memory, request.elements))) {
      return part.add(queue, memory, request, spare);
    }
    return map.add(queue, memory, request);
  }

  /// Once that event is complete. Null for `direct` memory.
  std::byte* address() noexcept { return part.is_open() ? part.data() : map.data(memory); }

  /// After the last mapping. If it fails, what remains to be done is done by calling it again.
  result<void> leave_host(cl_command_queue queue, spare_room& spare, release_queue& releases) {
    if (map.is_open()) return map.close(queue, memory, releases);
    return part.is_open() ? part.close(queue, memory, spare, releases) : result<void>{};
  }
};

}  // namespace haft::detail::cl
