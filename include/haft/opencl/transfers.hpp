// Copies and fills that are one OpenCL command. Each gives false where it is not, and the caller maps instead.
#pragma once

#include <haft/device/host.hpp>
#include <haft/opencl/context.hpp>
#include <haft/opencl/reference.hpp>

#include <bit>
#include <span>

namespace haft::detail::cl {

/// The bytes of a gapless region, counted from the start of its block.
struct byte_run {
  std::size_t offset;
  std::size_t bytes;
};

template <class Reference>
byte_run run_of(const region<Reference>& elements) noexcept {
  const auto size = static_cast<std::int64_t>(elements.element_bytes);
  return {static_cast<std::size_t>(elements.offset + (elements.layout.span().begin * size)),
          static_cast<std::size_t>(elements.layout.count() * size)};
}

/// Whether the copy is a move of one run of bytes to another that does not meet it.
template <class From, class To>
bool is_one_move(const region<From>& source, const region<To>& destination) noexcept {
  for (std::size_t axis = 0; axis < source.layout.rank(); ++axis) {
    if (source.layout.extents[axis] != 1 && source.layout.strides[axis] != destination.layout.strides[axis])
      return false;
  }
  if (!source.layout.is_gapless()) return false;
  const byte_run from = run_of(source);
  const byte_run to = run_of(destination);
  return !source.memory.info.where.piece(from.offset, from.bytes)
              .overlaps(destination.memory.info.where.piece(to.offset, to.bytes));
}

inline result<bool> copy(const region<reference>& source, const region<reference>& destination) {
  const reference& in = source.memory;
  const reference& out = destination.memory;
  const bool aliased = in.buffer != out.buffer && in.info.where.overlaps(out.info.where);
  if (in.context != out.context || aliased || !is_one_move(source, destination)) return false;
  return out.context->table.try_enqueue(
      {{in, access_mode::read}, {out, access_mode::write}}, [&](cl_command_queue queue) {
        const byte_run from = run_of(source);
        return check(clEnqueueCopyBuffer(queue, in.buffer, out.buffer, from.offset, run_of(destination).offset,
                                         from.bytes, 0, nullptr, nullptr),
                     "clEnqueueCopyBuffer");
      });
}

/// Reads or writes the buffer, and waits, so that the host memory is free again on return.
template <class Function>
result<bool> move_bytes(std::string_view what, Function function, const region<reference>& device, access_mode mode,
                        const region<host::reference>& other) {
  const reference& memory = device.memory;
  if (!memory.host_may(mode) || memory.info.where.overlaps(other.memory.info.where) || !is_one_move(device, other)) {
    return false;
  }
  opencl::event done;
  auto taken = memory.context->table.try_enqueue({{memory, mode}}, [&](cl_command_queue queue) {
    const byte_run run = run_of(device);
    return enqueue(what, function, queue, memory.buffer, cl_bool{CL_FALSE}, run.offset, run.bytes,
                   other.memory.data + run_of(other).offset)
        .transform([&](opencl::event queued) { done = std::move(queued); });
  });
  if (const result<void> waited = done.wait(); !waited) {
    clFinish(memory.context->queue.get());  // the command may still be running
    return waited.error();
  }
  return taken;
}

inline result<bool> copy(const region<host::reference>& source, const region<reference>& destination) {
  return move_bytes("clEnqueueWriteBuffer", clEnqueueWriteBuffer, destination, access_mode::write, source);
}

inline result<bool> copy(const region<reference>& source, const region<host::reference>& destination) {
  return move_bytes("clEnqueueReadBuffer", clEnqueueReadBuffer, source, access_mode::read, destination);
}

inline result<bool> fill(const region<reference>& destination, std::span<const std::byte> pattern) {
  if (!destination.layout.is_gapless() || !std::has_single_bit(pattern.size())) return false;
  const byte_run run = run_of(destination);
  if (run.offset % pattern.size() != 0) return false;
  const reference& out = destination.memory;
  return out.context->table.try_enqueue({{out, access_mode::write}}, [&](cl_command_queue queue) {
    return check(clEnqueueFillBuffer(queue, out.buffer, pattern.data(), pattern.size(), run.offset, run.bytes, 0,
                                     nullptr, nullptr),
                 "clEnqueueFillBuffer");
  });
}

}  // namespace haft::detail::cl
