// The process's mappings, from /proc/self/maps.
#pragma once

#include <array>
#include <cinttypes>
#include <cstdio>
#include <cstdlib>
#include <string_view>

namespace haft::test {

/// One line of that file.
struct mapped_range {
  std::size_t begin = 0;
  std::size_t end = 0;
  std::array<char, 5> permissions{};  ///< Such as "rw-s".
  std::size_t offset = 0;
  std::uint64_t inode = 0;
  std::string_view path{};
};

/// Calls `visit` with each mapping that ends after `address`, lowest first, for as long as it returns true. It reads
/// with the C library, since some tests do this thousands of times and an instrumented stream is slow.
void for_each_mapping(std::size_t address, auto visit) {
  std::FILE* const maps = std::fopen("/proc/self/maps", "r");
  if (maps == nullptr) std::abort();
  char line[8192];  // NOLINT(modernize-avoid-c-arrays)
  while (std::fgets(line, sizeof line, maps) != nullptr) {
    char* rest = nullptr;
    const auto begin = static_cast<std::size_t>(std::strtoull(line, &rest, 16));
    const auto end = static_cast<std::size_t>(std::strtoull(rest + 1, &rest, 16));
    if (end <= address) continue;
    mapped_range found{begin, end};
    int path_at = 0;
    std::sscanf(rest, "%4s %zx %*s %" SCNu64 " %n", found.permissions.data(), &found.offset, &found.inode, &path_at);
    found.path = rest + path_at;
    if (!visit(found)) break;
  }
  std::fclose(maps);
}

/// What the name of each memfd that haft makes starts with.
inline constexpr std::string_view haft_memfd = "/memfd:haft";

inline int memfd_mappings() {
  int count = 0;
  for_each_mapping(0, [&](const mapped_range& each) {
    count += each.path.starts_with(haft_memfd) ? 1 : 0;
    return true;
  });
  return count;
}

}  // namespace haft::test
