// Opens a tensor's shareable memory on another GPU API, or exports it for another process.
#pragma once

#include <haft/storage/make.hpp>

#include <algorithm>

namespace haft {
namespace detail {

/// A tensor's memory, and where in that its element at (0, ..., 0) lies, in bytes.
template <class Memory>
struct shareable_part {
  Memory memory{};
  std::int64_t origin = 0;
};

/// Where a tensor's own bytes start in its block, if its element at (0, ..., 0) is at `offset`.
inline std::int64_t first_byte(std::int64_t offset, const footprint& needs) noexcept {
  return std::max<std::int64_t>(offset - needs.origin, 0);
}

/// The whole block that the tensor lies in, or with `is_trimmed` what follows the tensor's own first byte.
template <class T, class Layout, class Storage, class Device, class Memory = typename Device::shareable_source>
result<shareable_part<Memory>> shareable_part_of(const tensor<T, Layout, Storage, Device>& of, bool is_trimmed) {
  if (of.empty()) return shareable_part<Memory>{};
  const footprint needs = *measure<T>(of.layout());
  HAFT_TRY_ASSIGN(const auto held, handles::holder(of).take_lease(needs.span, hold::pinned));
  HAFT_TRY(check_span(held.memory.info.where.bytes, held.offset, needs.span));
  const std::int64_t first = is_trimmed ? first_byte(held.offset, needs) : 0;
  HAFT_TRY_ASSIGN(auto memory,
                  Device::export_shareable(held.memory, static_cast<std::size_t>(first), !std::is_const_v<T>));
  return shareable_part<Memory>{std::move(memory), held.offset - first};
}

/// As `import_options::origin`.
inline result<std::int64_t> origin_in_elements(std::int64_t bytes, element_width width) {
  if (bytes % width.unit() == 0) return width.elements_in(bytes);
  return fail(errc::misaligned, "an offset of ", bytes, " bytes is no whole number of elements");
}

}  // namespace detail

/// The memory of a tensor that was allocated as shareable, from the tensor's first byte on. Its fd and description can
/// be sent to another process. Fails as unsupported for any other memory.
template <class T, class Layout, class Storage, class Device>
auto export_memory(const tensor<T, Layout, Storage, Device>& of) {
  static_assert(detail::shares<Device>, "haft: only the buffer of a GPU API has shareable memory to export");
  return detail::shareable_part_of(of, true).transform([](auto part) { return std::move(part.memory); });
}

/// The same elements as `from`, on another API or context of the same GPU: `import_memory<cuda::buffer>(gpu, frame)`.
/// It never copies. The memory lives for as long as either tensor has it, and haft orders the work on the two. Fails as
/// unsupported, with the reason, unless `from` was allocated as shareable and this context can import that.
template <device Device, class T, class Layout, class Storage, class Other>
result<tensor<T, Layout, imported, Device>> import_memory(const typename Device::context& context,
                                                          const tensor<T, Layout, Storage, Other>& from) {
  static_assert(detail::shares<Device> && detail::shares<Other>,
                "haft: a tensor is imported from one GPU API's buffer to another's; for others use haft::copy");
  HAFT_TRY_ASSIGN(const auto part, detail::shareable_part_of(from, false));
  HAFT_TRY_ASSIGN(const std::int64_t origin, detail::origin_in_elements(part.origin, detail::width_of_type<T>));
  return import_memory<T, Device>(context, part.memory, from.layout(), {.origin = origin});
}

}  // namespace haft
