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
    } else if (kind_ == backing::caller) {
      HAFT_TRY(when_destroyed(buffer_.get(), std::move(callback)));
      ending_ = ending::flush;
    } else {
      callback_ = std::move(callback);
      ending_ = ending::after_queue;
    }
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
    cl_command_queue queue = context_->queue.get();
    const bool work_elsewhere = context_->table.forget(reference_, ending_ != ending::at_once);
    if (ending_ == ending::wait) {
      clFinish(queue);
      buffer_ = {};
      callback_.run_once();
    } else if (ending_ == ending::after_queue || work_elsewhere) {
      context_->due->add();
      after_queued_work(queue,
                        [buffer = std::move(buffer_), callback = std::move(callback_), due = context_->due]() mutable {
                          buffer = {};
                          callback.run_once();
                          due->remove();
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

/// A sub-buffer. They cannot nest, so one of a sub-buffer is cut from the parent.
inline result<opencl::object<cl_mem>> create_sub_buffer(cl_mem of, std::size_t offset, std::size_t bytes,
                                                        std::size_t alignment) {
  inquiry ask(clGetMemObjectInfo, of);
  auto* const parent = ask.value<cl_mem>(CL_MEM_ASSOCIATED_MEMOBJECT);
  const cl_buffer_region piece{ask.value<std::size_t>(CL_MEM_OFFSET) + offset, bytes};
  const auto flags = ask.value<cl_mem_flags>(CL_MEM_FLAGS);
  HAFT_TRY(ask.outcome("clGetMemObjectInfo"));
  if (piece.origin % alignment != 0) {  // some drivers accept it, and then misbehave
    return fail(errc::misaligned, "a sub-buffer must start at a multiple of ", alignment, " bytes, got ", piece.origin);
  }
  constexpr cl_mem_flags access = CL_MEM_READ_WRITE | CL_MEM_READ_ONLY | CL_MEM_WRITE_ONLY | CL_MEM_HOST_NO_ACCESS |
                                  CL_MEM_HOST_READ_ONLY | CL_MEM_HOST_WRITE_ONLY;
  return opencl::object<cl_mem>::create("clCreateSubBuffer", clCreateSubBuffer, parent != nullptr ? parent : of,
                                        parent != nullptr ? flags & access : 0,
                                        cl_buffer_create_type{CL_BUFFER_CREATE_TYPE_REGION}, &piece);
}

/// A piece of an arena, as a sub-buffer: the host may map one while a kernel uses another.
inline result<owner> carve(const reference& arena, std::size_t offset, std::size_t bytes) {
  auto buffer = create_sub_buffer(arena.buffer, offset, bytes, arena.context->device.buffer_alignment);
  HAFT_TRY(buffer);
  reference piece = arena;
  piece.buffer = buffer->get();
  piece.info = arena.info.piece(offset, bytes);
  if (!arena.direct) piece.guard = piece.info.where;
  return owner(std::move(*buffer), piece);
}

}  // namespace haft::detail::cl
