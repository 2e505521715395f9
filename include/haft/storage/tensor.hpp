// The handle.
#pragma once

#include <haft/core/element.hpp>
#include <haft/detail/handle/host_range.hpp>
#include <haft/device/host.hpp>
#include <haft/layout/dense.hpp>
#include <haft/layout/sizes.hpp>
#include <haft/layout/strided.hpp>
#include <haft/storage/imported.hpp>
#include <haft/storage/owned.hpp>
#include <haft/storage/passthrough.hpp>
#include <haft/storage/sub_view.hpp>

#include <cassert>
#include <concepts>
#include <type_traits>
#include <utility>

namespace haft {
namespace detail {

/// The way in for haft's own functions that make and take apart handles.
struct handles {
  template <class Tensor>
  static auto& holder(Tensor& handle) noexcept {
    return handle.holder_;
  }
  template <class Tensor>
  static Tensor make(typename Tensor::holder_type holder, const typename Tensor::layout_type& of) noexcept {
    return Tensor(std::move(holder), of);
  }
};

template <class From, class To>
concept same_or_made_const = std::same_as<From, To> || std::same_as<const From, To>;

template <class T, class Layout>
constexpr bool static_size_fits() {
  if constexpr (is_static<Layout>) return footprint_of(static_axes<Layout>.view(), width_of_type<T>).has_value();
  return true;
}

}  // namespace detail

/// Elements of type `T`, arranged by `Layout`, owned as `Storage` says, in the memory of `Device`.
///
/// Handles come from `allocate`, `borrow` and `import_memory`, and views from `slice`, `permute` and their kin. The
/// elements are reached with `map`, `use` and `copy`. Constness is shallow: only `const T` makes a handle read-only. A
/// view stays with the root that it was taken from, even when that root is moved or swapped with another.
template <class T, class Layout, class Storage = owned, class Device = host>
class tensor {
  static_assert(!device<T>, "haft: the element type comes before the device: allocate<float, Device>(context, layout)");
  static_assert(element<T>, "haft: elements are arithmetic types or haft's own; make a struct's fields one more axis");
  static_assert(haft::layout<Layout>, "haft: the second argument of tensor is a layout, such as dense<2, 3>");
  static_assert(storage<Storage>, "haft: the third argument of tensor is a storage policy, such as owned");
  static_assert(device<Device>, "haft: the fourth argument of tensor is a device, such as host");
  static_assert(Storage::works_on(Device::capabilities),
                "haft: this device does not offer this storage; to hand it memory that you have, use import_memory");
  static_assert(detail::static_size_fits<T, Layout>(), "haft: this tensor is larger than can be addressed");

  static constexpr bool is_pointer = std::same_as<Storage, passthrough> && Device::capabilities.addressable;
  using holder_type = typename Storage::template holder<Device>;

 public:
  using element_type = T;
  using value_type = std::remove_const_t<T>;
  using layout_type = Layout;
  using storage_type = Storage;
  using device_type = Device;

  /// A handle to assign to later. Like one that was moved from, it has no memory and can get none.
  tensor()
    requires(!std::same_as<Storage, passthrough>)
  = default;

  // The compiler quotes the line of a deleted function, so the advice stands on it.
  // clang-format off
  tensor(const tensor&) requires(Storage::is_root) = delete;  // a root is move-only: std::move, haft::view or clone it
  tensor& operator=(const tensor&) requires(Storage::is_root) = delete;  // a root is move-only: std::move it, or copy()
  tensor(const tensor&) requires(!Storage::is_root) = default;
  tensor& operator=(const tensor&) requires(!Storage::is_root) = default;
  // clang-format on
  tensor(tensor&&) = default;
  tensor& operator=(tensor&&) = default;
  ~tensor() = default;

  /// A view of any handle, with `const` added or less of the layout fixed.
  template <detail::same_or_made_const<T> U, std::convertible_to<Layout> OtherLayout, class OtherStorage>
    requires std::same_as<typename OtherStorage::view, Storage>
  tensor(const tensor<U, OtherLayout, OtherStorage, Device>& other) noexcept
      : holder_(detail::handles::holder(other).at(0)), layout_(other.layout()) {}

