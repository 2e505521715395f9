// Runs a copy between the host and a buffer, a box at a time, so that the host, the bus and the device overlap.
#pragma once

#include <haft/detail/copy/route.hpp>
#include <haft/detail/gpu/transfer_plan.hpp>

#include <array>
#include <optional>

namespace haft::detail::gpu {

class transfer {
 public:
  /// Gives false where the caller has to map instead. A task that blocks is done with the host's memory when it
  /// returns, even if it fails.
  static result<bool> run(const transfer_task& task) {
    if (task.blocks()) HAFT_TRY(task.context().releases->check_may_wait());
    const transfer_plan plan = plan_transfer(task);
    if (plan.route == route::mapping) return left_to_host(task.context(), task.first);
    if (copy_report* const report = task.request.report()) return transfer(task, plan).explain(*report);
    if (plan.route == route::direct && task.blocks() && task.on_device.memory.shared == nullptr)
      return run_blocking(task, plan);
    transfer running(task, plan);
    auto taken = running.run_boxes();
    running.is_complete_ = taken.value_or(false);
    return taken;
  }

  transfer(const transfer&) = delete;
  transfer& operator=(const transfer&) = delete;
  /// If a blocking transfer fails, or the caller's executor throws, this waits for the commands that it has queued.
  ~transfer() {
    if (is_complete_ || !task_.blocks() || !has_queued_) return;
    static_cast<void>(driver_.finish());
    for (const int nth : {0, 1}) stage_->slot_for(nth).moved = {};
  }

 private:
  /// With memory that is not pinned, a driver's blocking call is faster than a wait for its event.
  static result<bool> run_blocking(const transfer_task& task, const transfer_plan& plan) {
    driver& by = *task.context().driver;
    const block& memory = task.on_device.memory;
    const rectangles all(task.on_host.layout, task.on_device.layout, task.on_host.element_bytes);
    return task.context().table.try_blocking({memory, task.mode()}, [&] {
      auto sent =
          by.move_all({task.way, memory.buffer, nullptr, plan.pinned}, all, task.host_first(), task.device_first());
      if (!sent) static_cast<void>(by.finish());
      return sent;
    });
  }

  transfer(const transfer_task& task, const transfer_plan& plan)
      : task_(task), plan_(plan), context_(task.context()), driver_(*context_.driver) {}

  std::size_t box_bytes(std::int64_t nth) const noexcept {
    return static_cast<std::size_t>(plan_.packed.box(nth).count) * plan_.element_bytes;
  }
  std::int64_t slots() const noexcept {
    return plan_.has_host_stage() ? std::min<std::int64_t>(plan_.packed.boxes(), 2) : 0;
  }

  /// All boxes take the passes of the first.
  result<bool> explain(copy_report& report) {
    const packed_box box = plan_.packed.box(0);
    const std::array<operand, 1> operands{{{task_.on_device.memory, task_.mode()}}};
    if (!context_.table.could_enqueue(operands)) return false;
    if (plan_.has_device_stage()) {
      scratch_.bytes = align_up(box_bytes(0), 4);
      const auto kernel = pass_on_device(box, 0);
      if (!kernel) return left_to_host(kernel.error(), task_.first);
      kernel->explain(report);
      report.staged_bytes += box_bytes(0);
    }
    if (plan_.has_host_stage()) HAFT_TRY(pass_on_host(box, made_up_address({.space = 1})));
    report.staged_bytes += static_cast<std::uint64_t>(slots()) * box_bytes(0);
    for (std::int64_t nth = 0; nth < plan_.packed.boxes(); ++nth) report.bus_bytes += box_bytes(nth);
    return true;
  }

  result<void> take_stage() {
    if (plan_.route == route::direct) return {};
    stage_ = context_.stages.take();
    const std::size_t bytes = box_bytes(0);
    for (std::int64_t nth = 0; nth < slots(); ++nth) HAFT_TRY(stage_->reserve(stage_->slot_for(nth), bytes));
    if (!plan_.has_device_stage()) return {};
    HAFT_TRY_ASSIGN(scratch_, stage_->scratch(bytes));
    return {};
  }

