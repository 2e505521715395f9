// Moves elements between a tensor and a .npy file. It uses no copy kernel, so a program needs to link none.
#pragma once

#include <haft/detail/interop/file.hpp>
#include <haft/detail/interop/npy_header.hpp>
#include <haft/runtime/access.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <filesystem>
#include <span>
#include <string>
#include <vector>

namespace haft::detail::npy {

/// Goes through a layout in row-major order, a buffer's worth of elements at a time.
class element_stream {
 public:
  element_stream(geometry layout, std::size_t element_bytes)
      : axes_(any_axes::of(layout).all),
        size_(element_bytes),
        left_(static_cast<std::size_t>(layout.count())),
        buffer_(std::min<std::size_t>(left_, std::size_t{1} << 16) * element_bytes) {}

  /// Room for the next elements. It is empty after the last.
  std::span<char> next() noexcept { return std::span(buffer_).first(std::min(buffer_.size(), left_ * size_)); }

  /// Passes those elements. `move(offset, buffered, bytes)` gets each run of them, and its offset in bytes from the
  /// element at (0, ..., 0).
  void advance(const auto& move) noexcept {
    constexpr std::size_t last = max_rank - 1;
    for (std::span<char> room = next(); !room.empty();) {
      const auto rest_of_row = static_cast<std::size_t>(axes_.extents[last] - at_[last]);
      const std::size_t count = axes_.strides[last] == 1 ? std::min(rest_of_row, room.size() / size_) : 1;
      move(static_cast<std::ptrdiff_t>(offset_ * to_index(size_)), room.data(), count * size_);
      room = room.subspan(count * size_);
      left_ -= count;
      step(last, to_index(count));
      for (std::size_t axis = last; axis > 0 && at_[axis] == axes_.extents[axis]; --axis) {
        step(axis, -at_[axis]);
        step(axis - 1, 1);
      }
    }
  }

 private:
  /// It wraps, since an axis of extent 1 may have any stride.
  void step(std::size_t axis, std::int64_t by) noexcept {
    at_[axis] += by;
    offset_ = plus(offset_, times(by, axes_.strides[axis]));
  }

  axes<max_rank> axes_;
  values<max_rank> at_{};
  std::int64_t offset_ = 0;
  std::size_t size_;
  std::size_t left_;
  std::vector<char> buffer_;
};

inline result<void> write_elements(const file& out, const char* origin, geometry layout, std::size_t element_bytes) {
  if (layout.is_dense()) return out.write({origin, static_cast<std::size_t>(layout.count()) * element_bytes});
  element_stream elements(layout, element_bytes);
  for (std::span<char> part = elements.next(); !part.empty(); part = elements.next()) {
    elements.advance(
        [&](std::ptrdiff_t offset, char* to, std::size_t bytes) { std::memcpy(to, origin + offset, bytes); });
    HAFT_TRY(out.write(part));
  }
  return {};
}

inline result<void> read_elements(const file& in, std::uint64_t from, char* origin, geometry layout,
                                  std::size_t element_bytes) {
  if (layout.is_dense()) return in.read(from, {origin, static_cast<std::size_t>(layout.count()) * element_bytes});
  element_stream elements(layout, element_bytes);
  for (std::span<char> part = elements.next(); !part.empty(); from += part.size(), part = elements.next()) {
    HAFT_TRY(in.read(from, part));
    elements.advance(
        [&](std::ptrdiff_t offset, const char* read, std::size_t bytes) { std::memcpy(origin + offset, read, bytes); });
  }
  return {};
}

inline result<void> save(const std::filesystem::path& path, const any_tensor& source) {
  HAFT_TRY_ASSIGN(const std::string start, header_for(source.type(), source.extents()));
  auto mapped = haft::map(source, access::read);
  HAFT_TRY(mapped);
  return replace_file(path, [&](const file& out) -> result<void> {
    HAFT_TRY(out.write(start));
    HAFT_TRY(write_elements(out, static_cast<const char*>(mapped->data()), {source.extents(), source.strides()},
                            size_of(source.type())));
    return mapped->end();
  });
}

inline result<header> header_of(const file& in) {
  HAFT_TRY_ASSIGN(const std::uint64_t bytes, in.size());
  return read_header(bytes, [&](std::uint64_t offset, std::span<char> to) { return in.read(offset, to); });
}

inline result<any_tensor> load(const std::filesystem::path& path, const allocate_options& options) {
  HAFT_TRY_ASSIGN(const file in, file::open(path));
  HAFT_TRY_ASSIGN(const header found, header_of(in));
  HAFT_TRY_ASSIGN(any_tensor made, haft::allocate(found.info, options));
  HAFT_TRY_ASSIGN(const auto mapped, haft::map(made, access::write));
  const std::span<char> bytes(static_cast<char*>(mapped.data()), found.data_bytes);
  const std::size_t size = size_of(made.type());

  any_axes order = infos::axes(found.info);
  if (found.is_fortran) {
    std::ranges::reverse(order.extents());
    std::ranges::reverse(order.strides());
  }
  HAFT_TRY(read_elements(in, found.data_offset, bytes.data(), order.view(), size));
  for (std::size_t at = 0; found.is_swapped && at < bytes.size(); at += size)
    std::ranges::reverse(bytes.subspan(at, size));
  // To NumPy any byte but 0 is true, and a bool may only be 0 or 1.
  if (made.type() == dtype::boolean) std::ranges::replace_if(bytes, [](char byte) { return byte != 0; }, '\1');
  return made;
}

inline result<any_tensor> map(const std::filesystem::path& path) {
  HAFT_TRY_ASSIGN(const file in, file::open(path));
  HAFT_TRY_ASSIGN(const header found, header_of(in));
  if (found.is_swapped) return fail(errc::unsupported, "its byte order is not this machine's; load_npy converts it");
  if (const std::size_t alignment = facts_of(found.info.type()).alignment; found.data_offset % alignment != 0) {
    return fail(errc::misaligned, "its elements start at byte ", found.data_offset, ", which is no multiple of ",
                alignment, "; load_npy reads it");
  }
  tensor_info info = found.info;
  if (found.is_fortran && found.data_bytes != 0) {
    std::vector<std::int64_t> steps;
    std::int64_t step = 1;
    for (const std::int64_t extent : info.extents()) steps.push_back(std::exchange(step, step * extent));
    info = *info.with_strides(steps);
  }
  HAFT_TRY_ASSIGN(const auto whole, in.map(found.data_offset + found.data_bytes));
  const std::span bytes(static_cast<const std::byte*>(whole.get()) + found.data_offset, found.data_bytes);
  if (info.type() == dtype::boolean && std::ranges::any_of(bytes, [](std::byte one) { return one > std::byte{1}; })) {
    return fail(errc::unsupported, "it has bools that are neither 0 nor 1; load_npy converts them");
  }
  return haft::import_memory(bytes, info, {.on_release = [whole] {}});
}

/// Puts the path before the message of an error.
template <class T>
result<T> naming(const std::filesystem::path& path, result<T> outcome) {
  if (outcome) return outcome;
  const std::u8string name = path.u8string();
  const error& failure = outcome.error();
  return error(failure.code(), join(std::string(name.begin(), name.end()), ": ", failure.message()),
               failure.driver_code());
}

}  // namespace haft::detail::npy
