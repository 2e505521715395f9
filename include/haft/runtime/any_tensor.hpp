// One type for every handle.
#pragma once

#include <haft/detail/erased/cast.hpp>
#include <haft/detail/erased/host_source.hpp>
#include <haft/detail/erased/table_of.hpp>
#include <haft/runtime/border.hpp>
#include <haft/runtime/library.hpp>
#include <haft/runtime/tensor_info.hpp>

#include <string>
#include <utility>

namespace haft {
namespace detail {
struct any_handles;
}

/// A handle whose element type, rank, storage and device are values. What a typed handle refuses at compile time, this
/// refuses with an error. A copy is another handle to the same tensor; `clone` is the deep copy.
class any_tensor {
 public:
  /// A handle to assign to later. Like one that was moved from, it has no memory and can get none.
  any_tensor() = default;

  /// Takes over a root, or copies a view or a passthrough.
  template <class T, class Layout, class Storage, class Device>
  any_tensor(tensor<T, Layout, Storage, Device>&& from) : any_tensor(std::as_const(from)) {
    [[maybe_unused]] const auto taken = std::move(from);
    holder_.kind = detail::kind_of<Storage>();
  }

  /// A view of the whole of any handle.
  template <class T, class Layout, class Storage, class Device>
  any_tensor(const tensor<T, Layout, Storage, Device>& of)
      : info_(*tensor_info::of<T>(of.layout())), table_(&detail::table_of<Device>), writable_(!std::is_const_v<T>) {
    const auto& holder = detail::handles::holder(of);
    if constexpr (std::same_as<Storage, passthrough>) {
      const auto held = *holder.take_lease(detail::byte_span(layout(), detail::width_of_type<T>), detail::hold::look);
      holder_ = {std::make_shared<detail::borrowed_block<typename Device::reference>>(held.memory), held.offset,
                 storage_kind::passthrough};
    } else {
      holder_ = {holder.block, holder.offset, storage_kind::sub_view};
    }
  }

  /// False if it was made by default or moved from.
  explicit operator bool() const noexcept { return holder_.block != nullptr; }

  const tensor_info& info() const noexcept { return info_; }
  dtype type() const noexcept { return info_.type(); }
  std::size_t rank() const noexcept { return info_.rank(); }
  /// These two last as long as this handle is unchanged. Strides count elements.
  std::span<const std::int64_t> extents() const noexcept { return layout().extents; }
  std::span<const std::int64_t> strides() const noexcept { return layout().strides; }
  std::int64_t extent(std::size_t axis) const noexcept { return detail::on_axis(extents(), axis); }
  std::int64_t stride(std::size_t axis) const noexcept { return detail::on_axis(strides(), axis); }
  /// The number of elements.
  std::int64_t size() const noexcept { return layout().count(); }
  bool empty() const noexcept { return layout().empty(); }
  bool is_dense() const noexcept { return layout().is_dense(); }
  /// As a typed handle with const elements is. Memory that is bound can be read-only too: see `memory_info`.
  bool is_read_only() const noexcept { return !writable_; }
  storage_kind storage() const noexcept { return holder_.kind; }

  /// Equal for a root and its views, typed or not. A passthrough has none.
  std::optional<root_id> root() const noexcept {
    if (!*this || holder_.is_borrowed()) return std::nullopt;
    return root_id{reinterpret_cast<std::uintptr_t>(holder_.block.get())};
  }

  std::string device_name() const { return std::string(*this ? table_->name : "no device"); }
  device_capabilities capabilities() const noexcept { return *this ? table_->capabilities : device_capabilities{}; }
  template <device Device>
  bool is_on() const noexcept {
    return *this && *table_->device == detail::key_of<Device>;
  }

  /// The context that the handle was made in. Fails if it is on another device.
  template <device Device>
  result<typename Device::context> context() const {
    HAFT_TRY(check_on<Device>());
    return *static_cast<const typename Device::context*>(table_->context(holder_).get());
  }