  result<bool> run_boxes() {
    HAFT_TRY(take_stage());
    const bool packs = plan_.has_host_stage() && task_.uploads();
    const bool unpacks = plan_.has_host_stage() && !task_.uploads();
    const std::int64_t last = plan_.packed.boxes() - 1;
    for (std::int64_t nth = 0; nth <= last; ++nth) {
      if (packs) HAFT_TRY(pass_on_host(nth));
      auto taken = enqueue(nth);
      if (!taken.value_or(false)) return taken;
      if (plan_.has_host_stage() && last > 0) HAFT_TRY(driver_.flush());
      if (unpacks && nth > 0) HAFT_TRY(pass_on_host(nth - 1));
    }
    if (unpacks) {
      HAFT_TRY(pass_on_host(last));
    } else if (task_.blocks() && (!packs || context_.traits.uploads_wait)) {
      HAFT_TRY(driver_.await(std::exchange(moved(last), {})));
    }
    return true;
  }

  /// The event after which the bus is done with the host's side of a box.
  event& moved(std::int64_t nth) noexcept { return plan_.has_host_stage() ? stage_->slot_for(nth).moved : moved_; }

  /// The source's side packs each distinct element once, and the destination's side repeats the broadcast ones.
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
    HAFT_TRY(driver_.await(std::exchange(moved(nth), {})));
    return pass_on_host(plan_.packed.box(nth), stage_->slot_for(nth).data);
  }

  result<void> pass_on_host(const packed_box& box, std::byte* slot) const {
    copy_request request =
        plan_.converts == converter::device ? requests::narrow_move(task_.request) : request_for(box);
    request.threads = executors::apart(request.threads);
    const auto extents = box.list(extents_for(box, task_.uploads()));
    const geometry own{extents, task_.on_host.layout.strides};
    const geometry packed{extents, box.list(box.strides)};
    std::byte* const staged = slot + (box.first * to_index(plan_.element_bytes));
    return task_.uploads() ? request.run_on_host(host_first(box), own, staged, packed)
                           : request.run_on_host(staged, packed, host_first(box), own);
  }

  /// Between the scratch buffer and the device's tensor. `shift` is the box's offset in that.
  result<device_pass> pass_on_device(const packed_box& box, std::int64_t shift) const {
    const region<block>& device = task_.on_device;
    const element_conversion& whole = task_.request.conversion;
    const auto move = element_conversion::move_of(task_.uploads() ? whole.destination : whole.source);
    const axis_list& extents = extents_for(box, !task_.uploads());
    const kernel_operand packed = packed_operand(context_, scratch_, box, extents, plan_.element_bytes);
    const kernel_operand own = operand_of(
        device.memory, {device.offset + shift, {box.list(extents), device.layout.strides}, device.element_bytes});
    return device_pass::prepare(context_, task_.uploads() ? packed : own, task_.uploads() ? own : packed,
                                plan_.converts == converter::host ? copy_request(move, {}, {}) : request_for(box),
                                host_may_touch(device.memory));
  }

  /// The box's commands on the bus, and its kernel.
  result<bool> enqueue(std::int64_t nth) {
    const packed_box box = plan_.packed.box(nth);
    const region<block>& device = task_.on_device;
    const std::int64_t shift = box.offset_in(device.layout) * to_index(device.element_bytes);
    const std::int64_t first = box.first * to_index(plan_.element_bytes);
    const geometry packed{box.list(box.distinct), box.list(box.strides)};

    bus on{task_.way, device.memory.buffer, &moved(nth), plan_.pinned, !task_.blocks()};
    geometry here{packed.extents, task_.on_host.layout.strides};
    geometry there{packed.extents, device.layout.strides};
    std::byte* address = host_first(box);
    std::int64_t offset = task_.device_first() + shift;
    std::optional<device_pass> kernel;
    if (plan_.has_host_stage()) {
      on.pinned = stage_->slot_for(nth).pinned;
      here = packed;
      address = stage_->slot_for(nth).data + first;
    }
    if (plan_.has_device_stage()) {
      auto prepared = pass_on_device(box, shift);
      if (!prepared) return left_to_host(prepared.error(), task_.first);
      kernel.emplace(std::move(*prepared));
      on.on_device = scratch_;
      there = packed;
      offset = first;
    }
    const std::array<operand, 1> operands{{{device.memory, task_.mode()}}};
    return run_on_device(operands, task_.first, [&]() -> result<void> {
      has_queued_ = true;
      if (kernel && !task_.uploads()) HAFT_TRY(kernel->enqueue());
      HAFT_TRY(driver_.move_all(on, rectangles(here, there, plan_.element_bytes), address, offset));
      return kernel && task_.uploads() ? kernel->enqueue() : result<void>{};
    });
  }

  const transfer_task& task_;
  const transfer_plan& plan_;
  context_state& context_;
  driver& driver_;
  stage_pool::loan stage_;
  native_buffer scratch_;
  event moved_;
  bool has_queued_ = false;
  bool is_complete_ = false;
};

}  // namespace haft::detail::gpu
