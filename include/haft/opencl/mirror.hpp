// Stands in for a driver's mapping where the host needs little of a buffer that lies across a bus.
#pragma once

#include <haft/device/host.hpp>
#include <haft/opencl/byte_runs.hpp>
#include <haft/opencl/rectangles.hpp>
#include <haft/opencl/reference.hpp>

#include <algorithm>

namespace haft::detail::cl {

/// Address space for the whole buffer, of which only the bytes that mappings ask for are ever touched. So views keep
/// their strides, and mappings that overlap see each other's writes. Those are sent when the last mapping has ended.
class mirror {
 public:
  /// Whether it would move so much less than a mapping of the whole buffer that it is the better way.
  static bool pays(const reference& memory, const element_set& elements) noexcept {
    constexpr std::size_t small_buffer = std::size_t{16} * 1024;
    constexpr std::int64_t bytes_a_run_costs = 128;
    constexpr std::int64_t most_runs = std::int64_t{1} << 20;
    constexpr cl_mem_flags on_host = CL_MEM_USE_HOST_PTR | CL_MEM_ALLOC_HOST_PTR;
    const std::size_t bytes = memory.info.where.bytes;
    if (bytes < small_buffer || memory.is_foreign_memory() || (memory.flags & on_host) != 0 ||
        !memory.host_may(access_mode::read))
      return false;
    const cover needed(elements);
    const std::int64_t cost = std::max(needed.width(), bytes_a_run_costs);
    return needed.count() <= std::min(most_runs, static_cast<std::int64_t>(bytes / 2) / cost);
  }

  bool is_open() const noexcept { return data() != nullptr; }
  bool is_written() const noexcept { return !written_.empty(); }
  std::byte* data() const noexcept { return room_.get().data; }

  /// All that was asked for is there once this has completed.
  const opencl::event& ready() const noexcept { return ready_; }

  /// Fetches what is missing of a mapping's elements. Does not block.
  result<void> add(cl_command_queue queue, const reference& memory, const map_request& request) {
    if (!is_open()) {
      auto room = host::allocate({}, {memory.info.where.bytes, std::min<std::size_t>(memory.info.alignment, 4096)});
      HAFT_TRY(room);
      room_ = std::move(*room);
    }
    HAFT_TRY(ready_.is_complete());  // after a failed fetch, bytes that count as present are not
    const cover needed(request.elements);
    const byte_runs runs = needed.runs();
    if (reads(request.mode) || !needed.is_exact()) {
      HAFT_TRY(move(queue, direction::download, memory, without(runs, present_), ready_));
    }
    present_ = united(present_, runs);
    if (writes(request.mode)) written_ = united(written_, runs);
    return {};
  }

  /// Does not block. If it fails, what remains to be done is done by calling it again.
  result<void> close(cl_command_queue queue, const reference& memory) {
    if (!is_open()) return {};
    const result<cl_int> fetch = status_of(ready_.get());
    HAFT_TRY(fetch);
    opencl::event sent;
    if (*fetch >= CL_COMPLETE) HAFT_TRY(move(queue, direction::upload, memory, written_, sent));
    if (sent || *fetch != CL_COMPLETE) after_queued_work(queue, [until_done = std::exchange(room_, {})] {});
    *this = {};
    return {};
  }

 private:
  /// Runs of one length and spacing make one command.
  result<void> move(cl_command_queue queue, direction way, const reference& memory, const byte_runs& runs,
                    opencl::event& last) const {
    const auto length = [](const reach& run) { return run.end - run.begin; };
    for (auto first = runs.begin(); first != runs.end();) {
      rectangle shape{.width = length(*first)};
      auto next = first + 1;
      if (next != runs.end()) shape.rows.on_host = shape.rows.on_device = next->begin - first->begin;
      for (; next != runs.end() && shape.rows.can_pitch(shape.width, shape.width); ++next, ++shape.rows.count) {
        if (length(*next) != shape.width || next->begin - (next - 1)->begin != shape.rows.on_host) break;
      }
      auto queued = shape.enqueue(queue, way, data() + first->begin, memory.buffer, first->begin);
      HAFT_TRY(queued);
      last = std::move(*queued);
      first = next;
    }
    return {};
  }

  host::owner room_;
  byte_runs present_;
  byte_runs written_;
  opencl::event ready_;
};

}  // namespace haft::detail::cl
