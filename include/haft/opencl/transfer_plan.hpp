// Decides which side of the bus does what, in a copy between the host and a buffer.
#pragma once

#include <haft/copy/request.hpp>
#include <haft/opencl/device_copy.hpp>

#include <optional>

namespace haft::detail::cl {

struct transfer_task {
  direction way;
  const region<host::reference>& on_host;
  const region<reference>& on_device;
  const copy_request& request;
  prelude* first = nullptr;

  /// Whether the host may work on its memory during the call. Otherwise that memory is the queue's alone.
  bool blocks() const noexcept { return first == nullptr; }
  bool uploads() const noexcept { return way == direction::upload; }
  access_mode mode() const noexcept { return uploads() ? access_mode::write : access_mode::read; }
  std::byte* host_first() const noexcept { return on_host.memory.data + on_host.offset; }
};

/// What crosses the bus is the packed form of the tensor, in the narrower type. A pass on either side gathers or
/// scatters it, and one of them converts. A side whose own layout the bus can follow needs no pass.
struct transfer_plan {
  bool host_pass = false;
  bool device_pass = false;
  bool converts_on_device = false;
  std::size_t element_bytes = 1;  ///< On the bus.
  packing packed;
};

/// The axes along which the source repeats itself, so that one of its elements is enough to send.
inline axis_mask repeated_axes(const transfer_task& task, bool converts_on_device) noexcept {
  axis_mask found;
  if (!task.uploads() && !task.blocks()) return found;
  const element_conversion& conversion = task.request.conversion;
  const bool sends_converted = converts_on_device != task.uploads();
  const geometry source = task.uploads() ? task.on_host.layout : task.on_device.layout;
  for (std::size_t axis = 0; axis < source.rank(); ++axis) {
    const bool differs = sends_converted && conversion.has_lists() && conversion.axis == to_index(axis);
    found[axis] = source.strides[axis] == 0 && source.extents[axis] > 1 && !differs;
  }
  return found;
}

/// Gives none where a mapping is the better way, or the only one.
inline std::optional<transfer_plan> plan_transfer(const transfer_task& task) {
  const reference& memory = task.on_device.memory;
  context_state& context = *memory.context;
  const element_conversion& conversion = task.request.conversion;
  const geometry host_layout = task.on_host.layout;
  const geometry device_layout = task.on_device.layout;
  const bool converts = conversion.kind != conversion_kind::move;
  if (!memory.host_may(task.mode()) || memory.info.where.overlaps(task.on_host.memory.info.where)) return {};
  if (task.blocks() && (memory.direct || memory.file != nullptr)) return {};
  // With no bus to cross, the host's one pass over a mapping beats all but a single run of bytes.
  if (task.blocks() && context.device.unified_memory &&
      (converts || task.request.threads.threads() > 1 ||
       !rectangles(host_layout, device_layout, task.on_host.element_bytes).is_one_run())) {
    return {};
  }

  const bool has_kernels = has_kernels_for(memory, task.mode());
  const bool on_device = converts && (!task.blocks() || task.on_host.element_bytes <= task.on_device.element_bytes) &&
                         has_kernels && context.kernels.can_convert(conversion);
  if (converts && !on_device && !task.blocks()) return {};
  const std::size_t size = on_device ? task.on_host.element_bytes : task.on_device.element_bytes;
  const axis_mask once = repeated_axes(task, on_device);
  const packed_box whole = packing(host_layout, once).box(0);
  const auto bus_follows = [&](std::span<const std::int64_t> here, std::span<const std::int64_t> there,
                               bool is_pinned) {
    return rectangles({whole.list(whole.distinct), here}, {whole.list(whole.distinct), there}, size)
        .is_efficient(is_pinned);
  };
  const auto most = static_cast<std::int64_t>(context.stages.chunk_bytes / size);
  const bool is_pinned = context.pinned->holds(task.on_host.memory.info.where);
  // A driver stages other memory on one thread. Several do it faster.
  const bool is_worth_threads = !is_pinned && task.request.threads.threads() > 1 && whole.count >= most / 4;

  const bool host_pass =
      task.blocks() && ((converts && !on_device) || (once.any() && !task.uploads()) || is_worth_threads ||
                        !bus_follows(host_layout.strides, whole.list(whole.strides), is_pinned));
  const bool needs_kernel = on_device || memory.direct || (once.any() && task.uploads());
  // Where the host makes a pass anyway, it also reorders a small tensor, which may save the kernel.
  const geometry order =
      host_pass && !needs_kernel && (whole.count <= most || !has_kernels) ? device_layout : host_layout;
  const packed_box sent = packing(order, once).box(0);
  const bool device_pass = needs_kernel || !bus_follows(host_pass ? sent.list(sent.strides) : host_layout.strides,
                                                        device_layout.strides, is_pinned || host_pass);
  if (device_pass && !has_kernels) return {};
  return transfer_plan{host_pass, device_pass, on_device, size,
                       packing(order, once, host_pass || device_pass ? most : INT64_MAX)};
}

}  // namespace haft::detail::cl
