// What the GPU core asks of an API. A driver holds one queue, which runs its commands in order.
#pragma once

#include <haft/detail/gpu/block.hpp>
#include <haft/detail/gpu/callback_scope.hpp>
#include <haft/detail/gpu/rectangles.hpp>
#include <haft/detail/gpu_kernels/kernel_driver.hpp>

#include <bit>
#include <string>
#include <utility>

namespace haft::detail::gpu {

/// A `cl_event`, or whatever stands for a point in the queue. `none` counts as complete.
enum class event_id : std::uintptr_t { none };

inline event_id id_of(const void* event) noexcept { return std::bit_cast<event_id>(event); }

class driver;
class sharing_driver;

/// Holds one reference to a buffer or an event, or is null. The driver outlives it.
template <class Id, class Driver = driver>
class held {
 public:
  held() = default;
  held(Driver& of, Id adopted) noexcept : driver_(&of), id_(adopted) {}
  held(held&& other) noexcept : driver_(other.driver_), id_(other.release()) {}
  held& operator=(held other) noexcept {
    std::swap(driver_, other.driver_);
    std::swap(id_, other.id_);
    return *this;
  }
  ~held() {
    if (*this) driver_->release(id_);
  }

  Id get() const noexcept { return id_; }
  Id release() noexcept { return std::exchange(id_, Id::none); }
  explicit operator bool() const noexcept { return id_ != Id::none; }
  result<held> share() const { return *this ? driver_->share(id_) : held{}; }

 private:
  Driver* driver_ = nullptr;
  Id id_ = Id::none;
};

using buffer = held<buffer_id>;
using event = held<event_id>;

struct event_state {
  bool has_ended = true;
  result<void> outcome{};  ///< The command's own error, if it failed.
};

/// Host memory that the device reaches directly. Where the driver has none, `backing` is null and the memory ordinary.
struct pinned_memory {
  buffer backing{};
  std::byte* address = nullptr;
};

/// Host memory that is being filled, or has been, with a block's bytes.
struct host_access {
  std::byte* address = nullptr;
  event ready{};
};

enum class direction { upload, download };

/// The two ends of a transfer.
struct bus {
  direction way;
  native_buffer on_device;
  /// If this is null, the transfer blocks. Otherwise the driver stores here the event after which it is done with the
  /// host's memory, or leaves it alone if it is done on return.
  event* last = nullptr;
  const pinned_memory* pinned = nullptr;  ///< What the host's bytes lie in, if they are pinned.
  bool follows_writers = false;           ///< Commands that are queued may have yet to write the host's bytes.
};

struct driver_traits {
  std::string name;  ///< Of the device, for messages.
  std::size_t buffer_alignment = 1;
  std::size_t piece_alignment = 1;  ///< Of the pieces of an arena.
  std::size_t max_allocation = PTRDIFF_MAX;
  bool unified_memory = false;
  bool maps_buffers = false;  ///< A buffer can stay mapped while kernels read it. Otherwise mappings are host images.
  bool uploads_wait = false;  ///< The API's users expect a blocking copy to the device to wait for the queue.
  /// How many threads the driver has to run commands and callbacks. With none, the core polls on its caller's thread.
  std::size_t threads = 0;
  bool has_one_user = false;     ///< Only one thread at a time can reach the driver, so a wait holds up no other.
  std::size_t gap_to_read = 0;   ///< A host image fetches gaps of up to this many bytes with the elements around them.
  std::size_t gap_to_write = 0;  ///< It sends these back too. This is at most `gap_to_read`.
  std::int64_t long_row = 1;     ///< Rows of this many bytes cross the bus faster as they lie than packed.
  std::int64_t long_pinned_row = 1;
  /// Unpinned memory of this many bytes or more goes through haft's staging, which is then faster than the driver's.
  std::int64_t stage_from = INT64_MAX;
  /// A kernel copies so many bytes or more of the device's own memory faster than `driver::copy` does.
  std::size_t kernel_copies_from = SIZE_MAX;
};

/// No call waits for the device unless its comment says so. A driver need not override the calls that have a body.
class driver {
 public:
  explicit driver(driver_traits given) noexcept : traits(std::move(given)) {}
  driver(const driver&) = delete;
  driver& operator=(const driver&) = delete;
  virtual ~driver() = default;

  const driver_traits traits;

  /// Whether this thread can reach the device. If not, all calls fail but `share`, `release` and `unpin`.
  virtual bool is_reachable() const noexcept { return true; }

