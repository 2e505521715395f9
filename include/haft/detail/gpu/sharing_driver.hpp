// What an API supplies in order to share memory with the others on its GPU. Memory and semaphores travel as opaque fds.
#pragma once

#include <haft/detail/gpu/driver.hpp>
#include <haft/detail/gpu/unique_fd.hpp>

#include <array>
#include <cstdint>
#include <memory>

namespace haft::detail::gpu {

using uuid = std::array<std::uint8_t, 16>;

struct gpu_identity {
  uuid device{};
  uuid driver{};  ///< As Vulkan and GL have it. It is all zeros on the other APIs.
};

/// What an importer has to know of an exported allocation, besides its fd. No allocation is a dedicated one.
struct export_facts {
  gpu_identity gpu{};
  std::uint64_t bytes = 0;        ///< Exactly as it was allocated.
  std::uint32_t memory_type = 0;  ///< Vulkan's index, if Vulkan made it.
  std::uint32_t is_from_cuda = 0;
  std::uint64_t used_bytes = 0;  ///< No tensor lies beyond these. The core sets it.
};

struct exported_allocation {
  export_facts facts;
  sys::unique_fd fd;
};

/// One queue's end of a binary semaphore. Each signal has one wait, which is queued after it, and has run before the
/// next signal is queued. It may be destroyed on any thread, and while its commands are still in the queue.
class semaphore {
 public:
  virtual ~semaphore() = default;

  /// Follows all that is in the queue now, and flushes the queue. `memory` is the buffer that is being handed over.
  virtual result<void> signal(buffer_id memory) = 0;
  /// Holds back the commands that follow, which include the caller's own in a later `use`.
  virtual result<void> wait(buffer_id memory) = 0;
};

/// Every context imports the memory, even the one that made it. The core puts the driver's `acquire_external` and
/// `release_external` around each access to such a buffer. An fd that is passed in stays the caller's.
class sharing_driver {
 public:
  virtual ~sharing_driver() = default;

  /// Fails as unsupported, with the reason, if the device imports no opaque fd.
  virtual result<gpu_identity> identity() = 0;

  /// Makes at least so many bytes of the device's own memory, which then live for as long as the fd or an import does.
  virtual result<exported_allocation> make_memory(std::size_t /*bytes*/) { return cannot_export(); }
  /// A buffer over at least the used bytes of an allocation, whose GPU the core has checked.
  virtual result<buffer> import_memory(const export_facts& facts, int fd) = 0;

  /// For a driver that some threads cannot reach. It waits, on any thread, for what came before the last
  /// `release_external`.
  virtual result<void> wait_from_afar() { return {}; }

  virtual bool makes_semaphores() const noexcept { return false; }
  virtual bool imports_semaphores() const noexcept { return false; }
  virtual result<sys::unique_fd> make_semaphore() { return cannot_export(); }
  virtual result<std::unique_ptr<semaphore>> import_semaphore(int /*fd*/) { return cannot_export(); }

 private:
  static error cannot_export() { return fail(errc::unsupported, "this API exports nothing"); }
};

}  // namespace haft::detail::gpu
