// Maps a GGUF file, and lists the tensors in it.
#pragma once

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdint>
#include <cstring>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>
#include <system_error>
#include <vector>

namespace example {

using file_bytes = std::span<const std::uint8_t>;

struct gguf_tensor {
  std::string name;
  std::vector<std::int64_t> extents;  ///< The outermost first, which is the reverse of the file's order.
  std::uint32_t type = 0;
  std::uint64_t offset = 0;  ///< From the start of the data.
};

/// It reads versions 2 and 3, and throws for any other file.
class gguf_file {
 public:
  explicit gguf_file(const std::string& path) {
    map(path);
    if (take<std::uint32_t>() != 0x46554747 || take<std::uint32_t>() / 2 != 1) {
      throw std::runtime_error(path + " is no little-endian GGUF file of version 2 or 3");
    }
    const auto tensor_count = take<std::uint64_t>();
    std::uint32_t alignment = 32;
    for (auto left = take<std::uint64_t>(); left != 0; --left) {
      const bool is_alignment = take_string() == "general.alignment";
      const auto type = take<std::uint32_t>();
      is_alignment&& type == 4 ? static_cast<void>(alignment = take<std::uint32_t>()) : skip_values(type, 1, 0);
    }
    while (tensors.size() < tensor_count) {
      gguf_tensor& next = tensors.emplace_back(gguf_tensor{take_string(), {}});
      const auto rank = take<std::uint32_t>();
      if (rank == 0 || rank > 4) throw std::runtime_error(next.name + " has " + std::to_string(rank) + " axes");
      while (next.extents.size() < rank) next.extents.insert(next.extents.begin(), take<std::int64_t>());
      next.type = take<std::uint32_t>();
      next.offset = take<std::uint64_t>();
    }
    if (alignment == 0) throw std::runtime_error("the file has an alignment of 0");
    const auto header_bytes = static_cast<std::size_t>(rest_.data() - mapping_.get());
    if (!tensors.empty()) take_bytes((alignment - (header_bytes % alignment)) % alignment);
  }

  std::vector<gguf_tensor> tensors;

  /// The bytes of all the tensors.
  file_bytes data() const { return rest_; }

 private:
  void map(const std::string& path) {
    const int file = ::open(path.c_str(), O_RDONLY | O_CLOEXEC);
    if (file < 0) throw std::system_error(errno, std::generic_category(), path);
    const auto size = static_cast<std::size_t>(::lseek(file, 0, SEEK_END));
    void* const address = ::mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file, 0);
    const int cause = errno;
    ::close(file);
    if (address == MAP_FAILED) throw std::system_error(cause, std::generic_category(), "cannot map " + path);
    mapping_.reset(static_cast<std::uint8_t*>(address), [size](std::uint8_t* start) { ::munmap(start, size); });
    rest_ = {mapping_.get(), size};
  }

  file_bytes take_bytes(std::uint64_t count, std::size_t size = 1) {
    if (count > rest_.size() / size) throw std::runtime_error("the file ends within its header");
    const file_bytes taken = rest_.first(static_cast<std::size_t>(count) * size);
    rest_ = rest_.subspan(taken.size());
    return taken;
  }

  template <class T>
  T take() {
    T value{};
    std::memcpy(&value, take_bytes(sizeof value).data(), sizeof value);
    return value;
  }

  std::string take_string() {
    const file_bytes letters = take_bytes(take<std::uint64_t>());
    return {letters.begin(), letters.end()};
  }

  // NOLINTNEXTLINE(misc-no-recursion): an array may hold arrays
  void skip_values(std::uint32_t type, std::uint64_t count, int depth) {
    constexpr std::uint32_t string = 8;
    constexpr std::array<std::size_t, 13> sizes{1, 1, 2, 2, 4, 4, 4, 1, 0, 0, 8, 8, 8};
    if (type >= sizes.size() || depth > 8) throw std::runtime_error("the file has a value of an unknown type");
    if (sizes[type] != 0) take_bytes(count, sizes[type]);
    for (; sizes[type] == 0 && count != 0; --count) {
      if (type == string) {
        take_bytes(take<std::uint64_t>());
      } else {
        const auto inner = take<std::uint32_t>();
        skip_values(inner, take<std::uint64_t>(), depth + 1);
      }
    }
  }

  std::shared_ptr<std::uint8_t> mapping_;
  file_bytes rest_;
};

}  // namespace example
