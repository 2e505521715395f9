// The test's side of the host and of dma-bufs. subject_on.hpp says what a kit is.
#pragma once

#include "subject_on.hpp"
#include "support/test.hpp"

#ifdef __linux__
#include <haft/dma_buf/dma_buf.hpp>
#endif

namespace haft::test::model {

auto& nth(auto& list, int index) { return list[static_cast<std::size_t>(index)]; }

/// The part of a native buffer that a use has, in bytes.
struct used_range {
  std::int64_t begin = 0;
  std::int64_t bytes = sizeof(value);
  std::int64_t origin = 0;  // in values from `begin`

  explicit used_range(const auto& used) {
    for (std::size_t axis = 0; axis < 3; ++axis) {
      const std::int64_t reach = (used.extent(axis) - 1) * used.stride(axis);
      origin -= std::min<std::int64_t>(reach, 0);
      bytes += std::abs(reach) * std::int64_t{sizeof(value)};
    }
    begin = used.byte_offset() - (origin * std::int64_t{sizeof(value)});
  }
};

/// For a device with no queue, which shares whatever it imports.
struct immediate {
  static void allow_sharing(bool /*allowed*/) {}
  static result<void> finish() { return {}; }
};

/// Whole pages of host memory.
class foreign_pages {
 public:
  void add_foreign(std::span<const value> contents) {
    blocks_.push_back(haft::allocate<value>(dense_nd<1>{contents.size()}, {.alignment = 4096}).value());
    const auto mapped = map(blocks_.back(), access::write).value();
    std::copy(contents.begin(), contents.end(), spans_.emplace_back(mapped.data(), contents.size()).begin());
  }
  std::span<value> source(int foreign) const { return nth(spans_, foreign); }
  void peek(int foreign, std::span<value> start) const {
    std::copy_n(source(foreign).begin(), start.size(), start.begin());
  }

 private:
  std::vector<tensor<value, dense_nd<1>>> blocks_;
  std::vector<std::span<value>> spans_;
};

struct host_kit : immediate, foreign_pages {
  using device = host;
  host::context context;

  static std::vector<value> read(const auto& used) { return gather(used.native(), used.layout()); }
  static void write(const auto& used, value first) { scatter(used.native(), used.layout(), first); }
};

#ifdef __linux__

/// A callback may call it, on any thread, so it cannot assert.
inline void transfer(auto call, int fd, auto values, std::int64_t offset) {
  if (std::cmp_not_equal(call(fd, values.data(), values.size_bytes(), static_cast<off_t>(offset)),
                         values.size_bytes())) {
    std::perror("reading or writing a memfd");
    std::abort();
  }
}

class foreign_memfds {
 public:
  void add_foreign(std::span<const value> contents) {
    buffers_.push_back(dma_buf::heap::memfd().allocate(contents.size_bytes()).value());
    transfer(pwrite, buffers_.back().fd(), contents, 0);
  }
  const dma_buf::buffer& source(int foreign) const { return nth(buffers_, foreign); }
  void peek(int foreign, std::span<value> start) const { transfer(pread, source(foreign).fd(), start, 0); }

 private:
  std::vector<dma_buf::buffer> buffers_;
};

struct dma_buf_kit : immediate, foreign_memfds {
  using device = dma_buf::memory;
  dma_buf::heap context = dma_buf::heap::memfd();

  static std::vector<value> read(const auto& used) {
    const used_range range(used);
    return gather(fetch(used.native(), range).data() + range.origin, used.layout());
  }
  static void write(const auto& used, value first) {
    const used_range range(used);
    std::vector<value> values = fetch(used.native(), range);
    scatter(values.data() + range.origin, used.layout(), first);
    transfer(pwrite, used.native(), std::span(values), range.begin);
  }

 private:
  static std::vector<value> fetch(int fd, const used_range& range) {
    std::vector<value> values(static_cast<std::size_t>(range.bytes) / sizeof(value));
    transfer(pread, fd, std::span(values), range.begin);
    return values;
  }
};

#endif

}  // namespace haft::test::model
