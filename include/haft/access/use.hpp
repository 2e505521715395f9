// Access for the caller's own kernels.
#pragma once

#include <haft/access/scope.hpp>

namespace haft {
namespace detail {

/// Where a piece of an arena has no native handle of its own, its reference says where in the arena's it starts.
template <class Device>
std::int64_t native_offset(const lease<Device>& held) noexcept {
  if constexpr (requires { held.memory.native_offset(); }) return held.offset + to_index(held.memory.native_offset());
  return held.offset;
}

/// An open use of a block: it holds the lease, and ends once. One that was made by default is of an empty tensor.
template <class Device>
class device_scope {
 public:
  device_scope() = default;

  static result<device_scope> open_if_leased(result<leased_region<Device>> region, access_mode mode) {
    HAFT_TRY(region);
    const std::int64_t offset = native_offset(region->held);
    if (!Device::capabilities.addressable && offset % to_index(region->element_bytes) != 0) {
      return fail(errc::misaligned, "an offset of ", offset, " bytes is no whole number of ", region->element_bytes,
                  "-byte elements");
    }
    HAFT_TRY(Device::begin_use(region->memory(), mode));
    return device_scope(std::move(region->held), mode);
  }

  device_scope(device_scope&& other) noexcept
      : lease_(std::exchange(other.lease_, {})), mode_(other.mode_), is_open_(std::exchange(other.is_open_, false)) {}
  device_scope& operator=(device_scope other) noexcept {
    std::swap(lease_, other.lease_);
    std::swap(mode_, other.mode_);
    std::swap(is_open_, other.is_open_);
    return *this;
  }
  ~device_scope() { static_cast<void>(end({})); }

  /// On the host it is the address of the element at (0, ..., 0), and so the offset is 0.
  template <class T>
  auto native() const noexcept {
    if constexpr (Device::capabilities.addressable) {
      return reinterpret_cast<T*>(lease_.memory.data + lease_.offset);
    } else {
      return lease_.memory.native();
    }
  }
  std::int64_t byte_offset() const noexcept { return Device::capabilities.addressable ? 0 : native_offset(lease_); }

  result<void> end(const typename Device::event& done) {
    if (!std::exchange(is_open_, false)) return {};
    const lease<Device> held = std::exchange(lease_, {});
    return Device::end_use(held.memory, mode_, done);
  }

 private:
  device_scope(lease<Device> held, access_mode mode) noexcept : lease_(std::move(held)), mode_(mode), is_open_(true) {}

  lease<Device> lease_;
  access_mode mode_ = access_mode::read;
  bool is_open_ = false;
};

}  // namespace detail

/// A tensor's native handle, offset and strides, good for queueing work until it is destroyed or ended. Work that is
/// queued by then may run later: haft orders its own after it. Move-only.
template <class T, class Layout, class Device>
class [[nodiscard]] device_use {
 public:
  /// For `use`.
  device_use(detail::device_scope<Device> scope, const Layout& of) noexcept : scope_(std::move(scope)), layout_(of) {}

  /// The root's `cl_mem`, file descriptor or the like, borrowed; null for an empty tensor. On the host it is what a
  /// mapping's `data()` would be.
  auto native() const noexcept { return scope_.template native<detail::pointee<T>>(); }

  /// Where the element at (0, ..., 0) lies from the start of `native()`: in bytes, and in elements.
  std::int64_t byte_offset() const noexcept { return scope_.byte_offset(); }
  std::int64_t offset() const noexcept { return detail::width_of_type<T>.elements_in(byte_offset()); }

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
  result<void> end(const typename Device::event& done = {}) { return scope_.end(done); }

 private:
  detail::device_scope<Device> scope_;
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
  if (of.empty()) return used({}, of.layout());
  const auto layout = detail::device_layout<T>(of.layout());
  auto scope = detail::device_scope<Device>::open_if_leased(detail::lease_region(of, layout.view(), Mode),
                                                            detail::mode_for(layout, Mode));
  HAFT_TRY(scope);
  return used(std::move(*scope), of.layout());
}

}  // namespace haft
