// A device as a table of functions.
#pragma once

#include <haft/copy/request.hpp>
#include <haft/detail/copy/narrow_job.hpp>
#include <haft/detail/erased/type_key.hpp>
#include <haft/detail/handle/mapping_key.hpp>
#include <haft/runtime/any_holder.hpp>

#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string_view>

namespace haft::detail {

struct device_table;

/// Stands for the device's own reference, which it can fetch while the block is leased.
struct any_reference {
  const device_table* table = nullptr;
  const root_state* block = nullptr;
  bool is_borrowed = false;
  block_info info{};

  friend bool operator==(const any_reference&, const any_reference&) = default;
};

struct any_memory {
  using reference = any_reference;
};

/// Foreign memory of any kind. It borrows the value.
struct any_source {
  const type_key* type;
  const void* value;
};

/// A block, as foreign memory for another device.
struct exported_memory {
  std::shared_ptr<const void> value;
  std::int64_t offset = 0;  // of the block in it
};

/// A GPU, as all APIs know it.
using gpu_uuid = std::array<std::uint8_t, 16>;

using any_region = region<any_reference>;

/// Copies the elements of a growing root from where they are to where they go.
using any_mover = std::function<result<void>(const any_holder& from, const any_holder& to)>;

/// An entry is null where the device lacks the capability or the hook. A context is passed by its address.
struct device_table {
  const type_key* device = nullptr;
  const type_key* reference = nullptr;
  const type_key* source = nullptr;
  const type_key* exported = nullptr;
  std::string_view name{};
  device_capabilities capabilities{};
  memory_source exports = memory_source::none;
  bool has_events = false;  // so its work, and the release of its memory, may end after a call has returned

  any_holder (*make_root)(const void* context, storage_kind, const allocate_options&) = nullptr;
  std::shared_ptr<const void> (*context)(const any_holder&) = nullptr;
  bool (*same_context)(const void*, const void*) = nullptr;

  result<lease<any_memory>> (*take_lease)(const device_table&, const any_holder&, hold) = nullptr;
  void (*fetch)(const any_reference&, void* typed_reference) = nullptr;
  result<void> (*allocate)(const any_holder&, const footprint&) = nullptr;
  result<void> (*drop_memory)(const any_holder&) = nullptr;
  bool (*drop_unless_shared)(const any_holder&) = nullptr;
  result<void> (*refit)(any_holder&, const footprint& from, const footprint& to) = nullptr;
  result<void> (*relocate)(any_holder&, const relocation&, const any_mover&) = nullptr;
  result<void> (*bind)(const any_holder&, any_source, const requirement&, bool writable, import_options,
                       const std::shared_ptr<const void>& keep) = nullptr;
  result<sharing> (*can_bind)(const any_holder&, any_source, const requirement&, bool writable,
                              bool allow_snapshot) = nullptr;
  result<exported_memory> (*export_memory)(const any_reference&) = nullptr;

  // For a device that `shares`. What it exports is then shareable memory, and it imports that too.
  result<exported_memory> (*export_from)(const any_reference&, std::size_t first, bool writable) = nullptr;
  bool (*is_shareable)(const any_holder&) = nullptr;  // or will be, once it is allocated
  std::optional<gpu_uuid> (*gpu_of)(const void* context) = nullptr;
  result<void> (*bind_to_own)(const any_holder&, const any_reference&, const requirement&,
                              const std::shared_ptr<const void>& keep) = nullptr;

  result<std::byte*> (*map)(const any_reference&, map_request) = nullptr;
  result<void> (*unmap)(const any_reference&, access_mode, mapping_key) = nullptr;
  void (*explain_map)(const any_reference&, const map_request&, copy_report&) = nullptr;
  bool (*could_use)(const any_reference&, access_mode) = nullptr;
  result<bool> (*fill)(const any_region&, std::span<const std::byte>) = nullptr;
  result<bool> (*copy)(const any_region&, const any_region&, const copy_request&) = nullptr;
  result<bool> (*upload)(const region<host::reference>&, const any_region&, const copy_request&) = nullptr;
  result<bool> (*download)(const any_region&, const region<host::reference>&, const copy_request&) = nullptr;
  narrow_hook run_narrow = nullptr;  // for operands that point at an `any_reference` each

  bool shares() const noexcept { return exports == memory_source::shareable; }
  bool imports(const type_key& kind) const noexcept {
    return (source != nullptr && kind == *source) || (shares() && kind == *exported);
  }
};

/// Gives the device's own reference. `Reference` must be that device's type for it.
template <class Reference>
Reference fetch(const any_reference& memory) {
  Reference typed{};
  memory.table->fetch(memory, &typed);
  return typed;
}

}  // namespace haft::detail
