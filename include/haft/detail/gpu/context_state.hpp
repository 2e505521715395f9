// What the copies of a context share.
#pragma once

#include <haft/detail/gpu/imports.hpp>
#include <haft/detail/gpu/shared_allocation.hpp>
#include <haft/detail/gpu/staging.hpp>
#include <haft/detail/gpu_kernels/kernel_cache.hpp>

#include <atomic>
#include <memory>

namespace haft::detail::gpu {

/// Whether a call may run the release callbacks that are due. One that holds a root's lock or has borrowed events must
/// keep them for later, since a callback might call that root or destroy those events.
enum class callbacks { run, keep };

/// Each API derives its own from this, and calls `close` in its destructor.
class context_state : public std::enable_shared_from_this<context_state> {
 public:
  explicit context_state(std::shared_ptr<gpu::driver> of) : driver(std::move(of)) {}
  context_state(const context_state&) = delete;
  context_state& operator=(const context_state&) = delete;
  virtual ~context_state() = default;

  const std::shared_ptr<gpu::driver> driver;
  const driver_traits& traits = driver->traits;
  const std::shared_ptr<pinned_pool> pinned = std::make_shared<pinned_pool>(driver);
  const std::shared_ptr<byte_meter> meter = std::make_shared<byte_meter>();
  stage_pool stages{*driver, *pinned, meter};
  kernel_cache kernels{driver->kernels()};
  const std::shared_ptr<release_queue> releases = std::make_shared<release_queue>(driver);
  access_table table{*driver, *releases};
  std::atomic<memory_source> allowed{memory_source::all};

  /// How the device shares host memory, a dma-buf of either kind or its API's own handles, or why it does not.
  virtual result<import_route> route(memory_source kind) const = 0;

  /// Each of the user's calls that reaches the device starts with this.
  virtual result<void> enter(callbacks waiting) {
    if (traits.threads == 0 && waiting == callbacks::run) releases->run_due();
    return {};
  }

  /// Makes the commands that follow wait for events of other queues, which may also stand for writes to host memory.
  virtual result<void> barrier(std::span<const event_id> events) { return driver->follow(events); }

  /// Blocks until the queue is empty, and the release callbacks of bindings that have ended have run.
  result<void> finish() {
    // An error that is left from an earlier call must not skip the wait, after which the caller may free memory.
    const result<void> entered = enter(callbacks::run);
    if (!driver->is_reachable()) return entered ? driver->finish() : entered;
    HAFT_TRY(releases->check_may_wait());
    pinned->unpin_freed();
    const result<void> settled = table.settle_all();
    const result<void> finished = releases->finish();
    return first_error(entered, first_error(finished, settled));
  }

  /// After commands have been queued on this memory, outside the table's lock.
  void after_commands_on(const block& memory) const noexcept {
    if (memory.is_awaited) releases->let_callback_end(memory.info.where);
  }

  std::shared_ptr<device_queue> log() const noexcept { return {releases, &releases->log}; }

  /// Fails, with the reason, if the device has no part in shareable memory.
  result<gpu_identity> identity() const {
    if (driver->sharing() == nullptr) return no_route(traits.name, "a GPU's memory", "its API imports none");
    return driver->sharing()->identity();
  }

  void enrol_in(const std::shared_ptr<shared_allocation>& allocation) { enrolments_.add(allocation, driver, table); }

  result<void> check_size(std::size_t bytes) const {
    if (bytes <= traits.max_allocation) return {};
    return fail(errc::out_of_memory, bytes, " bytes are more than the largest buffer of ", traits.name, ", ",
                traits.max_allocation);
  }

  /// For a buffer in the driver's own memory.
  result<void> check_request(const allocation_request& request) const {
    if (!request.allocator.is_default()) {
      return fail(errc::unsupported,
                  "a GPU's buffer comes from its driver, and takes no allocator but a shareable one; a tensor on the "
                  "host or on imported_host takes others");
    }
    if (request.alignment > traits.buffer_alignment) {
      return fail(errc::unsupported, traits.name, " aligns buffers to ", traits.buffer_alignment, " bytes, and ",
                  request.alignment, " were asked for");
    }
    return check_size(request.bytes);
  }

 protected:
  /// Sends what mappings have written and runs the last releases. Fails if those writes are lost.
  result<void> close() {
    result<void> written = table.close();
    enrolments_.withdraw(*driver);
    releases->close();
    return written;
  }

 private:
  enrolments enrolments_;
};

}  // namespace haft::detail::gpu
