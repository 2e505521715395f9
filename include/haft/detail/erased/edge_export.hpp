// Binds one device's imported root to another's memory, or failing that to a copy of it.
#pragma once

#include <haft/detail/base/out_of_memory.hpp>
#include <haft/runtime/access.hpp>
#include <haft/runtime/copy.hpp>
#include <haft/runtime/views.hpp>
#include <haft/storage/share.hpp>

#include <algorithm>
#include <memory>
#include <optional>

namespace haft::detail {

/// The memory of `from` is held in place until the binding has ended.
inline result<void> bind_to_export(const any_tensor& importer, const any_tensor& from, bool allow_snapshot) {
  struct loan {
    lease<any_memory> held;
    exported_memory memory;
  };
  auto region = any_handles::lease(from, access_mode::read);
  HAFT_TRY(region);
  const device_table& table = any_handles::table(from);
  HAFT_TRY_ASSIGN(exported_memory memory, table.export_memory(region->memory()));
  const auto lent = std::make_shared<loan>(loan{std::move(region->held), std::move(memory)});
  HAFT_TRY_ASSIGN(const std::int64_t origin,
                  origin_in_elements(lent->memory.offset + lent->held.offset, width_of(from.type())));
  return any_handles::bind(importer, {table.exported, lent->memory.value.get()},
                           {.origin = origin, .allow_snapshot = allow_snapshot}, lent);
}

inline bool exports_host_memory(const any_tensor& from) noexcept {
  return any_handles::table(from).exports == memory_source::host;
}

/// A view that covers each element's memory once. It keeps one index of each broadcast axis. If the other axes still
/// overlap, it is their whole span as one row.
inline any_tensor without_repeats(const any_tensor& whole) {
  any_tensor part = without_quantization(whole);
  for (std::size_t axis = 0; axis < part.rank(); ++axis) {
    if (part.stride(axis) == 0) part = *slice(part, axis, 0, 1);
  }
  const geometry layout{part.extents(), part.strides()};
  if (layout.nests()) return part;
  reach span = layout.span();
  if (width_of(part.type()).splits_byte(span.begin)) --span.begin;
  return any_handles::make_view(part, *tensor_info::make(part.type(), {span.end - span.begin}), span.begin);
}

/// For a GPU that has refused shareable memory: a copy in its own.
inline result<void> bind_to_own_copy(const any_tensor& importer, const any_tensor& from, const executor& threads) {
  const tensor_info& info = from.info();
  const std::size_t alignment = any_handles::holder(importer).block->rules().alignment;
  HAFT_TRY_ASSIGN(const any_tensor staged, any_place::of(importer).allocate(info, {.alignment = alignment}));
  HAFT_TRY(haft::copy(without_repeats(from), without_repeats(staged), threads));
  HAFT_TRY_ASSIGN(auto region, any_handles::lease(staged, access_mode::read));
  const auto kept = std::make_shared<const lease<any_memory>>(std::move(region.held));
  HAFT_TRY_ASSIGN(const requirement needs,
                  infos::requirement_of(info, width_of(from.type()).elements_in(kept->offset)));
  return any_handles::table(importer).bind_to_own(any_handles::holder(importer), kept->memory, needs, kept);
}

/// For an importer that takes no snapshots: whole pages of the same kind of memory, which any device that shares can
/// share.
inline result<void> bind_to_staged(const any_tensor& importer, const any_tensor& from, const executor& threads) {
  if (any_handles::table(from).shares()) return bind_to_own_copy(importer, from, threads);
  const tensor_info& info = from.info();
  const std::size_t page = std::max<std::size_t>(any_handles::holder(importer).block->rules().alignment, 4096);
  const allocate_options pages{.alignment = page, .capacity = align_up(*info.allocation_bytes(), page)};
  const auto staged =
      exports_host_memory(from) ? haft::allocate(info, pages) : any_place::of(from).allocate(info, pages);
  HAFT_TRY(staged);
  HAFT_TRY(haft::copy(without_repeats(from), without_repeats(*staged), threads));
  return bind_to_export(importer, *staged, false);
}

/// Gives the importer the present values of `from`, which is live and not empty. If they had to be copied, it gives the
/// reason. Each binding replaces the last only if it succeeds, so a failure leaves the importer as it was.
inline result<std::optional<error>> export_to(const any_tensor& importer, const any_tensor& from,
                                              const executor& threads) {
  if (exports_host_memory(from) && from.capabilities().maps) {  // which carries no fence, so the producer is waited for
    HAFT_TRY(haft::map(from, access::read).and_then([](auto mapped) { return mapped.end(); }));
  }
  HAFT_TRY(any_handles::lease(from, access_mode::read));
  HAFT_TRY(any_handles::holder(importer).block->check_idle());
  const bool was_bound = importer.has_memory();

  const result<void> shared = bind_to_export(importer, from, false);
  if (shared) return std::optional<error>();
  if (!bind_to_export(importer, from, true)) {
    if (const auto staged = bind_to_staged(importer, from, threads); !staged) {
      return error(staged.error().code(),
                   join("the memory could not be shared (", shared.error().message(), ") or copied (",
                        staged.error().message(), ")"),
                   staged.error().driver_code());
    }
  }
  // A driver may refuse two imports of the same pages. The copy has ended the earlier import, so try sharing again.
  if (was_bound && or_out_of_memory([&] { return bind_to_export(importer, from, false); }))
    return std::optional<error>();
  return std::optional(shared.error());
}

}  // namespace haft::detail
