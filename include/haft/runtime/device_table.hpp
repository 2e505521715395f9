// A device as a table of functions. Each entry only puts the types back and calls the typed layer.
#pragma once

#include <haft/access/use.hpp>
#include <haft/copy/transfer.hpp>
#include <haft/memory/pooled.hpp>
#include <haft/runtime/type_key.hpp>
#include <haft/tensor.hpp>

#include <memory>
#include <span>
#include <string_view>

namespace haft {

/// A storage policy as a value.
enum class storage_kind : std::uint8_t { owned, imported, pooled, sub_view, passthrough };

constexpr std::string_view name_of(storage_kind kind) noexcept {
  constexpr std::array<std::string_view, 5> names{"owned", "imported", "pooled", "sub_view", "passthrough"};
  return static_cast<std::size_t>(kind) < names.size() ? names[static_cast<std::size_t>(kind)] : "an unknown storage";
}

namespace detail {

template <class Storage>
constexpr storage_kind kind_of() noexcept {
  if constexpr (std::same_as<Storage, owned>) return storage_kind::owned;
  if constexpr (std::same_as<Storage, imported>) return storage_kind::imported;
  if constexpr (std::same_as<Storage, pooled>) return storage_kind::pooled;
  return std::same_as<typename Storage::view, passthrough> ? storage_kind::passthrough : storage_kind::sub_view;
}

/// What a passthrough has in place of a control block.
template <class Reference>
struct borrowed_block : lease_count {
  explicit borrowed_block(const Reference& given) noexcept : memory(given) {}

  const Reference memory;
};

/// The holder of any storage on any device.
struct any_holder {
  std::shared_ptr<lease_count> block;  // a `borrowed_block` for a passthrough, and else a `control_block`
  std::int64_t offset = 0;
  storage_kind kind = storage_kind::sub_view;

  bool is_borrowed() const noexcept { return kind == storage_kind::passthrough; }
  bool is_root() const noexcept { return kind < storage_kind::sub_view; }
};

struct device_table;

/// Stands for the device's own reference, which it can fetch while the block is leased.
struct any_reference {
  const device_table* table = nullptr;
  const lease_count* block = nullptr;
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

using any_region = region<any_reference>;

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
  result<void> (*refit)(any_holder&, const footprint& from, const footprint& to) = nullptr;
  result<void> (*bind)(const any_holder&, const void* source, const requirement&, bool writable, import_options,
                       const std::shared_ptr<const void>& keep) = nullptr;
  result<sharing> (*can_bind)(const any_holder&, const void* source, const requirement&, bool writable,
                              bool allow_copy) = nullptr;
  exported_memory (*export_memory)(const any_reference&) = nullptr;

  result<std::byte*> (*map)(const any_reference&, map_request) = nullptr;
  result<void> (*unmap)(const any_reference&, access_mode) = nullptr;
  result<bool> (*fill)(const any_region&, std::span<const std::byte>) = nullptr;
  result<bool> (*copy)(const any_region&, const any_region&, const copy_request&) = nullptr;
  result<bool> (*upload)(const region<host::reference>&, const any_region&, const copy_request&) = nullptr;
  result<bool> (*download)(const any_region&, const region<host::reference>&, const copy_request&) = nullptr;
};

/// `Reference` is the one of the memory's device.
template <class Reference>
Reference fetch(const any_reference& memory) {
  Reference typed{};
  memory.table->fetch(memory, &typed);
  return typed;
}

template <class Storage, class Device>
typename Storage::template holder<Device> typed_holder(const any_holder& from) {
  if constexpr (std::same_as<Storage, passthrough>) {
    const auto& memory = static_cast<const borrowed_block<typename Device::reference>&>(*from.block).memory;
    if constexpr (Device::capabilities.addressable) {
      return {memory.data + from.offset};
    } else {
      return {memory, from.offset};
    }
  } else {
    typename Storage::template holder<Device> made;
    made.block = std::static_pointer_cast<control_block<Device>>(from.block);
    made.offset = from.offset;
    return made;
  }
}

/// The kind of foreign memory that a type of source is.
template <class Source>
constexpr memory_source kind_of_source(bool host_may_reach) noexcept {
  if constexpr (std::same_as<Source, host_bytes>) return memory_source::host;
  if constexpr (requires(const Source& source) { source.fd(); }) {
    return host_may_reach ? memory_source::dma_buf : memory_source::protected_dma_buf;
  }
  return memory_source::native;
}

template <class Device>
struct table_maker {
  using context = typename Device::context;
  using reference = typename Device::reference;
  static constexpr device_capabilities can = Device::capabilities;
  static_assert(!can.addressable || std::same_as<reference, host::reference>,
                "haft: only the host is addressable; give this device the capability `maps` alone");

  static constexpr device_table make() noexcept {
    device_table table{
        .device = &key_of<Device>, .reference = &key_of<reference>, .name = Device::name, .capabilities = can};
    table.has_events = !std::same_as<typename Device::event, no_event>;
    add_roots(table);
    add_leases(table);
    if constexpr (can.imports) add_imports(table);
    add_exports(table);
    if constexpr (can.maps) add_transfers(table);
    return table;
  }

 private:
  static const control_block<Device>& control(const lease_count& block) noexcept {
    return static_cast<const control_block<Device>&>(block);
  }
  static const reference& borrowed(const lease_count& block) noexcept {
    return static_cast<const borrowed_block<reference>&>(block).memory;
  }

  template <class Storage>
  static result<void> refit(any_holder& root, const footprint& from, const footprint& to) {
    auto holder = typed_holder<Storage, Device>(root);
    return holder.refit(from, to).transform([&] { root.offset = holder.offset; });
  }

