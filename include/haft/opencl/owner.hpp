// Owns a buffer object, and decides when the foreign memory behind it is released.
#pragma once

#include <haft/core/release_callback.hpp>
#include <haft/detail/base/alignment.hpp>
#include <haft/opencl/context.hpp>
#include <haft/opencl/reference.hpp>

#include <memory>

namespace haft::detail::cl {

class owner {
 public:
  /// Whose the bytes are, which decides how a binding ends.
  enum class backing {
    own,     ///< The driver's. Nobody has to be told.
    object,  ///< The caller's `cl_mem`, which lives on. A callback waits for the queue.
    caller,  ///< Foreign memory. A callback waits for the queue, and without one the destructor does.
  };

  /// `memory` is kept until the buffer has been released.
  owner(opencl::object<cl_mem> buffer, const reference& described, backing kind = backing::own,
        std::shared_ptr<const void> memory = {})
      : context_(described.context->shared_from_this()),
        left_{std::move(buffer), std::move(memory)},
        reference_(described),
        kind_(kind) {}
  /// A piece of an arena. The context's `piece_stack` has the buffer too, and releases it last.
  owner(opencl::object<cl_mem> buffer, const reference& described, const piece_stack::loan& piece)
      : owner(std::move(buffer), described) {
    piece_ = piece;
  }
  owner(owner&&) = default;
  owner& operator=(owner other) noexcept {
    std::swap(context_, other.context_);
    std::swap(left_, other.left_);
    std::swap(reference_, other.reference_);
    std::swap(kind_, other.kind_);
    std::swap(piece_, other.piece_);
    std::swap(ticket_, other.ticket_);
    return *this;
  }
  ~owner() {
    if (left_.buffer) release();
  }

  const reference& get() const noexcept { return reference_; }

  /// Called once an import has been accepted, with a callback or an empty one.
  result<void> on_release(release_callback callback) {
    if (!callback && kind_ != backing::caller) return {};
    HAFT_TRY(outlast_commands(!callback));
    left_.callback = std::move(callback);
    return {};
  }

  /// Keeps the buffer and its memory until the queue is done with them. The destructor waits for that if `waits`.
  result<void> outlast_commands(bool waits) {
    return release_queue::ticket::try_make().transform([&](release_queue::ticket made) {
      ticket_ = std::move(made);
      reference_.is_awaited = waits;
    });
  }

 private:
  void release() noexcept {
    access_table& table = context_->table;
    const bool is_settled = table.tidy(reference_);
    if (piece_.buffer != nullptr) {  // work elsewhere stays on record, for whoever has these bytes next
      left_.buffer = {};
      context_->pieces.give_back(piece_);
      return;
    }
    if (kind_ == backing::own && !ticket_) {
      table.forget_work_elsewhere(reference_);
      return;
    }

    table.follow_work_elsewhere(reference_);
    if (!ticket_ || (reference_.is_awaited && wait_for_commands() && is_settled)) return left_.let_go();
    const bool has_callback = static_cast<bool>(left_.callback);
    if (is_settled) {
      context_->releases->submit(std::move(ticket_), std::move(left_));
    } else {
      table.release_when_settled(reference_, std::move(ticket_), std::move(left_));
    }
    if (has_callback) context_->releases->run_due();  // only here does the caller expect a callback on its thread
  }

  /// A callback waits only for the commands on this memory, since later ones may be waiting for its thread.
  bool wait_for_commands() const noexcept {
    release_queue& releases = *context_->releases;
    if (releases.is_in_callback()) return releases.log.poll(reference_.info.where, access_mode::write).has_value();
    return clFinish(context_->queue.get()) == CL_SUCCESS || releases.log.outlast(reference_.info.where).has_value();
  }

  std::shared_ptr<context_state> context_;
  release_queue::remains left_;
  reference reference_;
  backing kind_;
  piece_stack::loan piece_;
  release_queue::ticket ticket_;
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
  auto buffer = opencl::object<cl_mem>::share(taken->buffer);
  if (!buffer) context.pieces.give_back(*taken);
  HAFT_TRY(buffer);
  reference piece = arena;
  piece.buffer = buffer->get();
  piece.info = arena.info.piece(offset, bytes);
  piece.needs_rectangles = context.runs.host_code;
  if (!arena.direct) piece.guard = piece.info.where;
  return owner(std::move(*buffer), piece, *taken);
}

}  // namespace haft::detail::cl
