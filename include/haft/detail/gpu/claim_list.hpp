// Brings a context's blocks to the host or to the device, and gives them back when their users have gone.
#pragma once

#include <haft/copy/copy_report.hpp>
#include <haft/detail/gpu/claim.hpp>
#include <haft/detail/gpu/foreign_events.hpp>

#include <algorithm>
#include <vector>

namespace haft::detail::gpu {

/// It does no locking and checks no access rule, since the access table does both.
class claim_list {
 public:
  claim_list(driver& of, release_queue& releases, foreign_events& foreign)
      : driver_(of), releases_(releases), foreign_(foreign) {
    claims_.reserve(32);  // with no more blocks than this open at once, a use or a driver's mapping never allocates
  }

  auto begin() noexcept { return claims_.begin(); }
  auto end() noexcept { return claims_.end(); }
  result<void> make_room_for(std::size_t more) { return make_room(claims_, more); }

  /// Finds the block's claim or adds one. Call `make_room_for` first.
  claim& operator[](const block& memory) {
    const auto found = std::ranges::find_if(claims_, [&](const claim& one) { return one.is_of(memory); });
    return found != claims_.end() ? *found : claims_.emplace_back(claim{memory});
  }

  /// Queues whatever a mapping still needs, and completes its record. The address is null for `direct` memory.
  result<host_access> bring_to_host(const block& memory, const map_request& request, open_mappings::record& record,
                                    bool may_block) {
    claim& mine = (*this)[memory];
    if (memory.direct)
      return driver_.mark().transform([](event ready) { return host_access{nullptr, std::move(ready)}; });
    if (needs_image(mine, request)) return add_to_image(mine, request, record, may_block);
    if (!mine.map.is_open()) {
      HAFT_TRY_ASSIGN(host_access mapped, driver_.map(memory, request));
      mine.map = {std::move(mapped), writes(request.mode)};
    }
    record.misses_writes = !mine.map.is_writable;
    return mine.map.ready.share().transform(
        [&](event ready) { return host_access{mine.map.address, std::move(ready)}; });
  }

  /// Adds what `bring_to_host` and the end of that mapping would move.
  void explain_map(const block& memory, const map_request& request, copy_report& report) const {
    if (memory.direct) return;
    const auto found = std::ranges::find_if(claims_, [&](const claim& one) { return one.is_of(memory); });
    const claim fresh{memory};
    const claim& mine = found != claims_.end() ? *found : fresh;
    if (needs_image(mine, request)) {
      return host_image::explain(driver_.traits, run_pattern(request.elements, memory.start), request.mode, report);
    }
    if (mine.map.is_open() || driver_.traits.unified_memory || memory.lies_on_host || memory.is_foreign_memory())
      return;
    if (!request.discard) report.bus_bytes += memory.buffer.bytes;
    if (writes(request.mode)) report.bus_bytes += memory.buffer.bytes;
  }

  /// External memory stays acquired until it is settled with no use open.
  result<void> bring_to_device(const block& memory) {
    if (!memory.is_external()) return {};
    if (!is_acquired(memory.external, nullptr)) HAFT_TRY(driver_.acquire_external(memory.external));
    (*this)[memory].is_acquired = true;
    return {};
  }

  /// Unmaps, writes back and hands over the blocks whose last scope has ended: those that overlap `memory`, or all if
  /// it is null. What fails is tried again the next time.
  result<void> settle(const block* memory) {
    result<void> outcome = driver_.settle();
    for (claim& one : claims_) {
      if (memory != nullptr && !one.memory.guard.overlaps(memory->guard)) continue;
      auto given = leave_host(one).and_then([&] { return leave_device(one); });
      if (given) {
        submit_release_of(one);
      } else {
        if (!one.kept) one.kept = driver_.share(one.memory.buffer.id).value_or({});
        outcome = std::move(given);
      }
    }
    forget_idle();
    return outcome;
  }