  /// Takes over a root, with `const` added or less of the layout fixed.
  template <detail::same_or_made_const<T> U, std::convertible_to<Layout> OtherLayout>
    requires(Storage::is_root)
  tensor(tensor<U, OtherLayout, Storage, Device>&& other) noexcept
      : holder_(std::move(detail::handles::holder(other))), layout_(other.layout()) {}

  static constexpr std::size_t rank() noexcept { return Layout::rank(); }
  constexpr const Layout& layout() const noexcept { return layout_; }
  constexpr auto extents() const noexcept { return layout_.extents(); }
  constexpr auto strides() const noexcept { return layout_.strides(); }
  constexpr std::int64_t extent(std::size_t axis) const noexcept { return detail::on_axis(extents(), axis); }
  constexpr std::int64_t stride(std::size_t axis) const noexcept { return detail::on_axis(strides(), axis); }
  /// The number of elements.
  constexpr std::int64_t size() const noexcept { return detail::axes_of(layout_).view().count(); }
  constexpr bool empty() const noexcept { return size() == 0; }
  /// Whether the elements lie side by side in row-major order, whatever the layout's type.
  constexpr bool is_dense() const noexcept { return detail::axes_of(layout_).view().is_dense(); }

  /// The address of the element at (0, ..., 0), or of its byte for a 4-bit type. Only a host passthrough has one.
  detail::pointee<T>* data() const noexcept {
    static_assert(is_pointer, "haft: reach the elements through a scope: haft::map(tensor, haft::access::read)");
    if constexpr (is_pointer) return reinterpret_cast<detail::pointee<T>*>(holder_.data);
    return nullptr;
  }

  /// One element of a host passthrough. The indices are checked by assertion only. A 4-bit element comes as a value if
  /// it is const, and else as an object that can be read and assigned to.
  template <detail::integer... Indices>
  [[gnu::always_inline]] detail::element_reference<T> operator()(Indices... indices) const noexcept {
    return (*this)[per_axis<Layout::rank()>(indices...)];
  }
  [[gnu::always_inline]] detail::element_reference<T> operator[](
      const per_axis<Layout::rank()>& indices) const noexcept {
    return detail::element_at<T>(data(),
                                 detail::offset_of(layout_, indices, std::make_index_sequence<Layout::rank()>{}));
  }

  bool has_memory() const { return holder_.has_memory(); }

  /// The context that the handle was made in. Fails as unbound only if it was made by default or moved from.
  result<typename Device::context> context() const { return holder_.context(); }

  /// What is known of the memory, and whether it was shared or copied. Fails as unbound if there is none.
  result<haft::memory_info> memory_info() const {
    const auto now = holder_.take_lease(detail::byte_span(detail::axes_of(layout_).view(), detail::width_of_type<T>),
                                        detail::hold::look);
    HAFT_TRY(now);
    return now->describe(Storage::is_root, !std::is_const_v<T>);
  }

  root_id root() const noexcept {
    static_assert(!std::same_as<Storage, passthrough>, "haft: a passthrough has no root; import_memory gives one");
    return holder_.root();
  }

  /// Gives an `owned` root and its views uninitialised memory. Fails if it has some already.
  result<void> allocate() {
    static_assert(std::same_as<Storage, owned>, "haft: only an owned tensor allocates; make one with haft::allocate");
    return holder_.allocate(*detail::measure<T>(layout_));
  }

  /// Frees an `owned` root's memory, if it has any, for its views too. Fails as busy during a mapping or a use.
  result<void> free() {
    static_assert(std::same_as<Storage, owned>, "haft: only an owned tensor frees; an imported one has unbind()");
    return holder_.drop_memory();
  }

