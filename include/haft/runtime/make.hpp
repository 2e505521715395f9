// The functions that make an `any_tensor` from an info, as those of <haft/storage/make.hpp> make a typed handle from a
// layout. Each fails while an extent is unknown.
#pragma once

#include <haft/detail/erased/any_handles.hpp>
#include <haft/storage/make.hpp>

namespace haft {
namespace detail {

template <class Source>
concept const_range = contiguous<Source> && std::is_const_v<element_of<Source>>;

/// A device and a context on it, with their types erased.
struct any_place {
  const device_table& table;
  std::shared_ptr<const void> context;
  library code{};

  /// It borrows the context.
  template <class Device>
  static any_place on(const typename Device::context& in) noexcept {
    return {table_of<Device>, {std::shared_ptr<void>(), std::addressof(in)}};
  }

  /// Of a live tensor, which must outlast it.
  static any_place of(const any_tensor& given) {
    const device_table& its = any_handles::table(given);
    return {its, its.context(any_handles::holder(given)), any_handles::code(given)};
  }

  /// Whether a tensor is on this device, and in this context if contexts can be compared.
  bool holds(const any_tensor& given) const {
    return given && *any_handles::table(given).device == *table.device &&
           table.same_context(of(given).context.get(), context.get());
  }

  result<any_tensor> unallocated(const tensor_info& info, const allocate_options& options) const {
    if (!table.capabilities.allocates) return fail(errc::unsupported, table.name, " cannot allocate");
    const auto needs = infos::measure(info);
    HAFT_TRY(needs);
    HAFT_TRY(bytes_to_allocate(*needs, options));
    return any_handles::make(table, table.make_root(context.get(), storage_kind::owned, options), info, true, code);
  }

  result<any_tensor> allocate(const tensor_info& info, const allocate_options& options) const {
    auto made = unallocated(info, options);
    if (made) HAFT_TRY(made->allocate());
    return made;
  }

  result<any_tensor> unbound(const tensor_info& info, access_mode mode) const {
    if (!table.capabilities.imports) return fail(errc::unsupported, table.name, " cannot import");
    HAFT_TRY(infos::measure(info));
    return any_handles::make(table, table.make_root(context.get(), storage_kind::imported, {}), info, writes(mode),
                             code);
  }
};

}  // namespace detail

template <device Device>
result<any_tensor> unallocated(const typename Device::context& context, const tensor_info& info,
                               const allocate_options& options = {}) {
  return detail::any_place::on<Device>(context).unallocated(info, options);
}

inline result<any_tensor> unallocated(const tensor_info& info, const allocate_options& options = {}) {
  return unallocated<host>({}, info, options);
}

/// `allocate<opencl::buffer>(gpu, info)`
template <device Device>
result<any_tensor> allocate(const typename Device::context& context, const tensor_info& info,
                            const allocate_options& options = {}) {
  return detail::any_place::on<Device>(context).allocate(info, options);
}

inline result<any_tensor> allocate(const tensor_info& info, const allocate_options& options = {}) {
  return allocate<host>({}, info, options);
}

/// With `access_mode::read` it is read-only, as a typed handle with const elements is.
template <device Device>
result<any_tensor> unbound(const typename Device::context& context, const tensor_info& info,
                           access_mode mode = access_mode::read_write) {
  return detail::any_place::on<Device>(context).unbound(info, mode);
}

inline result<any_tensor> unbound(const tensor_info& info, access_mode mode = access_mode::read_write) {
  return unbound<host>({}, info, mode);
}

/// `source` is a range that `any_tensor::bind` takes, or converts to the device's `source`. Const memory gives a
/// read-only tensor.
template <device Device, class Source>
result<any_tensor> import_memory(const typename Device::context& context, Source&& source, const tensor_info& info,
                                 import_options options = {}) {
  constexpr access_mode mode = detail::const_range<Source> ? access_mode::read : access_mode::read_write;
  auto made = unbound<Device>(context, info, mode);
  HAFT_TRY(made);
  if constexpr (detail::contiguous<Source> ||
                requires { requires std::convertible_to<Source, typename Device::shareable_source>; }) {
    HAFT_TRY(made->bind(std::forward<Source>(source), std::move(options)));
  } else {
    const typename Device::source converted = std::forward<Source>(source);
    HAFT_TRY(made->bind(converted, std::move(options)));
  }
  return made;
}

template <class Range>
result<any_tensor> import_memory(Range&& memory, const tensor_info& info, import_options options = {}) {
  return import_memory<host>({}, std::forward<Range>(memory), info, std::move(options));
}

namespace detail {

inline result<any_tensor> borrow_source(const host_source& source, const tensor_info& info,
                                        std::optional<std::int64_t> origin) {
  HAFT_TRY(source.check(info));
  const auto needs = infos::requirement_of(info, origin);
  HAFT_TRY(needs);
  const host::reference memory = host::describe(source.bytes);
  HAFT_TRY(needs->check(memory.info));
  any_holder holder{std::make_shared<borrowed_block<host::reference>>(memory), needs->empty() ? 0 : needs->origin.value,
                    storage_kind::passthrough};
  return any_handles::make(table_of<host>, std::move(holder), info, source.writable, {});
}

}  // namespace detail

/// A passthrough over a span, vector or array of the tensor's elements or of `std::byte`, which must outlive it.
/// `origin` counts the tensor's elements.
template <class Range>
result<any_tensor> borrow(Range&& memory, const tensor_info& info, std::optional<std::int64_t> origin = {}) {
  return detail::borrow_source(detail::host_source::of(std::forward<Range>(memory)), info, origin);
}

}  // namespace haft
