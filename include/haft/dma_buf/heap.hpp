// Where new dma-bufs come from.
#pragma once

#include <haft/dma_buf/buffer.hpp>

#include <linux/dma-heap.h>

#include <limits>
#include <string>
#include <utility>

namespace haft::dma_buf {

/// Names a DMA heap, or stands for memfds. It holds nothing open.
class heap {
 public:
  /// The system heap.
  heap() = default;

  /// One of /dev/dma_heap, such as "linux,cma". A name that has "uncached" in it gives `caching::uncached` buffers.
  explicit heap(std::string name) : name_(std::move(name)) {}

  /// Memfds, sealed against shrinking. They need no device, and can be shared with another process but not with a GPU.
  static heap memfd() {
    heap anonymous("memfd");
    anonymous.is_memfd_ = true;
    return anonymous;
  }

  const std::string& name() const noexcept { return name_; }

  /// A new, zeroed, writable buffer.
  result<buffer> allocate(std::size_t bytes) const {
    if (bytes == 0 || std::cmp_greater(bytes, std::numeric_limits<off_t>::max())) {
      return detail::fail(errc::invalid_argument, "cannot allocate a dma-buf of ", bytes, " bytes");
    }
    // The system heap would go on taking pages until the kernel had killed every process.
    const std::int64_t memory = std::int64_t{::sysconf(_SC_PHYS_PAGES)} * ::sysconf(_SC_PAGESIZE);
    if (memory > 0 && std::cmp_greater(bytes, memory)) {
      return detail::fail(errc::out_of_memory, bytes, " bytes are more than the machine's memory, ", memory);
    }
    auto fd = is_memfd_ ? create_memfd(bytes) : create_dma_buf(bytes);
    HAFT_TRY(fd);
    auto made =
        buffer::adopt(fd->get(), name_.find("uncached") == std::string::npos ? caching::write_back : caching::uncached);
    if (made) fd->release();
    return made;
  }

  friend bool operator==(const heap&, const heap&) = default;

 private:
  static result<detail::sys::unique_fd> create_memfd(std::size_t bytes) {
    detail::sys::unique_fd fd(::memfd_create("haft", MFD_CLOEXEC | MFD_ALLOW_SEALING));
    if (fd.get() < 0 || ::ftruncate(fd.get(), static_cast<off_t>(bytes)) != 0 ||
        ::fcntl(fd.get(), F_ADD_SEALS, F_SEAL_SHRINK) != 0) {
      return detail::sys::last_error("making a memfd");
    }
    return fd;
  }

  result<detail::sys::unique_fd> create_dma_buf(std::size_t bytes) const {
    if (name_.empty() || name_.find('/') != std::string::npos) {
      return detail::fail(errc::invalid_argument, "\"", name_,
                          R"(" is not the name of a heap; give one such as "system")");
    }
    const std::string path = "/dev/dma_heap/" + name_;
    const detail::sys::unique_fd device(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
    if (const int number = errno; device.get() < 0) {
      return error(errc::no_device,
                   detail::join("cannot open ", path, ": ", std::generic_category().message(number),
                                "; where there is no DMA heap, dma_buf::heap::memfd() serves the host"),
                   number);
    }
    dma_heap_allocation_data request{.len = bytes, .fd = 0, .fd_flags = O_RDWR | O_CLOEXEC, .heap_flags = 0};
    HAFT_TRY(detail::sys::control(detail::join("allocating ", bytes, " bytes from ", path), device.get(),
                                  DMA_HEAP_IOCTL_ALLOC, request));
    return detail::sys::unique_fd(static_cast<int>(request.fd));
  }

  std::string name_ = "system";
  bool is_memfd_ = false;
};

}  // namespace haft::dma_buf
