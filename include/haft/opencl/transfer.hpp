// Runs a copy between the host and a buffer, a box at a time, so that the host, the bus and the device overlap.
#pragma once

#include <haft/opencl/transfer_plan.hpp>

#include <array>
#include <optional>

namespace haft::detail::cl {

class transfer {
 public:
  /// Gives false where the caller has to map instead. A task that blocks is done with the host's memory when it
  /// returns, even if it fails.
  static result<bool> run(const transfer_task& task) {
    if (task.blocks()) HAFT_TRY(task.on_device.memory.context->releases->check_may_wait());
    const auto plan = plan_transfer(task);
    if (!plan) return left_to_host(*task.on_device.memory.context, task.first);
    if (task.blocks() && !plan->host_pass && !plan->device_pass) return run_blocking(task);
    transfer running(task, *plan);
    auto taken = running.run_boxes();
    running.is_complete_ = taken.value_or(false);
    return taken;
  }

  transfer(const transfer&) = delete;
  transfer& operator=(const transfer&) = delete;
  /// Also when the caller's executor throws, no command is left on the host's memory or the stage's.
  ~transfer() {
    if (!is_complete_ && task_.blocks() && slots_[0].moved) clFinish(context_.queue.get());
  }

 private:
  struct slot {
    std::byte* staged = nullptr;
    opencl::event moved{};
  };

  /// With memory that is not pinned, a driver's blocking call is faster than a wait for its event.
  static result<bool> run_blocking(const transfer_task& task) {
    const reference& memory = task.on_device.memory;
    const rectangles commands(task.on_host.layout, task.on_device.layout, task.on_host.element_bytes);
    return memory.context->table.try_blocking({memory, task.mode()}, [&](cl_command_queue queue) {
      auto sent =
          commands.enqueue({queue, task.way, memory.buffer, memory.info.where.bytes, nullptr, memory.needs_rectangles},
                           task.host_first(), task.on_device.offset);
      if (!sent) clFinish(queue);
      return sent;
    });
  }

  transfer(const transfer_task& task, const transfer_plan& plan)
      : task_(task), plan_(plan), context_(*task.on_device.memory.context) {}

  result<void> take_stage() {
    // NVIDIA's driver reads a small run of memory that is not pinned at once, before earlier commands have written it.
    const bool may_read_early = task_.uploads() && !task_.blocks() && !context_.device.unified_memory &&
                                !context_.pinned->holds(task_.on_host.memory.info.where);
    if (!plan_.host_pass && !plan_.device_pass && !may_read_early) return {};
    stage_ = context_.stages.take();
    if (may_read_early) HAFT_TRY(stage_->two_bytes().transform([&](cl_mem made) { two_bytes_ = made; }));
    const std::size_t bytes = static_cast<std::size_t>(plan_.packed.box(0).count) * plan_.element_bytes;
    for (std::int64_t nth = 0; plan_.host_pass && nth < std::min<std::int64_t>(plan_.packed.boxes(), 2); ++nth) {
      const auto staged = stage_->slot(static_cast<std::size_t>(nth), bytes);
      HAFT_TRY(staged);
      slot_of(nth).staged = *staged;
    }
    return plan_.device_pass ? stage_->scratch(bytes).transform([&](cl_mem made) { scratch_ = made; }) : result<void>{};
  }

  result<bool> run_boxes() {
    HAFT_TRY(take_stage());
    const std::int64_t last = plan_.packed.boxes() - 1;
    for (std::int64_t nth = 0; nth <= last; ++nth) {
      if (plan_.host_pass && task_.uploads()) HAFT_TRY(pass_on_host(nth));
      auto taken = enqueue(nth);
      if (!taken.value_or(false)) return taken;
      if (plan_.host_pass && last > 0) HAFT_TRY(check(clFlush(context_.queue.get()), "clFlush"));
      if (plan_.host_pass && !task_.uploads() && nth > 0) HAFT_TRY(pass_on_host(nth - 1));
    }
    if (plan_.host_pass && !task_.uploads()) {
      HAFT_TRY(pass_on_host(last));
    } else if (task_.blocks()) {
      HAFT_TRY(slot_of(last).moved.wait());
    }
    return true;
  }

  slot& slot_of(std::int64_t nth) noexcept { return slots_[static_cast<std::size_t>(nth % 2)]; }

  /// The pass at the source's side makes each distinct element, and the other makes all.
  static const axis_list& extents_for(const packed_box& box, bool at_source) noexcept {
    return at_source ? box.distinct : box.extents;
  }

