// `map` and `use` of an `any_tensor`.
#pragma once

#include <haft/access/use.hpp>
#include <haft/runtime/make.hpp>

namespace haft {
namespace detail {

/// The way in for `map` and `use`.
struct any_scopes {
  template <class Scope, class... Parts>
  static Scope make(Parts&&... parts) {
    return Scope(std::forward<Parts>(parts)...);
  }
};

/// The members that `any_mapping` and `any_use` share. They describe a tensor whose extents are all known.
class described {
 public:
  const tensor_info& info() const noexcept { return info_; }
  std::size_t rank() const noexcept { return info_.rank(); }
  std::span<const std::int64_t> extents() const noexcept { return info_.extents(); }
  std::span<const std::int64_t> strides() const noexcept { return infos::axes(info_).view().strides; }
  std::int64_t extent(std::size_t axis) const noexcept { return detail::on_axis(extents(), axis); }
  std::int64_t stride(std::size_t axis) const noexcept { return detail::on_axis(strides(), axis); }
  /// The number of elements.
  std::int64_t size() const noexcept { return infos::axes(info_).view().count(); }

 protected:
  explicit described(tensor_info of) noexcept : info_(std::move(of)) {}

 private:
  tensor_info info_;
};

template <access_mode Mode>
using void_for = std::conditional_t<writes(Mode), void, const void>;

}  // namespace detail

/// An `any_tensor`'s elements on the host, until it is destroyed or ended. `Void` is `const void` for reading. It keeps
/// the memory alive, even if every handle to it goes. Move-only.
template <class Void>
class [[nodiscard]] any_mapping : public detail::described {
  using scope = detail::host_scope<detail::any_device>;

 public:
  /// The address of the element at (0, ..., 0); null for an empty tensor, and once it has ended.
  Void* data() const& noexcept { return scope_.data(); }
  void data() const&& = delete;  // the pointer would outlive its mapping; keep the mapping in a variable

  /// The elements as a host passthrough, which is good while the mapping is open. Fails as unbound if it has ended.
  result<any_tensor> view() const& {
    const detail::footprint needs = *detail::infos::measure(info());
    if (scope_.data() == nullptr && needs.logical != 0) return detail::fail(errc::unbound, "this mapping has ended");
    const host_bytes bytes(scope_.data() + needs.span.begin,
                           static_cast<std::size_t>(needs.span.end - needs.span.begin));
    return detail::borrow_source({bytes, std::nullopt, !std::is_const_v<Void>}, info(),
                                 detail::width_of(info().type()).elements_in(-needs.span.begin));
  }
  void view() const&& = delete;  // it would outlive the mapping

  /// The same, typed, for indexing: `mapped.as<const float, strided_nd<3>>()`. Fails as `any_tensor::as` does.
  template <element T, layout Layout>
  result<tensor<T, Layout, passthrough>> as() const& {
    static_assert(std::is_const_v<T> || !std::is_const_v<Void>, "haft: a mapping for reading gives const elements");
    return view().and_then([](const any_tensor& whole) { return whole.as<tensor<T, Layout, passthrough>>(); });
  }
  template <element T, layout Layout>
  void as() const&& = delete;  // as above

  /// Ends the mapping now, to see an error that the destructor would drop.
  result<void> end() { return scope_.end(); }

 private:
  friend detail::any_scopes;

  explicit any_mapping(tensor_info of, scope opened = {}) noexcept
      : described(std::move(of)), scope_(std::move(opened)) {}

  scope scope_;
};

template <class Void>
inline constexpr bool detail::is_scope<any_mapping<Void>> = true;

/// As `map` of a typed handle. It also fails as read_only, and as unsupported where the host cannot reach the memory.
template <access_mode Mode>
auto map(const any_tensor& of, access_tag<Mode> /*mode*/)
    -> result<any_mapping<std::conditional_t<writes(Mode), void, const void>>> {
  using mapped = any_mapping<detail::void_for<Mode>>;
  using erased = detail::any_device;
  HAFT_TRY(detail::any_handles::check_host_access(of, Mode));
  if (of.empty()) return detail::any_scopes::make<mapped>(of.info());
  auto region = detail::any_handles::lease(of, Mode);
  HAFT_TRY(region);
  auto scope = detail::host_scope<erased>::open(detail::region_on<erased>(std::move(*region)),
                                                detail::infos::mode_for(of.info(), Mode));
  HAFT_TRY(scope);
  return detail::any_scopes::make<mapped>(of.info(), std::move(*scope));
}

/// An `any_tensor`'s native handle, offset and strides, as `device_use` has them. Move-only.
template <class Void, class Device>
class [[nodiscard]] any_use : public detail::described {
 public:
  /// On the host it is a `Void*` to the element at (0, ..., 0).
  auto native() const noexcept { return scope_.template native<Void>(); }
  std::int64_t byte_offset() const noexcept { return scope_.byte_offset(); }
  std::int64_t offset() const noexcept { return detail::width_of(info().type()).elements_in(byte_offset()); }
  result<void> end(const typename Device::event& done = {}) { return scope_.end(done); }

 private:
  friend detail::any_scopes;

  explicit any_use(tensor_info of, detail::device_scope<Device> scope = {}) noexcept
      : described(std::move(of)), scope_(std::move(scope)) {}

  detail::device_scope<Device> scope_;
};

template <class Void, class Device>
inline constexpr bool detail::is_scope<any_use<Void, Device>> = true;

/// As `use` of a typed handle, for code that knows the device: `use<opencl::buffer>(tensor, access::read)`. It also
/// fails as read_only, and if the tensor is on another device.
template <device Device, access_mode Mode>
auto use(const any_tensor& of, access_tag<Mode> /*mode*/)
    -> result<any_use<std::conditional_t<writes(Mode), void, const void>, Device>> {
  using used = any_use<detail::void_for<Mode>, Device>;
  HAFT_TRY(detail::any_handles::check_on<Device>(of));
  HAFT_TRY(detail::any_handles::check_mode(of, Mode));
  if (of.empty()) return detail::any_scopes::make<used>(of.info());
  auto leased = detail::any_handles::lease(of, Mode);
  HAFT_TRY(leased);
  tensor_info info = of.info();  // first, so that nothing can throw once the use has begun
  auto scope = detail::device_scope<Device>::open_if_leased(detail::region_on<Device>(std::move(*leased)),
                                                            detail::infos::mode_for(info, Mode));
  HAFT_TRY(scope);
  return detail::any_scopes::make<used>(std::move(info), std::move(*scope));
}

}  // namespace haft