  static constexpr void add_roots(device_table& table) noexcept {
    table.make_root = [](const void* in, storage_kind kind, const allocate_options& options) -> any_holder {
      const auto& typed = *static_cast<const context*>(in);
      if constexpr (can.imports) {
        if (kind == storage_kind::imported) return {imported::holder<Device>(typed).block, 0, kind};
      }
      return {owned::holder<Device>(typed, options).block, 0, kind};
    };
    table.context = [](const any_holder& of) -> std::shared_ptr<const void> {
      if (!of.is_borrowed()) return {of.block, &control(*of.block).context};
      if constexpr (can.borrows) {
        return std::make_shared<context>(*typed_holder<passthrough, Device>(of).context());
      }
      return nullptr;
    };
    table.same_context = []([[maybe_unused]] const void* a, [[maybe_unused]] const void* b) {
      if constexpr (std::equality_comparable<context>) {
        return *static_cast<const context*>(a) == *static_cast<const context*>(b);
      }
      return true;
    };
    if constexpr (can.allocates) {
      table.allocate = [](const any_holder& root, const footprint& needs) {
        return typed_holder<owned, Device>(root).allocate(needs);
      };
    }
    table.drop_memory = [](const any_holder& root) { return typed_holder<owned, Device>(root).drop_memory(); };
    table.refit = [](any_holder& root, const footprint& from, const footprint& to) {
      if constexpr (can.imports) {
        if (root.kind == storage_kind::imported) return refit<imported>(root, from, to);
      }
      return root.kind == storage_kind::pooled ? refit<pooled>(root, from, to) : refit<owned>(root, from, to);
    };
  }

  static constexpr void add_leases(device_table& table) noexcept {
    table.take_lease = [](const device_table& self, const any_holder& of, hold how) -> result<lease<any_memory>> {
      const lease_count* const block = of.block.get();
      if (of.is_borrowed()) {
        return lease<any_memory>{{&self, block, true, borrowed(*block).info}, of.offset, 0, pin(of.block)};
      }
      auto held = control(*block).take_lease(of.block, of.offset, how);
      HAFT_TRY(held);
      return lease<any_memory>{
          {&self, block, false, held->memory.info}, held->offset, held->tail_slack, std::move(held->pin)};
    };
    table.fetch = [](const any_reference& memory, void* typed) {
      *static_cast<reference*>(typed) =
          memory.is_borrowed ? borrowed(*memory.block) : control(*memory.block).leased_memory();
    };
  }

  static constexpr void add_imports(device_table& table) noexcept {
    using source = typename Device::source;
    table.source = &key_of<source>;
    table.bind = [](const any_holder& root, const void* from, const requirement& needs, bool writable,
                    import_options options, const std::shared_ptr<const void>& keep) {
      return typed_holder<imported, Device>(root).bind(*static_cast<const source*>(from), needs, writable,
                                                       std::move(options), keep);
    };
    table.can_bind = [](const any_holder& root, const void* from, const requirement& needs, bool writable, bool copy) {
      return typed_holder<imported, Device>(root).can_bind(*static_cast<const source*>(from), needs, writable, copy);
    };
  }

  static auto exported(const reference& memory) {
    if constexpr (can.addressable) {
      return host_bytes(memory.data, memory.info.where.bytes);
    } else {
      return Device::export_memory(memory);
    }
  }

  static constexpr void add_exports([[maybe_unused]] device_table& table) noexcept {
    if constexpr (can.addressable || requires(const reference& memory) { Device::export_memory(memory); }) {
      using source = decltype(exported(reference{}));
      table.exports = kind_of_source<source>(can.maps);
      table.exported = &key_of<source>;
      table.export_memory = [](const any_reference& memory) {
        const lease<Device> block{.memory = fetch<reference>(memory)};
        return exported_memory{std::make_shared<source>(exported(block.memory)), native_offset(block)};
      };
    }
  }

  static constexpr void add_transfers(device_table& table) noexcept {
    table.map = [](const any_reference& memory, map_request request) {
      return Device::map(fetch<reference>(memory), request);
    };
    table.unmap = [](const any_reference& memory, access_mode mode) {
      return Device::unmap(fetch<reference>(memory), mode);
    };
    if constexpr (requires(const region<reference>& to) { Device::fill(to, std::span<const std::byte>{}); }) {
      table.fill = [](const any_region& to, std::span<const std::byte> pattern) {
        return Device::fill(region<reference>{to, fetch<reference>(to.memory)}, pattern);
      };
    }
    if constexpr (has_copy_hook<Device, Device, Device>) {
      table.copy = [](const any_region& from, const any_region& to, const copy_request& request) {
        return Device::copy(region<reference>{from, fetch<reference>(from.memory)},
                            region<reference>{to, fetch<reference>(to.memory)}, request);
      };
    }
    if constexpr (has_copy_hook<Device, host, Device>) {
      table.upload = [](const region<host::reference>& from, const any_region& to, const copy_request& request) {
        return Device::copy(from, region<reference>{to, fetch<reference>(to.memory)}, request);
      };
    }
    if constexpr (has_copy_hook<Device, Device, host>) {
      table.download = [](const any_region& from, const region<host::reference>& to, const copy_request& request) {
        return Device::copy(region<reference>{from, fetch<reference>(from.memory)}, to, request);
      };
    }
  }
};

template <device Device>
inline constexpr device_table table_of = table_maker<Device>::make();

}  // namespace detail
}  // namespace haft
