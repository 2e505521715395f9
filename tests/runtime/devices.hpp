// Devices that write down what is asked of them.
#pragma once

#include <haft/copy/request.hpp>
#include <haft/device/host.hpp>

#include <string>
#include <vector>

namespace haft::test {

using calls = std::vector<std::string>;

/// At the head of a log, it makes every import fail.
inline constexpr const char* refuse_imports = "refuse imports";

/// A context that is only a pointer.
template <class T>
struct pointing {
  pointing(T* given) : to(given) {}
  operator T*() const { return to; }

  T* to;
};

/// Host memory that is reached by mapping, and which writes each call in its context. Devices of one `Family` share a
/// type of reference. It shares host memory that is aligned to 256 bytes.
template <int Family>
struct plain_device {
  static constexpr std::string_view name = "plain";
  static constexpr device_capabilities capabilities{.allocates = true, .imports = true, .maps = true};

  using context = pointing<calls>;
  using event = no_event;
  using source = host_bytes;

  struct reference : host::reference {
    calls* log = nullptr;
    friend bool operator==(const reference&, const reference&) = default;
  };
  struct owner : host::owner {
    calls* log = nullptr;
    reference get() const noexcept { return {host::owner::get(), log}; }
  };

  static result<owner> on(calls* log, result<host::owner> made) {
    return std::move(made).transform([&](host::owner memory) { return owner{std::move(memory), log}; });
  }
  static result<owner> allocate(calls* log, const allocation_request& request) {
    return on(log, host::allocate({}, request));
  }
  static result<owner> carve(const reference& arena, std::size_t offset, std::size_t bytes) {
    return on(arena.log, host::carve(arena, offset, bytes));
  }
  static arena_limits limits(calls* /*log*/) { return {}; }
  static result<owner> import_from(calls* log, host_bytes bytes, const import_request& request) {
    if (!log->empty() && log->front() == refuse_imports) return error(errc::driver, "this device has stopped");
    if (detail::alignment_of(bytes.data()) < 256) return error(errc::misaligned, "this device shares at 256 bytes");
    return on(log, host::import_from({}, bytes, request));
  }
  static result<std::byte*> map(const reference& memory, map_request /*request*/) {
    memory.log->emplace_back("map");
    return memory.data;
  }
  static result<void> unmap(const reference& /*memory*/, access_mode /*mode*/) { return {}; }
  static result<void> begin_use(const reference& memory, access_mode /*mode*/) {
    memory.log->emplace_back("use");
    return {};
  }
  static result<void> end_use(const reference& memory, access_mode /*mode*/, event /*done*/) {
    memory.log->emplace_back("end");
    return {};
  }
};

/// With every hook.
template <int Family, int Variant = 0>
struct hooked_device : plain_device<Family> {
  static constexpr std::string_view name = "hooked";
  using reference = typename plain_device<Family>::reference;

  static result<bool> run(calls* log, const char* call, const auto& from, const auto& to, const copy_request& request) {
    log->emplace_back(call);
    HAFT_TRY(request.run_on_host(from.memory.data + from.offset, from.layout, to.memory.data + to.offset, to.layout));
    return true;
  }
  static result<bool> copy(const region<reference>& from, const region<reference>& to, const copy_request& request) {
    return run(to.memory.log, "within", from, to, request);
  }
  static result<bool> copy(const region<host::reference>& from, const region<reference>& to,
                           const copy_request& request) {
    return run(to.memory.log, "upload", from, to, request);
  }
  static result<bool> copy(const region<reference>& from, const region<host::reference>& to,
                           const copy_request& request) {
    return run(from.memory.log, "download", from, to, request);
  }
  static result<bool> fill(const region<reference>& to, std::span<const std::byte> /*pattern*/) {
    to.memory.log->emplace_back("fill");
    return false;
  }
};

/// One that the host cannot reach.
struct sealed_device : plain_device<0> {
  static constexpr std::string_view name = "sealed";
  static constexpr device_capabilities capabilities{.allocates = true};
};

}  // namespace haft::test
