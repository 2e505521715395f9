// What the OpenCL devices have in common, and how they describe a `cl_mem` to the GPU core.
#pragma once

#include <haft/detail/gpu/basic_device.hpp>
#include <haft/opencl/context.hpp>

namespace haft::detail::cl {

inline gpu::block describe(context_state& context, gpu::buffer_id id, cl_mem_flags flags,
                           const block_info& info) noexcept {
  const auto lacks = [flags](cl_mem_flags any) { return (flags & any) == 0; };
  return {.context = &context,
          .buffer = {id, info.where.bytes},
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
  const gpu::block described = describe(context, made.get(), flags,
                                        {.where = placement_of(buffer_of(made.get()), 0, bytes),
                                         .alignment = context.traits.buffer_alignment,
                                         .writable = !snapshot,
                                         .sharing = kind,
                                         .route = snapshot ? "CL_MEM_COPY_HOST_PTR" : "clCreateBuffer"});
  return gpu::owner(described, gpu::ending::driver_memory, {std::move(made)});
}

struct device_base : gpu::basic_device<opencl::context, cl_mem> {
  /// A piece of an arena is a sub-buffer, so the host may map one while a kernel uses another.
  static result<owner> carve(const reference& arena, std::size_t offset, std::size_t bytes) {
    auto& context = static_cast<context_state&>(*arena.context);
    HAFT_TRY_ASSIGN(const cut where,
                    plan_cut(arena.native(), arena.start + offset, bytes, context.traits.buffer_alignment));
    if (!context.traits.unified_memory && !arena.direct && arena.file == nullptr && arena.shared == nullptr &&
        where.parent == arena.native() && !context.pieces.has_pieces_of(where.parent)) {
      const std::array<gpu::operand, 1> whole{{{arena, access_mode::read}}};
      // This is skipped while the arena is mapped for writing. That map has named the buffer in a command already.
      HAFT_TRY(
          context.table.try_enqueue(whole, nullptr, [&] { return make_resident(context.cl.queue(), where.parent); }));
    }
    HAFT_TRY_ASSIGN(std::shared_ptr<void> lent, context.pieces.lend(where));
    gpu::block piece = arena.piece(offset, bytes);
    piece.buffer = {id_of(static_cast<cl_mem>(lent.get())), bytes, context.cl.runs.host_code};
    piece.start = 0;
    return owner(piece, gpu::ending::others_bytes, {.memory = std::move(lent)});
  }
};

}  // namespace haft::detail::cl
