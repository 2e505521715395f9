// The sample backend's device: an accelerator that works in the host's memory.
#pragma once

#include "memory_manager.hpp"

#include <haft/device/host.hpp>

#include <array>
#include <memory>
#include <mutex>

namespace sample {

/// Keeps the host and the accelerator apart on one block: either may only read while the other is there.
class turns {
 public:
  enum side : std::size_t { host, accelerator };

  haft::result<void> enter(side who, haft::access_mode mode) {
    const std::lock_guard lock(mutex_);
    const count& other = open_[who == host ? accelerator : host];
    if (other.writers != 0 || (haft::writes(mode) && other.readers != 0)) {
      return haft::error(haft::errc::busy, who == host ? "the tensor is in use" : "the tensor is mapped");
    }
    ++(haft::writes(mode) ? open_[who].writers : open_[who].readers);
    return {};
  }

  haft::result<void> leave(side who, haft::access_mode mode) {
    const std::lock_guard lock(mutex_);
    --(haft::writes(mode) ? open_[who].writers : open_[who].readers);
    return {};
  }

 private:
  struct count {
    int readers = 0;
    int writers = 0;
  };

  std::mutex mutex_;
  std::array<count, 2> open_{};
};

struct device {
  static constexpr std::string_view name = "sample";
  static constexpr haft::device_capabilities capabilities{.allocates = true, .imports = true, .maps = true};

  /// What the accelerator needs of a block's address.
  static constexpr std::size_t block_alignment = 64;

  using context = std::shared_ptr<memory_manager>;
  using event = haft::no_event;
  using source = haft::host_bytes;

  /// Names a block, and owns nothing.
  struct reference {
    std::byte* address = nullptr;
    haft::block_info info{};
    turns* access = nullptr;

    void* native() const noexcept { return address; }
    friend bool operator==(const reference&, const reference&) = default;
  };

  /// Frees a block, or tells the caller that an import has ended. The host's owner can do both.
  class owner {
   public:
    explicit owner(haft::host::owner block) : block_(std::move(block)) {}

    reference get() const noexcept { return {block_.get().data, block_.get().info, access_.get()}; }
    haft::result<void> on_release(haft::release_callback callback) { return block_.on_release(std::move(callback)); }

   private:
    haft::host::owner block_;
    std::unique_ptr<turns> access_ = std::make_unique<turns>();
  };

  static haft::result<owner> allocate(const context& manager, const haft::allocation_request& request) {
    const haft::allocator from = request.allocator.is_default() ? haft::allocator(manager) : request.allocator;
    return haft::host::allocate({}, {request.bytes, std::max(request.alignment, block_alignment), from}).transform(own);
  }

  static haft::result<owner> carve(const reference& arena, std::size_t offset, std::size_t bytes) {
    return haft::host::carve({arena.address, arena.info}, offset, bytes).transform(own);
  }

  static haft::arena_limits limits(const context& /*manager*/) noexcept { return {.piece_alignment = block_alignment}; }

  static haft::result<owner> import_from(const context& /*manager*/, haft::host_bytes bytes,
                                         const haft::import_request& request) {
    if (request.must_copy || reinterpret_cast<std::uintptr_t>(bytes.data()) % block_alignment != 0) {
      return haft::error(haft::errc::misaligned, "the sample device needs memory that is aligned to 64 bytes");
    }
    return haft::host::import_from({}, bytes, request).transform(own);
  }

  /// Lets other devices import this one's memory.
  static haft::host_bytes export_memory(const reference& block) noexcept {
    return {block.address, block.info.where.bytes};
  }

  // Its kernels are done when they return, so there is nothing to wait for.
  static haft::result<std::byte*> map(const reference& block, haft::map_request request) {
    return block.access->enter(turns::host, request.mode).transform([&] { return block.address; });
  }
  static haft::result<void> unmap(const reference& block, haft::access_mode mode) {
    return block.access->leave(turns::host, mode);
  }
  static haft::result<void> begin_use(const reference& block, haft::access_mode mode) {
    return block.access->enter(turns::accelerator, mode);
  }
  static haft::result<void> end_use(const reference& block, haft::access_mode mode, event /*done*/) {
    return block.access->leave(turns::accelerator, mode);
  }

 private:
  static owner own(haft::host::owner block) { return owner(std::move(block)); }
};

static_assert(haft::device<device>);

}  // namespace sample
