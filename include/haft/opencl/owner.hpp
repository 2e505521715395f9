// Owns a buffer object, and decides when the foreign memory behind it is released.
#pragma once

#include <haft/core/alignment.hpp>
#include <haft/core/release_callback.hpp>
#include <haft/opencl/context.hpp>
#include <haft/opencl/reference.hpp>

#include <memory>

namespace haft::detail::cl {

/// Runs `callback` when the driver destroys the buffer, which is when it has let go of the memory behind it. If this
/// fails, the callback is not run.
inline result<void> when_destroyed(cl_mem buffer, release_callback callback) {
  struct notify {
    static void CL_CALLBACK run(cl_mem /*buffer*/, void* data) noexcept {
      std::unique_ptr<release_callback>(static_cast<release_callback*>(data))->run_once();
    }
  };
  auto* const handed_over = new release_callback(std::move(callback));
  const cl_int status = clSetMemObjectDestructorCallback(buffer, notify::run, handed_over);
  if (status != CL_SUCCESS) delete handed_over;
  return check(status, "clSetMemObjectDestructorCallback");
}

class owner {
 public:
  /// Whose the bytes are, which decides how a binding ends.
  enum class backing {
    own,     ///< The driver's, or kept by the buffer. Nobody has to be told.
    piece,   ///< An arena's. The context's `piece_stack` has the buffer too, and releases it last.
    object,  ///< The caller's `cl_mem`, which lives on. A callback waits for the queue.
    caller,  ///< The caller's memory. A callback waits for the buffer's end; without one, the destructor waits.
  };

  owner(opencl::object<cl_mem> buffer, const reference& described, backing kind = backing::own)
      : context_(described.context->shared_from_this()),
        buffer_(std::move(buffer)),
        reference_(described),
        kind_(kind) {}
  owner(owner&&) = default;
  owner& operator=(owner other) noexcept {
    std::swap(context_, other.context_);
    std::swap(buffer_, other.buffer_);
    std::swap(reference_, other.reference_);
    std::swap(kind_, other.kind_);
    std::swap(ending_, other.ending_);
    std::swap(callback_, other.callback_);
    std::swap(progress_, other.progress_);
    return *this;
  }
  ~owner() {
    if (buffer_) release();
  }

  const reference& get() const noexcept { return reference_; }

  /// Called once an import has been accepted, with a callback or an empty one.
  result<void> on_release(release_callback callback) {
    if (!callback) {
      if (kind_ == backing::caller) wait_on_release({});
      return {};
    }
    auto progress = std::make_shared<callback_progress>();
    callback = callback_progress::tracked(std::move(callback), progress);
    if (kind_ == backing::caller) {
      HAFT_TRY(when_destroyed(buffer_.get(), std::move(callback)));
      ending_ = ending::flush;
    } else {
      callback_ = std::move(callback);
      ending_ = ending::after_queue;
    }
    progress_ = std::move(progress);
    return {};
  }

  /// Makes the destructor wait for the queue, and then run `callback`.
  void wait_on_release(release_callback callback) noexcept {
    callback_ = std::move(callback);
    ending_ = ending::wait;
  }

 private:
  enum class ending { at_once, wait, flush, after_queue };

  void release() noexcept {
    access_table& table = context_->table;
    table.tidy(reference_);
    if (kind_ == backing::piece) {  // work elsewhere stays on record, for whoever has these bytes next
      buffer_ = {};
      context_->pieces.give_back(reference_.buffer);
      return;
    }
    if (kind_ == backing::own && ending_ == ending::at_once) {
      table.forget_work_elsewhere(reference_);
      return;
    }

    cl_command_queue queue = context_->queue.get();
    const bool work_elsewhere = table.follow_work_elsewhere(reference_);
    if (progress_) context_->due.add(progress_);
    if (ending_ == ending::wait) {
      clFinish(queue);
      buffer_ = {};
      callback_.run_once();
    } else if (ending_ == ending::after_queue || (ending_ == ending::flush && work_elsewhere)) {
      after_queued_work(queue, [buffer = std::move(buffer_), callback = std::move(callback_)]() mutable {
        buffer = {};
        callback.run_once();
      });
    } else if (ending_ == ending::flush) {
      clFlush(queue);
    }
  }

