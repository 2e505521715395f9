// What the kernel knows of the fds and addresses that an application imports.
#pragma once

#include "../support/process_maps.hpp"
#include "driver.hpp"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

namespace haft::test::layer {

/// An fd that is a dma-buf, or a memfd standing for one. Does not own it.
struct buffer_file {
  int fd = -1;
  std::uint64_t inode = 0;
  std::size_t size = 0;
  bool writable = false;

  /// False if the number has been closed, or now names another file.
  bool still_open() const {
    struct stat status{};
    return fstat(fd, &status) == 0 && status.st_ino == inode;
  }
};

inline buffer_file examine_file(int fd, cl_int error_if_unfit) {
  struct stat status{};
  struct statfs system{};
  decline_unless(fstat(fd, &status) == 0 && fstatfs(fd, &system) == 0, error_if_unfit, "fd ", fd, " is not open");
  const int seals = fcntl(fd, F_GET_SEALS);
  decline_unless(system.f_type == DMA_BUF_MAGIC || seals >= 0, error_if_unfit, "fd ", fd,
                 " is neither a dma-buf nor a memfd");
  const bool sealed = seals >= 0 && (seals & (F_SEAL_WRITE | F_SEAL_FUTURE_WRITE)) != 0;
  return {fd, status.st_ino, static_cast<std::size_t>(status.st_size),
          (fcntl(fd, F_GETFL) & O_ACCMODE) == O_RDWR && !sealed};
}

/// The device's view of a file: a mapping that the application knows nothing of.
class file_mapping {
 public:
  file_mapping(const buffer_file& file, std::size_t size)
      : address_(mmap(nullptr, size, file.writable ? PROT_READ | PROT_WRITE : PROT_READ, MAP_SHARED, file.fd, 0)),
        size_(size) {
    decline_unless(address_ != MAP_FAILED, CL_OUT_OF_RESOURCES, "fd ", file.fd, " can't be mapped");
  }
  file_mapping(const file_mapping&) = delete;
  file_mapping& operator=(const file_mapping&) = delete;
  ~file_mapping() { munmap(address_, size_); }

  void* address() const { return address_; }

 private:
  void* address_;
  std::size_t size_;
};

inline byte_range addresses(const void* start, std::size_t size) {
  return {reinterpret_cast<std::uintptr_t>(start), size};
}

/// What lies behind a range of addresses.
struct host_pages {
  bool mapped = false;
  bool writable = true;
  bool of_dma_buf = false;  ///< Some of them map a dma-buf, or a memfd standing for one.
  std::uint64_t inode = 0;  ///< The file at the first address, and the offset in it.
  std::size_t file_offset = 0;
};

inline host_pages examine_pages(byte_range range) {
  host_pages pages;
  std::size_t covered = range.offset;
  for_each_mapping(covered, [&](const mapped_range& next) {
    if (covered >= range.end() || next.begin > covered || next.permissions[0] != 'r') return false;
    if (covered == range.offset) {
      pages.inode = next.inode;
      pages.file_offset = next.offset + (covered - next.begin);
    }
    pages.writable = pages.writable && next.permissions[1] == 'w';
    pages.of_dma_buf = pages.of_dma_buf || next.path.starts_with("/dmabuf:") || next.path.starts_with("/memfd:");
    covered = next.end;
    return true;
  });
  pages.mapped = covered >= range.end();
  return pages;
}

}  // namespace haft::test::layer
