// The GPU core's calls for events and order, on one CUDA stream.
#pragma once

#include <haft/cuda/driver/ordered_stream.hpp>
#include <haft/detail/base/out_of_memory.hpp>
#include <haft/detail/gpu/driver.hpp>

#include <algorithm>
#include <bit>
#include <mutex>
#include <vector>

namespace haft::detail::cu {

using gpu::event_id;

inline CUevent event_of(event_id id) noexcept { return std::bit_cast<CUevent>(id); }

/// CUDA counts no references to an event, so this does for haft's own. It never keeps one of the caller's, who may
/// record it again or destroy it: the stream is made to wait for such an event at once.
class queue : public gpu::driver {
 public:
  queue(gpu::driver_traits given, std::shared_ptr<native_context> in, CUstream through, stream_object own) noexcept
      : gpu::driver(std::move(given)), context(std::move(in)), stream(*context, through, std::move(own)) {}

  const std::shared_ptr<native_context> context;
  ordered_stream stream;

  using gpu::driver::release;
  using gpu::driver::share;

  /// During a capture, the stream's commands do not run, and nothing can be asked about those that came before.
  bool is_reachable() const noexcept override { return !stream.is_captured(); }

  /// Comes before commands that markers will follow, so that the call is refused while it has queued nothing.
  result<void> prepare_for_markers() {
    HAFT_TRY(stream.check_not_captured());
    const std::lock_guard lock(mutex_);
    return make_room(events_, 8);
  }

  result<gpu::event> marker() override { return marker_in(stream.get()); }

  /// For any stream of this context.
  result<gpu::event> marker_in(CUstream of) {
    HAFT_TRY_ASSIGN(event_object made, stream.record(of));
    return take(made, of == stream.get() ? origin::this_stream : origin::another_stream);
  }

  /// If this fails, the event is still the caller's.
  result<gpu::event> adopt(CUevent given) {
    if (given == nullptr) return gpu::event{};
    event_object held(*context, given);
    auto taken = take(held, origin::unknown);
    held.release();
    return taken;
  }

  result<gpu::event> share(event_id id) override {
    const std::lock_guard lock(mutex_);
    const auto found = find(id);
    if (found == events_.end()) return fail(errc::invalid_argument, "the event belongs to another context");
    ++found->references;
    return gpu::event(*this, id);
  }

  void release(event_id id) noexcept override {
    const std::lock_guard lock(mutex_);
    const auto found = find(id);
    if (--found->references == 0) events_.erase(found);
  }

  /// An error of the device shows in every query, and no command runs after it.
  result<gpu::event_state> state_of(event_id id) override {
    if (id == event_id::none) return gpu::event_state{};
    const CUresult status = context->status_of(cuEventQuery, event_of(id));
    if (status == CUDA_ERROR_NOT_READY) return gpu::event_state{false};
    return gpu::event_state{true, check(status, "cuEventQuery")};
  }

  result<bool> is_pending_elsewhere(event_id id) override { return origin_of(id) != origin::this_stream; }

  /// A graph cannot depend on an event from outside its capture, so for one of those the host waits.
  result<void> follow(std::span<const event_id> events) override {
    for (const event_id one : events) {
      const origin from = origin_of(one);
      if (from == origin::this_stream) continue;
      HAFT_TRY(from == origin::another_stream && stream.is_captured()
                   ? wait(one)
                   : context->call("cuStreamWaitEvent", cuStreamWaitEvent, stream.get(), event_of(one), 0U));
    }
    return {};
  }

  result<void> flush() override { return {}; }
  result<void> wait(event_id id) override {
    return context->call("cuEventSynchronize", cuEventSynchronize, event_of(id));
  }
  result<void> finish() override { return stream.finish(); }

 private:
  /// Where an event was recorded. haft records none during a capture.
  enum class origin { this_stream, another_stream, unknown };

  struct counted_event {
    event_object handle{};
    origin from = origin::unknown;
    std::size_t references = 1;
  };

  using event_list = std::vector<counted_event>;

  event_list::iterator place_of(event_id id) noexcept {
    return std::ranges::lower_bound(events_, id, {},
                                    [](const counted_event& one) { return gpu::id_of(one.handle.get()); });
  }
  event_list::iterator find(event_id id) noexcept {
    const auto place = place_of(id);
    return place != events_.end() && place->handle.get() == event_of(id) ? place : events_.end();
  }

  /// Moves from `made` only if it succeeds.
  result<gpu::event> take(event_object& made, origin from) {
    const event_id id = gpu::id_of(made.get());
    const std::lock_guard lock(mutex_);
    if (find(id) != events_.end())
      return fail(errc::invalid_argument, "the context has this event already; call share() on that");
    HAFT_TRY(make_room(events_));
    events_.insert(place_of(id), {std::move(made), from});
    return gpu::event(*this, id);
  }

  origin origin_of(event_id id) noexcept {
    const std::lock_guard lock(mutex_);
    const auto found = find(id);
    return found != events_.end() ? found->from : origin::unknown;
  }

  std::mutex mutex_;
  event_list events_;  // in order of their ids
};

}  // namespace haft::detail::cu
