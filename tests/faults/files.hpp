// What the process holds of memfds, which stand for dma-bufs.
#pragma once

#include "scenarios.hpp"
#include "support/process_maps.hpp"

#include <haft/dma_buf/dma_buf.hpp>

#include <filesystem>

namespace haft::test::faults {

/// Their descriptors and their mappings.
inline int memfd_holds() {
  int count = memfd_mappings();
  for (const auto& fd : std::filesystem::directory_iterator("/proc/self/fd")) {
    std::error_code closed;
    count += std::filesystem::read_symlink(fd, closed).native().starts_with(haft_memfd) ? 1 : 0;
  }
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
  const std::array both{new_buffer(), t.step([&] { return dma_buf::buffer::share(original.fd()); })};
  imports<any>(t, erased<Device>(t, in), [&](std::size_t nth) { return calls_of<Device>::erase_source(both[nth]); });
}

/// An NV12 frame is imported, and a crop of it is copied to a frame that is allocated on `To`.
template <class From, class To>
void frame_crop(trial& t, const typename From::context& from, const typename To::context& to) {
  const auto nv12 = [](std::int64_t side) {
    return dma_buf::contiguous_frame(dma_buf::pixel_format::nv12, side, side);
  };
  const auto file = t.step([] { return dma_buf::heap::memfd().allocate(sizeof(host_frame)); });
  const auto source = t.step(
      [&] { return dma_buf::import_frame<std::uint8_t, From>(from, file, *nv12(8), {.on_release = t.callback(0)}); },
      [&] { t.expect(t.runs_of(0) == 0); });
  write(t, source.y(), counting);
  write(t, source.u(), slope{100, 10, 1});
  write(t, source.v(), slope{200, 10, 1});
  const auto destination = t.step([&] { return dma_buf::allocate_frame<std::uint8_t, To>(to, *nv12(4)); });
  t.step([&] { return copy(*source.crop({2, 4, 4, 4}), destination); });
  expect_values(t, destination.y(), slope{42, 10, 1});
  expect_values(t, destination.u(), slope{121, 10, 1});
  expect_values(t, destination.v(), slope{221, 10, 1});
}

}  // namespace haft::test::faults
