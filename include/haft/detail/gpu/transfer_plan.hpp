// Chooses the route of a copy between the host and a buffer.
#pragma once

#include <haft/detail/gpu/device_copy.hpp>
#include <haft/device/host.hpp>

namespace haft::detail::gpu {

struct transfer_task {
  direction way;
  const region<host::reference>& on_host;
  region<block> on_device;
  const copy_request& request;
  preamble* first = nullptr;
  bool may_map = true;  ///< If not, it is never left to a mapping for the sake of speed.

  /// Whether the host may work on its memory during the call. Otherwise that memory is the queue's alone.
  bool blocks() const noexcept { return first == nullptr; }
  bool uploads() const noexcept { return way == direction::upload; }
  access_mode mode() const noexcept { return uploads() ? access_mode::write : access_mode::read; }
  context_state& context() const noexcept { return *on_device.memory.context; }
  std::byte* host_first() const noexcept { return on_host.memory.data + on_host.offset; }
  std::int64_t device_first() const noexcept { return to_index(on_device.memory.start) + on_device.offset; }
};

/// What crosses the bus is the tensor's elements, packed unless the bus can follow that side's own layout.
enum class route {
  mapping,       ///< There is no transfer. The caller maps the buffer, and the host's engine makes one pass over it.
  direct,        ///< The bus moves rows straight between the two tensors.
  host_stage,    ///< The host's engine packs or unpacks them in pinned memory.
  device_stage,  ///< A kernel packs or unpacks them in a scratch buffer.
  both_stages,
};

/// Which side converts the elements. The bus carries the other side's type.
enum class converter { nobody, host, device };

struct transfer_plan {
  gpu::route route = route::mapping;
  converter converts = converter::nobody;
  std::size_t element_bytes = 1;          ///< On the bus.
  const pinned_memory* pinned = nullptr;  ///< What the host's tensor lies in, if it is pinned.
  packing packed{{}};

  bool has_host_stage() const noexcept { return route == route::host_stage || route == route::both_stages; }
  bool has_device_stage() const noexcept { return route == route::device_stage || route == route::both_stages; }
};

/// Whether the copy has to go through a mapping, or is faster that way because the device shares the host's memory.
inline bool needs_mapping(const transfer_task& task) noexcept {
  const block& memory = task.on_device.memory;
  if (!memory.host.allow(task.mode()) || memory.info.where.overlaps(task.on_host.memory.info.where)) return true;
  if (!task.blocks() || !task.may_map || memory.shared != nullptr) return false;
  if (memory.direct || memory.file != nullptr) return true;
  return task.context().traits.unified_memory &&
         (task.request.conversion.kind != conversion_kind::move || task.request.threads.threads() > 1 ||
          !rectangles(task.on_host.layout, task.on_device.layout, task.on_host.element_bytes).is_one_run());
}

/// The side with the wider type converts, so the narrower crosses the bus. An asynchronous copy cannot use the host.
inline converter choose_converter(const transfer_task& task, bool has_kernels) {
  if (task.request.conversion.kind == conversion_kind::move) return converter::nobody;
  if (task.blocks() && task.on_host.element_bytes > task.on_device.element_bytes) return converter::host;
  return has_kernels && kernel_cache::can_convert(task.request.conversion) ? converter::device : converter::host;
}

/// The axes along which the source repeats itself, so that one of its elements is enough to send.
inline axis_mask repeated_axes(const transfer_task& task, converter converts) noexcept {
  axis_mask found;
  if (!task.uploads() && !task.blocks()) return found;
  const element_conversion& conversion = task.request.conversion;
  const bool sends_converted = converts == (task.uploads() ? converter::host : converter::device);
  const geometry source = task.uploads() ? task.on_host.layout : task.on_device.layout;
  for (std::size_t axis = 0; axis < source.rank(); ++axis) {
    const bool differs = sends_converted && conversion.has_lists() && conversion.axis == to_index(axis);
    found[axis] = source.strides[axis] == 0 && source.extents[axis] > 1 && !differs;
  }
  return found;
}

inline transfer_plan plan_transfer(const transfer_task& task) {
  if (needs_mapping(task)) return {};
  const context_state& context = task.context();
  const bool has_kernels = has_kernels_for(task.on_device.memory, task.mode());
  const converter converts = choose_converter(task, has_kernels);
  if (converts == converter::host && !task.blocks()) return {};

  const geometry host_layout = task.on_host.layout;
  const geometry device_layout = task.on_device.layout;
  const std::size_t size = converts == converter::device ? task.on_host.element_bytes : task.on_device.element_bytes;
  const pinned_memory* const pinned = context.pinned->find(reinterpret_cast<std::uintptr_t>(task.host_first()));
  const axis_mask once = repeated_axes(task, converts);
  const packed_box whole = packing(host_layout, once).box(0);
  const auto most = static_cast<std::int64_t>(context.stages.chunk_bytes / size);
  const auto bus_follows = [&](std::span<const std::int64_t> here, std::span<const std::int64_t> there,
                               bool is_pinned) {
    return rectangles({whole.list(whole.distinct), here}, {whole.list(whole.distinct), there}, size)
        .is_efficient(is_pinned ? context.traits.long_pinned_row : context.traits.long_row);
  };
  const auto plan = [&](route way, geometry order) -> transfer_plan {
    if (way != route::direct && way != route::host_stage && !has_kernels) return {};
    return {way, converts, size, pinned, packing(order, once, way == route::direct ? INT64_MAX : most)};
  };

  // A side has work of its own if it converts, or if it is the destination and has to repeat elements.
  const bool host_has_work = converts == converter::host || (once.any() && !task.uploads());
  const bool device_has_work =
      converts == converter::device || (once.any() && task.uploads()) || task.on_device.memory.direct;
  // A driver stages memory that is not pinned on one thread. Several do it faster.
  const bool is_worth_threads = task.request.threads.threads() > 1 && whole.count >= most / 4;
  const bool is_worth_staging =
      pinned == nullptr && (is_worth_threads || whole.count >= context.traits.stage_from / to_index(size));
  if (!task.blocks() || (!host_has_work && !is_worth_staging &&
                         bus_follows(host_layout.strides, whole.list(whole.strides), pinned != nullptr))) {
    const bool is_direct =
        !device_has_work && bus_follows(host_layout.strides, device_layout.strides, pinned != nullptr);
    return plan(is_direct ? route::direct : route::device_stage, host_layout);
  }
  if (device_has_work) return plan(route::both_stages, host_layout);

  // The host makes a pass anyway, so it also puts a small tensor in the device's order, which may save the kernel.
  const geometry order = whole.count <= most || !has_kernels ? device_layout : host_layout;
  const packed_box sent = packing(order, once).box(0);
  return plan(
      bus_follows(sent.list(sent.strides), device_layout.strides, true) ? route::host_stage : route::both_stages,
      order);
}

}  // namespace haft::detail::gpu
