// Copies and fills that stay on the device. Each gives false where it cannot, and the caller maps instead.
#pragma once

#include <haft/copy/request.hpp>
#include <haft/detail/gpu/context_state.hpp>
#include <haft/detail/gpu/packing.hpp>
#include <haft/detail/handle/overlap.hpp>

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <span>

namespace haft::detail::gpu {

/// These two go around each access by the device to memory that has other users: a dma-buf, or shareable memory.
inline result<void> take_from_others(const block& memory, device_access kind, access_mode mode) {
  if (memory.shared != nullptr) return memory.shared->enter(*memory.context->driver, kind);
  return memory.hooks != nullptr ? memory.hooks->begin_device(memory, kind, mode) : result<void>{};
}
inline result<void> leave_to_others(const block& memory, device_access kind, access_mode mode) {
  if (memory.shared != nullptr) return memory.shared->leave(kind);
  return memory.hooks != nullptr ? memory.hooks->end_device(memory, kind, mode) : result<void>{};
}

/// Visits operands until `visit` gives false, by the addresses of their shared allocations. A thread keeps each of
/// those while it waits for the next, so two threads that took them in different orders could wait for each other.
void in_common_order(std::span<const operand> operands, auto visit) {
  for (std::uintptr_t now = 0, next = 0; now != UINTPTR_MAX; now = next) {
    next = UINTPTR_MAX;
    for (const operand& one : operands) {
      const auto place = reinterpret_cast<std::uintptr_t>(one.memory.shared);
      if (place == now && !visit(one)) return;
      if (place > now) next = std::min(next, place);
    }
  }
}

/// As `access_table::try_enqueue`, between `take_from_others` and `leave_to_others`.
template <class Command>
result<bool> run_on_device(std::span<const operand> operands, preamble* first, Command command) {
  const postponement until_files_are_left;
  result<bool> taken = true;
  std::size_t begun = 0;
  in_common_order(operands, [&](const operand& one) {
    const result<void> ready = take_from_others(one.memory, device_access::command, one.mode);
    if (ready) ++begun;
    if (!ready) taken = ready.error().code() == errc::busy ? result<bool>(false) : ready.error();
    return ready.has_value();
  });
  if (begun == operands.size()) taken = operands.front().memory.context->table.try_enqueue(operands, first, command);
  in_common_order(operands, [&](const operand& one) {
    if (begun == 0) return false;
    --begun;
    const result<void> ended = leave_to_others(one.memory, device_access::command, one.mode);
    if (taken && !ended) taken = ended.error();
    return true;
  });
  for (const operand& one : operands) one.memory.context->after_commands_on(one.memory);
  return taken;
}

/// Whether a kernel of haft's can reach this memory in that way.
inline bool has_kernels_for(const block& memory, access_mode mode) {
  return memory.kernels.allow(mode) && memory.context->driver->lack_of_kernels().empty();
}

/// For work that no kernel can do. Gives false, but tells an asynchronous call if the device can run no kernel at all.
inline result<bool> left_to_host(const context_state& context, const preamble* first) {
  const std::string_view lack = first != nullptr ? context.driver->lack_of_kernels() : "";
  if (lack.empty()) return false;
  return fail(errc::unsupported, context.traits.name, " ", lack, "; use the blocking call");
}

/// For a kernel that could not be prepared. A blocking call falls back on a mapping if the cause is `unsupported`.
inline result<bool> left_to_host(const error& cause, const preamble* first) {
  return cause.code() == errc::unsupported && first == nullptr ? result<bool>(false) : cause;
}

inline kernel_operand operand_of(const block& memory, element_set elements) noexcept {
  elements.offset += to_index(memory.start);
  const std::size_t alignment = memory.start == 0 ? memory.info.alignment : memory.context->traits.buffer_alignment;
  return {elements, memory.buffer.id, memory.buffer.bytes, alignment};
}

/// A box in its packed form, at the start of a buffer of haft's own.
inline kernel_operand packed_operand(const context_state& context, const native_buffer& in, const packed_box& box,
                                     const axis_list& extents, std::size_t element_bytes) noexcept {
  return {{box.first * to_index(element_bytes), {box.list(extents), box.list(box.strides)}, element_bytes},
          in.id,
          in.bytes,
          context.traits.buffer_alignment};
}

/// The bytes of the buffer from a region's lowest element to its highest.
inline byte_range run_of(const region<block>& elements) noexcept {
  const placement span = elements.byte_span();
  const std::size_t begin = elements.memory.start + static_cast<std::size_t>(span.start);
  return {begin, begin + span.bytes};
}

/// A copy between operands that share no byte, ready to be queued. It borrows their layouts and the conversion's lists.
class device_pass {
 public:
  /// `host_may_touch` says that the host is allowed to read and write both buffers.
  static result<device_pass> prepare(context_state& context, const kernel_operand& source,
                                     const kernel_operand& destination, const copy_request& request,
                                     bool host_may_touch) {
    device_pass made{context.driver.get(), source, destination, request};
    if (host_may_touch && context.driver->prefers_host_engine(destination, request)) return made;
    HAFT_TRY_ASSIGN(made.launch, context.kernels.copy(source, destination, request.conversion));
    return made;
  }

  result<void> enqueue() const {
    return launch ? launch->enqueue() : on->queue_host_engine(source, destination, request);
  }

  void explain(copy_report& report) const noexcept {
    report.add_pass(false, request.conversion.kind != conversion_kind::move, !launch || launch->plan().uses_vectors());
  }

