// What a device, or the caller's own memory, asks of a group's plan.
#pragma once

#include <haft/access/scope.hpp>
#include <haft/memory/plan.hpp>

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <span>
#include <string_view>
#include <utility>

namespace haft::detail {

inline error beyond_device(const arena_limits& limits, std::string_view finding) {
  return fail(errc::out_of_memory, "the arena is larger than the device's largest allocation, ", limits.max_bytes,
              " bytes; split the group (", finding, ")");
}

inline result<void> check_within(const arena_limits& limits, const arena_plan& plan) {
  if (plan.arena_bytes <= limits.max_bytes) return {};
  return beyond_device(limits, join("it has ", plan.arena_bytes));
}

inline result<arena_plan> plan_within(const arena_limits& limits, std::span<const buffer_request> requests,
                                      plan_options options) {
  const bool device_limits = limits.max_bytes < options.capacity;
  options.capacity = std::min(options.capacity, limits.max_bytes);
  auto made = plan_arena(requests, options);
  if (made || !device_limits) return made;
  const errc code = made.error().code();
  if (code != errc::does_not_fit && code != errc::budget_exhausted) return made;
  return beyond_device(limits, made.error().message());
}

/// Holds the caller's arena in place.
template <class T, class Layout, class Storage, class Device>
result<lease<Device>> lease_arena(const tensor<T, Layout, Storage, Device>& arena,
                                  [[maybe_unused]] const typename Device::context& context) {
  if (!arena.is_dense()) return fail(errc::invalid_argument, "an arena must be dense, got strides ", arena.strides());
  if constexpr (std::equality_comparable<typename Device::context>) {
    if (const auto its = arena.context(); its && *its != context) {
      return fail(errc::invalid_argument, "the arena was made in another context than the group");
    }
  }
  lease<Device> held;
  if (!arena.empty()) {
    const auto layout = device_layout<T>(arena.layout());
    auto region = lease_region(arena, layout.view(), access_mode::read_write);
    HAFT_TRY(region);
    held = std::move(region->held);
  }
  return held;
}

template <class Device>
result<void> check_arena(const arena_plan& plan, const lease<Device>& arena, std::size_t bytes) {
  if (bytes < plan.arena_bytes)
    return fail(errc::too_small, "the arena needs ", plan.arena_bytes, " bytes, got ", bytes);
  const std::size_t found = arena.memory.info.alignment_at(arena.offset);
  if (plan.arena_bytes == 0 || found >= plan.alignment) return {};
  return fail(errc::misaligned, "the arena needs an alignment of ", plan.alignment, " bytes, got ", found);
}

}  // namespace haft::detail
