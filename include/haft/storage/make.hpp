// The functions that make handles: allocate, borrow, import or adopt.
#pragma once

#include <haft/storage/tensor.hpp>

#include <memory>
#include <optional>
#include <utility>
#include <vector>

namespace haft {
namespace detail {

template <class T, layout Layout>
result<tensor<T, Layout, passthrough>> borrow_bytes(host_bytes bytes, const Layout& of,
                                                    std::optional<std::int64_t> origin) {
  const auto needs = requirement_of<T>(of, origin);
  HAFT_TRY(needs);
  HAFT_TRY(needs->check(host::describe(bytes).info));
  return handles::make<tensor<T, Layout, passthrough>>({bytes.data() + (needs->empty() ? 0 : needs->origin.value)}, of);
}

}  // namespace detail

/// An `owned` tensor with no memory yet. Views of it can be taken at once; `allocate()` gives them all memory.
template <class T, device Device, layout Layout>
result<tensor<T, Layout, owned, Device>> unallocated(const typename Device::context& context, const Layout& of,
                                                     const allocate_options& options = {}) {
  const auto needs = detail::measure<T>(of);
  HAFT_TRY(needs);
  HAFT_TRY(detail::bytes_to_allocate(*needs, options));
  return detail::handles::make<tensor<T, Layout, owned, Device>>({context, options}, of);
}

template <class T, layout Layout>
result<tensor<T, Layout>> unallocated(const Layout& of, const allocate_options& options = {}) {
  return unallocated<T, host>({}, of, options);
}

/// An `owned` tensor with uninitialised memory: `allocate<float, opencl::buffer>(gpu, dense<2, 3>{})`.
template <class T, device Device, layout Layout>
result<tensor<T, Layout, owned, Device>> allocate(const typename Device::context& context, const Layout& of,
                                                  const allocate_options& options = {}) {
  auto made = unallocated<T, Device>(context, of, options);
  if (made) HAFT_TRY(made->allocate());
  return made;
}

template <class T, layout Layout>
result<tensor<T, Layout>> allocate(const Layout& of, const allocate_options& options = {}) {
  return allocate<T, host>({}, of, options);
}

/// A `passthrough` over a span, vector or array, which must outlive it and hold the layout's span. `origin` is the
/// index in `memory` of the element at (0, ..., 0): by default 0, or a padded layout's own origin.
template <class Range, layout Layout>
auto borrow(Range&& memory, const Layout& of, std::optional<std::int64_t> origin = {}) {
  using element_type = detail::element_of<Range>;
  return detail::borrow_bytes<element_type>(detail::bytes_of<element_type>(std::forward<Range>(memory)), of, origin);
}

/// A `passthrough` over a device's native handle, which is not retained. It and the context must outlive the tensor.
template <class T, device Device, layout Layout>
result<tensor<T, Layout, passthrough, Device>> borrow(const typename Device::context& context,
                                                      decltype(typename Device::reference{}.native()) native,
                                                      const Layout& of, std::optional<std::int64_t> origin = {}) {
  static_assert(!Device::capabilities.addressable, "haft: on the host, write haft::borrow(span, layout)");
  static_assert(sizeof(tensor<T, Layout, passthrough, Device>) != 0);  // has the message for a device that cannot
  const auto needs = detail::requirement_of<T>(of, origin);
  HAFT_TRY(needs);
  const auto memory = Device::borrow(context, needs->empty() ? decltype(native){} : native);
  HAFT_TRY(memory);
  HAFT_TRY(needs->check(memory->info));
  return detail::handles::make<tensor<T, Layout, passthrough, Device>>({*memory, needs->origin.value}, of);
}

template <class T, device Device, class... Rest>
void borrow(typename Device::context&& /*context*/, const Rest&... /*rest*/) {
  static_assert(!device<Device>, "haft: a passthrough does not keep its context alive; keep the context in a variable");
}

/// An `imported` tensor with no memory yet. Views of it can be taken at once; they follow each `bind()`.
template <class T, device Device, layout Layout>
result<tensor<T, Layout, imported, Device>> unbound(const typename Device::context& context, const Layout& of) {
  HAFT_TRY(detail::measure<T>(of));
  return detail::handles::make<tensor<T, Layout, imported, Device>>(imported::holder<Device>(context), of);
}

template <class T, layout Layout>
result<tensor<T, Layout, imported>> unbound(const Layout& of) {
  return unbound<T, host>({}, of);
}

/// An `imported` tensor bound to a device's kind of foreign memory: `import_memory<float, opencl::buffer>(gpu, mem,
/// layout)`. It aliases that memory or fails, unless the options allow a copy.
template <class T, device Device, class Source, layout Layout>
result<tensor<T, Layout, imported, Device>> import_memory(const typename Device::context& context, Source&& source,
                                                          const Layout& of, import_options options = {}) {
  auto made = unbound<T, Device>(context, of);
  if (made) HAFT_TRY(made->bind(std::forward<Source>(source), std::move(options)));
  return made;
}

/// From a span, vector or array, which gives the element type. The memory must stay until the binding is released.
template <device Device, class Range, layout Layout>
auto import_memory(const typename Device::context& context, Range&& memory, const Layout& of,
                   import_options options = {}) {
  static_assert(std::same_as<typename Device::source, host_bytes>,
                "haft: this device's memory does not tell its element type; write import_memory<T, Device>(...)");
  return import_memory<detail::element_of<Range>, Device>(context, std::forward<Range>(memory), of, std::move(options));
}

template <class Range, layout Layout>
auto import_memory(Range&& memory, const Layout& of, import_options options = {}) {
  return import_memory<host>({}, std::forward<Range>(memory), of, std::move(options));
}

/// On the host, to add `const`: `import_memory<const float>(weights, layout)`.
template <element T, class Range, layout Layout>
result<tensor<T, Layout, imported>> import_memory(Range&& memory, const Layout& of, import_options options = {}) {
  return import_memory<T, host>({}, std::forward<Range>(memory), of, std::move(options));
}

/// An `imported` tensor that takes a vector over without copying its elements, and frees it when the binding ends. If
/// it fails, as `import_memory` does, the vector is untouched.
template <element T, class Allocator, layout Layout>
result<tensor<T, Layout, imported>> adopt(std::vector<T, Allocator>&& elements, const Layout& of) {
  const auto kept = std::make_shared<std::optional<std::vector<T, Allocator>>>();
  auto made = import_memory(elements, of, {.on_release = [kept] {}});
  if (made) kept->emplace(std::move(elements));  // a move construction leaves the elements where they are
  return made;
}

}  // namespace haft
