// Host access to any tensor.
#pragma once

#include <haft/access/scope.hpp>

namespace haft {
namespace detail {

/// The way in for a backend's own functions on mappings.
struct mappings {
  static const auto& scope(const auto& of) noexcept { return of.scope_; }
};

}  // namespace detail

/// A tensor's elements on the host, until it is destroyed or ended. It keeps the memory alive, even if every handle to
/// it goes. Move-only.
template <class T, class Layout, class Device = host>
class [[nodiscard]] mapping {
 public:
  using view_type = tensor<T, Layout, passthrough, host>;

  /// For `map`.
  mapping(detail::host_scope<Device> scope, const Layout& of) noexcept : scope_(std::move(scope)), layout_(of) {}
  HAFT_DETAIL_SCOPE_INLINE mapping(mapping&&) noexcept = default;
  mapping& operator=(mapping&&) noexcept = default;
  HAFT_DETAIL_SCOPE_INLINE ~mapping() = default;

  /// The elements as a host passthrough, which can be sliced and copied like any handle while the mapping is open.
  [[gnu::always_inline]] view_type view() const& noexcept {
    const auto made = detail::handles::make<view_type>({scope_.data()}, layout_);
    assert((scope_.data() != nullptr || made.empty()) && "this mapping has ended");
    return made;
  }
  template <class Never = void>
  view_type view() const&& noexcept {
    static_assert(!std::is_void_v<Never>, "haft: the view would outlive its mapping; keep the mapping in a variable");
    return view();
  }

  /// One element. The indices are checked by assertion only.
  template <detail::integer... Indices>
  [[gnu::always_inline]] detail::element_reference<T> operator()(Indices... indices) const noexcept {
    return view()(indices...);
  }
  [[gnu::always_inline]] detail::element_reference<T> operator[](
      const per_axis<Layout::rank()>& indices) const noexcept {
    return view()[indices];
  }

  /// The address of the element at (0, ..., 0), or of its byte for a 4-bit type; null for an empty tensor. It may
  /// differ from one mapping to the next.
  detail::pointee<T>* data() const& noexcept { return reinterpret_cast<detail::pointee<T>*>(scope_.data()); }
  void data() const&& = delete;  // the pointer would outlive its mapping; keep the mapping in a variable
  static constexpr std::size_t rank() noexcept { return Layout::rank(); }
  const Layout& layout() const noexcept { return layout_; }
  auto extents() const noexcept { return layout_.extents(); }
  auto strides() const noexcept { return layout_.strides(); }
  std::int64_t extent(std::size_t axis) const noexcept { return detail::on_axis(layout_.extents(), axis); }
  std::int64_t stride(std::size_t axis) const noexcept { return detail::on_axis(layout_.strides(), axis); }
  /// The number of elements.
  std::int64_t size() const noexcept { return detail::axes_of(layout_).view().count(); }

  /// Ends the mapping now, to see an error that the destructor would drop. It has ended either way, and to end it again
  /// does nothing.
  HAFT_DETAIL_SCOPE_INLINE result<void> end() { return scope_.end(); }

 private:
  friend detail::mappings;

  detail::host_scope<Device> scope_;
  [[no_unique_address]] Layout layout_;
};

template <class T, class Layout, class Device>
inline constexpr bool detail::is_scope<mapping<T, Layout, Device>> = true;

/// Waits for the device's queued work, and gives the host the tensor's elements: const ones for `access::read`. Any
/// number of mappings of one root can be open at once.
///
/// Fails as unbound if there is no memory, and as busy where the device cannot allow it beside an open `use`. An open
/// mapping shows what a later mapping, `copy` or `fill` writes; where it could not, that write fails as busy. With
/// `access::write` the tensor's old values may be lost, but never those of a neighbour in the same memory.
template <class T, class Layout, class Storage, class Device, access_mode Mode>
auto map(const tensor<T, Layout, Storage, Device>& of, access_tag<Mode> /*mode*/)
    -> result<mapping<std::conditional_t<writes(Mode), T, const T>, Layout, Device>> {
  using mapped = mapping<typename detail::accessed<T, Mode>::type, Layout, Device>;
  if (of.empty()) return mapped({}, of.layout());
  const auto layout = detail::device_layout<T>(of.layout());
  auto scope = detail::host_scope<Device>::open_if_leased(detail::lease_region(of, layout.view(), Mode),
                                                          detail::mode_for(layout, Mode));
  HAFT_TRY(scope);
  return mapped(std::move(*scope), of.layout());
}

}  // namespace haft
