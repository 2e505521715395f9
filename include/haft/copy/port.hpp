// A caller's host memory, brought to any device for one run: in place where the device can share it, else by copying.
#pragma once

#include <haft/copy/copy.hpp>
#include <haft/core/out_of_memory.hpp>
#include <haft/make.hpp>

#include <memory>
#include <utility>

namespace haft {
namespace detail {

template <class Device>
concept imports_host_memory = Device::capabilities.imports && std::same_as<typename Device::source, host_bytes>;

template <class T, class Layout, class Device>
struct port_state {
  using imported_type = std::conditional_t<imports_host_memory<Device>, tensor<T, Layout, imported, Device>, nothing>;

  tensor<std::remove_const_t<T>, Layout, owned, Device> staging;  // gets memory when it is first needed
  [[no_unique_address]] imported_type shared{};
  bool is_attached = false;
};

}  // namespace detail

/// The caller's memory as a tensor on the device, until it is ended or destroyed. Only `end` is sure to bring back what
/// was written: a run that was given up must not hand over what an earlier one left on the device. Its mappings and
/// uses end first. Move-only.
template <class T, class Layout, class Device, access_mode Mode>
class [[nodiscard]] attachment {
  using state = detail::port_state<T, Layout, Device>;

 public:
  using view_type = tensor<typename detail::accessed<T, Mode>::type, Layout, sub_view, Device>;

  /// For `port::attach`.
  attachment(std::shared_ptr<state> of, view_type inside, const tensor<T, Layout, passthrough>& outside,
             haft::sharing how) noexcept
      : state_(std::move(of)), inside_(std::move(inside)), outside_(outside), sharing_(how) {
    state_->is_attached = true;
  }
  attachment(attachment&&) noexcept = default;
  attachment& operator=(attachment&&) = delete;
  ~attachment() {
    if (!state_) return;
    static_cast<void>(detail::or_out_of_memory([this] { return let_go(); }));
    state_->is_attached = false;
  }

  /// The elements on the device. Neither it nor a view of it is of use after the end.
  const view_type& view() const& noexcept { return inside_; }
  void view() const&& = delete;  // keep the attachment in a variable

  /// `shared` if the device works in the caller's memory, and else `copied`.
  haft::sharing sharing() const noexcept { return sharing_; }

  /// Waits for the device's work on the caller's memory, or copies back what may have been written. If it fails, as
  /// busy during a mapping or a use, it has not ended. To end it again does nothing.
  result<void> end() {
    if (!state_) return {};
    HAFT_TRY(let_go());
    if constexpr (writes(Mode) && !Device::capabilities.addressable) {
      if (sharing_ == haft::sharing::copied) HAFT_TRY(haft::copy(inside_, outside_));
    }
    std::exchange(state_, nullptr)->is_attached = false;
    return {};
  }

 private:
  result<void> let_go() const {
    if constexpr (detail::imports_host_memory<Device>) {
      if (sharing_ == haft::sharing::shared) return state_->shared.unbind();
    }
    return detail::handles::holder(inside_).block->check_idle();
  }

  std::shared_ptr<state> state_;  // null once it has ended
  view_type inside_;
  tensor<T, Layout, passthrough> outside_;
  haft::sharing sharing_;
};

template <class T, class Layout, class Device, access_mode Mode>
inline constexpr bool detail::is_scope<attachment<T, Layout, Device, Mode>> = true;

/// An input or output of a backend, to which the caller brings other host memory for each run. The same code serves
/// every device. It comes from `open_port`. One thread at a time may use it and its attachment. Move-only.
template <class T, class Layout, class Device = host>
class port {
  using state = detail::port_state<T, Layout, Device>;

 public:
  /// A port to assign to later.
  port() = default;
  /// For `open_port`.
  explicit port(std::shared_ptr<state> made) noexcept : state_(std::move(made)) {}
  port(port&&) noexcept = default;
  port& operator=(port&&) noexcept = default;
  ~port() = default;

  /// Takes a span, vector or array, which must outlive the attachment and is left alone by the caller until it ends.
  /// Memory that the device cannot share is copied in, unless the mode is `access::write`, to a tensor that the port
  /// allocates once. Fails as `borrow` does, and as busy while it has another attachment.
  template <class Range, access_mode Mode>
  result<attachment<T, Layout, Device, Mode>> attach(Range&& memory, access_tag<Mode> /*mode*/) {
    using attached = attachment<T, Layout, Device, Mode>;
    if (!state_) return detail::fail(errc::unbound, "the port was made by default or moved from; assign one to it");
    if (state_->is_attached) return detail::fail(errc::busy, "the port has an attachment already; end that first");
    const host_bytes bytes = detail::bytes_of<T>(std::forward<Range>(memory));
    HAFT_TRY_ASSIGN(const auto outside, detail::borrow_bytes<T>(bytes, state_->staging.layout(), {}));

    if constexpr (detail::imports_host_memory<Device>) {
      const auto bound = state_->shared.bind(std::span{reinterpret_cast<T*>(bytes.data()), bytes.size() / sizeof(T)});
      if (bound) return attached(state_, state_->shared, outside, sharing::shared);
      if (Device::capabilities.addressable || bound.error().code() == errc::busy) return bound.error();
    }
    if constexpr (!Device::capabilities.addressable) {
      if (!state_->staging.has_memory()) HAFT_TRY(state_->staging.allocate());
      if constexpr (reads(Mode)) HAFT_TRY(haft::copy(outside, state_->staging));
    }
    return attached(state_, state_->staging, outside, sharing::copied);
  }

 private:
  std::shared_ptr<state> state_;
};

/// A port for memory of this layout: `open_port<const float, Device>(context, dense<3, 224, 224>{})`. It takes no
/// tensor memory yet.
template <class T, device Device, layout Layout>
result<port<T, Layout, Device>> open_port(const typename Device::context& context, const Layout& of) {
  const auto made = std::make_shared<detail::port_state<T, Layout, Device>>();
  HAFT_TRY_ASSIGN(made->staging, unallocated<std::remove_const_t<T>, Device>(context, of));
  if constexpr (detail::imports_host_memory<Device>) {
    HAFT_TRY_ASSIGN(made->shared, unbound<T, Device>(context, of));
  }
  return port<T, Layout, Device>(made);
}

}  // namespace haft