  /// For people: "f32 [2, 3], owned, on host".
  std::string to_string() const {
    return detail::join(writable_ ? "" : "const ", info_.to_string(), ", ", name_of(storage()), ", on ", device_name());
  }

  /// A typed handle to the same memory: `as<tensor<const float, strided_nd<3>, sub_view>>()`. The element type, the
  /// rank, what the layout fixes, the storage and the device must be the tensor's; any root also gives a `sub_view`.
  /// Else it fails, naming both types. A quantized tensor gives its integers.
  template <handle Tensor>
  result<Tensor> as() const {
    HAFT_TRY(check_live());
    using storage_type = typename Tensor::storage_type;
    constexpr storage_kind kind = detail::kind_of<storage_type>();
    const auto fitted = detail::layout_as<typename Tensor::layout_type>(info_);
    if (!fitted || type() != dtype_of<typename Tensor::element_type> || !is_on<typename Tensor::device_type>() ||
        (!writable_ && !std::is_const_v<typename Tensor::element_type>) ||
        (storage() != kind && (kind != storage_kind::sub_view || !holder_.is_root()))) {
      return detail::fail(errc::invalid_argument, "cannot cast (", to_string(), ") to ", detail::type_text<Tensor>());
    }
    return detail::handles::make<Tensor>(detail::typed_holder<storage_type, typename Tensor::device_type>(holder_),
                                         *fitted);
  }

  // The rest are a typed handle's members. On a storage that lacks one, it fails as unsupported.

  bool has_memory() const { return memory_info().has_value(); }

  /// Its `route` lasts as long as this handle does.
  result<haft::memory_info> memory_info() const {
    HAFT_TRY(check_live());
    const auto now = table_->take_lease(*table_, holder_, detail::hold::look);
    HAFT_TRY(now);
    return now->describe(holder_.is_root(), writable_);
  }

  result<void> allocate() const {
    HAFT_TRY(check_storage(storage() == storage_kind::owned, "only an owned root allocates"));
    return table_->allocate(holder_, *detail::infos::measure(info_));
  }

  result<void> free() const {
    HAFT_TRY(check_storage(storage() == storage_kind::owned, "only an owned root frees"));
    return table_->drop_memory(holder_);
  }

  /// A copy of this handle counts as a use, as a view does.
  result<bool> release_if_unused() const {
    HAFT_TRY(check_storage(storage() <= storage_kind::imported, "only an owned or imported root releases its memory"));
    return table_->drop_unless_shared(holder_);
  }

  /// `source` is of exactly the device's `source` type, shareable memory, or else a span, vector or array of the
  /// tensor's elements or of `std::byte`. Const memory gives a binding that cannot be written.
  template <class Source>
  result<void> bind(Source&& source, import_options options = {}) const {
    return with_source(std::forward<Source>(source), [&](detail::any_source erased, bool writable) {
      return bind_source(erased, writable, std::move(options));
    });
  }

  template <class Source>
  result<sharing> can_bind(Source&& source, const import_options& options = {}) const {
    return with_source(std::forward<Source>(source), [&](detail::any_source erased, bool writable) -> result<sharing> {
      const auto needs = import_needs(erased, options);
      HAFT_TRY(needs);
      return table_->can_bind(holder_, erased, *needs, writable, options.allow_snapshot);
    });
  }

  result<void> unbind() const {
    HAFT_TRY(check_storage(storage() == storage_kind::imported, "only an imported root unbinds"));
    return table_->drop_memory(holder_);
  }

  /// The element type stays. Copies of this handle keep their info, as views do, and edges need `reconnect`.
  /// No byte moves; to lengthen an axis and keep each element's value, use `haft::grow`.
  result<void> resize(const tensor_info& next) {
    HAFT_TRY(check_storage(holder_.is_root(), "only a root resizes"));
    if (next.type() != type()) {
      return detail::fail(errc::invalid_argument, "cannot resize ", info_.to_string(), " to ", next.to_string(),
                          "; for another element type use reinterpret");
    }
    if (next == info_) return {};
    const auto needs = detail::infos::measure(next);
    HAFT_TRY(needs);
    tensor_info copied = next;  // first, since that may throw
    HAFT_TRY(table_->refit(holder_, *detail::infos::measure(info_), *needs));
    info_ = std::move(copied);
    return {};
  }

