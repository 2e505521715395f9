// To and from DLPack, for host memory. dlpack_any.hpp, dlpack_opencl.hpp and dlpack_cuda.hpp add to these functions.
#pragma once

#include <haft/access/use.hpp>
#include <haft/interop/dlpack_struct.hpp>
#include <haft/interop/host_view.hpp>

namespace haft {
namespace detail::dl {

/// The memory of a description whose device is one that the host can address.
inline result<foreign_memory> host_memory(const description& given) {
  constexpr std::array<std::int32_t, 4> addressable{kDLCPU, kDLCUDAHost, kDLROCMHost, kDLCUDAManaged};
  if (std::find(addressable.begin(), addressable.end(), given.device_type) == addressable.end()) {
    return fail(errc::unsupported, "DLPack's device type ", given.device_type, " is not host memory",
                given.device_type == kDLOpenCL ? "; pass an opencl::context first"
                : given.device_type == kDLCUDA ? "; pass a cuda::context first"
                                               : "");
  }
  return memory_around(given.data, given.layout(), width_of(given.type), given.byte_offset);
}

/// How a device's memory is described. `locate` fills in the device, for a tensor whose `data` and `byte_offset` are
/// those of a use, and `needs_use` is whether the memory is the consumer's only during one. Other headers add devices.
template <class Device>
struct device_rules {
  static_assert(std::same_as<Device, host>,
                "haft: DLPack has no name for this device; hand over a mapping, haft::map(tensor, mode).value(), or "
                "include <haft/interop/dlpack_opencl.hpp> or <haft/interop/dlpack_cuda.hpp>");
  static void locate(const auto& /*context*/, description& /*made*/) noexcept {}
  static bool needs_use(const memory_info& /*of*/) noexcept { return false; }
};

/// What an export needs of a handle. dlpack_any.hpp has the same for `any_tensor`.
template <class Tensor>
struct handle_rules {
  static_assert(has_code<typename Tensor::element_type>());
  static constexpr bool may_write = !std::is_const_v<typename Tensor::element_type>;