  copy_request request_for(const packed_box& box) const noexcept {
    copy_request request = task_.request;
    if (const auto axis = request.conversion.axis) {
      request.conversion = request.conversion.for_channels(box.origin[static_cast<std::size_t>(*axis)],
                                                           box.extents[static_cast<std::size_t>(*axis)]);
    }
    return request;
  }

  std::byte* host_first(const packed_box& box) const noexcept {
    return task_.host_first() + (box.offset_in(task_.on_host.layout) * to_index(task_.on_host.element_bytes));
  }

  /// Between the host's tensor and the box's slot, once the bus is done with that.
  result<void> pass_on_host(std::int64_t nth) {
    HAFT_TRY(slot_of(nth).moved.wait());
    const packed_box box = plan_.packed.box(nth);
    const copy_request request = plan_.converts_on_device ? requests::narrow_move(task_.request) : request_for(box);
    const auto extents = box.list(extents_for(box, task_.uploads()));
    const geometry own{extents, task_.on_host.layout.strides};
    const geometry packed{extents, box.list(box.strides)};
    std::byte* const staged = slot_of(nth).staged + (box.first * to_index(plan_.element_bytes));
    return task_.uploads() ? request.run_on_host(host_first(box), own, staged, packed)
                           : request.run_on_host(staged, packed, host_first(box), own);
  }

  /// Between the scratch buffer and the device's tensor.
  result<device_pass> pass_on_device(const packed_box& box, std::int64_t offset) const {
    const element_conversion& whole = task_.request.conversion;
    const bool converted_on_host = whole.kind != conversion_kind::move && !plan_.converts_on_device;
    const auto move = element_conversion::move_of(task_.uploads() ? whole.destination : whole.source);
    const axis_list& extents = extents_for(box, !task_.uploads());
    const kernel_operand packed = packed_operand(context_, scratch_, box, extents, plan_.element_bytes);
    const kernel_operand own =
        operand_of(task_.on_device.memory,
                   {offset, {box.list(extents), task_.on_device.layout.strides}, task_.on_device.element_bytes});
    return device_pass::prepare(context_, task_.uploads() ? packed : own, task_.uploads() ? own : packed,
                                converted_on_host ? copy_request(move, {}, {}) : request_for(box),
                                task_.on_device.memory.flags);
  }

  /// The box's commands on the bus, and its kernel.
  result<bool> enqueue(std::int64_t nth) {
    const packed_box box = plan_.packed.box(nth);
    const region<reference>& device = task_.on_device;
    const std::int64_t offset = device.offset + (box.offset_in(device.layout) * to_index(device.element_bytes));
    std::optional<device_pass> kernel;
    if (plan_.device_pass) {
      auto prepared = pass_on_device(box, offset);
      HAFT_TRY(prepared);
      kernel.emplace(std::move(*prepared));
    }
    const auto side = [&](bool is_packed, geometry own) {
      return geometry{box.list(box.distinct), is_packed ? box.list(box.strides) : own.strides};
    };
    const rectangles commands(side(plan_.host_pass, task_.on_host.layout), side(plan_.device_pass, device.layout),
                              plan_.element_bytes);
    const std::int64_t first = box.first * to_index(plan_.element_bytes);
    const std::array<operand, 1> operands{{{device.memory, task_.mode()}}};
    return run_on_device(operands, task_.first, [&](cl_command_queue queue) -> result<void> {
      if (kernel && !task_.uploads()) HAFT_TRY(kernel->enqueue(queue));
      const bus on{queue,
                   task_.way,
                   kernel ? scratch_ : device.memory.buffer,
                   kernel ? static_cast<std::size_t>(box.count) * plan_.element_bytes : device.memory.info.where.bytes,
                   &slot_of(nth).moved,
                   task_.on_device.memory.needs_rectangles,
                   two_bytes_};
      HAFT_TRY(commands.enqueue(on, plan_.host_pass ? slot_of(nth).staged + first : host_first(box),
                                kernel ? first : offset));
      return kernel && task_.uploads() ? kernel->enqueue(queue) : result<void>{};
    });
  }

  const transfer_task& task_;
  const transfer_plan& plan_;
  context_state& context_;
  stage_pool::loan stage_;
  cl_mem scratch_ = nullptr;
  cl_mem two_bytes_ = nullptr;
  std::array<slot, 2> slots_{};
  bool is_complete_ = false;
};

}  // namespace haft::detail::cl