  /// Frees an `owned` root's memory, or ends an `imported` one's binding, unless a view, a mapping or a use of it
  /// exists: then it gives false. So each reader of a set of weights keeps a view for as long as it needs them.
  result<bool> release_if_unused() {
    static_assert(std::same_as<Storage, owned> || std::same_as<Storage, imported>,
                  "haft: only an owned or imported root releases its memory; a pooled one's group has release()");
    return holder_.drop_memory_if_unused();
  }

  /// Points an `imported` root and its views at `source`, which is what `import_memory` takes on this device, and
  /// ends the binding before. Fails as busy during a mapping or a use. If it fails, the old binding stands.
  template <class Source>
  result<void> bind(Source&& source, import_options options = {}) {
    static_assert(std::same_as<Storage, imported>,
                  "haft: only an imported tensor binds; make one with haft::import_memory or haft::unbound");
    const auto needs = import_needs(options);
    HAFT_TRY(needs);
    return holder_.bind(as_source(std::forward<Source>(source)), *needs, !std::is_const_v<T>, std::move(options));
  }

  /// What `bind` would do with these arguments: share, copy, or fail and why. It asks the driver by the same steps, but
  /// copies nothing and keeps nothing.
  template <class Source>
  result<sharing> can_bind(Source&& source, const import_options& options = {}) const {
    static_assert(std::same_as<Storage, imported>, "haft: only an imported tensor binds; ask one from haft::unbound");
    const auto needs = import_needs(options);
    HAFT_TRY(needs);
    return holder_.can_bind(as_source(std::forward<Source>(source)), *needs, !std::is_const_v<T>,
                            options.allow_snapshot);
  }

  /// Ends an `imported` root's binding, if it has one. Fails as busy during a mapping or a use.
  result<void> unbind() {
    static_assert(std::same_as<Storage, imported>, "haft: only an imported tensor unbinds; an owned one has free()");
    return holder_.drop_memory();
  }

  /// Gives a root another layout over the same bytes, which are not moved. Fails as too small beyond its capacity, and
  /// as misaligned if other padding would cost an import its alignment. Views that exist keep their layouts and their
  /// place. To lengthen an axis and keep each element's value, use `haft::grow`. An empty tensor that was imported on a
  /// device never took any memory, so it has none to resize into.
  result<void> resize(const Layout& next) {
    static_assert(Storage::is_root, "haft: only a root resizes; for a view use haft::slice or haft::reshape");
    const auto needs = detail::measure<T>(next);
    HAFT_TRY(needs);
    HAFT_TRY(holder_.refit(*detail::measure<T>(layout_), *needs));
    layout_ = next;
    return {};
  }

 private:
  friend detail::handles;

  tensor(holder_type holder, const Layout& of) noexcept : holder_(std::move(holder)), layout_(of) {}

  result<detail::requirement> import_needs(const import_options& options) const {
    return detail::with_options(detail::requirement_of<T>(layout_, options.origin), options);
  }

  template <class Source>
  static auto as_source(Source&& source) {
    if constexpr (std::same_as<typename Device::source, host_bytes>) {
      return detail::bytes_of<T>(std::forward<Source>(source));
    } else if constexpr (requires { requires std::convertible_to<Source, typename Device::shareable_source>; }) {
      return typename Device::shareable_source(std::forward<Source>(source));
    } else {
      static_assert(std::convertible_to<Source, typename Device::source>,
                    "haft: this device imports another kind of memory: opencl::buffer takes a cl_mem, "
                    "opencl::imported_host a span, and the dma-buf devices a dma_buf::buffer");
      return typename Device::source(std::forward<Source>(source));
    }
  }

  holder_type holder_;
  [[no_unique_address]] Layout layout_;
};

namespace detail {

template <class T>
inline constexpr bool is_tensor = false;
template <class T, class Layout, class Storage, class Device>
inline constexpr bool is_tensor<tensor<T, Layout, Storage, Device>> = true;

}  // namespace detail

/// Any `tensor<...>`, for generic code: `void run(const haft::handle auto& input)`.
template <class T>
concept handle = detail::is_tensor<std::remove_cvref_t<T>>;

}  // namespace haft
