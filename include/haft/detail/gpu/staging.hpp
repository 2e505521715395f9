// The memory that a transfer passes through on each side of the bus, kept for the next one.
#pragma once

#include <haft/detail/gpu/charge.hpp>
#include <haft/detail/gpu/pinned_pool.hpp>

#include <algorithm>
#include <array>
#include <bit>
#include <memory>
#include <mutex>
#include <vector>

namespace haft::detail::gpu {

/// The staging memory of one transfer: a buffer on the device, and two pinned slots, so that the host can work on one
/// while the bus moves the other. Each is made when it is first needed, and grows.
class stage {
 public:
  struct slot {
    std::byte* data = nullptr;
    std::size_t bytes = 0;
    const pinned_memory* pinned = nullptr;
    event moved{};  ///< The bus is done with the slot after this.
  };

  stage(driver& of, pinned_pool& pinned, std::shared_ptr<byte_meter> meter) noexcept
      : driver_(of), pinned_(pinned), meter_(std::move(meter)) {}
  stage(const stage&) = delete;
  stage& operator=(const stage&) = delete;
  ~stage() {
    for (slot& one : slots_) release(one);
  }

  /// The boxes of a transfer take turns.
  slot& slot_for(std::int64_t box) noexcept { return slots_[static_cast<std::size_t>(box % 2)]; }

  result<void> reserve(slot& one, std::size_t bytes) {
    if (one.bytes >= bytes) return {};
    release(one);
    HAFT_TRY_ASSIGN(void* const made, pinned_.try_allocate(grown(bytes), slot_alignment));
    one = {static_cast<std::byte*>(made), grown(bytes), pinned_.find(reinterpret_cast<std::uintptr_t>(made))};
    return {};
  }

  /// Earlier commands may still be using it. That is safe: the queue is in order, and keeps a buffer that is replaced.
  /// Unless it `is_kept`, it lasts only until the stage is given back.
  result<native_buffer> scratch(std::size_t bytes, bool is_kept = true) {
    room& one = is_kept ? kept_ : passing_;
    if (one.bytes < bytes) {
      const std::size_t size = is_kept ? grown(bytes) : bytes;
      HAFT_TRY_ASSIGN(buffer made, driver_.allocate(size));
      one = {std::move(made), size, charge(meter_, size)};
    }
    return native_buffer{one.memory.get(), one.bytes};
  }

  void end_loan() noexcept { passing_ = {}; }

 private:
  struct room {
    buffer memory;
    std::size_t bytes = 0;
    charge counted;
  };

  static constexpr std::size_t slot_alignment = 64;
  static std::size_t grown(std::size_t bytes) noexcept { return std::bit_ceil(std::max<std::size_t>(bytes, 65536)); }

  void release(slot& one) noexcept {
    if (one.data != nullptr) pinned_.deallocate(one.data, one.bytes, slot_alignment);
    one = {};
  }

  driver& driver_;
  pinned_pool& pinned_;
  std::array<slot, 2> slots_{};
  std::shared_ptr<byte_meter> meter_;
  room kept_;
  room passing_;
};

/// A context has as many stages as threads have ever transferred at once.
class stage_pool {
  struct give_back {
    stage_pool* to;
    void operator()(stage* used) const noexcept {
      used->end_loan();
      const std::lock_guard lock(to->mutex_);
      to->idle_.emplace_back(used);
    }
  };

 public:
  using loan = std::unique_ptr<stage, give_back>;

  stage_pool(driver& of, pinned_pool& pinned, std::shared_ptr<byte_meter> meter) noexcept
      : driver_(of), pinned_(pinned), meter_(std::move(meter)) {}

  /// The most that goes through a stage at a time. Tests lower it.
  std::size_t chunk_bytes = std::size_t{16} << 20;

  loan take() {
    const std::lock_guard lock(mutex_);
    if (idle_.empty()) {
      idle_.reserve(++made_);  // so that giving back cannot fail
      return {new stage(driver_, pinned_, meter_), {this}};
    }
    loan taken(idle_.back().release(), {this});
    idle_.pop_back();
    return taken;
  }

 private:
  driver& driver_;
  pinned_pool& pinned_;
  std::shared_ptr<byte_meter> meter_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<stage>> idle_;
  std::size_t made_ = 0;
};

}  // namespace haft::detail::gpu
