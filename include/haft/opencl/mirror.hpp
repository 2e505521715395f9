// Stands in for a driver's mapping where the host needs little of a buffer that lies across a bus.
#pragma once

#include <haft/detail/base/out_of_memory.hpp>
#include <haft/detail/handle/byte_ranges.hpp>
#include <haft/device/host.hpp>
#include <haft/opencl/rectangles.hpp>
#include <haft/opencl/reference.hpp>
#include <haft/opencl/release_queue.hpp>

#include <algorithm>
#include <memory>
#include <utility>
#include <vector>

namespace haft::detail::cl {

/// Keeps the address space of the last mirror for the next, since a page's first touch costs more than to fetch it.
class spare_room {
 public:
  using room = std::shared_ptr<const host::owner>;

  result<room> take(std::size_t bytes) {
    if (size_of(kept_) >= bytes && in_use_until_.is_complete().value_or(false)) return std::exchange(kept_, {});
    auto made = host::allocate({}, {bytes, 4096});
    HAFT_TRY(made);
    return or_out_of_memory([&] { return result<room>(std::make_shared<const host::owner>(std::move(*made))); });
  }

  /// It goes by the event, since a driver may run the callback that lets go of the room long after that.
  void keep(room used, opencl::event until) {
    if (size_of(used) <= size_of(kept_)) return;
    kept_ = std::move(used);
    in_use_until_ = std::move(until);
  }

 private:
  static std::size_t size_of(const room& one) noexcept { return one ? one->get().info.where.bytes : 0; }

  room kept_;
  opencl::event in_use_until_;
};

/// Address space for the whole buffer, of which only the bytes that mappings ask for are ever touched. So views keep
/// their strides, and mappings that overlap see each other's writes. Those are sent when the last mapping has ended.
class mirror {
 public:
  /// Whether it would move so much less than a mapping of the whole buffer that it is the better way.
  static bool pays(const reference& memory, const element_set& elements) noexcept {
    constexpr std::size_t small_buffer = std::size_t{16} * 1024;
    constexpr std::size_t bytes_a_run_costs = 128;
    constexpr std::size_t most_runs = std::size_t{1} << 20;
    constexpr cl_mem_flags on_host = CL_MEM_USE_HOST_PTR | CL_MEM_ALLOC_HOST_PTR;
    const std::size_t bytes = memory.info.where.bytes;
    if (bytes < small_buffer || memory.is_foreign_memory() || (memory.flags & on_host) != 0 ||
        !memory.host_may(access_mode::read))
      return false;
    const run_pattern needed = run_pattern(elements).coarse(small_gap);
    return needed.count() <= std::min(most_runs, bytes / 2 / std::max(needed.run_bytes(), bytes_a_run_costs));
  }

  bool is_open() const noexcept { return room_ != nullptr; }
  bool is_written() const noexcept { return !written_.empty(); }
  std::byte* data() const noexcept { return room_->get().data; }

  /// Fetches what is missing of a mapping's elements, and gives the event after which all are there. Does not block.
  result<opencl::event> add(cl_command_queue queue, const reference& memory, const map_request& request,
                            spare_room& spare) {
    if (!is_open()) {
      HAFT_TRY(release_queue::ticket::try_make().transform([&](auto made) { until_moved_ = std::move(made); }));
      auto room = spare.take(memory.info.where.bytes);
      HAFT_TRY(room);
      room_ = std::move(*room);
    }
    HAFT_TRY(review_fetches());
    const run_pattern own(request.elements);
    const auto runs = own.coarse(small_gap).ranges();
    HAFT_TRY(runs);
    auto present = united(present_, *runs);
    HAFT_TRY(present);
    auto written = writes(request.mode) ? united(written_, *runs) : byte_ranges{};
    HAFT_TRY(written);
    if (reads(request.mode) || own.has_gaps_within(small_gap)) {
      auto missing = without(*runs, present_);
      HAFT_TRY(missing);
      HAFT_TRY(make_room(fetches_));
      fetch next{std::move(*missing)};
      const result<void> queued = move(queue, direction::download, memory, next.runs, next.done);
      if (!queued) next.runs = {};
      if (next.done) fetches_.push_back(std::move(next));
      HAFT_TRY(queued);
    }
    auto ready = fetches_.empty() ? opencl::event{} : fetches_.back().done.share();
    HAFT_TRY(ready);
    present_ = std::move(*present);
    if (writes(request.mode)) written_ = std::move(*written);
    return ready;
  }

  /// Does not block. If it fails, what remains to be done is done by calling it again.
  result<void> close(cl_command_queue queue, const reference& memory, spare_room& spare, release_queue& releases) {
    HAFT_TRY(review_fetches());
    for (const fetch& unseen : fetches_) HAFT_TRY(take_out(written_, unseen.runs));  // their mappings were abandoned
    opencl::event last;
    HAFT_TRY(move(queue, direction::upload, memory, written_, last));
    if (!last && !fetches_.empty()) last = std::move(fetches_.back().done);
    if (last) releases.submit(std::move(until_moved_), {.memory = room_});
    spare.keep(std::move(room_), std::move(last));
    *this = {};
    return {};
  }

 private:
  /// A gap within a cache line is not worth leaving out.
  static constexpr std::size_t small_gap = 63;

  struct fetch {
    byte_ranges runs;
    opencl::event done{};
  };

  /// Leaves only those that are under way. What a failed one was to bring is not there.
  result<void> review_fetches() {
    while (!fetches_.empty()) {
      const result<cl_int> status = status_of(fetches_.front().done.get());
      HAFT_TRY(status);
      if (*status > CL_COMPLETE) break;
      if (*status < CL_COMPLETE) {
        HAFT_TRY(take_out(present_, fetches_.front().runs));
        HAFT_TRY(take_out(written_, fetches_.front().runs));
      }
      fetches_.erase(fetches_.begin());
    }
    return {};
  }

  /// Runs of one length and spacing make one command.
  result<void> move(cl_command_queue queue, direction way, const reference& memory, const byte_ranges& runs,
                    opencl::event& last) const {
    for (auto first = runs.begin(); first != runs.end();) {
      rectangle shape{.width = to_index(first->size())};
      auto next = first + 1;
      const std::size_t pitch = next != runs.end() ? next->begin - first->begin : 0;
      shape.rows.on_host = shape.rows.on_device = to_index(pitch);
      for (; next != runs.end() && shape.rows.can_pitch(shape.width, shape.width); ++next, ++shape.rows.count) {
        if (next->size() != first->size() || next->begin - (next - 1)->begin != pitch) break;
      }
      HAFT_TRY(shape.enqueue({queue, way, memory.buffer, memory.info.where.bytes, &last}, data() + first->begin,
                             to_index(first->begin)));
      first = next;
    }
    return {};
  }

  spare_room::room room_;
  release_queue::ticket until_moved_;
  byte_ranges present_;
  byte_ranges written_;
  std::vector<fetch> fetches_;  // oldest first
};

}  // namespace haft::detail::cl
