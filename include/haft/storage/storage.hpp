// What a storage policy is: who owns the memory, and for how long.
#pragma once

#include <haft/detail/handle/control_block.hpp>
#include <haft/device/host.hpp>

#include <concepts>
#include <cstdint>

namespace haft {

/// A policy names the `holder` that a handle keeps beside its layout, the policy of its `view`s, and the devices that
/// it `works_on`. A holder can lease its memory, and make the holder of a view `at` an offset in bytes.
template <class S>
concept storage = requires(const typename S::template holder<host>& holder, std::int64_t offset) {
  { S::works_on(device_capabilities{}) } -> std::same_as<bool>;
  { S::is_root } -> std::convertible_to<bool>;
  { holder.take_lease(detail::reach{}, detail::hold::pinned) } -> std::same_as<result<detail::lease<host>>>;
  { holder.at(offset) } -> std::same_as<typename S::view::template holder<host>>;
  { holder.context() } -> std::same_as<result<host::context>>;
  { holder.has_memory() } -> std::same_as<bool>;
};

}  // namespace haft
