// Access for the caller's own kernels.
#pragma once

#include <haft/access/scope.hpp>

#include <optional>

namespace haft {
namespace detail {

/// Where a piece of an arena has no native handle of its own, its reference says where in the arena's it starts.
template <class Device>
std::int64_t native_offset(const lease<Device>& held) noexcept {
  if constexpr (requires { held.memory.native_offset(); }) return held.offset + to_index(held.memory.native_offset());
  return held.offset;
}

}  // namespace detail

/// A tensor's native handle, offset and strides, good for queueing work until it is destroyed or ended. Work that is
/// queued by then may run later: haft orders its own after it. Move-only.
template <class T, class Layout, class Device>
class [[nodiscard]] device_use {
 public:
  /// For `use`. Without a lease, the tensor is empty.
  device_use(std::optional<detail::lease<Device>> held, access_mode mode, const Layout& of) noexcept
      : lease_(std::move(held)), mode_(mode), layout_(of) {}
  device_use(device_use&& other) noexcept
      : lease_(std::exchange(other.lease_, std::nullopt)), mode_(other.mode_), layout_(other.layout_) {}
  device_use& operator=(device_use other) noexcept {
    std::swap(lease_, other.lease_);
    std::swap(mode_, other.mode_);
    std::swap(layout_, other.layout_);
    return *this;
  }
  ~device_use() { static_cast<void>(end()); }

  /// The root's `cl_mem`, file descriptor or the like, borrowed; null for an empty tensor. On the host it is a `T*`.
  auto native() const noexcept {
    const auto handle = memory().native();
    if constexpr (Device::capabilities.addressable) {
      return reinterpret_cast<T*>(static_cast<std::byte*>(handle) + (lease_ ? lease_->offset : 0));
    } else {
      return handle;
    }
  }

  /// Where the element at (0, ..., 0) lies from the start of `native()`: in bytes, and in elements.
  std::int64_t byte_offset() const noexcept {
    return lease_ && !Device::capabilities.addressable ? detail::native_offset(*lease_) : 0;
  }
  std::int64_t offset() const noexcept { return byte_offset() / std::int64_t{sizeof(T)}; }

  static constexpr std::size_t rank() noexcept { return Layout::rank(); }
  const Layout& layout() const noexcept { return layout_; }
  auto extents() const noexcept { return layout_.extents(); }
  auto strides() const noexcept { return layout_.strides(); }
  std::int64_t extent(std::size_t axis) const noexcept { return detail::on_axis(layout_.extents(), axis); }
  std::int64_t stride(std::size_t axis) const noexcept { return detail::on_axis(layout_.strides(), axis); }
  /// The number of elements.
  std::int64_t size() const noexcept { return detail::axes_of(layout_).view().count(); }

  /// Ends the use now, without blocking. If the work was queued anywhere but on the context's own queue, give its event
  /// as `done`: later access to this memory, and its release, wait for it. The use has ended even if this fails.
  result<void> end(const typename Device::event& done = {}) {
    const auto held = std::exchange(lease_, std::nullopt);
    return held ? Device::end_use(held->memory, mode_, done) : result<void>{};
  }

 private:
  typename Device::reference memory() const noexcept { return lease_ ? lease_->memory : typename Device::reference{}; }

  std::optional<detail::lease<Device>> lease_;
  access_mode mode_;
  [[no_unique_address]] Layout layout_;
};

template <class T, class Layout, class Device>
inline constexpr bool detail::is_scope<device_use<T, Layout, Device>> = true;

/// Makes the tensor ready for work that the caller queues on the context's queue. It does not wait for that queue.
///
/// Fails as unbound if there is no memory, and as busy where the device cannot allow it beside an open mapping.
template <class T, class Layout, class Storage, class Device, access_mode Mode>
auto use(const tensor<T, Layout, Storage, Device>& of, access_tag<Mode> /*mode*/)
    -> result<device_use<std::conditional_t<writes(Mode), T, const T>, Layout, Device>> {
  using used = device_use<typename detail::accessed<T, Mode>::type, Layout, Device>;
  if (of.empty()) return used(std::nullopt, Mode, of.layout());
  const auto layout = detail::axes_of(of.layout());
  auto region = detail::lease_region(of, layout.view(), Mode);
  HAFT_TRY(region);
  const std::int64_t offset = detail::native_offset(region->held);
  if (!Device::capabilities.addressable && offset % std::int64_t{sizeof(T)} != 0) {
    return detail::fail(errc::misaligned, "an offset of ", offset, " bytes is no whole number of ", sizeof(T),
                        "-byte elements");
  }
  HAFT_TRY(Device::begin_use(region->memory(), Mode));
  return used(std::move(region->held), Mode, of.layout());
}

}  // namespace haft
