// Checks on another library's description of a tensor: a pointer with no length, and extents and strides as values.
#pragma once

#include <haft/storage/make.hpp>
#include <haft/view/view.hpp>

#include <algorithm>
#include <cstdint>

namespace haft::detail {

struct foreign_memory {
  host_bytes bytes;         // from the lowest addressed byte to the highest
  std::int64_t origin = 0;  // the index there of the element at (0, ..., 0)
};

/// The memory that a layout addresses, whose element at (0, ..., 0) lies `offset` bytes after `base`.
inline result<foreign_memory> memory_around(const void* base, geometry of, element_width width,
                                            std::uint64_t offset = 0) {
  const auto needs = measure(of, width);
  HAFT_TRY(needs);
  if (of.empty()) return foreign_memory{};
  if (base == nullptr)
    return fail(errc::invalid_argument, "the data pointer is null, and the extents are ", of.extents);
  const auto address = reinterpret_cast<std::uintptr_t>(base);
  std::uintptr_t origin = 0;
  std::uintptr_t end = 0;
  if (offset > PTRDIFF_MAX || __builtin_add_overflow(address, offset, &origin) ||
      __builtin_add_overflow(origin, needs->span.end, &end) || std::cmp_less_equal(origin, needs->origin)) {
    return fail(errc::overflow, "extents ", of.extents, " with strides ", of.strides, ", at a byte offset of ", offset,
                " from this pointer, leave the address space");
  }
  std::byte* const lowest = static_cast<std::byte*>(const_cast<void*>(base)) + (to_index(offset) - needs->origin);
  return foreign_memory{{lowest, static_cast<std::size_t>(needs->allocation)}, width.elements_in(needs->origin)};
}

/// If it fails, `on_release` is not run.
template <class T, layout Layout>
result<tensor<T, Layout, imported>> import_foreign(const foreign_memory& memory, const Layout& of,
                                                   release_callback on_release) {
  HAFT_TRY(check_aligned(alignment_of(memory.bytes.data()), alignof(T)));
  const std::span all(reinterpret_cast<pointee<T>*>(memory.bytes.data()), memory.bytes.size() / sizeof(T));
  return import_memory<T, host>({}, all, of, {.origin = memory.origin, .on_release = std::move(on_release)});
}

/// Whether other strides reach the same elements: they may differ on an axis that is never stepped along.
constexpr bool steps_alike(geometry of, std::span<const std::int64_t> others) noexcept {
  if (of.empty()) return true;
  for (std::size_t axis = 0; axis < of.rank(); ++axis) {
    if (of.extents[axis] != 1 && of.strides[axis] != others[axis]) return false;
  }
  return true;
}

/// The layout of type `Layout` that reaches the same elements as `given`, if there is one.
template <layout Layout>
result<Layout> fit_layout(geometry given) {
  static_assert(!is_padded_type<Layout>, "haft: foreign memory does not tell its padding; ask for a strided layout");
  if (given.rank() != Layout::rank()) {
    return fail(errc::shape_mismatch, "a rank of ", Layout::rank(), " was asked for, and the extents are ",
                given.extents);
  }
  axes<Layout::rank()> all;
  std::copy_n(given.extents.begin(), Layout::rank(), all.extents.begin());
  std::copy_n(given.strides.begin(), Layout::rank(), all.strides.begin());
  const auto made = layout_from<Layout>(all);
  if (made.extents() != all.extents) {
    return fail(errc::shape_mismatch, "the layout's type has extents ", made.extents(), ", got ", all.extents);
  }
  if (!steps_alike(given, made.strides())) {
    return fail(errc::shape_mismatch, "the layout's type has strides ", made.strides(), ", got ", all.strides,
                "; ask for a strided_nd layout");
  }
  return made;
}

}  // namespace haft::detail
