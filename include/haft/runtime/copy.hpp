// `copy`, `fill` and `clone` of an `any_tensor`. A program that calls them includes <haft/runtime/kernels.hpp> in one
// of its source files.
#pragma once

#include <haft/copy/conversion.hpp>
#include <haft/detail/host_copy/element_cast.hpp>
#include <haft/runtime/make.hpp>

#include <optional>

namespace haft {

// The linker prints this name if that file is missing.
namespace detail::include_haft_runtime_kernels_hpp_in_one_source_file {

/// `given` is null for the conversion that the two infos imply. Its types are ignored, since the tensors have them.
result<void> copy_any(const any_tensor& source, const any_tensor& destination, const element_conversion* given,
                      const executor& threads);
result<void> fill_any(const any_tensor& destination, dtype type, const void* value, const executor& threads);

}  // namespace detail::include_haft_runtime_kernels_hpp_in_one_source_file

/// As `copy` of typed handles, either of which may also be given here. What the infos say of the values is kept:
///
/// - Where both have named axes, those are matched by name, and other letters are an error.
/// - A quantized tensor stands for real numbers. So it is dequantized into floating point, quantized from it, and
///   requantized into another quantization. Between it and plain integers it fails; see `without_quantization`.
///
/// Between equal scales it casts, or shifts by the difference of two single zero points and saturates. Any other
/// requantizing goes through f32 on the host, with a temporary of 1 MiB for each thread. Tensors that share bytes need
/// one of their full size, unless the copy is in place.
inline result<void> copy(const any_tensor& source, const any_tensor& destination, const executor& threads = {}) {
  return detail::include_haft_runtime_kernels_hpp_in_one_source_file::copy_any(source, destination, nullptr, threads);
}

/// With an `affine`, a `quantize` or a `dequantize`, whose axis is the destination's. It fails if either tensor has a
/// quantization of its own, and on element types that a typed copy would not compile for.
template <detail::conversion Conversion>
result<void> copy(const any_tensor& source, const any_tensor& destination, const Conversion& conversion,
                  const executor& threads = {}) {
  const element_conversion given = detail::erase_conversion(dtype::f32, dtype::f64, conversion);
  return detail::include_haft_runtime_kernels_hpp_in_one_source_file::copy_any(source, destination, &given, threads);
}

/// As `fill` of a typed handle. For a quantized tensor the value is a real number.
template <element T>
result<void> fill(const any_tensor& destination, T value, const executor& threads = {}) {
  const auto carried = detail::element_cast<detail::carrier<T>>(value);
  return detail::include_haft_runtime_kernels_hpp_in_one_source_file::fill_any(
      destination, dtype_of<detail::carrier<T>>, &carried, threads);
}

/// A new owned, dense, writable tensor with the source's values, quantization and axis order, on another device.
template <device Device>
result<any_tensor> clone(const typename Device::context& context, const any_tensor& source,
                         const allocate_options& options = {}) {
  auto made = allocate<Device>(context, source.info().as_dense(), options);
  if (made) HAFT_TRY(copy(source, *made));
  return made;
}

/// As above, where the source is.
inline result<any_tensor> clone(const any_tensor& source, const allocate_options& options = {}) {
  HAFT_TRY(detail::any_handles::check_live(source));
  auto made = detail::any_place::of(source).allocate(source.info().as_dense(), options);
  if (made) HAFT_TRY(copy(source, *made));
  return made;
}

}  // namespace haft
