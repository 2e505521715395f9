// The two functions of <haft/storage/share.hpp>, for an `any_tensor`.
#pragma once

#include <haft/runtime/make.hpp>
#include <haft/storage/share.hpp>

namespace haft {

class shareable_memory;

namespace detail {

/// As for a typed tensor. `Memory` is `shareable_memory`, which only a GPU API's header defines.
template <class Memory>
result<shareable_part<Memory>> shareable_part_of(const any_tensor& of, bool is_trimmed) {
  HAFT_TRY(any_handles::check_live(of));
  const device_table& table = any_handles::table(of);
  if (!table.shares()) return fail(errc::unsupported, table.name, " has no shareable memory; use haft::copy");
  if (of.empty()) return shareable_part<Memory>{};
  HAFT_TRY_ASSIGN(const auto region, any_handles::lease(of, access_mode::read));
  const std::int64_t first = is_trimmed ? first_byte(region.held.offset, *infos::measure(of.info())) : 0;
  HAFT_TRY_ASSIGN(const exported_memory part,
                  table.export_from(region.memory(), static_cast<std::size_t>(first), !of.is_read_only()));
  return shareable_part<Memory>{*static_cast<const Memory*>(part.value.get()), region.held.offset - first};
}

}  // namespace detail

template <std::same_as<shareable_memory> Memory = shareable_memory>
result<Memory> export_memory(const any_tensor& of) {
  return detail::shareable_part_of<Memory>(of, true).transform([](auto part) { return std::move(part.memory); });
}

template <device Device>
result<any_tensor> import_memory(const typename Device::context& context, const any_tensor& from) {
  static_assert(detail::shares<Device>,
                "haft: a tensor is imported from one GPU API's buffer to another's; for others use haft::copy");
  HAFT_TRY_ASSIGN(const auto part, detail::shareable_part_of<typename Device::shareable_source>(from, false));
  HAFT_TRY_ASSIGN(const std::int64_t origin, detail::origin_in_elements(part.origin, detail::width_of(from.type())));
  const access_mode mode = from.is_read_only() ? access_mode::read : access_mode::read_write;
  HAFT_TRY_ASSIGN(any_tensor made, unbound<Device>(context, from.info(), mode));
  HAFT_TRY(made.bind(part.memory, {.origin = origin}));
  return made;
}

}  // namespace haft