  std::shared_ptr<context_state> context_;
  opencl::object<cl_mem> buffer_;
  reference reference_;
  backing kind_;
  ending ending_ = ending::at_once;
  release_callback callback_;
  std::shared_ptr<callback_progress> progress_;
};

inline reference describe(context_state& context, cl_mem buffer, cl_mem_flags flags, block_info info) noexcept {
  return {.context = &context, .buffer = buffer, .info = info, .flags = flags, .guard = info.where};
}

inline placement placement_of(cl_mem root, std::size_t offset, std::size_t bytes) noexcept {
  return {reinterpret_cast<std::uintptr_t>(root), offset, bytes};
}

inline result<void> check_size(const context_state& context, std::size_t bytes) {
  if (bytes <= context.device.max_allocation) return {};
  return fail(errc::out_of_memory, bytes, " bytes are more than the largest buffer of ", context.device.name, ", ",
              context.device.max_allocation);
}

/// A buffer in the driver's own memory, filled from `contents` unless that is null.
inline result<owner> create_buffer(context_state& context, std::size_t bytes, sharing kind, const void* contents) {
  HAFT_TRY(check_size(context, bytes));
  const bool snapshot = kind == sharing::copied;
  const cl_mem_flags access = snapshot ? CL_MEM_READ_ONLY : CL_MEM_READ_WRITE;
  const cl_mem_flags flags = contents == nullptr ? access : access | CL_MEM_COPY_HOST_PTR;
  auto buffer = opencl::object<cl_mem>::create("clCreateBuffer", clCreateBuffer, context.native.get(), flags, bytes,
                                               const_cast<void*>(contents));
  HAFT_TRY(buffer);
  const reference described = describe(context, buffer->get(), flags,
                                       {.where = placement_of(buffer->get(), 0, bytes),
                                        .alignment = context.device.buffer_alignment,
                                        .writable = !snapshot,
                                        .sharing = kind,
                                        .route = snapshot ? "CL_MEM_COPY_HOST_PTR" : "clCreateBuffer"});
  return owner(std::move(*buffer), described);
}

/// A piece of an arena, as a sub-buffer: the host may map one while a kernel uses another.
inline result<owner> carve(const reference& arena, std::size_t offset, std::size_t bytes) {
  context_state& context = *arena.context;
  const auto where = plan_cut(arena.buffer, offset, bytes, context.device.buffer_alignment);
  HAFT_TRY(where);
  if (!context.device.unified_memory && !arena.direct && arena.file == nullptr && where->parent == arena.buffer &&
      !context.pieces.has_pieces_of(arena.buffer)) {
    const std::array<access_table::operand, 1> whole{{{arena, access_mode::read}}};
    // It is left out while the arena is mapped for writing, which takes a command on the buffer too.
    HAFT_TRY(context.table.try_enqueue(whole, nullptr,
                                       [&](cl_command_queue queue) { return make_resident(queue, arena.buffer); }));
  }
  const auto taken = context.pieces.take(*where);
  HAFT_TRY(taken);
  auto buffer = opencl::object<cl_mem>::share(*taken);
  if (!buffer) context.pieces.give_back(*taken);
  HAFT_TRY(buffer);
  reference piece = arena;
  piece.buffer = buffer->get();
  piece.info = arena.info.piece(offset, bytes);
  piece.needs_rectangles = context.runs.host_code;
  if (!arena.direct) piece.guard = piece.info.where;
  return owner(std::move(*buffer), piece, owner::backing::piece);
}

}  // namespace haft::detail::cl
