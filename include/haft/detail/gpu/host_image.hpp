// Host memory that stands in for a buffer while it is mapped, where the driver's own mapping would not do.
#pragma once

#include <haft/copy/copy_report.hpp>
#include <haft/detail/base/out_of_memory.hpp>
#include <haft/detail/gpu/release_queue.hpp>
#include <haft/device/host.hpp>

#include <algorithm>
#include <memory>
#include <vector>

namespace haft::detail::gpu {

/// Keeps the address space of the last image for the next, since a page's first touch costs more than to fetch it.
class spare_room {
 public:
  using room = std::shared_ptr<const host::owner>;

  room take(driver& of, std::size_t bytes) {
    return size_of(kept_) >= bytes && of.has_ended(in_use_until_) ? std::exchange(kept_, {}) : nullptr;
  }

  /// `until` tells when the room is free. Its use count cannot, since a driver may run the release callback much later.
  void keep(room used, event until) noexcept {
    if (size_of(used) <= size_of(kept_)) return;
    kept_ = std::move(used);
    in_use_until_ = std::move(until);
  }

 private:
  static std::size_t size_of(const room& one) noexcept { return one ? one->get().info.where.bytes : 0; }

  room kept_;
  event in_use_until_;
};

/// Address space for a whole buffer, of which only the bytes that mappings ask for are ever touched. So views keep
/// their strides, and mappings that overlap see each other's writes.
class host_image {
 public:
  /// Whether an image would move at most half as many bytes as the driver's mapping of the whole buffer.
  static bool pays(const driver_traits& traits, const block& memory, const element_set& elements) noexcept {
    constexpr std::size_t small_buffer = std::size_t{16} * 1024;
    constexpr std::size_t bytes_a_run_costs = 128;
    constexpr std::size_t most_runs = std::size_t{1} << 20;
    const std::size_t bytes = memory.buffer.bytes;
    if (traits.unified_memory || memory.lies_on_host || memory.is_foreign_memory()) return false;
    if (bytes < small_buffer || !memory.host.read) return false;
    const run_pattern needed = run_pattern(elements).coarse(traits.gap_to_read);
    return needed.count() <= std::min(most_runs, bytes / 2 / std::max(needed.run_bytes(), bytes_a_run_costs));
  }

  /// Adds what `add` and `send` move for a mapping, if the image has none of its bytes yet.
  static void explain(const driver_traits& traits, const run_pattern& own, access_mode mode, copy_report& report) {
    const auto bytes_with = [&own](std::size_t gap) {
      const run_pattern runs = own.coarse(gap);
      return std::uint64_t{runs.count()} * runs.run_bytes();
    };
    report.staged_bytes += bytes_with(traits.gap_to_read);
    if (must_fetch(traits, own, mode)) report.bus_bytes += bytes_with(traits.gap_to_read);
    if (writes(mode)) report.bus_bytes += bytes_with(traits.gap_to_write);
  }

  static result<std::shared_ptr<host_image>> make(driver& on, const native_buffer& of, spare_room& spare) {
    return or_out_of_memory([&]() -> result<std::shared_ptr<host_image>> {
      const std::size_t bytes = std::max(of.bytes, of.most_bytes);
      auto made = std::make_shared<host_image>(on, of, spare.take(on, bytes));
      if (made->room_) return made;
      HAFT_TRY_ASSIGN(host::owner fresh, host::allocate({}, {bytes, 4096}));
      made->room_ = std::make_shared<const host::owner>(std::move(fresh));
      return made;
    });
  }

  host_image(driver& on, const native_buffer& of, spare_room::room room)
      : driver_(on), buffer_(of), room_(std::move(room)) {}

  /// Set when one of the buffer's blocks has left the host. A kernel may then write it, so `keep_only` is due.
  bool has_lost_blocks = false;

  result<void> keep_only(const byte_ranges& blocks) {
    HAFT_TRY_ASSIGN(const byte_ranges lost, without(present_, blocks));
    HAFT_TRY(take_out(present_, lost));
    has_lost_blocks = false;
    return {};
  }

