// A storage policy and its holder, as values.
#pragma once

#include <haft/memory/pooled.hpp>
#include <haft/storage/tensor.hpp>

#include <array>
#include <memory>
#include <string_view>

namespace haft {

/// A storage policy as a value.
enum class storage_kind : std::uint8_t { owned, imported, pooled, sub_view, passthrough };

constexpr std::string_view name_of(storage_kind kind) noexcept {
  constexpr std::array<std::string_view, 5> names{"owned", "imported", "pooled", "sub_view", "passthrough"};
  return static_cast<std::size_t>(kind) < names.size() ? names[static_cast<std::size_t>(kind)] : "an unknown storage";
}

namespace detail {

template <class Storage>
constexpr storage_kind kind_of() noexcept {
  if constexpr (std::same_as<Storage, owned>) return storage_kind::owned;
  if constexpr (std::same_as<Storage, imported>) return storage_kind::imported;
  if constexpr (std::same_as<Storage, pooled>) return storage_kind::pooled;
  return std::same_as<typename Storage::view, passthrough> ? storage_kind::passthrough : storage_kind::sub_view;
}

/// A passthrough has no control block, so an `any_tensor` of one keeps the device's reference here.
template <class Reference>
struct borrowed_block : root_state {
  explicit borrowed_block(const Reference& given) noexcept : memory(given) {}

  const Reference memory;
};

/// The holder of any storage on any device.
struct any_holder {
  std::shared_ptr<root_state> block;  // a `borrowed_block` for a passthrough, and else a `control_block`
  std::int64_t offset = 0;
  storage_kind kind = storage_kind::sub_view;

  bool is_borrowed() const noexcept { return kind == storage_kind::passthrough; }
  bool is_root() const noexcept { return kind < storage_kind::sub_view; }
};

template <class Storage, class Device>
typename Storage::template holder<Device> typed_holder(const any_holder& from) {
  if constexpr (std::same_as<Storage, passthrough>) {
    const auto& memory = static_cast<const borrowed_block<typename Device::reference>&>(*from.block).memory;
    if constexpr (Device::capabilities.addressable) {
      return {memory.data + from.offset};
    } else {
      return {memory, from.offset};
    }
  } else {
    typename Storage::template holder<Device> made;
    made.block = std::static_pointer_cast<control_block<Device>>(from.block);
    made.offset = from.offset;
    return made;
  }
}

}  // namespace detail
}  // namespace haft
