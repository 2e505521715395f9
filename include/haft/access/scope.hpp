// What mappings, uses and copies have in common: a mode, and a lease that has been checked.
#pragma once

#include <haft/detail/handle/mapping_key.hpp>
#include <haft/detail/layout/byte_cover.hpp>
#include <haft/storage/tensor.hpp>

#include <utility>

// For what moves or ends a mapping; `host_scope::end` says why. An unoptimised build would only get more code.
#if defined(__OPTIMIZE__)
#define HAFT_DETAIL_SCOPE_INLINE [[gnu::always_inline]]
#else
#define HAFT_DETAIL_SCOPE_INLINE
#endif

namespace haft {

/// A mode as a type, so that reading gives const elements.
template <access_mode Mode>
struct access_tag {};

namespace access {

inline constexpr access_tag<access_mode::read> read{};
/// The old values of the tensor's own elements may be discarded, so write them all. Neighbours are kept.
inline constexpr access_tag<access_mode::write> write{};
inline constexpr access_tag<access_mode::read_write> read_write{};

}  // namespace access

namespace detail {

/// The element type that a scope of this mode hands out.
template <class T, access_mode Mode>
struct accessed {
  static_assert(!writes(Mode) || !std::is_const_v<T>,
                "haft: this tensor is read-only, as its elements are const; use access::read, or haft::clone it");
  using type = std::conditional_t<writes(Mode), T, const T>;
};

/// The mode to map a `device_layout` in. A writer needs the old values of the bytes that it shares with a neighbour.
constexpr access_mode mode_for(const byte_cover& layout, access_mode mode) noexcept {
  return writes(mode) && !layout.is_exact() ? access_mode::read_write : mode;
}
template <std::size_t Rank>
constexpr access_mode mode_for(const axes<Rank>& /*layout*/, access_mode mode) noexcept {
  return mode;
}

/// A root can have been given less memory, or other memory, since a view of it was taken. So each access checks.
inline result<void> check_access(const block_info& block, const requirement& needs, access_mode mode) {
  HAFT_TRY(needs.check(block));
  if (!writes(mode) || block.writable) return {};
  return fail(errc::read_only, block.sharing == sharing::copied
                                   ? "the memory is a snapshot, because it could not be shared, and cannot be written"
                                   : "the memory is read-only");
}

/// The bytes from a region's lowest element to its highest.
template <class Reference>
placement placement_of(const region<Reference>& elements) noexcept {
  const placement span = elements.byte_span();
  return elements.memory.info.where.piece(static_cast<std::size_t>(span.start), span.bytes);
}

/// Asks to discard the block's values if the elements cover all of it and are only written.
inline map_request map_request_for(const element_set& elements, const block_info& block, access_mode mode) noexcept {
  const bool is_whole =
      mode == access_mode::write && elements.byte_span().bytes == block.where.bytes && elements.layout.is_gapless();
  return {mode, is_whole, elements};
}

/// A lease on the memory of a tensor that is not empty, with the place of its elements in it. It borrows the layout.
template <class Device>
struct leased_region {
  lease<Device> held;
  geometry layout;
  std::size_t element_bytes;

  const typename Device::reference& memory() const noexcept { return held.memory; }
  region<typename Device::reference> elements() const noexcept {
    return {{held.offset, layout, element_bytes}, held.memory};
  }
  /// In bytes.
  reach span() const noexcept { return byte_span(layout, element_bytes); }

  /// Other elements of the same memory, for as long as this lease lasts. The shift is in elements.
  leased_region part(std::int64_t shift, geometry of) const noexcept {
    return {{.memory = held.memory, .offset = held.offset + (shift * to_index(element_bytes))}, of, element_bytes};
  }

