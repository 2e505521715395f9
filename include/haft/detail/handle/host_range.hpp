// Takes a caller's span, vector or array as host memory.
#pragma once

#include <haft/detail/base/is_span.hpp>
#include <haft/device/device.hpp>

#include <cstddef>
#include <cstdint>
#include <iterator>
#include <span>
#include <type_traits>
#include <utility>

namespace haft::detail {

/// A span is known by its type, since the standard's checks of its iterators are slow to compile.
template <class Range>
concept contiguous = is_span<std::remove_cvref_t<Range>> || requires(Range& range) { std::span{range}; };

template <class Range>
struct range_element {
  static_assert(contiguous<Range>,
                "haft: give the memory with its length: a std::span{pointer, count}, a std::vector or a std::array");
};
template <contiguous Range>
struct range_element<Range> {
  using type = std::remove_pointer_t<decltype(std::ranges::data(std::declval<Range&>()))>;
};

/// The type of a range's elements, const if they are.
template <class Range>
using element_of = typename range_element<Range>::type;

/// The bytes of a range that holds elements for a tensor of `T`.
template <class T, contiguous Range>
host_bytes bytes_of(Range&& range) noexcept {
  using held = element_of<Range>;
  static_assert(std::is_lvalue_reference_v<Range> || is_span<std::remove_cvref_t<Range>>,
                "haft: this temporary would take the memory with it; keep it in a variable, or pass a std::span");
  static_assert(
      !packed<T> || std::is_same_v<const held, const std::byte> || std::is_same_v<const held, const std::uint8_t>,
      "haft: 4-bit elements lie two in a byte; give std::uint8_t or std::byte to haft::import_memory<haft::i4>, "
      "or haft::reinterpret a tensor of bytes");
  static_assert(packed<T> || std::is_same_v<std::remove_const_t<held>, std::remove_const_t<T>>,
                "haft: the memory's elements are not of the tensor's type; bind a std::span of that type");
  static_assert(std::is_const_v<T> || !std::is_const_v<held>,
                "haft: const memory needs a read-only tensor; make its element type const");
  const auto* const bytes = reinterpret_cast<const std::byte*>(std::ranges::data(range));
  return {const_cast<std::byte*>(bytes), static_cast<std::size_t>(std::ranges::size(range)) * sizeof(held)};
}

/// Reached only by a mistake. It keeps the compiler from adding more errors to the first.
template <class T, class Range>
host_bytes bytes_of(Range&& /*range*/) noexcept {
  static_assert(sizeof(range_element<Range>) != 0);
  return {};
}

}  // namespace haft::detail
