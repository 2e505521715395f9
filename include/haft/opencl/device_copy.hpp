// Copies and fills that stay on the device. Each gives false where it cannot, and the caller maps instead.
#pragma once

#include <haft/access/scope.hpp>
#include <haft/copy/request.hpp>
#include <haft/detail/handle/overlap.hpp>
#include <haft/opencl/context.hpp>
#include <haft/opencl/native_copy.hpp>
#include <haft/opencl/packing.hpp>
#include <haft/opencl/rectangles.hpp>
#include <haft/opencl/reference.hpp>

#include <bit>
#include <span>
#include <variant>

namespace haft::detail::cl {

using operand = access_table::operand;

/// Calls `command(queue)`, which enqueues without blocking and returns `result<void>`, unless the host has one of the
/// operands. Gives whether it did.
template <class Command>
result<bool> run_on_device(std::span<const operand> operands, prelude* first, Command command) {
  const postponement until_brackets_end;
  result<bool> taken = true;
  std::size_t begun = 0;
  for (; begun < operands.size(); ++begun) {
    const auto& [memory, mode] = operands[begun];
    const result<void> ready = memory.bracket != nullptr ? memory.bracket->begin(memory, mode) : result<void>{};
    if (ready) continue;
    taken = ready.error().code() == errc::busy ? result<bool>(false) : ready.error();
    break;
  }
  if (begun == operands.size()) taken = operands.front().memory.context->table.try_enqueue(operands, first, command);
  for (const auto& [memory, mode] : operands.first(begun)) {
    const result<void> ended = memory.bracket != nullptr ? memory.bracket->end(memory, mode) : result<void>{};
    if (taken && !ended) taken = ended.error();
  }
  for (const operand& one : operands) one.memory.context->after_commands_on(one.memory);
  return taken;
}

/// Whether a kernel of haft's can reach this memory in that way.
inline bool has_kernels_for(const reference& memory, access_mode mode) noexcept {
  return memory.context->runs.kernels && memory.kernels_may(mode);
}

/// The answer where the queue cannot do the work. On a device without kernels, a call that may not map is told so.
inline result<bool> left_to_host(const context_state& context, const prelude* first) {
  if (first == nullptr || context.runs.kernels) return false;
  return fail(errc::unsupported, context.device.name,
              " lacks the compiler or the 64-bit integers that haft's kernels need; use the blocking call");
}

inline kernel_operand operand_of(const reference& memory, const element_set& elements) noexcept {
  return {elements, id_of(memory.buffer), memory.info.where.bytes, memory.info.alignment};
}

/// A box in its packed form, at the start of a buffer of haft's own.
inline kernel_operand packed_operand(const context_state& context, cl_mem buffer, const packed_box& box,
                                     const axis_list& extents, std::size_t element_bytes) noexcept {
  return {{box.first * to_index(element_bytes), {box.list(extents), box.list(box.strides)}, element_bytes},
          id_of(buffer),
          static_cast<std::size_t>(box.count) * element_bytes,
          context.device.buffer_alignment};
}

/// A copy between operands that share no byte, ready to be queued.
class device_pass {
 public:
  /// `flags` are those of both buffers.
  static result<device_pass> prepare(context_state& context, const kernel_operand& source,
                                     const kernel_operand& destination, const copy_request& request,
                                     cl_mem_flags flags) {
    if (reference{.flags = flags}.host_may(access_mode::read_write) && context.runs.host_code &&
        native_copy::pays(destination, request)) {
      return device_pass(native_copy(source, destination, request, context.table.unmaps()));
    }
    return context.kernels.copy(source, destination, request.conversion).transform([](kernel_launch launch) {
      return device_pass(std::move(launch));
    });
  }

  result<void> enqueue(cl_command_queue queue) const {
    const auto* const launch = std::get_if<kernel_launch>(&work_);
    return launch != nullptr ? launch->enqueue() : std::get_if<native_copy>(&work_)->enqueue(queue);
  }

 private:
  explicit device_pass(std::variant<kernel_launch, native_copy> work) noexcept : work_(std::move(work)) {}

