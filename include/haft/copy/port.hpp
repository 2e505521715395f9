// A caller's host memory, brought to any device for one run: in place where the device can share it, else by copying.
#pragma once

#include <haft/copy/copy.hpp>
#include <haft/copy/fill.hpp>
#include <haft/detail/base/out_of_memory.hpp>
#include <haft/storage/make.hpp>

#include <atomic>
#include <memory>
#include <optional>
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
  std::optional<tensor<T, Layout, passthrough>> outside{};  // the caller's memory, while it is attached
  sharing how = sharing::none;
  std::atomic<bool> is_attached = false;  // the last mapping or use may end on another thread
  result<void> undelivered{};             // why a destructor could not give the memory back

  /// Gives the caller's memory back, with what was written. If it fails, that is still attached.
  result<void> detach() {
    if constexpr (imports_host_memory<Device>) {
      if (how == sharing::shared) HAFT_TRY(shared.unbind());
    }
    if constexpr (!Device::capabilities.addressable) {
      const root_state& staged = *handles::holder(staging).block;
      if (how == sharing::copied) HAFT_TRY(staged.check_idle());
      if constexpr (!std::is_const_v<T>) {
        if (how == sharing::copied && staged.watch.was_written()) HAFT_TRY(haft::copy(staging, *outside));
      }
    }
    is_attached = false;
    return {};
  }
};

/// Detaches the caller's memory when it goes, unless `end` has done so.
template <class State>
struct port_run {
  std::shared_ptr<State> port;  // null before the memory is attached, and after `end`

  port_run() = default;
  port_run(port_run&&) noexcept = default;
  port_run& operator=(port_run&&) = delete;
  ~port_run() {
    if (!port) return;
    result<void> delivered = or_out_of_memory([this] { return port->detach(); });
    if (delivered) return;
    port->undelivered = std::move(delivered);
    port->is_attached = false;
  }
};

/// Mappings and uses that outlast an attachment share its run, which so delivers what they write. On the host they
/// write to the caller's memory itself.
template <class State, class Device>
using run_holder = std::conditional_t<Device::capabilities.addressable, std::optional<port_run<State>>,
                                      std::shared_ptr<port_run<State>>>;

}  // namespace detail

/// The caller's memory as a tensor on the device, until it is ended or destroyed. Either brings back what was written.
/// If it is destroyed during a mapping or a use of its view, the last of those does that as it ends. Move-only.
template <class T, class Layout, class Device, access_mode Mode>
class [[nodiscard]] attachment {
  using run = detail::run_holder<detail::port_state<T, Layout, Device>, Device>;

 public:
  using view_type = tensor<typename detail::accessed<T, Mode>::type, Layout, sub_view, Device>;

  /// For `port::attach`.
  attachment(run of, view_type inside, haft::sharing how) noexcept
      : inside_(std::move(inside)), run_(std::move(of)), sharing_(how) {}
  attachment(attachment&&) noexcept = default;
  attachment& operator=(attachment&&) = delete;
  ~attachment() = default;

  /// The elements on the device. Neither it nor a view of it is of use after the end.
  const view_type& view() const& noexcept { return inside_; }
  void view() const&& = delete;  // keep the attachment in a variable

  /// `shared` if the device works in the caller's memory, and else `copied`.
  haft::sharing sharing() const noexcept { return sharing_; }

  /// Ends it now, to see an error that the destructor would drop. It waits for the device's work on the caller's
  /// memory, or copies back if anything has asked to write. If it fails, as busy during a mapping or a use, it has not
  /// ended. To end it again does nothing.
  result<void> end() {
    if (!run_ || !run_->port) return {};
    HAFT_TRY(run_->port->detach());
    run_->port.reset();
    return {};
  }

 private:
  view_type inside_;
  run run_;
  haft::sharing sharing_;
};

template <class T, class Layout, class Device, access_mode Mode>
inline constexpr bool detail::is_scope<attachment<T, Layout, Device, Mode>> = true;

/// An input or output of a backend, to which the caller brings other host memory for each run. The same code serves
/// every device. It comes from `open_port`. One thread at a time may use it and its attachment. Move-only.
///
/// The host always shares the memory. A GPU's `imported_host` shares it unless it misses the route's alignment or
/// length, and then copies; on a GPU that shares no host memory at all, it fails as unsupported. Any other device
/// copies.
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
  /// Memory that the device cannot share is copied in, to a tensor that the port allocates once. With `access::write`
  /// that is cleared instead, so a run never hands over an earlier one's values. Fails as `borrow` does, and as busy
  /// while it has another attachment. It also fails, once, if the last attachment was destroyed and could not deliver.
  template <class Range, access_mode Mode>
  result<attachment<T, Layout, Device, Mode>> attach(Range&& memory, access_tag<Mode> /*mode*/) {
    if (!state_) return detail::fail(errc::unbound, "the port was made by default or moved from; assign one to it");
    if (state_->is_attached) {
      return detail::fail(errc::busy, "the port has an attachment already, or a mapping or use of one; end that first");
    }
    if (const result<void> last = std::exchange(state_->undelivered, {}); !last) {
      return error(last.error().code(), "the last attachment's output was not delivered: " + last.error().message(),
                   last.error().driver_code());
    }
    const host_bytes bytes = detail::bytes_of<T>(std::forward<Range>(memory));
    HAFT_TRY_ASSIGN(state_->outside, detail::borrow_bytes<T>(bytes, state_->staging.layout(), {}));

    detail::run_holder<state, Device> run;
    if constexpr (Device::capabilities.addressable) {
      run.emplace();
    } else {
      run = std::make_shared<detail::port_run<state>>();
    }
    const auto attached = [&](const auto& root, sharing how) {
      if constexpr (!Device::capabilities.addressable) detail::handles::holder(root).block->watch.start(run);
      run->port = state_;
      state_->how = how;
      state_->is_attached = true;
      return attachment<T, Layout, Device, Mode>(std::move(run), root, how);
    };

    if constexpr (detail::imports_host_memory<Device>) {
      const auto bound =
          state_->shared.bind(std::span{reinterpret_cast<detail::pointee<T>*>(bytes.data()), bytes.size() / sizeof(T)});
      if (bound) return attached(state_->shared, sharing::shared);
      if (Device::capabilities.addressable || bound.error().code() == errc::busy) return bound.error();
    }
    if constexpr (!Device::capabilities.addressable) {
      if (!state_->staging.has_memory()) HAFT_TRY(state_->staging.allocate());
      if constexpr (reads(Mode)) {
        HAFT_TRY(haft::copy(*state_->outside, state_->staging));
      } else {
        HAFT_TRY(haft::fill(state_->staging, 0));
      }
    }
    return attached(state_->staging, sharing::copied);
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