  static description describe(const Tensor& of) noexcept {
    return description::of(dtype_of<typename Tensor::element_type>, axes_of(of.layout()).view());
  }
  template <class Device>
  static auto open(const Tensor& of, auto mode) {
    return use(of, mode);
  }
  template <class Device>
  static auto context_of(const Tensor& of) {
    return of.context();
  }
  static result<pin> hold_in_place(const Tensor& of) {
    const auto layout = device_layout<typename Tensor::element_type>(of.layout());
    return lease_region(of, layout.view(), access_mode::read).transform([](auto in) { return std::move(in.held.pin); });
  }
};

/// An export starts as a use. Unless the device needs that to last, it ends at once and a lease stays, so the tensor
/// can be mapped between the consumer's runs. On the host a use has the offset folded into its pointer, which is as
/// well: many consumers of host memory ignore `byte_offset`.
template <managed Managed, class Device, class Tensor, class Use>
result<dlpack_ptr<Managed>> export_use(const Tensor& source, Use& used, bool read_only) {
  description made = handle_rules<Tensor>::describe(source);
  made.data = const_cast<void*>(static_cast<const void*>(used.native()));
  made.byte_offset = static_cast<std::uint64_t>(used.byte_offset());
  made.read_only = read_only;
  device_rules<Device>::locate(handle_rules<Tensor>::template context_of<Device>(source), made);
  if (source.empty()) return write<Managed>(made, used);
  HAFT_TRY_ASSIGN(const memory_info memory, source.memory_info());
  if (device_rules<Device>::needs_use(memory)) return write<Managed>(made, used);
  auto held = handle_rules<Tensor>::hold_in_place(source);
  HAFT_TRY(held);
  HAFT_TRY(used.end());
  return write<Managed>(made, *held);
}

/// With `only_read` the caller vouches for the consumer, so the struct need not say that the memory is read-only.
template <managed Managed, class Device, class Tensor>
result<dlpack_ptr<Managed>> export_handle(const Tensor& source, bool only_read) {
  static_assert(sizeof(device_rules<Device>) != 0);  // has the message for a device that DLPack lacks
  using rules = handle_rules<Tensor>;
  if constexpr (rules::may_write) {
    if (!only_read) {
      auto used = rules::template open<Device>(source, access::read_write);
      if (used) return export_use<Managed, Device>(source, *used, false);
      if (used.error().code() != errc::read_only) return used.error();
    }
  }
  auto used = rules::template open<Device>(source, access::read);
  HAFT_TRY(used);
  return export_use<Managed, Device>(source, *used, !only_read);
}

/// `made` has the type and the layout. It moves from the mapping only if it succeeds.
template <managed Managed, class Mapping>
result<dlpack_ptr<Managed>> export_mapping(Mapping& mapped, description made, bool only_read) {
  HAFT_TRY(check_open(mapped.data(), made.layout()));
  made.data = const_cast<void*>(static_cast<const void*>(mapped.data()));
  made.read_only = std::is_const_v<std::remove_pointer_t<decltype(mapped.data())>> && !only_read;
  return write<Managed>(made, mapped);
}

template <managed Managed, handle_or_mapping Source>
result<dlpack_ptr<Managed>> export_typed(Source&& source, bool only_read) {
  if constexpr (a_mapping<Source>) {
    static_assert(is_moved_in<Source>() && has_code<element_in<Source>>());
    const auto made = description::of(dtype_of<element_in<Source>>, axes_of(source.layout()).view());
    return export_mapping<Managed>(source, made, only_read);
  } else {
    return export_handle<Managed, typename std::remove_cvref_t<Source>::device_type>(source, only_read);
  }
}

}  // namespace detail::dl

/// A legacy struct over the elements of a tensor, or of a mapping that is moved in. Until its deleter runs,
/// the memory stays alive and in place: to free or rebind it fails as busy. A passthrough's export keeps only
/// the description, so that memory must outlive the consumer's use of it.
///
/// Fails as unbound if there is no memory.
///
/// The strides are always given, the offset is in the pointer, and the pointer is null for an empty tensor. A quantized
/// tensor gives its stored values. The deleter may be called on any thread, but for an OpenCL tensor not in a callback
/// that the caller gave the driver itself.
template <detail::handle_or_mapping Source>
result<dlpack_ptr<>> to_dlpack(Source&& source) {
  static_assert(!std::is_const_v<detail::element_in<Source>>,
                "haft: the legacy DLPack struct cannot say that these elements are const; use to_dlpack_versioned, or "
                "if the consumer only reads, pass haft::assume_read_only");
  return detail::dl::export_typed<DLManagedTensor>(std::forward<Source>(source), false);
}

/// The same for memory that is read-only, which the consumer is not told and must not write.
template <detail::handle_or_mapping Source>
result<dlpack_ptr<>> to_dlpack(Source&& source, assume_read_only_t /*promise*/) {
  return detail::dl::export_typed<DLManagedTensor>(std::forward<Source>(source), true);
}

#if HAFT_DLPACK_VERSIONED
/// As `to_dlpack`, with the read-only flag set where the elements are const or the memory cannot be written.
template <detail::handle_or_mapping Source>
result<dlpack_ptr<DLManagedTensorVersioned>> to_dlpack_versioned(Source&& source) {
  return detail::dl::export_typed<DLManagedTensorVersioned>(std::forward<Source>(source), false);
}
#endif

/// An `imported` tensor over the host memory of a legacy or versioned struct, which it adopts: the deleter runs once,
/// when the binding ends. If it fails, the struct is untouched and still the caller's.
///
/// Fails if the struct's type is not `T`, if it is read-only and `T` is not const, if `Layout` fixes a rank, an extent
/// or a stride that it does not have, and if it describes what no memory can be.
///
/// It takes the devices CPU, CUDA host, ROCm host and CUDA managed, whose producer's work must be done. It takes any
/// version 1.x, and of another major version reads nothing more. Null strides mean row-major, and the deleter may be
/// null. `data` plus `byte_offset` must be aligned for the element. Lanes become one more axis, the innermost, and
/// 4-bit elements must be packed.
template <element T, layout Layout, detail::dl::managed Managed>
result<tensor<T, Layout, imported>> from_dlpack(Managed* managed) {
  const auto given = detail::dl::read(managed);
  HAFT_TRY(given);
  const auto memory = detail::dl::host_memory(*given);
  HAFT_TRY(memory);
  const auto of = detail::dl::typed_layout<T, Layout>(*given);
  HAFT_TRY(of);
  return detail::import_foreign<T>(*memory, *of, detail::dl::deleter_of(managed));
}

/// The same from an owner, which is emptied only if it succeeds.
template <element T, layout Layout, class Managed>
result<tensor<T, Layout, imported>> from_dlpack(dlpack_ptr<Managed>&& managed) {
  return detail::dl::released_on_success(managed, from_dlpack<T, Layout>(managed.get()));
}

}  // namespace haft