  std::variant<kernel_launch, native_copy> work_;
};

/// The source is packed into a temporary, and copied from there.
inline result<bool> copy_through_temporary(std::span<const operand> operands, const region<reference>& source,
                                           const region<reference>& destination, const copy_request& request,
                                           prelude* first) {
  context_state& context = *source.memory.context;
  const packed_box box = packing(source.layout).box(0);
  if (std::cmp_greater(box.count, context.device.max_allocation / source.element_bytes)) return false;
  const std::size_t bytes = static_cast<std::size_t>(box.count) * source.element_bytes;
  const stage_pool::loan kept = context.stages.take();
  const bool is_large = bytes > context.stages.chunk_bytes;
  const auto passing = is_large ? create_scratch(context.native.get(), bytes) : opencl::object<cl_mem>{};
  HAFT_TRY(passing);
  const auto buffer = is_large ? passing->get() : kept->scratch(bytes);
  HAFT_TRY(buffer);
  const kernel_operand between = packed_operand(context, *buffer, box, box.extents, source.element_bytes);
  const auto gather = device_pass::prepare(context, operand_of(source.memory, source), between,
                                           requests::source_move(request), source.memory.flags);
  HAFT_TRY(gather);
  const auto scatter = device_pass::prepare(context, between, operand_of(destination.memory, destination), request,
                                            destination.memory.flags);
  HAFT_TRY(scatter);
  return run_on_device(operands, first, [&](cl_command_queue queue) {
    return gather->enqueue(queue).and_then([&] { return scatter->enqueue(queue); });
  });
}

inline result<bool> copy_on_device(const region<reference>& source, const region<reference>& destination,
                                   const copy_request& request, prelude* first = nullptr) {
  const reference& in = source.memory;
  const reference& out = destination.memory;
  if (in.context != out.context) return false;
  // Commands on two buffers over one range of the host's memory are undefined, even one after the other.
  const bool aliased = in.buffer != out.buffer && in.info.where.overlaps(out.info.where);
  if (aliased && (in.is_foreign_memory() || out.is_foreign_memory())) return false;
  const bool overlap = aliased || may_share_bytes(source, destination);
  const std::array<operand, 2> operands{{{in, access_mode::read}, {out, access_mode::write}}};

  if (request.conversion.kind == conversion_kind::move && !overlap && !in.direct && !out.direct &&
      rectangles(source.layout, destination.layout, source.element_bytes).is_one_run()) {
    return run_on_device(operands, first, [&](cl_command_queue queue) {
      const placement from = source.byte_span();
      return check(
          clEnqueueCopyBuffer(queue, in.buffer, out.buffer, static_cast<std::size_t>(from.start),
                              static_cast<std::size_t>(destination.byte_span().start), from.bytes, 0, nullptr, nullptr),
          "clEnqueueCopyBuffer");
    });
  }
  if (!has_kernels_for(in, access_mode::read) || !has_kernels_for(out, access_mode::write) ||
      !in.context->kernels.can_convert(request.conversion)) {
    return left_to_host(*in.context, first);
  }
  if (overlap) return copy_through_temporary(operands, source, destination, request, first);
  const auto launch = device_pass::prepare(*in.context, operand_of(in, source), operand_of(out, destination), request,
                                           in.flags | out.flags);
  HAFT_TRY(launch);
  return run_on_device(operands, first, [&](cl_command_queue queue) { return launch->enqueue(queue); });
}

inline result<bool> fill_on_device(const region<reference>& destination, std::span<const std::byte> pattern,
                                   prelude* first = nullptr) {
  const reference& out = destination.memory;
  const std::array<operand, 1> operands{{{out, access_mode::write}}};
  const placement run = destination.byte_span();
  if (!out.direct && destination.layout.is_gapless() && std::has_single_bit(pattern.size()) &&
      run.start % pattern.size() == 0) {
    return run_on_device(operands, first, [&](cl_command_queue queue) {
      return check(clEnqueueFillBuffer(queue, out.buffer, pattern.data(), pattern.size(),
                                       static_cast<std::size_t>(run.start), run.bytes, 0, nullptr, nullptr),
                   "clEnqueueFillBuffer");
    });
  }
  if (!has_kernels_for(out, access_mode::write)) return left_to_host(*out.context, first);
  const auto launch = out.context->kernels.fill(operand_of(out, destination), pattern);
  HAFT_TRY(launch);
  return run_on_device(operands, first, [&](cl_command_queue) { return launch->enqueue(); });
}

}  // namespace haft::detail::cl