  /// Fetches what is missing of a mapping's runs, and gives the address of the buffer's first byte.
  result<host_access> add(const run_pattern& own, access_mode mode, bool may_block) {
    const std::size_t gap = driver_.traits.gap_to_read;
    HAFT_TRY(review());
    HAFT_TRY_ASSIGN(const byte_ranges runs, own.coarse(gap).ranges());
    HAFT_TRY_ASSIGN(byte_ranges present, united(present_, runs));
    if (must_fetch(driver_.traits, own, mode)) {
      HAFT_TRY_ASSIGN(byte_ranges missing, without(runs, present_));
      HAFT_TRY(make_room(fetches_));
      fetch next{std::move(missing)};
      const result<void> queued = read(next.runs, may_block ? nullptr : &next.done);
      if (!queued) next.runs = {};
      if (next.done) {
        fetches_.push_back(std::move(next));
        sent_ = {};
      }
      HAFT_TRY(queued);
    }
    HAFT_TRY_ASSIGN(event ready, newest().share());
    present_ = std::move(present);
    return host_access{data(), std::move(ready)};
  }

  /// Queues the upload of what a mapping has written.
  result<void> send(const run_pattern& written) {
    const std::int64_t first = to_index(written.span().begin);
    event last;
    const rectangles all(written.coarse(driver_.traits.gap_to_write));
    result<void> queued = driver_.move_all({direction::upload, buffer_, &last}, all, data() + first, first);
    if (last) sent_ = std::move(last);
    return queued;
  }

  /// After the last mapping. The memory lives on for the commands that are queued.
  void close(spare_room& spare, release_queue& releases) noexcept {
    event last = std::move(newest());
    if (last) releases.submit(std::move(until_moved_), {.memory = room_});
    spare.keep(std::move(room_), std::move(last));
  }

 private:
  static bool must_fetch(const driver_traits& traits, const run_pattern& own, access_mode mode) noexcept {
    return reads(mode) || own.has_gaps_within(traits.gap_to_read);
  }

  struct fetch {
    byte_ranges runs;
    event done{};
  };

  std::byte* data() const noexcept { return room_->get().data; }

  /// The event of the last command on the image.
  event& newest() noexcept { return sent_ || fetches_.empty() ? sent_ : fetches_.back().done; }

  /// Forgets the fetches that have ended. The bytes of one that failed count as missing again.
  result<void> review() {
    while (!fetches_.empty()) {
      HAFT_TRY_ASSIGN(const event_state state, driver_.state_of(fetches_.front().done.get()));
      if (!state.has_ended) break;
      if (!state.outcome) HAFT_TRY(take_out(present_, fetches_.front().runs));
      fetches_.erase(fetches_.begin());
    }
    return {};
  }

  /// Runs of one length and spacing make one command.
  result<void> read(const byte_ranges& runs, event* last) {
    for (const auto* first = runs.begin(); first != runs.end();) {
      rectangle shape{.width = to_index(first->size())};
      const auto* next = first + 1;
      const std::size_t pitch = next != runs.end() ? next->begin - first->begin : 0;
      shape.rows.on_host = shape.rows.on_device = to_index(pitch);
      for (; next != runs.end() && shape.rows.can_pitch(shape.width, shape.width); ++next, ++shape.rows.count) {
        if (next->size() != first->size() || next->begin - (next - 1)->begin != pitch) break;
      }
      HAFT_TRY(
          driver_.move({direction::download, buffer_, last}, shape, data() + first->begin, to_index(first->begin)));
      first = next;
    }
    return {};
  }

  driver& driver_;
  native_buffer buffer_;
  spare_room::room room_;
  release_queue::ticket until_moved_ = release_queue::ticket::make();
  byte_ranges present_;         // where the image is at least as new as the buffer, or will be after the fetches
  std::vector<fetch> fetches_;  // oldest first
  event sent_;                  // of the last upload, unless a fetch has followed it
};

}  // namespace haft::detail::gpu
