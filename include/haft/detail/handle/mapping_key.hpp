// Tells a device which of a block's mappings has ended.
#pragma once

#include <haft/device/device.hpp>

#include <cstdint>

namespace haft::detail {

/// A hash of a mapping's elements.
enum class mapping_key : std::uint64_t {};

inline mapping_key hash_of(const element_set& elements) noexcept {
  std::uint64_t hash = elements.element_bytes;
  const auto mix = [&](std::int64_t value) {
    hash = (hash ^ static_cast<std::uint64_t>(value)) * 0x9E3779B97F4A7C15U;
    hash ^= hash >> 29U;
  };
  mix(0);
  mix(elements.offset);
  for (const std::int64_t extent : elements.layout.extents) mix(extent);
  for (const std::int64_t stride : elements.layout.strides) mix(stride);
  return mapping_key{hash};
}

/// A device asks for the key by taking it as a third argument of `unmap`.
template <class Device>
concept takes_mapping_key =
    requires(const typename Device::reference& memory) { Device::unmap(memory, access_mode{}, mapping_key{}); };

template <class Device>
result<void> unmap_with_key(const typename Device::reference& memory, access_mode mode,
                            [[maybe_unused]] mapping_key key) {
  if constexpr (takes_mapping_key<Device>) {
    return Device::unmap(memory, mode, key);
  } else {
    return Device::unmap(memory, mode);
  }
}

/// Holds the key for a device that takes it, and is empty for any other.
template <class Device>
struct kept_key {
  kept_key() = default;
  explicit kept_key(const element_set& /*elements*/) noexcept {}

  static result<void> unmap(const typename Device::reference& memory, access_mode mode) {
    return Device::unmap(memory, mode);
  }
};

template <takes_mapping_key Device>
struct kept_key<Device> {
  mapping_key key{};

  kept_key() = default;
  explicit kept_key(const element_set& elements) noexcept : key(hash_of(elements)) {}

  result<void> unmap(const typename Device::reference& memory, access_mode mode) const {
    return Device::unmap(memory, mode, key);
  }
};

}  // namespace haft::detail
