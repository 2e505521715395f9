// Owns a block, and decides when the memory behind it is released.
#pragma once

#include <haft/core/release_callback.hpp>
#include <haft/detail/gpu/context_state.hpp>

#include <memory>

namespace haft::detail::gpu {

/// What the end of a binding does.
enum class ending {
  driver_memory,   ///< Nothing waits, since the driver keeps its own memory for queued commands.
  others_bytes,    ///< A piece of an arena, or an import not yet accepted. Events of other queues stay on record.
  callers_buffer,  ///< The buffer lives on, so the queue is made to follow work on other queues first.
  deferred,        ///< The release queue lets go of the memory, and runs the callback, once the commands have run.
  awaited,         ///< The destructor waits for the commands, since nothing else tells the caller that they have run.
};

class owner {
 public:
  /// `kept` is released with the block, and may be empty. For `deferred` or `awaited`, call `end_as` afterwards.
  owner(const block& described, ending kind, release_queue::remains kept)
      : context_(described.context->shared_from_this()), block_(described), ending_(kind), kept_(std::move(kept)) {
    if (kind == ending::driver_memory) counted_ = charge(context_->meter, described.buffer.bytes);
  }
  owner(owner&&) = default;
  owner& operator=(owner other) noexcept {
    std::swap(context_, other.context_);
    std::swap(block_, other.block_);
    std::swap(ending_, other.ending_);
    std::swap(kept_, other.kept_);
    std::swap(ticket_, other.ticket_);
    std::swap(counted_, other.counted_);
    return *this;
  }
  ~owner() {
    if (context_) release();
  }

  const block& get() const noexcept { return block_; }

  /// Called once an import has been accepted, with a callback or an empty one.
  result<void> on_release(release_callback callback) {
    if (!callback && ending_ != ending::others_bytes) return {};
    HAFT_TRY(end_as(callback ? ending::deferred : ending::awaited));
    kept_.callback = std::move(callback);
    kept_.is_urgent = true;
    return {};
  }

  /// Switches to `deferred` or `awaited`, and reserves the memory that the release will need.
  result<void> end_as(ending kind) {
    if (!ticket_) {
      HAFT_TRY_ASSIGN(ticket_, release_queue::ticket::try_make());
    }
    ending_ = kind;
    block_.is_awaited = kind == ending::awaited;
    return {};
  }

 protected:
  void keep(buffer adopted) noexcept { kept_.buffer = std::move(adopted); }

  /// Saves a marker after each command on awaited memory. It is for a polled driver, which waits for its whole queue.
  void log_no_commands() noexcept { block_.is_awaited = false; }

 private:
  void release() noexcept {
    access_table& table = context_->table;
    const bool is_settled = table.tidy(block_);
    if (ending_ == ending::driver_memory) {
      table.forget_work_elsewhere(block_);
    } else if (ending_ != ending::others_bytes) {
      table.follow_work_elsewhere(block_);
    }
    const bool has_waited = ending_ == ending::awaited && wait_for_commands() && is_settled;
    if (!ticket_ || has_waited) return kept_.let_go();

    const bool has_callback = static_cast<bool>(kept_.callback);
    if (is_settled) {
      context_->releases->submit(std::move(ticket_), std::move(kept_));
    } else {
      table.release_when_settled(block_, std::move(ticket_), std::move(kept_));
    }
    if (has_callback) context_->releases->run_due();  // only here does the caller expect a callback on its thread
  }

  /// A callback waits only for the commands on this memory, since later ones may be waiting for its thread.
  bool wait_for_commands() const noexcept {
    release_queue& releases = *context_->releases;
    if (releases.is_in_callback()) return releases.log.poll(block_.info.where, access_mode::write).has_value();
    return context_->driver->finish() || releases.log.outlast(block_.info.where);
  }

  std::shared_ptr<context_state> context_;
  block block_;
  ending ending_;
  release_queue::remains kept_;
  release_queue::ticket ticket_;
  charge counted_;
};

}  // namespace haft::detail::gpu
