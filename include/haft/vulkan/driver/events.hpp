// The core's events, each of which is a point in one queue.
#pragma once

#include <haft/detail/gpu/driver.hpp>
#include <haft/vulkan/driver/command_queue.hpp>

#include <atomic>
#include <bit>
#include <new>

namespace haft::detail::vk {

using gpu::event_id;

struct queue_point {
  command_queue* queue;
  ticket number;
  std::atomic<std::size_t> references = 1;
};

inline queue_point& point_of(event_id id) noexcept { return *std::bit_cast<queue_point*>(id); }

/// The half of the driver that orders work. It owns the queue.
class ordering_driver : public gpu::driver {
 public:
  ordering_driver(gpu::driver_traits given, logical_device&& of) noexcept
      : gpu::driver(std::move(given)), queue(std::move(of)) {}

  command_queue queue;

  result<gpu::event> event_for(result<ticket> submitted) noexcept {
    HAFT_TRY(submitted);
    const auto* const made = new (std::nothrow) queue_point{&queue, *submitted};
    if (made == nullptr) return no_memory_for_records();
    return gpu::event(*this, gpu::id_of(made));
  }

  result<gpu::event> marker() final { return event_for(queue.mark()); }

  using gpu::driver::release;
  using gpu::driver::share;
  result<gpu::event> share(event_id id) final {
    ++point_of(id).references;
    return gpu::event(*this, id);
  }
  void release(event_id id) noexcept final {
    if (--point_of(id).references == 0) delete &point_of(id);
  }

  result<gpu::event_state> state_of(event_id id) final {
    const result<bool> has_passed = point_of(id).queue->has_passed(point_of(id).number);
    return has_passed ? gpu::event_state{*has_passed} : gpu::event_state{true, has_passed.error()};
  }

  result<bool> is_pending_elsewhere(event_id id) final {
    if (point_of(id).queue == &queue) return false;
    return point_of(id).queue->has_passed(point_of(id).number).transform([](bool has_passed) { return !has_passed; });
  }

  /// A queue cannot wait for a fence, so the host waits for those of other contexts.
  result<void> follow(std::span<const event_id> events) final {
    for (const event_id one : events) {
      if (point_of(one).queue != &queue) HAFT_TRY(wait(one));
    }
    return {};
  }

  result<void> flush() final { return {}; }
  result<void> wait(event_id id) final { return point_of(id).queue->wait(point_of(id).number); }
  result<void> finish() final { return queue.finish(); }
};

}  // namespace haft::detail::vk