  /// Makes this handle, and all that comes of it, keep a plug-in loaded. A plug-in calls it on a tensor that it hands
  /// out by its own interface; those from its factories need nothing. If a copy or a view from before this call is the
  /// last to go, the plug-in is only retired. Call it before another thread has the tensor or a view of it.
  void keep(const library& code) {
    using detail::libraries;
    if (!*this || !code || libraries::share(code) == libraries::share(library_)) return;
    detail::library_tie tie(code);
    if (holder_.block.use_count() > 1) {
      holder_.block->remember_inner(holder_.block);
      if (!holder_.block->code) holder_.block->code = libraries::retiring_share(code);
    }
    tie_to(std::move(tie));
  }

 private:
  friend detail::any_handles;

  geometry layout() const noexcept { return detail::infos::axes(info_).view(); }

  /// Of a live handle. One from before `keep`, or from a typed handle, finds it in the block.
  library plugin_code() const { return library_ ? library_ : detail::libraries::of_share(holder_.block->code); }

  void tie_to(detail::library_tie tie) noexcept {
    const library& code = tie.code();
    if (!code) return;
    if (table_->has_events) code.delay_unload();
    if (!holder_.block->code) holder_.block->code = detail::libraries::share(code);
    holder_.block = tie.kept_by(std::move(holder_.block));
    if (!library_) library_ = code;
  }

  result<void> check_live() const {
    if (*this) return {};
    return detail::fail(errc::unbound, "the handle was made by default or moved from; assign a tensor to it");
  }

  result<void> check_storage(bool suits, const char* rule) const {
    HAFT_TRY(check_live());
    if (suits) return {};
    return detail::fail(errc::unsupported, rule, ", and this is (", to_string(), ")");
  }

  template <device Device>
  result<void> check_on() const {
    HAFT_TRY(check_live());
    if (is_on<Device>()) return {};
    return detail::fail(errc::invalid_argument, "the tensor is on ", device_name(), ", not on ", Device::name);
  }

  template <class Source, class Work>
  auto with_source(Source&& source, Work work) const -> decltype(work(detail::any_source{}, true)) {
    if constexpr (detail::contiguous<Source>) {
      const auto range = detail::host_source::of(std::forward<Source>(source));
      HAFT_TRY(range.check(info_));
      return work({&detail::key_of<host_bytes>, &range.bytes}, writable_ && range.writable);
    } else {
      return work({&detail::key_of<std::remove_cvref_t<Source>>, static_cast<const void*>(std::addressof(source))},
                  writable_);
    }
  }

  result<detail::requirement> import_needs(detail::any_source source, const import_options& options) const {
    HAFT_TRY(check_storage(storage() == storage_kind::imported, "only an imported root binds"));
    if (!table_->imports(*source.type)) {
      return detail::fail(errc::unsupported, table_->name, " imports a ", table_->source->name, ", not a ",
                          source.type->name);
    }
    return detail::with_options(detail::infos::requirement_of(info_, options.origin), options);
  }

  result<void> bind_source(detail::any_source source, bool writable, import_options options,
                           const std::shared_ptr<const void>& kept = {}) const {
    const auto needs = import_needs(source, options);
    HAFT_TRY(needs);
    options.on_release = plugin_code().kept_by(std::move(options.on_release));
    return table_->bind(holder_, source, *needs, writable, std::move(options), kept);
  }

  tensor_info info_;  // first, so that an assignment that throws changes nothing
  library library_;   // that has the table, for tensors that are made from it later
  const detail::device_table* table_ = nullptr;
  detail::any_holder holder_;
  border inherited_;  // of a view: what its root's padding leaves around each of its elements
  bool writable_ = true;
};

}  // namespace haft
