// A device that passes every call on to another, which is chosen at run time. Code that is compiled for this one so
// tests any number of real devices.
#pragma once

#include <haft/access/use.hpp>
#include <haft/detail/copy/transfer.hpp>

#include <array>
#include <cstring>
#include <memory>

namespace haft::test {

/// The bytes of a trivially copyable value of any type.
template <std::size_t Size>
class erased_value {
 public:
  template <class T>
  static erased_value of(const T& value) noexcept {
    static_assert(std::is_trivially_copyable_v<T> && sizeof value <= Size);  // NOLINT(bugprone-sizeof-expression)
    erased_value made;
    std::memcpy(made.bytes_.data(), static_cast<const void*>(&value),
                sizeof value);  // NOLINT(bugprone-sizeof-expression)
    return made;
  }

  template <class T>
  T as() const noexcept {
    T value{};
    std::memcpy(static_cast<void*>(&value), bytes_.data(), sizeof value);  // NOLINT(bugprone-sizeof-expression)
    return value;
  }

 private:
  std::array<std::byte, Size> bytes_{};
};

class device_calls;

/// The types that do not depend on the real device's capabilities.
struct erased_types {
  using event = no_event;
  using native_handle = erased_value<24>;

  struct context {
    const device_calls* calls = nullptr;
    std::shared_ptr<const void> real{};

    bool operator==(const context& other) const;
  };

  struct source {
    std::shared_ptr<const void> real;
  };

  struct reference {
    const device_calls* calls = nullptr;
    erased_value<256> real{};
    block_info info{};
    native_handle handle{};
    std::size_t handle_offset = 0;

    native_handle native() const { return handle; }
    std::size_t native_offset() const { return handle_offset; }
    bool operator==(const reference& other) const;
  };

  struct owner {
    reference memory;
    std::shared_ptr<void> real{};

    const reference& get() const { return memory; }
    result<void> on_release(release_callback callback) const;
  };
};

/// What `erased_device` calls. A hook that the real device lacks gives false.
class device_calls : public erased_types {
 public:
  using elements = region<reference>;
  using host_elements = region<host::reference>;

  /// The same for devices that have one type of reference, and so can copy to each other by their hooks.
  virtual const void* family() const = 0;
  virtual bool equal(const context& a, const context& b) const = 0;
  virtual bool equal(const reference& a, const reference& b) const = 0;
  virtual result<owner> allocate(const context& in, const allocation_request& request) const = 0;
  virtual result<owner> carve(const reference& arena, std::size_t offset, std::size_t bytes) const = 0;
  virtual arena_limits limits(const context& in) const = 0;
  virtual result<reference> borrow(const context& in, native_handle native) const = 0;
  virtual context context_of(const reference& memory) const = 0;
  virtual result<owner> import_from(const context& in, const source& from, const import_request& request) const = 0;
  virtual result<void> on_release(const owner& memory, release_callback callback) const = 0;
  virtual result<std::byte*> map(const reference& memory, const map_request& request) const = 0;
  virtual result<void> unmap(const reference& memory, access_mode mode, detail::mapping_key key) const = 0;
  virtual result<void> begin_use(const reference& memory, access_mode mode) const = 0;
  virtual result<void> end_use(const reference& memory, access_mode mode) const = 0;
  virtual result<bool> fill(const elements& to, std::span<const std::byte> pattern) const = 0;
  virtual result<bool> copy(const elements& from, const elements& to, const copy_request& request) const = 0;
  virtual result<bool> copy(const host_elements& from, const elements& to, const copy_request& request) const = 0;
  virtual result<bool> copy(const elements& from, const host_elements& to, const copy_request& request) const = 0;

 protected:
  ~device_calls() = default;
};

inline bool erased_types::context::operator==(const context& other) const {
  return calls == other.calls && (calls == nullptr || calls->equal(*this, other));
}
inline bool erased_types::reference::operator==(const reference& other) const {
  return calls == other.calls && (calls == nullptr || calls->equal(*this, other));
}
inline result<void> erased_types::owner::on_release(release_callback callback) const {
  return memory.calls->on_release(*this, std::move(callback));
}

/// For a real device that allocates, maps, and imports something other than host memory.
template <bool Borrows>
struct erased_device : erased_types {
  static constexpr std::string_view name = "erased";
  static constexpr device_capabilities capabilities{
      .allocates = true, .borrows = Borrows, .imports = true, .maps = true};

  static result<owner> allocate(const context& in, const allocation_request& request) {
    return in.calls->allocate(in, request);
  }
  static result<owner> carve(const reference& arena, std::size_t offset, std::size_t bytes) {
    return arena.calls->carve(arena, offset, bytes);
  }
  static arena_limits limits(const context& in) { return in.calls->limits(in); }
  static result<reference> borrow(const context& in, native_handle native) { return in.calls->borrow(in, native); }
  static context context_of(const reference& memory) { return memory.calls->context_of(memory); }
  static result<owner> import_from(const context& in, const source& from, const import_request& request) {
    return in.calls->import_from(in, from, request);
  }
  static result<std::byte*> map(const reference& memory, map_request request) {
    return memory.calls->map(memory, request);
  }
  static result<void> unmap(const reference& memory, access_mode mode, detail::mapping_key key = {}) {
    return memory.calls->unmap(memory, mode, key);
  }
  static result<void> begin_use(const reference& memory, access_mode mode) {
    return memory.calls->begin_use(memory, mode);
  }
  static result<void> end_use(const reference& memory, access_mode mode, event /*none*/) {
    return memory.calls->end_use(memory, mode);
  }
  static result<bool> fill(const region<reference>& to, std::span<const std::byte> pattern) {
    return to.memory.calls->fill(to, pattern);
  }
  static result<bool> copy(const region<reference>& from, const region<reference>& to, const copy_request& request) {
    return from.memory.calls->family() == to.memory.calls->family() ? to.memory.calls->copy(from, to, request) : false;
  }
  static result<bool> copy(const region<host::reference>& from, const region<reference>& to,
                           const copy_request& request) {
    return to.memory.calls->copy(from, to, request);
  }
  static result<bool> copy(const region<reference>& from, const region<host::reference>& to,
                           const copy_request& request) {
    return from.memory.calls->copy(from, to, request);
  }
};

template <class Device>
concept erasable = Device::capabilities.allocates && Device::capabilities.maps && Device::capabilities.imports &&
                   !std::same_as<typename Device::source, host_bytes>;

template <class Reference>
inline constexpr char family_of = 0;

template <class Device>
class calls_of final : public device_calls {
  using real_context = typename Device::context;
  using real_reference = typename Device::reference;
  using real_owner = typename Device::owner;