  driver* on;
  kernel_operand source;
  kernel_operand destination;
  copy_request request;
  std::optional<kernel_launch> launch{};
};

inline bool host_may_touch(const block& memory) noexcept { return memory.host.allow(access_mode::read_write); }

/// Queues the passes one after the other, or explains them.
inline result<bool> run_passes(std::span<const operand> operands, std::initializer_list<const device_pass*> passes,
                               copy_report* report, preamble* first) {
  if (report == nullptr) {
    return run_on_device(operands, first, [&]() -> result<void> {
      for (const device_pass* pass : passes) HAFT_TRY(pass->enqueue());
      return {};
    });
  }
  if (!operands.front().memory.context->table.could_enqueue(operands)) return false;
  for (const device_pass* pass : passes) pass->explain(*report);
  return true;
}

/// The source is packed into a temporary, and copied from there.
inline result<bool> copy_through_temporary(std::span<const operand> operands, const region<block>& source,
                                           const region<block>& destination, const copy_request& request,
                                           preamble* first) {
  context_state& context = *source.memory.context;
  const packed_box box = packing(source.layout).box(0);
  if (std::cmp_greater(box.count, context.traits.max_allocation / source.element_bytes)) return false;
  const std::size_t bytes = align_up(static_cast<std::size_t>(box.count) * source.element_bytes, 4);  // whole words
  const stage_pool::loan kept = context.stages.take();
  copy_report* const report = request.report();
  HAFT_TRY_ASSIGN(const native_buffer room, report != nullptr
                                                ? native_buffer{.bytes = bytes}
                                                : kept->scratch(bytes, bytes <= context.stages.chunk_bytes));
  const kernel_operand between = packed_operand(context, room, box, box.extents, source.element_bytes);
  const auto gather = device_pass::prepare(context, operand_of(source.memory, source), between,
                                           requests::source_move(request), host_may_touch(source.memory));
  if (!gather) return left_to_host(gather.error(), first);
  const auto scatter = device_pass::prepare(context, between, operand_of(destination.memory, destination), request,
                                            host_may_touch(destination.memory));
  if (!scatter) return left_to_host(scatter.error(), first);
  auto taken = run_passes(operands, {&*gather, &*scatter}, report, first);
  if (report != nullptr && taken.value_or(false)) report->temporary_bytes += bytes;
  return taken;
}

inline result<bool> copy_on_device(const region<block>& source, const region<block>& destination,
                                   const copy_request& request, preamble* first = nullptr) {
  const block& in = source.memory;
  const block& out = destination.memory;
  if (in.context != out.context) return false;
  context_state& context = *in.context;
  // Commands on two buffers over one range of the host's memory are undefined, even one after the other.
  if (in.aliases(out) && (in.is_foreign_memory() || out.is_foreign_memory())) return false;
  const bool overlap = in.aliases(out) || may_share_bytes(source, destination);
  const std::array<operand, 2> operands{{{in, access_mode::read}, {out, access_mode::write}}};

  if (request.conversion.kind == conversion_kind::move && !overlap && !in.direct && !out.direct &&
      rectangles(source.layout, destination.layout, source.element_bytes).is_one_run()) {
    if (request.report() != nullptr) {  // by a kernel or by the driver, it is one pass at full width
      const bool is_taken = context.table.could_enqueue(operands);
      if (is_taken) request.report()->add_pass(false, false, true);
      return is_taken;
    }
    if (run_of(source).size() >= context.traits.kernel_copies_from && !in.is_foreign_memory() &&
        !out.is_foreign_memory() && out.kernels.write && has_kernels_for(in, access_mode::read)) {
      const auto launch =
          context.kernels.copy(operand_of(in, source), operand_of(out, destination), request.conversion);
      if (launch) return run_on_device(operands, first, [&] { return launch->enqueue(); });
    }
    return run_on_device(operands, first, [&] {
      return context.driver->copy(in.buffer.id, run_of(source), out.buffer.id, run_of(destination).begin);
    });
  }
  if (!out.kernels.write || !has_kernels_for(in, access_mode::read) || !kernel_cache::can_convert(request.conversion)) {
    return left_to_host(context, first);
  }
  if (overlap) return copy_through_temporary(operands, source, destination, request, first);
  const auto pass = device_pass::prepare(context, operand_of(in, source), operand_of(out, destination), request,
                                         host_may_touch(in) && host_may_touch(out));
  if (!pass) return left_to_host(pass.error(), first);
  return run_passes(operands, {&*pass}, request.report(), first);
}

inline result<bool> fill_on_device(const region<block>& destination, std::span<const std::byte> pattern,
                                   preamble* first = nullptr) {
  const block& out = destination.memory;
  context_state& context = *out.context;
  const std::array<operand, 1> operands{{{out, access_mode::write}}};
  const byte_range run = run_of(destination);
  if (!out.direct && destination.layout.is_gapless() && context.driver->can_fill(run, pattern.size())) {
    return run_on_device(operands, first, [&] { return context.driver->fill(out.buffer.id, run, pattern); });
  }
  if (!has_kernels_for(out, access_mode::write)) return left_to_host(context, first);
  const auto launch = context.kernels.fill(operand_of(out, destination), pattern);
  if (!launch) return left_to_host(launch.error(), first);
  return run_on_device(operands, first, [&] { return launch->enqueue(); });
}

}  // namespace haft::detail::gpu
