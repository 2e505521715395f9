// The memory that a transfer passes through on each side of the bus, kept for the next one.
#pragma once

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

  stage(driver& of, pinned_pool& pinned) noexcept : driver_(of), pinned_(pinned) {}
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
  result<native_buffer> scratch(std::size_t bytes) {
    if (scratch_bytes_ < bytes) {
      HAFT_TRY_ASSIGN(scratch_, driver_.allocate(grown(bytes)));
      scratch_bytes_ = grown(bytes);
    }
    return native_buffer{scratch_.get(), scratch_bytes_};
  }

 private:
  static constexpr std::size_t slot_alignment = 64;
  static std::size_t grown(std::size_t bytes) noexcept { return std::bit_ceil(std::max<std::size_t>(bytes, 65536)); }

  void release(slot& one) noexcept {
    if (one.data != nullptr) pinned_.deallocate(one.data, one.bytes, slot_alignment);
    one = {};
  }

  driver& driver_;
  pinned_pool& pinned_;
  std::array<slot, 2> slots_{};
  buffer scratch_;
  std::size_t scratch_bytes_ = 0;
};

/// A context has as many stages as threads have ever transferred at once.
class stage_pool {
  struct give_back {
    stage_pool* to;
    void operator()(stage* used) const noexcept {
      const std::lock_guard lock(to->mutex_);
      to->idle_.emplace_back(used);
    }
  };

 public:
  using loan = std::unique_ptr<stage, give_back>;

  stage_pool(driver& of, pinned_pool& pinned) noexcept : driver_(of), pinned_(pinned) {}

  /// The most that goes through a stage at a time. Tests lower it.
  std::size_t chunk_bytes = std::size_t{16} << 20;

  loan take() {
    const std::lock_guard lock(mutex_);
    if (idle_.empty()) {
      idle_.reserve(++made_);  // so that giving back cannot fail
      return {new stage(driver_, pinned_), {this}};
    }
    loan taken(idle_.back().release(), {this});
    idle_.pop_back();
    return taken;
  }

 private:
  driver& driver_;
  pinned_pool& pinned_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<stage>> idle_;
  std::size_t made_ = 0;
};

}  // namespace haft::detail::gpu