  // Memory. A buffer that is released lives on for the commands that are queued on it.

  virtual result<buffer> allocate(std::size_t bytes) = 0;
  /// Gives a null buffer for one that the caller has only lent, where the API does not count references.
  virtual result<buffer> share(buffer_id id) = 0;
  virtual void release(buffer_id id) noexcept = 0;
  /// It may wait, though not for the queue. It gives a null address if the driver cannot pin memory.
  virtual result<pinned_memory> pin(std::size_t bytes) = 0;
  /// Comes before the release of the memory's buffer.
  virtual result<void> unpin(const pinned_memory& /*memory*/) { return {}; }

  /// Maps a whole buffer. These two are only for a driver that has `maps_buffers`.
  virtual result<host_access> map(const block& /*memory*/, const map_request& /*request*/) { return host_access{}; }
  virtual result<void> unmap(buffer_id /*id*/, std::byte* /*address*/) { return {}; }
  /// Comes before the `unmap` of a mapping for writing, for memory whose caches the host has to flush.
  virtual result<void> publish(const block& /*memory*/) { return {}; }

  /// Takes external memory from its other users for the commands that follow, or hands it back to them.
  virtual result<void> acquire_external(buffer_id /*id*/) { return {}; }
  virtual result<void> release_external(buffer_id /*id*/) { return {}; }

  // Commands.

  /// The rectangle's first byte is at `address`, and at `offset` in the buffer.
  virtual result<void> move(const bus& on, const rectangle& shape, std::byte* address, std::int64_t offset) = 0;
  virtual result<void> copy(buffer_id from, byte_range run, buffer_id to, std::size_t offset) = 0;
  /// For a driver with a command of its own that fills one run of bytes.
  virtual bool can_fill(byte_range /*run*/, std::size_t /*pattern_bytes*/) const noexcept { return false; }
  virtual result<void> fill(buffer_id /*id*/, byte_range /*run*/, std::span<const std::byte> /*pattern*/) { return {}; }

  virtual kernel_driver& kernels() noexcept = 0;
  /// Says why no kernel can run at present, or else is empty.
  virtual std::string_view lack_of_kernels() const = 0;
  /// For a device that is the CPU itself, where the host's engine is faster than a kernel.
  virtual bool prefers_host_engine(const kernel_operand& /*destination*/, const copy_request& /*request*/) const {
    return false;
  }
  virtual result<void> queue_host_engine(const kernel_operand& /*source*/, const kernel_operand& /*destination*/,
                                         const copy_request& /*request*/) {
    return {};
  }
  /// Retries commands of the driver's own that were refused earlier. The core queues nothing else until it succeeds.
  virtual result<void> settle() { return {}; }

  /// Null if the API shares no memory with others.
  virtual sharing_driver* sharing() noexcept { return nullptr; }

  // Order.

  /// An event for all that is in the queue now.
  virtual result<event> marker() = 0;
  virtual result<event> share(event_id id) = 0;
  virtual void release(event_id id) noexcept = 0;
  virtual result<event_state> state_of(event_id id) = 0;
  /// Checks an event of the caller's, and gives whether the queue has to wait for it.
  virtual result<bool> is_pending_elsewhere(event_id id) = 0;
  /// Makes the commands that follow wait for such events.
  virtual result<void> follow(std::span<const event_id> events) = 0;
  virtual result<void> flush() = 0;
  /// These two block.
  virtual result<void> wait(event_id id) = 0;
  virtual result<void> finish() = 0;
  /// Has a thread of the driver deliver `call` after all that is in the queue now. Gives false if it will not.
  virtual bool call_back(postponed_call* /*call*/) noexcept { return false; }

  /// `address` and `offset` are those of the element at (0, ..., 0).
  result<void> move_all(const bus& on, const rectangles& all, std::byte* address, std::int64_t offset) {
    return all.for_each([&](const rectangle& shape, std::int64_t on_host, std::int64_t on_device) {
      return move(on, shape, address + on_host, offset + on_device);
    });
  }

  /// A marker that other queues and threads can wait for.
  result<event> mark() {
    auto made = marker();
    if (made) HAFT_TRY(flush());
    return made;
  }

  /// A command that has failed has ended too.
  bool has_ended(const event& done) { return !done || state_of(done.get()).value_or(event_state{false}).has_ended; }
  result<void> await(const event& done) { return done ? wait(done.get()) : result<void>{}; }
};

}  // namespace haft::detail::gpu
