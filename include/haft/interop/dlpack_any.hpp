// To and from DLPack for `any_tensor`, where the element type and the rank are known only at run time.
#pragma once

#include <haft/interop/dlpack.hpp>
#include <haft/runtime/access.hpp>

namespace haft {
namespace detail::dl {

template <>
struct handle_rules<any_tensor> {
  static constexpr bool may_write = true;

  static description describe(const any_tensor& of) noexcept {
    return description::of(of.type(), {of.extents(), of.strides()});
  }
  template <class Device>
  static auto open(const any_tensor& of, auto mode) {
    return use<Device>(of, mode);
  }
  template <class Device>
  static auto context_of(const any_tensor& of) {
    return of.context<Device>();
  }
  static result<pin> hold_in_place(const any_tensor& of) {
    return any_handles::lease(of, access_mode::read).transform([](auto in) { return std::move(in.held.pin); });
  }
};

template <managed Managed, class Void>
result<dlpack_ptr<Managed>> export_any_mapping(any_mapping<Void>& mapped, bool only_read) {
  return export_mapping<Managed>(mapped, description::of(mapped.info().type(), infos::axes(mapped.info()).view()),
                                 only_read);
}

/// A root for the described tensor, which has yet to be bound.
template <class Device>
result<any_tensor> unbound_like(const typename Device::context& context, const description& given) {
  const geometry layout = given.layout();
  const auto info = tensor_info::make(given.type, layout.extents).and_then([&](const tensor_info& plain) {
    return plain.with_strides(layout.strides);
  });
  HAFT_TRY(info);
  return unbound<Device>(context, *info, given.read_only ? access_mode::read : access_mode::read_write);
}

}  // namespace detail::dl

/// As `to_dlpack` of a typed handle, for one that is on `Device`: `to_dlpack<opencl::buffer>(tensor)`. DLPack has no
/// place for a quantization or for names of axes. It also fails if the tensor is read-only, or on another device.
template <device Device = host>
result<dlpack_ptr<>> to_dlpack(const any_tensor& source) {
  return detail::dl::export_handle<DLManagedTensor, Device>(source, false);
}
template <device Device = host>
result<dlpack_ptr<>> to_dlpack(const any_tensor& source, assume_read_only_t /*promise*/) {
  return detail::dl::export_handle<DLManagedTensor, Device>(source, true);
}

/// Host memory from a mapping of any device, which ends when the deleter runs.
inline result<dlpack_ptr<>> to_dlpack(any_mapping<void>&& source) {
  return detail::dl::export_any_mapping<DLManagedTensor>(source, false);
}
template <class Void>
result<dlpack_ptr<>> to_dlpack(any_mapping<Void>&& source, assume_read_only_t /*promise*/) {
  return detail::dl::export_any_mapping<DLManagedTensor>(source, true);
}

#if HAFT_DLPACK_VERSIONED
template <device Device = host>
result<dlpack_ptr<DLManagedTensorVersioned>> to_dlpack_versioned(const any_tensor& source) {
  return detail::dl::export_handle<DLManagedTensorVersioned, Device>(source, false);
}
template <class Void>
result<dlpack_ptr<DLManagedTensorVersioned>> to_dlpack_versioned(any_mapping<Void>&& source) {
  return detail::dl::export_any_mapping<DLManagedTensorVersioned>(source, false);
}
#endif

/// As the typed `from_dlpack`, of whatever type and rank the struct has. Its read-only flag gives a read-only tensor.
template <detail::dl::managed Managed>
result<any_tensor> from_dlpack(Managed* managed) {
  const auto given = detail::dl::read(managed);
  HAFT_TRY(given);
  const auto memory = detail::dl::host_memory(*given);
  HAFT_TRY(memory);
  auto made = detail::dl::unbound_like<host>({}, *given);
  if (made)
    HAFT_TRY(made->bind(memory->bytes, {.origin = memory->origin, .on_release = detail::dl::deleter_of(managed)}));
  return made;
}

template <class Managed>
result<any_tensor> from_dlpack(dlpack_ptr<Managed>&& managed) {
  return detail::dl::released_on_success(managed, from_dlpack(managed.get()));
}

}  // namespace haft
