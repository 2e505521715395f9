// What the APIs have in common when they share foreign memory.
#pragma once

#include <haft/detail/base/windows.hpp>
#include <haft/device/device.hpp>

#if !defined(_WIN32)
#include <unistd.h>
#endif

#include <string_view>

namespace haft::detail::gpu {

/// On the other APIs than OpenCL, an import by address counts as `use_host_ptr`, and one by fd as `khr_external`.
enum class import_mechanism { retain, use_host_ptr, arm_import, khr_external, qcom_host_ptr };

/// A way to share foreign memory with a device, and what it asks of that memory.
struct import_route {
  import_mechanism by = import_mechanism::retain;
  std::string_view name{};        ///< As `memory_info::route` gives it.
  std::size_t alignment = 1;      ///< Of the memory's address, beyond what its elements need.
  std::size_t size_multiple = 1;  ///< Of the memory's length.
  std::size_t end_padding = 0;    ///< Bytes that must follow the tensor.
};

inline constexpr std::string_view shareable_route = "opaque fd";

[[gnu::cold]] inline error no_route(std::string_view device, std::string_view kind, std::string_view why) {
  return fail(errc::unsupported, "sharing ", kind, " is unsupported on ", device, ": ", why);
}

/// The error of an import that could not share, with the way out.
[[gnu::cold]] inline error not_shared(const error& cause) {
  return {cause.code(), cause.message() + "; set allow_snapshot to take a read-only snapshot", cause.driver_code()};
}

/// On Arm it can be 16 or 64 KiB.
inline std::size_t page_size() noexcept {
#if defined(_WIN32)
  SYSTEM_INFO system{};
  ::GetSystemInfo(&system);
  return system.dwPageSize;
#else
  return static_cast<std::size_t>(::sysconf(_SC_PAGESIZE));
#endif
}

}  // namespace haft::detail::gpu
