// The memory that a transfer passes through on each side of the bus, kept for the next one.
#pragma once

#include <haft/opencl/pinned_pool.hpp>

#include <algorithm>
#include <array>
#include <bit>
#include <memory>
#include <mutex>
#include <vector>

namespace haft::detail::cl {

inline result<opencl::object<cl_mem>> create_scratch(cl_context context, std::size_t bytes) {
  return opencl::object<cl_mem>::create("clCreateBuffer", clCreateBuffer, context, cl_mem_flags{CL_MEM_READ_WRITE},
                                        bytes, nullptr);
}

/// One transfer's: two pinned slots, of which the host works on one while the bus moves the other, and a buffer on the
/// device. Each is made when it is first needed, and grows.
class stage {
 public:
  stage(cl_context context, std::shared_ptr<pinned_pool> pinned) noexcept
      : context_(context), pinned_(std::move(pinned)) {}
  stage(const stage&) = delete;
  stage& operator=(const stage&) = delete;
  ~stage() {
    for (room& one : slots_) release(one);
  }

  /// No command may still be using the slot.
  result<std::byte*> slot(std::size_t index, std::size_t bytes) {
    room& one = slots_[index];
    if (one.bytes < bytes) {
      release(one);
      const auto made = pinned_->try_allocate(grown(bytes), slot_alignment);
      HAFT_TRY(made);
      one = {static_cast<std::byte*>(*made), grown(bytes)};
    }
    return one.data;
  }

  /// Commands may still be using it: the queue is in order, and keeps a buffer that is replaced.
  result<cl_mem> scratch(std::size_t bytes) {
    if (scratch_bytes_ < bytes) {
      auto made = create_scratch(context_, grown(bytes));
      HAFT_TRY(made);
      scratch_ = std::move(*made);
      scratch_bytes_ = grown(bytes);
    }
    return scratch_.get();
  }

  /// For `bus::two_bytes`.
  result<cl_mem> two_bytes() {
    if (!two_bytes_) HAFT_TRY(create_scratch(context_, 2).transform([&](auto made) { two_bytes_ = std::move(made); }));
    return two_bytes_.get();
  }

 private:
  struct room {
    std::byte* data = nullptr;
    std::size_t bytes = 0;
  };

  static constexpr std::size_t slot_alignment = 64;
  static std::size_t grown(std::size_t bytes) noexcept { return std::bit_ceil(std::max<std::size_t>(bytes, 65536)); }

  void release(room& one) noexcept {
    if (one.data != nullptr) pinned_->deallocate(one.data, one.bytes, slot_alignment);
    one = {};
  }

  cl_context context_;
  std::shared_ptr<pinned_pool> pinned_;
  std::array<room, 2> slots_{};
  opencl::object<cl_mem> scratch_;
  std::size_t scratch_bytes_ = 0;
  opencl::object<cl_mem> two_bytes_;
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

  stage_pool(cl_context context, std::shared_ptr<pinned_pool> pinned) noexcept
      : context_(context), pinned_(std::move(pinned)) {}

  /// The most that goes through a stage at a time. Tests lower it.
  std::size_t chunk_bytes = std::size_t{16} << 20;

  loan take() {
    const std::lock_guard lock(mutex_);
    if (idle_.empty()) {
      idle_.reserve(++made_);  // so that giving back cannot fail
      return {new stage(context_, pinned_), {this}};
    }
    loan taken(idle_.back().release(), {this});
    idle_.pop_back();
    return taken;
  }

 private:
  cl_context context_;
  std::shared_ptr<pinned_pool> pinned_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<stage>> idle_;
  std::size_t made_ = 0;
};

}  // namespace haft::detail::cl
