// Makes a device's table. Each entry only puts the types back and calls the typed layer.
#pragma once

#include <haft/access/use.hpp>
#include <haft/detail/copy/transfer.hpp>
#include <haft/detail/erased/device_table.hpp>

namespace haft::detail {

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
    if constexpr (shares<Device>) add_sharing(table);
    if constexpr (can.maps) add_transfers(table);
    return table;
  }

 private:
  static const control_block<Device>& control(const root_state& block) noexcept {
    return static_cast<const control_block<Device>&>(block);
  }
  static const reference& borrowed(const root_state& block) noexcept {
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
      table.relocate = [](any_holder& root, const relocation& how, const any_mover& mover) -> result<void> {
        using view = sub_view::holder<Device>;
        auto holder = typed_holder<owned, Device>(root);
        HAFT_TRY(holder.relocate(how, [&](const view& from, const view& to) {
          return mover({from.block, from.offset}, {to.block, to.offset});
        }));
        root = {std::move(holder.block), holder.offset, root.kind};
        return {};
      };
    }
    table.drop_memory = [](const any_holder& root) { return typed_holder<owned, Device>(root).drop_memory(); };
    table.drop_unless_shared = [](const any_holder& root) {
      return static_cast<control_block<Device>&>(*root.block).drop_unless_shared(root.block);
    };
    table.refit = [](any_holder& root, const footprint& from, const footprint& to) {
      if constexpr (can.imports) {
        if (root.kind == storage_kind::imported) return refit<imported>(root, from, to);
      }
      return root.kind == storage_kind::pooled ? refit<pooled>(root, from, to) : refit<owned>(root, from, to);
    };
  }

  static constexpr void add_leases(device_table& table) noexcept {
    table.take_lease = [](const device_table& self, const any_holder& of, hold how) -> result<lease<any_memory>> {
      const root_state* const block = of.block.get();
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

  /// Calls `work` with the value, which is of a type that the device imports.
  static auto with_source(any_source from, auto work) {
    using source = typename Device::source;
    if constexpr (shares<Device>) {
      using shareable = typename Device::shareable_source;
      if (*from.type != key_of<source>) return work(*static_cast<const shareable*>(from.value));
    }
    return work(*static_cast<const source*>(from.value));
  }

  static constexpr void add_imports(device_table& table) noexcept {
    table.source = &key_of<typename Device::source>;
    table.bind = [](const any_holder& root, any_source from, const requirement& needs, bool writable,
                    import_options options, const std::shared_ptr<const void>& keep) {
      return with_source(from, [&](const auto& typed) {
        return typed_holder<imported, Device>(root).bind(typed, needs, writable, std::move(options), keep);
      });
    };
    table.can_bind = [](const any_holder& root, any_source from, const requirement& needs, bool writable, bool copy) {
      return with_source(from, [&](const auto& typed) {
        return typed_holder<imported, Device>(root).can_bind(typed, needs, writable, copy);
      });
    };
  }

  static constexpr void add_sharing(device_table& table) noexcept {
    using shareable = typename Device::shareable_source;
    table.exports = memory_source::shareable;
    table.exported = &key_of<shareable>;
    table.export_from = [](const any_reference& memory, std::size_t first, bool writable) {
      return Device::export_shareable(fetch<reference>(memory), first, writable).transform([](shareable part) {
        return exported_memory{std::make_shared<shareable>(std::move(part))};
      });
    };
    table.export_memory = [](const any_reference& memory) { return memory.table->export_from(memory, 0, true); };
    table.is_shareable = [](const any_holder& of) {
      if (of.is_borrowed()) return false;
      const auto now = control(*of.block).take_lease(of.block, 0, hold::look);
      if (now && now->memory.info.where.bytes != 0) return now->memory.shared != nullptr;
      return allocators::gpu_of(control(*of.block).options.allocator) != nullptr;
    };
    table.gpu_of = [](const void* in) { return Device::uuid_of(*static_cast<const context*>(in)); };
    table.bind_to_own = [](const any_holder& root, const any_reference& own, const requirement& needs,
                           const std::shared_ptr<const void>& keep) {
      return typed_holder<imported, Device>(root).bind(fetch<reference>(own), needs, false, {}, keep);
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
      table.export_memory = [](const any_reference& memory) -> result<exported_memory> {
        const lease<Device> block{.memory = fetch<reference>(memory)};
        return exported_memory{std::make_shared<source>(exported(block.memory)), native_offset(block)};
      };
    }
  }

  static constexpr void add_transfers(device_table& table) noexcept {
    table.map = [](const any_reference& memory, map_request request) {
      return Device::map(fetch<reference>(memory), request);
    };
    table.unmap = [](const any_reference& memory, access_mode mode, mapping_key key) {
      return unmap_with_key<Device>(fetch<reference>(memory), mode, key);
    };
    table.explain_map = [](const any_reference& memory, const map_request& request, copy_report& report) {
      const auto block = fetch<reference>(memory);
      route_calls<Device>::explain_map(&block, request, report);
    };
    table.could_use = [](const any_reference& memory, access_mode mode) {
      const auto block = fetch<reference>(memory);
      return Device::begin_use(block, mode) && Device::end_use(block, mode, {});
    };
    if constexpr (requires(const region<reference>& to) { Device::fill(to, std::span<const std::byte>{}); }) {
      table.fill = [](const any_region& to, std::span<const std::byte> pattern) {
        return Device::fill(region<reference>{to, fetch<reference>(to.memory)}, pattern);
      };
    }
    if constexpr (requires { &Device::run_narrow; }) {
      table.run_narrow = [](const narrow_job& erased) {
        narrow_job job = erased;
        std::array<reference, 4> typed{};
        for (std::size_t k = job.first_on_device(); k < job.count; ++k) {
          typed[k] = fetch<reference>(*static_cast<const any_reference*>(job[k].bytes.reference));
          job.operands[k].bytes.reference = &typed[k];
        }
        return Device::run_narrow(job);
      };
    }
    if constexpr (has_copy_hook<Device, Device, Device>) {
      table.copy = [](const any_region& from, const any_region& to, const copy_request& request) {
        return ask_to_copy<Device>(region<reference>{from, fetch<reference>(from.memory)},
                                   region<reference>{to, fetch<reference>(to.memory)}, request);
      };
    }
    if constexpr (has_copy_hook<Device, host, Device>) {
      table.upload = [](const region<host::reference>& from, const any_region& to, const copy_request& request) {
        return ask_to_copy<Device>(from, region<reference>{to, fetch<reference>(to.memory)}, request);
      };
    }
    if constexpr (has_copy_hook<Device, Device, host>) {
      table.download = [](const any_region& from, const region<host::reference>& to, const copy_request& request) {
        return ask_to_copy<Device>(region<reference>{from, fetch<reference>(from.memory)}, to, request);
      };
    }
  }
};

template <device Device>
inline constexpr device_table table_of = table_maker<Device>::make();

}  // namespace haft::detail
