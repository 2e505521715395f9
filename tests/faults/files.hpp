// What the process holds of memfds, which stand for dma-bufs.
#pragma once

#include "scenarios.hpp"

#include <haft/dma_buf/dma_buf.hpp>

#include <filesystem>
#include <fstream>
#include <string>

namespace haft::test::faults {

/// Their descriptors and their mappings.
inline int memfd_holds() {
  constexpr std::string_view name = "/memfd:haft";
  int count = 0;
  for (const auto& fd : std::filesystem::directory_iterator("/proc/self/fd")) {
    std::error_code closed;
    count += std::filesystem::read_symlink(fd, closed).native().starts_with(name) ? 1 : 0;
  }
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) count += line.find(name) != std::string::npos ? 1 : 0;
  return count;
}

inline void require_no_memfd() {
  REQUIRE(eventually([] { return memfd_holds() == 0; }));
}

/// The scenario `imports`, with one buffer from a heap and one shared from another's fd.
template <class Device>
void dma_buf_imports(trial& t, const typename Device::context& in) {
  const auto new_buffer = [&] {
    return t.step([] { return dma_buf::heap::memfd().allocate(2 * sizeof(host_frame)); });
  };
  const dma_buf::buffer original = new_buffer();
  const std::array frames{new_buffer(), t.step([&] { return dma_buf::buffer::share(original.fd()); })};
  imports<Device>(t, in, [&](std::size_t nth) { return frames[nth]; });
}

}  // namespace haft::test::faults
