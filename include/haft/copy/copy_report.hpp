// What a copy would do, as `explain_copy` tells it.
#pragma once

#include <haft/core/error.hpp>

#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <string>

namespace haft {

/// A pass reads and writes every element once. A transfer between the host and a device is not counted as one.
struct copy_report {
  int host_passes = 0;
  int device_passes = 0;
  bool host_converts = false;
  bool device_converts = false;
  bool is_vectorised = true;  ///< Whether every pass moves and converts whole vectors, and not single elements.
  std::size_t tasks = 1;      ///< The most that a pass on the host gives to the executor.
  int mappings = 0;           ///< How many of the two tensors are mapped, so that the host can reach them.

  std::uint64_t temporary_bytes = 0;  ///< Where elements are set aside, as they are if the two tensors overlap.
  std::uint64_t staged_bytes = 0;     ///< The buffers that a transfer passes through, on both sides of the bus.
  std::uint64_t bus_bytes = 0;        ///< What the drivers move between the host and a device, in both directions.

  /// False if a device from another library is asked to copy, and does not say how. Its part is then missing.
  bool is_complete = true;

  /// For a device's hook. It is also how the host's passes are counted.
  void add_pass(bool on_host, bool converts, bool in_vectors) noexcept {
    ++(on_host ? host_passes : device_passes);
    (on_host ? host_converts : device_converts) |= converts;
    is_vectorised &= in_vectors;
  }

  /// One line, such as "1 pass on the device, vectorised; the device converts; 6220800 bytes staged; 6220800 bytes
  /// cross the bus". What is zero is left out.
  [[gnu::cold]] std::string to_string() const {
    std::string line;
    const auto add = [&line](const char* separator, const auto&... parts) {
      line += detail::join(line.empty() ? "" : separator, parts...);
    };
    const auto passes = [](int count) { return count == 1 ? " pass" : " passes"; };
    if (host_passes != 0) add("", host_passes, passes(host_passes), " on the host");
    if (tasks > 1) add(" ", "in ", tasks, " tasks");
    if (device_passes != 0) add(" and ", device_passes, passes(device_passes), " on the device");
    if (!line.empty()) add(", ", is_vectorised ? "vectorised" : "not vectorised");
    if (host_converts) add("; ", "the host converts");
    if (device_converts) add("; ", "the device converts");
    if (mappings != 0) add("; ", mappings, mappings == 1 ? " tensor is mapped" : " tensors are mapped");
    if (temporary_bytes != 0) add("; ", temporary_bytes, " bytes in a temporary");
    if (staged_bytes != 0) add("; ", staged_bytes, " bytes staged");
    if (bus_bytes != 0) add("; ", bus_bytes, " bytes cross the bus");
    if (!is_complete) add("; ", "a device copies in a way that it does not explain");
    return line.empty() ? "nothing to do" : line;
  }

  template <class Traits>
  friend std::basic_ostream<char, Traits>& operator<<(std::basic_ostream<char, Traits>& out, const copy_report& of) {
    return out << of.to_string();
  }
  friend bool operator==(const copy_report&, const copy_report&) = default;
};

}  // namespace haft