 public:
  using real_native = decltype(real_reference{}.native());

  static context erase(const real_context& in) { return {&instance(), std::make_shared<real_context>(in)}; }
  static source erase_source(const typename Device::source& from) {
    return {std::make_shared<typename Device::source>(from)};
  }

  const void* family() const override { return &family_of<real_reference>; }

  bool equal([[maybe_unused]] const context& a, [[maybe_unused]] const context& b) const override {
    if constexpr (std::equality_comparable<real_context>) return typed(a) == typed(b);
    return true;
  }
  bool equal(const reference& a, const reference& b) const override { return typed(a) == typed(b); }

  result<owner> allocate(const context& in, const allocation_request& request) const override {
    return erase(Device::allocate(typed(in), request));
  }
  result<owner> carve(const reference& arena, std::size_t offset, std::size_t bytes) const override {
    return erase(Device::carve(typed(arena), offset, bytes));
  }
  arena_limits limits(const context& in) const override { return Device::limits(typed(in)); }

  result<reference> borrow([[maybe_unused]] const context& in, [[maybe_unused]] native_handle native) const override {
    if constexpr (Device::capabilities.borrows) {
      const auto memory = Device::borrow(typed(in), native.as<real_native>());
      HAFT_TRY(memory);
      return erase(*memory);
    }
    return error(errc::unsupported, "the device does not borrow");
  }
  context context_of([[maybe_unused]] const reference& memory) const override {
    if constexpr (Device::capabilities.borrows) return erase(Device::context_of(typed(memory)));
    return {};
  }

  result<owner> import_from(const context& in, const source& from, const import_request& request) const override {
    return erase(
        Device::import_from(typed(in), *static_cast<const typename Device::source*>(from.real.get()), request));
  }
  result<void> on_release(const owner& memory, release_callback callback) const override {
    return static_cast<real_owner*>(memory.real.get())->on_release(std::move(callback));
  }

  result<std::byte*> map(const reference& memory, const map_request& request) const override {
    return Device::map(typed(memory), request);
  }
  result<void> unmap(const reference& memory, access_mode mode, detail::mapping_key key) const override {
    return detail::unmap_with_key<Device>(typed(memory), mode, key);
  }
  result<void> begin_use(const reference& memory, access_mode mode) const override {
    return Device::begin_use(typed(memory), mode);
  }
  result<void> end_use(const reference& memory, access_mode mode) const override {
    return Device::end_use(typed(memory), mode, {});
  }

  result<bool> fill([[maybe_unused]] const elements& to,
                    [[maybe_unused]] std::span<const std::byte> pattern) const override {
    if constexpr (requires(const region<real_reference>& real) { Device::fill(real, pattern); }) {
      return Device::fill(region<real_reference>{to, typed(to.memory)}, pattern);
    }
    return false;
  }
  result<bool> copy(const elements& from, const elements& to, const copy_request& request) const override {
    return hook<Device, Device>({from, typed(from.memory)}, {to, typed(to.memory)}, request);
  }
  result<bool> copy(const host_elements& from, const elements& to, const copy_request& request) const override {
    return hook<host, Device>(from, {to, typed(to.memory)}, request);
  }
  result<bool> copy(const elements& from, const host_elements& to, const copy_request& request) const override {
    return hook<Device, host>({from, typed(from.memory)}, to, request);
  }

 private:
  static const calls_of& instance() {
    static const calls_of one{};
    return one;
  }

  static const real_context& typed(const context& in) { return *static_cast<const real_context*>(in.real.get()); }
  static real_reference typed(const reference& memory) { return memory.real.as<real_reference>(); }

  static reference erase(const real_reference& memory) {
    return {&instance(), decltype(reference::real)::of(memory), memory.info, native_handle::of(memory.native()),
            static_cast<std::size_t>(detail::native_offset(detail::lease<Device>{.memory = memory}))};
  }
  static result<owner> erase(result<real_owner> made) {
    HAFT_TRY(made);
    const auto kept = std::make_shared<real_owner>(std::move(*made));
    return owner{erase(kept->get()), kept};
  }

  template <class From, class To>
  static result<bool> hook([[maybe_unused]] const region<typename From::reference>& from,
                           [[maybe_unused]] const region<typename To::reference>& to,
                           [[maybe_unused]] const copy_request& request) {
    if constexpr (detail::has_copy_hook<Device, From, To>) return Device::copy(from, to, request);
    return false;
  }
};

}  // namespace haft::test
