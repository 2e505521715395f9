// Who holds a block at present, the host or the device. Both may hold it at once only if both read.
#pragma once

#include <haft/detail/gpu/host_image.hpp>
#include <haft/detail/gpu/open_mappings.hpp>
#include <haft/detail/handle/users.hpp>

namespace haft::detail::gpu {

/// The driver's own mapping of a whole buffer. All mappings share one, since views that interleave overlap as ranges of
/// bytes, and drivers allow no two maps of one range for writing.
struct driver_mapping : host_access {
  bool is_writable = false;

  bool is_open() const noexcept { return address != nullptr; }
};

/// A side still holds the block after its last scope has ended, until the driver has accepted the unmap, write-back or
/// hand-over. Those fail on a thread that cannot reach the device, and are tried again at the next access.
struct claim {
  block memory;
  users host{};
  users device{};
  users blocking{};  ///< Transfers that are under way outside the table's lock.

  driver_mapping map{};
  std::shared_ptr<host_image> image{};  ///< All blocks of one buffer share it.
  written_runs unsent{};                ///< What the mappings that have ended wrote in the image.
  bool is_acquired = false;             ///< Its external memory is the device's.

  buffer kept{};                   ///< Keeps the buffer for the next try, once a try has failed.
  release_queue::ticket ticket{};  ///< With `left`, the release that waits for that next try.
  release_queue::remains left{};

  /// The host's open scopes, and what it has yet to give back, counted as one more reader or writer.
  users on_host() const noexcept {
    return {.readers = host.readers + (map.is_open() || image ? 1 : 0),
            .writers = host.writers + (map.is_writable || !unsent.empty() ? 1 : 0)};
  }
  users on_device() const noexcept { return {device.readers, device.writers + (is_acquired ? 1 : 0)}; }

  bool is_idle() const noexcept { return !on_host().any() && !on_device().any() && !blocking.any(); }

  bool is_of(const block& other) const noexcept {
    return memory.buffer.id == other.buffer.id && memory.bytes() == other.bytes();
  }

  bool keeps_device_from(const block& other, access_mode mode) const noexcept {
    return memory.guard.overlaps(other.guard) && on_host().exclude(other.held_as(mode));
  }

  result<void> check_mapping(const block& other, access_mode mode) const {
    if (memory.guard.overlaps(other.guard) && on_device().exclude(mode)) {
      return fail(errc::busy, "the host cannot ", writes(mode) ? "write" : "read",
                  " memory that the device is using; end the uses of the tensor and its views first");
    }
    if (!memory.aliases(other) || !on_host().exclude(mode)) return {};
    return fail(errc::busy,
                "another buffer over the same bytes is mapped; end that mapping first, or for pooled tensors check "
                "their lifetimes");
  }

  result<void> check_use(const block& other, access_mode mode) const {
    if (keeps_device_from(other, mode)) {
      return fail(errc::busy, "the device cannot ", writes(mode) ? "write" : "read",
                  " memory that is mapped; end the mappings of the tensor and its views first");
    }
    // A kernel may not take two objects over one host range, nor write one of two that overlap.
    if (!memory.aliases(other) || !device.exclude(other.by_address ? access_mode::write : mode)) return {};
    return fail(errc::busy,
                "another buffer over the same bytes is in use; take views of one tensor instead, or for pooled tensors "
                "check their lifetimes");
  }
};

}  // namespace haft::detail::gpu
