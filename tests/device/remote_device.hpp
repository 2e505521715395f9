// A device from outside the library, whose memory the host sees only as a staged copy.
#pragma once

#include <haft/device/device.hpp>
#include <haft/device/host.hpp>

#include <algorithm>
#include <cstddef>
#include <memory>
#include <mutex>

namespace haft::test {

struct remote_device {
  static constexpr std::string_view name = "remote";
  static constexpr device_capabilities capabilities{.allocates = true, .imports = true, .maps = true};

  /// One allocation. While it is mapped, the host has `staged`, which is written back when the last mapping ends.
  struct block {
    host::owner bytes;
    host::owner staged{};
    std::mutex mutex{};
    int maps = 0;
    int writing_maps = 0;
    int uses = 0;
    int writing_uses = 0;
  };

  struct context {};
  using event = no_event;
  using source = std::shared_ptr<block>;

  struct reference {
    block* in = nullptr;
    block_info info{};

    void* native() const { return in != nullptr ? in->bytes.get().data : nullptr; }
    std::size_t native_offset() const { return static_cast<std::size_t>(info.where.start); }
    friend bool operator==(const reference&, const reference&) = default;
  };

  struct owner {
    reference memory;
    std::shared_ptr<void> kept{};

    const reference& get() const { return memory; }
    result<void> on_release(release_callback callback) {
      kept = std::shared_ptr<void>(
          nullptr, [held = kept, callback = std::make_shared<release_callback>(std::move(callback))](void* /*null*/) {
            callback->run_once();
          });
      return {};
    }
  };

  static source make_block(std::size_t bytes) {
    auto made = std::make_shared<block>();
    made->bytes = host::allocate({}, {.bytes = bytes, .alignment = 256}).value();
    return made;
  }

  static owner whole(const source& of, sharing kind) {
    const placement where{reinterpret_cast<std::uintptr_t>(of.get()), 0, of->bytes.get().info.where.bytes};
    return {{of.get(), {.where = where, .alignment = 256, .sharing = kind}}, of};
  }

  static result<owner> allocate(context /*unused*/, const allocation_request& request) {
    return whole(make_block(request.bytes), sharing::none);
  }
  static result<owner> carve(const reference& arena, std::size_t offset, std::size_t bytes) {
    return owner{{arena.in, arena.info.piece(offset, bytes)}};
  }
  static arena_limits limits(context /*unused*/) { return {}; }
  static result<owner> import_from(context /*unused*/, const source& from, const import_request& /*unused*/) {
    return whole(from, sharing::shared);
  }

  static result<std::byte*> map(const reference& memory, map_request request) {
    block& in = *memory.in;
    const std::lock_guard lock(in.mutex);
    if ((writes(request.mode) ? in.uses : in.writing_uses) != 0) return error(errc::busy, "in use");
    const std::size_t size = in.bytes.get().info.where.bytes;
    if (in.maps++ == 0) {
      in.staged = host::allocate({}, {.bytes = size, .alignment = 256}).value();
      std::copy_n(in.bytes.get().data, size, in.staged.get().data);
    }
    in.writing_maps += writes(request.mode) ? 1 : 0;
    std::byte* const first = in.staged.get().data + memory.native_offset();
    if (request.discard && in.maps == 1) std::fill_n(first, memory.info.where.bytes, std::byte{0xEE});
    return first;
  }

  static result<void> unmap(const reference& memory, access_mode /*mode*/) {
    block& in = *memory.in;
    const std::lock_guard lock(in.mutex);
    if (--in.maps != 0) return {};
    if (in.writing_maps != 0) std::copy_n(in.staged.get().data, in.bytes.get().info.where.bytes, in.bytes.get().data);
    in.writing_maps = 0;
    in.staged = {};
    return {};
  }

  static result<void> begin_use(const reference& memory, access_mode mode) {
    block& in = *memory.in;
    const std::lock_guard lock(in.mutex);
    if ((writes(mode) ? in.maps : in.writing_maps) != 0) return error(errc::busy, "mapped");
    ++in.uses;
    in.writing_uses += writes(mode) ? 1 : 0;
    return {};
  }

  static result<void> end_use(const reference& memory, access_mode mode, event /*unused*/) {
    const std::lock_guard lock(memory.in->mutex);
    --memory.in->uses;
    memory.in->writing_uses -= writes(mode) ? 1 : 0;
    return {};
  }
};

static_assert(device<remote_device>);

}  // namespace haft::test