  map_request request(access_mode mode) const noexcept {
    if constexpr (Device::capabilities.addressable) return {mode, false, elements()};
    return map_request_for(elements(), memory().info, mode);
  }
};

template <class Device, class Holder>
result<leased_region<Device>> lease_region(const Holder& holder, geometry of, std::size_t element_bytes,
                                           std::size_t element_alignment, access_mode mode) {
  const reach span = byte_span(of, element_bytes);
  auto held = holder.take_lease(span, hold::pinned);
  HAFT_TRY(held);
  HAFT_TRY(
      check_access(held->memory.info, {.origin = held->offset, .span = span, .alignment = element_alignment}, mode));
  if constexpr (!std::same_as<Device, host> && requires { holder.block; }) {
    if (const auto token = holder.block->watch.add_access(mode)) held->pin = pin({token, holder.block.get()});
  }
  return leased_region<Device>{std::move(*held), of, element_bytes};
}

/// `layout` is the tensor's `device_layout`.
template <handle Tensor>
result<leased_region<typename Tensor::device_type>> lease_region(const Tensor& of, geometry layout, access_mode mode) {
  using element_type = typename Tensor::element_type;
  using device_type = typename Tensor::device_type;
  // As a view's holder, so that all roots and views of a device share one instantiation.
  const typename Tensor::storage_type::view::template holder<device_type>& holder = handles::holder(of);
  return lease_region<device_type>(holder, layout, sizeof(element_type), alignof(element_type), mode);
}

/// An open mapping of a block: it holds the lease, and unmaps once.
template <class Device>
class host_scope {
  static_assert(Device::capabilities.maps,
                "haft: the host cannot reach this device's memory, so it cannot be mapped, copied or filled; hand it "
                "to a kernel with haft::use");

 public:
  host_scope() = default;

  static result<host_scope> open(leased_region<Device> region, access_mode mode) {
    const map_request request = region.request(mode);
    const auto base = Device::map(region.memory(), request);
    HAFT_TRY(base);
    return host_scope(std::move(region.held), *base, mode, kept_key<Device>(request.elements));
  }

  static result<host_scope> open_if_leased(result<leased_region<Device>> region, access_mode mode) {
    HAFT_TRY(region);
    return open(std::move(*region), mode);
  }

  /// Takes over a mapping that the device has made, of the block that starts at `base`.
  host_scope(lease<Device> held, std::byte* base, access_mode mode, kept_key<Device> key) noexcept
      : lease_(std::move(held)), data_(base + lease_.offset), mode_(mode), key_(key) {}

  HAFT_DETAIL_SCOPE_INLINE host_scope(host_scope&& other) noexcept
      : lease_(std::move(other.lease_)),
        data_(std::exchange(other.data_, nullptr)),
        mode_(other.mode_),
        key_(other.key_) {}
  host_scope& operator=(host_scope other) noexcept {
    std::swap(lease_, other.lease_);
    std::swap(data_, other.data_);
    std::swap(mode_, other.mode_);
    std::swap(key_, other.key_);
    return *this;
  }
  HAFT_DETAIL_SCOPE_INLINE ~host_scope() { static_cast<void>(end()); }

  /// The element at (0, ..., 0), or null once it has ended.
  std::byte* data() const noexcept { return data_; }
  const typename Device::reference& memory() const noexcept { return lease_.memory; }

  // Inlined, and passing the lease by value, so that the address of a mapping does not escape. If it did, the compiler
  // would have to load the pointer and the strides again after each byte that a loop stores.
  HAFT_DETAIL_SCOPE_INLINE result<void> end() {
    if (std::exchange(data_, nullptr) == nullptr) return {};
    return unmap(std::move(lease_), mode_, key_);
  }

 private:
  static result<void> unmap(lease<Device> held, access_mode mode, kept_key<Device> key) {
    const lease<Device> until_return = std::move(held);
    return key.unmap(until_return.memory, mode);
  }

  lease<Device> lease_;
  std::byte* data_ = nullptr;
  access_mode mode_ = access_mode::read;
  [[no_unique_address]] kept_key<Device> key_;
};

}  // namespace detail
}  // namespace haft