  void forget_idle() noexcept {
    std::erase_if(claims_, [](const claim& one) { return one.is_idle(); });
  }

  void submit_release_of(claim& one) noexcept {
    if (!one.ticket) return;
    one.kept = {};
    releases_.submit(std::move(one.ticket), std::move(one.left));
  }

 private:
  /// Later mappings follow the first one's choice, except that a writer cannot join the driver's mapping for reading.
  bool needs_image(const claim& mine, const map_request& request) const noexcept {
    if (mine.image || !driver_.traits.maps_buffers || !mine.memory.is_mappable) return true;
    if (mine.map.is_open()) return writes(request.mode) && !mine.map.is_writable;
    return host_image::pays(driver_.traits, mine.memory, request.elements);
  }

  result<host_access> add_to_image(claim& mine, const map_request& request, open_mappings::record& record,
                                   bool may_block) {
    const run_pattern runs(request.elements, mine.memory.start);
    if (writes(request.mode)) {
      HAFT_TRY(or_out_of_memory([&] {
        written_runs one{runs};
        record.written = one.extract(one.begin());
        return result<void>{};
      }));
    }
    HAFT_TRY_ASSIGN(mine.image, image_of(mine.memory.buffer));
    auto added = mine.image->add(runs, request.mode, may_block);
    if (added) added->address += mine.memory.start;
    return added;
  }

  result<std::shared_ptr<host_image>> image_of(const native_buffer& whole) {
    const auto has_image = [&](const claim& one) { return one.image && one.memory.buffer.id == whole.id; };
    const auto found = std::ranges::find_if(claims_, has_image);
    if (found == claims_.end()) return host_image::make(driver_, whole, spare_);
    if (found->image->has_lost_blocks) {
      const auto blocks = byte_ranges::of(claims_.size(), [&](auto add) {
        for (const claim& one : claims_) {
          if (has_image(one)) add(one.memory.bytes());
        }
      });
      HAFT_TRY(blocks);
      HAFT_TRY(found->image->keep_only(*blocks));
    }
    return found->image;
  }

  result<void> leave_host(claim& one) {
    if (!one.host.any() && one.map.is_open()) {
      if (one.map.is_writable) HAFT_TRY(driver_.publish(one.memory));
      HAFT_TRY(driver_.unmap(one.memory.buffer.id, one.map.address));
      one.map = {};
    }
    // Where readers may be in the driver's own mapping, nothing can be sent until they have gone too.
    const bool is_due = driver_.traits.maps_buffers ? !one.host.any() : one.host.writers == 0;
    result<void> sent;
    while (is_due && sent && !one.unsent.empty()) {
      sent = one.image->send(*one.unsent.begin());
      if (sent) {
        one.unsent.erase(one.unsent.begin());
      } else if (sent.error().code() == errc::invalid_state && driver_.is_reachable()) {
        one.unsent.clear();  // the caller has deleted the buffer
      }
    }
    if (one.image && !one.host.any() && one.unsent.empty()) {
      one.image->has_lost_blocks = true;
      if (one.image.use_count() == 1) one.image->close(spare_, releases_);
      one.image.reset();
    }
    return sent;
  }

  result<void> leave_device(claim& one) {
    if (!one.is_acquired || one.device.any()) return {};
    if (!is_acquired(one.memory.external, &one)) {
      HAFT_TRY(foreign_.put_before(one.memory.guard));
      HAFT_TRY(driver_.release_external(one.memory.external));
    }
    one.is_acquired = false;
    return {};
  }

  bool is_acquired(buffer_id external, const claim* apart_from) const noexcept {
    return std::ranges::any_of(claims_, [&](const claim& one) {
      return &one != apart_from && one.is_acquired && one.memory.external == external;
    });
  }

  driver& driver_;
  release_queue& releases_;
  foreign_events& foreign_;
  spare_room spare_;
  std::vector<claim> claims_;
};

}  // namespace haft::detail::gpu
