// The device that is ordinary memory.
#pragma once

#include <haft/detail/base/alignment.hpp>
#include <haft/device/device.hpp>

#include <algorithm>
#include <cstring>
#include <memory>

namespace haft {

struct host {
  static constexpr std::string_view name = "host";
  static constexpr device_capabilities capabilities{
      .allocates = true, .borrows = true, .imports = true, .maps = true, .addressable = true};

  /// Allocations start on a cache line unless more is asked for.
  static constexpr std::size_t default_alignment = 64;

  struct context {
    /// So that `Device::context::open()` serves the host as it does a GPU.
    static result<context> open() noexcept { return context{}; }
  };
  using event = no_event;
  using source = host_bytes;

  struct reference {
    std::byte* data = nullptr;
    block_info info{};

    void* native() const noexcept { return data; }
    friend bool operator==(const reference&, const reference&) = default;
  };

  class owner {
   public:
    owner() = default;
    explicit owner(const reference& foreign) noexcept : reference_(foreign) {}
    owner(const reference& allocated, const allocator& from) noexcept
        : reference_(allocated), owned_(allocated.data, {from, allocated.info.where.bytes, allocated.info.alignment}) {}

    const reference& get() const noexcept { return reference_; }

    bool has_callback() const noexcept { return static_cast<bool>(released_); }
    result<void> on_release(release_callback callback) noexcept {
      released_ = detail::release_guard(std::move(callback));
      return {};
    }

   private:
    struct give_back {
      allocator to;
      std::size_t bytes;
      std::size_t alignment;
      void operator()(std::byte* data) const noexcept { to.deallocate(data, bytes, alignment); }
    };

    reference reference_;
    std::unique_ptr<std::byte, give_back> owned_;
    detail::release_guard released_;
  };

  static result<owner> allocate(context /*unused*/, const allocation_request& request) {
    return allocate_as(sharing::none, request);
  }

  static result<owner> carve(const reference& arena, std::size_t offset, std::size_t bytes) {
    return owner({arena.data + offset, arena.info.piece(offset, bytes)});
  }

  static arena_limits limits(context /*unused*/) noexcept { return {}; }

  static result<owner> import_from(context /*unused*/, host_bytes bytes, const import_request& request) {
    if (request.must_copy) {
      auto snapshot = allocate_as(sharing::copied, {request.bytes, request.alignment});
      if (snapshot && !request.trial) std::memcpy(snapshot->get().data, bytes.data(), request.bytes);
      return snapshot;
    }
    reference foreign = describe(bytes);
    foreign.info.writable = request.writable;
    return owner(foreign);
  }

  static result<std::byte*> map(const reference& block, map_request /*unused*/) noexcept { return block.data; }
  static result<void> unmap(const reference& /*unused*/, access_mode /*unused*/) noexcept { return {}; }
  static result<void> begin_use(const reference& /*unused*/, access_mode /*unused*/) noexcept { return {}; }
  static result<void> end_use(const reference& /*unused*/, access_mode /*unused*/, event /*unused*/) noexcept {
    return {};
  }

  static reference describe(host_bytes bytes, std::size_t alignment, sharing kind) noexcept {
    const auto address = reinterpret_cast<std::uintptr_t>(bytes.data());
    return {bytes.data(),
            {.where = {.start = address, .bytes = bytes.size()},
             .alignment = alignment,
             .sharing = kind,
             .route = "host memory",
             .address = kind == sharing::shared ? address : 0}};
  }

  /// Of the caller's memory.
  static reference describe(host_bytes bytes) noexcept {
    return describe(bytes, detail::alignment_of(bytes.data()), sharing::shared);
  }

 private:
  static result<owner> allocate_as(sharing kind, const allocation_request& request) {
    if (detail::allocators::gpu_of(request.allocator) != nullptr) {
      return detail::fail(errc::unsupported, "shareable memory is a GPU's own; allocate it on a GPU API's buffer");
    }
    const std::size_t alignment = std::max(request.alignment, default_alignment);
    void* const data = request.allocator.allocate(request.bytes, alignment);
    if (data == nullptr) {
      return detail::fail(errc::out_of_memory, "the allocator has no ", request.bytes, " bytes at an alignment of ",
                          alignment);
    }
    reference block = describe({static_cast<std::byte*>(data), request.bytes}, alignment, kind);
    block.info.writable = kind != sharing::copied;
    owner made(block, request.allocator);
    if (detail::alignment_of(data) < alignment) {
      return detail::fail(errc::misaligned, "the allocator was asked for an alignment of ", alignment, " and gave ",
                          detail::alignment_of(data));
    }
    return made;
  }
};

static_assert(device<host>);

}  // namespace haft
