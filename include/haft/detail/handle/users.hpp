// For devices that must keep the host and their own work apart.
#pragma once

#include <haft/device/device.hpp>

#include <cstddef>

namespace haft::detail {

/// Counts one side's open scopes on a block.
struct users {
  std::size_t readers = 0;
  std::size_t writers = 0;

  bool any() const noexcept { return readers + writers != 0; }
  /// Whether these scopes forbid the other side an access in `mode`. Only reading beside readers is allowed.
  bool exclude(access_mode mode) const noexcept { return writes(mode) ? any() : writers != 0; }

  void enter(access_mode mode) noexcept { ++(writes(mode) ? writers : readers); }
  void leave(access_mode mode) noexcept { --(writes(mode) ? writers : readers); }
};

}  // namespace haft::detail
