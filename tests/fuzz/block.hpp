// Memory for the targets' tensors.
#pragma once

#include "input.hpp"

#include <sys/mman.h>

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <new>
#include <span>

namespace haft::fuzz {

/// A small one ends exactly where a sanitizer watches. A large one is only address space. Either starts `skew` bytes
/// after a multiple of `alignment`. It is empty if so much cannot be had.
class block {
 public:
  static constexpr std::size_t small = 1 << 14;
  static constexpr std::size_t alignment = 256;

  explicit block(wide bytes, std::size_t skew = 0) : skew_(skew) {
    if (bytes < 0 || bytes > most_bytes) return;
    const std::size_t total = bytes.as<std::size_t>() + skew;
    void* const start = bytes <= small ? ::operator new(total, std::align_val_t{alignment})
                                       : ::mmap(nullptr, total, PROT_READ | PROT_WRITE,
                                                MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (start == MAP_FAILED) return;
    bytes_ = {static_cast<std::byte*>(start) + skew, total - skew};
    if (size() <= small) std::memset(data(), 0xFF, size());
  }
  block(const block&) = delete;
  block& operator=(const block&) = delete;
  ~block() {
    if (size() > small) {
      ::munmap(data() - skew_, size() + skew_);
    } else if (data() != nullptr) {
      ::operator delete(data() - skew_, std::align_val_t{alignment});
    }
  }

  std::byte* data() const { return bytes_.data(); }
  std::size_t size() const { return bytes_.size(); }
  std::byte* at(wide offset) const { return data() + offset.as<std::ptrdiff_t>(); }
  template <class T>
  std::span<T> as() const {
    return {reinterpret_cast<T*>(data()), size() / sizeof(T)};
  }
  bool is_aligned(wide offset, std::size_t to) const {
    return (offset + reinterpret_cast<std::uintptr_t>(data())).as<std::uint64_t>() % to == 0;
  }

 private:
  std::size_t skew_;
  std::span<std::byte> bytes_;
};

}  // namespace haft::fuzz
