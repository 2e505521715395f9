// What the OpenCL devices have in common, and how they describe a `cl_mem` to the GPU core.
#pragma once

#include <haft/detail/gpu/basic_device.hpp>
#include <haft/opencl/context.hpp>

namespace haft::detail::cl {

struct reference : gpu::block {
  reference() = default;
  reference(const gpu::block& of) noexcept : gpu::block(of) {}

  cl_mem native() const noexcept { return buffer_of(buffer.id); }
};

inline context_state& state_of(const opencl::context& in) noexcept { return gpu::contexts::state(in); }

inline gpu::block describe(context_state& context, cl_mem buffer, cl_mem_flags flags, const block_info& info) noexcept {
  const auto lacks = [flags](cl_mem_flags any) { return (flags & any) == 0; };
  return {.context = &context,
          .buffer = {id_of(buffer), info.where.bytes},
          .info = info,
          .guard = info.where,
          .host = {lacks(CL_MEM_HOST_NO_ACCESS | CL_MEM_HOST_WRITE_ONLY),
                   lacks(CL_MEM_HOST_NO_ACCESS | CL_MEM_HOST_READ_ONLY)},
          .kernels = {lacks(CL_MEM_WRITE_ONLY), lacks(CL_MEM_READ_ONLY)},
          .lies_on_host = !lacks(CL_MEM_USE_HOST_PTR | CL_MEM_ALLOC_HOST_PTR),
          .by_address = info.where.space == 0 || !lacks(CL_MEM_USE_HOST_PTR)};
}

inline placement placement_of(cl_mem root, std::size_t offset, std::size_t bytes) noexcept {
  return {reinterpret_cast<std::uintptr_t>(root), offset, bytes};
}

/// A buffer in the driver's own memory, filled from `contents` unless that is null.
inline result<gpu::owner> create_buffer(context_state& context, std::size_t bytes, sharing kind, const void* contents) {
  HAFT_TRY(context.check_size(bytes));
  const bool snapshot = kind == sharing::copied;
  const cl_mem_flags access = snapshot ? CL_MEM_READ_ONLY : CL_MEM_READ_WRITE;
  const cl_mem_flags flags = contents == nullptr ? access : access | CL_MEM_COPY_HOST_PTR;
  HAFT_TRY_ASSIGN(gpu::buffer made, context.cl.create(flags, bytes, const_cast<void*>(contents)));
  const gpu::block described = describe(context, buffer_of(made.get()), flags,
                                        {.where = placement_of(buffer_of(made.get()), 0, bytes),
                                         .alignment = context.traits.buffer_alignment,
                                         .writable = !snapshot,
                                         .sharing = kind,
                                         .route = snapshot ? "CL_MEM_COPY_HOST_PTR" : "clCreateBuffer"});
  return gpu::owner(described, gpu::ending::driver_memory, {std::move(made)});
}

struct device_base : gpu::basic_device<opencl::context, reference> {
  using event = opencl::event;
  using wait_list = opencl::wait_list;

  /// A piece of an arena is a sub-buffer, so the host may map one while a kernel uses another.
  static result<owner> carve(const reference& arena, std::size_t offset, std::size_t bytes) {
    auto& context = static_cast<context_state&>(*arena.context);
    HAFT_TRY_ASSIGN(const cut where, plan_cut(arena.native(), offset, bytes, context.traits.buffer_alignment));
    if (!context.traits.unified_memory && !arena.direct && arena.file == nullptr && where.parent == arena.native() &&
        !context.pieces.has_pieces_of(where.parent)) {
      const std::array<gpu::operand, 1> whole{{{arena, access_mode::read}}};
      // It is left out while the arena is mapped for writing, which takes a command on the buffer too.
      HAFT_TRY(
          context.table.try_enqueue(whole, nullptr, [&] { return make_resident(context.cl.queue(), where.parent); }));
    }
    const auto taken = std::make_shared<piece_stack::loan>();
    HAFT_TRY(context.pieces.take(where, *taken));
    gpu::block piece = arena;
    piece.buffer = {id_of(taken->buffer), bytes, context.cl.runs.host_code};
    piece.info = arena.info.piece(offset, bytes);
    if (!arena.direct) piece.guard = piece.info.where;
    return owner(piece, gpu::ending::others_bytes, {.memory = taken});
  }

  static arena_limits limits(const context& of) noexcept {
    return {.piece_alignment = of.device().buffer_alignment, .max_bytes = of.device().max_allocation};
  }

  static result<void> end_use(const reference& memory, access_mode mode, const event& done) {
    return gpu::end_use(memory, mode, id_of(done.get()));
  }
};

/// The error of an import that could not share, with the way out.
[[gnu::cold]] inline error not_shared(const error& cause) {
  return {cause.code(), cause.message() + "; set allow_snapshot to take a read-only snapshot", cause.driver_code()};
}

}  // namespace haft::detail::cl
