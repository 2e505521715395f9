// Reads and writes of rectangles, in the forms that drivers take.
#pragma once

#include <haft/detail/gpu/driver.hpp>
#include <haft/opencl/driver/programs.hpp>

#include <array>
#include <cstdint>
#include <string_view>
#include <utility>

namespace haft::detail::cl {

using gpu::rectangle;
using gpu::repeat;

/// Queues the commands for rectangles that have one direction and one buffer.
struct bus : gpu::bus {
  gpu::driver& driver;
  cl_command_queue queue;

  /// NVIDIA's driver refuses a rectangle unless the buffer has room for the padding after its last row and slice. Where
  /// it has not, the last slice and row are sent separately.
  result<void> send_padded(rectangle shape, std::byte* address, std::int64_t offset) const {
    for (repeat* const outer : {&shape.slices, &shape.rows}) {
      if (outer->count == 1) continue;
      if (std::cmp_less_equal(outer->count * outer->on_device, on_device.bytes)) break;
      const repeat all = *outer;
      --outer->count;
      HAFT_TRY(send_in_turn(shape, address, offset));
      address += outer->count * all.on_host;
      offset += outer->count * all.on_device;
      *outer = {};
    }
    return send_in_turn(shape, address, offset);
  }

 private:
  /// NVIDIA's driver reads a small run of unpinned memory as soon as it is queued, before earlier commands have written
  /// it. It reads a rectangle of several rows in queue order, so such a run is sent as one of those.
  result<void> send_in_turn(const rectangle& shape, std::byte* address, std::int64_t offset) const {
    constexpr std::int64_t small_run = 65536;
    const bool may_read_early =
        way == gpu::direction::upload && follows_writers && pinned == nullptr && !driver.traits.unified_memory;
    if (!may_read_early || shape.rows.count > 1 || shape.width > small_run) return send(shape, address, offset);
    const auto rows_of = [](std::int64_t count, std::int64_t bytes) { return rectangle{bytes, {count, bytes, bytes}}; };
    if (shape.width > 1) {
      const std::int64_t even = shape.width % 2 == 0 ? shape.width : shape.width - 3;
      if (even != 0) HAFT_TRY(send(rows_of(2, even / 2), address, offset));
      return even == shape.width ? result<void>{} : send(rows_of(3, 1), address + even, offset + even);
    }
    // A single byte makes no such rectangle, so it passes through a buffer together with a neighbour in its page.
    const std::size_t place = reinterpret_cast<std::uintptr_t>(address) % 2;
    HAFT_TRY_ASSIGN(const gpu::buffer pair, driver.allocate(2));
    HAFT_TRY(bus{{way, {pair.get(), 2}, last}, driver, queue}.send(rows_of(2, 1), address - place, 0));
    return driver.copy(pair.get(), {place, place + 1}, on_device.id, static_cast<std::size_t>(offset));
  }

  result<void> send(const rectangle& shape, std::byte* address, std::int64_t offset) const {
    const auto size = [](std::int64_t value) { return static_cast<std::size_t>(value); };
    const bool uploads = way == gpu::direction::upload;
    // A special buffer is a sub-buffer on a CPU. PoCL skips a plain read or write from the first byte of its parent.
    if (shape.rows.count == 1 && !on_device.is_special) {
      return uploads ? call("clEnqueueWriteBuffer", clEnqueueWriteBuffer, size(offset), size(shape.width), address)
                     : call("clEnqueueReadBuffer", clEnqueueReadBuffer, size(offset), size(shape.width), address);
    }
    const std::array<std::size_t, 3> origin{size(offset), 0, 0};
    const std::array<std::size_t, 3> host_origin{};
    const std::array region{size(shape.width), size(shape.rows.count), size(shape.slices.count)};
    const repeat rows = shape.rows.count == 1 ? repeat{} : shape.rows;
    const auto pitched = [&](std::string_view what, auto function) {
      return call(what, function, origin.data(), host_origin.data(), region.data(), size(rows.on_device),
                  size(shape.slices.on_device), size(rows.on_host), size(shape.slices.on_host), address);
    };
    return uploads ? pitched("clEnqueueWriteBufferRect", clEnqueueWriteBufferRect)
                   : pitched("clEnqueueReadBufferRect", clEnqueueReadBufferRect);
  }

  template <class Function, class... Arguments>
  result<void> call(std::string_view what, Function function, Arguments... arguments) const {
    const bool blocks = last == nullptr;
    cl_event done = nullptr;
    HAFT_TRY(check(function(queue, buffer_of(on_device.id), blocks ? CL_TRUE : CL_FALSE, arguments..., 0U, nullptr,
                            blocks ? nullptr : &done),
                   what));
    if (!blocks) *last = {driver, gpu::id_of(done)};
    return {};
  }
};

}  // namespace haft::detail::cl
