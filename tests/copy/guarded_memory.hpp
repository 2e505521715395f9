// Memory in which a stray access faults at once.
#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <cstddef>
#include <cstdlib>
#include <span>

namespace haft::test {

/// `bytes` of memory between two pages that cannot be touched, up against the one or the other.
class guarded_memory {
 public:
  guarded_memory(std::size_t bytes, bool against_end)
      : mapped_((bytes + page() - 1) / page() * page() + 2 * page()),
        base_(static_cast<std::byte*>(
            mmap(nullptr, mapped_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0))) {
    if (base_ == MAP_FAILED) std::abort();
    forbid(base_);
    forbid(base_ + mapped_ - page());
    bytes_ = {against_end ? base_ + mapped_ - page() - bytes : base_ + page(), bytes};
  }
  guarded_memory(const guarded_memory&) = delete;
  guarded_memory& operator=(const guarded_memory&) = delete;
  ~guarded_memory() { munmap(base_, mapped_); }

  static std::size_t page() { return static_cast<std::size_t>(sysconf(_SC_PAGESIZE)); }

  /// Makes the page at this address a guard too.
  static void forbid(std::byte* address) {
    if (mprotect(address, page(), PROT_NONE) != 0) std::abort();
  }

  std::span<std::byte> bytes() const { return bytes_; }
  /// The bytes and the rest of their pages.
  std::span<std::byte> pages() const { return {base_ + page(), mapped_ - (2 * page())}; }

 private:
  std::size_t mapped_;
  std::byte* base_;
  std::span<std::byte> bytes_;
};

}  // namespace haft::test
